#include "engine/engine.h"

#include "base/heap.h"
#include "base/resources.h"
#include "engine/profiles.h"
#include "engine/queue.h"
#include "engine/relay.h"
#include "engine/spill.h"
#include "gauge/setup_kernels.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

/* The engine polls the device, because a wake-up costs as much as an iteration on a small lattice. It spins for this
 * long after the last event, and then sleeps between polls. */
static const double spin_seconds = 2e-3, nap_seconds = 5e-5;

/* A client that has just had an answer often asks again at once, so a GPU's engine stays awake for this long. */
static const double linger_seconds = 5e-4;

/* MPI cannot wake a thread, so an idle rank polls too. It sleeps for longer, the longer it has been idle. */
static const double longest_nap_seconds = 0.02;

/* While several ranks are busy, they take a turn at least this often. */
static const double turn_seconds = 1e-4;

struct engine {
    engine_settings settings;
    const operation *const *operations;
    void (*wake)(void *);
    void *wake_context;
    pthread_t thread;

    /* All threads use these. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool has_news;
    order *orders, **orders_end;
    uint64_t last_serial;
    job_list finished;
    engine_status status;
    usage_snapshot usage;
    bool started;
    atomic_bool has_turned, sleeping;

    /* Only the engine thread uses these. */
    comms *comms;
    relay relay;
    int stops; /* the ranks that have asked for one */
    engine_context context;
    job_queue jobs;
};

/* ---- The thread ---- */

static size_t allowed_bytes(allowance a, size_t budget)
{
    return a.mebibytes ? a.mebibytes << 20 : a.percent < 100 ? budget / 100 * (size_t)a.percent : SIZE_MAX;
}

static void set_terms(engine_context *w, uid_t uid, const terms *t)
{
    account *a = account_of(&w->shares, uid);
    a->terms = *t;
    a->device.limit = allowed_bytes(t->device, w->device->memory.least_budget);
    a->shared.limit = allowed_bytes(t->shared, w->store.shared_budget);
    a->spilled.limit = allowed_bytes(t->spill, w->store.spill.least_budget);
}

static void obey(engine *e, order *o)
{
    if (o->kind == ORDER_DISCARD && o->object && o->object->kind == OBJECT_BUFFER)
        o->object->owner_count = 0;
    if (o->kind == ORDER_SUBMIT)
        queue_add(&e->jobs, o->job);
    else if (o->kind == ORDER_CANCEL)
        queue_cancel(&e->jobs, o->uid, o->home, o->serial);
    else if (o->kind == ORDER_TERMS)
        set_terms(&e->context, o->uid, &o->terms);
    else if (o->kind == ORDER_STOP)
        e->stops++;
    else if (o->object)
        store_release(&e->context.store, o->object);
    e->jobs.may_admit = true;
    free(o);
}

/* The status goes out first, so that a client who has an answer finds it counted. */
static void publish(engine *e)
{
    const engine_context *w = &e->context;
    const device *d = w->device;
    engine_status *s = &e->status;
    const bool news = e->jobs.done.first || d->backend->fault.status;
    pthread_mutex_lock(&e->lock);
    s->queued = e->jobs.queued;
    s->running = e->jobs.running.count;
    s->gauge_fields = w->store.counts[OBJECT_GAUGE];
    s->spinors = w->store.counts[OBJECT_ARRAY];
    s->tuning = scheduler_tuning(w->scheduler);
    s->device_used = d->memory.used;
    s->device_idle = d->memory.idle;
    s->device_budget = d->memory.budget;
    s->pinned_used = d->pinned.used;
    s->shared_bytes = w->store.shared_bytes;
    s->shared_budget = w->store.shared_budget;
    s->spilled_bytes = w->store.spill.used;
    s->solves = w->solves;
    s->iterations = w->iterations;
    s->device_allocations = d->memory.allocations + d->tables.allocations;
    s->pinned_allocations = d->pinned.allocations;
    s->kernels = d->backend->counters;
    s->derived = d->counters;
    s->halos = d->halo.exchanger.counters;
    s->halos_tuned = d->halo.tuned;
    s->store = w->store.counters;
    s->batches = *scheduler_counters(w->scheduler);
    s->fault = d->backend->fault;
    usage_update(&e->usage, &w->shares, &w->store);
    while (e->jobs.done.first)
        list_append(&e->finished, list_remove(&e->jobs.done, &e->jobs.done.first));
    pthread_mutex_unlock(&e->lock);
    if (news)
        e->wake(e->wake_context);
}

/* Takes this rank's orders. It waits for some for up to so long, or without a limit if that is negative. */
static order *take_orders(engine *e, double seconds)
{
    comms_follow_stop(e->comms);
    if (seconds < 0 && e->comms->stopping)
        seconds = stop_poll_seconds;
    if (!e->has_news && seconds == 0)
        return NULL;
    pthread_mutex_lock(&e->lock);
    if (seconds > 0 && !e->has_news) {
        const double until = clock_seconds() + seconds;
        const struct timespec deadline = {(time_t)until, (long)(1e9 * (until - (double)(time_t)until))};
        pthread_cond_clockwait(&e->changed, &e->lock, CLOCK_MONOTONIC, &deadline);
    }
    while (seconds < 0 && !e->has_news)
        pthread_cond_wait(&e->changed, &e->lock);
    order *orders = e->orders;
    e->orders = NULL;
    e->orders_end = &e->orders;
    e->has_news = false;
    pthread_mutex_unlock(&e->lock);
    return orders;
}

