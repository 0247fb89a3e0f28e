/* Makes a new gauge field from another: smeared, flowed, gauge fixed, twisted, or moved along a momentum. */
#include "gauge/transform.h"
#include "ops/common/operation.h"

static quarkd_status decode(decoder *d)
{
    const Qd__TransformGauge *m = d->message->transform_gauge;
    transform_request *r = d->job->request;
    *r = (transform_request){{as_int(m->kind), as_int(m->steps), .spatial = m->spatial}};
    link_transform *how = &r->how;
    if (m->n_parameters > COUNT(how->parameters))
        return REFUSE(d, "a transformation has up to %d parameters", COUNT(how->parameters));
    for (size_t i = 0; i < COUNT(how->parameters); i++)
        how->parameters[i] = i < m->n_parameters ? m->parameters[i] : transform_default(how->kind, (int)i);
    if (!how->steps && how->kind >= QUARKD_TWIST)
        how->steps = 1;
    TRY(decode_plain_gauge(d, m->gauge));
    TRY(check_transform(how, d->err));
    if ((how->kind == QUARKD_MOMENTUM_STEP) != (m->momentum != NULL))
        return REFUSE(d, "an update takes a momentum, and no other transformation does");
    return m->momentum ? decode_momentum(d, m->momentum, false, &r->momentum) : QUARKD_OK;
}

static size_t need(const job *j)
{
    return job_local_sites(j) * GAUGE_SITE_BYTES * (size_t)transform_fields(j->request);
}

static quarkd_status start(job *j)
{
    return transform_create(j->gauge, j->request, &j->task, &j->error);
}

static void finish(job *j)
{
    if (!j->error.status)
        j->created = store_add_gauge(&j->context->store, transform_result(j->task), j->share.account, NULL);
}

const operation transform_gauge_operation = {
    QD__JOB__KIND_TRANSFORM_GAUGE, "transformation", sizeof(transform_request), decode, need, start, .finish = finish};
