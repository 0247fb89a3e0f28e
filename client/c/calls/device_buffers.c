/* Device memory that the client maps by CUDA IPC, and fields copied from and to it. */
#include "calls/fields.h"

#include <stdio.h>
#include <string.h>

struct quarkd_device_buffer {
    field field;
    char ipc_handle[64], gpu[32];
};

static quarkd_status create(quarkd_device_buffer *b, size_t bytes, quarkd_error *err)
{
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = bytes;
    job_reply *done;
    TRY(home_link(b->field.object.session, &b->field.link, err));
    TRY(job_run(b->field.link, &JOB(create_device_buffer, CREATE_DEVICE_BUFFER, &m), &done, err));
    const Qd__Export *about = done->result->exported;
    if (about && about->ipc_handle.len == sizeof b->ipc_handle) {
        memcpy(b->ipc_handle, about->ipc_handle.data, sizeof b->ipc_handle);
        snprintf(b->gpu, sizeof b->gpu, "%s", about->pci_bus_id);
    }
    const quarkd_status status =
        holding_add(b->field.link, done, (holding){.kind = HELD_DEVICE_BUFFER}, &b->field.handle, err);
    job_reply_free(done);
    return status;
}

quarkd_status quarkd_device_buffer_create(quarkd_session *s, size_t bytes, quarkd_device_buffer **buffer,
                                          quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && buffer, err);
    quarkd_device_buffer *b;
    TRY(object_create(s, sizeof *b, &b, err));
    const quarkd_status status = create(b, bytes, err);
    if (status)
        quarkd_device_buffer_destroy(b);
    *buffer = status ? NULL : b;
    return status;
}

const void *quarkd_device_buffer_handle(const quarkd_device_buffer *b)
{
    return b ? b->ipc_handle : NULL;
}

const char *quarkd_device_buffer_gpu(const quarkd_device_buffer *b)
{
    return b ? b->gpu : NULL;
}

void quarkd_device_buffer_destroy(quarkd_device_buffer *b)
{
    if (b)
        field_destroy(&b->field);
}

static quarkd_status reorder(const quarkd_device_buffer *b, size_t offset, const quarkd_layout *layout, uint64_t handle,
                             bool to_buffer, quarkd_error *err)
{
    layout_message encoded;
    TRY(encode_layout(layout, &encoded, err));
    Qd__Reorder m = {PROTOBUF_C_MESSAGE_INIT(&qd__reorder__descriptor), handle, INPUT(b->field.handle),
                     &encoded.message, to_buffer};
    m.buffer->offset = offset;
    return job_run_with(b->field.link, &JOB(reorder, REORDER, &m), (job_extras){.written = to_buffer ? 0 : handle},
                        NULL, err);
}

quarkd_status quarkd_gauge_import(quarkd_device_buffer *b, size_t offset, const int dims[4],
                                  const quarkd_layout *layout, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(b && dims && layout && gauge, err);
    quarkd_gauge *u;
    TRY(quarkd_gauge_begin(b->field.object.session, dims, &u, err));
    quarkd_status status = reorder(b, offset, layout, u->links, false, err);
    if (!status)
        status = quarkd_gauge_finish(u, err);
    return gauge_hand_over(u, status, gauge);
}

static quarkd_status reorder_spinor(quarkd_device_buffer *b, size_t offset, const quarkd_layout *layout,
                                    quarkd_spinor *v, bool to_buffer, quarkd_error *err)
{
    if (v->kind != SPINOR_RESIDENT || v->field.link != b->field.link)
        return fail(err, QUARKD_INVALID,
                    "the spinor must be a resident one, with the same daemon and session as the device buffer");
    routing_lock(v->field.object.session);
    v->settled = true;
    routing_unlock(v->field.object.session);
    return reorder(b, offset, layout, v->field.handle, to_buffer, err);
}

quarkd_status quarkd_spinor_import(quarkd_device_buffer *b, size_t offset, const quarkd_layout *layout,
                                   quarkd_spinor *v, quarkd_error *err)
{
    MUST_NOT_BE_NULL(b && layout && v, err);
    TRY(reorder_spinor(b, offset, layout, v, false, err));
    v->label = BLANK_LABEL;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_export(quarkd_device_buffer *b, size_t offset, const quarkd_layout *layout,
                                   const quarkd_spinor *v, quarkd_error *err)
{
    MUST_NOT_BE_NULL(b && layout && v, err);
    return reorder_spinor(b, offset, layout, (quarkd_spinor *)v, true, err);
}
