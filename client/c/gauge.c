#include "fields.h"
#include "formats/gauge_file.h"

#include <string.h>

quarkd_status gauge_create(quarkd_session *s, const int dims[4], quarkd_gauge **u, quarkd_error *err)
{
    quarkd_session *home;
    TRY(home_link(s, &home, err));
    TRY(child_create(s, sizeof **u, u, err));
    (*u)->field.link = home;
    (*u)->plaquette = NAN;
    memcpy((*u)->field.dims, dims, sizeof(int[4]));
    return QUARKD_OK;
}

static quarkd_status create_beside(const quarkd_gauge *from, quarkd_gauge **u, quarkd_error *err)
{
    TRY(gauge_create(from->field.child.session, from->field.dims, u, err));
    (*u)->field.link = from->field.link;
    (*u)->in_blocks = from->in_blocks;
    return QUARKD_OK;
}

quarkd_status gauge_hand_over(quarkd_gauge *u, quarkd_status status, quarkd_gauge **gauge)
{
    if (status)
        quarkd_gauge_destroy(u);
    else
        *gauge = u;
    return status;
}

static size_t links_bytes(const quarkd_gauge *u)
{
    return count_sites(u->field.dims) * GAUGE_SITE_BYTES * (u->fat_and_long ? 2 : 1);
}

quarkd_status gauge_run_creation(quarkd_gauge *u, Qd__Job *job, double *values, size_t room, quarkd_error *err)
{
    arrival *done;
    TRY(job_run(u->field.link, job, &done, err));
    const Qd__GaugeResult *about = done->result->gauge;
    if (about && about->n_dims == 4) {
        u->plaquette = about->plaquette;
        u->checksum = about->checksum;
        u->fat_and_long = about->fat_and_long;
        memcpy(u->field.dims, about->dims, sizeof u->field.dims);
    }
    for (size_t i = 0; i < room && i < done->result->n_values; i++)
        values[i] = done->result->values[i];
    holding model = {
        .kind = HELD_GAUGE, .region = u->field.child.region, .fat_and_long = u->fat_and_long, .phases = u->phases};
    memcpy(model.dims, u->field.dims, sizeof model.dims);
    const quarkd_status status = holding_add(u->field.link, done, model, &u->field.handle, err);
    arrival_free(done);
    return status;
}

/* ---- Uploads ---- */

static content_hash hash_of(const quarkd_gauge *u, const double *links)
{
    return hash_links(links, links_bytes(u), u->fat_and_long, u->phases);
}

