/* All work outside the batches is a task, which runs in short rounds. It has a stream of its own, and the engine waits
 * neither for its kernels to compile nor for them to run. A task's own struct starts with this one. */
#pragma once
#include "lattice/arrays.h"
#include "lattice/single_slot.h"
#include "lattice/slice_sums.h"

typedef struct task task;

/* The phases into which a job's time is divided. */
typedef enum { PHASE_SOLVE, PHASE_SETUP, PHASE_TRANSFER, PHASE_COMMUNICATION, WORK_PHASES } work_phase;

typedef struct {
    /* Queues the launches of this round. It changes nothing, so that it can be recorded. It is NULL for a task whose
     * rounds are all the host's work, in `conclude`. */
    void (*queue)(task *);
    /* Runs once the device has finished the round, and sets `done` after the last. It is NULL if there is one round. */
    quarkd_status (*conclude)(task *, quarkd_error *);
    /* These may be NULL. The second tells whether the round's work on another thread has finished too. */
    void (*destroy)(task *);
    bool (*host_is_done)(task *);
    bool without_slot; /* Its launches are all over items, so it needs no slot table. Its lattice may then be NULL. */
    /* This may be NULL too. It queues a round of each kind, and is only ever recorded, so that their kernels compile
     * side by side before the first. */
    void (*queue_every_kind)(task *);
} task_type;

enum { MAX_TASK_MEMORY = 2 * COLUMNS + 3 };

struct task {
    const task_type *type;
    geometry lattice;
    single_slot single;
    memory held[MAX_TASK_MEMORY], pinned;
    int held_count;
    event *queued;
    bool running, done;
    quarkd_error uncompiled; /* It is kept for the task's owner, since another job may be the one that steps it. */
    int round;
    /* The client is shown this progress. */
    int progress;
    double residual;
    double *values; /* for free() */
    size_t value_count;
};

/* Allocates `size` zeroed bytes. If it gives a task, that must be destroyed, after a failure too. */
quarkd_status task_create(const task_type *, size_t size, device *, const geometry *, task **, quarkd_error *);
void task_destroy(task *);

/* Takes device memory until the task ends. `what` names the use. */
quarkd_status task_take(task *, size_t bytes, const char *what, double **, quarkd_error *);

/* Gives the array's address on the device, or else takes room to stage it there. */
quarkd_status task_stage(task *, const field_array *, const char *what, double **, quarkd_error *);

/* Gives the device's fault, or the failure to compile one of the task's kernels. */
quarkd_status task_health(const task *, quarkd_error *);

/* Does what can be done without waiting, and says whether that was anything. A failure sets `done` too. */
bool task_step(task *, quarkd_error *);

typedef enum { STEP_WAITS, STEP_MOVED, STEP_DONE } step_outcome;

/* Like task_step. With `stop` the task ends after the round that is running, as cancelled. */
step_outcome task_advance(task *, bool stop, quarkd_error *);

/* Queues a kernel over sites, in double. Its sums are in the report once the round has ended. */
void task_run(task *, kernel_id, const void *args, int parity, int sums);

/* Adds up `count` runs of `lanes` numbers each, into the task's pinned memory. */
void task_queue_totals(task *, const double *sums, size_t count, unsigned lanes);

/* Gives the same totals in two launches, which is faster for many lanes. After its last run, `sums` must have room for
 * FOLDED_LANES more numbers for each run. */
enum { FOLDED_LANES = 64 };
void task_queue_folded_totals(task *, double *sums, size_t count, unsigned lanes);

/* How many threads share the sum over a time slice. */
unsigned count_lanes(const geometry *);
