#include "gauge/fattening.h"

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

static void run(single_slot *s, kernel_id kernel, const fatten_args *args)
{
    launch k = launch_of(&s->context, kernel, PRECISION_DOUBLE, args);
    k.frame.sums = kernel == KERNEL_links_unitarise;
    launch_queue(&s->context, &k);
}

/* One level, from `links` to the first field of `made`; then the projection, or the long links in the second. */
static void queue_level(gauge_field *u, single_slot *s, link_field links, const double *paths, char *work,
                        derived *made)
{
    const link_field inner = gauge_field_view(u, work, 0), middle = gauge_field_view(u, work, 1);
    const link_field fat = gauge_field_view(u, made->memory.data, 0);
    fatten_args args = {.links = links};
    memcpy(args.paths, paths, sizeof args.paths);
    for (args.mu = 0; args.mu < 4; args.mu++) {
        args.out = inner;
        run(s, KERNEL_fatten_inner, &args);
        share_border(&inner, &s->context, ALL_DIRECTIONS & ~(1 << args.mu));
        args.in = inner;
        args.out = middle;
        run(s, KERNEL_fatten_middle, &args);
        share_border(&middle, &s->context, ALL_DIRECTIONS & ~(1 << args.mu));
        args.in = middle;
        args.out = fat;
        run(s, KERNEL_fatten_outer, &args);
    }
    if (made->key.kind == DERIVED_FIRST_LEVEL) {
        run(s, KERNEL_links_unitarise, &args);
    } else {
        args.out = gauge_field_view(u, made->memory.data, 1);
        run(s, KERNEL_links_lengthen, &args);
        share_long_border(&args.out, &s->context);
    }
    share_border(&fat, &s->context, ALL_DIRECTIONS);
}

static quarkd_status make_level(gauge_field *u, link_field links, const double *paths, const derived_key *key,
                                derived **made, quarkd_error *err)
{
    device *d = u->device;
    const bool first = key->kind == DERIVED_FIRST_LEVEL;
    single_slot s;
    memory work = {0};
    TRY(gauge_field_slot(u, &s, err));
    quarkd_status status = pool_take(&d->memory, 2 * u->memory.bytes, "fattening the links", &work, err);
    if (!status)
        status = derived_create(u, key, (first ? 1 : 2) * u->memory.bytes, "the fattened links", made, err);
    if (!status) {
        queue_level(u, &s, links, paths, work.data, *made);
        (*made)->svd_links = first ? single_slot_sums(&s)[0] : 0;
        d->counters.svd_links += (uint64_t)(*made)->svd_links;
        ++*(first ? &d->counters.links_projected : &d->counters.links_fattened);
    }
    d->backend->finish(d->backend, s.context.stream);
    pool_give(&d->memory, &work);
    single_slot_destroy(&s);
    return status;
}

quarkd_status first_level_get(gauge_field *u, const fattening *f, derived **made, quarkd_error *err)
{
    const derived_key key = fattening_key(f, DERIVED_FIRST_LEVEL);
    return (*made = derived_find(u, &key)) ? QUARKD_OK : make_level(u, u->links, f->first, &key, made, err);
}

static quarkd_status make(gauge_field *u, const fattening *f, const derived_key *key, derived **made, quarkd_error *err)
{
    if (!f->two_levels)
        return make_level(u, u->links, f->last, key, made, err);
    derived *first;
    TRY(first_level_get(u, f, &first, err));
    const quarkd_status status = make_level(u, gauge_field_view(u, first->memory.data, 0), f->last, key, made, err);
    if (!status)
        (*made)->svd_links = first->svd_links;
    derived_release(first);
    return status;
}

quarkd_status fattened_get(gauge_field *u, const fattening *f, derived **made, link_field pair[2], quarkd_error *err)
{
    const derived_key key = fattening_key(f, DERIVED_FATTENED);
    *made = NULL;
    if (u->sets == 1 && !(*made = derived_find(u, &key))) {
        TRY(reserve_long_border(u, err));
        TRY(make(u, f, &key, made, err));
    }
    for (int i = 0; i < 2; i++)
        pair[i] = gauge_field_view(u, *made ? (*made)->memory.data : u->memory.data, i);
    return QUARKD_OK;
}
