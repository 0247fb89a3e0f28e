/* Clients of several daemons: fields in blocks, solves spread over a split grid, and several users at once. */
#include "support/users.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const int dims[4] = {4, 6, 4, 8}, corner[4] = {0};

typedef struct {
    int origin[4], extent[4];
} block;

/* Between a whole field and a block of it, with so many numbers a site. */
static void copy_block(const block *b, number *whole, number *part, size_t numbers, bool to_whole)
{
    for (size_t n = 0; n < count_sites(b->extent); n++) {
        size_t site = 0, rest = n, stride = 1;
        for (int mu = 0; mu < 4; stride *= (size_t)dims[mu], rest /= (size_t)b->extent[mu++])
            site += stride * ((size_t)b->origin[mu] + rest % (size_t)b->extent[mu]);
        number *inside = whole + site * numbers, *outside = part + n * numbers;
        memcpy(to_whole ? inside : outside, to_whole ? outside : inside, numbers * sizeof *whole);
    }
}

static block random_block(uint64_t *seed)
{
    block b;
    for (int mu = 0; mu < 4; mu++) {
        b.origin[mu] = (int)((uniform(seed) + 0.5) * dims[mu]);
        b.extent[mu] = 1 + (int)((uniform(seed) + 0.5) * (dims[mu] - b.origin[mu]));
    }
    return b;
}

