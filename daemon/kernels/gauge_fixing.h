/* Coulomb and Landau gauge by overrelaxation on the SU(2) subgroups. Only the transformation g changes until the end,
 * so a site writes nothing of its neighbours', and the links gather no rounding. */
#pragma once
#include "link_paths.h"
#include "su3.h"

/* The sum of the transformed links that leave the site, forwards and backwards. */
INLINE matrix leaving_links(const fixing_args *a, site at, matrix g)
{
    matrix sum = m_diagonal(0);
    ROLLED
    for (int step = 0; step < 8; step++) {
        if ((step & 3) >= a->directions)
            continue;
        int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
        const matrix u = walk(&a->links, y, step);
        sum = m_axpy(sum, 1, m_mul(u, m_adjoint(link_at(&a->rotation, y, 0))));
    }
    return m_mul(g, sum);
}

KERNEL(fixing_start, fixing_args)
{
    link_put(&a->rotation, at.x, 0, m_diagonal(1));
}

/* Updates the sites of one parity. */
KERNEL(fixing_relax, fixing_args)
{
    if (SLICE_SET_HAS(a->settled, at.x[3] + f->lattice.origin[3]))
        return;
    matrix g = link_at(&a->rotation, at.x, 0), w = leaving_links(a, at, g);
    UNROLL
    for (int subgroup = 0; subgroup < 3; subgroup++) {
        const int i = subgroup == 2, j = subgroup == 0 ? 1 : 2;
        double size;
        su2 r = best_rotation(w, i, j, &size);
        const double sine = sqrt(r.p.im * r.p.im + c_norm2(r.q)), angle = a->relaxation * atan2(sine, r.p.re);
        if (sine > 0) {
            r.p = c_make(cos(angle), r.p.im * sin(angle) / sine);
            r.q = c_scale(sin(angle) / sine, r.q);
        }
        rotate_rows(&g, r, i, j);
        rotate_rows(&w, r, i, j);
    }
    link_put(&a->rotation, at.x, 0, reunitarised(g));
}

/* Sums the squared divergence of the potential, and Re tr of every link twice. An item is one lane of one time slice.
 */
KERNEL(fixing_quality, fixing_args)
{
    const unsigned times = (unsigned)f->lattice.extent[3], sites = f->lattice.half / times;
    const unsigned first = (unsigned)at.item / a->lanes * sites;
    double divergence = 0, trace = 0;
    ROLLED
    for (unsigned i = (unsigned)at.item % a->lanes; i < 2 * sites; i += a->lanes) {
        const site here = site_numbered(f, (int)(i / sites), first + i % sites);
        const matrix w = leaving_links(a, here, link_at(&a->rotation, here.x, 0));
        divergence += m_norm2(algebra_part(w));
        trace += m_real_trace(w);
    }
    a->sums[at.item] = divergence;
    a->sums[times * a->lanes + at.item] = trace;
}

KERNEL(fixing_apply, fixing_args)
{
    const matrix g = link_at(&a->rotation, at.x, 0);
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
        const matrix u = m_mul(g, walk(&a->links, y, mu));
        link_put(&a->out, at.x, mu, m_mul(u, m_adjoint(link_at(&a->rotation, y, 0))));
    }
}
