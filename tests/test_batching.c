/* Solves that run together give the answers that they give alone. */
#include "support/harness.h"

#include "solvers/pace.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CROWD = 70 }; /* more than fit one batch */
static const int small[4] = {4, 2, 6, 4};

typedef struct {
    quarkd_spinor *in[CROWD], *out[CROWD];
    number *b[CROWD], *x[CROWD];
    quarkd_job *jobs[CROWD];
    int count;
} crowd;

/* The first has the problem's own source. */
static crowd crowd_create(const problem *p, int count)
{
    crowd c = {.count = count};
    for (int i = 0; i < count; i++) {
        c.in[i] = new_spinor(p, &c.b[i]);
        c.out[i] = new_spinor(p, &c.x[i]);
        spinor_fill(&p->lattice, c.b[i], 7 + (uint64_t)i);
    }
    return c;
}

static void crowd_destroy(crowd *c)
{
    for (int i = 0; i < c->count; i++) {
        quarkd_job_destroy(c->jobs[i]);
        quarkd_spinor_destroy(c->in[i]);
        quarkd_spinor_destroy(c->out[i]);
    }
}

static quarkd_result finish(const problem *p, const quarkd_action *a, const quarkd_options *o, const crowd *c, int i)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    OK(quarkd_job_wait(c->jobs[i], QUARKD_FOREVER, &r, &err));
    check_solution(p, a, o, c->x[i], c->b[i], &r);
    return r;
}

/* Without tuning, a slot's sums are taken in the same order at every width. */
static void check_same_as_alone(const problem *p, const number *x, const quarkd_result *r, const quarkd_result *alone)
{
    assert_true(r->batch_width > 1);
    assert_int_equal(r->iterations, alone->iterations);
    AT_MOST(spinor_distance(&p->lattice, x, p->x), 1e-14);
}

/* The members of a group differ in their fields and their scales. One is zero, and one has a NaN. */
static void solves_share_their_way_in_and_out(void **state)
{
    enum { SOLVES = 10, SPOILT = 4 };
    problem p[2] = {problem_create(shared.session, lattice_random(small, 1, 21)),
                    problem_create(shared.session, lattice_random(small, 1, 22))};
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const size_t numbers = 12 * p->lattice.sites;
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    solve_and_check(&p[0], &a, &o);
    solve_and_check(&p[1], &a, &o);
    crowd c = crowd_create(p, SOLVES);
    for (int n = 0; n < SOLVES; n++)
        for (size_t i = 0; i < numbers; i++)
            c.b[n][i] *= n == 1 ? 0 : pow(1e7, n - 5);
    c.b[SPOILT][7] = NAN;
    const uint64_t before = counter(shared.session, "transits");
    for (int n = 0, half = SOLVES / 2; n < 2; n++)
        OK(quarkd_solve_submit_all(p[n].gauge, &a, &o, (size_t)half, c.in + n * half, c.out + n * half,
                                   c.jobs + n * half, &err));
    FAILS(quarkd_job_wait(c.jobs[SPOILT], QUARKD_FOREVER, NULL, &err), QUARKD_NOT_FINITE, "source");
    OK(quarkd_job_wait(c.jobs[1], QUARKD_FOREVER, NULL, &err));
    for (size_t i = 0; i < numbers; i++)
        assert_true(c.x[1][i] == 0);
    for (int i = 0; i < SOLVES; i++)
        if (i != SPOILT && i != 1)
            finish(&p[2 * i / SOLVES], &a, &o, &c, i);
    assert_in_range(counter(shared.session, "transits") - before, 2, SOLVES);
    crowd_destroy(&c);
    problem_destroy(&p[0]);
    problem_destroy(&p[1]);
}

