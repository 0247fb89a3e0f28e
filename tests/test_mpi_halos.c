/* Solves on several ranks: transports, batches, reductions and tuning. */
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int dims[4] = {8, 4, 6, 8}, small[4] = {4, 4, 4, 4};

enum { BATCH = 5 };

/* Several solves at once, with masses that make them end and update at different times. */
static void solve_batch(const problem *p, quarkd_options o, int count, number *first_solution)
{
    quarkd_spinor *out[BATCH];
    number *x[BATCH];
    quarkd_job *jobs[BATCH];
    quarkd_action actions[BATCH];
    for (int i = 0; i < count; i++)
        out[i] = new_spinor(p, &x[i]);
    for (int i = count - 1; i >= 0; i--) {
        actions[i] = awkward_action(QUARKD_CLOVER);
        actions[i].mass = 0.1 + 0.4 * i;
        OK(quarkd_solve_submit(p->gauge, &actions[i], &o, p->in, out[i], &jobs[i], &err));
    }
    for (int i = 0; i < count; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err));
        check_solution(p, &actions[i], &o, x[i], p->b, &r);
        if (!i && first_solution)
            memcpy(first_solution, x[0], 12 * p->lattice.sites * sizeof(number));
        quarkd_job_destroy(jobs[i]);
        quarkd_spinor_destroy(out[i]);
    }
}

static quarkd_options strict_options(quarkd_solver solver, quarkd_precision sloppy)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = solver;
    o.sloppy = sloppy;
    o.no_fallback = true;
    return o;
}

static const char *const face_counters[] = {"faces_staged", "faces_gdr", "faces_written", "faces_nvshmem"};
enum { STAGED = 1, GDR = 2, WRITTEN = 4, NVSHMEM = 8 };

/* Only a sequence without MPI becomes a graph. */
static void check_transports_used(const test_daemon *d, int used)
{
    for (int n = 0; n < COUNT(face_counters); n++)
        REQUIRE((counter(d->session, face_counters[n]) > 0) == (used >> n & 1), "%s is wrong", face_counters[n]);
    assert_true((counter(d->session, "graphs_built") > 0) == !(used & (STAGED | GDR)));
}

static void check_transport(const char *flags, int used)
{
    static const char *const overlaps[] = {"all", "rows", "none"};
    for (int i = 0; i < COUNT(overlaps); i++) {
        char all[128];
        snprintf(all, sizeof all, "--geom 1,1,1,2 --partition 5 %s --overlap %s", flags, overlaps[i]);
        test_daemon d = used & NVSHMEM ? nvshmem_ranks_start(2, "", all) : ranks_start(2, "--nvshmem 0 %s", all);
        problem p = problem_create(d.session, lattice_random(small, 0.8, 1));
        solve_batch(&p, strict_options(i ? QUARKD_BICGSTAB : QUARKD_CG, QUARKD_HALF - i % 2), 3, NULL);
        const bool refused = daemon_has_said(&d, "not CUDA-aware");
        assert_true(!refused || on_gpu(d.session));
        check_transports_used(&d, refused ? STAGED : used);
        if (refused && !i)
            puts("this MPI is not CUDA-aware, so that transport has not run");
        problem_destroy(&p);
        daemon_stop(&d);
    }
}

static void staged_halos_are_right(void **state)
{
    check_transport("--p2p 0", STAGED);
}

/* A rank writes to itself what it would send by CUDA-aware MPI. */
static void halos_by_cuda_aware_mpi_are_right_or_refused(void **state)
{
    check_transport("--p2p 0 --gdr 1", GDR | WRITTEN);
}

static void halos_by_remote_writes_are_right(void **state)
{
    check_transport("--p2p 5", WRITTEN);
}

static void halos_by_nvshmem_are_right(void **state)
{
    check_transport("--p2p 0", NVSHMEM);
}

