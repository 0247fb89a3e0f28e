/* The nng REP socket. Its callbacks run on nng's threads; everything here is handed to the libuv loop. */
#pragma once
#include "server/connections.h"
#include "server/listeners.h"
#include <uv.h>

typedef struct endpoint endpoint;

/* One request, until it is answered. */
typedef struct exchange exchange;

typedef struct {
    void (*request)(void *context, exchange *, peer, const uint8_t *message, size_t size);
    void (*disconnected)(void *context, uint32_t connection);
    void *context;
} endpoint_handlers;

quarkd_status endpoint_create(uv_loop_t *, const char *address, const listeners *, bool remote_too, endpoint_handlers,
                              endpoint **, quarkd_error *);

/* A connection is kept for as long as it has a session. */
void endpoint_count_session(endpoint *, uint32_t connection, int change);

/* Gives the replies on their way a moment to leave, and calls no more handlers. The loop must run again to free it. */
void endpoint_close(endpoint *);

/* Returns room for a reply of this size, or NULL; then exchange_send sends it. */
uint8_t *exchange_reply(exchange *, size_t size);
void exchange_send(exchange *);
