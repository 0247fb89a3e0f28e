/* Requests that libquarkd would never send, from a bare nng socket. */
#include "support/harness.h"

#include "quarkd.pb-c.h"
#include <fcntl.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    nng_socket socket;
    uint8_t id[16];
    Qd__Reply *reply; /* the last */
} bare_client;

static quarkd_status send_bytes(bare_client *c, void *bytes, size_t size)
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

static size_t pack(bare_client *c, Qd__Request__BodyCase kind, void *body, uint8_t *bytes)
{
    Qd__Request request = QD__REQUEST__INIT;
    request.session = (ProtobufCBinaryData){sizeof c->id, c->id};
    request.body_case = kind;
    request.hello = body;
    return qd__request__pack(&request, bytes);
}

static quarkd_status call(bare_client *c, Qd__Request__BodyCase kind, void *body)
{
    uint8_t bytes[1024];
    return send_bytes(c, bytes, pack(c, kind, body, bytes));
}

static quarkd_status hello(bare_client *c, uint32_t lowest, uint32_t highest)
{
    Qd__Hello m = QD__HELLO__INIT;
    m.lowest_version = lowest;
    m.highest_version = highest;
    return call(c, QD__REQUEST__BODY_HELLO, &m);
}

static bare_client open_client(void)
{
    bare_client c = {.reply = NULL};
    assert_int_equal(nng_req0_open(&c.socket), 0);
    assert_int_equal(nng_socket_set_ms(c.socket, NNG_OPT_RECVTIMEO, 60000), 0);
    assert_int_equal(nng_dial(c.socket, shared.address, NULL, 0), 0);
    OK(hello(&c, 1, 99));
    assert_int_equal(c.reply->welcome->version, 1);
    memcpy(c.id, c.reply->welcome->session.data, sizeof c.id);
    return c;
}

static void close_client(bare_client *c)
{
    qd__reply__free_unpacked(c->reply, NULL);
    nng_close(c->socket);
    await_counter(shared.session, "sessions", 1);
}

static Qd__Submit *one_job(Qd__Job__KindCase kind, void *body)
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

/* Returns the job's status, and leaves its Result in the reply. */
static quarkd_status run(bare_client *c, Qd__Job__KindCase kind, void *body)
{
    TRY(call(c, QD__REQUEST__BODY_SUBMIT, one_job(kind, body)));
    Qd__Wait wait = QD__WAIT__INIT;
    wait.timeout_ms = 50000;
    OK(call(c, QD__REQUEST__BODY_WAIT, &wait));
    assert_int_equal(c->reply->news->n_finished, 1);
    const Qd__Error *error = c->reply->news->finished[0]->error;
    return error ? fail(&err, error->status, "%s", error->message) : QUARKD_OK;
}

static int32_t dims[] = {2, 2, 2, 2};

/* A solve from a point, on a unit field, into a resident spinor. */
static Qd__Solve *make_solve(bare_client *c)
{
    static Qd__GenerateGauge generate = QD__GENERATE_GAUGE__INIT;
    static Qd__CreateSpinor create = QD__CREATE_SPINOR__INIT;
    static Qd__Action action = QD__ACTION__INIT;
    static Qd__System system = QD__SYSTEM__INIT;
    static Qd__Point point = QD__POINT__INIT;
    static Qd__Operand source = QD__OPERAND__INIT, solution = QD__OPERAND__INIT;
    static Qd__Solve solve = QD__SOLVE__INIT;
    static int32_t origin[4];
    generate.n_dims = create.n_dims = point.n_site = 4;
    generate.dims = create.dims = dims;
    point.site = origin;
    OK(run(c, QD__JOB__KIND_GENERATE_GAUGE, &generate));
    system.gauge = c->reply->news->finished[0]->handle;
    OK(run(c, QD__JOB__KIND_CREATE_SPINOR, &create));
    solution.handle = c->reply->news->finished[0]->handle;
    action.mass = 0.5;
    system.action = &action;
    source.point = &point;
    solve.system = &system;
    solve.source = &source;
    solve.solution = &solution;
    solve.tolerance = 1e-8;
    return &solve;
}

static void unknown_versions_and_sessions_are_refused(void **state)
{
    bare_client c = open_client();
    Qd__Empty empty = QD__EMPTY__INIT;
    FAILS(hello(&c, 2, 3), QUARKD_INVALID, "this daemon speaks 1");
    OK(call(&c, QD__REQUEST__BODY_PING, &empty));
    FAILS(call(&c, QD__REQUEST__BODY__NOT_SET, NULL), QUARKD_INVALID, "kind of request");
    FAILS(send_bytes(&c, "\xff\xff\xff", 3), QUARKD_INVALID, "not a quarkd request");
    c.id[15] ^= 1;
    FAILS(call(&c, QD__REQUEST__BODY_PING, &empty), QUARKD_NOT_FOUND, "session");
    close_client(&c);
}

