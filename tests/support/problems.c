/* The harness's problems, actions and checks of a solution. */
#include "support/harness.h"

#include <string.h>

quarkd_spinor *new_spinor(const problem *p, number **data)
{
    quarkd_spinor *v;
    OK(quarkd_spinor_shared_for(p->session, p->lattice.dims, &p->lattice.action, &v, &err));
    *data = (number *)quarkd_spinor_data(v);
    /* NaNs show an element that nothing wrote. */
    memset(*data, 0xff, spinor_numbers(&p->lattice) * sizeof **data);
    return v;
}

problem problem_create(quarkd_session *s, lattice l)
{
    problem p = {.session = s, .lattice = l};
    int ranks[4] = {1, 1, 1, 1};
    scale_to_grid(ranks);
    for (int mu = 0; mu < 4; mu++) {
        if (l.dims[mu] % (2 * ranks[mu]) && counter(s, "ranks") == count_sites(ranks)) {
            FAILS(quarkd_gauge_upload(s, l.dims, (double *)l.links, &p.gauge, &err), QUARKD_INVALID, "does not divide");
            skip();
        }
    }
    OK(quarkd_gauge_upload(s, l.dims, (double *)l.links, &p.gauge, &err));
    p.in = new_spinor(&p, &p.b);
    p.out = new_spinor(&p, &p.x);
    p.other = new_spinor(&p, &p.y);
    spinor_fill(&l, p.b, 7);
    return p;
}

void problem_destroy(problem *p)
{
    quarkd_spinor_destroy(p->in);
    quarkd_spinor_destroy(p->out);
    quarkd_spinor_destroy(p->other);
    quarkd_gauge_destroy(p->gauge);
    lattice_free(&p->lattice);
}

quarkd_action plain_action(quarkd_action_kind kind, double mass)
{
    quarkd_action a = QUARKD_ACTION_INIT;
    a.kind = kind;
    a.mass = mass;
    a.csw = kind == QUARKD_CLOVER || kind == QUARKD_TWISTED_CLOVER ? 1.3 : 0;
    a.mu = kind == QUARKD_TWISTED_MASS ? 0.3 : kind == QUARKD_TWISTED_CLOVER ? -0.4 : 0;
    a.ls = kind == QUARKD_DOMAIN_WALL ? 4 : kind == QUARKD_MOBIUS ? 6 : 0;
    a.m5 = a.ls ? 1.3 : 0;
    a.b5 = kind == QUARKD_MOBIUS ? 1.4 : 1;
    a.c5 = kind == QUARKD_MOBIUS ? 0.3 : 0;
    return a;
}

quarkd_action awkward_action(quarkd_action_kind kind)
{
    quarkd_action a = plain_action(kind, 0.2);
    a.csw_t = a.csw != 0 ? 0.7 : 0;
    a.anisotropy = quarkd_action_spins(&a) == 1 ? 1 : 1.4;
    a.u0 = kind == QUARKD_ASQTAD || kind == QUARKD_HISQ ? 0.9 : 1;
    a.naik_epsilon = kind == QUARKD_HISQ ? -0.2 : 0;
    a.boundary[0] = a.boundary[2] = -1;
    return a;
}

quarkd_action doublet_action(quarkd_action_kind kind, double epsilon)
{
    quarkd_action a = awkward_action(kind);
    a.doublet = true;
    a.epsilon = epsilon;
    return a;
}

void check_solution(const problem *p, const quarkd_action *a, const quarkd_options *o, const number *x, const number *b,
                    const quarkd_result *r)
{
    const double residual = reference_residual(&p->lattice, a, o, x, b, NULL);
    assert_true(r->has_solution);
    AT_MOST(r->residual, o->tolerance);
    /* The two are sums of the same numbers, rounded differently. */
    AT_MOST(fabs(residual - r->residual), 1e-14 + 1e-6 * residual);
    int iterations = 0;
    for (int i = 0; i < r->stage_count; i++)
        iterations += r->stages[i].iterations;
    assert_int_equal(iterations, r->iterations);
    assert_true(r->seconds > 0);
}

quarkd_result solve_and_check(const problem *p, const quarkd_action *a, const quarkd_options *o)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    OK(quarkd_solve(p->gauge, a, o, p->in, p->out, &r, &err));
    check_solution(p, a, o, p->x, p->b, &r);
    return r;
}

problem slow_problem(quarkd_session *s)
{
    return problem_create(s, lattice_random((int[]){8, 8, 8, 8}, 2, 1));
}

/* This mass lies deep in the spectrum of the hop. */
quarkd_status try_slow_solve(const problem *p, quarkd_options o, quarkd_spinor *out, quarkd_job **job)
{
    const quarkd_action a = plain_action(QUARKD_WILSON, -3.6);
    o.solver = QUARKD_CG;
    o.max_iterations = 1000000000;
    return quarkd_solve_submit(p->gauge, &a, &o, p->in, out, job, &err);
}

int iterations_so_far(quarkd_job *job)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    assert_int_equal(quarkd_job_wait(job, 0.002, &r, &err), QUARKD_PENDING);
    return r.iterations;
}

quarkd_job *submit_slow_solve(const problem *p, quarkd_spinor *out)
{
    quarkd_job *job;
    OK(try_slow_solve(p, QUARKD_OPTIONS_INIT, out, &job));
    while (!iterations_so_far(job))
        continue;
    return job;
}

quarkd_result collect_and_check(quarkd_job *job, const problem *p, const quarkd_action *a, const number *x)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    OK(quarkd_job_wait(job, QUARKD_FOREVER, &r, &err));
    check_solution(p, a, (quarkd_options[]){QUARKD_OPTIONS_INIT}, x, p->b, &r);
    quarkd_job_destroy(job);
    return r;
}

void check_service(quarkd_session *s)
{
    problem p = problem_create(s, lattice_random((int[]){4, 4, 4, 4}, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    solve_and_check(&p, &a, &o);
    problem_destroy(&p);
}

void submit_slow_solves(const problem *p, quarkd_options o, int count, quarkd_job **jobs)
{
    quarkd_spinor *out[SEPARATE_OUTPUTS];
    for (int i = 0; i < count; i++) {
        quarkd_job *job;
        if (i < SEPARATE_OUTPUTS)
            out[i] = new_spinor(p, &(number *){NULL});
        OK(try_slow_solve(p, o, out[i % SEPARATE_OUTPUTS], jobs ? &jobs[i] : &job));
    }
}
