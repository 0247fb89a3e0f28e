/* Every action with every solver, precision and preconditioning, and what the command line makes of the newer ones. */
#include "support/operators.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static int dims[4] = {4, 2, 2, 4}, thick[4] = {4, 4, 4, 4};

static const quarkd_solver solvers[] = {QUARKD_SOLVER_AUTO, QUARKD_CG, QUARKD_BICGSTAB, QUARKD_BICGSTAB_L, QUARKD_GCR};

typedef struct {
    quarkd_options options;
    quarkd_job *job;
    quarkd_spinor *out;
    number *x;
} run;

/* All at once, so that a GPU compiles the variants side by side. Each must finish as it was asked to. */
static void solve_all(const problem *p, const quarkd_action *a, run *runs, int count)
{
    for (run *r = runs; r < runs + count; r++) {
        r->out = new_spinor(p, &r->x);
        r->options.no_fallback = true;
        OK(quarkd_solve_submit(p->gauge, a, &r->options, p->in, r->out, &r->job, &err));
    }
    for (run *r = runs; r < runs + count; r++) {
        const quarkd_options *o = &r->options;
        quarkd_result result = QUARKD_RESULT_INIT;
        REQUIRE(quarkd_job_wait(r->job, QUARKD_FOREVER, &result, &err) == QUARKD_OK, "action %d, Schur form %d: %s",
                a->kind, o->schur, err.message);
        check_solution(p, a, o, r->x, p->b, &result);
        assert_true(result.stage_count == 1 && result.stages[0].precision == o->sloppy);
        const bool bicgstab = a->kind == QUARKD_WILSON || a->kind == QUARKD_CLOVER;
        assert_int_equal(result.stages[0].solver, o->solver ? o->solver : bicgstab ? QUARKD_BICGSTAB : QUARKD_CG);
        quarkd_job_destroy(r->job);
        quarkd_spinor_destroy(r->out);
    }
}

static void every_allowed_combination_solves_and_the_others_are_refused(void **state)
{
    enum { KINDS = QUARKD_MOBIUS + 1, CHOICES = COUNT(solvers) * 3 * 3 };
    int solved = 0, refused = 0;
    for (int row = 0; row < KINDS + 2; row++) {
        quarkd_action a = row < KINDS ? awkward_action(row) : doublet_action(QUARKD_TWISTED_MASS + row - KINDS, 0.2);
        const bool staggered = quarkd_action_spins(&a) == 1;
        /* Without preconditioning the staggered spectrum is a vertical line, which only a heavy mass moves aside. */
        a.mass = staggered ? 1.5 : a.mass;
        problem p = problem_create(shared.session, lattice_for(&a, staggered ? thick : dims, 1, 1));
        run runs[CHOICES];
        int count = 0;
        for (int n = 0; n < CHOICES; n++) {
            quarkd_options o = system_numbered(n % 2);
            o.solver = solvers[n / 9];
            o.sloppy = QUARKD_DOUBLE + n / 3 % 3;
            o.schur = n % 3;
            if (!a.ls || o.solver == QUARKD_SOLVER_AUTO || o.solver == QUARKD_CG) {
                runs[count++] = (run){o};
                continue;
            }
            FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID,
                  "surrounds the origin; use cg");
            refused++;
        }
        solve_all(&p, &a, runs, count);
        solved += count;
        problem_destroy(&p);
    }
    assert_true(solved == 9 * 45 + 2 * 18 && refused == 2 * 27);
}

/* Each system on one parity and the normal one, which CG alone can take unless it is two solves in a row. */
static void every_system_of_every_action_solves(void **state)
{
    for (int row = QUARKD_STAGGERED; row <= QUARKD_MOBIUS + 1; row++) {
        const quarkd_action a = row <= QUARKD_MOBIUS ? awkward_action(row) : doublet_action(QUARKD_TWISTED_CLOVER, 0.2);
        const bool staggered = quarkd_action_spins(&a) == 1;
        problem p = problem_create(shared.session, lattice_for(&a, staggered ? thick : dims, 1, 2));
        run runs[SYSTEMS];
        for (int n = 0; n < SYSTEMS; n++) {
            runs[n] = (run){system_numbered(n)};
            runs[n].options.sloppy = QUARKD_SINGLE;
            runs[n].options.reduce_to = QUARKD_ODD_SITES;
        }
        solve_all(&p, &a, runs, SYSTEMS);
        quarkd_options o = system_numbered(3 + QUARKD_NORMAL);
        o.solver = QUARKD_GCR;
        FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "by cg");
        problem_destroy(&p);
    }
}

static int iterations_with(const problem *p, quarkd_solver solver, int length, int mr_steps)
{
    const quarkd_action a = plain_action(QUARKD_WILSON, -0.5);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = solver;
    o.sloppy = QUARKD_DOUBLE;
    o.cycle_length = length;
    o.mr_steps = mr_steps;
    o.no_fallback = true;
    return solve_and_check(p, &a, &o).iterations;
}

static void longer_cycles_and_preconditioners_save_iterations(void **state)
{
    problem p = problem_create(shared.session, lattice_random(thick, 1, 3));
    const int restarted = iterations_with(&p, QUARKD_GCR, 1, -1), whole = iterations_with(&p, QUARKD_GCR, 16, -1);
    const int bicgstab = iterations_with(&p, QUARKD_BICGSTAB, 0, 0);
    AT_MOST(whole, 0.9 * restarted);
    AT_MOST(iterations_with(&p, QUARKD_GCR, 16, 4), 0.4 * whole);
    AT_MOST(abs(iterations_with(&p, QUARKD_BICGSTAB_L, 1, 0) - bicgstab), 2);
    for (int l = 2; l <= 4; l++)
        AT_MOST(iterations_with(&p, QUARKD_BICGSTAB_L, l, 0), bicgstab + 2 * l);

    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.cycle_length = 5;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "only gcr, multigrid and bicgstab-l");
    o.solver = QUARKD_BICGSTAB_L;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "from 1 to 4");
    o.cycle_length = o.mr_steps = 2;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "only gcr has a preconditioner");
    problem_destroy(&p);
}

