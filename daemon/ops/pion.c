/* The pion correlator of some spinors: the sum of their inner products with themselves. */
#include "measure/products.h"
#include "ops/common/operation.h"

typedef struct {
    field_list spinors;
    int origin[4];
} pion_request;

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
    r->spinors.shape = d->shape;
    r->spinors.count = (int)m->n_spinors;
    r->origin[3] = m->source_time;
    for (size_t i = 0; i < m->n_spinors; i++)
        TRY(decode_spinor(d, m->spinors[i], "spinor", false, &r->spinors.arrays[i]));
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    const geometry g = job_lattice(j);
    return list_staging_bytes(&g, &((pion_request *)j->request)->spinors);
}

static void keep_real_parts(task *t, const void *context)
{
    t->value_count /= 2;
    for (size_t time = 0; time < t->value_count; time++)
        t->values[time] = t->values[2 * time];
}

static quarkd_status start(job *j)
{
    static const short at_rest[1][3];
    const pion_request *r = j->request;
    const geometry g = with_shape(job_lattice(j), r->spinors.shape);
    const products_plan plan = {&r->spinors, &r->spinors,          false,          r->spinors.count, r->origin, 1,
                                at_rest,     .keeps_values = true, keep_real_parts};
    return products_create(j->context->device, &g, &plan, &j->task, &j->error);
}

const operation pion_operation = {QD__JOB__KIND_PION, "contraction", sizeof(pion_request), decode, need, start};
