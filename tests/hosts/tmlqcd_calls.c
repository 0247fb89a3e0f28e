/* A job that calls as tmLQCD does, and checks the answers. Usage: tmlqcd-calls 2 XYZT_RANKS 'PATTERN*' */
#include "base/lapack.h"
#include "host.h"

#include <stdlib.h>
#include <string.h>

static const double kappa = 0.12, mu = 0.1, rho = 0.3, csw = 1.2;

static quarkd_session *session;
static lattice l;
static QudaGaugeParam gauge;
static void *links[4];
static number *b, *x, *y, *z;

static void load_links(void)
{
    su3 *one = calloc(l.sites, sizeof *one);
    EACH (d, 4) {
        for (size_t site = 0; site < l.sites; site++)
            one[site] = l.links[site][d];
        links[d] = to_host(one, 18, links[d], 0);
    }
    free(one);
    freeGaugeQuda();
    loadGaugeQuda(links, &gauge);
}

static void multiply_row(su3 *u, int row, number factor)
{
    EACH (column, 3)
        u->e[row][column] *= factor;
}

/* Each link in time has a share of the boundary's phase. */
static int set_up(void **state)
{
    l = lattice_random(dims, 0.5, 1);
    for (size_t i = 0; i < 3 * l.sites; i++)
        multiply_row(&l.links[i / 3][3], (int)(i % 3), cexp(I * M_PI / dims[3]));
    b = calloc(96 * l.sites, sizeof *b);
    x = b + 24 * l.sites;
    y = x + 24 * l.sites;
    z = y + 24 * l.sites;
    gauge = newQudaGaugeParam();
    EACH (d, 4)
        gauge.X[d] = dims[d] / grid[d];
    gauge.gauge_order = QUDA_QDP_GAUGE_ORDER;
    gauge.cpu_prec = QUDA_DOUBLE_PRECISION;
    gauge.overwrite_mom = true;
    load_links();
    return quarkd_connect(NULL, &session, &err);
}

/* The twists are stale where the action has none. */
static QudaInvertParam parameters(QudaDslashType type, bool doublet, quarkd_action *action)
{
    const bool clover = type == QUDA_CLOVER_WILSON_DSLASH || type == QUDA_TWISTED_CLOVER_DSLASH;
    const bool twisted = type >= QUDA_TWISTED_MASS_DSLASH;
    QudaInvertParam p = newQudaInvertParam();
    p.dslash_type = type;
    p.twist_flavor = doublet ? QUDA_TWIST_NONDEG_DOUBLET : QUDA_TWIST_SINGLET;
    p.mass_normalization = QUDA_KAPPA_NORMALIZATION;
    p.kappa = kappa;
    p.mu = mu;
    p.epsilon = 0.07;
    p.evmax = 2;
    p.clover_coeff = kappa * csw;
    p.cpu_prec = QUDA_DOUBLE_PRECISION;
    p.dirac_order = QUDA_DIRAC_ORDER;
    p.gamma_basis = QUDA_DEGRAND_ROSSI_GAMMA_BASIS;
    p.solution_type = QUDA_MATPCDAG_MATPC_SOLUTION;
    p.matpc_type = QUDA_MATPC_ODD_ODD_ASYMMETRIC;
    p.dagger = QUDA_DAG_YES;
    p.tol = 1e-13;
    p.maxiter = 1000;
    if (clover)
        loadCloverQuda(NULL, NULL, &p);
    *action = (quarkd_action)QUARKD_ACTION_INIT;
    action->kind = twisted  ? (clover ? QUARKD_TWISTED_CLOVER : QUARKD_TWISTED_MASS)
                   : clover ? QUARKD_CLOVER
                            : QUARKD_WILSON;
    action->mass = 1 / (2 * kappa) - 4;
    action->csw = clover ? csw : NAN;
    action->mu = twisted ? mu : NAN;
    action->doublet = doublet;
    action->epsilon = doublet ? p.epsilon : 0;
    action->boundary[3] = 1;
    l.slices = 1 + doublet;
    spinor_fill(&l, b, 1);
    return p;
}

/* Converts a whole spinor to the host's array, or back. That has both parities or else the odd one, and flavours within
 * each. */
static void convert(const QudaInvertParam *p, number *whole, number *array, bool inward)
{
    const size_t half = 6 * local_sites, first = p->solution_type != QUDA_MAT_SOLUTION;
    const bool chiral = p->gamma_basis == QUDA_CHIRAL_GAMMA_BASIS;
    for (size_t flavour = 0; flavour < (size_t)l.slices; flavour++, whole += 12 * l.sites) {
        number *own = to_host(inward ? whole : NULL, 24, NULL, 0);
        for (size_t i = first * half; i < 2 * half; i++) {
            const size_t spin = i / 3 % 4, in_half = i % half + (chiral ? 9 - 6 * spin : 0);
            number *theirs = array + ((i / half - first) * (size_t)l.slices + flavour) * half + in_half;
            *(inward ? theirs : own + i) = (chiral && spin % 3 == 0 ? -1 : 1) * *(inward ? own + i : theirs);
        }
        if (!inward)
            from_host(own, 24, whole, 0);
        free(own);
    }
}

