/* Copies a spinor or a point source, between any two of the host and the device. */
#include "ops/common/operation.h"

typedef struct {
    field_array to, from;
} copy_request;

typedef struct {
    task task;
    const copy_request *request;
    double *staging;
} copying;

static quarkd_status decode(decoder *d)
{
    const Qd__CopySpinor *m = d->message->copy_spinor;
    copy_request *r = d->job->request;
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    TRY(decode_spinor(d, m->from, "input", false, &r->from));
    return decode_spinor(d, m->to, "output", true, &r->to);
}

static size_t need(const job *j)
{
    const copy_request *r = j->request;
    return r->from.place == ARRAY_POINT ? staging_bytes(j, &r->to) : 0;
}

static void queue(task *t)
{
    const copying *c = (copying *)t;
    const field_array *to = &c->request->to, *from = &c->request->from;
    launch_context *l = &t->single.context;
    const double *data = array_fetch(l, from, array_target(to, c->staging));
    if (to->place == ARRAY_ON_DEVICE && from->place == ARRAY_ON_DEVICE)
        l->device->backend->copy(l->device->backend, l->stream, to->data, data, array_bytes(&t->lattice, to));
    array_deliver(l, to, data);
}

/* A round copies one time slice. */
static quarkd_status copy_on_host(task *t, quarkd_error *err)
{
    const copy_request *r = ((copying *)t)->request;
    const int *dims = t->lattice.global;
    const size_t numbers =
        count_sites(dims) / (size_t)dims[3] * r->to.site_bytes / sizeof(double) * (size_t)r->to.slices;
    if (r->to.data)
        memcpy(r->to.data + t->round * numbers, r->from.data + t->round * numbers, numbers * sizeof(double));
    t->done = t->round + 1 == dims[3];
    return QUARKD_OK;
}

static quarkd_status start(job *j)
{
    static const task_type on_device = {queue, .without_slot = true},
                           on_host = {.conclude = copy_on_host, .without_slot = true};
    const copy_request *r = j->request;
    const geometry g = job_lattice(j);
    TRY(task_create(r->to.place == ARRAY_ON_HOST && r->from.place == ARRAY_ON_HOST ? &on_host : &on_device,
                    sizeof(copying), j->context->device, &g, &j->task, &j->error));
    copying *c = (copying *)j->task;
    c->request = r;
    return need(j) ? task_take(j->task, need(j), "the point source", &c->staging, &j->error) : QUARKD_OK;
}

const operation copy_spinor_operation = {QD__JOB__KIND_COPY_SPINOR, "copy", sizeof(copy_request), decode, need, start,
                                         .phase = PHASE_TRANSFER};
