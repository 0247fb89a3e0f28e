#include "engine/spill.h"

#include "gauge/derived.h"

static memory *device_part(const object *o)
{
    return o->gauge ? &o->gauge->memory : (memory *)&o->memory;
}

size_t field_size(const object *o)
{
    return o->kind == OBJECT_BUFFER ? 0 : device_part(o)->bytes + o->spilled.bytes;
}

static bool is_idle(const object *o)
{
    return !o->users && !o->spilled.data && !derived_is_held(o);
}

static bool is_paid_by(const memory *m, const quota *payer)
{
    return !payer || m->payer == payer;
}

static bool evict(store *s, const quota *payer)
{
    object *victim = NULL;
    derived *part = NULL;
    uint64_t oldest = UINT64_MAX;
    for (object *o = s->objects[OBJECT_GAUGE]; o; o = o->next) {
        bool has_part = false;
        for (derived *d = o->gauge->derived; d; d = d->next) {
            if (d->holders || !is_paid_by(&d->memory, payer))
                continue;
            has_part = true;
            if (d->last_use < oldest) {
                victim = o;
                oldest = (part = d)->last_use;
            }
        }
        if (!has_part && !o->holders && is_idle(o) && is_paid_by(device_part(o), payer) && o->last_use < oldest) {
            part = NULL;
            oldest = (victim = o)->last_use;
        }
    }
    if (part)
        derived_evict(part);
    else if (victim)
        store_remove(s, victim);
    s->counters.evictions += victim != NULL;
    return victim;
}

static bool has_host_room(const store *s, const object *o)
{
    const quota *own = &o->payer->spilled;
    return s->spill.used + field_size(o) <= s->spill.least_budget && own->used + field_size(o) <= own->limit;
}

static void move(store *s, object *o, memory *to, pool *from_pool, memory *from)
{
    device *d = s->device;
    d->backend->copy(d->backend, d->setup, to->data, from->data, to->bytes);
    d->backend->finish(d->backend, d->setup);
    pool_give(from_pool, from);
    pool_trim(&s->spill);
    if (o->gauge) {
        o->gauge->links.data = o->gauge->memory.data;
        s->version++;
    }
}

static bool spill(store *s, const quota *payer)
{
    object *victim = NULL;
    for (int kind = OBJECT_GAUGE; kind <= OBJECT_ARRAY; kind++)
        for (object *o = s->objects[kind]; o; o = o->next)
            if (is_idle(o) && is_paid_by(device_part(o), payer) && has_host_room(s, o) &&
                (!victim || o->last_use < victim->last_use))
                victim = o;
    if (!victim || pool_take(&s->spill, field_size(victim), "a field", &victim->spilled, NULL))
        return false;
    memory_charge(&victim->spilled, &victim->payer->spilled);
    while (victim->gauge && victim->gauge->derived)
        derived_evict(victim->gauge->derived);
    move(s, victim, &victim->spilled, &s->device->memory, device_part(victim));
    s->counters.spills++;
    return true;
}

bool spill_reclaim(store *s, const quota *payer)
{
    return evict(s, payer) || spill(s, payer);
}

quarkd_status spill_forbid(store *s, object *o, account *a, quarkd_error *err)
{
    if (!o || o->kind == OBJECT_BUFFER)
        return QUARKD_OK;
    if (o->spilled.data) {
        TRY(pool_take(&s->device->memory, field_size(o), o->gauge ? "the gauge field" : "the spinor", device_part(o),
                      err));
        move(s, o, device_part(o), &s->spill, &o->spilled);
        s->counters.restores++;
    }
    if (o->payer != a) {
        memory_charge(device_part(o), &a->device);
        for (derived *d = o->gauge ? o->gauge->derived : NULL; d; d = d->next)
            memory_charge(&d->memory, d->kept ? d->memory.payer : &a->device);
    }
    o->payer = a;
    o->users++;
    return QUARKD_OK;
}

void spill_allow(object *o)
{
    if (o && o->kind != OBJECT_BUFFER)
        o->users--;
}

size_t spill_reclaimable(const store *s)
{
    size_t bytes = 0;
    for (int kind = OBJECT_GAUGE; kind <= OBJECT_ARRAY; kind++) {
        for (const object *o = s->objects[kind]; o; o = o->next) {
            bytes += is_idle(o) ? field_size(o) : 0;
            for (const derived *d = o->gauge ? o->gauge->derived : NULL; d; d = d->next)
                bytes += d->holders ? 0 : d->memory.bytes;
        }
    }
    return bytes;
}
