/* Fields in the clients' layout, wherever they lie. On the device each rank has its own block. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    enum { ARRAY_ABSENT, ARRAY_ON_HOST, ARRAY_ON_DEVICE, ARRAY_POINT } place;
    double *data;
    size_t site_bytes;
    int slices;                    /* whole fields, one after another */
    int home;                      /* the one rank that has an array on the host */
    int site[4], slice, component; /* of a point source's one non-zero number */
} field_array;

static inline size_t array_bytes(const geometry *g, const field_array *array)
{
    return local_sites(g) * array->site_bytes * (size_t)array->slices;
}

/* Returns the array in device memory: where it is, or queued into `staging`. */
const double *array_fetch(launch_context *, const field_array *, double *staging);

/* Where a kernel should write the array; then array_deliver queues the copy to the host, if one is needed. */
double *array_target(const field_array *, double *staging);
void array_deliver(launch_context *, const field_array *, const double *staging);
