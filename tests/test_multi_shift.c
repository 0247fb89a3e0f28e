/* Multi-shift solves, each shift against a solve of its own. */
#include "support/operators.h"

#include <jansson.h>
#include <string.h>

static int dims[4] = {4, 4, 4, 4};

enum { SHIFTS = 6 };
static const double shifts[SHIFTS] = {0.3, 0.002, 40, 0.3, 0, 0.002}, masses[SHIFTS] = {0.2, 0.03, 2, 0.2, -0.05, 0.03};

typedef struct {
    quarkd_spinor *out[SHIFTS];
    number *x[SHIFTS];
    quarkd_job *job;
    quarkd_result parts[SHIFTS], whole;
} request;

static request submit(const problem *p, const quarkd_action *a, const quarkd_options *o, const quarkd_spinor *source)
{
    request r = {.whole = QUARKD_RESULT_INIT};
    EACH (i, SHIFTS)
        r.out[i] = new_spinor(p, &r.x[i]);
    if (o->matrix == QUARKD_NORMAL)
        OK(quarkd_solve_shifts_submit(p->gauge, a, o, SHIFTS, shifts, source, r.out, &r.job, &err));
    else
        OK(quarkd_solve_masses_submit(p->gauge, a, o, SHIFTS, masses, source, r.out, &r.job, &err));
    return r;
}

static void discard(request *r)
{
    quarkd_job_destroy(r->job);
    EACH (i, SHIFTS)
        quarkd_spinor_destroy(r->out[i]);
}

/* Leaves the iterations of the separate solves in `alone`. */
static void check(const problem *p, quarkd_action a, quarkd_options o, request *r, int alone[SHIFTS])
{
    OK(quarkd_job_wait(r->job, QUARKD_FOREVER, &r->whole, &err));
    EACH (i, SHIFTS) {
        r->parts[i] = (quarkd_result)QUARKD_RESULT_INIT;
        OK(quarkd_job_part(r->job, i, &r->parts[i], &err));
        *(o.matrix == QUARKD_NORMAL ? &o.shift : &a.mass) = o.matrix == QUARKD_NORMAL ? shifts[i] : masses[i];
        check_solution(p, &a, &o, r->x[i], p->b, &r->parts[i]);
        assert_int_equal(r->parts[i].stages[0].solver, QUARKD_MULTI_SHIFT_CG);
        assert_true(r->parts[i].residual <= r->whole.residual);
        alone[i] = solve_and_check(p, &a, &o).iterations;
        AT_MOST(spinor_distance(&p->lattice, r->x[i], p->x), 1e3 * o.tolerance);
    }
    FAILS(quarkd_job_part(r->job, SHIFTS, NULL, &err), QUARKD_INVALID, "no shift or mass number 6");
    discard(r);
}

static void each_shift_agrees_with_its_own_solve(void **state)
{
    static const quarkd_action_kind kinds[] = {QUARKD_HISQ,   QUARKD_STAGGERED,    QUARKD_CLOVER,
                                               QUARKD_WILSON, QUARKD_TWISTED_MASS, QUARKD_MOBIUS};
    EACH (k, COUNT(kinds)) {
        const quarkd_action a = awkward_action(kinds[k]);
        int own[4] = {4, 2, 2, 4};
        scale_to_grid(own);
        problem p = problem_create(shared.session, lattice_for(&a, k < 2 ? dims : own, 1, 1));
        for (int n = 0, alone[SHIFTS]; n < 3; n++) {
            quarkd_options o = system_numbered(QUARKD_NORMAL + 3 * ((k + 2 * n) % 5));
            o.sloppy = QUARKD_DOUBLE + n;
            o.tolerance = 1e-12;
            o.no_fallback = true;
            request r = submit(&p, &a, &o, p.in);
            check(&p, a, o, &r, alone);
        }
        problem_destroy(&p);
    }
}

static void shifts_cost_what_the_smallest_does_and_drop_out(void **state)
{
    const quarkd_action a = plain_action(QUARKD_HISQ, 0.08);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 1.2, 2));
    quarkd_options o = system_numbered(QUARKD_NORMAL + 3);
    o.sloppy = QUARKD_DOUBLE;
    int alone[SHIFTS];
    request r = submit(&p, &a, &o, p.in);
    check(&p, a, o, &r, alone);
    AT_MOST(r.whole.iterations, alone[4] + 3);
    EACH (i, SHIFTS) {
        AT_MOST(r.parts[i].iterations, alone[i] + 3);
        assert_int_equal(r.parts[i].stage_count, 1);
    }
    assert_true(r.parts[2].iterations < r.parts[0].iterations && r.parts[0].iterations < r.whole.iterations);
    problem_destroy(&p);
}

