/* Carries a session over the loss of its daemon, and over a full queue. */
#include "session/delivery.h"

#include <unistd.h>

/* A job is given up after so many deaths of the daemon, and a session after so many connections, if no job has finished
 * in between. */
enum { MAX_DEATHS = 5, MAX_FRUITLESS_CONNECTIONS = 25 };

static const double retry_seconds = 0.02;

/* A Wait is renewed this often, which also keeps the progress fresh for the other threads. */
static const double longest_wait_seconds = 1;

connection *session_connection(quarkd_session *s)
{
    pthread_mutex_lock(&s->lock);
    connection *c = s->connection;
    c->holders++;
    pthread_mutex_unlock(&s->lock);
    return c;
}

/* ---- Reconnecting, with the send lock held ---- */

/* Ends the jobs that nobody wants any more, or all of them if there is a cause. */
static void end_jobs(quarkd_session *s, const quarkd_error *cause)
{
    const double now = clock_seconds();
    for (quarkd_job *j = s->pending, *next; j; j = next) {
        next = j->next;
        if (j->cancelled)
            job_fail(j, &(quarkd_error){QUARKD_CANCELLED, "the job was cancelled"});
        else if (j->expires_at && now > j->expires_at)
            job_fail(j, &(quarkd_error){QUARKD_DEADLINE, "the deadline passed while the daemon was away"});
        else if (cause)
            job_fail(j, cause);
    }
}

static void adopt_connection(quarkd_session *s, connection *fresh)
{
    for (quarkd_job *j = s->pending, *next; j; j = next) {
        next = j->next;
        if (j->epoch != s->connection->epoch || j->deferred)
            continue;
        j->deaths = j->finished_before == s->finished_jobs ? j->deaths + 1 : 1;
        j->finished_before = s->finished_jobs;
        if (j->deaths == MAX_DEATHS)
            job_fail(j, &(quarkd_error){QUARKD_UNAVAILABLE,
                                        "the daemon has died 5 times while it had this job, so it is not sent again"});
    }
    fresh->epoch = s->connection->epoch + 1;
    s->connection->holders--; /* the caller has another hold */
    s->connection = fresh;
    s->broken_at = 0;
    s->has_unsent = true;
    s->daemon.restarts = 0;
    if (s->last_news)
        qd__reply__free_unpacked(s->last_news, NULL);
    s->last_news = NULL;
}

static quarkd_status open_again(quarkd_session *s, uint64_t last_handle, connection **fresh, quarkd_error *err)
{
    if (s->daemon.pid)
        TRY(private_daemon_revive(&s->daemon, err));
    return connection_open(&s->destination, last_handle, fresh, NULL, err);
}

/* Makes one attempt to reconnect. The old daemon must have finished with the buffers first, or it could overwrite the
 * new one's answers. */
static quarkd_status reconnect(quarkd_session *s, connection *old, quarkd_error *err)
{
    const bool silent = connection_abandon(old);
    pthread_mutex_lock(&s->lock);
    while (s->waiting && s->connection == old)
        pthread_cond_wait(&s->news_taken, &s->lock);
    const bool reconnected = s->connection != old;
    const bool exhausted = !s->patience_seconds || s->fruitless_connections >= MAX_FRUITLESS_CONNECTIONS;
    const uint64_t last_handle = s->last_handle;
    if (silent && !reconnected)
        end_jobs(s, NULL);
    pthread_mutex_unlock(&s->lock);
    if (reconnected)
        return QUARKD_OK;

    s->broken_at = s->broken_at ? s->broken_at : clock_seconds();
    connection *fresh = NULL;
    quarkd_error lost, refusal = {QUARKD_UNAVAILABLE, "it is stuck"};
    const quarkd_status status =
        silent && !exhausted ? open_again(s, last_handle, &fresh, &refusal) : QUARKD_UNAVAILABLE;
    const bool may_pass = status == QUARKD_UNAVAILABLE || status == QUARKD_BUSY || status == QUARKD_STALLED;
    const bool give_up = status && (exhausted || !may_pass || clock_seconds() - s->broken_at > s->patience_seconds);
    connection_check(old, &lost);
    if (!exhausted && may_pass)
        describe_error(&lost, QUARKD_UNAVAILABLE, "%.300s, and was not back within %g s", lost.message,
                       s->patience_seconds);
    else if (!exhausted)
        describe_error(&lost, QUARKD_UNAVAILABLE, "%.200s; %.300s", lost.message, refusal.message);
    pthread_mutex_lock(&s->lock);
    if (fresh) {
        s->fruitless_connections++;
        adopt_connection(s, fresh);
    } else if (give_up) {
        s->fruitless_connections = 0;
        end_jobs(s, &lost);
    }
    pthread_mutex_unlock(&s->lock);
    return give_up ? fail(err, lost.status, "%s", lost.message) : QUARKD_OK;
}

