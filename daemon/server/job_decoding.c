#include "server/decoder.h"

#include <string.h>
#include <sys/random.h>

enum { MAX_OVERRELAXATIONS = 100 };

static quarkd_status decode_copy(decoder *d, const Qd__CopySpinor *m)
{
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    TRY(decode_spinor(d, m->from, "input", false, &d->job->request.copy.from));
    TRY(decode_spinor(d, m->to, "output", true, &d->job->request.copy.to));
    return check_apart(d, &d->job->request.copy.to, &d->job->request.copy.from, "input");
}

static quarkd_status decode_pion(decoder *d, const Qd__Pion *m)
{
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    if (m->n_spinors < 1 || m->n_spinors > MAX_CONTRACTED)
        return fail(d->err, QUARKD_INVALID, "a correlator takes 1 to %d spinors, not %zu", MAX_CONTRACTED,
                    m->n_spinors);
    if (m->source_time < 0 || m->source_time >= d->job->dims[3])
        return fail(d->err, QUARKD_INVALID, "the source's time is %d, outside 0 to %d", m->source_time,
                    d->job->dims[3] - 1);
    d->job->request.pion.count = (int)m->n_spinors;
    d->job->request.pion.source_time = m->source_time;
    for (size_t i = 0; i < m->n_spinors; i++)
        TRY(decode_spinor(d, m->spinors[i], "spinor", false, &d->job->request.pion.spinors[i]));
    return QUARKD_OK;
}

static quarkd_status decode_generate(decoder *d, const Qd__GenerateGauge *m)
{
    TRY(m->from ? decode_gauge(d, m->from) : decode_dims(d, m->n_dims, m->dims));
    if (m->from && d->job->gauge->sets > 1)
        return fail(d->err, QUARKD_INVALID, "a chain cannot go on from fat and long links");
    if (!(m->beta >= 0 && m->beta <= 1e6))
        return fail(d->err, QUARKD_INVALID, "beta is %g; it must be between 0 and 1e6", m->beta);
    if (m->start > QUARKD_HOT_START)
        return fail(d->err, QUARKD_INVALID, "a start is cold or hot, not number %u", m->start);
    if (m->sweeps > MAX_SWEEPS || m->sweeps_done > INT_MAX || m->overrelaxations > MAX_OVERRELAXATIONS)
        return fail(d->err, QUARKD_INVALID,
                    "one job does 0 to %d sweeps of 0 to %d overrelaxations, in a chain of up to 2^31", MAX_SWEEPS,
                    MAX_OVERRELAXATIONS);
    d->job->request.generate.heatbath = (heatbath_parameters){m->beta, m->seed, (int)m->overrelaxations};
    d->job->request.generate.hot = m->start == QUARKD_HOT_START;
    d->job->request.generate.first_sweep = m->sweeps_done + 1;
    d->job->request.generate.sweeps = m->sweeps;
    return QUARKD_OK;
}

static quarkd_status decode_download(decoder *d, const Qd__DownloadGauge *m)
{
    TRY(decode_gauge(d, m->gauge));
    if ((d->job->request.links.fatten = m->action))
        TRY(decode_action(d, m->action, &d->job->request.links.action));
    if (m->action && !m->links)
        return QUARKD_OK;
    return decode_links(d, m->links, m->action || d->job->gauge->sets > 1, m->phases, true);
}

static quarkd_status decode_buffer(decoder *d, const Qd__CreateBuffer *m)
{
    job *j = d->job;
    j->request.buffer.bytes = m->bytes;
    j->request.buffer.session_bytes = d->session->buffer_bytes;
    j->request.buffer.uncleared = m->uncleared;
    if (m->offered && !(j->has_descriptor = d->session->side && side_take_descriptor(d->session->side, &j->descriptor)))
        return fail(d->err, QUARKD_INVALID, "no descriptor has been offered on the side socket");
    return m->bytes ? QUARKD_OK : fail(d->err, QUARKD_INVALID, "a buffer cannot be empty");
}

