/* Single solves: every system and solver, and every way to fail. The naive operator checks each residual. */
#include "support/harness.h"

#include <string.h>

static const int small[4] = {4, 2, 6, 4};

static problem small_problem(void)
{
    return problem_create(shared.session, lattice_random(small, 1, 1));
}

typedef struct {
    quarkd_action action;
    quarkd_options options;
    quarkd_job *job;
    quarkd_spinor *out;
    number *x;
} run;

/* All at once, so that a GPU compiles the variants side by side. Each must finish as it was asked to. */
static void solve_all(const problem *p, run *runs, int count)
{
    for (run *r = runs; r < runs + count; r++) {
        r->out = new_spinor(p, &r->x);
        r->options.tolerance = 1e-12;
        r->options.no_fallback = true;
        OK(quarkd_solve_submit(p->gauge, &r->action, &r->options, p->in, r->out, &r->job, &err));
    }
    for (run *r = runs; r < runs + count; r++) {
        quarkd_result result = QUARKD_RESULT_INIT;
        REQUIRE(quarkd_job_wait(r->job, QUARKD_FOREVER, &result, &err) == QUARKD_OK, "run %d: %s", (int)(r - runs),
                err.message);
        check_solution(p, &r->action, &r->options, r->x, p->b, &result);
        assert_int_equal(result.stage_count, 1);
        assert_int_equal(result.stages[0].solver, r->options.solver);
        if (r->options.link_reals) {
            assert_int_equal(result.stages[0].precision, r->options.sloppy);
            assert_int_equal(result.stages[0].link_reals, r->options.link_reals);
        }
        quarkd_job_destroy(r->job);
        quarkd_spinor_destroy(r->out);
    }
}

static void every_system_is_solved_by_every_solver(void **state)
{
    problem p = small_problem();
    static run runs[2 * 3 * 3 * 3 * 2 * 2 * 2];
    int count = 0;
    for (int n = 0; n < COUNT(runs); n++) {
        run r = {awkward_action(n % 2), QUARKD_OPTIONS_INIT};
        quarkd_options *o = &r.options;
        o->matrix = n / 2 % 3;
        o->sites = n / 6 % 3;
        o->schur = n / 18 % 3;
        o->solver = n / 54 % 2 ? QUARKD_CG : QUARKD_BICGSTAB;
        o->shift = n / 108 % 2 ? 0.25 : 0;
        o->reduce_to = n / 216 ? QUARKD_ODD_SITES : QUARKD_ALL_SITES;
        const bool reduced = o->sites == QUARKD_ALL_SITES && o->schur != QUARKD_NO_SCHUR && !o->shift;
        const bool refused = (o->sites && o->schur == QUARKD_NO_SCHUR) || (o->shift && o->matrix != QUARKD_NORMAL) ||
                             (o->matrix == QUARKD_NORMAL && o->solver != QUARKD_CG && !reduced);
        if (refused)
            assert_int_equal(quarkd_solve(p.gauge, &r.action, o, p.in, p.out, NULL, &err), QUARKD_INVALID);
        else if (reduced || !o->reduce_to)
            runs[count++] = r;
    }
    assert_int_equal(count, 112);
    solve_all(&p, runs, count);
    problem_destroy(&p);
}

static void every_sloppy_storage_reaches_the_tolerance(void **state)
{
    problem p = small_problem();
    run runs[2 * 2 * 3 * 3];
    for (int n = 0; n < COUNT(runs); n++) {
        runs[n] = (run){awkward_action(n % 2), QUARKD_OPTIONS_INIT};
        runs[n].options.solver = n / 2 % 2 ? QUARKD_CG : QUARKD_BICGSTAB;
        runs[n].options.sloppy = QUARKD_DOUBLE + n / 4 % 3;
        runs[n].options.link_reals = (int[]){18, 12, 8}[n / 12];
    }
    solve_all(&p, runs, COUNT(runs));
    problem_destroy(&p);
}

static void guess_saves_iterations_and_nothing_carries_over(void **state)
{
    problem p = small_problem();
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    for (quarkd_matrix matrix = QUARKD_M; matrix <= QUARKD_NORMAL; matrix++) {
        quarkd_options o = QUARKD_OPTIONS_INIT;
        o.matrix = matrix;
        o.tolerance = 1e-6;
        OK(quarkd_solve(p.gauge, &a, &o, p.in, p.other, NULL, &err));
        o.tolerance = 1e-10;
        const int unguided = solve_and_check(&p, &a, &o).iterations;
        o.guess = p.other;
        AT_MOST(solve_and_check(&p, &a, &o).iterations, 0.7 * unguided);
        o.tolerance = 1e-3;
        assert_int_equal(solve_and_check(&p, &a, &o).iterations, 0);
        o.guess = NULL;
        o.tolerance = 1e-10;
        assert_int_equal(solve_and_check(&p, &a, &o).iterations, unguided);
    }
    problem_destroy(&p);
}

