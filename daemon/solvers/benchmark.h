/* Times one tuned kernel on random vectors, and the copy kernel that it is measured against. */
#pragma once
#include "solvers/system.h"

typedef struct {
    quarkd_bench_kind kind;
    action_parameters action;
    quarkd_precision precision;
    int link_reals; /* 0 for the default */
    int width;
} benchmark_request;

/* The first three are for one slice of one right-hand side, on one rank. */
typedef struct {
    double seconds, flops, bytes; /* bytes: each link, input and output moved once */
    double copy_bandwidth;
    int link_reals;
    bool has_halo;
    halo_policy halo;
} benchmark_result;

typedef struct benchmark benchmark;

quarkd_status benchmark_check(const benchmark_request *, quarkd_error *);
quarkd_status benchmark_create(gauge_field *, const benchmark_request *, benchmark **, quarkd_error *);
void benchmark_destroy(benchmark *);

/* Tunes for a slice of time, and returns true once the kernel is tuned. */
bool benchmark_tune(benchmark *);

/* Holds the device for about a quarter of a second. */
quarkd_status benchmark_measure(benchmark *, benchmark_result *, quarkd_error *);
