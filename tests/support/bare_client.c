#include "support/bare_client.h"
#include "support/sample_requests.h"

#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

quarkd_status bare_send_bytes(bare_client *c, void *bytes, size_t size)
{
    nng_msg *answer;
    assert_int_equal(nng_send(c->socket, bytes, size, 0), 0);
    assert_int_equal(nng_recvmsg(c->socket, &answer, 0), 0);
    if (c->reply)
        qd__reply__free_unpacked(c->reply, NULL);
    c->reply = qd__reply__unpack(NULL, nng_msg_len(answer), nng_msg_body(answer));
    nng_msg_free(answer);
    REQUIRE(c->reply, "the reply cannot be read");
    return c->reply->error ? fail(&err, c->reply->error->status, "%s", c->reply->error->message) : QUARKD_OK;
}

size_t bare_pack(bare_client *c, Qd__Request__BodyCase kind, void *body, uint8_t *bytes)
{
    Qd__Request request = QD__REQUEST__INIT;
    request.session = (ProtobufCBinaryData){sizeof c->id, c->id};
    request.body_case = kind;
    request.hello = body;
    return qd__request__pack(&request, bytes);
}

quarkd_status bare_call(bare_client *c, Qd__Request__BodyCase kind, void *body)
{
    uint8_t bytes[1024];
    return bare_send_bytes(c, bytes, bare_pack(c, kind, body, bytes));
}

quarkd_status bare_hello(bare_client *c, uint32_t lowest, uint32_t highest)
{
    Qd__Hello m = QD__HELLO__INIT;
    m.lowest_version = lowest;
    m.highest_version = highest;
    return bare_call(c, QD__REQUEST__BODY_HELLO, &m);
}

bare_client open_client(void)
{
    bare_client c = {.side = -1};
    assert_int_equal(nng_req0_open(&c.socket), 0);
    assert_int_equal(nng_socket_set_ms(c.socket, NNG_OPT_RECVTIMEO, 60000), 0);
    assert_int_equal(nng_dial(c.socket, shared.address, NULL, 0), 0);
    OK(bare_hello(&c, 1, 99));
    assert_int_equal(c.reply->welcome->version, 1);
    memcpy(c.id, c.reply->welcome->session.data, sizeof c.id);
    return c;
}

void close_client(bare_client *c)
{
    qd__reply__free_unpacked(c->reply, NULL);
    nng_close(c->socket);
    if (c->side >= 0)
        close(c->side);
}

Qd__Submit *one_job(Qd__Job__KindCase kind, void *body)
{
    static Qd__Job job, *list[] = {&job};
    static Qd__Submit submit = QD__SUBMIT__INIT;
    qd__job__init(&job);
    job.kind_case = kind;
    job.solve = body;
    submit.n_jobs = 1;
    submit.jobs = list;
    return &submit;
}

quarkd_status bare_run(bare_client *c, Qd__Job__KindCase kind, void *body)
{
    TRY(bare_call(c, QD__REQUEST__BODY_SUBMIT, one_job(kind, body)));
    return next_result(c);
}

quarkd_status next_result(bare_client *c)
{
    Qd__Wait wait = QD__WAIT__INIT;
    wait.timeout_ms = 50000;
    OK(bare_call(c, QD__REQUEST__BODY_WAIT, &wait));
    assert_int_equal(c->reply->news->n_finished, 1);
    const Qd__Error *error = c->reply->news->finished[0]->error;
    return error ? fail(&err, error->status, "%s", error->message) : QUARKD_OK;
}

void attach_side(bare_client *c)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.100s" SIDE_SOCKET_SUFFIX, shared.address + strlen("ipc://"));
    c->side = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    REQUIRE(c->side >= 0 && connect(c->side, (struct sockaddr *)&address, sizeof address) == 0 &&
                send(c->side, c->id, sizeof c->id, 0) == sizeof c->id && recv(c->side, &(char){0}, 1, 0) == 1,
            "cannot attach");
}

quarkd_status send_request(bare_client *c, const Qd__Request *m)
{
    TRY(bare_call(c, m->body_case, m->hello));
    if (m->body_case != QD__REQUEST__BODY_SUBMIT)
        return QUARKD_OK;
    const quarkd_status status = next_result(c);
    int descriptor;
    if (c->reply->news->finished[0]->has_descriptor &&
        receive_with_descriptor(c->side, &(char){0}, 1, &descriptor) == 1)
        close(descriptor);
    return status;
}

quarkd_status send_sample(bare_client *c, int which)
{
    Qd__Request *m = sample_request(which);
    const quarkd_status status = send_request(c, m);
    qd__request__free_unpacked(m, NULL);
    return status;
}
