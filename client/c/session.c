#include "session.h"

#include <errno.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MACHINE_ADDRESS "ipc:///run/quarkd/socket"

/* The daemon answers without waiting for its device, so a long silence means that it is stopped or stuck. */
enum { SILENCE_MS = 60000 };
static const double startup_seconds = 5, private_startup_seconds = 60;

/* nng aborts in a forked child once the parent has used it. This is the one fact that outlives a session. */
static _Atomic pid_t nng_user;

quarkd_status check_process(const quarkd_session *s, quarkd_error *err)
{
    if (s->pid != getpid())
        return fail(err, QUARKD_INVALID, "libquarkd cannot be used after fork(); start the child with exec or spawn");
    return QUARKD_OK;
}

quarkd_status error_from_message(const Qd__Error *m, quarkd_error *err)
{
    return m && m->status ? fail(err, (quarkd_status)m->status, "%s", m->message) : QUARKD_OK;
}

/* ---- Requests ---- */

/* Returns an nng error. Each call has its own context, so that threads do not wait for each other. */
static int exchange(quarkd_session *s, const Qd__Request *request, int timeout_ms, nng_msg **answer)
{
    nng_ctx context;
    nng_aio *aio = NULL;
    nng_msg *message = NULL;
    int result = nng_ctx_open(&context, s->socket);
    if (result)
        return result;
    if (!(result = nng_aio_alloc(&aio, NULL, NULL)) &&
        !(result = nng_msg_alloc(&message, qd__request__get_packed_size(request)))) {
        qd__request__pack(request, nng_msg_body(message));
        nng_aio_set_msg(aio, message);
        nng_aio_set_timeout(aio, timeout_ms);
        nng_ctx_send(context, aio);
        nng_aio_wait(aio);
        if ((result = nng_aio_result(aio)))
            nng_msg_free(message);
    }
    if (!result) {
        nng_ctx_recv(context, aio);
        nng_aio_wait(aio);
        if (!(result = nng_aio_result(aio)))
            *answer = nng_aio_get_msg(aio);
    }
    nng_aio_free(aio);
    nng_ctx_close(context);
    return result;
}

static quarkd_status lose(quarkd_session *s, const char *cause, quarkd_error *err)
{
    pthread_mutex_lock(&s->lock);
    if (cause && !s->lost.status)
        describe_error(&s->lost, QUARKD_UNAVAILABLE, "lost the daemon at %s: %s", s->address, cause);
    const quarkd_status status = s->lost.status ? fail(err, s->lost.status, "%s", s->lost.message) : QUARKD_OK;
    pthread_mutex_unlock(&s->lock);
    return status;
}

/* nng may reconnect, but to a new daemon that does not know the session. */
static void on_disconnect(nng_pipe pipe, nng_pipe_ev happened, void *session)
{
    quarkd_session *s = session;
    lose(s, "it has closed the connection", NULL);
}

quarkd_status session_call(quarkd_session *s, Qd__Request *request, int wait_ms, Qd__Reply **reply, quarkd_error *err)
{
    TRY(check_process(s, err));
    TRY(lose(s, NULL, err));
    request->session = (ProtobufCBinaryData){sizeof s->id, s->id};
    if (qd__request__get_packed_size(request) > MAX_MESSAGE_BYTES - 64)
        return fail(err, QUARKD_INVALID, "the request is larger than %d bytes", MAX_MESSAGE_BYTES);
    nng_msg *answer = NULL;
    int result = exchange(s, request, wait_ms + SILENCE_MS, &answer);
    Qd__Reply *r = result ? NULL : qd__reply__unpack(NULL, nng_msg_len(answer), nng_msg_body(answer));
    if (answer)
        nng_msg_free(answer);
    if (!r) {
        lose(s, result ? nng_strerror(result) : "its reply is not quarkd's", err);
        return QUARKD_UNAVAILABLE;
    }
    const quarkd_status status = error_from_message(r->error, err);
    if (reply && !status)
        *reply = r;
    else
        qd__reply__free_unpacked(r, NULL);
    return status;
}

void session_release_handle(quarkd_session *s, uint64_t handle)
{
    Qd__Release release = QD__RELEASE__INIT;
    release.handle = handle;
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_RELEASE;
    request.release = &release;
    if (handle)
        session_call(s, &request, 0, NULL, NULL);
}

quarkd_status quarkd_ping(quarkd_session *s, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s, err);
    Qd__Empty empty = QD__EMPTY__INIT;
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_PING;
    request.ping = &empty;
    return session_call(s, &request, 0, NULL, err);
}

/* ---- Connecting ---- */