/* For the next daemon. */
static quarkd_status copy_links(quarkd_gauge *u, const double *links, content_hash hash, quarkd_error *err)
{
    region *copy;
    TRY(region_create(links_bytes(u), false, &copy, err));
    memcpy(copy->data, links, copy->bytes);
    copy->hash = hash;
    u->field.child.region = copy;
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

static quarkd_status upload_from(quarkd_gauge *u, uint64_t links, quarkd_error *err)
{
    Qd__Operand operand = QD__OPERAND__INIT;
    operand.handle = links;
    Qd__UploadGauge m = QD__UPLOAD_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = u->field.dims;
    m.links = &operand;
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
        return upload_from(u, buffer->field.handle, err);
    const size_t bytes = links_bytes(u);
    quarkd_spinor *copy;
    TRY(buffer_create(u->field.link, bytes, &copy, err));
    memcpy(quarkd_spinor_data(copy), links, bytes);
    status = upload_from(u, copy->field.handle, err);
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
    /* Without the memory for it, the field is only less safe. */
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
    TRY(buffer_create(u->field.link, links_bytes(u), &buffer, err));
    double *links = quarkd_spinor_data(buffer);
    quarkd_status status = fill(context, links, err);
    if (!status) {
        const content_hash hash = hash_of(u, links);
        if (u->field.child.session->patience_seconds)
            copy_links(u, links, hash, NULL);
        status = find_or_upload(u, links, hash, buffer, err);
    }
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_load(quarkd_session *s, const char *path, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && path && gauge, err);
    quarkd_gauge *u;
    TRY(gauge_create(s, (int[4]){0}, &u, err));
    staging stage = {u->field.link, NULL};
    quarkd_gauge_file file;
    quarkd_status status = gauge_file_read(path, allocate_staging, &stage, &file, err);
    if (!status) {
        memcpy(u->field.dims, file.dims, sizeof file.dims);
        const content_hash hash = hash_of(u, file.links);
        if ((u->field.child.region = region_of_file(path)))
            u->field.child.region->hash = hash;
        status = find_or_upload(u, file.links, hash, stage.buffer, err);
    }
    quarkd_spinor_destroy(stage.buffer);
    return gauge_hand_over(u, status, gauge);
}

/* ---- Downloads ---- */

quarkd_status check_gauge(const quarkd_gauge *u, quarkd_error *err)
{
    return u->field.handle ? QUARKD_OK
                           : fail(err, QUARKD_INVALID, "the gauge field is not ready; call quarkd_gauge_finish first");
}

/* With an action, its fat and long links. `svd_links` may be NULL. */
static quarkd_status download_to(const quarkd_gauge *u, uint64_t links, Qd__Action *action, quarkd_phases phases,
                                 uint64_t *svd_links, quarkd_error *err)
{
    Qd__Operand target = QD__OPERAND__INIT;
    target.handle = links;
    Qd__DownloadGauge m = QD__DOWNLOAD_GAUGE__INIT;
    m.gauge = u->field.handle;
    m.links = links ? &target : NULL;
    m.action = action;
    m.phases = phases;
    arrival *done;
    TRY(job_run(u->field.link, &JOB(download_gauge, DOWNLOAD_GAUGE, &m), &done, err));
    if (svd_links)
        *svd_links = done->result->n_values ? (uint64_t)done->result->values[0] : 0;
    arrival_free(done);
    return QUARKD_OK;
}

quarkd_status gauge_download(const quarkd_gauge *u, quarkd_spinor **buffer, quarkd_error *err)
{
    *buffer = NULL;
    TRY(check_gauge(u, err));
    TRY(buffer_create(u->field.link, links_bytes(u), buffer, err));
    return download_to(u, (*buffer)->field.handle, NULL, u->phases, NULL, err);
}

quarkd_status quarkd_gauge_download(const quarkd_gauge *u, double *links, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && links, err);
    quarkd_spinor *buffer;
    const quarkd_status status = gauge_download(u, &buffer, err);
    if (!status)
        memcpy(links, quarkd_spinor_data(buffer), links_bytes(u));
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_keep(quarkd_gauge *u, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u, err);
    quarkd_session *s = u->field.child.session;
    if (u->field.child.region || !s->patience_seconds)
        return QUARKD_OK;
    quarkd_spinor *buffer;
    quarkd_status status = gauge_download(u, &buffer, err);
    const double *links = quarkd_spinor_data(buffer);
    spread_lock(s);
    if (!status && !(status = copy_links(u, links, hash_of(u, links), err))) {
        holding_set_links(u->field.link, u->field.handle, u->field.child.region);
        for (const mirror *m = u->field.child.mirrors; m; m = m->next)
            holding_set_links(m->link, m->handle, u->field.child.region);
    }
    spread_unlock(s);
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_fatten(const quarkd_gauge *u, const quarkd_action *action, quarkd_phases phases,
                                  double *links, uint64_t *svd_links, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action, err);
    action_message encoded;
    quarkd_spinor *buffer;
    const size_t bytes = 2 * count_sites(u->field.dims) * GAUGE_SITE_BYTES;
    TRY(check_gauge(u, err));
    TRY(encode_action(action, &encoded, err));
    if (!links)
        return download_to(u, 0, &encoded.message, phases, svd_links, err);
    TRY(buffer_create(u->field.link, bytes, &buffer, err));
    const quarkd_status status = download_to(u, buffer->field.handle, &encoded.message, phases, svd_links, err);
    if (!status)
        memcpy(links, quarkd_spinor_data(buffer), bytes);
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

/* ---- In blocks ---- */

quarkd_status create_link_array(const field *f, holding model, uint64_t *handle, quarkd_error *err)
{
    Qd__CreateLinks m = QD__CREATE_LINKS__INIT;
    m.n_dims = 4;
    m.dims = (int *)f->dims;
    m.fat_and_long = model.fat_and_long;
    arrival *done;
    TRY(job_run(f->link, &JOB(create_links, CREATE_LINKS, &m), &done, err));
    const quarkd_status status = holding_add(f->link, done, model, handle, err);
    arrival_free(done);
    return status;
}

static quarkd_status create_links(quarkd_gauge *u, quarkd_error *err)
{
    return create_link_array(&u->field, (holding){.kind = HELD_LINKS, .fat_and_long = u->fat_and_long}, &u->links, err);
}

static void drop_links(quarkd_gauge *u)
{
    session_release_handle(u->field.link, u->links);
    u->links = 0;
}

static quarkd_status begin(quarkd_session *s, const int dims[4], bool fat_and_long, quarkd_phases phases,
                           quarkd_gauge **gauge, quarkd_error *err)
{
    quarkd_gauge *u;
    TRY(gauge_create(s, dims, &u, err));
    u->in_blocks = true;
    u->fat_and_long = fat_and_long;
    u->phases = phases;
    return gauge_hand_over(u, create_links(u, err), gauge);
}

quarkd_status quarkd_gauge_begin(quarkd_session *s, const int dims[4], quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && gauge, err);
    return begin(s, dims, false, QUARKD_NO_PHASES, gauge, err);
}

quarkd_status quarkd_gauge_begin_fat_long(quarkd_session *s, const int dims[4], quarkd_phases phases,
                                          quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && gauge, err);
    return begin(s, dims, true, phases, gauge, err);
}

