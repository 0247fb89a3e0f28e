#include "lattice/halo.h"

#include "base/heap.h"

#include <string.h>

const char *const overlap_names[OVERLAPS] = {"auto", "all", "rows", "none"};

typedef struct halo_choice {
    struct halo_choice *next;
    halo_kind kind;
    halo_policy policy;
} halo_choice;

void halo_init(halo *h, const halo_settings *settings, comms *c, pool *device_pool, pool *pinned_pool)
{
    backend *b = device_pool->backend;
    *h = (halo){.settings = *settings,
                .device_pool = device_pool,
                .pinned_pool = pinned_pool,
                .exchanger = {.comms = c, .backend = b},
                .side = b->stream_create(b, true)};
}

/* ---- Memory ---- */

static void move_to(halo *h, size_t room, memory on_device, memory on_host)
{
    exchanger_move(&h->exchanger, room, on_device.data, on_host.data, h->settings.p2p ? h->settings.worst_link : -1);
    pool_give(h->device_pool, &h->device_memory);
    pool_give(h->pinned_pool, &h->host_memory);
    pool_trim(h->pinned_pool);
    h->device_memory = on_device;
    h->host_memory = on_host;
}

void halo_destroy(halo *h)
{
    move_to(h, 0, (memory){0}, (memory){0});
    h->exchanger.backend->stream_destroy(h->exchanger.backend, h->side);
    for (halo_choice *c = h->choices, *next; c; c = next) {
        next = c->next;
        free(c);
    }
}

quarkd_status halo_reserve(halo *h, stream *main, size_t bytes, quarkd_error *err)
{
    if (bytes <= h->exchanger.room)
        return QUARKD_OK;
    const size_t room = (bytes + SHARED_GRAIN - 1) / SHARED_GRAIN * SHARED_GRAIN;
    memory on_device, on_host;
    TRY(pool_take_unpaid(h->device_pool, DEVICE_ROOMS * room, "the halo", &on_device, err));
    const quarkd_status status = pool_take_unpaid(h->pinned_pool, HOST_ROOMS * room, "the halo", &on_host, err);
    if (status) {
        pool_give(h->device_pool, &on_device);
        return status;
    }
    h->exchanger.backend->finish(h->exchanger.backend, main);
    move_to(h, room, on_device, on_host);
    return QUARKD_OK;
}

/* ---- Policies ---- */

int overlapped_directions(const geometry *g, overlap o)
{
    return o == OVERLAP_NONE ? 0 : o == OVERLAP_ROWS && g->partitioned != 1 ? g->partitioned & ~1 : g->partitioned;
}

halo_policy halo_default(const halo *h)
{
    const halo_settings *s = &h->settings;
    const transport far = s->gdr ? TRANSPORT_GDR : TRANSPORT_STAGED;
    const transport near = s->p2p & P2P_WRITE ? TRANSPORT_WRITE : s->p2p & P2P_COPY ? TRANSPORT_COPY : far;
    return (halo_policy){{near, far}, s->overlap ? s->overlap : OVERLAP_ROWS};
}

static bool is_allowed(const halo_settings *s, route r, bool has_near, bool has_far)
{
    if (r.near == TRANSPORT_COPY || r.near == TRANSPORT_WRITE)
        return has_near && s->p2p & (r.near == TRANSPORT_COPY ? P2P_COPY : P2P_WRITE) &&
               (has_far || r.far == TRANSPORT_STAGED);
    return r.near == r.far && !(has_near && s->p2p & P2P_ONLY);
}

int halo_candidates(halo *h, const geometry *g, halo_policy *policies)
{
    const halo_settings *s = &h->settings;
    comms *c = h->exchanger.comms;
    const bool has_near = !comms_all(c, !has_neighbour(&h->exchanger, g, true));
    const bool has_far = !comms_all(c, !has_neighbour(&h->exchanger, g, false));
    int count = 0;
    for (overlap o = OVERLAP_ALL; o < OVERLAPS; o++) {
        if (s->overlap ? o != s->overlap : o == OVERLAP_ROWS && overlapped_directions(g, o) == g->partitioned)
            continue;
        for (transport far = TRANSPORT_STAGED; far <= (s->gdr ? TRANSPORT_GDR : TRANSPORT_STAGED); far++)
            for (transport near = 0; near < TRANSPORTS; near++)
                if (is_allowed(s, (route){near, far}, has_near, has_far))
                    policies[count++] = (halo_policy){{near, far}, o};
    }
    return count;
}

bool halo_policy_for(const halo *h, const halo_kind *kind, halo_policy *policy)
{
    const halo_choice *c = h->choices;
    while (c && memcmp(&c->kind, kind, sizeof *kind) != 0)
        c = c->next;
    *policy = c ? c->policy : halo_default(h);
    return c;
}

void halo_choose(halo *h, const halo_kind *kind, halo_policy policy)
{
    halo_choice *c = NEW(halo_choice);
    *c = (halo_choice){h->choices, *kind, policy};
    h->choices = c;
    h->tuned++;
}
