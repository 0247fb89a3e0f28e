/* A job that calls as MILC does, and checks the answers. Usage: milc-calls PRECISION XYZT_RANKS 'PATTERN*' */
#include "host.h"

#include <stdlib.h>
#include <string.h>

enum { VECTOR = 6, LINKS = 72, MOMENTA = 40, SITE_BYTES = 1000, LINKS_AT = 16, MOMENTA_AT = 640 };

static const double fat7[6] = {1.0 / 8, 0, -1.0 / 16, 1.0 / 64, -1.0 / 384, 0};
static const double second_level[6] = {1, -1.0 / 24, -1.0 / 16, 1.0 / 64, -1.0 / 384, -1.0 / 8};

static quarkd_session *session;
static quarkd_action hisq;
static lattice l;
static double rounding, target;
static void *u, *fat, *lng;
static number *b, *x, *y;

static void *phased_to_host(su3 (*links)[4], int length, void *block, size_t stride)
{
    void *phased = with_phases(&l, links, length);
    block = to_host(phased, LINKS, block, stride);
    free(phased);
    return block;
}

static double phased_distance(const void *block, su3 (*links)[4], int length, size_t stride)
{
    void *phased = with_phases(&l, links, length);
    const double distance = host_distance(block, LINKS, phased, stride);
    free(phased);
    return distance;
}

static void write_fat_and_long(void)
{
    fat = phased_to_host(l.fat_and_long, 1, fat, 0);
    lng = phased_to_host(l.fat_and_long + l.sites, 3, lng, 0);
}

static int set_up(void **state)
{
    hisq = plain_action(QUARKD_HISQ, 0.1);
    l = lattice_for(&hisq, dims, 1, 1);
    rounding = precision == 1 ? 3e-6 : 1e-12;
    target = precision == 1 ? 1e-5 : 1e-10;
    u = phased_to_host(l.links, 1, NULL, 0);
    write_fat_and_long();
    b = calloc(36 * l.sites, sizeof *b);
    x = b + 12 * l.sites;
    y = x + 12 * l.sites;
    spinor_fill(&l, b, 1);
    return quarkd_connect(NULL, &session, &err);
}

/* ---- Links and solves ---- */

static void links_are_fattened_and_unitarised(void **state)
{
    void *v = to_host(NULL, LINKS, NULL, 0), *w = to_host(NULL, LINKS, NULL, 0), *out = to_host(NULL, LINKS, NULL, 0);
    quarkd_action one_level = plain_action(QUARKD_ASQTAD, 0);
    one_level.paths = (double[6]){1.0 / 8, 1.0 / 16, 1.0 / 64, 1.0 / 384};
    su3(*wanted)[4] = reference_fatten(&l, &one_level);
    qudaLoadKSLink(precision, (QudaFatLinkArgs_t){0}, fat7, u, out, NULL);
    AT_MOST(phased_distance(out, wanted, 1, 0), rounding);
    qudaLoadUnitarizedLink(precision, (QudaFatLinkArgs_t){1}, fat7, u, v, w);
    AT_MOST(phased_distance(v, wanted, 1, 0), rounding);
    for (size_t i = 0; i < 4 * l.sites; i++)
        wanted[i / 4][i % 4] = reference_projection(wanted[i / 4][i % 4]);
    AT_MOST(phased_distance(w, wanted, 1, 0), rounding);
    qudaLoadKSLink(precision, (QudaFatLinkArgs_t){0}, second_level, w, v, out);
    AT_MOST(phased_distance(v, l.fat_and_long, 1, 0), rounding);
    AT_MOST(phased_distance(out, l.fat_and_long + l.sites, 3, 0), rounding);
    qudaFreePinned(v), qudaFreePinned(w), qudaFreePinned(out), free(wanted);
}

static QudaInvertArgs_t on_parity(QudaParity parity)
{
    QudaInvertArgs_t args;
    memset(&args, 0xff, sizeof args);
    args.evenodd = parity;
    args.max_iter = 2000;
    return args;
}

