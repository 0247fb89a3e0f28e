#include "transport/connection.h"

#include "closing.h"

#include <errno.h>
#include <nng/protocol/reqrep0/req.h>
#include <nng/supplemental/tls/tls.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The daemon answers without waiting for its device, so a long silence means that it is stopped or stuck. */
enum { SILENCE_MS = 60000, SEND_SLICE_MS = 50 };

quarkd_status error_from_message(const Qd__Error *m, quarkd_error *err)
{
    return m && m->status ? fail(err, (quarkd_status)m->status, "%s", m->message) : QUARKD_OK;
}

static void set_broken(connection *c, const char *cause)
{
    atomic_compare_exchange_strong(&c->broken, &(const char *){NULL}, cause);
}

quarkd_status connection_check(const connection *c, quarkd_error *err)
{
    const char *cause = c->broken;
    return cause ? fail(err, QUARKD_UNAVAILABLE, "lost the daemon at %s: %s", c->address, cause) : QUARKD_OK;
}

static bool side_has_hung_up(const connection *c)
{
    struct pollfd side = {c->side};
    return poll(&side, 1, 0) == 1 && side.revents & POLLHUP;
}

/* The state follows the program's name, which is in brackets and may hold any character. */
static bool daemon_is_stopped(const connection *c)
{
    char path[32], line[128] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", (int)c->daemon_pid);
    FILE *file = fopen(path, "re");
    const char *end = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    if (file)
        fclose(file);
    return end && strncmp(end, ") T", 3) == 0;
}

/* ---- Requests ---- */

/* Without a daemon, a send would block until the next daemon starts. */
static int send_message(connection *c, nng_ctx context, nng_aio *aio, nng_msg *message)
{
    int result = NNG_ETIMEDOUT;
    nng_aio_set_timeout(aio, SEND_SLICE_MS);
    for (int waited = 0; result == NNG_ETIMEDOUT && waited < SILENCE_MS && !c->broken; waited += SEND_SLICE_MS) {
        nng_msg_header_clear(message);
        nng_aio_set_msg(aio, message);
        nng_ctx_send(context, aio);
        nng_aio_wait(aio);
        result = nng_aio_result(aio);
        /* The side socket is checked too, because an nng that is stuck no longer calls on_disconnect. */
        if (result == NNG_ETIMEDOUT && side_has_hung_up(c))
            result = NNG_ECONNRESET;
    }
    if (result)
        nng_msg_free(message);
    return result;
}

/* Returns an nng error. Each call has its own context, so that threads do not wait for each other. */
static int exchange(connection *c, const Qd__Request *request, int timeout_ms, nng_msg **answer)
{
    nng_ctx context;
    nng_aio *aio = NULL;
    nng_msg *message = NULL;
    int result = nng_ctx_open(&context, c->socket);
    if (result)
        return result;
    if (!(result = nng_aio_alloc(&aio, NULL, NULL)) &&
        !(result = nng_msg_alloc(&message, qd__request__get_packed_size(request)))) {
        qd__request__pack(request, nng_msg_body(message));
        result = send_message(c, context, aio, message);
    }
    if (!result) {
        nng_aio_set_timeout(aio, timeout_ms);
        nng_ctx_recv(context, aio);
        nng_aio_wait(aio);
        if (!(result = nng_aio_result(aio)))
            *answer = nng_aio_get_msg(aio);
    }
    nng_aio_free(aio);
    nng_ctx_close(context);
    return result;
}

quarkd_status connection_call(connection *c, Qd__Request *request, int wait_ms, Qd__Reply__BodyCase kind,
                              Qd__Reply **reply, quarkd_error *err)
{
    TRY(connection_check(c, err));
    request->session = (ProtobufCBinaryData){sizeof c->id, c->id};
    if (qd__request__get_packed_size(request) > MAX_MESSAGE_BYTES - 64)
        return fail(err, QUARKD_INVALID, "the request is larger than %d bytes", MAX_MESSAGE_BYTES);
    nng_msg *answer = NULL;
    const int result = exchange(c, request, wait_ms + SILENCE_MS, &answer);
    Qd__Reply *r = result ? NULL : qd__reply__unpack(NULL, nng_msg_len(answer), nng_msg_body(answer));
    if (answer)
        nng_msg_free(answer);
    if (!r || (reply && !r->error && r->body_case != kind))
        set_broken(c, result == NNG_ETIMEDOUT
                          ? (daemon_is_stopped(c) ? "a signal has stopped it, and it has not gone on within a minute"
                                                  : "it has been silent for a minute")
                      : result ? "it has closed the connection"
                               : "its reply is not quarkd's");
    else if (r->session_ended)
        set_broken(c, "it has ended the session");
    const bool usable = r && !r->session_ended && (!reply || r->error || r->body_case == kind);
    const quarkd_status status =
        usable ? error_from_message(r->error, err) : (connection_check(c, err), QUARKD_UNAVAILABLE);
    if (reply && !status)
        *reply = r;
    else if (r)
        qd__reply__free_unpacked(r, NULL);
    return status;
}

