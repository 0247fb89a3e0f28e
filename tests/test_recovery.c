/* Clients and daemons that die, and devices that fail. */
#include "faults/masses.h"
#include "support/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int small[4] = {4, 4, 4, 4};
static const quarkd_options *usual(void)
{
    static quarkd_options o;
    o = QUARKD_OPTIONS_INIT;
    return &o;
}

static test_daemon start_resilient(const char *flags)
{
    test_daemon d = ranks_start(1, "%s", flags);
    quarkd_disconnect(d.session);
    d.session = connect_resilient(d.address, 60);
    return d;
}

static void restart(test_daemon *d)
{
    daemon_kill(d);
    daemon_start_again(d);
}

/* A solve of higher priority keeps the others from finishing. */
static void solves_in_flight_survive_a_kill(void **state)
{
    enum { SOLVES = 6 };
    test_daemon d = start_resilient("--quiet");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_CLOVER, 1);
    quarkd_options later = QUARKD_OPTIONS_INIT;
    quarkd_spinor *out[SOLVES], *resident, *source;
    number *x[SOLVES], *b;
    quarkd_job *jobs[SOLVES], *blocker = submit_slow_solve(&p, p.other);
    later.priority = -1;
    source = new_spinor(&p, &b);
    memcpy(b, p.b, spinor_numbers(&p.lattice) * sizeof *b);
    OK(quarkd_spinor_resident(p.session, p.lattice.dims, &resident, &err));
    for (int i = 0; i < SOLVES; i++) {
        out[i] = new_spinor(&p, &x[i]);
        OK(quarkd_solve_submit(p.gauge, &a, &later, source, i ? out[i] : resident, &jobs[i], &err));
    }
    quarkd_spinor_destroy(source);
    quarkd_gauge_destroy(p.gauge);
    p.gauge = NULL;
    restart(&d);
    while (!iterations_so_far(blocker))
        continue;
    restart(&d);
    quarkd_job_destroy(blocker);
    OK(quarkd_job_wait(jobs[0], QUARKD_FOREVER, NULL, &err));
    OK(quarkd_spinor_copy(out[0], resident, &err));
    for (int i = 0; i < SOLVES; i++)
        collect_and_check(jobs[i], &p, &a, x[i]);
    assert_int_equal(counter(d.session, "gauge_uploads"), 1);
    problem_destroy(&p);
    daemon_stop(&d);
}

