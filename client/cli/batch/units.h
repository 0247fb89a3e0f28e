/* Computes one unit: its sources, solves and measurements. */
#pragma once
#include "batch/plan.h"

/* A field in the daemon. */
typedef struct {
    uint64_t checksum; /* these two are of the field as it came, before its group's `links` */
    double plaquette;
    quarkd_gauge *given, *links[]; /* the second by the plan's recipes */
} loaded_field;

/* One thread's spinors, which it keeps from unit to unit. */
typedef struct spare_spinors spare_spinors;

spare_spinors *spare_spinors_create(const plan *, command *);
void spare_spinors_destroy(spare_spinors *);

/* Gives the unit's record, and writes its propagator files. `saved` counts the solves that files stood for. */
quarkd_status unit_compute(spare_spinors *, const field *, const loaded_field *, const item *, const char *key,
                           json_t **record, long *saved);

/* Estimates the device memory of a unit, including the solver's vectors. */
double unit_bytes(const plan *, const item *, const int dims[4]);
