/* Submitting, waiting and cancelling. */
#include "member_copies.h"
#include "session/delivery.h"
#include "session/routing.h"

#include <string.h>

typedef struct {
    quarkd_job **jobs;
    int count, attempts;
} group;

static quarkd_status try_group(quarkd_session *s, connection *c, void *context, quarkd_error *err)
{
    group *g = context;
    if (g->attempts++ && g->jobs[0]->expires_at && clock_seconds() > g->jobs[0]->expires_at)
        return fail(err, QUARKD_DEADLINE, "the deadline passed before the daemon could take the job");
    pthread_mutex_lock(&s->send_lock);
    const quarkd_status status = deliver(s, c, g->jobs, g->count, err);
    pthread_mutex_unlock(&s->send_lock);
    return status;
}

static quarkd_status submit(quarkd_session *s, Qd__Job **messages, int count, job_extras extras, quarkd_job **jobs,
                            quarkd_error *err)
{
    quarkd_status status = QUARKD_OK;
    int made = 0;
    while (made < count && !(status = job_create(s, messages[made], extras, &jobs[made], err)))
        made++;
    if (!status)
        status = session_persist(s, try_group, &(group){jobs, count}, err);
    for (int i = 0; i < count && status; i++) {
        if (i < made)
            job_free(jobs[i]);
        jobs[i] = NULL;
    }
    return status;
}

quarkd_status jobs_submit(quarkd_session *s, Qd__Job **messages, int count, quarkd_job **jobs, quarkd_error *err)
{
    return submit(s, messages, count, (job_extras){0}, jobs, err);
}

static bool has_finished(quarkd_job *j)
{
    pthread_mutex_lock(&j->object.session->lock);
    const bool finished = j->finished;
    pthread_mutex_unlock(&j->object.session->lock);
    return finished;
}

/* Returns the job's status once it has finished, or QUARKD_PENDING. */
static quarkd_status await(quarkd_job *j, double timeout, quarkd_error *err)
{
    const double deadline = timeout < 0 ? INFINITY : clock_seconds() + timeout;
    for (bool looked = false; !has_finished(j); looked = true) {
        const double left = deadline - clock_seconds();
        if (looked && !(left > 0))
            return fail(err, QUARKD_PENDING, "the job has not finished yet");
        session_pump(j->object.session, fmax(0, left), j, NULL);
    }
    return job_outcome(j, err);
}

void job_mark_awaited(quarkd_job *j)
{
    pthread_mutex_lock(&j->object.session->lock);
    j->awaited = true;
    j->waiter = pthread_self();
    pthread_mutex_unlock(&j->object.session->lock);
}

quarkd_status job_collect(quarkd_job *j, job_reply **done, quarkd_error *err)
{
    job_mark_awaited(j);
    const quarkd_status status = await(j, QUARKD_FOREVER, err);
    if (!status && done) {
        *done = j->reply;
        j->reply = NULL;
    }
    job_free(j);
    return status;
}

quarkd_status job_run_with(quarkd_session *s, Qd__Job *message, job_extras extras, job_reply **done, quarkd_error *err)
{
    quarkd_job *j;
    TRY(submit(s, &message, 1, extras, &j, err));
    return job_collect(j, done, err);
}

quarkd_status job_run(quarkd_session *s, Qd__Job *message, job_reply **done, quarkd_error *err)
{
    return job_run_with(s, message, (job_extras){0}, done, err);
}

static void read_result(const Qd__Result *m, const Qd__SolveResult *solve, quarkd_result *r)
{
    COPY_MEMBERS(Qd__Result, m, quarkd_result, r);
    if (!solve)
        return;
    COPY_MEMBERS(Qd__SolveResult, solve, quarkd_result, r);
    for (; r->stage_count < QUARKD_MAX_STAGES && (size_t)r->stage_count < solve->n_stages; r->stage_count++) {
        const Qd__Stage *stage = solve->stages[r->stage_count];
        r->stages[r->stage_count] = (quarkd_stage){stage->solver, stage->precision, (int)stage->link_reals,
                                                   (int)stage->iterations, (int)stage->updates};
    }
}

static void read_progress(quarkd_job *j, quarkd_result *r)
{
    quarkd_session *s = j->object.session;
    r->residual = 1;
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; s->last_news && j->epoch == s->connection->epoch && i < s->last_news->news->n_running; i++) {
        const Qd__Progress *progress = s->last_news->news->running[i];
        if (progress->job == j->id && progress->iterations) {
            r->iterations = (int)progress->iterations;
            r->residual = progress->residual;
        }
    }
    pthread_mutex_unlock(&s->lock);
}

static quarkd_status read_whole(quarkd_job *j, double timeout_seconds, quarkd_result *r, quarkd_error *err)
{
    const quarkd_status status = await(j, timeout_seconds, err);
    if (status != QUARKD_PENDING && j->reply)
        read_result(j->reply->result, j->reply->result->solve, r);
    else
        read_progress(j, r);
    return status;
}

