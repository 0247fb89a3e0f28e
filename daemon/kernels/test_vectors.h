/* Keeps the vectors of multigrid's set-up, and makes a prolongator of them that is orthonormal on each block. */
#pragma once
#include "plain_vectors.h"
#include "teams.h"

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
    const worker w = take_worker(&at.item, by->vectors, 1);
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

INLINE cplx *root_element(const gram_args *a, size_t block, int row, int column)
{
    const size_t n = (size_t)a->by.vectors;
    return (cplx *)a->roots + (block * n + (size_t)row) * n + (size_t)column;
}

/* Finds the triangle R for which V^+ V is R^+ R. The roots get reciprocals on the diagonal, and -R above it. The
 * diagonal is first raised by the fraction `shift`, which lets columns that all but depend on each other through. A
 * team takes a block, and finds R row by row in the place of V^+ V. */
KERNEL(block_cholesky, gram_args)
{
    const int member = take_digit(&at.item, TEAM_ITEMS);
    for (int row = 0; row < a->by.vectors && member < TEAM_MEMBERS; row++) {
        EACH_OF_MEMBER (column, member, row, a->by.vectors) {
            double *element = gram_element(a, at.item, row, column), re = element[0], im = element[1];
            double size = *gram_element(a, at.item, row, row), left = (1 + a->shift) * size;
            UNROLL_FOUR
            for (int k = 0; k < row; k++) {
                const double *x = gram_element(a, at.item, k, row), *y = gram_element(a, at.item, k, column);
                re -= x[0] * y[0] + x[1] * y[1];
                im -= x[0] * y[1] - x[1] * y[0];
                left -= x[0] * x[0] + x[1] * x[1];
            }
            const double reciprocal = size > 0 ? 1 / sqrt(fmax(left, 1e-6 * size)) : 0;
            if (column > row) {
                element[0] = re *= reciprocal;
                element[1] = im *= reciprocal;
            }
            *root_element(a, at.item, row, column) =
                column > row ? c_make((real)-re, (real)-im) : c_make((real)reciprocal, 0);
        }
        TEAM_BARRIER();
    }
}

/* P = right R^-1, whose columns are orthonormal. An item is a row of a block, of which there are at most `most_rows`.
 * It finds BASIS_GRAIN columns at a time. */
KERNEL(block_substitute, gram_args)
{
    const aggregation *by = &a->by;
    const int row = take_digit(&at.item, a->most_rows);
    const row_range rows = block_numbered(by, at.item, BOTH_PARITIES, 0).rows;
    const size_t start = (rows.first + (size_t)row) * (size_t)by->vectors;
    cplx found[MAX_BASIS_VECTORS], x[BASIS_GRAIN];
    for (int first = 0; first < by->vectors && row < rows.count; first += BASIS_GRAIN) {
        chunk pairs = *(const chunk *)(a->right + start + first);
        const cplx *roots = root_element(a, at.item, 0, first);
        UNROLL
        for (int j = 0; j < BASIS_GRAIN; j++)
            x[j] = pair_value(pairs.w[j]);
        UNROLL_FOUR
        for (int k = 0; k < first; k++, roots += by->vectors) {
            const cplx_pair factors[2] = {pair_load(roots, true), pair_load(roots + 2, true)};
            UNROLL
            for (int j = 0; j < BASIS_GRAIN; j++)
                x[j] = c_madd(x[j], found[k], factors[j / 2].c[j % 2]);
        }
        UNROLL
        for (int k = 0; k < BASIS_GRAIN; k++, roots += by->vectors) {
            found[first + k] = x[k] = c_scale(roots[k].re, x[k]);
            pairs.w[k] = pair_of(x[k].re, x[k].im);
            UNROLL
            for (int j = k + 1; j < BASIS_GRAIN; j++)
                x[j] = c_madd(x[j], x[k], roots[j]);
        }
        *(chunk *)(by->basis + start + first) = pairs;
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
    const size_t length = 2 * box_sites(by->held) * (size_t)by->vectors;
    ((cplx *)a->seeds)[(size_t)column * length + block_numbered(by, at.item, BOTH_PARITIES, 0).coarse + (size_t)row] =
        sum;
}
