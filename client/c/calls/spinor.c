#include "calls/fields.h"

#include <string.h>

static quarkd_status spinor_create(quarkd_session *s, int kind, const int dims[4], quarkd_spinor **v, quarkd_error *err)
{
    TRY(object_create(s, sizeof **v, v, err));
    (*v)->kind = kind;
    (*v)->label = BLANK_LABEL;
    (*v)->field.link = s;
    memcpy((*v)->field.dims, dims, sizeof(int[4]));
    return QUARKD_OK;
}

static quarkd_status hand_over(quarkd_spinor *v, quarkd_status status, quarkd_spinor **spinor)
{
    if (status)
        quarkd_spinor_destroy(v);
    *spinor = status ? NULL : v;
    return status;
}

static quarkd_status map_buffer(field *f, size_t bytes, bool cleared, quarkd_error *err)
{
    Qd__CreateBuffer m = QD__CREATE_BUFFER__INIT;
    m.bytes = bytes;
    m.uncleared = !cleared;
    job_reply *done;
    TRY(job_run(f->link, &JOB(create_buffer, CREATE_BUFFER, &m), &done, err));
    region **memory = &f->object.region;
    const quarkd_status mapped =
        f->link->remote ? region_create(bytes, false, memory, err) : region_map(done->descriptor, bytes, memory, err);
    const quarkd_status held =
        holding_add(f->link, done, (holding){.kind = HELD_BUFFER, .region = *memory}, &f->handle, err);
    done->descriptor = -1;
    job_reply_free(done);
    return mapped ? mapped : held;
}

quarkd_status buffer_create(quarkd_session *link, size_t bytes, quarkd_spinor **created, quarkd_error *err)
{
    quarkd_spinor *v;
    TRY(spinor_create(link, SPINOR_SHARED, (int[4]){0}, &v, err));
    return hand_over(v, map_buffer(&v->field, bytes, false, err), created);
}

/* The buffer is offered to the first daemon at once, so that a lack of room is reported here. */
static quarkd_status share_with_many(field *f, size_t bytes, quarkd_error *err)
{
    quarkd_session *s = f->object.session, *home;
    TRY(home_link(s, &home, err));
    TRY(region_create(bytes, true, &f->object.region, err));
    routing_lock(s);
    f->link = NULL;
    const quarkd_status status = offer_buffer(f, home, err);
    routing_unlock(s);
    return status;
}

quarkd_status create_shared(quarkd_session *s, const int dims[4], spinor_shape shape, quarkd_spinor **spinor,
                            quarkd_error *err)
{
    TRY(check_dims(dims, err));
    quarkd_spinor *v;
    TRY(spinor_create(s, SPINOR_SHARED, dims, &v, err));
    v->shape = shape;
    const size_t bytes = count_sites(dims) * shape_bytes(shape);
    return hand_over(v, s->is_split ? share_with_many(&v->field, bytes, err) : map_buffer(&v->field, bytes, true, err),
                     spinor);
}

quarkd_status quarkd_spinor_shared_for(quarkd_session *s, const int dims[4], const quarkd_action *action,
                                       quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && spinor, err);
    spinor_shape shape;
    TRY(action_shape(action, &shape, err));
    return create_shared(s, dims, shape, spinor, err);
}

quarkd_status quarkd_spinor_shared(quarkd_session *s, const int dims[4], quarkd_spinor **spinor, quarkd_error *err)
{
    return quarkd_spinor_shared_for(s, dims, NULL, spinor, err);
}

static quarkd_status adopt_array(quarkd_spinor *v, quarkd_session *link, quarkd_job *job, quarkd_error *err)
{
    field *f = &v->field;
    job_reply *done;
    TRY(job_collect(job, &done, err));
    session_release_handle(f->link, f->handle);
    f->link = link;
    f->handle = 0;
    holding model = {.kind = HELD_SPINOR, .shape = v->shape};
    memcpy(model.dims, f->dims, sizeof model.dims);
    const quarkd_status status = holding_add(link, done, model, &f->handle, err);
    job_reply_free(done);
    return status;
}

