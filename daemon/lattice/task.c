#include "lattice/task.h"

#include "base/heap.h"

quarkd_status task_create(const task_type *type, size_t size, device *d, const geometry *g, task **created,
                          quarkd_error *err)
{
    task *t = *created = allocate(1, size);
    t->type = type;
    t->lattice = g ? *g : t->lattice;
    t->single.context = (launch_context){d, .lattice = &t->lattice};
    const quarkd_status status = type->without_slot ? QUARKD_OK : single_slot_create(&t->single, d, &t->lattice, err);
    t->single.context.stream = device_take_stream(d);
    return status;
}

void task_destroy(task *t)
{
    device *d = t->single.context.device;
    if (t->type->destroy)
        t->type->destroy(t);
    while (t->held_count)
        pool_give(&d->memory, &t->held[--t->held_count]);
    pool_give(&d->pinned, &t->pinned);
    device_give_stream(d, t->single.context.stream);
    single_slot_destroy(&t->single);
    free(t->values);
    free(t);
}

quarkd_status task_take(task *t, size_t bytes, const char *what, double **data, quarkd_error *err)
{
    TRY(pool_take(&t->single.context.device->memory, bytes, what, &t->held[t->held_count], err));
    *data = (double *)t->held[t->held_count++].data;
    return QUARKD_OK;
}

quarkd_status task_stage(task *t, const field_array *array, const char *what, double **data, quarkd_error *err)
{
    *data = array->data;
    return array->place == ARRAY_ON_DEVICE ? QUARKD_OK : task_take(t, array_bytes(&t->lattice, array), what, data, err);
}

static void queue_for_compiler(void *context)
{
    task *t = context;
    (t->round == 0 && t->type->queue_every_kind ? t->type->queue_every_kind : t->type->queue)(t);
}

quarkd_status task_health(const task *t, quarkd_error *err)
{
    return t->uncompiled.status ? fail(err, t->uncompiled.status, "%s", t->uncompiled.message)
                                : device_health(t->single.context.device, err);
}

bool task_step(task *t, quarkd_error *err)
{
    device *d = t->single.context.device;
    if (!t->running && t->type->queue) {
        if (!device_prepare(d, PREPARE_COMPILE, queue_for_compiler, t))
            return t->done = device_take_compile_failure(d, &t->uncompiled) && task_health(t, err);
        t->type->queue(t);
        t->queued = device_mark(d, t->single.context.stream);
        t->running = true;
    }
    if (t->type->host_is_done && !t->type->host_is_done(t))
        return false;
    if ((d->in_round = t->running && !device_reached(d, t->queued)))
        return false;
    t->running = false;
    if (device_health(d, err) || !t->type->conclude || t->type->conclude(t, err))
        t->done = true;
    t->round++;
    return true;
}

step_outcome task_advance(task *t, bool stop, quarkd_error *err)
{
    if (t->done) {
        task_health(t, err);
        return STEP_DONE;
    }
    if (stop && !t->running) {
        describe_error(err, QUARKD_CANCELLED, "the job was cancelled");
        return STEP_DONE;
    }
    return !task_step(t, err) ? STEP_WAITS : t->done ? STEP_DONE : STEP_MOVED;
}

void task_run(task *t, kernel_id kernel, const void *args, int parity, int sums)
{
    launch k = launch_of(&t->single.context, kernel, PRECISION_DOUBLE, args);
    k.frame.parity = parity;
    k.frame.sums = sums;
    launch_queue(&t->single.context, &k);
    if (sums)
        single_slot_publish_sums(&t->single, 0);
}

void task_queue_totals(task *t, const double *sums, size_t count, unsigned lanes)
{
    launch_over_items(&t->single.context, KERNEL_array_slice_sums,
                      &(slice_args){sums, (double *)t->pinned.data, lanes, 1}, count);
}

void task_queue_folded_totals(task *t, double *sums, size_t count, unsigned lanes)
{
    const bool folds = lanes > FOLDED_LANES;
    double *folded = sums + count * lanes;
    if (folds)
        launch_over_items(&t->single.context, KERNEL_array_slice_sums, &(slice_args){sums, folded, lanes, FOLDED_LANES},
                          count * FOLDED_LANES);
    task_queue_totals(t, folds ? folded : sums, count, folds ? FOLDED_LANES : lanes);
}

unsigned count_lanes(const geometry *g)
{
    const size_t volume = slice_sites(g);
    return volume >= 8192 ? 256 : volume >= 256 ? 32 : 4;
}