quarkd_status quarkd_gauge_token(quarkd_gauge *u, quarkd_token *token, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && token, err);
    if (!u->links) {
        TRY(create_links(u, err));
        const quarkd_status status = download_to(u, u->links, NULL, u->phases, NULL, err);
        if (status)
            drop_links(u);
        TRY(status);
    }
    const quarkd_status status = holding_token(u->field.link, u->links, token, err);
    /* A finished field can make another copy, if it is asked again. */
    if (status == QUARKD_LOST && u->field.handle)
        drop_links(u);
    return status;
}

quarkd_status quarkd_gauge_finish(quarkd_gauge *u, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u, err);
    if (u->field.handle)
        return fail(err, QUARKD_INVALID, "this gauge field is finished already, and cannot be changed");
    TRY(upload_from(u, u->links, err));
    drop_links(u);
    return QUARKD_OK;
}

quarkd_status quarkd_gauge_fattened(const quarkd_gauge *from, const quarkd_action *action, quarkd_phases phases,
                                    quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(from && action && gauge, err);
    action_message encoded;
    quarkd_gauge *u;
    TRY(check_gauge(from, err));
    TRY(encode_action(action, &encoded, err));
    TRY(create_beside(from, &u, err));
    u->fat_and_long = true;
    u->phases = phases;
    quarkd_status status = create_links(u, err);
    if (!status)
        status = download_to(from, u->links, &encoded.message, phases, NULL, err);
    return gauge_hand_over(u, status ? status : quarkd_gauge_finish(u, err), gauge);
}

/* ---- The rest ---- */

quarkd_status quarkd_gauge_generate(quarkd_session *s, const quarkd_chain *given, const quarkd_gauge *from, int sweeps,
                                    double *plaquettes, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && given && gauge, err);
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    TRY(take_struct(&chain, given, FIRST_CHAIN_SIZE, "quarkd_chain", err));
    if (from && (from->field.child.session != s || memcmp(from->field.dims, chain.dims, sizeof chain.dims) != 0))
        return fail(err, QUARKD_INVALID, "the field to continue from is of another session or another lattice");
    if (chain.sweeps_done < 0 || chain.sweeps_done > INT32_MAX)
        return fail(err, QUARKD_INVALID, "a chain has from 0 to 2^31 sweeps done");
    if (from)
        TRY(check_gauge(from, err));
    Qd__GenerateGauge m = QD__GENERATE_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = chain.dims;
    m.from = from ? from->field.handle : 0;
    m.start = chain.start;
    m.beta = chain.beta;
    m.seed = chain.seed;
    m.sweeps_done = !from ? 0 : (uint32_t)(from->sweeps ? from->sweeps : chain.sweeps_done);
    m.sweeps = (uint32_t)sweeps;
    m.overrelaxations = (uint32_t)chain.overrelaxations;
    quarkd_gauge *u;
    TRY(gauge_create(s, chain.dims, &u, err));
    u->sweeps = (int)(m.sweeps_done + m.sweeps);
    return gauge_hand_over(
        u, gauge_run_creation(u, &JOB(generate_gauge, GENERATE_GAUGE, &m), plaquettes, plaquettes ? m.sweeps : 0, err),
        gauge);
}

quarkd_status gauge_transform(const quarkd_gauge *from, const quarkd_transform *given, Qd__Operand *momentum,
                              double *values, quarkd_gauge **gauge, quarkd_error *err)
{
    quarkd_transform how = quarkd_transform_of(QUARKD_APE);
    TRY(take_struct(&how, given, SIZE_UP_TO(quarkd_transform, spatial), "quarkd_transform", err));
    TRY(check_gauge(from, err));
    Qd__TransformGauge m = QD__TRANSFORM_GAUGE__INIT;
    m.gauge = from->field.handle;
    m.kind = how.kind;
    m.steps = (uint32_t)how.steps;
    m.n_parameters = COUNT(how.parameters);
    m.parameters = how.parameters;
    m.spatial = how.spatial;
    m.momentum = momentum;
    quarkd_gauge *u;
    TRY(create_beside(from, &u, err));
    return gauge_hand_over(
        u, gauge_run_creation(u, &JOB(transform_gauge, TRANSFORM_GAUGE, &m), values, values ? SIZE_MAX : 0, err),
        gauge);
}

quarkd_status quarkd_gauge_transform(const quarkd_gauge *from, const quarkd_transform *how, double *values,
                                     quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(from && how && gauge, err);
    return gauge_transform(from, how, NULL, values, gauge, err);
}

const int *quarkd_gauge_dims(const quarkd_gauge *u)
{
    return u ? u->field.dims : NULL;
}

double quarkd_gauge_plaquette(const quarkd_gauge *u)
{
    return u ? u->plaquette : NAN;
}

uint64_t quarkd_gauge_checksum(const quarkd_gauge *u)
{
    return u ? u->checksum : 0;
}

void quarkd_gauge_destroy(quarkd_gauge *u)
{
    if (!u)
        return;
    drop_links(u);
    field_destroy(&u->field);
}