/* Someone else may have made the user's runtime directory first, if it is in /tmp. */
static bool is_squatted(const char *path)
{
    char own[MAX_ADDRESS];
    struct stat about;
    runtime_directory(own);
    return strncmp(path, own, strlen(own)) == 0 && path[strlen(own)] == '/' && lstat(own, &about) == 0 &&
           about.st_uid != geteuid();
}

static quarkd_status dial(quarkd_session *s, const char *other_address, quarkd_error *err)
{
    const char *path;
    TRY(address_path(s->address, &path, err));
    const double deadline = clock_seconds() + (s->daemon.pid ? private_startup_seconds : startup_seconds);
    for (;;) {
        int result = is_squatted(path) ? NNG_EPERM : nng_dial(s->socket, s->address, NULL, 0);
        if (result && other_address && nng_dial(s->socket, other_address, NULL, 0) == 0) {
            snprintf(s->address, sizeof s->address, "%s", other_address);
            result = 0;
        }
        if (!result)
            return QUARKD_OK;
        if (s->daemon.pid && !private_daemon_alive(&s->daemon))
            return fail(err, QUARKD_UNAVAILABLE, "the private daemon did not start; it has printed why");
        if (result == NNG_EPERM)
            return fail(err, QUARKD_UNAVAILABLE, "no permission to use the daemon at %s", s->address);
        if (clock_seconds() > deadline)
            return fail(err, QUARKD_UNAVAILABLE, "no daemon answers at %s; start quarkd, or name one in QUARKD_SERVER",
                        s->address);
        usleep(2000);
    }
}

static quarkd_status note_daemons(quarkd_session *s, const Qd__Welcome *m, quarkd_error *err)
{
    if (!(s->daemons = calloc(m->n_daemons + 1, sizeof *s->daemons)))
        return fail(err, QUARKD_NO_MEMORY, "out of memory for a session");
    s->daemon_count = m->n_daemons ? (int)m->n_daemons : 1;
    for (int i = 0; i < (int)m->n_daemons; i++) {
        struct local_daemon *d = &s->daemons[i];
        snprintf(d->address, sizeof d->address, "%s", m->daemons[i]->address);
        d->sub_grid = m->daemons[i]->sub_grid;
        d->rank = m->daemons[i]->rank;
        while (s->daemons[d->leader].sub_grid != d->sub_grid)
            d->leader++;
        s->is_split |= d->leader != 0;
    }
    s->home = s->daemons[m->suggested % (uint32_t)s->daemon_count].leader;
    return QUARKD_OK;
}

static quarkd_status say_hello(quarkd_session *s, quarkd_error *err)
{
    Qd__Hello hello = QD__HELLO__INIT;
    hello.lowest_version = hello.highest_version = PROTOCOL_VERSION;
    Qd__Request request = QD__REQUEST__INIT;
    request.body_case = QD__REQUEST__BODY_HELLO;
    request.hello = &hello;
    Qd__Reply *reply;
    TRY(session_call(s, &request, 0, &reply, err));
    const bool welcome = reply->body_case == QD__REPLY__BODY_WELCOME && reply->welcome->session.len == sizeof s->id;
    if (welcome)
        memcpy(s->id, reply->welcome->session.data, sizeof s->id);
    const quarkd_status status = welcome
                                     ? note_daemons(s, reply->welcome, err)
                                     : fail(err, QUARKD_UNAVAILABLE, "what answers at %s is not quarkd", s->address);
    qd__reply__free_unpacked(reply, NULL);
    return status;
}

