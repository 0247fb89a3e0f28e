/* The calls of quda.h, through jobs that make them as tmLQCD does: see hosts/tmlqcd_calls.c. */
#include "support/harness.h"

#include <stdlib.h>

static int start(void **state)
{
    start_shared(state);
    return setenv("QUARKD_SERVER", shared.address, true);
}

static void every_call_works_and_a_miss_is_a_warning(void **state)
{
    PASSES("tmlqcd-calls 2 1111 '*'");
    CONTAINS(shell_errors, "7 test(s)");
    CONTAINS(shell_errors, "WARNING: invertQuda");
}

static void what_is_not_served_ends_the_job_with_its_name(void **state)
{
    assert_int_equal(shell("tmlqcd-calls 2 1111 unserved_member"), 1);
    CONTAINS(shell_errors, "invertQuda: clover_rho is 0.25, which is not served");
    assert_int_equal(shell("tmlqcd-calls 2 1111 paths_without_an_action"), 1);
    CONTAINS(shell_errors, "the paths are not those of an action");
}

static void loaded_links_outlive_their_arrays_and_the_daemon(void **state)
{
    test_daemon d = daemon_supervise("quarkd", "--quiet");
    PASSES(
        "QUARKD_SERVER=%s QUARKD_RECONNECT_SECONDS=60 RESTART='kill -9 %d' tmlqcd-calls 2 1111 restart_between_calls",
        d.address, (int)pid_of_rank(&d, 0));
    CONTAINS(shell_errors, "1 test(s)");
    daemon_stop(&d);
}

#ifdef WITH_MPI
static void ranks_take_their_places_from_the_map(void **state)
{
    PASSES("RANK_MAP=1 mpirun-local -np 4 tmlqcd-calls 2 1122 '*'");
    assert_int_not_equal(shell("WITHOUT_GRID=1 mpirun-local -np 2 tmlqcd-calls 2 1112 '*'"), 0);
    CONTAINS(shell_errors, "call initCommsGridQuda first");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_works_and_a_miss_is_a_warning),
        cmocka_unit_test(what_is_not_served_ends_the_job_with_its_name),
        cmocka_unit_test(loaded_links_outlive_their_arrays_and_the_daemon),
#ifdef WITH_MPI
        cmocka_unit_test(ranks_take_their_places_from_the_map),
#endif
    };
    return RUN_TESTS(tests, start, stop_shared);
}
