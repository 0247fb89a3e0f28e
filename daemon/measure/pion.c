#include "measure/pion.h"

#include "base/heap.h"

#include <math.h>

enum { LANES = 4096 };

typedef struct {
    task task;
    const pion_request *request;
    double *sums; /* for each lane of each time slice, and then the room to stage a spinor */
} pion;

size_t pion_bytes(const geometry *g, const pion_request *r)
{
    bool staged = false;
    for (int i = 0; i < r->count; i++)
        staged |= r->spinors[i].place != ARRAY_ON_DEVICE;
    return (size_t)g->extent[3] * LANES * sizeof(double) + (staged ? array_bytes(g, r->spinors) : 0);
}

/* A round takes one spinor. */
static void queue(task *t)
{
    const pion *p = (pion *)t;
    const field_array *spinor = &p->request->spinors[t->round];
    const size_t times = (size_t)t->lattice.extent[3];
    const size_t length = local_sites(&t->lattice) / times * spinor->site_bytes / sizeof(double);
    slice_args squares = {
        array_fetch(&t->single.context, spinor, p->sums + times * LANES), p->sums, length, LANES, true, t->round > 0};
    for (int n = 0; n < spinor->slices; n++, squares.in += times * length, squares.accumulate = true)
        launch_over_items(&t->single.context, KERNEL_array_slice_sums, &squares, times * LANES);
    if (t->round + 1 == p->request->count)
        task_queue_totals(t, p->sums, times, LANES);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    const pion_request *r = ((pion *)t)->request;
    if (!(t->done = t->round + 1 == r->count))
        return QUARKD_OK;
    t->values = NEW_ARRAY(double, t->value_count = (size_t)t->lattice.global[3]);
    sum_over_ranks(&t->single.context, (double *)t->pinned.data, 1, 1, r->source_time, t->values);
    for (size_t time = 0; time < t->value_count; time++)
        if (!isfinite(t->values[time]))
            return fail(err, QUARKD_NOT_FINITE, "a spinor holds a NaN or an infinity, or its square overflows");
    return QUARKD_OK;
}

quarkd_status pion_create(device *d, const geometry *g, const pion_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue, conclude, .without_slot = true};
    TRY(task_create(&type, sizeof(pion), d, g, created, err));
    pion *p = (pion *)*created;
    p->request = r;
    TRY(task_take(&p->task, pion_bytes(g, r), "a contraction", &p->sums, err));
    return pool_take(&d->pinned, (size_t)g->extent[3] * sizeof(double), "a contraction", &p->task.pinned, err);
}
