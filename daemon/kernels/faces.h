/* The faces of a rank's block: which sites lie on them, and where their ghosts are. comms/exchange.h numbers the faces.
 *
 * The ghosts of an exchange are one field, whose entries run over [face][slot][parity][slice][layer][site of the
 * layer]. Layer 0 touches the block. */
#pragma once
#include "sites.h"

/* This is values[mu], for an array that stays in registers though mu is a variable. */
#define along(values, mu) ((mu) < 2 ? (mu) ? (values)[1] : (values)[0] : (mu) == 2 ? (values)[2] : (values)[3])

/* Whether the hop of this many steps leaves the block, for ghosts. */
INLINE bool reaches_ghost(const geometry *g, site at, int mu, bool forward, int steps)
{
    return (g->partitioned >> mu & 1) && (forward ? at.x[mu] + steps >= g->extent[mu] : at.x[mu] < steps);
}

/* The same for a hop kernel, which knows from its region where that cannot be. */
INLINE bool reads_ghost(const frame *f, site at, int mu, bool forward, int steps)
{
    const int region = OPTION(OPTION_REGION);
    return region != REGION_ALL && (region == REGION_BOUNDARY || !(f->lattice.deferred >> mu & 1)) &&
           reaches_ghost(&f->lattice, at, mu, forward, steps);
}

/* The layer that such a hop ends in. */
INLINE int ghost_layer(const geometry *g, site at, int mu, bool forward, int steps)
{
    return forward ? at.x[mu] + steps - g->extent[mu] : steps - 1 - at.x[mu];
}

/* The site's place in a layer across mu, among those of its parity. */
INLINE unsigned layer_index(const geometry *g, site at, int mu)
{
    int number = 0;
    UNROLL
    for (int nu = 3; nu >= 0; nu--)
        number = nu == mu ? number : number * g->extent[nu] + at.x[nu];
    return (unsigned)number >> 1;
}

/* `part` is from part_of. */
INLINE unsigned ghost_entry(const frame *f, const slot *s, int face, int part, int layer, unsigned index)
{
    const geometry *g = &f->lattice;
    const unsigned layers = (unsigned)(g->depth * g->slices << f->parity / BOTH_PARITIES);
    unsigned before = 0;
    UNROLL
    for (int k = 0; k < FACES; k++)
        before += k < face ? g->layer[k / 2] : 0;
    const unsigned size = along(g->layer, face / 2);
    return (before * (unsigned)f->width + (unsigned)(s - f->slots) * size) * layers +
           (unsigned)(part * g->depth + layer) * size + index;
}

/* The inverse of layer_index, for the site of this parity at `coordinate` along mu. */
INLINE site layer_site(const frame *f, int part, int mu, int coordinate, unsigned index)
{
    const geometry *g = &f->lattice;
    int x[4];
    unsigned rest = mu ? index : 2 * index;
    UNROLL
    for (int nu = 0; nu < 4; nu++)
        x[nu] = nu == mu ? coordinate : nu == 3 ? (int)rest : next_digit(&rest, g->row[nu % 3]) << (nu == 0);
    const int odd = (x[0] + x[1] + x[2] + x[3] + ((f->parity & ODD) | part)) & 1;
    x[0] += mu ? odd : 0;
    x[1] += mu ? 0 : odd;
    const unsigned number = site_index(g->extent, x);
    x[0] >>= 1;
    return site_at(f, part, x, number);
}

/* A packing kernel runs over the ghosts of one slot. This returns the face that a thread packs for, or FACES if there
 * is none. It gives the site to pack, and its entry among the neighbour's ghosts. */
INLINE int face_to_pack(const frame *f, const slot *s, site thread, site *from, unsigned *entry)
{
    const geometry *g = &f->lattice;
    unsigned index = thread.index;
    int face = 0, layer = 0;
    UNROLL
    for (int k = 0; k < FACES - 1; k++) {
        const unsigned ghosts = (unsigned)g->depth * g->layer[k / 2];
        const bool is_beyond = face == k && index >= ghosts;
        index -= is_beyond ? ghosts : 0;
        face += is_beyond;
    }
    const int mu = face / 2, extent = along(g->extent, mu), part = f->parity / BOTH_PARITIES & thread.parity;
    ROLLED
    for (const unsigned size = along(g->layer, mu); index >= size; layer++)
        index -= size;
    *from = on_slice(f, layer_site(f, part, mu, face % 2 ? extent - 1 - layer : layer, index), thread.slice);
    *entry = ghost_entry(f, s, face, part_of(f, thread.parity, thread.slice), layer, index);
    return index * (unsigned)extent < g->half ? face : FACES;
}

/* ---- Regions: the boundary is the sites within reach of the deferred faces, and the interior is the rest ---- */

INLINE bool in_boundary(const geometry *g, site at)
{
    bool boundary = false;
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        boundary |= (g->deferred >> mu & 1) && (at.x[mu] < g->depth || at.x[mu] >= g->extent[mu] - g->depth);
    return boundary;
}

/* The boundary's sites are numbered without gaps, a shell at a time: see shell_sides. */
INLINE site boundary_site(const frame *f, int part, unsigned number)
{
    const geometry *g = &f->lattice;
    int x[4] = {0, 0, 0, 0};
    UNROLL
    for (int mu = 3; mu >= 0; mu--) {
        int sides[4];
        const unsigned sites = shell_sides(g, mu, sides);
        if (number < sites) {
            unsigned rest = 2 * number;
            UNROLL
            for (int nu = 0; nu < 4; nu++) {
                const unsigned side = sides[nu] > 0 ? (unsigned)sides[nu] : 1;
                x[nu] = (int)(rest % side) + (nu > mu ? (g->extent[nu] - sides[nu]) / 2 : 0);
                rest /= side;
            }
            /* The gap in the middle of a shell is even, so it changes no parity. */
            x[0] += (x[0] + x[1] + x[2] + x[3] + ((f->parity & ODD) | part)) & 1;
            x[mu] += 2 * x[mu] >= sides[mu] ? g->extent[mu] - sides[mu] : 0;
        }
        number -= sites; /* past its shell it wraps around, and stays above every other */
    }
    const unsigned index = site_index(g->extent, x);
    x[0] >>= 1;
    return site_at(f, part, x, index);
}
