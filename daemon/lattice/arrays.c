#include "lattice/arrays.h"

#include "lattice/transfer.h"

/* Gives the point's index among this rank's doubles. It lies beyond them if the point is on another rank. */
static size_t point_position(const geometry *g, const field_array *array)
{
    size_t number = (size_t)array->slice;
    for (int mu = 3; mu >= 0; mu--) {
        const int x = array->site[mu] - g->origin[mu];
        if (x < 0 || x >= g->extent[mu])
            return SIZE_MAX;
        number = number * (size_t)g->extent[mu] + (size_t)x;
    }
    return number * array->site_bytes / sizeof(double) + 2 * (size_t)array->component;
}

static transfer transfer_of(launch_context *l, const field_array *array, const double *staging)
{
    return (transfer){l, array->home, whole_lattice(l->lattice), array->site_bytes, array->slices, (char *)staging};
}

const double *array_fetch(launch_context *l, const field_array *array, double *staging)
{
    backend *b = l->device->backend;
    const size_t bytes = array_bytes(l->lattice, array);
    const transfer t = transfer_of(l, array, staging);
    if (array->place == ARRAY_ON_DEVICE)
        return array->data;
    if (array->place == ARRAY_POINT)
        launch_over_items(l, KERNEL_array_point,
                          &(array_args){.array = staging, .position = point_position(l->lattice, array)},
                          bytes / sizeof(double));
    else if (l->device->comms->size == 1)
        b->copy(b, l->stream, staging, array->data, bytes);
    else
        transfer_move(&t, (char *)array->data, 0, transfer_rows(&t), true);
    return staging;
}

double *array_target(const field_array *array, double *staging)
{
    return array->place == ARRAY_ON_DEVICE ? array->data : staging;
}

void array_deliver(launch_context *l, const field_array *array, const double *staging)
{
    backend *b = l->device->backend;
    const transfer t = transfer_of(l, array, staging);
    if (array->place != ARRAY_ON_HOST)
        return;
    if (l->device->comms->size == 1)
        b->copy(b, l->stream, array->data, staging, array_bytes(l->lattice, array));
    else
        transfer_move(&t, (char *)array->data, 0, transfer_rows(&t), false);
}
