/* Moves spinors to and from propagator files. A spinor that is not shared passes through a shared one. */
#include "calls/fields.h"
#include "formats/propagator_file.h"

#include <string.h>

typedef struct {
    quarkd_spinor *const *sources, *const *solutions, *passage;
    propagator_shape shape;
} columns;

static quarkd_status prepare(columns *c, int count, quarkd_error *err)
{
    const quarkd_spinor *first = count > 0 ? c->solutions[0] : NULL;
    if (!first || count > MAX_COLUMNS || first->shape.slices != 1)
        return fail(err, QUARKD_INVALID, "a propagator file holds 1 to %d solutions of one slice each", MAX_COLUMNS);
    const field *f = &first->field;
    bool all_shared = true;
    for (int n = 0; n < (c->sources ? 2 : 1) * count; n++) {
        const quarkd_spinor *v = n < count ? c->solutions[n] : c->sources[n - count];
        TRY(check_spinor(v, f->object.session, f->dims, first->shape, n < count ? "solution" : "source", err));
        all_shared &= v->kind == SPINOR_SHARED;
    }
    c->shape = (propagator_shape){.spins = first->shape.spins, count};
    memcpy(c->shape.dims, f->dims, sizeof f->dims);
    return all_shared ? QUARKD_OK : create_shared(f->object.session, f->dims, first->shape, &c->passage, err);
}

static quarkd_status give(void *context, int column, bool source, const double **data, quarkd_error *err)
{
    const columns *c = context;
    const quarkd_spinor *v = (source ? c->sources : c->solutions)[column];
    *data = quarkd_spinor_data(v->kind == SPINOR_SHARED ? v : c->passage);
    return v->kind == SPINOR_SHARED ? QUARKD_OK : quarkd_spinor_copy(c->passage, v, err);
}

quarkd_status quarkd_propagator_write(const char *path, int bits, const char *info, int count,
                                      quarkd_spinor *const *sources, quarkd_spinor *const *solutions, quarkd_error *err)
{
    MUST_NOT_BE_NULL(path && sources && solutions, err);
    columns c = {sources, solutions};
    TRY(prepare(&c, count, err));
    const quarkd_status status = propagator_file_write(path, &c.shape, &solutions[0]->label, bits, info, give, &c, err);
    quarkd_spinor_destroy(c.passage);
    return status;
}

static quarkd_status keep_shape(void *context, const propagator_shape *shape, quarkd_error *err)
{
    *(propagator_shape *)context = *shape;
    return QUARKD_OK;
}

quarkd_status quarkd_propagator_describe(const char *path, int dims[4], int *spins, int *count, quarkd_error *err)
{
    MUST_NOT_BE_NULL(path && dims && spins && count, err);
    propagator_shape shape;
    TRY(propagator_file_read(path, &(column_sink){&shape, keep_shape}, NULL, err));
    memcpy(dims, shape.dims, sizeof shape.dims);
    *spins = shape.spins;
    *count = shape.count;
    return QUARKD_OK;
}

static quarkd_status match_shape(void *context, const propagator_shape *s, quarkd_error *err)
{
    if (memcmp(s, &((columns *)context)->shape, sizeof *s) == 0)
        return QUARKD_OK;
    return fail(err, QUARKD_BAD_FILE,
                "it holds %d solutions of %d spins on %dx%dx%dx%d, which the spinors given do not match", s->count,
                s->spins, s->dims[0], s->dims[1], s->dims[2], s->dims[3]);
}

static double *room(void *context, int column)
{
    const columns *c = context;
    return quarkd_spinor_data(c->solutions[column]->kind == SPINOR_SHARED ? c->solutions[column] : c->passage);
}

static quarkd_status take(void *context, int column, quarkd_error *err)
{
    const columns *c = context;
    return c->solutions[column]->kind == SPINOR_SHARED ? QUARKD_OK
                                                       : quarkd_spinor_copy(c->solutions[column], c->passage, err);
}

quarkd_status quarkd_propagator_read(const char *path, int count, quarkd_spinor *const *solutions, quarkd_error *err)
{
    MUST_NOT_BE_NULL(path && solutions, err);
    columns c = {NULL, solutions};
    TRY(prepare(&c, count, err));
    spinor_label label;
    const quarkd_status status = propagator_file_read(path, &(column_sink){&c, match_shape, room, take}, &label, err);
    for (int i = 0; i < count && !status; i++)
        solutions[i]->label = label;
    quarkd_spinor_destroy(c.passage);
    return status;
}
