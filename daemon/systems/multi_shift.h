/* (M^+ M + shift_i) x_i = b for several shifts, or M x_i = b for several staggered masses.
 *
 * One solve for the smallest shift carries the others along, as far as the sloppy precision takes them. Each then gets
 * an ordinary solve with that as its guess, which checks its true residual and refines it if need be. */
#pragma once
#include "systems/solve.h"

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

/* These give the system of one value's own solve, and the index of the value with the smallest shift. */
linear_system system_of_shift(const multi_shift_request *, int which);
int smallest_shift(const multi_shift_request *);

/* The device memory that it takes at least: the solutions, and one of the solves. */
size_t multi_shift_bytes(const gauge_field *, const multi_shift_request *);

/* With `apart`, the shifts share next to no iterations. The caller runs the first solve, and then the refinements. */
quarkd_status multi_shift_create(gauge_field *, const multi_shift_request *, bool apart, multi_shift **,
                                 quarkd_error *);
const solve_request *multi_shift_first(const multi_shift *);
void multi_shift_destroy(multi_shift *);

/* Takes the further shifts' solutions, once the first solve is done. It returns false while its kernels compile. */
bool multi_shift_gather(multi_shift *, const solve *first);

solve_request multi_shift_refinement(const multi_shift *, int which);

/* Adds the shared iterations that this shift took part in to the result of its refinement. */
void multi_shift_complete(const multi_shift *, int which, solve_result *);
