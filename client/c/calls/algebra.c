/* Algebra on lists of spinors. */
#include "calls/columns.h"

#include <string.h>

/* The daemon keeps idle buffers by their sizes, so there are few of those. */
static quarkd_status create_buffer(columns *c, size_t numbers, quarkd_spinor **buffer, quarkd_error *err)
{
    size_t bytes = 4096;
    while (bytes < 2 * numbers * sizeof(double))
        bytes *= 2;
    TRY(columns_choose_link(c, err));
    return buffer_create(c->link, bytes, buffer, err);
}

/* An output keeps the origin and the quark of the first input. Nothing is known any more of its momentum or noise. */
static quarkd_status queue(columns *c, Qd__Job *message, quarkd_job **job, quarkd_error *err)
{
    const spinor_label *first = &c->lists[IN][0]->label;
    const spinor_label label = {first->shown, .is_source = true, .is_solution = first->is_solution,
                                .open = first->open};
    TRY(job ? columns_submit(c, message, job, err) : columns_run(c, message, NULL, err));
    for (int i = 0; i < c->counts[OUT]; i++)
        c->lists[OUT][i]->label = label;
    return QUARKD_OK;
}

/* `operand` is in the message. The job keeps the buffer for as long as it needs it. */
static quarkd_status queue_with_numbers(columns *c, Qd__Job *message, Qd__Operand *operand, const double *numbers,
                                        size_t count, quarkd_job **job, quarkd_error *err)
{
    quarkd_spinor *buffer;
    TRY(create_buffer(c, count, &buffer, err));
    memcpy(quarkd_spinor_data(buffer), numbers, 2 * count * sizeof *numbers);
    operand->handle = buffer->field.handle;
    const quarkd_status status = queue(c, message, job, err);
    quarkd_spinor_destroy(buffer);
    return status;
}

static size_t count_rows(const columns *c, int list, bool open_spins)
{
    return (size_t)c->counts[list] * (size_t)(open_spins ? c->shapes[list].spins : 1);
}

/* Says whether each spinor is just kept on some time slices. All that is known of it then still holds. */
static bool only_picks_times(const quarkd_combination *how, const double *matrix, size_t count, int in_count,
                             int out_count)
{
    const size_t width = (size_t)in_count;
    bool picks = how->by_time && !how->open_spins && !how->conjugate && in_count == out_count;
    for (int mu = 0; mu < 4; mu++)
        picks &= !how->signs[mu] && (mu == 3 || !how->momentum[mu]);
    for (size_t n = 0; n < count && picks; n++)
        picks =
            matrix[2 * n + 1] == 0 && (matrix[2 * n] == 0 || (matrix[2 * n] == 1 && n % width == n / width % width));
    return picks;
}

quarkd_status quarkd_combine(const quarkd_combination *given, const double *matrix, int in_count,
                             quarkd_spinor *const *in, int out_count, quarkd_spinor *const *out, quarkd_job **job,
                             quarkd_error *err)
{
    MUST_NOT_BE_NULL(matrix && in && out, err);
    quarkd_combination how = QUARKD_COMBINATION_INIT;
    TRY(take_struct(&how, given, sizeof how, "quarkd_combination", err));
    columns c = {.lists = {[IN] = in, [OUT] = out}, {[IN] = in_count, [OUT] = out_count}};
    TRY(lists_check(&c, err));
    const size_t count = count_rows(&c, IN, how.open_spins) * count_rows(&c, OUT, how.open_spins) *
                         (size_t)(how.by_time ? c.model->field.dims[3] : 1);
    if (count > MAX_COEFFICIENTS)
        return fail(err, QUARKD_INVALID, "the combination has %zu coefficients, and may have %d", count,
                    MAX_COEFFICIENTS);
    Qd__Combine m = {PROTOBUF_C_MESSAGE_INIT(&qd__combine__descriptor),
                     &c.message,
                     INPUT(0),
                     how.by_time,
                     how.open_spins,
                     how.conjugate,
                     4,
                     how.origin,
                     3,
                     how.momentum,
                     4,
                     how.signs};
    TRY(queue_with_numbers(&c, &JOB(combine, COMBINE, &m), m.matrix, matrix, count, job, err));
    for (int i = 0, keeps = only_picks_times(&how, matrix, count, in_count, out_count); i < out_count && keeps; i++) {
        out[i]->label = in[i]->label;
        out[i]->label.is_source = true;
    }
    return QUARKD_OK;
}

quarkd_status quarkd_diquark(const double *tensor, bool conjugate, quarkd_spinor *const *first,
                             quarkd_spinor *const *second, quarkd_spinor *const *out, quarkd_job **job,
                             quarkd_error *err)
{
    MUST_NOT_BE_NULL(tensor && first && second && out, err);
    columns c = {NULL, MAX_COLUMNS, {first, second, out}};
    TRY(columns_check(&c, err));
    Qd__Diquark m = {PROTOBUF_C_MESSAGE_INIT(&qd__diquark__descriptor), &c.message, INPUT(0), conjugate};
    return queue_with_numbers(&c, &JOB(diquark, DIQUARK, &m), m.tensor, tensor, DIQUARK_WEIGHTS, job, err);
}

