/* The service and the real engine, on the CPU, with this file in place of the sockets.
 *
 * An input is a series of requests, each after two bytes of length. They come from a new session that has the samples'
 * handles, and whose id is filled in. Their jobs get a few milliseconds before the session ends. */
#include "server/requests.h"
#include "fuzz/fuzz.h"
#include "ops/common/operation.h"
#include "settings/settings.h"
#include "support/sample_requests.h"

#include <string.h>

struct exchange {
    uint8_t *reply;
    size_t size;
};

static struct {
    settings settings;
    comms comms;
    uv_loop_t loop;
    uv_async_t news;
    service service;
    int unanswered;
} daemon_under_test, *const d = &daemon_under_test;

static const peer client = {.connection = 1, .remote = true};

uint8_t *exchange_reply(exchange *x, size_t size)
{
    return x->reply = malloc((x->size = size) + 1);
}

void exchange_send(exchange *x)
{
    Qd__Reply *reply = qd__reply__unpack(NULL, x->size, x->reply);
    if (!reply || (reply->error && !reply->error->message[0]))
        abort();
    qd__reply__free_unpacked(reply, NULL);
    free(x->reply);
    free(x);
    d->unanswered--;
}

void endpoint_count_session(endpoint *e, uint32_t connection, int change)
{
}

static void wake(void *news)
{
    uv_async_send(news);
}

static void on_news(uv_async_t *news)
{
    service_collect(&d->service);
}

static void start(void)
{
    char *flags[] = {"quarkd",
                     "--backend=cpu",
                     "--tuning=0",
                     "--device-memory=8",
                     "--shared-memory=8",
                     "--spill-memory=4",
                     "--memory-patience=0",
                     "--user-kernels=1000000",
                     "--remote=tcp://localhost:1",
                     NULL};
    server_settings *s = &d->settings.server;
    d->comms = comms_single(0);
    d->service = (service){&d->loop, .comms = &d->comms, .listeners = &s->listeners, .policy = &s->policy};
    if (settings_read(&d->settings, COUNT(flags) - 1, flags, NULL) || uv_loop_init(&d->loop) ||
        uv_async_init(&d->loop, &d->news, on_news) ||
        engine_create(&s->engine, operation_table, &d->comms, wake, &d->news, &d->service.engine, NULL))
        abort();
    service_init(&d->service);
}

static void hand_in(const uint8_t *bytes, size_t size)
{
    d->unanswered++;
    service_endpoint_handlers(&d->service).request(&d->service, calloc(1, sizeof(exchange)), client, bytes, size);
}

/* Frees the request. */
static void send_request(Qd__Request *m, const uint8_t *id)
{
    const ProtobufCBinaryData given = m->session;
    m->session = id && !given.len ? (ProtobufCBinaryData){SESSION_ID_BYTES, (uint8_t *)id} : given;
    uint8_t *bytes = malloc(qd__request__get_packed_size(m) + 1);
    hand_in(bytes, qd__request__pack(m, bytes));
    free(bytes);
    m->session = given;
    qd__request__free_unpacked(m, NULL);
}

static void run_jobs(double seconds)
{
    for (const double end = clock_seconds() + seconds; d->service.jobs_in_engine && clock_seconds() < end; usleep(20))
        uv_run(&d->loop, UV_RUN_NOWAIT);
}

static void send_sample(Qd__Request__BodyCase kind, const uint8_t *id)
{
    for (int i = 0; i < sample_request_count; i++) {
        Qd__Request *m = sample_request(i);
        if (m->body_case == kind) {
            send_request(m, id);
            return;
        }
        qd__request__free_unpacked(m, NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!d->service.engine)
        start();
    uint8_t id[SESSION_ID_BYTES];
    send_sample(QD__REQUEST__BODY_HELLO, NULL);
    memcpy(id, d->service.sessions->id, sizeof id);
    for (int i = 0; i < SAMPLE_SET_UP; i++) {
        send_request(sample_request(i), id);
        run_jobs(1000);
    }
    send_sample(QD__REQUEST__BODY_WAIT, id);

    for (size_t length; size >= 2; data += 2 + length, size -= 2 + length) {
        length = (size_t)(data[0] | data[1] << 8);
        length = length < size - 2 ? length : size - 2;
        Qd__Request *m = qd__request__unpack(NULL, length, data + 2);
        if (m)
            send_request(m, id);
        else
            hand_in(data + 2, length);
    }
    run_jobs(0.02);
    send_sample(QD__REQUEST__BODY_WAIT, id);
    service_endpoint_handlers(&d->service).disconnected(&d->service, client.connection);
    run_jobs(1000);
    uv_run(&d->loop, UV_RUN_NOWAIT);
    if (d->unanswered || d->service.sessions || d->service.users->uncollected || d->service.users->handles)
        abort();
    return 0;
}
