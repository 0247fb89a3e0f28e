#include "precond/deflation/access.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "solvers/eigen/subspace.h"

#include <math.h>
#include <string.h>

enum { PLAIN, WIDE };

typedef struct {
    task task;
    space *space;
    int first, count;
    const field_array *arrays;
    bool inward;
    double *staging;
} copying;

/* A round takes one vector. */
static void queue_copy(task *t)
{
    const copying *c = (copying *)t;
    launch_context *l = &t->single.context;
    const field_array *array = &c->arrays[t->round];
    const panel stored = panel_from(c->space->vectors, c->space->pairs[c->first + t->round].column);
    const plain_columns plain = {1, {t->single.slot.vector[PLAIN]}};
    const int precision = accumulator_precision(stored.precision);
    const double stretch = t->lattice.spins == 4 ? M_SQRT2 : 1; /* of the daemon's spin basis */
    single_slot_write(&t->single);
    if (c->inward) {
        l->device->backend->fill(l->device->backend, l->stream, plain.panel.data, 0, 16 * stored.pieces);
        vector_import(l, WIDE, array_fetch(l, array, c->staging), PLAIN_ARRAY, 1 / stretch);
        l->partials = 0;
        vector_narrow(l, precision, PLAIN, WIDE);
        dense_pack(l, stored, plain, 0, stored.pieces);
    } else {
        dense_unpack(l, stored, plain);
        vector_widen(l, precision, WIDE, PLAIN);
        vector_export(l, array_target(array, c->staging), WIDE, PLAIN_ARRAY, stretch);
        array_deliver(l, array, c->staging);
    }
}

static quarkd_status conclude_copy(task *t, quarkd_error *err)
{
    const copying *c = (copying *)t;
    if ((t->done = t->round + 1 == c->count) && c->inward)
        c->space->filled = c->first + c->count;
    return QUARKD_OK;
}

quarkd_status copying_create(space *s, const normal_operator *n, int first, int count, const field_array *arrays,
                             bool inward, task **created, quarkd_error *err)
{
    static const task_type type = {queue_copy, conclude_copy};
    TRY(task_create(&type, sizeof(copying), s->kept.entry->gauge->device, &n->op.lattice, created, err));
    copying *c = (copying *)*created;
    *c = (copying){c->task, s, first, count, arrays, inward};
    c->task.single.context.parity = n->op.parity;
    for (int v = PLAIN; v <= WIDE; v++)
        TRY(task_take(&c->task, vector_bytes(&n->op.lattice, n->op.parity, PRECISION_DOUBLE), "an eigenvector",
                      (double **)&c->task.single.slot.vector[v], err));
    return task_take(&c->task, array_bytes(&n->op.lattice, arrays), "an eigenvector", &c->staging, err);
}

typedef struct {
    subspace subspace;
    space *measured, *copy;
} measuring;

static quarkd_status end_measuring(subspace *s, quarkd_error *err)
{
    s->task.done = ((measuring *)s)->measured->measured = true;
    return QUARKD_OK;
}

static void destroy_measuring(subspace *s)
{
    free(((measuring *)s)->copy);
}

quarkd_status measuring_create(space *s, const normal_operator *n, task **created, quarkd_error *err)
{
    TRY(normal_subspace_create(sizeof(measuring), s->kept.entry->gauge, n, PRECISION_SINGLE, (subspace **)created,
                               err));
    measuring *m = (measuring *)*created;
    const size_t bytes = sizeof *s + (size_t)s->count * sizeof *s->pairs;
    m->subspace.destroy = destroy_measuring;
    m->copy = s->kept.published ? memcpy(allocate(1, bytes), s, bytes) : NULL;
    m->measured = m->copy ? m->copy : s;
    return subspace_measure(&m->subspace, s->vectors, m->measured->pairs, s->count, end_measuring);
}

const space *measuring_result(const task *t)
{
    return ((const measuring *)t)->measured;
}
