/* The benchmarks of one client, and quarkctl warm. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>

enum { THERMALISATION = 100, MAX_REPEATS = 101 };

void bench_read(command *c, bench *b, quarkd_action_kind kind)
{
    *b = (bench){.chain = QUARKD_CHAIN_INIT, .action = QUARKD_ACTION_INIT, .options = QUARKD_OPTIONS_INIT};
    b->action.kind = option_choice(&c->options, "action", action_names, kind);
    b->action.mu = 0.01;
    b->action.ls = 12;
    b->action.m5 = 1.8;
    b->action.b5 = 1.5;
    b->action.c5 = 0.5;
    if (quarkd_action_spins(&b->action) == 1 || quarkd_action_slices(&b->action) > 1)
        b->action.mass = 0.062;
    else
        b->action.kappa = 0.134;
    b->action.csw = 1.769;
    b->action.boundary[3] = 1;
    option_dims(&c->options, b->chain.dims);
    read_actions(&c->options, &b->action, 1);
    read_solver(&c->options, &b->options);
    b->width = (int)option_integer(&c->options, "rhs", 1, MAX_RHS, 1);
}

quarkd_status bench_generate(command *c, bench *b, uint64_t seed)
{
    quarkd_gauge_destroy(b->gauge);
    b->gauge = NULL;
    b->chain.seed = seed;
    return advance_chain(c, &b->chain, THERMALISATION, NULL, &b->gauge);
}

quarkd_status bench_make_spinors(command *c, bench *b, uint64_t seed)
{
    unsigned short state[3] = {(unsigned short)seed, 2, 3};
    for (int i = 0; i < b->width; i++) {
        TRY(quarkd_spinor_shared_for(c->session, b->chain.dims, &b->action, &b->sources[i], c->error));
        TRY(quarkd_spinor_shared_for(c->session, b->chain.dims, &b->action, &b->solutions[i], c->error));
        double *source = quarkd_spinor_data(b->sources[i]);
        for (size_t n = spinor_reals(b->chain.dims, &b->action); n-- > 0;)
            source[n] = 0x1p-32 * (double)jrand48(state);
    }
    return QUARKD_OK;
}

quarkd_status bench_report(command *c, const bench *b, double value, const char *unit, double copy_bytes_per_second)
{
    quarkd_benchmark yardstick = QUARKD_BENCHMARK_INIT;
    yardstick.kind = QUARKD_BENCH_COPY;
    yardstick.copy_bytes_per_second = copy_bytes_per_second;
    if (!copy_bytes_per_second)
        TRY(quarkd_benchmark_run(b->gauge, &b->action, &yardstick, c->error));
    quarkd_daemon_status *status;
    TRY(quarkd_daemon_status_get(c->session, &status, c->error));
    say(c, "%.4g %s on %s, whose copy kernel moves %.0f GB/s\n", value, unit, status->device,
        1e-9 * yardstick.copy_bytes_per_second);
    report(c, "value", json_number(value));
    report(c, "unit", json_string(unit));
    report(c, "copy_gbs", json_number(1e-9 * yardstick.copy_bytes_per_second));
    report(c, "device", json_text(status->device));
    report(c, "dims", json_dims(b->chain.dims));
    quarkd_daemon_status_free(status);
    return QUARKD_OK;
}

static quarkd_status time_kernel(command *c, quarkd_bench_kind kind)
{
    bench b;
    bench_read(c, &b, QUARKD_WILSON);
    TRY(command_connect(c));
    /* A kernel's speed does not depend on the links, so they need not be thermalised. */
    TRY(advance_chain(c, &b.chain, 2, NULL, &b.gauge));
    quarkd_benchmark run = QUARKD_BENCHMARK_INIT;
    run.kind = kind;
    run.precision = b.options.apply_precision ? b.options.apply_precision : QUARKD_SINGLE;
    run.link_reals = b.options.link_reals;
    run.width = b.width;
    show_progress("tuning");
    /* Unless the options choose one, the hop runs with both compressions, and the faster counts. */
    quarkd_benchmark other = run;
    const bool both = kind == QUARKD_BENCH_HOP && !run.link_reals;
    run.link_reals = both ? 12 : run.link_reals;
    other.link_reals = 8;
    TRY(quarkd_benchmark_run(b.gauge, &b.action, &run, c->error));
    if (both)
        TRY(quarkd_benchmark_run(b.gauge, &b.action, &other, c->error));
    run = both && other.seconds < run.seconds ? other : run;
    show_progress(NULL);

    const double gflops = 1e-9 * run.flops / run.seconds, share = run.bytes / run.seconds / run.copy_bytes_per_second;
    TRY(bench_report(c, &b, 1e6 * run.seconds,
                     quarkd_action_slices(&b.action) > 1 ? "microseconds per slice"
                                                         : "microseconds per right-hand side",
                     run.copy_bytes_per_second));
    say(c, "%.0f GFLOP/s; %.0f GB/s, which is %.1f%% of the copy kernel\n", gflops, 1e-9 * run.bytes / run.seconds,
        100 * share);
    report(c, "gflops", json_number(gflops));
    report(c, "share_of_copy", json_number(share));
    report(c, "limit", json_number(1e6 * run.seconds * share));
    report(c, "precision", json_string(name_in(precision_names, run.precision)));
    if (kind == QUARKD_BENCH_HOP) {
        say(c, "%s precision with %d-real links\n", name_in(precision_names, run.precision), run.link_reals);
        report(c, "reconstruct", json_integer(run.link_reals));
    }
    if (run.halo[0]) {
        say(c, "transport to peers, transport to others, and overlap: %s\n", run.halo);
        report(c, "halo", json_text(run.halo));
    }
    return QUARKD_OK;
}

