/* Whose work runs when: fair shares, priorities, deadlines and a full queue. `make soak` measures the times. */
#include "support/users.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int small[4] = {4, 4, 4, 4};

static void leave(problem *p)
{
    lattice_free(&p->lattice);
    quarkd_disconnect(p->session);
}

static void submit_many(const problem *p, const quarkd_action *a, int count, quarkd_job **jobs)
{
    quarkd_spinor *in[1000], *out[1000];
    for (int i = 0; i < count; i++) {
        in[i] = p->in;
        out[i] = i < SEPARATE_OUTPUTS ? new_spinor(p, &(number *){NULL}) : out[i - SEPARATE_OUTPUTS];
    }
    OK(quarkd_solve_submit_all(p->gauge, a, NULL, count, in, out, jobs, &err));
}

static void ten_solves_overtake_another_users_thousand(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    problem many = slow_problem(connect_as(&d, ALICE)), few = slow_problem(connect_as(&d, BOB));
    const quarkd_action a = plain_action(QUARKD_WILSON, 2);
    quarkd_job *theirs[1000], *mine[10];
    quarkd_spinor *out[10];
    number *x[10];
    for (int i = 0; i < COUNT(mine); i++)
        out[i] = new_spinor(&few, &x[i]);
    solve_and_check(&few, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    submit_many(&many, &a, COUNT(theirs), theirs);
    for (int i = 0; i < COUNT(mine); i++)
        OK(quarkd_solve_submit(few.gauge, &a, NULL, few.in, out[i], &mine[i], &err));
    for (int i = 0; i < COUNT(mine); i++)
        OK(quarkd_job_wait(mine[i], QUARKD_FOREVER, NULL, &err));
    AT_MOST((double)usage_of(d.session, ALICE).solves, 500);
    leave(&many);
    for (int i = 0; i < COUNT(mine); i++)
        assert_true(collect_and_check(mine[i], &few, &a, x[i]).device_seconds > 0);
    leave(&few);
    daemon_stop(&d);
}

/* Charges come in lumps, so a slow machine takes longer to show the ratio. The first turns are left out: they include
 * blocks that Alice began while she had the device to herself. */
static void await_ratio_of_charges(const test_daemon *d, double wanted)
{
    for (int turn = 0; turn < 6; turn++)
        await_charge(d, turn % 2 ? ALICE : BOB);
    double first[2], now[2];
    for (int look = 0; !look || now[0] + now[1] < 1 || !(fabs(now[1] / now[0] / wanted - 1) < 0.1); look++) {
        for (int i = 0; i < 2; i++) {
            const quarkd_user_row row = usage_of(d->session, i ? BOB : ALICE);
            assert_true(row.running + row.queued > 0);
            first[i] = look ? first[i] : row.device_seconds;
            now[i] = row.device_seconds - first[i];
        }
        REQUIRE(now[0] + now[1] < 30, "the charges are %g and %g s", now[0], now[1]);
        usleep(20000);
    }
}

static void keep_busy(const problem *p, int solves, quarkd_precision sloppy)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.sloppy = sloppy;
    submit_slow_solves(p, o, solves, NULL);
}

static void time_goes_by_weight_and_not_by_the_number_of_solves(void **state)
{
    static const char config[] = "users: {61002: {weight: 3}}";
    need_other_users();
    write_file("weights.yaml", config, strlen(config));
    test_daemon d = daemon_start(FOR_MEMBERS "--config weights.yaml");
    const bool gpu = on_gpu(d.session);
    problem many = slow_problem(connect_as(&d, ALICE));
    keep_busy(&many, gpu ? 4000 : 200, QUARKD_SINGLE);
    /* In Alice's batch, and then in another. */
    for (quarkd_precision sloppy = QUARKD_SINGLE; sloppy >= QUARKD_DOUBLE; sloppy--) {
        problem p = slow_problem(connect_as(&d, BOB));
        quarkd_options alike = QUARKD_OPTIONS_INIT;
        alike.solver = QUARKD_CG;
        alike.sloppy = sloppy;
        solve_and_check(&p, (quarkd_action[]){plain_action(QUARKD_WILSON, 5)}, &alike); /* so its kernels are there */
        keep_busy(&p, gpu ? 1000 : 2, sloppy);
        await_ratio_of_charges(&d, 3);
        leave(&p);
    }
    leave(&many);
    daemon_stop(&d);
}

static void heatbath_and_solve_of_two_users_both_go_on(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    shell("(setpriv --reuid 61001 --regid 61100 --clear-groups ./quarkctl gauge generate --server %s --dims 8 --beta 6 "
          "--therm 10000000 --out never.npy >generating 2>&1 &)",
          d.address);
    await_counter(d.session, "gauge_fields", 1);
    quarkd_session *bob = connect_as(&d, BOB);
    check_service(bob);
    await_charge(&d, ALICE);
    quarkd_disconnect(bob);
    daemon_stop(&d);
}

