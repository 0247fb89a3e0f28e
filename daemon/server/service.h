/* The service behind the sockets: its users and sessions, deadlines, and stopping. It runs on the libuv loop. */
#pragma once
#include "server/listeners.h"
#include "server/session.h"

typedef struct {
    uv_loop_t *loop;
    engine *engine;
    endpoint *endpoint;
    comms *comms;
    const char *node_address; /* of the first daemon on this node */
    const listeners *listeners;
    policy *policy;
    void (*drain)(uv_loop_t *); /* when an administrator asks */

    user *users;
    unsigned welcomes;
    session *sessions;
    int session_count; /* without the spare and the revoked ones */
    uint64_t last_session;
    int jobs_in_engine;
    bool draining; /* no new job is taken */
    double started_at;
    uv_timer_t deadline_timer;
    double next_deadline; /* 0 if there is none */
} service;

/* Call this once the members up to `drain` are set. */
void service_init(service *);

/* Ends all sessions. */
void service_close(service *);

quarkd_status service_begin_session(service *, peer, const char *token, quarkd_purpose, session **, quarkd_error *);
void service_end_session(service *, session *, const char *cause);

/* `cause` and `by_whom` are for session_revoke. */
void service_revoke_session(service *, session *, quarkd_status cause, const char *by_whom);

/* Gives the session with this id if it belongs to this peer, and otherwise NULL. */
session *service_find_session(const service *, const uint8_t *id, size_t size, peer);

bool service_is_administrator(const service *, const session *);

/* Takes ownership of the new policy, and ends the sessions whose tokens are no longer valid. */
void service_set_policy(service *, policy);

void service_watch_deadline(service *, double expires_at);

/* Returns the engine's finished jobs to their sessions. */
void service_collect(service *);

/* Whether a client may still come for a result. */
bool service_has_uncollected(const service *);

/* Cancels all jobs, and tells their clients to send them to the next daemon. */
void service_cancel_all(service *);
