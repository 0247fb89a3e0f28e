/* A baryon's operator and its quarks, as its two-point and three-point functions take them. */
#pragma once
#include "hadrons/scratch.h"
#include "hadrons/spin.h"

typedef struct {
    quarkd_baryon definition;
    quarkd_spinor *const *quarks;
    int sign; /* that it gains at the boundary in time; 0 if a file has not said */
} baryon;

/* Checks the operator, and that these quarks can make it. */
quarkd_status baryon_open(const quarkd_baryon *, quarkd_spinor *const *quarks, bool periodic, baryon *, quarkd_error *);

static inline const int *flavours_of(const baryon *b, int term)
{
    return b->definition.flavours + 3 * (ptrdiff_t)term;
}

quarkd_spinor *const *quark_of(const baryon *, int flavour);

/* What multiplies a term's three propagators in the correlator, for each of the baryon's spins at the sink and at the
 * source. The first two quarks' spins at the sink are joined by `diquark`. */
typedef struct {
    spin_matrix diquark;
    double complex rest[4][4][4][4][4][4]; /* [the three spins at the source][the third's at the sink][the baryon's] */
} wick_sum;

void baryon_contractions(const baryon *, int term, wick_sum *);
