/* What an administrator works with: the configuration file, systemd, the log, and quarkctl's views. */
#include "faults/masses.h"
#include "support/harness.h"

#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int check_config(const char *before, const char *text)
{
    write_file("test.yaml", text, strlen(text));
    return shell("%s quarkd --config test.yaml --check | tr -s ' '; %s quarkd --config test.yaml --check >/dev/null",
                 before, before);
}

static void flag_comes_before_environment_before_file(void **state)
{
    static const char text[] =
        "users:\n  61001: {user-jobs: 7, user-shared-memory: 2GiB}\n  nobody-of-this-name: {weight: 9}\n"
        "weight: 2\nuser-sessions: 5\nuser-jobs: 6\nuser-device-memory: 50%\ntuning: off\ngeom: [1, 1, 1, 1]\n";
    assert_int_equal(check_config("QUARKD_USER_SESSIONS=4", text), 0);
    CONTAINS(shell_output, "(default) 2 50% 100% 100% 4 6 5000 no\n61001 2 50% 2048MiB 100% 4 7 5000 no\n");
    CONTAINS(shell_errors, "no user \"nobody-of-this-name\"");
    assert_int_equal(
        shell("QUARKD_USER_SESSIONS=4 QUARKD_CONFIG=test.yaml quarkd --check --user-sessions 3 | tr -s ' '"), 0);
    CONTAINS(shell_output, "100% 3 6 5000");
    assert_int_equal(check_config("", "\xef\xbb\xbf# nothing\r\n---\r\nweight: 3\r\nusers:\r\n"), 0);
    CONTAINS(shell_output, "(default) 3 ");
    assert_int_equal(check_config("", ""), 0);
}

static void mistakes_in_the_file_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"weight: 1\nwieght: 2\n", "line 2: there is no key \"wieght\""},
        {"weight: 1\n\nweight: 2\n", "line 3: weight is given twice"},
        {"weight: 1,5\n", "line 1: weight is \"1,5\""},
        {"weight: .nan\n", "from 0.01 to 100"},
        {"device-memory: 1.5GiB\n", "whole number of MiB"},
        {"user-device-memory: 0%\n", "such as 50%"},
        {"socket-group:\n", "socket-group needs one plain value"},
        {"socket-group: no-such-group\n", "a group that exists"},
        {"private: 1\n", "no key \"private\""},
        {"- weight\n", "key: value"},
        {"weight: [1\n", "not YAML"},
        {"weight: 1\n---\nweight: 2\n", "second document"},
        {"users:\n  5:\n    backend: cpu\n", "line 3: backend cannot differ between users"},
        {"users:\n  root: {}\n  0: {}\n", "line 3: the user 0 has an entry already"},
        {"token-sha256: 12\n", "belongs under a user"},
        {"users: {5: {token-sha256: 12}}\n", "64 hexadecimal digits"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        assert_int_equal(check_config("", cases[i][0]), 2);
        CONTAINS(shell_errors, cases[i][1]);
    }
    assert_int_equal(shell("quarkd --config absent.yaml"), 2);
    CONTAINS(shell_errors, "cannot read absent.yaml");
}

/* The programs and the groups are not installed, so the copies name the built ones and numbers. */
static void shipped_units_and_configuration_are_valid(void **state)
{
    SKIP_UNLESS(shell("command -v systemd-analyze") == 0);
    assert_int_equal(
        shell("mkdir units root root/etc; for unit in $SOURCE/systemd/*.service; do "
              "sed \"s|/usr/bin/quark|$(dirname $(command -v quarkd))/quark|\" $unit >units/${unit##*/}; done; "
              "systemd-analyze verify units/quarkd.service units/quarkd@0.service units/quarkd-mpi.service"),
        0);
    assert_null(strstr(shell_errors, "quarkd"));
    assert_int_equal(shell("systemd-sysusers --dry-run --root root $SOURCE/systemd/quarkd.sysusers"), 0);
    CONTAINS(shell_errors, "quarkd-admins");
    assert_int_equal(shell("sed -E 's/: quarkd-.*/: 0/; s/^# ([a-z-]+: )/\\1/' $SOURCE/systemd/quarkd.yaml >all.yaml; "
                           "quarkd --config all.yaml --check"),
                     0);
    CONTAINS(shell_output, "75%");
}

