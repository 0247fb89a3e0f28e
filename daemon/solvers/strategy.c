#include "solvers/strategy.h"

enum { DEFAULT_MR_STEPS = 4 };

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

bool is_reduced(const linear_system *s)
{
    return s->sites == QUARKD_ALL_SITES && s->schur != QUARKD_NO_SCHUR && !system_is_shifted(s);
}

int count_passes(const linear_system *s)
{
    return is_reduced(s) && s->matrix == QUARKD_NORMAL ? 2 : 1;
}

bool pass_is_daggered(const linear_system *s, int pass)
{
    return s->matrix == QUARKD_M_DAGGER || (s->matrix == QUARKD_NORMAL && pass == 0);
}

static void append(product *p, factor f)
{
    p->factor[p->count++] = f;
}

/* M^+ M, A S and A A (A^-1 S) are all F^+ F plus the mass term. */
static krylov_problem through_root(krylov_problem p)
{
    const factor checked = p.checked.factor[0];
    append(&p.left, checked.form == FORM_FULL ? factor_adjoint(checked) : (factor){FORM_SITE, false});
    if (checked.form == FORM_SCHUR_LEFT || checked.form == FORM_SCHUR_RIGHT)
        append(&p.left, (factor){FORM_SITE, false});
    p.iterated = (factor){FORM_ROOT, false};
    p.iteration_shifted = true;
    return p;
}

krylov_problem problem_for(const geometry *g, const linear_system *s, int pass, approach a)
{
    krylov_problem p = {
        .lattice = *g,
        .op = {s->action.kind, system_schur_parity(s), .precision = {PRECISION_DOUBLE, a.precision}},
        .solver = a.solver,
        .length = !method_of(a.solver)->max_length ? 0
                  : a.length                       ? a.length
                                                   : method_of(a.solver)->default_length,
        .mr_steps = a.solver != QUARKD_GCR || a.mr_steps < 0 ? 0
                    : a.mr_steps                             ? a.mr_steps
                                                             : DEFAULT_MR_STEPS,
        .parity = is_reduced(s) ? system_schur_parity(s) : system_parity(s),
        .shifted = system_is_shifted(s),
        .iteration_shifted = system_is_shifted(s),
        .checked = system_product(s),
    };
    /* The residual of the asymmetric complement is that of the full system, so it is the one to check. */
    if (is_reduced(s))
        p.checked = (product){1, {{FORM_SCHUR, pass_is_daggered(s, pass)}}};
    p.iterated = p.checked.factor[0];
    const bool hermitian = method_of(a.solver)->hermitian;
    if (hermitian && has_root(s) && p.checked.count == 1)
        return through_root(p);
    if (is_reduced(s) && s->schur == QUARKD_SYMMETRIC) {
        p.iterated.form = FORM_SCHUR_LEFT;
        append(&p.left, (factor){FORM_SITE_INVERSE, false});
    }
    if (hermitian && p.checked.count == 1)
        append(&p.left, factor_adjoint(p.iterated));
    return p;
}
