/* The daemon as a service: caches, memory, sessions, cancelling, starting and stopping. */
#include "support/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int small[4] = {4, 2, 6, 4};

static void solve_as_new_client(const test_daemon *d)
{
    problem p = problem_create(connect_to_rank(d, 0), lattice_random(small, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    solve_and_check(&p, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);
    await_counter(d->session, "sessions", 1);
}

static void second_client_finds_everything_warm(void **state)
{
    static const char *const work[] = {"gauge_uploads",   "gauge_upload_bytes", "clover_terms_built",
                                       "links_packed",    "device_allocations", "pinned_allocations",
                                       "buffers_created", "kernels_compiled",   "kernels_from_disk",
                                       "kernels_tuned",   "graphs_built"};
    test_daemon d = daemon_start("--quiet");
    solve_as_new_client(&d);
    uint64_t before[COUNT(work)];
    for (int i = 0; i < COUNT(work); i++)
        before[i] = counter(d.session, work[i]);
    assert_true(before[0] == 1 && before[2] == 1);
    solve_as_new_client(&d);
    for (int i = 0; i < COUNT(work); i++)
        REQUIRE(counter(d.session, work[i]) == before[i], "%s went up", work[i]);
    assert_int_equal(counter(d.session, "gauge_cache_hits"), 1);
    assert_int_equal(counter(d.session, "solves"), 2);
    daemon_stop(&d);
}

static void same_bytes_on_another_lattice_are_another_field(void **state)
{
    lattice first = lattice_random(small, 1, 2), second = lattice_random((int[]){6, 2, 4, 4}, 1, 2);
    assert_memory_equal(first.links, second.links, first.sites * sizeof *first.links);
    problem p = problem_create(shared.session, first), q = problem_create(shared.session, second);
    const quarkd_action a = awkward_action(QUARKD_WILSON);
    solve_and_check(&q, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    FAILS(quarkd_solve(p.gauge, &a, NULL, q.in, p.out, NULL, &err), QUARKD_INVALID, "6x2x4x4");
    problem_destroy(&p);
    problem_destroy(&q);
}

static void resident_spinors_and_point_sources_match_shared_ones(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 3));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_spinor *point, *source, *solution;
    OK(quarkd_spinor_resident(p.session, small, &source, &err));
    OK(quarkd_spinor_resident(p.session, small, &solution, &err));
    OK(quarkd_spinor_copy(p.other, source, &err));
    assert_true(spinor_inner(&p.lattice, p.y, p.y) == 0);
    OK(quarkd_spinor_copy(source, p.in, &err));
    OK(quarkd_spinor_copy(p.other, source, &err));
    assert_memory_equal(p.y, p.b, 12 * p.lattice.sites * sizeof *p.b);

    OK(quarkd_spinor_point(p.session, small, (int[]){3, 1, 4, 2}, 2, 1, &point, &err));
    OK(quarkd_spinor_copy(p.in, point, &err));
    assert_true(p.b[(((2 * 6 + 4) * 2 + 1) * 4 + 3) * 12 + 7] == 1 && spinor_inner(&p.lattice, p.b, p.b) == 1);
    solve_and_check(&p, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    OK(quarkd_solve(p.gauge, &a, NULL, point, solution, NULL, &err));
    OK(quarkd_spinor_copy(p.other, solution, &err));
    AT_MOST(spinor_distance(&p.lattice, p.y, p.x), 1e-14);

    double pion[4], expected[4] = {0};
    OK(quarkd_pion((quarkd_spinor *[]){solution, p.out, point}, 3, 3, pion, &err));
    for (size_t i = 0; i < 12 * p.lattice.sites; i++)
        expected[(coordinate(&p.lattice, i / 12, 3) + 1) % 4] += 2 * pow(cabs(p.x[i]), 2) + creal(p.b[i]);
    for (int t = 0; t < 4; t++)
        AT_MOST(fabs(pion[t] / expected[t] - 1), 1e-13);
    quarkd_spinor_destroy(source);
    quarkd_spinor_destroy(solution);
    quarkd_spinor_destroy(point);
    problem_destroy(&p);
}

static void status_and_cancel_answer_during_a_solve(void **state)
{
    problem p = slow_problem(shared.session);
    quarkd_spinor *out;
    OK(quarkd_spinor_resident(p.session, p.lattice.dims, &out, &err));
    quarkd_job *job = submit_slow_solve(&p, out);
    assert_int_equal(counter(p.session, "jobs_running"), 1);
    OK(quarkd_job_cancel(job, &err));
    quarkd_result r = QUARKD_RESULT_INIT;
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, &r, &err), QUARKD_CANCELLED, "cancelled");
    assert_true(r.has_solution && r.iterations > 0);
    OK(quarkd_spinor_copy(p.out, out, &err));
    const quarkd_action a = plain_action(QUARKD_WILSON, -3.6);
    AT_MOST(
        fabs(reference_residual(&p.lattice, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT}, p.x, p.b, NULL) / r.residual -
             1),
        1e-9);
    quarkd_job_destroy(job);
    quarkd_spinor_destroy(out);
    problem_destroy(&p);
}

