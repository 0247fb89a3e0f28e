#include "precond/deflation/pass.h"

#include "base/heap.h"
#include "lattice/task.h"

#include <complex.h>

/* A pass waits for more solves for at least so many of the engine's turns, and for so many times as long as a pass
 * takes. */
enum { PATIENCE_TURNS = 4, PATIENCE_PASSES = 8, NARROW = 16 };

typedef struct pass {
    task task;
    space *space;
    dense_room room;
    int width;
    projection *projections[MAX_WIDTH];
    void *vectors[MAX_WIDTH];
} pass;

static void queue_pass(task *t)
{
    pass *p = (pass *)t;
    const space *s = p->space;
    const plain_columns w = {p->width, .list = p->vectors};
    if (t->round == 0)
        dense_overlaps(&t->single.context, &p->room, s->vectors, s->count, w);
    if (t->round == 1) {
        dense_send(&t->single.context, &p->room, s->vectors, s->count, p->width);
        dense_combine(&t->single.context, &p->room, s->vectors, s->count, w, 0, s->vectors.pieces);
    }
}

static quarkd_status conclude_pass(task *t, quarkd_error *err)
{
    pass *p = (pass *)t;
    const space *s = p->space;
    if ((t->done = t->round == 1))
        return QUARKD_OK;
    const scalar *overlaps = dense_totals(&t->single.context, &p->room, s->count, p->width);
    scalar *c = NEW_ARRAY(scalar, (size_t)s->count * (size_t)p->width);
    /* A mode that is zero but for rounding is left alone. */
    const double least = 1e-13 * s->pairs[s->count - 1].value;
    for (int k = 0; k < p->width; k++) {
        for (const eigenpair *e = s->pairs; e < s->pairs + s->count; e++) {
            const double value = e->value + p->projections[k]->shift;
            c[k * s->count + e->column] = value > least ? overlaps[k * s->count + e->column] / value : 0;
        }
    }
    dense_set(&p->room, s->vectors, c, s->count, s->count, p->width);
    free(c);
    return QUARKD_OK;
}

static void destroy_pass(task *t)
{
    dense_room_destroy(&((pass *)t)->room, t->single.context.device);
}

static void end_pass(struct projection_queue *g, bool served)
{
    for (int k = 0; k < g->pass->width; k++)
        g->pass->projections[k]->state = served ? PROJECTION_DONE : PROJECTION_SKIPPED;
    task_destroy(&g->pass->task);
    g->pass = NULL;
}

static void begin_pass(space *s, const geometry *lattice)
{
    static const task_type type = {queue_pass, conclude_pass, destroy_pass};
    struct projection_queue *g = &s->projection_queue;
    device *d = s->kept.entry->gauge->device;
    const quarkd_status status = task_create(&type, sizeof(pass), d, lattice, (task **)&g->pass, NULL);
    pass *p = g->pass;
    p->space = s;
    for (; g->waiting && p->width < MAX_WIDTH; g->waiting = g->waiting->next) {
        g->waiting->state = PROJECTION_RUNS;
        p->vectors[p->width] = g->waiting->vector;
        p->projections[p->width++] = g->waiting;
    }
    const int most = p->width > NARROW ? MAX_WIDTH : NARROW;
    if (status || dense_room_create(&p->room, d, s->vectors, s->count, most, most, NULL))
        end_pass(g, false);
    d->counters.deflation_passes += !!g->pass;
}

static bool pass_is_due(space *s)
{
    struct projection_queue *g = &s->projection_queue;
    device *d = s->kept.entry->gauge->device;
    int count = 0;
    for (const projection *p = g->waiting; p; p = p->next)
        count++;
    const double seconds = 2 * (double)s->kept.entry->memory.bytes / d->backend->bandwidth;
    return count >= g->solves || count >= MAX_WIDTH ||
           (++g->polls > PATIENCE_TURNS * count && device_clock(d) - g->since > PATIENCE_PASSES * seconds);
}

void pass_join(space *s, projection *p)
{
    struct projection_queue *g = &s->projection_queue;
    projection **end = &g->waiting;
    if (!g->waiting)
        g->since = device_clock(s->kept.entry->gauge->device);
    g->polls = g->waiting ? g->polls : 0;
    while (*end)
        end = &(*end)->next;
    p->next = NULL;
    p->state = PROJECTION_WAITS;
    *end = p;
}

bool pass_step(space *s, const geometry *lattice, projection *p, bool leave)
{
    struct projection_queue *g = &s->projection_queue;
    if (leave && p->state == PROJECTION_WAITS) {
        projection **link = &g->waiting;
        while (*link != p)
            link = &(*link)->next;
        *link = p->next;
        p->state = PROJECTION_SKIPPED;
    }
    if (!g->pass && p->state == PROJECTION_WAITS && pass_is_due(s))
        begin_pass(s, lattice);
    quarkd_error fault = {QUARKD_OK};
    while (g->pass && task_step(&g->pass->task, &fault))
        if (g->pass->task.done)
            end_pass(g, !fault.status);
    return p->state >= PROJECTION_DONE;
}