static void zero_source_gives_zero_whatever_the_guess(void **state)
{
    problem p = small_problem();
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    spinor_fill(&p.lattice, p.y, 1);
    o.guess = p.other;
    memset(p.b, 0, 12 * p.lattice.sites * sizeof *p.b);
    OK(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err));
    assert_true(r.has_solution && r.residual == 0 && r.iterations == 0);
    assert_true(spinor_inner(&p.lattice, p.x, p.x) == 0);
    problem_destroy(&p);
}

static void numbers_that_are_not_finite_are_refused(void **state)
{
    problem p = small_problem();
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    o.guess = p.other;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_NOT_FINITE, "guess");
    const double bad[] = {NAN, INFINITY};
    for (int i = 0; i < COUNT(bad); i++) {
        p.b[100] = bad[i];
        FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, &r, &err), QUARKD_NOT_FINITE, "source");
        assert_false(r.has_solution);
        FAILS(quarkd_apply(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_NOT_FINITE, "input");
        quarkd_gauge *u;
        p.lattice.links[3][1].e[2][2] = bad[i];
        FAILS(quarkd_gauge_upload(p.session, small, (double *)p.lattice.links, &u, &err), QUARKD_NOT_FINITE,
              "1 of the gauge");
    }
    problem_destroy(&p);
}

static void scaled_source_gives_the_scaled_solution(void **state)
{
    static const double scales[] = {1e-30, 1e30, 1e-200, 1e200};
    problem p = small_problem();
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.no_fallback = true;
    OK(quarkd_solve(p.gauge, &a, &o, p.in, p.other, NULL, &err));
    for (int n = 0; n < 3 * COUNT(scales); n++) {
        o.sloppy = QUARKD_DOUBLE + n % 3;
        spinor_fill(&p.lattice, p.b, 7);
        for (size_t i = 0; i < 12 * p.lattice.sites; i++)
            p.b[i] *= scales[n / 3];
        OK(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err));
        for (size_t i = 0; i < 12 * p.lattice.sites; i++)
            p.x[i] /= scales[n / 3];
        AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-8);
    }
    problem_destroy(&p);
}

/* The result must describe the solution that came with it. */
static void check_best_effort(const problem *p, const quarkd_action *a, const quarkd_options *o, const quarkd_result *r)
{
    assert_true(r->has_solution && r->residual > o->tolerance);
    AT_MOST(fabs(reference_residual(&p->lattice, a, o, p->x, p->b, NULL) - r->residual), 1e-15 + 1e-6 * r->residual);
}

static void iteration_limit_is_exact_and_keeps_the_best_solution(void **state)
{
    problem p = small_problem();
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    for (o.solver = QUARKD_CG; o.solver <= QUARKD_BICGSTAB; o.solver++) {
        for (o.max_iterations = 3; o.max_iterations < 12; o.max_iterations += 4) {
            FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_ITERATION_LIMIT, "iteration limit");
            assert_int_equal(r.iterations, o.max_iterations);
            check_best_effort(&p, &a, &o, &r);
        }
        AT_MOST(r.residual, 0.02);
    }
    problem_destroy(&p);
}

static void unreachable_tolerance_stalls_promptly(void **state)
{
    problem p = small_problem();
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    for (o.solver = QUARKD_CG; o.solver <= QUARKD_BICGSTAB; o.solver++) {
        o.tolerance = 1e-14;
        const int reachable = solve_and_check(&p, &a, &o).iterations;
        o.tolerance = 1e-25;
        FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_STALLED, "rounding");
        check_best_effort(&p, &a, &o, &r);
        AT_MOST(r.residual, 1e-15);
        AT_MOST(r.iterations, 4 * reachable);
        assert_int_equal(r.stages[r.stage_count - 1].precision, QUARKD_DOUBLE);
    }
    problem_destroy(&p);
}

static void bicgstab_does_not_break_down_on_a_point_source(void **state)
{
    for (int size = 0; size < 2; size++) {
        problem p = problem_create(shared.session, lattice_random((int[]){6, 4, 6, 6}, size, 2));
        const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
        quarkd_options o = QUARKD_OPTIONS_INIT;
        o.solver = QUARKD_BICGSTAB;
        o.no_fallback = true;
        memset(p.b, 0, 12 * p.lattice.sites * sizeof *p.b);
        p.b[0] = 1;
        solve_and_check(&p, &a, &o);
        problem_destroy(&p);
    }
}

