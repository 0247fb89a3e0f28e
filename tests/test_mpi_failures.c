/* What goes wrong on one rank of several. */
#include "support/harness.h"

#include <signal.h>
#include <string.h>

static const int small[4] = {4, 4, 4, 4};

/* The last rank alone has little memory. */
static void allocation_that_fails_on_one_rank_fails_the_request_alone(void **state)
{
    const char *script = "[ $OMPI_COMM_WORLD_RANK$PMI_RANK != 1 ] || export QUARKD_DEVICE_MEMORY=16; exec \"$@\"";
    write_file("poor-rank", script, strlen(script));
    test_daemon d = ranks_start_under("sh poor-rank", 2, "--quiet --spill-memory 1");
    quarkd_spinor *v[2];
    FAILS(quarkd_spinor_resident(d.session, (int[]){32, 32, 16, 16}, &v[0], &err), QUARKD_NO_MEMORY,
          "on rank 1: out of device memory");
    check_service(d.session);
    OK(quarkd_spinor_resident(d.session, (int[]){16, 16, 16, 16}, &v[0], &err));
    FAILS(quarkd_spinor_resident(d.session, (int[]){16, 16, 16, 32}, &v[1], &err), QUARKD_NO_MEMORY, "on rank 1");
    assert_int_equal(counter(d.session, "gauge_fields"), 0);

    /* The field fits, and the solve's vectors do not. */
    quarkd_spinor_destroy(v[0]);
    problem p = problem_create(d.session, lattice_random((int[]){8, 8, 8, 16}, 0, 2));
    const quarkd_action a = plain_action(QUARKD_CLOVER, 0.1);
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_NO_MEMORY, "on rank 1");
    problem_destroy(&p);
    check_service(d.session);
    daemon_stop(&d);
}

static void nan_on_one_rank_fails_its_solve_alone(void **state)
{
    test_daemon d = ranks_start(2, "--quiet");
    problem p = problem_create(d.session, lattice_random(small, 1, 3));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    p.b[12 * p.lattice.sites - 1] = NAN;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_NOT_FINITE, "source");
    problem_destroy(&p);
    check_service(d.session);
    daemon_stop(&d);
}

static void cancelling_and_leaving_reach_every_rank(void **state)
{
    test_daemon d = ranks_start(2, "--quiet");
    problem p = slow_problem(connect_to_rank(&d, 1));
    quarkd_job *job = submit_slow_solve(&p, p.out);
    submit_slow_solve(&p, p.other);
    check_service(d.session);
    OK(quarkd_job_cancel(job, &err));
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    assert_int_equal(counter(p.session, "jobs_running"), 1);
    quarkd_disconnect(p.session);
    await_counter(d.session, "jobs_running", 0);
    lattice_free(&p.lattice);
    daemon_stop(&d);
}

static void check_ending(test_daemon d, int signal, int rank, const char *said)
{
    problem p = slow_problem(d.session);
    quarkd_job *job = submit_slow_solve(&p, p.out);
    assert_int_equal(kill(pid_of_rank(&d, rank), signal), 0);
    FAILS(quarkd_job_wait(job, 50, NULL, &err), QUARKD_UNAVAILABLE, "");
    const int status = daemon_wait(&d);
    REQUIRE((status == 0) == (signal == SIGTERM), "the launcher exited with %d: %s", status, shell_errors);
    CONTAINS(shell_errors, said);
    lattice_free(&p.lattice);
}

static void sigterm_to_any_rank_stops_them_all_cleanly(void **state)
{
    check_ending(ranks_start(4, "--drain-timeout 0"), SIGTERM, 2, "stopping on SIGTERM");
    check_ending(ranks_start(4, "--drain-timeout 0 --grid-partition 1,1,1,2"), SIGTERM, 3, "stopping on SIGTERM");
    shell("find . -type s");
    assert_string_equal(shell_output, "");
}

/* The other ranks' devices are waiting for this one, or soon will be. */
static void killed_rank_ends_the_service(void **state)
{
    check_ending(ranks_start(4, "--p2p 7"), SIGKILL, 1, "");
    check_ending(ranks_start(2, "--p2p 0 --nvshmem 0"), SIGKILL, 0, "");
    check_ending(nvshmem_ranks_start(2, "", "--p2p 0"), SIGKILL, 1, "");
}

/* The launcher cannot see this one, as it could not see a node that has hung. */
static void silent_rank_ends_the_service(void **state)
{
    check_ending(ranks_start(4, "--p2p 7 --rank-timeout 2"), SIGSTOP, 2, "rank 2 has been silent for 2 s");
}

