#include "server/endpoint.h"

#include "base/heap.h"
#include "base/log.h"
#include "closing.h"

#include <nng/nng.h>
#include <nng/protocol/reqrep0/rep.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Contexts that are always receiving. One that is taken, perhaps for a long Wait, is replaced at once. */
enum { RECEIVERS = 4 };

struct exchange {
    endpoint *endpoint;
    nng_ctx context;
    nng_aio *aio;
    nng_msg *reply;
    uint32_t connection;
    long weight; /* of the reply, in the daemon's memory */
    bool sending;
    exchange *next_made, *next_spare;
};

typedef struct notice {
    struct notice *next;
    exchange *received; /* or else a connection has closed */
    uint32_t connection;
} notice;

struct endpoint {
    uv_async_t wake;
    uv_timer_t sweeper;
    connections connections;
    endpoint_handlers handlers;
    nng_socket socket;
    exchange *made;
    atomic_int replies_in_flight;
    atomic_bool closed;
    int handles_closed;

    pthread_mutex_t lock;
    notice *notices, **notices_end;
    exchange *spare;
};

static void post(endpoint *e, notice value)
{
    notice *n = NEW(notice);
    *n = value;
    pthread_mutex_lock(&e->lock);
    *e->notices_end = n;
    e->notices_end = &n->next;
    pthread_mutex_unlock(&e->lock);
    uv_async_send(&e->wake);
}

static void make_spare(exchange *x)
{
    endpoint *e = x->endpoint;
    pthread_mutex_lock(&e->lock);
    x->next_spare = e->spare;
    e->spare = x;
    pthread_mutex_unlock(&e->lock);
}

static void on_transfer(void *argument)
{
    exchange *x = argument;
    endpoint *e = x->endpoint;
    if (!x->sending) {
        if (nng_aio_result(x->aio) != NNG_ECLOSED)
            post(e, (notice){.received = x});
        return;
    }
    if (nng_aio_result(x->aio) != 0)
        nng_msg_free(nng_aio_get_msg(x->aio));
    connections_count_reply(&e->connections, x->connection, -x->weight);
    make_spare(x);
    e->replies_in_flight--;
}

static void on_connect(nng_pipe pipe, nng_pipe_ev happened, void *argument)
{
    endpoint *e = argument;
    connections_add(&e->connections, pipe);
    if (!e->closed)
        uv_async_send(&e->wake);
}

static void on_sweep(uv_timer_t *timer)
{
    endpoint *e = timer->data;
    if (!connections_sweep(&e->connections))
        uv_timer_stop(timer);
}

static void sweep_soon(endpoint *e)
{
    if (!e->closed && !uv_is_active((uv_handle_t *)&e->sweeper))
        uv_timer_start(&e->sweeper, on_sweep, 1000, 1000);
}

void endpoint_count_session(endpoint *e, uint32_t connection, int change)
{
    connections_count_session(&e->connections, connection, change);
    sweep_soon(e);
}

static void on_disconnect(nng_pipe pipe, nng_pipe_ev happened, void *argument)
{
    endpoint *e = argument;
    connections_remove(&e->connections, (uint32_t)nng_pipe_id(pipe));
    if (!e->closed)
        post(e, (notice){.connection = (uint32_t)nng_pipe_id(pipe)});
}

static void receive_another(endpoint *e)
{
    pthread_mutex_lock(&e->lock);
    exchange *x = e->spare;
    if (x)
        e->spare = x->next_spare;
    pthread_mutex_unlock(&e->lock);
    if (!x) {
        x = NEW(exchange);
        x->endpoint = e;
        if (nng_aio_alloc(&x->aio, on_transfer, x) != 0 || nng_ctx_open(&x->context, e->socket) != 0) {
            nng_aio_free(x->aio);
            free(x);
            return;
        }
        x->next_made = e->made;
        e->made = x;
    }
    x->sending = false;
    nng_ctx_recv(x->context, x->aio);
}

static void hand_over(endpoint *e, exchange *x)
{
    nng_msg *message = nng_aio_result(x->aio) == 0 ? nng_aio_get_msg(x->aio) : NULL;
    peer from;
    if (e->closed || !message ||
        !connections_find(&e->connections, (uint32_t)nng_pipe_id(nng_msg_get_pipe(message)), &from)) {
        make_spare(x);
    } else {
        x->connection = from.connection;
        e->handlers.request(e->handlers.context, x, from, nng_msg_body(message), nng_msg_len(message));
    }
    if (message)
        nng_msg_free(message);
    if (!e->closed)
        receive_another(e);
}