static void begin_turn_alone(engine *e, bool busy, double quiet_for)
{
    const double awake_until = busy || !e->context.device->backend->launch_bound ? 0 : clock_seconds() + linger_seconds;
    while (awake_until && !e->has_news && clock_seconds() < awake_until)
        sched_yield();
    for (order *o = take_orders(e, !busy ? -1 : quiet_for < spin_seconds ? 0 : nap_seconds), *next; o; o = next) {
        next = o->next;
        obey(e, o);
    }
}

/* Rank 0 begins a turn when there is something to do. Turns without that would only flood the other ranks. */
static bool next_turn_has_begun(engine *e, bool busy, bool moving, turn_news *news)
{
    device *d = e->context.device;
    const bool leads = e->comms->rank == 0,
               finished = leads && progress_poll(&d->progress, d->backend, &news->progress);
    const bool due =
        leads && busy && (moving || finished || news->progress.now > d->progress.agreed.now + turn_seconds);
    if (leads)
        shares_list_charges(&e->context.shares, &news->charges);
    return relay_begin_turn(&e->relay, due, news);
}

static void begin_turn_together(engine *e, bool busy, bool moving, double quiet_for)
{
    device *d = e->context.device;
    const double start = clock_seconds();
    double nap = busy && !e->comms->rank && quiet_for > spin_seconds ? nap_seconds : 0;
    turn_news news;
    for (relay_send(&e->relay, take_orders(e, nap)); !next_turn_has_begun(e, busy, moving, &news);
         relay_send(&e->relay, take_orders(e, nap))) {
        const double waited = clock_seconds() - start;
        nap = waited < spin_seconds ? 0 : waited / 32 < longest_nap_seconds ? waited / 32 : longest_nap_seconds;
        sched_yield();
    }
    progress_adopt(&d->progress, d->backend, &news.progress);
    shares_adopt_charges(&e->context.shares, &news.charges);
    comms_check_fault(e->comms);
    for (order *o; (o = relay_next(&e->relay));)
        obey(e, o);
}

static void serve(engine *e)
{
    scheduler *batches = e->context.scheduler;
    double last_event = 0;
    bool busy = false, happened = false;
    while (e->stops < e->comms->size) {
        e->sleeping = !busy;
        if (e->comms->size > 1)
            begin_turn_together(e, busy, happened, clock_seconds() - last_event);
        else
            begin_turn_alone(e, busy, clock_seconds() - last_event);
        e->sleeping = false;
        e->has_turned = true;
        const double now = device_clock(e->context.device);
        if (!busy)
            shares_wake(&e->context.shares, now);
        happened = queue_step(&e->jobs, now) || e->jobs.done.first;
        happened |= scheduler_step(batches, now, !e->jobs.running.count);
        busy = e->jobs.running.count || e->jobs.queued || scheduler_busy(batches);
        if (happened || !busy) {
            publish(e);
            last_event = clock_seconds();
        }
    }
}

static void serve_watched(engine *e)
{
    engine_context *w = &e->context;
    const bool timed = e->settings.common.profile_base[0], watched = timed || profile_is_labelled();
    w->profile_directory = e->settings.cache_directory;
    w->profile_base = timed ? e->settings.common.profile_base : NULL;
    if (watched)
        profile_start(w->device->backend, timed);
    serve(e);
    if (timed)
        write_profile_files(w->device, w->profile_directory, w->profile_base);
    if (watched)
        profile_stop(w->device->backend, timed);
}

static bool reclaim(void *context, const quota *payer)
{
    engine_context *w = context;
    return spill_reclaim(&w->store, payer) || scheduler_drop_models(w->scheduler);
}

