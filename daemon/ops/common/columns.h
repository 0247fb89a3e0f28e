/* Decoding for the measurements, which take lists of spinors. */
#pragma once
#include "measure/columns.h"
#include "measure/field_lists.h"
#include "ops/common/operation.h"

enum { TAKES_GAUGE = 1, TAKES_IN = 2, TAKES_OTHER = 4, TAKES_OUT = 8 };

/* Checks that the lists which are taken have one length, of at most a propagator's. */
quarkd_status check_columns(decoder *, const Qd__Columns *, unsigned takes);

/* For a job with inputs, outputs or both. */
quarkd_status decode_columns(decoder *, const Qd__Columns *, unsigned takes, columns *);

/* The algebra's lists may differ in length and in spins. This decodes the lattice, the gauge field if it is taken, and
 * the shape, and insists that the lists which are not taken are empty. */
quarkd_status decode_lattice_of_lists(decoder *, const Qd__Columns *, unsigned takes);

/* `which` is TAKES_IN, TAKES_OTHER or TAKES_OUT. The last two may have `other_spins`. */
quarkd_status decode_list(decoder *, const Qd__Columns *, unsigned which, field_list *);

/* Checks that there are 4 coordinates, and up to `most` momenta of three numbers each. */
quarkd_status check_place(decoder *, size_t coordinates, size_t count, const int32_t *momenta, size_t most);

static inline geometry lattice_of_columns(const job *j, const columns *c)
{
    return with_shape(job_lattice(j), c->shape);
}
