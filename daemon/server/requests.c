#include "server/requests.h"

#include "base/heap.h"
#include "server/administration.h"
#include "server/replies.h"

#include <string.h>

/* Each of these replies if it succeeds. */

static quarkd_status hello(service *v, exchange *x, peer from, const Qd__Hello *m, quarkd_error *err)
{
    if (m->lowest_version > PROTOCOL_VERSION || m->highest_version < PROTOCOL_VERSION)
        return fail(err, QUARKD_INVALID, "the client speaks protocol versions %u to %u, and this daemon speaks %d",
                    m->lowest_version, m->highest_version, PROTOCOL_VERSION);
    if (m->last_handle > INT64_MAX)
        return fail(err, QUARKD_INVALID, "handles are numbered below 2^63");
    session *s;
    TRY(service_begin_session(v, from, m->token, m->purpose, &s, err));
    s->last_handle = s->last_restored_handle = m->last_handle;
    reply_welcome(x, s, v->node_address, v->welcomes++);
    return QUARKD_OK;
}

typedef struct {
    requester requester;
    const service *service;
    session *session;
} session_requester;

static object *find_handle(const requester *from, uint64_t handle)
{
    return session_object(((const session_requester *)from)->session, handle);
}

static bool is_administrator(const requester *from)
{
    return service_is_administrator(((const session_requester *)from)->service,
                                    ((const session_requester *)from)->session);
}

static int take_descriptor(const requester *from, job *taker)
{
    side_connection *side = ((const session_requester *)from)->session->side;
    client_job *j = (client_job *)taker;
    j->has_descriptor = side && side_take_descriptor(side, &j->descriptor);
    return j->has_descriptor ? j->descriptor : -1;
}

/* If it gives a job, that is the caller's, after a failure too. */
static quarkd_status decode(const service *v, session *s, const Qd__Job *m, job **created, quarkd_error *err)
{
    const session_requester from = {{s->comms, s->user->uid, s->user->name, s->peer.remote, s->buffer_bytes,
                                     find_handle, is_administrator, take_descriptor},
                                    v,
                                    s};
    if (!(m->deadline_seconds >= 0 && m->deadline_seconds <= 1e9))
        return fail(err, QUARKD_INVALID, "the deadline is %g; it must be 0 for none, or up to 10^9 seconds",
                    m->deadline_seconds);
    if (m->handle > s->last_restored_handle)
        return fail(err, QUARKD_INVALID, "only a handle up to Hello's last_handle can be chosen");
    TRY(job_decode(m, &from.requester, sizeof(client_job), created, err));
    client_job *j = (client_job *)*created;
    j->wanted_handle = m->handle;
    j->expires_at = m->deadline_seconds ? clock_seconds() + m->deadline_seconds : 0;
    return QUARKD_OK;
}

static quarkd_status submit(service *v, session *s, exchange *x, const Qd__Submit *m, quarkd_error *err)
{
    if (!m->n_jobs)
        return fail(err, QUARKD_INVALID, "a Submit needs at least one job");
    if (v->draining)
        return fail(err, QUARKD_UNAVAILABLE, "the daemon is shutting down");
    TRY(session_check_standing(s, err));
    TRY(session_check_room(s, m->n_jobs, err));
    job **jobs = NEW_ARRAY(job *, m->n_jobs);
    quarkd_status status = QUARKD_OK;
    size_t count = 0;
    for (; count < m->n_jobs && !status; count++)
        status = decode(v, s, m->jobs[count], &jobs[count], err);
    Qd__Submitted submitted = QD__SUBMITTED__INIT;
    submitted.first_job = s->last_job + 1;
    for (size_t i = 0; i < count && jobs[i]; i++) {
        client_job *j = (client_job *)jobs[i];
        if (status)
            job_destroy(v->engine, j);
        else
            session_add_job(s, j);
        if (!status && j->expires_at)
            service_watch_deadline(v, j->expires_at);
    }
    if (!status)
        engine_submit(v->engine, jobs, count);
    free(jobs);
    TRY(status);
    v->jobs_in_engine += (int)count;
    reply_send(x, REPLY(submitted, SUBMITTED, &submitted));
    return QUARKD_OK;
}

static void on_wait_timeout(uv_timer_t *timer)
{
    reply_news(timer->data);
}

static quarkd_status wait_for_news(session *s, exchange *x, const Qd__Wait *m, quarkd_error *err)
{
    if (s->waiting)
        return fail(err, QUARKD_BUSY, "this session already has a Wait outstanding");
    s->waiting = x;
    if (s->finished || !m->timeout_ms)
        reply_news(s);
    else
        uv_timer_start(&s->timer, on_wait_timeout, m->timeout_ms, 0);
    return QUARKD_OK;
}

