/* Products of tall panels with small matrices, from tiles in registers; lattice/dense.h states each. The items are
 * whole warps. Neighbouring warps read the same pieces, which therefore come from memory once. */
#pragma once
#include "records.h"

enum { PIECE_NUMBERS = sizeof(chunk) / sizeof(cplx), DOWN = DENSE_DOWN(PRECISION) };

typedef struct {
    cplx c[PIECE_NUMBERS];
} piece;

INLINE piece piece_load(const void *column, size_t i)
{
    IN_DEVICE_MEMORY(column);
    const chunk c = ((const chunk *)column)[i];
    piece p;
    memcpy(&p, &c, sizeof p);
    return p;
}

INLINE void piece_store(void *column, size_t i, piece p)
{
    chunk c;
    memcpy(&c, &p, sizeof c);
    ((chunk *)column)[i] = c;
}

/* Beyond the last column, these functions give the last column, so that a tile's loads need no test. */
INLINE char *plain_column(const dense_args *a, int k)
{
    k = k < a->plain_count ? k : a->plain_count - 1;
    return a->plain ? a->plain + (size_t)k * a->plain_stride : a->list[k];
}

INLINE char *stored_column(const dense_args *a, int j)
{
    return a->stored + (size_t)(j < a->stored_count ? j : a->stored_count - 1) * a->stored_stride;
}

#if PRECISION == PRECISION_HALF

INLINE piece stored_load(const dense_args *a, const char *column, size_t i)
{
    IN_DEVICE_MEMORY(column);
    const half_chunk c = ((const half_chunk *)column)[i];
    const real scale = ((const float *)((const half_chunk *)column + a->pieces))[i / GROUP];
    const piece p = {{c_scale(scale, cell_value(c.w[0])), c_scale(scale, cell_value(c.w[1]))}};
    return p;
}

KERNEL(dense_pack, dense_args)
{
    const int k = (int)(at.item / a->length);
    const size_t i = at.item % a->length, first = i / GROUP * GROUP;
    float largest = 1e-36f;
    for (size_t other = first; other < first + GROUP && other < a->length; other++) {
        const piece p = piece_load(plain_column(a, k), other);
        for (int n = 0; n < PIECE_NUMBERS; n++)
            largest = larger_magnitude(larger_magnitude(largest, p.c[n].re), p.c[n].im);
    }
    const float scale = largest * (32768.0f / 32767.0f);
    const piece p = piece_load(plain_column(a, k), i);
    const half_chunk c = {{cell_of(1 / scale, p.c[0]), cell_of(1 / scale, p.c[1])}};
    half_chunk *to = (half_chunk *)stored_column(a, k);
    to[a->begin + i] = c;
    if (i == first)
        ((float *)(to + a->pieces))[(a->begin + i) / GROUP] = scale;
}

#else

INLINE piece stored_load(const dense_args *a, const char *column, size_t i)
{
    return piece_load(column, i);
}

KERNEL(dense_pack, dense_args)
{
    const int k = (int)(at.item / a->length);
    const size_t i = at.item % a->length;
    piece_store(stored_column(a, k), a->begin + i, piece_load(plain_column(a, k), i));
}

#endif

KERNEL(dense_unpack, dense_args)
{
    const int k = (int)(at.item / a->length);
    const size_t i = at.item % a->length;
    piece_store(plain_column(a, k), i, stored_load(a, stored_column(a, k), a->begin + i));
}

/* The roundings are written out, so that a column's result does not depend on the shape of its tile. */
INLINE cplx c_fused(cplx sum, cplx x, cplx y)
{
    return c_make(multiply_add(-x.im, y.im, multiply_add(x.re, y.re, sum.re)),
                  multiply_add(x.im, y.re, multiply_add(x.re, y.im, sum.im)));
}

/* Returns the first column of a tile, and leaves the rest of the warp's number. */
INLINE int next_tile(unsigned *warp, int columns, int side)
{
    const unsigned tiles = (unsigned)((columns + side - 1) / side), tile = *warp % tiles;
    *warp /= tiles;
    return (int)tile * side;
}

