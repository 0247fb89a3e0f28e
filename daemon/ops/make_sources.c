/* Makes point, wall, noise and sequential sources. */
#include "measure/sources.h"
#include "ops/common/columns.h"
#include "rules.h"

static quarkd_status decode(decoder *d)
{
    const Qd__MakeSources *m = d->message->make_sources;
    source_request *r = d->job->request;
    const bool noise = is_noise(as_int(m->kind));
    *r = (source_request){.kind = as_int(m->kind),
                          .time_step = as_int(m->time_step),
                          .slice = as_int(m->slice),
                          .gamma = as_int(m->gamma),
                          .sites = as_int(m->sites),
                          .all_spins = m->all_spins,
                          .all_colours = m->all_colours,
                          .linked_spins = m->linked_spins,
                          .hit = m->hit};
    TRY(decode_columns(d, m->columns,
                       TAKES_OUT | (noise                                 ? TAKES_GAUGE
                                    : m->kind == QUARKD_SEQUENTIAL_SOURCE ? TAKES_IN
                                                                          : 0),
                       &r->columns));
    TRY(check_place(d, m->n_site, m->n_momentum, m->momentum, 1));
    r->key = noise ? m->seed ^ (m->noise_checksum ? m->noise_checksum : d->job->gauge->noise_checksum) : 0;
    memcpy(r->site, m->site, sizeof r->site);
    for (size_t mu = 0; mu < m->n_momentum; mu++)
        r->momentum[mu] = m->momentum[mu];
    return source_check(r, d->job->summary.dims, d->err);
}

static size_t need(const job *j)
{
    return needs_a_slot(j) + staging_bytes(j, ((source_request *)j->request)->columns.out);
}

static quarkd_status start(job *j)
{
    const source_request *r = j->request;
    const geometry g = lattice_of_columns(j, &r->columns);
    return sources_create(j->context->device, &g, r, &j->task, &j->error);
}

const operation make_sources_operation = {
    QD__JOB__KIND_MAKE_SOURCES, "source", sizeof(source_request), decode, need, start, .fills_outputs = true};
