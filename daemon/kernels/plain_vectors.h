/* Finds a slot's plain vectors, and the sites in them. multigrid_arguments.h gives their layout. */
#pragma once
#include "colour.h"
#include "sites.h"

INLINE cplx *plain_vector(const slot *s, plain_offset offset)
{
    return (cplx *)s->vector[SPARE_VECTOR] + offset;
}

/* Returns *n mod d and leaves the quotient in *n. */
INLINE int take_digit(unsigned long long *n, int d)
{
    const int digit = (int)(*n % (unsigned)d);
    *n /= (unsigned)d;
    return digit;
}

/* Takes the slot's number from an item. It gives NULL if that slot has the launch's gate shut. */
INLINE const slot *take_slot(const frame *f, unsigned long long *item)
{
    const slot *s = f->slots + take_digit(item, f->width);
    return s->gates & f->gate ? s : NULL;
}

INLINE size_t box_sites(const int *extent)
{
    return (size_t)extent[0] * (size_t)extent[1] * (size_t)extent[2] * (size_t)extent[3];
}

INLINE void lexicographic_coordinates(const int *extent, unsigned long long number, int *x)
{
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        x[mu] = take_digit(&number, extent[mu]);
}

INLINE size_t plain_place(const int *extent, const int *x, bool is_last)
{
    const size_t number = (size_t)((x[3] * extent[2] + x[2]) * extent[1] + x[1]) * (size_t)extent[0] + (size_t)x[0];
    return is_last ? number : ((x[0] + x[1] + x[2] + x[3]) & 1 ? box_sites(extent) / 2 : 0) + number / 2;
}

/* The inverse of plain_place, for sites that lie by parity. */
INLINE void plain_coordinates(const int *extent, size_t place, int *x)
{
    const size_t half = box_sites(extent) / 2;
    const int parity = place >= half;
    lexicographic_coordinates(extent, 2 * (place - (parity ? half : 0)), x);
    x[0] += (x[1] + x[2] + x[3] + parity) & 1;
}
