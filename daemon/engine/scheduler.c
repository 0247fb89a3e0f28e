#include "engine/scheduler.h"

#include "base/fatal.h"
#include "base/heap.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { MAX_BATCHES = 64, EARNEST_SOLVES = 8 };

static const double earnest_seconds = 0.1, heavy_seconds = 1.0, quiet_seconds = 0.05, gathering_seconds = 7e-4;

typedef struct entry {
    struct entry *next;
    batch *batch;
    membership *memberships;
    bool due;               /* it has members that are not paused */
    uint64_t last_turn;     /* under contention */
    double gathering_since; /* when it began to wait for arrivals, or 0 */
    int solves;
    double busy_seconds;
    kernel_state kernels;
    account *tune_first; /* who waits for its tuning, if anybody */
    /* The tuner needs real links, so the latest operator is held until then. */
    bool has_model;
    slot model;
    derived_holds holds;
} entry;

struct scheduler {
    device *device;
    shares *shares;
    entry *entries; /* most recently used first */
    arrival *arrivals;
    batch_counters counters;
    bool uses_model; /* It is compiling or tuning on one. */
    uint64_t turn;
    double last_step, last_job, next_slice, turn_end;
};

scheduler *scheduler_create(shares *users)
{
    scheduler *s = NEW(scheduler);
    s->shares = users;
    s->device = users->device;
    return s;
}

static void drop_model(entry *e)
{
    holds_release(&e->holds);
    e->has_model = false;
    e->tune_first = NULL;
}

static void remove_entry(entry **link)
{
    entry *e = *link;
    *link = e->next;
    batch_destroy(e->batch);
    drop_model(e);
    free(e);
}

void scheduler_destroy(scheduler *s)
{
    while (s->entries)
        remove_entry(&s->entries);
    free(s);
}

static void trim(scheduler *s)
{
    int kept = 0;
    for (entry **link = &s->entries; *link;) {
        if (++kept >= MAX_BATCHES && !batch_busy((*link)->batch))
            remove_entry(link);
        else
            link = &(*link)->next;
    }
}

/* Each field of a trajectory has a preconditioner of its own, and so a batch of its own, with the same kernels. The
 * work that counts towards tuning those passes on, and the earlier batches stop holding their fields for the tuner. */
static void succeed(scheduler *s, entry *e)
{
    const size_t common = offsetof(krylov_problem, preconditioner.parameters);
    for (entry *old = s->entries; old; old = old->next) {
        if (!old->memberships && memcmp(batch_problem(old->batch), batch_problem(e->batch), common) == 0) {
            e->solves = old->solves > e->solves ? old->solves : e->solves;
            e->busy_seconds = fmax(old->busy_seconds, e->busy_seconds);
            drop_model(old);
        }
    }
}

static quarkd_status find_entry(scheduler *s, const krylov_problem *p, entry **found, quarkd_error *err)
{
    entry **link = &s->entries;
    while (*link && memcmp(batch_problem((*link)->batch), p, sizeof *p) != 0)
        link = &(*link)->next;
    entry *e = *link;
    if (e) {
        *link = e->next;
    } else {
        batch *b;
        trim(s);
        TRY(batch_create(s->device, p, &s->counters, &b, err));
        e = NEW(entry);
        e->batch = b;
        succeed(s, e);
    }
    e->next = s->entries;
    *found = s->entries = e;
    return QUARKD_OK;
}

quarkd_status scheduler_add(scheduler *s, const krylov_problem *problem, member *added, const derived_holds *holds,
                            job_share *work, membership *t, quarkd_error *err)
{
    entry *e;
    TRY(find_entry(s, problem, &e, err));
    e->solves++;
    if (e->kernels != KERNELS_TUNED) {
        holds_release(&e->holds);
        e->holds = holds_share(holds);
        e->model = added->slot;
        e->has_model = true;
        e->tune_first = work->tune_first ? work->account : e->tune_first;
    }
    added->wants_tuned = work->tune_first;
    batch_add(e->batch, added);
    *t = (membership){e->memberships, e, added, work};
    e->memberships = t;
    return QUARKD_OK;
}

void scheduler_expect(scheduler *s, arrival *a, const krylov_problem *p)
{
    *a = (arrival){s->arrivals, &s->arrivals, p};
    if (a->next)
        a->next->link = &a->next;
    s->arrivals = a;
}

void scheduler_forget(arrival *a)
{
    if (a->link && (*a->link = a->next))
        a->next->link = a->link;
    a->link = NULL;
}

