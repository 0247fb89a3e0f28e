/* Decoding for the measurements, which take lists of spinors. */
#pragma once
#include "measure/columns.h"
#include "ops/common/operation.h"

enum { TAKES_GAUGE = 1, TAKES_IN = 2, TAKES_OTHER = 4, TAKES_OUT = 8 };

quarkd_status decode_columns(decoder *, const Qd__Columns *, unsigned takes, columns *);

/* Checks that there are 4 coordinates, and up to `most` momenta of three numbers each. */
quarkd_status check_place(decoder *, size_t coordinates, size_t count, const int32_t *momenta, size_t most);

static inline geometry lattice_of_columns(const job *j, const columns *c)
{
    return with_shape(job_lattice(j), c->shape);
}
