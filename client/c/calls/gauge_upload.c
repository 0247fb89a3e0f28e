/* Uploads whole gauge fields to a daemon, unless it has them already. */
#include "calls/fields.h"
#include "formats/gauge_file.h"

#include <string.h>

static content_hash hash_of(const quarkd_gauge *u, const double *links)
{
    return hash_links(links, gauge_links_bytes(u), u->fat_and_long, u->phases);
}

/* Keeps a copy of the links, from which a restarted daemon can get the field again. */
static quarkd_status copy_links(quarkd_gauge *u, const double *links, content_hash hash, quarkd_error *err)
{
    region *copy;
    TRY(region_create(gauge_links_bytes(u), false, &copy, err));
    memcpy(copy->data, links, copy->bytes);
    copy->hash = hash;
    u->field.object.region = copy;
    return QUARKD_OK;
}

static quarkd_status find_by_content(quarkd_gauge *u, content_hash hash, quarkd_error *err)
{
    Qd__FindGauge m = QD__FIND_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = u->field.dims;
    m.hash_low = hash.low;
    m.hash_high = hash.high;
    return gauge_run_creation(u, &JOB(find_gauge, FIND_GAUGE, &m), NULL, 0, err);
}

quarkd_status gauge_upload_from(quarkd_gauge *u, uint64_t links, quarkd_error *err)
{
    Qd__UploadGauge m = QD__UPLOAD_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = u->field.dims;
    m.links = INPUT(links);
    m.fat_and_long = u->fat_and_long;
    m.phases = u->phases;
    return gauge_run_creation(u, &JOB(upload_gauge, UPLOAD_GAUGE, &m), NULL, 0, err);
}

/* The shared buffer of an upload, which is made only when it is needed. */
typedef struct {
    quarkd_session *link;
    quarkd_spinor *buffer;
} staging;

static quarkd_status allocate_staging(void *context, size_t bytes, double **links, quarkd_error *err)
{
    staging *stage = context;
    TRY(buffer_create(stage->link, bytes, &stage->buffer, err));
    *links = quarkd_spinor_data(stage->buffer);
    return QUARKD_OK;
}

/* `buffer` is NULL, or holds the links. */
static quarkd_status find_or_upload(quarkd_gauge *u, const double *links, content_hash hash,
                                    const quarkd_spinor *buffer, quarkd_error *err)
{
    quarkd_error cause;
    quarkd_status status = find_by_content(u, hash, &cause);
    if (status != QUARKD_NOT_FOUND)
        return status ? fail(err, status, "%s", cause.message) : QUARKD_OK;
    if (buffer)
        return gauge_upload_from(u, buffer->field.handle, err);
    const size_t bytes = gauge_links_bytes(u);
    quarkd_spinor *copy;
    TRY(buffer_create(u->field.link, bytes, &copy, err));
    memcpy(quarkd_spinor_data(copy), links, bytes);
    status = gauge_upload_from(u, copy->field.handle, err);
    quarkd_spinor_destroy(copy);
    return status;
}

static quarkd_status upload(quarkd_session *s, const int dims[4], const double *links, bool fat_and_long,
                            quarkd_phases phases, quarkd_gauge **gauge, quarkd_error *err)
{
    TRY(check_dims(dims, err));
    quarkd_gauge *u;
    TRY(gauge_create(s, dims, &u, err));
    u->fat_and_long = fat_and_long;
    u->phases = phases;
    const content_hash hash = hash_of(u, links);
    /* If there is no memory for the copy, the field still works, but it does not survive a restart. */
    if (s->patience_seconds)
        copy_links(u, links, hash, NULL);
    return gauge_hand_over(u, find_or_upload(u, links, hash, NULL, err), gauge);
}

quarkd_status quarkd_gauge_upload(quarkd_session *s, const int dims[4], const double *links, quarkd_gauge **gauge,
                                  quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && links && gauge, err);
    return upload(s, dims, links, false, QUARKD_NO_PHASES, gauge, err);
}

quarkd_status quarkd_gauge_upload_fat_long(quarkd_session *s, const int dims[4], const double *links,
                                           quarkd_phases phases, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && links && gauge, err);
    return upload(s, dims, links, true, phases, gauge, err);
}

quarkd_status gauge_upload_written(quarkd_gauge *u, links_writer *fill, const void *context, quarkd_error *err)
{
    quarkd_spinor *buffer;
    TRY(buffer_create(u->field.link, gauge_links_bytes(u), &buffer, err));
    double *links = quarkd_spinor_data(buffer);
    quarkd_status status = fill(context, links, err);
    if (!status) {
        const content_hash hash = hash_of(u, links);
        if (u->field.object.session->patience_seconds)
            copy_links(u, links, hash, NULL);
        status = find_or_upload(u, links, hash, buffer, err);
    }
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_load(quarkd_session *s, const char *path, quarkd_gauge **gauge, quarkd_error *err)
{
    return quarkd_gauge_load_with(s, path, NULL, gauge, err);
}

quarkd_status quarkd_gauge_load_with(quarkd_session *s, const char *path, const int *dims, quarkd_gauge **gauge,
                                     quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && path && gauge, err);
    quarkd_gauge *u;
    TRY(gauge_create(s, (int[4]){0}, &u, err));
    staging stage = {u->field.link, NULL};
    quarkd_gauge_file file;
    quarkd_status status = gauge_file_read(path, dims, allocate_staging, &stage, &file, err);
    if (!status) {
        memcpy(u->field.dims, file.dims, sizeof file.dims);
        const content_hash hash = hash_of(u, file.links);
        if ((u->field.object.region = region_of_file(path)))
            u->field.object.region->hash = hash;
        status = find_or_upload(u, file.links, hash, stage.buffer, err);
    }
    quarkd_spinor_destroy(stage.buffer);
    return gauge_hand_over(u, status, gauge);
}

quarkd_status quarkd_gauge_keep(quarkd_gauge *u, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u, err);
    quarkd_session *s = u->field.object.session;
    if (u->field.object.region || !s->patience_seconds)
        return QUARKD_OK;
    quarkd_spinor *buffer;
    quarkd_status status = gauge_download(u, &buffer, err);
    const double *links = quarkd_spinor_data(buffer);
    routing_lock(s);
    if (!status && !(status = copy_links(u, links, hash_of(u, links), err))) {
        holding_set_links(u->field.link, u->field.handle, u->field.object.region);
        for (const mirror *m = u->field.object.mirrors; m; m = m->next)
            holding_set_links(m->link, m->handle, u->field.object.region);
    }
    routing_unlock(s);
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status gauge_handle_on(const quarkd_gauge *u, quarkd_session *link, uint64_t *handle, quarkd_error *err)
{
    if ((*handle = handle_on(&u->field, link)))
        return QUARKD_OK;
    quarkd_spinor *buffer;
    quarkd_status status = gauge_download(u, &buffer, err);
    quarkd_gauge copy = {.field = u->field, .fat_and_long = u->fat_and_long, .phases = u->phases};
    copy.field.link = link;
    const double *links = quarkd_spinor_data(buffer);
    if (!status)
        status = find_or_upload(&copy, links, hash_of(u, links), NULL, err);
    quarkd_spinor_destroy(buffer);
    return status ? status : add_mirror((field *)&u->field, link, *handle = copy.field.handle, err);
}
