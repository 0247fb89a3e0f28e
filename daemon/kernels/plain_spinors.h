/* Converts between a solver's vectors and plain ones, whose spin basis is chiral. Both ways keep the norm. */
#pragma once
#include "plain_vectors.h"
#include "spinor.h"

INLINE float *plain_spinor(const frame *f, const plain_args *a, const slot *s, site at)
{
    const size_t place = (size_t)at.parity * f->lattice.half + at.index;
    return (float *)s->vector[SPARE_VECTOR] + 2 * (a->vector + place * COMPONENTS);
}

INLINE real chiral_factor(const plain_args *a, int component)
{
    return (real)(a->flips && component >= COMPONENTS / 2 ? -0.70710678118654752 : 0.70710678118654752);
}

KERNEL(spinor_to_plain, plain_args)
{
    const spinor v = to_chiral(spinor_load(OPERAND(0), at.entry));
    float *out = plain_spinor(f, a, s, at);
    EACH_COMPONENT (i) {
        out[2 * i] = (float)(chiral_factor(a, i) * v.c[i].re);
        out[2 * i + 1] = (float)(chiral_factor(a, i) * v.c[i].im);
    }
}

KERNEL(spinor_from_plain, plain_args)
{
    const float *in = plain_spinor(f, a, s, at);
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = c_scale(chiral_factor(a, i), c_make(in[2 * i], in[2 * i + 1]));
    spinor_store(OPERAND(0), at.entry, from_chiral(v));
}