/* The stand-in has two ranks on each node. Six ranks gather the last level in two steps. */
static void multigrid_writes_within_a_node_and_puts_between_nodes(void **state)
{
    test_daemon d = nvshmem_ranks_start(6, "STAND_IN_FAULT=none", "--geom 1,1,2,3");
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 12}, 0.5, 7));
    solve_batch(&p, strict_options(QUARKD_MULTIGRID, QUARKD_HALF), 2, NULL);
    check_transports_used(&d, WRITTEN | NVSHMEM);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void mpi_takes_over_if_nvshmem_fails_on_one_rank(void **state)
{
    test_daemon d = nvshmem_ranks_start(2, "STAND_IN_FAULT=start", "--p2p 0");
    assert_true(daemon_has_said(&d, "NVSHMEM is not in use: on rank 1: it does not start"));
    check_service(d.session);
    check_transports_used(&d, STAGED);
    daemon_stop(&d);
}

static int count_lines(const char *words)
{
    int count = 0;
    for (const char *at = shell_output; (at = strstr(at, words)); at++)
        count++;
    return count;
}

/* Each of the three rings in z has one pair, and each of the two in t has three. */
static void selftest_checks_every_transport_of_every_pair(void **state)
{
    test_daemon d = nvshmem_ranks_start(6, "STAND_IN_FAULT=data", "--geom 1,1,2,3 --gdr 1");
    assert_int_equal(shell("quarkctl selftest --server %s --only transports --dims 4,4,4,6", d.address), 1);
    assert_true(count_lines(": staged ") == 9 && count_lines(": gdr ") == 9 && count_lines(": nvshmem ") == 9);
    assert_true(count_lines(": write ") == 3 && count_lines(" GB/s") == 30 && count_lines("FAILED") == 3);
    CONTAINS(shell_output, "FAILED transports: nvshmem between ranks 5 and 1, in t");
    CONTAINS(shell_output, "ok     transports: write between ranks 0 and 1, in z");
    daemon_stop(&d);
}

/* Four problems share three channels, and the lattices have different neighbours. */
static void batches_run_side_by_side_on_channels(void **state)
{
    test_daemon d = ranks_start(2, "--p2p 6");
    problem p[2] = {problem_create(d.session, lattice_random((int[]){8, 2, 2, 2}, 0.8, 8)),
                    problem_create(d.session, lattice_random(small, 0.8, 9))};
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_job *jobs[4];
    for (int i = 0; i < COUNT(jobs); i++) {
        const quarkd_options o = strict_options(i / 2 ? QUARKD_CG : QUARKD_BICGSTAB, QUARKD_HALF);
        OK(quarkd_solve_submit(p[i % 2].gauge, &a, &o, p[i % 2].in, i / 2 ? p[i % 2].other : p[i % 2].out, &jobs[i],
                               &err));
    }
    for (int i = 0; i < COUNT(jobs); i++)
        collect_and_check(jobs[i], &p[i % 2], &a, i / 2 ? p[i % 2].y : p[i % 2].x);
    check_transports_used(&d, WRITTEN);
    problem_destroy(&p[0]);
    problem_destroy(&p[1]);
    daemon_stop(&d);
}

/* In step, the slots of a batch need what one alone does, but for their ways in and out. */
static void batch_shares_each_exchange_and_all_reduce(void **state)
{
    static const char *const names[] = {"halo_exchanges", "all_reduces"};
    test_daemon d = ranks_start(2, "--quiet");
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 4}, 0.8, 2));
    const quarkd_action a = plain_action(QUARKD_WILSON, -3);
    const quarkd_options o = strict_options(QUARKD_CG, QUARKD_SINGLE);
    quarkd_spinor *in[BATCH], *out[BATCH];
    number *x;
    for (int i = 0; i < BATCH; i++) {
        in[i] = p.in;
        out[i] = new_spinor(&p, &x);
    }
    assert_true(solve_and_check(&p, &a, &o).iterations > 60);
    double counts[2][2];
    for (int wide = 0; wide < 2; wide++) {
        quarkd_job *jobs[BATCH];
        for (int n = 0; n < 2; n++)
            counts[wide][n] = -(double)counter(d.session, names[n]);
        OK(quarkd_solve_submit_all(p.gauge, &a, &o, wide ? BATCH : 1, in, out, jobs, &err));
        for (int i = 0; i < (wide ? BATCH : 1); i++)
            OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, NULL, &err));
        for (int n = 0; n < 2; n++)
            counts[wide][n] += (double)counter(d.session, names[n]);
    }
    for (int n = 0; n < 2; n++)
        AT_MOST(counts[1][n] / counts[0][n], 1.4);
    problem_destroy(&p);
    daemon_stop(&d);
}

