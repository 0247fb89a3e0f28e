/* Jobs that solve: one system, or several shifts of one. */
#include "base/heap.h"
#include "engine/job.h"
#include "solvers/slice_rule.h"

#include <math.h>

typedef struct {
    solve *solve;
    membership membership;
    ledger_entry ledger;
    /* While its next stage finds no memory: why, and how much was then in use. */
    shortage shortage;
    size_t used_at_shortage;
} running_solve;

static void join_batch(engine_context *w, job *j, running_solve *running)
{
    quarkd_error err;
    if (scheduler_add(w->scheduler, running->solve, &j->share, &running->membership, &err) == QUARKD_OK)
        return;
    solve_fail(running->solve, &err);
    *solve_member(running->solve) = (member){.ended = true};
}

static void set_shortage(engine_context *w, account *a, running_solve *running, shortage cause)
{
    const int change = (cause != SHORT_OF_NOTHING) - (running->shortage != SHORT_OF_NOTHING);
    w->solves_short_of_memory += change;
    a->short_of_memory += change;
    w->solves_starved += (cause > SHORT_OF_QUOTA) - (running->shortage > SHORT_OF_QUOTA);
    running->shortage = cause;
    running->used_at_shortage = w->device->memory.used;
}

/* Only a solve that goes on can free any. */
static bool may_get_room(const engine_context *w, const account *a, shortage cause)
{
    return cause != SHORT_FOR_GOOD && w->solves_short_of_memory < w->solves_alive &&
           (cause != SHORT_OF_QUOTA || a->short_of_memory < a->running);
}

static job_progress drive(engine_context *w, job *j, running_solve *running)
{
    solve *s = running->solve;
    if (j->cancelled) {
        job_set_cancelled(j);
        solve_fail(s, &j->error);
        if (running->membership.entry)
            scheduler_stop(&running->membership);
    } else if (running->shortage && running->used_at_shortage == w->device->memory.used) {
        if (may_get_room(w, j->share.account, running->shortage))
            return JOB_WAITS;
        solve_fail(s, solve_shortage(s));
    }
    w->device->memory.shortage = SHORT_OF_BUDGET; /* unless that pool says otherwise, since another may refuse */
    const solve_progress progress = solve_step(s);
    set_shortage(w, j->share.account, running,
                 progress == SOLVE_NEEDS_MEMORY ? w->device->memory.shortage : SHORT_OF_NOTHING);
    j->outside = j->type == &solve_job && solve_is_outside(s);
    if (progress != SOLVE_WAITS && solve_phase(s) != j->phase)
        job_enter_phase(w, j, solve_phase(s));
    if (progress == SOLVE_WANTS_BATCH)
        join_batch(w, j, running);
    return progress == SOLVE_DONE ? JOB_DONE : progress == SOLVE_WAITS ? JOB_WAITS : JOB_MOVED;
}

static void show_progress(job *j, const solve *s)
{
    int iterations;
    double residual;
    solve_peek(s, &iterations, &residual);
    atomic_store_explicit(&j->iterations, iterations, memory_order_relaxed);
    atomic_store_explicit(&j->residual, residual, memory_order_relaxed);
}

static quarkd_status end_solve(engine_context *w, running_solve *running, solve_result *result, quarkd_error *err)
{
    const quarkd_status status = solve_outcome(running->solve, result, err);
    w->iterations += (uint64_t)result->iterations;
    w->solves_alive--;
    solve_destroy(running->solve);
    *running = (running_solve){0};
    return status;
}

/* The solution of a loose solve depends on the way to it. All-mode averaging needs that way to be always the same. */
static bool is_loose(double tolerance, const solve_request *r)
{
    const double tightest = fmin(tolerance ? tolerance : 1, r->heavy_quark_tolerance ? r->heavy_quark_tolerance : 1);
    return r->truncated || tightest > 1e-6;
}

/* What is cached must not change a result that is to be reproducible, unless the request asks for just that. */
static solve_request with_deflation(const engine_context *w, solve_request r, bool loose)
{
    if (r.deflation != QUARKD_DEFLATION_CACHED && (loose || w->device->comms->deterministic))
        r.deflation = QUARKD_DEFLATION_OFF;
    if (r.deflation == QUARKD_DEFLATION_DEFAULT)
        r.deflation = w->deflation ? w->deflation : QUARKD_DEFLATION_CACHED;
    return r;
}

