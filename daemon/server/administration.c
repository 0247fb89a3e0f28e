#include "server/administration.h"

#include "base/log.h"
#include "server/replies.h"

#include <string.h>

enum { MAX_ROWS = 4096 };

/* Jobs and sessions are numbered apart from those of the node's other daemons. */
static uint64_t number_of(const service *v, uint64_t serial)
{
    return serial * (uint64_t)v->comms->local_count + (uint64_t)v->comms->local_rank;
}

/* ---- Usage ---- */

typedef struct {
    service *service;
    const user *viewer; /* NULL for an administrator */
    usage_snapshot engine;
    Qd__Survey message;
    arena arena;
} report;

static bool may_see(const report *r, const user *u)
{
    return !r->viewer || r->viewer == u;
}

/* Under MPI, some users have come through other ranks and are not known here. */
static user *user_by_uid(const report *r, uid_t uid)
{
    return user_of(&r->service->users, uid, r->service->policy, r->service->engine);
}

static void add_usage(const report *r, const user *u, Qd__UserRow *m)
{
    uint32_t running = 0, unfinished = 0;
    for (const session *s = r->service->sessions; s; s = s->next)
        for (const client_job *j = s->user == u ? s->unfinished : NULL; j; j = j->next, unfinished++)
            running += j->job.started;
    m->sessions += (uint32_t)(u->sessions + u->spare_sessions);
    m->running += running;
    m->queued += unfinished - running;
    m->solves += u->solves;
    for (const account_row *a = r->engine.accounts; a < r->engine.accounts + r->engine.account_count; a++) {
        if (a->uid == u->uid) {
            m->device_seconds += a->seconds;
            m->device_bytes += a->device.used;
            m->shared_bytes += a->shared.used;
            m->spilled_bytes += a->spilled.used;
        }
    }
}

static void list_users(report *r)
{
    size_t count = 0;
    for (int i = 0; i < r->engine.account_count; i++)
        user_by_uid(r, r->engine.accounts[i].uid);
    for (const user *u = r->service->users; u; u = u->next)
        count++;
    r->message.users = MESSAGE_LIST(&r->arena, count);
    Qd__UserRow *others = NULL;
    for (user *u = r->service->users; u; u = u->next) {
        Qd__UserRow *m = may_see(r, u) ? NULL : others;
        if (!m)
            m = r->message.users[r->message.n_users++] = MESSAGE(&r->arena, user_row);
        if (may_see(r, u)) {
            m->name = u->name;
            m->weight = u->limits.terms.weight;
        } else {
            others = m;
        }
        add_usage(r, u, m);
    }
}

static void describe_job(const report *r, const session *s, client_job *j, Qd__JobRow *m)
{
    m->number = number_of(r->service, j->job.summary.serial);
    m->user = s->user->name;
    m->pid = (uint32_t)s->peer.pid;
    m->kind = (char *)j->job.operation->name;
    m->action = j->job.summary.action;
    m->n_dims = 4;
    m->dims = j->job.summary.dims;
    m->priority = j->job.summary.priority;
    m->running = j->job.started;
    m->age_seconds = clock_seconds() - j->job.submitted_at;
    m->device_seconds = j->job.share.seconds;
    m->iterations = (uint32_t)j->job.iterations;
    m->residual = j->job.residual;
}

static void list_jobs(report *r)
{
    Qd__Survey *m = &r->message;
    m->jobs = MESSAGE_LIST(&r->arena, MAX_ROWS);
    for (int running = 1; running >= 0; running--)
        for (const session *s = r->service->sessions; s; s = s->next)
            for (client_job *j = may_see(r, s->user) ? s->unfinished : NULL; j && m->n_jobs < MAX_ROWS; j = j->next)
                if (j->job.started == running)
                    describe_job(r, s, j, m->jobs[m->n_jobs++] = MESSAGE(&r->arena, job_row));
}

static void list_fields(report *r)
{
    Qd__Survey *m = &r->message;
    m->fields = MESSAGE_LIST(&r->arena, r->engine.field_count);
    for (field_row *f = r->engine.fields; f < r->engine.fields + r->engine.field_count && m->n_fields < MAX_ROWS; f++) {
        user *owner = user_by_uid(r, f->uid);
        if (!may_see(r, owner) && !f->naming.published)
            continue;
        Qd__FieldRow *row = m->fields[m->n_fields++] = MESSAGE(&r->arena, field_row);
        row->owner = owner->name;
        row->name = f->naming.name;
        row->published = f->naming.published;
        row->n_dims = 4;
        row->dims = f->dims;
        row->bytes = f->bytes * (size_t)r->service->comms->size;
        row->spilled = f->spilled;
    }
}

