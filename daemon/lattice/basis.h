/* Algebra on several vectors at once. A coefficient is a place in the slot's `table`, or UNIT_COEFFICIENT. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    int vector, coefficient;
} term;

/* Sums (others[i], v), for up to four. */
void basis_dots(launch_context *, int precision, int v, const int *others, int count);

/* out = the sum of the terms, of which only the first may be `out`. With `sums`, sums |out|^2 and (shadow, out). */
void basis_combine(launch_context *, int precision, int out, const term *, int count, bool sums);

/* x += the sum of up to five terms */
void basis_accumulate(launch_context *, int precision, int x, const term *, int count);
