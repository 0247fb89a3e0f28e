/* The checks of fattening, projection and forces. */
#include "selftest/selftest.h"

#include <stdlib.h>

static double largest_difference(const su3 *a, const su3 *b, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < 9 * count && !isnan(largest); i++) {
        const double d = cabs(a[i / 9].e[i / 3 % 3][i % 3] - b[i / 9].e[i / 3 % 3][i % 3]);
        largest = d <= largest ? largest : d;
    }
    return largest;
}

quarkd_status check_fattening(specimen *s, int variant, double *error)
{
    const size_t count = 8 * s->lattice.sites;
    su3 *got = zeros_or_exit(count, sizeof *got);
    const quarkd_status status =
        quarkd_gauge_fatten(s->gauge, &s->action, QUARKD_NO_PHASES, (double *)got, NULL, s->command->error);
    *error = largest_difference(got, *s->lattice.fat_and_long, count);
    free(got);
    return status;
}

/* With one link at each level, HISQ's fat links are the projection of the given ones. */
quarkd_status check_projection(specimen *s, int variant, double *error)
{
    command *c = s->command;
    const size_t count = 4 * s->lattice.sites;
    su3 *links = zeros_or_exit(3 * count, sizeof *links), *got = links + count;
    uint64_t seed = 1, svd_links = 0;
    for (size_t i = 0; i < count; i++) {
        const su3 stretch = {{{2}, {0, 0.7}, {0, 0, i % 8 ? 0.3 : 1e-4}}};
        links[i] = su3_mul(su3_mul(random_su3(&seed, 2), stretch), s->lattice.links[i / 4][i % 4]);
    }
    quarkd_gauge *u = NULL;
    s->action.paths = s->action.first_paths = (const double[6]){1};
    quarkd_status status = quarkd_gauge_upload(c->session, s->lattice.dims, (double *)links, &u, c->error);
    if (!status)
        status = quarkd_gauge_fatten(u, &s->action, QUARKD_NO_PHASES, (double *)got, &svd_links, c->error);
    if (!status && svd_links != count / 8)
        status = complain(c->error, QUARKD_DEVICE_FAULT, "%zu links have taken the SVD, not %zu", (size_t)svd_links,
                          count / 8);
    for (size_t i = 0; i < count; i++)
        links[i] = reference_projection(links[i]);
    *error = largest_difference(got, links, count);
    quarkd_gauge_destroy(u);
    free(links);
    return status;
}

/* ---- Forces: along U' = G U, the action falls at the rate |G|^2 ---- */

typedef quarkd_status action_value(specimen *, const quarkd_gauge *, const void *context, double *value);

static quarkd_status compare_slope(specimen *s, quarkd_momentum *force, action_value *value, const void *context,
                                   double *error)
{
    static const double places[] = {1, -1, 2, -2}, weights[] = {8, -8, -1, 1};
    double energy, slope = 0;
    TRY(quarkd_momentum_energy(force, &energy, s->command->error));
    const double step = 5e-4 / sqrt(energy / (double)s->lattice.sites);
    EACH (i, COUNT(places)) {
        quarkd_gauge *moved;
        double action;
        TRY(quarkd_gauge_update(s->gauge, force, places[i] * step, false, &moved, s->command->error));
        const quarkd_status status = value(s, moved, context, &action);
        quarkd_gauge_destroy(moved);
        TRY(status);
        slope += weights[i] * action / (12 * step);
    }
    *error = fabs(slope / (2 * energy) + 1);
    quarkd_momentum_destroy(force);
    return QUARKD_OK;
}

static quarkd_status gauge_action(specimen *s, const quarkd_gauge *u, const void *action, double *value)
{
    return quarkd_gauge_action_value(u, action, value, s->command->error);
}

quarkd_status check_gauge_force(specimen *s, int kind, double *error)
{
    quarkd_gauge_action action = QUARKD_GAUGE_ACTION_INIT;
    quarkd_momentum *force;
    action.kind = kind;
    TRY(quarkd_momentum_create(s->command->session, s->lattice.dims, &force, s->command->error));
    TRY(quarkd_gauge_force(s->gauge, &action, 1, force, NULL, s->command->error));
    return compare_slope(s, force, gauge_action, &action, error);
}

static quarkd_status fermion_action(specimen *s, const quarkd_gauge *u, const void *unused, double *value)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = QUARKD_NORMAL;
    o.sites = QUARKD_EVEN_SITES;
    o.tolerance = 1e-13;
    TRY(quarkd_solve(u, &s->action, &o, s->in, s->out, NULL, s->command->error));
    *value = creal(spinor_inner(&s->lattice, s->b, s->x));
    return QUARKD_OK;
}

quarkd_status check_fermion_force(specimen *s, int variant, double *error)
{
    const quarkd_fermion_terms terms = {sizeof terms, 1, &s->out, &(double){1}};
    quarkd_momentum *force;
    TRY(fermion_action(s, s->gauge, NULL, &(double){0}));
    TRY(quarkd_momentum_create(s->command->session, s->lattice.dims, &force, s->command->error));
    TRY(quarkd_fermion_force(s->gauge, &s->action, &terms, 1, force, NULL, s->command->error));
    return compare_slope(s, force, fermion_action, NULL, error);
}
