/* Makes a gauge field from links in a buffer or in an array on the device. */
#include "lattice/host_order.h"
#include "lattice/transfer.h"
#include "ops/common/operation.h"

#include <xxhash.h>

enum { UPLOAD_CHUNK = 4 << 20 };

typedef struct {
    field_array links;
    quarkd_phases phases;
} upload_request;

typedef struct {
    task task;
    const upload_request *request;
    gauge_field *field;
    double *array;
    size_t rows_done;
    XXH3_state_t *hash; /* It is NULL for links that came in blocks, since nobody has seen the whole of those. */
} upload;

static quarkd_status decode(decoder *d)
{
    const Qd__UploadGauge *m = d->message->upload_gauge;
    upload_request *r = d->job->request;
    r->phases = m->phases;
    TRY(decode_dims(d, m->n_dims, m->dims));
    return decode_links(d, m->links, m->fat_and_long, m->phases, false, &r->links);
}

static size_t need(const job *j)
{
    const field_array *links = &((upload_request *)j->request)->links;
    return job_local_sites(j) * GAUGE_SITE_BYTES * (size_t)links->slices + staging_bytes(j, links);
}

/* The client can write to its buffer at any time, so what is hashed and sent is a copy, of one chunk in each round.
 * It returns false once all has been sent. */
static bool send_chunk(upload *u)
{
    const field_array *links = &u->request->links;
    launch_context *l = &u->task.single.context;
    const device *d = l->device;
    char *chunk = u->task.pinned.data;
    const transfer t = {l, links->home, whole_lattice(l->lattice), GAUGE_SITE_BYTES, links->slices, (char *)u->array};
    const size_t row_bytes = (size_t)t.box.extent[0] * GAUGE_SITE_BYTES, left = transfer_rows(&t) - u->rows_done;
    const size_t rows = left < u->task.pinned.bytes / row_bytes ? left : u->task.pinned.bytes / row_bytes;
    if (!rows)
        return false;
    if (links->home == d->comms->rank) {
        memcpy(chunk, (char *)links->data + u->rows_done * row_bytes, rows * row_bytes);
        if (d->comms->size == 1)
            d->backend->copy(d->backend, l->stream, t.array + u->rows_done * row_bytes, chunk, rows * row_bytes);
        XXH3_128bits_update(u->hash, chunk, rows * row_bytes);
    }
    if (d->comms->size > 1)
        transfer_move(&t, chunk, u->rows_done, rows, true);
    d->backend->finish(d->backend, l->stream);
    u->rows_done += rows;
    return true;
}

static quarkd_status run_round(task *t, quarkd_error *err)
{
    upload *u = (upload *)t;
    const field_array *links = &u->request->links;
    if (u->hash && send_chunk(u))
        return QUARKD_OK;
    t->done = true;
    const bool ordered = is_reordered_on_host(&t->single.context, links);
    if (ordered)
        reorder_on_host(&t->single.context, u->array, GAUGE_SITE_BYTES, links->slices, true);
    return gauge_field_import(u->field, u->array, u->request->phases, ordered, err);
}

static void destroy(task *t)
{
    gauge_field_destroy(((upload *)t)->field);
    XXH3_freeState(((upload *)t)->hash);
}

static quarkd_status start(job *j)
{
    static const task_type type = {NULL, run_round, destroy, .without_slot = true};
    const upload_request *r = j->request;
    const geometry g = job_lattice(j);
    device *d = j->context->device;
    TRY(task_create(&type, sizeof(upload), d, &g, &j->task, &j->error));
    upload *u = (upload *)j->task;
    u->request = r;
    TRY(gauge_field_create(d, g.global, r->links.slices, &u->field, &j->error));
    TRY(task_stage(j->task, &r->links, "the gauge field's upload", &u->array, &j->error));
    if (r->links.place == ARRAY_ON_DEVICE)
        return QUARKD_OK;
    size_t chunk = UPLOAD_CHUNK;
    while (chunk / 2 >= count_sites(g.global) * GAUGE_SITE_BYTES)
        chunk /= 2;
    TRY(pool_take(&d->pinned, chunk, "the gauge field's upload", &u->task.pinned, &j->error));
    u->hash = XXH3_createState();
    if (!comms_all(d->comms, XXH3_128bits_reset_withSeed(u->hash, links_seed(r->links.slices, r->phases)) == XXH_OK))
        return fail(&j->error, QUARKD_NO_MEMORY, "the host is out of memory");
    return QUARKD_OK;
}

static void finish(job *j)
{
    upload *u = (upload *)j->task;
    store *s = &j->context->store;
    content_hash hash = {0};
    if (j->error.status)
        return;
    if (u->hash) {
        const XXH128_hash_t digest = XXH3_128bits_digest(u->hash);
        hash = (content_hash){digest.low64, digest.high64};
        comms_broadcast(s->device->comms, j->summary.home, &hash, sizeof hash);
    }
    s->counters.gauge_uploads++;
    s->counters.gauge_upload_bytes += count_sites(j->summary.dims) * GAUGE_SITE_BYTES * (size_t)u->field->sets;
    /* In deterministic mode, a solve must not depend on what was sent before its field. */
    if (u->field->sets == 1 && !s->device->comms->deterministic)
        store_find_relative(s, u->field, j->summary.uid);
    j->created = store_add_gauge(s, u->field, j->share.account, u->hash ? &hash : NULL);
    u->field = NULL;
}

const operation upload_gauge_operation = {
    QD__JOB__KIND_UPLOAD_GAUGE, "upload", sizeof(upload_request), decode, need, start, .finish = finish,
    .phase = PHASE_TRANSFER};
