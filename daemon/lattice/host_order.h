/* Reordering on the host, for QUDA_REORDER_LOCATION=CPU. The kernels then read and write arrays that are
 * [slice][parity][16-byte chunk][site], and only scale them and change their basis. All of it waits for the device. */
#pragma once
#include "lattice/arrays.h"

static inline bool is_reordered_on_host(const launch_context *l, const field_array *array)
{
    return l->device->reorder_on_host && array->place == ARRAY_ON_HOST;
}

static inline array_view view_of(const launch_context *l, const field_array *array)
{
    return (array_view){.ordered = is_reordered_on_host(l, array)};
}

/* Reorders an array on the device in place. The array has so many bytes for each site. */
void reorder_on_host(launch_context *, double *array, size_t site_bytes, int slices, bool inward);

/* These work like array_fetch and array_deliver. is_reordered_on_host says whether the staging array is in the order
 * above. */
const double *array_fetch_for_import(launch_context *, const field_array *, double *staging);
void array_deliver_from_export(launch_context *, const field_array *, double *staging);
