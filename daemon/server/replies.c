#include "server/replies.h"

/* A reply takes no further result once it has so many bytes, so that the largest one still fits. */
enum { FULL_REPLY_BYTES = 128 << 10, MAX_RESULTS = 256, MAX_PROGRESS = 256 };

void reply_send(exchange *x, const Qd__Reply *reply)
{
    uint8_t *room = exchange_reply(x, qd__reply__get_packed_size(reply));
    if (room)
        qd__reply__pack(reply, room);
    exchange_send(x);
}

static void reply_error(exchange *x, quarkd_status status, const quarkd_error *err, bool session_ended)
{
    Qd__Error error = {PROTOBUF_C_MESSAGE_INIT(&qd__error__descriptor), status, (char *)err->message};
    reply_send(x, &(Qd__Reply){PROTOBUF_C_MESSAGE_INIT(&qd__reply__descriptor), status ? &error : NULL, session_ended});
}

void reply_outcome(exchange *x, quarkd_status status, const quarkd_error *err)
{
    reply_error(x, status, err, false);
}

void reply_session_ended(exchange *x, quarkd_status status, const quarkd_error *err)
{
    reply_error(x, status, err, true);
}

void reply_welcome(exchange *x, const session *s, const char *node_address, unsigned turn)
{
    const comms *c = s->comms;
    const int count = c->local_rank || s->peer.remote ? 1 : c->local_count;
    arena parts = NULL;
    Qd__Welcome *m = MESSAGE(&parts, welcome);
    m->version = PROTOCOL_VERSION;
    m->session = (ProtobufCBinaryData){sizeof s->id, (uint8_t *)s->id};
    m->daemons = MESSAGE_LIST(&parts, count);
    m->suggested = turn % (unsigned)count;
    for (int i = 0; i < count; i++) {
        Qd__Daemon *daemon = m->daemons[m->n_daemons++] = MESSAGE(&parts, daemon);
        const daemon_place place = i ? c->locals[i] : (daemon_place){c->sub_grid, c->rank};
        if (i)
            local_address(node_address, i, daemon->address = arena_take(&parts, MAX_ADDRESS));
        daemon->sub_grid = (uint32_t)place.sub_grid;
        daemon->rank = (uint32_t)place.rank;
    }
    reply_send(x, REPLY(welcome, WELCOME, m));
    arena_free(&parts);
}

/* ---- Results ---- */

static void explain_stop(const client_job *j, quarkd_error *err)
{
    if (err->status == QUARKD_DEVICE_FAULT && !j->job.started)
        describe_error(err, QUARKD_UNAVAILABLE, "the daemon is stopping after a fault of its device");
    if (err->status != QUARKD_CANCELLED)
        return;
    if (j->session->revoked_by)
        session_check_standing(j->session, err);
    else if (j->stopped_as == QUARKD_UNAVAILABLE)
        describe_error(err, QUARKD_UNAVAILABLE, "the daemon is shutting down");
    else if (j->stopped_as == QUARKD_DEADLINE)
        describe_error(err, QUARKD_DEADLINE, "the deadline passed while the job was %s",
                       j->job.started ? "running" : "queued");
    else if (j->stopped_as == QUARKD_DENIED)
        describe_error(err, QUARKD_CANCELLED, "the job was cancelled by an administrator");
}

static Qd__Error *encode_error(const encoder *e, const quarkd_error *given)
{
    if (!given->status)
        return NULL;
    quarkd_error *err = memcpy(arena_take(e->arena, sizeof *given), given, sizeof *given);
    explain_stop((client_job *)e->job, err);
    Qd__Error *m = MESSAGE(e->arena, error);
    m->status = err->status;
    m->message = err->message;
    return m;
}

static void encode_token(encoder *e, object *o)
{
    const geometry g = geometry_of(o->dims, e->comms);
    int sides[4], *numbers = arena_take(e->arena, sizeof(int[8]));
    process_grid(&g, sides);
    for (int mu = 0; mu < 4; mu++) {
        numbers[mu] = g.extent[mu];
        numbers[4 + mu] = grid_rank(e->comms->grid.order, sides, (int[]){mu == 0, mu == 1, mu == 2, mu == 3});
    }
    Qd__Token *m = e->result->token = MESSAGE(e->arena, token);
    *m = (Qd__Token){m->base,
                     {SECRET_BYTES, o->secret},
                     (uint32_t)e->comms->sub_grid,
                     (uint32_t)o->site_bytes * (uint32_t)o->slices,
                     4,
                     numbers,
                     4,
                     numbers + 4};
}

