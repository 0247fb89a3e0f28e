/* Jobs on a Dirac operator: apply, solve and benchmark. */
#include "base/heap.h"
#include "engine/job.h"

static quarkd_status apply_start(workshop *w, job *j)
{
    return apply_create(j->gauge, &j->request.apply, (apply **)&j->state, &j->error);
}

static job_progress apply_advance(workshop *w, job *j)
{
    if (!apply_step(j->state))
        return JOB_WAITS;
    j->solve.has_solution = apply_outcome(j->state, &j->solve.link_reals, &j->error) == QUARKD_OK;
    apply_destroy(j->state);
    return JOB_DONE;
}

const job_type apply_job = {apply_start, apply_advance};

typedef struct {
    solve *solve;
    batch *batch; /* while its member is in one */
} running_solve;

static quarkd_status solve_start(workshop *w, job *j)
{
    solve *s;
    TRY(solve_create(j->gauge, &j->request.solve.request, &s, &j->error));
    running_solve *running = NEW(running_solve);
    running->solve = s;
    j->state = running;
    return QUARKD_OK;
}

static void join_batch(workshop *w, job *j, running_solve *running)
{
    if (scheduler_add(w->scheduler, running->solve, j->request.solve.tune, &running->batch, &j->error) == QUARKD_OK)
        return;
    solve_fail(running->solve, &j->error);
    *solve_member(running->solve) = (member){.ended = true};
}

static job_progress solve_advance(workshop *w, job *j)
{
    running_solve *running = j->state;
    solve *s = running->solve;
    if (solve_member(s)->ended)
        running->batch = NULL;
    if (j->cancelled) {
        job_set_cancelled(j);
        solve_fail(s, &j->error);
        if (running->batch)
            batch_stop(running->batch, solve_member(s));
        if (solve_member(s)->ended)
            running->batch = NULL;
    }
    solve_progress progress = solve_step(s);
    if (progress == SOLVE_WANTS_BATCH)
        join_batch(w, j, running);

    int iterations;
    double residual;
    solve_peek(s, &iterations, &residual);
    atomic_store_explicit(&j->iterations, iterations, memory_order_relaxed);
    atomic_store_explicit(&j->residual, residual, memory_order_relaxed);
    if (progress != SOLVE_DONE)
        return progress == SOLVE_WAITS ? JOB_WAITS : JOB_MOVED;

    j->error.status = solve_outcome(s, &j->solve, &j->error);
    w->solves++;
    w->iterations += (uint64_t)j->solve.iterations;
    solve_destroy(s);
    free(running);
    return JOB_DONE;
}

const job_type solve_job = {solve_start, solve_advance};

static quarkd_status benchmark_start(workshop *w, job *j)
{
    return benchmark_create(j->gauge, &j->request.benchmark, (benchmark **)&j->state, &j->error);
}

static job_progress benchmark_advance(workshop *w, job *j)
{
    if (j->cancelled)
        job_set_cancelled(j);
    else if (benchmark_tune(j->state))
        benchmark_measure(j->state, &j->benchmark, &j->error);
    else
        return JOB_WAITS;
    benchmark_destroy(j->state);
    return JOB_DONE;
}

const job_type benchmark_job = {benchmark_start, benchmark_advance};