/* A session with a rank other than the first uses that rank alone, so its blocks are redistributed. */
static void any_block_moves_through_any_daemon(void **state)
{
    test_daemon d = ranks_start(4, "--geom 2,1,1,2 --rank-order 3,2,1,0");
    problem p = problem_create(d.session, lattice_random(dims, 1, 1));
    quarkd_session *sessions[4] = {d.session, connect_to_rank(&d, 1), connect_to_rank(&d, 2), connect_to_rank(&d, 3)};
    quarkd_spinor *v;
    quarkd_token token;
    OK(quarkd_spinor_resident(d.session, dims, &v, &err));
    OK(quarkd_spinor_copy(v, p.in, &err));
    OK(quarkd_spinor_token(v, &token, &err));
    uint64_t seed = 1;
    for (int trial = 0; trial < 60; trial++) {
        const block written = random_block(&seed), read = random_block(&seed);
        spinor_fill(&p.lattice, p.y, seed);
        copy_block(&written, p.b, p.y, 12, true);
        OK(quarkd_block_write(sessions[trial % 4], &token, written.origin, written.extent, (double *)p.y, &err));
        OK(quarkd_block_read(sessions[trial / 4 % 4], &token, read.origin, read.extent, (double *)p.x, &err));
        copy_block(&read, p.b, p.y, 12, false);
        assert_memory_equal(p.x, p.y, 12 * count_sites(read.extent) * sizeof *p.x);
    }
    OK(quarkd_spinor_copy(p.out, v, &err));
    assert_memory_equal(p.x, p.b, 12 * p.lattice.sites * sizeof *p.x);

    FAILS(quarkd_block_read(d.session, &token, (int[]){0, 1, 0, 0}, dims, (double *)p.x, &err), QUARKD_INVALID,
          "6 sites from y = 1");
    FAILS(quarkd_block_read(d.session, &token, (int[]){0, INT_MAX, 0, 0}, dims, (double *)p.x, &err), QUARKD_INVALID,
          "from y = ");
    FAILS(quarkd_block_read(d.session, &(quarkd_token){{0}}, corner, dims, (double *)p.x, &err), QUARKD_INVALID,
          "not a token");
    FAILS(quarkd_spinor_token(p.in, &token, &err), QUARKD_INVALID, "resident");
    token.bytes[15] ^= 1;
    FAILS(quarkd_block_read(sessions[2], &token, corner, dims, (double *)p.x, &err), QUARKD_NOT_FOUND, "no field");
    token.bytes[15] ^= 1;
    quarkd_spinor_destroy(v);
    FAILS(quarkd_block_read(d.session, &token, corner, dims, (double *)p.x, &err), QUARKD_NOT_FOUND, "no field");

    /* Every daemon takes whole fields and solves too. */
    problem q = problem_create(sessions[3], lattice_random(dims, 1, 1));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    solve_and_check(&q, &a, &o);
    assert_int_equal(counter(sessions[3], "gauge_cache_hits"), 1);
    problem_destroy(&q);
    for (int i = 1; i < 4; i++)
        quarkd_disconnect(sessions[i]);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void check_gauge_in_blocks(int ranks)
{
    test_daemon d = ranks_start(ranks, "--quiet");
    problem p = problem_create(d.session, lattice_random(dims, 1, 2));
    const block halves[2] = {{{0, 0, 0, 0}, {4, 1, 4, 8}}, {{0, 1, 0, 0}, {4, 5, 4, 8}}};
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    number *part = malloc(p.lattice.sites * GAUGE_SITE_BYTES);
    quarkd_token token;
    quarkd_gauge_destroy(p.gauge);
    OK(quarkd_gauge_begin(d.session, dims, &p.gauge, &err));
    OK(quarkd_gauge_token(p.gauge, &token, &err));
    for (int i = 0; i < 2; i++) {
        FAILS(quarkd_gauge_finish(p.gauge, &err), QUARKD_NOT_FINITE, i ? "2560 of" : "never written");
        FAILS(quarkd_solve(p.gauge, &a, &o, p.in, p.out, NULL, &err), QUARKD_INVALID, "quarkd_gauge_finish");
        copy_block(&halves[i], (number *)p.lattice.links, part, 36, false);
        OK(quarkd_block_write(d.session, &token, halves[i].origin, halves[i].extent, (double *)part, &err));
    }
    OK(quarkd_gauge_finish(p.gauge, &err));
    solve_and_check(&p, &a, &o);
    FAILS(quarkd_block_write(d.session, &token, corner, dims, (double *)part, &err), QUARKD_NOT_FOUND, "no field");
    OK(quarkd_gauge_token(p.gauge, &token, &err));
    OK(quarkd_block_read(d.session, &token, corner, dims, (double *)part, &err));
    assert_memory_equal(part, p.lattice.links, p.lattice.sites * GAUGE_SITE_BYTES);
    free(part);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void gauge_field_is_usable_once_every_block_is_written(void **state)
{
    check_gauge_in_blocks(1);
    check_gauge_in_blocks(2);
}

/* More than one chunk of the transfer, for each rank. */
static void large_fields_survive_the_way_there_and_back(void **state)
{
    test_daemon d = ranks_start(2, "--geom 1,2,1,1");
    const int large[4] = {18, 12, 14, 16};
    const size_t count = 72 * count_sites(large);
    double *links = malloc(2 * count * sizeof *links);
    uint64_t seed = 3;
    for (size_t i = 0; i < count; i++)
        links[i] = uniform(&seed);
    quarkd_gauge *u;
    OK(quarkd_gauge_upload(d.session, large, links, &u, &err));
    OK(quarkd_gauge_download(u, links + count, &err));
    assert_true(memcmp((char *)links, (char *)(links + count), count * sizeof *links) == 0);
    free(links);
    daemon_stop(&d);
}

static void read_pion(double pion[8])
{
    char *rest = shell_output;
    for (int t = 0; t < 8; t++) {
        assert_int_equal(strtol(rest, &rest, 10), t);
        pion[t] = strtod(rest, &rest);
    }
}

static void parallel_example_agrees_with_one_process_on_one_daemon(void **state)
{
    static const struct {
        int daemons, processes;
        const char *flags;
    } runs[] = {{1, 1, ""}, {2, 2, ""}, {2, 3, "--geom 2,1,1,1"}, {4, 2, "--grid-partition 1,1,1,2"}};
    double first[8], pion[8];
    for (int i = 0; i < COUNT(runs); i++) {
        test_daemon d = ranks_start(runs[i].daemons, "%s", runs[i].flags);
        REQUIRE(shell("QUARKD_SERVER=%s mpirun-local -np %d example-parallel 4 4 4 8", d.address, runs[i].processes) ==
                    0,
                "%s", shell_errors);
        read_pion(i ? pion : first);
        for (int t = 0; t < 8 && i; t++)
            AT_MOST(fabs(pion[t] / first[t] - 1), 1e-7);
        daemon_stop(&d);
    }
}

static uint64_t counter_of_rank(const test_daemon *d, int rank, const char *name)
{
    quarkd_session *s = connect_to_rank(d, rank);
    const uint64_t value = counter(s, name);
    quarkd_disconnect(s);
    return value;
}

static void check_spreading(int ranks, const char *flags, int other_leader)
{
    enum { SOLVES = 6 };
    test_daemon d = ranks_start(ranks, "%s", flags);
    problem p = problem_create(d.session, lattice_random(dims, 1, 4));
    const quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    quarkd_spinor *in[SOLVES], *out[SOLVES];
    quarkd_job *jobs[SOLVES];
    quarkd_result r = QUARKD_RESULT_INIT;
    number *b[SOLVES];
    for (int i = 0; i < SOLVES; i++) {
        in[i] = new_spinor(&p, &b[i]);
        spinor_fill(&p.lattice, b[i], (uint64_t)i);
        OK(quarkd_spinor_resident(d.session, dims, &out[i], &err));
    }
    OK(quarkd_solve_submit_all(p.gauge, &a, &o, SOLVES, in, out, jobs, &err));
    double norm = 0, pion[8];
    for (int i = 0; i < SOLVES; i++) {
        OK(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &r, &err));
        OK(quarkd_spinor_copy(p.out, out[i], &err));
        check_solution(&p, &a, &o, p.x, b[i], &r);
        norm += creal(spinor_inner(&p.lattice, p.x, p.x));
    }
    assert_int_equal(counter(d.session, "ranks"), ranks / 2);
    assert_int_equal(counter(d.session, "sub_grids"), 2);
    assert_int_equal(counter(d.session, "solves"), SOLVES / 2);
    assert_int_equal(counter_of_rank(&d, other_leader, "solves"), SOLVES / 2);
    assert_int_equal(counter_of_rank(&d, other_leader, "gauge_uploads"), 1);
    OK(quarkd_pion(out, SOLVES, 3, pion, &err));
    for (int t = 0; t < 8; t++)
        norm -= pion[t];
    AT_MOST(fabs(norm), 1e-12 * pion[0]);

    /* The source, the guess and the solution now lie with different sub-grids. */
    o.guess = out[3];
    OK(quarkd_spinor_copy(p.other, out[1], &err));
    OK(quarkd_solve(p.gauge, &a, &o, out[1], out[0], &r, &err));
    OK(quarkd_spinor_copy(out[5], out[0], &err));
    OK(quarkd_spinor_copy(p.out, out[5], &err));
    check_solution(&p, &a, &o, p.x, p.y, &r);
    problem_destroy(&p);
    daemon_stop(&d);
}

static void split_grid_spreads_one_clients_solves(void **state)
{
    check_spreading(2, "--grid-partition 1,1,1,2", 1);
    check_spreading(4, "--geom 2,1,1,2 --grid-partition 1,1,1,2", 2);
    check_spreading(4, "--geom 2,1,1,2 --grid-partition 2,1,1,1", 1);
}

static void split_grid_spreads_clients_of_one_solve_each(void **state)
{
    test_daemon d = ranks_start(2, "--grid-partition 1,2,1,1");
    const quarkd_action a = awkward_action(QUARKD_WILSON);
    const quarkd_options o = QUARKD_OPTIONS_INIT;
    for (int client = 0; client < 4; client++) {
        problem p = problem_create(connect_to_rank(&d, 0), lattice_random(dims, 1, 5));
        solve_and_check(&p, &a, &o);
        problem_destroy(&p);
        quarkd_disconnect(p.session);
    }
    assert_int_equal(counter(d.session, "solves"), 2);
    assert_int_equal(counter_of_rank(&d, 1, "solves"), 2);
    daemon_stop(&d);
}

static off_t blocking_calls(void)
{
    struct stat calls;
    assert_int_equal(stat("calls", &calls), 0);
    return calls.st_size;
}

/* Blocking calls end once the kernels are compiled and the graphs captured. There are more users than one announcement
 * has room for. The daemons run on the CPU, because GPUs would end the solves too soon. */
static void ranks_share_out_running_solves_without_blocking(void **state)
{
    enum { USERS = 10, TURNS = 2 };
    need_other_users();
    test_daemon d = ranks_start_under("env BLOCKING_CALLS=calls sh -c 'exec faulty-quarkd \"$@\"'", 2,
                                      FOR_MEMBERS "--backend cpu --p2p 7 --drain-timeout 0");
    problem p[USERS];
    for (int i = 0; i < USERS; i++) {
        p[i] = slow_problem(connect_as(&d, ALICE + i));
        submit_slow_solves(&p[i], QUARKD_OPTIONS_INIT, 1, NULL);
    }
    for (off_t before = -1, attempts = 0; before != blocking_calls(); attempts++) {
        REQUIRE(attempts < 20, "the ranks still make %ld blocking calls a round", (long)(blocking_calls() - before));
        before = blocking_calls();
        for (int i = 0; i < TURNS * USERS; i++)
            await_charge(&d, ALICE + i % USERS);
    }
    for (int i = 0; i < USERS; i++) {
        assert_int_equal(usage_of(d.session, ALICE + i).running, 1);
        lattice_free(&p[i].lattice);
        quarkd_disconnect(p[i].session);
    }
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_block_moves_through_any_daemon),
        cmocka_unit_test(gauge_field_is_usable_once_every_block_is_written),
        cmocka_unit_test(large_fields_survive_the_way_there_and_back),
        cmocka_unit_test(parallel_example_agrees_with_one_process_on_one_daemon),
        cmocka_unit_test(split_grid_spreads_one_clients_solves),
        cmocka_unit_test(split_grid_spreads_clients_of_one_solve_each),
        cmocka_unit_test(ranks_share_out_running_solves_without_blocking),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
