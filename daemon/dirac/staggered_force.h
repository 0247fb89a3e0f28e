/* The force of S = sum_i weight_i phi_i^+ (M^+ M + shift_i)^-1 phi_i on the even sites, for staggered quarks.
 *
 * With the solutions x_i there, and H x_i on the odd sites, dS = -2 sum_i weight_i Re (H x_i)^+ dH x_i. */
#pragma once
#include "dirac/action.h"
#include "gauge/momentum.h"

typedef struct {
    field_array solution;
    double weight, naik_epsilon;
} force_term;

typedef struct {
    action_parameters action; /* without a Naik epsilon */
    force_target target;
    double filter;
    bool complete; /* the odd sites hold H x already */
    int count;
    force_term terms[MAX_FORCE_TERMS];
} staggered_force_request;

quarkd_status staggered_force_check(const staggered_force_request *, quarkd_error *);

/* Gives the number of fields of links that the force takes. */
int staggered_force_fields(const staggered_force_request *);

/* If it gives a task, that must be destroyed, after a failure too. */
quarkd_status staggered_force_create(gauge_field *, const staggered_force_request *, task **, quarkd_error *);
