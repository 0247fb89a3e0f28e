/* Packs the sites of a vector that the neighbours' hops will read: as they are for one spin, and projected for four. */
#pragma once
#include "faces.h"
#include "spinor.h"

#if SPINS == 1

INLINE void store_ghost(void *to, unsigned entry, const cell *psi, real scale, int face, bool dagger)
{
    record_store(to, psi, RECORD_BYTES, entry);
}

#else

/* A spatial gamma matrix is [[0, B], [-B, 0]], and each row of B has one entry, a power of i. */
INLINE int gamma_column(int mu, int row)
{
    return mu == 2 ? row : 1 - row;
}

INLINE int gamma_power(int mu, int row)
{
    return mu == 0 ? 1 : mu == 1 ? 2 - 2 * row : 1 + 2 * row;
}

/* The first of the cells that hold a projection's two spins, if the other two are zero. */
INLINE int first_kept(int mu, bool plus)
{
    return mu == 3 && !plus ? COMPONENTS / 2 : 0;
}

/* One component of the two independent spins of (1 +- g_mu) psi. In time it is halved. */
INLINE cplx projected(const cell *psi, int mu, bool plus, int spin, int c)
{
    if (mu == 3)
        return cell_value(psi[first_kept(mu, plus) + 3 * spin + c]);
    return cell_sum(psi[3 * spin + c], psi[3 * (2 + gamma_column(mu, spin)) + c],
                    gamma_power(mu, spin) + (plus ? 0 : 2));
}

INLINE void store_ghost(void *to, unsigned entry, const cell *psi, real scale, int face, bool dagger)
{
    cplx h[COMPONENTS / 2];
    UNROLL
    for (int i = 0; i < COMPONENTS / 2; i++)
        h[i] = c_scale(scale, projected(psi, face / 2, (face % 2 == 0) == dagger, i / 3, i % 3));
    values_store(to, h, COMPONENTS / 2, entry);
}

#endif

/* A thread of this kernel packs one ghost of OPERAND_IN. */
KERNEL(hop_faces, face_targets)
{
    UNROLL
    for (int face = 0; face < FACES; face++) {
        site from;
        unsigned entry;
        if (!packs_face(f, s, at, face, &from, &entry))
            continue;
        cell psi[COMPONENTS + 1];
        const real scale = cells_load(psi, OPERAND(OPERAND_IN), COMPONENTS, from.entry, false);
        store_ghost(a->to[face], entry, psi, scale, face, OPTION(OPTION_HOP) == HOP_DAGGER);
    }
}

INLINE int layer_behind(const geometry *g, site at, int face)
{
    const int mu = face / 2;
    return !(g->partitioned >> mu & 1) ? g->depth : face % 2 ? g->extent[mu] - 1 - at.x[mu] : at.x[mu];
}

INLINE void pack_site(const frame *f, const slot *s, site at, const cell *psi, real scale, bool dagger)
{
    const geometry *g = &f->lattice;
    UNROLL
    for (int face = 0; face < FACES; face++) {
        const int layer = layer_behind(g, at, face);
        if (layer < g->depth)
            store_ghost(f->packed.targets.to[face], ghost_entry(f, s, face, 0, layer, layer_index(g, at, face / 2)),
                        psi, scale, face, dagger);
    }
}

/* A thread that has finished its site of another kernel does the work of hop_faces for that site. It reads the site
 * back, so that the ghosts get the same bits either way. */
LARGE void pack_own_site(const frame *f, const slot *s, site at)
{
    bool is_on_a_face = false;
    UNROLL
    for (int face = 0; face < FACES; face++)
        is_on_a_face |= layer_behind(&f->lattice, at, face) < f->lattice.depth;
    if (!is_on_a_face)
        return;
    cell psi[COMPONENTS + 1];
    const real scale = cells_load(psi, s->vector[f->packed.vector], COMPONENTS, at.entry, false);
    if (SPINS > 1 && f->packed.hop == HOP_DAGGER)
        pack_site(f, s, at, psi, scale, true);
    else
        pack_site(f, s, at, psi, scale, false);
}
