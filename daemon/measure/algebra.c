#include "measure/algebra.h"

#include "base/heap.h"
#include "base/lapack.h"

#include <string.h>

/* ---- Coefficients from a client ---- */

/* A task's own struct starts with this one. The packed matrices are in its pinned memory. */
typedef struct {
    task task;
    double *on_device;
    size_t bytes;
} with_matrices;

/* All ranks take the same memory, so it is measured on the matrices of all time slices. */
static quarkd_status keep_matrices(with_matrices *s, dense_matrices m, sparse_rows *packed, quarkd_error *err)
{
    const geometry *g = &s->task.lattice;
    const size_t each = (size_t)m.rows * (size_t)m.columns;
    if (!all_finite((const double *)m.values, 2 * each * (size_t)m.count))
        return fail(err, QUARKD_NOT_FINITE, "a coefficient is a NaN or an infinity");
    s->bytes = sparse_bytes(&m);
    TRY(pool_take(&s->task.single.context.device->pinned, s->bytes, "the coefficients", &s->task.pinned, err));
    TRY(task_take(&s->task, s->bytes, "the coefficients", &s->on_device, err));
    if (m.count > 1) {
        m.values += (size_t)g->origin[3] * each;
        m.count = g->extent[3];
    }
    *packed = sparse_pack(&m, s->task.pinned.data, (char *)s->on_device);
    return QUARKD_OK;
}

/* The client can write to its buffer at any time, so it is copied first. */
static quarkd_status take_matrices(with_matrices *s, const field_array *buffer, dense_matrices m, sparse_rows *packed,
                                   quarkd_error *err)
{
    comms *c = s->task.single.context.device->comms;
    const size_t bytes = (size_t)m.count * (size_t)m.rows * (size_t)m.columns * sizeof *m.values;
    double complex *copy = allocate(1, bytes);
    if (buffer->home == c->rank)
        memcpy(copy, buffer->data, bytes);
    comms_broadcast(c, buffer->home, copy, bytes);
    m.values = copy;
    const quarkd_status status = keep_matrices(s, m, packed, err);
    free(copy);
    return status;
}

static void queue_matrices(const with_matrices *s)
{
    backend *b = s->task.single.context.device->backend;
    b->copy(b, s->task.single.context.stream, s->on_device, s->task.pinned.data, s->bytes);
}

/* ---- Linear combinations ---- */

typedef struct {
    with_matrices base;
    const combine_request *request;
    combine_args args;
} combination;

static void queue_combination(task *t)
{
    const combination *s = (combination *)t;
    launch_context *l = &t->single.context;
    queue_matrices(&s->base);
    list_fetch(l, &s->request->in, &s->args.in);
    combination_queue(l, &s->args);
    list_deliver(l, &s->request->out, &s->args.out);
}

quarkd_status combination_create(device *d, const geometry *g, const combine_request *r, task **created,
                                 quarkd_error *err)
{
    static const task_type type = {queue_combination, .without_slot = true};
    TRY(task_create(&type, sizeof(combination), d, g, created, err));
    combination *s = (combination *)*created;
    combine_args *a = &s->args;
    s->request = r;
    a->components = r->open_spins ? 3 : 3 * g->spins;
    a->conjugate = r->conjugate;
    memcpy(a->origin, r->origin, sizeof a->origin);
    memcpy(a->momentum, r->momentum, sizeof a->momentum);
    memcpy(a->signs, r->signs, sizeof a->signs);
    TRY(list_stage(*created, &r->in, r->open_spins, &a->in, err));
    TRY(list_stage(*created, &r->out, r->open_spins, &a->out, err));
    const dense_matrices shape = {NULL, r->by_time ? g->global[3] : 1, a->out.rows, a->in.rows, ROW_GROUP};
    return take_matrices(&s->base, &r->matrix, shape, &a->matrix, err);
}

/* ---- Diquarks ---- */

typedef struct {
    with_matrices base;
    const diquark_request *request;
    field_rows first, second, out;
    sparse_rows tensor;
} diquark;

static void queue_diquark(task *t)
{
    const diquark *s = (diquark *)t;
    launch_context *l = &t->single.context;
    queue_matrices(&s->base);
    list_fetch(l, &s->request->first, &s->first);
    list_fetch(l, &s->request->second, &s->second);
    diquark_queue(l, &s->first, &s->second, &s->out, (diquark_args){.tensor = s->tensor, s->request->conjugate},
                  local_sites(&t->lattice));
    list_deliver(l, &s->request->out, &s->out);
}

quarkd_status diquark_create(device *d, const geometry *g, const diquark_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue_diquark, .without_slot = true};
    TRY(task_create(&type, sizeof(diquark), d, g, created, err));
    diquark *s = (diquark *)*created;
    s->request = r;
    TRY(list_stage(*created, &r->first, false, &s->first, err));
    TRY(list_stage(*created, &r->second, false, &s->second, err));
    TRY(list_stage(*created, &r->out, false, &s->out, err));
    return take_matrices(&s->base, &r->tensor, (dense_matrices){NULL, 1, 16, 256, 1}, &s->tensor, err);
}
