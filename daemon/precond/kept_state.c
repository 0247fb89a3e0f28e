#include "precond/kept_state.h"

#include "base/heap.h"

#include <math.h>

quarkd_status kept_create(gauge_field *u, content_hash key, uid_t owner, size_t size, size_t device_bytes,
                          const char *what, kept_state **created, quarkd_error *err)
{
    derived *entry;
    TRY(derived_create(u, &(derived_key){DERIVED_KEPT}, device_bytes, what, &entry, err));
    *created = entry->kept = allocate(1, size);
    **created = (kept_state){entry, key, owner, u->kin, u->clock};
    return QUARKD_OK;
}

static bool has_key(const kept_state *k, content_hash key)
{
    return k && !k->retired && k->key.low == key.low && k->key.high == key.high;
}

static bool is_open_to(const kept_state *k, content_hash key, uid_t uid)
{
    return has_key(k, key) && !k->entry->inherited && (k->owner == uid || (k->published && k->shared));
}

static bool is_of_kin(const kept_state *k, const gauge_field *u, content_hash key, uid_t uid)
{
    return has_key(k, key) && k->entry->heritable && k->published && k->owner == uid && k->kin == u->kin;
}

static kept_state *hold(kept_state *k)
{
    if (k)
        k->entry->holders++;
    return k;
}

kept_state *kept_find(gauge_field *u, content_hash key, uid_t uid)
{
    kept_state *best = NULL;
    for (const derived *d = u->derived; d; d = d->next) {
        kept_state *k = d->kept;
        if (is_open_to(k, key, uid) && k->published &&
            (!best || k->quality > best->quality || (k->quality == best->quality && k->owner == uid)))
            best = k;
    }
    return hold(best);
}

kept_state *kept_numbered(gauge_field *u, content_hash key, uid_t uid, uint64_t id)
{
    for (const derived *d = u->derived; d; d = d->next)
        if (is_open_to(d->kept, key, uid) && ((kept_state *)d->kept)->id == id)
            return hold(d->kept);
    return NULL;
}

kept_state *kept_nearest(gauge_field *u, content_hash key, uid_t uid)
{
    kept_state *best = NULL;
    const gauge_field *v = u;
    do {
        for (const derived *d = v->derived; d; d = d->next) {
            kept_state *k = d->kept;
            if (is_of_kin(k, u, key, uid) && (!best || fabs(k->clock - u->clock) < fabs(best->clock - u->clock)))
                best = k;
        }
    } while ((v = v->next_relative) != u);
    return hold(best);
}

static void retire(kept_state *k)
{
    k->retired = true;
    kept_release(hold(k));
}

static void retire_inherited(const kept_state *k)
{
    const gauge_field *u = k->entry->gauge, *v = u;
    do {
        for (derived *d = v->derived, *next; d; d = next) {
            next = d->next;
            if (d->inherited && is_of_kin(d->kept, u, k->key, k->owner))
                retire(d->kept);
        }
    } while ((v = v->next_relative) != u);
}

void kept_publish(kept_state *k)
{
    retire_inherited(k);
    for (derived *d = k->entry->gauge->derived, *next; d; d = next) {
        kept_state *old = d->kept;
        next = d->next;
        if (is_open_to(old, k->key, k->owner) && old->published && old->owner == k->owner &&
            (!k->poor || old->poor || old->quality <= k->quality))
            retire(old);
    }
    k->retired = false;
    k->published = true;
}

void kept_release(kept_state *k)
{
    if (!k)
        return;
    k->entry->last_use = ++k->entry->gauge->device->use_clock;
    derived_release(k->entry);
    if (k->retired && !k->entry->holders)
        derived_evict(k->entry);
}
