/* Users with real uids of their own: what they can reach, and their limits. */
#include "support/users.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const int small[4] = {4, 4, 4, 4};

static void write_config(const char *text)
{
    write_file("quarkd.yaml", text, strlen(text));
}

static void only_the_socket_group_gets_in(void **state)
{
    need_other_users();
    umask(0);
    test_daemon d = daemon_start(FOR_MEMBERS), own = daemon_start("--quiet");
    umask(022);
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "status"), 0);
    assert_int_equal(quarkctl_as(&d, ALICE, "61101", "status"), 1);
    CONTAINS(shell_errors, "no permission");
    assert_int_equal(quarkctl_as(&own, ALICE, "61100", "status"), 1);
    shell("stat -c %%a %s.fd %s.fd", d.address + 6, own.address + 6);
    assert_string_equal(shell_output, "660\n600\n");
    daemon_stop(&d);
    daemon_stop(&own);
}

static void fields_are_private_until_they_are_published(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    quarkd_session *alice = connect_as(&d, ALICE), *bob = connect_as(&d, BOB);
    problem mine = problem_create(alice, lattice_random(small, 1, 1)),
            theirs = problem_create(bob, lattice_random(small, 1, 2));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_gauge *u;
    OK(quarkd_gauge_name(mine.gauge, "a.1", false, &err));
    FAILS(quarkd_gauge_open(bob, "61001/a.1", &u, &err), QUARKD_NOT_FOUND, "that you may use");
    FAILS(quarkd_gauge_open(bob, "a.1", &u, &err), QUARKD_NOT_FOUND, "61002 has no");
    FAILS(quarkd_gauge_remove(bob, "61001/a.1", &err), QUARKD_NOT_FOUND, "that you may use");
    FAILS(quarkd_gauge_name(mine.gauge, "two\nlines", true, &err), QUARKD_INVALID, "letters, digits");
    FAILS(quarkd_gauge_name(theirs.gauge, "61001/a.1", true, &err), QUARKD_INVALID, "letters, digits");
    assert_int_equal(quarkctl_as(&d, BOB, "61100", "fields"), 0);
    assert_null(strstr(shell_output, "61001"));

    OK(quarkd_gauge_name(mine.gauge, "a.1", true, &err));
    OK(quarkd_gauge_name(theirs.gauge, "a.1", true, &err));
    quarkd_disconnect(alice);
    FAILS(quarkd_gauge_remove(bob, "61001/a.1", &err), QUARKD_DENIED, "administrator");
    quarkd_gauge_destroy(theirs.gauge);
    lattice_free(&theirs.lattice);
    theirs.lattice = mine.lattice;
    OK(quarkd_gauge_open(bob, "61001/a.1", &theirs.gauge, &err));
    assert_memory_equal(quarkd_gauge_dims(theirs.gauge), small, sizeof small);
    OK(quarkd_gauge_remove(d.session, "61001/a.1", &err));
    FAILS(quarkd_gauge_open(bob, "61001/a.1", &u, &err), QUARKD_NOT_FOUND, "a.1");
    solve_and_check(&theirs, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT});
    problem_destroy(&theirs);
    quarkd_disconnect(bob);
    daemon_stop(&d);
}

