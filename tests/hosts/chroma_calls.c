/* A job that calls as Chroma does, and checks the answers. Usage: chroma-calls 1|2 XYZT_RANKS 'PATTERN*' */
#include "jit.h"

#include <stdlib.h>
#include <string.h>

enum { SLICES = 4, MANY = 23 };
static const double mass = 0.1, xi = 2.5;

static lattice l;
static number *b, *x, *y;
static double tolerance, allowed;
static bool as_jit;

static int set_up(void **state)
{
    b = calloc(count_sites(dims) * 3 * SLICES * 12, sizeof *b);
    x = b + count_sites(dims) * SLICES * 12;
    y = x + count_sites(dims) * SLICES * 12;
    tolerance = precision == 1 ? 1e-6 : 1e-11;
    allowed = precision == 1 ? 3e-6 : 1.01e-11;
    return 0;
}

static quarkd_action action_of(quarkd_action_kind kind)
{
    quarkd_action a = QUARKD_ACTION_INIT;
    a.kind = kind;
    a.mass = mass;
    a.anisotropy = kind == QUARKD_MOBIUS ? 1 : xi;
    a.csw = kind == QUARKD_CLOVER ? 0.6 : NAN;
    a.csw_t = kind == QUARKD_CLOVER ? 0.9 : NAN;
    return a;
}

static void load_links(double disorder, int seed, double anisotropy, QudaTboundary claim)
{
    lattice_free(&l);
    l = lattice_random(dims, disorder, seed);
    QudaGaugeParam p = newQudaGaugeParam();
    su3 *one = calloc(l.sites, sizeof *one);
    void *links[4];
    EACH (d, 4) {
        for (size_t site = 0; site < l.sites; site++) {
            const double factor = d < 3 ? 1 / anisotropy : coordinate(&l, site, 3) == dims[3] - 1 ? -1 : 1;
            EACH (i, 9)
                one[site].e[i / 3][i % 3] = factor * l.links[site][d].e[i / 3][i % 3];
        }
        links[d] = to_host(one, 18, NULL, 0);
        p.X[d] = dims[d] / grid[d];
    }
    p.gauge_order = QUDA_QDP_GAUGE_ORDER;
    p.cpu_prec = 4 * precision;
    p.anisotropy = anisotropy;
    p.t_boundary = claim;
    if (as_jit)
        load_jit_links(links, &p);
    else
        loadGaugeQuda(links, &p);
    EACH (d, 4)
        free(links[d]);
    free(one);
}

static QudaInvertParam parameters(QudaDslashType type)
{
    QudaInvertParam p = newQudaInvertParam();
    p.dslash_type = type;
    p.mass_normalization = QUDA_KAPPA_NORMALIZATION;
    p.kappa = 0.5;
    p.clover_coeff = 1;
    p.cpu_prec = p.clover_cpu_prec = 4 * precision;
    p.dirac_order = QUDA_DIRAC_ORDER;
    p.gamma_basis = QUDA_DEGRAND_ROSSI_GAMMA_BASIS;
    p.solution_type = QUDA_MATPC_SOLUTION;
    p.matpc_type = QUDA_MATPC_ODD_ODD_ASYMMETRIC;
    p.tol = tolerance;
    p.maxiter = 1000;
    return p;
}

