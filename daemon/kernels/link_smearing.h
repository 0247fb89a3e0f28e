/* New links from old: smearing, the Wilson flow with its observables, and a twist. */
#pragma once
#include "link_paths.h"
#include "su3.h"

/* An open field's links in time are zero on the last slice, and stay so. */
INLINE bool is_missing(const frame *f, const link_step_args *a, site at, int mu)
{
    return a->open && mu == 3 && crosses_boundary(&f->lattice, at, 3, true);
}

/* keep U + weight staples, projected. Links in the other directions are copied. */
KERNEL(links_ape, link_step_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->links, at.x, mu);
        if (mu < a->directions && !is_missing(f, a, at, mu))
            u = projected_to_su3(
                m_axpy(m_axpy(m_diagonal(0), a->keep, u), a->weight, staple_sum(&a->links, at.x, mu, a->directions)));
        link_put(&a->out[0], at.x, mu, u);
    }
}

/* X = weight Z + keep X, with Z the flow's generator, and then exp(X) U. X lies in out[1], if there is one. */
KERNEL(links_flow, link_step_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->links, at.x, mu);
        if (mu < a->directions) {
            matrix staples = staple_sum(&a->links, at.x, mu, a->directions);
            if (a->mirrors && mu < 3 && depth_in_time(&f->lattice, at) == 0)
                staples = m_axpy(staples, 1,
                                 staple(&a->links, at.x, mu, crosses_boundary(&f->lattice, at, 3, true) ? BACK(3) : 3));
            const matrix loops = m_mul(staples, m_adjoint(u));
            matrix x = m_axpy(m_diagonal(0), a->weight, algebra_part(loops));
            if (a->keep != 0)
                x = m_axpy(x, a->keep, link_at(&a->out[1], at.x, mu));
            if (a->out[1].data)
                link_put(&a->out[1], at.x, mu, x);
            u = m_mul(exponential(x), u);
        }
        link_put(&a->out[0], at.x, mu, u);
    }
}

/* The field of HYP's level before for a link along mu, in a staple in the plane of mu and `aside`. The first level's
 * links are named by the direction that they have been smeared in, and the second's by the one that they have not. */
INLINE const link_field *hyp_field(const link_step_args *a, int mu, int aside, int left_out)
{
    const int name = a->level == 1 ? fourth_direction(mu, aside, left_out) : aside;
    return a->level ? &a->in[(name - mu - 1) & 3] : &a->links;
}

KERNEL(links_hyp, link_step_args)
{
    const int links = a->level == 2 ? 4 : 12;
    ROLLED
    for (int n = 0; n < links; n++) {
        const int mu = n % 4, name = (mu + 1 + n / 4) & 3;
        matrix sum = m_axpy(m_diagonal(0), a->keep, link_at(&a->links, at.x, mu));
        ROLLED
        for (int aside = 0; aside < 8; aside++) {
            const int nu = aside & 3;
            if (nu == mu || (a->level < 2 && (nu == name) != (a->level == 0)))
                continue;
            int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
            advance(y, aside);
            const matrix middle = link_at(hyp_field(a, mu, nu, name), y, mu);
            sum = m_axpy(sum, a->weight, staple_around(hyp_field(a, nu, mu, name), at.x, mu, aside, middle));
        }
        link_put(&a->out[n / 4], at.x, mu, is_missing(f, a, at, mu) ? m_diagonal(0) : projected_to_su3(sum));
    }
}

KERNEL(links_twist, twist_args)
{
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        link_put(&a->out, at.x, mu, m_times(c_from(a->phase[mu]), link_at(&a->links, at.x, mu)));
}

/* Sums the energy density from plaquettes and from clovers, and 4 pi^2 times the topological charge. A slice at an open
 * boundary has no electric field, and counts half, as in the action. */
KERNEL(links_energy, link_step_args)
{
    const bool at_end = a->open && depth_in_time(&f->lattice, at) == 0;
    ROLLED
    for (int mu = 0; mu < 3; mu++) {
        const int nu = (mu + 1) % 3, rho = (mu + 2) % 3;
        const matrix electric = at_end ? m_diagonal(0) : algebra_part(field_strength(&a->links, at.x, mu, 3));
        const matrix magnetic = algebra_part(field_strength(&a->links, at.x, nu, rho));
        sums[0] += is_missing(f, a, at, 3) ? 0 : 2 * (3 - m_real_trace(plaquette(&a->links, at.x, mu, 3)));
        sums[0] += (at_end ? 1 : 2) * (3 - m_real_trace(plaquette(&a->links, at.x, nu, rho)));
        sums[1] += m_norm2(electric) + (at_end ? 0.5 : 1) * m_norm2(magnetic);
        sums[2] += m_overlap(electric, magnetic);
    }
}