static void a_space_is_paid_by_its_owner_and_shared_only_if_it_was_computed(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    quarkd_session *alice = connect_as(&d, ALICE), *bob = connect_as(&d, BOB);
    problem mine = problem_create(alice, lattice_random(small, 1, 1)),
            same = problem_create(bob, lattice_random(small, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_WILSON);
    quarkd_eigen how = QUARKD_EIGEN_INIT;
    quarkd_space *own, *found, *loaded;
    how.count = 16;
    OK(quarkd_space_compute(mine.gauge, &a, NULL, &how, &own, &err));
    OK(quarkd_space_save(mine.gauge, own, "space", &err));
    OK(quarkd_space_find(same.gauge, &a, NULL, &found, &err));
    assert_memory_equal(found->values, own->values, 16 * sizeof(double));
    FAILS(quarkd_space_drop(same.gauge, found, &err), QUARKD_DENIED, "another user's");
    quarkd_space_free(found);
    const uint64_t before = usage_of(d.session, ALICE).device_bytes;
    OK(quarkd_space_drop(mine.gauge, own, &err));
    assert_true(before - usage_of(d.session, ALICE).device_bytes >= sizeof(float[16][128][24]));

    OK(quarkd_space_load(mine.gauge, &a, NULL, "space", &loaded, &err));
    FAILS(quarkd_space_find(same.gauge, &a, NULL, &found, &err), QUARKD_NOT_FOUND, "no space");
    quarkd_space_free(own);
    quarkd_space_free(loaded);
    problem_destroy(&mine);
    problem_destroy(&same);
    quarkd_disconnect(alice);
    quarkd_disconnect(bob);
    daemon_stop(&d);
}

static void hashes_and_tokens_give_other_users_nothing(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    quarkd_session *alice = connect_as(&d, ALICE), *bob = connect_as(&d, BOB);
    problem mine = problem_create(alice, lattice_random(small, 1, 1)),
            same = problem_create(bob, lattice_random(small, 1, 1));
    assert_true(counter(bob, "gauge_cache_hits") == 0 && counter(bob, "gauge_uploads") == 2 &&
                counter(bob, "gauge_fields") == 1);
    quarkd_spinor *v;
    quarkd_token token;
    OK(quarkd_spinor_resident(alice, small, &v, &err));
    OK(quarkd_spinor_token(v, &token, &err));
    FAILS(quarkd_block_read(bob, &token, (int[4]){0}, small, (double *)same.x, &err), QUARKD_NOT_FOUND, "of this user");
    FAILS(quarkd_block_write(d.session, &token, (int[4]){0}, small, (double *)same.b, &err), QUARKD_NOT_FOUND,
          "of this user");
    problem_destroy(&mine);
    problem_destroy(&same);
    quarkd_disconnect(alice);
    quarkd_disconnect(bob);
    daemon_stop(&d);
}

static bool is_zero(const problem *p, const quarkd_spinor *v)
{
    return spinor_inner(&p->lattice, (number *)quarkd_spinor_data(v), (number *)quarkd_spinor_data(v)) == 0;
}

static void reused_memory_shows_nothing_of_its_past(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options on_even_sites = QUARKD_OPTIONS_INIT;
    on_even_sites.sites = QUARKD_EVEN_SITES;
    for (int round = 0; round < 4; round++) {
        problem p = problem_create(connect_as(&d, round < 2 ? ALICE : BOB), lattice_random(small, 1, 1));
        quarkd_spinor *fresh, *resident;
        const uint64_t created = counter(d.session, "buffers_created");
        OK(quarkd_spinor_shared(p.session, small, &fresh, &err));
        assert_true(is_zero(&p, fresh));
        assert_int_equal(counter(d.session, "buffers_created") - created, round % 2 == 0);
        OK(quarkd_spinor_resident(p.session, small, &resident, &err));
        OK(quarkd_spinor_copy(p.out, resident, &err));
        assert_true(is_zero(&p, p.out));

        solve_and_check(&p, &a, &on_even_sites);
        for (size_t i = 0; i < spinor_numbers(&p.lattice); i++) {
            int parity = 0;
            for (int mu = 0; mu < 4; mu++)
                parity ^= coordinate(&p.lattice, i / 12, mu) & 1;
            assert_true((p.x[i] == 0) == parity);
        }
        OK(quarkd_spinor_copy(resident, p.in, &err));
        OK(quarkd_spinor_copy(fresh, p.in, &err));
        lattice_free(&p.lattice);
        quarkd_disconnect(p.session);
        await_counter(d.session, "spinors", 0);
    }
    daemon_stop(&d);
}

static void only_an_administrator_sees_cancels_and_drains(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS);
    problem p = slow_problem(connect_as(&d, ALICE));
    quarkd_session *bob = connect_as(&d, BOB);
    quarkd_job *first = submit_slow_solve(&p, p.out), *second = submit_slow_solve(&p, p.other);
    quarkd_survey *own, *others;
    OK(quarkd_survey_get(p.session, &own, &err));
    OK(quarkd_survey_get(bob, &others, &err));
    assert_true(own->job_count == 2 && own->jobs[0]->running && own->jobs[0]->pid == getpid() && own->field_count == 1);
    assert_true(!others->administrator && !others->job_count && !others->field_count && others->user_count == 2);
    for (size_t i = 0; i < others->user_count; i++)
        assert_true(*others->users[i]->name ? strcmp(others->users[i]->name, "61002") == 0
                                            : others->users[i]->running == 2);

    int count;
    FAILS(quarkd_cancel_number(bob, own->jobs[0]->number, &err), QUARKD_NOT_FOUND, "of yours");
    FAILS(quarkd_cancel_user(bob, "61001", &count, &err), QUARKD_DENIED, "administrator");
    FAILS(quarkd_drain(bob, &err), QUARKD_DENIED, "administrator");
    static const char *const views[] = {"jobs", "usage", "fields", "metrics", "top --interval 0.01"};
    for (int i = 0; i < COUNT(views); i++) {
        assert_int_equal(quarkctl_as(&d, BOB, "61100", views[i]), 0);
        assert_true(!strstr(shell_output, "61001") && !strstr(shell_output, "8x8x8x8"));
        assert_int_equal(quarkctl_as(&d, CAROL, "61100,61101", views[i]), 0);
        CONTAINS(shell_output, "61001");
    }

    OK(quarkd_cancel_number(p.session, own->jobs[0]->number, &err));
    FAILS(quarkd_job_wait(first, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "cancelled");
    assert_int_equal(quarkctl_as(&d, CAROL, "61100,61101", "cancel --user 61001"), 0);
    CONTAINS(shell_output, "cancelled 1 job");
    FAILS(quarkd_job_wait(second, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "by an administrator");
    assert_int_equal(quarkctl_as(&d, CAROL, "61100,61101", "drain"), 0);
    assert_int_equal(daemon_wait(&d), 0);
    CONTAINS(shell_errors, "61003 has cancelled 1 of the jobs of 61001");
    quarkd_survey_free(own);
    quarkd_survey_free(others);
    lattice_free(&p.lattice);
    quarkd_disconnect(p.session);
    quarkd_disconnect(bob);
}

static void memory_limits_bind_one_user_alone(void **state)
{
    static const int dims[4] = {16, 16, 8, 8};
    need_other_users();
    test_daemon d = ranks_start(
        1, FOR_MEMBERS "--device-memory 16 --user-device-memory 25%% --user-spill-memory 4 --user-shared-memory 5");
    quarkd_session *users[] = {connect_as(&d, ALICE), connect_as(&d, BOB)};
    quarkd_spinor *v;
    for (int i = 0; i < COUNT(users); i++) {
        check_service(users[i]);
        FAILS(quarkd_spinor_resident(users[i], (int[]){16, 16, 16, 8}, &v, &err), QUARKD_NO_MEMORY,
              "your limit of 4.0 MiB");
        OK(quarkd_spinor_resident(users[i], dims, &v, &err));
        OK(quarkd_spinor_resident(users[i], dims, &v, &err));
        FAILS(quarkd_spinor_resident(users[i], dims, &v, &err), QUARKD_NO_MEMORY,
              "you use 3.0 of your limit of 4.0 MiB");
        OK(quarkd_spinor_shared(users[i], dims, &v, &err));
        FAILS(quarkd_spinor_shared(users[i], dims, &v, &err), QUARKD_NO_MEMORY, "your limit is 5.0 MiB");
    }
    assert_true(usage_of(d.session, ALICE).device_bytes == 3 << 20 &&
                usage_of(d.session, ALICE).spilled_bytes == 3 << 20);
    quarkd_disconnect(users[0]);
    quarkd_disconnect(users[1]);
    daemon_stop(&d);
}

/* The solve stalls in half precision, and its limit leaves no room for double. */
static void solve_that_outgrows_its_limit_ends_though_others_run(void **state)
{
    need_other_users();
    write_config("users: {61001: {user-device-memory: 3}}");
    test_daemon d = ranks_start(1, FOR_MEMBERS "--config quarkd.yaml");
    problem p = problem_create(connect_as(&d, ALICE), lattice_random((int[]){4, 4, 8, 8}, 1, 3)),
            q = slow_problem(d.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.5);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_result r = QUARKD_RESULT_INIT;
    submit_slow_solves(&q, o, 500, NULL);
    o.sloppy = QUARKD_HALF;
    o.tolerance = 1e-18;
    o.solver = QUARKD_GCR;
    FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, &r, &err), QUARKD_NO_MEMORY, "your limit of 3.0 MiB");
    assert_true(r.has_solution && counter(d.session, "jobs_queued") > 0);
    lattice_free(&p.lattice);
    lattice_free(&q.lattice);
    quarkd_disconnect(p.session);
    daemon_stop(&d);
}

