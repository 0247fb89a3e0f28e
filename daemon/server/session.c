#include "server/session.h"

#include "base/heap.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

quarkd_status session_create(uv_loop_t *loop, engine *e, const comms *c, peer from, session **created,
                             quarkd_error *err)
{
    session *s = NEW(session);
    *s = (session){.peer = from, .engine = e, .comms = c, .finished_end = &s->finished, .timer.data = s};
    if (getrandom(s->id, sizeof s->id, 0) != sizeof s->id) {
        free(s);
        return fail(err, QUARKD_UNAVAILABLE, "the daemon cannot get random bytes for a session id");
    }
    uv_timer_init(loop, &s->timer);
    *created = s;
    return QUARKD_OK;
}

static void free_session(uv_handle_t *timer)
{
    session *s = timer->data;
    free(s->handles);
    free(s);
}

static void free_when_drained(session *s)
{
    if (!s->unfinished)
        uv_close((uv_handle_t *)&s->timer, free_session);
}

void session_end(session *s)
{
    s->ended = true;
    uv_timer_stop(&s->timer);
    if (s->side)
        side_connection_close(s->side);
    session_cancel_all(s);
    for (job *j; (j = session_take_finished(s));)
        job_destroy(s->engine, j);
    for (size_t i = 0; i < s->handle_count; i++)
        engine_release(s->engine, s->handles[i].object);
    free_when_drained(s);
}

static int compare_handles(const void *key, const void *element)
{
    uint64_t wanted = *(const uint64_t *)key, number = ((const struct handle *)element)->number;
    return (wanted > number) - (wanted < number);
}

static struct handle *find_handle(const session *s, uint64_t number)
{
    return s->handle_count ? bsearch(&number, s->handles, s->handle_count, sizeof *s->handles, compare_handles) : NULL;
}

object *session_object(const session *s, uint64_t number)
{
    const struct handle *h = find_handle(s, number);
    return h ? h->object : NULL;
}

uint64_t session_add_handle(session *s, object *o)
{
    if (s->handle_count == s->handle_room) {
        s->handle_room = 2 * s->handle_room + 16;
        struct handle *grown = NEW_ARRAY(struct handle, s->handle_room);
        if (s->handle_count)
            memcpy(grown, s->handles, s->handle_count * sizeof *grown);
        free(s->handles);
        s->handles = grown;
    }
    s->handles[s->handle_count++] = (struct handle){++s->last_handle, o};
    return s->last_handle;
}

quarkd_status session_release(session *s, uint64_t number, quarkd_error *err)
{
    struct handle *h = find_handle(s, number);
    if (!h)
        return fail(err, QUARKD_NOT_FOUND, "this session has no handle %llu", (unsigned long long)number);
    engine_release(s->engine, h->object);
    memmove(h, h + 1, (size_t)(s->handles + --s->handle_count - h) * sizeof *h);
    return QUARKD_OK;
}

quarkd_status session_check_room(const session *s, size_t jobs, quarkd_error *err)
{
    if ((size_t)s->job_count + jobs > MAX_SESSION_JOBS || s->handle_count >= MAX_SESSION_HANDLES)
        return fail(err, QUARKD_BUSY, "a session may have %d jobs and %d handles; wait for some, or release some",
                    MAX_SESSION_JOBS, MAX_SESSION_HANDLES);
    return QUARKD_OK;
}

void session_add_job(session *s, job *j)
{
    j->id = ++s->last_job;
    j->uid = s->peer.uid;
    j->session = s;
    j->next_in_session = s->unfinished;
    s->unfinished = j;
    s->job_count++;
}

quarkd_status session_cancel(session *s, uint64_t id, quarkd_error *err)
{
    if (id == 0 || id > s->last_job)
        return fail(err, QUARKD_NOT_FOUND, "this session has no job %llu", (unsigned long long)id);
    for (job *j = s->unfinished; j; j = j->next_in_session)
        if (j->id == id)
            engine_cancel(s->engine, j);
    return QUARKD_OK;
}

void session_cancel_all(session *s)
{
    for (job *j = s->unfinished; j; j = j->next_in_session)
        engine_cancel(s->engine, j);
}

void session_job_finished(session *s, job *j)
{
    job **link = &s->unfinished;
    while (*link != j)
        link = &(*link)->next_in_session;
    *link = j->next_in_session;
    if (s->ended) {
        job_destroy(s->engine, j);
        free_when_drained(s);
        return;
    }
    j->next_in_session = NULL;
    *s->finished_end = j;
    s->finished_end = &j->next_in_session;
}

job *session_take_finished(session *s)
{
    job *j = s->finished;
    if (!j)
        return NULL;
    if (!(s->finished = j->next_in_session))
        s->finished_end = &s->finished;
    s->job_count--;
    return j;
}

void job_destroy(engine *e, job *j)
{
    if (j->created)
        engine_release(e, j->created);
    if (j->has_descriptor)
        close(j->descriptor);
    job_free(j);
}
