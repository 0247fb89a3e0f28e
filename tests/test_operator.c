/* The daemon's operators against the naive ones, and their symmetries. scripts/run-tests repeats these on every
 * partition mask and on several process grids. */
#include "support/operators.h"

#include <stdlib.h>
#include <string.h>

static int shapes[][4] = {{2, 6, 4, 8}, {6, 4, 2, 2}, {4, 2, 6, 6}};

static void every_variant_matches_the_reference(void **state)
{
    for (int i = 0; i < COUNT(shapes); i++) {
        problem p = problem_create(shared.session, lattice_random(shapes[i], 1.5, 1));
        check_every_variant(&p, awkward_action(QUARKD_WILSON));
        check_every_variant(&p, awkward_action(QUARKD_CLOVER));
        problem_destroy(&p);
    }
}

static void shift_is_added_to_the_normal_matrix(void **state)
{
    problem p = problem_create(shared.session, lattice_random(shapes[1], 1.5, 2));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    for (int n = QUARKD_NORMAL; n < SYSTEMS; n += 3) {
        quarkd_options o = system_numbered(n);
        o.shift = 0.37;
        check_apply(&p, &a, &o);
    }
    problem_destroy(&p);
}

static void every_boundary_sign_is_applied(void **state)
{
    problem p = problem_create(shared.session, lattice_random(shapes[2], 1.5, 3));
    quarkd_action a = plain_action(QUARKD_WILSON, -0.3);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    for (int signs = 0; signs < 16; signs++) {
        for (int mu = 0; mu < 4; mu++)
            a.boundary[mu] = signs >> mu & 1 ? -1 : 1;
        check_apply(&p, &a, &o);
    }
    problem_destroy(&p);
}

static void dagger_is_the_adjoint(void **state)
{
    problem p = problem_create(shared.session, lattice_random(shapes[0], 1.5, 4));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    check_adjoint(&p, &a);
    problem_destroy(&p);
}

static void multiply_by_gamma5(const lattice *l, number *v)
{
    for (size_t i = 0; i < 12 * l->sites; i++)
        v[i] *= i % 12 < 6 ? 1 : -1;
}

static void operator_is_gamma5_hermitian(void **state)
{
    problem p = problem_create(shared.session, lattice_random(shapes[2], 1.5, 5));
    for (quarkd_action_kind kind = QUARKD_WILSON; kind <= QUARKD_CLOVER; kind++) {
        const quarkd_action a = awkward_action(kind);
        const quarkd_options dagger = system_numbered(QUARKD_M_DAGGER);
        OK(quarkd_apply(p.gauge, &a, &dagger, p.in, p.other, NULL, &err));
        multiply_by_gamma5(&p.lattice, p.b);
        OK(quarkd_apply(p.gauge, &a, NULL, p.in, p.out, NULL, &err));
        multiply_by_gamma5(&p.lattice, p.x);
        AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-14);
    }
    problem_destroy(&p);
}

static void operator_is_gauge_covariant(void **state)
{
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    check_gauge_covariance(shared.session, &a, shapes[0]);
}

/* Applies M with compression asked for, in each precision, and checks how many reals the daemon used. */
static void check_compression(lattice l, int asked, const int used[3])
{
    problem p = problem_create(shared.session, l);
    const quarkd_action a = awkward_action(QUARKD_WILSON);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.link_reals = asked;
    for (o.apply_precision = QUARKD_DOUBLE; o.apply_precision <= QUARKD_HALF; o.apply_precision++)
        assert_int_equal(check_apply(&p, &a, &o), used[o.apply_precision - QUARKD_DOUBLE]);
    problem_destroy(&p);
}

static void unit_and_near_unit_links_compress(void **state)
{
    static const double sizes[] = {0, 1e-12, 1e-8, 1e-4, 1e-2};
    for (int i = 0; i < COUNT(sizes); i++) {
        check_compression(lattice_random(shapes[1], sizes[i], 8), 8, (int[]){8, 8, 8});
        check_compression(lattice_random(shapes[1], sizes[i], 8), 12, (int[]){12, 12, 12});
    }
}