static double residual_of(const void *solution, QudaParity parity, double offset, double *fermilab)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    const quarkd_action massless = plain_action(QUARKD_HISQ, 0);
    o.matrix = QUARKD_NORMAL;
    o.sites = parity == QUDA_EVEN_PARITY ? QUARKD_EVEN_SITES : QUARKD_ODD_SITES;
    o.shift = offset;
    from_host(solution, VECTOR, x, 0);
    spinor_keep(&l, x, o.sites);
    return reference_residual(&l, &massless, &o, x, b, fermilab);
}

/* Returns the iterations. */
static int invert(QudaParity parity, void *solution, int iterations)
{
    void *source = to_host(b, VECTOR, NULL, 0);
    double residual, fermilab;
    qudaInvert(precision, precision, 0.1, on_parity(parity), target, 0, fat, lng, source, solution, &residual,
               &fermilab, &iterations);
    AT_MOST(residual, target);
    AT_MOST(fabs(residual_of(solution, parity, 0.04, NULL) - residual), rounding);
    qudaFreePinned(source);
    return iterations;
}

static void solves_keep_to_their_parity_and_take_the_guess(void **state)
{
    void *solution = to_host(NULL, VECTOR, NULL, 0);
    const int first = invert(QUDA_EVEN_PARITY, solution, -1);
    assert_true(first > 20 && invert(QUDA_ODD_PARITY, solution, 0) > 20);
    assert_true(invert(QUDA_EVEN_PARITY, solution, 0) < first / 4);
    qudaFreePinned(solution);
}

static void many_sources_meet_the_fermilab_residual(void **state)
{
    enum { SOURCES = 23 };
    void *sources[SOURCES], *solutions[SOURCES];
    EACH (i, SOURCES) {
        spinor_fill(&l, b, 1 + (uint64_t)i);
        sources[i] = to_host(b, VECTOR, NULL, 0);
        solutions[i] = to_host(NULL, VECTOR, NULL, 0);
    }
    double residual, fermilab, each, largest = 0;
    int iterations = -1;
    qudaInvertMsrc(precision, 1, 0.5, on_parity(QUDA_ODD_PARITY), 0.1, 1e-4, fat, lng, sources, solutions, &residual,
                   &fermilab, &iterations, SOURCES);
    EACH (i, SOURCES) {
        spinor_fill(&l, b, 1 + (uint64_t)i);
        AT_MOST(residual_of(solutions[i], QUDA_ODD_PARITY, 1, &each), residual + rounding);
        largest = fmax(largest, each);
        qudaFreePinned(sources[i]), qudaFreePinned(solutions[i]);
    }
    AT_MOST(fermilab, 1e-4);
    AT_MOST(fabs(largest - fermilab), rounding);
}

static void deflatable_solves_give_the_iterations_of_one(void **state)
{
    const QudaEigensolverArgs_t eigen = {.n_ev_deflate = 8};
    const QudaInvertArgs_t even = on_parity(QUDA_EVEN_PARITY);
    void *source = to_host(b, VECTOR, NULL, 0), *solutions[3];
    EACH (i, 3)
        solutions[i] = to_host(NULL, VECTOR, NULL, 0);
    double residual, fermilab;
    int alone = -1, together = 0;
    qudaInvertDeflatable(precision, precision, 0.1, even, eigen, target, 0, fat, lng, source, solutions[2], &residual,
                         &fermilab, &alone);
    qudaInvertMsrcDeflatable(precision, precision, 0.1, even, eigen, target, 0, fat, lng, (void *[]){source, source},
                             solutions, &residual, &fermilab, &together, 2);
    assert_in_range(together, alone * 3 / 4, alone * 5 / 4);
    EACH (i, 3) {
        AT_MOST(residual_of(solutions[i], QUDA_EVEN_PARITY, 0.04, NULL), target + rounding);
        qudaFreePinned(solutions[i]);
    }
    qudaFreePinned(source);
    qudaCleanUpDeflationSpace();
}

