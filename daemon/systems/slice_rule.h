/* The rule that every time slice of a propagator is right to a fraction of its own size.
 *
 * A heavy quark's propagator falls by many orders of magnitude, so its far slices can be wholly wrong while the
 * residual of the whole lattice is tiny. The error of a slice is estimated as its residual times the gain, which the
 * reliable updates measure as the ratio of a correction to the residual that it removed.
 *
 * If the estimate is a little too large, the iterations resume. But the residual of the large slices cannot fall below
 * their rounding, and it would hide that of the small ones. So beyond that point a correction is solved for, whose
 * source is the residual of the slices that are not yet right. Each correction gains up to ten orders of magnitude. */
#pragma once
#include "systems/solve_request.h"

/* The relative error that the request allows on a slice, or 0 if the rule does not apply to it. */
double slice_tolerance(const solve_request *);

/* The squared norms are those of the solve's own vectors, which are scaled. */
typedef struct {
    double error;      /* estimated, and relative to the size of the worst slice */
    int worst;         /* that slice */
    bool underflows;   /* the square of some slice is near the end of the range of doubles */
    double fall;       /* the factor by which the residual has yet to shrink */
    bool may_resume;   /* rounding allows that on the whole lattice */
    double left_norm2; /* of the residual on the slices that a correction would take */
    slice_set settled; /* the other slices */
} slice_verdict;

/* `residuals` and `sizes` are the squared norms of each slice. `gain` is squared too, and 0 if it is not known. */
slice_verdict judge_slices(const solve_request *, int length, const double *residuals, const double *sizes,
                           double gain);