/* The last job may have written to the first one's source already, so that one cannot be sent again. */
static void jobs_that_wait_for_each_other_survive_a_kill_or_say_what_is_lost(void **state)
{
    test_daemon d = start_resilient("--quiet");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 1);
    quarkd_options later = QUARKD_OPTIONS_INIT;
    quarkd_spinor *resident, *overwritten = new_spinor(&p, &(number *){NULL}),
                             *unused = new_spinor(&p, &(number *){NULL});
    quarkd_job *jobs[4], *blocker = submit_slow_solve(&p, p.out);
    later.priority = -1;
    OK(quarkd_spinor_resident(p.session, p.lattice.dims, &resident, &err));
    OK(quarkd_spinor_copy(resident, p.in, &err));
    OK(quarkd_spinor_copy(overwritten, p.in, &err));
    OK(quarkd_solve_submit(p.gauge, &a, &later, overwritten, unused, &jobs[0], &err));
    OK(quarkd_solve_submit(p.gauge, &a, &later, p.in, resident, &jobs[1], &err));
    OK(quarkd_apply_submit(p.gauge, &a, NULL, resident, p.other, &jobs[2], &err));
    OK(quarkd_apply_submit(p.gauge, &a, NULL, p.in, overwritten, &jobs[3], &err));
    restart(&d);
    quarkd_job_destroy(blocker);
    FAILS(quarkd_job_wait(jobs[0], QUARKD_FOREVER, NULL, &err), QUARKD_LOST, "may have overwritten an input");
    for (int i = 1; i < COUNT(jobs); i++)
        OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, NULL, &err));
    AT_MOST(cabs(p.y[5] - p.b[5]), 1e-7);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void gauge_field_comes_back_from_a_copy_or_an_unchanged_file(void **state)
{
    test_daemon d = start_resilient("--quiet");
    problem p = problem_create(d.session, lattice_random(small, 1, 1)), q = p;
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    static const int shape[] = {4, 4, 4, 4, 4, 3, 3};
    OK(quarkd_array_write("field.npy", 7, shape, (double *)p.lattice.links, &err));
    OK(quarkd_gauge_load(d.session, "field.npy", &q.gauge, &err));
    restart(&d);
    err.status = QUARKD_OK;
    solve_and_check(&q, &a, usual());
    assert_int_equal(err.status, QUARKD_OK);

    lattice other = lattice_random(small, 1, 2);
    OK(quarkd_array_write("field.npy", 7, shape, (double *)other.links, &err));
    restart(&d);
    FAILS(quarkd_solve(q.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_LOST, "field.npy cannot be loaded again");
    solve_and_check(&p, &a, usual());
    solve_and_check(&q, &a, usual());
    lattice_free(&other);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void what_existed_only_in_the_daemon_is_reported_lost(void **state)
{
    test_daemon d = start_resilient("--quiet");
    problem p = problem_create(d.session, lattice_random(small, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    quarkd_gauge *generated, *kept, *begun, *next, *again;
    quarkd_spinor *computed, *exposed, *untouched;
    quarkd_token token;
    double pion[4];
    memcpy(chain.dims, small, sizeof small);
    OK(quarkd_gauge_generate(d.session, &chain, NULL, 2, NULL, &generated, &err));
    OK(quarkd_gauge_generate(d.session, &chain, NULL, 1, NULL, &kept, &err));
    OK(quarkd_gauge_keep(kept, &err));
    OK(quarkd_gauge_name(kept, "kept", true, &err));
    OK(quarkd_gauge_begin(d.session, small, &begun, &err));
    OK(quarkd_spinor_resident(d.session, small, &computed, &err));
    OK(quarkd_spinor_resident(d.session, small, &exposed, &err));
    OK(quarkd_spinor_resident(d.session, small, &untouched, &err));
    OK(quarkd_solve(p.gauge, &a, NULL, p.in, computed, NULL, &err));
    OK(quarkd_spinor_token(exposed, &token, &err));
    restart(&d);

    FAILS(quarkd_solve(generated, &a, NULL, p.in, p.out, NULL, &err), QUARKD_LOST, "quarkd_gauge_keep");
    FAILS(quarkd_gauge_finish(begun, &err), QUARKD_LOST, "restarted");
    FAILS(quarkd_gauge_open(d.session, "kept", &again, &err), QUARKD_NOT_FOUND, "kept");
    for (int twice = 0; twice < 2; twice++) {
        FAILS(quarkd_pion(&computed, 1, 0, pion, &err), QUARKD_LOST, "compute them again");
        FAILS(quarkd_spinor_copy(p.out, exposed, &err), QUARKD_LOST, "compute them again");
    }
    FAILS(quarkd_block_read(d.session, &token, (int[4]){0}, small, (double *)p.x, &err), QUARKD_NOT_FOUND, "token");
    p.b[0] = NAN;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, computed, NULL, &err), QUARKD_NOT_FINITE, "source");
    FAILS(quarkd_spinor_copy(p.out, computed, &err), QUARKD_LOST, "compute them again");

    p.b[0] = 1;
    OK(quarkd_spinor_token(untouched, &token, &err));
    OK(quarkd_block_read(d.session, &token, (int[4]){0}, small, (double *)p.x, &err));
    assert_true(spinor_inner(&p.lattice, p.x, p.x) == 0);
    quarkd_result r = QUARKD_RESULT_INIT;
    OK(quarkd_solve(p.gauge, &a, NULL, p.in, computed, &r, &err));
    OK(quarkd_spinor_copy(p.out, computed, &err));
    check_solution(&p, &a, usual(), p.x, p.b, &r);
    OK(quarkd_gauge_generate(d.session, &chain, kept, 1, NULL, &next, &err));
    assert_true(quarkd_gauge_plaquette(next) == quarkd_gauge_plaquette(generated));
    problem_destroy(&p);
    daemon_stop(&d);
}

static void daemon_that_stays_away_gives_an_error_and_may_still_return(void **state)
{
    test_daemon d = ranks_start(1, "--quiet");
    problem p = slow_problem(connect_resilient(d.address, 0.3));
    quarkd_options soon = QUARKD_OPTIONS_INIT;
    quarkd_job *job = submit_slow_solve(&p, p.out), *unwanted = submit_slow_solve(&p, p.other);
    daemon_kill(&d);
    quarkd_disconnect(d.session);
    OK(quarkd_job_cancel(unwanted, &err));
    FAILS(quarkd_job_wait(unwanted, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_UNAVAILABLE, "was not back within 0.3 s");
    FAILS(quarkd_ping(p.session, &err), QUARKD_UNAVAILABLE, "was not back");
    daemon_start_again(&d);
    d.session = connect_to_rank(&d, 0);
    solve_and_check(&p, (quarkd_action[]){plain_action(QUARKD_WILSON, 2)}, usual());
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);

    p = slow_problem(connect_resilient(d.address, 1000));
    soon.deadline_seconds = 0.3;
    OK(try_slow_solve(&p, soon, p.out, &job));
    daemon_kill(&d);
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_DEADLINE, "deadline");
    FAILS(try_slow_solve(&p, soon, p.out, &job), QUARKD_DEADLINE, "before the daemon could take the job");
    problem_destroy(&p);
    quarkd_disconnect(p.session);
    quarkd_disconnect(d.session);
}

static void sigterm_finishes_short_work_and_hands_the_rest_to_the_next_daemon(void **state)
{
    test_daemon d = start_resilient("--drain-timeout 1000");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 2);
    quarkd_options later = QUARKD_OPTIONS_INIT;
    quarkd_job *slow = submit_slow_solve(&p, p.other), *quick;
    later.priority = -1;
    OK(quarkd_solve_submit(p.gauge, &a, &later, p.in, p.out, &quick, &err));
    kill(d.pid, SIGTERM);
    await_log(&d, "stopping on SIGTERM");
    assert_int_equal(shell("quarkctl top --interval 0.01 --server %s", d.address), 0);
    CONTAINS(shell_output, "draining");
    assert_int_equal(shell("quarkctl gauge generate --dims 2 --beta 6 --out no.npy --server %s", d.address), 1);
    CONTAINS(shell_errors, "shutting down");
    quarkd_job_destroy(slow);
    collect_and_check(quick, &p, &a, p.x);
    int status;
    assert_true(waitpid(d.pid, &status, 0) == d.pid && status == 0);

    daemon_start_again(&d);
    slow = submit_slow_solve(&p, p.other);
    OK(quarkd_solve_submit(p.gauge, &a, &later, p.in, p.out, &quick, &err));
    kill(d.pid, SIGINT);
    while (waitpid(d.pid, &status, WNOHANG) == 0)
        assert_int_equal(quarkd_job_wait(quick, 0.01, NULL, &err), QUARKD_PENDING);
    assert_int_equal(status, 0);
    daemon_start_again(&d);
    quarkd_job_destroy(slow);
    collect_and_check(quick, &p, &a, p.x);
    problem_destroy(&p);
    daemon_stop(&d);
}