static void on_wake(uv_async_t *wake)
{
    endpoint *e = wake->data;
    pthread_mutex_lock(&e->lock);
    notice *n = e->notices;
    e->notices = NULL;
    e->notices_end = &e->notices;
    pthread_mutex_unlock(&e->lock);
    for (notice *next; n; n = next) {
        next = n->next;
        if (n->received)
            hand_over(e, n->received);
        else if (!e->closed)
            e->handlers.disconnected(e->handlers.context, n->connection);
        free(n);
    }
    sweep_soon(e);
}

uint8_t *exchange_reply(exchange *x, size_t size)
{
    x->reply = NULL;
    return nng_msg_alloc(&x->reply, size) == 0 ? nng_msg_body(x->reply) : NULL;
}

void exchange_send(exchange *x)
{
    if (!x->reply) {
        make_spare(x);
        return;
    }
    x->sending = true;
    x->weight = (long)nng_msg_len(x->reply) + 4096;
    connections_count_reply(&x->endpoint->connections, x->connection, x->weight);
    x->endpoint->replies_in_flight++;
    nng_aio_set_msg(x->aio, x->reply);
    nng_ctx_send(x->context, x->aio);
}

quarkd_status endpoint_create(uv_loop_t *loop, const char *address, const listeners *d, bool remote_too,
                              endpoint_handlers handlers, endpoint **created, quarkd_error *err)
{
    endpoint *e = NEW(endpoint);
    *e = (endpoint){.handlers = handlers, .notices_end = &e->notices, .wake.data = e, .sweeper.data = e};
    pthread_mutex_init(&e->lock, NULL);
    pthread_mutex_init(&e->connections.lock, NULL);
    uv_async_init(loop, &e->wake, on_wake);
    uv_timer_init(loop, &e->sweeper);
    int result = nng_rep0_open(&e->socket);
    if (!result)
        result = nng_socket_set_size(e->socket, NNG_OPT_RECVMAXSZ, MAX_MESSAGE_BYTES);
    if (!result)
        result = nng_pipe_notify(e->socket, NNG_PIPE_EV_REM_POST, on_disconnect, e);
    if (!result)
        result = nng_pipe_notify(e->socket, NNG_PIPE_EV_ADD_PRE, on_connect, e);
    quarkd_status status =
        result ? fail(err, QUARKD_UNAVAILABLE, "cannot open a socket: %s", nng_strerror(result)) : QUARKD_OK;
    if (!status && remote_too && d->remote[0])
        status = listen_remotely(d, e->socket, err);
    if (!status)
        status = listen_locally(d, e->socket, address, err);
    if (status) {
        endpoint_close(e);
        return status;
    }
    for (int i = 0; i < RECEIVERS; i++)
        receive_another(e);
    *created = e;
    return QUARKD_OK;
}

static void on_closed(uv_handle_t *handle)
{
    endpoint *e = handle->data;
    if (++e->handles_closed < 2)
        return;
    pthread_mutex_destroy(&e->lock);
    pthread_mutex_destroy(&e->connections.lock);
    free(e);
}

void endpoint_close(endpoint *e)
{
    /* nng reports a reply as sent once it has queued it on the connection, hence the last wait. */
    for (int waited = 0; e->replies_in_flight && waited < 500; waited++)
        usleep(1000);
    usleep(2000);
    e->closed = true;
    const bool released = close_socket_in_time(e->socket);
    if (!released)
        log_info("nng has not closed its connections after %d s, so the daemon ends without that", CLOSING_SECONDS);
    for (exchange *x = e->made; x; x = x->next_made)
        nng_aio_stop(x->aio);
    on_wake(&e->wake);
    /* If the socket did not close, nng still refers to the endpoint, so its memory is not freed. */
    const uv_close_cb then = released ? on_closed : NULL;
    for (exchange *x = e->made, *next; x && released; x = next) {
        next = x->next_made;
        nng_aio_free(x->aio);
        free(x);
    }
    uv_close((uv_handle_t *)&e->wake, then);
    uv_close((uv_handle_t *)&e->sweeper, then);
}