void connection_release(connection *c, uint64_t handle)
{
    Qd__Release m = QD__RELEASE__INIT;
    m.handle = handle;
    connection_call(c, REQUEST(release, RELEASE, &m), 0, 0, NULL, NULL);
}

quarkd_status connection_push(connection *c, uint64_t handle, const void *data, size_t bytes, quarkd_error *err)
{
    Qd__Chunk m = QD__CHUNK__INIT;
    for (m.handle = handle; m.offset < bytes; m.offset += m.data.len) {
        m.data.len = bytes - m.offset < MAX_CHUNK_BYTES ? bytes - m.offset : MAX_CHUNK_BYTES;
        m.data.data = (uint8_t *)data + m.offset;
        TRY(connection_call(c, REQUEST(write, WRITE, &m), 0, 0, NULL, err));
    }
    return QUARKD_OK;
}

quarkd_status connection_pull(connection *c, uint64_t handle, void *data, size_t bytes, quarkd_error *err)
{
    Qd__Chunk m = QD__CHUNK__INIT;
    for (m.handle = handle; m.offset < bytes; m.offset += m.size) {
        Qd__Reply *reply;
        m.size = (uint32_t)(bytes - m.offset < MAX_CHUNK_BYTES ? bytes - m.offset : MAX_CHUNK_BYTES);
        TRY(connection_call(c, REQUEST(read, READ, &m), 0, QD__REPLY__BODY_CHUNK, &reply, err));
        if (reply->chunk->data.len == m.size)
            memcpy((char *)data + m.offset, reply->chunk->data.data, m.size);
        else
            set_broken(c, "its reply is not quarkd's");
        qd__reply__free_unpacked(reply, NULL);
        TRY(connection_check(c, err));
    }
    return QUARKD_OK;
}

/* ---- Opening and closing ---- */

/* nng may reconnect, but to a new daemon that does not know the session. */
static void on_disconnect(nng_pipe pipe, nng_pipe_ev happened, void *c)
{
    set_broken(c, "it has closed the connection");
}

static quarkd_status trust(nng_dialer dialer, const char *ca_file, quarkd_error *err)
{
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"};
    ca_file = *ca_file ? ca_file : usual[access(usual[0], R_OK) != 0];
    int result = nng_dialer_set_string(dialer, NNG_OPT_TLS_CA_FILE, ca_file);
    if (!result)
        result = nng_dialer_set_int(dialer, NNG_OPT_TLS_AUTH_MODE, NNG_TLS_AUTH_MODE_REQUIRED);
    if (result)
        return fail(err, QUARKD_INVALID, "cannot read PEM certificates from %.200s: %s", ca_file, nng_strerror(result));
    return QUARKD_OK;
}

