/* Clients over TCP and TLS, on this machine's loopback address. */
#include "support/harness.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define TOKEN "0123456789abcdef-first"

static char address[MAX_ADDRESS];

static void choose_address(const char *scheme)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(probe >= 0 && bind(probe, (struct sockaddr *)&any, sizeof any) == 0 &&
                getsockname(probe, (struct sockaddr *)&any, &(socklen_t){sizeof any}) == 0,
            "cannot find a free port");
    close(probe);
    snprintf(address, sizeof address, "%s://localhost:%d", scheme, ntohs(any.sin_port));
}

static void allow_token(const char *token)
{
    assert_int_equal(
        shell("echo \"users: {61001: {token-sha256: $(printf %s | sha256sum | cut -c1-64)}}\" >remote.yaml", token), 0);
}

static test_daemon start_secure(void)
{
    choose_address("tls+tcp");
    allow_token(TOKEN);
    assert_int_equal(
        shell(
            "for name in own other; do [ -e $name.pem ] || openssl req -x509 -newkey ec -pkeyopt "
            "ec_paramgen_curve:P-256 -nodes "
            "-subj /CN=localhost -days 2 -keyout $name.key -out $name.pem || exit; done; cat own.pem own.key >tls.pem"),
        0);
    return ranks_start(1, "--config remote.yaml --remote %s --tls-file tls.pem", address);
}

static quarkd_status try_to_connect(const char *to, const char *token, const char *ca_file, quarkd_session **s)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    how.address = to;
    how.token = token;
    how.ca_file = ca_file;
    how.reconnect_seconds = 60;
    return quarkd_connect_with(&how, s, &err);
}

