#include "systems/strategy.h"

/* A cycle needs a few steps for each mode that the preconditioner gets wrong. */
enum { HARD_LENGTH = 12 };

const krylov_method *method_of(quarkd_solver solver)
{
    static const krylov_method *const methods[] = {[QUARKD_CG] = &cg_method,
                                                   [QUARKD_BICGSTAB] = &bicgstab_method,
                                                   [QUARKD_MULTI_SHIFT_CG] = &multi_shift_method,
                                                   [QUARKD_GCR] = &gcr_method,
                                                   [QUARKD_BICGSTAB_L] = &bicgstab_l_method,
                                                   [QUARKD_EIGCG] = &eigcg_method,
                                                   [QUARKD_MULTIGRID] = &multigrid_method};
    return (unsigned)solver < (unsigned)COUNT(methods) ? methods[solver] : NULL;
}

int precision_from_code(quarkd_precision code)
{
    return code == QUARKD_HALF ? PRECISION_HALF : code == QUARKD_SINGLE ? PRECISION_SINGLE : PRECISION_DOUBLE;
}

quarkd_precision precision_to_code(int precision)
{
    return precision == PRECISION_HALF ? QUARKD_HALF : precision == PRECISION_SINGLE ? QUARKD_SINGLE : QUARKD_DOUBLE;
}

approach first_approach(const device *d, const geometry *g, const linear_system *s, quarkd_solver solver,
                        quarkd_precision sloppy)
{
    if (solver == QUARKD_SOLVER_AUTO)
        solver = s->matrix == QUARKD_NORMAL ? QUARKD_CG : action_of(s->action.kind)->default_solver;
    /* Half precision saves memory traffic and costs instructions, so it does not pay where latency sets the pace.
     * Reliable updates do not reach the further shifts, of a multi-shift solve, which need more digits than half has.
     */
    if (solver == QUARKD_EIGCG)
        sloppy = QUARKD_SINGLE;
    if (sloppy == QUARKD_PRECISION_AUTO)
        sloppy =
            d->backend->launch_bound && fills_a_gpu(g) && solver != QUARKD_MULTI_SHIFT_CG ? QUARKD_HALF : QUARKD_SINGLE;
    return (approach){solver, precision_from_code(sloppy)};
}

double default_delta(approach a)
{
    /* CG runs on the squared condition number, so its rounding errors grow faster. */
    static const double deltas[2][PRECISIONS] = {{1e-6, 3e-4, 0.015}, {1e-6, 3e-3, 0.05}};
    return deltas[method_of(a.solver)->hermitian][a.precision];
}

bool next_approach(approach *a, krylov_end end)
{
    if (method_of(a->solver)->hermitian)
        a->solver = QUARKD_CG;
    if (a->solver != QUARKD_CG && end != END_DRIFT && a->precision != PRECISION_HALF)
        a->solver = QUARKD_CG;
    else if (a->precision != PRECISION_DOUBLE)
        a->precision--;
    else
        return false;
    return true;
}

krylov_problem problem_for(const geometry *g, const linear_system *s, int pass, approach a)
{
    const krylov_method *m = method_of(a.solver);
    const int usual_length = a.preconditioner.is_hard ? HARD_LENGTH : m->default_length;
    return (krylov_problem){m,
                            !m->max_length ? 0
                            : a.length     ? a.length
                                           : usual_length,
                            operator_for(g, s, pass, m->hermitian, a.precision),
                            m->flexible ? a.preconditioner : (approximate_inverse){0}};
}