static void fields_may_be_released_while_a_job_uses_them(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 4));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    quarkd_spinor *source;
    quarkd_job *job;
    OK(quarkd_spinor_resident(p.session, small, &source, &err));
    OK(quarkd_spinor_copy(source, p.in, &err));
    OK(quarkd_solve_submit(p.gauge, &a, &o, source, p.out, &job, &err));
    quarkd_spinor_destroy(source);
    quarkd_gauge_destroy(p.gauge);
    p.gauge = NULL;
    OK(quarkd_job_wait(job, QUARKD_FOREVER, &r, &err));
    check_solution(&p, &a, &o, p.x, p.b, &r);
    quarkd_job_destroy(job);
    problem_destroy(&p);
}

static void vanished_client_leaves_nothing_behind(void **state)
{
    test_daemon d = daemon_start("--quiet");
    problem p = slow_problem(connect_to_rank(&d, 0));
    quarkd_spinor *out;
    OK(quarkd_spinor_resident(p.session, p.lattice.dims, &out, &err));
    submit_slow_solve(&p, out);
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);
    await_counter(d.session, "jobs_running", 0);
    await_counter(d.session, "spinors", 0);
    assert_int_equal(counter(d.session, "sessions"), 1);
    daemon_stop(&d);
}

static void solves_submitted_together_are_all_taken_or_none(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 8));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_spinor *sources[] = {p.in, p.in}, *solutions[] = {p.other, p.in};
    quarkd_job *jobs[2];
    const uint64_t solves = counter(p.session, "solves");
    FAILS(quarkd_solve_submit_all(p.gauge, &a, NULL, 2, sources, solutions, jobs, &err), QUARKD_INVALID, "overlaps");
    assert_true(!jobs[0] && !jobs[1]);
    solve_and_check(&p, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    await_counter(p.session, "jobs_running", 0);
    assert_int_equal(counter(p.session, "solves"), solves + 1);
    assert_true(isnan(creal(p.y[0])));
    problem_destroy(&p);
}

static void bad_arguments_are_named(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 5));
    const quarkd_action good = plain_action(QUARKD_CLOVER, 0.1);
