#include "precond/multigrid/inversion.h"

#include "base/host_thread.h"
#include "base/lapack.h"
#include "precond/multigrid/levels.h"

#include <complex.h>
#include <stdlib.h>

/* Round 0 inverts the site matrices and fetches this rank's rows of the last level. Round 1 waits for the thread that
 * inverts the whole of that, and round 2 sends the rows of the inverse. */
typedef struct {
    task task;
    hierarchy hierarchy;
    coarse_inverses inverses;
    double *scratch;
    double complex *whole; /* by columns */
    host_thread thread;
} inversion;

static size_t rows_bytes(const hierarchy *h)
{
    return (size_t)h->last_rows * (size_t)h->last_size * sizeof(float complex);
}

static void queue(task *t)
{
    inversion *s = (inversion *)t;
    const launch_context *l = &t->single.context;
    backend *b = l->device->backend;
    if (t->round == 0) {
        coarse_context c;
        coarse_context_init(&c, l, &s->hierarchy, &s->inverses);
        invert_sites(&c, (float *)s->scratch);
        if (s->whole)
            b->copy(b, l->stream, t->pinned.data, s->hierarchy.last_matrix, rows_bytes(&s->hierarchy));
    } else if (t->round == 2) {
        b->copy(b, l->stream, s->inverses.last, t->pinned.data, rows_bytes(&s->hierarchy));
    }
}

/* Gives the place in the whole matrix of number i of this rank's rows. */
static double complex *element(const inversion *s, size_t i)
{
    const size_t rows = (size_t)s->hierarchy.last_rows, rank = (size_t)s->task.single.context.device->comms->rank;
    return s->whole + i / rows * (size_t)s->hierarchy.last_size + rank * rows + i % rows;
}

static bool invert_whole(void *context)
{
    inversion *s = context;
    return invert_matrix(s->hierarchy.last_size, s->whole);
}

static void start_inverting(inversion *s)
{
    const size_t size = (size_t)s->hierarchy.last_size, vectors = (size_t)s->hierarchy.first.vectors;
    for (size_t i = 0; i < rows_bytes(&s->hierarchy) / sizeof(float complex); i++)
        *element(s, i) = ((const float complex *)s->task.pinned.data)[i];
    int sides[4];
    process_grid(&s->task.lattice, sides);
    for (size_t column = 0; column < size; column++) {
        comms_sum(s->task.single.context.device->comms, sides, (double *)(s->whole + column * size), 2 * (int)size);
        s->whole[column * size + column] += s->inverses.diagonal + I * (column / vectors % 2 ? -1 : 1) * s->inverses.mu;
    }
    host_thread_start(&s->thread, invert_whole, s);
}

static bool host_is_done(task *t)
{
    return t->round != 1 || comms_all(t->single.context.device->comms, ((inversion *)t)->thread.finished);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    inversion *s = (inversion *)t;
    if ((t->done = !s->whole || t->round == 2))
        return QUARKD_OK;
    if (t->round == 0) {
        start_inverting(s);
        return QUARKD_OK;
    }
    if (!comms_all(t->single.context.device->comms, s->thread.succeeded))
        return fail(err, QUARKD_SINGULAR, "the last level of multigrid is singular");
    for (size_t i = 0; i < rows_bytes(&s->hierarchy) / sizeof(float complex); i++)
        ((float complex *)t->pinned.data)[i] = (float complex) * element(s, i);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    inversion *s = (inversion *)t;
    host_thread_join(&s->thread);
    free(s->whole);
}

quarkd_status inversion_create(device *d, const geometry *g, const hierarchy *h, const coarse_inverses *inverses,
                               task **created, quarkd_error *err)
{
    static const task_type type = {queue, conclude, destroy, host_is_done, .without_slot = true};
    static const char what[] = "the inverses of multigrid";
    TRY(task_create(&type, sizeof(inversion), d, g, created, err));
    inversion *s = (inversion *)*created;
    s->hierarchy = *h;
    s->inverses = *inverses;
    TRY(task_take(&s->task, site_inverse_bytes(h), what, &s->scratch, err));
    if (!h->last_size)
        return QUARKD_OK;
    TRY(pool_take(&d->pinned, rows_bytes(h), what, &s->task.pinned, err));
    s->whole = calloc((size_t)h->last_size * (size_t)h->last_size, sizeof *s->whole);
    return comms_all(d->comms, s->whole) ? QUARKD_OK : fail(err, QUARKD_NO_MEMORY, "the host has no room for %s", what);
}
