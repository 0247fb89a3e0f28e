#include "session/delivery.h"

#include <stdlib.h>
#include <unistd.h>

/* A job is given up after so many device faults, even if none was shown to be its own. */
enum { MAX_FAULTS = 5 };

void job_reply_free(job_reply *a)
{
    if (a->descriptor >= 0)
        close(a->descriptor);
    qd__result__free_unpacked(a->result, NULL);
    free(a);
}

/* ---- Pending jobs, under the session's lock ---- */

static void enlist(quarkd_session *s, quarkd_job *j)
{
    *(j->link = s->pending_end) = j;
    *(s->pending_end = &j->next) = NULL;
    s->load++;
}

static void delist(quarkd_session *s, quarkd_job *j)
{
    if ((*j->link = j->next))
        j->next->link = j->link;
    else
        s->pending_end = j->link;
    j->link = NULL;
    s->load--;
}

static void finish(quarkd_job *j, job_reply *a)
{
    quarkd_session *s = j->object.session;
    delist(s, j);
    job_drop_operands(j, a ? a->result : NULL);
    j->reply = a;
    j->finished = true;
    pthread_cond_broadcast(&s->news_taken);
}

void job_fail(quarkd_job *j, const quarkd_error *cause)
{
    j->failure = *cause;
    finish(j, NULL);
}

quarkd_status job_outcome(const quarkd_job *j, quarkd_error *err)
{
    return j->reply ? error_from_message(j->reply->result->error, err)
                    : fail(err, j->failure.status, "%s", j->failure.message);
}

/* ---- Sending ---- */

/* Restoring an operand delivers jobs too. Those have no operands to restore, so the recursion ends. */
/* NOLINTBEGIN(misc-no-recursion) */
static quarkd_status prepare(quarkd_session *s, connection *c, quarkd_job *j, quarkd_error *err)
{
    for (const job_operand *o = j->operands; o < j->operands + j->operand_count; o++) {
        holding *h = o->holding;
        pthread_mutex_lock(&s->lock);
        /* The daemon itself passes on what an earlier job writes, if that one has not finished. */
        const bool later_writes = h->writes_begun != o->writes_begun;
        const bool reads_present =
            !o->written && !(o->after_writer && h->writers > (int)(h->writes_begun - o->writes_begun));
        pthread_mutex_unlock(&s->lock);
        if (j->epoch && !o->written && later_writes)
            return fail(err, QUARKD_LOST,
                        "the daemon has restarted, and a later job may have overwritten an input of this one");
        TRY(holding_restore(s, c, h, reads_present, err));
        pthread_mutex_lock(&s->lock);
        const bool push = s->remote && h->kind == HELD_BUFFER && reads_present && !h->pushed;
        h->pushed |= push;
        pthread_mutex_unlock(&s->lock);
        if (push)
            TRY(connection_push(c, h->handle, h->region->data, h->region->bytes, err));
    }
    if (j->expires_at)
        j->message->deadline_seconds = fmax(j->expires_at - clock_seconds(), 1e-6);
    if (j->offered && !send_descriptor(c->side, j->offered->descriptor))
        return fail(err, QUARKD_UNAVAILABLE, "lost the daemon at %s: %m", c->address);
    return QUARKD_OK;
}

/* The daemon numbers jobs in order, so they are entered as pending before it answers. Another thread may receive a
 * result before this one returns. */
static quarkd_status submit(quarkd_session *s, connection *c, quarkd_job *const *jobs, Qd__Submit *m, quarkd_error *err)
{
    const bool again = jobs[0]->epoch;
    const uint64_t epoch = jobs[0]->epoch;
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < m->n_jobs; i++) {
        jobs[i]->id = c->last_job + 1 + i;
        jobs[i]->epoch = c->epoch;
        jobs[i]->deferred = false;
        if (!again)
            enlist(s, jobs[i]);
    }
    pthread_mutex_unlock(&s->lock);
    const quarkd_status status = connection_call(c, REQUEST(submit, SUBMIT, m), 0, 0, NULL, err);
    /* If no answer came, the daemon may have taken the jobs, so they stay pending and are sent again like the
     * others. */
    if (!status || (status == QUARKD_UNAVAILABLE && c->broken)) {
        c->last_job += m->n_jobs;
        return QUARKD_OK;
    }
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < m->n_jobs; i++) {
        jobs[i]->epoch = epoch;
        if (!again)
            delist(s, jobs[i]);
    }
    pthread_mutex_unlock(&s->lock);
    return status;
}

quarkd_status deliver(quarkd_session *s, connection *c, quarkd_job *const *jobs, int count, quarkd_error *err)
{
    TRY(connection_check(c, err));
    Qd__Submit m = QD__SUBMIT__INIT;
    if (!(m.jobs = calloc((size_t)count, sizeof(Qd__Job *))))
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    quarkd_status status = QUARKD_OK;
    for (; m.n_jobs < (size_t)count && !status; m.n_jobs++) {
        m.jobs[m.n_jobs] = jobs[m.n_jobs]->message;
        status = prepare(s, c, jobs[m.n_jobs], err);
    }
    if (!status)
        status = submit(s, c, jobs, &m, err);
    free(m.jobs);
    return status;
}

