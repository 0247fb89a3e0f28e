#include "lattice/halo.h"

#include "base/heap.h"
#include "base/log.h"

#include <string.h>

const char *const overlap_names[OVERLAPS] = {"auto", "all", "rows", "none"};

typedef struct halo_choice {
    struct halo_choice *next;
    halo_kind kind;
    halo_policy policy;
} halo_choice;

/* ---- Memory ---- */

enum { ROOM_GRAIN = 1 << 18 };

static size_t rounded(size_t bytes, size_t grain)
{
    return (bytes + grain - 1) / grain * grain;
}

/* NVSHMEM allocates for itself. The pool has found the room, and goes on counting it. */
static peer_memory share(halo *h, pool *p, memory *m)
{
    exchanger *x = &h->exchanger;
    if (x->nvshmem) {
        pool_lend(p, m);
        if (!(m->data = nvshmem_take(x->nvshmem, m->bytes)))
            backend_fail(x->backend, "NVSHMEM has no room for %.1f MiB of halos; QUDA_ENABLE_NVSHMEM=0 does without it",
                         mebibytes(m->bytes));
    }
    return peers_share(x->comms, x->backend, x->nvshmem, m->data, m->bytes,
                       h->settings.p2p ? h->settings.worst_link : -1);
}

static void unshare(halo *h, pool *p, memory *m, peer_memory *shared)
{
    exchanger *x = &h->exchanger;
    const bool is_lent = x->nvshmem && shared->peers;
    peers_unshare(x->comms, x->backend, shared);
    if (is_lent && !x->backend->fault.status)
        nvshmem_give(x->nvshmem, m->data);
    if (is_lent)
        pool_end_loan(p, m);
    else if (m->data)
        pool_discard(p, m);
}

static void move_rooms(halo *h, const size_t *rooms, memory on_device, memory on_host)
{
    exchanger *x = &h->exchanger;
    x->backend->finish_all(x->backend);
    unshare(h, h->device_pool, &h->rooms, &x->rooms);
    h->rooms = on_device;
    x->rooms = share(h, h->device_pool, &h->rooms);
    if (on_host.data) {
        if (h->host_rooms.data)
            pool_discard(h->pinned_pool, &h->host_rooms);
        h->host_rooms = on_host;
        x->host = on_host.data;
        x->host_room = on_host.bytes / HOST_ROOMS;
    }
    size_t offset = 0;
    for (int i = 0; i < CHANNELS; offset += DEVICE_ROOMS * rooms[i++]) {
        x->channels[i].room = rooms[i];
        x->channels[i].rooms = offset;
        channel_forget_steps(&x->channels[i]);
    }
    bool all_peers = true;
    for (int rank = 0; rank < x->comms->size; rank++)
        all_peers &= is_peer(x, rank);
    x->peers_everywhere = comms_all(x->comms, all_peers);
    x->moves++;
}

quarkd_status halo_reserve(halo *h, int channels, size_t bytes, quarkd_error *err)
{
    const exchanger *x = &h->exchanger;
    const size_t room = rounded(bytes, ROOM_GRAIN);
    size_t rooms[CHANNELS], total = 0;
    bool grows = false;
    for (int i = 0; i < CHANNELS; i++) {
        const bool is_short = channels >> i & 1 && x->channels[i].room < room;
        total += rooms[i] = is_short ? room : x->channels[i].room;
        grows |= is_short;
    }
    if (!grows)
        return QUARKD_OK;
    memory on_device, on_host = {0};
    TRY(pool_take_unpaid(h->device_pool, rounded(DEVICE_ROOMS * total, SHARED_GRAIN), "the halo", &on_device, err));
    const quarkd_status status = room > x->host_room
                                     ? pool_take_unpaid(h->pinned_pool, HOST_ROOMS * room, "the halo", &on_host, err)
                                     : QUARKD_OK;
    if (status) {
        pool_give(h->device_pool, &on_device);
        return status;
    }
    move_rooms(h, rooms, on_device, on_host);
    return x->backend->fault.status ? fail(err, x->backend->fault.status, "%s", x->backend->fault.message) : QUARKD_OK;
}

/* ---- Opening and closing ---- */

static void open_nvshmem(halo *h)
{
    exchanger *x = &h->exchanger;
    quarkd_error cause = {.message = "the CPU back end has no use for it"};
    if (h->settings.nvshmem != NVSHMEM_OFF && x->backend->takes_nvshmem)
        x->nvshmem = nvshmem_open(x->comms, &cause);
    if (x->comms->rank || x->comms->sub_grid || h->settings.nvshmem == NVSHMEM_OFF)
        return;
    if (x->nvshmem)
        log_info("halos and sums may use NVSHMEM");
    else if (h->settings.nvshmem == NVSHMEM_WANTED)
        log_warning("QUDA_ENABLE_NVSHMEM is set, but NVSHMEM is not in use: %s", cause.message);
    else if (x->backend->takes_nvshmem)
        log_info("NVSHMEM is not in use: %s", cause.message);
}