#define REFUSED(change, words)                                                                \
    do {                                                                                      \
        quarkd_action a = good;                                                               \
        quarkd_options o = QUARKD_OPTIONS_INIT;                                               \
        (change);                                                                             \
        FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, words); \
    } while (0)
    REFUSED(a.mass = NAN, "mass is nan");
    REFUSED(a.csw = INFINITY, "csw is inf");
    REFUSED(a.kappa = 0.1, "not both");
    REFUSED(a.anisotropy = 0, "anisotropy");
    REFUSED(a.boundary[2] = 0, "four signs");
    REFUSED(a.kind = 77, "action number 77");
    REFUSED(a.kind = QUARKD_WILSON, "no clover term");
    REFUSED(a.size = 0, "initialiser");
    REFUSED(o.size += 8, "initialiser");
    REFUSED(o.tolerance = 0, "tolerance");
    REFUSED(o.tolerance = NAN, "tolerance");
    REFUSED(o.max_iterations = -1, "iteration limit");
    REFUSED(o.link_reals = 10, "18, 12 or 8");
    REFUSED(o.sloppy = 9, "precision");
    REFUSED(o.solver = 9, "solver");
    REFUSED(o.shift = 1, "normal");
    REFUSED(o.guess = p.out, "overlaps the guess");
    FAILS(quarkd_solve(p.gauge, &good, NULL, p.in, p.in, NULL, &err), QUARKD_INVALID, "overlaps the source");
    FAILS(quarkd_solve(NULL, &good, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "NULL");
    quarkd_spinor *v;
    FAILS(quarkd_spinor_resident(p.session, (int[]){4, 4, 5, 4}, &v, &err), QUARKD_INVALID, "5 in z is odd");
    FAILS(quarkd_spinor_resident(p.session, (int[]){4096, 4096, 4096, 4096}, &v, &err), QUARKD_INVALID, "10^11");
    FAILS(quarkd_spinor_resident(p.session, (int[]){256, 256, 256, 256}, &v, &err), QUARKD_INVALID, "10^8");
    FAILS(quarkd_spinor_point(p.session, small, (int[]){0, 2, 0, 0}, 0, 0, &v, &err), QUARKD_INVALID, "y = 2");
    solve_and_check(&p, &good, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    problem_destroy(&p);
}

typedef struct {
    const problem *problem;
    quarkd_spinor *out;
    number *x;
    quarkd_action action;
    quarkd_result result;
    quarkd_status status;
} worker;

static void *solve_repeatedly(void *argument)
{
    worker *w = argument;
    for (int i = 0; i < 10 && !w->status; i++)
        w->status = quarkd_solve(w->problem->gauge, &w->action, NULL, w->problem->in, w->out, &w->result, NULL);
    return NULL;
}

static void threads_share_a_session(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 6));
    worker workers[4];
    pthread_t threads[COUNT(workers)];
    for (int i = 0; i < COUNT(workers); i++) {
        workers[i] = (worker){&p, .action = plain_action(QUARKD_WILSON, 0.1 * i), .result = QUARKD_RESULT_INIT};
        workers[i].out = new_spinor(&p, &workers[i].x);
        assert_int_equal(pthread_create(&threads[i], NULL, solve_repeatedly, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT(workers); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(workers[i].status, QUARKD_OK);
        check_solution(&p, &workers[i].action, (quarkd_options[]){QUARKD_OPTIONS_INIT}, workers[i].x, p.b,
                       &workers[i].result);
        quarkd_spinor_destroy(workers[i].out);
    }
    problem_destroy(&p);
}

static void forked_child_gets_errors_and_harms_nothing(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 7));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    const pid_t child = fork();
    if (child == 0) {
        quarkd_session *s;
        const bool refused = quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err) && strstr(err.message, "fork") &&
                             quarkd_connect(shared.address, &s, &err) && strstr(err.message, "fork");
        quarkd_spinor_destroy(p.in);
        quarkd_disconnect(p.session);
        _exit(!refused);
    }
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    solve_and_check(&p, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    problem_destroy(&p);
}

static void stop_during_a_solve(int signal_number, const char *words)
{
    test_daemon d = daemon_start("--quiet --drain-timeout 0");
    problem p = slow_problem(d.session);
    quarkd_job *job = submit_slow_solve(&p, p.out);
    int status;
    kill(d.pid, signal_number);
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_UNAVAILABLE, words);
    assert_int_equal(waitpid(d.pid, &status, 0), d.pid);
    assert_int_equal(status, signal_number == SIGKILL ? SIGKILL : 0);
    assert_int_equal(access(d.address + strlen("ipc://"), F_OK) == 0, signal_number == SIGKILL);
    FAILS(quarkd_ping(d.session, &err), QUARKD_UNAVAILABLE, "lost the daemon");
    problem_destroy(&p);
    quarkd_disconnect(d.session);
    assert_int_equal(
        shell("quarkd --server %s & quarkctl status --server %s && kill $! && wait $!", d.address, d.address), 0);
}

