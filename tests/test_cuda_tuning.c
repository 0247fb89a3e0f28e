/* Tuned and specialised kernels. These need a GPU, and are skipped without one. */
#include "support/harness.h"

#include <string.h>

static const int lattices[][4] = {{8, 4, 6, 8}, {6, 2, 4, 10}};

static test_daemon start_tuning(void)
{
    return daemon_start("--tuning 1 --resource-path tuned");
}

/* Lone and batched, which are tuned apart. */
static void solve_tuned(const problem *p, quarkd_solver solver, quarkd_precision sloppy)
{
    enum { WIDTH = 7 };
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = solver;
    o.sloppy = sloppy;
    o.tune = o.no_fallback = true;
    const int iterations = solve_and_check(p, &a, &o).iterations;
    quarkd_job *jobs[WIDTH];
    quarkd_spinor *out[WIDTH];
    number *x[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        out[i] = new_spinor(p, &x[i]);
    for (int i = 0; i < WIDTH; i++)
        OK(quarkd_solve_submit(p->gauge, &a, &o, p->in, out[i], &jobs[i], &err));
    for (int i = 0; i < WIDTH; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err));
        check_solution(p, &a, &o, x[i], p->b, &r);
        AT_MOST(r.iterations, iterations + 3);
        quarkd_job_destroy(jobs[i]);
        quarkd_spinor_destroy(out[i]);
    }
}

/* The first hop of a solve is the first of the Schur complement, so this runs its specialised kernel. */
static void apply_tuned(const problem *p, quarkd_precision precision, double accuracy)
{
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.sites = QUARKD_ODD_SITES;
    o.apply_precision = precision;
    const uint64_t before = counter(p->session, "specialised_launches");
    OK(quarkd_apply(p->gauge, &a, &o, p->in, p->out, NULL, &err));
    assert_true(counter(p->session, "specialised_launches") > before);
    reference_apply(&p->lattice, &a, &o, p->y, p->b);
    AT_MOST(spinor_distance(&p->lattice, p->x, p->y), accuracy);
}

static void run_on_both_lattices(quarkd_session *s)
{
    for (int i = 0; i < COUNT(lattices); i++) {
        problem p = problem_create(s, lattice_random(lattices[i], 1, 1));
        solve_tuned(&p, i ? QUARKD_CG : QUARKD_BICGSTAB, i ? QUARKD_SINGLE : QUARKD_HALF);
        apply_tuned(&p, i ? QUARKD_SINGLE : QUARKD_HALF, i ? 1e-6 : 3e-4);
        problem_destroy(&p);
    }
}

static void specialised_kernels_are_right_and_survive_a_restart(void **state)
{
    SKIP_UNLESS(on_gpu(shared.session));
    test_daemon d = start_tuning();
    run_on_both_lattices(d.session);
    assert_true(counter(d.session, "kernels_tuned") > 20);
    const uint64_t graphs = counter(d.session, "graphs_built"), compiled = counter(d.session, "kernels_compiled");
    run_on_both_lattices(d.session);
    assert_int_equal(counter(d.session, "kernels_compiled"), compiled);
    assert_int_equal(counter(d.session, "graphs_built"), graphs);
    daemon_stop(&d);
    assert_null(strstr(shell_errors, "warning"));

    /* A daemon with tuning off neither uses the entries nor loses them. */
    assert_int_equal(shell("cp tuned/tunecache.tsv before.tsv"), 0);
    d = daemon_start("--resource-path tuned");
    problem p = problem_create(d.session, lattice_random(lattices[0], 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.tune = true;
    solve_and_check(&p, &a, &o);
    assert_int_equal(counter(d.session, "specialised_launches"), 0);
    problem_destroy(&p);
    daemon_stop(&d);
    assert_int_equal(shell("cmp tuned/tunecache.tsv before.tsv"), 0);

    d = start_tuning();
    run_on_both_lattices(d.session);
    assert_int_equal(counter(d.session, "kernels_tuned"), 0);
    assert_int_equal(counter(d.session, "kernels_compiled"), 0);
    daemon_stop(&d);
}

/* The running solves update their vectors in place with the very kernels that are being tuned. */
static void tuning_leaves_running_solves_alone(void **state)
{
    SKIP_UNLESS(on_gpu(shared.session));
    test_daemon d = start_tuning();
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 6}, 1.5, 3));
    const quarkd_action a = plain_action(QUARKD_WILSON, -1.2);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = QUARKD_CG;
    o.no_fallback = true;
    const int iterations = solve_and_check(&p, &a, &o).iterations;
    memcpy(p.y, p.x, 12 * p.lattice.sites * sizeof *p.x);
    for (int solves = 0; !counter(d.session, "kernels_tuned") || counter(d.session, "tuning"); solves++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        assert_true(solves < 100000);
        OK(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err));
        AT_MOST(r.iterations, 1.05 * iterations);
        AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-8);
    }
    problem_destroy(&p);
    daemon_stop(&d);
}

/* With an empty cache, a daemon starts to compile at once. */
static void sigterm_is_clean_while_kernels_compile(void **state)
{
    SKIP_UNLESS(on_gpu(shared.session));
    for (unsigned i = 0; i < 6; i++) {
        test_daemon d = daemon_start("--resource-path empty%u", i);
        quarkd_gauge *u;
        if (i % 2)
            OK(quarkd_gauge_generate(d.session, &(quarkd_chain){sizeof(quarkd_chain), {2, 2, 2, 2}}, NULL, 0, NULL, &u,
                                     &err));
        daemon_stop(&d);
    }
}

/* With halos in t, so that each is specialised for the interior and for the boundary. */
static void every_family_of_hops_is_right_when_specialised(void **state)
{
    test_daemon d = daemon_start("--tuning 1 --resource-path tuned --partition 8 --overlap all");
    const quarkd_action actions[] = {awkward_action(QUARKD_HISQ), awkward_action(QUARKD_TWISTED_CLOVER),
                                     doublet_action(QUARKD_TWISTED_MASS, 0.2), awkward_action(QUARKD_MOBIUS)};
    const bool gpu = on_gpu(d.session);
    for (int i = 0; i < COUNT(actions) && gpu; i++) {
        problem p = problem_create(d.session, lattice_for(&actions[i], (int[]){8, 2, 4, 8}, 1, 2));
        quarkd_options o = QUARKD_OPTIONS_INIT;
        o.sloppy = i % 2 ? QUARKD_HALF : QUARKD_SINGLE;
        o.schur = QUARKD_ASYMMETRIC;
        o.tune = o.no_fallback = true;
        const uint64_t before = counter(d.session, "specialised_launches");
        solve_and_check(&p, &actions[i], &o);
        assert_true(counter(d.session, "specialised_launches") > before);
        problem_destroy(&p);
    }
    assert_false(daemon_has_said(&d, "disagrees"));
    daemon_stop(&d);
    SKIP_UNLESS(gpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(specialised_kernels_are_right_and_survive_a_restart),
        cmocka_unit_test(every_family_of_hops_is_right_when_specialised),
        cmocka_unit_test(tuning_leaves_running_solves_alone),
        cmocka_unit_test(sigterm_is_clean_while_kernels_compile),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
