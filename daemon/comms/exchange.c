#include "comms/exchange.h"

#include "base/heap.h"
#include "profile/profile.h"

#include <string.h>

const char *const transport_names[TRANSPORTS] = {"staged", "gdr", "copy", "write"};

/* ---- Peers ---- */

static void drop_peers(exchanger *x)
{
    comms *c = x->comms;
    backend *b = x->backend;
    comms_all(c, true); /* nobody is still writing */
    for (int rank = 0; rank < c->size; rank++)
        if (x->peers[rank] && rank != c->rank)
            b->detach(b, x->peers[rank], DEVICE_ROOMS * x->room);
    comms_all(c, true); /* nobody still has this rank's memory */
    if (x->handle.valid)
        b->unshare(b, x->device, DEVICE_ROOMS * x->room, &x->handle);
    free(x->peers);
    x->peers = NULL;
    x->handle.valid = false;
}

static bool is_local(const comms *c, int rank, int *local_rank)
{
    for (*local_rank = 0; *local_rank < c->local_count; ++*local_rank)
        if (c->locals[*local_rank].sub_grid == c->sub_grid && c->locals[*local_rank].rank == rank)
            return true;
    return false;
}

static void find_peers(exchanger *x, int worst_link)
{
    enum { MAX_PEERS = 64 };
    comms *c = x->comms;
    backend *b = x->backend;
    const size_t bytes = DEVICE_ROOMS * x->room;
    peer_handle *handles = NEW_ARRAY(peer_handle, (size_t)c->size);
    uint64_t mine = 0, *attached = NEW_ARRAY(uint64_t, (size_t)c->size); /* a bit for each local rank */
    x->handle = b->share(b, x->device, bytes);
    c->ranks->gather(c->ranks, &x->handle, handles, sizeof *handles);
    for (int rank = 0, local; rank < c->size && c->local_rank < MAX_PEERS; rank++)
        if (rank != c->rank && handles[rank].valid && is_local(c, rank, &local) && local < MAX_PEERS &&
            (x->peers[rank] = b->attach(b, &handles[rank], bytes, worst_link)))
            mine |= UINT64_C(1) << local;
    c->ranks->gather(c->ranks, &mine, attached, sizeof mine);
    for (int rank = 0; rank < c->size; rank++) {
        if (x->peers[rank] && !(attached[rank] >> c->local_rank & 1)) {
            b->detach(b, x->peers[rank], bytes);
            x->peers[rank] = NULL;
        }
    }
    free(handles);
    free(attached);
}

void exchanger_move(exchanger *x, size_t room, char *device_memory, char *host_memory, int worst_link)
{
    if (x->room)
        drop_peers(x);
    x->room = room;
    x->device = device_memory;
    x->host = host_memory;
    if (!room)
        return;
    x->peers = NEW_ARRAY(char *, (size_t)x->comms->size);
    if (x->comms->size > 1 && worst_link >= 0)
        find_peers(x, worst_link);
    x->peers[x->comms->rank] = x->device;
}

static int neighbour(const comms *c, const geometry *g, int face)
{
    int sides[4], position[4];
    process_grid(g, sides);
    grid_position(c->grid.order, sides, c->rank, position);
    position[face / 2] += face % 2 ? -1 : 1;
    return grid_rank(c->grid.order, sides, position);
}

bool has_neighbour(const exchanger *x, const geometry *g, bool peer)
{
    for (int k = 0; k < FACES; k++)
        if (g->partitioned >> k / 2 & 1 && peer == (x->peers[neighbour(x->comms, g, k)] != NULL))
            return true;
    return false;
}

/* ---- An exchange ---- */

static transport transport_to(const exchanger *x, route r, int rank)
{
    const transport t = x->peers[rank] ? r.near : r.far;
    return rank == x->comms->rank && t == TRANSPORT_GDR ? TRANSPORT_COPY : t;
}

static char *outbox(const exchanger *x)
{
    return x->device + 2 * x->room;
}

/* The arguments of the three steps of an exchange, which the host takes. */
typedef struct {
    exchanger *exchanger;
    face_exchange *exchange;
    stream *stream;
    const geometry *lattice;
    route route;
    const size_t *bytes;
    int directions;
} exchange_step;

