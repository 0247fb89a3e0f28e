/* The site-local term of the Wilson family, A = T + i mu g5, where T is a number or the clover term. */
#pragma once
#include "clover.h"

/* y + i k g5 x. In the daemon's basis g5 swaps the upper and the lower spins, with a minus sign. */
INLINE spinor add_twist(spinor y, real k, spinor x)
{
    EACH_COMPONENT (i)
        y.c[i] = c_axpy(y.c[i], -k, c_rotate(x.c[(i + 6) % 12], 1));
    return y;
}

/* (T + i mu g5) v */
LARGE spinor site_multiply(const frame *f, const slot *s, const operator_fields *fields, site at, real mu, spinor v)
{
    const spinor product = OPTION(OPTION_CLOVER) ? clover_multiply(fields->site_term, clover_entry(f, at), v)
                                                 : spinor_scale((real)s->diagonal, v);
    return OPTION(OPTION_TWISTED) ? add_twist(product, mu, v) : product;
}

/* Solves (T + i mu g5) x = v by elimination without pivoting, which is stable for a positive T. That reads one field
 * where the stored inverse needs two. */
INLINE spinor twisted_solve(const void *field, unsigned entry, real mu, spinor v)
{
    cell cells[CLOVER_CELLS + 1];
    const real scale = reciprocal(cells_load(cells, field, CLOVER_CELLS, entry, true));
    v = to_chiral(v);
    UNROLL
    for (int chirality = 0; chirality < 2; chirality++) {
        const cell *block = cells + chirality * BLOCK_CELLS;
        cplx m[6][6], *x = v.c + 6 * chirality;
        UNROLL
        for (int i = 0; i < 6; i++) {
            const cplx pair = cell_value(block[i / 2]);
            m[i][i] = c_make(i % 2 ? pair.im : pair.re, (chirality ? -mu : mu) * scale);
            UNROLL
            for (int j = 0; j < i; j++)
                m[j][i] = c_conj(m[i][j] = cell_value(block[triangle_cell(i, j)]));
        }
        UNROLL
        for (int k = 0; k < 6; k++) {
            const cplx inverse = c_scale(reciprocal(c_norm2(m[k][k])), c_conj(m[k][k]));
            x[k] = c_mul(inverse, x[k]);
            UNROLL
            for (int j = k + 1; j < 6; j++) {
                m[k][j] = c_rotate(c_mul(inverse, m[k][j]), 2);
                x[j] = c_madd(x[j], c_rotate(m[j][k], 2), x[k]);
                UNROLL
                for (int i = k + 1; i < 6; i++)
                    m[i][j] = c_madd(m[i][j], m[i][k], m[k][j]);
            }
        }
        UNROLL
        for (int j = 5; j > 0; j--) {
            UNROLL
            for (int k = 0; k < j; k++)
                x[k] = c_madd(x[k], m[k][j], x[j]);
        }
    }
    return spinor_scale(scale / 2, from_chiral(v));
}

/* What is stored as the inverse: that of T, or with a twist that of T^2 + mu^2 - epsilon^2. */
LARGE spinor stored_inverse(const frame *f, const slot *s, const operator_fields *fields, site at, spinor v)
{
    return OPTION(OPTION_CLOVER) ? clover_multiply(fields->site_inverse, clover_entry(f, at), v)
                                 : spinor_scale((real)s->twisted_inverse[at.parity], v);
}

/* (T + i mu g5)^-1 v */
LARGE spinor site_invert(const frame *f, const slot *s, const operator_fields *fields, site at, real mu, spinor v)
{
    if (PRECISION != PRECISION_DOUBLE && OPTION(OPTION_CLOVER) == CLOVER_SOLVED)
        return twisted_solve(fields->site_term, clover_entry(f, at), mu, v);
    return stored_inverse(f, s, fields, at, OPTION(OPTION_TWISTED) ? site_multiply(f, s, fields, at, -mu, v) : v);
}