static void expect_message(int listener, const char *wanted)
{
    char text[64] = "";
    while (strcmp(text, wanted) != 0) {
        const ssize_t size = recv(listener, text, sizeof text - 1, 0);
        REQUIRE(size > 0, "%s has not come", wanted);
        text[size] = 0;
    }
}

static int listen_as_systemd(void)
{
    unlink("notify");
    struct sockaddr_un address = {AF_UNIX, "notify"};
    const int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    REQUIRE(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){60}, sizeof(struct timeval)) == 0,
            "cannot listen");
    return listener;
}

#define UNDER_SYSTEMD "NOTIFY_SOCKET=$PWD/notify WATCHDOG_USEC=200000"

static void systemd_hears_of_readiness_life_and_stopping(void **state)
{
    const int listener = listen_as_systemd();
    test_daemon d = ranks_start_under("env " UNDER_SYSTEMD, 1, "--drain-timeout 0");
    expect_message(listener, "READY=1");
    expect_message(listener, "WATCHDOG=1");
    problem p = slow_problem(d.session);
    submit_slow_solve(&p, p.out);
    for (int i = 0; i < 3; i++)
        expect_message(listener, "WATCHDOG=1");
    kill(d.pid, SIGTERM);
    expect_message(listener, "STOPPING=1");
    lattice_free(&p.lattice);
    assert_int_equal(daemon_wait(&d), 0);
    close(listener);
}

