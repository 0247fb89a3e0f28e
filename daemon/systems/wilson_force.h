/* The force of the Wilson family. With K the system's matrix, a term adds dS = -2 weight Re y^+ dK x, where y is K x
 * unless it is given. Each parity adds S = -determinant ln |det A|.
 *
 * On one parity, x and y are first completed on the other so that y^+ dK x is Y^+ dM X. */
#pragma once
#include "gauge/momentum.h"
#include "systems/system.h"

typedef struct {
    field_array solution, left;
    double weight;
} wilson_term;

/* Without a momentum there are no terms, and the task's two values are ln |det A| on each parity. */
typedef struct {
    linear_system system;
    force_target target;
    double determinants[2];
    int count;
    wilson_term terms[MAX_FORCE_TERMS];
} wilson_force_request;

size_t wilson_force_site_bytes(const wilson_force_request *);

/* If it gives a task, that must be destroyed, after a failure too. */
quarkd_status wilson_force_create(gauge_field *, const wilson_force_request *, task **, quarkd_error *);