static void one_thread_at_a_time_calls_mpi(void **state)
{
    test_daemon d = ranks_start_under("sh -c 'exec faulty-quarkd \"$@\"'", 2, "--quiet");
    check_service(d.session);
    OK(quarkd_drain(d.session, &err));
    assert_int_equal(daemon_wait(&d), 0);
}

#define DAEMON "quarkd --server ipc://$PWD/failing "

static void ranks_that_do_not_fit_together_refuse_to_start(void **state)
{
    assert_int_not_equal(shell("mpirun-local -np 2 " DAEMON "--geom 1,1,2,2"), 0);
    CONTAINS(shell_errors, "needs 4 ranks, not 2");
    assert_int_not_equal(shell("mpirun-local -np 2 " DAEMON "--geom 1,1,2,1 --grid-partition 1,1,1,2"), 0);
    CONTAINS(shell_errors, "1 rank in t, which --grid-partition cannot divide by 2");
    assert_int_not_equal(shell("mpirun-local -np 1 " DAEMON ": -np 1 " DAEMON "--p2p 0"), 0);
    CONTAINS(shell_errors, "on rank 1: the settings");
    assert_int_not_equal(shell("touch failing.1; mpirun-local -np 2 " DAEMON "; status=$?; rm failing.1; exit $status"),
                         0);
    CONTAINS(shell_errors, "failing.1 exists and is not a socket");
}

static void more_ranks_than_gpus_need_mps(void **state)
{
    test_daemon d = ranks_start(1, "--quiet");
    const bool gpu = on_gpu(d.session);
    daemon_stop(&d);
    SKIP_UNLESS(gpu);
    assert_int_not_equal(shell("CUDA_VISIBLE_DEVICES=0 QUDA_ENABLE_MPS=0 mpirun-local -np 2 " DAEMON), 0);
    CONTAINS(shell_errors, "QUDA_ENABLE_MPS=1");
    assert_int_not_equal(shell("mpirun-local -np 1 " DAEMON ": -np 1 " DAEMON "--backend cpu"), 0);
    CONTAINS(shell_errors, "the same back end");
}

static void client_of_a_split_grid_outlives_the_loss_of_a_rank(void **state)
{
    enum { SOLVES = 4 };
    test_daemon d = ranks_start(4, "--quiet --grid-partition 1,1,1,2");
    problem p = problem_create(connect_resilient(d.address, 100), lattice_random(small, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_spinor *in[SOLVES], *out[SOLVES];
    quarkd_job *jobs[SOLVES];
    number *x[SOLVES];
    for (int i = 0; i < SOLVES; i++) {
        in[i] = p.in;
        out[i] = new_spinor(&p, &x[i]);
    }
    OK(quarkd_solve_submit_all(p.gauge, &a, NULL, SOLVES, in, out, jobs, &err));
    assert_int_equal(kill(pid_of_rank(&d, 3), SIGKILL), 0);
    assert_int_not_equal(daemon_wait(&d), 0);
    daemon_start_again(&d);
    for (int i = 0; i < SOLVES; i++)
        collect_and_check(jobs[i], &p, &a, x[i]);

    quarkd_gauge *named;
    quarkd_survey *v;
    OK(quarkd_gauge_name(p.gauge, "one", true, &err));
    for (int i = 0; i < 2; i++) {
        quarkd_session *other = connect_to_rank(&d, 0);
        OK(quarkd_gauge_open(other, "one", &named, &err));
        OK(quarkd_survey_get(other, &v, &err));
        assert_true(v->user_count == 1 && v->users[0]->solves == SOLVES && v->field_count == 2);
        quarkd_survey_free(v);
        quarkd_disconnect(other);
    }
    OK(quarkd_drain(p.session, &err));
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);
    assert_int_equal(daemon_wait(&d), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocation_that_fails_on_one_rank_fails_the_request_alone),
        cmocka_unit_test(nan_on_one_rank_fails_its_solve_alone),
        cmocka_unit_test(cancelling_and_leaving_reach_every_rank),
        cmocka_unit_test(sigterm_to_any_rank_stops_them_all_cleanly),
        cmocka_unit_test(killed_rank_ends_the_service),
        cmocka_unit_test(silent_rank_ends_the_service),
        cmocka_unit_test(one_thread_at_a_time_calls_mpi),
        cmocka_unit_test(ranks_that_do_not_fit_together_refuse_to_start),
        cmocka_unit_test(more_ranks_than_gpus_need_mps),
        cmocka_unit_test(client_of_a_split_grid_outlives_the_loss_of_a_rank),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
