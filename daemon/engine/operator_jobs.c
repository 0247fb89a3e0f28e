/* Jobs that apply or time a Dirac operator. */
#include "engine/job.h"

#include <xxhash.h>

uint64_t kernels_of(const job *j, const linear_system *s, const int choices[8])
{
    const int system[] = {s->action.kind, s->action.ls,  s->action.doublet,
                          s->matrix,      s->sites,      s->schur,
                          s->reduce_to,   s->shift != 0, j->gauge->sets + 2 * j->gauge->temporal_gauge};
    const uint64_t lattice = XXH3_64bits(j->dims, sizeof j->dims);
    return XXH3_64bits_withSeed(choices, sizeof(int[8]), XXH3_64bits_withSeed(system, sizeof system, lattice));
}

static quarkd_status apply_start(engine_context *w, job *j)
{
    return apply_create(j->gauge, &j->request.apply, (apply **)&j->state, &j->error);
}

static job_progress apply_advance(engine_context *w, job *j)
{
    if (!apply_step(j->state))
        return JOB_WAITS;
    j->solve.has_solution = apply_outcome(j->state, &j->solve.link_reals, &j->error) == QUARKD_OK;
    apply_destroy(j->state);
    return JOB_DONE;
}

/* The staging array, and the input and the output on one parity at least. */
static size_t apply_need(const engine_context *w, const job *j)
{
    const field_array *in = &j->request.apply.in;
    return 2 * job_local_sites(w, j) * in->site_bytes * (size_t)in->slices;
}

static uint64_t apply_kernels(const job *j)
{
    const apply_request *r = &j->request.apply;
    return kernels_of(j, &r->system, (int[8]){1, r->precision, r->link_reals});
}

const job_type apply_job = {"apply", apply_start, apply_advance, apply_need, apply_kernels};

/* The server has done the checking. */
static quarkd_status do_nothing(engine_context *w, job *j)
{
    return QUARKD_OK;
}

const job_type check_job = {"check", do_nothing};

static quarkd_status benchmark_start(engine_context *w, job *j)
{
    return benchmark_create(j->gauge, &j->request.benchmark, (benchmark **)&j->state, &j->error);
}

static job_progress benchmark_advance(engine_context *w, job *j)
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

static uint64_t benchmark_kernels(const job *j)
{
    const benchmark_request *r = &j->request.benchmark;
    return kernels_of(j, &(linear_system){r->action}, (int[8]){2, r->precision, r->link_reals, r->kind, r->width > 1});
}

const job_type benchmark_job = {"benchmark", benchmark_start, benchmark_advance, NULL, benchmark_kernels};
