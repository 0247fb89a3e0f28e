#include "precond/multigrid/smoother.h"

#include "base/lapack.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { TERMS = SMOOTHER_DEGREE + 1 };

/* A step with a larger weight would magnify the rounding of half precision too much. */
static const double largest_weight = 4;

/* The smoother multiplies a residual by p(1 - K), where p(1) = 1. The p that leaves least has coefficients in
 * proportion to G^-1 (1, ..., 1). Taking the real part of G makes them real, so that the smoother serves M^+ and -mu
 * too. */
static bool find_coefficients(const double complex *gram, int pitch, double *coefficients)
{
    double g[TERMS][TERMS], values[TERMS];
    for (int i = 0; i < TERMS * TERMS; i++)
        g[i / TERMS][i % TERMS] = creal(gram[i / TERMS * pitch + i % TERMS]);
    if (!symmetric_eigenpairs(TERMS, g[0], values))
        return false;
    for (int k = 0; k < TERMS; k++) {
        double projection = 0;
        for (int i = 0; i < TERMS; i++)
            projection += g[k][i];
        for (int i = 0; i < TERMS; i++)
            coefficients[i] += g[k][i] * projection / fmax(values[k], 1e-6 * values[TERMS - 1]);
    }
    return true;
}

static int compare_sizes(const void *a, const void *b)
{
    const double x = cabs(*(const double complex *)a), y = cabs(*(const double complex *)b);
    return (x > y) - (x < y);
}

void fit_smoother(const double complex *gram, int pitch, smoother *s)
{
    double coefficients[TERMS] = {0};
    double complex weights[SMOOTHER_DEGREE];
    if (!find_coefficients(gram, pitch, coefficients) || !polynomial_roots(SMOOTHER_DEGREE, coefficients, weights))
        return;
    for (int i = 0; i < SMOOTHER_DEGREE; i++)
        if (!(cabs(weights[i] = 1 / (1 - weights[i])) < largest_weight))
            return;
    /* Small weights damp what large ones magnify, so they take turns. */
    qsort(weights, SMOOTHER_DEGREE, sizeof *weights, compare_sizes);
    for (int i = 0; i < SMOOTHER_DEGREE; i++) {
        const double complex w = weights[i % 2 ? SMOOTHER_DEGREE - 1 - i / 2 : i / 2];
        s->weights[i][0] = (float)creal(w);
        s->weights[i][1] = (float)cimag(w);
    }
}
