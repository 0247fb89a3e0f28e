/* Makes the operator's links from a gauge field, in the forms of packed_links.h. */
#pragma once
#include "faces.h"
#include "link_field.h"
#include "packed_links.h"

/* A cell for a number whose parts lie in [-1, 1]. */
INLINE cell unit_cell(cplx z)
{
#if PRECISION == PRECISION_HALF
    const float top = 32767.0f / 32768.0f;
    return cell_of(1, c_make(fminf(fmaxf(z.re, -1), top), fminf(fmaxf(z.im, -1), top)));
#else
    return z;
#endif
}

INLINE cell signed_cell(cplx z, real sign)
{
    cell c = unit_cell(z);
    word low;
    memcpy(&low, &c, 4);
    low = (low & ~1u) | (sign < 0);
    memcpy(&c, &low, 4);
    return c;
}

INLINE void link_to_eight(cell *cells, matrix u)
{
    real s = u.e[0][0].re < 0 ? -1 : 1;
    cplx shifted = c_make(u.e[0][0].re + s, u.e[0][0].im);
    cplx gamma = c_mul(c_rotate(u.e[1][0], 2), c_inverse(shifted));
    cplx q1 = c_madd(u.e[1][1], gamma, u.e[0][1]), q2 = c_madd(u.e[1][2], gamma, u.e[0][2]);
    real t = q1.re < 0 ? -1 : 1;
    real k = 1 / shifted.re, l = 1 / (q1.re + t);
    cells[0] = signed_cell(c_scale(k, u.e[0][1]), s);
    cells[1] = unit_cell(c_scale(k, u.e[0][2]));
    cells[2] = unit_cell(c_make(k * shifted.im, l * q1.im));
    cells[3] = signed_cell(c_scale(l, q2), t);
}

INLINE void link_store(void *field, int reals, unsigned index, matrix u)
{
    cplx values[9];
    cell cells[6];
    memcpy(values, &u, sizeof u);
    if (reals == 8) {
        link_to_eight(cells, u);
        record_store(field, cells, link_bytes(PRECISION, 8), index);
    } else if (reals == 12) {
        UNROLL
        for (int i = 0; i < 6; i++)
            cells[i] = unit_cell(values[i]);
        record_store(field, cells, link_bytes(PRECISION, 12), index);
    } else {
        values_store(field, values, 9, index);
    }
}

/* Sums the number of links that do not come back to within the tolerance. */
KERNEL(links_pack, pack_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->links, at.x, mu);
        void *field = (void *)links_of(a->packed, &f->lattice, a->reals, at.parity, mu);
        link_store(field, a->reals, at.index, u);
        if (reaches_ghost(&f->lattice, at, mu, false, 1)) {
            const int behind[4] = {at.x[0] - (mu == 0), at.x[1] - (mu == 1), at.x[2] - (mu == 2), at.x[3] - (mu == 3)};
            link_store((void *)links_of(a->packed, &f->lattice, a->reals, 1 - at.parity, mu), a->reals,
                       f->lattice.padded + layer_index(&f->lattice, at, mu), link_at(&a->links, behind, mu));
        }

        real scale;
        matrix back = link_load(field, a->reals, at.index, &scale);
        matrix error = m_axpy(u, -scale, back);
        bool faithful = true;
        UNROLL
        for (int i = 0; i < 9; i++)
            faithful &= c_norm2(error.e[i / 3][i % 3]) <= (real)(a->tolerance * a->tolerance);
        sums[0] += faithful ? 0 : 1;
    }
}
