#include "hadrons/scratch.h"

#include <stdlib.h>
#include <string.h>

quarkd_status scratch_take_lists(scratch *s, int lists, int count, const quarkd_spinor *model, int spins,
                                 quarkd_error *err)
{
    quarkd_action shape = QUARKD_ACTION_INIT;
    shape.kind = spins == 1 ? QUARKD_STAGGERED : QUARKD_WILSON;
    for (int n = 0; n < lists; n++)
        TRY(quarkd_spinors_resident_for(model->field.object.session, model->field.dims, &shape, count, s->lists[n],
                                        err));
    return QUARKD_OK;
}

quarkd_status scratch_take_numbers(scratch *s, size_t count, quarkd_error *err)
{
    s->numbers = calloc(count, sizeof *s->numbers);
    return s->numbers ? QUARKD_OK : fail(err, QUARKD_NO_MEMORY, "the client has no memory for %zu numbers", count);
}

quarkd_status scratch_end(scratch *s, quarkd_status status)
{
    for (int n = 0; n < SCRATCH_LISTS * SCRATCH_LENGTH; n++)
        quarkd_spinor_destroy(s->lists[n / SCRATCH_LENGTH][n % SCRATCH_LENGTH]);
    free(s->numbers);
    return status;
}

quarkd_status check_quarks(quarkd_spinor *const *quarks, int count, int most, int spins, quarkd_error *err)
{
    MUST_NOT_BE_NULL(quarks, err);
    if (count < 1 || count > most)
        return fail(err, QUARKD_INVALID, "the call takes 1 to %d spinors, not %d", most, count);
    for (int i = 0; i < count; i++)
        if (!quarks[i] || quarks[i]->shape.spins != spins || quarks[i]->shape.slices != 1)
            return fail(err, QUARKD_INVALID, "the call takes shared or resident spinors with %s and one slice",
                        spins == 1 ? "no spins, as staggered quarks have," : "four spins");
    return QUARKD_OK;
}

quarkd_status products_of(const quarkd_contraction *given, quarkd_products *p, bool *periodic, quarkd_error *err)
{
    quarkd_contraction how = QUARKD_CONTRACTION_INIT;
    TRY(take_struct(&how, given, sizeof how, "quarkd_contraction", err));
    MUST_NOT_BE_NULL(how.momenta || !how.momentum_count, err);
    if (how.momentum_count < 0 || how.momentum_count > MAX_ALGEBRA_MOMENTA)
        return fail(err, QUARKD_INVALID, "there are %d momenta, and the call takes up to %d", how.momentum_count,
                    MAX_ALGEBRA_MOMENTA);
    static const int at_rest[3] = {0};
    *p = (quarkd_products){sizeof *p,
                           true,
                           1,
                           {0},
                           how.momentum_count ? how.momentum_count : 1,
                           how.momentum_count ? how.momenta : at_rest};
    memcpy(p->origin, how.origin, sizeof p->origin);
    *periodic = how.periodic;
    return QUARKD_OK;
}

quarkd_status add_columns(const quarkd_combination *how, int count, double complex x, quarkd_spinor *const *a,
                          double complex y, quarkd_spinor *const *b, quarkd_spinor *const *out, quarkd_error *err)
{
    const int width = b ? 2 * count : count;
    quarkd_spinor *in[2 * MAX_COLUMNS];
    double complex matrix[2 * MAX_COLUMNS * MAX_COLUMNS] = {0};
    for (int j = 0; j < width; j++) {
        in[j] = j < count ? a[j] : b[j - count];
        matrix[j % count * width + j] = j < count ? x : y;
    }
    return quarkd_combine(how, (double *)matrix, width, in, count, out, NULL, err);
}

quarkd_status hop_columns(const quarkd_gauge *u, const int boundary[4], int direction, double forward, double backward,
                          int count, quarkd_spinor *const *in, quarkd_spinor *const *out, quarkd_error *err)
{
    quarkd_stencil how = QUARKD_STENCIL_INIT;
    how.weights[2 + 4 * direction] = forward;
    how.weights[4 + 4 * direction] = backward;
    memcpy(how.boundary, boundary, sizeof how.boundary);
    how.boundary[3] = boundary[3] == QUARKD_OPEN ? 1 : boundary[3];
    return quarkd_apply_stencil(u, &how, count, in, out, NULL, err);
}
