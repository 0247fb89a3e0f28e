/* Budgets: eviction, spilling, waiting and refusing. */
#include "support/rig.h"

#include <string.h>

static void full_memory_evicts_waits_or_is_reported(void **state)
{
    static const int dims[4] = {4, 4, 4, 8};
    test_daemon d = daemon_start("--device-memory 4 --shared-memory 16");
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    for (int round = 0; round < 6; round++) {
        problem p = problem_create(d.session, lattice_random(dims, 1, (uint64_t)round % 5));
        quarkd_spinor *in[8], *out[8];
        number *x[8];
        quarkd_job *jobs[8];
        for (int i = 0; i < 8; i++) {
            in[i] = p.in;
            out[i] = new_spinor(&p, &x[i]);
        }
        OK(quarkd_solve_submit_all(p.gauge, &a, &o, 8, in, out, jobs, &err));
        for (int i = 0; i < 8; i++) {
            quarkd_result r = QUARKD_RESULT_INIT;
            OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err));
            check_solution(&p, &a, &o, x[i], p.b, &r);
            quarkd_job_destroy(jobs[i]);
            quarkd_spinor_destroy(out[i]);
        }
        problem_destroy(&p);
        AT_MOST((double)(counter(d.session, "device_bytes_used") + counter(d.session, "device_bytes_pooled")), 4 << 20);
    }
    assert_true(counter(d.session, "evictions") > 0);

    lattice large = lattice_random((int[]){8, 8, 8, 16}, 0, 0);
    quarkd_gauge *u;
    quarkd_spinor *v;
    FAILS(quarkd_gauge_upload(d.session, large.dims, (double *)large.links, &u, &err), QUARKD_NO_MEMORY,
          "device memory: the upload with its fields needs 9.0 MiB");
    FAILS(quarkd_spinor_shared(d.session, (int[]){32, 32, 32, 32}, &v, &err), QUARKD_NO_MEMORY, "shared memory");
    FAILS(quarkd_spinor_resident(d.session, (int[]){96, 96, 96, 96}, &v, &err), QUARKD_NO_MEMORY, "device memory");
    lattice_free(&large);
    check_service(d.session);
    daemon_stop(&d);
}

static void work_that_can_never_fit_is_refused_beside_a_running_solve(void **state)
{
    test_daemon d = daemon_start("--device-memory 64 --shared-memory 64");
    problem p = slow_problem(d.session);
    quarkd_job *job = submit_slow_solve(&p, p.out);
    quarkd_spinor *v;
    FAILS(quarkd_spinor_resident(d.session, (int[]){32, 32, 32, 32}, &v, &err), QUARKD_NO_MEMORY, "192.0 MiB");
    FAILS(quarkd_spinor_shared(d.session, (int[]){32, 32, 32, 32}, &v, &err), QUARKD_NO_MEMORY, "192.0 MiB");
    assert_int_equal(quarkd_job_wait(job, 0, NULL, &err), QUARKD_PENDING);
    quarkd_job_destroy(job);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void idle_fields_spill_and_come_back_whole(void **state)
{
    enum { FIELDS = 10 };
    static const int dims[4] = {4, 4, 4, 8};
    test_daemon d = daemon_start("--device-memory 3");
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    problem p[FIELDS];
    quarkd_spinor *kept[FIELDS];
    quarkd_token token;
    quarkd_result r[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        p[i] = problem_create(d.session, lattice_random(dims, 1, 20 + (uint64_t)i));
        OK(quarkd_spinor_resident(d.session, dims, &kept[i], &err));
    }
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < FIELDS; i++) {
            r[i] = (quarkd_result)QUARKD_RESULT_INIT;
            OK(quarkd_solve(p[i].gauge, &a, &o, p[i].in, kept[i], &r[i], &err));
        }
    }
    assert_true(counter(d.session, "spilled_bytes") > 0 && counter(d.session, "restores") >= FIELDS);
    assert_int_equal(counter(d.session, "gauge_uploads"), FIELDS);
    OK(quarkd_spinor_token(kept[0], &token, &err));
    OK(quarkd_block_read(d.session, &token, (int[4]){0}, dims, (double *)p[0].y, &err));
    check_solution(&p[0], &a, &o, p[0].y, p[0].b, &r[0]);
    for (int i = 0; i < FIELDS; i++) {
        OK(quarkd_spinor_copy(p[i].out, kept[i], &err));
        check_solution(&p[i], &a, &o, p[i].x, p[i].b, &r[i]);
        quarkd_spinor_destroy(kept[i]);
        problem_destroy(&p[i]);
    }
    await_counter(d.session, "spilled_bytes", 0);
    daemon_stop(&d);
}

