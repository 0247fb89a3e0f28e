/* A round takes many paths that stay within the border, or one that does not. That one is multiplied up from its end in
 * pieces, and each product is shared with the neighbours like a link. */
#include "gauge/gauge_force.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    force force;
    link_path *paths;
    size_t count, done;
    link_field tails;
} gauge_force;

/* Where the piece that starts with step `first` ends. */
static int piece_end(const link_path *p, int first)
{
    int x[4] = {0}, end = first;
    while (end < p->length && end - first < STEPS_AT_ONCE &&
           abs(x[p->steps[end] % 4] += p->steps[end] < 4 ? 1 : -1) <= PATH_REACH)
        end++;
    return end;
}

static bool is_short(const link_path *p)
{
    return piece_end(p, 0) == p->length;
}

static void add_piece(paths_args *a, const link_path *p, int first)
{
    unsigned long long steps = 0;
    for (int k = piece_end(p, first) - 1; k >= first; k--)
        steps = steps << STEP_BITS | STEP_MARK | p->steps[k];
    a->paths[a->count].coefficient = first ? 1 : p->coefficient;
    a->paths[a->count++].steps = steps;
}

static size_t round_end(const gauge_force *g)
{
    const link_path *first = &g->paths[g->done];
    size_t end = g->done + 1;
    while (is_short(first) && end < g->count && end - g->done < PATHS_AT_ONCE && is_short(&g->paths[end]) &&
           g->paths[end].mu == first->mu)
        end++;
    return end;
}

/* Multiplies up all pieces but the first, and leaves the product as the tail. */
static void queue_tail(gauge_force *g, const link_path *p, paths_args *whole)
{
    int starts[MAX_LOOP_STEPS], pieces = 0;
    for (int k = piece_end(p, 0); k < p->length; k = piece_end(p, k))
        starts[pieces++] = k;
    while (pieces--) {
        paths_args a = {whole->links, whole->tail, g->tails, .tail_mu = whole->tail_mu, .mu = pieces % 2};
        add_piece(&a, p, starts[pieces]);
        task_run(&g->force.task, KERNEL_paths_sum, &a, BOTH_PARITIES, 0);
        share_border(&g->tails, &g->force.task.single.context, 1 << a.mu);
        whole->tail = g->tails;
        whole->tail_mu = a.mu;
    }
}

static void queue_round(task *t)
{
    gauge_force *g = (gauge_force *)t;
    const bool of_force = g->force.target.momentum.place;
    if (g->force.stage != FORCE_SUMMING) {
        force_queue_end(&g->force);
        return;
    }
    if (!t->round)
        single_slot_write(&t->single);
    if (!t->round && of_force)
        links_clear(&g->force.derivative, &t->single.context);
    paths_args a = {g->force.links, .out = g->force.derivative, .mu = g->paths[g->done].mu, true};
    queue_tail(g, &g->paths[g->done], &a);
    for (size_t i = g->done, end = round_end(g); i < end; i++)
        add_piece(&a, &g->paths[i], 0);
    task_run(t, of_force ? KERNEL_paths_sum : KERNEL_loops_trace, &a, BOTH_PARITIES, !of_force);
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    gauge_force *g = (gauge_force *)t;
    if (g->force.stage != FORCE_SUMMING)
        return force_conclude_end(&g->force, err);
    g->done = round_end(g);
    if (g->force.target.momentum.place) {
        g->force.stage = g->done == g->count ? FORCE_SUMMED : FORCE_SUMMING;
        return QUARKD_OK;
    }
    t->values[0] += t->single.report->sum[0];
    t->value_count = 1;
    t->done = g->done == g->count;
    return isfinite(t->values[0]) ? QUARKD_OK : fail(err, QUARKD_NOT_FINITE, "the gauge action has overflowed");
}

static void destroy(task *t)
{
    free(((gauge_force *)t)->paths);
}

/* The comparison goes down to the steps, so that every rank finds the same order. */
static int compare_paths(const void *a, const void *b)
{
    const link_path *p = a, *q = b;
    if (p->mu != q->mu || is_short(p) != is_short(q))
        return 2 * (p->mu - q->mu) + is_short(q) - is_short(p);
    return p->length != q->length ? p->length - q->length : memcmp(p->steps, q->steps, p->length);
}

quarkd_status gauge_force_create(const gauge_field *u, const gauge_force_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round, destroy};
    TRY(force_create(&type, sizeof(gauge_force), u, &u->lattice, r->target, created, err));
    gauge_force *g = (gauge_force *)*created;
    g->paths = loops_expand(&r->table, &g->count);
    if (g->count > MAX_EXPANDED_LOOPS)
        return fail(err, QUARKD_INVALID, "with their rotations and reflections these are %zu loops; the most is %d",
                    g->count, MAX_EXPANDED_LOOPS);
    if (r->target.momentum.place) {
        link_path *closed = g->paths;
        g->paths = loops_open(closed, g->count, &g->count);
        free(closed);
    }
    qsort(g->paths, g->count, sizeof *g->paths, compare_paths);
    for (size_t i = 0; i < g->count; i++)
        if (!is_short(&g->paths[i]))
            return force_take_field(&g->force, u, &g->tails, err);
    return QUARKD_OK;
}
