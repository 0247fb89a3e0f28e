/* Fits the smoother's polynomial to what the coarse levels leave behind. */
#pragma once
#include "precond/multigrid/hierarchy.h"

/* `gram` holds the products of the vectors (1 - K)^i r, for i up to the degree and a residual r that has just had a
 * coarse correction. It lies by columns, which are `pitch` apart. The smoother is left alone if no stable one is found.
 */
void fit_smoother(const double _Complex *gram, int pitch, smoother *);
