#include "engine/shares.h"

#include "base/heap.h"

#include <math.h>

const double quantum_seconds = 0.008;

/* A user's claim lasts a little longer than its work, so that a client who asks for one solve at a time does not lose
 * its turn between them. It lasts as long as another user's step would, within these bounds. */
static const double credit_seconds = 0.1, shortest_claim_seconds = 0.003, longest_claim_seconds = 0.05;

/* A turn of the engine that takes longer than this has run some work, during which no request could be taken. */
static const double idle_turn_seconds = 0.001;

void shares_destroy(shares *s)
{
    for (account *a = s->accounts, *next; a; a = next) {
        next = a->next;
        free(a);
    }
}

account *account_of(shares *s, uid_t uid)
{
    account *a = s->accounts;
    while (a && a->uid != uid)
        a = a->next;
    if (a)
        return a;
    a = NEW(account);
    *a = (account){.next = s->accounts, .uid = uid, .terms.weight = 1, .clock = s->floor - credit_seconds};
    a->device.limit = a->pinned.limit = a->shared.limit = a->spilled.limit = SIZE_MAX;
    for (int i = 0; i < LINES; i++)
        a->queued[i].end = &a->queued[i].first;
    s->count++;
    return s->accounts = a;
}

void shares_set_payer(shares *s, account *a)
{
    s->device->memory.payer = a ? &a->device : NULL;
    s->device->pinned.payer = a ? &a->pinned : NULL;
}

bool shares_allow(const shares *s, const job_share *work)
{
    return s->alone == (work->alone ? work->account : NULL) || s->device->backend->fault.status;
}

/* ---- Charges ---- */

void account_charge(account *a, double seconds)
{
    a->own.seconds += seconds;
    a->seconds += seconds;
}

void job_share_charge(job_share *work, double seconds)
{
    account_charge(work->account, seconds);
    atomic_store_explicit(&work->seconds, work->seconds + seconds, memory_order_relaxed);
}

void shares_lap(shares *s, job_share *work)
{
    const double now = clock_seconds();
    if (work)
        job_share_charge(work, now - s->lap_start);
    else
        s->waited += now - s->lap_start;
    s->lap_start = now;
}

void shares_skip_lap(shares *s)
{
    s->lap_start = clock_seconds();
}

void shares_wake(shares *s, double now)
{
    shares_skip_lap(s);
    for (account *a = s->accounts; a; a = a->next)
        a->absent += now - s->settled_at;
}

/* If the device has nothing to do, the waiting time is charged to the users for whom it is being kept free. */
double shares_divide_wait(shares *s, int batches)
{
    int parties = batches;
    for (const account *a = s->accounts; a; a = a->next)
        parties += a->waits;
    const bool kept = !parties && s->contended;
    for (account *a = s->accounts; a && kept; a = a->next)
        parties += a->waits = a->is_claimant && !a->ahead;
    const double each = parties ? s->waited / parties : 0;
    for (account *a = s->accounts; a; a = a->next) {
        account_charge(a, a->waits ? each : 0);
        a->waits = false;
    }
    s->waited = 0;
    return each;
}

/* ---- Turns ---- */

/* No account is left out for long: its clock stands still meanwhile, and the slowest clocks are listed first. */
void shares_list_charges(const shares *s, charge_news *news)
{
    *news = (charge_news){0};
    for (const account *a = s->accounts; a && news->count < MAX_ANNOUNCED_CHARGES; a = a->next) {
        if (a->own.seconds > 0 || a->own.has_stepped) {
            news->users[news->count] = a->uid;
            news->charges[news->count++] = a->own;
        }
    }
}

static void agree_on(account *a, charge agreed)
{
    a->agreed = agreed;
    a->own = (charge){0};
}

void shares_adopt_charges(shares *s, const charge_news *news)
{
    for (int i = 0; i < news->count; i++)
        agree_on(account_of(s, news->users[i]), news->charges[i]);
}

/* The accounts are nearly in order, and one pass of bubble sort in each turn keeps them so. */
static void sort_accounts(shares *s)
{
    for (account **link = &s->accounts; *link && (*link)->next; link = &(*link)->next) {
        account *first = *link, *second = first->next;
        if (second->clock < first->clock) {
            first->next = second->next;
            second->next = first;
            *link = second;
        }
    }
}

static void measure_step(account *a)
{
    a->step_so_far += a->agreed.seconds;
    if (a->agreed.has_stepped) {
        a->step = fmax(a->step_so_far, 0.8 * a->step);
        a->step_so_far = 0;
    }
}

static double claim_seconds(const shares *s, const account *of)
{
    double seconds = shortest_claim_seconds;
    for (const account *a = s->accounts; a; a = a->next)
        seconds = a != of && a->is_claimant ? fmax(seconds, a->step) : seconds;
    return fmin(seconds, longest_claim_seconds);
}

void shares_settle(shares *s, double now)
{
    for (account *a = s->accounts; a && s->device->comms->size == 1; a = a->next)
        agree_on(a, a->own);
    if (s->count < 2) {
        if (s->accounts)
            s->accounts->agreed = (charge){0};
        return;
    }
    double slowest = INFINITY;
    int claimants = 0;
    for (account *a = s->accounts; a; a = a->next) {
        a->clock = fmax(a->clock, s->floor - credit_seconds / a->terms.weight) + a->agreed.seconds / a->terms.weight;
        measure_step(a);
        a->agreed = (charge){0};
        a->absent = a->claims ? 0 : a->absent + fmin(now - s->settled_at, idle_turn_seconds);
        a->is_claimant = a->claims || (a->is_claimant && a->absent < claim_seconds(s, a));
        a->claims = false;
        claimants += a->is_claimant;
        slowest = a->is_claimant ? fmin(slowest, a->clock) : slowest;
    }
    for (account *a = s->accounts; a; a = a->next)
        a->ahead = (a->clock - slowest) * a->terms.weight > (a->ahead ? 0 : quantum_seconds);
    s->floor = claimants ? fmax(s->floor, slowest) : s->floor;
    s->contended = claimants > 1;
    s->settled_at = now;
    sort_accounts(s);
}
