/* Links as the hop reads them: [parity][direction] fields in one of the forms of abi.h.
 *
 * 12 reals are the first two rows, a and b. 8 reals are stereographic coordinates, which are well conditioned on all of
 * SU(3), the unit matrix included, and need no square root or sine:
 *
 *   a = s (1 - |x|^2, 2x) / (1 + |x|^2)     five reals x with |x| <= 1, and s the sign of Re a_0
 *   b = (0, q) - gamma (a + s e_0)          gamma = (q_1 a_1^* + q_2 a_2^*) / (1 + s a_0^*)
 *
 * The second line reflects the unit vector q of C^2 into the plane orthogonal to a; q is stored like a, in three reals.
 * The two signs take the lowest bits of the first and of the last cell.
 *
 * A matrix of U(3) is one of SU(3) times a phase within 60 degrees of 1, which is stored as the tangent of half its
 * angle. */
#pragma once
#include "records.h"

/* `steps` is the links' length. */
INLINE const char *links_of(const void *links, const geometry *g, int form, int steps, int parity, int mu)
{
    return (const char *)links +
           (size_t)(unsigned)(4 * parity + mu) * link_entries(g, steps) * (unsigned)link_bytes(PRECISION, form);
}

INLINE cplx phase_from_tangent(real t)
{
    const real k = 2 * reciprocal(1 + t * t);
    return c_make(k - 1, k * t);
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

INLINE matrix link_from_cells(const cell *cells, int count)
{
    if (count == 4)
        return link_from_eight(cells);
    matrix u = m_diagonal(0);
    UNROLL
    for (int i = 0; i < count; i++)
        u.e[i / 3][i % 3] = cell_value(cells[i]);
    if (count == 6)
        m_complete(&u);
    return u;
}

INLINE matrix link_load_form(const void *field, int form, unsigned index, cplx *factor)
{
    const int count = form < 18 ? form / 2 : 9;
    cell cells[10];
    real last = 1;
    record_load(cells, field, link_bytes(PRECISION, form), index, true);
    if (link_bytes(PRECISION, form) > count * (int)sizeof(cell))
        memcpy(&last, cells + count, sizeof last);
    *factor = has_phase(form) ? phase_from_tangent(last) : c_make(last, 0);
    return link_from_cells(cells, count);
}

/* The link is the returned matrix times *factor. Each form is spelt out, so that its sizes are constants. */
INLINE matrix plain_link_load(const void *field, int form, unsigned index, cplx *factor)
{
    return form == 8    ? link_load_form(field, 8, index, factor)
           : form == 12 ? link_load_form(field, 12, index, factor)
                        : link_load_form(field, 18, index, factor);
}

LARGE matrix link_load(const void *field, int form, unsigned index, cplx *factor)
{
    if (form == 9)
        return link_load_form(field, 9, index, factor);
    if (form == 13)
        return link_load_form(field, 13, index, factor);
    if (form == FAT_LINK)
        return link_load_form(field, FAT_LINK, index, factor);
    return plain_link_load(field, form, index, factor);
}
