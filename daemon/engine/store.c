#include "engine/store.h"

#include "base/heap.h"
#include "engine/shared_buffer.h"
#include "gauge/derived.h"

#include <string.h>

static object *add(store *s, object value)
{
    object *o = NEW(object);
    *o = value;
    o->number = o->kind == OBJECT_BUFFER ? 0 : ++s->last_number;
    o->holders = 1;
    o->next = s->objects;
    s->objects = o;
    return o;
}

static void destroy(store *s, object *o)
{
    object **link = &s->objects;
    while (*link != o)
        link = &(*link)->next;
    *link = o->next;
    if (o->kind == OBJECT_BUFFER) {
        if (o->pinned)
            s->device->backend->unpin(s->device->backend, o->memory.data);
        s->shared_bytes -= o->memory.bytes;
        shared_buffer_destroy(o->memory, o->descriptor);
    } else {
        gauge_field_destroy(o->gauge);
        pool_give(&s->device->memory, &o->memory);
    }
    free(o);
}

static bool is_owner(const object *o, uid_t uid)
{
    for (int i = 0; i < o->owner_count; i++)
        if (o->owners[i] == uid)
            return true;
    return false;
}

static bool is_pinned_down(const object *gauge)
{
    bool held = gauge->holders > 0;
    for (const derived *d = gauge->gauge->derived; d; d = d->next)
        held |= d->holders > 0;
    return held;
}

static bool evict_from_device(void *context)
{
    store *s = context;
    object *victim = NULL;
    derived *part = NULL;
    uint64_t oldest = UINT64_MAX;
    for (object *o = s->objects; o; o = o->next) {
        if (o->kind != OBJECT_GAUGE)
            continue;
        derived *d = derived_oldest(o->gauge);
        if (d ? d->last_use < oldest : !is_pinned_down(o) && o->last_use < oldest) {
            victim = o;
            part = d;
            oldest = d ? d->last_use : o->last_use;
        }
    }
    if (part)
        derived_evict(victim->gauge, part);
    else if (victim)
        destroy(s, victim);
    s->counters.evictions += victim != NULL;
    return victim;
}

void store_init(store *s, device *d, size_t shared_budget)
{
    *s = (store){.device = d, .shared_budget = shared_budget};
    d->memory.reclaim = evict_from_device;
    d->memory.reclaim_context = s;
}

void store_destroy(store *s)
{
    while (s->objects)
        destroy(s, s->objects);
}

static bool has_content(const object *o, const int dims[4], content_hash hash)
{
    return o->kind == OBJECT_GAUGE && o->owner_count && o->hash.low == hash.low && o->hash.high == hash.high &&
           memcmp(o->dims, dims, sizeof o->dims) == 0;
}

object *store_find_gauge(store *s, uid_t uid, const int dims[4], content_hash hash)
{
    for (object *o = s->objects; o; o = o->next) {
        if (has_content(o, dims, hash) && is_owner(o, uid)) {
            o->holders++;
            s->counters.gauge_hits++;
            return o;
        }
    }
    return NULL;
}

/* Users share a field only if the numbers agree, so a hash alone gives no access to another's. */
static object *share_equal(store *s, gauge_field *u, uid_t uid, content_hash hash)
{
    for (object *o = s->objects; o; o = o->next) {
        if (!has_content(o, u->lattice.global, hash) || (!is_owner(o, uid) && o->owner_count == MAX_OWNERS))
            continue;
        bool equal;
        o->holders++;
        if (gauge_field_equal(o->gauge, u, &equal, NULL) == QUARKD_OK && equal) {
            if (!is_owner(o, uid))
                o->owners[o->owner_count++] = uid;
            return o;
        }
        o->holders--;
    }
    return NULL;
}

object *store_add_gauge(store *s, gauge_field *u, uid_t uid, const content_hash *hash)
{
    object *o = hash ? share_equal(s, u, uid, *hash) : NULL;
    if (o) {
        gauge_field_destroy(u);
        return o;
    }
    o = add(s, (object){.kind = OBJECT_GAUGE, .gauge = u, .owners = {uid}, .owner_count = hash != NULL});
    memcpy(o->dims, u->lattice.global, sizeof o->dims);
    if (hash)
        o->hash = *hash;
    return o;
}

