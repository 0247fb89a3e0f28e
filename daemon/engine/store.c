#include "engine/store.h"

#include "base/heap.h"
#include "engine/buffers.h"
#include "engine/names.h"
#include "gauge/derived.h"

#include <string.h>

/* An upload is compared with so many fields, since a host may send several smearings of each. Beyond that step, nothing
 * derived from one field would help with the other. */
enum { RECENT_FIELDS = 4 };
static const double longest_step = 0.25;

object *store_add(store *s, account *a, object model)
{
    object *o = NEW(object);
    *o = model;
    o->number =
        o->kind == OBJECT_BUFFER ? (uint64_t)(1 + s->device->comms->rank) << 40 | ++s->last_buffer : ++s->last_number;
    o->last_use = o->kind == OBJECT_BUFFER ? 0 : ++s->device->use_clock;
    if (o->kind != OBJECT_BUFFER)
        o->whole_bytes =
            (o->kind == OBJECT_GAUGE ? o->gauge->memory : o->memory).bytes * (size_t)s->device->comms->size;
    o->creator = a->uid;
    o->payer = a;
    o->holders = 1;
    o->link = &s->objects[o->kind];
    if ((o->next = *o->link))
        o->next->link = &o->next;
    s->counts[o->kind]++;
    s->version += o->kind == OBJECT_GAUGE;
    return *o->link = o;
}