static quarkd_status attach_side_socket(quarkd_session *s, quarkd_error *err)
{
    const char *path;
    TRY(address_path(s->address, &path, err));
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s" SIDE_SOCKET_SUFFIX, path);
    struct timeval patience = {.tv_sec = SILENCE_MS / 1000};
    char accepted;
    s->side = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (s->side < 0 || setsockopt(s->side, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        connect(s->side, (struct sockaddr *)&address, sizeof address) != 0 ||
        send(s->side, s->id, sizeof s->id, MSG_NOSIGNAL) != sizeof s->id ||
        TEMP_FAILURE_RETRY(recv(s->side, &accepted, 1, 0)) != 1)
        return fail(err, QUARKD_UNAVAILABLE, "cannot attach to the daemon's side socket %s: %m", address.sun_path);
    return QUARKD_OK;
}

static quarkd_status open_socket(quarkd_session *s, const char *other_address, quarkd_error *err)
{
    int result = nng_req0_open(&s->socket);
    /* A resent Submit would run twice. */
    if (!result)
        result = nng_socket_set_ms(s->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    if (!result)
        result = nng_socket_set_size(s->socket, NNG_OPT_RECVMAXSZ, 0);
    if (!result)
        result = nng_pipe_notify(s->socket, NNG_PIPE_EV_REM_POST, on_disconnect, s);
    if (result)
        return fail(err, QUARKD_UNAVAILABLE, "cannot open a socket: %s", nng_strerror(result));
    TRY(dial(s, other_address, err));
    TRY(say_hello(s, err));
    return attach_side_socket(s, err);
}

static quarkd_status session_create(quarkd_session **created, quarkd_error *err)
{
    pid_t first = 0;
    if (!atomic_compare_exchange_strong(&nng_user, &first, getpid()))
        TRY(check_process(&(quarkd_session){.pid = first}, err));
    quarkd_session *s = calloc(1, sizeof *s);
    if (!s)
        return fail(err, QUARKD_NO_MEMORY, "out of memory for a session");
    s->pid = getpid();
    s->side = -1;
    s->spread_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->news_taken, NULL);
    *created = s;
    return QUARKD_OK;
}

static quarkd_status hand_over(quarkd_session *s, quarkd_status status, quarkd_session **session)
{
    if (status)
        quarkd_disconnect(s);
    *session = status ? NULL : s;
    return status;
}

quarkd_status quarkd_connect(const char *address, quarkd_session **session, quarkd_error *err)
{
    MUST_NOT_BE_NULL(session, err);
    quarkd_session *s;
    TRY(session_create(&s, err));
    const char *named = getenv("QUARKD_SERVER");
    if (address)
        snprintf(s->address, sizeof s->address, "%s", address);
    else
        default_address(s->address);
    return hand_over(s, open_socket(s, address || (named && *named) ? NULL : MACHINE_ADDRESS, err), session);
}

quarkd_status quarkd_connect_private(const char *program, const char *const *flags, quarkd_session **session,
                                     quarkd_error *err)
{
    MUST_NOT_BE_NULL(session, err);
    quarkd_session *s;
    TRY(session_create(&s, err));
    quarkd_status status = private_daemon_start(&s->daemon, program ? program : "quarkd", flags, s->address, err);
    return hand_over(s, status ? status : open_socket(s, NULL, err), session);
}

static void session_destroy(quarkd_session *s)
{
    nng_close(s->socket);
    if (s->side >= 0)
        close(s->side);
    private_daemon_stop(&s->daemon);
    for (child *c = s->children, *next; c; c = next) {
        next = c->next;
        child_destroy(c);
    }
    for (arrival *a = s->arrivals, *next; a; a = next) {
        next = a->next;
        arrival_free(a);
    }
    if (s->last_news)
        qd__reply__free_unpacked(s->last_news, NULL);
    pthread_cond_destroy(&s->news_taken);
    pthread_mutex_destroy(&s->lock);
    free(s->daemons);
    free(s);
}

void quarkd_disconnect(quarkd_session *s)
{
    /* In a forked child the connection is the parent's, and its locks may be held for good. */
    if (!s || check_process(s, NULL))
        return;
    for (int i = 1; i < s->daemon_count; i++)
        if (s->daemons[i].link)
            session_destroy(s->daemons[i].link);
    session_destroy(s);
}

/* ---- Objects and structs ---- */

quarkd_status child_create(quarkd_session *s, size_t size, void *created, quarkd_error *err)
{
    TRY(check_process(s, err));
    child *c = calloc(1, size);
    if (!c)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    pthread_mutex_lock(&s->lock);
    *c = (child){.next = s->children, .link = &s->children, .session = s, .descriptor = -1};
    if (c->next)
        c->next->link = &c->next;
    s->children = c;
    pthread_mutex_unlock(&s->lock);
    *(child **)created = c;
    return QUARKD_OK;
}

void child_destroy(child *c)
{
    quarkd_session *s = c->session;
    if (check_process(s, NULL))
        return;
    pthread_mutex_lock(&s->lock);
    if ((*c->link = c->next))
        c->next->link = c->link;
    pthread_mutex_unlock(&s->lock);
    if (c->mapping)
        munmap(c->mapping, c->mapped_bytes);
    if (c->descriptor >= 0)
        close(c->descriptor);
    for (mirror *m = c->mirrors, *next; m; m = next) {
        next = m->next;
        free(m);
    }
    free(c);
}

quarkd_status take_struct(void *own, const void *given, size_t first_size, const char *name, quarkd_error *err)
{
    if (!given)
        return QUARKD_OK;
    const size_t size = *(const size_t *)given, own_size = *(size_t *)own;
    if (size < first_size || size > own_size)
        return fail(err, QUARKD_INVALID,
                    "the %s has size %zu; start from its initialiser, with this library's quarkd.h", name, size);
    memcpy(own, given, size);
    return QUARKD_OK;
}
