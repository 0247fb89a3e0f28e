/* Algebra on several vectors at once. A coefficient is a place in the slot's `table`, or UNIT_COEFFICIENT. */
#pragma once
#include "lattice/lane.h"

typedef struct {
    int vector, coefficient;
} term;

/* Sums (others[i], v), for up to four. */
void basis_dots(lane *, int precision, int v, const int *others, int count);

/* out = the sum of the terms, of which only the first may be `out`. With `sums`, sums |out|^2 and (shadow, out). */
void basis_combine(lane *, int precision, int out, const term *, int count, bool sums);

/* x += the sum of up to five terms */
void basis_accumulate(lane *, int precision, int x, const term *, int count);
