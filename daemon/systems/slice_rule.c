#include "systems/slice_rule.h"

#include <math.h>

_Static_assert((int)MAX_TIME_SLICES == (int)MAX_EXTENT, "the kernel takes as many slices as a lattice has");

/* This is the error allowed at a tolerance of 1e-10, the default, and below. A looser tolerance loosens it in
 * proportion. */
static const double tightest = 1e-5, per_tolerance = 1e5;

/* A slice can vanish by symmetry, as on a free field. It counts as at least this fraction of its smaller neighbour. */
static const double deepest_dip = 1e-4;

double slice_tolerance(const solve_request *r)
{
    const bool applies = r->slice_rule && !r->truncated && r->tolerance != 0 && r->system.matrix != QUARKD_NORMAL &&
                         r->system.sites == QUARKD_ALL_SITES;
    const double tolerance = fmax(tightest, per_tolerance * r->tolerance);
    return applies && tolerance < 0.999 ? tolerance : 0;
}

/* The factor from the residual of a slice to its error. The measured gain misses a low mode that lies far from the
 * source, because the iterations have not met it yet. So there is a floor: the action's own bound if it has one, and
 * otherwise a guess that grows quickly as the quark gets lighter. The factors were chosen on rough fields of 4^3 x 64,
 * where such modes are common, so that the true error stayed below the estimate. */
static double choose_amplification(const action_parameters *p, double gain)
{
    const action *a = action_of(p->kind);
    const double gap = a->gap ? a->gap(p) : 0;
    const double least = gap > 0 ? fmin(1e3, 1 / gap) : gain > 0 ? fmin(100, 10 * gain) : 1e4;
    return gain > 0 ? fmax(3 * sqrt(gain), least) : 3 * least;
}

slice_verdict judge_slices(const solve_request *r, int length, const double *residuals, const double *sizes,
                           double gain)
{
    const double tolerance = slice_tolerance(r), amplification = choose_amplification(&r->system.action, gain);
    slice_verdict v = {0};
    double residual = 0, size = 0;
    const int ends = (r->system.action.flips & OPEN_IN_TIME) != 0; /* the slices at each end that hold no quark */
    for (int t = ends; t < length - ends; t++) {
        const double neighbour = fmin(sizes[(t + 1) % length], sizes[(t + length - 1) % length]);
        const double own = fmax(sizes[t], deepest_dip * deepest_dip * neighbour);
        const double error = residuals[t] == 0 ? 0 : amplification * sqrt(residuals[t] / own);
        if (error > v.error) {
            v.error = error;
            v.worst = t;
        }
        if (error > 0.1 * tolerance)
            v.left_norm2 += residuals[t];
        else
            SLICE_SET_ADD(v.settled, t);
        v.underflows |= own > 0 && own < 1e-250;
        residual += residuals[t];
        size += sizes[t];
    }

    /* The estimate says how far there is to go only once the worst slice has its first digit, and the gain is known. */
    v.fall = gain == 0 ? 0.01 : v.error > 0.1 * amplification ? 1e-10 : fmax(1e-10, 0.7 * tolerance / v.error);
    const double rounding = 1e-15 * (8 + 2 * fabs(r->system.action.mass)) * sqrt(size);
    v.may_resume = v.fall * sqrt(residual) > rounding;
    /* A correction starts a new Krylov space, whose first iterations reduce the residual but hardly the error. */
    if (!v.may_resume)
        v.fall = fmax(1e-10, 0.1 * fmin(v.fall, 0.1));
    return v;
}
