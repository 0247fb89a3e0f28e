#include "engine/queue.h"

#include "base/fatal.h"

#include <string.h>

/* For each user, enough solves to fill the widest batch while as many come and go. Large lattices stop sooner, at a
 * number of sites on each rank. */
enum { MAX_RUNNING = 160, MIN_RUNNING = 6 };
static const size_t max_running_sites = (size_t)20 << 20;

/* Then the engine looks at its orders and its batches again. */
enum { STARTS_AT_A_TIME = 12, SOLVES_AT_A_TIME = 6 };

static const double retry_seconds = 0.05, suspect_turn_seconds = 0.02;

void list_clear(job_list *list)
{
    *list = (job_list){.end = &list->first};
}

void list_append(job_list *list, job *j)
{
    j->next = NULL;
    *list->end = j;
    list->end = &j->next;
    list->count++;
}

job *list_remove(job_list *list, job **link)
{
    job *j = *link;
    if (!(*link = j->next))
        list->end = link;
    list->count--;
    return j;
}

static void insert_by_priority(job_list *list, job *j)
{
    if (!list->first || ((job *)((char *)list->end - offsetof(job, next)))->priority >= j->priority) {
        list_append(list, j);
        return;
    }
    job **link = &list->first;
    while ((*link)->priority >= j->priority)
        link = &(*link)->next;
    j->next = *link;
    *link = j;
    list->count++;
}

static line line_of(const job *j)
{
    return j->alone ? LINE_SUSPECTS : j->type->in_batches ? LINE_SOLVES : LINE_OTHERS;
}

void job_enter_phase(const engine_context *w, job *j, work_phase next)
{
    const double now = clock_seconds(), communication = w->device->comms->seconds - j->communicated;
    j->spent[PHASE_COMMUNICATION] += communication;
    j->spent[j->phase] += now - j->phase_start - communication;
    j->communicated = w->device->comms->seconds;
    j->phase_start = now;
    j->phase = next;
}

static void begin_work(const job_queue *q, const job *j)
{
    const comms *c = q->context->device->comms;
    current_request =
        (request_summary){j->type->name, NULL, j->serial * (uint64_t)c->local_count + (uint64_t)c->local_rank, j->uid};
    memcpy(current_request.dims, j->dims, sizeof j->dims);
    timer_begin(q->context->device->backend, j->type->name);
}

static void end_work(const job_queue *q)
{
    timer_end(q->context->device->backend);
    current_request.kind = NULL;
}

/* ---- Arriving and leaving ---- */

static quarkd_status hold_objects(job *j)
{
    for (int i = 0; i < j->use_count; i++) {
        const object *o = j->uses[i].object;
        if (o && o->kind == OBJECT_ARRAY && (o->being_written || (j->uses[i].writes && o->readers))) {
            j->use_count = 0;
            return fail(&j->error, QUARKD_BUSY, "a spinor is in use by another job; wait for that one first");
        }
    }
    for (int i = 0; i < j->use_count; i++) {
        object *o = j->uses[i].object;
        if (!o)
            continue;
        o->holders++;
        o->readers += !j->uses[i].writes;
        o->being_written |= j->uses[i].writes;
    }
    return QUARKD_OK;
}

static void finish_job(job_queue *q, job *j)
{
    for (int i = 0; i < j->use_count; i++) {
        object *o = j->uses[i].object;
        if (!o)
            continue;
        o->readers -= !j->uses[i].writes;
        o->being_written &= !j->uses[i].writes;
        store_release(&q->context->store, o);
    }
    if (device_health(q->context->device, &j->error)) {
        j->solve.has_solution = false;
        j->part_count = 0;
        j->faulted_alone = j->started && j->alone && q->context->shares.alone == j->share.account;
    }
    if (j->started)
        job_enter_phase(q->context, j, j->phase);
    else
        j->started_at = j->phase_start = clock_seconds();
    j->finished_at = j->phase_start;
    q->suspects -= j->alone;
    q->may_admit = true;
    if (j->home == q->context->device->comms->rank) {
        list_append(&q->done, j);
    } else {
        job_free(j);
    }
}

void queue_init(job_queue *q, engine_context *w, double patience_seconds)
{
    *q = (job_queue){.context = w, .admission = {w, patience_seconds}};
    list_clear(&q->running);
    list_clear(&q->done);
}

