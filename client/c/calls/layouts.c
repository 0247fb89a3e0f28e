/* Other codes' fields in host memory. They are reordered on the way into or out of a shared buffer. */
#include "calls/fields.h"
#include "layout.h"

#include <stdlib.h>
#include <string.h>

quarkd_status encode_layout(const quarkd_layout *given, layout_message *encoded, quarkd_error *err)
{
    quarkd_layout *l = &encoded->given;
    Qd__Layout *m = &encoded->message;
    *l = quarkd_layout_of(QUARKD_NUMPY, QUARKD_DOUBLE);
    TRY(take_struct(l, given, AS_RELEASED(quarkd_layout, temporal_gauge), err));
    qd__layout__init(m);
    COPY_MEMBERS(quarkd_layout, l, Qd__Layout, m);
    m->n_boundary = 4;
    m->boundary = l->boundary;
    return QUARKD_OK;
}

/* A field of the caller's, and the way that it is to be copied. */
typedef struct {
    field_layout layout;
    const int *dims;
    int rows, parts;
    char *part[MAX_SLICES]; /* where each direction or slice starts */
    bool outward;
} foreign;

static quarkd_status describe(const quarkd_layout *given, const int dims[4], const spinor_shape *shape,
                              const void *data, bool outward, foreign *f, quarkd_error *err)
{
    layout_message m;
    *f = (foreign){.dims = dims, shape ? shape->spins : 3, shape ? shape->slices : 4, .outward = outward};
    TRY(check_dims(dims, err));
    TRY(encode_layout(given, &m, err));
    TRY(layout_resolve(&m.message, dims, shape, &f->layout, err));
    for (int i = 0; i < f->parts; i++) {
        f->part[i] = !shape && m.given.per_direction ? ((char *const *)data)[i]
                                                     : (char *)data + (size_t)i * f->layout.part * f->layout.real_bytes;
        if (!f->part[i])
            return fail(err, QUARKD_INVALID, "the pointer to the links in direction %d is NULL", i);
    }
    return QUARKD_OK;
}

/* The sign that the caller's numbers carry. */
static double sign_at(const foreign *f, const int x[4], int mu)
{
    const field_layout *l = &f->layout;
    if (!l->links)
        return l->x_first && f->rows == 1 && x[3] & (x[0] + x[1] + x[2]) & 1 ? -1 : 1;
    int odd = l->flips >> mu & 1 && x[mu] == f->dims[mu] - 1;
    for (int nu = 0; l->link_phases && nu < mu && (mu < 3 || l->x_first); nu++)
        odd ^= x[nu];
    return (odd ^ (l->link_phases && !l->x_first && mu < 3 ? x[3] : 0)) & 1 ? -1 : 1;
}

#define COPY_RECORD(type)                                                                                              \
    for (int row = 0; row < f->rows; row++) {                                                                          \
        for (size_t column = 0; column < 3; column++, own += 2) {                                                      \
            type *z = (type *)at + (size_t)row * l->row + column * l->column; /* NOLINT(bugprone-macro-parentheses) */ \
            if (f->outward) {                                                                                          \
                z[0] = (type)(sign * own[0]);                                                                          \
                z[l->imaginary] = (type)(sign * own[1]);                                                               \
            } else {                                                                                                   \
                own[0] = sign * z[0];                                                                                  \
                own[1] = sign * z[l->imaginary];                                                                       \
            }                                                                                                          \
        }                                                                                                              \
    }

static void copy_record(const foreign *f, char *at, double *own, double sign)
{
    const field_layout *l = &f->layout;
    if (l->real_bytes == sizeof(float)) {
        COPY_RECORD(float)
    } else {
        COPY_RECORD(double)
    }
}

/* Returns false unless the link was 1 to rounding. */
static bool make_unit(double *link, double tolerance)
{
    bool near = true;
    for (int i = 0; i < 18; i++) {
        near &= fabs(link[i] - (i % 8 == 0)) <= tolerance;
        link[i] = i % 8 == 0;
    }
    return near;
}

static quarkd_status copy_field(const void *context, double *own, quarkd_error *err)
{
    const foreign *f = context;
    const field_layout *l = &f->layout;
    const size_t sites = count_sites(f->dims), reals = 6 * (size_t)f->rows;
    int x[4] = {0};
    for (size_t site = 0; site < sites; site++) {
        const int parity = (x[0] + x[1] + x[2] + x[3]) & 1;
        const size_t place =
            l->even_odd ? (parity != l->first_parity) * l->parity + site / 2 * l->site : site * l->site;
        for (int part = 0; part < f->parts; part++) {
            double *record = own + reals * (l->links ? 4 * site + (size_t)part : (size_t)part * sites + site);
            if (l->only_parity != 1 - parity)
                copy_record(f, f->part[part] + place * l->real_bytes, record, sign_at(f, x, part));
            else if (!f->outward)
                memset(record, 0, reals * sizeof *record);
            if (l->links && l->temporal && !f->outward && part == 3 && x[3] < f->dims[3] - 1 &&
                !make_unit(record, l->tolerance))
                return fail(err, QUARKD_INVALID, NOT_TEMPORAL);
        }
        for (int mu = 0; mu < 4 && ++x[mu] == f->dims[mu]; mu++)
            x[mu] = 0;
    }
    return QUARKD_OK;
}

/* ---- Links ---- */