static void shifts_without_a_target_go_along(void **state)
{
    enum { SHIFTS = 34 };
    double offsets[SHIFTS], targets[SHIFTS] = {1e-3, target}, none[SHIFTS] = {0}, residuals[SHIFTS], fermilab[SHIFTS];
    void *source = to_host(b, VECTOR, NULL, 0), *solutions[SHIFTS];
    EACH (i, SHIFTS) {
        offsets[i] = 0.01 + 0.5 * i;
        memset(solutions[i] = to_host(NULL, VECTOR, NULL, 0), 0xff, local_sites * VECTOR * 4 * (size_t)precision);
    }
    int iterations = 0;
    qudaMultishiftInvert(precision, precision, SHIFTS, offsets, on_parity(QUDA_EVEN_PARITY), targets, none, fat, lng,
                         source, solutions, residuals, fermilab, &iterations);
    assert_true(iterations > 20);
    EACH (i, SHIFTS) {
        AT_MOST(residuals[i], i == 0 || i >= MAX_SHIFTS ? 1e-3 : i == 1 || i > 20 ? target : 1e-5);
        AT_MOST(fabs(residual_of(solutions[i], QUDA_EVEN_PARITY, offsets[i], NULL) - residuals[i]), rounding);
        qudaFreePinned(solutions[i]);
    }
    qudaFreePinned(source);
}

/* In place, as before a force. */
static void check_hop(int iterations)
{
    const quarkd_action massless = plain_action(QUARKD_HISQ, 0);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    reference_apply(&l, &massless, &o, y, b);
    for (size_t i = 0; i < 3 * l.sites; i++)
        y[i] = is_among(&l, i / 3, QUARKD_ODD_SITES) ? y[i] : b[i];
    void *field = to_host(b, VECTOR, NULL, 0);
    qudaDslash(precision, precision, on_parity(QUDA_ODD_PARITY), fat, lng, field, field, &iterations);
    AT_MOST(host_distance(field, VECTOR, y, 0), rounding);
    qudaFreePinned(field);
}

static void negate(su3 *m)
{
    EACH (i, 9)
        m->e[i / 3][i % 3] *= -1;
}

static void changed_links_are_noticed_and_others_are_not_sent(void **state)
{
    void *solution = to_host(NULL, VECTOR, NULL, 0);
    check_hop(-1);
    const uint64_t before = counter(session, "gauge_uploads");
    check_hop(-1);
    check_hop(0);
    invert(QUDA_EVEN_PARITY, solution, -1);
    assert_int_equal(counter(session, "gauge_uploads"), before);

    /* None is signalled: a plane, as in a twist, and then one link, before a solve and before a hop. */
    for (int step = 0; step < 6; step++) {
        host_barrier();
        for (size_t site = 0; site < l.sites; site++)
            if (step % 3 == 0 ? coordinate(&l, site, 2) == 5 : site == l.sites - 9)
                negate(&l.fat_and_long[step % 3 == 2 ? l.sites + site : site][2]);
        write_fat_and_long();
        if (step % 3 == 1)
            invert(QUDA_EVEN_PARITY, solution, 0);
        else
            check_hop(0);
    }
    qudaFreePinned(solution);
}

static void clover_is_in_the_kappa_normalisation(void **state)
{
    const double kappa = 0.11;
    quarkd_action a = plain_action(QUARKD_CLOVER, 1 / (2 * kappa) - 4);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    lattice w = lattice_for(&a, dims, 1, 2);
    a.boundary[3] = 1;
    spinor_fill(&w, b, 1);
    void *links = to_host(w.links, LINKS, NULL, 0), *source = to_host(b, 24, NULL, 0), *out = to_host(b, 24, NULL, 0);
    double residual, fermilab, heavy;
    int iterations = 0;
    qudaCloverInvert(precision, precision, kappa, kappa * a.csw, on_parity(-1), 0, target, links, NULL, NULL, source,
                     out, &residual, &fermilab, &iterations);
    from_host(out, 24, x, 0);
    for (size_t i = 0; i < 12 * w.sites; i++)
        x[i] *= 2 * kappa;
    AT_MOST(fabs(reference_residual(&w, &a, &o, x, b, &heavy) - residual), rounding);
    AT_MOST(fabs(2 * kappa * heavy - fermilab), rounding);
    AT_MOST(fermilab, target);
    qudaFreePinned(links), qudaFreePinned(source), qudaFreePinned(out), lattice_free(&w);
}

