#include "server/connections.h"

#include "base/heap.h"

enum { MAX_UNREAD_BYTES = 32 << 20 };

typedef struct connection {
    struct connection *next;
    nng_pipe pipe;
    peer peer;
    int sessions;
    double idle_since;
    long unread;
} connection;

static connection **find(connections *all, uint32_t id)
{
    connection **link = &all->first;
    while (*link && (*link)->peer.connection != id)
        link = &(*link)->next;
    return link;
}

void connections_add(connections *all, nng_pipe pipe)
{
    nng_sockaddr address = {0};
    uint64_t uid = (uid_t)-1, pid = 0;
    nng_pipe_get_addr(pipe, NNG_OPT_LOCADDR, &address);
    const bool remote = address.s_family == NNG_AF_INET || address.s_family == NNG_AF_INET6;
    const bool known = remote || nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &uid) == 0;
    if (!remote)
        nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_PID, &pid);

    pthread_mutex_lock(&all->lock);
    int strangers = 0;
    for (const connection *c = all->first; c; c = c->next)
        strangers += !c->sessions && c->peer.uid == uid;
    const bool welcome = known && strangers < MAX_STRANGERS;
    if (welcome) {
        connection *c = NEW(connection);
        *c = (connection){all->first,
                          pipe,
                          {(uint32_t)nng_pipe_id(pipe), remote, (uid_t)uid, (pid_t)pid},
                          .idle_since = clock_seconds()};
        all->first = c;
    }
    pthread_mutex_unlock(&all->lock);
    if (!welcome)
        nng_pipe_close(pipe);
}

void connections_remove(connections *all, uint32_t id)
{
    pthread_mutex_lock(&all->lock);
    connection **link = find(all, id), *c = *link;
    if (c)
        *link = c->next;
    pthread_mutex_unlock(&all->lock);
    free(c);
}

bool connections_find(connections *all, uint32_t id, peer *from)
{
    pthread_mutex_lock(&all->lock);
    const connection *c = *find(all, id);
    if (c)
        *from = c->peer;
    pthread_mutex_unlock(&all->lock);
    return c;
}

void connections_count_session(connections *all, uint32_t id, int change)
{
    pthread_mutex_lock(&all->lock);
    connection *c = *find(all, id);
    if (c && !(c->sessions += change))
        c->idle_since = clock_seconds();
    pthread_mutex_unlock(&all->lock);
}

void connections_count_reply(connections *all, uint32_t id, long bytes)
{
    pthread_mutex_lock(&all->lock);
    connection *c = *find(all, id);
    const bool clogged = c && (c->unread += bytes) > MAX_UNREAD_BYTES && bytes > 0;
    const nng_pipe pipe = c ? c->pipe : (nng_pipe)NNG_PIPE_INITIALIZER;
    pthread_mutex_unlock(&all->lock);
    if (clogged)
        nng_pipe_close(pipe);
}

/* nng is never called with the lock held, because its callbacks take the lock. */
bool connections_sweep(connections *all)
{
    nng_pipe stale[MAX_STRANGERS];
    int count = 0;
    bool any = false;
    const double now = clock_seconds();
    pthread_mutex_lock(&all->lock);
    for (const connection *c = all->first; c; c = c->next) {
        any |= !c->sessions;
        if (!c->sessions && now - c->idle_since > STRANGER_SECONDS && count < COUNT(stale))
            stale[count++] = c->pipe;
    }
    pthread_mutex_unlock(&all->lock);
    while (count)
        nng_pipe_close(stale[--count]);
    return any;
}