static number *on_host(const QudaInvertParam *p, number *whole)
{
    number *array = calloc(24 * local_sites, sizeof *array);
    convert(p, whole, array, true);
    return array;
}

/* It solves b into x, in one array. */
static void invert(QudaInvertParam *p)
{
    number *array = on_host(p, b);
    invertQuda(array, array, p);
    convert(p, x, array, false);
    free(array);
}

static double g5_at(size_t i)
{
    return i / 6 % 2 ? -1 : 1;
}

/* Applies the host's M or S, or its adjoint. */
static void apply(const QudaInvertParam *p, const quarkd_action *action, bool dagger, number *out, const number *in)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = dagger ? QUARKD_M_DAGGER : QUARKD_M;
    o.sites = p->solution_type == QUDA_MAT_SOLUTION ? QUARKD_ALL_SITES : QUARKD_ODD_SITES;
    o.schur = QUARKD_ASYMMETRIC;
    reference_apply(&l, action, &o, out, in);
    for (size_t i = 0; i < spinor_numbers(&l); i++)
        out[i] = 2 * kappa * (out[i] + (dagger ? -I : I) * p->tm_rho * g5_at(i) * in[i]);
}

static void whole_systems_meet_an_absolute_residual_in_the_chiral_basis(void **state)
{
    EACH (i, 6) {
        quarkd_action action;
        QudaInvertParam p = parameters(QUDA_WILSON_DSLASH + (i < 4 ? i : i - 2), i >= 4, &action);
        p.solution_type = QUDA_MAT_SOLUTION;
        p.dagger = i == 3;
        p.gamma_basis = QUDA_CHIRAL_GAMMA_BASIS;
        p.residual_type = QUDA_L2_ABSOLUTE_RESIDUAL;
        p.tol = 1e-8;
        invert(&p);
        apply(&p, &action, p.dagger, y, x);
        AT_MOST(spinor_distance(&l, y, b) * sqrt(creal(spinor_inner(&l, b, b))), 1.001e-8);
        assert_true(p.iter > 0 && p.iter < p.maxiter && p.secs > 0);
    }
}

/* Plain Lanczos on the host's S S^+ finds the ends of the spectrum, though not how many copies they have. */
static double end_of_spectrum(const QudaInvertParam *p, const quarkd_action *action, bool highest)
{
    enum { STEPS = 150 };
    static double t[STEPS][STEPS], values[STEPS];
    memset(t, 0, sizeof t);
    spinor_fill(&l, x, 2);
    spinor_keep(&l, x, QUARKD_ODD_SITES);
    memset(b, 0, spinor_numbers(&l) * sizeof *b);
    EACH (step, STEPS) {
        const double beta = sqrt(creal(spinor_inner(&l, x, x)));
        apply(p, action, true, y, x);
        apply(p, action, false, z, y);
        t[step][step] = creal(spinor_inner(&l, y, y)) / (beta * beta);
        if (step)
            t[step][step - 1] = beta;
        for (size_t i = 0; i < spinor_numbers(&l); i++) {
            const number next = (z[i] - t[step][step] * x[i]) / beta - beta * b[i];
            b[i] = x[i] / beta;
            x[i] = next;
        }
    }
    assert_true(symmetric_eigenpairs(STEPS, t[0], values));
    return values[highest ? STEPS - 1 : 0];
}

static void eigenvalues_are_the_ends_of_the_spectrum(void **state)
{
    EACH (doublet, 2) {
        quarkd_action action;
        QudaInvertParam p = parameters(QUDA_TWISTED_CLOVER_DSLASH, doublet, &action);
        QudaEigParam how = newQudaEigParam();
        how.invert_param = &p;
        how.use_pc = how.use_norm_op = QUDA_BOOLEAN_TRUE;
        how.n_conv = 1;
        how.tol = 1e-7;
        EACH (highest, 2) {
            number value;
            how.spectrum = highest ? QUDA_SPECTRUM_LR_EIG : QUDA_SPECTRUM_SR_EIG;
            eigensolveQuda(NULL, &value, &how);
            AT_MOST(cabs(value - end_of_spectrum(&p, &action, highest)), 1e-9);
        }
    }
}

