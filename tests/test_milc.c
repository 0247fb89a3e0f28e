/* The library for MILC, through jobs that call it as MILC does: see hosts/milc_calls.c. */
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

static int start(void **state)
{
    start_shared(state);
    return setenv("QUARKD_SERVER", shared.address, true);
}

static void every_call_works_in_both_precisions(void **state)
{
    PASSES("milc-calls 1 1111 '*'");
    PASSES("milc-calls 2 1111 '*'");
    CONTAINS(shell_errors, "9 test(s)");
    assert_null(strstr(shell_errors, "WARNING"));
}

static void four_jobs_share_a_daemon(void **state)
{
    PASSES(
        "for p in 1 2 1 2; do { milc-calls $p 1111 's*' || echo bad >> failures; } & done; wait; ! test -e failures");
}

static void variables_set_the_storage_of_long_links(void **state)
{
    PASSES("VERBOSE=1 milc-calls 2 1111 'solves*'");
    CONTAINS(shell_errors, "links of 18 and 18 reals");
    PASSES("VERBOSE=1 QUDA_MILC_HISQ_RECONSTRUCT=13 QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY=9 milc-calls 2 1111 'solves*'");
    CONTAINS(shell_errors, "links of 13 and 9 reals");
    assert_int_equal(shell("QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY=12 milc-calls 2 1111 'solves*'"), 1);
    CONTAINS(shell_errors, "QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY is \"12\"");
}

static void a_miss_is_a_warning_and_other_failures_end_the_job(void **state)
{
    PASSES("milc-calls 2 1111 unattainable_target");
    CONTAINS(shell_errors, "WARNING: qudaMultishiftInvert, solution 1 of 1");
    assert_int_equal(shell("milc-calls 2 1111 unserved_call"), 1);
    CONTAINS(shell_errors, "qudaShift is not served; build MILC again with WANT_SHIFT_GPU=false");
    assert_int_equal(shell("milc-calls 3 1111 'links*'"), 1);
    CONTAINS(shell_errors, "the precision is 3");
    assert_int_equal(shell("milc-calls 2 1112 '*'"), 1);
    CONTAINS(shell_errors, "the layout has 2 ranks, but the communicator has 1");
}

static void check_restart(const char *job)
{
    test_daemon d = daemon_supervise("quarkd", "--quiet");
    PASSES("QUARKD_SERVER=%s QUARKD_RECONNECT_SECONDS=60 RESTART='kill -9 %d' %s restart_between_calls", d.address,
           (int)pid_of_rank(&d, 0), job);
    CONTAINS(shell_errors, "1 test(s)");
    daemon_stop(&d);
}

static void a_job_outlives_its_daemon(void **state)
{
    check_restart("milc-calls 2 1111");
#ifdef WITH_MPI
    check_restart("mpirun-local -np 2 milc-calls 2 1112");
#endif
}

#ifdef WITH_MPI
/* The blocks have odd extents. */
static void ranks_hand_over_blocks_on_any_grid(void **state)
{
    PASSES("mpirun-local -np 2 milc-calls 1 1112 '*'");
    test_daemon d = ranks_start(2, "--geom 1,1,2,1");
    PASSES("QUARKD_SERVER=%s mpirun-local -np 4 milc-calls 2 2112 'p*'", d.address);
    PASSES("QUARKD_SERVER=%s mpirun-local -np 2 milc-calls 2 2111 '*'", d.address);
    daemon_stop(&d);
}

static void ranks_take_their_places_from_qmp(void **state)
{
    PASSES("RANK_MAP=1 mpirun-local -np 4 milc-calls 2 1122 'p*'");
    PASSES("RANK_MAP=1 mpirun-local -np 4 milc-calls 2 1122 'solves*'");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_works_in_both_precisions),
        cmocka_unit_test(four_jobs_share_a_daemon),
        cmocka_unit_test(variables_set_the_storage_of_long_links),
        cmocka_unit_test(a_miss_is_a_warning_and_other_failures_end_the_job),
        cmocka_unit_test(a_job_outlives_its_daemon),
#ifdef WITH_MPI
        cmocka_unit_test(ranks_hand_over_blocks_on_any_grid),
        cmocka_unit_test(ranks_take_their_places_from_qmp),
#endif
    };
    return RUN_TESTS(tests, start, stop_shared);
}