/* Gives a handle to what the job has created. */
static void hand_out(session *s, client_job *j, encoder *e)
{
    object *o = j->job.created;
    if (session_object(s, j->wanted_handle)) {
        describe_error(&j->job.error, QUARKD_INVALID, "the handle that was asked for is in use");
        return;
    }
    if (o->kind == OBJECT_BUFFER && o->descriptor >= 0 && !s->peer.remote &&
        !(e->result->has_descriptor = s->side && side_send_descriptor(s->side, o->descriptor))) {
        describe_error(&j->job.error, QUARKD_INVALID, "a buffer needs the side socket, connected and read from");
        return;
    }
    if (o->kind == OBJECT_GAUGE) {
        const gauge_field *u = o->gauge;
        Qd__GaugeResult *m = e->result->gauge = MESSAGE(e->arena, gauge_result);
        *m = (Qd__GaugeResult){m->base,     u->plaquette,      u->link_trace,     4,      o->dims, u->sets > 1,
                               u->checksum, u->temporal_gauge, u->noise_checksum, u->open};
    } else if (o->exported.valid) {
        Qd__Export *m = e->result->exported = MESSAGE(e->arena, export);
        *m = (Qd__Export){m->base, {sizeof o->exported.memory, (uint8_t *)o->exported.memory}, o->exported.bus_id};
    } else if (o->kind == OBJECT_ARRAY) {
        encode_token(e, o);
    }
    e->result->handle = session_add_handle(s, o, j->wanted_handle);
    j->job.created = NULL;
}

static Qd__Result *encode_result(session *s, client_job *finished, arena *parts)
{
    job *j = &finished->job;
    Qd__Result *m = MESSAGE(parts, result);
    encoder e = {j, m, parts, s->comms, encode_error};
    m->job = finished->id;
    m->queue_seconds = j->started_at - j->submitted_at;
    m->seconds = j->finished_at - j->started_at;
    m->transfer_seconds = j->spent[PHASE_TRANSFER];
    m->setup_seconds = j->spent[PHASE_SETUP];
    m->solve_seconds = j->spent[PHASE_SOLVE];
    m->communication_seconds = j->spent[PHASE_COMMUNICATION];
    m->device_seconds = j->share.seconds;
    m->faulted_alone = j->faulted_alone;
    m->n_values = j->value_count;
    m->values = j->values;
    if (j->created && !j->error.status)
        hand_out(s, finished, &e);
    if (j->result && !j->device_failed)
        j->operation->encode(&e);
    m->error = encode_error(&e, &j->error);
    return m;
}

void reply_news(session *s)
{
    client_job *finished[MAX_RESULTS];
    Qd__Result *results[MAX_RESULTS];
    Qd__Progress *progress[MAX_PROGRESS];
    Qd__News news = {PROTOBUF_C_MESSAGE_INIT(&qd__news__descriptor), 0, results, 0, progress};
    arena parts = NULL;
    for (size_t bytes = 0; s->finished && news.n_finished < MAX_RESULTS && bytes < FULL_REPLY_BYTES;
         news.n_finished++) {
        finished[news.n_finished] = session_take_finished(s);
        bytes +=
            qd__result__get_packed_size(results[news.n_finished] = encode_result(s, finished[news.n_finished], &parts));
    }
    for (const client_job *j = s->unfinished; j && news.n_running < MAX_PROGRESS; j = j->next) {
        if (j->job.started) {
            Qd__Progress *m = progress[news.n_running++] = MESSAGE(&parts, progress);
            *m = (Qd__Progress){m->base, j->id, (uint32_t)j->job.iterations, j->job.residual};
        }
    }
    reply_send(s->waiting, REPLY(news, NEWS, &news));
    s->waiting = NULL;
    uv_timer_stop(&s->timer);
    for (size_t i = 0; i < news.n_finished; i++)
        job_destroy(s->engine, finished[i]);
    arena_free(&parts);
}
