#include "solvers/eigen/subspace.h"

#include "base/heap.h"
#include "base/lapack.h"
#include "lattice/algebra.h"

#include <complex.h>
#include <float.h>
#include <math.h>

const double round_seconds = 0.008;

/* ---- The task ---- */

static void queue_round(task *t)
{
    subspace *s = (subspace *)t;
    if (s->queue)
        s->queue(s);
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    subspace *s = (subspace *)t;
    return s->conclude(s, err);
}

static bool host_is_done(task *t)
{
    subspace *s = (subspace *)t;
    return !s->host_work.work || comms_all(t->single.context.device->comms, s->host_work.thread.finished);
}

static void end_host_work(subspace *s)
{
    host_thread_join(&s->host_work.thread);
    s->host_work.work = NULL;
}

static void destroy(task *t)
{
    subspace *s = (subspace *)t;
    device *d = t->single.context.device;
    end_host_work(s);
    if (s->destroy)
        s->destroy(s);
    holds_release(&s->bound.holds);
    dense_room_destroy(&s->dense, d);
    pool_give(&d->memory, &s->scratch);
    pool_give(&d->memory, &s->tables);
    pool_give(&d->pinned, &s->pinned);
}

quarkd_status subspace_create(size_t size, device *d, const bound_operator *bound, subspace **created,
                              quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round, destroy, host_is_done};
    const linear_operator *op = &bound->op;
    const quarkd_status status = task_create(&type, size, d, &op->lattice, (task **)created, err);
    subspace *s = *created;
    s->device = d;
    s->bound = *bound;
    s->basis = panel_of(&op->lattice, op->parity, op->precision, NULL);
    s->task.single.context.parity = op->parity;
    s->task.single.slot.flips = bound->model.flips; /* so that random vectors vanish on an open boundary */
    return status ? status : filter_set_up(s, err);
}

quarkd_status subspace_reserve(subspace *s, int count, int outputs, quarkd_error *err)
{
    /* The scratch must hold a slab of one group. */
    pool *p = &s->device->memory;
    if (s->scratch.bytes < (size_t)outputs * GROUP * 16) {
        pool_give(p, &s->scratch);
        TRY(pool_take(p, (size_t)outputs * GROUP * 16, "the eigensolver's block", &s->scratch, err));
    }
    return dense_room_create(&s->dense, s->device, s->basis, count, 2 * BLOCK, outputs, err);
}

quarkd_status subspace_round(subspace *s, void (*queue)(subspace *), step *then)
{
    s->queue = queue;
    s->conclude = then;
    return QUARKD_OK;
}

double subspace_seconds(const subspace *s, double passes)
{
    return passes * (double)s->basis.stride / s->device->backend->bandwidth;
}

/* ---- On the host ---- */

static bool run_host_work(void *context)
{
    subspace *s = context;
    return s->host_work.work(s);
}

static quarkd_status refuse_numbers(quarkd_error *err)
{
    return fail(err, QUARKD_BREAKDOWN, "the eigensolver broke down: the operator overflows, or is zero");
}

static quarkd_status share_host_result(subspace *s, quarkd_error *err)
{
    comms *c = s->device->comms;
    end_host_work(s);
    comms_broadcast(c, 0, s->host_work.result, s->host_work.bytes);
    return comms_all(c, s->host_work.thread.succeeded) ? s->then(s, err) : refuse_numbers(err);
}

quarkd_status subspace_run_on_host(subspace *s, bool (*work)(subspace *), void *result, size_t bytes, step *then)
{
    s->host_work.work = work;
    s->host_work.result = result;
    s->host_work.bytes = bytes;
    if (s->device->comms->rank == 0)
        host_thread_start(&s->host_work.thread, run_host_work, s);
    else
        s->host_work.thread.finished = s->host_work.thread.succeeded = true;
    s->then = then;
    return subspace_round(s, NULL, share_host_result);
}

/* ---- Dense products ---- */

static void queue_random(subspace *s)
{
    launch_context *l = &s->task.single.context;
    backend *b = l->device->backend;
    slot own = s->task.single.slot;
    for (int i = 0; i < BLOCK; i++)
        own.vector[i] = panel_from(s->basis, s->now.first + i).data;
    b->fill(b, l->stream, own.vector[0], 0, BLOCK * s->basis.stride);
    slot_table_write(l, 0, &own);
    for (int i = 0; i < BLOCK; i++)
        vector_random(l, s->basis.precision, i, s->seed + (uint64_t)i);
}

quarkd_status subspace_randomise(subspace *s, int at, step *then)
{
    s->now.first = at;
    s->seed += BLOCK;
    return subspace_round(s, queue_random, then);
}

static void queue_overlaps(subspace *s)
{
    dense_overlaps(&s->task.single.context, &s->dense, panel_from(s->basis, s->now.first), s->now.count,
                   (plain_columns){s->now.width, s->now.panel});
}

static quarkd_status take_overlaps(subspace *s, quarkd_error *err)
{
    s->overlaps = dense_totals(&s->task.single.context, &s->dense, s->now.count, s->now.width);
    return s->then(s, err);
}