void queue_add(job_queue *q, job *j)
{
    engine_context *w = q->context;
    j->share.account = account_of(&w->shares, j->uid);
    j->share.priority = j->priority;
    j->share.alone = j->alone;
    j->share.tune_first = j->tune_first;
    q->suspects += j->alone;
    if (hold_objects(j) || admission_check(&q->admission, j, j->type->kernels ? comms_clock(w->device->comms) : 0)) {
        finish_job(q, j);
        return;
    }
    insert_by_priority(&j->share.account->queued[line_of(j)], j);
    q->queued++;
}

static job *dequeue(job_queue *q, job **link)
{
    q->queued--;
    return list_remove(&(*link)->share.account->queued[line_of(*link)], link);
}

static job **find_job(job_list *list, int home, uint64_t serial)
{
    job **link = &list->first;
    while (*link && ((*link)->home != home || (*link)->serial != serial))
        link = &(*link)->next;
    return link;
}

void queue_cancel(job_queue *q, uid_t uid, int home, uint64_t serial)
{
    job **link = find_job(&q->running, home, serial);
    if (*link) {
        (*link)->cancelled = true;
        return;
    }
    account *a = account_of(&q->context->shares, uid);
    for (int i = 0; i < LINES; i++) {
        if (*(link = find_job(&a->queued[i], home, serial))) {
            job *j = dequeue(q, link);
            job_set_cancelled(j);
            finish_job(q, j);
            return;
        }
    }
}

/* ---- Starting ---- */

/* Work outside the batches waits here while its user is ahead, and so do further solves of a user who has several.
 * Finding a field takes no device time. */
static bool must_yield(const job *j)
{
    account *a = j->share.account;
    if (!a->ahead || j->cancelled || j->type == &gauge_find_job ||
        (j->type->in_batches && !j->outside && (j->iterations || a->running <= MIN_RUNNING)))
        return false;
    return a->claims = true;
}

/* A user's jobs of lower priority take no room from this one. */
static bool has_room(const job_queue *q, const job *j)
{
    const account *a = j->share.account;
    if (j->alone)
        return !a->suspects_running;
    if (a->running < MIN_RUNNING || !j->type->step || !j->dims[0])
        return true;
    int count = 0;
    size_t sites = count_sites(j->dims);
    for (const job *other = q->running.first; other; other = other->next) {
        if (other->share.account == a && line_of(other) == line_of(j) && other->priority >= j->priority) {
            count++;
            sites += count_sites(other->dims);
        }
    }
    return count < MIN_RUNNING ||
           (count < MAX_RUNNING && sites <= max_running_sites * (size_t)q->context->device->comms->size);
}

static verdict start_job(job_queue *q, job **link, double now)
{
    engine_context *w = q->context;
    job *j = *link;
    const bool healthy = !device_health(w->device, &j->error);
    shares_lap(&w->shares, NULL);
    begin_work(q, j);
    timer_begin(w->device->backend, j->type->step ? "set-up" : "run");
    const verdict v = healthy ? admission_start(&q->admission, j, now, q->running.count) : JOB_STARTED;
    timer_end(w->device->backend);
    end_work(q);
    shares_lap(&w->shares, &j->share);
    if (v != JOB_STARTED)
        return v;
    dequeue(q, link);
    j->started = healthy;
    j->share.account->claims = true;
    if (!j->error.status && j->type->step) {
        job_enter_phase(w, j, j->type->phase);
        j->share.account->running++;
        j->share.account->suspects_running += j->alone;
        list_append(&q->running, j);
        return v;
    }
    if (!j->error.status)
        admission_leave(j);
    finish_job(q, j);
    return v;
}

