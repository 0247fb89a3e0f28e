/* The device's side of one solve: its memory, its operator, and the launches before and after the iterations. */
#pragma once
#include "solvers/solve_request.h"
#include "solvers/strategy.h"

/* Places in the report's sums. */
enum { SUM_MAGNITUDE, SUM_SOURCE, SUM_GUESS, SUM_RESIDUAL, SUM_HEAVY };

typedef struct {
    gauge_field *gauge;
    geometry lattice;
    const solve_request *request;
    solo solo;
    memory vectors; /* for the whole solve */
    memory scratch; /* for this stage */
    dirac_operator op;
    krylov_problem problem;
    int pass;
} solve_fields;

size_t solve_fields_bytes(const gauge_field *, const solve_request *, approach);
quarkd_status solve_fields_create(solve_fields *, gauge_field *, const solve_request *, quarkd_error *);
void solve_fields_destroy(solve_fields *);

/* Sets up the operator and the vectors for a stage. If that fails, the last stage's are still there. */
quarkd_status solve_fields_stage(solve_fields *, int pass, approach, quarkd_error *);

/* Sequences on a solve_fields. */
void queue_load(void *fields);        /* brings in the source and the guess, and reports their norms */
void queue_reduce(void *fields);      /* makes the right-hand side of this pass */
void queue_reconstruct(void *fields); /* completes the solution of this pass */
void queue_deliver(void *fields);     /* reports the true residual of the requested system, and sends the solution */
void queue_zero_solution(void *fields);