/* A kernel may see a signal from a network adapter before its data, unless the GPU keeps such writes in order. */
static void check_nvshmem(halo *h)
{
    exchanger *x = &h->exchanger;
    bool safe = true;
    for (int rank = 0; x->nvshmem && !x->backend->orders_remote_writes && rank < x->comms->size; rank++)
        safe &= nvshmem_address(x->nvshmem, x->control.own, rank) != NULL;
    if (!x->nvshmem || !comms_all(x->comms, safe))
        h->settings.nvshmem = NVSHMEM_OFF;
    if (x->nvshmem && h->settings.nvshmem == NVSHMEM_OFF && !x->comms->rank)
        log_warning("this GPU does not keep a network adapter's writes in order, so MPI serves between nodes");
}

quarkd_status halo_open(halo *h, stream *first, quarkd_error *err)
{
    exchanger *x = &h->exchanger;
    backend *b = x->backend;
    for (int i = 0; i < CHANNELS; i++)
        x->channels[i] = (halo_channel){i ? b->stream_create(b, false) : first, b->stream_create(b, true)};
    open_nvshmem(h);
    const size_t bytes = rounded(channels_lay_out(x, sum_buffer_bytes(x->comms)), SHARED_GRAIN);
    TRY(pool_take(h->pinned_pool, sizeof *x->notes, "the daemon", &h->notes, err));
    TRY(pool_take(h->control_pool, bytes, "the daemon", &h->control, err));
    x->notes = memset(h->notes.data, 0, sizeof *x->notes);
    b->gave_up = &x->notes->gave_up;
    comms_set_pulse(x->comms, &x->notes->pulse);
    x->control = share(h, h->control_pool, &h->control);
    b->fill(b, first, x->control.own, 0, bytes);
    TRY(halo_reserve(h, FOR_TASKS, 1, err));
    check_nvshmem(h);
    x->sum_route = halo_default(h).route;
    return QUARKD_OK;
}

void halo_close(halo *h)
{
    exchanger *x = &h->exchanger;
    backend *b = x->backend;
    if (!x->channels[0].stream)
        return;
    b->finish_all(b);
    unshare(h, h->device_pool, &h->rooms, &x->rooms);
    unshare(h, h->control_pool, &h->control, &x->control);
    if (x->nvshmem && !b->fault.status)
        nvshmem_close(x->nvshmem);
    comms_set_pulse(x->comms, NULL);
    b->gave_up = NULL;
    pool_give(h->pinned_pool, &h->host_rooms);
    pool_give(h->pinned_pool, &h->notes);
    for (int i = 0; i < CHANNELS; i++) {
        if (i)
            b->stream_destroy(b, x->channels[i].stream);
        b->stream_destroy(b, x->channels[i].side);
    }
    for (halo_choice *c = h->choices, *next; c; c = next) {
        next = c->next;
        free(c);
    }
}

/* ---- Policies ---- */

int overlapped_directions(const geometry *g, overlap o)
{
    return o == OVERLAP_NONE ? 0 : o == OVERLAP_ROWS && g->partitioned != 1 ? g->partitioned & ~1 : g->partitioned;
}

bool halo_allows(const halo *h, transport t)
{
    const halo_settings *s = &h->settings;
    return t == TRANSPORT_GDR     ? s->gdr
           : t == TRANSPORT_WRITE ? s->p2p
                                  : t == TRANSPORT_STAGED || s->nvshmem != NVSHMEM_OFF;
}

halo_policy halo_default(const halo *h)
{
    const halo_settings *s = &h->settings;
    const transport far = halo_allows(h, TRANSPORT_NVSHMEM) ? TRANSPORT_NVSHMEM
                          : s->gdr                          ? TRANSPORT_GDR
                                                            : TRANSPORT_STAGED;
    const bool takes_turns = s->shares_device && s->p2p && !(s->p2p & P2P_ONLY);
    const route r = {takes_turns ? TRANSPORT_STAGED : s->p2p ? TRANSPORT_WRITE : far, far};
    return (halo_policy){r, s->overlap ? s->overlap : OVERLAP_ROWS};
}

bool halo_moves_idle_faces(const halo *h)
{
    return h->exchanger.notes && (halo_default(h).route.near != TRANSPORT_WRITE || !h->exchanger.peers_everywhere);
}

static bool is_candidate(const halo *h, route r, bool has_near, bool has_far)
{
    if (!halo_allows(h, r.near) || !halo_allows(h, r.far) || r.far == TRANSPORT_WRITE)
        return false;
    if (r.near == TRANSPORT_WRITE)
        return has_near && (has_far || r.far == halo_default(h).route.far);
    return r.near == r.far && !(has_near && h->settings.p2p & P2P_ONLY);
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
        for (transport far = 0; far < TRANSPORTS; far++)
            for (transport near = 0; near < TRANSPORTS; near++)
                if (is_candidate(h, (route){near, far}, has_near, has_far))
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
