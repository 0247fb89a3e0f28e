/* A first look at the spectrum, from which the eigensolver chooses its polynomial.
 *
 * Plain Lanczos from a random vector gives a Gauss quadrature of the density of eigenvalues. Its nodes bound the
 * spectrum, and its weights count the eigenvalues below a point (Lin, Saad and Yang, SIAM Review 58, 34). */
#pragma once
#include "solvers/eigen/subspace.h"

enum { MAX_SURVEY_STEPS = 256, ESTIMATE_VECTORS = 3 * BLOCK };

/* A task's own struct starts with this one. */
typedef struct {
    subspace subspace;
    double wanted; /* eigenvalues below the cut */
    bool mirrored; /* They lie above the cut instead, and the filter is the mirror image. */
    int steps, judged_at;
    double alpha[BLOCK][MAX_SURVEY_STEPS], beta[BLOCK][MAX_SURVEY_STEPS];
    step *then;
    struct {
        polynomial filter; /* within [-1, 1] from the cut to the top, and falling below the cut */
        double top;
        bool settled;
    } found;
} spectrum;

/* It uses the first ESTIMATE_VECTORS of the basis. */
quarkd_status spectrum_estimate(spectrum *, double wanted, step *then);
