/* A session on a node with several daemons. It reaches each through a link, which is a session of its own.
 *
 * On a split grid, solves go to the sub-grid with the least of this session's work. Gauge fields are copied there once,
 * and shared spinors are offered to each daemon that needs them. A spinor on a device draws its jobs to that device. */
#include "fields.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void spread_lock(quarkd_session *s)
{
    if (s->is_split)
        pthread_mutex_lock(&s->spread_lock);
}

void spread_unlock(quarkd_session *s)
{
    if (s->is_split)
        pthread_mutex_unlock(&s->spread_lock);
}

/* ---- Links ---- */

quarkd_status link_to(quarkd_session *s, int daemon, quarkd_session **link, quarkd_error *err)
{
    *link = s;
    if (!daemon)
        return QUARKD_OK;
    TRY(check_process(s, err));
    struct local_daemon *d = &s->daemons[daemon];
    pthread_mutex_lock(&s->spread_lock);
    const quarkd_status status = d->link ? QUARKD_OK : quarkd_connect(d->address, &d->link, err);
    *link = d->link;
    pthread_mutex_unlock(&s->spread_lock);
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
    const mirror *m = f->child.mirrors;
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
    *m = (mirror){f->child.mirrors, link, handle};
    f->child.mirrors = m;
    return QUARKD_OK;
}

void field_destroy(field *f)
{
    session_release_handle(f->link, f->handle);
    for (const mirror *m = f->child.mirrors; m; m = m->next)
        session_release_handle(m->link, m->handle);
    child_destroy(&f->child);
}

/* ---- Buffers that several daemons map ---- */

quarkd_status make_own_buffer(child *c, size_t bytes, quarkd_error *err)
{
    void *data = MAP_FAILED;
    if ((c->descriptor = memfd_create("quarkd", MFD_CLOEXEC | MFD_ALLOW_SEALING)) >= 0 &&
        ftruncate(c->descriptor, (off_t)bytes) == 0 &&
        fcntl(c->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, c->descriptor, 0);
    if (data == MAP_FAILED)
        return fail(err, QUARKD_NO_MEMORY, "cannot make a shared buffer of %zu bytes: %m", bytes);
    c->mapping = data;
    c->mapped_bytes = bytes;
    return QUARKD_OK;
}

quarkd_status offer_buffer(field *f, quarkd_session *link, quarkd_error *err)
{
    if (!send_descriptor(link->side, f->child.descriptor))
        return fail(err, QUARKD_UNAVAILABLE, "lost the daemon at %s: %m", link->address);
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = f->child.mapped_bytes;
    m.offered = true;
    arrival *done;
    TRY(job_run(link, &JOB(create_buffer, CREATE_BUFFER, &m), &done, err));
    const uint64_t handle = done->result->handle;
    arrival_free(done);
    return add_mirror(f, link, handle, err);
}