static void new_kernels_are_rationed_and_known_ones_are_free(void **state)
{
    need_other_users();
    test_daemon d = daemon_start(FOR_MEMBERS "--user-kernels 2");
    problem p = problem_create(connect_as(&d, ALICE), lattice_random(small, 1, 1));
    problem q = problem_create(connect_as(&d, BOB), lattice_random(small, 1, 2));
    const quarkd_action first = plain_action(QUARKD_WILSON, 0.1), heavier = plain_action(QUARKD_WILSON, 0.7);
    const quarkd_action second = plain_action(QUARKD_CLOVER, 0.1), third = plain_action(QUARKD_TWISTED_MASS, 0.1);
    OK(quarkd_solve(p.gauge, &first, NULL, p.in, p.out, NULL, &err));
    OK(quarkd_solve(p.gauge, &second, NULL, p.in, p.out, NULL, &err));
    FAILS(quarkd_solve(p.gauge, &third, NULL, p.in, p.out, NULL, &err), QUARKD_BUSY, "your limit of 2");
    OK(quarkd_solve(p.gauge, &heavier, NULL, p.in, p.out, NULL, &err));
    OK(quarkd_solve(q.gauge, &third, NULL, q.in, q.out, NULL, &err));
    OK(quarkd_solve(p.gauge, &third, NULL, p.in, p.out, NULL, &err));
    lattice_free(&p.lattice);
    lattice_free(&q.lattice);
    quarkd_disconnect(p.session);
    quarkd_disconnect(q.session);
    daemon_stop(&d);
}

