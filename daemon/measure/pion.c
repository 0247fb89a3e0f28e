#include "measure/pion.h"

#include "lattice/slice_sums.h"

enum { LANES = 4096 };

quarkd_status measure_pion(device *d, const geometry *g, const field_array *spinors, int count, int source_time,
                           double *pion, quarkd_error *err)
{
    const size_t slices = (size_t)g->extent[3], bytes = array_bytes(g, spinors);
    const size_t length = local_sites(g) / slices * spinors->site_bytes / sizeof(double);
    bool staged = false;
    for (int i = 0; i < count; i++)
        staged |= spinors[i].place != ARRAY_ON_DEVICE;
    memory work = {0}, totals = {0};
    const size_t sums_bytes = slices * LANES * sizeof(double);
    quarkd_status status = pool_take(&d->memory, sums_bytes + (staged ? bytes : 0), "a contraction", &work, err);
    if (!status)
        status = pool_take(&d->pinned, slices * sizeof(double), "a contraction", &totals, err);
    if (!status) {
        launch_context l = {.device = d, .stream = d->setup, .lattice = g};
        double *sums = (double *)work.data, *total = (double *)totals.data;
        for (int i = 0; i < count; i++) {
            const double *array = array_fetch(&l, &spinors[i], (double *)(work.data + sums_bytes));
            slice_args squares = {array, sums, length, LANES, true, i > 0};
            for (int n = 0; n < spinors->slices; n++, squares.in += slices * length, squares.accumulate = true)
                launch_over_items(&l, KERNEL_array_slice_sums, &squares, slices * LANES);
        }
        launch_over_items(&l, KERNEL_array_slice_sums, &(slice_args){sums, total, LANES, 1, false, false}, slices);
        d->backend->finish(d->backend, d->setup);
        sum_over_ranks(&l, total, 1, 1, source_time, pion);
    }
    pool_give(&d->memory, &work);
    pool_give(&d->pinned, &totals);
    return status;
}