static quarkd_status dial(connection *c, const destination *to, quarkd_error *err)
{
    int result = nng_req0_open(&c->socket);
    /* nng must not resend requests, because a Submit would then run twice. */
    if (!result)
        result = nng_socket_set_ms(c->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    if (!result)
        result = nng_socket_set_size(c->socket, NNG_OPT_RECVMAXSZ, (size_t)1 << 30);
    if (!result)
        result = nng_pipe_notify(c->socket, NNG_PIPE_EV_REM_POST, on_disconnect, c);
    if (!result)
        result = nng_dialer_create(&c->dialer, c->socket, to->address);
    if (result)
        return fail(err, QUARKD_UNAVAILABLE, "cannot open a socket for %s: %s", to->address, nng_strerror(result));
    if (strncmp(to->address, "tls", 3) == 0)
        TRY(trust(c->dialer, to->ca_file, err));
    result = nng_dialer_start(c->dialer, 0);
    if (result == NNG_EPERM)
        return fail(err, QUARKD_DENIED, "no permission to use the daemon at %s; are you in its socket's group?",
                    to->address);
    if (result == NNG_EPEERAUTH || result == NNG_ECRYPTO)
        return fail(err, QUARKD_DENIED,
                    "the certificate at %s is not trusted for that host; name its authority in QUARKD_CA_FILE",
                    to->address);
    if (result == NNG_ETIMEDOUT)
        return fail(err, QUARKD_UNAVAILABLE, "the daemon at %s does not answer; it may be stopped, frozen or stuck",
                    to->address);
    if (result)
        return fail(err, QUARKD_UNAVAILABLE, "no daemon answers at %s; start quarkd, or name one in QUARKD_SERVER",
                    to->address);
    return QUARKD_OK;
}

/* The kernel takes this connection even for a stopped daemon, unless too many are waiting. */
static bool connect_side_socket(connection *c, const char *path, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s" SIDE_SOCKET_SUFFIX, path);
    struct ucred daemon;
    c->side = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (c->side < 0 || connect(c->side, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(c->side, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon}) != 0)
        return false;
    c->daemon_pid = daemon.pid;
    return true;
}

/* nng would wait ten seconds for a stopped daemon, and could not say why. */
static quarkd_status check_locally(connection *c, const char *path, quarkd_error *err)
{
    TRY(check_runtime_directory(path, err));
    const bool stopped = connect_side_socket(c, path, SOCK_NONBLOCK) && daemon_is_stopped(c);
    if (c->side >= 0)
        close(c->side);
    c->side = -1;
    if (stopped)
        return fail(err, QUARKD_STALLED, "the daemon at %s has been stopped by a signal; kill -CONT %d lets it go on",
                    c->address, (int)c->daemon_pid);
    return QUARKD_OK;
}

static quarkd_status attach_side_socket(connection *c, const char *path, quarkd_error *err)
{
    struct timeval patience = {.tv_sec = SILENCE_MS / 1000};
    char accepted;
    if (!connect_side_socket(c, path, 0) ||
        setsockopt(c->side, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        send(c->side, c->id, sizeof c->id, MSG_NOSIGNAL) != sizeof c->id ||
        TEMP_FAILURE_RETRY(recv(c->side, &accepted, 1, 0)) != 1)
        return fail(err, QUARKD_UNAVAILABLE, "cannot attach to the daemon's side socket %s" SIDE_SOCKET_SUFFIX ": %m",
                    path);
    return QUARKD_OK;
}

static quarkd_status greet(connection *c, const destination *to, uint64_t last_handle, Qd__Reply **reply,
                           quarkd_error *err)
{
    const char *path = NULL;
    TRY(address_is_remote(to->address) ? check_remote_address(to->address, err)
                                       : address_path(to->address, &path, err));
    if (path)
        TRY(check_locally(c, path, err));
    TRY(dial(c, to, err));
    Qd__Hello m = QD__HELLO__INIT;
    m.lowest_version = m.highest_version = PROTOCOL_VERSION;
    m.token = path ? m.token : (char *)to->token;
    m.last_handle = last_handle;
    m.purpose = to->purpose;
    TRY(connection_call(c, REQUEST(hello, HELLO, &m), 0, QD__REPLY__BODY_WELCOME, reply, err));
    if ((*reply)->welcome->session.len != sizeof c->id)
        return fail(err, QUARKD_UNAVAILABLE, "what answers at %s is not quarkd", to->address);
    memcpy(c->id, (*reply)->welcome->session.data, sizeof c->id);
    return path ? attach_side_socket(c, path, err) : QUARKD_OK;
}

/* The side socket is closed first, which tells the daemon that it may use the buffers again. */
static void connection_free(connection *c)
{
    if (c->side >= 0)
        close(c->side);
    if (close_socket_in_time(c->socket))
        free(c);
}

quarkd_status connection_open(const destination *to, uint64_t last_handle, connection **opened, Qd__Reply **welcome,
                              quarkd_error *err)
{
    connection *c = calloc(1, sizeof *c);
    if (!c)
        return fail(err, QUARKD_NO_MEMORY, "out of memory for a session");
    c->side = -1;
    c->holders = 1;
    memcpy(c->address, to->address, sizeof c->address);
    Qd__Reply *reply = NULL;
    const quarkd_status status = greet(c, to, last_handle, &reply, err);
    if (welcome && !status)
        *welcome = reply;
    else if (reply)
        qd__reply__free_unpacked(reply, NULL);
    if (status)
        connection_free(c);
    else
        *opened = c;
    return status; /* NOLINT(clang-analyzer-unix.Malloc): a socket that cannot close keeps its connection */
}

bool connection_abandon(connection *c)
{
    set_broken(c, "it has refused to give news");
    /* Other threads may still be in a call, and nng_close would free the socket under their contexts. */
    nng_dialer_close(c->dialer);
    return c->side < 0 || side_has_hung_up(c);
}

void connection_drop(connection *c)
{
    if (!--c->holders)
        connection_free(c);
}