/* Sends the pending jobs again in their order, until the daemon takes no more for now. */
static void send_again(quarkd_session *s, connection *c)
{
    for (quarkd_status status = QUARKD_OK; status != QUARKD_UNAVAILABLE && status != QUARKD_QUEUE_FULL;) {
        pthread_mutex_lock(&s->lock);
        quarkd_job *j = s->pending;
        while (j && j->epoch == c->epoch)
            j = j->next;
        s->has_unsent = j;
        pthread_mutex_unlock(&s->lock);
        if (!j)
            return;
        quarkd_error cause;
        cause.status = status = deliver(s, c, &j, 1, &cause);
        if (status && status != QUARKD_UNAVAILABLE && status != QUARKD_QUEUE_FULL) {
            pthread_mutex_lock(&s->lock);
            job_fail(j, &cause);
            pthread_mutex_unlock(&s->lock);
        }
    }
}

/* ---- Any thread ---- */

quarkd_status session_pump(quarkd_session *s, double seconds, const quarkd_job *until, quarkd_error *err)
{
    connection *c = session_connection(s);
    quarkd_status status = QUARKD_OK;
    const bool broken = c->broken;
    if ((broken || s->has_unsent) && pthread_mutex_trylock(&s->send_lock) == 0) {
        if (broken)
            status = reconnect(s, c, err);
        else
            send_again(s, c);
        pthread_mutex_unlock(&s->send_lock);
    }
    pthread_mutex_lock(&s->lock);
    const bool more = !status && s->connection == c && !(until && until->finished);
    if (more && !c->broken)
        take_news(s, c, fmin(seconds, s->has_unsent ? retry_seconds : longest_wait_seconds));
    pthread_mutex_unlock(&s->lock);
    if (more && broken)
        usleep((useconds_t)(1e6 * fmin(seconds, retry_seconds)));
    connection_drop(c);
    holdings_flush(s);
    return status;
}

quarkd_status session_persist(quarkd_session *s, attempt *try, void *context, quarkd_error *err)
{
    TRY(check_process(s, err));
    for (double refused_at = 0;;) {
        connection *c = session_connection(s);
        quarkd_error cause;
        const quarkd_status status = try(s, c, context, &cause);
        const bool refused = status == QUARKD_UNAVAILABLE && !c->broken;
        connection_drop(c);
        if (status != QUARKD_UNAVAILABLE && status != QUARKD_QUEUE_FULL)
            return status ? fail(err, status, "%s", cause.message) : QUARKD_OK;
        refused_at = !refused ? 0 : refused_at ? refused_at : clock_seconds();
        if (refused && clock_seconds() - refused_at >= s->patience_seconds)
            return fail(err, status, "%s", cause.message);
        TRY(session_pump(s, retry_seconds, NULL, err));
    }
}

typedef struct {
    Qd__Request *request;
    Qd__Reply__BodyCase kind;
    Qd__Reply **reply;
} call;

static quarkd_status try_call(quarkd_session *s, connection *c, void *context, quarkd_error *err)
{
    const call *wanted = context;
    TRY(connection_call(c, wanted->request, 0, wanted->kind, wanted->reply, err));
    pthread_mutex_lock(&s->lock);
    s->fruitless_connections = 0;
    pthread_mutex_unlock(&s->lock);
    return QUARKD_OK;
}

quarkd_status session_call(quarkd_session *s, Qd__Request *request, Qd__Reply__BodyCase kind, Qd__Reply **reply,
                           quarkd_error *err)
{
    return session_persist(s, try_call, &(call){request, kind, reply}, err);
}