/* Charges the members' time, and lets go of those that have ended. */
static void charge_members(entry *e)
{
    for (membership **link = &e->memberships, *t; (t = *link);) {
        job_share_charge(t->share, t->member->seconds);
        t->share->account->own.has_stepped |= t->member->seconds > 0;
        t->member->seconds = 0;
        if (t->member->ended) {
            t->entry = NULL;
            *link = t->next;
        } else {
            link = &t->next;
        }
    }
}

void scheduler_stop(membership *t)
{
    if (t->member->stopping)
        return;
    batch_stop(t->entry->batch, t->member);
    charge_members(t->entry);
}

static bool prepare_kernels(scheduler *s, const entry *e, preparation level)
{
    s->uses_model = true;
    const bool ready = device_prepare(s->device, level, batch_queue_every_kernel,
                                      &(batch_sample){s->device, batch_problem(e->batch), &e->model});
    s->uses_model = false;
    quarkd_error cause;
    if (device_take_compile_failure(s->device, &cause))
        for (const membership *t = e->memberships; t; t = t->next)
            t->share->uncompiled = cause;
    return ready;
}

/* ---- Who runs ---- */

static bool could_run(const scheduler *s, const membership *t)
{
    return member_is_ready(t->member, t->entry->kernels) && shares_allow(s->shares, t->share);
}

static void note_claims(scheduler *s)
{
    for (account *a = s->shares->accounts; a; a = a->next)
        a->top_priority = INT_MIN;
    for (entry *e = s->entries; e; e = e->next) {
        /* After a change of approach its kernels may still be compiling. */
        if (e->memberships && e->kernels == KERNELS_COMPILING &&
            (!e->has_model || prepare_kernels(s, e, PREPARE_COMPILE)))
            e->kernels = KERNELS_GENERAL;
        for (const membership *t = e->memberships; t; t = t->next) {
            account *a = t->share->account;
            if (could_run(s, t)) {
                a->claims = true;
                a->top_priority = t->share->priority > a->top_priority ? t->share->priority : a->top_priority;
            }
        }
    }
}

/* A user who is ahead may still use spare slots, if that charges it no faster than any user whose turn it is. */
static void choose_members(const scheduler *s, entry *e)
{
    for (const membership *t = e->memberships; t; t = t->next)
        t->share->account->running_slots = 0;
    for (const membership *t = e->memberships; t; t = t->next) {
        account *a = t->share->account;
        t->member->paused = !could_run(s, t) || (t->share->priority < a->top_priority && !t->member->stopping);
        a->running_slots += !t->member->paused;
    }
    double slowest = INFINITY;
    int due = 0;
    for (const membership *t = e->memberships; t; t = t->next) {
        const account *a = t->share->account;
        if (!t->member->paused && (!a->ahead || t->member->stopping)) {
            slowest = fmin(slowest, a->running_slots / a->terms.weight);
            due++;
        }
    }
    int spare = due && s->shares->contended ? batch_capacity(e->batch) - due : 0;
    for (const membership *t = e->memberships; t; t = t->next) {
        const account *a = t->share->account;
        if (!t->member->paused && a->ahead && !t->member->stopping)
            t->member->paused = a->running_slots / a->terms.weight > slowest || spare-- <= 0;
    }
    e->due = due;
}

/* Chooses the one batch that may queue iterations. It gives NULL while those of the last batch are still running. */
static const entry *choose_turn(scheduler *s, double now)
{
    entry *holder = NULL, *next = NULL;
    for (entry *e = s->entries; e; e = e->next) {
        holder = e->due && e->last_turn == s->turn ? e : holder;
        next = e->due && (!next || e->last_turn < next->last_turn) ? e : next;
    }
    if (next && (!holder || now > s->turn_end)) {
        (holder = next)->last_turn = ++s->turn;
        s->turn_end = now + quantum_seconds;
    }
    for (const entry *e = s->entries; e; e = e->next) {
        if (e != holder && batch_in_flight(e->batch)) {
            s->turn_end = now + quantum_seconds;
            return NULL;
        }
    }
    return holder;
}

static void begin_work(const scheduler *s, const entry *e, const char *work)
{
    const krylov_problem *p = batch_problem(e->batch);
    current_request = (request_summary){work, p->op.name};
    memcpy(current_request.dims, p->op.lattice.global, sizeof current_request.dims);
    timer_begin(s->device->backend, work);
}

static void end_work(const scheduler *s)
{
    timer_end(s->device->backend);
    current_request.kind = NULL;
}

