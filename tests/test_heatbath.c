/* Generated gauge fields, against exact results and their own statistical errors. */
#include "support/harness.h"

#include <stdio.h>
#include <string.h>

enum { BINS = 20 };

static quarkd_chain chain_at(int extent, double beta)
{
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    chain.dims[0] = chain.dims[1] = chain.dims[2] = chain.dims[3] = extent;
    chain.beta = beta;
    return chain;
}

static void advance(quarkd_session *s, const quarkd_chain *chain, int sweeps, double *plaquettes, quarkd_gauge **u)
{
    quarkd_gauge *from = *u;
    OK(quarkd_gauge_generate(s, chain, from, sweeps, plaquettes, u, &err));
    quarkd_gauge_destroy(from);
}

/* The error comes from bins that are longer than the autocorrelation. */
static double mean_of(const double *series, int count, double *error)
{
    double bins[BINS] = {0}, mean = 0, variance = 0;
    for (int i = 0; i < count; i++) {
        bins[i * BINS / count] += series[i] * BINS / count;
        mean += series[i] / count;
    }
    for (int i = 0; i < BINS; i++)
        variance += (bins[i] - mean) * (bins[i] - mean) / (BINS * (BINS - 1));
    *error = sqrt(variance);
    return mean;
}

/* The mean of Re tr U / 3 for one plaquette alone, integrated over the eigenvalues of SU(3). */
static double single_plaquette(double beta)
{
    enum { STEPS = 64 };
    double sum = 0, weights = 0;
    for (int i = 0; i < STEPS; i++) {
        for (int j = 0; j < STEPS; j++) {
            const double a = 2 * M_PI * i / STEPS, b = 2 * M_PI * j / STEPS, c = -a - b;
            const double trace = (cos(a) + cos(b) + cos(c)) / 3;
            const double weight = pow(sin((a - b) / 2) * sin((b - c) / 2) * sin((c - a) / 2), 2) * exp(beta * trace);
            sum += weight * trace;
            weights += weight;
        }
    }
    return sum / weights;
}

/* The lattice corrects that by 4 u^5, which is far below the error here. */
static void strong_coupling_plaquette_is_the_group_integral(void **state)
{
    enum { SWEEPS = 600 };
    quarkd_chain chain = chain_at(4, 1.5);
    chain.start = QUARKD_HOT_START;
    chain.overrelaxations = 0;
    double plaquettes[SWEEPS], error;
    quarkd_gauge *u = NULL;
    advance(shared.session, &chain, 20, NULL, &u);
    advance(shared.session, &chain, SWEEPS, plaquettes, &u);
    const double mean = mean_of(plaquettes, SWEEPS, &error);
    AT_MOST(error, 5e-4);
    AT_MOST(fabs(mean - single_plaquette(chain.beta)), 3.5 * error);
    quarkd_gauge_destroy(u);
}

/* With W a link times its staples, and H the traceless Hermitian part of W / i, integration by parts over the link
 * gives 8 <Re tr W> = beta <tr H^2> on any lattice. */
static double beta_of_field(const lattice *l)
{
    double traces = 0, squares = 0;
    for (size_t n = 0; n < 4 * l->sites; n++) {
        const size_t site = n / 4, ahead = neighbour(l, site, (int)(n % 4), 1);
        const int mu = (int)(n % 4);
        su3 w = {0};
        for (int nu = 0; nu < 4; nu++) {
            const size_t up = neighbour(l, site, nu, 1), down = neighbour(l, site, nu, -1);
            const su3 above = su3_mul(l->links[ahead][nu], su3_adjoint(su3_mul(l->links[site][nu], l->links[up][mu])));
            const su3 below =
                su3_mul(su3_adjoint(su3_mul(l->links[down][mu], l->links[neighbour(l, ahead, nu, -1)][nu])),
                        l->links[down][nu]);
            for (int i = 0; i < 9 && nu != mu; i++)
                w.e[i / 3][i % 3] += above.e[i / 3][i % 3] + below.e[i / 3][i % 3];
        }
        w = su3_mul(l->links[site][mu], w);
        const number trace = w.e[0][0] + w.e[1][1] + w.e[2][2];
        traces += creal(trace);
        squares -= cimag(trace) * cimag(trace) / 3;
        for (int i = 0; i < 9; i++)
            squares += pow(cabs(w.e[i / 3][i % 3] - conj(w.e[i % 3][i / 3])), 2) / 4;
    }
    return 8 * traces / squares;
}

