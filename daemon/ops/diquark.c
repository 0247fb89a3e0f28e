/* Joins two propagators to a diquark. */
#include "measure/algebra.h"
#include "ops/common/columns.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Diquark *m = d->message->diquark;
    diquark_request *r = d->job->request;
    field_list *const lists[] = {&r->first, &r->second, &r->out};
    r->conjugate = m->conjugate;
    TRY(decode_lattice_of_lists(d, m->columns, TAKES_IN | TAKES_OTHER | TAKES_OUT));
    for (int i = 0; i < COUNT(lists); i++) {
        TRY(decode_list(d, m->columns, TAKES_IN << i, lists[i]));
        if (lists[i]->count != COLUMNS || lists[i]->shape.spins != 4 || lists[i]->shape.slices != 1)
            return REFUSE(d, "a diquark takes whole propagators, of 12 spinors with four spins and one slice");
    }
    if (!m->tensor)
        return REFUSE(d, "the tensor is missing");
    return decode_buffer(d, m->tensor, DIQUARK_WEIGHTS * sizeof(double complex), "tensor", false, &r->tensor);
}

static size_t need(const job *j)
{
    const diquark_request *r = j->request;
    const geometry g = job_lattice(j);
    return list_staging_bytes(&g, &r->first) + list_staging_bytes(&g, &r->second) + list_staging_bytes(&g, &r->out);
}

static quarkd_status start(job *j)
{
    const geometry g = job_lattice(j);
    return diquark_create(j->context->device, &g, j->request, &j->task, &j->error);
}

const operation diquark_operation = {QD__JOB__KIND_DIQUARK, "diquark", sizeof(diquark_request), decode, need, start,
                                     .fills_outputs = true};
