/* Keeps one batch for each Krylov problem, and decides which members run and when their kernels are tuned.
 *
 * One user's batches run side by side. While several users claim the device, batches take turns, so that the time of
 * each is known, and the members of a user who is ahead are paused.
 *
 * A new problem runs at once on the general kernels. It is tuned once it has had real use. That happens when the daemon
 * is idle or, if it never is, in short steps that take at most half of the time. */
#pragma once
#include "engine/shares.h"
#include "solvers/batch.h"

typedef struct scheduler scheduler;

/* A solve's membership of a batch. `entry` is NULL before and after. */
typedef struct membership {
    struct membership *next;
    struct entry *entry;
    member *member;
    job_share *share;
} membership;

/* A solve that is being loaded, and will then join the batch for its problem. */
typedef struct arrival {
    struct arrival *next, **link; /* The second is NULL unless it is expected. */
    const krylov_problem *problem;
} arrival;

scheduler *scheduler_create(shares *);
void scheduler_destroy(scheduler *);

/* Adds the member to the batch for its problem. The holds are those of the fields in its slot. */
quarkd_status scheduler_add(scheduler *, const krylov_problem *, member *, const derived_holds *, job_share *,
                            membership *, quarkd_error *);

/* A batch waits briefly for arrivals, since one that joins late makes all the others wait at the end. */
void scheduler_expect(scheduler *, arrival *, const krylov_problem *);
void scheduler_forget(arrival *);

/* Stops the member, as batch_stop does. */
void scheduler_stop(membership *);

/* Returns true if anything happened. `idle` says that no job is waiting for the device. */
bool scheduler_step(scheduler *, double now, bool idle);

/* Returns false once the scheduler needs no more steps. */
bool scheduler_busy(const scheduler *);
bool scheduler_tuning(const scheduler *);

/* Lets go of the operators that are held only to be tuned on, and says whether there were any. */
bool scheduler_drop_models(scheduler *);

const batch_counters *scheduler_counters(const scheduler *);