static void fields_at_beta_6_satisfy_the_schwinger_dyson_equation(void **state)
{
    enum { FIELDS = 240 };
    const quarkd_chain chain = chain_at(4, 6);
    lattice l = lattice_random(chain.dims, 0, 0);
    double temperatures[FIELDS], error, plaquette, link_trace;
    quarkd_gauge *u = NULL;
    advance(shared.session, &chain, 30, NULL, &u);
    for (int i = 0; i < FIELDS; i++) {
        advance(shared.session, &chain, 1, NULL, &u);
        OK(quarkd_gauge_download(u, (double *)l.links, &err));
        temperatures[i] = 1 / beta_of_field(&l);
    }
    const double temperature = mean_of(temperatures, FIELDS, &error);
    AT_MOST(error * chain.beta, 3e-3);
    AT_MOST(fabs(temperature - 1 / chain.beta), 3.5 * error);
    quarkd_links_observe(l.dims, (double *)l.links, &plaquette, &link_trace);
    AT_MOST(fabs(plaquette - quarkd_gauge_plaquette(u)), 1e-14);
    quarkd_gauge_destroy(u);
    lattice_free(&l);
}

static void plaquette_at_beta_6_on_16_to_the_4_is_the_known_one(void **state)
{
    enum { SWEEPS = 400 };
    SKIP_UNLESS(on_gpu(shared.session));
    const quarkd_chain chain = chain_at(16, 6);
    double plaquettes[SWEEPS], error;
    quarkd_gauge *u = NULL;
    advance(shared.session, &chain, 200, NULL, &u);
    advance(shared.session, &chain, SWEEPS, plaquettes, &u);
    const double mean = mean_of(plaquettes, SWEEPS, &error);
    printf("mean plaquette %.6f +- %.6f\n", mean, error);
    AT_MOST(fabs(mean - 0.5937), 0.0003);
    quarkd_gauge_destroy(u);
}

static lattice field_after(quarkd_session *s, uint64_t seed, int first, int second)
{
    quarkd_chain chain = {sizeof chain, {4, 2, 6, 4}, 5.7, seed, QUARKD_HOT_START, 1};
    lattice l = lattice_random(chain.dims, 0, 0);
    quarkd_gauge *u = NULL;
    advance(s, &chain, first, NULL, &u);
    advance(s, &chain, second, NULL, &u);
    OK(quarkd_gauge_download(u, (double *)l.links, &err));
    quarkd_gauge_destroy(u);
    return l;
}

static void chain_depends_on_the_seed_alone(void **state)
{
    test_daemon bordered = daemon_start("--partition 15");
    lattice fields[] = {field_after(shared.session, 1, 0, 5), field_after(shared.session, 1, 3, 2),
                        field_after(bordered.session, 1, 4, 1), field_after(shared.session, 2, 0, 5)};
    const size_t bytes = fields[0].sites * sizeof *fields[0].links;
    assert_memory_equal(fields[0].links, fields[1].links, bytes);
    assert_memory_equal(fields[0].links, fields[2].links, bytes);
    assert_memory_not_equal(fields[0].links, fields[3].links, bytes);
    for (int i = 0; i < COUNT(fields); i++)
        lattice_free(&fields[i]);
    daemon_stop(&bordered);
}

static void starts_are_unit_or_random(void **state)
{
    quarkd_chain chain = chain_at(6, 6);
    for (chain.start = QUARKD_COLD_START; chain.start <= QUARKD_HOT_START; chain.start++) {
        quarkd_gauge *u = NULL;
        advance(shared.session, &chain, 0, NULL, &u);
        AT_MOST(fabs(quarkd_gauge_plaquette(u) - (chain.start == QUARKD_COLD_START)), chain.start ? 0.012 : 0);
        quarkd_gauge_destroy(u);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strong_coupling_plaquette_is_the_group_integral),
        cmocka_unit_test(fields_at_beta_6_satisfy_the_schwinger_dyson_equation),
        cmocka_unit_test(plaquette_at_beta_6_on_16_to_the_4_is_the_known_one),
        cmocka_unit_test(chain_depends_on_the_seed_alone),
        cmocka_unit_test(starts_are_unit_or_random),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
