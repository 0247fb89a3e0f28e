#include "lattice/arrays.h"

const double *array_fetch(lane *l, const spinor_array *array, double *staging)
{
    backend *b = l->device->backend;
    const size_t bytes = array_bytes(l->lattice);
    if (array->place == ARRAY_ON_DEVICE)
        return array->data;
    if (array->place == ARRAY_ON_HOST)
        b->copy(b, l->stream, staging, array->data, bytes);
    else
        lane_run_items(l, KERNEL_array_point, &(array_args){.array = staging, .position = array->position},
                       bytes / sizeof(double));
    return staging;
}

double *array_target(const spinor_array *array, double *staging)
{
    return array->place == ARRAY_ON_DEVICE ? array->data : staging;
}

void array_deliver(lane *l, const spinor_array *array, const double *staging)
{
    backend *b = l->device->backend;
    if (array->place == ARRAY_ON_HOST)
        b->copy(b, l->stream, array->data, staging, array_bytes(l->lattice));
}
