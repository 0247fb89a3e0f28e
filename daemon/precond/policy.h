/* Decides which preconditioner a solve gets, and whether it may use or build kept state. */
#pragma once
#include "precond/automatic.h"
#include "precond/deflation/deflation.h"

typedef struct {
    quarkd_deflation default_mode; /* for the solves that leave it to the daemon */
    deflation_records deflation;
    multigrid_records multigrid;
    prospects prospects;
} precond_policy;

void policy_destroy(precond_policy *);

/* Whether a solve stops so early that its result depends on the way to it. */
bool solve_is_loose(const solve_request *, double tolerance);

/* Replaces the request's default mode of deflation by the one that applies. */
void policy_resolve(const precond_policy *, const device *, solve_request *, bool loose);

/* Chooses the preconditioner for a resolved request, which it may edit. With `queued`, the solve may build kept state
 * for itself and for the queued solves. */
preconditioner *policy_choose(precond_policy *, gauge_field *, solve_request *, const queued_solves *queued);

/* Whether the shifts of a multi-shift solve had better be solved apart. The request is that of the smallest. */
bool policy_separates_shifts(gauge_field *, const solve_request *);