/* Far beyond the critical mass the spectrum surrounds the origin, which BiCGStab cannot handle. */
static void stalled_bicgstab_is_noticed_and_handed_to_cg(void **state)
{
    problem p = problem_create(shared.session, lattice_random((int[]){4, 4, 4, 6}, 1.5, 3));
    const quarkd_action a = plain_action(QUARKD_WILSON, -2.2);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = QUARKD_BICGSTAB;
    quarkd_result r = solve_and_check(&p, &a, &o);
    assert_int_equal(r.stages[0].solver, QUARKD_BICGSTAB);
    AT_MOST(r.stages[0].iterations, 99);
    assert_int_equal(r.stages[r.stage_count - 1].solver, QUARKD_CG);

    o.no_fallback = true;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_STALLED, "bicgstab");
    check_best_effort(&p, &a, &o, &r);
    /* However far it diverged, the solution is no worse than at the start. */
    const double stalled = r.residual;
    o.max_iterations = 1;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_ITERATION_LIMIT, "limit");
    AT_MOST(stalled, 1.1 * r.residual);
    problem_destroy(&p);
}

/* With zero links and a zero diagonal, M is zero. */
static void breakdown_is_reported(void **state)
{
    lattice l = lattice_random(small, 0, 0);
    memset(l.links, 0, l.sites * sizeof *l.links);
    problem p = problem_create(shared.session, l);
    const quarkd_action a = plain_action(QUARKD_WILSON, -4);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    o.schur = QUARKD_NO_SCHUR;
    o.no_fallback = true;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_BREAKDOWN, "broke down");
    check_best_effort(&p, &a, &o, &r);
    problem_destroy(&p);
}

/* The free periodic operator at mass 0 has zero modes, and a random source is not orthogonal to them. */
static void singular_matrix_ends_without_success(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 0, 0));
    quarkd_action a = plain_action(QUARKD_WILSON, 0);
    a.boundary[3] = 1;
    quarkd_result r = QUARKD_RESULT_INIT;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, &r, &err), QUARKD_STALLED, "singular");
    AT_MOST(r.iterations, 20000);
    problem_destroy(&p);
}

static void singular_site_term_is_named_and_can_be_avoided(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 0, 0));
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_action a = plain_action(QUARKD_CLOVER, -4);
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_SINGULAR, "singular at 96 odd sites");
    OK(quarkd_apply(p.gauge, &a, &o, p.in, p.out, NULL, &err));
    a = plain_action(QUARKD_WILSON, -4);
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_SINGULAR, "without even-odd");
    o.schur = QUARKD_NO_SCHUR;
    o.solver = QUARKD_CG;
    solve_and_check(&p, &a, &o);
    problem_destroy(&p);
}

static void heavy_quark_rule_converges_the_far_time_slices(void **state)
{
    problem p = problem_create(shared.session, lattice_random((int[]){2, 2, 4, 48}, 1, 4));
    const quarkd_action a = plain_action(QUARKD_CLOVER, 8);
    memset(p.b, 0, 12 * p.lattice.sites * sizeof *p.b);
    p.b[0] = 1;
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.slice_rule = QUARKD_SLICE_RULE_OFF; /* which would converge them too */
    assert_true(solve_and_check(&p, &a, &o).heavy_quark_residual > 0.1);

    o.heavy_quark_tolerance = 1e-9;
    o.no_fallback = true;
    for (int n = 0; n < 12; n++) {
        o.solver = n % 2 ? QUARKD_CG : QUARKD_BICGSTAB;
        o.sloppy = QUARKD_DOUBLE + n / 2 % 3;
        o.tolerance = n < 6 ? 1e-12 : 0;
        quarkd_result r = QUARKD_RESULT_INIT;
        double heavy, pion[48];
        OK(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err));
        reference_residual(&p.lattice, &a, &o, p.x, p.b, &heavy);
        AT_MOST(heavy, 1e-9);
        AT_MOST(fabs(heavy - r.heavy_quark_residual), 1e-13);
        OK(quarkd_pion(&p.out, 1, 0, pion, &err));
        AT_MOST(sqrt(pion[24] / pion[0]), 1e-20);
    }
    problem_destroy(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_system_is_solved_by_every_solver),
        cmocka_unit_test(every_sloppy_storage_reaches_the_tolerance),
        cmocka_unit_test(guess_saves_iterations_and_nothing_carries_over),
        cmocka_unit_test(zero_source_gives_zero_whatever_the_guess),
        cmocka_unit_test(numbers_that_are_not_finite_are_refused),
        cmocka_unit_test(scaled_source_gives_the_scaled_solution),
        cmocka_unit_test(iteration_limit_is_exact_and_keeps_the_best_solution),
        cmocka_unit_test(unreachable_tolerance_stalls_promptly),
        cmocka_unit_test(bicgstab_does_not_break_down_on_a_point_source),
        cmocka_unit_test(stalled_bicgstab_is_noticed_and_handed_to_cg),
        cmocka_unit_test(breakdown_is_reported),
        cmocka_unit_test(singular_matrix_ends_without_success),
        cmocka_unit_test(singular_site_term_is_named_and_can_be_avoided),
        cmocka_unit_test(heavy_quark_rule_converges_the_far_time_slices),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
