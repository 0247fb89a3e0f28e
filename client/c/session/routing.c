#include "session/routing.h"

#include <stdlib.h>

/* In a forked child the lock may never be released, so it is not taken there. */
void routing_lock(quarkd_session *s)
{
    if (s->is_split && !check_process(s, NULL))
        pthread_mutex_lock(&s->routing_lock);
}

void routing_unlock(quarkd_session *s)
{
    if (s->is_split && !check_process(s, NULL))
        pthread_mutex_unlock(&s->routing_lock);
}

/* ---- Links ---- */

quarkd_status link_to(quarkd_session *s, int daemon, quarkd_session **link, quarkd_error *err)
{
    *link = s;
    if (!daemon)
        return QUARKD_OK;
    TRY(check_process(s, err));
    struct local_daemon *d = &s->daemons[daemon];
    pthread_mutex_lock(&s->routing_lock);
    const quarkd_status status = d->link ? QUARKD_OK : session_connect_like(s, d->address, &d->link, err);
    *link = d->link;
    pthread_mutex_unlock(&s->routing_lock);
    return status;
}

quarkd_status home_link(quarkd_session *s, quarkd_session **link, quarkd_error *err)
{
    return link_to(s, s->home, link, err);
}

quarkd_status idlest_link(quarkd_session *s, quarkd_session **link, quarkd_error *err)
{
    int best = s->home, least = INT32_MAX;
    for (int n = 0; n < s->daemon_count; n++) {
        const int i = (s->home + n) % s->daemon_count;
        const int load = !i ? s->load : s->daemons[i].link ? s->daemons[i].link->load : 0;
        if (s->daemons[i].leader == i && load < least) {
            least = load;
            best = i;
        }
    }
    return link_to(s, best, link, err);
}

/* ---- Mirrors ---- */

uint64_t handle_on(const field *f, const quarkd_session *link)
{
    if (f->link == link)
        return f->handle;
    const mirror *m = f->object.mirrors;
    while (m && m->link != link)
        m = m->next;
    return m ? m->handle : 0;
}

quarkd_status add_mirror(field *f, quarkd_session *link, uint64_t handle, quarkd_error *err)
{
    mirror *m = malloc(sizeof *m);
    if (!m) {
        session_release_handle(link, handle);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    *m = (mirror){f->object.mirrors, link, handle};
    f->object.mirrors = m;
    return QUARKD_OK;
}

void field_destroy(field *f)
{
    session_release_handle(f->link, f->handle);
    for (const mirror *m = f->object.mirrors; m; m = m->next)
        session_release_handle(m->link, m->handle);
    object_destroy(&f->object);
}

/* ---- Buffers that several daemons map ---- */

quarkd_status offer_buffer(field *f, quarkd_session *link, quarkd_error *err)
{
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = f->object.region->bytes;
    m.offered = true;
    job_reply *done;
    uint64_t handle;
    TRY(job_run_with(link, &JOB(create_buffer, CREATE_BUFFER, &m), (job_extras){f->object.region}, &done, err));
    const quarkd_status status =
        holding_add(link, done, (holding){.kind = HELD_BUFFER, .region = f->object.region}, &handle, err);
    job_reply_free(done);
    return status ? status : add_mirror(f, link, handle, err);
}
