/* One connection to a daemon, with one of the daemon's sessions. Once it is broken it stays so. */
#pragma once
#include "contract.h"
#include "quarkd.pb-c.h"

#include <limits.h>
#include <nng/nng.h>
#include <stdatomic.h>
#include <sys/types.h>

typedef struct {
    char address[MAX_ADDRESS], token[MAX_TOKEN], ca_file[PATH_MAX];
    quarkd_purpose purpose;
} destination;

typedef struct {
    nng_socket socket;
    nng_dialer dialer;
    int side; /* -1 over TCP */
    pid_t daemon_pid;
    uint8_t id[16];
    char address[MAX_ADDRESS];
    atomic_int holders;
    const char *_Atomic broken; /* why */
    uint64_t epoch;             /* tells it from the session's earlier ones */
    uint64_t last_job;
} connection;

/* Makes one attempt to connect. After QUARKD_UNAVAILABLE or QUARKD_BUSY another is worth making. So it is after
 * QUARKD_STALLED, which means that a signal has stopped the daemon. `welcome` may be NULL. */
quarkd_status connection_open(const destination *, uint64_t last_handle, connection **, Qd__Reply **welcome,
                              quarkd_error *);
void connection_drop(connection *);

/* Sends the request, and returns the daemon's error if it gives one. `reply` may be NULL. If not, the reply has a body
 * of this kind. */
quarkd_status connection_call(connection *, Qd__Request *, int wait_ms, Qd__Reply__BodyCase, Qd__Reply **reply,
                              quarkd_error *);

/* Returns QUARKD_UNAVAILABLE if the connection is broken. */
quarkd_status connection_check(const connection *, quarkd_error *);

/* Closes the connection, and returns true once the daemon can no longer touch its buffers. */
bool connection_abandon(connection *);

/* For a remote daemon, these fill and read a whole buffer. */
quarkd_status connection_push(connection *, uint64_t handle, const void *data, size_t bytes, quarkd_error *);
quarkd_status connection_pull(connection *, uint64_t handle, void *data, size_t bytes, quarkd_error *);

void connection_release(connection *, uint64_t handle);

quarkd_status error_from_message(const Qd__Error *, quarkd_error *);

#define REQUEST(member, KIND, message)                                         \
    (&(Qd__Request){.base = PROTOBUF_C_MESSAGE_INIT(&qd__request__descriptor), \
                    .body_case = QD__REQUEST__BODY_##KIND,                     \
                    .member = (message)})
#define EMPTY (&(Qd__Empty)QD__EMPTY__INIT)
