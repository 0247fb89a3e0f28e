#include "precond/deflation/eigcg_window.h"

#include "base/heap.h"
#include "base/lapack.h"
#include "solvers/vectors.h"

#include <complex.h>
#include <math.h>
#include <string.h>

enum { KEPT = 2 * NEW_VECTORS, WINDOW = KEPT + 64 };

struct eigcg_window {
    subspace subspace;
    const space *old;
    space *grown;
    int old_count, block;
    memory window_memory, record; /* the second has alpha and |r|^2 of each iteration */
    panel window;
    int size;
    bool is_cut;
    double lengths[WINDOW]; /* of the window's vectors */
    double last_alpha, last_rr;
    struct {
        double t[WINDOW][WINDOW];
        double newest[KEPT]; /* the part of the last residual in each kept vector */
        double typical;      /* the median of the new vectors' Ritz values */
        scalar rotation[KEPT * WINDOW];
    } small;
    scalar *h;      /* V^+ A V for the grown space */
    double *values; /* they follow it in memory */
};

bool space_can_grow(const normal_operator *n, const space *old, int limit)
{
    const int count = old ? old->count : 0;
    return count < limit && count + NEW_VECTORS <= MAX_EIGENVECTORS &&
           2 * (count + WINDOW) <= operator_dimension(&n->op) && (!old || old->vectors.precision != PRECISION_DOUBLE);
}

task *window_task(eigcg_window *h)
{
    return &h->subspace.task;
}

void window_enter(const eigcg_window *h, slot *s)
{
    s->vector[V_T] = panel_from(h->window, h->size).data;
    s->table = (double(*)[2])h->record.data;
    s->krylov.limit = s->krylov.limit < WINDOW - h->size ? s->krylov.limit : WINDOW - h->size;
    s->krylov.restart = !h->size;
}

static quarkd_status rest(subspace *s, quarkd_error *err)
{
    s->task.done = true;
    return QUARKD_OK;
}

/* ---- The window ---- */

static void extend_t(eigcg_window *h, double alpha, double rr)
{
    const int n = h->size++;
    double *column = h->small.t[n];
    const double beta = n ? rr / h->last_rr : 0, coupling = n ? -sqrt(beta) / h->last_alpha : 0;
    const bool after_cut = n == KEPT && h->is_cut;
    for (int i = 0; i < n; i++)
        h->small.t[i][n] = column[i] = coupling * (after_cut ? h->small.newest[i] : i == n - 1);
    column[n] = 1 / alpha + (n ? beta / h->last_alpha : 0);
    h->lengths[n] = sqrt(rr);
    h->last_alpha = alpha;
    h->last_rr = rr;
}

/* The lowest eigenvectors of the leading n rows, as columns of `rows`. */
static bool lowest_of(eigcg_window *h, int n, int rows, double *vectors)
{
    double *t = NEW_ARRAY(double, (size_t)n *(size_t)n), values[WINDOW];
    for (int i = 0; i < n; i++)
        memcpy(t + (ptrdiff_t)i * n, h->small.t[i], (size_t)n * sizeof *t);
    const bool found = symmetric_eigenpairs(n, t, values);
    for (int i = 0; i < NEW_VECTORS * rows; i++)
        vectors[i] = i % rows < n ? t[i / rows * n + i % rows] : 0;
    h->small.typical = values[NEW_VECTORS / 2];
    free(t);
    return found;
}

static void set_rotation(eigcg_window *h, const double *vectors, int count)
{
    for (int i = 0; i < count * h->size; i++)
        h->small.rotation[i] = vectors[i] / h->lengths[i % h->size];
}

