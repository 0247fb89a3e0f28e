#include "lattice/dense.h"

#include <complex.h>
#include <string.h>

/* These give enough warps to fill a GPU, and few enough that their sums are small beside the panel. */
enum { LEAST_RUN = 1024, MOST_RUNS = 384 };

static size_t tiles(size_t count, size_t side)
{
    return (count + side - 1) / side;
}

panel panel_of(const geometry *g, int parity, int precision, char *data)
{
    const size_t plain = vector_bytes(g, parity, accumulator_precision(precision)), pieces = plain / 16;
    const size_t packed = aligned(8 * pieces + sizeof(float) * tiles(pieces, GROUP));
    return (panel){data, precision == PRECISION_HALF ? packed : plain, pieces, precision};
}

static size_t run_length(panel v)
{
    const size_t even = whole_groups(tiles(v.pieces, MOST_RUNS));
    return even > LEAST_RUN ? even : LEAST_RUN;
}

static size_t number_bytes(panel v)
{
    return v.precision == PRECISION_DOUBLE ? sizeof(double[2]) : sizeof(float[2]);
}

static size_t row_length(int outputs)
{
    return tiles((size_t)outputs, MAX_ACROSS) * MAX_ACROSS;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

quarkd_status dense_room_create(dense_room *r, device *d, panel v, int count, int width, int outputs, quarkd_error *err)
{
    const size_t overlaps = (size_t)count * (size_t)width, weights = (size_t)count * row_length(outputs);
    const size_t sums = tiles(v.pieces, run_length(v)) * overlaps;
    TRY(pool_take(&d->memory, larger(sums, weights) * number_bytes(v), "a dense product", &r->numbers, err));
    return pool_take(&d->pinned, larger(overlaps * sizeof(scalar), weights * number_bytes(v)), "a dense product",
                     &r->pinned, err);
}

void dense_room_destroy(dense_room *r, device *d)
{
    pool_give(&d->memory, &r->numbers);
    pool_give(&d->pinned, &r->pinned);
}

static dense_args describe(panel v, int count, plain_columns w, size_t begin, size_t length)
{
    dense_args a = {v.data, v.stride, v.pieces, begin, length, w.panel.data, .plain_stride = w.panel.stride,
                    count,  w.count};
    if (w.list)
        memcpy(a.list, w.list, (size_t)w.count * sizeof *w.list);
    return a;
}

static void run(launch_context *l, kernel_id kernel, panel v, const dense_args *a, int across, size_t items)
{
    launch k = launch_of(l, kernel, v.precision, a);
    launch_option(&k, OPTION_ACROSS, across);
    k.frame.items = items;
    launch_queue(l, &k);
}

static int choose_across(int width)
{
    return width == 1 ? 1 : width <= 4 ? 4 : MAX_ACROSS;
}

void dense_overlaps(launch_context *l, const dense_room *r, panel v, int count, plain_columns w)
{
    const int across = choose_across(w.count);
    dense_args a = describe(v, count, w, 0, v.pieces);
    a.run = (unsigned)run_length(v);
    a.runs = (unsigned)tiles(v.pieces, a.run);
    a.numbers = r->numbers.data;
    a.totals = (double *)r->pinned.data;
    const size_t warps = tiles((size_t)w.count, (size_t)across) * tiles((size_t)count, DENSE_DOWN(v.precision));
    run(l, KERNEL_dense_overlaps, v, &a, across, warps * a.runs * GROUP);
    run(l, KERNEL_dense_fold, v, &a, 0, 2 * (size_t)count * (size_t)w.count);
}

scalar *dense_totals(const launch_context *l, const dense_room *r, int count, int width)
{
    int sides[4];
    process_grid(l->lattice, sides);
    comms_sum(l->device->comms, sides, (double *)r->pinned.data, 2 * count * width);
    return (scalar *)r->pinned.data;
}

void dense_set(const dense_room *r, panel v, const scalar *c, int rows, int count, int outputs)
{
    const size_t row = row_length(outputs);
    for (size_t j = 0; j < (size_t)count; j++) {
        for (size_t k = 0; k < row; k++) {
            const scalar weight = k < (size_t)outputs ? c[k * (size_t)rows + j] : 0;
            if (v.precision == PRECISION_DOUBLE)
                ((scalar *)r->pinned.data)[j * row + k] = weight;
            else
                ((float complex *)r->pinned.data)[j * row + k] = (float complex)weight;
        }
    }
}

void dense_send(launch_context *l, const dense_room *r, panel v, int count, int outputs)
{
    backend *b = l->device->backend;
    b->copy(b, l->stream, r->numbers.data, r->pinned.data, (size_t)count * row_length(outputs) * number_bytes(v));
}

void dense_combine(launch_context *l, const dense_room *r, panel v, int count, plain_columns w, size_t begin,
                   size_t length)
{
    const int across = choose_across(w.count);
    dense_args a = describe(v, count, w, begin, length);
    a.numbers = r->numbers.data;
    run(l, KERNEL_dense_combine, v, &a, across,
        tiles((size_t)w.count, (size_t)across) * tiles(length, (size_t)2 * GROUP) * GROUP);
}

void dense_pack(launch_context *l, panel v, plain_columns w, size_t begin, size_t length)
{
    const dense_args a = describe(v, w.count, w, begin, length);
    run(l, KERNEL_dense_pack, v, &a, 0, (size_t)w.count * length);
}

void dense_unpack(launch_context *l, panel v, plain_columns w)
{
    const dense_args a = describe(v, w.count, w, 0, v.pieces);
    run(l, KERNEL_dense_unpack, v, &a, 0, (size_t)w.count * v.pieces);
}
