#include "comms/exchange.h"

#include "profile/profile.h"

int neighbour_across(const comms *c, const int sides[4], int face)
{
    int position[4];
    grid_position(c->grid.order, sides, c->rank, position);
    position[face / 2] += face % 2 ? -1 : 1;
    return grid_rank(c->grid.order, sides, position);
}

bool has_neighbour(const exchanger *x, const geometry *g, bool peer)
{
    int sides[4];
    process_grid(g, sides);
    for (int k = 0; k < FACES; k++)
        if (g->partitioned >> k / 2 & 1 && peer == is_peer(x, neighbour_across(x->comms, sides, k)))
            return true;
    return false;
}

/* Takes the next set of ghosts, and places the faces in it. */
static void place_faces(exchanger *x, face_exchange *e, const step_pattern *pattern)
{
    halo_channel *ch = e->channel;
    message_pair partners[FACES];
    int count = 0;
    size_t bytes = 0;
    for (int k = 0; k < FACES; k++) {
        e->offset[k] = bytes;
        bytes += e->face[k].bytes;
        counters_in_use(x)->faces[e->face[k].out] += e->face[k].bytes != 0;
        if (e->awaited >> k & 1)
            partners[count++] = e->face[k];
    }
    counters_in_use(x)->exchanges++;
    const size_t set = ch->rooms + (size_t)channel_begin_step(x, ch, ROOM_BUFFERS, pattern, partners, count) * ch->room;
    if (!channel_has_room(x, ch, bytes))
        return;
    e->ghosts = x->rooms.own + set;
    for (int k = 0; k < FACES; k++) {
        message_pair *f = &e->face[k];
        e->targets.to[k] = f->out == TRANSPORT_WRITE ? x->rooms.peers[f->to] + set : outbox(x, ch);
        f->target = e->ghosts + e->offset[k];
        f->source = outbox(x, ch) + e->offset[k];
    }
}

/* A rank that writes to itself needs no signal, since its stream keeps the order. */
face_exchange faces_begin(exchanger *x, stream *main, const geometry *g, route r, const size_t bytes[4])
{
    face_exchange e = {channel_of(x, main)};
    step_pattern pattern = {.route = r};
    process_grid(g, pattern.sides);
    for (int k = 0; k < FACES; k++) {
        const int from = neighbour_across(x->comms, pattern.sides, k);
        const int to = neighbour_across(x->comms, pattern.sides, k ^ 1);
        e.face[k] =
            (message_pair){to, from, k % 2, transport_to(x, r, to), transport_to(x, r, from), .bytes = bytes[k / 2]};
        e.awaited |= (bytes[k / 2] && (to != x->comms->rank || e.face[k].out != TRANSPORT_WRITE)) << k;
        pattern.kind |= (bytes[k / 2] != 0) << k / 2;
    }
    place_faces(x, &e, &pattern);
    return e;
}

face_exchange pair_begin(exchanger *x, stream *main, int partner, transport t, size_t bytes, int round)
{
    face_exchange e = {channel_of(x, main), .awaited = partner >= 0};
    if (partner >= 0)
        e.face[0] = (message_pair){partner, partner, 0, t, t, .bytes = bytes};
    place_faces(x, &e, &(step_pattern){.kind = round});
    return e;
}

/* ---- MPI's part, which the host takes ---- */

typedef struct {
    exchanger *exchanger;
    const face_exchange *exchange;
    stream *stream;
    int faces;
} host_step;

static int faces_by_mpi(const face_exchange *e)
{
    int faces = 0;
    for (int k = 0; k < FACES; k++)
        faces |= (uses_mpi(e->face[k].out) || uses_mpi(e->face[k].in)) << k;
    return faces & e->awaited;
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

static void start_swap(exchanger *x, const face_exchange *e, int k)
{
    const message_pair *f = &e->face[k];
    const void *out = f->out == TRANSPORT_GDR ? f->source : x->host + e->offset[k];
    void *in = f->in == TRANSPORT_GDR ? f->target : x->host + x->host_room + e->offset[k];
    const double start = begin_exchanging(x);
    x->comms->ranks->start_swap(x->comms->ranks, k, uses_mpi(f->out) ? f->to : NO_RANK, out,
                                uses_mpi(f->in) ? f->from : NO_RANK, in, f->bytes);
    end_exchanging(x, start);
}

static void send_step(void *context)
{
    const host_step *step = context;
    exchanger *x = step->exchanger;
    const face_exchange *e = step->exchange;
    backend *b = x->backend;
    if (x->host_user && x->host_user != e->channel->stream)
        b->finish(b, x->host_user);
    x->host_user = e->channel->stream;
    int remote = 0;
    timer_begin(b, "gather");
    for (int k = 0; k < FACES; k++) {
        const message_pair *f = &e->face[k];
        if (step->faces >> k & 1 && f->out == TRANSPORT_STAGED)
            b->copy(b, step->stream, x->host + e->offset[k], f->source, f->bytes);
        remote |= (f->to != x->comms->rank) << k & step->faces;
    }
    timer_end(b);
    if (!remote)
        return;
    b->finish(b, step->stream);
    comms_check_fault(x->comms);
    for (int k = 0; k < FACES; k++)
        if (remote >> k & 1)
            start_swap(x, e, k);
}

static void receive_step(void *context)
{
    const host_step *step = context;
    exchanger *x = step->exchanger;
    const face_exchange *e = step->exchange;
    for (int k = 0; k < FACES; k++) {
        const message_pair *f = &e->face[k];
        const bool is_remote = f->to != x->comms->rank;
        if (!(step->faces >> k & 1))
            continue;
        if (is_remote) {
            const double start = begin_exchanging(x);
            x->comms->ranks->finish_swap(x->comms->ranks, k);
            end_exchanging(x, start);
        }
        timer_begin(x->backend, "scatter");
        if (f->in == TRANSPORT_STAGED)
            x->backend->copy(x->backend, step->stream, f->target,
                             x->host + (is_remote ? x->host_room : 0) + e->offset[k], f->bytes);
        timer_end(x->backend);
    }
}

/* ---- Both parts ---- */

void faces_send(exchanger *x, const face_exchange *e, stream *s)
{
    if (faces_by_mpi(e))
        x->backend->run_on_host(x->backend, send_step, &(host_step){x, e, s, faces_by_mpi(e)});
}

void faces_receive(exchanger *x, const face_exchange *e, stream *s, int directions)
{
    message_pair partners[FACES];
    int faces = 0, count = 0;
    for (int k = 0; k < FACES; k++) {
        if (directions >> k / 2 & e->awaited >> k & 1) {
            faces |= 1 << k;
            partners[count++] = e->face[k];
        }
    }
    timer_begin(x->backend, "exchange");
    channel_meet(x, e->channel, s, partners, count, NULL);
    timer_end(x->backend);
    if (faces & faces_by_mpi(e))
        x->backend->run_on_host(x->backend, receive_step, &(host_step){x, e, s, faces & faces_by_mpi(e)});
}