static void sigterm_ends_the_daemon_cleanly(void **state)
{
    stop_during_a_solve(SIGTERM, "daemon");
}

static void sigterm_is_clean_when_a_library_started_a_thread(void **state)
{
    test_daemon d = faulty_daemon_start("");
    kill(d.pid, SIGTERM);
    assert_int_equal(daemon_wait(&d), 0);
    CONTAINS(shell_errors, "stopping on SIGTERM");
}

static void daemon_ends_though_nng_cannot_close(void **state)
{
    test_daemon d = faulty_daemon_start("STUCK_CLOSE=1");
    kill(d.pid, SIGTERM);
    await_log(&d, "nng has not closed");
    assert_int_equal(daemon_wait(&d), 0);
    assert_int_not_equal(access(d.address + strlen("ipc://"), F_OK), 0);
}

static void killed_daemon_gives_an_error_and_its_socket_is_reused(void **state)
{
    stop_during_a_solve(SIGKILL, "lost the daemon");
}

static void daemon_refuses_a_taken_address_and_bad_settings(void **state)
{
    assert_int_equal(shell("quarkd --server %s", shared.address), 1);
    CONTAINS(shell_errors, "another quarkd");
    OK(quarkd_ping(shared.session, &err));
    assert_int_equal(shell("echo precious >file; quarkd --server ipc://$PWD/file; grep -q precious file"), 0);
    CONTAINS(shell_errors, "not a socket");
    assert_int_equal(shell("QUDA_ENABLE_TUNING=yes quarkd"), 2);
    CONTAINS(shell_errors, "QUDA_ENABLE_TUNING is \"yes\"");
    assert_int_equal(shell("QUDA_ENABLE_TUNING=yes quarkd --tuning=1 --help"), 0);
    CONTAINS(shell_output, "QUDA_RESOURCE_PATH");
    assert_int_equal(shell("quarkd --server tcp://127.0.0.1:1"), 1);
    CONTAINS(shell_errors, "ipc://");
}

static void falling_back_to_the_cpu_is_announced_or_refused(void **state)
{
    assert_int_equal(shell("CUDA_VISIBLE_DEVICES= QUARKD_BACKEND=auto quarkctl status --standalone"), 0);
    CONTAINS(shell_errors, "running on the CPU");
    assert_int_equal(shell("CUDA_VISIBLE_DEVICES= quarkctl status --standalone --backend cuda"), 1);
    CONTAINS(shell_errors, "did not start");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(second_client_finds_everything_warm),
        cmocka_unit_test(same_bytes_on_another_lattice_are_another_field),
        cmocka_unit_test(resident_spinors_and_point_sources_match_shared_ones),
        cmocka_unit_test(status_and_cancel_answer_during_a_solve),
        cmocka_unit_test(fields_may_be_released_while_a_job_uses_them),
        cmocka_unit_test(vanished_client_leaves_nothing_behind),
        cmocka_unit_test(solves_submitted_together_are_all_taken_or_none),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(threads_share_a_session),
        cmocka_unit_test(forked_child_gets_errors_and_harms_nothing),
        cmocka_unit_test(sigterm_ends_the_daemon_cleanly),
        cmocka_unit_test(sigterm_is_clean_when_a_library_started_a_thread),
        cmocka_unit_test(daemon_ends_though_nng_cannot_close),
        cmocka_unit_test(killed_daemon_gives_an_error_and_its_socket_is_reused),
        cmocka_unit_test(daemon_refuses_a_taken_address_and_bad_settings),
        cmocka_unit_test(falling_back_to_the_cpu_is_announced_or_refused),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