static void list_sessions(report *r)
{
    Qd__Survey *m = &r->message;
    m->sessions = MESSAGE_LIST(&r->arena, MAX_ROWS);
    for (const session *s = r->service->sessions; s && m->n_sessions < MAX_ROWS; s = s->next) {
        if (!may_see(r, s->user) || s->revoked_by)
            continue;
        Qd__SessionRow *row = m->sessions[m->n_sessions++] = MESSAGE(&r->arena, session_row);
        row->number = number_of(r->service, s->serial);
        row->user = s->user->name;
        row->pid = (uint32_t)s->peer.pid;
        for (const client_job *j = s->unfinished; j; j = j->next)
            row->jobs++;
        row->idle_seconds = row->jobs ? 0 : clock_seconds() - s->idle_since;
        row->field_bytes = session_field_bytes(s);
        row->shared_bytes = s->buffer_bytes;
    }
}

void serve_survey(service *v, const session *s, exchange *x)
{
    report r = {v, service_is_administrator(v, s) ? NULL : s->user, engine_read_usage(v->engine), QD__SURVEY__INIT};
    r.message.administrator = !r.viewer;
    r.message.draining = v->draining;
    list_users(&r);
    list_jobs(&r);
    list_fields(&r);
    list_sessions(&r);
    reply_send(x, REPLY(survey, SURVEY, &r.message));
    arena_free(&r.arena);
    usage_free(&r.engine);
}

/* ---- Acting ---- */

/* A number must be of an account, or of somebody who has been here. */
static quarkd_status find_user(const service *v, const char *name, uid_t *uid, quarkd_error *err)
{
    bool is_known = false;
    if (user_named(name, uid)) {
        char own[MAX_NAME];
        user_name(*uid, own);
        is_known = own[strspn(own, "0123456789")];
        for (const user *u = v->users; u; u = u->next)
            is_known |= u->uid == *uid;
    }
    return is_known ? QUARKD_OK : fail(err, QUARKD_NOT_FOUND, "there is no user \"%.100s\"; see quarkctl usage", name);
}

static void cancel_in(service *v, const session *caller, session *s, const Qd__Cancel *m, Qd__Cancelled *done)
{
    const bool own = s->user == caller->user;
    const quarkd_status cause = own ? QUARKD_CANCELLED : QUARKD_DENIED;
    const uint32_t before = done->count;
    for (client_job *j = s->unfinished; j; j = j->next) {
        if (!m->number || number_of(v, j->job.summary.serial) == m->number) {
            session_stop_job(s, j, cause);
            done->count++;
        }
    }
    if (!own && done->count > before)
        log_info("%s has cancelled %u of the jobs of %s", caller->user->name, done->count - before, s->user->name);
    if (m->session || (!m->number && s->purpose == QUARKD_FOR_BATCH)) {
        log_info("%s has ended the session of %s from process %d", caller->user->name, s->user->name, (int)s->peer.pid);
        service_revoke_session(v, s, cause, own ? "your own cancellation" : "an administrator");
        done->sessions++;
    }
}

quarkd_status serve_cancel(service *v, const session *caller, exchange *x, const Qd__Cancel *m, quarkd_error *err)
{
    const bool privileged = service_is_administrator(v, caller);
    uid_t uid = caller->user->uid;
    /* Whether a number has been here is not for everybody to learn. */
    if (*m->user && !privileged && user_named(m->user, &uid) && uid != caller->user->uid)
        return fail(err, QUARKD_DENIED, "only an administrator may cancel another user's jobs");
    if (*m->user)
        TRY(find_user(v, m->user, &uid, err));
    Qd__Cancelled done = QD__CANCELLED__INIT;
    for (session *s = v->sessions; s; s = s->next)
        if ((s->user->uid == uid || (privileged && !*m->user)) && !s->revoked_by &&
            (!m->session || number_of(v, s->serial) == m->session))
            cancel_in(v, caller, s, m, &done);
    if (m->session && !done.sessions)
        return fail(err, QUARKD_NOT_FOUND, "there is no session %llu%s; see quarkctl sessions",
                    (unsigned long long)m->session, privileged ? "" : " of yours");
    if (m->number && !done.count)
        return fail(err, QUARKD_NOT_FOUND, "there is no unfinished job %llu%s; see quarkctl jobs",
                    (unsigned long long)m->number, privileged ? "" : " of yours");
    reply_send(x, REPLY(cancelled, CANCELLED, &done));
    return QUARKD_OK;
}

quarkd_status serve_drain(service *v, const session *s, exchange *x, quarkd_error *err)
{
    if (!service_is_administrator(v, s))
        return fail(err, QUARKD_DENIED, "only an administrator on the daemon's machine may drain it");
    log_info("stopping at the request of %s", s->user->name);
    reply_outcome(x, QUARKD_OK, err);
    v->drain(v->loop);
    return QUARKD_OK;
}
