/* Makes memory that the client shares: on the host, or on the device. */
#include "engine/buffers.h"
#include "ops/common/operation.h"

enum { CLEARED_AT_A_TIME = 16 << 20 };

typedef struct {
    size_t bytes;
    size_t session_bytes; /* of the buffers that its session holds */
    int descriptor;       /* of a buffer that the client offers, on its own rank; or -1 */
    bool uncleared;
} buffer_request;

typedef struct {
    task task;
    char *data; /* NULL on the other ranks */
    size_t left;
} clearing;

static quarkd_status decode(decoder *d)
{
    const Qd__CreateBuffer *m = d->message->create_buffer;
    buffer_request *r = d->job->request;
    *r = (buffer_request){m->bytes, d->from->buffer_bytes, -1, m->uncleared};
    if (m->offered && (r->descriptor = d->from->take_descriptor(d->from, d->job)) < 0)
        return REFUSE(d, "no descriptor has been offered on the side socket");
    return m->bytes ? QUARKD_OK : REFUSE(d, "a buffer cannot be empty");
}

static quarkd_status get_buffer(job *j, const buffer_request *r, bool *reused)
{
    store *s = &j->context->store;
    account *a = j->share.account;
    TRY(buffer_admit(s, a, r->bytes, "the buffer needs", &j->error));
    TRY(buffer_admit(s, a, r->bytes + r->session_bytes, "this session's buffers would take", &j->error));
    const quarkd_status status = r->descriptor >= 0
                                     ? buffer_adopt(s, a, r->descriptor, r->bytes, &j->created, &j->error)
                                     : buffer_create(s, a, r->bytes, &j->created, reused, &j->error);
    s->device->pinned.shortage = status == QUARKD_NO_MEMORY ? SHORT_OUTSIDE : SHORT_OF_NOTHING;
    return status;
}

static quarkd_status clear_some(task *t, quarkd_error *err)
{
    clearing *c = (clearing *)t;
    const size_t bytes = c->left < CLEARED_AT_A_TIME ? c->left : CLEARED_AT_A_TIME;
    t->done = !(c->left -= bytes);
    if (c->data)
        memset(c->data + c->left, 0, bytes);
    return QUARKD_OK;
}

/* Only the client's rank has the buffer, but all must take the same steps. */
static quarkd_status start(job *j)
{
    static const task_type type = {.conclude = clear_some, .without_slot = true};
    const buffer_request *r = j->request;
    device *d = j->context->device;
    struct {
        quarkd_status status;
        shortage shortage;
        bool reused;
    } outcome = {QUARKD_OK};
    if (j->summary.home == d->comms->rank) {
        outcome.status = get_buffer(j, r, &outcome.reused);
        outcome.shortage = d->pinned.shortage;
    }
    comms_broadcast(d->comms, j->summary.home, &outcome, sizeof outcome);
    d->pinned.shortage = outcome.shortage;
    if (outcome.status || !outcome.reused || r->uncleared)
        return outcome.status;
    TRY(task_create(&type, sizeof(clearing), d, NULL, &j->task, &j->error));
    ((clearing *)j->task)->data = j->created ? j->created->memory.data : NULL;
    ((clearing *)j->task)->left = r->bytes;
    return QUARKD_OK;
}

const operation create_buffer_operation = {
    QD__JOB__KIND_CREATE_BUFFER, "buffer", sizeof(buffer_request), decode, needs_nothing, start, .phase = PHASE_SETUP,
    .in_host_memory = true};

static quarkd_status decode_on_device(decoder *d)
{
    if (d->from->remote || d->from->comms->size > 1)
        return REFUSE(d, "a device buffer needs a daemon on this node that has whole lattices to itself; use blocks or "
                         "shared spinors");
    const size_t bytes = *(size_t *)d->job->request = d->message->create_device_buffer->bytes;
    return bytes ? QUARKD_OK : REFUSE(d, "a buffer cannot be empty");
}

static size_t need_on_device(const job *j)
{
    return *(size_t *)j->request;
}

static quarkd_status start_on_device(job *j)
{
    return store_create_device_buffer(&j->context->store, j->share.account, need_on_device(j), &j->created, &j->error);
}

const operation create_device_buffer_operation = {QD__JOB__KIND_CREATE_DEVICE_BUFFER,
                                                  "buffer",
                                                  sizeof(size_t),
                                                  decode_on_device,
                                                  need_on_device,
                                                  start_on_device,
                                                  .is_immediate = true};