static bool may_build(const solve_request *r)
{
    return r->deflation == QUARKD_DEFLATION_AUTO && !r->urgent && count_passes(&r->system) == 1 &&
           (r->solver == QUARKD_SOLVER_AUTO || r->solver == QUARKD_CG);
}

static int count_queued_alike(const engine_context *w, const job *j)
{
    enum { LOOKED_AT = 256 };
    const job_list *queued = &j->share.account->queued[LINE_SOLVES];
    const action_parameters *own = &j->request.solve.system.action;
    int seen = 0, alike = 0;
    for (const job *other = queued->first; other && seen < LOOKED_AT; other = other->next, seen++) {
        const solve_request *r = &other->request.solve;
        alike += other->type == &solve_job && other->gauge == j->gauge && r->deflation == j->request.solve.deflation &&
                 r->system.action.kind == own->kind && r->system.action.mass == own->mass;
    }
    return seen ? (int)((double)alike / seen * queued->count) : 0;
}

/* A failed build leaves the solve to go on without. */
static job_progress consult_ledger(engine_context *w, job *j, running_solve *running)
{
    ledger_entry *e = &running->ledger;
    if ((j->outside = e->building)) {
        const job_progress progress = job_step_task(j, e->building);
        j->iterations = 0;
        if (progress != JOB_DONE)
            return progress;
        j->error.status = QUARKD_OK;
        ledger_end_building(e, j->cancelled);
    } else if (!j->cancelled && (ledger_holds(e, j->gauge) || ledger_builds(e, j->gauge, count_queued_alike(w, j)))) {
        return e->building ? JOB_MOVED : JOB_WAITS;
    }
    ledger_let_go(e);
    solve_reconsider(running->solve);
    return JOB_MOVED;
}

static quarkd_status solve_start(engine_context *w, job *j)
{
    const solve_request request =
        with_deflation(w, j->request.solve, is_loose(j->request.solve.tolerance, &j->request.solve));
    solve *s;
    TRY(solve_create(j->gauge, &request, &s, &j->error));
    running_solve *running = NEW(running_solve);
    running->solve = s;
    if (may_build(&request))
        ledger_enter(&w->ledger, j->gauge, &request, &running->ledger);
    w->solves_alive++;
    j->state = running;
    return QUARKD_OK;
}

static job_progress solve_advance(engine_context *w, job *j)
{
    running_solve *running = j->state;
    if (running->ledger.waiting)
        return consult_ledger(w, j, running);
    const job_progress progress = drive(w, j, running);
    show_progress(j, running->solve);
    if (progress != JOB_DONE)
        return progress;
    ledger_entry entry = running->ledger;
    j->values = solve_history(running->solve, &j->value_count);
    j->error.status = end_solve(w, running, &j->solve, &j->error);
    if (entry.row)
        ledger_leave(&entry, &j->request.solve, j->error.status ? NULL : &j->solve);
    w->solves++;
    free(running);
    return JOB_DONE;
}

static size_t solve_need(const engine_context *w, const job *j)
{
    return solve_bytes(j->gauge, &j->request.solve);
}

static uint64_t request_kernels(const job *j, const solve_request *r, int shifts)
{
    return kernels_of(j, &r->system,
                      (int[8]){3 + shifts, r->sloppy, r->link_reals, r->solver, r->length, r->mr_steps, r->on_walls,
                               slice_tolerance(r) != 0});
}

static uint64_t solve_kernels(const job *j)
{
    return request_kernels(j, &j->request.solve, 0);
}

const job_type solve_job = {"solve", solve_start, solve_advance, solve_need, solve_kernels, true, PHASE_SETUP};

/* ---- Several shifts ---- */

typedef struct {
    multi_shift *shifts;
    running_solve first, each[MAX_SHIFTS];
    int started, running;
    bool short_of_memory; /* the next refinement has found no memory, and waits for one to end */
} running_shifts;

