/* Jobs that are a task of lattice/task.h: measurements, transformations of links, forces, and reordering. */
#include "engine/job.h"

/* The task may have been made although it has failed. */
static quarkd_status adopt(job *j, quarkd_status status)
{
    if (status && j->state)
        task_destroy(j->state);
    j->state = status ? NULL : j->state;
    return status;
}

job_progress job_step_task(job *j, task *t)
{
    if (j->cancelled && !t->running)
        job_set_cancelled(j);
    else if (!task_step(t, &j->error))
        return JOB_WAITS;
    j->iterations = t->progress;
    j->residual = t->residual;
    return j->error.status || t->done ? JOB_DONE : JOB_MOVED;
}

static job_progress advance(engine_context *w, job *j)
{
    task *t = j->state;
    const job_progress progress = job_step_task(j, t);
    if (progress != JOB_DONE)
        return progress;
    if (!j->error.status) {
        j->values = t->values;
        j->value_count = t->value_count;
        t->values = NULL;
        if (j->type == &transform_job)
            j->created = store_add_gauge(&w->store, transform_result(t), j->share.account, NULL);
    }
    task_destroy(t);
    return JOB_DONE;
}

static geometry lattice_of(const engine_context *w, const job *j, const columns *c)
{
    return with_shape(geometry_of(j->dims, w->device->comms), c->shape);
}

static quarkd_status start_sources(engine_context *w, job *j)
{
    const geometry g = lattice_of(w, j, &j->request.source.columns);
    return adopt(j, sources_create(w->device, &g, &j->request.source, (task **)&j->state, &j->error));
}

const job_type source_job = {"source", start_sources, advance};

static quarkd_status start_smearing(engine_context *w, job *j)
{
    const smear_request *r = &j->request.smear;
    const geometry g = lattice_of(w, j, &r->columns);
    return adopt(j, r->kind == QUARKD_GAUSSIAN ? gaussian_create(j->gauge, &g, r, (task **)&j->state, &j->error)
                                               : wall_sink_create(w->device, &g, r, (task **)&j->state, &j->error));
}

static size_t smearing_need(const engine_context *w, const job *j)
{
    const smear_request *r = &j->request.smear;
    return job_local_sites(w, j) * shape_bytes(r->columns.shape) *
           (size_t)(r->kind == QUARKD_GAUSSIAN ? r->columns.count : 1);
}

const job_type smear_job = {"smearing", start_smearing, advance, smearing_need};

static quarkd_status start_contraction(engine_context *w, job *j)
{
    const geometry g = lattice_of(w, j, &j->request.contraction.columns);
    return adopt(j, contraction_create(w->device, &g, &j->request.contraction, (task **)&j->state, &j->error));
}

static size_t contraction_need(const engine_context *w, const job *j)
{
    const contraction_request *r = &j->request.contraction;
    return job_local_sites(w, j) * sizeof(double[2]) * (size_t)count_channels(r->kind, r->columns.shape.spins);
}

const job_type contraction_job = {"contraction", start_contraction, advance, contraction_need};

static quarkd_status start_transform(engine_context *w, job *j)
{
    return adopt(j, transform_create(j->gauge, &j->request.transform, (task **)&j->state, &j->error));
}

static size_t transform_need(const engine_context *w, const job *j)
{
    return job_local_sites(w, j) * GAUGE_SITE_BYTES * (size_t)transform_fields(&j->request.transform);
}

const job_type transform_job = {"transformation", start_transform, advance, transform_need};

static quarkd_status start_reordering(engine_context *w, job *j)
{
    const geometry g = geometry_of(j->dims, w->device->comms);
    return adopt(j, reorder_create(w->device, &g, &j->request.reorder, (task **)&j->state, &j->error));
}

const job_type reorder_job = {"reordering", start_reordering, advance, .phase = PHASE_TRANSFER};

static quarkd_status start_gauge_force(engine_context *w, job *j)
{
    return adopt(j, gauge_force_create(j->gauge, &j->request.gauge_force, (task **)&j->state, &j->error));
}

const job_type gauge_force_job = {"force", start_gauge_force, advance};

static quarkd_status start_staggered_force(engine_context *w, job *j)
{
    return adopt(j, staggered_force_create(j->gauge, &j->request.staggered_force, (task **)&j->state, &j->error));
}

static size_t staggered_force_need(const engine_context *w, const job *j)
{
    return job_local_sites(w, j) * GAUGE_SITE_BYTES * (size_t)staggered_force_fields(&j->request.staggered_force);
}

const job_type staggered_force_job = {"force", start_staggered_force, advance, staggered_force_need};

static quarkd_status start_momentum(engine_context *w, job *j)
{
    const geometry g = geometry_of(j->dims, w->device->comms);
    return adopt(j, momentum_create(w->device, &g, &j->request.momentum, (task **)&j->state, &j->error));
}

const job_type momentum_job = {"momentum", start_momentum, advance};
