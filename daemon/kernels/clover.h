/* The site-local term of the clover action: one Hermitian 6x6 block per chirality. A block is stored as 18 cells: the
 * diagonal in pairs, then the lower triangle row by row. A field holds the odd sites after the even ones. */
#pragma once
#include "spinor.h"

enum { BLOCK_CELLS = 18, CLOVER_CELLS = 2 * BLOCK_CELLS };

INLINE int triangle_cell(int row, int column)
{
    return 3 + row * (row - 1) / 2 + column;
}

INLINE unsigned clover_entry(const frame *f, site at)
{
    return (unsigned)at.parity * f->lattice.padded + at.index;
}

INLINE spinor clover_multiply(const void *field, unsigned entry, spinor v)
{
    cell cells[CLOVER_CELLS + 1];
    real scale = cells_load(cells, field, CLOVER_CELLS, entry, true);
    spinor in = to_chiral(v), out;
    UNROLL
    for (int chirality = 0; chirality < 2; chirality++) {
        const cell *block = cells + chirality * BLOCK_CELLS;
        const cplx *x = in.c + 6 * chirality;
        cplx *y = out.c + 6 * chirality;
        UNROLL
        for (int i = 0; i < 6; i++) {
            cplx pair = cell_value(block[i / 2]);
            y[i] = c_scale(i % 2 ? pair.im : pair.re, x[i]);
            UNROLL
            for (int j = 0; j < i; j++) {
                cplx element = cell_value(block[triangle_cell(i, j)]);
                y[i] = c_madd(y[i], element, x[j]);
                y[j] = c_madd(y[j], c_conj(element), x[i]);
            }
        }
    }
    return spinor_scale(scale / 2, from_chiral(out));
}
