#include "measure/pion.h"

enum { LANES = 4096 };

quarkd_status measure_pion(device *d, const geometry *g, const spinor_array *spinors, int count, int source_time,
                           double *pion, quarkd_error *err)
{
    const size_t slices = (size_t)g->extent[3];
    bool staged = false;
    for (int i = 0; i < count; i++)
        staged |= spinors[i].place != ARRAY_ON_DEVICE;
    memory work = {0}, totals = {0};
    const size_t sums_bytes = slices * LANES * sizeof(double);
    quarkd_status status =
        pool_take(&d->memory, sums_bytes + (staged ? array_bytes(g) : 0), "a contraction", &work, err);
    if (!status)
        status = pool_take(&d->pinned, slices * sizeof(double), "a contraction", &totals, err);
    if (!status) {
        lane l = {.device = d, .stream = d->setup, .lattice = g};
        double *sums = (double *)work.data, *total = (double *)totals.data;
        for (int i = 0; i < count; i++) {
            const double *array = array_fetch(&l, &spinors[i], (double *)(work.data + sums_bytes));
            slice_args squares = {array, sums, array_bytes(g) / sizeof(double) / slices, LANES, true, i > 0};
            lane_run_items(&l, KERNEL_array_slice_sums, &squares, slices * LANES);
        }
        lane_run_items(&l, KERNEL_array_slice_sums, &(slice_args){sums, total, LANES, 1, false, false}, slices);
        d->backend->finish(d->backend, d->setup);
        for (size_t t = 0; t < slices; t++)
            pion[t] = total[(t + (size_t)source_time) % slices];
    }
    pool_give(&d->memory, &work);
    pool_give(&d->pinned, &totals);
    return status;
}
