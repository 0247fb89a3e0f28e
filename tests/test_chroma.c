/* The calls of quda.h, through jobs that make them as Chroma does: see hosts/chroma_calls.c. */
#include "support/harness.h"

#include <stdlib.h>

static int start(void **state)
{
    start_shared(state);
    return setenv("QUARKD_SERVER", shared.address, true);
}

static void every_system_is_solved_in_both_precisions(void **state)
{
    for (int precision = 1; precision <= 2; precision++) {
        PASSES("chroma-calls %d 1111 '*'", precision);
        CONTAINS(shell_errors, "5 test(s)");
    }
}

static void a_lattice_that_is_worth_threads_is_served_alike(void **state)
{
    PASSES("OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive chroma-calls 2 1111 on_a_large_lattice");
    CONTAINS(shell_errors, "1 test(s)");
}

static void an_operator_that_the_daemon_lacks_ends_the_job(void **state)
{
    assert_int_equal(shell("chroma-calls 2 1111 wrong_on_one_site"), 1);
    CONTAINS(shell_errors, "loadCloverQuda: the host's term is not a clover term");
    assert_int_equal(shell("chroma-calls 2 1111 term_of_other_links"), 1);
    CONTAINS(shell_errors, "invertQuda: the host's clover term is that of other links");
    assert_int_equal(shell("chroma-calls 2 1111 uneven_wall"), 1);
    CONTAINS(shell_errors, "b_5 and c_5 must be real, and the same on each slice");
}

#ifdef WITH_CUDA
/* Where there is a GPU, the arrays are really on it. */
static void arrays_may_be_on_the_device_in_the_order_of_qdp_jit(void **state)
{
    PASSES("%s chroma-calls 1 1111 on_the_device && chroma-calls 2 1111 on_the_device",
           on_gpu(shared.session) ? "" : WITH_IDLE_DRIVER);
    CONTAINS(shell_errors, "1 test(s)");
}
#endif

#ifdef WITH_MPI
static void ranks_take_their_grid_from_qmp(void **state)
{
    PASSES("RANK_MAP=1 mpirun-local -np 4 chroma-calls 2 2112 '*'");
    PASSES("RANK_MAP=1 mpirun-local -np 2 chroma-calls 2 1211 'the_hosts_term*'");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_system_is_solved_in_both_precisions),
        cmocka_unit_test(a_lattice_that_is_worth_threads_is_served_alike),
        cmocka_unit_test(an_operator_that_the_daemon_lacks_ends_the_job),
#ifdef WITH_CUDA
        cmocka_unit_test(arrays_may_be_on_the_device_in_the_order_of_qdp_jit),
#endif
#ifdef WITH_MPI
        cmocka_unit_test(ranks_take_their_grid_from_qmp),
#endif
    };
    return RUN_TESTS(tests, start, stop_shared);
}
