/* A back end with its pools and standing streams: what all work on fields needs.
 *
 * On partitioned lattices each stream is a channel (comms/channels.h), and all tasks share the first. */
#pragma once
#include "base/key_set.h"
#include "lattice/geometry.h"
#include "lattice/halo.h"
#include "lattice/progress.h"
#include "profile/profile.h"

enum { TRANSFER_STREAMS = 2, IDLE_STREAMS = 16 };

typedef struct {
    uint64_t links_packed, clover_terms_built, links_fattened, links_projected, svd_links;
    uint64_t spaces_built, spaces_grown, deflations, deflation_passes, force_svd_links, force_filtered_links;
    uint64_t host_reorders, hierarchies_built, hierarchies_carried, coarse_inversions, transits;
} device_counters;

/* Zeros are the defaults. */
typedef struct {
    int reorder_on_host, no_device_pool, no_pinned_pool;
} device_switches;

typedef struct {
    size_t memory_budget, pinned_budget; /* 0 for the defaults */
    bool tuning;
    int tuning_rank;
    halo_settings halo;
    device_switches switches;
} device_settings;

typedef struct {
    backend *backend;
    comms *comms;
    pool memory, pinned;
    pool tables;   /* for batches' slot tables, which a full device must still have room for */
    stream *setup; /* for work on links, which the host waits for */
    /* Fields are copied in and out beside the running batches. Jobs take these streams in turn, so that one job's copy
     * overlaps another's kernels. */
    stream *inbound[TRANSFER_STREAMS], *outbound[TRANSFER_STREAMS];
    unsigned turn;
    struct transit *waiting_transits; /* These two are for systems/transit.h. */
    memory transit_tables;
    stream *idle_streams[IDLE_STREAMS]; /* They are kept for the next tasks. */
    int idle_stream_count;
    /* While a job starts, this is the place for a task that must finish before it can: see gauge/fattening.h. */
    struct task **prerequisite;
    bool partitioned, tuning, reorder_on_host;
    bool in_round; /* The task that was stepped last is waiting for its kernels. */
    int tuning_rank;
    key_set compiled; /* see device_compile_once */
    halo halo;
    device_progress progress;
    const void *batch_on[CHANNELS]; /* the batch that has last taken each channel */
    memory chunk;                   /* pinned, for fields on their way from or to a client */
    uint64_t use_clock;             /* orders cached state by its last use */
    device_counters counters;
} device;

/* Takes ownership of the back end, after a failure too. This and the functions below are collective, except for
 * device_health. */
quarkd_status device_create(backend *, comms *, const device_settings *, device **, quarkd_error *);
void device_destroy(device *);

/* The back end's fault, if it has one. */
quarkd_status device_health(const device *, quarkd_error *);

stream *device_take_stream(device *);
void device_give_stream(device *, stream *);

/* These are like the back end's functions, with the same answer on every rank: see lattice/progress.h. */
event *device_mark(device *, stream *);
bool device_reached(device *, event *);
double device_clock(const device *);

/* Records the sequence for the back end's `prepare`. In tuning it also chooses the halo policies of its hops. */
bool device_prepare(device *, preparation, sequence *, void *context);

/* If device_prepare has just returned false because a kernel does not compile, this says so, once. It is not
 * collective, but every rank gets the same answer. */
quarkd_status device_take_compile_failure(device *, quarkd_error *);

/* Compiles like device_prepare, but returns at once if a sequence with this key has been compiled before. */
bool device_compile_once(device *, preparation, uint64_t key, sequence *, void *context);