/* ---- Molecular dynamics, against the same steps through libquarkd ---- */

static QudaMILCSiteArg_t new_sites(void)
{
    char *sites = qudaAllocatePinned(local_sites * SITE_BYTES);
    phased_to_host(l.links, 1, sites + LINKS_AT, SITE_BYTES);
    return (QudaMILCSiteArg_t){sites, NULL, LINKS_AT, NULL, MOMENTA_AT, SITE_BYTES};
}

static void plaquettes_and_the_polyakov_loop_lose_the_phases(void **state)
{
    double wanted[3] = {0}, got[3];
    number loop = 0, got_loop;
    for (size_t site = 0; site < l.sites; site++) {
        size_t there = site;
        su3 m = step_from(&l, &there, 3, 1);
        EACH (t, dims[3] - 1)
            m = su3_mul(m, step_from(&l, &there, 3, 1));
        loop += (m.e[0][0] + m.e[1][1] + m.e[2][2]) / (double)l.sites;
        EACH (nu, 4)
            EACH (mu, nu) {
                m = step_from(&l, &there, mu, 1);
                EACH (k, 3)
                    m = su3_mul(m, step_from(&l, &there, k == 1 ? mu : nu, k ? -1 : 1));
                wanted[1 + (nu == 3)] += creal(m.e[0][0] + m.e[1][1] + m.e[2][2]) / (9 * (double)l.sites);
            }
    }
    wanted[0] = (wanted[1] + wanted[2]) / 2;
    QudaMILCSiteArg_t arg = new_sites();
    for (int phases_in = 1; phases_in >= 0; phases_in--) {
        qudaPlaquettePhased(precision, got, &arg, phases_in);
        qudaPolyakovLoopPhased(precision, (double *)&got_loop, 3, &arg, phases_in);
        EACH (i, 3)
            AT_MOST(fabs(got[i] - wanted[i]), rounding);
        AT_MOST(cabs(got_loop - loop), rounding);
        to_host(l.links, LINKS, (char *)arg.site + LINKS_AT, SITE_BYTES);
    }
    qudaFreePinned(arg.site);
}

/* For free(). */
static double *packed(quarkd_momentum *p)
{
    su3 *m = calloc(4 * l.sites, sizeof *m);
    double *out = calloc(MOMENTA * l.sites, sizeof *out);
    OK(quarkd_momentum_read(p, (double *)m, &err));
    for (size_t i = 0; i < 4 * l.sites; i++) {
        memcpy(out + 10 * i, (number[]){m[i].e[0][1], m[i].e[0][2], m[i].e[1][2]}, sizeof(number[3]));
        EACH (c, 3)
            out[10 * i + 6 + (size_t)c] = cimag(m[i].e[c][c]);
    }
    free(m);
    return out;
}

static double momentum_distance(const void *block, quarkd_momentum *p, size_t stride)
{
    double *wanted = packed(p);
    const double distance = host_distance(block, MOMENTA, wanted, stride);
    free(wanted);
    return distance;
}

static void add_gauge_forces(QudaMILCSiteArg_t *arg, const quarkd_gauge *g, quarkd_momentum *p)
{
    const quarkd_gauge_action a = {sizeof a, QUARKD_MILC_GAUGE, 6.5, 0.9, 3};
    double loops[3] = {1, -(1 - (0.6264 - 3 * 1.1746) * log(0.9)) / (20 * 0.81),
                       (0.0433 - 3 * 0.0156) * log(0.9) / 0.81};
    qudaGaugeForcePhased(precision, 3, loops, 0.02 * a.beta / 3, arg, 1);
    OK(quarkd_gauge_force(g, &a, 0.02, p, NULL, &err));
}

