/* Submitting and waiting. The daemon returns all of a session's results on one Wait, so whichever thread is waiting
 * files them for the others. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A Wait is renewed this often, which also keeps the progress fresh for the other threads. */
static const double longest_wait_seconds = 1;

struct quarkd_job {
    child child;
    uint64_t id;
};

void arrival_free(arrival *a)
{
    if (a->descriptor >= 0)
        close(a->descriptor);
    qd__result__free_unpacked(a->result, NULL);
    free(a);
}

/* With the lock held. It takes the reply over. */
static void file_news(quarkd_session *s, Qd__Reply *reply)
{
    Qd__News *news = reply->news;
    for (size_t i = 0; i < news->n_finished; i++) {
        arrival *a = malloc(sizeof *a);
        if (!a) {
            describe_error(&s->lost, QUARKD_NO_MEMORY, "the client is out of memory, and has lost a result");
            qd__result__free_unpacked(news->finished[i], NULL);
            continue;
        }
        *a = (arrival){s->arrivals, news->finished[i], -1};
        if (a->result->has_descriptor)
            receive_with_descriptor(s->side, &(char){0}, 1, &a->descriptor);
        s->arrivals = a;
    }
    s->load -= (int)news->n_finished;
    news->n_finished = 0;
    if (s->last_news)
        qd__reply__free_unpacked(s->last_news, NULL);
    s->last_news = reply;
}

/* With the lock held, which it lets go of meanwhile. */
static quarkd_status ask_for_news(quarkd_session *s, double seconds, quarkd_error *err)
{
    Qd__Wait wait = QD__WAIT__INIT;
    wait.timeout_ms = (uint32_t)ceil(1e3 * seconds);
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_WAIT;
    request.wait = &wait;
    Qd__Reply *reply;
    s->waiting = true;
    pthread_mutex_unlock(&s->lock);
    quarkd_status status = session_call(s, &request, (int)wait.timeout_ms, &reply, err);
    pthread_mutex_lock(&s->lock);
    s->waiting = false;
    pthread_cond_broadcast(&s->news_taken);
    TRY(status);
    if (reply->body_case != QD__REPLY__BODY_NEWS) {
        qd__reply__free_unpacked(reply, NULL);
        return fail(err, QUARKD_UNAVAILABLE, "the daemon's reply to Wait is not News");
    }
    file_news(s, reply);
    return QUARKD_OK;
}

static void wait_for_other_thread(quarkd_session *s, double seconds)
{
    const double until = clock_seconds() + seconds;
    struct timespec deadline = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    pthread_cond_clockwait(&s->news_taken, &s->lock, CLOCK_MONOTONIC, &deadline);
}

static arrival **find_arrival(quarkd_session *s, uint64_t id)
{
    arrival **link = &s->arrivals;
    while (*link && (*link)->result->job != id)
        link = &(*link)->next;
    return link;
}

/* With the lock held. Returns once the job has arrived, or with QUARKD_PENDING. */
static quarkd_status await(quarkd_session *s, uint64_t id, double timeout, quarkd_error *err)
{
    const double deadline = timeout < 0 ? INFINITY : clock_seconds() + timeout;
    for (bool looked = false; !*find_arrival(s, id); looked = true) {
        const double left = deadline - clock_seconds(), seconds = fmax(0, fmin(left, longest_wait_seconds));
        if (looked && !(left > 0))
            return fail(err, QUARKD_PENDING, "the job has not finished yet");
        if (s->waiting)
            wait_for_other_thread(s, seconds);
        else
            TRY(ask_for_news(s, seconds, err));
    }
    return QUARKD_OK;
}

static quarkd_status send_jobs(quarkd_session *s, Qd__Job **messages, int count, uint64_t *first, quarkd_error *err)
{
    Qd__Submit submit = QD__SUBMIT__INIT;
    submit.n_jobs = (size_t)count;
    submit.jobs = messages;
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_SUBMIT;
    request.submit = &submit;
    Qd__Reply *reply;
    TRY(session_call(s, &request, 0, &reply, err));
    *first = reply->body_case == QD__REPLY__BODY_SUBMITTED ? reply->submitted->first_job : 0;
    qd__reply__free_unpacked(reply, NULL);
    return *first ? QUARKD_OK : fail(err, QUARKD_UNAVAILABLE, "the daemon's reply to Submit has no job");
}

quarkd_status jobs_submit(quarkd_session *s, Qd__Job **messages, int count, quarkd_job **jobs, quarkd_error *err)
{
    quarkd_status status = QUARKD_OK;
    uint64_t first = 0;
    int made = 0;
    while (made < count && !(status = child_create(s, sizeof(quarkd_job), &jobs[made], err)))
        made++;
    if (!status)
        status = send_jobs(s, messages, count, &first, err);
    s->load += status ? 0 : count;
    for (int i = 0; i < count; i++) {
        if (!status) {
            jobs[i]->id = first + (uint64_t)i;
            continue;
        }
        if (i < made)
            child_destroy(&jobs[i]->child);
        jobs[i] = NULL;
    }
    return status;
}

