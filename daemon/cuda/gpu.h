/* The state that the parts of the CUDA back end share. */
#pragma once
#include "cuda/compiler.h"
#include "cuda/libraries.h"
#include "cuda/tunecache.h"
#include "launch_list.h"

typedef struct search search;

/* How one kernel variant is launched on one lattice, for a lone slot or for many. */
typedef struct plan {
    struct plan *next;
    struct plan_key {
        unsigned options[2];
        int kernel, precision, sums, both_parities, wide, sparse;
        int extent[4], global[4], partitioned, deferred, spins, slices;
    } key;
    shape shape;
    program *program;
    bool tuned;
    search *search;   /* while it is being tuned */
    program *adopted; /* another rank's choice, until it is compiled */
} plan;

enum { PLAN_BUCKETS = 1024, SPARE_EVENTS = 512 };

typedef struct {
    backend backend;
    driver_library cu;
    CUdevice device;
    char bus_id[31];
    int multiprocessors;
    bool chained_launches; /* a kernel may start up while the one before it runs */
    tuning_role tuning;
    bool one_variant;
    gpu_switches switches;
    size_t managed_room; /* what was free at the start */
    compiler *compiler;
    tunecache *cache;
    plan *plans[PLAN_BUCKETS];
    CUevent spare_events[SPARE_EVENTS];
    int spare_count;
    CUevent link;  /* between streams */
    CUevent epoch; /* what stamps are timed from */
    double epoch_at;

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
/* Returns false while the program is compiling. It leaves `function` NULL if that has failed. */
bool gpu_load(gpu *, program *, bool wait);
void gpu_drop(gpu *, program *);
bool gpu_prepare(backend *, preparation, const launch_list *);
unsigned gpu_count_blocks(backend *, const launch *);
void gpu_forget_plans(gpu *);

/* memory.c */
void *gpu_allocate(backend *, memory_kind, size_t bytes);
void gpu_release(backend *, memory_kind, void *);
bool gpu_pin(backend *, void *, size_t bytes);
void gpu_unpin(backend *, void *);

/* peers.c */
void gpu_name_place(gpu *, CUdevice, char place[PLACE_BYTES]);
peer_handle gpu_share(backend *, void *, size_t bytes);
void gpu_unshare(backend *, void *, size_t bytes, const peer_handle *);
bool gpu_has_link(backend *, const char *place, int worst_link);
void *gpu_attach(backend *, const peer_handle *, size_t bytes);
void gpu_detach(backend *, void *, size_t bytes);

/* tuner.c */
void tuner_advance(gpu *, plan *, const launch *);
void tuner_abandon(gpu *, plan *);

/* trial.c */
void tuner_release_memory(gpu *);
/* Compiles, loads and runs one small kernel. */
quarkd_status gpu_try_kernel(gpu *, quarkd_error *);
