/* quarkctl bench gauge. Each step is timed in the client, on a field that an update has just made. */
#include "bench.h"

#include <stdlib.h>

enum { RUNS = 7, WARM_UP = 2 };
enum {
    UPDATE,
    ASQTAD_LINKS,
    HISQ_LINKS,
    ASQTAD_FORCE,
    HISQ_FORCE,
    GAUGE_FORCE,
    STEPS = GAUGE_FORCE + QUARKD_OWN_LOOPS
};

typedef struct {
    bench bench;
    quarkd_momentum *momentum, *sum;
    quarkd_fermion_terms terms;
} workload;

static quarkd_status run_step(command *c, workload *w, int step)
{
    quarkd_gauge *u = w->bench.gauge;
    quarkd_action quarks = w->bench.action;
    quarkd_gauge_action loops = QUARKD_GAUGE_ACTION_INIT;
    quarks.kind = step == ASQTAD_LINKS || step == ASQTAD_FORCE ? QUARKD_ASQTAD : QUARKD_HISQ;
    if (step == UPDATE) {
        TRY(quarkd_gauge_update(u, w->momentum, 0.01, false, &w->bench.gauge, c->error));
        quarkd_gauge_destroy(u);
        return QUARKD_OK;
    }
    if (step <= HISQ_LINKS)
        return quarkd_gauge_fatten(u, &quarks, QUARKD_NO_PHASES, NULL, NULL, c->error);
    if (step <= HISQ_FORCE)
        return quarkd_fermion_force(u, &quarks, &w->terms, 1, w->sum, NULL, c->error);
    loops.kind = step - GAUGE_FORCE;
    return quarkd_gauge_force(u, &loops, 1, w->sum, NULL, c->error);
}

static quarkd_status set_up(command *c, workload *w)
{
    bench *b = &w->bench;
    TRY(command_connect(c));
    TRY(advance_chain(c, &b->chain, 20, NULL, &b->gauge));
    TRY(quarkd_momentum_create(c->session, b->chain.dims, &w->momentum, c->error));
    TRY(quarkd_momentum_create(c->session, b->chain.dims, &w->sum, c->error));
    TRY(quarkd_momentum_refresh(w->momentum, 0, 1, 0, c->error));
    quarkd_source noise = QUARKD_SOURCE_INIT;
    noise.kind = QUARKD_Z4_NOISE;
    noise.time_step = 1;
    noise.all_spins = noise.all_colours = true;
    for (; noise.hit < (uint32_t)w->terms.count; noise.hit++) {
        TRY(quarkd_spinor_resident_for(c->session, b->chain.dims, &b->action, &b->solutions[noise.hit], c->error));
        TRY(quarkd_make_sources(b->gauge, &noise, 1, NULL, &b->solutions[noise.hit], c->error));
    }
    return QUARKD_OK;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

quarkd_status run_bench_gauge(command *c)
{
    static const char *const names[STEPS] = {"update",         "asqtad_fattening", "hisq_fattening",
                                             "asqtad_force",   "hisq_force",       "wilson_force",
                                             "symanzik_force", "iwasaki_force",    "milc_force"};
    workload w = {.terms = QUARKD_FERMION_TERMS_INIT};
    double weights[MAX_RHS], times[STEPS][RUNS];
    bench_read(c, &w.bench, QUARKD_HISQ);
    w.terms.count = (int)option_integer(&c->options, "terms", 1, 60, 12);
    w.terms.solutions = w.bench.solutions;
    w.terms.weights = weights;
    for (int i = 0; i < w.terms.count; i++)
        weights[i] = 1;
    TRY(set_up(c, &w));
    for (int n = -WARM_UP * STEPS; n < RUNS * STEPS; n++) {
        const double start = seconds_now();
        TRY(run_step(c, &w, (n + WARM_UP * STEPS) % STEPS));
        if (n >= 0)
            times[n % STEPS][n / STEPS] = 1e3 * (seconds_now() - start);
    }
    for (int step = 0; step < STEPS; step++) {
        qsort(times[step], RUNS, sizeof(double), compare);
        say(c, "%-18s %9.3f ms\n", names[step], times[step][RUNS / 2]);
        report(c, names[step], json_number(times[step][RUNS / 2]));
    }
    return bench_report(c, &w.bench, times[HISQ_FORCE][RUNS / 2] / times[HISQ_LINKS][RUNS / 2],
                        "fattenings for a HISQ force", 0);
}
