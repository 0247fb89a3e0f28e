/* The projection to U(3), the caching of fattened links, and what a staggered request may not ask for. */
#include "support/operators.h"

#include <stdlib.h>

static const int dims[4] = {4, 4, 4, 4};

static su3 with_singular_values(const double values[3], uint64_t *seed)
{
    const su3 diagonal = {{{values[0] * cexp(7 * I * uniform(seed)), 0, 0}, {0, values[1], 0}, {0, 0, values[2]}}};
    const su3 left = random_su3(seed, 2);
    return su3_mul(su3_mul(left, diagonal), random_su3(seed, 2));
}

/* W is a polar factor of V exactly when it is unitary and Re tr W^+ V is the sum of the singular values. With the
 * one-link path alone at both levels, the fat links are the projections of the links as given. */
static void projection_copes_with_singular_and_degenerate_links(void **state)
{
    static const struct {
        double values[3];
        bool by_svd;
    } cases[] = {{{1, 1, 1}},
                 {{3, 3, 0.5}},
                 {{2, 0.3, 0.3}},
                 {{1e-90, 2e-90, 3e-90}},
                 {{1e90, 2e90, 1e90}},
                 {{1, 1, 1e-3}},
                 {{1, 0.7, 1e-5}, true},
                 {{1, 1e-4, 1e-4}, true},
                 {{1, 1, 0}, true},
                 {{5, 1e-9, 1e-13}, true},
                 {{2, 0, 0}, true},
                 {{0, 0, 0}, true}};
    quarkd_action a = plain_action(QUARKD_HISQ, 0.1);
    a.paths = a.first_paths = (const double[6]){1};
    lattice l = lattice_random(dims, 0, 0);
    uint64_t seed = 1, singular = 0, reported;
    for (size_t n = 0; n < 4 * l.sites; n++) {
        const double *values = cases[n % COUNT(cases)].values;
        const su3 bare = {{{0, values[2], 0}, {0, 0, values[1]}, {values[0], 0, 0}}};
        l.links[n / 4][n % 4] = n < COUNT(cases) ? bare : with_singular_values(values, &seed);
        singular += cases[n % COUNT(cases)].by_svd;
    }
    problem p = problem_create(shared.session, l);
    su3(*found)[4] = malloc(2 * l.sites * sizeof *found);
    const uint64_t before = counter(shared.session, "svd_links");
    OK(quarkd_gauge_fatten(p.gauge, &a, QUARKD_NO_PHASES, (double *)found, &reported, &err));
    assert_int_equal(reported, singular);
    assert_int_equal(counter(shared.session, "svd_links") - before, singular);
    for (size_t n = 0; n < 4 * l.sites; n++) {
        const double *values = cases[n % COUNT(cases)].values, sum = values[0] + values[1] + values[2];
        const su3 v = l.links[n / 4][n % 4], w = found[n / 4][n % 4], unit = su3_mul(su3_adjoint(w), w);
        const su3 positive = su3_mul(su3_adjoint(w), v), expected = reference_projection(v);
        AT_MOST(cabs(positive.e[0][0] + positive.e[1][1] + positive.e[2][2] - sum), 1e-13 * sum);
        EACH (i, 3) {
            EACH (j, 3) {
                AT_MOST(cabs(unit.e[i][j] - (i == j)), 3e-15);
                AT_MOST(cabs(positive.e[i][j] - conj(positive.e[j][i])), 1e-13 * sum);
                if (values[2] > 0)
                    AT_MOST(cabs(w.e[i][j] - expected.e[i][j]), 1e-14 * sum / fmin(values[0], values[2]));
            }
        }
    }
    free(found);
    problem_destroy(&p);
}

static void links_are_cached_and_epsilons_share_the_first_level(void **state)
{
    quarkd_action a = plain_action(QUARKD_HISQ, 0.1);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 1, 2));
    const uint64_t projected = counter(p.session, "links_projected"), fattened = counter(p.session, "links_fattened");
    quarkd_options o = system_numbered(3);
    for (int round = 0; round < 7; round++) {
        a.mass = 0.1 + 0.1 * round;
        a.naik_epsilon = -0.1 * (round % 3);
        a.u0 = round < 6 ? 1 : 0.9;
        o.apply_precision = QUARKD_DOUBLE + round / 2 % 3;
        free(p.lattice.fat_and_long);
        p.lattice.fat_and_long = reference_fatten(&p.lattice, &a);
        check_apply(&p, &a, &o);
        assert_int_equal(counter(p.session, "links_projected") - projected, round < 6 ? 1 : 2);
        assert_int_equal(counter(p.session, "links_fattened") - fattened, round < 3 ? round + 1 : round < 6 ? 3 : 4);
    }
    problem_destroy(&p);
}

static void requests_that_make_no_sense_are_refused(void **state)
{
    const quarkd_action good = plain_action(QUARKD_HISQ, 0.1), wilson = plain_action(QUARKD_WILSON, 0.1);
    problem p = problem_create(shared.session, lattice_for(&good, dims, 1, 3));
    const double paths[6] = {1, NAN};
#define REFUSED(change, status, words)                                                  \
    do {                                                                                \
        quarkd_action a = good;                                                         \
        (change);                                                                       \
        FAILS(quarkd_solve(p.gauge, &a, NULL, p.in, p.out, NULL, &err), status, words); \
    } while (0)
    REFUSED(a.csw = 1, QUARKD_INVALID, "no clover term");
    REFUSED(a.anisotropy = 2, QUARKD_INVALID, "no anisotropy");
    REFUSED((a.mass = 0, a.kappa = 0.1), QUARKD_INVALID, "no kappa");
    REFUSED(a.u0 = 0, QUARKD_INVALID, "u0 is 0");
    REFUSED(a.paths = paths, QUARKD_INVALID, "path coefficient is nan");
    REFUSED((a.paths = (const double[6]){1}, a.naik_epsilon = 0.1), QUARKD_INVALID, "one or the other");
    REFUSED((a.kind = QUARKD_ASQTAD, a.naik_epsilon = 0.1), QUARKD_INVALID, "asqtad action has no Naik epsilon");
    REFUSED((a.kind = QUARKD_STAGGERED, a.u0 = 0.8), QUARKD_INVALID, "no u0");
    REFUSED(a.mass = 0, QUARKD_SINGULAR, "without even-odd");
    REFUSED(a = wilson, QUARKD_INVALID, "has 1 spins");
    quarkd_spinor *point;
    OK(quarkd_spinor_point(p.session, dims, (int[4]){0}, 1, 0, &point, &err));
    FAILS(quarkd_solve(p.gauge, &good, NULL, point, p.out, NULL, &err), QUARKD_INVALID, "spin 0");
    FAILS(quarkd_gauge_fatten(p.gauge, &wilson, QUARKD_NO_PHASES, (double *)p.x, NULL, &err), QUARKD_INVALID, "no fat");
    FAILS(quarkd_gauge_fatten(p.gauge, &good, 3, (double *)p.x, NULL, &err), QUARKD_INVALID, "phases number 3");
    quarkd_spinor_destroy(point);
    problem_destroy(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(projection_copes_with_singular_and_degenerate_links),
        cmocka_unit_test(links_are_cached_and_epsilons_share_the_first_level),
        cmocka_unit_test(requests_that_make_no_sense_are_refused),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
