/* The staggered hopping term, H = K - K^+ with K chi(x) = sum_mu eta_mu(x) [F_mu(x) chi(x+mu) + L_mu(x) chi(x+3mu)].
 * It takes the Wilson kernel's options, with the number 2m as the site term. H^+ = -H is left to the sign. */
#pragma once
#include "faces.h"
#include "fusion.h"
#include "packed_links.h"

/* sum += weight * (the link) chi, over one link of this length. */
INLINE void add_link(spinor *sum, const frame *f, const slot *s, const operator_fields *fields, site at, int face,
                     int steps, real weight)
{
    const geometry *g = &f->lattice;
    const int mu = face / 2, part = f->parity / BOTH_PARITIES & ~at.parity;
    const int form = steps == 1 && OPTION(OPTION_LONG_LINKS) ? FAT_LINK : OPTION(OPTION_LINK_REALS);
    const bool forward = face % 2 == 0, ghost = reads_ghost(f, at, mu, forward, steps);
    const int layer = ghost_layer(g, at, mu, forward, steps);
    const unsigned next = ghost ? layer_index(g, at, mu) : distant_index(g, at, mu, forward, steps);

    cell chi[COMPONENTS + 1];
    weight *= cells_load(chi, ghost ? f->ghosts : OPERAND(OPERAND_IN), COMPONENTS,
                         ghost ? ghost_entry(f, s, face, part, layer, next) : (unsigned)part * g->padded + next, false);
    if (((s->flips >> mu & 1) & odd_crossings(g, at, mu, forward, steps)) ^ eta_is_negative(at, mu) ^ !forward)
        weight = -weight;

    const void *field = links_of(steps == 1 ? fields->links : fields->long_links, g, form, steps,
                                 forward ? at.parity : 1 - at.parity, mu);
    const unsigned behind = ghost ? g->padded + (unsigned)layer * g->layer[mu] + next : next;
    cplx factor, h[3];
    matrix u = link_load(field, form, forward ? at.index : behind, &factor);
    factor = c_scale(weight, forward ? factor : c_conj(factor));
    u = forward ? u : m_adjoint(u);
    UNROLL
    for (int c = 0; c < 3; c++)
        h[c] = has_phase(form) ? c_mul(factor, cell_value(chi[c])) : c_scale(factor.re, cell_value(chi[c]));
    UNROLL
    for (int n = 0; n < 9; n++)
        sum->c[n % 3] = c_madd(sum->c[n % 3], u.e[n % 3][n / 3], h[n / 3]);
}

KERNEL(staggered_hop, hop_args)
{
    const operator_fields *fields = &s->fields[a->fields];
    const int addend = OPTION(OPTION_ADDEND), inverse = OPTION(OPTION_INVERSE);
    const real scalar_inverse = inverse != INVERT_NOTHING ? (real)s->inverse_diagonal : 1;

    spinor w = spinor_zero();
    if (OPTION(OPTION_HOP) != HOP_NONE) {
        const real factor = a->sign * scalar_inverse;
        const real near = factor * (real)fields->link_scale, far = factor * (real)fields->long_scale;
        UNROLL
        for (int face = 0; face < FACES; face++) {
            add_link(&w, f, s, fields, at, face, 1, near);
            if (OPTION(OPTION_LONG_LINKS))
                add_link(&w, f, s, fields, at, face, 3, far);
        }
    }
    if (addend != ADD_NOTHING) {
        const real factor = (inverse == INVERT_ALL ? scalar_inverse : 1) * (addend == ADD_X ? 1 : (real)s->diagonal);
        w = spinor_axpy(w, factor, spinor_load(OPERAND(OPERAND_X), at.entry));
    }
    finish_fused(f, s, at, w, sums);
}
