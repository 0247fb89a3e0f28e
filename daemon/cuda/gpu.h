/* The state that the parts of the CUDA back end share. */
#pragma once
#include "cuda/compiler.h"
#include "cuda/libraries.h"
#include "cuda/tunecache.h"

typedef struct search search;

/* How one kernel variant is launched on one lattice, for a lone slot or for many. */
typedef struct plan {
    struct plan *next;
    struct plan_key {
        unsigned options[2];
        int kernel, precision, sums, both_parities, wide, sparse;
        int extent[4], origin[4], global[4], partitioned;
    } key;
    shape shape;
    program *program;
    bool tuned;
    search *search; /* while it is being tuned */
} plan;

enum { PLAN_BUCKETS = 1024, SPARE_EVENTS = 512 };

typedef struct {
    backend backend;
    driver_library cu;
    CUdevice device;
    int multiprocessors;
    bool chained_launches; /* a kernel may start up while the one before it runs */
    bool tuning;
    compiler *compiler;
    tunecache *cache;
    plan *plans[PLAN_BUCKETS];
    CUevent spare_events[SPARE_EVENTS];
    int spare_count;

    bool rehearsing, unfinished;
    rehearsal level;
    double slice_end; /* when the tuner must hand the device back */
    CUstream tuning_stream;
    CUdeviceptr tuning_memory;
    size_t tuning_bytes;
} gpu;

/* Records the first failure as the back end's fault. */
bool gpu_check(gpu *, CUresult, const char *what);
#define CALL(g, function, ...) gpu_check(g, (g)->cu.function(__VA_ARGS__), #function)

/* launcher.c */
unsigned gpu_launch(backend *, stream *, const launch *);
unsigned gpu_launch_shaped(gpu *, CUstream, const launch *, const shape *, program *);
bool gpu_load(gpu *, program *, bool wait);
void gpu_drop(gpu *, program *);
void gpu_prefetch(gpu *);
void gpu_forget_plans(gpu *);

/* tuner.c */
void tuner_advance(gpu *, plan *, const launch *);
void tuner_abandon(gpu *, plan *);

/* trial.c */
void tuner_release_memory(gpu *);