static int times_logged(const test_daemon *d, const char *words)
{
    shell("grep -c '%s' %s", words, d->log);
    return (int)strtol(shell_output, NULL, 10);
}

static void job_that_faults_alone_is_not_tried_again_and_its_neighbours_are(void **state)
{
    enum { SOLVES = 4 };
    test_daemon d = daemon_supervise("faulty-quarkd", "");
    quarkd_disconnect(d.session);
    problem p = problem_create(d.session = connect_resilient(d.address, 60), lattice_random((int[]){8, 8, 4, 4}, 1, 1));
    const quarkd_action good = plain_action(QUARKD_WILSON, 0), bad = plain_action(QUARKD_WILSON, FAULTING_MASS);
    quarkd_options later = QUARKD_OPTIONS_INIT;
    quarkd_job *jobs[SOLVES], *culprit;
    quarkd_spinor *out[SOLVES];
    number *x[SOLVES];
    for (int i = 0; i < SOLVES; i++)
        out[i] = new_spinor(&p, &x[i]);
    /* The blocker keeps the others from finishing before the culprit comes. */
    problem q = slow_problem(connect_to_rank(&d, 0));
    submit_slow_solve(&q, q.out);
    later.priority = -1;
    for (int i = 0; i < SOLVES; i++)
        OK(quarkd_solve_submit(p.gauge, &good, &later, p.in, out[i], &jobs[i], &err));
    await_counter(p.session, "jobs_running", 1 + SOLVES);
    OK(quarkd_solve_submit(p.gauge, &bad, NULL, p.in, p.out, &culprit, &err));

    quarkd_result r = QUARKD_RESULT_INIT;
    FAILS(quarkd_job_wait(culprit, QUARKD_FOREVER, &r, &err), QUARKD_DEVICE_FAULT, "illegal memory access");
    assert_false(r.has_solution);
    for (int i = 0; i < SOLVES; i++)
        assert_int_equal(collect_and_check(jobs[i], &p, &good, x[i]).batch_width, 1);
    solve_and_check(&p, &good, usual());
    assert_int_equal(times_logged(&d, "serving at"), 3);
    assert_int_equal(times_logged(&d, "had the device to itself"), 1);
    lattice_free(&q.lattice);
    quarkd_disconnect(q.session);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void chance_fault_costs_time_and_a_deadly_job_is_given_up(void **state)
{
    test_daemon d = daemon_supervise("faulty-quarkd", "");
    quarkd_disconnect(d.session);
    problem p = problem_create(d.session = connect_resilient(d.address, 60), lattice_random(small, 1, 1));
    const quarkd_action unlucky = plain_action(QUARKD_WILSON, UNLUCKY_MASS),
                        deadly = plain_action(QUARKD_WILSON, DEADLY_MASS);
    write_file(BAD_LUCK_FILE, "", 0);
    solve_and_check(&p, &unlucky, usual());
    assert_int_equal(times_logged(&d, "serving at"), 2);
    FAILS(quarkd_solve(p.gauge, &deadly, NULL, p.in, p.out, NULL, &err), QUARKD_UNAVAILABLE, "died 5 times");
    solve_and_check(&p, &unlucky, usual());
    assert_int_equal(times_logged(&d, "serving at"), 7);
    problem_destroy(&p);
    daemon_stop(&d);
}

typedef struct {
    const problem *problem;
    quarkd_action action;
    _Atomic int *done;
    _Atomic bool *enough;
    quarkd_error error;
    double worst;
} worker;

static void *solve_until_told(void *argument)
{
    worker *w = argument;
    const problem *p = w->problem;
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    for (quarkd_spinor *out; !*w->enough; ++*w->done) {
        if (quarkd_spinor_shared(p->session, p->lattice.dims, &out, &w->error) ||
            quarkd_solve(p->gauge, &w->action, &o, p->in, out, NULL, &w->error))
            break;
        const double residual =
            reference_residual(&p->lattice, &w->action, &o, (number *)quarkd_spinor_data(out), p->b, NULL);
        w->worst = residual <= w->worst ? w->worst : residual;
        quarkd_spinor_destroy(out);
    }
    *w->enough = true;
    return NULL;
}

static void *ping_until_told(void *argument)
{
    worker *w = argument;
    while (!*w->enough && !quarkd_ping(w->problem->session, &w->error))
        ++*w->done;
    *w->enough = true;
    return NULL;
}

static void work_across_restarts(const char *flags, void *(*work)(void *), int count, int restarts)
{
    test_daemon d = start_resilient(flags);
    problem p = problem_create(d.session, lattice_random((int[]){4, 2, 2, 4}, 1, 6));
    _Atomic int done = 0;
    _Atomic bool enough = false;
    worker workers[8];
    pthread_t threads[COUNT(workers)];
    for (int i = 0; i < count; i++) {
        workers[i] = (worker){&p, plain_action(QUARKD_WILSON, 0.1 * i), &done, &enough};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int round = 0; round <= restarts; round++) {
        const int before = done;
        while (done < before + 20 && !enough)
            usleep(1000);
        if (round < restarts)
            restart(&d);
    }
    enough = true;
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        REQUIRE(!workers[i].error.status, "%s", workers[i].error.message);
        AT_MOST(workers[i].worst, 1e-10);
    }
    problem_destroy(&p);
    daemon_stop(&d);
}