/* Deep in the spectrum of the hop no restarted method converges. */
static void gcr_and_bicgstab_l_hand_a_stall_to_cg(void **state)
{
    const quarkd_action a = plain_action(QUARKD_WILSON, -3.3);
    problem p = problem_create(shared.session, lattice_random(thick, 2, 4));
    for (int i = 3; i < COUNT(solvers); i++) {
        quarkd_options o = QUARKD_OPTIONS_INIT;
        o.solver = solvers[i];
        o.tolerance = 1e-8;
        const quarkd_result r = solve_and_check(&p, &a, &o);
        assert_true(r.stages[0].solver == solvers[i] && r.stages[r.stage_count - 1].solver == QUARKD_CG);
        AT_MOST(r.stages[0].iterations, 500);
    }
    problem_destroy(&p);
}

static double reported(const char *command, const char *key)
{
    REQUIRE(shell("quarkctl %s --server %s --gauge u.npy --json", command, shared.address) == 0, "%s", shell_errors);
    json_t *report = json_loads(shell_output, 0, NULL), *entry = json_object_get(report, key);
    const double value = json_number_value(json_is_array(entry) ? json_array_get(entry, 1) : entry);
    json_decref(report);
    return value;
}

#define PROPAGATOR "propagator --source point:0,1,0,3 --tol 1e-9 "

static int make_field(void **state)
{
    scale_to_grid(dims);
    scale_to_grid(thick);
    start_shared(state);
    return shell("quarkctl gauge generate --server %s --dims %d,%d,%d,%d --beta 7 --therm 10 --out u.npy",
                 shared.address, dims[0], dims[1], dims[2], dims[3]);
}

static void residual_mass_falls_as_ls_grows(void **state)
{
    const double short_wall = reported(PROPAGATOR "--action domain-wall --mass 0.1 --m5 1.5 --ls 4", "residual_mass");
    const double long_wall = reported(PROPAGATOR "--action domain-wall --mass 0.1 --m5 1.5 --ls 8", "residual_mass");
    const double longer = reported(PROPAGATOR "--action domain-wall --mass 0.1 --m5 1.5 --ls 12", "residual_mass");
    assert_true(short_wall > 2 * long_wall && long_wall > 2 * longer && longer > 0);
    assert_true(reported(PROPAGATOR
                         "--action mobius --b5 1.5 --c5 0.5 --mass 0.1 --m5 1.5 --ls 4 --correlator midpoint",
                         "midpoint") > 0);
    assert_int_equal(shell("quarkctl " PROPAGATOR "--gauge u.npy --action wilson --mass 1 --correlator midpoint"), 2);
    CONTAINS(shell_errors, "only domain-wall and mobius");
    assert_int_equal(shell("quarkctl " PROPAGATOR "--gauge u.npy --action mobius --mass 1 --ls 4 --m5 1"), 2);
    CONTAINS(shell_errors, "needs --b5");
}

static void command_line_takes_doublets_and_four_dimensional_sources(void **state)
{
    const double up = reported(PROPAGATOR "--action twisted-mass --mass 0.1 --mu 0.2", "pion");
    const double down =
        reported(PROPAGATOR "--action twisted-mass --mass 0.1 --mu -0.2 --solver gcr --mr-steps 2", "pion");
    const double both = reported(
        PROPAGATOR "--action twisted-mass --mass 0.1 --mu 0.2 --epsilon 0 --solver bicgstab-l --cycle-length 3",
        "pion");
    AT_MOST(fabs(both / (up + down) - 1), 1e-7);

    problem p = problem_create(shared.session, lattice_random(dims, 0, 5));
    const int shape[] = {dims[3], dims[2], dims[1], dims[0], 4, 3};
    OK(quarkd_array_write("b.npy", 6, shape, (double *)p.b, &err));
    assert_true(reported("solve --action domain-wall --mass 0.1 --m5 1.5 --ls 4 --in b.npy --out x.npy", "iterations") >
                0);
    OK(quarkd_array_read("x.npy", 6, shape, (double *)p.x, &err));
    quarkd_action a = plain_action(QUARKD_DOMAIN_WALL, 0.1);
    a.m5 = 1.5;
    quarkd_gauge *u;
    OK(quarkd_gauge_load(p.session, "u.npy", &u, &err));
    OK(quarkd_solve(u, &a, NULL, p.in, p.other, NULL, &err));
    AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-8);
    quarkd_gauge_destroy(u);
    problem_destroy(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_allowed_combination_solves_and_the_others_are_refused),
        cmocka_unit_test(every_system_of_every_action_solves),
        cmocka_unit_test(longer_cycles_and_preconditioners_save_iterations),
        cmocka_unit_test(gcr_and_bicgstab_l_hand_a_stall_to_cg),
        cmocka_unit_test(residual_mass_falls_as_ls_grows),
        cmocka_unit_test(command_line_takes_doublets_and_four_dimensional_sources),
    };
    return RUN_TESTS(tests, make_field, stop_shared);
}