static quarkd_status read_part(quarkd_job *j, int which, quarkd_result *r, quarkd_error *err)
{
    if (!has_finished(j))
        return fail(err, QUARKD_PENDING, "the job has not been seen to finish; wait for it first");
    const Qd__Result *m = j->reply ? j->reply->result : NULL;
    if (!m || !m->n_parts)
        TRY(job_outcome(j, err));
    if (!m || which < 0 || (size_t)which >= m->n_parts)
        return fail(err, QUARKD_INVALID, "the job has no shift or mass number %d", which);
    read_result(m, m->parts[which]->solve, r);
    return error_from_message(m->parts[which]->error, err);
}

/* `which` is NULL for the whole job. */
static quarkd_status give_result(quarkd_job *j, const int *which, double timeout_seconds, quarkd_result *result,
                                 quarkd_error *err)
{
    quarkd_session *s = j->object.session;
    TRY(check_process(s, err));
    TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, result, AS_RELEASED(quarkd_result, communication_seconds),
                    err));
    quarkd_result own = {.size = result ? result->size : 0};
    const quarkd_status status = which ? read_part(j, *which, &own, err) : read_whole(j, timeout_seconds, &own, err);
    if (result)
        memcpy(result, &own, own.size);
    return status;
}

quarkd_status quarkd_job_wait(quarkd_job *j, double timeout_seconds, quarkd_result *result, quarkd_error *err)
{
    MUST_NOT_BE_NULL(j, err);
    return give_result(j, NULL, timeout_seconds, result, err);
}

quarkd_status quarkd_job_part(quarkd_job *j, int which, quarkd_result *result, quarkd_error *err)
{
    MUST_NOT_BE_NULL(j, err);
    return give_result(j, &which, 0, result, err);
}

quarkd_status quarkd_job_history(quarkd_job *j, const double **residuals, int *count, quarkd_error *err)
{
    MUST_NOT_BE_NULL(j && residuals && count, err);
    TRY(check_process(j->object.session, err));
    if (!has_finished(j))
        return fail(err, QUARKD_PENDING, "the job has not been seen to finish; wait for it first");
    *residuals = j->reply ? j->reply->result->values : NULL;
    *count = j->reply ? (int)j->reply->result->n_values : 0;
    return QUARKD_OK;
}

/* The caller holds the send lock and the session's lock; the second is released during the call. If the daemon is away,
 * the job is ended when that is noticed. */
static void cancel(quarkd_session *s, quarkd_job *j)
{
    Qd__Cancel m = QD__CANCEL__INIT;
    connection *c = s->connection;
    j->cancelled = true;
    if (!j->finished && (j->deferred || j->epoch != c->epoch))
        job_fail(j, &(quarkd_error){QUARKD_CANCELLED, "the job was cancelled"});
    m.job = j->finished ? 0 : j->id;
    pthread_mutex_unlock(&s->lock);
    if (m.job)
        connection_call(c, REQUEST(cancel, CANCEL, &m), 0, 0, NULL, NULL);
    pthread_mutex_lock(&s->lock);
}

quarkd_status quarkd_job_cancel(quarkd_job *j, quarkd_error *err)
{
    MUST_NOT_BE_NULL(j, err);
    quarkd_session *s = j->object.session;
    TRY(check_process(s, err));
    pthread_mutex_lock(&s->send_lock);
    pthread_mutex_lock(&s->lock);
    cancel(s, j);
    pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&s->send_lock);
    return QUARKD_OK;
}

static void interrupt_link(quarkd_session *s, const pthread_t *waiter)
{
    pthread_mutex_lock(&s->send_lock);
    pthread_mutex_lock(&s->lock);
    for (quarkd_job *j = s->pending; j;) {
        const bool wanted = j->awaited && !j->cancelled && (!waiter || pthread_equal(*waiter, j->waiter));
        if (wanted)
            cancel(s, j);
        j = wanted ? s->pending : j->next;
    }
    pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&s->send_lock);
}

/* A NULL thread stands for all threads. */
static void interrupt(quarkd_session *s, const pthread_t *waiter)
{
    if (!s || check_process(s, NULL))
        return;
    interrupt_link(s, waiter);
    routing_lock(s);
    for (int i = 0; i < s->daemon_count; i++)
        if (s->daemons[i].link)
            interrupt_link(s->daemons[i].link, waiter);
    routing_unlock(s);
}

void quarkd_interrupt(quarkd_session *s)
{
    interrupt(s, NULL);
}

void quarkd_interrupt_thread(quarkd_session *s, pthread_t waiter)
{
    interrupt(s, &waiter);
}

void quarkd_job_destroy(quarkd_job *j)
{
    if (!j || check_process(j->object.session, NULL))
        return;
    quarkd_session *s = j->object.session;
    if (!has_finished(j))
        quarkd_job_cancel(j, NULL);
    await(j, QUARKD_FOREVER, NULL);
    job_free(j);
    holdings_flush(s);
}