/* Waits for the job, destroys it, and hands over its arrival. */
static quarkd_status take_arrival(quarkd_job *j, arrival **taken, quarkd_error *err)
{
    quarkd_session *s = j->child.session;
    pthread_mutex_lock(&s->lock);
    const quarkd_status status = await(s, j->id, QUARKD_FOREVER, err);
    arrival **link = find_arrival(s, j->id);
    if ((*taken = *link))
        *link = (*link)->next;
    pthread_mutex_unlock(&s->lock);
    child_destroy(&j->child);
    return *taken ? QUARKD_OK : status ? status : QUARKD_UNAVAILABLE;
}

quarkd_status job_run(quarkd_session *s, Qd__Job *submit, arrival **done, quarkd_error *err)
{
    quarkd_job *j;
    TRY(jobs_submit(s, &submit, 1, &j, err));
    arrival *a;
    TRY(take_arrival(j, &a, err));
    const quarkd_status status = error_from_message(a->result->error, err);
    if (status || !done)
        arrival_free(a);
    else
        *done = a;
    return status;
}

static void read_result(const Qd__Result *m, const Qd__SolveResult *solve, quarkd_result *r)
{
    r->seconds = m->seconds;
    r->queue_seconds = m->queue_seconds;
    if (!solve)
        return;
    r->has_solution = solve->has_solution;
    r->residual = solve->residual;
    r->heavy_quark_residual = solve->heavy_quark_residual;
    r->iterations = (int)solve->iterations;
    r->link_reals = (int)solve->link_reals;
    r->batch_width = (int)solve->batch_width;
    for (; r->stage_count < QUARKD_MAX_STAGES && (size_t)r->stage_count < solve->n_stages; r->stage_count++) {
        const Qd__Stage *stage = solve->stages[r->stage_count];
        r->stages[r->stage_count] = (quarkd_stage){stage->solver, stage->precision, (int)stage->link_reals,
                                                   (int)stage->iterations, (int)stage->updates};
    }
}

static void read_progress(const quarkd_session *s, uint64_t id, quarkd_result *r)
{
    r->residual = 1;
    for (size_t i = 0; s->last_news && i < s->last_news->news->n_running; i++) {
        const Qd__Progress *progress = s->last_news->news->running[i];
        if (progress->job == id && progress->iterations) {
            r->iterations = (int)progress->iterations;
            r->residual = progress->residual;
        }
    }
}

/* With the lock held. */
static quarkd_status read_whole(quarkd_job *j, double timeout_seconds, quarkd_result *r, quarkd_error *err)
{
    quarkd_session *s = j->child.session;
    const quarkd_status status = await(s, j->id, timeout_seconds, err);
    const arrival *a = *find_arrival(s, j->id);
    if (!a) {
        read_progress(s, j->id, r);
        return status;
    }
    read_result(a->result, a->result->solve, r);
    return error_from_message(a->result->error, err);
}

static quarkd_status read_part(quarkd_job *j, int which, quarkd_result *r, quarkd_error *err)
{
    const arrival *a = *find_arrival(j->child.session, j->id);
    if (!a)
        return fail(err, QUARKD_PENDING, "the job has not been seen to finish; wait for it first");
    if (which < 0 || (size_t)which >= a->result->n_parts) {
        TRY(a->result->n_parts ? QUARKD_OK : error_from_message(a->result->error, err));
        return fail(err, QUARKD_INVALID, "the job has no shift or mass number %d", which);
    }
    read_result(a->result, a->result->parts[which]->solve, r);
    return error_from_message(a->result->parts[which]->error, err);
}

/* `which` is NULL for the whole job. */
static quarkd_status give_result(quarkd_job *j, const int *which, double timeout_seconds, quarkd_result *result,
                                 quarkd_error *err)
{
    quarkd_session *s = j->child.session;
    TRY(check_process(s, err));
    TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, result, FIRST_RESULT_SIZE, "quarkd_result", err));
    quarkd_result own = {.size = result ? result->size : 0};
    pthread_mutex_lock(&s->lock);
    const quarkd_status status = which ? read_part(j, *which, &own, err) : read_whole(j, timeout_seconds, &own, err);
    pthread_mutex_unlock(&s->lock);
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

quarkd_status quarkd_job_cancel(quarkd_job *j, quarkd_error *err)
{
    MUST_NOT_BE_NULL(j, err);
    Qd__Cancel cancel = QD__CANCEL__INIT;
    cancel.job = j->id;
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_CANCEL;
    request.cancel = &cancel;
    return session_call(j->child.session, &request, 0, NULL, err);
}

void quarkd_job_destroy(quarkd_job *j)
{
    if (!j || check_process(j->child.session, NULL))
        return;
    quarkd_session *s = j->child.session;
    pthread_mutex_lock(&s->lock);
    const bool finished = *find_arrival(s, j->id);
    pthread_mutex_unlock(&s->lock);
    if (!finished)
        quarkd_job_cancel(j, NULL);
    arrival *a;
    if (take_arrival(j, &a, NULL) == QUARKD_OK)
        arrival_free(a);
}