static void *run_engine(void *argument)
{
    engine *e = argument;
    engine_context *w = &e->context;
    quarkd_error err = {0};
    prctl(PR_SET_TIMERSLACK, 1000);
    const quarkd_status status = engine_open_device(&e->settings, e->comms, &w->device, &err);
    if (status) {
        e->status.fault = err;
    } else {
        const size_t host_memory = usable_memory("") / (size_t)e->comms->local_count;
        const backend *b = w->device->backend;
        const size_t shared = e->settings.shared_mebibytes << 20, spill = e->settings.spill_mebibytes << 20;
        /* The CPU back end has taken half of the host's memory already. */
        store_init(&w->store, w->device, shared ? shared : host_memory / 3,
                   spill ? spill : host_memory / (b->place[0] ? 4 : 16));
        w->shares.device = w->device;
        w->policy.default_mode = e->settings.common.deflation;
        w->scheduler = scheduler_create(&w->shares);
        w->device->memory.reclaim = reclaim;
        w->device->memory.reclaim_context = w;
        snprintf(e->status.backend, sizeof e->status.backend, "%s", b->name);
        snprintf(e->status.device, sizeof e->status.device, "%s", b->device_name);
        publish(e);
    }
    pthread_mutex_lock(&e->lock);
    e->started = true;
    pthread_cond_broadcast(&e->changed);
    pthread_mutex_unlock(&e->lock);
    if (status)
        return NULL;

    /* The first job will not wait for each of these in turn. */
    setup_kernels_are_ready(w->device, SETUP_FIELDS | SETUP_OPERATOR);
    device_take_compile_failure(w->device, &err);
    relay_init(&e->relay, e->comms, &w->store, e->operations);
    serve_watched(e);
    relay_destroy(&e->relay);
    scheduler_destroy(w->scheduler);
    policy_destroy(&w->policy);
    store_destroy(&w->store);
    device_destroy(w->device);
    shares_destroy(&w->shares);
    admission_destroy(&e->jobs.admission);
    usage_free(&e->usage);
    return NULL;
}

/* ---- Other threads ---- */

/* The caller holds the lock. */
static void add_order(engine *e, order value)
{
    order *o = NEW(order);
    *o = value;
    o->home = e->comms->rank;
    *e->orders_end = o;
    e->orders_end = &o->next;
}

static void unlock_and_wake(engine *e)
{
    e->has_news = true;
    pthread_mutex_unlock(&e->lock);
    pthread_cond_broadcast(&e->changed);
}

static void tell(engine *e, order value)
{
    pthread_mutex_lock(&e->lock);
    add_order(e, value);
    unlock_and_wake(e);
}

quarkd_status engine_create(const engine_settings *settings, const operation *const *operations, comms *c,
                            void (*wake)(void *), void *context, engine **created, quarkd_error *err)
{
    engine *e = NEW(engine);
    *e = (engine){.settings = *settings,
                  .operations = operations,
                  .wake = wake,
                  .wake_context = context,
                  .comms = c,
                  .orders_end = &e->orders};
    list_clear(&e->finished);
    queue_init(&e->jobs, &e->context, settings->common.memory_patience);
    pthread_mutex_init(&e->lock, NULL);
    pthread_cond_init(&e->changed, NULL);
    if (pthread_create(&e->thread, NULL, run_engine, e) != 0) {
        free(e);
        return fail(err, QUARKD_NO_MEMORY, "cannot start the engine thread");
    }
    pthread_mutex_lock(&e->lock);
    while (!e->started)
        pthread_cond_wait(&e->changed, &e->lock);
    const quarkd_error fault = e->status.fault;
    pthread_mutex_unlock(&e->lock);
    if (fault.status) {
        engine_destroy(e);
        return fail(err, fault.status, "%s", fault.message);
    }
    *created = e;
    return QUARKD_OK;
}

void engine_destroy(engine *e)
{
    tell(e, (order){.kind = ORDER_STOP});
    pthread_join(e->thread, NULL);
    free(e->orders); /* the stop, if the engine never started */
    pthread_cond_destroy(&e->changed);
    pthread_mutex_destroy(&e->lock);
    free(e);
}

void engine_submit(engine *e, job *const *jobs, size_t count)
{
    const double now = clock_seconds();
    pthread_mutex_lock(&e->lock);
    for (size_t i = 0; i < count; i++) {
        jobs[i]->submitted_at = jobs[i]->started_at = now;
        jobs[i]->summary.serial = ++e->last_serial;
        add_order(e, (order){.kind = ORDER_SUBMIT, .job = jobs[i]});
    }
    unlock_and_wake(e);
}

void engine_release(engine *e, object *o)
{
    tell(e, (order){.kind = ORDER_RELEASE, .object = o});
}

void engine_discard(engine *e, object *o)
{
    tell(e, (order){.kind = ORDER_DISCARD, .object = o});
}

void engine_cancel(engine *e, const job *j)
{
    tell(e, (order){.kind = ORDER_CANCEL, .serial = j->summary.serial, .uid = j->summary.uid});
}

void engine_set_terms(engine *e, uid_t uid, const terms *t)
{
    tell(e, (order){.kind = ORDER_TERMS, .uid = uid, .terms = *t});
}

job *engine_collect(engine *e)
{
    pthread_mutex_lock(&e->lock);
    job *jobs = e->finished.first;
    list_clear(&e->finished);
    pthread_mutex_unlock(&e->lock);
    return jobs;
}

engine_status engine_read_status(engine *e)
{
    pthread_mutex_lock(&e->lock);
    engine_status status = e->status;
    pthread_mutex_unlock(&e->lock);
    return status;
}

usage_snapshot engine_read_usage(engine *e)
{
    pthread_mutex_lock(&e->lock);
    const usage_snapshot copy = usage_copy(&e->usage);
    pthread_mutex_unlock(&e->lock);
    return copy;
}

bool engine_is_alive(engine *e)
{
    return atomic_exchange(&e->has_turned, false) || e->sleeping;
}
