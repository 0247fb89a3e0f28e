#include "engine/queue.h"

#include "base/fatal.h"
#include "gauge/setup_kernels.h"

#include <string.h>

/* Each user may run enough solves to fill the widest batch, while as many again start and finish. On large lattices a
 * limit on the sites of each rank is reached first. */
enum { MAX_RUNNING = 160, MIN_RUNNING = 6 };
static const size_t max_running_sites = (size_t)20 << 20;

/* After so many starts, the engine attends to its orders and its batches again. */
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

/* Inserts the job behind those that have at least this priority. */
static void insert_behind(job_list *list, job *j, int priority)
{
    if (!list->first || ((job *)((char *)list->end - offsetof(job, next)))->summary.priority >= priority) {
        list_append(list, j);
        return;
    }
    job **link = &list->first;
    while ((*link)->summary.priority >= priority)
        link = &(*link)->next;
    j->next = *link;
    *link = j;
    list->count++;
}

static line line_of(const job *j)
{
    return j->summary.alone ? LINE_SUSPECTS : j->operation->in_batches ? LINE_SOLVES : LINE_OTHERS;
}

static void begin_work(const job_queue *q, const job *j)
{
    const comms *c = q->context->device->comms;
    current_request =
        (request_summary){j->operation->name, NULL,
                          j->summary.serial * (uint64_t)c->local_count + (uint64_t)c->local_rank, j->summary.uid};
    memcpy(current_request.dims, j->summary.dims, sizeof j->summary.dims);
    timer_begin(q->context->device->backend, j->operation->name);
}

static void end_work(const job_queue *q)
{
    timer_end(q->context->device->backend);
    current_request.kind = NULL;
}

/* ---- Arriving and leaving ---- */

static void finish_job(job_queue *q, job *j)
{
    if (j->prerequisite)
        task_destroy(j->prerequisite);
    if (j->share.uncompiled.status)
        j->error = j->share.uncompiled;
    if ((j->device_failed = device_health(q->context->device, &j->error)))
        j->faulted_alone = j->started && j->summary.alone && q->context->shares.alone == j->share.account;
    dependencies_remove(&q->dependencies, j);
    for (int i = 0; i < j->summary.operand_count; i++) {
        object *o = j->uses[i].object;
        if (!o)
            continue;
        o->unfilled &= j->error.status != QUARKD_OK;
        store_release(&q->context->store, o);
    }
    if (j->started)
        job_enter_phase(j, j->phase);
    else
        j->started_at = j->phase_start = clock_seconds();
    j->finished_at = j->phase_start;
    q->suspects -= j->summary.alone;
    q->may_admit = true;
    if (j->summary.home == q->context->device->comms->rank) {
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
    j->share.account = account_of(&w->shares, j->summary.uid);
    j->share.priority = j->summary.priority;
    j->share.alone = j->summary.alone;
    j->share.tune_first = j->summary.tune_first;
    q->suspects += j->summary.alone;
    j->context = w;
    j->error.status = j->operation->arrive ? j->operation->arrive(j) : QUARKD_OK;
    for (int i = 0; i < j->summary.operand_count; i++)
        if (j->uses[i].object)
            j->uses[i].object->holders++;
    dependencies_add(&q->dependencies, j);
    if (j->error.status || admission_check(&q->admission, j)) {
        finish_job(q, j);
        return;
    }
    insert_behind(&j->share.account->queued[line_of(j)], j, j->summary.priority);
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
    while (*link && ((*link)->summary.home != home || (*link)->summary.serial != serial))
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
            describe_error(&j->error, QUARKD_CANCELLED, "the job was cancelled");
            finish_job(q, j);
            return;
        }
    }
}

/* ---- Starting ---- */

static bool is_in_batches(const job *j)
{
    return j->operation->in_batches && !j->outside && !j->prerequisite;
}

/* While a user is ahead of its share, its work outside the batches waits here. So do its further solves, if it has
 * several. A round that is running is still followed, so that its time is charged. */
static bool must_yield(const job *j)
{
    account *a = j->share.account;
    if (!a->ahead || j->cancelled || j->in_round || j->operation->is_free ||
        (is_in_batches(j) && (j->iterations || a->running <= MIN_RUNNING)))
        return false;
    return a->claims = true;
}

/* A user's jobs of lower priority do not count against the limit for this job. */
static bool has_room(const job_queue *q, const job *j)
{
    const account *a = j->share.account;
    if (j->summary.alone)
        return !a->suspects_running;
    if (a->running < MIN_RUNNING || j->operation->is_immediate || !j->summary.dims[0])
        return true;
    int count = 0;
    size_t sites = count_sites(j->summary.dims);
    for (const job *other = q->running.first; other; other = other->next) {
        if (other->share.account == a && line_of(other) == line_of(j) &&
            other->summary.priority >= j->summary.priority) {
            count++;
            sites += count_sites(other->summary.dims);
        }
    }
    return count < MIN_RUNNING ||
           (count < MAX_RUNNING && sites <= max_running_sites * (size_t)q->context->device->comms->size);
}

static bool waits_for_setup_kernels(job *j)
{
    device *d = j->context->device;
    const bool on_fields = !j->operation->is_immediate && (j->summary.dims[0] || j->summary.operand_count);
    return on_fields && !setup_kernels_are_ready(d, SETUP_FIELDS | (*j->summary.action ? SETUP_OPERATOR : 0)) &&
           !device_take_compile_failure(d, &j->share.uncompiled);
}

