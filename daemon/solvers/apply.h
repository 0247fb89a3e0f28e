/* One application of a system's matrix. A lower precision is offered so that the sloppy operator can be checked. */
#pragma once
#include "lattice/arrays.h"
#include "solvers/system.h"

typedef struct {
    linear_system system;
    field_array in, out;
    quarkd_precision precision;
    int link_reals; /* 0 for the default */
} apply_request;

typedef struct apply apply;

quarkd_status apply_create(gauge_field *, const apply_request *, apply **, quarkd_error *);
void apply_destroy(apply *);

/* Does what can be done without waiting, and returns true once it has finished. */
bool apply_step(apply *);

quarkd_status apply_outcome(const apply *, int *link_reals, quarkd_error *);
