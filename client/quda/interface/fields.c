/* The links and the clover term that the host has loaded, and the flow of those links. */
#include "interface.h"

#include <stdlib.h>
#include <string.h>

/* The copy of the links serves a daemon that has restarted, or has dropped them for others. */
static struct {
    host_links links;
    content_hash hash;
    bool has_clover;
    double clover_coefficient;
} loaded;

host_links interleaved_links(const char *call, void *const *directions, const QudaGaugeParam *p)
{
    start_on_lattice(call, p);
    INSIST(call, p, type, == QUDA_WILSON_LINKS);
    INSIST(call, p, gauge_order, == QUDA_QDP_GAUGE_ORDER);
    INSIST(call, p, anisotropy, == 1);
    if (!(directions && directions[0] && directions[1] && directions[2] && directions[3]) &&
        REFUSE("a pointer to the links is NULL"))
        die(call);
    const size_t bytes = 18 * (size_t)p->cpu_prec;
    char *copy = allocate(4 * bytes * job.site_count);
    EACH_SITE (i)
        for (size_t mu = 0; mu < 4; mu++)
            memcpy(copy + (4 * i + mu) * bytes, (const char *)directions[mu] + i * bytes, bytes);
    return plain_links(host_precision(p->cpu_prec), copy, false);
}

void loadGaugeQuda(void *links, QudaGaugeParam *p)
{
    freeGaugeQuda();
    loaded.links = interleaved_links(__func__, links, p);
    loaded.hash = links_hash(&loaded.links);
}

void freeGaugeQuda(void)
{
    free(loaded.links.data[0]);
    loaded.links = (host_links){0};
}

quarkd_status loaded_links(quarkd_gauge **u)
{
    if (!loaded.links.data[0])
        return REFUSE("no links are loaded; call loadGaugeQuda first");
    return links_find(loaded.hash, u) ? QUARKD_OK : links_get(&loaded.links, u);
}

void loadCloverQuda(void *term, void *inverse, QudaInvertParam *p)
{
    if ((term || inverse) && REFUSE("a clover term that the host has made is not served"))
        die(__func__);
    INSIST(__func__, p, return_clover, == 0);
    INSIST(__func__, p, return_clover_inverse, == 0);
    INSIST(__func__, p, clover_coeff, != 0);
    loaded.has_clover = true;
    loaded.clover_coefficient = p->clover_coeff;
}

void freeCloverQuda(void)
{
    loaded.has_clover = false;
}

double loaded_clover_coefficient(const char *call)
{
    if (!loaded.has_clover && REFUSE("no clover term is loaded; call loadCloverQuda first"))
        die(call);
    return loaded.clover_coefficient;
}

static quarkd_status flow(const QudaGaugeSmearParam *p, double *values)
{
    quarkd_transform how = quarkd_transform_of(QUARKD_WILSON_FLOW);
    quarkd_gauge *u, *flowed = NULL;
    how.steps = (int)p->n_steps;
    how.parameters[0] = p->epsilon;
    TRY(loaded_links(&u));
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