/* The term's columns are what the clover and Wilson operators differ by. `fault` is added to one element. */
static QudaInvertParam load_term(double fault)
{
    const quarkd_action with = action_of(QUARKD_CLOVER), without = action_of(QUARKD_WILSON);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    double(*term)[2][36] = calloc(l.sites, sizeof *term);
    EACH (component, 12) {
        const int half = component / 6, column = component % 6;
        for (size_t i = 0; i < spinor_numbers(&l); i++)
            b[i] = i % 12 == (size_t)component;
        reference_apply(&l, &with, &o, x, b);
        reference_apply(&l, &without, &o, y, b);
        for (size_t site = 0; site < l.sites; site++) {
            const size_t first = 12 * site + 6 * (size_t)half;
            double *block = term[site][half], *next = block + 6 + (size_t)(column * (11 - column));
            block[column] = mass + 1 + 3 / xi + creal(x[first + column] - y[first + column]);
            for (int row = column + 1; row < 6; row++, next += 2)
                memcpy(next, &(number){x[first + row] - y[first + row]}, sizeof(number));
        }
    }
    term[l.sites - 1][1][20] += fault;
    void *own = to_host(term, 72, NULL, 0);
    QudaInvertParam p = parameters(QUDA_CLOVER_WILSON_DSLASH);
    if (as_jit)
        load_jit_term(own, &p);
    else
        loadCloverQuda(own, own, &p);
    free(own);
    free(term);
    return p;
}

/* Gives the host's array: the odd sites of each slice, or all sites. */
static void *on_host(const QudaInvertParam *p, const number *whole)
{
    const size_t half = 48 * local_sites * (size_t)precision,
                 skipped = p->solution_type == QUDA_MAT_SOLUTION ? 0 : half;
    char *array = calloc(2 * (size_t)l.slices, half);
    for (size_t s = 0; s < (size_t)l.slices; s++) {
        char *own = to_host(whole + 12 * s * l.sites, 24, NULL, 0);
        memcpy(array + s * half, own + skipped, 2 * half - skipped);
        free(own);
    }
    return array;
}

static void *source(const QudaInvertParam *p, int seed)
{
    spinor_fill(&l, b, seed);
    if (p->solution_type != QUDA_MAT_SOLUTION)
        spinor_keep(&l, b, QUARKD_ODD_SITES);
    return on_host(p, b);
}

/* Checks a solution of `scale` times the action's system, plus `shift`, for the source of this seed. */
static void check(const QudaInvertParam *p, const quarkd_action *a, double scale, double shift, int seed, char *array)
{
    const size_t half = 48 * local_sites * (size_t)precision,
                 skipped = p->solution_type == QUDA_MAT_SOLUTION ? 0 : half;
    char *own = calloc(2, half);
    for (size_t s = 0; s < (size_t)l.slices; s++) {
        memcpy(own + skipped, array + s * half, 2 * half - skipped);
        from_host(own, 24, x + 12 * s * l.sites, 0);
    }
    free(own);
    free(source(p, seed));
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = p->solution_type == QUDA_MATPCDAG_MATPC_SOLUTION ? QUARKD_NORMAL
               : p->dagger                                      ? QUARKD_M_DAGGER
                                                                : QUARKD_M;
    o.sites = skipped ? QUARKD_ODD_SITES : QUARKD_ALL_SITES;
    o.schur = p->matpc_type == QUDA_MATPC_ODD_ODD ? QUARKD_SYMMETRIC : QUARKD_ASYMMETRIC;
    reference_apply(&l, a, &o, y, x);
    for (size_t i = 0; i < spinor_numbers(&l); i++)
        y[i] = scale * y[i] + shift * x[i];
    AT_MOST(spinor_distance(&l, y, b), allowed);
}

static void invert_and_check(QudaInvertParam *p, const quarkd_action *a, double scale)
{
    void *array = source(p, 1);
    invertQuda(array, array, p);
    check(p, a, scale, 0, 1, array);
    AT_MOST(p->true_res[0], tolerance);
    assert_true(p->true_res[0] > 0 && p->iter < p->maxiter);
    free(array);
}

static void the_hosts_term_gives_the_mass_and_both_couplings(void **state)
{
    const quarkd_action a = action_of(QUARKD_CLOVER);
    EACH (i, 7) {
        load_links(i == 6 ? 0 : 0.5, i, xi, i == 5 ? QUDA_PERIODIC_T : QUDA_ANTI_PERIODIC_T);
        QudaInvertParam p = load_term(0);
        p.solution_type = i < 5 ? QUDA_MAT_SOLUTION + (i + 1) / 2 : QUDA_MATPC_SOLUTION;
        p.matpc_type = i % 2 ? QUDA_MATPC_ODD_ODD : QUDA_MATPC_ODD_ODD_ASYMMETRIC;
        p.dagger = i == 5;
        invert_and_check(&p, &a, 1);
    }
}

