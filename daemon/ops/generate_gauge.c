/* Makes a quenched field by heatbath sweeps, one in each round. The values are the plaquettes after each. */
#include "gauge/heatbath.h"
#include "ops/common/operation.h"

enum { MAX_OVERRELAXATIONS = 100 };

typedef struct {
    heatbath_parameters heatbath;
    bool hot;
    unsigned sweeps_done, sweeps;
} generate_request;

typedef struct {
    task task;
    const generate_request *request;
    const gauge_field *from; /* It is NULL for a new chain. */
    gauge_field *field;
} generation;

static quarkd_status decode(decoder *d)
{
    const Qd__GenerateGauge *m = d->message->generate_gauge;
    TRY(m->from ? decode_gauge(d, m->from) : decode_dims(d, m->n_dims, m->dims));
    if (m->from && d->job->gauge->open)
        return REFUSE(d, "this field has open boundaries, and the heatbath is for periodic ones");
    if (m->from && d->job->gauge->sets > 1)
        return REFUSE(d, "a chain cannot go on from fat and long links");
    if (!(m->beta >= 0 && m->beta <= 1e6))
        return REFUSE(d, "beta is %g; it must be between 0 and 1e6", m->beta);
    if (m->start > QUARKD_HOT_START)
        return REFUSE(d, "a start is cold or hot, not number %u", m->start);
    if (m->sweeps > MAX_SWEEPS || m->sweeps_done > INT_MAX || m->overrelaxations > MAX_OVERRELAXATIONS)
        return REFUSE(d, "one job does 0 to %d sweeps of 0 to %d overrelaxations, in a chain of up to 2^31", MAX_SWEEPS,
                      MAX_OVERRELAXATIONS);
    *(generate_request *)d->job->request = (generate_request){
        {m->beta, m->seed, (int)m->overrelaxations}, m->start == QUARKD_HOT_START, m->sweeps_done, m->sweeps};
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    return job_local_sites(j) * GAUGE_SITE_BYTES;
}

/* Round 0 makes the field that the sweeps start from. */
static void queue(task *t)
{
    const generation *g = (generation *)t;
    const generate_request *r = g->request;
    launch_context *l = &t->single.context;
    single_slot_write(&t->single);
    if (t->round)
        heatbath_sweep(g->field, l, &r->heatbath, r->sweeps_done + (unsigned)t->round);
    else if (g->from)
        l->device->backend->copy(l->device->backend, l->stream, g->field->memory.data, g->from->memory.data,
                                 g->field->memory.bytes);
    else
        heatbath_start(g->field, l, r->heatbath.seed, r->hot);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    generation *g = (generation *)t;
    gauge_field_observe(g->field, &t->single);
    if ((t->progress = t->round))
        t->values[t->value_count++] = g->field->plaquette;
    if ((t->done = t->value_count == g->request->sweeps))
        gauge_field_identify(g->field, &t->single);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    gauge_field_destroy(((generation *)t)->field);
}

static quarkd_status start(job *j)
{
    static const task_type type = {queue, conclude, destroy};
    const geometry lattice = job_lattice(j);
    TRY(task_create(&type, sizeof(generation), j->context->device, &lattice, &j->task, &j->error));
    generation *g = (generation *)j->task;
    g->request = j->request;
    g->from = j->gauge;
    g->task.values = NEW_ARRAY(double, g->request->sweeps);
    return gauge_field_create(j->context->device, lattice.global, 1, &g->field, &j->error);
}

static void finish(job *j)
{
    generation *g = (generation *)j->task;
    if (j->error.status)
        return;
    j->created = store_add_gauge(&j->context->store, g->field, j->share.account, NULL);
    g->field = NULL;
}

const operation generate_gauge_operation = {
    QD__JOB__KIND_GENERATE_GAUGE, "heatbath", sizeof(generate_request), decode, need, start, .finish = finish};