quarkd_status run_bench_dslash(command *c)
{
    return time_kernel(c, QUARKD_BENCH_HOP);
}

quarkd_status run_bench_blas(command *c)
{
    return time_kernel(c, QUARKD_BENCH_BLAS);
}

typedef struct {
    double seconds, iterations; /* for one solve */
    quarkd_result last;
} timing;

static quarkd_status solve_all(command *c, const bench *b, timing *t)
{
    quarkd_job *jobs[MAX_RHS];
    *t = (timing){.seconds = seconds_now(), .last = QUARKD_RESULT_INIT};
    TRY(quarkd_solve_submit_all(b->gauge, &b->action, &b->options, b->width, b->sources, b->solutions, jobs, c->error));
    for (int i = 0; i < b->width; i++) {
        TRY(quarkd_job_wait(jobs[i], QUARKD_FOREVER, &t->last, c->error));
        quarkd_job_destroy(jobs[i]);
        t->iterations += (double)t->last.iterations / b->width;
    }
    t->seconds = (seconds_now() - t->seconds) / b->width;
    return QUARKD_OK;
}

/* The first run compiles and tunes. Left to choose, the daemon builds a preconditioner once the solves so far would
 * have paid for it, which takes some hundred on a small lattice. A run that builds or tunes counts for little. */
quarkd_status bench_warm_up(command *c, bench *b)
{
    timing run;
    b->options.tune = true;
    TRY(solve_all(c, b, &run));
    double fastest = run.seconds, spent = 0;
    for (int runs = 1; !b->options.solver && (runs < 3 || (runs * b->width < 1000 && spent < 1.5)); runs++) {
        TRY(solve_all(c, b, &run));
        fastest = fmin(fastest, run.seconds);
        spent += b->width * fmin(run.seconds, 4 * fastest);
    }
    return QUARKD_OK;
}

static int compare_seconds(const void *a, const void *b)
{
    const double x = ((const timing *)a)->seconds, y = ((const timing *)b)->seconds;
    return (x > y) - (x < y);
}

/* Gives the median time of the warm runs in one second. There are at least three, unless one takes longer than a
 * second. */
static quarkd_status time_warm(command *c, bench *b, timing *median)
{
    timing runs[MAX_REPEATS];
    TRY(bench_warm_up(c, b));
    const double start = seconds_now();
    int count = 0;
    do
        TRY(solve_all(c, b, &runs[count++]));
    while (count < MAX_REPEATS && (seconds_now() - start < 1 || count == 2));
    qsort(runs, (size_t)count, sizeof *runs, compare_seconds);
    *median = runs[count / 2];
    return QUARKD_OK;
}