/* Once a user starves, the users after it get no more device memory than one job each, so that room comes free. */
static void admit_line(job_queue *q, account *a, line which, double now, bool *starving)
{
    size_t too_large = SIZE_MAX; /* once one job has found no memory, none as large is tried */
    bool starves = false;
    int starts = 0, misses = 0;
    for (job **link = &a->queued[which].first, *j; (j = *link) && shares_allow(&q->context->shares, &j->share);) {
        if (starts >= STARTS_AT_A_TIME || must_yield(j)) {
            q->may_admit = true;
            break;
        }
        const bool room = has_room(q, j) && !(*starving && a->running && j->type->need);
        if (!room && which != LINE_OTHERS)
            break;
        if (!room || j->known_need >= too_large || misses == STARTS_AT_A_TIME) {
            j->patient_since = q->retry_at && !j->patient_since ? now : j->patient_since;
            link = &j->next;
            continue;
        }
        const bool heavy = !j->type->step && j->type != &gauge_find_job;
        const verdict v = start_job(q, link, now);
        if (v == JOB_STARTED) {
            starts += heavy ? STARTS_AT_A_TIME / 2 : 1;
            continue;
        }
        misses++;
        too_large = j->known_need ? j->known_need : too_large;
        starves |= v == JOB_STARVED;
        q->retry_at = v == JOB_PATIENT ? now + retry_seconds : q->retry_at;
        link = &j->next;
    }
    *starving |= starves;
}

static void admit_jobs(job_queue *q, double now)
{
    bool starving = q->context->solves_starved;
    q->may_admit = false;
    q->retry_at = 0;
    for (account *a = q->context->shares.accounts; a; a = a->next)
        for (int which = 0; which < LINES; which++)
            admit_line(q, a, which, now, &starving);
}

/* ---- Running ---- */

/* The device is left to finish first, so that a fault falls in the turn that caused it. */
static void pass_suspects_turn(job_queue *q, double now)
{
    engine_context *w = q->context;
    account *holder = w->shares.alone, *next = NULL;
    const bool others = q->running.count + q->queued > q->suspects;
    if (now < q->turn_end && (holder ? holder->suspects_running || holder->queued[LINE_SUSPECTS].count : others))
        return;
    for (account *a = w->shares.accounts; a && !(holder && others); a = a->next)
        if ((a->suspects_running || a->queued[LINE_SUSPECTS].count) && !a->ahead &&
            (!next || a->last_alone < next->last_alone))
            next = a;
    q->turn_end = now + suspect_turn_seconds;
    if (next)
        next->last_alone = ++q->turns;
    if (next == holder)
        return;
    w->device->backend->finish_all(w->device->backend);
    if (!device_health(w->device, NULL))
        w->shares.alone = next;
    q->may_admit = true;
}

static job_progress step_job(job_queue *q, job *j)
{
    engine_context *w = q->context;
    account *a = j->share.account;
    if (!shares_allow(&w->shares, &j->share) || must_yield(j))
        return JOB_WAITS;
    shares_set_payer(&w->shares, a);
    begin_work(q, j);
    const job_progress progress = j->type->step(w, j);
    end_work(q);
    if (progress != JOB_WAITS || !j->type->in_batches || j->outside) {
        shares_lap(&w->shares, &j->share);
        a->claims = true;
        a->waits |= progress == JOB_WAITS;
    }
    return progress;
}

/* After a few of a user's solves have moved the rest wait, so that their batch starts, or is fed, meanwhile. */
static bool step_jobs(job_queue *q)
{
    bool happened = false;
    for (account *a = q->context->shares.accounts; a; a = a->next)
        a->moved = 0;
    shares_lap(&q->context->shares, NULL);
    for (job **link = &q->running.first, *j; (j = *link);) {
        account *a = j->share.account;
        const bool held_back = j->type->in_batches && a->moved == SOLVES_AT_A_TIME;
        const job_progress progress = held_back ? JOB_WAITS : step_job(q, j);
        happened |= progress != JOB_WAITS;
        a->moved += j->type->in_batches && progress != JOB_WAITS;
        if (progress != JOB_DONE) {
            link = &j->next;
            continue;
        }
        a->running--;
        a->suspects_running -= j->alone;
        admission_leave(j);
        finish_job(q, list_remove(&q->running, link));
    }
    return happened;
}

bool queue_step(job_queue *q, double now)
{
    shares *users = &q->context->shares;
    if (q->suspects || users->alone)
        pass_suspects_turn(q, now);
    const int queued = q->queued;
    if (q->may_admit || (q->retry_at && now >= q->retry_at))
        admit_jobs(q, now);
    const bool happened = step_jobs(q);
    shares_set_payer(users, NULL);
    return happened || q->queued != queued;
}
