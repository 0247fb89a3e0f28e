#include "engine/scheduler.h"

#include "base/heap.h"

#include <string.h>

enum { MAX_BATCHES = 64, EARNEST_SOLVES = 8 };

static const double earnest_seconds = 0.1, heavy_seconds = 1.0, quiet_seconds = 0.05;

typedef struct entry {
    struct entry *next;
    batch *batch;
    int solves;
    double busy_seconds;
    kernel_state kernels;
    bool tune_first;
    /* The tuner needs real links, so the latest operator is held until then. */
    bool has_model;
    slot model;
    dirac_operator op;
} entry;

struct scheduler {
    device *device;
    entry *entries; /* most recently used first */
    batch_counters counters;
    double last_step, last_job, next_slice;
};

scheduler *scheduler_create(device *d)
{
    scheduler *s = NEW(scheduler);
    s->device = d;
    return s;
}

static void drop_model(entry *e)
{
    operator_release(&e->op);
    e->has_model = e->tune_first = false;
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
    }
    e->next = s->entries;
    *found = s->entries = e;
    return QUARKD_OK;
}

quarkd_status scheduler_add(scheduler *s, solve *added, bool tune_first, batch **joined, quarkd_error *err)
{
    entry *e;
    TRY(find_entry(s, solve_problem(added), &e, err));
    e->solves++;
    if (e->kernels != KERNELS_TUNED) {
        operator_release(&e->op);
        e->op = operator_share(solve_operator(added));
        e->model = solve_member(added)->slot;
        e->has_model = true;
        e->tune_first |= tune_first;
    }
    solve_member(added)->wants_tuned = tune_first;
    batch_add(e->batch, solve_member(added));
    *joined = e->batch;
    return QUARKD_OK;
}

static bool wants_tuning(const entry *e)
{
    return e->has_model && (e->tune_first || e->solves >= EARNEST_SOLVES || e->busy_seconds >= earnest_seconds);
}

static bool tune_slice(scheduler *s, entry *e)
{
    const double start = comms_clock(s->device->comms);
    const bool tuned = batch_rehearse(s->device, batch_problem(e->batch), &e->model, REHEARSE_TUNE);
    const double end = comms_clock(s->device->comms);
    s->next_slice = end + (end - start);
    if (tuned) {
        e->kernels = KERNELS_TUNED;
        drop_model(e);
        batch_adopt_tuning(e->batch);
    }
    return tuned;
}

bool scheduler_step(scheduler *s, bool idle)
{
    const double now = comms_clock(s->device->comms), elapsed = now - s->last_step;
    const bool quiet = idle && now - s->last_job > quiet_seconds;
    if (!idle)
        s->last_job = now;
    s->last_step = now;

    bool happened = false, running = false;
    entry *to_tune = NULL;
    for (entry *e = s->entries; e; e = e->next) {
        if (batch_busy(e->batch)) {
            e->busy_seconds += batch_running(e->batch) ? elapsed : 0;
            /* After a change of approach its kernels may still be compiling. */
            if (e->kernels == KERNELS_COMPILING &&
                (!e->has_model || batch_rehearse(s->device, batch_problem(e->batch), &e->model, REHEARSE_COMPILE)))
                e->kernels = KERNELS_GENERAL;
            happened |= batch_step(e->batch, e->kernels);
            running |= batch_running(e->batch);
        }
        if (wants_tuning(e) && (quiet || e->tune_first || e->busy_seconds >= heavy_seconds) &&
            (!to_tune || e->tune_first))
            to_tune = e;
    }
    if (to_tune && (!running || now >= s->next_slice))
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

void scheduler_drop_models(scheduler *s)
{
    for (entry *e = s->entries; e; e = e->next)
        if (!batch_busy(e->batch))
            drop_model(e);
}

const batch_counters *scheduler_counters(const scheduler *s)
{
    return &s->counters;
}
