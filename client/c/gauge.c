#include "fields.h"
#include "formats/gauge_file.h"

#include <string.h>
#include <xxhash.h>

/* Runs a job that gives a gauge field. It copies up to `room` of the job's values. */
static quarkd_status run_creation(quarkd_session *s, Qd__Job *submit, const int dims[4], double *values, size_t room,
                                  quarkd_gauge **created, quarkd_error *err)
{
    quarkd_gauge *u;
    arrival *done;
    TRY(child_create(s, sizeof *u, &u, err));
    const quarkd_status status = job_run(s, submit, &done, err);
    if (status) {
        child_destroy(&u->child);
        return status;
    }
    u->handle = done->result->handle;
    u->plaquette = done->result->gauge ? done->result->gauge->plaquette : NAN;
    memcpy(u->dims, dims, sizeof u->dims);
    for (size_t i = 0; i < room && i < done->result->n_values; i++)
        values[i] = done->result->values[i];
    arrival_free(done);
    *created = u;
    return QUARKD_OK;
}

static quarkd_status find_by_content(quarkd_session *s, const int dims[4], const double *links, quarkd_gauge **gauge,
                                     quarkd_error *err)
{
    const XXH128_hash_t hash = XXH3_128bits(links, count_sites(dims) * GAUGE_SITE_BYTES);
    Qd__FindGauge m = QD__FIND_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = (int32_t *)dims;
    m.hash_low = hash.low64;
    m.hash_high = hash.high64;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_FIND_GAUGE;
    submit.find_gauge = &m;
    return run_creation(s, &submit, dims, NULL, 0, gauge, err);
}

/* The shared buffer of an upload, which is made only when it is needed. */
typedef struct {
    quarkd_session *session;
    quarkd_spinor *buffer;
} staging;

static quarkd_status allocate_staging(void *context, size_t bytes, double **links, quarkd_error *err)
{
    staging *stage = context;
    TRY(buffer_create(stage->session, bytes, &stage->buffer, err));
    *links = stage->buffer->child.mapping;
    return QUARKD_OK;
}

static quarkd_status find_or_upload(staging *stage, const int dims[4], const double *links, quarkd_gauge **gauge,
                                    quarkd_error *err)
{
    quarkd_error cause;
    const quarkd_status status = find_by_content(stage->session, dims, links, gauge, &cause);
    if (status != QUARKD_NOT_FOUND)
        return status ? fail(err, status, "%s", cause.message) : QUARKD_OK;
    if (!stage->buffer) {
        const size_t bytes = count_sites(dims) * GAUGE_SITE_BYTES;
        double *copy;
        TRY(allocate_staging(stage, bytes, &copy, err));
        memcpy(copy, links, bytes);
    }
    Qd__Operand operand = QD__OPERAND__INIT;
    operand.handle = stage->buffer->handle;
    Qd__UploadGauge m = QD__UPLOAD_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = (int32_t *)dims;
    m.links = &operand;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_UPLOAD_GAUGE;
    submit.upload_gauge = &m;
    return run_creation(stage->session, &submit, dims, NULL, 0, gauge, err);
}

quarkd_status quarkd_gauge_upload(quarkd_session *s, const int dims[4], const double *links, quarkd_gauge **gauge,
                                  quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && links && gauge, err);
    TRY(check_dims(dims, err));
    staging stage = {s, NULL};
    const quarkd_status status = find_or_upload(&stage, dims, links, gauge, err);
    quarkd_spinor_destroy(stage.buffer);
    return status;
}

quarkd_status quarkd_gauge_load(quarkd_session *s, const char *path, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && path && gauge, err);
    staging stage = {s, NULL};
    quarkd_gauge_file file;
    quarkd_status status = gauge_file_read(path, allocate_staging, &stage, &file, err);
    if (!status)
        status = find_or_upload(&stage, file.dims, file.links, gauge, err);
    quarkd_spinor_destroy(stage.buffer);
    return status;
}

quarkd_status quarkd_gauge_download(const quarkd_gauge *u, double *links, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && links, err);
    quarkd_spinor *buffer;
    TRY(buffer_create(u->child.session, count_sites(u->dims) * GAUGE_SITE_BYTES, &buffer, err));
    Qd__Operand operand = QD__OPERAND__INIT;
    operand.handle = buffer->handle;
    Qd__DownloadGauge m = QD__DOWNLOAD_GAUGE__INIT;
    m.gauge = u->handle;
    m.links = &operand;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_DOWNLOAD_GAUGE;
    submit.download_gauge = &m;
    arrival *done;
    const quarkd_status status = job_run(u->child.session, &submit, &done, err);
    if (!status) {
        memcpy(links, buffer->child.mapping, buffer->child.mapped_bytes);
        arrival_free(done);
    }
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_gauge_generate(quarkd_session *s, const quarkd_chain *given, const quarkd_gauge *from, int sweeps,
                                    double *plaquettes, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && given && gauge, err);
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    TRY(take_struct(&chain, given, FIRST_CHAIN_SIZE, "quarkd_chain", err));
    if (from && (from->child.session != s || memcmp(from->dims, chain.dims, sizeof chain.dims) != 0))
        return fail(err, QUARKD_INVALID, "the field to continue from is of another session or another lattice");
    Qd__GenerateGauge m = QD__GENERATE_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = chain.dims;
    m.from = from ? from->handle : 0;
    m.start = chain.start;
    m.beta = chain.beta;
    m.seed = chain.seed;
    m.sweeps_done = from ? (uint32_t)from->sweeps : 0;
    m.sweeps = (uint32_t)sweeps;
    m.overrelaxations = (uint32_t)chain.overrelaxations;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_GENERATE_GAUGE;
    submit.generate_gauge = &m;
    TRY(run_creation(s, &submit, chain.dims, plaquettes, plaquettes ? m.sweeps : 0, gauge, err));
    (*gauge)->sweeps = (int)(m.sweeps_done + m.sweeps);
    return QUARKD_OK;
}

const int *quarkd_gauge_dims(const quarkd_gauge *u)
{
    return u ? u->dims : NULL;
}

double quarkd_gauge_plaquette(const quarkd_gauge *u)
{
    return u ? u->plaquette : NAN;
}

void quarkd_gauge_destroy(quarkd_gauge *u)
{
    if (!u)
        return;
    session_release_handle(u->child.session, u->handle);
    child_destroy(&u->child);
}