quarkd_status store_create_array(store *s, const object *model, bool blank, object **created, quarkd_error *err)
{
    device *d = s->device;
    object array = *model;
    const size_t bytes = count_sites(array.dims) / (size_t)d->comms->size * array.site_bytes * (size_t)array.slices;
    TRY(pool_take(&d->memory, bytes, blank ? "the gauge field" : "the spinor", &array.memory, err));
    d->backend->fill(d->backend, d->setup, array.memory.data, blank ? 0xff : 0, bytes);
    d->backend->finish(d->backend, d->setup);
    *created = add(s, array);
    return QUARKD_OK;
}

object *store_numbered(const store *s, uint64_t number)
{
    object *o = number ? s->objects : NULL;
    while (o && o->number != number)
        o = o->next;
    return o;
}

object *store_find_array(const store *s, uid_t uid, const uint8_t secret[SECRET_BYTES])
{
    object *o = s->objects;
    while (o && !(o->kind == OBJECT_ARRAY && o->creator == uid && memcmp(o->secret, secret, SECRET_BYTES) == 0))
        o = o->next;
    return o;
}

/* Each idle buffer keeps a descriptor open. */
enum { MAX_IDLE_BUFFERS = 512 };

static object *oldest_idle_buffer(const store *s, int *count)
{
    object *oldest = NULL;
    *count = 0;
    for (object *o = s->objects; o; o = o->next) {
        if (o->kind == OBJECT_BUFFER && !o->holders) {
            ++*count;
            oldest = !oldest || o->last_use < oldest->last_use ? o : oldest;
        }
    }
    return oldest;
}

static quarkd_status make_shared_room(store *s, size_t bytes, quarkd_error *err)
{
    int idle;
    for (object *o; bytes <= s->shared_budget && (o = oldest_idle_buffer(s, &idle));) {
        if (s->shared_bytes + bytes <= s->shared_budget && idle < MAX_IDLE_BUFFERS)
            break;
        destroy(s, o);
    }
    if (bytes > s->shared_budget - s->shared_bytes)
        return fail(err, QUARKD_NO_MEMORY,
                    "out of shared memory: the buffer needs %.1f MiB, and %.1f of %.1f MiB are in use",
                    (double)bytes / 0x1p20, (double)s->shared_bytes / 0x1p20, (double)s->shared_budget / 0x1p20);
    return QUARKD_OK;
}

static object *add_buffer(store *s, object buffer)
{
    /* Unpinned, it is only slower. */
    buffer.pinned = s->device->backend->pin(s->device->backend, buffer.memory.data, buffer.memory.bytes);
    s->shared_bytes += buffer.memory.bytes;
    s->counters.buffers_created++;
    return add(s, buffer);
}

quarkd_status store_adopt_buffer(store *s, int descriptor, size_t bytes, object **created, quarkd_error *err)
{
    object buffer = {.kind = OBJECT_BUFFER, .descriptor = -1};
    TRY(make_shared_room(s, bytes, err));
    TRY(shared_buffer_map(descriptor, bytes, &buffer.memory, err));
    *created = add_buffer(s, buffer);
    return QUARKD_OK;
}

quarkd_status store_create_buffer(store *s, uid_t uid, size_t bytes, object **created, quarkd_error *err)
{
    /* A descriptor cannot be taken back, so a buffer never passes to another user. */
    for (object *o = s->objects; o; o = o->next) {
        if (o->kind == OBJECT_BUFFER && !o->holders && o->memory.bytes == bytes && is_owner(o, uid)) {
            o->holders++;
            *created = o;
            return QUARKD_OK;
        }
    }
    TRY(make_shared_room(s, bytes, err));
    object buffer = {.kind = OBJECT_BUFFER, .owners = {uid}, .owner_count = 1};
    TRY(shared_buffer_create(bytes, &buffer.memory, &buffer.descriptor, err));
    *created = add_buffer(s, buffer);
    return QUARKD_OK;
}

void store_release(store *s, object *o)
{
    o->last_use = ++s->device->use_clock;
    if (--o->holders == 0 && !o->owner_count && (o->kind != OBJECT_GAUGE || !is_pinned_down(o)))
        destroy(s, o);
}

int store_count(const store *s, object_kind kind)
{
    int count = 0;
    for (const object *o = s->objects; o; o = o->next)
        count += o->kind == kind;
    return count;
}