static void staggered_masses_share_a_solve_for_any_source(void **state)
{
    const quarkd_action a = awkward_action(QUARKD_ASQTAD);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 1.5, 3));
    for (int n = 0, alone[SHIFTS]; n < 4; n++) {
        quarkd_options o = system_numbered(n % 2);
        quarkd_spinor *point = NULL;
        o.sloppy = n < 3 ? QUARKD_DOUBLE : QUARKD_PRECISION_AUTO;
        if (n >= 2) {
            OK(quarkd_spinor_point(p.session, dims, (int[]){1, 0, n, 3}, 0, 2, &point, &err));
            OK(quarkd_spinor_copy(p.in, point, &err));
        }
        request r = submit(&p, &a, &o, point ? point : p.in);
        check(&p, a, o, &r, alone);
        /* The shared solve has done most of the work. */
        EACH (i, SHIFTS)
            AT_MOST(r.parts[i].iterations - r.parts[i].stages[0].iterations, (n < 3 ? 0.2 : 0.6) * alone[i]);
        quarkd_spinor_destroy(point);
    }
    problem_destroy(&p);
}

static void requests_share_a_batch_and_can_be_cancelled(void **state)
{
    problem p = slow_problem(shared.session);
    const quarkd_action slow = plain_action(QUARKD_WILSON, -3.6), quick = plain_action(QUARKD_WILSON, 3);
    quarkd_options o = system_numbered(QUARKD_NORMAL + 3);
    o.sloppy = QUARKD_SINGLE;
    request first = submit(&p, &slow, &o, p.in);
    while (!first.whole.iterations)
        assert_int_equal(quarkd_job_wait(first.job, 0.002, &first.whole, &err), QUARKD_PENDING);
    FAILS(quarkd_job_part(first.job, 0, NULL, &err), QUARKD_PENDING, "wait for it");
    request second = submit(&p, &quick, &o, p.in);
    OK(quarkd_job_wait(second.job, QUARKD_FOREVER, &second.whole, &err));
    OK(quarkd_job_cancel(first.job, &err));
    FAILS(quarkd_job_wait(first.job, QUARKD_FOREVER, &first.whole, &err), QUARKD_CANCELLED, "cancelled");
    assert_int_equal(second.whole.batch_width, 2);
    discard(&first);
    discard(&second);
    problem_destroy(&p);
}

static void failures_name_their_shift(void **state)
{
    const quarkd_action a = plain_action(QUARKD_STAGGERED, 0.02);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 2, 4));
    quarkd_options o = system_numbered(QUARKD_NORMAL);
    o.max_iterations = 20;
    request r = submit(&p, &a, &o, p.in);
    FAILS(quarkd_job_wait(r.job, QUARKD_FOREVER, &r.whole, &err), QUARKD_ITERATION_LIMIT, "for shift 0.3: ");
    assert_true(r.whole.has_solution && r.whole.residual > o.tolerance);
    OK(quarkd_job_part(r.job, 2, NULL, &err));
    FAILS(quarkd_job_part(r.job, 4, NULL, &err), QUARKD_ITERATION_LIMIT, "limit");

    quarkd_job *job;
    FAILS(quarkd_solve_shifts_submit(p.gauge, &a, &o, 2, (double[]){1, -1}, p.in, r.out, &job, &err), QUARKD_INVALID,
          "shift is -1");
    FAILS(quarkd_solve_shifts_submit(p.gauge, &a, NULL, 2, shifts, p.in, r.out, &job, &err), QUARKD_INVALID, "normal");
    FAILS(quarkd_solve_shifts_submit(p.gauge, &a, &o, 33, shifts, p.in, r.out, &job, &err), QUARKD_INVALID, "1 to 32");
    FAILS(quarkd_solve_masses_submit(p.gauge, &a, &o, 2, masses, p.in, r.out, &job, &err), QUARKD_INVALID, "M or M^+");
    FAILS(quarkd_solve_shifts_submit(p.gauge, &a, &o, 2, shifts, p.in, (quarkd_spinor *[]){p.out, p.out}, &job, &err),
          QUARKD_INVALID, "another shift");
    discard(&r);

    memset(p.b, 0, spinor_numbers(&p.lattice) * sizeof *p.b);
    r = submit(&p, &a, &o, p.in);
    OK(quarkd_job_wait(r.job, QUARKD_FOREVER, NULL, &err));
    assert_true(spinor_inner(&p.lattice, r.x[2], r.x[2]) == 0);
    discard(&r);
    p.b[5] = NAN;
    r = submit(&p, &a, &o, p.in);
    FAILS(quarkd_job_wait(r.job, QUARKD_FOREVER, &r.whole, &err), QUARKD_NOT_FINITE, "source");
    assert_false(r.whole.has_solution);
    discard(&r);
    problem_destroy(&p);
}

