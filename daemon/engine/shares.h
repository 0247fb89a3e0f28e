/* Each user's account with the device, and whose turn it is.
 *
 * An account's clock is its device time over its weight. Among those that claim the device, one whose clock is more
 * than a quantum ahead of the slowest waits until that has caught up. A user who has been away is at most a small
 * credit behind, so a new solve starts at once, and no time can be hoarded.
 *
 * A step of work is not interrupted. So beside long steps, the device is kept free for a while after a user's small
 * request, at that user's cost. Otherwise each of a row of requests would wait out a whole step. */
#pragma once
#include "lattice/device.h"
#include <stdatomic.h>
#include <sys/types.h>

/* A limit is a size in bytes, or else a fraction of the daemon's budget. */
typedef struct {
    size_t mebibytes;
    int percent;
} allowance;

typedef struct {
    double weight;
    allowance device, shared, spill;
    int kernels_per_hour;
} terms;

typedef struct job job;

typedef struct {
    job *first, **end;
    int count;
} job_list;

/* A user has three queues. Solves wait for a place in a batch, and suspects to have the device to themselves. Other
 * jobs seldom wait. */
typedef enum { LINE_OTHERS, LINE_SOLVES, LINE_SUSPECTS, LINES } line;

typedef struct {
    double seconds;
    bool has_stepped; /* set it when a round or a block of the user's work has ended */
} charge;

typedef struct account {
    struct account *next; /* the slowest clock first */
    uid_t uid;
    terms terms;
    quota device, pinned, shared, spilled;
    int buffers, names;
    double kernel_credit, kernel_credit_at;

    job_list queued[LINES];
    int running, suspects_running, short_of_memory;

    double seconds; /* of the device, in all */
    double clock;
    charge own, agreed; /* what this rank has measured, and what the ranks will add to the clock */
    bool is_claimant;
    double absent;            /* the seconds in which it could have claimed again, and has not */
    double step, step_so_far; /* the charges for its recent steps, and for the one that is running */
    bool claims;              /* set it whenever the user has work that the device could do */
    bool waits;               /* set it when the host waits for such work outside a batch */
    bool ahead;
    int top_priority, running_slots; /* the scheduler's */
    int moved;                       /* this and the next are the queue's */
    uint64_t last_alone;
} account;

/* Says whose account some work is charged to, and how it is scheduled. */
typedef struct {
    account *account;
    int priority;
    bool alone, tune_first;
    _Atomic double seconds;
    quarkd_error
        uncompiled; /* If a kernel that the work needs does not compile, the work is stopped, and ends with this. */
} job_share;

typedef struct {
    device *device;
    account *accounts;
    int count;
    double floor; /* the slowest clock among the claimants, which never goes back */
    bool contended;
    account *alone; /* whose suspect has the device to itself, or NULL */
    double lap_start, waited, settled_at;
} shares;

void shares_destroy(shares *);

/* Finds or creates a user's account. A new one has no limits until it gets its terms. */
account *account_of(shares *, uid_t);

/* Memory that is taken from now on is this account's, or the daemon's if that is NULL. */
void shares_set_payer(shares *, account *);

/* Says whether this work may use the device now, which it may not during another job's turn as a suspect. */
bool shares_allow(const shares *, const job_share *);

/* Charges the host's time since the last call to this work, or with NULL adds it to `waited`. */
void shares_lap(shares *, job_share *);
void shares_skip_lap(shares *);
/* Follows a time in which the engine had no work. */
void shares_wake(shares *, double now);
void account_charge(account *, double seconds);
void job_share_charge(job_share *, double seconds);

/* Divides `waited` evenly between so many batches and the accounts that wait, and returns the part of each. */
double shares_divide_wait(shares *, int batches);

/* Several ranks go by the charges that rank 0 announces at the start of a turn. Those that do not fit wait for the
 * next. */
enum { MAX_ANNOUNCED_CHARGES = 8 };

typedef struct {
    int count;
    uid_t users[MAX_ANNOUNCED_CHARGES];
    charge charges[MAX_ANNOUNCED_CHARGES];
} charge_news;

void shares_list_charges(const shares *, charge_news *);
void shares_adopt_charges(shares *, const charge_news *);

/* Advances the clocks, and sets `ahead` and `contended`. Call it once in every turn. */
void shares_settle(shares *, double now);

extern const double quantum_seconds;
