#include "server/service.h"

#include "base/log.h"
#include "server/replies.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

void service_init(service *v)
{
    v->started_at = clock_seconds();
    uv_timer_init(v->loop, &v->deadline_timer);
    v->deadline_timer.data = v;
}

void service_close(service *v)
{
    while (v->sessions)
        service_end_session(v, v->sessions, "the daemon has stopped");
    users_free(v->users);
}

/* ---- Sessions ---- */

static quarkd_status identify(const service *v, peer from, const char *token, uid_t *uid, quarkd_error *err)
{
    const user_limits *holder = from.remote ? policy_find_token(v->policy, token) : NULL;
    if (from.remote && !holder && (*token || !listeners_admit_anonymous(v->listeners))) {
        log_info("refused a remote client with %s token", *token ? "an unknown" : "no");
        return fail(err, QUARKD_DENIED,
                    *token ? "the daemon does not know this token; ask its administrator"
                           : "a remote client needs a token; name its file in QUARKD_TOKEN_FILE");
    }
    *uid = !from.remote ? from.uid : holder ? holder->uid : ANONYMOUS;
    return QUARKD_OK;
}

static quarkd_status check_limits(const service *v, const user *u, peer from, quarkd_error *err)
{
    if (u->sessions >= u->limits.sessions)
        return fail(err, QUARKD_BUSY, "you have your limit of %d sessions; see quarkctl sessions", u->limits.sessions);
    /* Other users cannot keep the daemon's own user and root out. */
    if (v->session_count >= MAX_SESSIONS && (from.remote || (u->uid && u->uid != geteuid())))
        return fail(err, QUARKD_BUSY, "the daemon has its limit of %d sessions", MAX_SESSIONS);
    return QUARKD_OK;
}

static void count_session(service *v, const session *s, int change)
{
    if (s->is_spare) {
        s->user->spare_sessions += change;
    } else {
        s->user->sessions += change;
        v->session_count += change;
    }
}

quarkd_status service_begin_session(service *v, peer from, const char *token, quarkd_purpose purpose, session **created,
                                    quarkd_error *err)
{
    uid_t uid;
    TRY(identify(v, from, token, &uid, err));
    user *u = user_of(&v->users, uid, v->policy, v->engine);
    const quarkd_status over_limit = check_limits(v, u, from, err);
    if (over_limit && (purpose != QUARKD_FOR_INSPECTION || u->spare_sessions >= SPARE_SESSIONS))
        return over_limit;
    TRY(session_create(v->loop, v->engine, v->comms, from, u, created, err));
    session *s = *created;
    if ((s->by_token = from.remote && *token))
        memcpy(s->token_digest, u->limits.token_digest, DIGEST_BYTES);
    s->next = v->sessions;
    v->sessions = s;
    s->serial = ++v->last_session;
    s->purpose = purpose;
    s->is_spare = over_limit;
    count_session(v, s, 1);
    endpoint_count_session(v->endpoint, from.connection, 1);
    log_detail(from.remote ? "%s has begun a remote session" : "%s has begun a session from process %d", u->name,
               (int)from.pid);
    return QUARKD_OK;
}

void service_end_session(service *v, session *s, const char *cause)
{
    session **link = &v->sessions;
    while (*link != s)
        link = &(*link)->next;
    *link = s->next;
    if (!s->revoked_by)
        count_session(v, s, -1);
    endpoint_count_session(v->endpoint, s->peer.connection, -1);
    log_detail("a session of %s from process %d has ended after %llu jobs: %s", s->user->name, (int)s->peer.pid,
               (unsigned long long)s->last_job, cause);
    if (s->waiting) {
        quarkd_error err;
        reply_session_ended(s->waiting, fail(&err, QUARKD_UNAVAILABLE, "the session has ended: %s", cause), &err);
    }
    session_end(s);
}

void service_revoke_session(service *v, session *s, quarkd_status cause, const char *by_whom)
{
    count_session(v, s, -1);
    session_revoke(s, cause, by_whom);
}

/* A remote session is good on its own connection alone, since only that has shown the token. */
session *service_find_session(const service *v, const uint8_t *id, size_t size, peer from)
{
    for (session *s = v->sessions; s && size == SESSION_ID_BYTES; s = s->next)
        if (s->peer.remote == from.remote &&
            (from.remote ? s->peer.connection == from.connection : s->peer.uid == from.uid) &&
            memcmp(s->id, id, size) == 0)
            return s;
    return NULL;
}

bool service_is_administrator(const service *v, const session *s)
{
    const gid_t group = v->policy->administrators;
    return !s->peer.remote && (!s->peer.uid || s->peer.uid == geteuid() ||
                               (group != NO_GROUP && s->side && side_is_in_group(s->side, group)));
}

void service_set_policy(service *v, policy fresh)
{
    policy_free(v->policy);
    *v->policy = fresh;
    users_apply(v->users, v->policy, v->engine);
    for (session *s = v->sessions, *next; s; s = next) {
        next = s->next;
        const user_limits *now = &s->user->limits;
        if (s->by_token && !(now->has_token && memcmp(now->token_digest, s->token_digest, DIGEST_BYTES) == 0))
            service_end_session(v, s, "its token has been withdrawn");
    }
}

/* ---- Jobs ---- */

static void on_deadline(uv_timer_t *timer)
{
    service *v = timer->data;
    const double now = clock_seconds();
    v->next_deadline = 0;
    for (session *s = v->sessions; s; s = s->next) {
        for (client_job *j = s->unfinished; j; j = j->next) {
            if (j->expires_at > now)
                service_watch_deadline(v, j->expires_at);
            else if (j->expires_at)
                session_stop_job(s, j, QUARKD_DEADLINE);
        }
    }
}

void service_watch_deadline(service *v, double expires_at)
{
    if (v->next_deadline && v->next_deadline <= expires_at)
        return;
    v->next_deadline = expires_at;
    uv_timer_start(&v->deadline_timer, on_deadline, (uint64_t)fmax(1, ceil(1e3 * (expires_at - clock_seconds()))), 0);
}

void service_collect(service *v)
{
    for (job *done = engine_collect(v->engine), *next; done; done = next) {
        client_job *j = (client_job *)done;
        next = done->next;
        v->jobs_in_engine--;
        if (done->faulted_alone)
            log_warning("a job of %s had the device to itself when that failed", j->session->user->name);
        session_job_finished(j->session, j);
    }
    for (session *s = v->sessions; s; s = s->next)
        if (s->waiting && s->finished)
            reply_news(s);
}

/* A remote client reads its buffers after it has had the result. */
bool service_has_uncollected(const service *v)
{
    for (const session *s = v->sessions; s; s = s->next)
        if (s->finished || s->peer.remote)
            return true;
    return false;
}

void service_cancel_all(service *v)
{
    for (session *s = v->sessions; s; s = s->next)
        session_stop_all(s, QUARKD_UNAVAILABLE);
}
