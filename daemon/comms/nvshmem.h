/* NVSHMEM's host library, opened at run time. Its processing elements are the ranks of one sub-grid.
 *
 * Only its symmetric memory and its puts on a stream are used. Those may be captured in a graph, and they work between
 * ranks that share a GPU. Its waits take a fixed value, which a graph could not advance, and have no way out. Its
 * collectives fix no order of addition, and end the process if ranks share a GPU without MPS. */
#pragma once
#include "backend.h"
#include "comms/comms.h"

typedef struct nvshmem nvshmem;

/* Switches off the parts of NVSHMEM that are not used, unless the environment says otherwise. Call it before the
 * process has a second thread. */
void nvshmem_set_defaults(void);

/* These are collective. The first gives NULL on every rank if it fails on any, with the reason. */
nvshmem *nvshmem_open(comms *, quarkd_error *);
void nvshmem_close(nvshmem *);
void *nvshmem_take(nvshmem *, size_t bytes);
void nvshmem_give(nvshmem *, void *);

/* Gives the address at which a kernel reaches another rank's copy of symmetric memory, or NULL if none does. */
void *nvshmem_address(nvshmem *, void *own, int rank);

/* All addresses are symmetric. The counter gains 1 once the bytes have arrived. */
typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    long_word *counter;
    int rank;
} nvshmem_put;

/* Queues the puts, which travel side by side. What is queued next may overwrite their sources. */
void nvshmem_queue(nvshmem *, backend *, stream *, const nvshmem_put *, int count);
