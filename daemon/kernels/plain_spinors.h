/* Converts between a solver's vectors and blocked ones, whose spin basis is chiral. Both ways keep the norm. */
#pragma once
#include "plain_vectors.h"
#include "spinor.h"

/* Two components of a blocked vector, which has floats in every precision. */
typedef struct ALIGNED(16) {
    float part[4];
} float_quad;

INLINE site_rows rows_on_slice(const plain_args *a, site at)
{
    site_rows rows = rows_of_site(&a->by, at.x);
    rows.first += (size_t)at.slice * flavour_rows(&a->by);
    return rows;
}

INLINE float_quad *blocked_components(const plain_args *a, const slot *s, site_rows rows, int first)
{
    const size_t row = rows.first + (size_t)(first < COMPONENTS / 2 ? first : first - COMPONENTS / 2 + rows.gap);
    return (float_quad *)s->vector[SPARE_VECTOR] + (a->vector + row) / 2;
}

INLINE real chiral_factor(const plain_args *a, site at, int component)
{
    const bool negative = (a->flips && component >= COMPONENTS / 2) != (a->negates_odd && at.parity == ODD);
    return (real)(negative ? -0.70710678118654752 : 0.70710678118654752);
}

KERNEL(spinor_to_plain, plain_args)
{
    const spinor v = to_chiral(spinor_load(OPERAND(0), at.entry));
    const site_rows rows = rows_on_slice(a, at);
    UNROLL
    for (int i = 0; i < COMPONENTS; i += 2) {
        const cplx x = c_scale(chiral_factor(a, at, i), v.c[i]), y = c_scale(chiral_factor(a, at, i), v.c[i + 1]);
        const float_quad quad = {{(float)x.re, (float)x.im, (float)y.re, (float)y.im}};
        *blocked_components(a, s, rows, i) = quad;
    }
}

KERNEL(spinor_from_plain, plain_args)
{
    const site_rows rows = rows_on_slice(a, at);
    spinor v;
    UNROLL
    for (int i = 0; i < COMPONENTS; i += 2) {
        const float_quad quad = *blocked_components(a, s, rows, i);
        v.c[i] = c_scale(chiral_factor(a, at, i), c_make(quad.part[0], quad.part[1]));
        v.c[i + 1] = c_scale(chiral_factor(a, at, i), c_make(quad.part[2], quad.part[3]));
    }
    spinor_store(OPERAND(0), at.entry, from_chiral(v));
}
