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
typedef struct workbench workbench;

workbench *workbench_create(const plan *, command *);
void workbench_destroy(workbench *);

/* Gives the unit's record, and writes its propagator files. */
quarkd_status unit_compute(workbench *, const field *, const loaded_field *, const item *, const char *key,
                           json_t **record);

/* About what a unit takes on the device, with the solver's vectors. */
double unit_bytes(const plan *, const item *, const int dims[4]);
