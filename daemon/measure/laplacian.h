/* Finds the lowest eigenvectors of minus the spatial Laplacian, on all time slices at once.
 *
 * It is subspace iteration on a Chebyshev polynomial, with a Rayleigh-Ritz step for each slice. Each spin of a spinor
 * holds one vector, so four of them share each load of a link. The task's values are as LaplacianVectors has them. */
#pragma once
#include "gauge/gauge_field.h"
#include "measure/field_lists.h"

typedef struct {
    field_list out;
    int count;
    double tolerance;
} laplacian_request;

/* The least device memory that it takes. */
size_t laplacian_bytes(const geometry *, const laplacian_request *);

quarkd_status laplacian_create(const gauge_field *, const geometry *, const laplacian_request *, task **,
                               quarkd_error *);
