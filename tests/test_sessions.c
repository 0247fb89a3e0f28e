/* What an idle user can hold, and how sessions are listed, ended and refused. */
#include "support/users.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int small[4] = {4, 4, 4, 4};

static void take_all(quarkd_session *s)
{
    quarkd_spinor *v;
    for (int side = 16; side >= 2; side /= 2) {
        const int dims[4] = {side, side, 4, 4};
        while (quarkd_spinor_resident(s, dims, &v, &err) == QUARKD_OK)
            continue;
        assert_int_equal(err.status, QUARKD_NO_MEMORY);
    }
    while (quarkd_spinor_shared(s, (int[]){16, 16, 4, 4}, &v, &err) == QUARKD_OK)
        continue;
    assert_int_equal(err.status, QUARKD_NO_MEMORY);
}

#define LITTLE_MEMORY "--device-memory 16 --spill-memory 8 --shared-memory 16 --memory-patience 0"

static void one_user_gets_all_the_memory_only_of_a_daemon_that_is_not_shared(void **state)
{
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS LITTLE_MEMORY);
    quarkd_session *alice = connect_as(&d, ALICE), *bob = connect_as(&d, BOB);
    take_all(alice);
    check_service(bob);
    quarkd_disconnect(alice);
    quarkd_disconnect(bob);
    daemon_stop(&d);

    d = ranks_start(1, LITTLE_MEMORY);
    take_all(d.session);
    assert_true(counter(d.session, "device_bytes_used") > 15 << 20 && counter(d.session, "shared_bytes") > 12 << 20);
    daemon_stop(&d);
}

static quarkd_session_row session_of(quarkd_session *viewer, const char *user, size_t visible)
{
    quarkd_survey *v;
    quarkd_session_row row = {0};
    OK(quarkd_survey_get(viewer, &v, &err));
    assert_int_equal(v->session_count, visible);
    for (size_t i = 0; i < v->session_count; i++)
        row = strcmp(v->sessions[i]->user, user) == 0 ? *v->sessions[i] : row;
    quarkd_survey_free(v);
    return row;
}

static void an_administrator_sees_a_session_and_ends_it(void **state)
{
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--user-sessions 1");
    problem p = slow_problem(connect_as(&d, ALICE));
    quarkd_session *bob = connect_as(&d, BOB);
    quarkd_spinor *v;
    const quarkd_session_row before = session_of(p.session, "61001", 1);
    OK(quarkd_spinor_resident(p.session, small, &v, &err));
    quarkd_job *job = submit_slow_solve(&p, p.out);
    const quarkd_session_row row = session_of(d.session, "61001", 3);
    assert_true(row.pid == getpid() && row.jobs == 1 &&
                row.shared_bytes >= 3 * spinor_numbers(&p.lattice) * sizeof *p.b);
    assert_int_equal(row.field_bytes - before.field_bytes, 192 * count_sites(small));
    assert_int_equal(quarkctl_as(&d, CAROL, "61100,61101", "sessions"), 0);
    CONTAINS(shell_output, "61001");

    const uint64_t shared_before = counter(d.session, "shared_bytes");
    FAILS(quarkd_cancel_session(bob, row.number, &err), QUARKD_NOT_FOUND, "of yours");
    PASSES("./quarkctl cancel --session %d --server %s", (int)row.number, d.address);
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_DENIED, "an administrator has ended this session");
    FAILS(quarkd_spinor_resident(p.session, small, &v, &err), QUARKD_DENIED, "an administrator has ended this session");
    await_counter(d.session, "spinors", 0);
    await_counter(d.session, "shared_bytes", shared_before - row.shared_bytes);
    FAILS(quarkd_cancel_session(d.session, row.number, &err), QUARKD_NOT_FOUND, "there is no session");

    quarkd_session *again = connect_as(&d, ALICE);
    check_service(again);
    problem_destroy(&p);
    quarkd_disconnect(p.session);
    quarkd_disconnect(again);
    quarkd_disconnect(bob);
    await_counter(d.session, "sessions", 1);
    daemon_stop(&d);
}

