/* The links that the host has loaded, and their flow. */
#include "interface.h"

#include <stdlib.h>
#include <string.h>

static host_field loaded;

const host_field *loaded_field(void)
{
    return &loaded;
}

host_links interleaved_links(const char *call, void *const *directions, const QudaGaugeParam *p, int boundary)
{
    start_on_lattice(call, p);
    INSIST(call, p, type, == QUDA_WILSON_LINKS);
    INSIST_UP_TO(call, p, gauge_order, QUDA_QDPJIT_GAUGE_ORDER);
    INSIST(call, p, anisotropy, > 0);
    if (!(directions && directions[0] && directions[1] && directions[2] && directions[3]) &&
        REFUSE("a pointer to the links is NULL"))
        die(call);
    const size_t bytes = 18 * (size_t)p->cpu_prec;
    char *copy = allocate(4 * bytes * job.site_count);
    const int precision = host_precision(p->cpu_prec);
    const foreign_array given = {
        p->location, p->cpu_prec, 18, 0, job.site_count, p->gauge_order == QUDA_QDPJIT_GAUGE_ORDER ? link_row : NULL};
    char *staged = is_plain(&given) ? NULL : allocate(4 * plain_bytes(&given)), *plain[4];
    for (size_t mu = 0; mu < 4; mu++) {
        plain[mu] = staged ? staged + mu * plain_bytes(&given) : directions[mu];
        if (staged)
            stage_in(call, &given, directions[mu], plain[mu]);
    }
    EACH_SITE (i) {
        const size_t place = job.sites[i].place;
        for (size_t mu = 0; mu < 4; mu++) {
            const double factor = mu < 3 ? p->anisotropy : job.sites[i].signs >> 3 ? boundary : 1;
            double link[18];
            read_reals(precision, plain[mu] + place * bytes, link, 18, factor);
            write_reals(precision, link, copy + (4 * place + mu) * bytes, 18, 1);
        }
    }
    free(staged);
    return plain_links(precision, copy, false);
}

/* A failure is met again, and reported, by the call that needs the links. */
static void *upload_loaded(void *nothing)
{
    loaded_links(&(quarkd_gauge *){NULL});
    return NULL;
}

/* The action puts back the sign that is taken out, so a false claim costs only the compression of the links. */
void loadGaugeQuda(void *links, QudaGaugeParam *p)
{
    freeGaugeQuda();
    loaded.boundary = p->t_boundary == QUDA_ANTI_PERIODIC_T ? -1 : 1;
    loaded.anisotropy = p->anisotropy;
    loaded.links = interleaved_links(__func__, links, p, loaded.boundary);
    loaded.hash = links_hash(&loaded.links);
    take_head_start(upload_loaded);
}

void freeGaugeQuda(void)
{
    await_head_start();
    free(loaded.links.data[0]);
    loaded.links = (host_links){0};
}

quarkd_status loaded_links(quarkd_gauge **u)
{
    if (!loaded.links.data[0])
        return REFUSE("no links are loaded; call loadGaugeQuda first");
    return links_find(loaded.hash, u) ? QUARKD_OK : links_get(&loaded.links, u);
}

static quarkd_status flow(const QudaGaugeSmearParam *p, double *values)
{
    quarkd_transform how = quarkd_transform_of(QUARKD_WILSON_FLOW);
    quarkd_gauge *u, *flowed = NULL;
    how.steps = (int)p->n_steps;
    how.parameters[0] = p->epsilon;
    TRY(loaded_links(&u));
    if (loaded.anisotropy != 1)
        return REFUSE("the flow of anisotropic links is not served");
    TRY(ON_FIRST(quarkd_gauge_transform(u, &how, values, &flowed, &job.error)));
    quarkd_gauge_destroy(flowed);
    return QUARKD_OK;
}

/* The daemon's values are the energy density from plaquettes and from clovers, and the charge. */
void performWFlowQuda(QudaGaugeSmearParam *p, QudaGaugeObservableParam *observables)
{
    INSIST(__func__, p, smear_type, == QUDA_GAUGE_SMEAR_WILSON_FLOW);
    INSIST(__func__, p, meas_interval, > 0);
    INSIST(__func__, p, n_steps, < 1000000);
    const size_t bytes = (p->n_steps + 1) * sizeof(double[3]);
    double(*values)[3] = allocate(bytes);
    SERVE(2, flow(p, values[0]));
    ranks_broadcast(values, bytes);
    for (size_t step = 0; step <= p->n_steps; step += p->meas_interval, observables++) {
        memcpy(observables->plaquette, (double[]){1 - values[step][0] / 36, NAN, NAN}, sizeof observables->plaquette);
        memcpy(observables->energy, (double[]){values[step][1], NAN, NAN}, sizeof observables->energy);
        observables->qcharge = values[step][2];
    }
    free(values);
}