/* Gives each of some spinors of one shape a new array of zeros on this link, in one request. */
static quarkd_status place_on(quarkd_spinor *const *spinors, int count, quarkd_session *link, quarkd_error *err)
{
    Qd__CreateSpinor m = QD__CREATE_SPINOR__INIT;
    m.n_dims = 4;
    m.dims = spinors[0]->field.dims;
    m.shape = SHAPE(spinors[0]->shape);
    Qd__Job message = JOB(create_spinor, CREATE_SPINOR, &m), *messages[MAX_CONTRACTED];
    quarkd_job *jobs[MAX_CONTRACTED];
    for (int i = 0; i < count; i++)
        messages[i] = &message;
    TRY(jobs_submit(link, messages, count, jobs, err));
    for (int i = 0; i < count; i++)
        job_mark_awaited(jobs[i]);
    quarkd_status status = QUARKD_OK;
    for (int i = 0; i < count; i++) {
        const quarkd_status own = adopt_array(spinors[i], link, jobs[i], status ? NULL : err);
        status = status ? status : own;
    }
    return status;
}

quarkd_status quarkd_spinors_resident_for(quarkd_session *s, const int dims[4], const quarkd_action *action, int count,
                                          quarkd_spinor **spinors, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && spinors, err);
    if (count < 1 || count > MAX_CONTRACTED)
        return fail(err, QUARKD_INVALID, "one call makes 1 to %d spinors, not %d", MAX_CONTRACTED, count);
    quarkd_session *home;
    TRY(home_link(s, &home, err));
    spinor_shape shape;
    TRY(action_shape(action, &shape, err));
    quarkd_spinor *made[MAX_CONTRACTED] = {NULL};
    quarkd_status status = QUARKD_OK;
    for (int i = 0; i < count && !status; i++)
        if (!(status = spinor_create(s, SPINOR_RESIDENT, dims, &made[i], err)))
            made[i]->shape = shape;
    if (!status)
        status = place_on(made, count, home, err);
    for (int i = 0; i < count; i++)
        hand_over(made[i], status, &spinors[i]);
    return status;
}

quarkd_status quarkd_spinor_resident_for(quarkd_session *s, const int dims[4], const quarkd_action *action,
                                         quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && spinor, err);
    return quarkd_spinors_resident_for(s, dims, action, 1, spinor, err);
}

quarkd_status quarkd_spinor_resident(quarkd_session *s, const int dims[4], quarkd_spinor **spinor, quarkd_error *err)
{
    return quarkd_spinor_resident_for(s, dims, NULL, spinor, err);
}

quarkd_status quarkd_spinor_point_on(quarkd_session *s, const int dims[4], const int site[4], int slice, int spin,
                                     int colour, quarkd_spinor **spinor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && site && spinor, err);
    TRY(check_dims(dims, err));
    TRY(check_point(dims, site, spin, colour, err));
    TRY(spinor_create(s, SPINOR_POINT, dims, spinor, err));
    quarkd_spinor *v = *spinor;
    memcpy(v->site, site, sizeof v->site);
    memcpy(v->label.shown.origin, site, sizeof v->site);
    v->label.is_source = true;
    v->label.only_time = 1 + site[3];
    v->spin = spin;
    v->colour = colour;
    v->slice = slice;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_point(quarkd_session *s, const int dims[4], const int site[4], int spin, int colour,
                                  quarkd_spinor **spinor, quarkd_error *err)
{
    return quarkd_spinor_point_on(s, dims, site, 0, spin, colour, spinor, err);
}

double *quarkd_spinor_data(const quarkd_spinor *v)
{
    return v && v->field.object.region ? v->field.object.region->data : NULL;
}

quarkd_status quarkd_spinor_detach(quarkd_spinor *v, quarkd_memory **memory, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v && memory, err);
    if (v->kind != SPINOR_SHARED)
        return fail(err, QUARKD_INVALID, "only a shared spinor has an array");
    TRY(region_unshare(v->field.object.region, err));
    *memory = region_hold(v->field.object.region);
    quarkd_spinor_destroy(v);
    return QUARKD_OK;
}