/* The first setting runs graphs, in which other kernels pack the faces, and the second runs none. */
static void deterministic_solve_has_the_same_bits_in_any_rank_order_and_batch(void **state)
{
    static const char *const settings[] = {"--rank-order 0,1,2,3 --p2p 7",
                                           "--rank-order 3,2,1,0 --p2p 0 --nvshmem 0 --tuning 1"};
    const size_t numbers = 12 * count_sites(dims);
    number *first = calloc(3 * numbers, sizeof *first), *other = first + 2 * numbers;
    for (int i = 0; i < COUNT(settings); i++) {
        test_daemon d = ranks_start(4, "--geom 2,1,1,2 --overlap none --deterministic-reduce 1 %s", settings[i]);
        problem p = problem_create(d.session, lattice_random(dims, 0.8, 3));
        for (int cg = 0; cg < 2; cg++) {
            quarkd_options o = strict_options(cg ? QUARKD_CG : QUARKD_BICGSTAB, cg ? QUARKD_SINGLE : QUARKD_HALF);
            o.tune = true;
            solve_batch(&p, o, i ? BATCH : 1, i ? other : first + cg * numbers);
            if (i)
                assert_memory_equal(other, first + cg * numbers, numbers * sizeof *first);
        }
        problem_destroy(&p);
        daemon_stop(&d);
    }
    free(first);
}

/* Ten ranks add in two steps, first in fives and then in pairs. */
static void sums_in_several_steps_have_the_same_bits_on_the_devices_and_by_mpi(void **state)
{
    const int extents[4] = {2, 2, 4, 10};
    const size_t numbers = 12 * count_sites(extents);
    number *x = calloc(2 * numbers, sizeof *x);
    for (size_t by_mpi = 0; by_mpi < 2; by_mpi++) {
        char flags[128];
        snprintf(flags, sizeof flags, "--geom 1,1,2,5 --deterministic-reduce 1 %s",
                 by_mpi ? "--p2p 0 --nvshmem 0" : "--rank-order 3,2,1,0");
        test_daemon d = nvshmem_ranks_start(10, "STAND_IN_FAULT=none", flags);
        problem p = problem_create(d.session, lattice_random(extents, 0.5, 10));
        solve_batch(&p, strict_options(QUARKD_BICGSTAB, QUARKD_SINGLE), 1, x + by_mpi * numbers);
        check_transports_used(&d, by_mpi ? STAGED : WRITTEN | NVSHMEM);
        problem_destroy(&p);
        daemon_stop(&d);
    }
    assert_memory_equal(x, x + numbers, numbers * sizeof *x);
    free(x);
}

/* Each lattice has other neighbours, and the two share the halo's memory. */
static void lattices_on_different_grids_run_side_by_side(void **state)
{
    test_daemon d = ranks_start(4, "--quiet");
    problem p[2] = {problem_create(d.session, lattice_random((int[]){8, 2, 2, 2}, 0.8, 4)),
                    problem_create(d.session, lattice_random((int[]){2, 4, 4, 6}, 0.8, 5))};
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = strict_options(QUARKD_CG, QUARKD_SINGLE);
    quarkd_job *jobs[2];
    for (int i = 0; i < 2; i++)
        OK(quarkd_solve_submit(p[i].gauge, &a, &o, p[i].in, p[i].out, &jobs[i], &err));
    for (int i = 0; i < 2; i++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err));
        check_solution(&p[i], &a, &o, p[i].x, p[i].b, &r);
        problem_destroy(&p[i]);
    }
    quarkd_spinor *v;
    FAILS(quarkd_spinor_resident(d.session, (int[]){6, 6, 6, 4}, &v, &err), QUARKD_INVALID,
          "any grid of 4 ranks; it does on 3 ranks with --geom 1,1,3,1 or 1,3,1,1 or 3,1,1,1");
    daemon_stop(&d);
}