static void cancelling_needs_a_user_who_exists(void **state)
{
    test_daemon d = ranks_start(1, "--quiet");
    int count = -1;
    FAILS(quarkd_cancel_user(d.session, "no such name", &count, &err), QUARKD_NOT_FOUND, "there is no user");
    FAILS(quarkd_cancel_user(d.session, "61999", &count, &err), QUARKD_NOT_FOUND, "there is no user");
    OK(quarkd_cancel_user(d.session, "nobody", &count, &err));
    assert_int_equal(count, 0);
    problem p = slow_problem(d.session);
    submit_slow_solve(&p, p.out);
    PASSES("quarkctl cancel --user $(id -u) --server %s", d.address);
    CONTAINS(shell_output, "cancelled 1 job");
    problem_destroy(&p);
    daemon_stop(&d);
}

static void at_the_limit_a_user_still_lists_and_cancels_and_root_drains(void **state)
{
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--user-sessions 1");
    problem p = slow_problem(connect_as(&d, ALICE));
    quarkd_job *job = submit_slow_solve(&p, p.out);
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "jobs"), 0);
    CONTAINS(shell_output, "running");
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "cancel --user 61001"), 0);
    FAILS(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");

    quarkd_connection how = QUARKD_CONNECTION_INIT;
    quarkd_session *spare[9];
    quarkd_spinor *v;
    how.address = d.address;
    FAILS(quarkd_connect_with(&how, spare, &err), QUARKD_BUSY, "your limit of 1 sessions");
    how.purpose = QUARKD_FOR_INSPECTION;
    EACH (i, 8)
        OK(quarkd_connect_with(&how, &spare[i], &err));
    FAILS(quarkd_connect_with(&how, &spare[8], &err), QUARKD_BUSY, "your limit of 1 sessions");
    FAILS(quarkd_spinor_resident(spare[0], small, &v, &err), QUARKD_BUSY, "may only inspect");
    EACH (i, 8)
        quarkd_disconnect(spare[i]);
    PASSES("./quarkctl drain --server %s", d.address);
    assert_int_equal(daemon_wait(&d), 0);
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);
}

static void a_stopped_daemon_is_named_as_the_cause(void **state)
{
    test_daemon d = ranks_start(1, "--quiet");
    const pid_t pid = pid_of_rank(&d, 0);
    quarkd_session *s;
    PASSES("kill -STOP %d; until grep -q '^State:.T' /proc/%d/status; do sleep 0.01; done", (int)pid, (int)pid);
    const quarkd_status status = quarkd_connect(d.address, &s, &err);
    kill(pid, SIGCONT);
    FAILS(status, QUARKD_UNAVAILABLE, "has been stopped by a signal; kill -CONT");
    check_service(d.session);
    daemon_stop(&d);
}

static void a_default_folder_of_another_user_is_named_as_the_cause(void **state)
{
    need_other_users();
    PASSES("mkdir -p taken/quarkd; chown 61001 taken/quarkd");
    assert_int_equal(shell("XDG_RUNTIME_DIR=$PWD/taken quarkd"), 1);
    CONTAINS(shell_errors, "taken/quarkd is not a folder of yours, but was made by user 61001");
    assert_int_equal(shell("XDG_RUNTIME_DIR=$PWD/taken QUARKD_SERVER=ipc://$PWD/taken/quarkd/socket quarkctl doctor"),
                     1);
    CONTAINS(shell_output, "taken/quarkd is not a folder of yours, but was made by user 61001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_user_gets_all_the_memory_only_of_a_daemon_that_is_not_shared),
        cmocka_unit_test(an_administrator_sees_a_session_and_ends_it),
        cmocka_unit_test(cancelling_needs_a_user_who_exists),
        cmocka_unit_test(at_the_limit_a_user_still_lists_and_cancels_and_root_drains),
        cmocka_unit_test(a_stopped_daemon_is_named_as_the_cause),
        cmocka_unit_test(a_default_folder_of_another_user_is_named_as_the_cause),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
