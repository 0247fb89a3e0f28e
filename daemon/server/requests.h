/* The service behind the sockets: sessions, and what each request does. It runs on the libuv loop. */
#pragma once
#include "server/session.h"

typedef struct {
    uv_loop_t *loop;
    engine *engine;
    comms *comms;
    const char *node_address; /* of the first daemon on this node */
    unsigned welcomes;
    session *sessions;
    int session_count;
    int jobs_in_engine;
    bool stopping; /* no new session or job is taken */
    double started_at;
} service;

/* The handlers of the two sockets, whose context is the service. */
endpoint_handlers service_endpoint_handlers(service *);
side_handlers service_side_handlers(service *);

/* Returns the engine's finished jobs to their sessions. */
void service_collect(service *);

/* Stops taking work, and cancels what there is. */
void service_stop(service *);
void service_end_sessions(service *);
