/* Inverts the coarse operator's dense matrices by Gauss-Jordan elimination, in floats. A leading part of such a matrix
 * is the operator on part of the lattice, which is further from singular than the whole, so no pivoting is needed. */
#pragma once
#include "tiles.h"

/* Copies the matrices for each flavour, and adds the mass term. An item is a row, a column and a matrix. */
KERNEL(matrices_load, elimination_args)
{
    cplx *out = (cplx *)a->out + at.item;
    const int n = 2 * a->vectors, size = a->size / a->flavours;
    int place[2], flavour[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        const int index = take_digit(&at.item, a->size);
        flavour[i] = index / n % a->flavours;
        place[i] = index / n / a->flavours * n + index % n;
    }
    const half_pair *m = a->pairs + at.item * (size_t)a->stride * (size_t)size * (size_t)size;
    const bool diagonal = place[0] == place[1], negative = place[0] / a->vectors % 2 != flavour[0];
    if (flavour[0] != flavour[1])
        *out = c_make(diagonal ? -a->mass.epsilon : 0, 0);
    else
        *out = c_axpy(pair_value(m[place[1] * size + place[0]]), diagonal,
                      c_make(a->mass.shift, negative ? -a->mass.mu : a->mass.mu));
}

KERNEL(matrices_store, elimination_args)
{
    const cplx x = ((const cplx *)a->in)[at.item];
    a->pairs[at.item] = pair_of(x.re, x.im);
}

/* A warp of items takes one column of a matrix. On the host, its first item takes all the rows. */
KERNEL(matrices_eliminate, elimination_args)
{
    const int n = a->size, k = a->pivot, lane = take_digit(&at.item, TILE_ITEMS), column = take_digit(&at.item, n);
    if (lane >= WARP_THREADS)
        return;
    const size_t start = at.item * (size_t)n * (size_t)n;
    const cplx *pivots = (const cplx *)a->in + start + k * n, *in = (const cplx *)a->in + start + column * n;
    cplx *out = (cplx *)a->out + start + column * n;
    const real kept = column != k;
    const cplx scaled = c_mul(c_inverse(pivots[k]), column == k ? c_make(1, 0) : in[k]);
    VECTORISED()
    for (int row = lane; row < n; row += WARP_THREADS) {
        out[row].re = kept * in[row].re - (pivots[row].re * scaled.re - pivots[row].im * scaled.im);
        out[row].im = kept * in[row].im - (pivots[row].re * scaled.im + pivots[row].im * scaled.re);
    }
    if (lane == k % WARP_THREADS)
        out[k] = scaled;
}
