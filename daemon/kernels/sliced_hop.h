/* Wilson hops on vectors of several slices, with a site term that couples the slices: the twisted doublet, and the
 * fifth dimension. The slices of a site run side by side, so that they share each link, and meet in its column. */
#pragma once
#include "wilson_hop.h"

INLINE void column_store(site_column c, int slice, spinor v)
{
    EACH_COMPONENT (i)
        c.base[i * c.component_stride + slice * c.slice_stride] = v.c[i];
}

INLINE spinor column_load(site_column c, int slice)
{
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = c.base[i * c.component_stride + slice * c.slice_stride];
    return v;
}

LARGE spinor slice_of_x(const frame *f, const slot *s, site at, int slice)
{
    return spinor_load(OPERAND(OPERAND_X), at.entry + (unsigned)(slice - at.slice) * f->lattice.padded);
}

/* Gives what is written to the column: the hop, and x too if that is to be inverted or stands alone. */
INLINE spinor column_input(const frame *f, const hop_args *a, const slot *s, site at, real factor)
{
    spinor w = hop_if_any(f, s, s->fields[a->fields].links, at, factor);
    return OPTION(OPTION_INVERSE) == INVERT_ALL || (OPTION(OPTION_HOP) == HOP_NONE && OPTION(OPTION_COLUMN))
               ? spinor_axpy(w, 1, slice_of_x(f, s, at, at.slice))
               : w;
}

INLINE bool adds_x_last(const frame *f)
{
    return OPTION(OPTION_ADDEND) != ADD_NOTHING && OPTION(OPTION_INVERSE) != INVERT_ALL &&
           !(OPTION(OPTION_HOP) == HOP_NONE && OPTION(OPTION_COLUMN));
}

/* A = T + i mu g5 tau3 - epsilon tau1, whose inverse is (T - i mu g5 tau3 + epsilon tau1) / (T^2 + mu^2 - epsilon^2).
 */
COLUMN_KERNEL(doublet_hop, hop_args)
{
    const operator_fields *fields = &s->fields[a->fields];
    const real mu = (real)((a->dagger != at.slice ? -1 : 1) * s->mu[at.parity]), epsilon = (real)s->epsilon;
    if (phase == COLUMN_FILL)
        column_store(c, at.slice, column_input(f, a, s, at, a->sign));
    if (phase != COLUMN_FINISH)
        return;

    spinor w;
    if (OPTION(OPTION_COLUMN)) {
        w = site_multiply(f, s, fields, at, -mu, column_load(c, at.slice));
        w = stored_inverse(f, s, fields, at, spinor_axpy(w, epsilon, column_load(c, 1 - at.slice)));
    } else {
        w = column_input(f, a, s, at, a->sign);
    }
    if (adds_x_last(f)) {
        spinor x = slice_of_x(f, s, at, at.slice);
        if (OPTION(OPTION_ADDEND) == ADD_SITE_TERM)
            x = spinor_axpy(site_multiply(f, s, fields, at, mu, x), -epsilon, slice_of_x(f, s, at, 1 - at.slice));
        w = spinor_axpy(w, 1, x);
    }
    finish_fused(f, s, at, w, sums);
}

/* ---- The fifth dimension: M = A + H B, with A = diagonal + neighbour S and B = b5 + c5 S ---- */

/* Replaces one component of a column, w, with y = A^-1 w or y = w, and then with B y if that is asked for. On a chiral
 * component S is a shift by one slice, so A is bidiagonal but for a corner. One sweep finds the last y as if there
 * were none, which a factor corrects; the second finds the rest from it. */
INLINE void sweep_fifth_dimension(const frame *f, const slot *s, cplx *first, int step)
{
    const fifth_dimension *d = &s->fifth;
    const bool invert = OPTION(OPTION_INVERSE) != INVERT_NOTHING, multiply = OPTION(OPTION_FIFTH) == FIFTH_B;
    const real own = invert ? (real)s->inverse_diagonal : 1, carried = -own * (real)d->neighbour;
    const real b = (real)d->b5, c = (real)d->c5;
    const int slices = f->lattice.slices;
    cplx y = invert ? c_make(0, 0) : first[(slices - 1) * step];
    for (int i = 0; i < slices && invert; i++)
        y = c_axpy(first[i * step], carried, y);
    y = c_scale((real)(invert ? d->closure : -d->mass), y);
    /* Ls is even. Loading a pair before storing it halves the waits. */
    for (int i = 0; i < slices; i += 2) {
        const cplx w[2] = {first[i * step], first[(i + 1) * step]};
        UNROLL
        for (int n = 0; n < 2; n++) {
            const cplx before = y;
            y = invert ? c_axpy(c_scale(own, w[n]), carried, before) : w[n];
            first[(i + n) * step] = multiply ? c_axpy(c_scale(b, y), c, before) : y;
        }
    }
}

/* S x, or its adjoint. */
INLINE spinor shifted_x(const frame *f, const slot *s, site at, bool dagger)
{
    const int last = f->lattice.slices - 1;
    const real wall = -(real)s->fifth.mass;
    const spinor below =
        spinor_scale(at.slice ? 1 : wall, to_chiral(slice_of_x(f, s, at, at.slice ? at.slice - 1 : last)));
    const spinor above =
        spinor_scale(at.slice < last ? 1 : wall, to_chiral(slice_of_x(f, s, at, at.slice < last ? at.slice + 1 : 0)));
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = (i < 6) != dagger ? below.c[i] : above.c[i];
    return spinor_scale((real)0.5, from_chiral(v));
}

COLUMN_KERNEL(mobius_hop, hop_args)
{
    const bool source = OPTION(OPTION_FIFTH) == FIFTH_SOURCE;
    const int slices = f->lattice.slices;
    if (phase == COLUMN_FILL)
        column_store(c, at.slice, to_chiral(column_input(f, a, s, at, a->sign)));
    for (int i = at.slice; phase == COLUMN_SWEEP && i < COMPONENTS; i += slices) {
        const bool upwards = (i < 6) != (bool)a->dagger;
        sweep_fifth_dimension(f, s, c.base + i * c.component_stride + (upwards ? 0 : (slices - 1) * c.slice_stride),
                              upwards ? c.slice_stride : -c.slice_stride);
    }
    if (phase != COLUMN_FINISH)
        return;

    spinor w = OPTION(OPTION_COLUMN) ? spinor_scale((real)0.5, from_chiral(column_load(c, at.slice)))
                                     : column_input(f, a, s, at, source ? -(real)s->fifth.c5 : a->sign);
    if (adds_x_last(f)) {
        const bool site_term = OPTION(OPTION_ADDEND) == ADD_SITE_TERM;
        const real own = site_term ? (real)s->diagonal : source ? -(real)s->fifth.neighbour : 1;
        w = spinor_axpy(w, own, slice_of_x(f, s, at, at.slice));
        if (site_term)
            w = spinor_axpy(w, (real)s->fifth.neighbour, shifted_x(f, s, at, a->dagger));
    }
    finish_fused(f, s, at, w, sums);
}
