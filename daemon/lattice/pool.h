/* A pool of device or pinned memory. Blocks that come back are kept and reused by size, so warm work allocates nothing.
 * Give a block back only once the device has finished with it. */
#pragma once
#include "backend.h"

typedef struct {
    char *data;
    size_t bytes;
} memory;

typedef struct pool {
    backend *backend;
    memory_kind kind;
    size_t budget, used, idle;
    uint64_t allocations; /* asked of the back end */
    uint64_t shortages;   /* refusals of a size that would fit an empty pool */
    struct idle_block *blocks;
    /* Asked to give something back when there is no room. Returns false if it has nothing. May be NULL. */
    bool (*reclaim)(void *context);
    void *reclaim_context;
} pool;

/* `what` names the use, for the error. */
quarkd_status pool_take(pool *, size_t bytes, const char *what, memory *, quarkd_error *);

/* Leaves *m empty. An empty one is ignored. */
void pool_give(pool *, memory *m);

/* Returns the idle blocks to the back end. */
void pool_trim(pool *);
