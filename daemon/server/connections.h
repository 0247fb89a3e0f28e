/* The nng socket's connections, with limits on what one can take of the daemon before or beside its sessions. Any
 * thread may call these. */
#pragma once
#include "contract.h"
#include <nng/nng.h>
#include <pthread.h>
#include <sys/types.h>

/* The most connections without a session, for each local user and for all remote clients together. */
enum { MAX_STRANGERS = 256, STRANGER_SECONDS = 10 };

typedef struct {
    uint32_t connection;
    bool remote;
    uid_t uid; /* of a local one */
    pid_t pid;
} peer;

typedef struct {
    pthread_mutex_t lock;
    struct connection *first;
} connections;

/* Closes the pipe if there are too many like it. */
void connections_add(connections *, nng_pipe);
void connections_remove(connections *, uint32_t id);

/* Returns false if the connection has closed. */
bool connections_find(connections *, uint32_t id, peer *);

void connections_count_session(connections *, uint32_t id, int change);

/* Closes a connection whose replies pile up unread. */
void connections_count_reply(connections *, uint32_t id, long bytes);

/* Closes the connections that have had no session for too long. Returns true if any without a session are left. */
bool connections_sweep(connections *);
