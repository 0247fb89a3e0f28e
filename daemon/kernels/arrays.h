/* Kernels on plain arrays of doubles. */
#pragma once
#include "prelude.h"

/* An item is a double. */
KERNEL(array_point, array_args)
{
    a->array[at.item] = at.item == a->position;
}

/* The yardstick for memory bandwidth. An item is a chunk. */
KERNEL(array_copy, array_args)
{
    ((chunk *)a->array)[at.item] = ((const chunk *)a->from)[at.item];
}

/* Sums each slice into `lanes` numbers, in a fixed order. An item is one lane of one slice. */
KERNEL(array_slice_sums, slice_args)
{
    const double *slice = a->in + at.item / a->lanes * a->length;
    double sum = a->accumulate ? a->out[at.item] : 0;
    for (unsigned long long i = at.item % a->lanes; i < a->length; i += a->lanes)
        sum += a->square ? slice[i] * slice[i] : slice[i];
    a->out[at.item] = sum;
}