static void full_batch_gives_the_lone_answer(void **state)
{
    problem p = problem_create(shared.session, lattice_random(small, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    for (o.solver = QUARKD_CG; o.solver <= QUARKD_BICGSTAB; o.solver++) {
        o.sloppy = o.solver == QUARKD_CG ? QUARKD_SINGLE : QUARKD_HALF;
        const quarkd_result alone = solve_and_check(&p, &a, &o);
        assert_int_equal(alone.batch_width, 1);
        crowd c = crowd_create(&p, CROWD);
        OK(quarkd_solve_submit_all(p.gauge, &a, &o, CROWD, c.in, c.out, c.jobs, &err));
        for (int i = CROWD - 1; i >= 0; i--) {
            const quarkd_result r = finish(&p, &a, &o, &c, i);
            if (i == 0)
                check_same_as_alone(&p, c.x[0], &r, &alone);
        }
        crowd_destroy(&c);
    }
    problem_destroy(&p);
}

/* The same kind of operator as the slow solve's, so they share its batch. */
static quarkd_options beside_the_slow_solve(quarkd_action *a)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = QUARKD_CG;
    *a = plain_action(QUARKD_WILSON, 1);
    return o;
}

static void joining_late_gives_the_lone_answer(void **state)
{
    problem p = slow_problem(shared.session);
    quarkd_action a;
    const quarkd_options o = beside_the_slow_solve(&a);
    const quarkd_result alone = solve_and_check(&p, &a, &o);
    crowd c = crowd_create(&p, 1);
    quarkd_job *slow = submit_slow_solve(&p, p.other);
    OK(quarkd_solve_submit(p.gauge, &a, &o, c.in[0], c.out[0], &c.jobs[0], &err));
    const quarkd_result r = finish(&p, &a, &o, &c, 0);
    quarkd_job_destroy(slow);
    check_same_as_alone(&p, c.x[0], &r, &alone);
    crowd_destroy(&c);
    problem_destroy(&p);
}

static void nan_source_and_cancelled_solve_fail_alone(void **state)
{
    problem p = slow_problem(shared.session);
    quarkd_action a;
    const quarkd_options o = beside_the_slow_solve(&a);
    const quarkd_result alone = solve_and_check(&p, &a, &o);
    crowd c = crowd_create(&p, 4);
    c.b[1][77] = NAN;
    quarkd_job *slow = submit_slow_solve(&p, p.other);
    OK(quarkd_solve_submit_all(p.gauge, &a, &o, c.count, c.in, c.out, c.jobs, &err));
    FAILS(quarkd_job_wait(c.jobs[1], QUARKD_FOREVER, NULL, &err), QUARKD_NOT_FINITE, "source");
    OK(quarkd_job_cancel(slow, &err));
    FAILS(quarkd_job_wait(slow, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    const quarkd_result r = finish(&p, &a, &o, &c, 0);
    check_same_as_alone(&p, c.x[0], &r, &alone);
    finish(&p, &a, &o, &c, 2);
    finish(&p, &a, &o, &c, 3);
    quarkd_job_destroy(slow);
    crowd_destroy(&c);
    problem_destroy(&p);
}

/* Links of 1e30 overflow a float in the first hop, so the NaN arises inside the batch. */
static void overflow_in_one_slot_leaves_the_others_alone(void **state)
{
    lattice wild = lattice_random(small, 1, 1);
    wild.links[9][2].e[1][1] = 1e30;
    problem p = problem_create(shared.session, lattice_random(small, 1, 1)), q = problem_create(shared.session, wild);
    const quarkd_action a = plain_action(QUARKD_WILSON, -0.6);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.link_reals = 18;
    o.no_fallback = true;
    o.solver = QUARKD_CG;
    const quarkd_result alone = solve_and_check(&p, &a, &o);
    crowd c = crowd_create(&p, 8);
    OK(quarkd_solve_submit_all(p.gauge, &a, &o, c.count, c.in, c.out, c.jobs, &err));
    FAILS(quarkd_solve(q.gauge, &a, &o, q.in, q.out, NULL, &err), QUARKD_BREAKDOWN, "broke down");
    const quarkd_result r = finish(&p, &a, &o, &c, 0);
    check_same_as_alone(&p, c.x[0], &r, &alone);
    crowd_destroy(&c);
    problem_destroy(&p);
    problem_destroy(&q);
}

static void slots_keep_their_own_operator_tolerance_and_limit(void **state)
{
    enum { FIELDS = 3, SOLVES = 36 };
    problem fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        fields[i] = problem_create(shared.session, lattice_random(small, 1, 10 + (uint64_t)i));
    crowd c = crowd_create(&fields[0], SOLVES);
    quarkd_action actions[SOLVES];
    quarkd_options options[SOLVES];
    for (int i = 0; i < SOLVES; i++) {
        actions[i] = i % 2 ? awkward_action(i % 4 == 1) : plain_action(QUARKD_CLOVER, 0);
        actions[i].mass = 0.02 * i - 0.3;
        options[i] = QUARKD_OPTIONS_INIT;
        options[i].tolerance = pow(10, -6 - i % 7);
        options[i].max_iterations = i % 5 == 4 ? 2 : 0;
        options[i].solver = QUARKD_CG;
        OK(quarkd_solve_submit(fields[i % FIELDS].gauge, &actions[i], &options[i], c.in[i], c.out[i], &c.jobs[i],
                               &err));
    }
    int widest = 0;
    for (int i = 0; i < SOLVES; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        if (options[i].max_iterations) {
            FAILS(quarkd_job_wait(c.jobs[i], QUARKD_FOREVER, &r, &err), QUARKD_ITERATION_LIMIT, "after 2 iterations");
            continue;
        }
        r = finish(&fields[i % FIELDS], &actions[i], &options[i], &c, i);
        assert_true(r.residual > 0.05 * options[i].tolerance);
        widest = r.batch_width > widest ? r.batch_width : widest;
    }
    /* No two have the same mass, so any company is that of another operator. */
    assert_true(widest > 1);
    crowd_destroy(&c);
    for (int i = 0; i < FIELDS; i++)
        problem_destroy(&fields[i]);
}

/* Each client's solve runs until its process is killed, so all eight must meet. */
static void eight_processes_share_a_batch(void **state)
{
    test_daemon d = daemon_start("--quiet");
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 8}, 2, 1));
    OK(quarkd_array_write("field.npy", 7, (int[]){8, 4, 4, 4, 4, 3, 3}, (double *)p.lattice.links, &err));
    OK(quarkd_array_write("source.npy", 6, (int[]){8, 4, 4, 4, 4, 3}, (double *)p.b, &err));
    shell(
        "for i in 1 2 3 4 5 6 7 8; do (while quarkctl solve --server %s --gauge field.npy --action wilson --mass -3.6 "
        "--solver cg --in source.npy --out $i.npy; [ ! -e stop ]; do :; done; touch done$i) >/dev/null 2>&1 & done",
        d.address);
    await_counter(d.session, "widest_batch", 8);
    assert_true(counter(d.session, "slot_blocks") > counter(d.session, "blocks"));
    assert_int_equal(counter(d.session, "gauge_uploads"), 1);
    shell("touch stop");
    problem_destroy(&p);
    daemon_stop(&d);
    assert_int_equal(shell("for i in 1 2 3 4 5 6 7 8; do while [ ! -e done$i ]; do sleep 0.05; done; done"), 0);
}

