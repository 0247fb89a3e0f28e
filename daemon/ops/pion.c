/* The pion correlator of some spinors. */
#include "measure/pion.h"
#include "ops/common/operation.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Pion *m = d->message->pion;
    pion_request *r = d->job->request;
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    if (m->n_spinors < 1 || m->n_spinors > MAX_CONTRACTED)
        return REFUSE(d, "a correlator takes 1 to %d spinors, not %zu", MAX_CONTRACTED, m->n_spinors);
    if (m->source_time < 0 || m->source_time >= d->job->summary.dims[3])
        return REFUSE(d, "the source's time is %d, outside 0 to %d", m->source_time, d->job->summary.dims[3] - 1);
    r->count = (int)m->n_spinors;
    r->source_time = m->source_time;
    for (size_t i = 0; i < m->n_spinors; i++)
        TRY(decode_spinor(d, m->spinors[i], "spinor", false, &r->spinors[i]));
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    const geometry g = job_lattice(j);
    return pion_bytes(&g, j->request);
}

static quarkd_status start(job *j)
{
    const geometry g = job_lattice(j);
    return pion_create(j->context->device, &g, j->request, &j->task, &j->error);
}

const operation pion_operation = {QD__JOB__KIND_PION, "contraction", sizeof(pion_request), decode, need, start};
