/* Jobs that apply or time a Dirac operator. */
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
