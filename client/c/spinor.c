#include "fields.h"

#include <string.h>
#include <sys/mman.h>

static quarkd_status run_creation(quarkd_session *s, Qd__Job *submit, size_t mapped_bytes, quarkd_spinor **created,
                                  quarkd_error *err)
{
    quarkd_spinor *v;
    arrival *done;
    TRY(child_create(s, sizeof *v, &v, err));
    quarkd_status status = job_run(s, submit, &done, err);
    if (!status) {
        v->handle = done->result->handle;
        void *data = mapped_bytes ? mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                                         done->descriptor, 0)
                                  : NULL;
        if (data == MAP_FAILED)
            status = fail(err, QUARKD_NO_MEMORY, "cannot map a shared buffer of %zu bytes: %m", mapped_bytes);
        else
            v->child.mapping = data;
        v->child.mapped_bytes = mapped_bytes;
        arrival_free(done);
    }
    if (status)
        quarkd_spinor_destroy(v);
    *created = status ? NULL : v;
    return status;
}

quarkd_status buffer_create(quarkd_session *s, size_t bytes, quarkd_spinor **created, quarkd_error *err)
{
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = bytes;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_CREATE_BUFFER;
    submit.create_buffer = &m;
    return run_creation(s, &submit, bytes, created, err);
}

quarkd_status quarkd_spinor_shared(quarkd_session *s, const int dims[4], quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && spinor, err);
    TRY(check_dims(dims, err));
    TRY(buffer_create(s, count_sites(dims) * SPINOR_SITE_BYTES, spinor, err));
    memcpy((*spinor)->dims, dims, sizeof(*spinor)->dims);
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_resident(quarkd_session *s, const int dims[4], quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && spinor, err);
    Qd__CreateSpinor m = QD__CREATE_SPINOR__INIT;
    m.n_dims = 4;
    m.dims = (int32_t *)dims;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_CREATE_SPINOR;
    submit.create_spinor = &m;
    TRY(run_creation(s, &submit, 0, spinor, err));
    memcpy((*spinor)->dims, dims, sizeof(*spinor)->dims);
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_point(quarkd_session *s, const int dims[4], const int site[4], int spin, int colour,
                                  quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && site && spinor, err);
    TRY(check_dims(dims, err));
    TRY(check_point(dims, site, spin, colour, err));
    TRY(child_create(s, sizeof **spinor, spinor, err));
    quarkd_spinor *v = *spinor;
    memcpy(v->dims, dims, sizeof v->dims);
    memcpy(v->site, site, sizeof v->site);
    v->spin = spin;
    v->colour = colour;
    return QUARKD_OK;
}

double *quarkd_spinor_data(const quarkd_spinor *v)
{
    return v ? v->child.mapping : NULL;
}

void quarkd_spinor_destroy(quarkd_spinor *v)
{
    if (!v)
        return;
    session_release_handle(v->child.session, v->handle);
    child_destroy(&v->child);
}

quarkd_status encode_spinor(const quarkd_spinor *v, const quarkd_session *s, const int dims[4], const char *role,
                            operand_message *m, quarkd_error *err)
{
    if (!v || v->child.session != s)
        return fail(err, QUARKD_INVALID, "the %s is NULL, or belongs to another session", role);
    if (memcmp(v->dims, dims, sizeof v->dims) != 0)
        return fail(err, QUARKD_INVALID, "the %s is on a %dx%dx%dx%d lattice, not on %dx%dx%dx%d", role, v->dims[0],
                    v->dims[1], v->dims[2], v->dims[3], dims[0], dims[1], dims[2], dims[3]);
    *m = (operand_message){QD__OPERAND__INIT, QD__POINT__INIT};
    m->operand.handle = v->handle;
    m->operand.point = v->handle ? NULL : &m->point;
    m->point.n_site = 4;
    m->point.site = (int32_t *)v->site;
    m->point.spin = v->spin;
    m->point.colour = v->colour;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_copy(quarkd_spinor *to, const quarkd_spinor *from, quarkd_error *err)
{
    MUST_NOT_BE_NULL(to, err);
    quarkd_session *s = to->child.session;
    operand_message target, source;
    TRY(encode_spinor(to, s, to->dims, "output", &target, err));
    TRY(encode_spinor(from, s, to->dims, "input", &source, err));
    Qd__CopySpinor m = QD__COPY_SPINOR__INIT;
    m.n_dims = 4;
    m.dims = to->dims;
    m.to = &target.operand;
    m.from = &source.operand;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_COPY_SPINOR;
    submit.copy_spinor = &m;
    arrival *done;
    TRY(job_run(s, &submit, &done, err));
    arrival_free(done);
    return QUARKD_OK;
}

quarkd_status quarkd_pion(quarkd_spinor *const *spinors, int count, int source_time, double *pion, quarkd_error *err)
{
    if (count < 1 || count > MAX_CONTRACTED)
        return fail(err, QUARKD_INVALID, "a correlator takes 1 to %d spinors, not %d", MAX_CONTRACTED, count);
    MUST_NOT_BE_NULL(spinors && spinors[0] && pion, err);
    quarkd_session *s = spinors[0]->child.session;
    operand_message operands[MAX_CONTRACTED];
    Qd__Operand *list[MAX_CONTRACTED];
    for (int i = 0; i < count; i++) {
        TRY(encode_spinor(spinors[i], s, spinors[0]->dims, "spinor", &operands[i], err));
        list[i] = &operands[i].operand;
    }
    Qd__Pion m = QD__PION__INIT;
    m.n_dims = 4;
    m.dims = spinors[0]->dims;
    m.n_spinors = (size_t)count;
    m.spinors = list;
    m.source_time = source_time;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_PION;
    submit.pion = &m;
    arrival *done;
    TRY(job_run(s, &submit, &done, err));
    for (size_t t = 0; t < done->result->n_values && t < (size_t)m.dims[3]; t++)
        pion[t] = done->result->values[t];
    arrival_free(done);
    return QUARKD_OK;
}