quarkd_status deliver_once(quarkd_session *s, connection *c, const Qd__Job *m, const region *offered, job_reply **done,
                           quarkd_error *err)
{
    quarkd_job *j;
    TRY(job_create(s, m, (job_extras){offered}, &j, err));
    j->once = true;
    /* The caller keeps this job's operands alive. */
    pthread_mutex_lock(&s->lock);
    job_drop_operands(j, NULL);
    pthread_mutex_unlock(&s->lock);
    quarkd_status status = deliver(s, c, &j, 1, err);
    pthread_mutex_lock(&s->lock);
    while (!status && !j->finished && !(status = connection_check(c, err)))
        take_news(s, c, 1);
    while (j->link && s->waiting)
        pthread_cond_wait(&s->news_taken, &s->lock);
    if (j->link)
        delist(s, j);
    pthread_mutex_unlock(&s->lock);
    if (!status)
        status = job_outcome(j, err);
    if (!status) {
        *done = j->reply;
        j->reply = NULL;
    }
    job_free(j);
    return status == QUARKD_DEVICE_FAULT ? QUARKD_UNAVAILABLE : status;
}
/* NOLINTEND(misc-no-recursion) */

/* ---- Results ---- */

/* The daemon is stopping. After a device fault the job is sent again as a suspect, unless it has been shown to be the
 * cause. */
static bool deferred(quarkd_session *s, quarkd_job *j, const Qd__Result *r)
{
    const quarkd_status status = error_from_message(r->error, NULL);
    const bool suspect = status == QUARKD_DEVICE_FAULT && !r->faulted_alone && ++j->faults < MAX_FAULTS;
    if (!s->patience_seconds || j->once || j->cancelled || (status != QUARKD_UNAVAILABLE && !suspect))
        return false;
    j->message->alone |= suspect;
    return j->deferred = true;
}

static quarkd_status pull_outputs(quarkd_session *s, connection *c, const quarkd_job *j, quarkd_error *err)
{
    quarkd_status status = QUARKD_OK;
    pthread_mutex_unlock(&s->lock);
    for (const job_operand *o = j->operands; o < j->operands + j->operand_count && !status; o++)
        if (o->written && o->holding->kind == HELD_BUFFER)
            status = connection_pull(c, o->holding->handle, o->holding->region->data, o->holding->region->bytes, err);
    pthread_mutex_lock(&s->lock);
    return status;
}

/* Records a job's result, and takes ownership of it. */
static void file_result(quarkd_session *s, connection *c, Qd__Result *r)
{
    job_reply taken = {r, -1, c->epoch}, *a = NULL;
    quarkd_error cause = {QUARKD_NO_MEMORY, "the client is out of memory, and has lost a result"};
    if (r->has_descriptor)
        receive_with_descriptor(c->side, &(char){0}, 1, &taken.descriptor);
    s->last_handle = r->handle > s->last_handle ? r->handle : s->last_handle;
    quarkd_job *j = s->pending;
    while (j && (j->id != r->job || j->epoch != c->epoch))
        j = j->next;
    if (j && !deferred(s, j, r)) {
        const quarkd_status status = s->remote && result_has_outputs(r) ? pull_outputs(s, c, j, &cause) : QUARKD_OK;
        if (!status && (a = malloc(sizeof *a))) {
            *a = taken;
            if (!j->once) {
                s->finished_jobs++;
                s->fruitless_connections = 0;
            }
            finish(j, a);
            return;
        }
        if (status != QUARKD_UNAVAILABLE)
            job_fail(j, &cause);
    }
    if (taken.descriptor >= 0)
        close(taken.descriptor);
    qd__result__free_unpacked(r, NULL);
}

void take_news(quarkd_session *s, connection *c, double seconds)
{
    if (s->waiting) {
        const double until = clock_seconds() + seconds;
        struct timespec deadline = {(time_t)until, (long)(1e9 * (until - floor(until)))};
        pthread_cond_clockwait(&s->news_taken, &s->lock, CLOCK_MONOTONIC, &deadline);
        return;
    }
    Qd__Wait m = QD__WAIT__INIT;
    Qd__Reply *reply;
    m.timeout_ms = (uint32_t)ceil(1e3 * seconds);
    s->waiting = true;
    pthread_mutex_unlock(&s->lock);
    const quarkd_status status =
        connection_call(c, REQUEST(wait, WAIT, &m), (int)m.timeout_ms, QD__REPLY__BODY_NEWS, &reply, NULL);
    if (status)
        connection_abandon(c);
    pthread_mutex_lock(&s->lock);
    if (!status) {
        for (size_t i = 0; i < reply->news->n_finished; i++)
            file_result(s, c, reply->news->finished[i]);
        reply->news->n_finished = 0;
        if (s->last_news)
            qd__reply__free_unpacked(s->last_news, NULL);
        s->last_news = reply;
    }
    s->waiting = false;
    pthread_cond_broadcast(&s->news_taken);
}