/* More terms than one request takes. The last two have a Naik epsilon. */
static void add_hisq_forces(void *increment, const quarkd_gauge *g, quarkd_momentum *p)
{
    enum { TERMS = 62, HEAVY = 2 };
    double table[TERMS + HEAVY][2], *coefficients[TERMS + HEAVY];
    void *hosts[TERMS];
    quarkd_spinor *v;
    OK(quarkd_spinor_shared_for(session, dims, &hisq, &v, &err));
    EACH (i, TERMS) {
        const double residue = i % 60 > 1 ? 0.01 : 0.5, epsilon = i < TERMS - HEAVY ? 0 : -0.2;
        spinor_fill(&l, (number *)quarkd_spinor_data(v), i % 60 > 1 ? 100 : 1 + (uint64_t)i);
        hosts[i] = to_host(quarkd_spinor_data(v), VECTOR, NULL, 0);
        memcpy(coefficients[i] = table[i], (double[]){2 * residue, -residue / 12}, sizeof table[i]);
        const double weight = i == 2 ? 58 * residue : residue;
        const quarkd_fermion_terms t = {sizeof t, 1, &v, &weight, &epsilon, 5e-5, true};
        if (i % 60 <= 2)
            OK(quarkd_fermion_force(g, &hisq, &t, 0.1, p, NULL, &err));
        if (i >= TERMS - HEAVY)
            memcpy(coefficients[i + HEAVY] = table[i + HEAVY],
                   (double[]){epsilon * residue / 4, -epsilon * residue / 12}, sizeof table[i]);
    }
    qudaHisqParamsInit((QudaHisqParams_t){1, 0, 1e-8, 1e-8, 5e-5});
    qudaHisqForce(precision, TERMS, HEAVY, 0.1, coefficients, hosts, second_level, fat7, NULL, NULL, u, increment);
    EACH (i, TERMS)
        qudaFreePinned(hosts[i]);
    quarkd_spinor_destroy(v);
}

static void a_step_works_with_the_momenta_on_the_host_and_in_the_daemon(void **state)
{
    quarkd_gauge *g, *next;
    quarkd_momentum *p;
    OK(quarkd_gauge_upload(session, dims, (double *)l.links, &g, &err));
    OK(quarkd_momentum_create(session, dims, &p, &err));
    void *increment = to_host(NULL, MOMENTA, NULL, 0);
    add_hisq_forces(increment, g, p);
    AT_MOST(momentum_distance(increment, p, 0), rounding);

    EACH (resident, 2) {
        QudaMILCSiteArg_t arg = new_sites();
        char *links = (char *)arg.site + LINKS_AT, *momenta = (char *)arg.site + MOMENTA_AT;
        OK(quarkd_momentum_refresh(p, 0, 1, 0, &err));
        double *start = packed(p), energy;
        to_host(start, MOMENTA, momenta, SITE_BYTES);
        if (resident) {
            qudaMomLoad(precision, &arg);
            for (size_t i = 0; i < local_sites; i++)
                memset(momenta + i * SITE_BYTES, 0xff, SITE_BYTES - MOMENTA_AT);
            add_hisq_forces(increment, g, p);
        }
        add_gauge_forces(&arg, g, p);
        if (!resident)
            AT_MOST(momentum_distance(momenta, p, SITE_BYTES), rounding);
        OK(quarkd_momentum_energy(p, &energy, &err));
        AT_MOST(fabs((qudaMomAction(precision, &arg) + 16 * (double)l.sites) / energy - 1), rounding);

        su3(*wanted)[4] = calloc(l.sites, sizeof *wanted);
        qudaUpdateUPhasedPipeline(precision, 0.3, &arg, 1, resident);
        OK(quarkd_gauge_update(g, p, 0.3, false, &next, &err));
        OK(quarkd_gauge_download(next, (double *)wanted, &err));
        AT_MOST(phased_distance(links, wanted, 1, SITE_BYTES), rounding);
        from_host(links, LINKS, wanted, SITE_BYTES);
        for (size_t i = 0; i < LINKS * l.sites; i++)
            ((double *)wanted)[i] *= 1.001;
        to_host(wanted, LINKS, links, SITE_BYTES);
        qudaUnitarizeSU3Phased(precision, 1e-4, &arg, 1);
        OK(quarkd_gauge_download(next, (double *)wanted, &err));
        AT_MOST(phased_distance(links, wanted, 1, SITE_BYTES), rounding);
        quarkd_gauge_destroy(next), qudaFreePinned(arg.site), free(start), free(wanted);
    }
    qudaFreePinned(increment);
}

