/* Jobs on deflation spaces. A client names one by its operator and its id, and holds it only while a job runs. */
#include "base/heap.h"
#include "engine/job.h"
#include "solvers/eigen/access.h"

typedef struct {
    normal_operator normal;
    space *space;
    task *task;
} space_work;

static void describe(job *j, const space_work *work, const space *s)
{
    j->space = (space_result){s->id,
                              s->count,
                              precision_to_code(s->vectors.precision),
                              s->origin,
                              work->normal.parity,
                              work->normal.shift,
                              work->normal.scale};
    j->values = NEW_ARRAY(double, j->value_count = 2 * (size_t)s->count);
    for (int i = 0; i < s->count; i++) {
        j->values[i] = s->pairs[i].value;
        j->values[s->count + i] = s->pairs[i].residual;
    }
}

static bool serves(const space *s, const space_work *work, const lanczos_request *r)
{
    bool good = s && s->origin == QUARKD_BY_LANCZOS && s->count == r->count && s->vectors.precision == r->precision;
    for (int i = 0; good && i < s->count; i++)
        good = r->tolerance ? work->normal.scale * s->pairs[i].residual <= r->tolerance : s->as_good_as_usual;
    return good;
}

static quarkd_status start_computing(job *j, space_work *work)
{
    const space_request *r = &j->request.space;
    TRY(lanczos_check(&work->normal, &r->lanczos, &j->error));
    if (serves(work->space = space_find(j->gauge, &work->normal.key, j->uid), work, &r->lanczos)) {
        describe(j, work, work->space);
        return QUARKD_OK;
    }
    space_release(work->space);
    work->space = NULL;
    return lanczos_create(j->gauge, &work->normal, &r->lanczos, j->uid, &work->task, &j->error);
}

static quarkd_status begin_loading(job *j, space_work *work)
{
    const space_request *r = &j->request.space;
    TRY(lanczos_check(&work->normal, &r->lanczos, &j->error));
    TRY(space_create(j->gauge, &work->normal, j->uid, r->lanczos.count, r->lanczos.precision, &work->space, &j->error));
    work->space->origin = QUARKD_BY_LOADING;
    work->space->id = r->id;
    return QUARKD_OK;
}

static quarkd_status start_on_space(job *j, space_work *work)
{
    const space_request *r = &j->request.space;
    space *s = work->space;
    const bool inward = r->task == QUARKD_SPACE_WRITE;
    if (r->task == QUARKD_SPACE_DROP) {
        if (s->owner != j->uid)
            return fail(&j->error, QUARKD_DENIED, "that space is another user's");
        space_retire(s);
        return QUARKD_OK;
    }
    if (inward || r->task == QUARKD_SPACE_READ) {
        if (r->first > s->count - r->count || (inward ? r->first != s->filled : !s->complete))
            return fail(&j->error, QUARKD_INVALID,
                        "the space has %d vectors, and cannot %s %d from number %d; they are written once, in order",
                        s->count, inward ? "take" : "give", r->count, r->first);
        return copying_create(s, &work->normal, r->first, r->count, r->vectors, inward, &work->task, &j->error);
    }
    if (!s->complete && (s->filled < s->count || (r->task == QUARKD_SPACE_ADOPT && !s->measured)))
        return fail(&j->error, QUARKD_INVALID, "a space must be written whole, then described, and then adopted");
    if (!s->measured)
        return measuring_create(s, &work->normal, &work->task, &j->error);
    if (r->task == QUARKD_SPACE_ADOPT && !s->complete)
        space_publish(s);
    describe(j, work, s);
    return QUARKD_OK;
}

static quarkd_status start_work(job *j, space_work *work)
{
    const space_request *r = &j->request.space;
    work->normal = normal_operator_of(j->gauge, &r->system);
    if (r->task == QUARKD_SPACE_COMPUTE)
        return start_computing(j, work);
    if (r->task == QUARKD_SPACE_BEGIN)
        return begin_loading(j, work);
    work->space = r->id ? space_numbered(j->gauge, &work->normal.key, j->uid, r->id)
                        : space_find(j->gauge, &work->normal.key, j->uid);
    if (work->space)
        return start_on_space(j, work);
    if (r->id)
        return fail(&j->error, QUARKD_LOST,
                    "the space has been replaced, evicted or dropped, or the daemon has restarted");
    return fail(&j->error, QUARKD_NOT_FOUND, "the daemon has no space for this operator; compute or load one");
}

static void end_work(space_work *work)
{
    if (work->task)
        task_destroy(work->task);
    space_release(work->space);
    free(work);
}

static quarkd_status start(engine_context *w, job *j)
{
    space_work *work = j->state = NEW(space_work);
    const quarkd_status status = start_work(j, work);
    if (status)
        end_work(work);
    return status;
}

static job_progress advance(engine_context *w, job *j)
{
    space_work *work = j->state;
    const quarkd_space_task asked = j->request.space.task;
    const job_progress progress = work->task ? job_step_task(j, work->task) : JOB_DONE;
    if (progress != JOB_DONE)
        return progress;
    if (work->task && asked == QUARKD_SPACE_COMPUTE && lanczos_result(work->task)) {
        describe(j, work, lanczos_result(work->task));
        j->space.applications = work->task->progress;
    } else if (work->task && !j->error.status && (asked == QUARKD_SPACE_DESCRIBE || asked == QUARKD_SPACE_ADOPT)) {
        describe(j, work, measuring_result(work->task));
    }
    end_work(work);
    return JOB_DONE;
}

static size_t need(const engine_context *w, const job *j)
{
    const space_request *r = &j->request.space;
    const normal_operator n = normal_operator_of(j->gauge, &r->system);
    return r->task == QUARKD_SPACE_COMPUTE && !lanczos_check(&n, &r->lanczos, NULL) ? lanczos_bytes(&n, &r->lanczos)
                                                                                    : 0;
}

static uint64_t kernels(const job *j)
{
    return kernels_of(j, &j->request.space.system, (int[8]){8});
}

const job_type space_job = {"eigen", start, advance, need, kernels};
