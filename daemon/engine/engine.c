#include "engine/engine.h"

#include "base/heap.h"
#include "base/log.h"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Enough jobs to fill the widest batch while as many come and go. Large lattices stop sooner, at a number of sites. */
enum { MAX_RUNNING = 160, MIN_RUNNING = 6 };
static const size_t max_running_sites = (size_t)20 << 20;

/* The engine polls the device, because a wake-up costs as much as an iteration on a small lattice. It spins for this
 * long after the last thing happened, and then naps between looks. */
static const double spin_seconds = 2e-3;
enum { NAP_NANOSECONDS = 50000 };

typedef struct command {
    struct command *next;
    job *submit; /* linked by `next` */
    object *release;
} command;

typedef struct {
    job *first, **end;
    int count;
} job_list;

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
    job_list queued, running, done;
    bool may_admit;
};

static void list_clear(job_list *list)
{
    *list = (job_list){.end = &list->first};
}

static void list_append(job_list *list, job *j)
{
    j->next = NULL;
    *list->end = j;
    list->end = &j->next;
    list->count++;
}

static job *list_remove(job_list *list, job **link)
{
    job *j = *link;
    if (!(*link = j->next))
        list->end = link;
    list->count--;
    return j;
}

/* ---- A job's way through ---- */

static quarkd_status hold_objects(job *j)
{
    for (int i = 0; i < j->use_count; i++) {
        const object *o = j->uses[i].object;
        if (o->kind == OBJECT_SPINOR && (o->being_written || (j->uses[i].writes && o->readers))) {
            j->use_count = 0;
            return fail(&j->error, QUARKD_BUSY, "a spinor is in use by another job; wait for that one first");
        }
    }
    for (int i = 0; i < j->use_count; i++) {
        object *o = j->uses[i].object;
        o->holders++;
        o->readers += !j->uses[i].writes;
        o->being_written |= j->uses[i].writes;
    }
    return QUARKD_OK;
}

static void finish_job(engine *e, job *j)
{
    for (int i = 0; i < j->use_count; i++) {
        object *o = j->uses[i].object;
        o->readers -= !j->uses[i].writes;
        o->being_written &= !j->uses[i].writes;
        store_release(&e->workshop.store, o);
    }
    if (device_health(e->workshop.device, &j->error))
        j->solve.has_solution = false;
    j->finished_at = clock_seconds();
    list_append(&e->done, j);
    e->may_admit = true;
}

/* Returns false if the job must go on waiting for memory. */
static bool start_job(engine *e, job *j)
{
    j->started_at = clock_seconds();
    if (j->cancelled) {
        job_set_cancelled(j);
        return true;
    }
    if (device_health(e->workshop.device, &j->error))
        return true;
    const pool *device_memory = &e->workshop.device->memory;
    for (int attempt = 0; attempt < 2; attempt++) {
        const uint64_t shortages = device_memory->shortages;
        j->error.status = j->type->start(&e->workshop, j);
        if (j->error.status != QUARKD_NO_MEMORY || device_memory->shortages == shortages)
            return true;
        scheduler_drop_models(e->workshop.scheduler);
    }
    return !e->running.count && !scheduler_busy(e->workshop.scheduler);
}

static void admit_jobs(engine *e)
{
    size_t sites = 0;
    for (const job *j = e->running.first; j; j = j->next)
        sites += count_sites(j->dims);
    /* Once one job has found no memory, none as large is tried. */
    size_t too_large = SIZE_MAX;
    for (job **link = &e->queued.first; *link;) {
        job *j = *link;
        const size_t size = count_sites(j->dims);
        const bool has_room =
            e->running.count < MIN_RUNNING || (e->running.count < MAX_RUNNING && sites + size <= max_running_sites);
        const bool tried = j->cancelled || (size < too_large && (has_room || !j->type->step));
        if (!tried || !start_job(e, j)) {
            too_large = tried && size ? size : too_large;
            link = &j->next;
        } else if (j->error.status || !j->type->step) {
            finish_job(e, list_remove(&e->queued, link));
        } else {
            j->started = true;
            sites += size;
            list_append(&e->running, list_remove(&e->queued, link));
        }
    }
}

/* After a few solves have moved it returns, so that their batch starts, or is fed, while the rest are brought in. */
static bool step_jobs(engine *e)
{
    enum { SOLVES_AT_A_TIME = 6 };
    bool happened = false;
    int solves = 0;
    for (job **link = &e->running.first; *link;) {
        const bool is_solve = (*link)->type == &solve_job;
        if (is_solve && solves == SOLVES_AT_A_TIME) {
            link = &(*link)->next;
            continue;
        }
        job_progress progress = (*link)->type->step(&e->workshop, *link);
        happened |= progress != JOB_WAITS;
        solves += is_solve && progress != JOB_WAITS;
        if (progress == JOB_DONE)
            finish_job(e, list_remove(&e->running, link));
        else
            link = &(*link)->next;
    }
    return happened;
}

/* ---- The thread ---- */

static void obey(engine *e, command *commands)
{
    for (command *c = commands, *next; c; c = next) {
        next = c->next;
        if (c->release)
            store_release(&e->workshop.store, c->release);
        for (job *j = c->submit, *after; j; j = after) {
            after = j->next;
            if (hold_objects(j) == QUARKD_OK)
                list_append(&e->queued, j);
            else
                finish_job(e, j);
        }
        free(c);
    }
    e->may_admit = true;
}

/* The status goes out first, so that a client who has an answer finds it counted. */
static void publish(engine *e)
{
    const workshop *w = &e->workshop;
    const device *d = w->device;
    engine_status *s = &e->status;
    const bool news = e->done.first || d->backend->fault.status;
    pthread_mutex_lock(&e->lock);
    s->queued = e->queued.count;
    s->running = e->running.count;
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
    while (e->done.first)
        list_append(&e->finished, list_remove(&e->done, &e->done.first));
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
        bool happened = e->may_admit || (e->queued.count && !e->running.count);
        if (happened) {
            e->may_admit = false;
            admit_jobs(e);
        }
        happened |= step_jobs(e);
        happened |= scheduler_step(batches, !e->running.count);
        busy = e->running.count || e->queued.count || scheduler_busy(batches);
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
    list_clear(&e->queued);
    list_clear(&e->running);
    list_clear(&e->done);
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