static void threads_share_a_session_across_restarts(void **state)
{
    work_across_restarts("--quiet", solve_until_told, 4, 5);
}

/* Some are opening or closing an nng context as another gives up the connection. */
static void threads_in_mid_call_survive_restarts(void **state)
{
    work_across_restarts("--quiet --backend cpu", ping_until_told, 8, 20);
}

static void private_daemon_is_started_again(void **state)
{
    test_daemon d = {0};
    quarkd_daemon_status *status;
    setenv("QUARKD_RECONNECT_SECONDS", "60", true);
    OK(quarkd_connect_private(NULL, (const char *[]){"--tuning", "0", NULL}, &d.session, &err));
    setenv("QUARKD_RECONNECT_SECONDS", "0", true);
    OK(quarkd_daemon_status_get(d.session, &status, &err));
    snprintf(d.address, sizeof d.address, "%s", status->address);
    quarkd_daemon_status_free(status);
    problem p = problem_create(d.session, lattice_random(small, 1, 1));
    kill(pid_of_rank(&d, 0), SIGKILL);
    solve_and_check(&p, (quarkd_action[]){plain_action(QUARKD_WILSON, 0.1)}, usual());
    problem_destroy(&p);
    quarkd_disconnect(d.session);
    assert_int_not_equal(shell("ls $(dirname %s)", d.address + 6), 0);
}