static quarkd_status decode_device_buffer(decoder *d, const Qd__CreateBuffer *m)
{
    if (d->session->peer.remote || d->session->comms->size > 1)
        return fail(d->err, QUARKD_INVALID,
                    "a device buffer needs a daemon on this node that has whole lattices to itself; use blocks or "
                    "shared spinors");
    d->job->request.buffer.bytes = m->bytes;
    return m->bytes ? QUARKD_OK : fail(d->err, QUARKD_INVALID, "a buffer cannot be empty");
}

static quarkd_status decode_reorder(decoder *d, const Qd__Reorder *m)
{
    reorder_request *r = &d->job->request.reorder;
    object *own, *buffer;
    TRY(use_object(d, m->field, "field", !m->to_buffer, &r->own, &own));
    /* Jobs may write different parts of a buffer at once. */
    TRY(use_object(d, m->buffer ? m->buffer->handle : 0, "device buffer", false, &r->buffer, &buffer));
    if (own->kind != OBJECT_ARRAY || own->exported.valid || !buffer->exported.valid ||
        (own->site_bytes == GAUGE_SITE_BYTES && own->slices > 1))
        return fail(d->err, QUARKD_INVALID, "reordering takes a resident spinor or plain links, and a device buffer");
    memcpy(d->job->dims, own->dims, sizeof own->dims);
    const spinor_shape shape = {(int)(own->site_bytes / SPIN_BYTES), own->slices};
    TRY(layout_resolve(m->layout, own->dims, own->site_bytes == GAUGE_SITE_BYTES ? NULL : &shape, &r->layout, d->err));
    r->offset = m->buffer ? m->buffer->offset : 0;
    r->shape = shape;
    r->outward = m->to_buffer;
    if (r->offset % r->layout.real_bytes || r->offset > buffer->memory.bytes ||
        r->layout.bytes > buffer->memory.bytes - r->offset)
        return fail(d->err, QUARKD_INVALID,
                    "the field needs %zu bytes at a multiple of %zu, but starts at %zu in a buffer of %zu",
                    r->layout.bytes, r->layout.real_bytes, r->offset, buffer->memory.bytes);
    return QUARKD_OK;
}

static quarkd_status decode_creation(decoder *d, size_t count, const int32_t *dims, size_t site_bytes, int slices)
{
    d->job->type = &array_create_job;
    d->job->request.array.site_bytes = site_bytes;
    d->job->request.array.slices = slices;
    d->job->request.array.blank = site_bytes == GAUGE_SITE_BYTES;
    if (getrandom(d->job->request.array.secret, SECRET_BYTES, 0) != SECRET_BYTES)
        return fail(d->err, QUARKD_UNAVAILABLE, "the daemon cannot get random bytes for a token");
    return decode_dims(d, count, dims);
}

static quarkd_status decode_block(decoder *d, const Qd__MoveBlock *m)
{
    if (m->secret.len != SECRET_BYTES || m->n_origin != 4 || m->n_extent != 4 || !m->buffer)
        return fail(d->err, QUARKD_INVALID, "a block needs a token's secret, 4 coordinates, 4 extents and a buffer");
    object *o;
    field_array *host = &d->job->request.block.host;
    TRY(use_object(d, m->buffer->handle, "block", m->read, host, &o));
    TRY(place_in_buffer(d, o, m->buffer->offset, 0, "block", host));
    memcpy(d->job->request.block.secret, m->secret.data, SECRET_BYTES);
    memcpy(d->job->request.block.box.origin, m->origin, sizeof(int[4]));
    memcpy(d->job->request.block.box.extent, m->extent, sizeof(int[4]));
    d->job->request.block.room = o->memory.bytes - m->buffer->offset;
    d->job->request.block.read = m->read;
    return QUARKD_OK;
}