quarkd_status quarkd_apply_stencil(const quarkd_gauge *u, const quarkd_stencil *given, int count,
                                   quarkd_spinor *const *in, quarkd_spinor *const *out, quarkd_job **job,
                                   quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && given && in && out, err);
    quarkd_stencil how = QUARKD_STENCIL_INIT;
    TRY(take_struct(&how, given, sizeof how, "quarkd_stencil", err));
    if (how.steps < 1 || how.stride < 1)
        return fail(err, QUARKD_INVALID, "a stencil takes at least one step, with hops of 1 or 2 links");
    columns c = {u, count, {[IN] = in, [OUT] = out}};
    TRY(columns_check(&c, err));
    Qd__Stencil m = {PROTOBUF_C_MESSAGE_INIT(&qd__stencil__descriptor),
                     &c.message,
                     COUNT(how.weights),
                     how.weights,
                     4,
                     how.boundary,
                     (uint32_t)how.steps,
                     (uint32_t)how.stride};
    return queue(&c, &JOB(stencil, STENCIL, &m), job, err);
}

quarkd_status quarkd_inner_products(const quarkd_products *given, int first_count, quarkd_spinor *const *first,
                                    int second_count, quarkd_spinor *const *second, double *values, quarkd_error *err)
{
    quarkd_products how = QUARKD_PRODUCTS_INIT;
    TRY(take_struct(&how, given, sizeof how, "quarkd_products", err));
    MUST_NOT_BE_NULL(first && second && values && (how.momenta || !how.momentum_count), err);
    if (how.summed < 1 || how.momentum_count < 0 || how.momentum_count > MAX_ALGEBRA_MOMENTA)
        return fail(err, QUARKD_INVALID, "inner products sum at least one spinor, and take up to %d momenta",
                    MAX_ALGEBRA_MOMENTA);
    columns c = {.lists = {first, second}, {first_count, second_count}};
    TRY(lists_check(&c, err));
    const size_t summed = (size_t)how.summed, momenta = (size_t)how.momentum_count;
    const size_t count = count_rows(&c, IN, how.open_spins) / summed *
                         (count_rows(&c, OTHER, how.open_spins) / summed) * (size_t)c.model->field.dims[3] *
                         (momenta ? momenta : 1);
    if (count > MAX_OVERLAPS)
        return fail(err, QUARKD_INVALID,
                    "the inner products have %zu values, and one call gives %d; ask for fewer momenta", count,
                    MAX_OVERLAPS);
    quarkd_spinor *buffer;
    TRY(create_buffer(&c, count, &buffer, err));
    Qd__Overlaps m = {PROTOBUF_C_MESSAGE_INIT(&qd__overlaps__descriptor),
                      &c.message,
                      OUTPUT(buffer->field.handle),
                      how.open_spins,
                      (uint32_t)summed,
                      4,
                      how.origin,
                      3 * momenta,
                      (int *)how.momenta};
    const quarkd_status status = columns_run(&c, &JOB(overlaps, OVERLAPS, &m), NULL, err);
    if (!status)
        memcpy(values, quarkd_spinor_data(buffer), 2 * count * sizeof *values);
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_laplacian_vectors(const quarkd_gauge *u, int count, double tolerance, quarkd_spinor *const *out,
                                       double *values, double *residual, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && out && values, err);
    if (count < 1 || count > 4 * MAX_CONTRACTED)
        return fail(err, QUARKD_INVALID, "%d eigenvectors of the Laplacian are asked for; there may be 1 to %d", count,
                    4 * MAX_CONTRACTED);
    columns c = {u, .lists[OUT] = out, .counts[OUT] = (count + 3) / 4};
    TRY(lists_check(&c, err));
    Qd__LaplacianVectors m = {PROTOBUF_C_MESSAGE_INIT(&qd__laplacian_vectors__descriptor), &c.message, (uint32_t)count,
                              tolerance};
    job_reply *done;
    TRY(columns_run(&c, &JOB(laplacian_vectors, LAPLACIAN_VECTORS, &m), &done, err));
    const size_t all = (size_t)count * (size_t)u->field.dims[3];
    const bool whole = done->result->n_values == all + 1;
    if (whole)
        memcpy(values, done->result->values, all * sizeof *values);
    if (whole && residual)
        *residual = done->result->values[all];
    job_reply_free(done);
    for (int i = 0; i < c.counts[OUT]; i++)
        out[i]->label = BLANK_LABEL;
    return whole ? QUARKD_OK : fail(err, QUARKD_INVALID, "the daemon has given another number of eigenvalues");
}