static void sighup_reloads_the_limits_unless_the_file_is_bad(void **state)
{
    need_other_users();
    write_config("users:\n  61001: {user-sessions: 1}\n");
    test_daemon d = daemon_start(FOR_MEMBERS "--config quarkd.yaml");
    quarkd_session *alice = connect_as(&d, ALICE);
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "selftest --only vector"), 1);
    CONTAINS(shell_errors, "your limit of 1 sessions");
    assert_int_equal(quarkctl_as(&d, BOB, "61100", "selftest --only vector"), 0);

    write_config("users:\n  61001: {user-sessions: 2, wieght: 3}\n");
    kill(pid_of_rank(&d, 0), SIGHUP);
    await_log(&d, "the limits stay as they were: quarkd.yaml, line 2");
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "selftest --only vector"), 1);

    write_config("user-device-memory: 1\nusers:\n  61001: {user-sessions: 2, weight: 3}\n");
    kill(pid_of_rank(&d, 0), SIGHUP);
    await_log(&d, "reloaded");
    quarkd_spinor *v;
    assert_int_equal(quarkctl_as(&d, ALICE, "61100", "selftest --only vector"), 0);
    assert_true(usage_of(alice, ALICE).weight == 3);
    FAILS(quarkd_spinor_resident(alice, (int[]){16, 16, 16, 16}, &v, &err), QUARKD_NO_MEMORY, "your limit of 1.0 MiB");
    quarkd_disconnect(alice);
    daemon_stop(&d);
}

/* Each job finds its own daemon, and none needs a home directory. */
static void user_without_root_runs_a_daemon_in_each_slurm_job(void **state)
{
    need_other_users();
    static const char script[] =
        "./quarkd --quiet --tuning 0 & first=$!\n"
        "SLURM_JOB_ID=8 ./quarkd --quiet --tuning 0 & second=$!\n"
        "./quarkctl status && SLURM_JOB_ID=8 ./quarkctl status && ./quarkctl status --standalone\n"
        "status=$?; kill $first $second; wait; exit $status\n";
    write_file("job.sh", script, strlen(script));
    assert_int_equal(shell("chmod a+r job.sh; mkdir -m 777 run; env -u HOME -u QUDA_RESOURCE_PATH -u XDG_CACHE_HOME "
                           "XDG_RUNTIME_DIR=$PWD/run "
                           "SLURM_JOB_ID=7 setpriv --reuid 61001 --regid 61001 --clear-groups sh job.sh"),
                     0);
    CONTAINS(shell_output, "/quarkd/job-7\n");
    CONTAINS(shell_output, "/quarkd/job-8\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_socket_group_gets_in),
        cmocka_unit_test(fields_are_private_until_they_are_published),
        cmocka_unit_test(a_space_is_paid_by_its_owner_and_shared_only_if_it_was_computed),
        cmocka_unit_test(hashes_and_tokens_give_other_users_nothing),
        cmocka_unit_test(reused_memory_shows_nothing_of_its_past),
        cmocka_unit_test(only_an_administrator_sees_cancels_and_drains),
        cmocka_unit_test(memory_limits_bind_one_user_alone),
        cmocka_unit_test(solve_that_outgrows_its_limit_ends_though_others_run),
        cmocka_unit_test(new_kernels_are_rationed_and_known_ones_are_free),
        cmocka_unit_test(sighup_reloads_the_limits_unless_the_file_is_bad),
        cmocka_unit_test(user_without_root_runs_a_daemon_in_each_slurm_job),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
