/* Between a client's spinor array and a vector: site order, spin basis and scale. */
#pragma once
#include "spinor.h"

INLINE size_t array_place(const frame *f, const array_args *a, site at, int component)
{
    return (a->view.on ? 0 : 2 * (size_t)at.slice * f->lattice.half * COMPONENTS) +
           chunk_place(&f->lattice, at, COMPONENTS, component, a->view.ordered);
}

INLINE bool array_has(const array_args *a, site at, int component)
{
    return !a->view.on || at.slice == (component < 6 ? a->view.plus : a->view.minus);
}

INLINE spinor array_spinor(const frame *f, const slot *s, const array_args *a, site at)
{
    const chunk *array = (const chunk *)(a->view.vector ? s->vector[a->view.vector] : a->from);
    spinor v = spinor_zero();
    EACH_COMPONENT (i) {
        if (array_has(a, at, i) && !is_excluded(f, s, at)) {
            chunk c = array[array_place(f, a, at, i)];
            memcpy(&v.c[i], &c, sizeof c);
        }
    }
    return v;
}

/* Sums magnitudes, whose squares could underflow. */
KERNEL(spinor_magnitude, array_args)
{
    spinor v = array_spinor(f, s, a, at);
    EACH_COMPONENT (i)
        sums[0] += fabs(v.c[i].re) + fabs(v.c[i].im);
}

/* Brings the sum of magnitudes to about 2^30. Squares then fit a float, from a point source itself down to a residual
 * of 1e-16 spread over 10^9 numbers. A power of two changes no digit. */
SLOT_KERNEL(scale_choose, no_args)
{
    s->report.sum[0] = sums[0];
    s->report.scale = sums[0] > 1e-290 && is_finite(sums[0]) ? ldexp(1.0, 30 - ilogb(sums[0])) : 1;
}

KERNEL(spinor_import, array_args)
{
    spinor v = from_chiral(spinor_scale(s->report.scale * a->factor, array_spinor(f, s, a, at)));
    sums[0] += spinor_norm2(v);
    spinor_store(OPERAND(0), at.entry, v);
}

/* Runs over both parities, and writes zeros on one that the operand does not hold. */
KERNEL(spinor_export, array_args)
{
    spinor v = spinor_zero();
    if ((a->parity == BOTH_PARITIES || a->parity == at.parity) && !is_excluded(f, s, at))
        v = spinor_load(OPERAND(0),
                        a->parity == BOTH_PARITIES ? at.entry : (unsigned)at.slice * f->lattice.padded + at.index);
    v = spinor_scale(0.5 * a->factor / s->report.scale, to_chiral(v));
    chunk *array = (chunk *)(a->view.vector ? s->vector[a->view.vector] : a->array);
    EACH_COMPONENT (i) {
        chunk c;
        memcpy(&c, &v.c[i], sizeof c);
        if (array_has(a, at, i))
            array[array_place(f, a, at, i)] = c;
    }
}
