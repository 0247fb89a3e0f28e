#include "precond/policy.h"

#include "precond/minimal_residual.h"

#include <math.h>

enum { DEFAULT_MR_STEPS = 4 };

void policy_destroy(precond_policy *p)
{
    savings_destroy(&p->deflation.savings);
    prospects_destroy(&p->prospects);
}

bool solve_is_loose(const solve_request *r, double tolerance)
{
    const double tightest = fmin(tolerance ? tolerance : 1, r->heavy_quark_tolerance ? r->heavy_quark_tolerance : 1);
    return r->truncated || tightest > 1e-6;
}

/* Kept state must not change a result that is to be reproducible, unless the request asks for it. All-mode averaging
 * needs that of its loose solves. */
void policy_resolve(const precond_policy *p, const device *d, solve_request *r, bool loose)
{
    if (r->deflation != QUARKD_DEFLATION_CACHED && (loose || d->comms->deterministic))
        r->deflation = QUARKD_DEFLATION_OFF;
    if (r->deflation == QUARKD_DEFLATION_DEFAULT)
        r->deflation = p->default_mode ? p->default_mode : QUARKD_DEFLATION_CACHED;
}

static preconditioner *without_multigrid(precond_policy *p, gauge_field *u, const solve_request *r,
                                         const queued_solves *queued)
{
    const bool deflates =
        (r->solver == QUARKD_SOLVER_AUTO || r->solver == QUARKD_CG) && r->deflation > QUARKD_DEFLATION_OFF;
    const bool may_build =
        deflates && r->deflation == QUARKD_DEFLATION_AUTO && !r->urgent && count_passes(&r->system) == 1;
    if (deflates || r->solver == QUARKD_EIGCG)
        return deflation_create(&p->deflation, u, r, may_build ? queued : NULL);
    return minimal_residual_create(r->solver != QUARKD_GCR || r->mr_steps < 0 ? 0
                                   : r->mr_steps                              ? r->mr_steps
                                                                              : DEFAULT_MR_STEPS);
}

/* A solve without the fallback could fail by a choice that it did not make, and one with a deadline waits for no build.
 */
static bool may_change_solver(const device *d, const solve_request *r)
{
    return r->solver == QUARKD_SOLVER_AUTO && r->deflation > QUARKD_DEFLATION_OFF && !d->comms->deterministic &&
           r->tolerance && !solve_is_loose(r, r->tolerance) && r->fallback && !r->urgent &&
           !multigrid_obstacle(&r->system) && !d->backend->slow_products;
}

preconditioner *policy_choose(precond_policy *p, gauge_field *u, solve_request *r, const queued_solves *queued)
{
    if (r->solver == QUARKD_MULTIGRID)
        return multigrid_create(&p->multigrid, u, r);
    preconditioner *usual = without_multigrid(p, u, r, queued);
    return queued && may_change_solver(u->device, r) && !deflation_has_space(u, r)
               ? automatic_create(&p->prospects, &p->multigrid, u, r, *queued, usual)
               : usual;
}

/* Shared iterations cannot be deflated, and would take far longer than all the refinements that are. */
bool policy_separates_shifts(gauge_field *u, const solve_request *r)
{
    return r->deflation > QUARKD_DEFLATION_OFF && deflation_is_strong(u, r);
}
