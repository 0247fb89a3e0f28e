/* Gives a field's links, or an action's fat and long links. The one value of those is the number of links whose
 * projection took the SVD. */
#include "lattice/host_order.h"
#include "ops/common/operators.h"

typedef struct {
    field_array links; /* They are absent if the fat and long links are only to be made. */
    quarkd_phases phases;
    bool fatten;
    action_parameters action;
} download_request;

typedef struct {
    task task;
    const download_request *request;
    const gauge_field *gauge;
    link_field sets[2];
    derived *fattened;
    double *array;
} download;

static quarkd_status decode(decoder *d)
{
    const Qd__DownloadGauge *m = d->message->download_gauge;
    download_request *r = d->job->request;
    r->phases = m->phases;
    TRY(decode_gauge(d, m->gauge));
    if ((r->fatten = m->action))
        TRY(decode_action(d, m->action, &r->action));
    if (m->action && !m->links)
        return QUARKD_OK;
    return decode_links(d, m->links, m->action || d->job->gauge->sets > 1, m->phases, true, &r->links);
}

static size_t need(const job *j)
{
    return needs_a_slot(j) + staging_bytes(j, &((download_request *)j->request)->links);
}

static void queue(task *t)
{
    const download *d = (download *)t;
    const field_array *links = &d->request->links;
    launch_context *l = &t->single.context;
    single_slot_write(&t->single);
    gauge_field_export(d->gauge, l, d->sets, links->slices, d->array, d->request->phases,
                       is_reordered_on_host(l, links));
    array_deliver_from_export(l, links, d->array);
}

static void destroy(task *t)
{
    derived_release(((download *)t)->fattened);
}

static quarkd_status start(job *j)
{
    static const task_type type = {queue, .destroy = destroy};
    const download_request *r = j->request;
    TRY(task_create(&type, sizeof(download), j->context->device, &j->gauge->lattice, &j->task, &j->error));
    download *d = (download *)j->task;
    fattening paths = {0};
    d->request = r;
    d->gauge = j->gauge;
    d->sets[0] = j->gauge->links;
    if (r->fatten)
        TRY(choose_fattening(j->gauge, &r->action, &paths, &j->error));
    if (r->fatten || j->gauge->sets > 1)
        TRY(fattened_get(j->gauge, &paths, &d->fattened, d->sets, &j->error));
    if (d->fattened) {
        d->task.values = NEW(double);
        d->task.values[d->task.value_count++] = d->fattened->svd_links;
    }
    return r->links.place ? task_stage(j->task, &r->links, "the gauge field's download", &d->array, &j->error)
                          : QUARKD_OK;
}

const operation download_gauge_operation = {
    QD__JOB__KIND_DOWNLOAD_GAUGE, "download", sizeof(download_request), decode, need, start, .phase = PHASE_TRANSFER};