void store_remove(store *s, object *o)
{
    if ((*o->link = o->next))
        o->next->link = o->link;
    s->counts[o->kind]--;
    s->version += o->kind == OBJECT_GAUGE;
    if (o->kind == OBJECT_BUFFER) {
        buffer_unmap(s, o);
    } else if (o->exported.valid) {
        s->device->backend->unshare(s->device->backend, o->memory.data, o->memory.bytes, &o->exported);
        pool_discard(&s->device->memory, &o->memory);
    } else {
        gauge_field_destroy(o->gauge);
        pool_give(&s->device->memory, &o->memory);
        pool_give(&s->spill, &o->spilled);
        pool_trim(&s->spill);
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

bool derived_is_held(const object *o)
{
    for (const derived *d = o->gauge ? o->gauge->derived : NULL; d; d = d->next)
        if (d->holders)
            return true;
    return false;
}

void store_init(store *s, device *d, size_t shared_budget, size_t spill_budget)
{
    *s = (store){.device = d, .shared_budget = shared_budget};
    pool_init(&s->spill, d->backend, d->comms, d->setup, PAGED_MEMORY, spill_budget);
}

void store_destroy(store *s)
{
    while (s->names)
        name_remove(s, s->names->owner, &s->names->naming, NULL);
    for (int kind = 0; kind < OBJECT_KINDS; kind++) {
        for (object *o = s->objects[kind], *next; o; o = next) {
            next = o->next;
            store_remove(s, o);
        }
    }
}

static bool has_content(const object *o, const int dims[4], content_hash hash)
{
    return o->owner_count && o->hash.low == hash.low && o->hash.high == hash.high &&
           memcmp(o->dims, dims, sizeof o->dims) == 0;
}

object *store_find_gauge(store *s, uid_t uid, const int dims[4], content_hash hash)
{
    for (object *o = s->objects[OBJECT_GAUGE]; o; o = o->next) {
        if (has_content(o, dims, hash) && is_owner(o, uid)) {
            o->holders++;
            s->counters.gauge_hits++;
            return o;
        }
    }
    return NULL;
}

static field_difference difference_from(object *o, gauge_field *u)
{
    field_difference d;
    o->users++;
    gauge_field_compare(o->gauge, u, &d, NULL);
    o->users--;
    return d;
}

void store_find_relative(store *s, gauge_field *u, uid_t uid)
{
    object *nearest = NULL;
    double least = longest_step;
    int left = RECENT_FIELDS;
    for (object *o = s->objects[OBJECT_GAUGE]; o && left; o = o->next) {
        if (o->creator != uid || o->spilled.data || o->gauge->sets != 1 ||
            memcmp(o->dims, u->lattice.global, sizeof o->dims) != 0)
            continue;
        left--;
        const double step = difference_from(o, u).step;
        if (step < least) {
            if (nearest)
                nearest->users--;
            least = step;
            (nearest = o)->users++;
        }
    }
    if (nearest) {
        nearest->users--;
        gauge_field_relate(u, nearest->gauge, nearest->gauge->kin, least);
    }
}

/* Users share a field only if the numbers agree, so a hash alone gives no access to another's. */
static object *share_equal(store *s, gauge_field *u, uid_t uid, content_hash hash)
{
    for (object *o = s->objects[OBJECT_GAUGE]; o; o = o->next) {
        if (!has_content(o, u->lattice.global, hash) || o->spilled.data ||
            (!is_owner(o, uid) && o->owner_count == MAX_OWNERS))
            continue;
        if (difference_from(o, u).equal) {
            if (!is_owner(o, uid))
                o->owners[o->owner_count++] = uid;
            o->holders++;
            s->version++;
            return o;
        }
    }
    return NULL;
}

object *store_add_gauge(store *s, gauge_field *u, account *a, const content_hash *hash)
{
    object *o = hash ? share_equal(s, u, a->uid, *hash) : NULL;
    if (o) {
        gauge_field_destroy(u);
        return o;
    }
    o = store_add(s, a, (object){.kind = OBJECT_GAUGE, .gauge = u, .owners = {a->uid}, .owner_count = hash != NULL});
    memcpy(o->dims, u->lattice.global, sizeof o->dims);
    if (hash)
        o->hash = *hash;
    return o;
}

static void fill_now(device *d, memory m, unsigned char value)
{
    d->backend->fill(d->backend, d->setup, m.data, value, m.bytes);
    d->backend->finish(d->backend, d->setup);
}

quarkd_status store_create_array(store *s, account *a, const object *model, bool blank, object **created,
                                 quarkd_error *err)
{
    device *d = s->device;
    object array = *model;
    const size_t bytes = count_sites(array.dims) / (size_t)d->comms->size * array.site_bytes * (size_t)array.slices;
    TRY(pool_take(&d->memory, bytes, blank ? "the gauge field" : "the spinor", &array.memory, err));
    if (blank)
        fill_now(d, array.memory, 0xff);
    array.unfilled = !blank;
    *created = store_add(s, a, array);
    return QUARKD_OK;
}

void store_fill(store *s, object *o)
{
    if (o->unfilled)
        fill_now(s->device, o->memory, 0);
    o->unfilled = false;
}

quarkd_status store_create_device_buffer(store *s, account *a, size_t bytes, object **created, quarkd_error *err)
{
    device *d = s->device;
    /* The buffer counts as in use, so that it is never spilled. */
    object buffer = {.kind = OBJECT_ARRAY, .users = 1};
    bytes = (bytes + SHARED_GRAIN - 1) / SHARED_GRAIN * SHARED_GRAIN;
    TRY(pool_take(&d->memory, bytes, "the device buffer", &buffer.memory, err));
    fill_now(d, buffer.memory, 0);
    if (!(buffer.exported = d->backend->share(d->backend, buffer.memory.data, bytes)).valid) {
        pool_give(&d->memory, &buffer.memory);
        return fail(err, QUARKD_INVALID, "the daemon cannot export device memory here; use shared spinors");
    }
    *created = store_add(s, a, buffer);
    return QUARKD_OK;
}

object *store_numbered(const store *s, uint64_t number)
{
    for (int kind = OBJECT_GAUGE; number && kind <= OBJECT_ARRAY; kind++)
        for (object *o = s->objects[kind]; o; o = o->next)
            if (o->number == number)
                return o;
    return NULL;
}

object *store_find_array(const store *s, uid_t uid, const uint8_t secret[SECRET_BYTES])
{
    object *o = s->objects[OBJECT_ARRAY];
    while (o && !(o->creator == uid && !o->exported.valid && memcmp(o->secret, secret, SECRET_BYTES) == 0))
        o = o->next;
    return o;
}

void store_release(store *s, object *o)
{
    o->last_use = ++s->device->use_clock;
    if (--o->holders)
        return;
    if (o->spilled.data || (!o->owner_count && !derived_is_held(o)))
        store_remove(s, o);
    else if (o->kind == OBJECT_BUFFER)
        buffers_trim(s);
}