static bool read_batches(scheduler *s)
{
    int in_flight = 0;
    for (const entry *e = s->entries; e; e = e->next)
        in_flight += batch_in_flight(e->batch);
    shares_lap(s->shares, NULL);
    const double each = shares_divide_wait(s->shares, in_flight);
    bool happened = false;
    for (entry *e = s->entries; e; e = e->next) {
        if (!batch_in_flight(e->batch))
            continue;
        batch_bill(e->batch, each);
        begin_work(s, e, "batch");
        if (batch_read(e->batch)) {
            charge_members(e);
            happened = true;
        }
        end_work(s);
    }
    return happened;
}

/* A batch waits if the arrivals would add half to it. It queues nothing behind a running block then, and stays idle
 * for a short while. */
static bool is_gathering(const scheduler *s, entry *e, double now)
{
    int missing = 0;
    for (const membership *t = s->arrivals ? e->memberships : NULL; t; t = t->next)
        missing++;
    for (const arrival *a = s->arrivals; a && missing > 0; a = a->next)
        missing -= 2 * (memcmp(a->problem, batch_problem(e->batch), sizeof *a->problem) == 0);
    const bool worth_it = s->arrivals && missing <= 0 && !s->shares->contended;
    if (!worth_it || batch_in_flight(e->batch)) {
        e->gathering_since = 0;
        return worth_it;
    }
    e->gathering_since = e->gathering_since ? e->gathering_since : now;
    return now < e->gathering_since + gathering_seconds;
}

static bool queue_block(scheduler *s, entry *e)
{
    shares_lap(s->shares, NULL);
    begin_work(s, e, "batch");
    const bool queued = batch_queue(e->batch, e->kernels);
    end_work(s);
    if (!queued)
        return false;
    shares_skip_lap(s->shares);
    charge_members(e);
    return true;
}

/* ---- Tuning ---- */

static bool wants_tuning(const entry *e)
{
    return e->has_model && e->kernels != KERNELS_COMPILING &&
           (e->tune_first || e->solves >= EARNEST_SOLVES || e->busy_seconds >= earnest_seconds);
}

static bool tune_slice(scheduler *s, entry *e)
{
    const double start = comms_clock(s->device->comms);
    begin_work(s, e, "tuning");
    const bool tuned = prepare_kernels(s, e, PREPARE_TUNE);
    timer_end_wait(s->device->backend);
    current_request.kind = NULL;
    const double end = comms_clock(s->device->comms);
    s->next_slice = end + (end - start);
    if (e->tune_first)
        account_charge(e->tune_first, end - start);
    shares_skip_lap(s->shares);
    if (tuned) {
        e->kernels = KERNELS_TUNED;
        drop_model(e);
        batch_adopt_tuning(e->batch);
    }
    return tuned;
}

bool scheduler_step(scheduler *s, double now, bool idle)
{
    const double elapsed = now - s->last_step;
    const bool quiet = idle && now - s->last_job > quiet_seconds;
    if (!idle)
        s->last_job = now;
    s->last_step = now;

    bool happened = read_batches(s), running = false;
    note_claims(s);
    shares_settle(s->shares, now);
    for (entry *e = s->entries; e; e = e->next)
        choose_members(s, e);
    const entry *holder = s->shares->contended ? choose_turn(s, now) : NULL;

    entry *to_tune = NULL;
    for (entry *e = s->entries; e; e = e->next) {
        e->busy_seconds += e->due ? elapsed : 0;
        if (e->due && (!s->shares->contended || e == holder) && !is_gathering(s, e, now))
            happened |= queue_block(s, e);
        running |= e->due || s->shares->contended;
        if (wants_tuning(e) && (quiet || e->tune_first || e->busy_seconds >= heavy_seconds) &&
            (!to_tune || e->tune_first))
            to_tune = e;
    }
    if (to_tune && !s->shares->alone && (!running || now >= s->next_slice))
        happened |= tune_slice(s, to_tune);
    return happened;
}

bool scheduler_tuning(const scheduler *s)
{
    for (const entry *e = s->entries; e; e = e->next)
        if (wants_tuning(e))
            return true;
    return false;
}

bool scheduler_busy(const scheduler *s)
{
    for (const entry *e = s->entries; e; e = e->next)
        if (batch_busy(e->batch))
            return true;
    return scheduler_tuning(s);
}

bool scheduler_drop_models(scheduler *s)
{
    bool dropped = false;
    for (entry *e = s->entries; e && !s->uses_model; e = e->next) {
        if (e->has_model && (!e->memberships || (!e->tune_first && e->kernels != KERNELS_COMPILING))) {
            drop_model(e);
            dropped = true;
        }
    }
    return dropped;
}

const batch_counters *scheduler_counters(const scheduler *s)
{
    return &s->counters;
}