static void begin_step(void *context)
{
    const exchange_step *step = context;
    exchanger *x = step->exchanger;
    const geometry *g = step->lattice;
    const size_t *bytes = step->bytes;
    const route r = step->route;
    const size_t set = x->turn++ % 2 * x->room;
    face_exchange e = {.ghosts = x->device + set};
    size_t offset = 0;
    for (int k = 0; k < FACES; k++) {
        const int from = neighbour(x->comms, g, k), to = neighbour(x->comms, g, k ^ 1);
        e.face[k] = (struct face){to, from, transport_to(x, r, to), transport_to(x, r, from), offset, bytes[k / 2]};
        e.targets.to[k] = e.face[k].out == TRANSPORT_WRITE ? x->peers[to] + set : outbox(x);
        offset += bytes[k / 2];
        x->counters.faces[e.face[k].out] += bytes[k / 2] != 0;
    }
    x->counters.exchanges++;

    /* A peer's message says that it has finished reading its other set of ghosts. New neighbours have not sent one
     * yet. */
    int pattern[4];
    process_grid(g, pattern);
    for (int mu = 0; mu < 4; mu++)
        pattern[mu] *= bytes[mu] ? 1 : -1;
    if (x->comms->size > 1 && memcmp(pattern, x->last_pattern, sizeof pattern) != 0) {
        memcpy(x->last_pattern, pattern, sizeof pattern);
        x->backend->finish(x->backend, step->stream);
        comms_all(x->comms, true);
    }
    *step->exchange = e;
}

face_exchange faces_begin(exchanger *x, stream *main, const geometry *g, route r, const size_t bytes[4])
{
    face_exchange e = {.ghosts = NULL};
    x->backend->run_on_host(x->backend, begin_step, &(exchange_step){x, &e, main, g, r, bytes});
    return e;
}

static bool is_remote(const exchanger *x, const struct face *f)
{
    return f->bytes && f->to != x->comms->rank;
}

static bool uses_mpi(transport t)
{
    return t == TRANSPORT_STAGED || t == TRANSPORT_GDR;
}

static double begin_exchanging(exchanger *x)
{
    timer_begin(x->backend, "exchange");
    return clock_seconds();
}

static void end_exchanging(exchanger *x, double start)
{
    x->comms->seconds += clock_seconds() - start;
    timer_end_wait(x->backend);
}

static void send_step(void *context)
{
    const exchange_step *step = context;
    exchanger *x = step->exchanger;
    const face_exchange *e = step->exchange;
    stream *s = step->stream;
    backend *b = x->backend;
    bool waited = false;
    timer_begin(b, "gather");
    for (const struct face *f = e->face; f < e->face + FACES; f++) {
        if (f->bytes && f->out == TRANSPORT_STAGED)
            b->copy(b, s, x->host + f->offset, outbox(x) + f->offset, f->bytes);
        else if (f->bytes && f->out == TRANSPORT_COPY)
            b->copy(b, s, x->peers[f->to] + (e->ghosts - x->device) + f->offset, outbox(x) + f->offset, f->bytes);
    }
    timer_end(b);
    for (int k = 0; k < FACES; k++) {
        const struct face *f = &e->face[k];
        if (!is_remote(x, f))
            continue;
        if (!waited)
            b->finish(b, s);
        waited = true;
        const char *out = (f->out == TRANSPORT_GDR ? outbox(x) : x->host) + f->offset;
        char *in = (f->in == TRANSPORT_GDR ? e->ghosts : x->host + x->room) + f->offset;
        const double start = begin_exchanging(x);
        x->comms->ranks->start_swap(x->comms->ranks, k, f->to, out, uses_mpi(f->out) ? f->bytes : 0, f->from, in,
                                    uses_mpi(f->in) ? f->bytes : 0);
        end_exchanging(x, start);
    }
}

void faces_send(exchanger *x, const face_exchange *e, stream *s)
{
    x->backend->run_on_host(x->backend, send_step, &(exchange_step){x, (face_exchange *)e, s});
}

static void receive_step(void *context)
{
    const exchange_step *step = context;
    exchanger *x = step->exchanger;
    const face_exchange *e = step->exchange;
    for (int k = 0; k < FACES; k++) {
        const struct face *f = &e->face[k];
        if (!f->bytes || !(step->directions >> k / 2 & 1))
            continue;
        if (is_remote(x, f)) {
            const double start = begin_exchanging(x);
            x->comms->ranks->finish_swap(x->comms->ranks, k);
            end_exchanging(x, start);
        }
        timer_begin(x->backend, "scatter");
        if (f->in == TRANSPORT_STAGED)
            x->backend->copy(x->backend, step->stream, e->ghosts + f->offset,
                             x->host + (is_remote(x, f) ? x->room : 0) + f->offset, f->bytes);
        timer_end(x->backend);
    }
}

void faces_receive(exchanger *x, const face_exchange *e, stream *s, int directions)
{
    x->backend->run_on_host(x->backend, receive_step,
                            &(exchange_step){x, (face_exchange *)e, s, .directions = directions});
}