static quarkd_status shifts_start(engine_context *w, job *j)
{
    running_shifts *r = NEW(running_shifts);
    multi_shift_request request = j->request.shifts;
    bool loose = false;
    for (int i = 0; i < request.count; i++)
        loose |= is_loose(request.tolerances[i] ? request.tolerances[i] : request.common.tolerance, &request.common);
    request.common = with_deflation(w, request.common, loose);
    const quarkd_status status = multi_shift_create(j->gauge, &request, &r->shifts, &r->first.solve, &j->error);
    if (status) {
        free(r);
        return status;
    }
    j->state = r;
    w->solves_alive++;
    j->parts = NEW_ARRAY(solve_part, (size_t)j->request.shifts.count);
    j->part_count = j->request.shifts.count;
    return QUARKD_OK;
}

/* If the first solve misses its tolerance, the refinements go on from there and give the verdict. */
static job_progress advance_first(engine_context *w, job *j, running_shifts *r)
{
    const job_progress progress = drive(w, j, &r->first);
    show_progress(j, r->first.solve);
    if (progress != JOB_DONE)
        return progress;
    quarkd_error cause;
    const quarkd_status status = solve_outcome(r->first.solve, &j->solve, &cause);
    j->values = solve_history(r->first.solve, &j->value_count);
    if (j->solve.has_solution)
        multi_shift_gather(r->shifts, r->first.solve);
    for (int i = 0; i < j->part_count && !j->solve.has_solution; i++, r->started++)
        describe_error(&j->parts[i].error, status, "%s", cause.message);
    end_solve(w, &r->first, &j->solve, NULL);
    return JOB_MOVED;
}

static bool start_refinements(engine_context *w, job *j, running_shifts *r)
{
    const int before = r->started;
    while (r->started < j->part_count && !r->short_of_memory) {
        quarkd_error *err = &j->parts[r->started].error;
        err->status = multi_shift_refine(r->shifts, r->started, &r->each[r->started].solve, err);
        r->short_of_memory = err->status == QUARKD_NO_MEMORY && r->running;
        r->running += !err->status;
        w->solves_alive += !err->status;
        r->started += !r->short_of_memory;
    }
    return r->started > before;
}

/* The job's own result is that of the smallest shift's iterations, with the worst residuals and the first failure. */
static void sum_up(job *j)
{
    solve_result *all = &j->solve;
    all->residual = all->heavy_quark_residual = all->slice_error = 0;
    j->error.status = QUARKD_OK;
    for (int i = j->part_count - 1; i >= 0; i--) {
        const solve_part *part = &j->parts[i];
        all->has_solution &= part->result.has_solution;
        if (!(part->result.residual <= all->residual))
            all->residual = part->result.residual;
        if (!(part->result.heavy_quark_residual <= all->heavy_quark_residual))
            all->heavy_quark_residual = part->result.heavy_quark_residual;
        all->slice_error = fmax(all->slice_error, part->result.slice_error);
        if (part->error.status)
            describe_error(&j->error, part->error.status, "for %s %g: %s",
                           j->request.shifts.of_masses ? "mass" : "shift", j->request.shifts.values[i],
                           part->error.message);
    }
}

static job_progress shifts_advance(engine_context *w, job *j)
{
    running_shifts *r = j->state;
    const job_progress first = r->first.solve ? advance_first(w, j, r) : JOB_WAITS;
    if (r->first.solve)
        return first;
    /* In the same step, before another job is admitted to the memory that the first solve has freed. */
    bool moved = start_refinements(w, j, r) || first == JOB_MOVED;
    for (int i = 0; i < r->started; i++) {
        const job_progress progress = r->each[i].solve ? drive(w, j, &r->each[i]) : JOB_WAITS;
        moved |= progress != JOB_WAITS;
        if (progress != JOB_DONE)
            continue;
        solve_part *part = &j->parts[i];
        part->error.status = end_solve(w, &r->each[i], &part->result, &part->error);
        multi_shift_complete(r->shifts, i, &part->result);
        r->running--;
        r->short_of_memory = false;
        w->solves++;
    }
    if (r->running || r->started < j->part_count)
        return moved ? JOB_MOVED : JOB_WAITS;
    sum_up(j);
    multi_shift_destroy(r->shifts);
    free(r);
    return JOB_DONE;
}

static uint64_t shifts_kernels(const job *j)
{
    return request_kernels(j, &j->request.shifts.common, 1 + j->request.shifts.of_masses);
}

const job_type multi_shift_job = {"multi-shift", shifts_start, shifts_advance, NULL, shifts_kernels, true, PHASE_SETUP};
