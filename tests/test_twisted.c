/* Twisted mass and twisted clover, for one flavour and for a doublet. scripts/run-tests repeats these on partition
 * masks and process grids. */
#include "support/operators.h"

#include <string.h>

static int dims[4] = {2, 4, 6, 2};

static problem problem_for(const quarkd_action *a, uint64_t seed)
{
    return problem_create(shared.session, lattice_for(a, dims, 1.5, seed));
}

static void every_variant_matches_the_reference(void **state)
{
    const quarkd_action actions[] = {awkward_action(QUARKD_TWISTED_MASS), awkward_action(QUARKD_TWISTED_CLOVER),
                                     doublet_action(QUARKD_TWISTED_MASS, -0.5),
                                     doublet_action(QUARKD_TWISTED_CLOVER, 0.25)};
    for (const quarkd_action *a = actions; a < actions + COUNT(actions); a++) {
        problem p = problem_for(a, 1);
        check_every_variant(&p, *a);
        check_adjoint(&p, a);
        const quarkd_options o = system_numbered((int)(a - actions) % 2);
        solve_and_check(&p, a, &o);
        problem_destroy(&p);
    }
    check_gauge_covariance(shared.session, &actions[3], dims);
}

static void no_twist_gives_wilson_and_clover(void **state)
{
    for (int clover = 0; clover < 2; clover++) {
        const quarkd_action plain = awkward_action(clover ? QUARKD_CLOVER : QUARKD_WILSON);
        quarkd_action twisted = plain;
        twisted.kind = clover ? QUARKD_TWISTED_CLOVER : QUARKD_TWISTED_MASS;
        problem p = problem_for(&plain, 2);
        for (int n = 0; n < SYSTEMS; n++) {
            const quarkd_options o = system_numbered(n);
            OK(quarkd_apply(p.gauge, &plain, &o, p.in, p.out, NULL, &err));
            OK(quarkd_apply(p.gauge, &twisted, &o, p.in, p.other, NULL, &err));
            AT_MOST(spinor_distance(&p.lattice, p.y, p.x), 1e-14);
        }
        problem_destroy(&p);
    }
}

static void doublet_without_epsilon_is_two_flavours_of_opposite_twist(void **state)
{
    for (quarkd_action_kind kind = QUARKD_TWISTED_MASS; kind <= QUARKD_TWISTED_CLOVER; kind++) {
        const quarkd_action both = doublet_action(kind, 0);
        quarkd_action one = awkward_action(kind);
        problem p = problem_for(&both, 3), q = problem_for(&one, 3);
        const size_t numbers = spinor_numbers(&q.lattice);
        for (int n = 0; n < SYSTEMS; n += 2) {
            const quarkd_options o = system_numbered(n);
            OK(quarkd_apply(p.gauge, &both, &o, p.in, p.out, NULL, &err));
            for (size_t flavour = 0; flavour < 2; flavour++) {
                one.mu = flavour ? -both.mu : both.mu;
                memcpy(q.b, p.b + flavour * numbers, numbers * sizeof *q.b);
                OK(quarkd_apply(q.gauge, &one, &o, q.in, q.out, NULL, &err));
                AT_MOST(spinor_distance(&q.lattice, p.x + flavour * numbers, q.x), 1e-14);
            }
        }
        problem_destroy(&p);
        problem_destroy(&q);
    }
}

/* Elimination without pivoting would be unsafe here, so the sloppy operator must use the stored inverse. */
static void indefinite_twisted_clover_term_is_inverted(void **state)
{
    quarkd_action a = plain_action(QUARKD_TWISTED_CLOVER, -4);
    a.mu = 1.5;
    problem p = problem_for(&a, 4);
    quarkd_options o = system_numbered(9);
    for (o.apply_precision = QUARKD_DOUBLE; o.apply_precision <= QUARKD_HALF; o.apply_precision++)
        check_apply(&p, &a, &o);
    problem_destroy(&p);
}

static void derived_copies_follow_mu_and_epsilon(void **state)
{
    quarkd_action a = doublet_action(QUARKD_TWISTED_CLOVER, 0.1);
    problem p = problem_for(&a, 5);
    quarkd_options o = system_numbered(3);
    o.apply_precision = QUARKD_HALF;
    for (int round = 0; round < 5; round++) {
        check_apply(&p, &a, &o);
        a.mu = round == 0 ? -a.mu : round == 1 ? 0.9 : a.mu;
        a.epsilon = round == 2 ? -a.epsilon : round == 3 ? 1.1 : a.epsilon;
    }
    problem_destroy(&p);
}

static void requests_that_make_no_sense_are_refused(void **state)
{
    quarkd_action a = doublet_action(QUARKD_TWISTED_MASS, 5);
    problem p = problem_for(&a, 6);
    a.anisotropy = a.mu = 3;
    a.mass = 2;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_SINGULAR, "singular");
    a.kind = QUARKD_WILSON;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "wilson action has no mu");
    a = awkward_action(QUARKD_TWISTED_MASS);
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "in 2 slices");
    problem_destroy(&p);
    p = problem_for(&a, 6);
    a.epsilon = 0.1;
    FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), QUARKD_INVALID, "doublet");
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
        cmocka_unit_test(every_variant_matches_the_reference),
        cmocka_unit_test(no_twist_gives_wilson_and_clover),
        cmocka_unit_test(doublet_without_epsilon_is_two_flavours_of_opposite_twist),
        cmocka_unit_test(indefinite_twisted_clover_term_is_inverted),
        cmocka_unit_test(derived_copies_follow_mu_and_epsilon),
        cmocka_unit_test(requests_that_make_no_sense_are_refused),
    };
    return RUN_TESTS(tests, start_on_grid, stop_shared);
}
