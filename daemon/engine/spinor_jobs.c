/* Jobs on buffers, arrays and spinors. */
#include "base/heap.h"
#include "engine/buffers.h"
#include "engine/job.h"
#include "engine/spill.h"
#include "measure/pion.h"

#include <math.h>
#include <string.h>

enum { CLEARED_AT_A_TIME = 16 << 20 };

typedef struct {
    size_t left; /* to clear */
} clearing;

static quarkd_status get_buffer(engine_context *w, job *j, bool *reused)
{
    account *a = j->share.account;
    const size_t bytes = j->request.buffer.bytes;
    TRY(buffer_admit(&w->store, a, bytes, "the buffer needs", &j->error));
    TRY(buffer_admit(&w->store, a, bytes + j->request.buffer.session_bytes, "this session's buffers would take",
                     &j->error));
    const quarkd_status status = j->has_descriptor
                                     ? buffer_adopt(&w->store, a, j->descriptor, bytes, &j->created, &j->error)
                                     : buffer_create(&w->store, a, bytes, &j->created, reused, &j->error);
    w->device->pinned.shortage = status == QUARKD_NO_MEMORY ? SHORT_OUTSIDE : SHORT_OF_NOTHING;
    return status;
}

/* Only the client's rank has the buffer, but all must take the same steps. */
static quarkd_status buffer_start(engine_context *w, job *j)
{
    struct {
        quarkd_status status;
        shortage shortage;
        bool reused;
    } outcome = {QUARKD_OK};
    if (j->home == w->device->comms->rank) {
        outcome.status = get_buffer(w, j, &outcome.reused);
        outcome.shortage = w->device->pinned.shortage;
    }
    comms_broadcast(w->device->comms, j->home, &outcome, sizeof outcome);
    w->device->pinned.shortage = outcome.shortage;
    TRY(outcome.status);
    clearing *c = j->state = NEW(clearing);
    c->left = outcome.reused && !j->request.buffer.uncleared ? j->request.buffer.bytes : 0;
    return QUARKD_OK;
}

static job_progress buffer_clear(engine_context *w, job *j)
{
    clearing *c = j->state;
    const size_t bytes = c->left < CLEARED_AT_A_TIME ? c->left : CLEARED_AT_A_TIME;
    c->left -= bytes;
    if (j->created)
        memset(j->created->memory.data + c->left, 0, bytes);
    if (c->left)
        return JOB_MOVED;
    free(c);
    return JOB_DONE;
}

const job_type buffer_create_job = {"buffer", buffer_start, buffer_clear, .phase = PHASE_SETUP};

static quarkd_status array_create(engine_context *w, job *j)
{
    object model = {.kind = OBJECT_ARRAY, .site_bytes = j->request.array.site_bytes, .slices = j->request.array.slices};
    memcpy(model.dims, j->dims, sizeof model.dims);
    memcpy(model.secret, j->request.array.secret, sizeof model.secret);
    return store_create_array(&w->store, j->share.account, &model, j->request.array.blank, &j->created, &j->error);
}

static size_t array_need(const engine_context *w, const job *j)
{
    return job_local_sites(w, j) * j->request.array.site_bytes * (size_t)j->request.array.slices;
}

const job_type array_create_job = {"field", array_create, NULL, array_need, .phase = PHASE_SETUP};

static quarkd_status device_buffer_create(engine_context *w, job *j)
{
    return store_create_device_buffer(&w->store, j->share.account, j->request.buffer.bytes, &j->created, &j->error);
}

static size_t device_buffer_need(const engine_context *w, const job *j)
{
    return j->request.buffer.bytes;
}

const job_type device_buffer_job = {"buffer", device_buffer_create, NULL, device_buffer_need, .phase = PHASE_SETUP};

static quarkd_status check_block(const job *j, const object *o, quarkd_error *err)
{
    const box *b = &j->request.block.box;
    if (!o)
        return fail(err, QUARKD_NOT_FOUND, "the token names no field of this user; its creator may have destroyed it");
    if (o->being_written || (o->readers && !j->request.block.read))
        return fail(err, QUARKD_BUSY, "the field is in use by another job; wait for that one first");
    for (int mu = 0; mu < 4; mu++)
        if (b->origin[mu] < 0 || b->extent[mu] < 1 || b->extent[mu] > o->dims[mu] - b->origin[mu])
            return fail(err, QUARKD_INVALID, "the block has %d sites from %c = %d, and the lattice runs from 0 to %d",
                        b->extent[mu], "xyzt"[mu], b -> origin[mu], o -> dims[mu] - 1);
    const size_t bytes = count_sites(b->extent) * o->site_bytes * (size_t)o->slices;
    if (bytes > j->request.block.room)
        return fail(err, QUARKD_INVALID, "the block needs %zu bytes, and its buffer has %zu", bytes,
                    j->request.block.room);
    return QUARKD_OK;
}

/* Only the client's rank and those that hold a part of the block take part, so many blocks move at once. */
static quarkd_status move_block(engine_context *w, job *j)
{
    object *o = store_find_array(&w->store, j->uid, j->request.block.secret);
    TRY(check_block(j, o, &j->error));
    TRY(spill_forbid(&w->store, o, j->share.account, &j->error));
    const geometry g = geometry_of(o->dims, w->device->comms);
    launch_context l = {.device = w->device, .stream = w->device->setup, .lattice = &g};
    const transfer t = {&l, j->home, j->request.block.box, o->site_bytes, o->slices, o->memory.data};
    transfer_move(&t, (char *)j->request.block.host.data, 0, transfer_rows(&t), !j->request.block.read);
    spill_allow(o);
    return QUARKD_OK;
}

const job_type block_job = {"block", move_block, .phase = PHASE_TRANSFER};

static quarkd_status spinor_copy(engine_context *w, job *j)
{
    device *d = w->device;
    const field_array *to = &j->request.copy.to, *from = &j->request.copy.from;
    const geometry g = geometry_of(j->dims, d->comms);
    launch_context l = {.device = d, .stream = d->setup, .lattice = &g};
    if (to->place == ARRAY_ON_HOST && from->place == ARRAY_ON_HOST) {
        if (j->home == d->comms->rank)
            memcpy(to->data, from->data, count_sites(j->dims) * to->site_bytes * (size_t)to->slices);
        return QUARKD_OK;
    }
    memory staging = {0};
    if (to->place == ARRAY_ON_HOST && from->place == ARRAY_POINT)
        TRY(pool_take(&d->memory, array_bytes(&g, to), "the point source", &staging, &j->error));
    const double *data = array_fetch(&l, from, array_target(to, (double *)staging.data));
    if (to->place == ARRAY_ON_DEVICE && from->place == ARRAY_ON_DEVICE)
        d->backend->copy(d->backend, d->setup, to->data, data, array_bytes(&g, to));
    array_deliver(&l, to, data);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &staging);
    return QUARKD_OK;
}

const job_type spinor_copy_job = {"copy", spinor_copy, .phase = PHASE_TRANSFER};

static quarkd_status pion(engine_context *w, job *j)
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

const job_type pion_job = {"contraction", pion};