static void handles_belong_to_their_session_and_kind(void **state)
{
    bare_client c = open_client(), other = open_client();
    Qd__Solve *solve = make_solve(&c);
    OK(run(&c, QD__JOB__KIND_SOLVE, solve));
    FAILS(run(&other, QD__JOB__KIND_SOLVE, solve), QUARKD_NOT_FOUND, "does not hold");
    Qd__Release release = QD__RELEASE__INIT;
    release.handle = solve->solution->handle;
    solve->solution->handle = solve->system->gauge;
    FAILS(run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "wrong kind");
    solve->solution->handle = release.handle;
    OK(call(&c, QD__REQUEST__BODY_RELEASE, &release));
    FAILS(call(&c, QD__REQUEST__BODY_RELEASE, &release), QUARKD_NOT_FOUND, "no handle");
    FAILS(run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_NOT_FOUND, "solution");
    qd__reply__free_unpacked(other.reply, NULL);
    nng_close(other.socket);
    close_client(&c);
}

static void buffer_needs_the_side_socket_and_a_possible_size(void **state)
{
    bare_client c = open_client();
    static Qd__CreateBuffer create = QD__CREATE_BUFFER__INIT;
    create.bytes = 4096;
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &create), QUARKD_INVALID, "side socket");
    create.bytes = UINT64_MAX;
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &create), QUARKD_NO_MEMORY, "shared memory");
    close_client(&c);
}

static void every_damaged_or_truncated_solve_is_answered(void **state)
{
    bare_client c = open_client();
    Qd__Solve *solve = make_solve(&c);
    uint8_t whole[1024], damaged[1024];
    const size_t size = pack(&c, QD__REQUEST__BODY_SUBMIT, one_job(QD__JOB__KIND_SOLVE, solve), whole);
    for (size_t length = 0; length < size; length++)
        assert_int_not_equal(send_bytes(&c, whole, length), QUARKD_OK);
    int accepted = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        memcpy(damaged, whole, size);
        damaged[bit / 8] ^= (uint8_t)(1 << bit % 8);
        accepted += send_bytes(&c, damaged, size) == QUARKD_OK;
    }
    assert_in_range(accepted, 1, 4 * size);
    close_client(&c);
    c = open_client();
    OK(run(&c, QD__JOB__KIND_SOLVE, make_solve(&c)));
    close_client(&c);
}

/* The daemon would die of SIGBUS if a buffer could shrink under it. */
static void offered_buffer_must_be_sealed_and_large_enough(void **state)
{
    bare_client c = open_client();
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.100s" SIDE_SOCKET_SUFFIX, shared.address + strlen("ipc://"));
    const int side = socket(AF_UNIX, SOCK_SEQPACKET, 0), memory = memfd_create("test", MFD_ALLOW_SEALING);
    REQUIRE(side >= 0 && connect(side, (struct sockaddr *)&address, sizeof address) == 0 &&
                send(side, c.id, sizeof c.id, 0) == sizeof c.id && recv(side, &(char){0}, 1, 0) == 1 &&
                ftruncate(memory, 8192) == 0,
            "cannot attach");
    static Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = 8192;
    m.offered = true;
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "no descriptor");
    assert_true(send_descriptor(side, memory));
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "sealed");
    assert_true(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && send_descriptor(side, memory));
    m.bytes = 8193;
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "at least 8193 bytes");
    assert_true(send_descriptor(side, side));
    FAILS(run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "memfd");

    const uint64_t before = counter(shared.session, "shared_bytes");
    assert_true(send_descriptor(side, memory));
    m.bytes = 8192;
    OK(run(&c, QD__JOB__KIND_CREATE_BUFFER, &m));
    assert_int_equal(counter(shared.session, "shared_bytes"), before + 8192);
    close(memory);
    close(side);
    close_client(&c);
    await_counter(shared.session, "shared_bytes", before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offered_buffer_must_be_sealed_and_large_enough),
        cmocka_unit_test(unknown_versions_and_sessions_are_refused),
        cmocka_unit_test(handles_belong_to_their_session_and_kind),
        cmocka_unit_test(buffer_needs_the_side_socket_and_a_possible_size),
        cmocka_unit_test(every_damaged_or_truncated_solve_is_answered),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
