/* Jobs on buffers and spinors. */
#include "base/heap.h"
#include "engine/job.h"
#include "measure/pion.h"

#include <math.h>

static quarkd_status buffer_create(workshop *w, job *j)
{
    return store_create_buffer(&w->store, j->uid, j->request.buffer_bytes, &j->created, &j->error);
}

const job_type buffer_create_job = {buffer_create, NULL};

static quarkd_status spinor_create(workshop *w, job *j)
{
    return store_create_spinor(&w->store, j->dims, &j->created, &j->error);
}

const job_type spinor_create_job = {spinor_create, NULL};

static quarkd_status spinor_copy(workshop *w, job *j)
{
    device *d = w->device;
    const spinor_array *to = &j->request.copy.to, *from = &j->request.copy.from;
    const geometry g = geometry_of(j->dims, d->comms);
    lane l = {.device = d, .stream = d->setup, .lattice = &g};
    memory staging = {0};
    const double *data = from->data;
    if (from->place == ARRAY_POINT) {
        TRY(pool_take(&d->memory, array_bytes(&g), "the point source", &staging, &j->error));
        data = array_fetch(&l, from, (double *)staging.data);
    }
    d->backend->copy(d->backend, d->setup, to->data, data, array_bytes(&g));
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &staging);
    return QUARKD_OK;
}

const job_type spinor_copy_job = {spinor_copy, NULL};

static quarkd_status pion(workshop *w, job *j)
{
    const geometry g = geometry_of(j->dims, w->device->comms);
    double *values = NEW_ARRAY(double, (size_t)j->dims[3]);
    quarkd_status status = measure_pion(w->device, &g, j->request.pion.spinors, j->request.pion.count,
                                        j->request.pion.source_time, values, &j->error);
    for (int t = 0; t < j->dims[3] && !status; t++)
        if (!isfinite(values[t]))
            status = fail(&j->error, QUARKD_NOT_FINITE, "a spinor holds a NaN or an infinity, or its square overflows");
    if (status) {
        free(values);
        return status;
    }
    j->values = values;
    j->value_count = (size_t)j->dims[3];
    return QUARKD_OK;
}

const job_type pion_job = {pion, NULL};
