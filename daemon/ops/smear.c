/* Smears quarks with a Gaussian, or sums them to a wall sink. */
#include "measure/smearing.h"
#include "ops/common/columns.h"
#include "rules.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Smear *m = d->message->smear;
    smear_request *r = d->job->request;
    *r = (smear_request){.kind = as_int(m->kind), m->width, as_int(m->steps), as_int(m->stride)};
    if (m->kind > QUARKD_WALL_SINK)
        return REFUSE(d, "this daemon has no smearing number %d", (int)r->kind);
    const bool gaussian = r->kind == QUARKD_GAUSSIAN;
    if (!gaussian && (m->width != 0 || m->steps > 1 || m->stride))
        return REFUSE(d, "a wall sink has no width, steps or stride");
    TRY(decode_columns(d, m->columns, TAKES_IN | TAKES_OUT | (gaussian ? TAKES_GAUGE : 0), &r->columns));
    return gaussian ? check_gaussian(r->width, r->steps, r->stride, r->columns.shape.spins, d->err) : QUARKD_OK;
}

static size_t need(const job *j)
{
    const smear_request *r = j->request;
    return job_local_sites(j) * shape_bytes(r->columns.shape) *
           (size_t)(r->kind == QUARKD_GAUSSIAN ? r->columns.count : 1);
}

static quarkd_status start(job *j)
{
    const smear_request *r = j->request;
    const geometry g = lattice_of_columns(j, &r->columns);
    return r->kind == QUARKD_GAUSSIAN ? gaussian_create(j->gauge, &g, r, &j->task, &j->error)
                                      : wall_sink_create(j->context->device, &g, r, &j->task, &j->error);
}

const operation smear_operation = {QD__JOB__KIND_SMEAR,  "smearing", sizeof(smear_request), decode, need, start,
                                   .fills_outputs = true};
