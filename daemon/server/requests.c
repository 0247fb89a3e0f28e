#include "server/requests.h"

#include "base/heap.h"
#include "server/job_decoding.h"
#include "server/replies.h"

#include <string.h>

enum { MAX_SESSIONS = 1024 };

static session *find_session(const service *v, const uint8_t *id, size_t size, uid_t uid)
{
    for (session *s = v->sessions; s && size == SESSION_ID_BYTES; s = s->next)
        if (s->peer.uid == uid && memcmp(s->id, id, size) == 0)
            return s;
    return NULL;
}

static void end_session(service *v, session *s)
{
    session **link = &v->sessions;
    while (*link != s)
        link = &(*link)->next;
    *link = s->next;
    v->session_count--;
    if (s->waiting)
        reply_outcome(s->waiting, QUARKD_UNAVAILABLE, &(quarkd_error){.message = "the daemon has ended the session"});
    session_end(s);
}

/* Each of these replies if it succeeds. */

static quarkd_status hello(service *v, exchange *x, peer from, const Qd__Hello *m, quarkd_error *err)
{
    if (m->lowest_version > PROTOCOL_VERSION || m->highest_version < PROTOCOL_VERSION)
        return fail(err, QUARKD_INVALID, "the client speaks protocol versions %u to %u, and this daemon speaks %d",
                    m->lowest_version, m->highest_version, PROTOCOL_VERSION);
    if (v->session_count >= MAX_SESSIONS)
        return fail(err, QUARKD_BUSY, "the daemon has its limit of %d sessions", MAX_SESSIONS);
    session *s;
    TRY(session_create(v->loop, v->engine, v->comms, from, &s, err));
    s->next = v->sessions;
    v->sessions = s;
    v->session_count++;
    reply_welcome(x, s, v->node_address, v->welcomes++);
    return QUARKD_OK;
}

static quarkd_status submit(service *v, session *s, exchange *x, const Qd__Submit *m, quarkd_error *err)
{
    if (!m->n_jobs)
        return fail(err, QUARKD_INVALID, "a Submit needs at least one job");
    TRY(session_check_room(s, m->n_jobs, err));
    job **jobs = NEW_ARRAY(job *, m->n_jobs);
    quarkd_status status = QUARKD_OK;
    size_t count = 0;
    for (; count < m->n_jobs && !status; count++)
        status = job_decode(s, m->jobs[count], jobs[count] = NEW(job), err);
    Qd__Submitted submitted = QD__SUBMITTED__INIT;
    submitted.first_job = s->last_job + 1;
    for (size_t i = 0; i < count; i++) {
        if (status)
            job_destroy(v->engine, jobs[i]);
        else
            session_add_job(s, jobs[i]);
    }
    if (!status)
        engine_submit(v->engine, jobs, count);
    free(jobs);
    TRY(status);
    v->jobs_in_engine += (int)count;
    Qd__Reply reply = QD__REPLY__INIT;
    reply.body_case = QD__REPLY__BODY_SUBMITTED;
    reply.submitted = &submitted;
    reply_send(x, &reply);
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

static quarkd_status dispatch(service *v, exchange *x, peer from, const Qd__Request *m, quarkd_error *err)
{
    if (v->stopping && (m->body_case == QD__REQUEST__BODY_HELLO || m->body_case == QD__REQUEST__BODY_SUBMIT))
        return fail(err, QUARKD_UNAVAILABLE, "the daemon is shutting down");
    if (m->body_case == QD__REQUEST__BODY_HELLO)
        return hello(v, x, from, m->hello, err);
    session *s = find_session(v, m->session.data, m->session.len, from.uid);
    if (!s)
        return fail(err, QUARKD_NOT_FOUND,
                    "the daemon does not know this session; it may have restarted, so connect again");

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
    case QD__REQUEST__BODY_CANCEL:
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
            end_session(v, s);
    }
}

static void *on_side_attach(void *context, side_connection *c, uid_t uid, const uint8_t id[SESSION_ID_BYTES])
{
    session *s = find_session(context, id, SESSION_ID_BYTES, uid);
    if (!s || s->side)
        return NULL;
    s->side = c;
    return s;
}

static void on_side_closed(void *context, void *s)
{
    end_session(context, s);
}

endpoint_handlers service_endpoint_handlers(service *v)
{
    return (endpoint_handlers){on_request, on_disconnected, v};
}

side_handlers service_side_handlers(service *v)
{
    return (side_handlers){on_side_attach, on_side_closed, v};
}

void service_collect(service *v)
{
    for (job *j = engine_collect(v->engine), *next; j; j = next) {
        next = j->next;
        v->jobs_in_engine--;
        if (v->stopping && j->error.status == QUARKD_CANCELLED)
            describe_error(&j->error, QUARKD_UNAVAILABLE, "the daemon is shutting down");
        session_job_finished(j->session, j);
    }
    for (session *s = v->sessions; s; s = s->next)
        if (s->waiting && s->finished)
            reply_news(s);
}

void service_stop(service *v)
{
    v->stopping = true;
    for (session *s = v->sessions; s; s = s->next)
        session_cancel_all(s);
}

void service_end_sessions(service *v)
{
    while (v->sessions)
        end_session(v, v->sessions);
}
