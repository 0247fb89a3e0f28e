#include "precond/kept_state.h"

#include "base/heap.h"

quarkd_status kept_create(gauge_field *u, content_hash key, uid_t owner, size_t size, size_t device_bytes,
                          const char *what, kept_state **created, quarkd_error *err)
{
    derived *entry;
    TRY(derived_create(u, &(derived_key){DERIVED_KEPT}, device_bytes, what, &entry, err));
    *created = entry->kept = allocate(1, size);
    **created = (kept_state){entry, u, key, owner};
    return QUARKD_OK;
}

static bool is_open_to(const kept_state *k, content_hash key, uid_t uid)
{
    return k && !k->retired && (k->owner == uid || (k->published && k->shared)) && k->key.low == key.low &&
           k->key.high == key.high;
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

void kept_publish(kept_state *k)
{
    for (derived *d = k->gauge->derived, *next; d; d = next) {
        kept_state *old = d->kept;
        next = d->next;
        if (is_open_to(old, k->key, k->owner) && old->published && old->owner == k->owner &&
            (!k->poor || old->poor || old->quality <= k->quality)) {
            old->retired = true;
            kept_release(hold(old));
        }
    }
    k->retired = false;
    k->published = true;
}

void kept_release(kept_state *k)
{
    if (!k)
        return;
    k->entry->last_use = ++k->gauge->device->use_clock;
    derived_release(k->entry);
    if (k->retired && !k->entry->holders)
        derived_evict(k->gauge, k->entry);
}
