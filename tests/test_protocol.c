/* Requests that libquarkd would never send, from a bare nng socket. */
#include "support/bare_client.h"

#include <fcntl.h>
#include <nng/protocol/reqrep0/req.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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
    OK(bare_run(c, QD__JOB__KIND_GENERATE_GAUGE, &generate));
    system.gauge = c->reply->news->finished[0]->handle;
    OK(bare_run(c, QD__JOB__KIND_CREATE_SPINOR, &create));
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
    FAILS(bare_hello(&c, 2, 3), QUARKD_INVALID, "this daemon speaks 1");
    OK(bare_call(&c, QD__REQUEST__BODY_PING, &empty));
    FAILS(bare_call(&c, QD__REQUEST__BODY__NOT_SET, NULL), QUARKD_INVALID, "kind of request");
    FAILS(bare_send_bytes(&c, "\xff\xff\xff", 3), QUARKD_INVALID, "not a quarkd request");
    c.id[15] ^= 1;
    FAILS(bare_call(&c, QD__REQUEST__BODY_PING, &empty), QUARKD_NOT_FOUND, "session");
    close_client(&c);
}

static void handles_belong_to_their_session_and_kind(void **state)
{
    bare_client c = open_client(), other = open_client();
    Qd__Solve *solve = make_solve(&c);
    OK(bare_run(&c, QD__JOB__KIND_SOLVE, solve));
    FAILS(bare_run(&other, QD__JOB__KIND_SOLVE, solve), QUARKD_NOT_FOUND, "does not hold");
    Qd__Release release = QD__RELEASE__INIT;
    release.handle = solve->solution->handle;
    solve->solution->handle = solve->system->gauge;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "wrong kind");
    solve->solution->handle = release.handle;
    OK(bare_call(&c, QD__REQUEST__BODY_RELEASE, &release));
    FAILS(bare_call(&c, QD__REQUEST__BODY_RELEASE, &release), QUARKD_NOT_FOUND, "no handle");
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_NOT_FOUND, "solution");
    close_client(&other);
    close_client(&c);
}

/* The residual after two iterations tells one operator from another. */
static double residual_of(bare_client *c, Qd__Solve *solve)
{
    solve->max_iterations = 2;
    solve->truncated = true;
    solve->sloppy = QUARKD_DOUBLE;
    OK(bare_run(c, QD__JOB__KIND_SOLVE, solve));
    const double residual = c->reply->news->finished[0]->solve->residual;
    solve->max_iterations = solve->sloppy = 0;
    solve->truncated = false;
    return residual;
}

static void the_daemon_applies_the_rules_of_an_action(void **state)
{
    bare_client c = open_client();
    Qd__Solve *solve = make_solve(&c);
    Qd__Action *a = solve->system->action;
    const Qd__Action wilson = *a;
    Qd__GenerateGauge rough = QD__GENERATE_GAUGE__INIT;
    rough.from = solve->system->gauge;
    rough.beta = 5;
    rough.sweeps = 3;
    OK(bare_run(&c, QD__JOB__KIND_GENERATE_GAUGE, &rough));
    solve->system->gauge = c.reply->news->finished[0]->handle;

    a->kind = QUARKD_CLOVER;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "the clover action needs csw");
    a->csw = 1;
    const double by_default = residual_of(&c, solve);
    a->zero_couplings = QUARKD_CSW_T;
    assert_true(fabs(residual_of(&c, solve) / by_default - 1) > 1e-3);
    a->csw_t = a->csw;
    AT_MOST(fabs(residual_of(&c, solve) / by_default - 1), 1e-12);

    *a = wilson;
    a->kind = QUARKD_TWISTED_MASS;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "needs mu");
    a->kind = QUARKD_MOBIUS;
    a->ls = 4;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "needs m5");
    a->m5 = -1.8;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "needs b5");
    a->kind = QUARKD_DOMAIN_WALL;
    FAILS(bare_run(&c, QD__JOB__KIND_SOLVE, solve), QUARKD_INVALID, "positive sign");
    *a = wilson;
    close_client(&c);
}

static void buffer_needs_the_side_socket_and_a_possible_size(void **state)
{
    bare_client c = open_client();
    static Qd__CreateBuffer create = QD__CREATE_BUFFER__INIT;
    create.bytes = 4096;
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &create), QUARKD_INVALID, "side socket");
    create.bytes = UINT64_MAX;
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &create), QUARKD_NO_MEMORY, "shared memory");
    close_client(&c);
}

static void every_damaged_or_truncated_solve_is_answered(void **state)
{
    bare_client c = open_client();
    Qd__Solve *solve = make_solve(&c);
    uint8_t whole[1024], damaged[1024];
    const size_t size = bare_pack(&c, QD__REQUEST__BODY_SUBMIT, one_job(QD__JOB__KIND_SOLVE, solve), whole);
    for (size_t length = 0; length < size; length++)
        assert_int_not_equal(bare_send_bytes(&c, whole, length), QUARKD_OK);
    int accepted = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        memcpy(damaged, whole, size);
        damaged[bit / 8] ^= (uint8_t)(1 << bit % 8);
        accepted += bare_send_bytes(&c, damaged, size) == QUARKD_OK;
    }
    assert_in_range(accepted, 1, 4 * size);
    close_client(&c);
    c = open_client();
    OK(bare_run(&c, QD__JOB__KIND_SOLVE, make_solve(&c)));
    close_client(&c);
}

