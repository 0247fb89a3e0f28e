/* Site numbering. Within a parity, sites run in lexicographic order with x fastest. */
#pragma once
#include "prelude.h"

INLINE unsigned site_index(const int *extent, const int *x)
{
    return (unsigned)(((x[3] * extent[2] + x[2]) * extent[1] + x[1]) * (extent[0] / 2) + (x[0] >> 1));
}

/* `part` counts the parities that the launch covers; x[0] counts pairs of sites. */
INLINE site site_at(const frame *f, int part, const int *x, unsigned index)
{
    site at;
    /* This is arithmetic and not a conditional, because CUDA 13.0's assembler has recomputed the conditional later from
     * a stale predicate. */
    at.parity = (f->parity & ODD) | part;
    at.x[0] = 2 * x[0] + ((x[1] + x[2] + x[3] + at.parity) & 1);
    at.x[1] = x[1];
    at.x[2] = x[2];
    at.x[3] = x[3];
    at.slice = 0;
    at.index = index;
    at.entry = (unsigned)part * f->lattice.padded + index;
    at.item = 0;
    return at;
}

INLINE site site_numbered(const frame *f, int part, unsigned index)
{
    int x[4];
    unsigned rest = index;
    UNROLL
    for (int mu = 0; mu < 3; mu++)
        x[mu] = next_digit(&rest, f->lattice.row[mu]);
    x[3] = (int)rest;
    return site_at(f, part, x, index);
}

/* The number of the site's field of one parity and slice, among those of an operand. */
INLINE int part_of(const frame *f, int parity, int slice)
{
    return (f->parity / BOTH_PARITIES & parity) * f->lattice.slices + slice;
}

INLINE site on_slice(const frame *f, site at, int slice)
{
    at.slice = slice;
    at.entry = (unsigned)part_of(f, at.parity, slice) * f->lattice.padded + at.index;
    return at;
}

INLINE site item_numbered(unsigned long long item)
{
    site at = {{0, 0, 0, 0}, 0, 0, 0, 0, item};
    return at;
}

/* The site's place in one slice of an array of this rank's block. */
INLINE size_t lexicographic(site at)
{
    return 2 * (size_t)at.index + (size_t)(at.x[0] & 1);
}

/* Gives a chunk's index in one slice of an array that has so many chunks for each site. */
INLINE size_t chunk_place(const geometry *g, site at, int chunks, int which, bool ordered)
{
    return ordered ? (size_t)(at.parity * chunks + which) * g->half + at.index
                   : lexicographic(at) * (size_t)chunks + (size_t)which;
}

/* The inverse of lexicographic, for a kernel that runs over items. It sets the coordinates alone. */
INLINE site array_site(const geometry *g, unsigned number)
{
    site at = item_numbered(0);
    unsigned rest = number / 2;
    UNROLL
    for (int mu = 0; mu < 3; mu++)
        at.x[mu] = next_digit(&rest, g->row[mu]);
    at.x[0] = 2 * at.x[0] + (int)(number & 1);
    at.x[3] = (int)rest;
    return at;
}

/* The site's number on the whole lattice. Random numbers are keyed by it, so that no process grid changes them. */
INLINE unsigned long long global_number(const geometry *g, site at)
{
    unsigned long long number = (unsigned)at.slice;
    UNROLL
    for (int mu = 3; mu >= 0; mu--)
        number = number * (unsigned)g->global[mu] + (unsigned)(at.x[mu] + g->origin[mu]);
    return number;
}

INLINE bool at_face(const geometry *g, site at, int mu, bool forward)
{
    return at.x[mu] == (forward ? g->extent[mu] - 1 : 0);
}

INLINE bool crosses_boundary(const geometry *g, site at, int mu, bool forward)
{
    return at.x[mu] + g->origin[mu] == (forward ? g->global[mu] - 1 : 0);
}

/* Gives how many time slices lie between the site and the nearer end of the lattice. */
INLINE int depth_in_time(const geometry *g, site at)
{
    const int t = at.x[3] + g->origin[3];
    return t < g->global[3] - 1 - t ? t : g->global[3] - 1 - t;
}

/* Whether an open boundary allows no quark on this site. */
INLINE bool is_excluded(const frame *f, const slot *s, site at)
{
    return s->flips & OPEN_IN_TIME && depth_in_time(&f->lattice, at) == 0;
}

/* Whether a hop of up to three steps crosses the boundary once, which on an extent of two it may do twice. */
INLINE bool odd_crossings(const geometry *g, site at, int mu, bool forward, int steps)
{
    const int x = at.x[mu] + g->origin[mu], length = g->global[mu];
    const int beyond = (forward ? x : length - 1 - x) + steps - length;
    return beyond >= 0 && beyond < length;
}

/* MILC's staggered phases. A block's origin is even. */
INLINE bool eta_is_negative(site at, int mu)
{
    return mu < 3 && ((at.x[3] + (mu > 0 ? at.x[0] : 0) + (mu > 1 ? at.x[1] : 0)) & 1);
}

/* The index of the site up to three steps away. */
INLINE unsigned distant_index(const geometry *g, site at, int mu, bool forward, int steps)
{
    int stride = 1, y = at.x[mu] + (forward ? steps : -steps);
    UNROLL
    for (int nu = 0; nu < mu; nu++)
        stride *= nu ? g->extent[nu] : g->extent[0] / 2;
    UNROLL
    for (int wrap = 0; wrap < steps; wrap += 2)
        y += forward ? (y >= g->extent[mu] ? -g->extent[mu] : 0) : (y < 0 ? g->extent[mu] : 0);
    return at.index + (unsigned)(mu ? (y - at.x[mu]) * stride : (y >> 1) - (at.x[0] >> 1));
}

/* The index, in the other parity, of the next site in direction mu. */
INLINE unsigned neighbour_index(const geometry *g, site at, int mu, bool forward)
{
    int stride = 1, length = g->extent[0] / 2;
    UNROLL
    for (int nu = 1; nu <= mu; nu++) {
        stride *= length;
        length = g->extent[nu];
    }
    int step = at_face(g, at, mu, forward) ? stride * (1 - length) : stride;
    if (mu == 0 && (at.x[0] & 1) != (int)forward)
        step = 0;
    return at.index + (unsigned)(forward ? step : -step);
}
