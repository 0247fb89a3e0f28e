#include "engine/queue.h"

/* Enough jobs to fill the widest batch while as many come and go. Large lattices stop sooner, at a number of sites on
 * each rank. */
enum { MAX_RUNNING = 160, MIN_RUNNING = 6 };
static const size_t max_running_sites = (size_t)20 << 20;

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
        store_release(&q->workshop->store, o);
    }
    if (device_health(q->workshop->device, &j->error)) {
        j->solve.has_solution = false;
        j->part_count = 0;
    }
    j->finished_at = clock_seconds();
    q->may_admit = true;
    if (j->home == q->workshop->device->comms->rank) {
        list_append(&q->done, j);
    } else {
        job_free(j);
    }
}

/* Returns false if the job must go on waiting for memory. */
static bool start_job(job_queue *q, job *j)
{
    j->started_at = clock_seconds();
    if (j->cancelled) {
        job_set_cancelled(j);
        return true;
    }
    if (device_health(q->workshop->device, &j->error))
        return true;
    if (j->dims[0] && lattice_check(j->dims, q->workshop->device->comms, &j->error))
        return true;
    const pool *device_memory = &q->workshop->device->memory;
    for (int attempt = 0; attempt < 2; attempt++) {
        const uint64_t shortages = device_memory->shortages;
        j->error.status = j->type->start(q->workshop, j);
        if (j->error.status != QUARKD_NO_MEMORY || device_memory->shortages == shortages)
            return true;
        scheduler_drop_models(q->workshop->scheduler);
    }
    return !q->running.count && !scheduler_busy(q->workshop->scheduler);
}

static void admit_jobs(job_queue *q)
{
    const size_t most_sites = max_running_sites * (size_t)q->workshop->device->comms->size;
    size_t sites = 0;
    for (const job *j = q->running.first; j; j = j->next)
        sites += count_sites(j->dims);
    /* Once one job has found no memory, none as large is tried. */
    size_t too_large = SIZE_MAX;
    for (job **link = &q->queued.first; *link;) {
        job *j = *link;
        const size_t size = count_sites(j->dims);
        const bool has_room =
            q->running.count < MIN_RUNNING || (q->running.count < MAX_RUNNING && sites + size <= most_sites);
        const bool tried = j->cancelled || (size < too_large && (has_room || !j->type->step));
        if (!tried || !start_job(q, j)) {
            too_large = tried && size ? size : too_large;
            link = &j->next;
        } else if (j->error.status || !j->type->step) {
            finish_job(q, list_remove(&q->queued, link));
        } else {
            j->started = true;
            sites += size;
            list_append(&q->running, list_remove(&q->queued, link));
        }
    }
}

/* After a few solves have moved it returns, so that their batch starts, or is fed, while the rest are brought in. */
static bool step_jobs(job_queue *q)
{
    enum { SOLVES_AT_A_TIME = 6 };
    bool happened = false;
    int solves = 0;
    for (job **link = &q->running.first; *link;) {
        const bool is_solve = (*link)->type == &solve_job || (*link)->type == &multi_shift_job;
        if (is_solve && solves == SOLVES_AT_A_TIME) {
            link = &(*link)->next;
            continue;
        }
        job_progress progress = (*link)->type->step(q->workshop, *link);
        happened |= progress != JOB_WAITS;
        solves += is_solve && progress != JOB_WAITS;
        if (progress == JOB_DONE)
            finish_job(q, list_remove(&q->running, link));
        else
            link = &(*link)->next;
    }
    return happened;
}

void queue_init(job_queue *q, workshop *w)
{
    *q = (job_queue){.workshop = w};
    list_clear(&q->queued);
    list_clear(&q->running);
    list_clear(&q->done);
}

void queue_add(job_queue *q, job *j)
{
    if (hold_objects(j) == QUARKD_OK)
        list_append(&q->queued, j);
    else
        finish_job(q, j);
}

void queue_cancel(job_queue *q, int home, uint64_t serial)
{
    job *lists[] = {q->running.first, q->queued.first};
    for (int i = 0; i < COUNT(lists); i++)
        for (job *j = lists[i]; j; j = j->next)
            j->cancelled |= j->home == home && j->serial == serial;
}

bool queue_step(job_queue *q)
{
    const bool admit = q->may_admit || (q->queued.count && !q->running.count);
    if (admit) {
        q->may_admit = false;
        admit_jobs(q);
    }
    return step_jobs(q) || admit;
}