static void generated_field_is_the_same_on_every_grid(void **state)
{
    static const struct {
        int ranks;
        const char *flags;
    } grids[] = {{1, ""}, {2, "--geom 2,1,1,1"}, {4, "--geom 1,2,2,1 --p2p 0"}, {4, "--geom 1,1,1,4 --partition 1"}};
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    memcpy(chain.dims, (int[]){4, 4, 4, 8}, sizeof chain.dims);
    chain.start = QUARKD_HOT_START;
    static double links[2][4 * 4 * 4 * 8 * 72];
    double plaquette = 0;
    for (int i = 0; i < COUNT(grids); i++) {
        test_daemon d = ranks_start(grids[i].ranks, "%s", grids[i].flags);
        quarkd_gauge *u;
        OK(quarkd_gauge_generate(d.session, &chain, NULL, 2, NULL, &u, &err));
        OK(quarkd_gauge_download(u, links[i > 0], &err));
        assert_memory_equal(links[i > 0], links[0], sizeof links[0]);
        plaquette = i ? plaquette : quarkd_gauge_plaquette(u);
        AT_MOST(fabs(quarkd_gauge_plaquette(u) - plaquette), 1e-14);
        daemon_stop(&d);
    }
}

static void one_rank_tunes_for_all(void **state)
{
    test_daemon d =
        ranks_start(2, "--geom 1,1,1,2 --partition 1 --nvshmem 0 --tuning 1 --tuning-rank 1 --resource-path tuned");
    problem p = problem_create(d.session, lattice_random((int[]){8, 8, 8, 16}, 0.8, 6));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options o = strict_options(QUARKD_BICGSTAB, QUARKD_SINGLE);
    o.tune = true;
    solve_and_check(&p, &a, &o);
    quarkd_session *second = connect_to_rank(&d, 1);
    assert_int_equal(counter(d.session, "halos_tuned"), 2);
    await_counter(second, "solves", 1);
    for (int n = 0; n < COUNT(face_counters); n++) {
        assert_int_equal(counter(d.session, face_counters[n]), counter(second, face_counters[n]));
        assert_true((counter(second, face_counters[n]) == 0) == (n % 2 == 1));
    }
    if (on_gpu(d.session)) {
        assert_true(counter(d.session, "kernels_tuned") == 0 && counter(second, "kernels_tuned") > 0);
        assert_true(counter(d.session, "specialised_launches") > 0);
        assert_int_equal(counter(d.session, "specialised_launches"), counter(second, "specialised_launches"));
    }
    quarkd_disconnect(second);
    problem_destroy(&p);
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(staged_halos_are_right),
        cmocka_unit_test(halos_by_cuda_aware_mpi_are_right_or_refused),
        cmocka_unit_test(halos_by_remote_writes_are_right),
        cmocka_unit_test(halos_by_nvshmem_are_right),
        cmocka_unit_test(multigrid_writes_within_a_node_and_puts_between_nodes),
        cmocka_unit_test(mpi_takes_over_if_nvshmem_fails_on_one_rank),
        cmocka_unit_test(selftest_checks_every_transport_of_every_pair),
        cmocka_unit_test(batches_run_side_by_side_on_channels),
        cmocka_unit_test(batch_shares_each_exchange_and_all_reduce),
        cmocka_unit_test(deterministic_solve_has_the_same_bits_in_any_rank_order_and_batch),
        cmocka_unit_test(sums_in_several_steps_have_the_same_bits_on_the_devices_and_by_mpi),
        cmocka_unit_test(lattices_on_different_grids_run_side_by_side),
        cmocka_unit_test(generated_field_is_the_same_on_every_grid),
        cmocka_unit_test(one_rank_tunes_for_all),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
