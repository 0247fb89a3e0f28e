/* Makes a session's fields again in a daemon that has restarted. Each is made when a job first needs it. */
#include "formats/gauge_file.h"
#include "session/delivery.h"

#include <string.h>
#include <xxhash.h>

content_hash hash_links(const double *links, size_t bytes, bool fat_and_long, quarkd_phases phases)
{
    const XXH128_hash_t hash = XXH3_128bits_withSeed(links, bytes, links_seed(1 + fat_and_long, phases));
    return (content_hash){hash.low64, hash.high64};
}

/* `handle` holds the number that is wanted, or 0 for any. It receives the number that was given. */
static quarkd_status create(quarkd_session *s, connection *c, Qd__Job *job, const region *offered, uint64_t *handle,
                            quarkd_token *token, quarkd_error *err)
{
    job_reply *done;
    job->handle = *handle;
    TRY(deliver_once(s, c, job, offered, &done, err));
    *handle = done->result->handle;
    if (token)
        decode_token(done->result->token, token);
    job_reply_free(done);
    return QUARKD_OK;
}

static quarkd_status place_buffer(quarkd_session *s, connection *c, const region *r, uint64_t *handle,
                                  quarkd_error *err)
{
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = r->bytes;
    m.offered = !s->remote;
    if (m.offered && r->descriptor < 0)
        return fail(err, QUARKD_LOST,
                    "the daemon has restarted, and this process had too few descriptors to keep one for each shared "
                    "spinor; raise ulimit -n");
    return create(s, c, &JOB(create_buffer, CREATE_BUFFER, &m), m.offered ? r : NULL, handle, NULL, err);
}

typedef struct {
    bool shared;
    region *region;
} staging;

static quarkd_status allocate_staging(void *context, size_t bytes, double **links, quarkd_error *err)
{
    staging *stage = context;
    TRY(region_create(bytes, stage->shared, &stage->region, err));
    *links = stage->region->data;
    return QUARKD_OK;
}

static quarkd_status fill_staging(const holding *h, staging *stage, quarkd_error *err)
{
    const region *kept = h->region;
    quarkd_gauge_file file;
    quarkd_error cause = {.message = "its links have changed"};
    if (kept->data) {
        TRY(allocate_staging(stage, kept->bytes, &file.links, err));
        memcpy(file.links, kept->data, kept->bytes);
        return QUARKD_OK;
    }
    if (gauge_file_read(kept->path, h->dims, allocate_staging, stage, &file, &cause) == QUARKD_OK) {
        const content_hash hash = hash_links(file.links, stage->region->bytes, false, QUARKD_NO_PHASES);
        if (memcmp(&hash, &kept->hash, sizeof hash) == 0)
            return QUARKD_OK;
    }
    return fail(err, QUARKD_LOST, "the daemon has restarted, and %.150s cannot be loaded again: %.300s", kept->path,
                cause.message);
}

static quarkd_status upload_again(quarkd_session *s, connection *c, holding *h, const region *links, quarkd_error *err)
{
    Qd__Operand operand = QD__OPERAND__INIT;
    Qd__UploadGauge m = QD__UPLOAD_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = h->dims;
    m.links = &operand;
    m.fat_and_long = h->fat_and_long;
    m.phases = h->phases;
    TRY(place_buffer(s, c, links, &operand.handle, err));
    quarkd_status status = s->remote ? connection_push(c, operand.handle, links->data, links->bytes, err) : QUARKD_OK;
    if (!status)
        status = create(s, c, &JOB(upload_gauge, UPLOAD_GAUGE, &m), NULL, &(uint64_t){h->handle}, NULL, err);
    connection_release(c, operand.handle);
    return status;
}

static quarkd_status restore_gauge(quarkd_session *s, connection *c, holding *h, quarkd_error *err)
{
    if (!h->region)
        return fail(err, QUARKD_LOST,
                    "the gauge field existed only in the daemon, which has restarted; make it again, and see "
                    "quarkd_gauge_keep");
    Qd__FindGauge m = QD__FIND_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = h->dims;
    m.hash_low = h->region->hash.low;
    m.hash_high = h->region->hash.high;
    quarkd_status status = create(s, c, &JOB(find_gauge, FIND_GAUGE, &m), NULL, &(uint64_t){h->handle}, NULL, err);
    if (status != QUARKD_NOT_FOUND)
        return status;
    staging stage = {!s->remote};
    if (!(status = fill_staging(h, &stage, err)))
        status = upload_again(s, c, h, stage.region, err);
    region_drop(stage.region);
    return status;
}

static quarkd_status make_again(quarkd_session *s, connection *c, holding *h, quarkd_token *token, quarkd_error *err)
{
    Qd__CreateSpinor m = QD__CREATE_SPINOR__INIT;
    m.n_dims = 4;
    m.dims = h->dims;
    m.shape = SHAPE(h->shape);
    switch (h->kind) {
    case HELD_BUFFER:
        return place_buffer(s, c, h->region, &(uint64_t){h->handle}, err);
    case HELD_SPINOR:
        return create(s, c, &JOB(create_spinor, CREATE_SPINOR, &m), NULL, &(uint64_t){h->handle}, token, err);
    case HELD_GAUGE:
        return restore_gauge(s, c, h, err);
    case HELD_MOMENTUM:
        return fail(
            err, QUARKD_LOST,
            "the momentum has gone with the daemon, which has restarted; begin the trajectory again with a new one");
    case HELD_DEVICE_BUFFER:
        return fail(err, QUARKD_LOST, "the device buffer has gone with the daemon, which has restarted; make another");
    default:
        return fail(err, QUARKD_LOST, "the links of this token existed only in the daemon, which has restarted");
    }
}

quarkd_status holding_restore(quarkd_session *s, connection *c, holding *h, bool for_reading, quarkd_error *err)
{
    TRY(connection_check(c, err));
    const bool known = h->epoch == c->epoch;
    quarkd_token token = {{0}};
    if (!known)
        TRY(make_again(s, c, h, &token, err));
    pthread_mutex_lock(&s->lock);
    if (!known) {
        h->epoch = c->epoch;
        h->token = token;
        h->pushed = false;
        h->lost = h->kind == HELD_SPINOR && (h->written || h->exposed);
    }
    const bool lost = h->lost;
    pthread_mutex_unlock(&s->lock);
    if (lost && for_reading)
        return fail(err, QUARKD_LOST,
                    "a resident spinor's contents existed only in the daemon, which has restarted; compute them again");
    return QUARKD_OK;
}
