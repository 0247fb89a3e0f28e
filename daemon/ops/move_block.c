/* Writes or reads a block of an array, which a token names. Only the client's rank and those that hold a part of the
 * block take part, so many blocks move at once. */
#include "lattice/transfer.h"
#include "ops/common/operation.h"

enum { MOVED_AT_A_TIME = 32 << 20 };

typedef struct {
    uint8_t secret[SECRET_BYTES];
    box box;
    field_array host;
    bool read;
} block_request;

typedef struct {
    task task;
    const block_request *request;
    transfer transfer;
    size_t rows_done;
} block_move;

static quarkd_status decode(decoder *d)
{
    const Qd__MoveBlock *m = d->message->move_block;
    block_request *r = d->job->request;
    if (m->secret.len != SECRET_BYTES || m->n_origin != 4 || m->n_extent != 4 || !m->buffer)
        return REFUSE(d, "a block needs a token's secret, 4 coordinates, 4 extents and a buffer");
    memcpy(r->secret, m->secret.data, SECRET_BYTES);
    memcpy(r->box.origin, m->origin, sizeof r->box.origin);
    memcpy(r->box.extent, m->extent, sizeof r->box.extent);
    r->read = m->read;
    return decode_buffer(d, m->buffer, 0, "block", m->read, &r->host);
}

static quarkd_status find_field(job *j)
{
    const block_request *r = j->request;
    const box *b = &r->box;
    object *o = store_find_array(&j->context->store, j->summary.uid, r->secret);
    if (!o)
        return fail(&j->error, QUARKD_NOT_FOUND,
                    "the token names no field of this user; its creator may have destroyed it");
    for (int mu = 0; mu < 4; mu++)
        if (b->origin[mu] < 0 || b->extent[mu] < 1 || b->extent[mu] > o->dims[mu] - b->origin[mu])
            return fail(&j->error, QUARKD_INVALID,
                        "the block has %d sites from %c = %d, and the lattice runs from 0 to %d", b->extent[mu],
                        "xyzt"[mu], b -> origin[mu], o -> dims[mu] - 1);
    const size_t bytes = count_sites(b->extent) * o->site_bytes * (size_t)o->slices,
                 room = j->summary.operands[0].bytes;
    if (bytes > room)
        return fail(&j->error, QUARKD_INVALID, "the block needs %zu bytes, and its buffer has %zu", bytes, room);
    j->summary.operands[0].bytes = bytes;
    job_add_operand(j, o, !r->read)->in_part = true;
    return QUARKD_OK;
}

static quarkd_status move_some(task *t, quarkd_error *err)
{
    block_move *m = (block_move *)t;
    const block_request *r = m->request;
    const size_t row_bytes = (size_t)r->box.extent[0] * m->transfer.site_bytes,
                 left = transfer_rows(&m->transfer) - m->rows_done;
    const size_t rows = left < MOVED_AT_A_TIME / row_bytes ? left : MOVED_AT_A_TIME / row_bytes;
    transfer_move(&m->transfer, r->host.data ? (char *)r->host.data + m->rows_done * row_bytes : NULL, m->rows_done,
                  rows, !r->read);
    m->rows_done += rows;
    t->done = rows == left;
    return QUARKD_OK;
}

static quarkd_status start(job *j)
{
    static const task_type type = {.conclude = move_some, .without_slot = true};
    const object *o = j->uses[1].object;
    const geometry g = geometry_of(o->dims, j->context->device->comms);
    TRY(task_create(&type, sizeof(block_move), j->context->device, &g, &j->task, &j->error));
    block_move *m = (block_move *)j->task;
    m->request = j->request;
    m->transfer =
        (transfer){&m->task.single.context, j->summary.home, m->request->box, o->site_bytes, o->slices, o->memory.data};
    return QUARKD_OK;
}

const operation move_block_operation = {
    QD__JOB__KIND_MOVE_BLOCK, "block", sizeof(block_request), decode, needs_nothing, start, .arrive = find_field,
    .phase = PHASE_TRANSFER};