/* Zeros and signs in every place: where a parametrisation has its poles and seams. */
static void permutation_links_compress(void **state)
{
    static const number phases[] = {1, I, -1, -I};
    lattice l = lattice_random(shapes[1], 0, 0);
    for (size_t n = 0; n < 4 * l.sites; n++) {
        const size_t first = n % 3, way = 1 + n / 3 % 2;
        const number a = phases[n / 6 % 4], b = phases[n / 24 % 4];
        su3 *u = &l.links[n / 4][n % 4];
        *u = (su3){0};
        u->e[0][first] = a;
        u->e[1][(first + way) % 3] = b;
        u->e[2][(first + 2 * way) % 3] = conj(a * b) * (way == 1 ? 1 : -1);
    }
    check_compression(l, 8, (int[]){8, 8, 8});
}

static void links_that_are_not_su3_are_never_projected(void **state)
{
    const number factors[] = {1.01, cexp(0.3 * I), 40, 1e-2};
    for (int i = 0; i < COUNT(factors); i++) {
        lattice l = lattice_random(shapes[1], 1.5, 9);
        for (int n = 0; n < 9; n++)
            l.links[l.sites - 1][3].e[n / 3][n % 3] *= factors[i];
        check_compression(l, 8, (int[]){18, 18, 18});
    }
}

static void single_precision_links_compress_only_when_sloppy(void **state)
{
    lattice l = lattice_random(shapes[1], 1.5, 10);
    double *reals = (double *)l.links;
    for (size_t i = 0; i < 72 * l.sites; i++)
        reals[i] = *(volatile float *)&(float){(float)reals[i]};
    check_compression(l, 12, (int[]){18, 12, 12});
}

static void derived_copies_follow_links_and_couplings(void **state)
{
    quarkd_options o = system_numbered(3);
    o.apply_precision = QUARKD_HALF;
    for (int round = 0; round < 3; round++) {
        lattice l = lattice_random(shapes[1], 1.5, 11);
        l.links[5][2] = random_su3(&(uint64_t){round % 2}, 2);
        problem p = problem_create(shared.session, l);
        quarkd_action a = awkward_action(QUARKD_CLOVER);
        double *couplings[] = {&a.csw, &a.csw_t, &a.mass, &a.anisotropy};
        for (int i = 0; i < COUNT(couplings); i++) {
            check_apply(&p, &a, &o);
            *couplings[i] += 0.3;
            check_apply(&p, &a, &o);
        }
        problem_destroy(&p);
    }
}

/* The clover term is not positive here, so its inverse needs pivoting. */
static void indefinite_clover_term_is_inverted(void **state)
{
    problem p = problem_create(shared.session, lattice_random(shapes[1], 1.5, 12));
    quarkd_action a = plain_action(QUARKD_CLOVER, -4);
    const quarkd_options o = system_numbered(9);
    OK(quarkd_apply(p.gauge, &a, &o, p.in, p.out, NULL, &err));
    reference_apply(&p.lattice, &a, &o, p.y, p.b);
    AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-10);
    problem_destroy(&p);
}

static void solves_meet_the_reference_residual(void **state)
{
    for (int i = 0; i < COUNT(shapes); i++) {
        problem p = problem_create(shared.session, lattice_random(shapes[i], 1.5, 13));
        const quarkd_action a = awkward_action(QUARKD_CLOVER);
        const quarkd_options o = system_numbered(i);
        solve_and_check(&p, &a, &o);
        problem_destroy(&p);
    }
}

/* The shapes become those of each rank's block. */
static int start_on_grid(void **state)
{
    for (int i = 0; i < COUNT(shapes); i++)
        scale_to_grid(shapes[i]);
    return start_shared(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_matches_the_reference),
        cmocka_unit_test(shift_is_added_to_the_normal_matrix),
        cmocka_unit_test(every_boundary_sign_is_applied),
        cmocka_unit_test(dagger_is_the_adjoint),
        cmocka_unit_test(operator_is_gamma5_hermitian),
        cmocka_unit_test(operator_is_gauge_covariant),
        cmocka_unit_test(unit_and_near_unit_links_compress),
        cmocka_unit_test(permutation_links_compress),
        cmocka_unit_test(links_that_are_not_su3_are_never_projected),
        cmocka_unit_test(single_precision_links_compress_only_when_sloppy),
        cmocka_unit_test(derived_copies_follow_links_and_couplings),
        cmocka_unit_test(indefinite_clover_term_is_inverted),
        cmocka_unit_test(solves_meet_the_reference_residual),
    };
    return RUN_TESTS(tests, start_on_grid, stop_shared);
}