/* The spinors take two chunks each, and the links five. */
static void solve_of_a_remote_client_is_right_and_survives_a_restart(void **state)
{
    test_daemon d = start_secure();
    quarkd_session *s;
    OK(try_to_connect(address, TOKEN, "own.pem", &s));
    problem p = slow_problem(s);
    const quarkd_action a = plain_action(QUARKD_WILSON, 1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    solve_and_check(&p, &a, &o);
    spinor_fill(&p.lattice, p.b, 8);
    solve_and_check(&p, &a, &o);

    /* The second job reads what the first leaves in the daemon, and not this process's stale copy. */
    quarkd_job *solving;
    memset(p.x, 0, spinor_numbers(&p.lattice) * sizeof *p.x);
    OK(quarkd_solve_submit(p.gauge, &a, &o, p.in, p.out, &solving, &err));
    OK(quarkd_apply(p.gauge, &a, NULL, p.out, p.other, NULL, &err));
    collect_and_check(solving, &p, &a, p.x);
    AT_MOST(cabs(p.y[5] - p.b[5]), 1e-7);

    quarkd_job *blocker = submit_slow_solve(&p, p.other), *job;
    o.priority = -1;
    memset(p.x, 0xff, spinor_numbers(&p.lattice) * sizeof *p.x);
    OK(quarkd_solve_submit(p.gauge, &a, &o, p.in, p.out, &job, &err));
    daemon_kill(&d);
    daemon_start_again(&d);
    quarkd_job_destroy(blocker);
    collect_and_check(job, &p, &a, p.x);

    lattice back = lattice_random(p.lattice.dims, 0, 0);
    OK(quarkd_gauge_download(p.gauge, (double *)back.links, &err));
    assert_memory_equal(back.links, p.lattice.links, back.sites * sizeof *back.links);
    quarkd_survey *v;
    OK(quarkd_survey_get(s, &v, &err));
    assert_true(!v->administrator && v->field_count == 1 && strcmp(v->fields[0]->owner, "61001") == 0);
    FAILS(quarkd_drain(s, &err), QUARKD_DENIED, "administrator");
    quarkd_survey_free(v);
    lattice_free(&back);
    problem_destroy(&p);
    quarkd_disconnect(s);
    daemon_stop(&d);
}

static void both_ends_are_checked(void **state)
{
    test_daemon d = start_secure();
    quarkd_session *s;
    char by_number[MAX_ADDRESS];
    FAILS(try_to_connect(address, "", "own.pem", &s), QUARKD_DENIED, "needs a token");
    FAILS(try_to_connect(address, TOKEN "x", "own.pem", &s), QUARKD_DENIED, "does not know this token");
    FAILS(try_to_connect(address, TOKEN, "other.pem", &s), QUARKD_DENIED, "not trusted");
    FAILS(try_to_connect(address, TOKEN, "absent.pem", &s), QUARKD_INVALID, "absent.pem");
    snprintf(by_number, sizeof by_number, "tls+tcp://127.0.0.1%s", strrchr(address, ':'));
    FAILS(try_to_connect(by_number, TOKEN, "own.pem", &s), QUARKD_DENIED, "not trusted for that host");
    assert_int_equal(shell("printf '\\357\\273\\277" TOKEN
                           "\\r\\n' >token; QUARKD_TOKEN_FILE=token QUARKD_CA_FILE=own.pem "
                           "QUARKD_SERVER=%s quarkctl usage",
                           address),
                     0);
    CONTAINS(shell_output, "61001");
    assert_false(daemon_has_said(&d, TOKEN));

    OK(try_to_connect(address, TOKEN, "own.pem", &s));
    allow_token("0123456789abcdef-second");
    kill(d.pid, SIGHUP);
    await_log(&d, "reloaded");
    FAILS(quarkd_ping(s, &err), QUARKD_UNAVAILABLE, "does not know this token");
    quarkd_disconnect(s);
    daemon_stop(&d);
}

static void plain_tcp_is_for_loopback_and_off_by_default(void **state)
{
    choose_address("tcp");
    test_daemon d = ranks_start(1, "--remote %s", address), closed = ranks_start(1, "--quiet");
    quarkd_session *s;
    OK(try_to_connect(address, "", NULL, &s));
    check_service(s);
    assert_int_equal(shell("quarkctl usage --server %s", address), 0);
    CONTAINS(shell_output, "anonymous");
    quarkd_disconnect(s);
    static const char listeners[] =
        "ls -l /proc/%d/fd | grep -o 'socket:.[0-9]*' | cut -d[ -f2 | grep -cwFf - /proc/net/tcp";
    assert_int_equal(shell(listeners, d.pid), 0);
    assert_int_equal(shell(listeners, closed.pid), 1);

    /* Neither end opens a socket for these. */
    assert_int_equal(shell("quarkd --check --remote tcp://0.0.0.0:7470"), 2);
    CONTAINS(shell_errors, "loopback only");
    FAILS(check_remote_address("tcp://127.0.0.1.invalid:7470", &err), QUARKD_INVALID, "loopback only");
    FAILS(check_remote_address("tcp://:7470", &err), QUARKD_INVALID, "loopback only");
    OK(check_remote_address("tcp://[::1]:7470", &err));
    assert_int_equal(shell("quarkd --check --remote tls+tcp://localhost:7470"), 2);
    CONTAINS(shell_errors, "--tls-file");
    daemon_stop(&d);
    daemon_stop(&closed);
}

static struct sockaddr_un local_door(const test_daemon *d)
{
    struct sockaddr_un path = {AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%.100s", d->address + strlen("ipc://"));
    return path;
}

static struct sockaddr_in remote_door(void)
{
    const uint16_t port = (uint16_t)strtol(strrchr(address, ':') + 1, NULL, 10);
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

static void hang_up_on(const void *where, socklen_t size)
{
    static const char *const greetings[] = {"", "\0SP", "\x16\x03\x01\x00\x02\x01", "GET / HTTP/1.0\r\n\r\n"};
    for (int i = 0; i < 64; i++) {
        const int peer = socket(((const struct sockaddr *)where)->sa_family, SOCK_STREAM, 0);
        REQUIRE(peer >= 0 && connect(peer, where, size) == 0, "cannot connect");
        send(peer, greetings[i % 4], i % 4 == 1 ? 3 : i % 4 == 2 ? 6 : strlen(greetings[i % 4]), MSG_NOSIGNAL);
        setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){i / 4 % 2}, sizeof(struct linger));
        close(peer);
    }
}

/* The daemon is stopped meanwhile, so each has gone by the time that it is greeted. */
static void client_that_dies_while_connecting_leaves_the_listeners_working(void **state)
{
    for (int secure = 0; secure < 2; secure++) {
        choose_address("tcp");
        test_daemon d = secure ? start_secure() : ranks_start(1, "--remote %s", address);
        const struct sockaddr_un local = local_door(&d);
        const struct sockaddr_in remote = remote_door();
        for (int stopped = 0; stopped < 2; stopped++) {
            kill(d.pid, stopped ? SIGSTOP : 0);
            hang_up_on(&local, sizeof local);
            hang_up_on(&remote, sizeof remote);
            kill(d.pid, SIGCONT);
            for (int i = 0; i < 4; i++) {
                quarkd_session *s;
                OK(try_to_connect(i % 2 ? address : d.address, secure ? TOKEN : "", "own.pem", &s));
                quarkd_disconnect(s);
                usleep(i == 1 ? 200000 : 0);
            }
        }
        daemon_stop(&d);
    }
}

/* Greets as an nng REQ socket does, and hangs up with requests unread and replies on their way. */
static void hang_up_while_busy(const void *where, socklen_t size)
{
    enum { REQUESTS = 64 };
    static const char greeting[8] = "\0SP\0\0\x30";
    /* A type that only IPC has, a length of 4, and a request's id. */
    static const uint8_t request[13] = {1, [8] = 4, 0x80, [12] = 1};
    const int family = ((const struct sockaddr *)where)->sa_family, peer = socket(family, SOCK_STREAM, 0);
    const size_t each = sizeof request - (family != AF_UNIX);
    uint8_t bytes[REQUESTS * sizeof request], answer[sizeof greeting + 1];
    for (int i = 0; i < REQUESTS; i++)
        memcpy(bytes + i * each, request + sizeof request - each, each);
    REQUIRE(peer >= 0 && connect(peer, where, size) == 0, "cannot connect");
    assert_int_equal(send(peer, greeting, sizeof greeting, MSG_NOSIGNAL), sizeof greeting);
    assert_int_equal(send(peer, bytes, REQUESTS * each, MSG_NOSIGNAL), REQUESTS * each);
    assert_int_equal(recv(peer, answer, sizeof answer, MSG_WAITALL), sizeof answer);
    close(peer);
}

static void client_that_dies_amid_requests_leaves_no_connection(void **state)
{
    choose_address("tcp");
    test_daemon d = ranks_start(1, "--quiet --remote %s", address);
    const struct sockaddr_un local = local_door(&d);
    const struct sockaddr_in remote = remote_door();
    const long before = count_descriptors(&d);
    for (int i = 1; i <= 500; i++) {
        hang_up_while_busy(&local, sizeof local);
        hang_up_while_busy(&remote, sizeof remote);
        if (i % 100 == 0)
            await_descriptors(&d, before);
    }
    check_service(d.session);
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solve_of_a_remote_client_is_right_and_survives_a_restart),
        cmocka_unit_test(both_ends_are_checked),
        cmocka_unit_test(plain_tcp_is_for_loopback_and_off_by_default),
        cmocka_unit_test(client_that_dies_while_connecting_leaves_the_listeners_working),
        cmocka_unit_test(client_that_dies_amid_requests_leaves_no_connection),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