quarkd_status subspace_overlaps(subspace *s, int first, int count, panel with, int width, step *then)
{
    s->now = (__typeof__(s->now)){with, first, count, width};
    s->then = then;
    return subspace_round(s, queue_overlaps, take_overlaps);
}

/* A slab of the outputs fits the scratch vectors, and takes about a round. */
static size_t slab_pieces(const subspace *s)
{
    const double passes = (double)s->now.count * s->now.width / BLOCK;
    const double timely = (double)s->basis.pieces * round_seconds / subspace_seconds(s, passes);
    const size_t fitting = s->scratch.bytes / 16 / (size_t)s->now.width;
    return (size_t)fmax(fmin((double)fitting, timely) / GROUP, 1) * GROUP;
}

static void queue_slab(subspace *s)
{
    launch_context *l = &s->task.single.context;
    const size_t left = s->basis.pieces - s->now.done, length = slab_pieces(s) < left ? slab_pieces(s) : left;
    const plain_columns slab = {s->now.width, {s->scratch.data, 16 * length}};
    if (!s->now.done)
        dense_send(l, &s->dense, s->basis, s->now.count, s->now.width);
    dense_combine(l, &s->dense, panel_from(s->basis, s->now.first), s->now.count, slab, s->now.done, length);
    dense_pack(l, s->now.panel, slab, s->now.done, length);
}

static quarkd_status next_slab(subspace *s, quarkd_error *err)
{
    s->now.done += slab_pieces(s);
    return s->now.done < s->basis.pieces ? QUARKD_OK : s->then(s, err);
}

quarkd_status subspace_transform(subspace *s, int first, int count, const scalar *c, panel out, int width, step *then)
{
    dense_set(&s->dense, s->basis, c, count, count, width);
    s->now = (__typeof__(s->now)){out, first, count, width};
    s->then = then;
    return subspace_round(s, queue_slab, next_slab);
}

/* ---- Orthonormal blocks ----
 *
 * With C = V^+ W and W^+ W - C^+ C = U S U^+, a pass makes (W - V C) U S^-1/2. That is orthonormal to rounding times
 * the ratio of W^+ W to the least of S, so passes are repeated until that is small. A direction that has cancelled
 * leaves rounding noise, which the next passes make as good as any. */

enum { PASSES_TO_RANDOM = 6, MAX_PASSES = 12, TOLERATED_RATIO = 64 };

static quarkd_status correct_block(subspace *s, quarkd_error *err);

static quarkd_status inspect_block(subspace *s, quarkd_error *err)
{
    return subspace_overlaps(s, 0, s->orthonormal.at + BLOCK, panel_from(s->basis, s->orthonormal.at), BLOCK,
                             correct_block);
}

static quarkd_status correct_block(subspace *s, quarkd_error *err)
{
    const int at = s->orthonormal.at, rows = at + BLOCK;
    const scalar *o = s->overlaps;
    struct {
        scalar u[BLOCK][BLOCK];
        double values[BLOCK];
        bool found;
    } gram;
    double largest = 0;
    for (int k = 0; k < BLOCK; k++) {
        largest = fmax(largest, creal(o[k * rows + at + k]));
        for (int i = 0; i < BLOCK; i++) {
            gram.u[k][i] = o[k * rows + at + i];
            for (int j = 0; j < at; j++)
                gram.u[k][i] -= conj(o[i * rows + j]) * o[k * rows + j];
        }
    }
    gram.found = hermitian_eigenpairs(BLOCK, gram.u[0], gram.values);
    comms_broadcast(s->device->comms, 0, &gram, sizeof gram);
    if (!gram.found || ++s->orthonormal.passes > MAX_PASSES)
        return refuse_numbers(err);
    if (largest == 0 || s->orthonormal.passes == PASSES_TO_RANDOM)
        return subspace_randomise(s, at, inspect_block);

    const double noise = largest * (s->basis.precision == PRECISION_DOUBLE ? DBL_EPSILON : FLT_EPSILON);
    scalar *c = NEW_ARRAY(scalar, (size_t)rows * BLOCK);
    for (int k = 0; k < BLOCK; k++) {
        for (int i = 0; i < BLOCK; i++) {
            const scalar x = c[k * rows + at + i] = gram.u[k][i] / sqrt(fmax(gram.values[k], noise));
            for (int j = 0; j < at; j++)
                c[k * rows + j] -= o[i * rows + j] * x;
        }
    }
    const bool clean = TOLERATED_RATIO * gram.values[0] > largest;
    subspace_transform(s, 0, rows, c, panel_from(s->basis, at), BLOCK, clean ? s->orthonormal.then : inspect_block);
    free(c);
    return QUARKD_OK;
}

quarkd_status subspace_orthonormalise(subspace *s, int at, step *then)
{
    s->orthonormal = (__typeof__(s->orthonormal)){at, 0, then};
    return inspect_block(s, NULL);
}

quarkd_status subspace_finish_block(subspace *s, int at, step *then, quarkd_error *err)
{
    s->orthonormal = (__typeof__(s->orthonormal)){at, 0, then};
    return correct_block(s, err);
}
