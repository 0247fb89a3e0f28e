/* The Unix socket beside the nng one. It passes descriptors, and shows at once when a client has died. */
#pragma once
#include "server/connections.h"
#include "server/listeners.h"
#include <uv.h>

enum { SESSION_ID_BYTES = 16 };

typedef struct side_socket side_socket;
typedef struct side_connection side_connection;

typedef struct {
    /* Returns the session that the connection now belongs to, or NULL to refuse it. */
    void *(*attach)(void *context, side_connection *, uid_t, const uint8_t id[SESSION_ID_BYTES]);
    void (*closed)(void *context, void *session);
    void *context;
} side_handlers;

quarkd_status side_socket_create(uv_loop_t *, const char *path, const listeners *, side_handlers, side_socket **,
                                 quarkd_error *);

/* Neither of these calls a handler. */
void side_socket_close(side_socket *);
void side_connection_close(side_connection *);

/* Stops calling handlers for the connection, but leaves it open. Returns true if the client has closed its end. */
bool side_connection_mute(side_connection *);

/* Checks the groups that the client's process had when it connected. */
bool side_is_in_group(const side_connection *, gid_t);

bool side_send_descriptor(side_connection *, int descriptor);

/* The descriptor that the client has offered, if there is one. */
bool side_take_descriptor(side_connection *, int *descriptor);