static quarkd_status move_chunk(const session *s, exchange *x, const Qd__Chunk *m, bool write, quarkd_error *err)
{
    TRY(session_check_standing(s, err));
    const object *o = session_object(s, m->handle);
    if (!o || o->kind != OBJECT_BUFFER)
        return fail(err, QUARKD_NOT_FOUND, "this session has no buffer %llu", (unsigned long long)m->handle);
    const size_t size = write ? m->data.len : m->size;
    if (!size || size > MAX_CHUNK_BYTES || m->offset > o->memory.bytes || size > o->memory.bytes - m->offset)
        return fail(err, QUARKD_INVALID, "a chunk has 1 to %d bytes within its buffer of %zu, not %zu from %llu",
                    MAX_CHUNK_BYTES, o->memory.bytes, size, (unsigned long long)m->offset);
    Qd__Reply reply = QD__REPLY__INIT;
    Qd__Chunk chunk = QD__CHUNK__INIT;
    chunk.data = (ProtobufCBinaryData){size, (uint8_t *)o->memory.data + m->offset};
    if (write) {
        memcpy(chunk.data.data, m->data.data, size);
    } else {
        reply.body_case = QD__REPLY__BODY_CHUNK;
        reply.chunk = &chunk;
    }
    reply_send(x, &reply);
    return QUARKD_OK;
}

static quarkd_status dispatch(service *v, exchange *x, peer from, const Qd__Request *m, quarkd_error *err)
{
    if (m->body_case == QD__REQUEST__BODY_HELLO)
        return hello(v, x, from, m->hello, err);
    session *s = service_find_session(v, m->session.data, m->session.len, from);
    if (!s) {
        describe_error(err, QUARKD_NOT_FOUND,
                       "the daemon does not know this session; it may have restarted, so connect again");
        reply_session_ended(x, QUARKD_NOT_FOUND, err);
        return QUARKD_OK;
    }

    switch (m->body_case) {
    case QD__REQUEST__BODY_SUBMIT:
        return submit(v, s, x, m->submit, err);
    case QD__REQUEST__BODY_WAIT:
        return wait_for_news(s, x, m->wait, err);
    case QD__REQUEST__BODY_STATUS: {
        engine_status status = engine_read_status(v->engine);
        reply_status(x, &status, v->comms, v->session_count, clock_seconds() - v->started_at);
        return QUARKD_OK;
    }
    case QD__REQUEST__BODY_SURVEY:
        serve_survey(v, s, x);
        return QUARKD_OK;
    case QD__REQUEST__BODY_DRAIN:
        return serve_drain(v, s, x, err);
    case QD__REQUEST__BODY_WRITE:
        return move_chunk(s, x, m->write, true, err);
    case QD__REQUEST__BODY_READ:
        return move_chunk(s, x, m->read, false, err);
    case QD__REQUEST__BODY_CANCEL:
        if (m->cancel->number || m->cancel->session || *m->cancel->user)
            return serve_cancel(v, s, x, m->cancel, err);
        TRY(session_cancel(s, m->cancel->job, err));
        break;
    case QD__REQUEST__BODY_RELEASE:
        TRY(session_release(s, m->release->handle, err));
        break;
    case QD__REQUEST__BODY_PING:
        break;
    default:
        return fail(err, QUARKD_INVALID,
                    "this daemon does not know the kind of request; it may be older than the client");
    }
    reply_outcome(x, QUARKD_OK, err);
    return QUARKD_OK;
}

static void on_request(void *context, exchange *x, peer from, const uint8_t *message, size_t size)
{
    quarkd_error err;
    Qd__Request *request = qd__request__unpack(NULL, size, message);
    quarkd_status status = request ? dispatch(context, x, from, request, &err)
                                   : fail(&err, QUARKD_INVALID, "the message is not a quarkd request");
    if (status)
        reply_outcome(x, status, &err);
    if (request)
        qd__request__free_unpacked(request, NULL);
}

static void on_disconnected(void *context, uint32_t connection)
{
    service *v = context;
    for (session *s = v->sessions, *next; s; s = next) {
        next = s->next;
        if (s->peer.connection == connection)
            service_end_session(v, s, "its client has gone");
    }
}

static void *on_side_attach(void *context, side_connection *c, uid_t uid, const uint8_t id[SESSION_ID_BYTES])
{
    session *s = service_find_session(context, id, SESSION_ID_BYTES, (peer){.uid = uid});
    if (!s || s->side)
        return NULL;
    s->side = c;
    return s;
}

static void on_side_closed(void *context, void *s)
{
    service_end_session(context, s, "its client has gone");
}

endpoint_handlers service_endpoint_handlers(service *v)
{
    return (endpoint_handlers){on_request, on_disconnected, v};
}

side_handlers service_side_handlers(service *v)
{
    return (side_handlers){on_side_attach, on_side_closed, v};
}