#define EACH_ACROSS(k) \
    UNROLL             \
    for (int k = 0; k < MAX_ACROSS && k < across; k++) /* NOLINT(bugprone-macro-parentheses) */

KERNEL(dense_overlaps, dense_args)
{
    const int across = OPTION(OPTION_ACROSS);
    const unsigned lane = (unsigned)(at.item % GROUP);
    unsigned run = (unsigned)(at.item / GROUP);
    const int left = next_tile(&run, a->plain_count, across), top = next_tile(&run, a->stored_count, DOWN);
    const size_t first = (size_t)run * a->run, end = first + a->run < a->pieces ? first + a->run : a->pieces;
    cplx sum[MAX_ACROSS][DOWN] = {};
    ROLLED
    for (size_t i = first + lane; i < end; i += GROUP) {
        piece v[DOWN];
        UNROLL
        for (int j = 0; j < DOWN; j++)
            v[j] = stored_load(a, stored_column(a, top + j), i);
        EACH_ACROSS(k)
        {
            const piece w = piece_load(plain_column(a, left + k), i);
            UNROLL
            for (int n = 0; n < PIECE_NUMBERS * DOWN; n++)
                sum[k][n % DOWN] = c_fused(sum[k][n % DOWN], c_conj(v[n % DOWN].c[n / DOWN]), w.c[n / DOWN]);
        }
    }
    EACH_ACROSS(k)
    {
        cplx *to = (cplx *)a->numbers + ((size_t)run * a->plain_count + left + k) * a->stored_count + top;
        UNROLL
        for (int j = 0; j < DOWN; j++) {
            if (left + k < a->plain_count && top + j < a->stored_count) {
                store_warp_sum(&to[j].re, sum[k][j].re, lane);
                store_warp_sum(&to[j].im, sum[k][j].im, lane);
            }
        }
    }
}

/* An item is one real number of the overlaps. */
KERNEL(dense_fold, dense_args)
{
    double total = 0;
    UNROLL_FOUR
    for (size_t run = 0; run < a->runs; run++)
        total += ((const real *)a->numbers)[run * f->items + at.item];
    a->totals[at.item] = total;
}

/* A thread takes two pieces, which share the loads of their coefficients. */
KERNEL(dense_combine, dense_args)
{
    const int across = OPTION(OPTION_ACROSS);
    unsigned pair = (unsigned)(at.item / GROUP);
    const int left = next_tile(&pair, a->plain_count, across);
    const size_t first = (size_t)pair * 2 * GROUP + at.item % GROUP, second = first + GROUP;
    const size_t row = (size_t)(a->plain_count + MAX_ACROSS - 1) / MAX_ACROSS * MAX_ACROSS;
    if (first >= a->length)
        return;
    const size_t places[2] = {a->begin + first, a->begin + (second < a->length ? second : first)};
    const char *column = a->stored;
    const cplx *weights = (const cplx *)a->numbers + left;
    piece sum[MAX_ACROSS][2] = {};
    UNROLL_FOUR
    for (int j = 0; j < a->stored_count; j++, column += a->stored_stride, weights += row) {
        const piece v[2] = {stored_load(a, column, places[0]), stored_load(a, column, places[1])};
        EACH_ACROSS(k)
        {
            const cplx weight = piece_load(weights, (size_t)(k / PIECE_NUMBERS)).c[k % PIECE_NUMBERS];
            UNROLL
            for (int n = 0; n < 2 * PIECE_NUMBERS; n++)
                sum[k][n % 2].c[n / 2] = c_fused(sum[k][n % 2].c[n / 2], v[n % 2].c[n / 2], weight);
        }
    }
    EACH_ACROSS(k)
    {
        if (left + k < a->plain_count)
            piece_store(plain_column(a, left + k), first, sum[k][0]);
        if (left + k < a->plain_count && second < a->length)
            piece_store(plain_column(a, left + k), second, sum[k][1]);
    }
}
