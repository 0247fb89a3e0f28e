/* A pool of device or pinned memory. Blocks that come back are kept and reused by size, so warm work allocates nothing.
 * Give a block back only once the device has finished with it.
 *
 * Taking is collective: if one rank has no room, none has, so the pools of all ranks stay alike. */
#pragma once
#include "backend.h"
#include "comms/comms.h"

typedef struct {
    char *data;
    size_t bytes;
} memory;

typedef struct pool {
    backend *backend;
    comms *comms;
    memory_kind kind;
    size_t budget, least_budget; /* of this rank, and of any */
    size_t used, idle;
    uint64_t allocations; /* asked of the back end */
    uint64_t shortages;   /* refusals of a size that would fit an empty pool */
    struct idle_block *blocks;
    /* Asked to give something back when there is no room. Returns false if it has nothing. May be NULL. */
    bool (*reclaim)(void *context);
    void *reclaim_context;
} pool;

/* The budget is rounded down to whole MiB. */
void pool_init(pool *, backend *, comms *, memory_kind, size_t budget);

/* `what` names the use, for the error. */
quarkd_status pool_take(pool *, size_t bytes, const char *what, memory *, quarkd_error *);

/* Leaves *m empty. An empty one is ignored. */
void pool_give(pool *, memory *m);

/* Returns the idle blocks to the back end. */
void pool_trim(pool *);
