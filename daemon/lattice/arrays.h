/* Spinors in the clients' layout, wherever they lie. */
#pragma once
#include "lattice/lane.h"

typedef struct {
    enum { ARRAY_ABSENT, ARRAY_ON_HOST, ARRAY_ON_DEVICE, ARRAY_POINT } place;
    double *data;
    size_t position; /* of a point source's one non-zero double */
} spinor_array;

/* Returns the array in device memory: where it is, or queued into `staging`. */
const double *array_fetch(lane *, const spinor_array *, double *staging);

/* Where a kernel should write the array; then array_deliver queues the copy to the host, if one is needed. */
double *array_target(const spinor_array *, double *staging);
void array_deliver(lane *, const spinor_array *, const double *staging);
