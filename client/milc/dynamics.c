/* Momenta, forces and updates. */
#include "job.h"

#include <stdlib.h>

enum { PACKED_REALS = 10 };

/* The momentum lasts for one call, unless MILC has made it resident. */
static struct {
    quarkd_momentum *own;
    quarkd_token token;
    bool resident;
} momentum;

static double force_filter = 5e-5;

typedef struct {
    int precision;
    char *data; /* NULL for zeros */
    size_t site_bytes;
} host_momenta;

static host_momenta packed_momenta(int precision, void *data)
{
    return (host_momenta){precision, data, real_bytes(precision) * 4 * PACKED_REALS};
}

static host_momenta site_momenta(int precision, const QudaMILCSiteArg_t *arg)
{
    return arg->site ? (host_momenta){precision, (char *)arg->site + arg->mom_offset, arg->size}
                     : packed_momenta(precision, arg->mom);
}

/* MILC keeps the three elements above the diagonal, the imaginary parts on it, and a spare number. */
static void convert(const host_momenta *h, double *block, bool to_host)
{
    static const int above[9] = {2, 3, 4, 5, 10, 11, 1, 9, 17}, below[6] = {6, 7, 12, 13, 14, 15};
    for (size_t link = 0; link < 4 * milc.site_count; link++, block += 18) {
        char *host =
            h->data + milc.sites[link / 4].place * h->site_bytes + link % 4 * PACKED_REALS * real_bytes(h->precision);
        double packed[PACKED_REALS] = {0};
        if (to_host) {
            for (int i = 0; i < COUNT(above); i++)
                packed[i] = block[above[i]];
            write_reals(h->precision, packed, host, PACKED_REALS, 1);
            continue;
        }
        read_reals(h->precision, host, packed, COUNT(above), 1);
        for (int i = 0; i < COUNT(above); i++)
            block[above[i]] = packed[i];
        for (int i = 0; i < COUNT(below); i++)
            block[below[i]] = i % 2 ? packed[i] : -packed[i];
    }
}

void momenta_forget(void)
{
    quarkd_momentum_destroy(momentum.own);
    momentum.own = NULL;
    momentum.resident = false;
}

static quarkd_status open_momentum(const host_momenta *h)
{
    if (momentum.resident)
        return QUARKD_OK;
    momenta_forget();
    TRY(ON_FIRST(quarkd_momentum_create(milc.session, milc.dims, &momentum.own, &milc.error)));
    TRY(ON_FIRST(quarkd_momentum_token(momentum.own, &momentum.token, &milc.error)));
    if (!h->data)
        return QUARKD_OK;
    double *block = allocate(milc.site_count * GAUGE_SITE_BYTES);
    convert(h, block, false);
    const quarkd_status status = write_blocks(&momentum.token, block);
    free(block);
    return status;
}

static quarkd_status deliver_momentum(const host_momenta *h)
{
    if (momentum.resident)
        return QUARKD_OK;
    double *block = allocate(milc.site_count * GAUGE_SITE_BYTES);
    const quarkd_status status = read_blocks(&momentum.token, block);
    if (!status)
        convert(h, block, true);
    free(block);
    return status;
}

void qudaMomLoad(int precision, QudaMILCSiteArg_t *arg)
{
    const host_momenta h = site_momenta(precision, arg);
    momenta_forget();
    SERVE(precision, open_momentum(&h));
    momentum.resident = true;
}

static quarkd_status kinetic_energy(const host_momenta *h, double *energy)
{
    TRY(open_momentum(h));
    return ON_FIRST(quarkd_momentum_energy(momentum.own, energy, &milc.error));
}

double qudaMomAction(int precision, QudaMILCSiteArg_t *arg)
{
    const host_momenta h = site_momenta(precision, arg);
    double energy = 0;
    SERVE(precision, kinetic_energy(&h, &energy));
    ranks_broadcast(&energy, sizeof energy);
    return energy - 16 * (double)count_sites(milc.dims);
}

/* ---- Forces ---- */

static quarkd_status add_gauge_force(const host_links *links, int count, const double *coefficients, double eb3,
                                     const host_momenta *h)
{
    quarkd_loop loops[] = {{"+x+y-x-y"}, {"+x+x+y-x-x-y"}, {"+x+y+z-x-y-z"}};
    if (count < 1 || count > COUNT(loops))
        return fail(&milc.error, QUARKD_INVALID,
                    "the gauge action has %d kinds of loop, and 3 are known; turn off WANT_GF_GPU", count);
    for (int i = 0; i < count; i++)
        loops[i].coefficient = coefficients[i];
    const quarkd_gauge_action action = {sizeof action, QUARKD_OWN_LOOPS, 3, 1, 0, count, loops, true};
    quarkd_gauge *u;
    TRY(links_get(links, &u));
    TRY(open_momentum(h));
    TRY(ON_FIRST(quarkd_gauge_force(u, &action, eb3, momentum.own, NULL, &milc.error)));
    return deliver_momentum(h);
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
        return fail(&milc.error, QUARKD_INVALID, "this action's Naik correction is not HISQ's; turn off WANT_FF_GPU");
    return QUARKD_OK;
}

static quarkd_status add_hisq_force(const host_links *links, const hisq_terms *t, const host_momenta *increment)
{
    quarkd_spinor *solutions[MAX_FORCE_TERMS];
    double weights[MAX_FORCE_TERMS], epsilons[MAX_FORCE_TERMS];
    quarkd_fermion_terms part = {sizeof part, 0, solutions, weights, epsilons, force_filter, true};
    quarkd_gauge *u;
    if (t->naik_count < 0 || t->naik_count > t->count)
        return fail(&milc.error, QUARKD_INVALID, "%d of %d terms have a Naik correction", t->naik_count, t->count);
    TRY(links_get(links, &u));
    TRY(open_momentum(&(host_momenta){0}));
    for (int term = 0; term < t->count; term++) {
        weights[part.count] = t->coefficients[term][0] / 2;
        TRY(find_epsilon(t, term, &epsilons[part.count]));
        TRY(spinor_send(1, part.count, links->precision, t->x[term], QUARKD_ALL_SITES, &solutions[part.count]));
        if (++part.count < MAX_FORCE_TERMS && term < t->count - 1)
            continue;
        TRY(ON_FIRST(quarkd_fermion_force(u, &t->action, &part, t->step, momentum.own, NULL, &milc.error)));
        part.count = 0;
    }
    return deliver_momentum(increment);
}

void qudaHisqForce(int precision, int count, int naik_count, double step, double **coefficients, void **x,
                   const double second_level[6], const double first_level[6], const void *w, const void *v,
                   const void *links, void *momenta)
{
    const host_links u = plain_links(precision, links, true);
    const host_momenta increment = packed_momenta(precision, momenta);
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
    TRY(open_momentum(h));
    TRY(ON_FIRST(quarkd_gauge_update(u, momentum.own, step, false, &made, &milc.error)));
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
    TRY(ON_FIRST(quarkd_gauge_transform(u, &how, NULL, &made, &milc.error)));
    return links_deliver(made, links);
}

void qudaUnitarizeSU3Phased(int precision, double tolerance, QudaMILCSiteArg_t *arg, int phases_in)
{
    const host_links links = site_links(precision, arg, phases_in);
    SERVE(precision, reunitarise(&links));
}