static void shifted_solves_are_of_s_times_its_adjoint(void **state)
{
    EACH (doublet, 2) {
        quarkd_action action;
        QudaInvertParam p = parameters(QUDA_TWISTED_CLOVER_DSLASH, doublet, &action);
        p.tm_rho = doublet ? 0 : rho;
        spinor_keep(&l, b, QUARKD_ODD_SITES);
        void *source = on_host(&p, b), *solutions[] = {on_host(&p, b), on_host(&p, b)};
        p.num_offset = 2;
        EACH (i, 2) {
            p.offset[i] = 0.5 - 0.4 * i;
            p.tol_offset[i] = 1e-10;
        }
        invertMultiShiftQuda(solutions, source, &p);
        EACH (i, 2) {
            convert(&p, x, solutions[i], false);
            apply(&p, &action, true, y, x);
            apply(&p, &action, false, z, y);
            for (size_t k = 0; k < spinor_numbers(&l); k++)
                z[k] += p.offset[i] * x[k];
            AT_MOST(spinor_distance(&l, z, b), 1.001e-10);
            free(solutions[i]);
        }
        free(source);
    }
}

static void multigrid_is_not_bound_by_the_limit_and_other_solves_report_it(void **state)
{
    quarkd_action action;
    QudaInvertParam p = parameters(QUDA_TWISTED_CLOVER_DSLASH, false, &action);
    p.solution_type = QUDA_MATPC_SOLUTION;
    p.dagger = QUDA_DAG_NO;
    p.tm_rho = rho;
    p.maxiter = 4;
    invert(&p);
    assert_int_equal(p.iter, p.maxiter);
    p.inv_type_precondition = QUDA_MG_INVERTER;
    invert(&p);
    assert_true(2 * p.iter < p.maxiter);
    spinor_keep(&l, b, QUARKD_ODD_SITES);
    apply(&p, &action, false, y, x);
    AT_MOST(spinor_distance(&l, y, b), 1e-12);
}

/* ---- Forces, along P = diag(i, -i, 0) on the link in z at the last site ---- */

static void turn_link(double angle)
{
    multiply_row(&l.links[l.sites - 1][2], 0, cexp(I * angle));
    multiply_row(&l.links[l.sites - 1][2], 1, cexp(-I * angle));
    load_links();
}

typedef struct {
    void *directions[4];
} force_arrays;

static force_arrays new_force(void)
{
    force_arrays f;
    EACH (d, 4)
        f.directions[d] = to_host(NULL, 10, NULL, 0);
    return f;
}

/* Gives -tr(F P) / 2, and frees F. */
static double slope_of(force_arrays f)
{
    double(*whole)[10] = calloc(l.sites, sizeof *whole);
    from_host(f.directions[2], 10, whole, 0);
    const double slope = (whole[l.sites - 1][6] - whole[l.sites - 1][7]) / 2;
    EACH (d, 4)
        free(f.directions[d]);
    free(whole);
    return slope;
}

static void check_slope(double slope, double (*value)(void *), void *context)
{
    const double h = 1e-3;
    turn_link(h);
    const double after = value(context);
    turn_link(-2 * h);
    const double before = value(context);
    turn_link(h);
    AT_MOST(fabs((after - before) / (2 * h) / slope - 1), 1e-5);
}

static double plaquette_action(void *context)
{
    double plaquette, trace;
    quarkd_links_observe(dims, (double *)l.links, &plaquette, &trace);
    return 18 * (double)l.sites * (1 - plaquette);
}

static force_arrays plaquette_force(double first_coefficient)
{
    int steps[4][6][3], *lists[4][6], **paths[4], lengths[6];
    double coefficients[6];
    EACH (i, 24) {
        const int d = i / 6, other = (d + 1 + i % 3) % 4, aside = i % 6 < 3 ? other : 7 - other;
        memcpy(lists[d][i % 6] = steps[d][i % 6], (int[]){aside, 7 - d, 7 - aside}, sizeof steps[0][0]);
        paths[d] = lists[d];
        lengths[i % 6] = 3;
        coefficients[i % 6] = i % 6 ? 1 : first_coefficient;
    }
    force_arrays f = new_force();
    computeGaugeForceQuda(f.directions, links, paths, lengths, coefficients, 6, 3, -2, &gauge);
    return f;
}

static void the_gauge_force_is_that_of_the_paths(void **state)
{
    check_slope(slope_of(plaquette_force(1)), plaquette_action, NULL);
}

typedef struct {
    QudaInvertParam p;
    quarkd_action action;
    number *fixed_x, *x0; /* The second is NULL unless it is a ratio. */
} monomial;

static double quark_action(void *context)
{
    monomial *m = context;
    invert(&m->p);
    const double solved = creal(spinor_inner(&l, b, x)) / (m->action.doublet ? m->p.evmax : 1);
    if (m->x0) {
        apply(&m->p, &m->action, false, y, m->x0);
        return solved - 2 * creal(spinor_inner(&l, m->fixed_x, y));
    }
    quarkd_gauge *u;
    double logarithms[2];
    OK(quarkd_gauge_upload(session, dims, (double *)l.links, &u, &err));
    OK(quarkd_site_determinant(u, &m->action, logarithms, &err));
    quarkd_gauge_destroy(u);
    return solved - (m->action.doublet ? 1 : 2) * logarithms[0];
}

