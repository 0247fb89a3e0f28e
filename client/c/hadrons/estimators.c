/* Probing vectors, and the perambulators of distillation. */
#include "hadrons/scratch.h"

#include <string.h>

/* Each bit of the number doubles the colours: by the parity of one bit of the coordinates, and then by three of those
 * bits themselves. */
quarkd_status quarkd_probing_masks(int number, int masks[4], quarkd_error *err)
{
    MUST_NOT_BE_NULL(masks, err);
    if (number < 0 || number >= QUARKD_MOST_PROBES)
        return fail(err, QUARKD_INVALID, "the probing vector is number %d; there are 0 to %d", number,
                    QUARKD_MOST_PROBES - 1);
    for (int mu = 0; mu < 4; mu++) {
        masks[mu] = 0;
        for (int level = 0, digits = number; digits; level++, digits /= 16)
            masks[mu] |= ((digits ^ (mu < 3 ? digits >> (mu + 1) : 0)) & 1) << level;
    }
    return QUARKD_OK;
}

/* A batch has the solves for the four vectors in one spinor, by vector and then by spin. Two batches take turns, so
 * that the daemon has solves while this process takes the products of the last. */
typedef struct {
    const quarkd_gauge *gauge;
    const quarkd_action *action;
    const quarkd_options *options;
    quarkd_spinor *const *vectors;
    int count, time, spins, times;
    quarkd_result totals;
    scratch scratch; /* the sources and the solutions of each batch */
    quarkd_job *jobs[2][SCRATCH_LENGTH];
} perambulator;

static int count_solves(const perambulator *p, int batch)
{
    return (p->count - 4 * batch < 4 ? p->count - 4 * batch : 4) * p->spins;
}

static quarkd_status start_batch(perambulator *p, int batch, quarkd_error *err)
{
    const int solves = count_solves(p, batch), rows = solves * p->spins;
    quarkd_spinor *const *sources = p->scratch.lists[batch % 2];
    double complex *matrix = memset(p->scratch.numbers, 0, (size_t)p->times * (size_t)rows * 4 * sizeof *matrix);
    for (int n = 0; n < solves; n++)
        matrix[(p->time * rows + n * p->spins + n % p->spins) * 4 + n / p->spins] = 1;
    const quarkd_combination how = {sizeof how, .by_time = true, .open_spins = true};
    TRY(quarkd_combine(&how, (double *)matrix, 1, p->vectors + batch, solves, sources, NULL, err));
    return quarkd_solve_submit_all(p->gauge, p->action, p->options, solves, sources, p->scratch.lists[2 + batch % 2],
                                   p->jobs[batch % 2], err);
}

static quarkd_status finish_batch(perambulator *p, int batch, double complex *values, quarkd_error *err)
{
    const int solves = count_solves(p, batch);
    for (quarkd_job **job = p->jobs[batch % 2]; job < p->jobs[batch % 2] + solves; job++) {
        quarkd_result r = QUARKD_RESULT_INIT;
        TRY(quarkd_job_wait(*job, QUARKD_FOREVER, &r, err));
        quarkd_job_destroy(*job);
        *job = NULL;
        p->totals.iterations += r.iterations;
        p->totals.residual = fmax(p->totals.residual, r.residual);
    }
    const quarkd_products how = {sizeof how, true, 1};
    TRY(quarkd_inner_products(&how, (p->count + 3) / 4, p->vectors, solves, p->scratch.lists[2 + batch % 2],
                              (double *)p->scratch.numbers, err));
    const size_t count = (size_t)p->count, spins = (size_t)p->spins, times = (size_t)p->times,
                 width = (size_t)solves * spins;
    for (size_t n = 0; n < count * width * times; n++) {
        const size_t t = n % times, column = n / times % width, vector = n / times / width, solve = column / spins;
        const size_t row = (t * spins + column % spins) * count + vector;
        values[(row * spins + solve % spins) * count + 4 * (size_t)batch + solve / spins] = p->scratch.numbers[n];
    }
    return QUARKD_OK;
}

static quarkd_status solve_batches(perambulator *p, double complex *values, quarkd_error *err)
{
    const int batches = (p->count + 3) / 4;
    TRY(scratch_take_lists(&p->scratch, SCRATCH_LISTS, count_solves(p, 0), p->vectors[0], p->spins, err));
    TRY(scratch_take_numbers(&p->scratch, 4 * (size_t)batches * 4 * SCRATCH_LENGTH * (size_t)p->times, err));
    TRY(start_batch(p, 0, err));
    for (int batch = 0; batch < batches; batch++) {
        if (batch + 1 < batches)
            TRY(start_batch(p, batch + 1, err));
        TRY(finish_batch(p, batch, values, err));
    }
    return QUARKD_OK;
}

quarkd_status quarkd_perambulator(const quarkd_gauge *u, const quarkd_action *a, const quarkd_options *options,
                                  int count, quarkd_spinor *const *vectors, int time, double *values,
                                  quarkd_result *totals, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && a && values, err);
    TRY(quarkd_action_check(a, err));
    if (totals)
        TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, totals, sizeof *totals, "quarkd_result", err));
    if (count < 1 || count > 4 * MAX_CONTRACTED || a->doublet)
        return fail(err, QUARKD_INVALID, "a perambulator is of one flavour, and has 1 to %d vectors",
                    4 * MAX_CONTRACTED);
    TRY(check_quarks(vectors, (count + 3) / 4, MAX_CONTRACTED, 4, err));
    perambulator p = {
        u, a, options, vectors, count, time, quarkd_action_spins(a), vectors[0]->field.dims[3], QUARKD_RESULT_INIT};
    if (time < 0 || time >= p.times)
        return fail(err, QUARKD_INVALID, "the time slice is %d; the lattice has 0 to %d", time, p.times - 1);
    const quarkd_status status = solve_batches(&p, (double complex *)values, err);
    for (int n = 0; n < 2 * SCRATCH_LENGTH; n++)
        quarkd_job_destroy(p.jobs[n % 2][n / 2]);
    if (totals)
        *totals = p.totals;
    return scratch_end(&p.scratch, status);
}
