/* How clients get in: the local sockets' permissions, and the listener for remote ones. */
#pragma once
#include "server/policy.h"
#include <limits.h>
#include <nng/nng.h>

typedef struct {
    gid_t group; /* that may use the local sockets, or NO_GROUP */
    char remote[MAX_ADDRESS], tls_file[PATH_MAX];
} listeners;

quarkd_status listeners_check(const listeners *, quarkd_error *);

/* Opens a socket that has been bound with mode 0600 to the group. */
quarkd_status listeners_admit_group(const listeners *, const char *path, quarkd_error *);

/* The caller removes the socket's file in the end. */
quarkd_status listen_locally(const listeners *, nng_socket, const char *address, quarkd_error *);
quarkd_status listen_remotely(const listeners *, nng_socket, quarkd_error *);

/* Whether a remote client may come without a token. */
bool listeners_admit_anonymous(const listeners *);
