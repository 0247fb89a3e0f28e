/* The Hermitian site-local term of the clover actions, T = diagonal + C, and its inverse. */
#pragma once
#include "gauge/derived.h"

typedef struct {
    double diagonal, csw, csw_t;
    bool twisted;    /* the inverse is then that of T^2 + twist */
    double twist[2]; /* for each parity */
    bool exponential, open;
    double boundary_shift; /* of the diagonal, on the slices next to an open boundary */
} clover_parameters;

/* A lower precision is rounded from the double one, which is cached too. */
quarkd_status clover_term_get(gauge_field *, clover_parameters, bool inverse, int precision, derived **,
                              quarkd_error *);
