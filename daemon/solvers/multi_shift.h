/* (M^+ M + shift_i) x_i = b for several shifts, or M x_i = b for several staggered masses.
 *
 * One solve for the smallest shift carries the others along, as far as the sloppy precision takes them. Each then gets
 * an ordinary solve with that as its guess, which checks its true residual and refines it if need be. */
#pragma once
#include "solvers/solve.h"

typedef struct {
    solve_request common; /* without a guess or a solution */
    bool of_masses;
    int count;
    double values[MAX_SHIFTS];
    double tolerances[MAX_SHIFTS]; /* 0 for as far as the shared iterations take it, and at least the common one */
    field_array solutions[MAX_SHIFTS];
} multi_shift_request;

typedef struct multi_shift multi_shift;

quarkd_status multi_shift_check(const multi_shift_request *, quarkd_error *);

/* Also gives the first solve, which is the caller's to run and destroy, like the others. */
quarkd_status multi_shift_create(gauge_field *, const multi_shift_request *, multi_shift **, solve **first,
                                 quarkd_error *);
void multi_shift_destroy(multi_shift *);

/* Once the first solve is done and has a solution. It waits for the device. */
void multi_shift_gather(multi_shift *, const solve *first);

quarkd_status multi_shift_refine(multi_shift *, int which, solve **, quarkd_error *);

/* Puts the shared iterations, as far as this one took part in them, ahead of those of its refinement. */
void multi_shift_complete(const multi_shift *, int which, solve_result *);
