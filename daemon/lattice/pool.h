/* A pool of device, pinned or plain host memory. Allocations that come back are kept and reused by size, so warm work
 * allocates nothing. Give memory back only once the device has finished with it.
 *
 * Taking is collective: if one rank has no room, none has, so the pools of all ranks stay alike. */
#pragma once
#include "backend.h"
#include "comms/comms.h"

/* What one user has of a pool. */
typedef struct {
    size_t used, limit;
} quota;

typedef struct {
    char *data;
    size_t bytes;
    quota *payer; /* NULL for the daemon's own */
} memory;

/* What stood in the way of a request. */
typedef enum {
    SHORT_OF_NOTHING,
    SHORT_FOR_GOOD, /* it is larger than the budget or the quota */
    SHORT_OF_QUOTA,
    SHORT_OF_BUDGET,
    SHORT_OUTSIDE /* the budget has room, but other processes hold the memory */
} shortage;

typedef struct pool {
    backend *backend;
    comms *comms;
    memory_kind kind;
    stream *stream;              /* for clearing */
    size_t budget, least_budget; /* of this rank, and of any */
    size_t used, idle;
    bool bypassed;        /* it keeps no block that comes back */
    uint64_t allocations; /* asked of the back end */
    /* This user is charged for what is taken. Memory that was last another user's is cleared first. */
    quota *payer;
    /* These describe the last refusal. */
    shortage shortage;
    size_t refused_total; /* what would have been in use */
    struct idle_block *blocks;
    /* The pool calls this when it has no room. It frees something of this payer's, or of anybody's if the payer is
     * NULL, and returns false if there is nothing. It may be NULL. */
    bool (*reclaim)(void *context, const quota *payer);
    void *reclaim_context;
} pool;

/* The budget is rounded down to whole MiB. */
void pool_init(pool *, backend *, comms *, stream *, memory_kind, size_t budget);

/* Refuses what would not fit the budget or the payer's quota even if they were empty. `what` names the use. */
quarkd_status pool_admit(pool *, size_t bytes, const char *what, quarkd_error *);

quarkd_status pool_take(pool *, size_t bytes, const char *what, memory *, quarkd_error *);

/* Takes memory that outlasts the job and serves everybody, and charges nobody. */
quarkd_status pool_take_unpaid(pool *, size_t bytes, const char *what, memory *, quarkd_error *);

/* Gives memory back and leaves *m empty. Empty memory is ignored. */
void pool_give(pool *, memory *m);

/* Frees memory instead of keeping it. Use it if another process may still have the memory mapped, or if its size is
 * unlikely to be asked for again. */
void pool_discard(pool *, memory *m);

/* Frees memory so that another allocator can have its room, which counts as in use until the loan ends. */
void pool_lend(pool *, memory *m);
void pool_end_loan(pool *, memory *m);

/* The most that the payer could have. */
size_t pool_allowance(const pool *);

/* Returns the idle allocations to the back end. */
void pool_trim(pool *);

/* Moves the charge to another payer, even beyond the limit. */
void memory_charge(memory *, quota *payer);

static inline double mebibytes(size_t bytes)
{
    return (double)bytes / 0x1p20;
}
