/* The Wilson hopping term, H = -1/2 sum_mu w_mu [(1 - g_mu) U_mu(x) psi(x+mu) + (1 + g_mu) U_mu(x-mu)^+ psi(x-mu)],
 * with the site-local term and a solver's next step fused in. arguments.h lists the forms. */
#pragma once
#include "face_packing.h"
#include "fusion.h"
#include "packed_links.h"
#include "twist.h"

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
                    gamma_power(mu, spin) + (plus ? 0 : 2), 1);
}

/* sum += weight (1 +- g_mu) u psi: project to two spins, multiply, reconstruct. */
INLINE void add_projected(spinor *sum, real weight, int mu, bool plus, matrix u, const cell *psi)
{
    const int sign = plus ? 0 : 2; /* as a power of i */
    UNROLL
    for (int spin = 0; spin < 2; spin++) {
        const int other = 2 + gamma_column(mu, spin), kept = plus ? spin : 2 + spin;
        cplx h[3];
        UNROLL
        for (int c = 0; c < 3; c++)
            h[c] = projected(psi, mu, plus, spin, c);
        UNROLL
        for (int c = 0; c < 3; c++) {
            cplx moved = c_madd(c_madd(c_mul(u.e[c][0], h[0]), u.e[c][1], h[1]), u.e[c][2], h[2]);
            if (mu == 3) {
                sum->c[3 * kept + c] = c_axpy(sum->c[3 * kept + c], 2 * weight, moved);
            } else {
                cplx lower = c_rotate(moved, gamma_power(mu, other - 2) + sign + 2);
                sum->c[3 * spin + c] = c_axpy(sum->c[3 * spin + c], weight, moved);
                sum->c[3 * other + c] = c_axpy(sum->c[3 * other + c], weight, lower);
            }
        }
    }
}

/* A ghost is a projection. It is loaded as a spinor that projects to it, so that only the loads differ. */
INLINE real ghost_load(cell *psi, const void *ghosts, unsigned entry, int mu, bool plus)
{
    cell half[COMPONENTS / 2 + 1];
    const real scale = cells_load(half, ghosts, COMPONENTS / 2, entry, false);
    memset(psi, 0, COMPONENTS * sizeof(cell));
    UNROLL
    for (int i = 0; i < COMPONENTS / 2; i++)
        psi[first_kept(mu, plus) + i] = half[i];
    return scale;
}

/* sum += weight (1 -+ g_mu) U psi, for the hop across one face. `next` numbers the site of psi, or its ghost. */
INLINE void add_hop(spinor *sum, const frame *f, const slot *s, const void *links, site at, int face, bool ghost,
                    unsigned next, real weight, bool dagger, const cell *psi)
{
    const geometry *g = &f->lattice;
    const int reals = OPTION(OPTION_LINK_REALS), mu = face / 2;
    const bool forward = face % 2 == 0;
    cplx link_factor = c_make(1, 0);
    if ((s->flips >> mu & 1) & crosses_boundary(g, at, mu, forward))
        weight = -weight;
    /* No hop starts or ends on an open boundary, so vectors that are zero there stay so. */
    if (OPTION(OPTION_TEMPORAL) == TIME_OPEN &&
        (depth_in_time(g, at) == 0 || (mu == 3 && at.x[3] + g->origin[3] == (forward ? g->global[3] - 2 : 1))))
        weight = 0;
    const void *field = links_of(links, g, reals, 1, forward ? at.parity : 1 - at.parity, mu);
    const bool is_unit = mu == 3 && OPTION(OPTION_TEMPORAL) == TIME_UNIT_LINKS && !crosses_boundary(g, at, mu, forward);
    matrix u = is_unit
                   ? m_diagonal(1)
                   : plain_link_load(field, reals, forward ? at.index : next + (ghost ? g->padded : 0), &link_factor);
    add_projected(sum, weight * link_factor.re, mu, forward == dagger, forward ? u : m_adjoint(u), psi);
}

/* factor H in, or its adjoint, at one site. */
INLINE spinor hop(const frame *f, const slot *s, const void *links, site at, real factor, bool dagger)
{
    const geometry *g = &f->lattice;
    const int part = part_of(f, 1 - at.parity, at.slice); /* of the neighbours */
    const real temporal = -factor / 2, spatial = temporal * (real)s->spatial_weight;
    spinor sum = spinor_zero();
    UNROLL
    for (int step = 0; step < 8; step++) {
        const int mu = step / 2;
        const bool forward = step % 2 == 0;
        const bool ghost = reads_ghost(f, at, mu, forward, 1);
        const unsigned next = ghost ? layer_index(g, at, mu) : neighbour_index(g, at, mu, forward);
        cell psi[COMPONENTS + 1];
        real weight = mu == 3 ? temporal : spatial;
        if (ghost)
            weight *= ghost_load(psi, f->ghosts, ghost_entry(f, s, step, part, 0, next), mu, forward == dagger);
        else
            weight *= cells_load(psi, OPERAND(OPERAND_IN), COMPONENTS, (unsigned)part * g->padded + next, false);
        add_hop(&sum, f, s, links, at, step, ghost, next, weight, dagger, psi);
    }
    return sum;
}

LARGE spinor hop_if_any(const frame *f, const slot *s, const void *links, site at, real factor)
{
    if (OPTION(OPTION_HOP) == HOP_PLAIN)
        return hop(f, s, links, at, factor, false);
    if (OPTION(OPTION_HOP) == HOP_DAGGER)
        return hop(f, s, links, at, factor, true);
    return spinor_zero();
}

KERNEL(wilson_hop, hop_args)
{
    const operator_fields *fields = &s->fields[a->fields];
    const int addend = OPTION(OPTION_ADDEND), inverse = OPTION(OPTION_INVERSE);
    /* If A is a number, its inverse goes into the other factors. */
    const bool is_number = !OPTION(OPTION_CLOVER) && !OPTION(OPTION_TWISTED);
    const real scalar_inverse = is_number && inverse != INVERT_NOTHING ? (real)s->inverse_diagonal : 1;
    const real mu = (real)(a->dagger ? -s->mu[at.parity] : s->mu[at.parity]);

    spinor w = hop_if_any(f, s, fields->links, at, a->sign * scalar_inverse);
    if (inverse == INVERT_ALL)
        w = spinor_axpy(w, scalar_inverse, spinor_load(OPERAND(OPERAND_X), at.entry));
    if (!is_number && inverse != INVERT_NOTHING)
        w = site_invert(f, s, fields, at, mu, w);
    if (addend != ADD_NOTHING && inverse != INVERT_ALL) {
        const spinor x = spinor_load(OPERAND(OPERAND_X), at.entry);
        w = spinor_axpy(w, 1, addend == ADD_SITE_TERM ? site_multiply(f, s, fields, at, mu, x) : x);
    }
    spinor copy = w;
    if (inverse == INVERT_HOP_AND_COPY)
        copy = site_invert(f, s, fields, at, -mu, w);
    finish_fused(f, s, at, w, sums);
    if (inverse == INVERT_HOP_AND_COPY)
        spinor_store(OPERAND(OPERAND_Y), at.entry, copy);
}