/* The daemon would die of SIGBUS if a buffer could shrink under it. */
static void offered_buffer_must_be_sealed_and_large_enough(void **state)
{
    bare_client c = open_client();
    attach_side(&c);
    const int side = c.side, memory = memfd_create("test", MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(memory, 8192), 0);
    static Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = 8192;
    m.offered = true;
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "no descriptor");
    assert_true(send_descriptor(side, memory));
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "sealed");
    assert_true(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && send_descriptor(side, memory));
    m.bytes = 8193;
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "at least 8193 bytes");
    assert_true(send_descriptor(side, side));
    FAILS(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m), QUARKD_INVALID, "memfd");

    const uint64_t before = counter(shared.session, "shared_bytes");
    assert_true(send_descriptor(side, memory));
    m.bytes = 8192;
    OK(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m));
    assert_int_equal(counter(shared.session, "shared_bytes"), before + 8192);
    close(memory);
    close_client(&c);
    await_counter(shared.session, "shared_bytes", before);
}

/* The client may still write to it, so the same user's next session must not get it. */
static void buffer_of_a_client_that_lives_on_is_not_used_again(void **state)
{
    static Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    bare_client c = open_client();
    attach_side(&c);
    await_counter(shared.session, "sessions", 2);
    const uint64_t before = counter(shared.session, "shared_bytes");
    m.bytes = 12288;
    OK(bare_run(&c, QD__JOB__KIND_CREATE_BUFFER, &m));
    nng_close(c.socket);
    assert_int_equal(poll(&(struct pollfd){c.side}, 1, 60000), 1);
    await_counter(shared.session, "shared_bytes", before);
    close_client(&c);
}

static void oversized_message_costs_its_sender_the_session(void **state)
{
    static uint8_t huge[MAX_MESSAGE_BYTES + 1];
    bare_client c = open_client();
    nng_msg *answer;
    assert_int_equal(nng_socket_set_ms(c.socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE), 0);
    /* nng does not report a connection that is lost while it still sends. */
    assert_int_equal(nng_socket_set_ms(c.socket, NNG_OPT_RECVTIMEO, 5000), 0);
    assert_int_equal(nng_send(c.socket, huge, sizeof huge, 0), 0);
    assert_int_not_equal(nng_recvmsg(c.socket, &answer, 0), 0);
    await_counter(shared.session, "sessions", 1);
    /* nng dials again by itself, and would leak a connection that was half made when the socket closed. */
    OK(bare_hello(&c, 1, 1));
    close_client(&c);
    check_service(shared.session);
}

/* Each nng socket here holds one connection. */
static void connections_without_a_session_are_limited(void **state)
{
    enum { STRANGERS = 300 };
    test_daemon d = ranks_start(1, "--quiet");
    const long before = count_descriptors(&d);
    nng_socket sockets[STRANGERS];
    for (int i = 0; i < STRANGERS; i++) {
        assert_int_equal(nng_req0_open(&sockets[i]), 0);
        assert_int_equal(nng_socket_set_ms(sockets[i], NNG_OPT_RECONNMINT, 1000000), 0);
        nng_dial(sockets[i], d.address, NULL, 0);
    }
    await_descriptors(&d, before + 256);
    check_service(d.session);
    for (int i = 0; i < STRANGERS; i++)
        nng_close(sockets[i]);
    daemon_stop(&d);
}

static void session_ends_with_its_process_though_a_forked_child_holds_the_sockets(void **state)
{
    bare_client c = open_client();
    int lifeline[2], status;
    await_counter(shared.session, "sessions", 2);
    assert_int_equal(pipe(lifeline), 0);
    const pid_t client = fork();
    if (!client) {
        close(lifeline[1]);
        attach_side(&c);
        _exit(!fork() && read(lifeline[0], &(char){0}, 1) != 0);
    }
    assert_true(waitpid(client, &status, 0) == client && status == 0);
    await_counter(shared.session, "sessions", 1);
    close(lifeline[0]);
    close(lifeline[1]);
    close_client(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_versions_and_sessions_are_refused),
        cmocka_unit_test(handles_belong_to_their_session_and_kind),
        cmocka_unit_test(the_daemon_applies_the_rules_of_an_action),
        cmocka_unit_test(buffer_needs_the_side_socket_and_a_possible_size),
        cmocka_unit_test(every_damaged_or_truncated_solve_is_answered),
        cmocka_unit_test(offered_buffer_must_be_sealed_and_large_enough),
        cmocka_unit_test(buffer_of_a_client_that_lives_on_is_not_used_again),
        cmocka_unit_test(oversized_message_costs_its_sender_the_session),
        cmocka_unit_test(connections_without_a_session_are_limited),
        cmocka_unit_test(session_ends_with_its_process_though_a_forked_child_holds_the_sockets),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
