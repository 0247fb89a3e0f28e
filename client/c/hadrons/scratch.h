/* What one measurement needs for a while: a few lists of resident spinors, and some numbers on the host. */
#pragma once
#include "calls/fields.h"

#include <complex.h>

enum { SCRATCH_LISTS = 4, SCRATCH_LENGTH = 16 };

/* It starts as zeros. */
typedef struct {
    quarkd_spinor *lists[SCRATCH_LISTS][SCRATCH_LENGTH];
    double complex *numbers;
} scratch;

/* Makes the first lists, each of `count` spinors on the model's lattice. */
quarkd_status scratch_take_lists(scratch *, int lists, int count, const quarkd_spinor *model, int spins,
                                 quarkd_error *);

/* They start as zeros. */
quarkd_status scratch_take_numbers(scratch *, size_t count, quarkd_error *);

/* Frees it all, and passes the status on. */
quarkd_status scratch_end(scratch *, quarkd_status);

/* Checks that there are from 1 to `most` shared or resident spinors, with so many spins and one slice. */
quarkd_status check_quarks(quarkd_spinor *const *, int count, int most, int spins, quarkd_error *);

/* Gives the inner products with the caller's origin and momenta, which this checks. */
quarkd_status products_of(const quarkd_contraction *given, quarkd_products *, bool *periodic, quarkd_error *);

/* out = x a + y b, column by column, and then as `how` says. `b` and `how` may be NULL. */
quarkd_status add_columns(const quarkd_combination *how, int count, double complex x, quarkd_spinor *const *a,
                          double complex y, quarkd_spinor *const *b, quarkd_spinor *const *out, quarkd_error *);

/* out = the sum of the two covariant hops along a direction, with these weights. */
quarkd_status hop_columns(const quarkd_gauge *, const int boundary[4], int direction, double forward, double backward,
                          int count, quarkd_spinor *const *in, quarkd_spinor *const *out, quarkd_error *);
