/* Scales or refreshes a momentum, and gives its kinetic energy. */
#include "gauge/momentum.h"
#include "ops/common/operation.h"

static quarkd_status decode(decoder *d)
{
    const Qd__ChangeMomentum *m = d->message->change_momentum;
    momentum_request *r = d->job->request;
    *r = (momentum_request){.keep = m->keep, m->noise, m->seed, m->draw};
    if (!(fabs(m->keep) <= 1e6 && fabs(m->noise) <= 1e6))
        return REFUSE(d, "the factors on a momentum are %g and %g; they must be up to 1e6 in magnitude", m->keep,
                      m->noise);
    TRY(decode_dims(d, m->n_dims, m->dims));
    return decode_momentum(d, m->momentum, m->keep != 1 || m->noise != 0, &r->momentum);
}

static quarkd_status start(job *j)
{
    const geometry g = job_lattice(j);
    return momentum_create(j->context->device, &g, j->request, &j->task, &j->error);
}

const operation change_momentum_operation = {
    QD__JOB__KIND_CHANGE_MOMENTUM, "momentum", sizeof(momentum_request), decode, needs_a_slot, start};
