/* A batch runs one Krylov problem for many slots, in blocks of iterations. Members join and leave between blocks, by
 * edits of the slot table. Two blocks are kept in flight, so the device never waits for the host to read a report. */
#pragma once
#include "solvers/krylov.h"

typedef struct batch batch;

typedef struct member {
    slot slot;          /* as it joins */
    slot_report report; /* the latest */
    bool ended;         /* it has left, and the device has finished with its vectors */
    int widest;         /* the most slots that it shared a block with, itself included */
    bool wants_tuned;   /* it waits for tuned kernels */
    bool paused;        /* it gives up its place in the blocks, and keeps its state */
    double seconds;     /* its part of the blocks' time, for the caller to take */
    struct member *next;
    int place; /* in the table, or -1 */
    bool stopping;
} member;

typedef struct {
    uint64_t blocks, slot_blocks; /* the second counts each block once for every slot in it */
    int widest;
} batch_counters;

quarkd_status batch_create(device *, const krylov_problem *, batch_counters *, batch **, quarkd_error *);
/* The batch must have no members. */
void batch_destroy(batch *);

const krylov_problem *batch_problem(const batch *);

/* Members join in the order added, as there is room. */
void batch_add(batch *, member *);

/* Ends the member after its next iteration, or at once if it is still waiting. */
void batch_stop(batch *, member *);

typedef enum { KERNELS_COMPILING, KERNELS_GENERAL, KERNELS_TUNED } kernel_state;

/* Says whether the member's kernels have been compiled. */
bool member_is_ready(const member *, kernel_state);

/* Neither waits, and each returns true if anything happened. The first reads the blocks that have finished. */
bool batch_read(batch *);
bool batch_queue(batch *, kernel_state);

/* Charges the time that the host has spent waiting for the batch, which accounts for the queueing itself. The time of a
 * block of iterations is divided evenly between its members. */
void batch_bill(batch *, double seconds);

int batch_capacity(const batch *);
bool batch_in_flight(const batch *);

/* Says whether the batch has members, or iterations in flight. */
bool batch_busy(const batch *);

/* A problem with a typical slot. The sequence on it is only for recording: it launches every kernel that a batch of
 * that problem does, for one slot and for many. */
typedef struct {
    device *device;
    const krylov_problem *problem;
    const slot *model;
} batch_sample;

void batch_queue_every_kernel(void *sample);

/* Call this when the kernels have been tuned. It builds the graphs of every width, so that none is built later. */
void batch_adopt_tuning(batch *);
