/* The part of arguments.h for dense products of many vectors.
 *
 * These kernels see a vector as a flat column of 16-byte pieces, in which the padding is zero. A stored column in half
 * precision has the numbers of one in single as 16-bit fractions, and then one scale for each GROUP of pieces. */
#pragma once
#include "abi.h"

#define KERNELS_OF_PANELS(X)                             \
    X(dense_overlaps, "dense.h", OVER_ITEMS, dense_args) \
    X(dense_fold, "dense.h", OVER_ITEMS, dense_args)     \
    X(dense_combine, "dense.h", OVER_ITEMS, dense_args)  \
    X(dense_pack, "dense.h", OVER_ITEMS, dense_args)     \
    X(dense_unpack, "dense.h", OVER_ITEMS, dense_args)

enum { OPTION_ACROSS }; /* the plain columns that a thread takes */
enum { MAX_ACROSS = 8 };

/* The stored columns that a thread of dense_overlaps takes. */
#define DENSE_DOWN(precision) ((precision) == PRECISION_DOUBLE ? 4 : 8)

typedef struct {
    /* Columns in the kernel's precision, of which the pieces from `begin` on count. */
    char *stored;
    unsigned long long stored_stride, pieces, begin, length;
    /* The columns in the precision of the arithmetic, which start at that piece. They are in `list` if `plain` is
     * NULL. */
    char *plain, *list[MAX_WIDTH];
    unsigned long long plain_stride;
    int stored_count, plain_count;
    unsigned run, runs; /* a warp sums over a run of pieces */
    void *numbers;      /* the sums [run][plain][stored], or the coefficients [stored][plain, up to whole MAX_ACROSS] */
    double *totals;
} dense_args;