static verdict start_job(job_queue *q, job **link, double now)
{
    engine_context *w = q->context;
    job *j = *link;
    if (j->input_failed)
        describe_error(&j->error, QUARKD_CANCELLED, "the job that was to write one of its inputs has failed");
    if (j->share.uncompiled.status)
        j->error = j->share.uncompiled;
    const bool healthy = !device_health(w->device, &j->error) && !j->input_failed && !j->share.uncompiled.status;
    shares_lap(&w->shares, NULL);
    begin_work(q, j);
    timer_begin(w->device->backend, j->operation->is_immediate ? "run" : "set-up");
    const verdict v = healthy ? admission_start(&q->admission, j, now, q->running.count) : JOB_STARTED;
    timer_end(w->device->backend);
    end_work(q);
    shares_lap(&w->shares, &j->share);
    if (v != JOB_STARTED)
        return v;
    dequeue(q, link);
    j->started = healthy;
    j->share.account->claims = true;
    if (!j->error.status && (j->task || j->prerequisite || j->operation->step)) {
        job_enter_phase(j, j->prerequisite ? PHASE_SETUP : j->operation->phase);
        j->share.account->running++;
        j->share.account->suspects_running += j->summary.alone;
        list_append(&q->running, j);
        return v;
    }
    if (!j->error.status) {
        job_end_operation(j);
        admission_leave(j);
    }
    finish_job(q, j);
    return v;
}

/* Once one user's job is waiting for memory, the users after it may run only one job each, so that memory comes
 * free. */
static void admit_line(job_queue *q, account *a, line which, double now, bool *starving)
{
    size_t too_large = SIZE_MAX; /* once one job has found no memory, none as large is tried */
    bool starves = false;
    int starts = 0, misses = 0;
    for (job **link = &a->queued[which].first, *j; (j = *link) && shares_allow(&q->context->shares, &j->share);) {
        if (j->blockers) {
            link = &j->next;
            continue;
        }
        if (starts >= STARTS_AT_A_TIME || must_yield(j) || waits_for_setup_kernels(j)) {
            q->may_admit = true;
            break;
        }
        const bool room = has_room(q, j) && !(*starving && a->running && j->operation->need(j));
        if (!room && which != LINE_OTHERS)
            break;
        if (!room || j->known_need >= too_large || misses == STARTS_AT_A_TIME) {
            j->patient_since = q->retry_at && !j->patient_since ? now : j->patient_since;
            link = &j->next;
            continue;
        }
        const bool heavy = j->operation->is_immediate && !j->operation->is_free;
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

/* The device finishes its work first, so that a fault is seen in the turn that caused it. */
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

static step_outcome advance(job *j)
{
    if (j->prerequisite)
        return task_advance(j->prerequisite, j->cancelled, &j->error);
    if (j->operation->step)
        return j->operation->step(j);
    const step_outcome outcome = task_advance(j->task, j->cancelled, &j->error);
    j->iterations = j->task->progress;
    j->residual = j->task->residual;
    return outcome;
}

static step_outcome step_job(job_queue *q, job *j)
{
    engine_context *w = q->context;
    account *a = j->share.account;
    if (!shares_allow(&w->shares, &j->share) || must_yield(j))
        return STEP_WAITS;
    shares_set_payer(&w->shares, a);
    begin_work(q, j);
    w->device->in_round = false;
    const step_outcome progress = advance(j);
    j->in_round = w->device->in_round && !is_in_batches(j);
    device_take_compile_failure(w->device, &j->share.uncompiled);
    j->cancelled |= j->share.uncompiled.status != QUARKD_OK;
    if (progress == STEP_DONE && !j->prerequisite)
        job_end_operation(j);
    end_work(q);
    if (progress != STEP_WAITS || !(is_in_batches(j) || j->operation->is_free)) {
        shares_lap(&w->shares, &j->share);
        a->claims = true;
        a->waits |= progress == STEP_WAITS;
        a->own.has_stepped |= progress != STEP_WAITS;
    }
    return progress;
}

/* After a few of a user's solves have advanced, the rest wait for the next step, so that their batch can start or go on
 * meanwhile. */
static bool step_jobs(job_queue *q)
{
    bool happened = false;
    for (account *a = q->context->shares.accounts; a; a = a->next)
        a->moved = 0;
    shares_lap(&q->context->shares, NULL);
    for (job **link = &q->running.first, *j; (j = *link);) {
        account *a = j->share.account;
        const bool held_back = j->operation->in_batches && a->moved == SOLVES_AT_A_TIME;
        const step_outcome progress = held_back ? STEP_WAITS : step_job(q, j);
        happened |= progress != STEP_WAITS;
        a->moved += j->operation->in_batches && progress != STEP_WAITS;
        if (progress != STEP_DONE) {
            link = &j->next;
            continue;
        }
        a->running--;
        a->suspects_running -= j->summary.alone;
        admission_leave(j);
        list_remove(&q->running, link);
        if (j->prerequisite && j->cancelled)
            describe_error(&j->error, QUARKD_CANCELLED, "the job was cancelled");
        if (!j->prerequisite || j->error.status) {
            finish_job(q, j);
            continue;
        }
        insert_behind(&a->queued[line_of(j)], j, j->summary.priority + 1);
        q->queued++;
        q->may_admit = true;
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
