#include "systems/solve_request.h"

#include "systems/strategy.h"

const char *multigrid_obstacle(const linear_system *s)
{
    const spinor_shape shape = vector_shape(&s->action);
    if (shape.spins != 4 || (shape.slices != 1 && !s->action.doublet))
        return "multigrid is for wilson, clover, twisted-mass or twisted-clover quarks";
    if (s->schur == QUARKD_NO_SCHUR)
        return "multigrid needs even-odd preconditioning; choose symmetric or asymmetric";
    return s->shift != 0 ? "a system with a shift is solved by cg, not by multigrid" : NULL;
}

static quarkd_status check_multigrid(const solve_request *r, quarkd_error *err)
{
    const multigrid_wishes *w = &r->multigrid;
    if (r->solver != QUARKD_MULTIGRID)
        return w->levels || w->vectors || w->aggregate
                   ? fail(err, QUARKD_INVALID, "only the solver multigrid has levels, vectors and aggregates")
                   : QUARKD_OK;
    if (multigrid_obstacle(&r->system))
        return fail(err, QUARKD_INVALID, "%s", multigrid_obstacle(&r->system));
    if (r->truncated && r->system.matrix == QUARKD_NORMAL)
        return fail(err, QUARKD_INVALID,
                    "multigrid solves M^+ M in two passes, and so with no fixed number of iterations");
    if (w->levels && (w->levels < 2 || w->levels > MAX_MULTIGRID_LEVELS))
        return fail(err, QUARKD_INVALID, "multigrid has 2 to 4 levels, not %d", w->levels);
    if (w->vectors < 0 || w->vectors > MAX_BASIS_VECTORS || w->vectors % BASIS_GRAIN)
        return fail(err, QUARKD_INVALID, "multigrid has up to 64 vectors, in multiples of 4, not %d", w->vectors);
    if (w->aggregate && (w->aggregate < 2 || w->aggregate > 16))
        return fail(err, QUARKD_INVALID, "an aggregate has 2 to 16 sites along an axis, not %d", w->aggregate);
    return QUARKD_OK;
}

static quarkd_status check_solver(const solve_request *r, quarkd_error *err)
{
    const action *a = action_of(r->system.action.kind);
    const krylov_method *m = method_of(r->solver);
    if (r->solver != QUARKD_SOLVER_AUTO && (!m || r->solver == QUARKD_MULTI_SHIFT_CG))
        return fail(err, QUARKD_INVALID, "this daemon has no solver number %d", (int)r->solver);
    if (m && !m->hermitian && r->system.matrix == QUARKD_NORMAL && count_passes(&r->system) == 1)
        return fail(err, QUARKD_INVALID, "this normal system is solved by cg, not by %s", m->name);
    if (m && !m->hermitian && a->needs_cg)
        return fail(err, QUARKD_INVALID, "%s does not converge for %s, whose spectrum surrounds the origin; use cg",
                    m->name, a->name);
    if (r->solver == QUARKD_EIGCG && r->sloppy != QUARKD_PRECISION_AUTO && r->sloppy != QUARKD_SINGLE)
        return fail(err, QUARKD_INVALID, "eigcg iterates in single precision; leave the precision out");
    if ((unsigned)r->deflation > QUARKD_DEFLATION_AUTO)
        return fail(err, QUARKD_INVALID, "deflation is off, cached or auto, not number %d", (int)r->deflation);
    if (r->space_limit < 1 || r->space_limit > MAX_EIGENVECTORS)
        return fail(err, QUARKD_INVALID, "a space has 1 to %d eigenvectors, not %d", MAX_EIGENVECTORS, r->space_limit);
    if (r->length && (!m || !m->max_length))
        return fail(err, QUARKD_INVALID, "only gcr, multigrid and bicgstab-l have a cycle length");
    if (m && (r->length < 0 || r->length > m->max_length))
        return fail(err, QUARKD_INVALID, "the cycle length is %d; for %s it must be from 1 to %d", r->length, m->name,
                    m->max_length);
    if (r->mr_steps && (r->solver != QUARKD_GCR || r->mr_steps < -1 || r->mr_steps > 16))
        return fail(err, QUARKD_INVALID, "only gcr has a preconditioner, of up to 16 MR steps");
    return QUARKD_OK;
}

quarkd_status solve_check(const solve_request *r, quarkd_error *err)
{
    TRY(system_check(&r->system, err));
    if (!(r->tolerance >= 0 && r->tolerance < 1))
        return fail(err, QUARKD_INVALID, "the tolerance is %g; it must be between 0 and 1", r->tolerance);
    if (!(r->heavy_quark_tolerance >= 0 && r->heavy_quark_tolerance < 1))
        return fail(err, QUARKD_INVALID, "the heavy-quark tolerance is %g; it must be between 0 and 1",
                    r->heavy_quark_tolerance);
    if (r->heavy_quark_tolerance != 0 && r->system.action.flips & OPEN_IN_TIME)
        return fail(err, QUARKD_INVALID,
                    "the heavy-quark residual is 1 wherever the solution is 0, so it is not for open boundaries; the "
                    "slice rule is");
    TRY(check_multigrid(r, err));
    if (r->truncated && count_passes(&r->system) > 1)
        return fail(err, QUARKD_INVALID,
                    "M^+ M on all sites takes two solves, and so no fixed number of iterations; solve it on one "
                    "parity, or without even-odd preconditioning");
    if (r->tolerance == 0 && r->heavy_quark_tolerance == 0 && !r->truncated)
        return fail(err, QUARKD_INVALID, "a solve needs a tolerance above 0");
    if (r->max_iterations < 1 || r->max_iterations > 1000000000)
        return fail(err, QUARKD_INVALID, "the iteration limit is %d; it must be between 1 and 10^9", r->max_iterations);
    if (!(r->delta >= 0 && r->delta < 1))
        return fail(err, QUARKD_INVALID, "the reliable-update delta is %g; it must be between 0 and 1", r->delta);
    const bool plain = r->system.matrix == QUARKD_M && r->system.sites == QUARKD_ALL_SITES;
    if (r->on_walls && (!action_of(r->system.action.kind)->complete_source || !plain))
        return fail(err, QUARKD_INVALID, "a four-dimensional source is for domain-wall or mobius, with M on all sites");
    if (r->midpoint.place != ARRAY_ABSENT && !r->on_walls)
        return fail(err, QUARKD_INVALID, "only a five-dimensional action's four-dimensional solve has a midpoint");
    return check_solver(r, err);
}