static void shared_spinors_leave_half_of_the_descriptors_free(void **state)
{
    test_daemon d = start_resilient("--quiet");
    struct rlimit before;
    quarkd_spinor *v[200];
    getrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, before.rlim_max}), 0);
    for (int i = 0; i < COUNT(v); i++)
        OK(quarkd_spinor_shared(d.session, (int[]){2, 2, 2, 2}, &v[i], &err));
    setrlimit(RLIMIT_NOFILE, &before);
    restart(&d);
    OK(quarkd_spinor_copy(v[0], v[1], &err));
    FAILS(quarkd_spinor_copy(v[0], v[199], &err), QUARKD_LOST, "ulimit -n");
    daemon_stop(&d);
}

#define GENERATE "quarkctl gauge generate --dims 4,4,4,8 --beta 5.8 --therm 30 --count 3 --skip 30 "
#define PROPAGATE                                                                                          \
    "quarkctl propagator --gauge calm-0001.npy --action clover --mass 0.3,0.1,-0.1,-0.3 --csw 1 --source " \
    "point:0,0,0,0 "

/* Returns false if the command had ended before the counter got so far. */
static bool kill_at(test_daemon *d, const char *name, uint64_t value)
{
    while (counter(d->session, name) < value)
        if (access("ended", F_OK) == 0)
            return false;
    restart(d);
    return true;
}

