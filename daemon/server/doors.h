/* How clients get in: the local sockets' permissions, and the listener for remote ones. */
#pragma once
#include "server/policy.h"
#include <limits.h>
#include <nng/nng.h>

typedef struct {
    gid_t group; /* that may use the local sockets, or NO_GROUP */
    char remote[MAX_ADDRESS], tls_file[PATH_MAX];
} doors;

quarkd_status doors_check(const doors *, quarkd_error *);

/* For a socket that has been bound with mode 0600. */
quarkd_status doors_admit_group(const doors *, const char *path, quarkd_error *);

/* The caller removes the socket's file in the end. */
quarkd_status doors_listen_locally(const doors *, nng_socket, const char *address, quarkd_error *);
quarkd_status doors_listen_remotely(const doors *, nng_socket, quarkd_error *);

/* Whether a remote client may come without a token. */
bool doors_admit_anonymous(const doors *);