static void watchdog_goes_unfed_once_the_engine_is_stuck(void **state)
{
    const int listener = listen_as_systemd();
    test_daemon d = faulty_daemon_start(UNDER_SYSTEMD);
    problem p = problem_create(d.session, lattice_random((int[]){2, 2, 2, 2}, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, WEDGING_MASS);
    quarkd_job *job;
    expect_message(listener, "WATCHDOG=1");
    OK(quarkd_solve_submit(p.gauge, &a, NULL, p.in, p.out, &job, &err));
    for (int fed = 0; poll(&(struct pollfd){listener, POLLIN}, 1, 500) == 1; fed++) {
        expect_message(listener, "WATCHDOG=1");
        assert_true(fed < 1000);
    }
    OK(quarkd_ping(d.session, &err));
    daemon_kill(&d);
    lattice_free(&p.lattice);
    quarkd_disconnect(d.session);
    close(listener);
}

static void journal_gets_one_line_with_a_priority_for_each_event(void **state)
{
    assert_int_equal(
        shell("touch journal; JOURNAL_STREAM=$(stat -c %%d:%%i journal) quarkd --verbose --server ipc://$PWD/j "
              "2>>journal & "
              "quarkctl status --server ipc://$PWD/j >/dev/null && until grep -q ended journal; do sleep 0.01; done; "
              "kill $!; wait; cat journal; ! grep -v '^<[456]>' journal"),
        0);
    CONTAINS(shell_output, "<5>version");
    CONTAINS(shell_output, "has begun a session from process");
    CONTAINS(shell_output, "<5>stopping on SIGTERM\n");
}

static json_t *view(const char *command, const char *key, json_t **whole)
{
    assert_int_equal(shell("quarkctl %s --json --server %s", command, shared.address), 0);
    *whole = json_loads(shell_output, 0, NULL);
    REQUIRE(json_array_size(json_object_get(*whole, key)) == 1, "%s", shell_output);
    return json_array_get(json_object_get(*whole, key), 0);
}

static void quarkctl_shows_and_cancels_a_job(void **state)
{
    problem p = slow_problem(shared.session);
    quarkd_job *job = submit_slow_solve(&p, p.out);
    json_t *whole, *row = view("jobs", "jobs", &whole);
    const json_int_t listed = json_integer_value(json_object_get(row, "job"));
    assert_string_equal(json_string_value(json_object_get(row, "action")), "wilson");
    assert_true(json_integer_value(json_object_get(row, "iterations")) > 0);
    json_decref(whole);
    assert_int_equal(json_integer_value(json_object_get(view("usage", "users", &whole), "shared_bytes")),
                     counter(p.session, "shared_bytes"));
    json_decref(whole);
    assert_true(json_number_value(json_object_get(view("top --interval 0.2", "users", &whole), "share")) > 0);
    json_decref(whole);
    assert_int_equal(
        shell("quarkctl top --frames 2 --interval 0.01 --server %s | grep -c 'running *solve *wilson *8x8x8x8'",
              shared.address),
        0);
    assert_string_equal(shell_output, "2\n");

    assert_int_equal(shell("quarkctl cancel 1x --server %s", shared.address), 2);
    assert_int_equal(shell("quarkctl cancel %lld --server %s", listed + 1000, shared.address), 1);
    assert_int_equal(shell("quarkctl cancel %lld --server %s", listed, shared.address), 0);
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    quarkd_job_destroy(job);
    problem_destroy(&p);
}

static void published_field_gives_what_its_file_does(void **state)
{
    setenv("QUARKD_SERVER", shared.address, true);
    assert_int_equal(
        shell(
            "quarkctl gauge generate --dims 4 --beta 6 --therm 2 --out a.npy && quarkctl gauge publish a.npy --name "
            "b6.0 && "
            "for g in a.npy @b6.0; do quarkctl propagator --gauge $g --action wilson --mass 0.5 --source point:0,0,0,0 "
            "--priority 3 --deadline 1000 | grep -v solves | cut -c1-15 >from-$g; done; cmp from-a.npy from-@b6.0 && [ "
            "-s from-a.npy ] && "
            "quarkctl fields"),
        0);
    CONTAINS(shell_output, "b6.0                     published  4x4x4x4           144K  device");
    assert_int_equal(shell("quarkctl gauge remove b6.0 && ! quarkctl gauge remove b6.0"), 0);
    CONTAINS(shell_errors, "no gauge field named b6.0");
    unsetenv("QUARKD_SERVER");
}

static void metrics_are_prometheus_text(void **state)
{
    check_service(shared.session);
    assert_int_equal(shell("quarkctl metrics --server %s >metrics; cat metrics; "
                           "! grep -vE '^(# TYPE quarkd_[a-z_]+ "
                           "(gauge|counter)|quarkd_[a-z_]+(\\{([a-z]+=\"[^\"]*\",?)+\\})? [0-9.e+-]+)$' metrics "
                           "&& [ -z \"$(grep TYPE metrics | sort | uniq -d)\" ]",
                           shared.address),
                     0);
    CONTAINS(shell_output, "# TYPE quarkd_solves_total counter\n");
    CONTAINS(shell_output, "# TYPE quarkd_sessions gauge\nquarkd_sessions 2\n");
    CONTAINS(shell_output, "quarkd_user_device_seconds_total{user=\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flag_comes_before_environment_before_file),
        cmocka_unit_test(mistakes_in_the_file_are_named_with_their_line),
        cmocka_unit_test(shipped_units_and_configuration_are_valid),
        cmocka_unit_test(systemd_hears_of_readiness_life_and_stopping),
        cmocka_unit_test(watchdog_goes_unfed_once_the_engine_is_stuck),
        cmocka_unit_test(journal_gets_one_line_with_a_priority_for_each_event),
        cmocka_unit_test(quarkctl_shows_and_cancels_a_job),
        cmocka_unit_test(published_field_gives_what_its_file_does),
        cmocka_unit_test(metrics_are_prometheus_text),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
