#include "gauge/derived.h"

#include "base/heap.h"

static bool same_key(const derived_key *a, const derived_key *b)
{
    bool same = a->kind == b->kind && a->precision == b->precision && a->reals == b->reals;
    for (int i = 0; i < COUNT(a->parameter); i++)
        same &= a->parameter[i] == b->parameter[i];
    return same;
}

derived *derived_find(gauge_field *u, const derived_key *key)
{
    derived *d = u->derived;
    while (d && !same_key(&d->key, key))
        d = d->next;
    if (d) {
        d->holders++;
        d->last_use = ++u->device->use_clock;
    }
    return d;
}

quarkd_status derived_create(gauge_field *u, const derived_key *key, size_t bytes, const char *what, derived **created,
                             quarkd_error *err)
{
    memory m;
    TRY(pool_take(&u->device->memory, bytes, what, &m, err));
    derived *d = NEW(derived);
    *d = (derived){u->derived, u, *key, m, .holders = 1, .last_use = ++u->device->use_clock};
    *created = u->derived = d;
    return QUARKD_OK;
}

void derived_release(derived *d)
{
    if (d)
        d->holders--;
}

void derived_evict(derived *d)
{
    gauge_field *u = d->gauge;
    derived **link = &u->derived;
    while (*link != d)
        link = &(*link)->next;
    *link = d->next;
    (d->kept ? pool_discard : pool_give)(&u->device->memory, &d->memory);
    free(d->kept);
    free(d);
}

void derived_bequeath(gauge_field *u, gauge_field *heir)
{
    for (derived **link = &u->derived, *d; (d = *link);) {
        if (!d->heritable) {
            link = &d->next;
            continue;
        }
        *link = d->next;
        d->next = heir->derived;
        d->gauge = heir;
        d->inherited = true;
        heir->derived = d;
    }
}

derived_holds holds_share(const derived_holds *h)
{
    for (int i = 0; i < 2 * MAX_HELD; i++)
        if (h->held[i % 2][i / 2])
            h->held[i % 2][i / 2]->holders++;
    return *h;
}

void holds_release(derived_holds *h)
{
    for (int i = 0; i < 2 * MAX_HELD; i++)
        derived_release(h->held[i % 2][i / 2]);
    *h = (derived_holds){0};
}
