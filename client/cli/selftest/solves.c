/* The checks of operators, vector algebra, solvers and deflation. */
#include "selftest/selftest.h"

#include <stdlib.h>
#include <string.h>

static double worse(double a, double b)
{
    return isnan(a) || a > b ? a : b;
}

static quarkd_status compare_apply(specimen *s, const quarkd_options *o, double *error)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    TRY(quarkd_apply(s->gauge, &s->action, o, s->in, s->out, &r, s->command->error));
    if (o->link_reals && r.link_reals != o->link_reals)
        return complain(s->command->error, QUARKD_DEVICE_FAULT, "the links did not survive it, and took %d",
                        r.link_reals);
    reference_apply(&s->lattice, &s->action, o, s->y, s->b);
    *error = spinor_distance(&s->lattice, s->x, s->y);
    return QUARKD_OK;
}

/* Checks the whole matrix, and the adjoint of the operator that a solver iterates on. */
quarkd_status check_operator(specimen *s, int precision, double *error)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    double whole;
    o.apply_precision = precision;
    TRY(compare_apply(s, &o, &whole));
    o.matrix = QUARKD_M_DAGGER;
    o.sites = QUARKD_EVEN_SITES;
    TRY(compare_apply(s, &o, error));
    *error = worse(whole, *error);
    return QUARKD_OK;
}

quarkd_status check_compression(specimen *s, int variant, double *error)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.apply_precision = variant % 4;
    o.link_reals = variant / 4;
    return compare_apply(s, &o, error);
}

quarkd_status check_norms(specimen *s, int variant, double *error)
{
    command *c = s->command;
    const int *dims = s->lattice.dims;
    quarkd_spinor *resident;
    double slices[dims[3]], sum = 0;
    TRY(quarkd_spinor_resident(c->session, dims, &resident, c->error));
    TRY(quarkd_spinor_copy(resident, s->in, c->error));
    TRY(quarkd_spinor_copy(s->out, resident, c->error));
    TRY(quarkd_pion(&resident, 1, 0, slices, c->error));
    quarkd_spinor_destroy(resident);
    for (int t = 0; t < dims[3]; t++)
        sum += slices[t];
    *error =
        worse(spinor_distance(&s->lattice, s->x, s->b), fabs(sum / creal(spinor_inner(&s->lattice, s->b, s->b)) - 1));
    return QUARKD_OK;
}

static quarkd_options normal_on_even_sites(void)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = QUARKD_NORMAL;
    o.sites = QUARKD_EVEN_SITES;
    o.deflation = QUARKD_DEFLATION_OFF;
    return o;
}

/* A solver converges in spite of a wrong sum or update, but its first iterates show one. */
quarkd_status check_recurrence(specimen *s, int steps, double *error)
{
    const lattice *l = &s->lattice;
    const size_t n = spinor_numbers(l);
    quarkd_options o = normal_on_even_sites();
    o.sloppy = QUARKD_DOUBLE;
    o.fixed_iterations = steps;
    TRY(quarkd_solve(s->gauge, &s->action, &o, s->in, s->out, NULL, s->command->error));
    number *x = zeros_or_exit(3 * n, sizeof *x), *r = x + n, *p = r + n;
    spinor_keep(l, memcpy(r, s->b, n * sizeof *r), o.sites);
    memcpy(p, r, n * sizeof *r);
    EACH (step, steps) {
        reference_apply(l, &s->action, &o, s->y, p);
        const double rr = creal(spinor_inner(l, r, r)), alpha = rr / creal(spinor_inner(l, p, s->y));
        for (size_t i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * s->y[i];
        }
        const double beta = creal(spinor_inner(l, r, r)) / rr;
        for (size_t i = 0; i < n; i++)
            p[i] = r[i] + beta * p[i];
    }
    *error = spinor_distance(l, s->x, x);
    free(x);
    return QUARKD_OK;
}

static void drop_space(const specimen *s, const quarkd_options *o)
{
    quarkd_space *space;
    if (quarkd_space_find(s->gauge, &s->action, o, &space, NULL) != QUARKD_OK)
        return;
    quarkd_space_drop(s->gauge, space, NULL);
    quarkd_space_free(space);
}

quarkd_status check_solver(specimen *s, int solver, double *error)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = solver;
    o.sloppy = solver == QUARKD_EIGCG ? QUARKD_SINGLE : QUARKD_HALF;
    o.deflation = solver == QUARKD_EIGCG ? QUARKD_DEFLATION_CACHED : QUARKD_DEFLATION_OFF;
    o.no_fallback = true;
    o.max_iterations = solver == QUARKD_MULTIGRID ? 20 : 2000;
    TRY(quarkd_solve(s->gauge, &s->action, &o, s->in, s->out, NULL, s->command->error));
    drop_space(s, &o);
    *error = reference_residual(&s->lattice, &s->action, &o, s->x, s->b, NULL);
    return QUARKD_OK;
}

quarkd_status check_shifts(specimen *s, int variant, double *error)
{
    const double shifts[] = {0.01, 1};
    quarkd_options o = normal_on_even_sites();
    quarkd_job *job;
    o.max_iterations = 2000;
    TRY(quarkd_solve_shifts_submit(s->gauge, &s->action, &o, 2, shifts, s->in, (quarkd_spinor *[]){s->out, s->other},
                                   &job, s->command->error));
    const quarkd_status status = quarkd_job_wait(job, QUARKD_FOREVER, NULL, s->command->error);
    quarkd_job_destroy(job);
    *error = 0;
    EACH (i, 2) {
        o.shift = shifts[i];
        *error = worse(*error, reference_residual(&s->lattice, &s->action, &o, i ? s->y : s->x, s->b, NULL));
    }
    return status;
}

static quarkd_status check_pairs(specimen *s, const quarkd_options *o, const quarkd_space *space, double *error)
{
    for (int i = 0; i < space->count; i++) {
        TRY(quarkd_space_download(s->gauge, space, i, 1, &s->out, s->command->error));
        reference_apply(&s->lattice, &s->action, o, s->y, s->x);
        for (size_t n = 0; n < spinor_numbers(&s->lattice); n++)
            s->y[n] -= space->values[i] * s->x[n];
        *error =
            worse(*error, sqrt(creal(spinor_inner(&s->lattice, s->y, s->y) / spinor_inner(&s->lattice, s->x, s->x))));
    }
    return QUARKD_OK;
}

quarkd_status check_deflation(specimen *s, int count, double *error)
{
    quarkd_error *err = s->command->error;
    quarkd_options o = normal_on_even_sites();
    const quarkd_eigen wanted = {sizeof wanted, count, QUARKD_DOUBLE, 5e-11};
    quarkd_result r = QUARKD_RESULT_INIT;
    quarkd_space *space = NULL;
    o.deflation = QUARKD_DEFLATION_CACHED;
    quarkd_status status = quarkd_space_compute(s->gauge, &s->action, &o, &wanted, &space, err);
    if (!status)
        status = quarkd_solve(s->gauge, &s->action, &o, s->in, s->out, &r, err);
    *error = reference_residual(&s->lattice, &s->action, &o, s->x, s->b, NULL);
    if (!status)
        status = r.deflated == count ? check_pairs(s, &o, space, error)
                                     : complain(err, QUARKD_DEVICE_FAULT, "the solve has used %d vectors", r.deflated);
    quarkd_space_free(space);
    drop_space(s, &o);
    return status;
}