void quarkd_memory_free(quarkd_memory *memory)
{
    region_drop(memory);
}

quarkd_status quarkd_spinor_token(quarkd_spinor *v, quarkd_token *token, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v && token, err);
    if (v->kind != SPINOR_RESIDENT)
        return fail(err, QUARKD_INVALID, "only a spinor from quarkd_spinor_resident has a token");
    routing_lock(v->field.object.session);
    v->settled = true;
    routing_unlock(v->field.object.session);
    return holding_token(v->field.link, v->field.handle, token, err);
}

void quarkd_spinor_destroy(quarkd_spinor *v)
{
    if (v)
        field_destroy(&v->field);
}

/* ---- Spinors in jobs ---- */

quarkd_status check_spinor(const quarkd_spinor *v, const quarkd_session *s, const int dims[4], spinor_shape shape,
                           const char *role, quarkd_error *err)
{
    if (!v || v->field.object.session != s)
        return fail(err, QUARKD_INVALID, "the %s is NULL, or belongs to another session", role);
    const int *own = v->field.dims;
    if (memcmp(own, dims, sizeof(int[4])) != 0)
        return fail(err, QUARKD_INVALID, "the %s is on a %dx%dx%dx%d lattice, not on %dx%dx%dx%d", role, own[0], own[1],
                    own[2], own[3], dims[0], dims[1], dims[2], dims[3]);
    if (v->kind != SPINOR_POINT && (v->shape.spins != shape.spins || v->shape.slices != shape.slices))
        return fail(err, QUARKD_INVALID,
                    "the %s has %d spins in %d slices, not %d in %d; make it with quarkd_spinor_shared_for the action",
                    role, v->shape.spins, v->shape.slices, shape.spins, shape.slices);
    return check_process(s, err);
}

quarkd_session *link_of_spinors(const quarkd_spinor *out, const quarkd_spinor *in, const quarkd_spinor *guess)
{
    const quarkd_spinor *spinors[] = {out, in, guess};
    for (int i = 0; i < COUNT(spinors); i++)
        if (spinors[i] && spinors[i]->kind == SPINOR_RESIDENT && (i || spinors[i]->settled))
            return spinors[i]->field.link;
    return NULL;
}

