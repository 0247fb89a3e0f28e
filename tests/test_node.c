/* What a node's control groups, card and compiler allow, and what the daemon does when they allow too little. */
#include "support/harness.h"

#include "base/resources.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void limits_are_the_least_of_any_ancestor_in_both_versions(void **state)
{
    PASSES("mkdir -p two/proc/self two/sys/fs/cgroup/job/step/task; cd two; echo 0::/job/step/task >proc/self/cgroup; "
           "cd sys/fs/cgroup; echo 3000000 >job/memory.max; echo max >job/step/memory.max; "
           "echo 5000000 >job/step/task/memory.max; echo 'max 100000' >job/cpu.max");
    assert_int_equal(usable_memory("two"), 3000000);
    assert_int_equal(usable_cores("two"), usable_cores("nowhere"));
    PASSES("cd two/sys/fs/cgroup; echo 2000000 >job/step/memory.high; echo '30000 100000' >job/step/cpu.max");
    assert_int_equal(usable_memory("two"), 2000000);
    assert_int_equal(usable_cores("two"), 1);

    /* A container has its own group mounted as the root. */
    PASSES("mkdir -p one/proc/self one/sys/fs/cgroup/memory one/sys/fs/cgroup/cpu/a; cd one; "
           "printf '5:cpuset:/a\\n4:memory:/box/1\\n3:cpu,cpuacct:/a\\n0::/\\n' >proc/self/cgroup; cd sys/fs/cgroup; "
           "echo 4000000 >memory/memory.limit_in_bytes; echo -1 >cpu/cpu.cfs_quota_us; "
           "echo 100000 | tee cpu/cpu.cfs_period_us cpu/a/cpu.cfs_period_us >cpu/a/cpu.cfs_quota_us");
    assert_int_equal(usable_memory("one"), 4000000);
    assert_int_equal(usable_cores("one"), 1);
}

static void budgets_and_threads_follow_those_limits(void **state)
{
    PASSES("env -u OMP_NUM_THREADS taskset -c $(grep -Po 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) "
           "quarkctl status --standalone --backend cpu");
    CONTAINS(shell_output, "1 CPU threads");
    test_daemon d = ranks_start(1, "--quiet --backend cpu");
    assert_int_equal(counter(d.session, "device_bytes_limit") >> 20, usable_memory("") / 2 >> 20);
    assert_int_equal(counter(d.session, "shared_bytes_limit"), usable_memory("") / 3);
    daemon_stop(&d);
}

#define ON_FIELD "--gauge u.npy --source point:0,0,0,0 "

static void a_kernel_that_does_not_compile_fails_its_job_alone(void **state)
{
    static const char *const cases[][2] = {
        {"links_hyp", "gauge transform u.npy --links hyp"},
        {"staggered_hop", "propagator " ON_FIELD "--action staggered --mass 0.5"},
        {"staggered_hop", "propagator " ON_FIELD "--action staggered --mass 0.5,0.6"},
        {"fatten_middle", "propagator " ON_FIELD "--action hisq --mass 0.5"},
        {"doublet_hop", "bench dslash --dims 4 --action twisted-mass --mass 0.5 --mu 0.1 --epsilon 0.05"},
        {"basis_prolong", "propagator " ON_FIELD "--action wilson --mass 0.5 --solver multigrid --no-fallback"}};
    PASSES("quarkctl gauge generate --standalone --dims 4 --beta 6 --therm 2 --out u.npy");
    EACH (i, COUNT(cases)) {
        char variable[64];
        snprintf(variable, sizeof variable, "UNCOMPILABLE=%s", cases[i][0]);
        test_daemon d = faulty_daemon_start(variable);
        EACH (again, 2) {
            assert_int_equal(shell("timeout 60 quarkctl %s --json --server %s", cases[i][1], d.address), 1);
            CONTAINS(shell_output, "\"status\": \"unsupported\"");
            CONTAINS(shell_errors, cases[i][0]);
        }
        PASSES("quarkctl propagator " ON_FIELD "--action wilson --mass 0.5 --server %s", d.address);
        daemon_stop(&d);
    }
}

#ifdef WITH_CUDA
/* The first card is newer than any NVRTC, and the second has a driver that refuses what NVRTC has made. */
static void a_card_that_can_run_no_kernel_is_found_before_the_first_job(void **state)
{
    static const char *const cases[][2] = {{"IDLE_MAJOR=99", "cannot compile for compute capability 99.0"},
                                           {"IDLE_OLD_DRIVER=1", "no kernel runs on the idle"},
                                           {"IDLE_MAJOR=6", "too old"}};
    PASSES(WITH_IDLE_DRIVER "quarkd --probe");
    CONTAINS(shell_output, "ok\tcard\t");
    EACH (i, COUNT(cases)) {
        assert_int_equal(shell(WITH_IDLE_DRIVER "%s QUARKD_BACKEND=cuda quarkctl doctor", cases[i][0]), 1);
        CONTAINS(shell_output, cases[i][1]);
        assert_int_equal(shell(WITH_IDLE_DRIVER "%s quarkd --backend cuda --server ipc://$PWD/s", cases[i][0]), 1);
        CONTAINS(shell_errors, i < 2 ? cases[i][1] : "older than compute capability 7.0");
    }
}

#ifdef WITH_MPI
/* The idle driver has no pinned memory, so ranks that pass the check fail at the next step. */
static void slices_of_one_card_are_different_gpus(void **state)
{
    EACH (same, 2) {
        shell(WITH_IDLE_DRIVER "d='quarkd --backend cuda --server ipc://'$PWD/s; QUDA_ENABLE_MPS=0 "
                               "mpirun-local -np 1 env IDLE_SLICE=a $d : -np 1 env IDLE_SLICE=%c $d",
              same ? 'a' : 'b');
        CONTAINS(shell_errors, same ? "would share the GPU 61616161-6161-" : "pinned");
    }
}
#endif
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_are_the_least_of_any_ancestor_in_both_versions),
        cmocka_unit_test(budgets_and_threads_follow_those_limits),
        cmocka_unit_test(a_kernel_that_does_not_compile_fails_its_job_alone),
#ifdef WITH_CUDA
        cmocka_unit_test(a_card_that_can_run_no_kernel_is_found_before_the_first_job),
#ifdef WITH_MPI
        cmocka_unit_test(slices_of_one_card_are_different_gpus),
#endif
#endif
    };
    return RUN_TESTS(tests, NULL, NULL);
}