quarkd_status quarkd_links_convert(const int dims[4], const quarkd_layout *layout, const void *links, double *own,
                                   quarkd_error *err)
{
    MUST_NOT_BE_NULL(dims && layout && links && own, err);
    foreign f;
    TRY(describe(layout, dims, NULL, links, false, &f, err));
    return copy_field(&f, own, err);
}

quarkd_status quarkd_gauge_upload_from(quarkd_session *s, const int dims[4], const quarkd_layout *layout,
                                       const void *links, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && layout && links && gauge, err);
    foreign f;
    quarkd_gauge *u;
    TRY(describe(layout, dims, NULL, links, false, &f, err));
    TRY(gauge_create(s, dims, &u, err));
    return gauge_hand_over(u, gauge_upload_written(u, copy_field, &f, err), gauge);
}

quarkd_status quarkd_gauge_download_to(const quarkd_gauge *u, const quarkd_layout *layout, void *links,
                                       quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && layout && links, err);
    if (u->fat_and_long)
        return fail(err, QUARKD_INVALID, "this field holds fat and long links; use quarkd_gauge_download");
    foreign f;
    quarkd_spinor *buffer;
    TRY(describe(layout, u->field.dims, NULL, links, true, &f, err));
    quarkd_status status = gauge_download(u, &buffer, err);
    if (!status)
        status = copy_field(&f, quarkd_spinor_data(buffer), err);
    quarkd_spinor_destroy(buffer);
    return status;
}

/* ---- Spinors ---- */

static quarkd_status copy_spinor(quarkd_spinor *v, const quarkd_layout *layout, const void *data, bool outward,
                                 quarkd_error *err)
{
    if (v->kind == SPINOR_POINT)
        return fail(err, QUARKD_INVALID, "a point source has no array; copy it into a spinor first");
    foreign f;
    TRY(describe(layout, v->field.dims, &v->shape, data, outward, &f, err));
    if (v->kind == SPINOR_SHARED)
        return copy_field(&f, quarkd_spinor_data(v), err);
    quarkd_spinor *shared;
    TRY(create_shared(v->field.object.session, v->field.dims, v->shape, &shared, err));
    quarkd_status status = outward ? quarkd_spinor_copy(shared, v, err) : QUARKD_OK;
    if (!status)
        status = copy_field(&f, quarkd_spinor_data(shared), err);
    if (!status && !outward)
        status = quarkd_spinor_copy(v, shared, err);
    quarkd_spinor_destroy(shared);
    return status;
}

quarkd_status quarkd_spinor_set(quarkd_spinor *v, const quarkd_layout *layout, const void *data, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v && layout && data, err);
    TRY(copy_spinor(v, layout, data, false, err));
    v->label = BLANK_LABEL;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_get(const quarkd_spinor *v, const quarkd_layout *layout, void *data, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v && layout && data, err);
    return copy_spinor((quarkd_spinor *)v, layout, data, true, err);
}

/* ---- A whole solve ---- */

typedef struct {
    quarkd_spinor *source, *solution;
    quarkd_job *job;
} array_solve;

static quarkd_status submit_array(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_layout *layout, const void *source, array_solve *s, quarkd_error *err)
{
    TRY(quarkd_spinor_shared_for(u->field.object.session, u->field.dims, action, &s->source, err));
    TRY(quarkd_spinor_shared_for(u->field.object.session, u->field.dims, action, &s->solution, err));
    TRY(quarkd_spinor_set(s->source, layout, source, err));
    TRY(quarkd_solve_submit(u, action, options, s->source, s->solution, &s->job, err));
    job_mark_awaited(s->job);
    return QUARKD_OK;
}

/* Each solve starts as soon as its source has been reordered, and joins the batch of those before it. */
quarkd_status quarkd_solve_arrays(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_layout *layout, int count, const void *const *sources,
                                  void *const *solutions, quarkd_result *results, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && layout && sources && solutions, err);
    if (count < 1 || count > MAX_AT_ONCE)
        return fail(err, QUARKD_INVALID, "one call takes 1 to %d solves, not %d", MAX_AT_ONCE, count);
    TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, results, AS_RELEASED(quarkd_result, communication_seconds),
                    err));
    const size_t result_size = results ? results->size : 0;
    for (int i = 0; i < count; i++) {
        MUST_NOT_BE_NULL(sources[i] && solutions[i], err);
        if (results)
            memcpy((char *)results + (size_t)i * result_size, &(quarkd_result){.size = result_size}, result_size);
    }
    array_solve *all = calloc((size_t)count, sizeof *all);
    quarkd_status status = all ? QUARKD_OK : fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    for (int i = 0; i < count && !status; i++)
        status = submit_array(u, action, options, layout, sources[i], &all[i], err);
    const bool submitted = !status;
    for (int i = 0; all && i < count; i++) {
        quarkd_result own = QUARKD_RESULT_INIT,
                      *r = results ? (quarkd_result *)((char *)results + (size_t)i * result_size) : &own;
        const quarkd_status outcome =
            submitted ? quarkd_job_wait(all[i].job, QUARKD_FOREVER, r, status ? NULL : err) : status;
        status = status ? status : outcome;
        if (r->has_solution)
            quarkd_spinor_get(all[i].solution, layout, solutions[i], NULL);
        quarkd_job_destroy(all[i].job);
        quarkd_spinor_destroy(all[i].source);
        quarkd_spinor_destroy(all[i].solution);
    }
    free(all);
    return status;
}
