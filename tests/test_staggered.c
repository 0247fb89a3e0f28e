/* The staggered operators and their links against the naive ones. scripts/run-tests repeats these on partition masks
 * and process grids. */
#include "support/operators.h"

#include <stdlib.h>
#include <string.h>

/* An extent of 4 or 6 leaves no interior beside a halo of depth 3, and one of 8 does. */
static int shapes[][4] = {{4, 4, 8, 4}, {6, 4, 4, 4}};

static problem problem_for(const quarkd_action *a, int shape, uint64_t seed)
{
    return problem_create(shared.session, lattice_for(a, shapes[shape], 1.0, seed));
}

static void every_variant_matches_the_reference(void **state)
{
    for (quarkd_action_kind kind = QUARKD_STAGGERED; kind <= QUARKD_HISQ; kind++) {
        const quarkd_action a = awkward_action(kind);
        problem p = problem_for(&a, kind == QUARKD_ASQTAD, 1);
        check_every_variant(&p, a);
        check_adjoint(&p, &a);
        const quarkd_options o = system_numbered(0);
        solve_and_check(&p, &a, &o);
        problem_destroy(&p);
    }
}

static void hop_is_anti_hermitian(void **state)
{
    const quarkd_action a = plain_action(QUARKD_ASQTAD, 0);
    problem p = problem_for(&a, 1, 2);
    spinor_fill(&p.lattice, p.y, 8);
    OK(quarkd_apply(p.gauge, &a, NULL, p.in, p.out, NULL, &err));
    const number forward = spinor_inner(&p.lattice, p.y, p.x);
    OK(quarkd_apply(p.gauge, &a, NULL, p.other, p.out, NULL, &err));
    AT_MOST(cabs(spinor_inner(&p.lattice, p.x, p.b) / forward + 1), 1e-12);
    problem_destroy(&p);
}

static void operator_is_gauge_covariant(void **state)
{
    const quarkd_action a = awkward_action(QUARKD_HISQ);
    check_gauge_covariance(shared.session, &a, shapes[1]);
}

/* The halos are one and three deep in turn, in the same memory. */
static void wilson_and_long_links_take_turns(void **state)
{
    const quarkd_action hisq = awkward_action(QUARKD_HISQ), clover = awkward_action(QUARKD_CLOVER);
    problem p = problem_for(&hisq, 1, 3), q = problem_for(&clover, 1, 3);
    for (int n = 0; n < SYSTEMS; n += 5) {
        const quarkd_options o = system_numbered(n);
        check_apply(&p, &hisq, &o);
        check_apply(&q, &clover, &o);
    }
    problem_destroy(&p);
    problem_destroy(&q);
}

