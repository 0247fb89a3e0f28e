#include "gauge/momentum.h"

#include "base/heap.h"

#include <math.h>

typedef struct {
    task task;
    momentum_args args;
} change;

static void queue_change(task *t)
{
    single_slot_write(&t->single);
    task_run(t, KERNEL_momentum_change, &((change *)t)->args, BOTH_PARITIES, 1);
}

static quarkd_status conclude_change(task *t, quarkd_error *err)
{
    t->done = true;
    t->values = NEW(double);
    t->values[t->value_count++] = t->single.report->sum[0];
    return isfinite(t->values[0]) ? QUARKD_OK : fail(err, QUARKD_NOT_FINITE, "the momentum holds a NaN or an infinity");
}

quarkd_status momentum_create(device *d, const geometry *g, const momentum_request *r, task **created,
                              quarkd_error *err)
{
    static const task_type type = {queue_change, conclude_change};
    TRY(task_create(&type, sizeof(change), d, g, created, err));
    ((change *)*created)->args = (momentum_args){.momentum = r->momentum.data, r->keep, 0, r->noise, r->seed, r->draw};
    return QUARKD_OK;
}

quarkd_status force_create(const task_type *type, size_t size, const gauge_field *u, const geometry *g,
                           force_target target, task **created, quarkd_error *err)
{
    TRY(task_create(type, size, u->device, g, created, err));
    force *f = (force *)*created;
    f->target = target;
    f->links = u->links;
    f->task.values = NEW_ARRAY(double, f->task.value_count = FORCE_VALUES);
    return target.momentum.place ? force_take_field(f, u, &f->derivative, err) : QUARKD_OK;
}

quarkd_status force_take_field(force *f, const gauge_field *u, link_field *field, quarkd_error *err)
{
    *field = u->links;
    return task_take(&f->task, u->memory.bytes, "a force", (double **)&field->data, err);
}

void force_queue_end(force *f)
{
    const momentum_args args = {f->links, f->derivative, f->target.momentum.data, 1, f->target.step};
    task_run(&f->task, f->stage == FORCE_SUMMED ? KERNEL_force_from_derivative : KERNEL_momentum_change, &args,
             BOTH_PARITIES, 1);
}

quarkd_status force_conclude_end(force *f, quarkd_error *err)
{
    if ((f->task.done = f->stage == FORCE_CHECKED))
        return QUARKD_OK;
    f->stage = FORCE_CHECKED;
    f->task.values[FORCE_SIZE] =
        sqrt(f->task.single.report->sum[0] / (4 * (double)count_sites(f->task.lattice.global)));
    if (!isfinite(f->task.values[FORCE_SIZE] * f->target.step))
        return fail(err, QUARKD_NOT_FINITE,
                    "the force holds a NaN or an infinity, and was not added; an input does, or a link is singular");
    return QUARKD_OK;
}