static quarkd_status decode_name(decoder *d, const job_type *type, const Qd__GaugeName *m, bool privileged)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-";
    if (!*m->name || strlen(m->name) >= MAX_NAME || m->name[strspn(m->name, allowed)])
        return fail(d->err, QUARKD_INVALID, "a field's name is 1 to %d letters, digits and the signs . _ + -",
                    MAX_NAME - 1);
    if (strlen(m->owner) >= MAX_NAME || (*m->owner && type == &name_give_job))
        return fail(d->err, QUARKD_INVALID, "an owner is a user's name, and a name that you give is your own");
    d->job->type = type;
    naming *n = &d->job->request.naming;
    snprintf(n->name, sizeof n->name, "%s", m->name);
    snprintf(n->owner, sizeof n->owner, "%s", *m->owner ? m->owner : d->session->user->name);
    n->published = m->published;
    n->privileged = privileged;
    return type == &name_give_job ? decode_gauge(d, m->gauge) : QUARKD_OK;
}

static quarkd_status decode_observe(decoder *d, const Qd__Observe *m, bool privileged)
{
    if (!(m->seconds > 0 && m->seconds <= MAX_OBSERVED_SECONDS) || m->spans > MAX_SPANS || !m->spans != !m->trace)
        return fail(d->err, QUARKD_INVALID,
                    "a profile lasts up to %d seconds, and a trace has a buffer for 1 to %d spans",
                    MAX_OBSERVED_SECONDS, MAX_SPANS);
    object *o;
    field_array *trace = &d->job->request.observe.trace;
    d->job->request.observe.seconds = m->seconds;
    d->job->request.observe.spans = m->spans;
    if (m->trace) {
        TRY(use_object(d, m->trace->handle, "trace", true, trace, &o));
        TRY(place_in_buffer(d, o, m->trace->offset, m->spans * sizeof(trace_span), "trace", trace));
    }
    return privileged ? QUARKD_OK
                      : fail(d->err, QUARKD_DENIED,
                             "a profile shows every user's work, so only an administrator may take one");
}

static quarkd_status decode_manner(decoder *d, const Qd__Job *m)
{
    if (m->priority < -MAX_PRIORITY || m->priority > MAX_PRIORITY)
        return fail(d->err, QUARKD_INVALID, "the priority is %d; it must be from %d to %d", m->priority, -MAX_PRIORITY,
                    MAX_PRIORITY);
    if (!(m->deadline_seconds >= 0 && m->deadline_seconds <= 1e9))
        return fail(d->err, QUARKD_INVALID, "the deadline is %g; it must be 0 for none, or up to 10^9 seconds",
                    m->deadline_seconds);
    if (m->handle > d->session->last_restored_handle)
        return fail(d->err, QUARKD_INVALID, "only a handle up to Hello's last_handle can be chosen");
    d->job->home = d->session->comms->rank;
    d->job->priority = m->priority;
    d->job->alone = m->alone;
    d->job->wanted_handle = m->handle;
    d->job->expires_at = m->deadline_seconds ? clock_seconds() + m->deadline_seconds : 0;
    return QUARKD_OK;
}