static void run_beside(const test_daemon *d, const char *command)
{
    shell("rm -f ended; (QUARKD_RECONNECT_SECONDS=60 %s --server %s >rough 2>&1; echo $? >ending; mv ending ended) &",
          command, d->address);
}

static void await_success(void)
{
    assert_int_equal(shell("until [ -e ended ]; do sleep 0.01; done; cat rough; exit $(cat ended)"), 0);
}

static void quarkctl_finishes_its_command_with_the_same_output(void **state)
{
    test_daemon d = start_resilient("--quiet --deterministic-reduce 1");
    assert_int_equal(shell(GENERATE "--out calm.npy --server %s", d.address), 0);
    const uint64_t launches = counter(d.session, "launches");
    assert_int_equal(shell(PROPAGATE "--server %s | grep -v solves >calm", d.address), 0);
    restart(&d);

    run_beside(&d, GENERATE "--out rough.npy");
    assert_true(kill_at(&d, "launches", launches / 6) && kill_at(&d, "launches", launches / 2));
    await_success();
    assert_int_equal(
        shell("for n in 1 2 3; do cmp calm-000$n.npy rough-000$n.npy || exit; done; [ $(wc -l <rough) = 4 ]"), 0);

    run_beside(&d, PROPAGATE);
    assert_true(kill_at(&d, "solves", 16));
    await_success();
    assert_int_equal(shell("grep -v solves rough | cmp - calm"), 0);
    daemon_stop(&d);
}

static void client_killed_at_any_moment_leaves_nothing(void **state)
{
    test_daemon d = ranks_start(1, "--quiet");
    assert_int_equal(
        shell("quarkctl gauge generate --dims 8 --beta 6 --therm 1 --out field.npy --server %s", d.address), 0);
    const long before = count_descriptors(&d);
    for (int i = 0; i < 16; i++)
        shell("timeout -s KILL %.4f quarkctl propagator --gauge field.npy --action wilson --mass -3.6 --source "
              "point:0,0,0,0 --server %s",
              0.001 * pow(1.4, i), d.address);
    await_counter(d.session, "sessions", 1);
    await_counter(d.session, "jobs_running", 0);
    await_counter(d.session, "spinors", 0);
    assert_int_equal(counter(d.session, "jobs_queued"), 0);
    /* One staging buffer may be kept for each client that overlapped another. */
    const uint64_t kept = counter(d.session, "shared_bytes") / (4096L * GAUGE_SITE_BYTES);
    await_descriptors(&d, before + (long)kept);
    check_service(d.session);
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solves_in_flight_survive_a_kill),
        cmocka_unit_test(jobs_that_wait_for_each_other_survive_a_kill_or_say_what_is_lost),
        cmocka_unit_test(gauge_field_comes_back_from_a_copy_or_an_unchanged_file),
        cmocka_unit_test(what_existed_only_in_the_daemon_is_reported_lost),
        cmocka_unit_test(daemon_that_stays_away_gives_an_error_and_may_still_return),
        cmocka_unit_test(sigterm_finishes_short_work_and_hands_the_rest_to_the_next_daemon),
        cmocka_unit_test(job_that_faults_alone_is_not_tried_again_and_its_neighbours_are),
        cmocka_unit_test(chance_fault_costs_time_and_a_deadly_job_is_given_up),
        cmocka_unit_test(threads_share_a_session_across_restarts),
        cmocka_unit_test(private_daemon_is_started_again),
        cmocka_unit_test(shared_spinors_leave_half_of_the_descriptors_free),
        cmocka_unit_test(quarkctl_finishes_its_command_with_the_same_output),
        cmocka_unit_test(client_killed_at_any_moment_leaves_nothing),
        /* Last, because it can leave this process's nng stuck, which slows each later close. */
        cmocka_unit_test(threads_in_mid_call_survive_restarts),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
