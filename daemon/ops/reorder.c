/* Copies between a client's device buffer, in another code's layout, and an array. */
#include "lattice/foreign.h"
#include "ops/common/operation.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Reorder *m = d->message->reorder;
    reorder_request *r = d->job->request;
    object *own, *buffer;
    TRY(decode_object(d, m->field, "field", !m->to_buffer, &r->own, &own));
    TRY(decode_object(d, m->buffer ? m->buffer->handle : 0, "device buffer", m->to_buffer, &r->buffer, &buffer));
    if (own->kind != OBJECT_ARRAY || own->exported.valid || !buffer->exported.valid ||
        (own->site_bytes == GAUGE_SITE_BYTES && own->slices > 1))
        return REFUSE(d, "reordering takes a resident spinor or plain links, and a device buffer");
    memcpy(d->job->summary.dims, own->dims, sizeof own->dims);
    const spinor_shape shape = {(int)(own->site_bytes / SPIN_BYTES), own->slices};
    TRY(layout_resolve(m->layout, own->dims, own->site_bytes == GAUGE_SITE_BYTES ? NULL : &shape, &r->layout, d->err));
    r->offset = m->buffer ? m->buffer->offset : 0;
    r->shape = shape;
    r->outward = m->to_buffer;
    if (r->offset % r->layout.real_bytes || r->offset > buffer->memory.bytes ||
        r->layout.bytes > buffer->memory.bytes - r->offset)
        return REFUSE(d, "the field needs %zu bytes at a multiple of %zu, but starts at %zu in a buffer of %zu",
                      r->layout.bytes, r->layout.real_bytes, r->offset, buffer->memory.bytes);
    d->job->summary.operands[1].offset = r->offset;
    d->job->summary.operands[1].bytes = r->layout.bytes;
    d->job->summary.operands[1].in_part = true; /* Fields may be interleaved in one buffer. */
    return QUARKD_OK;
}

static quarkd_status start(job *j)
{
    const geometry g = job_lattice(j);
    return reorder_create(j->context->device, &g, j->request, &j->task, &j->error);
}

const operation reorder_operation = {QD__JOB__KIND_REORDER, "reordering", sizeof(reorder_request), decode,
                                     needs_nothing,         start,        .phase = PHASE_TRANSFER};