static void fields_that_fit_neither_device_nor_host_are_refused(void **state)
{
    test_daemon d = ranks_start(1, "--device-memory 4 --spill-memory 4");
    quarkd_spinor *v[3];
    OK(quarkd_spinor_resident(d.session, (int[]){16, 16, 8, 8}, &v[0], &err));
    OK(quarkd_spinor_resident(d.session, (int[]){16, 16, 8, 8}, &v[1], &err));
    FAILS(quarkd_spinor_resident(d.session, (int[]){16, 16, 8, 8}, &v[2], &err), QUARKD_NO_MEMORY,
          "needs 3.0 MiB, and 3.0 of 4.0");
    daemon_stop(&d);
}

/* Each of its allocations would fit. */
static void multi_shift_solve_that_can_never_fit_is_refused_beside_a_running_solve(void **state)
{
    test_daemon d = ranks_start(1, "--device-memory 44");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_spinor *solutions[MAX_SHIFTS];
    double shifts[MAX_SHIFTS];
    for (int i = 0; i < MAX_SHIFTS; i++) {
        shifts[i] = i;
        solutions[i] = new_spinor(&p, &(number *){NULL});
    }
    o.matrix = QUARKD_NORMAL;
    quarkd_job *running = submit_slow_solve(&p, p.out), *job;
    OK(quarkd_solve_shifts_submit(p.gauge, &a, &o, MAX_SHIFTS, shifts, p.in, solutions, &job, &err));
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_NO_MEMORY,
          "the multi-shift with its fields and its operator");
    assert_int_equal(quarkd_job_wait(running, 0, NULL, &err), QUARKD_PENDING);
    problem_destroy(&p);
    daemon_stop(&d);
}

/* The vectors alone would fit, so only an attempt shows that the links do not. */
static void operator_that_can_never_fit_is_refused(void **state)
{
    test_daemon d = ranks_start(1, "--device-memory 10");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_CLOVER, 0.1);
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_NO_MEMORY, "of 10.0 MiB");
    problem_destroy(&p);
    check_service(d.session);
    daemon_stop(&d);
}

static void solve_waits_for_the_memory_of_running_ones(void **state)
{
    test_daemon d = ranks_start(1, "--device-memory 18");
    problem p = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.5);
    quarkd_job *slow[6] = {submit_slow_solve(&p, p.other)}, *last;
    submit_slow_solves(&p, QUARKD_OPTIONS_INIT, COUNT(slow) - 1, slow + 1);
    quarkd_options as_large = QUARKD_OPTIONS_INIT;
    as_large.solver = QUARKD_CG;
    OK(quarkd_solve_submit(p.gauge, &a, &as_large, p.in, p.out, &last, &err));
    for (const int before = iterations_so_far(slow[0]); iterations_so_far(slow[0]) < before + 32;)
        continue;
    assert_true(counter(d.session, "jobs_queued") > 2 && iterations_so_far(last) == 0);
    for (int i = 0; i < COUNT(slow); i++)
        quarkd_job_destroy(slow[i]);
    collect_and_check(last, &p, &a, p.x);
    problem_destroy(&p);
    daemon_stop(&d);
}

/* In half precision these stall, and each then needs larger vectors than the full device has room for. */
static void solves_that_change_precision_wait_for_each_other(void **state)
{
    enum { SOLVES = 8 };
    test_daemon d = ranks_start(1, "--device-memory 2");
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 4}, 1, 3));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_job *jobs[SOLVES];
    o.sloppy = QUARKD_HALF;
    o.tolerance = 1e-18;
    for (int i = 0; i < SOLVES; i++)
        OK(quarkd_solve_submit(p.gauge, &a, &o, p.in, p.out, &jobs[i], &err));
    int in_double = 0;
    for (int i = 0; i < SOLVES; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        const quarkd_status status = quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err);
        assert_true(r.has_solution && (status == QUARKD_STALLED || status == QUARKD_NO_MEMORY));
        in_double += status == QUARKD_STALLED && r.stages[r.stage_count - 1].precision == QUARKD_DOUBLE;
    }
    assert_true(in_double > SOLVES / 2);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void buffer_waits_for_other_clients_but_not_for_its_own(void **state)
{
    static const int dims[4] = {16, 16, 8, 8};
    test_daemon d = daemon_start("--shared-memory 4 --memory-patience 1");
    quarkd_session *other = connect_to_rank(&d, 0);
    quarkd_spinor *held, *v;
    OK(quarkd_spinor_shared(d.session, dims, &held, &err));
    FAILS(quarkd_spinor_shared(d.session, dims, &v, &err), QUARKD_NO_MEMORY,
          "this session's buffers would take 6.0 MiB");
    FAILS(quarkd_spinor_shared(other, dims, &v, &err), QUARKD_NO_MEMORY, "3.0 of 4.0 MiB are in use");
    quarkd_disconnect(other);
    daemon_stop(&d);

    d = daemon_start("--shared-memory 4");
    OK(quarkd_spinor_shared(d.session, dims, &held, &err));
    shell("(quarkctl gauge generate --server %s --dims 8 --beta 6 --therm 0 --out unit.npy >made 2>&1 &)", d.address);
    while (shell("quarkctl jobs --server %s | grep -q 'queued *buffer'", d.address) != 0)
        continue;
    quarkd_spinor_destroy(held);
    await_counter(d.session, "sessions", 1);
    assert_int_equal(shell("quarkctl gauge info unit.npy"), 0);
    daemon_stop(&d);
}

