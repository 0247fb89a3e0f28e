#include "lattice/algebra.h"

#include <math.h>

typedef struct {
    int vector, precision;
    bool updated; /* both read and written */
} operand;

#define UPDATED true

static launch describe(launch_context *l, kernel_id kernel, int precision, const void *args, const operand *operands,
                       int count)
{
    launch k = launch_of(l, kernel, precision, args);
    for (int i = 0; i < count; i++) {
        launch_operand(&k, i, operands[i].vector, operands[i].precision);
        k.slot_bytes += (1 + operands[i].updated) * (double)k.operand_bytes[i];
    }
    return k;
}

#define DESCRIBE(l, kernel, precision, args, ...) \
    describe(l, KERNEL_##kernel, precision, args, (operand[]){__VA_ARGS__}, COUNT(((operand[]){__VA_ARGS__})))

void vector_narrow(launch_context *l, int precision, int out, int wide)
{
    launch k = DESCRIBE(l, vector_narrow, precision, NULL, {out, precision}, {wide, PRECISION_DOUBLE});
    launch_queue(l, &k);
}

void vector_widen(launch_context *l, int precision, int wide, int in)
{
    launch k = DESCRIBE(l, vector_widen, precision, NULL, {wide, PRECISION_DOUBLE}, {in, precision});
    launch_queue(l, &k);
}

void vector_random(launch_context *l, int precision, int out, uint64_t seed)
{
    random_args args = {seed};
    launch k = DESCRIBE(l, vector_random, precision, &args, {out, precision});
    launch_queue(l, &k);
}

void vector_clear(launch_context *l, int wide)
{
    const clear_args args = {vector_bytes(l->lattice, l->parity, PRECISION_DOUBLE) / 16, wide};
    launch_over_items(l, KERNEL_vector_clear, &args, (size_t)l->width * args.chunks);
}

void solution_flush(launch_context *l, int precision, int y, int x)
{
    launch k = DESCRIBE(l, solution_flush, precision, NULL, {y, PRECISION_DOUBLE, UPDATED},
                        {x, accumulator_precision(precision)});
    launch_queue(l, &k);
}

void residual_replace(launch_context *l, int precision, int r, int p, int wide, int x, bool shadow)
{
    launch k = DESCRIBE(l, residual_replace, precision, NULL, {r, precision}, {p, precision}, {wide, PRECISION_DOUBLE},
                        {x, accumulator_precision(precision), UPDATED});
    launch_option(&k, OPTION_SHADOW, shadow);
    k.frame.sums = 4;
    launch_queue(l, &k);
}

void cg_step(launch_context *l, int precision, int x, int p, int r)
{
    launch k = DESCRIBE(l, cg_step, precision, NULL, {x, accumulator_precision(precision), UPDATED},
                        {p, precision, UPDATED}, {r, precision});
    launch_queue(l, &k);
}

void shifts_step(launch_context *l, int precision, int p, int r)
{
    launch k = DESCRIBE(l, shifts_step, precision, NULL, {p, precision}, {r, precision});
    k.model = NULL;   /* a trial would write to the model's shifts */
    k.slot_bytes = 0; /* it depends on the shifts that are left */
    launch_queue(l, &k);
}

void window_keep(launch_context *l, int precision, int window, int r)
{
    launch k = DESCRIBE(l, window_keep, precision, NULL, {window, precision}, {r, precision});
    k.model = NULL; /* a trial has room for one vector */
    launch_queue(l, &k);
}

void bicgstab_half_step(launch_context *l, int precision, int r, int v)
{
    launch k = DESCRIBE(l, bicgstab_half_step, precision, NULL, {r, precision, UPDATED}, {v, precision});
    launch_queue(l, &k);
}

void bicgstab_step(launch_context *l, int precision, int x, int p, int r, int v, int t)
{
    launch k = DESCRIBE(l, bicgstab_step, precision, NULL, {x, accumulator_precision(precision), UPDATED},
                        {p, precision, UPDATED}, {r, precision, UPDATED}, {v, precision}, {t, precision});
    launch_queue(l, &k);
}

void array_choose_scale(launch_context *l, const double *array, array_view view)
{
    array_args args = {.from = array, .view = view};
    launch k = launch_of(l, KERNEL_spinor_magnitude, PRECISION_DOUBLE, &args);
    k.frame.sums = 1;
    launch_queue(l, &k);
    launch_reduction(l, KERNEL_scale_choose, NULL);
}

quarkd_status check_magnitude(double sum, const char *what, quarkd_error *err)
{
    if (!isfinite(sum))
        return fail(err, QUARKD_NOT_FINITE, "the %s holds a NaN or an infinity", what);
    if (sum != 0 && (sum < 1e-280 || sum > 1e280))
        return fail(err, QUARKD_INVALID, "the %s's magnitudes sum to %g; rescale it to between 1e-280 and 1e280", what,
                    sum);
    return QUARKD_OK;
}

void vector_import(launch_context *l, int wide, const double *array, array_view view, double factor)
{
    array_args args = {.from = array, .view = view, .factor = factor};
    launch k = DESCRIBE(l, spinor_import, PRECISION_DOUBLE, &args, {wide, PRECISION_DOUBLE});
    k.frame.sums = 1;
    k.slot_bytes *= 2;
    launch_queue(l, &k);
}

void vector_export(launch_context *l, double *array, int wide, array_view view, double factor)
{
    array_args args = {.array = array, .parity = l->parity, .view = view, .factor = factor};
    launch k = DESCRIBE(l, spinor_export, PRECISION_DOUBLE, &args, {wide, PRECISION_DOUBLE});
    k.frame.parity = BOTH_PARITIES;
    k.slot_bytes += (double)vector_bytes(l->lattice, BOTH_PARITIES, PRECISION_DOUBLE);
    launch_queue(l, &k);
}