/* ---- For test_milc to watch ---- */

static void unattainable_target(void **state)
{
    void *source = to_host(b, VECTOR, NULL, 0), *solution = to_host(NULL, VECTOR, NULL, 0);
    double residual, fermilab;
    qudaMultishiftInvert(precision, 2, 1, &(double){0.04}, on_parity(QUDA_EVEN_PARITY), &(double){1e-18}, &(double){0},
                         fat, lng, source, &solution, &residual, &fermilab, &(int){0});
    AT_MOST(residual_of(solution, QUDA_EVEN_PARITY, 0.04, NULL), 1e-13);
    assert_true(residual > 1e-18);
    qudaFreePinned(source), qudaFreePinned(solution);
}

static void unserved_call(void **state)
{
    qudaShift(precision, precision, u, NULL, NULL, 0, 1, 1);
    give_up(__FILE__, __LINE__, "it has returned");
}

static void restart_between_calls(void **state)
{
    links_are_fattened_and_unitarised(state);
    qudaLoadUnitarizedLink(precision, (QudaFatLinkArgs_t){1}, fat7, u, NULL, lng);
    qudaLoadKSLink(precision, (QudaFatLinkArgs_t){0}, second_level, lng, fat, lng);
    check_hop(-1);
    host_barrier();
    if (!rank)
        assert_int_equal(system(getenv("RESTART")), 0); /* NOLINT(cert-env33-c) */
    host_barrier();
    check_hop(0);
    solves_keep_to_their_parity_and_take_the_guess(state);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest usual[] = {
        cmocka_unit_test(links_are_fattened_and_unitarised),
        cmocka_unit_test(solves_keep_to_their_parity_and_take_the_guess),
        cmocka_unit_test(many_sources_meet_the_fermilab_residual),
        cmocka_unit_test(deflatable_solves_give_the_iterations_of_one),
        cmocka_unit_test(shifts_without_a_target_go_along),
        cmocka_unit_test(changed_links_are_noticed_and_others_are_not_sent),
        cmocka_unit_test(clover_is_in_the_kappa_normalisation),
        cmocka_unit_test(plaquettes_and_the_polyakov_loop_lose_the_phases),
        cmocka_unit_test(a_step_works_with_the_momenta_on_the_host_and_in_the_daemon),
    };
    const struct CMUnitTest watched[] = {cmocka_unit_test(unattainable_target), cmocka_unit_test(unserved_call),
                                         cmocka_unit_test(restart_between_calls)};
    if (argc != 4)
        return 2;
    qudaSetMPICommHandle(host_start(&argc, &argv));
    qudaInit((QudaInitArgs_t){getenv("VERBOSE") ? QUDA_VERBOSE : QUDA_SUMMARIZE, {dims, grid}});
    cmocka_set_test_filter(argv[3]);
    const int failures = strchr(argv[3], '*') ? cmocka_run_group_tests(usual, set_up, NULL)
                                              : cmocka_run_group_tests(watched, set_up, NULL);
    quarkd_disconnect(session);
    qudaFinalize();
    host_stop();
    return failures != 0;
}