static bool choose_kept(subspace *s)
{
    eigcg_window *h = (eigcg_window *)s;
    double q[KEPT][WINDOW], image[KEPT][WINDOW], projected[KEPT][KEPT], values[KEPT];
    if (!lowest_of(h, WINDOW, WINDOW, q[0]) || !lowest_of(h, WINDOW - 1, WINDOW, q[NEW_VECTORS]))
        return false;
    orthonormalise_columns(WINDOW, KEPT, q[0]);
    multiply(WINDOW, KEPT, WINDOW, h->small.t[0], false, q[0], image[0]);
    multiply(KEPT, KEPT, WINDOW, q[0], true, image[0], projected[0]);
    if (!symmetric_eigenpairs(KEPT, projected[0], values))
        return false;
    multiply(WINDOW, KEPT, KEPT, q[0], false, projected[0], image[0]);
    set_rotation(h, image[0], KEPT);
    memset(h->small.t, 0, sizeof h->small.t);
    for (int i = 0; i < KEPT; i++) {
        h->small.t[i][i] = values[i];
        h->small.newest[i] = image[i][WINDOW - 1];
    }
    return true;
}

static quarkd_status cut_window(subspace *s, quarkd_error *err)
{
    eigcg_window *h = (eigcg_window *)s;
    h->is_cut = true;
    for (h->size = 0; h->size < KEPT; h->size++)
        h->lengths[h->size] = 1;
    return subspace_transform(s, 0, WINDOW, h->small.rotation, h->window, KEPT, rest);
}

/* ---- The larger space ---- */

static quarkd_status publish(subspace *s, quarkd_error *err)
{
    eigcg_window *h = (eigcg_window *)s;
    for (int i = 0; i < h->grown->count; i++)
        h->grown->pairs[i].value = h->values[i];
    h->grown->kept.quality = (h->old ? h->old->kept.quality : 0) + h->grown->count - h->old_count;
    space_publish(h->grown);
    s->device->counters.spaces_grown++;
    return rest(s, err);
}

/* A vector that was nearly in the space already improves that, and leaves a high Ritz vector, which is dropped. */
static quarkd_status rotate_space(subspace *s, quarkd_error *err)
{
    const eigcg_window *h = (eigcg_window *)s;
    const int all = h->grown->count;
    while (h->grown->count > h->old_count + 1 && h->values[h->grown->count - 1] > 3 * h->small.typical)
        h->grown->count--;
    return subspace_transform(s, 0, all, h->h, s->basis, h->grown->count, publish);
}

static bool find_ritz_pairs(subspace *s)
{
    eigcg_window *h = (eigcg_window *)s;
    for (int i = 0; i < h->old_count; i++)
        h->h[(ptrdiff_t)h->old->pairs[i].column * (h->grown->count + 1)] = h->old->pairs[i].value;
    return hermitian_eigenpairs(h->grown->count, h->h, h->values);
}

static step add_block;

static quarkd_status enter_block(subspace *s, quarkd_error *err)
{
    eigcg_window *h = (eigcg_window *)s;
    const size_t rows = (size_t)h->block + BLOCK, count = (size_t)h->grown->count;
    for (size_t k = 0; k < BLOCK; k++)
        memcpy(h->h + ((size_t)h->block + k) * count, s->overlaps + k * rows, rows * sizeof *h->h);
    if ((h->block += BLOCK) < h->grown->count)
        return add_block(s, err);
    return subspace_run_on_host(s, find_ritz_pairs, h->h, count * (count * sizeof *h->h + sizeof *h->values),
                                rotate_space);
}

static quarkd_status overlap_image(subspace *s, quarkd_error *err)
{
    const eigcg_window *h = (eigcg_window *)s;
    return subspace_overlaps(s, 0, h->block + BLOCK, h->window, BLOCK, enter_block);
}

static quarkd_status apply_operator(subspace *s, quarkd_error *err)
{
    const eigcg_window *h = (eigcg_window *)s;
    return subspace_filter(s, h->block, h->window, THE_OPERATOR, overlap_image);
}

static quarkd_status add_block(subspace *s, quarkd_error *err)
{
    return subspace_orthonormalise(s, ((eigcg_window *)s)->block, apply_operator);
}

