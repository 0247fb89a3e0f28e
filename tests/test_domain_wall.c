/* Domain-wall and Möbius fermions. scripts/run-tests repeats these on partition masks and process grids. */
#include "support/operators.h"

#include <string.h>

static int dims[4] = {2, 4, 2, 4}, least[4] = {2, 2, 2, 2};

static problem problem_for(const quarkd_action *a, uint64_t seed)
{
    return problem_create(shared.session, lattice_for(a, dims, 1.5, seed));
}

static void every_variant_matches_the_reference(void **state)
{
    for (quarkd_action_kind kind = QUARKD_DOMAIN_WALL; kind <= QUARKD_MOBIUS; kind++) {
        const quarkd_action a = awkward_action(kind);
        problem p = problem_for(&a, 1);
        check_every_variant(&p, a);
        check_adjoint(&p, &a);
        for (int dagger = 0; dagger < 2; dagger++) {
            const quarkd_options o = system_numbered(dagger);
            solve_and_check(&p, &a, &o);
        }
        problem_destroy(&p);
        check_gauge_covariance(shared.session, &a, least);
    }
}

static void short_and_long_fifth_dimensions_work(void **state)
{
    static const int lengths[] = {2, 14, 64};
    quarkd_action a = awkward_action(QUARKD_MOBIUS);
    EACH (i, COUNT(lengths)) {
        a.ls = lengths[i];
        problem p = problem_create(shared.session, lattice_for(&a, least, 1.5, 2));
        quarkd_options o = system_numbered(3 + QUARKD_NORMAL);
        reference_apply(&p.lattice, &a, &o, p.y, p.b);
        for (o.apply_precision = QUARKD_DOUBLE; o.apply_precision <= QUARKD_SINGLE; o.apply_precision++) {
            OK(quarkd_apply(p.gauge, &a, &o, p.in, p.out, NULL, &err));
            AT_MOST(spinor_distance(&p.lattice, p.x, p.y), o.apply_precision == QUARKD_DOUBLE ? 1e-14 : 1e-6);
        }
        problem_destroy(&p);
    }
}

static void mobius_at_b5_1_and_c5_0_is_domain_wall(void **state)
{
    const quarkd_action wall = awkward_action(QUARKD_DOMAIN_WALL);
    quarkd_action mobius = wall;
    mobius.kind = QUARKD_MOBIUS;
    problem p = problem_for(&wall, 3);
    for (int n = 0; n < SYSTEMS; n++) {
        const quarkd_options o = system_numbered(n);
        OK(quarkd_apply(p.gauge, &wall, &o, p.in, p.out, NULL, &err));
        OK(quarkd_apply(p.gauge, &mobius, &o, p.in, p.other, NULL, &err));
        AT_MOST(spinor_distance(&p.lattice, p.y, p.x), 1e-14);
    }
    problem_destroy(&p);
}

static void four_dimensional_solve_gives_the_walls_and_the_midpoint(void **state)
{
    for (quarkd_action_kind kind = QUARKD_DOMAIN_WALL; kind <= QUARKD_MOBIUS; kind++) {
        const quarkd_action a = awkward_action(kind);
        quarkd_action wilson = awkward_action(QUARKD_WILSON);
        wilson.mass = -a.m5;
        problem five = problem_for(&a, 4), four = problem_for(&wilson, 4);
        const size_t numbers = spinor_numbers(&four.lattice), last = (size_t)(a.ls - 1) * numbers;
        quarkd_options o = QUARKD_OPTIONS_INIT;
        o.tolerance = 1e-13;
        memset(five.b, 0, (last + numbers) * sizeof *five.b);
        for (size_t i = 0; i < numbers; i++)
            five.b[i % 12 < 6 ? i : last + i] = four.b[i];
        for (size_t first = 0; first <= last; first += last) {
            reference_apply(&four.lattice, &wilson, &o, four.x, five.b + first);
            for (size_t i = 0; i < numbers; i++)
                five.b[first + i] -= a.c5 * four.x[i];
        }
        solve_and_check(&five, &a, &o);

        o.midpoint = four.other;
        OK(quarkd_solve(four.gauge, &a, &o, four.in, four.out, NULL, &err));
        const size_t middle = (size_t)a.ls / 2 * numbers;
        for (size_t i = 0; i < numbers; i++) {
            AT_MOST(cabs(four.x[i] - five.x[i % 12 < 6 ? last + i : i]), 1e-11);
            AT_MOST(cabs(four.y[i] - five.x[i % 12 < 6 ? middle - numbers + i : middle + i]), 1e-11);
        }
        FAILS(quarkd_solve(four.gauge, &wilson, &o, four.in, four.out, NULL, &err), QUARKD_INVALID, "midpoint");
        FAILS(quarkd_solve(four.gauge, &a, NULL, four.in, five.out, NULL, &err), QUARKD_INVALID, "in 1 slices");
        o.matrix = QUARKD_M_DAGGER;
        FAILS(quarkd_solve(four.gauge, &a, &o, four.in, four.out, NULL, &err), QUARKD_INVALID, "M on all sites");
        problem_destroy(&five);
        problem_destroy(&four);
    }
}

static void requests_that_make_no_sense_are_refused(void **state)
{
    quarkd_action a = awkward_action(QUARKD_MOBIUS);
    problem p = problem_for(&a, 5);
    quarkd_spinor *v;
    a.b5 = 0.01;
    a.c5 = 9;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_SINGULAR, "no stable inverse");
    a.kind = QUARKD_DOMAIN_WALL;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "has no b5");
    a = awkward_action(QUARKD_MOBIUS);
    a.ls = 66;
    FAILS(quarkd_spinor_shared_for(p.session, dims, &a, &v, &err), QUARKD_INVALID, "Ls is 66");
    problem_destroy(&p);
    a.ls = 3;
    p = problem_for(&a, 5);
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "must be even");
    problem_destroy(&p);
}

static int start_on_grid(void **state)
{
    scale_to_grid(dims);
    scale_to_grid(least);
    return start_shared(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_matches_the_reference),
        cmocka_unit_test(short_and_long_fifth_dimensions_work),
        cmocka_unit_test(mobius_at_b5_1_and_c5_0_is_domain_wall),
        cmocka_unit_test(four_dimensional_solve_gives_the_walls_and_the_midpoint),
        cmocka_unit_test(requests_that_make_no_sense_are_refused),
    };
    return RUN_TESTS(tests, start_on_grid, stop_shared);
}
