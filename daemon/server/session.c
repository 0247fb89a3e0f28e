#include "server/session.h"

#include "base/heap.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

quarkd_status session_create(uv_loop_t *loop, engine *e, const comms *c, peer from, user *u, session **created,
                             quarkd_error *err)
{
    session *s = NEW(session);
    *s = (session){.peer = from,
                   .user = u,
                   .unfinished_end = &s->unfinished,
                   .engine = e,
                   .comms = c,
                   .finished_end = &s->finished,
                   .idle_since = clock_seconds(),
                   .timer.data = s};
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
    if (s->unfinished)
        return;
    if (s->side)
        side_connection_close(s->side);
    uv_close((uv_handle_t *)&s->timer, free_session);
}

static void drop_handles(session *s, bool client_has_gone)
{
    for (size_t i = 0; i < s->handle_count; i++)
        (client_has_gone ? engine_release : engine_discard)(s->engine, s->handles[i].object);
    s->user->handles -= s->handle_count;
    s->handle_count = s->buffer_bytes = 0;
}

/* A result that has not been collected holds what its job has created. */
static void drop_creation(const session *s, client_job *j)
{
    if (!j->job.created)
        return;
    engine_discard(s->engine, j->job.created);
    j->job.created = NULL;
    session_check_standing(s, &j->job.error);
}

void session_revoke(session *s, quarkd_status cause, const char *by_whom)
{
    s->revoked_by = by_whom;
    session_stop_all(s, cause);
    drop_handles(s, false);
    for (client_job *j = s->finished; j; j = j->next)
        drop_creation(s, j);
}

quarkd_status session_check_standing(const session *s, quarkd_error *err)
{
    if (s->revoked_by)
        return fail(err, QUARKD_DENIED, "%s has ended this session, and the daemon has dropped its fields",
                    s->revoked_by);
    return s->is_spare ? fail(err, QUARKD_BUSY, "this session is beyond the limit on sessions, so it may only inspect")
                       : QUARKD_OK;
}

size_t session_field_bytes(const session *s)
{
    size_t bytes = 0;
    for (size_t i = 0; i < s->handle_count; i++)
        bytes += s->handles[i].object->whole_bytes;
    return bytes;
}

void session_end(session *s)
{
    s->ended = true;
    uv_timer_stop(&s->timer);
    const bool client_has_gone = !s->side || side_connection_mute(s->side);
    session_stop_all(s, QUARKD_CANCELLED);
    for (client_job *j; (j = session_take_finished(s));)
        job_destroy(s->engine, j);
    drop_handles(s, client_has_gone);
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

uint64_t session_add_handle(session *s, object *o, uint64_t wanted)
{
    if (s->handle_count == s->handle_room) {
        s->handle_room = 2 * s->handle_room + 16;
        struct handle *grown = NEW_ARRAY(struct handle, s->handle_room);
        if (s->handle_count)
            memcpy(grown, s->handles, s->handle_count * sizeof *grown);
        free(s->handles);
        s->handles = grown;
    }
    const uint64_t number = wanted ? wanted : ++s->last_handle;
    size_t place = s->handle_count++;
    for (; place && s->handles[place - 1].number > number; place--)
        s->handles[place] = s->handles[place - 1];
    s->handles[place] = (struct handle){number, o};
    s->buffer_bytes += o->kind == OBJECT_BUFFER ? o->memory.bytes : 0;
    s->user->handles++;
    return number;
}

quarkd_status session_release(session *s, uint64_t number, quarkd_error *err)
{
    struct handle *h = find_handle(s, number);
    if (!h)
        return fail(err, QUARKD_NOT_FOUND, "this session has no handle %llu", (unsigned long long)number);
    s->buffer_bytes -= h->object->kind == OBJECT_BUFFER ? h->object->memory.bytes : 0;
    s->user->handles--;
    engine_release(s->engine, h->object);
    memmove(h, h + 1, (size_t)(s->handles + --s->handle_count - h) * sizeof *h);
    return QUARKD_OK;
}

quarkd_status session_check_room(const session *s, size_t jobs, quarkd_error *err)
{
    const user *u = s->user;
    const int most = u->limits.jobs < MAX_SESSION_JOBS ? u->limits.jobs : MAX_SESSION_JOBS;
    if (jobs > (size_t)most)
        return fail(err, QUARKD_BUSY, "%zu jobs at once are more than your limit of %d; submit fewer at a time", jobs,
                    most);
    if (s->handle_count >= MAX_SESSION_HANDLES || u->handles >= MAX_USER_HANDLES)
        return fail(err, QUARKD_BUSY, "a session may have %d handles, and a user %d; release some", MAX_SESSION_HANDLES,
                    MAX_USER_HANDLES);
    const int more = (int)jobs;
    if (u->unfinished + more > u->limits.jobs || s->job_count + more > MAX_SESSION_JOBS ||
        u->uncollected + more > MAX_USER_JOBS)
        return fail(err, QUARKD_QUEUE_FULL,
                    "you have %d unfinished jobs of your limit of %d, and this session has %d to collect of %d",
                    u->unfinished, u->limits.jobs, s->job_count, MAX_SESSION_JOBS);
    return QUARKD_OK;
}

void session_add_job(session *s, client_job *j)
{
    j->id = ++s->last_job;
    j->session = s;
    *(j->link = s->unfinished_end) = j;
    s->unfinished_end = &j->next;
    s->job_count++;
    s->user->unfinished++;
    s->user->uncollected++;
}

void session_stop_job(session *s, client_job *j, quarkd_status cause)
{
    if (j->stopped_as)
        return;
    j->stopped_as = cause;
    engine_cancel(s->engine, &j->job);
}

quarkd_status session_cancel(session *s, uint64_t id, quarkd_error *err)
{
    if (id == 0 || id > s->last_job)
        return fail(err, QUARKD_NOT_FOUND, "this session has no job %llu", (unsigned long long)id);
    for (client_job *j = s->unfinished; j && j->id <= id; j = j->next)
        if (j->id == id)
            session_stop_job(s, j, QUARKD_CANCELLED);
    return QUARKD_OK;
}

void session_stop_all(session *s, quarkd_status cause)
{
    for (client_job *j = s->unfinished; j; j = j->next)
        session_stop_job(s, j, cause);
}

void session_job_finished(session *s, client_job *j)
{
    if ((*j->link = j->next))
        j->next->link = j->link;
    else
        s->unfinished_end = j->link;
    s->user->unfinished--;
    s->user->solves += j->job.device_failed ? 0 : (uint64_t)j->job.solves;
    if (s->ended) {
        s->user->uncollected--;
        job_destroy(s->engine, j);
        free_when_drained(s);
        return;
    }
    if (s->revoked_by)
        drop_creation(s, j);
    s->idle_since = clock_seconds();
    j->next = NULL;
    *s->finished_end = j;
    s->finished_end = &j->next;
}

client_job *session_take_finished(session *s)
{
    client_job *j = s->finished;
    if (!j)
        return NULL;
    if (!(s->finished = j->next))
        s->finished_end = &s->finished;
    s->job_count--;
    s->user->uncollected--;
    return j;
}

void job_destroy(engine *e, client_job *j)
{
    if (j->job.created)
        engine_release(e, j->job.created);
    if (j->has_descriptor)
        close(j->descriptor);
    job_free(&j->job);
}
