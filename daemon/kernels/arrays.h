/* Kernels on plain arrays. */
#pragma once
#include "prelude.h"

/* An item is a double. */
KERNEL(array_point, array_args)
{
    a->array[at.item] = at.item == a->position;
}

/* An item is a chunk of the packed rows. */
KERNEL(array_box, box_args)
{
    const unsigned row_chunks = (unsigned)a->extent[0] * a->site_chunks;
    unsigned long long row = a->first_row + at.item / row_chunks, number = 0, stride = (unsigned)f->lattice.extent[0];
    UNROLL
    for (int mu = 1; mu < 4; mu++) {
        number += stride * ((unsigned)a->origin[mu] + row % (unsigned)a->extent[mu]);
        row /= (unsigned)a->extent[mu];
        stride *= (unsigned)f->lattice.extent[mu];
    }
    chunk *inside =
        (chunk *)a->array + (number + stride * row + (unsigned)a->origin[0]) * a->site_chunks + at.item % row_chunks;
    chunk *outside = (chunk *)a->packed + at.item;
    *(a->into_array ? inside : outside) = *(a->into_array ? outside : inside);
}

/* The yardstick for memory bandwidth. An item is a chunk. */
KERNEL(array_copy, array_args)
{
    ((chunk *)a->array)[at.item] = ((const chunk *)a->from)[at.item];
}

/* Fills memory with bits that are ordinary numbers in every precision. An item is a word. */
KERNEL(array_noise, array_args)
{
    word bits = (word)at.item * 0x9e3779b1u;
    bits = (bits ^ bits >> 15) * 0x85ebca6bu;
    ((word *)a->array)[at.item] = 0x3e000000 | ((bits ^ bits >> 13) & 0x81ffffff);
}

/* Compares two vectors whose numbers are of order one. An item is 8 bytes. In half precision a scale is compared like
 * two numbers. */
KERNEL(array_compare, compare_args)
{
    union {
        double wide;
        float single[2];
        unsigned short half[4];
    } x = {((const double *)a->first)[at.item]}, y = {((const double *)a->second)[at.item]};
    bool close = a->precision != PRECISION_DOUBLE || fabs(x.wide - y.wide) <= 1e-11 * (1 + fabs(x.wide));
    for (int i = 0; i < 2 && a->precision == PRECISION_SINGLE; i++)
        close &= fabsf(x.single[i] - y.single[i]) <= 1e-4f * (1 + fabsf(x.single[i]));
    for (int i = 0; i < 4 && a->precision == PRECISION_HALF; i++)
        close &= (unsigned short)(x.half[i] - y.half[i] + 64) <= 128;
    if (!close)
        *a->differ = 1;
}

/* Sums each slice into `lanes` numbers, in a fixed order. An item is one lane of one slice. */
KERNEL(array_slice_sums, slice_args)
{
    const double *slice = a->in + at.item / a->lanes * a->length;
    double sum = a->accumulate ? a->out[at.item] : 0;
    UNROLL_FOUR
    for (unsigned long long i = at.item % a->lanes; i < a->length; i += a->lanes)
        sum += a->magnitudes ? fabs(slice[i]) : slice[i];
    a->out[at.item] = sum;
}
