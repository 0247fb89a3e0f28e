#include "gauge/fattening.h"

#include "lattice/task.h"

#include <string.h>

derived_key fattening_key(const fattening *f, int kind)
{
    derived_key key = {.kind = kind, .parameter = {f->two_levels}};
    _Static_assert(COUNT(key.parameter) > 2 * PATH_CLASSES, "a key holds both levels");
    if (f->two_levels)
        memcpy(key.parameter + 1, f->first, sizeof f->first);
    if (kind != DERIVED_FIRST_LEVEL)
        memcpy(key.parameter + 1 + PATH_CLASSES, f->last, sizeof f->last);
    return key;
}

/* One level goes from `links` to the first field of `made`, in a round for each direction. The last round projects that
 * field, or makes the long links in the second. */
typedef struct {
    task task;
    gauge_field *gauge;
    fatten_args args;
    char *work;
    derived *first_level, *made;
} level;

static void queue_round(task *t)
{
    const level *v = (level *)t;
    launch_context *l = &t->single.context;
    const link_field inner = gauge_field_view(v->gauge, v->work, 0), middle = gauge_field_view(v->gauge, v->work, 1);
    const link_field fat = gauge_field_view(v->gauge, v->made->memory.data, 0);
    fatten_args args = v->args;
    args.mu = t->round;
    single_slot_write(&t->single);
    args.out = inner;
    task_run(t, KERNEL_fatten_inner, &args, BOTH_PARITIES, 0);
    share_border(&inner, l, ALL_DIRECTIONS & ~(1 << args.mu));
    args.in = inner;
    args.out = middle;
    task_run(t, KERNEL_fatten_middle, &args, BOTH_PARITIES, 0);
    share_border(&middle, l, ALL_DIRECTIONS & ~(1 << args.mu));
    args.in = middle;
    args.out = fat;
    task_run(t, KERNEL_fatten_outer, &args, BOTH_PARITIES, 0);
    if (t->round < 3)
        return;
    if (v->made->key.kind == DERIVED_FIRST_LEVEL) {
        task_run(t, KERNEL_links_unitarise, &args, BOTH_PARITIES, 1);
    } else {
        args.out = gauge_field_view(v->gauge, v->made->memory.data, 1);
        task_run(t, KERNEL_links_lengthen, &args, BOTH_PARITIES, 0);
        share_long_border(&args.out, l);
    }
    share_border(&fat, l, ALL_DIRECTIONS);
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    level *v = (level *)t;
    device *d = v->gauge->device;
    const bool first = v->made->key.kind == DERIVED_FIRST_LEVEL;
    if (!(t->done = t->round == 3))
        return QUARKD_OK;
    v->made->builder = NULL;
    v->made->svd_links = first ? t->single.report->sum[0] : v->first_level ? v->first_level->svd_links : 0;
    d->counters.svd_links += first ? (uint64_t)v->made->svd_links : 0;
    ++*(first ? &d->counters.links_projected : &d->counters.links_fattened);
    /* The task lives on to hold its result, while the job that waits for it takes its own memory. */
    pool_give(&d->memory, &t->held[--t->held_count]);
    derived_release(v->first_level);
    v->first_level = NULL;
    return QUARKD_OK;
}

static void destroy(task *t)
{
    level *v = (level *)t;
    derived_release(v->first_level);
    derived_release(v->made);
    if (v->made && v->made->builder)
        derived_evict(v->made);
}

/* It takes over the hold on `first_level`, which is NULL for a level that starts from the field's own links. */
static quarkd_status level_create(gauge_field *u, derived *first_level, const double *paths, const derived_key *key,
                                  task **created, quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round, destroy};
    const quarkd_status status = task_create(&type, sizeof(level), u->device, &u->lattice, created, err);
    level *v = (level *)*created;
    v->gauge = u;
    v->first_level = first_level;
    v->args.links = first_level ? gauge_field_view(u, first_level->memory.data, 0) : u->links;
    memcpy(v->args.paths, paths, sizeof v->args.paths);
    TRY(status);
    TRY(task_take(&v->task, 2 * u->memory.bytes, "fattening the links", (double **)&v->work, err));
    TRY(derived_create(u, key, (key->kind == DERIVED_FIRST_LEVEL ? 1 : 2) * u->memory.bytes, "the fattened links",
                       &v->made, err));
    v->made->builder = &v->task;
    return QUARKD_OK;
}

/* Gives the task that is making this level, or NULL if there is none. */
static quarkd_status find_level(gauge_field *u, const derived_key *key, derived **made, quarkd_error *err)
{
    derived *d = derived_find(u, key);
    quarkd_status status = d && d->builder && u->device->prerequisite ? QUARKD_PENDING : QUARKD_OK;
    while (d && d->builder && !status && !(status = task_health(d->builder, err)))
        task_step(d->builder, err);
    if (status)
        derived_release(d);
    *made = status ? NULL : d;
    return status;
}

static quarkd_status make_level(gauge_field *u, derived *first_level, const double *paths, const derived_key *key,
                                derived **made, quarkd_error *err)
{
    task *t;
    quarkd_status status = level_create(u, first_level, paths, key, &t, err);
    if (!status && u->device->prerequisite) {
        *u->device->prerequisite = t;
        return QUARKD_PENDING;
    }
    if (!status)
        status = find_level(u, key, made, err);
    task_destroy(t);
    return status;
}

quarkd_status first_level_get(gauge_field *u, const fattening *f, derived **made, quarkd_error *err)
{
    const derived_key key = fattening_key(f, DERIVED_FIRST_LEVEL);
    TRY(find_level(u, &key, made, err));
    return *made ? QUARKD_OK : make_level(u, NULL, f->first, &key, made, err);
}

quarkd_status fattened_get(gauge_field *u, const fattening *f, derived **made, link_field pair[2], quarkd_error *err)
{
    const derived_key key = fattening_key(f, DERIVED_FATTENED);
    derived *first = NULL;
    TRY(find_level(u, &key, made, err));
    if (u->sets == 1 && !*made) {
        TRY(reserve_long_border(u, err));
        if (f->two_levels)
            TRY(first_level_get(u, f, &first, err));
        TRY(make_level(u, first, f->last, &key, made, err));
    }
    for (int i = 0; i < 2; i++)
        pair[i] = gauge_field_view(u, *made ? (*made)->memory.data : u->memory.data, i);
    return QUARKD_OK;
}
