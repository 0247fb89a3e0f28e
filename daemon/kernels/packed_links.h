/* Links as the hop reads them: [parity][direction] fields of 18, 12 or 8 reals.
 *
 * 12 reals are the first two rows, a and b. 8 reals are stereographic coordinates, which are well conditioned on all of
 * SU(3), the unit matrix included, and need no square root or sine:
 *
 *   a = s (1 - |x|^2, 2x) / (1 + |x|^2)     five reals x with |x| <= 1, and s the sign of Re a_0
 *   b = (0, q) - gamma (a + s e_0)          gamma = (q_1 a_1^* + q_2 a_2^*) / (1 + s a_0^*)
 *
 * The second line reflects the unit vector q of C^2 into the plane orthogonal to a; q is stored like a, in three reals.
 * The two signs take the lowest bits of the first and of the last cell. */
#pragma once
#include "records.h"

INLINE const char *links_of(const void *links, const geometry *g, int reals, int parity, int mu)
{
    return (const char *)links +
           (size_t)(unsigned)(4 * parity + mu) * link_entries(g, 1) * (unsigned)link_bytes(PRECISION, reals);
}

INLINE real cell_sign(cell c)
{
    word low;
    memcpy(&low, &c, 4);
    return low & 1 ? (real)-1 : (real)1;
}

INLINE matrix link_from_eight(const cell *cells)
{
    cplx x1 = cell_value(cells[0]), x2 = cell_value(cells[1]), first = cell_value(cells[2]), y = cell_value(cells[3]);
    real s = cell_sign(cells[0]), t = cell_sign(cells[3]);
    real k = 2 * s * reciprocal(1 + first.re * first.re + c_norm2(x1) + c_norm2(x2));
    real l = 2 * t * reciprocal(1 + first.im * first.im + c_norm2(y));
    cplx shifted = c_make(k, k * first.re); /* a_0 + s */
    cplx q1 = c_make(l - t, l * first.im), q2 = c_scale(l, y);

    matrix u;
    u.e[0][0] = c_make(k - s, shifted.im);
    u.e[0][1] = c_scale(k, x1);
    u.e[0][2] = c_scale(k, x2);
    cplx overlap = c_madd(c_mul(q1, c_conj(u.e[0][1])), q2, c_conj(u.e[0][2]));
    cplx minus_gamma = c_mul(overlap, c_scale(-s * reciprocal(c_norm2(shifted)), shifted));
    u.e[1][0] = c_mul(minus_gamma, shifted);
    u.e[1][1] = c_madd(q1, minus_gamma, u.e[0][1]);
    u.e[1][2] = c_madd(q2, minus_gamma, u.e[0][2]);
    m_complete(&u);
    return u;
}

/* The link is the returned matrix times *scale. */
INLINE matrix link_load(const void *field, int reals, unsigned index, real *scale)
{
    cell cells[10];
    matrix u;
    *scale = 1;
    if (reals == 8) {
        record_load(cells, field, link_bytes(PRECISION, 8), index, true);
        u = link_from_eight(cells);
    } else if (reals == 12) {
        record_load(cells, field, link_bytes(PRECISION, 12), index, true);
        UNROLL
        for (int i = 0; i < 6; i++)
            u.e[i / 3][i % 3] = cell_value(cells[i]);
        m_complete(&u);
    } else {
        *scale = cells_load(cells, field, 9, index, true);
        UNROLL
        for (int i = 0; i < 9; i++)
            u.e[i / 3][i % 3] = cell_value(cells[i]);
    }
    return u;
}
