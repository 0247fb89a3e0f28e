#include "server/side_socket.h"

#include "base/heap.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

struct side_connection {
    uv_poll_t poll;
    side_socket *socket;
    side_connection *next;
    int descriptor;
    int offered; /* or -1 */
    struct ucred peer;
    /* A forked child holds the client's sockets open, so its process is watched too. NULL on an older kernel. */
    uv_poll_t *process;
    void *session;
};

struct side_socket {
    uv_poll_t poll;
    int descriptor;
    side_handlers handlers;
    struct sockaddr_un address;
    side_connection *connections;
};

static void free_owner(uv_handle_t *poll)
{
    free(poll->data);
}

static void free_handle(uv_handle_t *poll)
{
    free(poll);
}

static void on_process_end(uv_poll_t *poll, int status, int events)
{
    side_connection *c = poll->data;
    c->socket->handlers.closed(c->socket->handlers.context, c->session);
}

static void watch_process(side_connection *c)
{
    const int descriptor = (int)syscall(SYS_pidfd_open, c->peer.pid, 0);
    if (descriptor < 0)
        return;
    uv_poll_init(c->poll.loop, c->process = NEW(uv_poll_t), descriptor);
    c->process->data = c;
    uv_poll_start(c->process, UV_READABLE, on_process_end);
}

bool side_connection_mute(side_connection *c)
{
    int descriptor;
    if (c->process && uv_fileno((uv_handle_t *)c->process, &descriptor) == 0) {
        uv_close((uv_handle_t *)c->process, free_handle);
        close(descriptor);
    }
    c->process = NULL;
    uv_poll_stop(&c->poll);
    struct pollfd state = {c->descriptor};
    return poll(&state, 1, 0) == 1 && state.revents & POLLHUP;
}

bool side_is_in_group(const side_connection *c, gid_t group)
{
    socklen_t size = 0;
    getsockopt(c->descriptor, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = allocate(1, size + 1);
    bool member = c->peer.gid == group;
    if (getsockopt(c->descriptor, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups; i++)
            member |= groups[i] == group;
    free(groups);
    return member;
}

void side_connection_close(side_connection *c)
{
    side_connection_mute(c);
    side_connection **link = &c->socket->connections;
    while (*link != c)
        link = &(*link)->next;
    *link = c->next;
    uv_close((uv_handle_t *)&c->poll, free_owner);
    close(c->descriptor);
    if (c->offered >= 0)
        close(c->offered);
}

static bool attach(side_connection *c, const uint8_t *id)
{
    if ((c->session = c->socket->handlers.attach(c->socket->handlers.context, c, c->peer.uid, id)))
        watch_process(c);
    return c->session && send(c->descriptor, "", 1, MSG_NOSIGNAL) == 1;
}

/* A client sends its session id, and after that only descriptors, of which the last is kept. Returns false if it has
 * gone or has sent anything else. */
static bool read_message(side_connection *c)
{
    uint8_t id[SESSION_ID_BYTES + 1];
    int offered;
    const long size = receive_with_descriptor(c->descriptor, id, sizeof id, &offered);
    if (size < 0)
        return errno == EAGAIN;
    if (offered >= 0) {
        if (c->offered >= 0)
            close(c->offered);
        c->offered = offered;
    }
    return c->session ? size == 1 : size == SESSION_ID_BYTES && attach(c, id);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    side_connection *c = poll->data;
    if (status == 0 && read_message(c))
        return;
    if (c->session)
        c->socket->handlers.closed(c->socket->handlers.context, c->session);
    else
        side_connection_close(c);
}

static int count_strangers(const side_socket *s, uid_t uid)
{
    int count = 0;
    for (const side_connection *c = s->connections; c; c = c->next)
        count += !c->session && c->peer.uid == uid;
    return count;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    side_socket *s = poll->data;
    for (int descriptor; (descriptor = accept4(s->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct ucred who;
        if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}) != 0 ||
            count_strangers(s, who.uid) == MAX_STRANGERS) {
            close(descriptor);
            continue;
        }
        side_connection *c = NEW(side_connection);
        *c = (side_connection){
            .poll.data = c, .socket = s, .next = s->connections, .descriptor = descriptor, .offered = -1, .peer = who};
        s->connections = c;
        uv_poll_init(poll->loop, &c->poll, descriptor);
        uv_poll_start(&c->poll, UV_READABLE | UV_DISCONNECT, on_readable);
    }
}

quarkd_status side_socket_create(uv_loop_t *loop, const char *path, const listeners *d, side_handlers handlers,
                                 side_socket **created, quarkd_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s" SIDE_SOCKET_SUFFIX, path);
    unlink(address.sun_path);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(address.sun_path, 0600) != 0 || listen(descriptor, SOMAXCONN) != 0) {
        describe_error(err, QUARKD_UNAVAILABLE, "cannot listen at %s: %m", address.sun_path);
        if (descriptor >= 0)
            close(descriptor);
        return QUARKD_UNAVAILABLE;
    }
    side_socket *s = NEW(side_socket);
    *s = (side_socket){.poll.data = s, .descriptor = descriptor, .handlers = handlers, .address = address};
    uv_poll_init(loop, &s->poll, descriptor);
    uv_poll_start(&s->poll, UV_READABLE, on_connection);
    *created = s;
    return listeners_admit_group(d, address.sun_path, err);
}

void side_socket_close(side_socket *s)
{
    while (s->connections)
        side_connection_close(s->connections);
    uv_close((uv_handle_t *)&s->poll, free_owner);
    close(s->descriptor);
    unlink(s->address.sun_path);
}

bool side_send_descriptor(side_connection *c, int descriptor)
{
    return send_descriptor(c->descriptor, descriptor);
}

/* The request may have overtaken the loop's reading of this socket. */
bool side_take_descriptor(side_connection *c, int *descriptor)
{
    for (int unread = 0; unread < 64 && poll(&(struct pollfd){c->descriptor, POLLIN}, 1, 0) == 1 && read_message(c);)
        unread++;
    *descriptor = c->offered;
    c->offered = -1;
    return *descriptor >= 0;
}