static int steps_of_smearing(const test_daemon *d)
{
    quarkd_survey *v;
    int steps = 0;
    OK(quarkd_survey_get(d->session, &v, &err));
    for (size_t i = 0; i < v->job_count; i++)
        steps += strcmp(v->jobs[i]->kind, "transformation") == 0 ? v->jobs[i]->iterations : 0;
    quarkd_survey_free(v);
    return steps;
}

/* On a GPU such steps are short, and `make soak` has longer ones. */
static void requests_in_a_row_do_not_each_wait_out_a_long_step(void **state)
{
    enum { REQUESTS = 24 };
    need_other_users();
    SKIP_UNLESS(!on_gpu(shared.session));
    test_daemon d = daemon_start(FOR_MEMBERS);
    PASSES("./quarkctl gauge generate --server %s --dims 8 --beta 6 --therm 1 --out u.npy; chmod a+r u.npy", d.address);
    shell("(setpriv --reuid 61001 --regid 61100 --clear-groups ./quarkctl gauge transform u.npy --server %s "
          "--links hyp:0.75,0.6,0.3,10000 >smearing 2>&1 &)",
          d.address);
    problem p = problem_create(connect_as(&d, BOB), lattice_random(small, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, 2);
    for (int look = 0; steps_of_smearing(&d) < 2; look++, usleep(1000))
        REQUIRE(look < 60000, "the smearing does not start");
    const int before = steps_of_smearing(&d);
    for (int i = 0; i < REQUESTS; i++, usleep(5000))
        OK(quarkd_apply(p.gauge, &a, NULL, p.in, p.out, NULL, &err));
    AT_MOST(steps_of_smearing(&d) - before, REQUESTS / 2.0);
    await_charge(&d, ALICE);
    leave(&p);
    PASSES("./quarkctl cancel --user 61001 --server %s", d.address);
    daemon_stop(&d);
}

/* Alice's queue would keep the device full until its end. Bob's smearing needs most of the device, so she must drain.
 */
static void stream_of_multi_shift_solves_does_not_starve_a_large_job(void **state)
{
    enum { STREAM = 600, OUTPUTS = 40 };
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--device-memory 12 --user-device-memory 100%%");
    problem few = problem_create(connect_as(&d, BOB), lattice_random((int[]){8, 8, 8, 4}, 1, 1));
    problem many = problem_create(connect_as(&d, ALICE), lattice_random(small, 2, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.5);
    const quarkd_transform hyp = quarkd_transform_of(QUARKD_HYP);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_spinor *out[OUTPUTS][2];
    quarkd_job *last;
    quarkd_gauge *smeared;
    o.matrix = QUARKD_NORMAL;
    OK(quarkd_gauge_transform(few.gauge, &hyp, NULL, &smeared, &err)); /* so that its kernels are there */
    quarkd_gauge_destroy(smeared);
    for (int i = 0; i < 2 * OUTPUTS; i++)
        out[i / 2][i % 2] = new_spinor(&many, &(number *){NULL});
    for (int i = 0; i < STREAM; i++) {
        o.tolerance = pow(10, -4 - i % 7); /* They end at different times. */
        OK(quarkd_solve_shifts_submit(many.gauge, &a, &o, 2, (double[]){0.1, 1}, many.in, out[i % OUTPUTS], &last,
                                      &err));
    }
    OK(quarkd_gauge_transform(few.gauge, &hyp, NULL, &smeared, &err));
    assert_true(counter(d.session, "jobs_queued") > OUTPUTS);
    leave(&few);
    leave(&many);
    daemon_stop(&d);
}

/* The first is set aside, again and again, and must come to the same bits as if it had been left alone. */
static void higher_priority_pauses_a_running_solve_without_changing_it(void **state)
{
    test_daemon d = daemon_start("--deterministic-reduce 1");
    problem p = slow_problem(d.session);
    const quarkd_action light = plain_action(QUARKD_WILSON, -1.3), heavy = plain_action(QUARKD_WILSON, 3);
    quarkd_options plain = QUARKD_OPTIONS_INIT, urgent = QUARKD_OPTIONS_INIT;
    plain.solver = urgent.solver = QUARKD_CG;
    urgent.priority = 1;
    const quarkd_result alone = solve_and_check(&p, &light, &plain);
    number *x;
    quarkd_spinor *out = new_spinor(&p, &x);
    quarkd_job *job;
    OK(quarkd_solve_submit(p.gauge, &light, &plain, p.in, p.other, &job, &err));
    for (int i = 0; i < 5; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        OK(quarkd_solve(p.gauge, &heavy, &urgent, p.in, out, &r, &err));
        assert_int_equal(r.batch_width, 1);
    }
    assert_int_equal(collect_and_check(job, &p, &light, p.y).iterations, alone.iterations);
    assert_memory_equal(p.x, p.y, spinor_numbers(&p.lattice) * sizeof *p.x);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void higher_priority_passes_the_users_own_queue(void **state)
{
    problem p = slow_problem(connect_to_rank(&shared, 0));
    const quarkd_action a = plain_action(QUARKD_WILSON, 2);
    quarkd_options urgent = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    urgent.priority = 100;
    keep_busy(&p, 200, QUARKD_SINGLE);
    OK(quarkd_solve(p.gauge, &a, &urgent, p.in, p.other, &r, &err));
    check_solution(&p, &a, &urgent, p.y, p.b, &r);
    assert_true(counter(p.session, "jobs_queued") > 0);
    urgent.priority = 101;
    FAILS(quarkd_solve(p.gauge, &a, &urgent, p.in, p.other, NULL, &err), QUARKD_INVALID, "priority is 101");
    leave(&p);
    await_counter(shared.session, "jobs_running", 0);
}

static void deadlines_and_cancelling_end_running_paused_and_queued_solves(void **state)
{
    test_daemon d = ranks_start(1, "--device-memory 18");
    problem p = slow_problem(d.session);
    quarkd_options soon = QUARKD_OPTIONS_INIT, urgent = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    quarkd_job *paused = submit_slow_solve(&p, p.out), *running, *queued;
    urgent.priority = 1;
    OK(try_slow_solve(&p, urgent, p.other, &running));
    while (!iterations_so_far(running))
        continue;
    keep_busy(&p, 8, QUARKD_SINGLE);
    soon.deadline_seconds = 0.01;
    submit_slow_solves(&p, soon, 1, &queued);
    FAILS(quarkd_job_wait(queued, QUARKD_FOREVER, &r, &err), QUARKD_DEADLINE, "while the job was queued");
    assert_false(r.has_solution);
    submit_slow_solves(&p, QUARKD_OPTIONS_INIT, 1, &queued);
    OK(quarkd_job_cancel(queued, &err));
    FAILS(quarkd_job_wait(queued, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    OK(quarkd_job_cancel(paused, &err));
    FAILS(quarkd_job_wait(paused, QUARKD_FOREVER, &r, &err), QUARKD_CANCELLED, "cancelled");
    const quarkd_action a = plain_action(QUARKD_WILSON, -3.6);
    AT_MOST(fabs(reference_residual(&p.lattice, &a, &soon, p.x, p.b, NULL) / r.residual - 1), 1e-9);
    assert_int_equal(shell("quarkctl cancel --user $(id -un) --server %s", d.address), 0);
    FAILS(quarkd_job_wait(running, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    quarkd_job_destroy(running);
    await_counter(p.session, "jobs_running", 0);

    soon.deadline_seconds = 0.1;
    OK(try_slow_solve(&p, soon, p.out, &running));
    FAILS(quarkd_job_wait(running, QUARKD_FOREVER, &r, &err), QUARKD_DEADLINE, "while the job was running");
    soon.deadline_seconds = NAN;
    FAILS(try_slow_solve(&p, soon, p.out, &running), QUARKD_INVALID, "deadline is nan");
    soon.deadline_seconds = 1000;
    solve_and_check(&p, (quarkd_action[]){plain_action(QUARKD_WILSON, 2)}, &soon);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void full_queue_slows_the_client_and_loses_nothing(void **state)
{
    enum { SOLVES = 30 };
    test_daemon d = daemon_start("--user-jobs 4");
    problem p = problem_create(d.session, lattice_random(small, 1, 1));
    const quarkd_action a = plain_action(QUARKD_CLOVER, 0.1);
    quarkd_spinor *in[SOLVES], *out[SOLVES];
    number *x[SOLVES];
    quarkd_job *jobs[SOLVES];
    for (int i = 0; i < SOLVES; i++) {
        in[i] = p.in;
        out[i] = new_spinor(&p, &x[i]);
    }
    FAILS(quarkd_solve_submit_all(p.gauge, &a, NULL, 5, in, out, jobs, &err), QUARKD_BUSY, "your limit of 4");
    for (int i = 0; i < SOLVES; i += 2)
        OK(quarkd_solve_submit_all(p.gauge, &a, NULL, 2, in + i, out + i, jobs + i, &err));
    assert_true(counter(d.session, "solves") >= SOLVES - 4);
    for (int i = 0; i < SOLVES; i++)
        assert_in_range(collect_and_check(jobs[i], &p, &a, x[i]).batch_width, 1, 4);
    problem_destroy(&p);
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_solves_overtake_another_users_thousand),
        cmocka_unit_test(time_goes_by_weight_and_not_by_the_number_of_solves),
        cmocka_unit_test(heatbath_and_solve_of_two_users_both_go_on),
        cmocka_unit_test(requests_in_a_row_do_not_each_wait_out_a_long_step),
        cmocka_unit_test(stream_of_multi_shift_solves_does_not_starve_a_large_job),
        cmocka_unit_test(higher_priority_pauses_a_running_solve_without_changing_it),
        cmocka_unit_test(higher_priority_passes_the_users_own_queue),
        cmocka_unit_test(deadlines_and_cancelling_end_running_paused_and_queued_solves),
        cmocka_unit_test(full_queue_slows_the_client_and_loses_nothing),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