/* There a long link goes round the lattice, and may cross the boundary twice. */
static void extent_of_two_works_unless_it_is_split(void **state)
{
    const char *mask = getenv("QUARKD_PARTITION");
    const quarkd_action a = awkward_action(QUARKD_ASQTAD), naive = awkward_action(QUARKD_STAGGERED);
    const quarkd_options o = system_numbered(0);
    int dims[4] = {2, 2, 2, 2};
    scale_to_grid(dims);
    problem p = problem_create(shared.session, lattice_for(&a, dims, 1, 4));
    check_apply(&p, &naive, &o);
    if (count_sites(dims) > 16 || (mask && strcmp(mask, "0") != 0))
        FAILS(quarkd_apply(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "only 2 sites in");
    else
        check_apply(&p, &a, &o);
    problem_destroy(&p);
}

static double links_distance(const lattice *l, su3 (*a)[4], su3 (*b)[4])
{
    double largest = 0;
    for (size_t i = 0; i < 72 * l->sites; i++)
        largest = fmax(largest, cabs(((number *)a)[i] - ((number *)b)[i]) + (isnan(creal(((number *)a)[i])) ? 1 : 0));
    return largest;
}

static void each_class_of_paths_matches_the_reference(void **state)
{
    quarkd_action a = plain_action(QUARKD_STAGGERED, 0.1);
    problem p = problem_for(&a, 1, 5);
    su3(*found)[4] = malloc(2 * p.lattice.sites * sizeof *found);
    for (int which = 0; which <= 6; which++) {
        double paths[6] = {0}, first[5] = {0.7, 0.1, -0.02, 0.003, 0.05};
        paths[which % 6] = 0.25;
        a.kind = which < 6 ? QUARKD_ASQTAD : QUARKD_HISQ;
        a.paths = paths;
        a.first_paths = which < 6 ? NULL : first;
        su3(*expected)[4] = reference_fatten(&p.lattice, &a);
        OK(quarkd_gauge_fatten(p.gauge, &a, QUARKD_NO_PHASES, (double *)found, NULL, &err));
        AT_MOST(links_distance(&p.lattice, found, expected), 2e-14);
        free(expected);
    }
    free(found);
    problem_destroy(&p);
}

static void put_phases(const lattice *l, su3 (*pair)[4], quarkd_phases phases)
{
    for (size_t n = 0; n < 8 * l->sites && phases; n++) {
        const size_t site = n / 4 % l->sites;
        const int mu = (int)(n % 4), end = coordinate(l, site, 3) + (n < 4 * l->sites ? 1 : 3);
        const int sign = phases == QUARKD_MILC_PHASES && mu == 3 && end >= l->dims[3] ? -1 : 1;
        EACH (i, 9)
            pair[n / 4][mu].e[i / 3][i % 3] *= sign * staggered_phase(l, site, mu);
    }
}

static void own_fat_and_long_links_go_up_and_down_with_or_without_phases(void **state)
{
    const quarkd_action made_by = awkward_action(QUARKD_HISQ);
    quarkd_action a = made_by;
    a.u0 = 1;
    a.naik_epsilon = 0;
    problem p = problem_for(&made_by, 1, 6);
    quarkd_gauge *thin = p.gauge;
    const size_t bytes = 2 * p.lattice.sites * GAUGE_SITE_BYTES;
    su3(*phased)[4] = malloc(bytes), (*found)[4] = malloc(bytes);
    for (quarkd_phases phases = QUARKD_NO_PHASES; phases <= QUARKD_MILC_PHASES; phases++) {
        put_phases(&p.lattice, memcpy(phased, p.lattice.fat_and_long, bytes), phases);
        OK(quarkd_gauge_fatten(thin, &made_by, phases, (double *)found, NULL, &err));
        AT_MOST(links_distance(&p.lattice, found, phased), 2e-14);

        quarkd_token token;
        if (phases == QUARKD_STAGGERED_PHASES) {
            OK(quarkd_gauge_begin_fat_long(p.session, p.lattice.dims, phases, &p.gauge, &err));
            OK(quarkd_gauge_token(p.gauge, &token, &err));
            OK(quarkd_block_write(p.session, &token, (int[4]){0}, p.lattice.dims, (double *)phased, &err));
            OK(quarkd_gauge_finish(p.gauge, &err));
        } else {
            OK(quarkd_gauge_upload_fat_long(p.session, p.lattice.dims, (double *)phased, phases, &p.gauge, &err));
        }
        quarkd_options o = system_numbered(5 * (int)phases);
        o.link_reals = 9;
        o.apply_precision = QUARKD_DOUBLE + phases;
        assert_int_equal(check_apply(&p, &a, &o), 9);
        OK(quarkd_gauge_download(p.gauge, (double *)found, &err));
        assert_true(links_distance(&p.lattice, found, phased) == 0);
        FAILS(quarkd_apply(p.gauge, &made_by, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "fat and long already");
        const quarkd_action naive = plain_action(QUARKD_STAGGERED, 0.1);
        FAILS(quarkd_apply(p.gauge, &naive, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "only asqtad and hisq");
        quarkd_gauge_destroy(p.gauge);
    }

    /* One long link that is not a multiple of a unitary matrix, like the others, keeps them all whole. */
    EACH (i, 9)
        p.lattice.fat_and_long[2 * p.lattice.sites - 1][2].e[i / 3][i % 3] *= 0.99;
    OK(quarkd_gauge_upload_fat_long(p.session, p.lattice.dims, (double *)p.lattice.fat_and_long, QUARKD_NO_PHASES,
                                    &p.gauge, &err));
    quarkd_options o = system_numbered(0);
    o.link_reals = 9;
    for (o.apply_precision = QUARKD_DOUBLE; o.apply_precision <= QUARKD_HALF; o.apply_precision++)
        assert_int_equal(check_apply(&p, &a, &o), 18);
    quarkd_gauge_destroy(thin);
    free(phased);
    free(found);
    problem_destroy(&p);
}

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
        cmocka_unit_test(hop_is_anti_hermitian),
        cmocka_unit_test(operator_is_gauge_covariant),
        cmocka_unit_test(wilson_and_long_links_take_turns),
        cmocka_unit_test(extent_of_two_works_unless_it_is_split),
        cmocka_unit_test(each_class_of_paths_matches_the_reference),
        cmocka_unit_test(own_fat_and_long_links_go_up_and_down_with_or_without_phases),
    };
    return RUN_TESTS(tests, start_on_grid, stop_shared);
}
