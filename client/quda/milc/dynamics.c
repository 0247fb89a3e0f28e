/* Momenta, forces and updates. */
#include "milc.h"

#include <stdlib.h>

static double force_filter = 5e-5;

/* A site has its four directions in a row. They follow each other, unless `site_bytes` is given. */
static host_momenta packed_momenta(int precision, char *data, size_t site_bytes)
{
    const size_t bytes = PACKED_REALS * real_bytes(precision);
    host_momenta h = {precision, .site_bytes = site_bytes ? site_bytes : 4 * bytes};
    for (size_t mu = 0; mu < 4 && data; mu++)
        h.directions[mu] = data + mu * bytes;
    return h;
}

static host_momenta site_momenta(int precision, const QudaMILCSiteArg_t *arg)
{
    return arg->site ? packed_momenta(precision, (char *)arg->site + arg->mom_offset, arg->size)
                     : packed_momenta(precision, arg->mom, 0);
}

void qudaMomLoad(int precision, QudaMILCSiteArg_t *arg)
{
    const host_momenta h = site_momenta(precision, arg);
    momentum_forget();
    quarkd_momentum *p;
    SERVE(precision, momentum_open(&h, &p));
    momentum_keep();
}

static quarkd_status kinetic_energy(const host_momenta *h, double *energy)
{
    quarkd_momentum *p;
    TRY(momentum_open(h, &p));
    return ON_FIRST(quarkd_momentum_energy(p, energy, &job.error));
}

double qudaMomAction(int precision, QudaMILCSiteArg_t *arg)
{
    const host_momenta h = site_momenta(precision, arg);
    double energy = 0;
    SERVE(precision, kinetic_energy(&h, &energy));
    ranks_broadcast(&energy, sizeof energy);
    return energy - 16 * (double)count_sites(job.dims);
}

/* ---- Forces ---- */

static quarkd_status add_gauge_force(const host_links *links, int count, const double *coefficients, double eb3,
                                     const host_momenta *h)
{
    quarkd_loop loops[] = {{"+x+y-x-y"}, {"+x+x+y-x-x-y"}, {"+x+y+z-x-y-z"}};
    if (count < 1 || count > COUNT(loops))
        return fail(&job.error, QUARKD_INVALID,
                    "the gauge action has %d kinds of loop, and 3 are known; turn off WANT_GF_GPU", count);
    for (int i = 0; i < count; i++)
        loops[i].coefficient = coefficients[i];
    const quarkd_gauge_action action = {sizeof action, QUARKD_OWN_LOOPS, 3, 1, 0, count, loops, true};
    quarkd_gauge *u;
    TRY(links_get(links, &u));
    quarkd_momentum *p;
    TRY(momentum_open(h, &p));
    TRY(ON_FIRST(quarkd_gauge_force(u, &action, eb3, p, NULL, &job.error)));
    return momentum_deliver(h);
}

void qudaGaugeForcePhased(int precision, int count, double *coefficients, double eb3, QudaMILCSiteArg_t *arg,
                          int phases_in)
{
    const host_links links = site_links(precision, arg, phases_in);
    const host_momenta h = site_momenta(precision, arg);
    SERVE(precision, add_gauge_force(&links, count, coefficients, eb3, &h));
}

void qudaHisqParamsInit(QudaHisqParams_t parameters)
{
    force_filter = parameters.force_filter;
}

typedef struct {
    int count, naik_count;
    double step, **coefficients;
    void **x;
    quarkd_action action;
} hisq_terms;

/* A Naik epsilon e comes as e / 8 of one link and -e / 24 of three. */
static quarkd_status find_epsilon(const hisq_terms *t, int term, double *epsilon)
{
    *epsilon = 0;
    if (term < t->count - t->naik_count || t->coefficients[term][0] == 0)
        return QUARKD_OK;
    const double *correction = t->coefficients[term + t->naik_count];
    *epsilon = 8 * correction[0] / t->coefficients[term][0];
    if (!(fabs(correction[0] + 3 * correction[1]) <= 1e-5 * fabs(correction[0])))
        return fail(&job.error, QUARKD_INVALID, "this action's Naik correction is not HISQ's; turn off WANT_FF_GPU");
    return QUARKD_OK;
}

static quarkd_status add_hisq_force(const host_links *links, const hisq_terms *t, const host_momenta *increment)
{
    quarkd_spinor *solutions[MAX_FORCE_TERMS];
    double weights[MAX_FORCE_TERMS], epsilons[MAX_FORCE_TERMS];
    quarkd_fermion_terms part = {sizeof part, 0, solutions, weights, epsilons, force_filter, true};
    quarkd_gauge *u;
    if (t->naik_count < 0 || t->naik_count > t->count)
        return fail(&job.error, QUARKD_INVALID, "%d of %d terms have a Naik correction", t->naik_count, t->count);
    TRY(links_get(links, &u));
    quarkd_momentum *p;
    TRY(momentum_open(&(host_momenta){0}, &p));
    for (int term = 0; term < t->count; term++) {
        weights[part.count] = t->coefficients[term][0] / 2;
        TRY(find_epsilon(t, term, &epsilons[part.count]));
        TRY(spinor_send(&(host_spinors){links->precision}, part.count, t->x[term], &solutions[part.count]));
        if (++part.count < MAX_FORCE_TERMS && term < t->count - 1)
            continue;
        TRY(ON_FIRST(quarkd_fermion_force(u, &t->action, &part, t->step, p, NULL, &job.error)));
        part.count = 0;
    }
    return momentum_deliver(increment);
}

void qudaHisqForce(int precision, int count, int naik_count, double step, double **coefficients, void **x,
                   const double second_level[6], const double first_level[6], const void *w, const void *v,
                   const void *links, void *momenta)
{
    const host_links u = plain_links(precision, links, true);
    const host_momenta increment = packed_momenta(precision, momenta, 0);
    hisq_terms t = {count, naik_count, step, coefficients, x, QUARKD_ACTION_INIT};
    double paths[2][6];
    convert_paths(first_level, paths[0]);
    convert_paths(second_level, paths[1]);
    t.action.kind = QUARKD_HISQ;
    t.action.first_paths = paths[0];
    t.action.paths = paths[1];
    SERVE(precision, add_hisq_force(&u, &t, &increment));
}

/* ---- New links ---- */

static quarkd_status update(const host_links *links, double step, const host_momenta *h)
{
    quarkd_gauge *u, *made = NULL;
    TRY(links_get(links, &u));
    quarkd_momentum *p;
    TRY(momentum_open(h, &p));
    TRY(ON_FIRST(quarkd_gauge_update(u, p, step, false, &made, &job.error)));
    return links_deliver(made, links);
}

void qudaUpdateUPhasedPipeline(int precision, double step, QudaMILCSiteArg_t *arg, int phases_in, int pipeline)
{
    const host_links links = site_links(precision, arg, phases_in);
    const host_momenta h = site_momenta(precision, arg);
    SERVE(precision, update(&links, step, &h));
}

static quarkd_status reunitarise(const host_links *links)
{
    const quarkd_transform how = quarkd_transform_of(QUARKD_REUNITARISE);
    quarkd_gauge *u, *made = NULL;
    TRY(links_get(links, &u));
    TRY(ON_FIRST(quarkd_gauge_transform(u, &how, NULL, &made, &job.error)));
    return links_deliver(made, links);
}

void qudaUnitarizeSU3Phased(int precision, double tolerance, QudaMILCSiteArg_t *arg, int phases_in)
{
    const host_links links = site_links(precision, arg, phases_in);
    SERVE(precision, reunitarise(&links));
}