static void pinned_budget_is_kept(void **state)
{
    test_daemon d = ranks_start(1, "--pinned-memory 6");
    lattice l = lattice_random((int[]){8, 8, 8, 8}, 1, 1);
    quarkd_gauge *u;
    FAILS(quarkd_gauge_upload(d.session, l.dims, (double *)l.links, &u, &err), QUARKD_NO_MEMORY, "pinned host memory");
    lattice_free(&l);
    daemon_stop(&d);
}

/* A second daemon is the other process. */
static void memory_of_another_process_on_the_gpu_is_allowed_for(void **state)
{
    test_daemon d = ranks_start(1, "--memory-patience 1 --spill-memory 1");
    const uint64_t budget = counter(d.session, "device_bytes_limit");
    const bool gpu = on_gpu(d.session);
    if (gpu) {
        const int dims[4] = {64, 64, 64, 2 * (int)(0.3 * (double)budget / (64.0 * 64 * 64 * 192 * 16))};
        quarkd_action a = plain_action(QUARKD_DOMAIN_WALL, 0.1);
        a.ls = 16;
        test_daemon other = ranks_start(1, "--quiet");
        quarkd_spinor *theirs, *own;
        OK(quarkd_spinor_resident_for(other.session, dims, &a, &theirs, &err));
        FAILS(quarkd_spinor_resident_for(d.session, dims, &a, &own, &err), QUARKD_NO_MEMORY, "other processes hold");
        check_service(d.session);
        daemon_stop(&other);
        OK(quarkd_spinor_resident_for(d.session, dims, &a, &own, &err));
    }
    daemon_stop(&d);
    SKIP_UNLESS(gpu);
}

static void block_is_cleared_when_it_passes_to_another_user(void **state)
{
    rig_start(state);
    backend *b = rig->backend;
    pool *pools[] = {&rig->memory, &rig->pinned};
    quota users[2] = {{0, SIZE_MAX}, {0, SIZE_MAX}};
    for (int i = 0; i < COUNT(pools); i++) {
        for (int turn = 0; turn < 3; turn++) {
            memory m;
            uint64_t seen[512];
            pools[i]->payer = &users[turn / 2];
            OK(pool_take(pools[i], sizeof seen, "the test", &m, &err));
            b->copy(b, rig->setup, seen, m.data, sizeof seen);
            b->fill(b, rig->setup, m.data, 0xff, sizeof seen);
            b->finish(b, rig->setup);
            assert_true(seen[0] == (turn == 1 ? UINT64_MAX : 0) && seen[511] == seen[0]);
            assert_int_equal(users[turn / 2].used, sizeof seen);
            pool_give(pools[i], &m);
        }
    }
    rig_stop(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_memory_evicts_waits_or_is_reported),
        cmocka_unit_test(work_that_can_never_fit_is_refused_beside_a_running_solve),
        cmocka_unit_test(idle_fields_spill_and_come_back_whole),
        cmocka_unit_test(fields_that_fit_neither_device_nor_host_are_refused),
        cmocka_unit_test(multi_shift_solve_that_can_never_fit_is_refused_beside_a_running_solve),
        cmocka_unit_test(operator_that_can_never_fit_is_refused),
        cmocka_unit_test(solve_waits_for_the_memory_of_running_ones),
        cmocka_unit_test(solves_that_change_precision_wait_for_each_other),
        cmocka_unit_test(buffer_waits_for_other_clients_but_not_for_its_own),
        cmocka_unit_test(pinned_budget_is_kept),
        cmocka_unit_test(memory_of_another_process_on_the_gpu_is_allowed_for),
        cmocka_unit_test(block_is_cleared_when_it_passes_to_another_user),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
