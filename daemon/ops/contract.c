/* Contracts propagators to mesons, the nucleon or disconnected loops. */
#include "measure/contractions.h"
#include "ops/common/columns.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Contract *m = d->message->contract;
    contraction_request *r = d->job->request;
    *r = (contraction_request){.kind = as_int(m->kind),
                               .source_gamma = m->has_source_gamma ? as_int(m->source_gamma) : EVERY,
                               .periodic = m->periodic};
    TRY(decode_lattice_of_lists(d, m->columns, TAKES_IN | TAKES_OTHER));
    TRY(check_columns(d, m->columns, TAKES_IN | TAKES_OTHER));
    TRY(decode_list(d, m->columns, TAKES_IN, &r->first));
    TRY(decode_list(d, m->columns, TAKES_OTHER, &r->second));
    if (r->first.shape.spins != r->second.shape.spins)
        return REFUSE(d, "the two lists differ in their spins");
    TRY(check_place(d, m->n_origin, m->n_momenta, m->momenta, MAX_MOMENTA));
    memcpy(r->origin, m->origin, sizeof r->origin);
    if (m->n_twist_angles && m->n_twist_angles != COUNT(r->twist_angles))
        return REFUSE(d, "a contraction takes a twist angle for each of its two propagators, or none");
    for (size_t i = 0; i < m->n_twist_angles; i++)
        r->twist_angles[i] = m->twist_angles[i];
    r->momentum_count = m->n_momenta ? (int)m->n_momenta / 3 : 1;
    for (size_t i = 0; i < m->n_momenta; i++)
        r->momenta[i / 3][i % 3] = (short)m->momenta[i];
    return contraction_check(r, d->job->summary.dims, d->err);
}

static size_t need(const job *j)
{
    const contraction_request *r = j->request;
    return job_local_sites(j) * sizeof(double[2]) * (size_t)count_channels(r->kind, r->first.shape.spins);
}

static quarkd_status start(job *j)
{
    contraction_request *r = j->request;
    const geometry g = with_shape(job_lattice(j), r->first.shape);
    return contraction_create(j->context->device, &g, r, &j->task, &j->error);
}

const operation contract_operation = {
    QD__JOB__KIND_CONTRACT, "contraction", sizeof(contraction_request), decode, need, start};
