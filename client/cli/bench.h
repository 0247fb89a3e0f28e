/* The standard problem of the benchmarks: docs/performance.md gives the method. */
#pragma once
#include "fields.h"

enum { MAX_RHS = 64 };

typedef struct {
    quarkd_chain chain;
    quarkd_action action;
    quarkd_options options;
    int width;
    quarkd_gauge *gauge;
    quarkd_spinor *sources[MAX_RHS], *solutions[MAX_RHS];
} bench;

/* Reads the options over the standard problem, whose action is `kind`. */
void bench_read(command *, bench *, quarkd_action_kind kind);

/* Thermalises the standard field of this seed. */
quarkd_status bench_generate(command *, bench *, uint64_t seed);

/* Makes the solutions, and sources that are random on every site. */
quarkd_status bench_make_spinors(command *, bench *, uint64_t seed);

/* Reports the figure with the device and the copy kernel's bandwidth, which is measured now unless it is given. */
quarkd_status bench_report(command *, const bench *, double value, const char *unit, double copy_bytes_per_second);

/* Solves until the daemon has tuned its kernels and settled on a solver. */
quarkd_status bench_warm_up(command *, bench *);
