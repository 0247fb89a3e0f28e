#include "engine/engine.h"

#include "base/heap.h"
#include "base/log.h"
#include "engine/queue.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The engine polls the device, because a wake-up costs as much as an iteration on a small lattice. It spins for this
 * long after the last thing happened, and then naps between looks. */
static const double spin_seconds = 2e-3;
enum { NAP_NANOSECONDS = 50000 };

typedef struct command {
    struct command *next;
    job *submit; /* linked by `next` */
    object *release;
} command;

struct engine {
    engine_settings settings;
    void (*wake)(void *);
    void *wake_context;
    pthread_t thread;

    /* Shared between threads. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool has_news;
    command *commands, **commands_end;
    job_list finished;
    engine_status status;
    bool started, stopping;

    /* The engine thread's. */
    comms comms;
    workshop workshop;
    job_queue jobs;
};

/* ---- The thread ---- */

static void obey(engine *e, command *commands)
{
    for (command *c = commands, *next; c; c = next) {
        next = c->next;
        if (c->release)
            store_release(&e->workshop.store, c->release);
        for (job *j = c->submit, *after; j; j = after) {
            after = j->next;
            queue_add(&e->jobs, j);
        }
        free(c);
    }
    e->jobs.may_admit = true;
}

/* The status goes out first, so that a client who has an answer finds it counted. */
static void publish(engine *e)
{
    const workshop *w = &e->workshop;
    const device *d = w->device;
    engine_status *s = &e->status;
    const bool news = e->jobs.done.first || d->backend->fault.status;
    pthread_mutex_lock(&e->lock);
    s->queued = e->jobs.queued.count;
    s->running = e->jobs.running.count;
    s->gauge_fields = store_count(&w->store, OBJECT_GAUGE);
    s->spinors = store_count(&w->store, OBJECT_SPINOR);
    s->tuning = scheduler_tuning(w->scheduler);
    s->device_used = d->memory.used;
    s->device_idle = d->memory.idle;
    s->device_budget = d->memory.budget;
    s->shared_bytes = w->store.shared_bytes;
    s->solves = w->solves;
    s->iterations = w->iterations;
    s->device_allocations = d->memory.allocations + d->tables.allocations;
    s->pinned_allocations = d->pinned.allocations;
    s->kernels = d->backend->counters;
    s->derived = d->counters;
    s->store = w->store.counters;
    s->batches = *scheduler_counters(w->scheduler);
    s->fault = d->backend->fault;
    while (e->jobs.done.first)
        list_append(&e->finished, list_remove(&e->jobs.done, &e->jobs.done.first));
    pthread_mutex_unlock(&e->lock);
    if (news)
        e->wake(e->wake_context);
}

/* Waits for news for as long as the work in hand allows, and takes it. Returns false when it is time to stop. */
static bool take_news(engine *e, bool busy, double quiet_for)
{
    if (busy && !e->has_news && quiet_for < spin_seconds)
        return true;
    pthread_mutex_lock(&e->lock);
    if (busy && !e->has_news) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += NAP_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_clockwait(&e->changed, &e->lock, CLOCK_MONOTONIC, &until);
    }
    while (!busy && !e->has_news)
        pthread_cond_wait(&e->changed, &e->lock);
    command *commands = e->commands;
    const bool had_news = e->has_news, stopping = e->stopping;
    e->commands = NULL;
    e->commands_end = &e->commands;
    e->has_news = false;
    pthread_mutex_unlock(&e->lock);
    if (had_news)
        obey(e, commands);
    return !stopping;
}

static void serve(engine *e)
{
    scheduler *batches = e->workshop.scheduler;
    double last_event = 0;
    bool busy = false;
    while (take_news(e, busy, clock_seconds() - last_event)) {
        bool happened = queue_step(&e->jobs);
        happened |= scheduler_step(batches, !e->jobs.running.count);
        busy = e->jobs.running.count || e->jobs.queued.count || scheduler_busy(batches);
        if (happened || !busy) {
            publish(e);
            last_event = clock_seconds();
        }
    }
}

static quarkd_status open_backend(const engine_settings *s, backend **b, quarkd_error *err)
{
    if (s->backend != BACKEND_CPU) {
        quarkd_status status = cuda_backend_create(&s->device, b, err);
        if (status == QUARKD_OK || s->backend == BACKEND_CUDA)
            return status;
        log_warning("running on the CPU, which is slow: %s", err->message);
    }
    return cpu_backend_create(&s->device, b, err);
}

static void *run_engine(void *argument)
{
    engine *e = argument;
    workshop *w = &e->workshop;
    backend *b;
    quarkd_error err = {0};
    prctl(PR_SET_TIMERSLACK, 1000);
    const quarkd_status status = open_backend(&e->settings, &b, &err);
    if (status) {
        e->status.fault = err;
    } else {
        const size_t host_memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
        e->comms = comms_single(e->settings.partition);
        w->device = device_create(b, &e->comms, e->settings.device_mebibytes << 20);
        store_init(&w->store, w->device,
                   e->settings.shared_mebibytes ? e->settings.shared_mebibytes << 20 : host_memory / 3);
        w->scheduler = scheduler_create(w->device);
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

    serve(e);
    scheduler_destroy(w->scheduler);
    store_destroy(&w->store);
    device_destroy(w->device);
    return NULL;
}

/* ---- Other threads ---- */

static void tell(engine *e, job *submit, object *release, bool stop)
{
    pthread_mutex_lock(&e->lock);
    if (submit || release) {
        command *c = NEW(command);
        *c = (command){.submit = submit, .release = release};
        *e->commands_end = c;
        e->commands_end = &c->next;
    }
    e->stopping |= stop;
    e->has_news = true;
    pthread_mutex_unlock(&e->lock);
    pthread_cond_broadcast(&e->changed);
}

quarkd_status engine_create(const engine_settings *settings, void (*wake)(void *), void *context, engine **created,
                            quarkd_error *err)
{
    engine *e = NEW(engine);
    *e = (engine){.settings = *settings, .wake = wake, .wake_context = context, .commands_end = &e->commands};
    list_clear(&e->finished);
    queue_init(&e->jobs, &e->workshop);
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
    tell(e, NULL, NULL, true);
    pthread_join(e->thread, NULL);
    pthread_cond_destroy(&e->changed);
    pthread_mutex_destroy(&e->lock);
    free(e);
}

void engine_submit(engine *e, job *const *jobs, size_t count)
{
    const double now = clock_seconds();
    for (size_t i = 0; i < count; i++) {
        jobs[i]->submitted_at = jobs[i]->started_at = now;
        jobs[i]->next = i + 1 < count ? jobs[i + 1] : NULL;
    }
    tell(e, jobs[0], NULL, false);
}

void engine_release(engine *e, object *o)
{
    tell(e, NULL, o, false);
}

void engine_cancel(engine *e, job *j)
{
    j->cancelled = true;
    tell(e, NULL, NULL, false);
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
