/* quarkctl selftest: a daemon's answers against the naive operators of reference.h. */
#pragma once
#include "command.h"
#include "selftest/reference.h"

/* Random links for an action, on the host and in the daemon, a random source, and room for two results. */
typedef struct {
    command *command;
    quarkd_action action;
    lattice lattice;
    quarkd_gauge *gauge;
    quarkd_spinor *in, *out, *other;
    number *b, *x, *y; /* their data */
} specimen;

/* Each check measures an error, and passes if that is within the limit. */
typedef quarkd_status check_function(specimen *, int variant, double *error);

check_function check_operator, check_compression, check_solver, check_shifts, check_norms, check_recurrence;
check_function check_fattening, check_projection, check_deflation, check_gauge_force, check_fermion_force;

/* Adds a check to the list for each transport between each two neighbours, and counts those that fail. */
quarkd_status check_transports(command *, const int dims[4], json_t *list, int *failed);
