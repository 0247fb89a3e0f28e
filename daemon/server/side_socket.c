#include "server/side_socket.h"

#include "base/heap.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct side_connection {
    uv_poll_t poll;
    side_socket *socket;
    side_connection *next;
    int descriptor;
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

void side_connection_close(side_connection *c)
{
    side_connection **link = &c->socket->connections;
    while (*link != c)
        link = &(*link)->next;
    *link = c->next;
    uv_close((uv_handle_t *)&c->poll, free_owner);
    close(c->descriptor);
}

static bool attach(side_connection *c, const uint8_t *id)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(c->descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    c->session = c->socket->handlers.attach(c->socket->handlers.context, c, peer.uid, id);
    return c->session && send(c->descriptor, "", 1, MSG_NOSIGNAL) == 1;
}

/* A client sends its session id, and nothing after that. */
static void on_readable(uv_poll_t *poll, int status, int events)
{
    side_connection *c = poll->data;
    uint8_t id[SESSION_ID_BYTES + 1];
    ssize_t size = recv(c->descriptor, id, sizeof id, 0);
    if (size < 0 && errno == EAGAIN && status == 0)
        return;
    if (size == SESSION_ID_BYTES && !c->session && attach(c, id))
        return;
    if (c->session)
        c->socket->handlers.closed(c->socket->handlers.context, c->session);
    else
        side_connection_close(c);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    side_socket *s = poll->data;
    for (int descriptor; (descriptor = accept4(s->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        side_connection *c = NEW(side_connection);
        *c = (side_connection){.poll.data = c, .socket = s, .next = s->connections, .descriptor = descriptor};
        s->connections = c;
        uv_poll_init(poll->loop, &c->poll, descriptor);
        uv_poll_start(&c->poll, UV_READABLE | UV_DISCONNECT, on_readable);
    }
}

quarkd_status side_socket_create(uv_loop_t *loop, const char *path, side_handlers handlers, side_socket **created,
                                 quarkd_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s" SIDE_SOCKET_SUFFIX, path);
    unlink(address.sun_path);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(descriptor, SOMAXCONN) != 0) {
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
    return QUARKD_OK;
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
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.room = {0}};
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control.room + CMSG_LEN(0), &descriptor, sizeof descriptor);
    return sendmsg(c->descriptor, &message, MSG_NOSIGNAL) == 1;
}