static void the_clover_force_is_that_of_a_determinant_a_ratio_or_a_doublet(void **state)
{
    EACH (i, 3) {
        monomial m = {.fixed_x = calloc(24 * l.sites, sizeof *x), i == 1 ? z : NULL};
        m.p = parameters(QUDA_TWISTED_CLOVER_DSLASH, i == 2, &m.action);
        m.p.tm_rho = i == 2 ? 0 : rho;
        spinor_fill(&l, z, 2);
        spinor_keep(&l, z, QUARKD_ODD_SITES);
        invert(&m.p);
        for (size_t k = 0; k < spinor_numbers(&l); k++)
            y[k] = g5_at(k) * (m.fixed_x[k] = x[k]);
        void *given = on_host(&m.p, y), *second = on_host(&m.p, z);
        force_arrays f = new_force();
        computeTMCloverForceQuda(f.directions, &given, &second, &(double){4 * kappa * kappa}, 1, &gauge, &m.p, i == 1);
        check_slope(slope_of(f), quark_action, &m);
        free(given), free(second), free(m.fixed_x);
    }
}

static void the_flow_is_measured_at_each_interval(void **state)
{
    QudaGaugeSmearParam flow = {QUDA_GAUGE_SMEAR_WILSON_FLOW, 4, 2, 0.02};
    QudaGaugeObservableParam got[3];
    performWFlowQuda(&flow, got);
    quarkd_transform how = quarkd_transform_of(QUARKD_WILSON_FLOW);
    quarkd_gauge *u, *flowed;
    double wanted[5][3];
    how.steps = 4;
    how.parameters[0] = 0.02;
    OK(quarkd_gauge_upload(session, dims, (double *)l.links, &u, &err));
    OK(quarkd_gauge_transform(u, &how, wanted[0], &flowed, &err));
    AT_MOST(fabs(got[0].plaquette[0] - quarkd_gauge_plaquette(u)), 1e-13);
    AT_MOST(fabs(got[2].plaquette[0] - quarkd_gauge_plaquette(flowed)), 1e-13);
    AT_MOST(fabs(got[1].energy[0] - wanted[2][1]) + fabs(got[1].qcharge - wanted[2][2]), 1e-12);
}

/* ---- These end the job, or its daemon ---- */

static void unserved_member(void **state)
{
    quarkd_action action;
    QudaInvertParam p = parameters(QUDA_CLOVER_WILSON_DSLASH, false, &action);
    p.clover_rho = 0.25;
    invert(&p);
}

static void paths_without_an_action(void **state)
{
    slope_of(plaquette_force(2));
}

static void restart_between_calls(void **state)
{
    shifted_solves_are_of_s_times_its_adjoint(state);
    EACH (d, 4)
        memset(links[d], 0, local_sites * sizeof(su3));
    host_barrier();
    if (!rank)
        assert_int_equal(system(getenv("RESTART")), 0); /* NOLINT(cert-env33-c) */
    host_barrier();
    shifted_solves_are_of_s_times_its_adjoint(state);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest usual[] = {
        cmocka_unit_test(whole_systems_meet_an_absolute_residual_in_the_chiral_basis),
        cmocka_unit_test(eigenvalues_are_the_ends_of_the_spectrum),
        cmocka_unit_test(shifted_solves_are_of_s_times_its_adjoint),
        cmocka_unit_test(multigrid_is_not_bound_by_the_limit_and_other_solves_report_it),
        cmocka_unit_test(the_gauge_force_is_that_of_the_paths),
        cmocka_unit_test(the_clover_force_is_that_of_a_determinant_a_ratio_or_a_doublet),
        cmocka_unit_test(the_flow_is_measured_at_each_interval),
    };
    const struct CMUnitTest watched[] = {cmocka_unit_test(unserved_member), cmocka_unit_test(paths_without_an_action),
                                         cmocka_unit_test(restart_between_calls)};
    if (argc != 4)
        return 2;
    memcpy(dims, (int[]){4, 2, 4, 8}, sizeof dims);
    host_start(&argc, &argv);
    if (!getenv("WITHOUT_GRID"))
        initCommsGridQuda(4, grid, host_world_rank, NULL);
    initQuda(-1);
    cmocka_set_test_filter(argv[3]);
    const int failures = strchr(argv[3], '*') ? cmocka_run_group_tests(usual, set_up, NULL)
                                              : cmocka_run_group_tests(watched, set_up, NULL);
    quarkd_disconnect(session);
    endQuda();
    host_stop();
    return failures != 0;
}
