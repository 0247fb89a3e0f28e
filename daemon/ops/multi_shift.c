/* Solves for several shifts or masses: the first solve carries them all, and each is then refined. */
#include "systems/multi_shift.h"
#include "ops/common/solves.h"

typedef struct {
    multi_shift *shifts;
    running_solve first, each[MAX_SHIFTS];
    int started, running;
    bool short_of_memory; /* The next refinement has found no memory, and waits for another to end. */
} running_shifts;

typedef struct {
    solve_result all;
    struct part {
        solve_result result;
        quarkd_error error;
    } parts[];
} shift_results;

static quarkd_status decode(decoder *d)
{
    const Qd__Solve *m = d->message->solve;
    multi_shift_request *r = d->job->request;
    const size_t count = m->n_shifts + m->n_masses;
    if (count > MAX_SHIFTS || m->n_solutions != count || (m->n_shifts && m->n_masses) || m->solution || m->midpoint)
        return REFUSE(d, "a multi-shift solve has 1 to %d shifts or masses, and a solution for each", MAX_SHIFTS);
    r->of_masses = m->n_masses;
    r->count = (int)count;
    memcpy(r->values, r->of_masses ? m->masses : m->shifts, count * sizeof(double));
    TRY(decode_solve_inputs(d, m, &r->common));
    for (size_t i = 0; i < count; i++) {
        r->tolerances[i] = m->n_tolerances ? m->tolerances[i] : m->tolerance;
        TRY(decode_spinor(d, m->solutions[i], "shift's solution", true, &r->solutions[i]));
    }
    return multi_shift_check(r, d->err);
}

static size_t need(const job *j)
{
    return multi_shift_bytes(j->gauge, j->request);
}

static quarkd_status start(job *j)
{
    running_shifts *running = j->state = NEW(running_shifts);
    multi_shift_request r = *(multi_shift_request *)j->request;
    bool loose = false;
    for (int i = 0; i < r.count; i++)
        loose |= solve_is_loose(&r.common, r.tolerances[i] ? r.tolerances[i] : r.common.tolerance);
    policy_resolve(&j->context->policy, j->context->device, &r.common, loose);
    solve_request hardest = r.common;
    hardest.system = system_of_shift(&r, smallest_shift(&r));
    TRY(multi_shift_create(j->gauge, &r, policy_separates_shifts(j->gauge, &hardest), &running->shifts, &j->error));
    TRY(running_solve_start(j, &running->first, multi_shift_first(running->shifts), NULL, &j->error));
    j->result = allocate(1, sizeof(shift_results) + (size_t)r.count * sizeof(struct part));
    return QUARKD_OK;
}

/* If the first solve misses its tolerance, the refinements go on from there and give the verdict. */
static step_outcome step_first(job *j, running_shifts *r, shift_results *results, int count)
{
    const step_outcome outcome = running_solve_step(j, &r->first);
    running_solve_show(j, &r->first);
    if (outcome != STEP_DONE)
        return outcome;
    quarkd_error *uncompiled = &j->share.uncompiled;
    if (!multi_shift_gather(r->shifts, r->first.solve) && !device_take_compile_failure(j->context->device, uncompiled))
        return STEP_WAITS;
    quarkd_error cause;
    j->values = solve_history(r->first.solve, &j->value_count);
    cause.status = running_solve_end(j, &r->first, &results->all, &cause);
    if (uncompiled->status) {
        cause = *uncompiled;
        results->all.has_solution = false;
    }
    for (; r->started < count && !results->all.has_solution; r->started++)
        results->parts[r->started].error = cause;
    return STEP_MOVED;
}

static bool start_refinements(job *j, running_shifts *r, shift_results *results, int count)
{
    const int before = r->started;
    while (r->started < count && !r->short_of_memory) {
        quarkd_error *err = &results->parts[r->started].error;
        const solve_request refinement = multi_shift_refinement(r->shifts, r->started);
        err->status = running_solve_start(j, &r->each[r->started], &refinement, NULL, err);
        r->short_of_memory = err->status == QUARKD_NO_MEMORY && r->running;
        r->running += !err->status;
        r->started += !r->short_of_memory;
    }
    return r->started > before;
}

/* The job's own result is that of the smallest shift's iterations, with the worst residuals and the first failure. */
static void sum_up(job *j, shift_results *results)
{
    const multi_shift_request *r = j->request;
    solve_result *all = &results->all;
    all->residual = all->heavy_quark_residual = all->slice_error = 0;
    for (int i = r->count - 1; i >= 0; i--) {
        const struct part *part = &results->parts[i];
        all->has_solution &= part->result.has_solution;
        if (!(part->result.residual <= all->residual))
            all->residual = part->result.residual;
        if (!(part->result.heavy_quark_residual <= all->heavy_quark_residual))
            all->heavy_quark_residual = part->result.heavy_quark_residual;
        all->slice_error = fmax(all->slice_error, part->result.slice_error);
        if (part->error.status)
            describe_error(&j->error, part->error.status, "for %s %g: %s", r->of_masses ? "mass" : "shift",
                           r->values[i], part->error.message);
    }
    j->solves = all->has_solution ? r->count : 0;
}

static step_outcome step_shifts(job *j)
{
    running_shifts *r = j->state;
    shift_results *results = j->result;
    const int count = ((multi_shift_request *)j->request)->count;
    const step_outcome first = r->first.solve ? step_first(j, r, results, count) : STEP_WAITS;
    if (r->first.solve)
        return first;
    /* The refinements start in the same step, before another job is admitted to the memory that the first solve has
     * freed. */
    bool moved = start_refinements(j, r, results, count) || first == STEP_MOVED;
    for (int i = 0; i < r->started; i++) {
        const step_outcome outcome = r->each[i].solve ? running_solve_step(j, &r->each[i]) : STEP_WAITS;
        moved |= outcome != STEP_WAITS;
        if (outcome != STEP_DONE)
            continue;
        struct part *part = &results->parts[i];
        part->error.status = running_solve_end(j, &r->each[i], &part->result, &part->error);
        multi_shift_complete(r->shifts, i, &part->result);
        r->running--;
        r->short_of_memory = false;
        j->context->solves++;
    }
    if (r->running || r->started < count)
        return moved ? STEP_MOVED : STEP_WAITS;
    sum_up(j, results);
    return STEP_DONE;
}

static void finish(job *j)
{
    running_shifts *r = j->state;
    if (r->shifts)
        multi_shift_destroy(r->shifts);
    free(r);
}

static void encode(encoder *e)
{
    const shift_results *results = e->job->result;
    const int count = ((multi_shift_request *)e->job->request)->count;
    e->result->solve = encode_solve(e, &results->all);
    e->result->parts = MESSAGE_LIST(e->arena, count);
    for (const struct part *part = results->parts; part < results->parts + count; part++) {
        Qd__Part *m = e->result->parts[e->result->n_parts++] = MESSAGE(e->arena, part);
        m->error = e->error(e, &part->error);
        m->solve = encode_solve(e, &part->result);
    }
}

const operation multi_shift_operation = {QD__JOB__KIND_SOLVE,
                                         "multi-shift",
                                         sizeof(multi_shift_request),
                                         decode,
                                         need,
                                         start,
                                         has_shifts,
                                         .step = step_shifts,
                                         finish,
                                         encode,
                                         PHASE_SETUP,
                                         .in_batches = true};