static void record_blocks(pace *p, int width, double slot_seconds)
{
    for (int i = 0; i < 20; i++)
        pace_record(p, width, 8 * width, 8 * width * slot_seconds * (i % 2 ? 3 : 1));
}

static void width_follows_the_measured_throughput(void **state)
{
    pace p = {.estimate = 1e-6};
    assert_int_equal(pace_capacity(&p), MAX_WIDTH);
    record_blocks(&p, 8, 4e-6);
    record_blocks(&p, 24, 3e-6);
    assert_int_equal(pace_capacity(&p), MAX_WIDTH);
    record_blocks(&p, 48, 4e-6);
    assert_int_equal(pace_capacity(&p), 32);
    for (int i = 0; i < 60; i++)
        record_blocks(&p, 32, 3e-6);
    assert_int_equal(pace_capacity(&p), MAX_WIDTH);

    p = (pace){.estimate = 1e-6};
    pace_record(&p, 2, 16, 16 * 1e-6);
    record_blocks(&p, 2, 8e-6);
    record_blocks(&p, 4, 5e-6);
    assert_int_equal(pace_capacity(&p), 2);
    for (int i = 0; i < 60; i++)
        record_blocks(&p, 2, 8e-6);
    record_blocks(&p, 4, 5e-6);
    assert_int_equal(pace_capacity(&p), MAX_WIDTH);

    p = (pace){.estimate = 1e-6};
    record_blocks(&p, 1, 2e-3);
    assert_int_equal(pace_capacity(&p), 6);
    assert_int_equal(pace_block_iterations(&p, 2), 3);
    assert_int_equal(pace_block_iterations(&p, 6), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solves_share_their_way_in_and_out),
        cmocka_unit_test(full_batch_gives_the_lone_answer),
        cmocka_unit_test(joining_late_gives_the_lone_answer),
        cmocka_unit_test(nan_source_and_cancelled_solve_fail_alone),
        cmocka_unit_test(overflow_in_one_slot_leaves_the_others_alone),
        cmocka_unit_test(slots_keep_their_own_operator_tolerance_and_limit),
        cmocka_unit_test(eight_processes_share_a_batch),
        cmocka_unit_test(width_follows_the_measured_throughput),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
