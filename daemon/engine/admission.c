#include "engine/admission.h"

#include "engine/spill.h"
#include "gauge/derived.h"

#include <math.h>
#include <stdio.h>

void admission_destroy(admission *a)
{
    key_set_free(&a->kernels);
}

/* ---- New kernels ---- */

/* The user's credit refills evenly, and holds an hour's worth at most. */
static quarkd_status admit_kernels(admission *a, job *j)
{
    if (key_set_has(&a->kernels, j->summary.kernel_kind))
        return QUARKD_OK;
    account *user = j->share.account;
    const double now = device_clock(a->context->device), most = user->terms.kernels_per_hour;
    const double earned = user->kernel_credit_at ? (now - user->kernel_credit_at) / 3600 * most : most;
    user->kernel_credit = fmin(most, user->kernel_credit + earned);
    user->kernel_credit_at = now;
    if (user->kernel_credit < 1)
        return fail(&j->error, QUARKD_BUSY,
                    "this lattice, action and solver need new kernels, and you have had your limit of %d such "
                    "combinations an hour; those that the daemon has run before still work",
                    user->terms.kernels_per_hour);
    user->kernel_credit--;
    key_set_add(&a->kernels, j->summary.kernel_kind);
    return QUARKD_OK;
}

/* ---- Memory ---- */

/* A field may be named twice. */
static size_t operand_bytes(const job *j)
{
    size_t bytes = 0;
    for (int i = 0; i < j->summary.operand_count; i++) {
        int first = 0;
        while (j->uses[first].object != j->uses[i].object)
            first++;
        bytes += first == i && j->uses[i].object ? field_size(j->uses[i].object) : 0;
    }
    return bytes;
}

static quarkd_status admit_need(engine_context *w, job *j, const char *besides)
{
    char what[64];
    snprintf(what, sizeof what, "the %s%s", j->operation->name, besides);
    shares_set_payer(&w->shares, j->share.account);
    return pool_admit(&w->device->memory, j->known_need, what, &j->error);
}

quarkd_status admission_check(admission *a, job *j)
{
    engine_context *w = a->context;
    if (j->summary.dims[0])
        TRY(lattice_check(j->summary.dims, w->device->comms, &j->error));
    j->known_need = j->operation->need(j) + operand_bytes(j);
    TRY(admit_need(w, j, j->summary.operand_count ? " with its fields" : ""));
    return j->summary.kernel_kind ? admit_kernels(a, j) : QUARKD_OK;
}

void admission_leave(job *j)
{
    for (int i = 0; i < j->summary.operand_count; i++)
        spill_allow(j->uses[i].object);
}

/* All fields are marked first, so that bringing one back to the device does not spill another. */
static quarkd_status bring_fields(engine_context *w, job *j)
{
    for (int i = 0; i < j->summary.operand_count; i++)
        if (j->uses[i].object && j->uses[i].object->kind != OBJECT_BUFFER)
            j->uses[i].object->users++;
    quarkd_status status = QUARKD_OK;
    for (int i = 0; i < j->summary.operand_count && !status; i++) {
        const operand *part = &j->summary.operands[i];
        object *o = j->uses[i].object;
        if ((status = spill_forbid(&w->store, o, j->share.account, &j->error)))
            break;
        spill_allow(o);
        if (o && !(part->writes && j->operation->fills_outputs))
            store_fill(&w->store, o);
        if (o && part->address_at >= 0)
            *(char **)((char *)j->request + part->address_at) = o->memory.data + part->offset;
    }
    return status;
}

/* The prerequisite task of the last attempt holds its result until this attempt has found it in the cache. */
static void start_operation(job *j)
{
    device *d = j->context->device;
    task *finished = j->prerequisite;
    j->prerequisite = NULL;
    d->prerequisite = &j->prerequisite;
    j->error.status = j->operation->start(j);
    d->prerequisite = NULL;
    if (j->error.status)
        job_end_operation(j);
    if (finished)
        task_destroy(finished);
    if (j->prerequisite)
        j->error.status = QUARKD_OK;
}

static shortage try_to_start(engine_context *w, job *j)
{
    device *d = w->device;
    const uint64_t clock = d->use_clock;
    d->memory.shortage = d->pinned.shortage = SHORT_OF_NOTHING;
    const bool has_fields = !(j->error.status = bring_fields(w, j));
    if (has_fields)
        start_operation(j);
    if (j->error.status)
        admission_leave(j);
    if (j->error.status != QUARKD_NO_MEMORY)
        return SHORT_OF_NOTHING;
    if (!d->memory.shortage || d->memory.shortage == SHORT_FOR_GOOD)
        return d->memory.shortage ? SHORT_FOR_GOOD : d->pinned.shortage;

    /* A failed attempt gives a better bound on the job's need. It counts the memory that the attempt gave back or was
     * refused, and the derived state that it touched and that was not evicted. */
    const size_t own = j->operation->need(j), asked = has_fields ? d->memory.refused_total - d->memory.used : 0;
    size_t need = (asked > own ? asked : own) + operand_bytes(j);
    for (const derived *held = j->gauge ? j->gauge->derived : NULL; held; held = held->next)
        need += held->last_use > clock && !held->kept ? held->memory.bytes : 0;
    j->known_need = need > j->known_need ? need : j->known_need;
    const shortage cause = d->memory.shortage;
    return admit_need(w, j, " with its fields and its operator") ? SHORT_FOR_GOOD : cause;
}

/* Nothing is evicted for a job whose own vectors would not fit beside the running ones. */
static bool has_no_chance(const engine_context *w, const job *j, int running)
{
    const pool *p = &w->device->memory;
    const size_t after = p->used + j->operation->need(j);
    return running && after > p->least_budget && after - spill_reclaimable(&w->store) > p->least_budget;
}

/* Says whether other jobs' fields are still on the device because the host had no room for them. */
static bool others_are_stuck(const engine_context *w, const job *j)
{
    return w->device->memory.used > j->share.account->device.used + w->device->halo.rooms.bytes;
}

verdict admission_start(admission *a, job *j, double now, int running)
{
    engine_context *w = a->context;
    if (!j->prerequisite && has_no_chance(w, j, running))
        return JOB_STARVED;
    if (!j->started) {
        j->started_at = j->phase_start = clock_seconds();
        channels_count_waits(&w->device->halo.exchanger);
        j->communicated = w->device->comms->seconds;
    }
    j->phase = PHASE_SETUP;
    shares_set_payer(&w->shares, j->share.account);
    const shortage cause = try_to_start(w, j);
    if (j->error.status == QUARKD_PENDING)
        return JOB_BLOCKED;
    if (cause <= SHORT_FOR_GOOD)
        return JOB_STARTED;
    if (!j->operation->in_host_memory && (cause == SHORT_OF_QUOTA ? j->share.account->running : running))
        return cause == SHORT_OF_QUOTA ? JOB_BLOCKED : JOB_STARVED;
    if (cause == SHORT_OF_QUOTA || (cause == SHORT_OF_BUDGET && !others_are_stuck(w, j)))
        return JOB_STARTED;
    j->patient_since = j->patient_since ? j->patient_since : now;
    return now - j->patient_since < a->patience_seconds ? JOB_PATIENT : JOB_STARTED;
}
