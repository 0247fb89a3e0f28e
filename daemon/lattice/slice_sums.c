#include "lattice/slice_sums.h"

#include "base/heap.h"

#include <string.h>

/* On a slice of few sites, a second launch would take longer than the host does to add up a few lanes. */
enum { MOST_LANES = 1024, FEW_SITES = 512, HOST_LANES = 64 };

quarkd_status slice_sums_create(slice_sums *s, device *d, const geometry *g, int rows, quarkd_error *err)
{
    static const char what[] = "the sums over time slices";
    const unsigned sites = g->half / (unsigned)g->extent[3];
    const size_t bytes = (size_t)rows * (size_t)g->extent[3] * sizeof(double);
    const unsigned most = sites <= FEW_SITES ? HOST_LANES : MOST_LANES;
    *s = (slice_sums){rows, sites < most ? sites : most};
    if (sites <= FEW_SITES)
        return pool_take(&d->pinned, bytes * s->lanes, what, &s->partials, err);
    TRY(pool_take(&d->memory, bytes * s->lanes, what, &s->partials, err));
    return pool_take(&d->pinned, bytes, what, &s->totals, err);
}

void slice_sums_destroy(slice_sums *s, device *d)
{
    pool_give(s->lanes <= HOST_LANES ? &d->pinned : &d->memory, &s->partials);
    pool_give(&d->pinned, &s->totals);
}

void slice_sums_fold(const slice_sums *s, launch_context *l)
{
    const slice_args args = {(double *)s->partials.data, (double *)s->totals.data, s->lanes, 1};
    if (s->lanes > HOST_LANES)
        launch_over_items(l, KERNEL_array_slice_sums, &args, (size_t)s->rows * (size_t)l->lattice->extent[3]);
}

double *slice_sums_collect(const slice_sums *s, const launch_context *l)
{
    double *all = NEW_ARRAY(double, (size_t)s->rows *(size_t)l->lattice->global[3]);
    const size_t count = (size_t)s->rows * (size_t)l->lattice->extent[3];
    double *folded = s->lanes <= HOST_LANES ? NEW_ARRAY(double, count) : NULL;
    for (size_t i = 0; folded && i < count; i++)
        for (size_t lane = 0; lane < s->lanes; lane++)
            folded[i] += ((const double *)s->partials.data)[i * s->lanes + lane];
    sum_over_ranks(l, folded ? folded : (const double *)s->totals.data, (size_t)s->rows, 1, 0, all);
    free(folded);
    return all;
}

void sum_over_ranks(const launch_context *l, const double *local, size_t rows, size_t width, int first_time,
                    double *all)
{
    const geometry *g = l->lattice;
    const size_t length = (size_t)g->global[3], shift = (size_t)(g->origin[3] + g->global[3] - first_time);
    memset(all, 0, rows * length * width * sizeof *all);
    for (size_t row = 0; row < rows; row++)
        for (size_t time = 0; time < (size_t)g->extent[3]; time++, local += width)
            memcpy(all + (row * length + (time + shift) % length) * width, local, width * sizeof *all);
    int sides[4];
    process_grid(g, sides);
    comms_sum(l->device->comms, sides, all, (int)(rows * length * width));
}
