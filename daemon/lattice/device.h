/* A back end with its pools and standing streams: what all work on fields needs. */
#pragma once
#include "lattice/geometry.h"
#include "lattice/pool.h"

enum { TRANSFER_STREAMS = 2 };

typedef struct {
    uint64_t links_packed, clover_terms_built;
} device_counters;

typedef struct {
    backend *backend;
    comms *comms;
    pool memory, pinned;
    pool tables;   /* for batches' slot tables, which a full device must still have room for */
    stream *setup; /* for work on links, which the host waits for */
    /* Fields come and go beside the running batches. Jobs take these in turn, so that one's copy overlaps another's
     * kernels. */
    stream *inbound[TRANSFER_STREAMS], *outbound[TRANSFER_STREAMS];
    unsigned turn;
    uint64_t use_clock; /* orders cached state by its last use */
    device_counters counters;
} device;

/* Takes the back end over. A budget of 0 is all of its memory. */
device *device_create(backend *, comms *, size_t memory_budget);
void device_destroy(device *);

/* The back end's fault, if it has one. */
quarkd_status device_health(const device *, quarkd_error *);
