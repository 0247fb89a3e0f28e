/* One solve, from the source to the verified solution.
 *
 * It owns its source and its double-precision solution. In each stage it borrows a slot in a batch, with the solution
 * so far as the guess. Before and after, its own work runs on the transfer streams, beside the batches. */
#pragma once
#include "lattice/task.h"
#include "solvers/batch.h"
#include "systems/preconditioner.h"

typedef struct {
    quarkd_solver solver;
    quarkd_precision precision;
    int link_reals, iterations, updates;
} solve_stage;

typedef struct {
    bool has_solution;
    double residual, heavy_quark_residual, slice_error;
    int iterations, link_reals, widest, deflated, stage_count;
    solve_stage stages[MAX_STAGES];
} solve_result;

typedef struct solve solve;

/* Gives the device memory of the solve's vectors at the start. */
size_t solve_bytes(const gauge_field *, const solve_request *);

/* Takes the memory and builds the operator, unless the preconditioner needs the room first, but queues nothing. It
 * takes ownership of the preconditioner, after a failure too. */
quarkd_status solve_create(gauge_field *, const solve_request *, preconditioner *, solve **, quarkd_error *);
void solve_destroy(solve *);

/* Says whether it has its memory and its problem, and is on its way to its first batch. */
bool solve_is_arriving(const solve *);

/* Gives the phase that the solve's time is now charged to. */
work_phase solve_phase(const solve *);

/* Says whether the solve's preconditioner is at work, which is outside the batches. */
bool solve_is_outside(const solve *);

typedef enum {
    SOLVE_WAITS,
    SOLVE_MOVED,
    SOLVE_WANTS_BATCH,  /* add its member to a batch for its problem, or call solve_fail */
    SOLVE_WANTS_PAUSE,  /* stop its member */
    SOLVE_NEEDS_MEMORY, /* its next stage has found no memory: step it once there may be some, or call solve_fail */
    SOLVE_DONE
} solve_progress;

/* Does what can be done without waiting. */
solve_progress solve_step(solve *);

const krylov_problem *solve_problem(const solve *);
const derived_holds *solve_holds(const solve *);
member *solve_member(solve *);

/* Says why the solve is waiting for memory. */
const quarkd_error *solve_shortage(const solve *);

/* Makes the solve finish early with this error, and with the best solution if it has begun. The caller stops its
 * member. */
void solve_fail(solve *, const quarkd_error *);

/* Gives the power of two by which the solve's vectors are multiplied, including those of further shifts. */
double solve_scale(const solve *);

/* Gives the result so far, in which the residual is an estimate. */
void solve_peek(const solve *, int *iterations, double *residual);

/* Gives the relative residual after each iteration, which the caller frees. It gives NULL unless the request asked for
 * it. */
double *solve_history(const solve *, size_t *count);

quarkd_status solve_outcome(const solve *, solve_result *, quarkd_error *);
