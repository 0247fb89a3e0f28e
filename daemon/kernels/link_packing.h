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

INLINE void link_store_form(void *field, int form, unsigned index, matrix u)
{
    const int count = form < 18 ? form / 2 : 9;
    cell cells[10];
    if (has_phase(form)) {
        const cplx determinant = m_determinant(u);
        const real tangent = (real)tan(atan2((double)determinant.im, (double)determinant.re) / 6);
        u = m_times(c_conj(phase_from_tangent(tangent)), u);
        memcpy(cells + count, &tangent, sizeof tangent);
    }
    UNROLL
    for (int i = 0; i < count; i++)
        cells[i] = unit_cell(u.e[i / 3][i % 3]);
    if (count == 4)
        link_to_eight(cells, u);
    record_store(field, cells, link_bytes(PRECISION, form), index);
}

LARGE void link_store(void *field, int form, unsigned index, matrix u)
{
    cplx values[9];
    memcpy(values, &u, sizeof u);
    if (form == 18)
        values_store(field, values, 9, index);
    UNROLL
    for (int i = 0; i < 5; i++) {
        const int constant = i == 4 ? FAT_LINK : 8 + i / 2 * 4 + i % 2;
        if (form == constant)
            link_store_form(field, constant, index, u);
    }
}

/* Stores the site's own links, and those of the ghost layers behind it if it is on the first face. Sums the number that
 * do not come back to within the tolerance. */
KERNEL(links_pack, pack_args)
{
    const geometry *g = &f->lattice;
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        const int deepest = reaches_ghost(g, at, mu, false, 1) ? a->depth : 0;
        ROLLED
        for (int back = 0; back <= deepest; back++) {
            const int x[4] = {at.x[0] - back * (mu == 0), at.x[1] - back * (mu == 1), at.x[2] - back * (mu == 2),
                              at.x[3] - back * (mu == 3)};
            const unsigned index =
                back ? g->padded + (unsigned)(back - 1) * g->layer[mu] + layer_index(g, at, mu) : at.index;
            const bool missing = a->open && mu == 3 && (x[3] + g->origin[3] + 1) % g->global[3] == 0;
            const matrix u = m_axpy(m_diagonal(missing), (real)a->factor, link_at(&a->links, x, mu));
            void *field = (void *)links_of(a->packed, g, a->form, a->depth, (at.parity + back) & 1, mu);
            link_store(field, a->form, index, u);

            cplx factor;
            const matrix stored = link_load(field, a->form, index, &factor);
            const matrix error = m_axpy(u, -1, m_times(factor, stored));
            bool faithful = true;
            UNROLL
            for (int i = 0; i < 9; i++)
                faithful &= c_norm2(error.e[i / 3][i % 3]) <= (real)(a->tolerance * a->tolerance);
            sums[0] += faithful ? 0 : 1;
        }
    }
}
