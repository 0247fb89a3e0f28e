/* Quenched gauge fields with the Wilson action. The random numbers depend on the seed, the sweep's number and the
 * link alone, so a chain is the same however it is cut into calls or split over ranks. */
#pragma once
#include "gauge/gauge_field.h"

typedef struct {
    double beta;
    uint64_t seed;
    int overrelaxations; /* after each heatbath pass */
} heatbath_parameters;

void heatbath_start(gauge_field *, launch_context *, uint64_t seed, bool hot);

/* Sweeps are numbered from 1. */
void heatbath_sweep(gauge_field *, launch_context *, const heatbath_parameters *, unsigned sweep);
