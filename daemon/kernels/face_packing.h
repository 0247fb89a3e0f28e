/* Packs the sites of a vector that the neighbours' hops will read: as they are for one spin, and projected for four.
 *
 * The face is a variable here. A small lattice runs each instruction about once, so a copy of the code for each face
 * would spend its time on fetching instructions. */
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

/* This stores the two independent spins of (1 +- g_mu) psi, halved in time. */
INLINE void store_ghost(void *to, unsigned entry, const cell *psi, real scale, int face, bool dagger)
{
    const int mu = face / 2;
    const bool plus = (face % 2 == 0) == dagger;
    cplx h[COMPONENTS / 2];
    UNROLL
    for (int spin = 0; spin < 2; spin++) {
        const int power = gamma_power(mu, spin) + (plus ? 0 : 2);
        UNROLL
        for (int c = 0; c < 3; c++) {
            const cell upper = psi[3 * spin + c], lower = psi[6 + 3 * spin + c], crossed = psi[9 - 3 * spin + c];
            const cplx sum = cell_sum(mu == 3 && !plus ? lower : upper, mu == 2 ? lower : crossed, power, mu < 3);
            h[3 * spin + c] = c_scale(scale, sum);
        }
    }
    values_store(to, h, COMPONENTS / 2, entry);
}

#endif

/* A thread of this kernel packs one ghost of OPERAND_IN. */
KERNEL(hop_faces, face_targets)
{
    site from;
    unsigned entry;
    const int face = face_to_pack(f, s, at, &from, &entry);
    if (face == FACES)
        return;
    cell psi[COMPONENTS + 1];
    const real scale = cells_load(psi, OPERAND(OPERAND_IN), COMPONENTS, from.entry, false);
    store_ghost(a->to[face], entry, psi, scale, face, OPTION(OPTION_HOP) == HOP_DAGGER);
}

INLINE int layer_behind(const geometry *g, site at, int face)
{
    const int x = along(at.x, face / 2);
    return face % 2 ? along(g->extent, face / 2) - 1 - x : x;
}

/* A thread that has finished its site of another kernel does the work of hop_faces for that site. It reads the site
 * back, so that the ghosts get the same bits either way. */
LARGE void pack_own_site(const frame *f, const packed_vector *packed, const slot *s, site at)
{
    const geometry *g = &f->lattice;
    unsigned faces = 0;
    UNROLL
    for (int face = 0; face < FACES; face++)
        faces |= (unsigned)(g->partitioned >> face / 2 & 1 && layer_behind(g, at, face) < g->depth) << face;
    if (!faces)
        return;
    cell psi[COMPONENTS + 1];
    const real scale = cells_load(psi, s->vector[packed->vector], COMPONENTS, at.entry, false);
    ROLLED
    for (; faces; faces &= faces - 1) {
        const int face = lowest_bit(faces);
        const unsigned entry = ghost_entry(f, s, face, 0, layer_behind(g, at, face), layer_index(g, at, face / 2));
        store_ghost(packed->targets.to[face], entry, psi, scale, face, packed->hop == HOP_DAGGER);
    }
}