static quarkd_status time_solves(command *c, bool per_iteration)
{
    bench b;
    bench_read(c, &b, QUARKD_CLOVER);
    if (per_iteration && !b.options.solver)
        b.options.solver = QUARKD_CG;
    TRY(command_connect(c));
    TRY(bench_generate(c, &b, 1));
    TRY(bench_make_spinors(c, &b, 1));
    show_progress("tuning and solving");
    timing best, other;
    TRY(time_warm(c, &b, &best));
    /* A solve is timed with the defaults. An iteration is timed with the fastest storage that has not been ruled out:
     * 8 reals can pay for a lone solve, and single precision for a batch, whose links cost arithmetic and not memory.
     */
    if (per_iteration && (b.width == 1 ? !b.options.link_reals : !b.options.sloppy)) {
        const quarkd_stage *first = &best.last.stages[0];
        b.options.sloppy = b.width == 1 ? b.options.sloppy : QUARKD_SINGLE;
        b.options.link_reals = b.width > 1 ? first->link_reals : first->link_reals < 12 ? 12 : 8;
        TRY(time_warm(c, &b, &other));
        best = other.seconds / other.iterations < best.seconds / best.iterations ? other : best;
    }
    show_progress(NULL);

    const timing *t = &best;
    TRY(per_iteration
            ? bench_report(c, &b, 1e6 * t->seconds / t->iterations, "microseconds per iteration and right-hand side", 0)
            : bench_report(c, &b, 1e3 * t->seconds, "milliseconds per solve", 0));
    say(c, "%.1f iterations on average. The last solve:\n", t->iterations);
    say_stages(c, &t->last);
    report(c, "iterations", json_number(t->iterations));
    report(c, "seconds_in_daemon", json_number(t->last.seconds));
    report(c, "reconstruct", json_integer(t->last.stages[0].link_reals));
    report(c, "precision", json_string(name_in(precision_names, t->last.stages[0].precision)));
    report(c, "stages", json_stages(&t->last));
    return QUARKD_OK;
}

quarkd_status run_bench_solve(command *c)
{
    return time_solves(c, false);
}

quarkd_status run_bench_iteration(command *c)
{
    return time_solves(c, true);
}

/* Each run has a new copy of the standard field, so it pays for whatever the daemon builds on that. The first run
 * compiles and tunes the kernels, and does not count. */
quarkd_status run_bench_propagator(command *c)
{
    bench b;
    bench_read(c, &b, QUARKD_CLOVER);
    TRY(command_connect(c));
    b.width = 3 * quarkd_action_spins(&b.action);
    for (int i = 0; i < b.width; i++) {
        TRY(quarkd_spinor_point(c->session, b.chain.dims, (int[4]){0}, i / 3, i % 3, &b.sources[i], c->error));
        TRY(quarkd_spinor_shared_for(c->session, b.chain.dims, &b.action, &b.solutions[i], c->error));
    }
    timing runs[4];
    b.options.tune = true;
    for (int i = 0; i < COUNT(runs); i++) {
        TRY(bench_generate(c, &b, 1));
        TRY(solve_all(c, &b, &runs[i]));
    }
    qsort(runs + 1, COUNT(runs) - 1, sizeof *runs, compare_seconds);
    const timing *median = &runs[2];
    TRY(bench_report(c, &b, 1e3 * b.width * median->seconds, "milliseconds per propagator", 0));
    say(c, "%.1f iterations on average. The last solve:\n", median->iterations);
    say_stages(c, &median->last);
    report(c, "iterations", json_number(median->iterations));
    report(c, "stages", json_stages(&median->last));
    return QUARKD_OK;
}

quarkd_status run_bench_ping(command *c)
{
    enum { WARM_UP = 100, PINGS = 5000 };
    TRY(command_connect(c));
    double start = 0;
    for (int i = -WARM_UP; i < PINGS; i++) {
        start = i == 0 ? seconds_now() : start;
        TRY(quarkd_ping(c->session, c->error));
    }
    const double microseconds = 1e6 * (seconds_now() - start) / PINGS;
    say(c, "%.1f microseconds per round trip\n", microseconds);
    report(c, "value", json_number(microseconds));
    report(c, "unit", json_string("microseconds per round trip"));
    return QUARKD_OK;
}

/* Kernels do not depend on the links or the couplings, so one quick solve on any field prepares them all. */
quarkd_status run_warm(command *c)
{
    bench b;
    bench_read(c, &b, QUARKD_CLOVER);
    option_required(&c->options, "action");
    TRY(command_connect(c));
    const double start = seconds_now();
    b.action.kappa = 0;
    b.action.mass = b.action.ls ? 0.9 : 10;
    b.options.tune = true;
    quarkd_spinor *source, *solution;
    TRY(advance_chain(c, &b.chain, 0, NULL, &b.gauge));
    TRY(quarkd_spinor_point(c->session, b.chain.dims, (int[4]){0}, 0, 0, &source, c->error));
    TRY(quarkd_spinor_resident_for(c->session, b.chain.dims, &b.action, &solution, c->error));
    show_progress("compiling and tuning");
    TRY(quarkd_solve(b.gauge, &b.action, &b.options, source, solution, NULL, c->error));
    show_progress(NULL);
    say(c, "ready after %.1f s\n", seconds_now() - start);
    report(c, "seconds", json_number(seconds_now() - start));
    return QUARKD_OK;
}