static void queue_old_vectors(subspace *s)
{
    const eigcg_window *h = (eigcg_window *)s;
    if (h->old)
        dense_unpack(&s->task.single.context, h->old->vectors, (plain_columns){h->old_count, s->basis});
}

static quarkd_status copy_old_vectors(subspace *s, quarkd_error *err)
{
    s->basis = ((eigcg_window *)s)->grown->vectors;
    return subspace_round(s, queue_old_vectors, add_block);
}

static quarkd_status store_new_vectors(subspace *s, quarkd_error *err)
{
    const eigcg_window *h = (eigcg_window *)s;
    return subspace_transform(s, 0, h->size, h->small.rotation, panel_from(h->grown->vectors, h->old_count),
                              NEW_VECTORS, copy_old_vectors);
}

static bool choose_new_vectors(subspace *s)
{
    eigcg_window *h = (eigcg_window *)s;
    double vectors[NEW_VECTORS * WINDOW];
    if (!lowest_of(h, h->size, h->size, vectors))
        return false;
    set_rotation(h, vectors, NEW_VECTORS);
    return true;
}

void window_add_iterations(eigcg_window *h, int iterations, bool last)
{
    subspace *s = &h->subspace;
    const double(*record)[2] = (const double(*)[2])h->record.data;
    for (int i = 0; i < iterations; i++)
        extend_t(h, record[i][0], record[i][1]);
    s->task.done = h->size < (last ? KEPT : WINDOW);
    if (!s->task.done)
        subspace_run_on_host(s, last ? choose_new_vectors : choose_kept, &h->small, sizeof h->small,
                             last ? store_new_vectors : cut_window);
}

static void destroy(subspace *s)
{
    eigcg_window *h = (eigcg_window *)s;
    pool_give(&s->device->memory, &h->window_memory);
    pool_give(&s->device->pinned, &h->record);
    space_release(h->grown);
    free(h->h);
}

static quarkd_status set_up(eigcg_window *h, gauge_field *u, const normal_operator *n, uid_t owner)
{
    subspace *s = &h->subspace;
    device *d = s->device;
    const int count = h->old_count + NEW_VECTORS, room = (count + WINDOW) / WINDOW * WINDOW;
    TRY(space_create(u, n, owner, count, PRECISION_SINGLE, &h->grown, NULL));
    h->grown->kept.retired = true;
    h->grown->origin = QUARKD_BY_EIGCG;
    TRY(pool_take(&d->memory, WINDOW * s->basis.stride, "eigcg's window", &h->window_memory, NULL));
    TRY(pool_take(&d->pinned, sizeof(double[WINDOW][2]), "eigcg's window", &h->record, NULL));
    TRY(subspace_reserve(s, room, room, NULL));
    if (!comms_all(d->comms, (h->h = calloc((size_t)count * (size_t)(count + 1), sizeof *h->h))))
        return QUARKD_NO_MEMORY;
    h->values = (double *)(h->h + (ptrdiff_t)count * count);
    s->basis.data = h->window_memory.data;
    h->window = s->basis;
    s->task.done = true;
    d->backend->fill(d->backend, d->setup, h->window.data, 0, h->window_memory.bytes);
    d->backend->finish(d->backend, d->setup);
    return QUARKD_OK;
}

eigcg_window *window_create(gauge_field *u, const normal_operator *n, const space *old, uid_t owner)
{
    eigcg_window *h = NULL;
    const quarkd_status status = normal_subspace_create(sizeof *h, u, n, PRECISION_SINGLE, (subspace **)&h, NULL);
    if (!h)
        return NULL;
    h->old = old;
    h->block = h->old_count = old ? old->count : 0;
    h->subspace.destroy = status ? NULL : destroy;
    if (!status && !set_up(h, u, n, owner))
        return h;
    task_destroy(window_task(h));
    return NULL;
}
