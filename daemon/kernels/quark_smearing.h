/* Gaussian smearing, other stencils, and wall sinks. */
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

/* Where the first colour of a spin lies in its field, and how far apart the colours are. */
typedef struct {
    size_t first, step;
} colour_places;

INLINE colour_places places_of(const geometry *g, bool planes, unsigned number, int time, int spin)
{
    const unsigned volume = (unsigned)(g->extent[0] * g->extent[1] * g->extent[2]), spins = (unsigned)g->spins;
    const colour_places interleaved = {3 * ((size_t)number * spins + (unsigned)spin), 1};
    const colour_places apart = {((size_t)number + 2 * (size_t)time * volume) * spins + (unsigned)spin,
                                 (size_t)volume * spins};
    return planes ? apart : interleaved;
}

INLINE const double *field_of(const geometry *g, const double *const *columns, int field)
{
    return g->slices == 1 ? columns[field]
                          : columns[field / g->slices] +
                                (size_t)(field % g->slices) * 2 * g->half * SPIN_REALS * (unsigned)g->spins;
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
    for (int nu = 0; nu < 4; nu++)
        x[nu] = nu != mu ? x[nu] : a->face % 2 ? g->extent[nu] - 1 - layer : layer;
    const colour_places from = places_of(g, a->in_planes, array_number(g, x), x[3], spin);
    UNROLL
    for (size_t c = 0; c < 3; c++)
        array_put((double *)a->faces[a->face], 3 * at.item + c,
                  array_get(field_of(g, a->in, field), from.first + c * from.step));
}

/* A stencil's weight for a hop from this face, with the boundary's sign. */
INLINE cplx face_weight(const geometry *g, const smear_args *a, site here, int face)
{
    const int mu = face / 2, x = here.x[mu] + g->origin[mu];
    const bool crosses = face % 2 ? x < a->stride : x + a->stride >= g->global[mu];
    return c_scale(crosses && a->flips >> mu & 1 ? -1 : 1, c_make(a->weights[1 + face][0], a->weights[1 + face][1]));
}

/* out = in + weight Lap in, or the weighted sum of a stencil. Items run over spins, a group of sites, the bundles, and
 * then the groups, so that those which read the same links run together. */
KERNEL(smear_step, smear_args)
{
    const geometry *g = &f->lattice;
    const int spin = (int)at.item & (g->spins - 1);
    const unsigned long long thread = g->spins == 4 ? at.item / 4 : at.item;
    unsigned group = (unsigned)(thread / SMEAR_GROUP);
    const int first = SMEAR_BUNDLE * next_digit(&group, a->bundles), last = a->fields - 1;
    const unsigned counted = group * SMEAR_GROUP + (unsigned)(thread % SMEAR_GROUP), number = a->first_site + counted;
    if (counted >= a->sites)
        return;
    const int stride = OPTION(OPTION_STRIDE);
    const site here = array_site(g, number);
    const double *in[SMEAR_BUNDLE];
    cplx sum[SMEAR_BUNDLE][3];
    UNROLL
    for (int i = 0; i < SMEAR_BUNDLE; i++) {
        in[i] = field_of(g, a->in, first + i < last ? first + i : last);
        sum[i][0] = sum[i][1] = sum[i][2] = c_make(0, 0);
    }
    UNROLL
    for (int face = 0; face < 8; face++) {
        const int mu = face / 2;
        if (OPTION(OPTION_WEIGHTED) ? a->weights[1 + face][0] == 0 && a->weights[1 + face][1] == 0 : mu == 3)
            continue;
        const bool forward = face % 2 == 0,
                   ghost = OPTION(OPTION_GHOSTS) && reaches_ghost(g, here, mu, forward, stride);
        int x[4] = {here.x[0], here.x[1], here.x[2], here.x[3]};
        x[mu] -= !forward;
        matrix u = link_at(&a->links, x, mu);
        if (stride == 2) {
            x[mu] += forward ? 1 : -1;
            u = forward ? m_mul(u, link_at(&a->links, x, mu)) : m_mul(link_at(&a->links, x, mu), u);
        }
        u = forward ? u : m_adjoint(u);
        UNROLL
        for (int n = 0; n < 9 * OPTION(OPTION_WEIGHTED); n++)
            u.e[n / 3][n % 3] = c_mul(face_weight(g, a, here, face), u.e[n / 3][n % 3]);
        x[mu] = here.x[mu] + (forward ? stride : -stride);
        x[mu] += x[mu] < 0 ? g->extent[mu] : x[mu] >= g->extent[mu] ? -g->extent[mu] : 0;
        colour_places from = places_of(g, a->in_planes, array_number(g, x), x[3], spin);
        UNROLL
        for (int i = 0; i < SMEAR_BUNDLE; i++) {
            if (ghost) {
                from.first = face_place(g, a, first + i < last ? first + i : last, mu,
                                        ghost_layer(g, here, mu, forward, stride), here, spin);
                from.step = 1;
            }
            const double *field = ghost ? (const double *)a->faces[face] : in[i];
            const cplx v[3] = {array_get(field, from.first), array_get(field, from.first + from.step),
                               array_get(field, from.first + 2 * from.step)};
            m_add_applied(sum[i], u, v);
        }
    }
    const colour_places from = places_of(g, a->in_planes, number, here.x[3], spin),
                        to = places_of(g, a->out_planes, number, here.x[3], spin);
    UNROLL
    for (size_t n = 0; n < 3 * SMEAR_BUNDLE; n++) {
        if (OPTION(OPTION_WEIGHTED) && a->weights[0][0] == 0 && a->weights[0][1] == 0)
            break;
        const cplx own = array_get(in[n / 3], from.first + n % 3 * from.step), hops = sum[n / 3][n % 3];
        sum[n / 3][n % 3] = OPTION(OPTION_WEIGHTED) ? c_madd(hops, c_make(a->weights[0][0], a->weights[0][1]), own)
                                                    : c_axpy(c_scale(a->weight, hops), 1 - 6 * a->weight, own);
    }
    UNROLL
    for (int n = 0; n < 3 * SMEAR_BUNDLE; n++) {
        if (first + n / 3 <= last) {
            double *out = (double *)field_of(g, (const double *const *)a->out, first + n / 3);
            const size_t place = to.first + (size_t)(n % 3) * to.step;
            const cplx z = sum[n / 3][n % 3];
            array_put(out, place,
                      OPTION(OPTION_WEIGHTED) && a->keep != 0 ? c_axpy(z, a->keep, array_get(out, place)) : z);
        }
    }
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
