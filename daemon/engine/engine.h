/* The engine thread owns the device. Other threads hand it jobs, and never wait for the device themselves. */
#pragma once
#include "engine/job.h"
#include "engine/open_device.h"
#include "engine/usage.h"

typedef struct engine engine;

typedef struct {
    char backend[16], device[256];
    int queued, running, gauge_fields, spinors;
    bool tuning;
    size_t device_used, device_idle, device_budget, pinned_used, shared_bytes, shared_budget, spilled_bytes;
    uint64_t solves, iterations, device_allocations, pinned_allocations;
    backend_counters kernels;
    device_counters derived;
    exchange_counters halos;
    uint64_t halos_tuned;
    store_counters store;
    batch_counters batches;
    quarkd_error fault;
} engine_status;

/* `wake` is called on the engine thread when engine_collect has something new. */
quarkd_status engine_create(const engine_settings *, const operation *const *operations, comms *, void (*wake)(void *),
                            void *context, engine **, quarkd_error *);

/* Every job must have been collected. It waits until the engines of the other ranks are being destroyed too. */
void engine_destroy(engine *);

/* These take effect in the order of the calls. */
void engine_submit(engine *, job *const *jobs, size_t count);
void engine_release(engine *, object *);
/* Releases a buffer whose client may still write to it, and which therefore is not used again. */
void engine_discard(engine *, object *);
void engine_cancel(engine *, const job *);
void engine_set_terms(engine *, uid_t, const terms *);

/* Takes the finished jobs, oldest first, linked by `next`. */
job *engine_collect(engine *);

engine_status engine_read_status(engine *);

/* Gives a copy of the usage. Free it with usage_free. */
usage_snapshot engine_read_usage(engine *);

/* Returns false if the engine has had work since the last call, and has not completed a turn of its loop. */
bool engine_is_alive(engine *);
