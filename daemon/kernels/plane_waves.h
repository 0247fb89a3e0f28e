/* Phases that depend on where a site lies from an origin. */
#pragma once
#include "colour.h"
#include "sites.h"

/* Gives the distance, from 0 to the extent less one. */
INLINE int distance_from(const geometry *g, site at, const int *origin, int mu)
{
    const int distance = at.x[mu] + g->origin[mu] - origin[mu];
    return distance < 0 ? distance + g->global[mu] : distance;
}

/* exp(2 pi i sum n (x - origin) / L) */
INLINE cplx plane_wave(const geometry *g, site at, const int *origin, const int *n)
{
    if (!(n[0] | n[1] | n[2]))
        return c_make(1, 0);
    double turns = 0;
    UNROLL
    for (int mu = 0; mu < 3; mu++)
        turns += (double)(n[mu] * distance_from(g, at, origin, mu) % g->global[mu]) / g->global[mu];
    return c_make(cos(TWO_PI * turns), sin(TWO_PI * turns));
}

/* Bit mu is set if the distance in that spatial direction is odd. */
INLINE int cube_corner(site at, const int *origin)
{
    return ((at.x[0] ^ origin[0]) & 1) | ((at.x[1] ^ origin[1]) & 1) << 1 | ((at.x[2] ^ origin[2]) & 1) << 2;
}

/* -1 for each direction in the mask in which the corner is odd. */
INLINE double corner_sign(int corner, int mask)
{
    return 0x96 >> (corner & mask) & 1 ? -1 : 1;
}

/* A complex number of an array, in one load or store. */
INLINE cplx array_get(const double *array, size_t place)
{
    IN_DEVICE_MEMORY(array);
    const chunk c = ((const chunk *)array)[place];
    cplx z;
    memcpy(&z, &c, sizeof z);
    return z;
}

INLINE void array_put(double *array, size_t place, cplx z)
{
    IN_DEVICE_MEMORY(array);
    chunk c;
    memcpy(&c, &z, sizeof c);
    ((chunk *)array)[place] = c;
}

/* Where a component of a site lies in the field of this row. */
INLINE size_t row_place(const field_rows *r, int row, size_t number, unsigned components, unsigned component)
{
    return ((number << r->spin_bits) + (size_t)(row & ((1 << r->spin_bits) - 1))) * components + component;
}