/* The links are sent while the host makes its term, and the first are dropped meanwhile. */
static void on_a_large_lattice(void **state)
{
    const quarkd_action a = action_of(QUARKD_CLOVER);
    EACH (seed, 2)
        load_links(0.5, seed, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = load_term(0);
    invert_and_check(&p, &a, 1);
}

static void many_sources_each_start_from_their_guess(void **state)
{
    const quarkd_action a = action_of(QUARKD_CLOVER);
    load_links(0.5, 1, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = load_term(0);
    void *sources[MANY], *solutions[MANY];
    EACH (i, MANY) {
        sources[i] = source(&p, i);
        solutions[i] = source(&p, MANY);
    }
    p.num_src = MANY;
    invertMultiSrcQuda(solutions, sources, &p);
    const int without_guesses = p.iter;
    p.use_init_guess = QUDA_USE_INIT_GUESS_YES;
    invertMultiSrcQuda(solutions, sources, &p);
    assert_true(2 * p.iter < without_guesses);
    EACH (i, MANY) {
        check(&p, &a, 1, 0, i, solutions[i]);
        assert_true(p.true_res[i] > 0 && p.true_res[i] <= tolerance);
        free(sources[i]), free(solutions[i]);
    }
}

/* The host divides the symmetric complement by 2 kappa too, which makes it the asymmetric one. */
static void shifts_add_to_a_wilson_operator_in_the_mass_normalisation(void **state)
{
    const quarkd_action a = action_of(QUARKD_WILSON);
    const double diagonal = mass + 1 + 3 / xi;
    load_links(0.5, 1, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = parameters(QUDA_WILSON_DSLASH);
    p.kappa = 1 / (2 * diagonal);
    p.mass_normalization = QUDA_ASYMMETRIC_MASS_NORMALIZATION;
    p.matpc_type = QUDA_MATPC_ODD_ODD;
    invert_and_check(&p, &a, diagonal);
    p.solution_type = QUDA_MATPCDAG_MATPC_SOLUTION;
    void *arrays[] = {source(&p, 1), source(&p, 1)};
    p.num_offset = 2;
    EACH (i, 2) {
        p.offset[i] = 0.1 + i;
        p.tol_offset[i] = tolerance;
    }
    invertMultiShiftQuda(arrays, arrays[0], &p);
    EACH (i, 2) {
        check(&p, &a, diagonal * diagonal, p.offset[i], 1, arrays[i]);
        free(arrays[i]);
    }
}

/* Beyond the critical mass, BiCGStab wanders where CG has no trouble. */
static void a_limit_that_suits_cg_is_enough(void **state)
{
    quarkd_action a = action_of(QUARKD_WILSON);
    a.mass = -0.9;
    load_links(0.02, 1, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = parameters(QUDA_WILSON_DSLASH);
    p.kappa = 1 / (2 * (a.mass + 1 + 3 / xi));
    p.inv_type = QUDA_BICGSTAB_INVERTER;
    p.maxiter = 50;
    void *array = source(&p, 1);
    invertQuda(array, array, &p);
    free(array);
    assert_int_equal(p.iter, p.maxiter);
    p.inv_type = QUDA_CG_INVERTER;
    invert_and_check(&p, &a, 2 * p.kappa);
}

static QudaInvertParam wall(int ls, quarkd_action *a)
{
    *a = action_of(QUARKD_MOBIUS);
    load_links(0.5, 1, 1, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = parameters(QUDA_MOBIUS_DWF_DSLASH);
    p.mass = a->mass = 0.5;
    p.m5 = -(a->m5 = 1.4);
    p.Ls = a->ls = l.slices = ls;
    EACH (s, ls) {
        p.b_5[s] = a->b5 = 1.25;
        p.c_5[s] = a->c5 = 0.25;
    }
    return p;
}

static void mobius_walls_of_two_lengths_are_solved(void **state)
{
    for (int ls = 2; ls <= SLICES; ls += 2) {
        quarkd_action a;
        QudaInvertParam p = wall(ls, &a);
        invert_and_check(&p, &a, 1 / (a.b5 * (4 - a.m5) + 1));
    }
}

static void on_the_device(void **state)
{
    const quarkd_action a = action_of(QUARKD_CLOVER);
    as_jit = true;
    open_context();
    initCommsGridQuda(4, grid, NULL, NULL);
    initQudaDevice(0);
    initQudaMemory();
    load_links(0.5, 1, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = load_term(0);
    p.num_offset = 1;
    p.offset[0] = 0.25;
    p.tol_offset[0] = tolerance;
    for (p.solution_type = QUDA_MAT_SOLUTION; p.solution_type <= QUDA_MATPCDAG_MATPC_SOLUTION; p.solution_type++) {
        const bool shifted = p.solution_type == QUDA_MATPCDAG_MATPC_SOLUTION;
        void *plain = source(&p, 1), *in = move_spinor(&p, NULL, plain, true),
             *out = move_spinor(&p, NULL, plain, true);
        p.use_init_guess = QUDA_USE_INIT_GUESS_NO;
        if (shifted) {
            invertMultiShiftQuda(&out, in, &p);
        } else {
            invertQuda(out, in, &p);
            const int without_guess = p.iter;
            p.use_init_guess = QUDA_USE_INIT_GUESS_YES;
            invertQuda(out, in, &p);
            assert_true(2 * p.iter < without_guess);
        }
        move_spinor(&p, out, plain, false);
        check(&p, &a, 1, shifted ? p.offset[0] : 0, 1, plain);
        device_free(in), device_free(out), free(plain);
    }
}

/* ---- These end the job ---- */

static void wrong_on_one_site(void **state)
{
    load_links(0.5, 1, xi, QUDA_ANTI_PERIODIC_T);
    load_term(1e-9);
}

static void term_of_other_links(void **state)
{
    load_links(0.5, 1, xi, QUDA_ANTI_PERIODIC_T);
    QudaInvertParam p = load_term(0);
    load_links(0.5, 2, xi, QUDA_ANTI_PERIODIC_T);
    invertQuda(x, b, &p);
}

static void uneven_wall(void **state)
{
    quarkd_action a;
    QudaInvertParam p = wall(SLICES, &a);
    p.c_5[SLICES - 1] += 0.1 * I;
    invertQuda(x, b, &p);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest usual[] = {
        cmocka_unit_test(the_hosts_term_gives_the_mass_and_both_couplings),
        cmocka_unit_test(many_sources_each_start_from_their_guess),
        cmocka_unit_test(shifts_add_to_a_wilson_operator_in_the_mass_normalisation),
        cmocka_unit_test(a_limit_that_suits_cg_is_enough),
        cmocka_unit_test(mobius_walls_of_two_lengths_are_solved),
    };
    const struct CMUnitTest watched[] = {cmocka_unit_test(wrong_on_one_site), cmocka_unit_test(term_of_other_links),
                                         cmocka_unit_test(uneven_wall), cmocka_unit_test(on_the_device),
                                         cmocka_unit_test(on_a_large_lattice)};
    if (argc != 4)
        return 2;
    memcpy(dims, strstr(argv[3], "large") ? (int[]){12, 8, 8, 12} : (int[]){4, 2, 4, 4}, sizeof dims);
    host_start(&argc, &argv);
    initQuda(-1);
    cmocka_set_test_filter(argv[3]);
    const int failures = strchr(argv[3], '*') ? cmocka_run_group_tests(usual, set_up, NULL)
                                              : cmocka_run_group_tests(watched, set_up, NULL);
    endQuda();
    host_stop();
    return failures != 0;
}