quarkd_status job_decode(session *s, bool privileged, const Qd__Job *m, job *j, quarkd_error *err)
{
    decoder *d = &(decoder){s, j, err, {4, 1}};
    TRY(decode_manner(d, m));
    switch (m->kind_case) {
    case QD__JOB__KIND_CREATE_BUFFER:
        j->type = &buffer_create_job;
        return decode_buffer(d, m->create_buffer);
    case QD__JOB__KIND_CREATE_SPINOR:
        TRY(decode_shape(d, m->create_spinor->shape));
        return decode_creation(d, m->create_spinor->n_dims, m->create_spinor->dims, (size_t)d->shape.spins * SPIN_BYTES,
                               d->shape.slices);
    case QD__JOB__KIND_CREATE_LINKS:
        return decode_creation(d, m->create_links->n_dims, m->create_links->dims, GAUGE_SITE_BYTES,
                               1 + m->create_links->fat_and_long);
    case QD__JOB__KIND_MOVE_BLOCK:
        j->type = &block_job;
        return decode_block(d, m->move_block);
    case QD__JOB__KIND_COPY_SPINOR:
        j->type = &spinor_copy_job;
        return decode_copy(d, m->copy_spinor);
    case QD__JOB__KIND_FIND_GAUGE:
        j->type = &gauge_find_job;
        j->request.hash = (content_hash){m->find_gauge->hash_low, m->find_gauge->hash_high};
        return decode_dims(d, m->find_gauge->n_dims, m->find_gauge->dims);
    case QD__JOB__KIND_UPLOAD_GAUGE:
        j->type = &gauge_upload_job;
        TRY(decode_dims(d, m->upload_gauge->n_dims, m->upload_gauge->dims));
        return decode_links(d, m->upload_gauge->links, m->upload_gauge->fat_and_long, m->upload_gauge->phases, false);
    case QD__JOB__KIND_DOWNLOAD_GAUGE:
        j->type = &gauge_download_job;
        return decode_download(d, m->download_gauge);
    case QD__JOB__KIND_GENERATE_GAUGE:
        j->type = &gauge_generate_job;
        return decode_generate(d, m->generate_gauge);
    case QD__JOB__KIND_APPLY:
        j->type = &apply_job;
        return decode_apply(d, m->apply);
    case QD__JOB__KIND_SOLVE:
        j->type = &solve_job;
        return decode_solve(d, m->solve);
    case QD__JOB__KIND_PION:
        j->type = &pion_job;
        return decode_pion(d, m->pion);
    case QD__JOB__KIND_BENCHMARK:
        j->type = &benchmark_job;
        return decode_benchmark(d, m->benchmark);
    case QD__JOB__KIND_NAME_GAUGE:
        return decode_name(d, &name_give_job, m->name_gauge, privileged);
    case QD__JOB__KIND_OPEN_GAUGE:
        return decode_name(d, &name_open_job, m->open_gauge, privileged);
    case QD__JOB__KIND_REMOVE_NAME:
        return decode_name(d, &name_remove_job, m->remove_name, privileged);
    case QD__JOB__KIND_MAKE_SOURCES:
        j->type = &source_job;
        return decode_sources(d, m->make_sources);
    case QD__JOB__KIND_SMEAR:
        j->type = &smear_job;
        return decode_smear(d, m->smear);
    case QD__JOB__KIND_CONTRACT:
        j->type = &contraction_job;
        return decode_contract(d, m->contract);
    case QD__JOB__KIND_TRANSFORM_GAUGE:
        j->type = &transform_job;
        return decode_transform(d, m->transform_gauge);
    case QD__JOB__KIND_CREATE_DEVICE_BUFFER:
        j->type = &device_buffer_job;
        return decode_device_buffer(d, m->create_device_buffer);
    case QD__JOB__KIND_REORDER:
        j->type = &reorder_job;
        return decode_reorder(d, m->reorder);
    case QD__JOB__KIND_FORCE:
        return decode_force(d, m->force);
    case QD__JOB__KIND_CHANGE_MOMENTUM:
        j->type = &momentum_job;
        return decode_momentum(d, m->change_momentum);
    case QD__JOB__KIND_SPACE:
        j->type = &space_job;
        return decode_space(d, m->space);
    case QD__JOB__KIND_OBSERVE:
        j->type = &observe_job;
        return decode_observe(d, m->observe, privileged);
    case QD__JOB__KIND_CHECK_SOLVE:
        j->type = &check_job;
        return decode_check(d, m->check_solve);
    default:
        return fail(err, QUARKD_INVALID, "this daemon does not know the kind of job; it may be older than the client");
    }
}
