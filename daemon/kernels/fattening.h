/* Fat and long links. With S_nu(X) the two staples in direction nu around a field X that runs along mu,
 *
 *   F = c1 U + sum_nu S_nu(c3 U + sum_rho S_rho(c5 U + c7 S_sigma(U))) + Lepage
 *
 * for distinct nu, rho and sigma. Each bracket is a field, so a link takes 30 staples instead of 84 longer paths. A
 * bracket's field keeps the one for nu in the place of direction nu. */
#pragma once
#include "link_paths.h"
#include "unitarise.h"

KERNEL(fatten_inner, fatten_args)
{
    const matrix link = m_axpy(m_diagonal(0), a->paths[PATH_5], link_at(&a->links, at.x, a->mu));
    ROLLED
    for (int sigma = 0; sigma < 4; sigma++) {
        if (sigma == a->mu)
            continue;
        matrix sum = link;
        ROLLED
        for (int aside = sigma; aside < 8; aside += 4)
            sum = m_axpy(sum, a->paths[PATH_7], staple(&a->links, at.x, a->mu, aside));
        link_put(&a->out, at.x, sigma, sum);
    }
}

KERNEL(fatten_middle, fatten_args)
{
    const matrix link = m_axpy(m_diagonal(0), a->paths[PATH_3], link_at(&a->links, at.x, a->mu));
    ROLLED
    for (int nu = 0; nu < 4; nu++) {
        if (nu == a->mu)
            continue;
        matrix sum = link;
        ROLLED
        for (int aside = 0; aside < 8; aside++) {
            if (aside % 4 == a->mu || aside % 4 == nu)
                continue;
            int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
            advance(y, aside);
            const matrix inner = link_at(&a->in, y, fourth_direction(a->mu, nu, aside % 4));
            sum = m_axpy(sum, 1, staple_around(&a->links, at.x, a->mu, aside, inner));
        }
        link_put(&a->out, at.x, nu, sum);
    }
}

/* A Lepage path goes on in the same sense. Both senses at once would add paths that turn back, which cancel only if the
 * links are exactly unitary. */
KERNEL(fatten_outer, fatten_args)
{
    matrix sum = m_axpy(m_diagonal(0), a->paths[PATH_1], link_at(&a->links, at.x, a->mu));
    ROLLED
    for (int aside = 0; aside < 8; aside++) {
        if (aside % 4 == a->mu)
            continue;
        int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
        advance(y, aside);
        matrix middle = link_at(&a->in, y, aside % 4);
        if (a->paths[PATH_LEPAGE] != 0)
            middle = m_axpy(middle, a->paths[PATH_LEPAGE], staple(&a->links, y, a->mu, aside));
        sum = m_axpy(sum, 1, staple_around(&a->links, at.x, a->mu, aside, middle));
    }
    link_put(&a->out, at.x, a->mu, sum);
}

KERNEL(links_lengthen, fatten_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
        matrix m = m_axpy(m_diagonal(0), a->paths[PATH_NAIK], walk(&a->links, y, mu));
        m = m_mul(m, walk(&a->links, y, mu));
        link_put(&a->out, at.x, mu, m_mul(m, walk(&a->links, y, mu)));
    }
}

/* Projects the links in place, and sums the number that took the SVD. */
KERNEL(links_unitarise, fatten_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        bool used_svd;
        link_put(&a->out, at.x, mu, unitarised(link_at(&a->out, at.x, mu), &used_svd));
        sums[0] += used_svd;
    }
}
