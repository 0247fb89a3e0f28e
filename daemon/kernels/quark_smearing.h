/* Gaussian smearing and wall sinks. They work on the arrays as they lie: a thread takes the three colours of one spin,
 * so a warp reads whole cache lines, and the threads of a site share its links. */
#pragma once
#include "faces.h"
#include "link_field.h"
#include "plane_waves.h"

/* A face is [column and slice][layer][site of the layer][spin][colour]. */
INLINE size_t face_place(const geometry *g, const smear_args *a, int field, int mu, int layer, site at, int spin)
{
    unsigned number = 0;
    UNROLL
    for (int nu = 3; nu >= 0; nu--)
        number = nu == mu ? number : number * (unsigned)g->extent[nu] + (unsigned)at.x[nu];
    const size_t layer_sites = 2 * g->half / (unsigned)g->extent[mu];
    return 3 * (((size_t)(field * a->stride + layer) * layer_sites + number) * (unsigned)g->spins + (unsigned)spin);
}

INLINE size_t spin_place(const geometry *g, int slice, unsigned number, int spin)
{
    return 3 * (((size_t)slice * 2 * g->half + number) * (unsigned)g->spins + (unsigned)spin);
}

INLINE unsigned array_number(const geometry *g, const int *x)
{
    return 2 * site_index(g->extent, x) + (unsigned)(x[0] & 1);
}

/* An item is one spin of the face. */
KERNEL(smear_face, smear_args)
{
    const geometry *g = &f->lattice;
    const int mu = a->face / 2, spin = (int)at.item & (g->spins - 1);
    unsigned rest = (unsigned)(at.item / (unsigned)g->spins);
    int x[4];
    UNROLL
    for (int nu = 0; nu < 4; nu++) {
        x[nu] = nu == mu ? 0 : (int)(rest % (unsigned)g->extent[nu]);
        rest /= nu == mu ? 1 : (unsigned)g->extent[nu];
    }
    const int layer = (int)rest % a->stride, field = (int)rest / a->stride;
    UNROLL
    for (int nu = 0; nu < 3; nu++)
        x[nu] = nu != mu ? x[nu] : a->face % 2 ? g->extent[nu] - 1 - layer : layer;
    const size_t from = spin_place(g, field % g->slices, array_number(g, x), spin);
    UNROLL
    for (size_t c = 0; c < 3; c++)
        array_put((double *)a->faces[a->face], 3 * at.item + c, array_get(a->in[field / g->slices], from + c));
}

/* out = in + weight Lap in. Items run over spins, a group of sites, the fields, and then the groups, so that those
 * which read the same links run together. */
KERNEL(smear_step, smear_args)
{
    const geometry *g = &f->lattice;
    const int spin = (int)at.item & (g->spins - 1);
    const unsigned long long thread = g->spins == 4 ? at.item / 4 : at.item;
    unsigned group = (unsigned)(thread / SMEAR_GROUP);
    const int field = next_digit(&group, a->fields), column = field / g->slices, slice = field % g->slices;
    const unsigned counted = group * SMEAR_GROUP + (unsigned)(thread % SMEAR_GROUP), number = a->first_site + counted;
    if (counted >= a->sites)
        return;
    const site here = array_site(g, number);
    cplx sum[3] = {c_make(0, 0), c_make(0, 0), c_make(0, 0)};
    UNROLL
    for (int face = 0; face < 6; face++) {
        const int mu = face / 2;
        const bool forward = face % 2 == 0, ghost = reaches_ghost(g, here, mu, forward, a->stride);
        int x[4] = {here.x[0], here.x[1], here.x[2], here.x[3]};
        x[mu] += forward ? a->stride : -a->stride;
        x[mu] += x[mu] < 0 ? g->extent[mu] : x[mu] >= g->extent[mu] ? -g->extent[mu] : 0;
        const double *from = ghost ? (const double *)a->faces[face] : a->in[column];
        const size_t place = ghost
                                 ? face_place(g, a, field, mu, ghost_layer(g, here, mu, forward, a->stride), here, spin)
                                 : spin_place(g, slice, array_number(g, x), spin);
        cplx v[3] = {array_get(from, place), array_get(from, place + 1), array_get(from, place + 2)};
        if (a->stride == 2) {
            cplx moved[3] = {c_make(0, 0), c_make(0, 0), c_make(0, 0)};
            x[mu] = here.x[mu] + (forward ? 1 : -2);
            const matrix far = link_at(&a->links, x, mu);
            m_add_applied(moved, forward ? far : m_adjoint(far), v);
            memcpy(v, moved, sizeof v);
        }
        x[mu] = here.x[mu] - !forward;
        const matrix near = link_at(&a->links, x, mu);
        m_add_applied(sum, forward ? near : m_adjoint(near), v);
    }
    const size_t place = spin_place(g, slice, number, spin);
    UNROLL
    for (size_t c = 0; c < 3; c++)
        array_put(a->out[column], place + c,
                  c_axpy(c_scale(a->weight, sum[c]), 1 - 6 * a->weight, array_get(a->in[column], place + c)));
}

/* An item is a real of a site, a lane, a corner, and a time slice of a slice. */
KERNEL(wall_sums, wall_args)
{
    const geometry *g = &f->lattice;
    const unsigned reals = 6 * (unsigned)g->spins, volume = 2 * g->half / (unsigned)g->extent[3];
    const unsigned which = (unsigned)(at.item % reals), lane = (unsigned)(at.item / reals % a->lanes);
    const unsigned wall = (unsigned)(at.item / reals / a->lanes);
    const int zero[4] = {0, 0, 0, 0};
    const double *in = a->in + (size_t)(wall / a->corners) * volume * reals + which;
    double sum = 0;
    for (unsigned number = lane; number < volume; number += a->lanes)
        if (a->corners == 1 || (unsigned)cube_corner(array_site(g, number), zero) == wall % a->corners)
            sum += in[(size_t)number * reals];
    a->out[((size_t)wall * reals + which) * a->lanes + lane] = sum;
}

/* Puts the sums on the first site of each time slice, or on its first cube, and zeros elsewhere. An item is a real. */
KERNEL(wall_spread, wall_args)
{
    const geometry *g = &f->lattice;
    const unsigned reals = 6 * (unsigned)g->spins, place = (unsigned)(at.item / reals);
    const site here = array_site(g, place % (2 * g->half));
    const int side = a->corners == 1 ? 1 : 2, zero[4] = {0, 0, 0, 0};
    const bool first =
        here.x[0] + g->origin[0] < side && here.x[1] + g->origin[1] < side && here.x[2] + g->origin[2] < side;
    const size_t wall =
        (size_t)(place / (2 * g->half / (unsigned)g->extent[3])) * a->corners + (size_t)cube_corner(here, zero);
    a->out[at.item] = first ? a->in[wall * reals + at.item % reals] : 0;
}
