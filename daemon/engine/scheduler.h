/* Keeps one batch for each Krylov problem, runs them side by side, and decides when their kernels are tuned.
 *
 * A new problem runs at once on the general kernels. It is tuned once it has been used in earnest: when the daemon is
 * idle, or, if it never is, in slices that take at most half of the time. */
#pragma once
#include "solvers/solve.h"

typedef struct scheduler scheduler;

scheduler *scheduler_create(device *);
void scheduler_destroy(scheduler *);

/* Adds the solve's member to the batch for its problem. With `tune_first`, it waits there until the batch is tuned. */
quarkd_status scheduler_add(scheduler *, solve *, bool tune_first, batch **, quarkd_error *);

/* Returns true if anything happened. `idle` says that no job is waiting for the device. */
bool scheduler_step(scheduler *, bool idle);

/* False once it needs no more steps. */
bool scheduler_busy(const scheduler *);
bool scheduler_tuning(const scheduler *);

/* Lets go of the operators that are held only to be tuned on. */
void scheduler_drop_models(scheduler *);

const batch_counters *scheduler_counters(const scheduler *);
