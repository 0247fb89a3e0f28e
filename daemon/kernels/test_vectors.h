/* Keeps the vectors of multigrid's set-up, and makes a prolongator of them that is orthonormal on each block. */
#pragma once
#include "plain_vectors.h"

/* Gives a number in [-1, 1). */
INLINE real scrambled(word n)
{
    n = (n ^ n >> 16) * 0x85ebca6bu;
    n = (n ^ n >> 13) * 0xc2b2ae35u;
    return (real)(int)(n ^ n >> 16) * (real)0x1p-31;
}

/* Scales a vector to a mean square of 1, and adds noise of about the size of the rounding. The noise keeps vectors
 * independent on every block, even those of a free field. An item is a slot and a row. */
KERNEL(basis_store, column_args)
{
    const int number = take_digit(&at.item, f->width);
    const slot *own = f->slots + number;
    const size_t place = at.item * (size_t)a->vectors + (size_t)(a->first + number);
    const real norm2 = plain_vector(own, a->norm)->re, noise = (real)2e-4;
    const cplx x = c_scale(norm2 > 0 ? sqrtf(a->length / norm2) : 0, plain_vector(own, a->vector)[at.item]);
    a->basis[place] =
        pair_of(x.re + noise * scrambled((word)(2 * place)), x.im + noise * scrambled((word)(2 * place + 1)));
}

INLINE double *gram_element(const gram_args *a, size_t block, int row, int column)
{
    const size_t n = (size_t)a->by.vectors;
    return a->grams + 2 * ((block * n + (size_t)column) * n + (size_t)row);
}

/* Finds left^+ right on each block. The vectors of a tile are columns of `right`. */
KERNEL(block_gram, gram_args)
{
    const aggregation *by = &a->by;
    const worker w = take_worker(&at.item, by->vectors);
    const bool live = w.number < by->vectors;
    if (!has_work(w, live))
        return;
    const int first = TILE_ROWS * take_digit(&at.item, tiles_for(by->vectors, TILE_ROWS));
    const row_range rows = block_numbered(by, at.item, BOTH_PARITIES, 0).rows;
    const size_t start = rows.first * (size_t)by->vectors;
    const tile_matrix transposed = {a->left + start + first, by->vectors - first, rows.count, by->vectors};
    const tile_vector column = {0, live ? a->right + start + w.number : 0, by->vectors};
    tile sum = tile_zero();
    tile_add_product(&sum, w, transposed, column, true);
    EACH_OWN_PAIR (i) {
        if (!live || own_row(w, i) >= transposed.rows)
            continue;
        UNROLL
        for (int j = 0; j < 2; j++) {
            double *element = gram_element(a, at.item, first + own_row(w, i) + j, w.number);
            element[0] = own_pair(&sum, i, 1).c[j].re;
            element[1] = -own_pair(&sum, i, 1).c[j].im;
        }
    }
}

/* Replaces V^+ V by the triangle R for which it is R^+ R, with reciprocals on the diagonal. The diagonal is first
 * raised by the fraction `shift`, which lets columns that all but depend on each other through. An item is a block. */
KERNEL(block_cholesky, gram_args)
{
    for (int column = 0; column < a->by.vectors; column++) {
        for (int row = 0; row <= column; row++) {
            double *element = gram_element(a, at.item, row, column), re = element[0], im = element[1];
            for (int k = 0; k < row; k++) {
                const double *x = gram_element(a, at.item, k, row), *y = gram_element(a, at.item, k, column);
                re -= x[0] * y[0] + x[1] * y[1];
                im -= x[0] * y[1] - x[1] * y[0];
            }
            const double size = element[0], reciprocal = *gram_element(a, at.item, row, row);
            element[1] = row < column ? im * reciprocal : 0;
            element[0] = row < column ? re * reciprocal
                         : size > 0   ? 1 / sqrt(fmax(re + a->shift * size, 1e-6 * size))
                                      : 0;
        }
    }
}

/* P = right R^-1, whose columns are orthonormal. An item is a row of a block, of which there are at most `most_rows`.
 */
KERNEL(block_substitute, gram_args)
{
    const aggregation *by = &a->by;
    const int row = take_digit(&at.item, a->most_rows);
    const row_range rows = block_numbered(by, at.item, BOTH_PARITIES, 0).rows;
    const size_t start = (rows.first + (size_t)row) * (size_t)by->vectors;
    cplx found[MAX_BASIS_VECTORS];
    for (int column = 0; column < by->vectors && row < rows.count; column++) {
        cplx x = pair_value(a->right[start + (size_t)column]);
        for (int k = 0; k < column; k++)
            x = c_madd(x, found[k], c_rotate(c_from(gram_element(a, at.item, k, column)), 2));
        found[column] = c_scale((real)*gram_element(a, at.item, column, column), x);
        by->basis[start + (size_t)column] = pair_of(found[column].re, found[column].im);
    }
}

/* The grams hold P^+ V. This stores its products with the columns of `mixing` as coarse vectors. An item is a
 * component, a vector and a block. */
KERNEL(block_seeds, seed_args)
{
    const aggregation *by = &a->overlaps.by;
    const int row = take_digit(&at.item, by->vectors), column = take_digit(&at.item, by->vectors);
    cplx sum = c_make(0, 0);
    for (int k = 0; k < by->vectors; k++)
        sum = c_madd(sum, c_from(a->mixing + 2 * (column * by->vectors + k)),
                     c_from(gram_element(&a->overlaps, at.item, row, k)));
    const size_t length = 2 * box_sites(by->coarse) * (size_t)by->vectors;
    ((cplx *)a->seeds)[(size_t)column * length + block_numbered(by, at.item, BOTH_PARITIES, 0).coarse + (size_t)row] =
        sum;
}