/* The copy runs on the link where the spinor lies, so the recursion is only one level deep. */
/* NOLINTBEGIN(misc-no-recursion) */
quarkd_status encode_spinor(const quarkd_spinor *given, quarkd_session *link, bool written, operand_message *m,
                            quarkd_error *err)
{
    quarkd_spinor *v = (quarkd_spinor *)given;
    *m = (operand_message){QD__OPERAND__INIT, QD__POINT__INIT};
    if (v->kind == SPINOR_POINT) {
        m->operand.point = &m->point;
        m->point.n_site = 4;
        m->point.site = v->site;
        m->point.slice = (uint32_t)v->slice;
        m->point.spin = v->spin;
        m->point.colour = v->colour;
        return QUARKD_OK;
    }
    if (v->kind == SPINOR_RESIDENT && v->field.link != link && written) {
        TRY(place_on(&v, 1, link, err));
    } else if (v->kind == SPINOR_RESIDENT && v->field.link != link) {
        TRY(create_shared(v->field.object.session, v->field.dims, v->shape, &m->copy, err));
        TRY(quarkd_spinor_copy(m->copy, v, err));
        v = m->copy;
    }
    if (!handle_on(&v->field, link))
        TRY(offer_buffer(&v->field, link, err));
    if (written && v->field.object.session->is_split)
        v->settled = true;
    m->operand.handle = handle_on(&v->field, link);
    m->operand.is_output = written;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_copy(quarkd_spinor *to, const quarkd_spinor *from, quarkd_error *err)
{
    MUST_NOT_BE_NULL(to, err);
    quarkd_session *s = to->field.object.session;
    TRY(check_spinor(from, s, to->field.dims, to->kind == SPINOR_POINT && from ? from->shape : to->shape, "input",
                     err));
    operand_message target, source = {.copy = NULL};
    routing_lock(s);
    quarkd_session *link = link_of_spinors(to, from, NULL);
    quarkd_status status = link ? QUARKD_OK : home_link(s, &link, err);
    if (!status)
        status = encode_spinor(to, link, true, &target, err);
    if (!status)
        status = encode_spinor(from, link, false, &source, err);
    routing_unlock(s);
    Qd__CopySpinor m = QD__COPY_SPINOR__INIT;
    m.n_dims = 4;
    m.dims = to->field.dims;
    m.shape = SHAPE(to->shape);
    m.to = &target.operand;
    m.from = &source.operand;
    if (!status)
        status = job_run(link, &JOB(copy_spinor, COPY_SPINOR, &m), NULL, err);
    if (!status)
        to->label = from->label;
    quarkd_spinor_destroy(source.copy);
    return status;
}
/* NOLINTEND(misc-no-recursion) */

quarkd_status encode_further_output(const quarkd_spinor *out, quarkd_session *link, operand_message *m,
                                    quarkd_error *err)
{
    const quarkd_session *needed = link_of_spinors(out, NULL, NULL);
    if (needed && needed != link)
        return fail(err, QUARKD_INVALID, "the outputs lie on different sub-grids; give new or shared spinors");
    return encode_spinor(out, link, true, m, err);
}

/* Finds the first spinor that is left, adds the correlator of all those on the same link, and takes them off the
 * list. A job ends with the first that the daemon must copy to its device, so that it needs room for only one. */
static quarkd_status add_to_pion(quarkd_session *home, quarkd_spinor **left, int count, spinor_shape shape,
                                 int source_time, double *pion, quarkd_error *err)
{
    operand_message operands[MAX_CONTRACTED];
    Qd__Operand *list[MAX_CONTRACTED];
    Qd__Pion m = QD__PION__INIT;
    m.n_dims = 4;
    m.dims = left[0]->field.dims;
    m.spinors = list;
    m.shape = SHAPE(shape);
    m.source_time = source_time;
    quarkd_session *link = left[0]->kind == SPINOR_RESIDENT ? left[0]->field.link : home;
    for (int i = 0; i < count; i++) {
        if (!left[i] || (left[i]->kind == SPINOR_RESIDENT && left[i]->field.link != link))
            continue;
        TRY(encode_spinor(left[i], link, false, &operands[i], err));
        list[m.n_spinors++] = &operands[i].operand;
        const bool is_copied = left[i]->kind != SPINOR_RESIDENT;
        left[i] = NULL;
        if (is_copied)
            break;
    }
    job_reply *done;
    TRY(job_run(link, &JOB(pion, PION, &m), &done, err));
    for (size_t t = 0; t < done->result->n_values && t < (size_t)m.dims[3]; t++)
        pion[t] += done->result->values[t];
    job_reply_free(done);
    return QUARKD_OK;
}

quarkd_status quarkd_pion(quarkd_spinor *const *spinors, int count, int source_time, double *pion, quarkd_error *err)
{
    if (count < 1 || count > MAX_CONTRACTED)
        return fail(err, QUARKD_INVALID, "a correlator takes 1 to %d spinors, not %d", MAX_CONTRACTED, count);
    MUST_NOT_BE_NULL(spinors && spinors[0] && pion, err);
    quarkd_session *s = spinors[0]->field.object.session, *home;
    quarkd_spinor *left[MAX_CONTRACTED];
    spinor_shape shape = {4, 1};
    for (int i = count - 1; i >= 0; i--)
        shape = spinors[i] && spinors[i]->kind != SPINOR_POINT ? spinors[i]->shape : shape;
    for (int i = 0; i < count; i++)
        TRY(check_spinor(left[i] = spinors[i], s, spinors[0]->field.dims, shape, "spinor", err));
    TRY(home_link(s, &home, err));
    memset(pion, 0, (size_t)spinors[0]->field.dims[3] * sizeof *pion);
    quarkd_status status = QUARKD_OK;
    routing_lock(s);
    for (int i = 0; i < count && !status; i++)
        if (left[i])
            status = add_to_pion(home, left + i, count - i, shape, source_time, pion, err);
    routing_unlock(s);
    return status;
}