static json_t *propagator(const char *action)
{
    REQUIRE(shell("quarkctl propagator --server %s --gauge u.npy --source point:1,0,2,2 --tol 1e-12 --json %s",
                  shared.address, action) == 0,
            "%s", shell_errors);
    return json_loads(shell_output, 0, NULL);
}

static void check_list(const char *list, const char *const alone[3], const char *const solvers[3])
{
    json_t *all = propagator(list);
    EACH (i, 3) {
        json_t *one = propagator(alone[i]), *entry = json_array_get(json_object_get(all, "masses"), (size_t)i);
        const char *solver = "";
        json_unpack(entry, "{s[{s[{ss}]}]}", "solves", "stages", "solver", &solver);
        assert_string_equal(solver, solvers[i]);
        EACH (t, dims[3])
            AT_MOST(fabs(json_real_value(json_array_get(json_object_get(entry, "pion"), (size_t)t)) /
                             json_real_value(json_array_get(json_object_get(one, "pion"), (size_t)t)) -
                         1),
                    1e-9);
        json_decref(one);
    }
    json_decref(all);
}

static void propagator_shares_solves_between_masses_of_one_epsilon(void **state)
{
    assert_int_equal(shell("quarkctl gauge generate --server %s --dims %d,%d,%d,%d --beta 6 --therm 3 --out u.npy",
                           shared.address, dims[0], dims[1], dims[2], dims[3]),
                     0);
    check_list("--action hisq --mass 0.2,0.6,0.05 --naik-epsilon 0,-0.2,0",
               (const char *[]){"--action hisq --mass 0.2", "--action hisq --mass 0.6 --naik-epsilon -0.2",
                                "--action hisq --mass 0.05"},
               (const char *[]){"multi-shift-cg", "cg", "multi-shift-cg"});
    check_list(
        "--action wilson --kappa 0.12,0.1,0.11",
        (const char *[]){"--action wilson --kappa 0.12", "--action wilson --kappa 0.1", "--action wilson --kappa 0.11"},
        (const char *[]){"bicgstab", "bicgstab", "bicgstab"});
    assert_int_equal(shell("quarkctl propagator --gauge u.npy --source point:0,0,0,0 --action hisq --mass 0.1,0.2,0.3 "
                           "--naik-epsilon 0,0"),
                     2);
    CONTAINS(shell_errors, "one for each of the 3 masses");
    assert_int_equal(shell("quarkctl solve --gauge u.npy --in b --out x --action hisq --mass 0.1,0.2"), 2);
    CONTAINS(shell_errors, "not a finite number");
}

static void shifts_have_their_own_tolerances_or_go_along(void **state)
{
    const quarkd_action a = plain_action(QUARKD_STAGGERED, 0.05);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 1, 1));
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = QUARKD_NORMAL;
    o.sites = QUARKD_EVEN_SITES;
    o.sloppy = QUARKD_DOUBLE;
    o.tolerance = 1e-3;
    o.shift_tolerances = (double[SHIFTS]){0, 1e-9, 0, 0, 1e-4, 0};
    const double wanted[SHIFTS] = {1e-5, 1e-9, 1e-12, 1e-5, 1e-4, 1e-4};
    request r = submit(&p, &a, &o, p.in);
    OK(quarkd_job_wait(r.job, QUARKD_FOREVER, &r.whole, &err));
    EACH (i, SHIFTS) {
        o.shift = shifts[i];
        AT_MOST(reference_residual(&p.lattice, &a, &o, r.x[i], p.b, NULL), wanted[i]);
    }
    o.shift = 0;
    assert_true(reference_residual(&p.lattice, &a, &o, r.x[4], p.b, NULL) > 1e-6);
    o.shift_tolerances = (double[]){0, -1};
    FAILS(quarkd_solve_shifts_submit(p.gauge, &a, &o, 2, shifts, p.in, r.out, &(quarkd_job *){0}, &err), QUARKD_INVALID,
          "tolerance is -1");
    discard(&r);
    problem_destroy(&p);
}

static int start_on_grid(void **state)
{
    scale_to_grid(dims);
    return start_shared(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shift_agrees_with_its_own_solve),
        cmocka_unit_test(shifts_cost_what_the_smallest_does_and_drop_out),
        cmocka_unit_test(staggered_masses_share_a_solve_for_any_source),
        cmocka_unit_test(requests_share_a_batch_and_can_be_cancelled),
        cmocka_unit_test(shifts_have_their_own_tolerances_or_go_along),
        cmocka_unit_test(failures_name_their_shift),
        cmocka_unit_test(propagator_shares_solves_between_masses_of_one_epsilon),
    };
    return RUN_TESTS(tests, start_on_grid, stop_shared);
}
