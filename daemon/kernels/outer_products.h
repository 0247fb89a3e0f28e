/* The derivative of a staggered action by the fat and long links: outer products of solutions. */
#pragma once
#include "link_paths.h"

KERNEL(bundle_gather, bundle_args)
{
    matrix m;
    UNROLL
    for (int n = 0; n < 9; n++) {
        const double *from = at.parity ? a->sites[1][n / 3] : a->sites[0][n / 3];
        m.e[n % 3][n / 3] = from ? c_from(from + 6 * lexicographic(at) + (size_t)(2 * (n % 3))) : c_make(0, 0);
    }
    link_put(&a->bundle, at.x, a->mu, m);
}

/* Gives the sign of the link that starts so many steps behind the site: its phase, its boundary sign, and -1 if it
 * starts on an odd site. */
INLINE double product_sign(const geometry *g, const products_args *a, site at, int mu)
{
    bool negative = eta_is_negative(at, mu) != ((at.parity + a->behind) & 1);
    UNROLL
    for (int nu = 0; nu < 4; nu++)
        for (int k = 1 - a->behind; nu == mu && a->flips >> mu & 1 && k <= a->ahead; k++)
            negative ^= (at.x[nu] + g->origin[nu] + k) % g->global[nu] == 0;
    return negative ? -1 : 1;
}

/* out += sign sum_i weight_i z_i(x - behind mu) z_i(x + ahead mu)^+ */
KERNEL(bundle_products, products_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        int from[4], to[4];
        UNROLL
        for (int nu = 0; nu < 4; nu++) {
            from[nu] = at.x[nu] - (nu == mu) * a->behind;
            to[nu] = at.x[nu] + (nu == mu) * a->ahead;
        }
        matrix sum = m_diagonal(0);
        ROLLED
        for (int first = 0; first < a->count; first += 3) {
            matrix z = link_at(&a->bundle, from, first / 3);
            UNROLL
            for (int n = 0; n < 9; n++)
                z.e[n / 3][n % 3] = c_scale(a->weights[first + n % 3], z.e[n / 3][n % 3]);
            sum = m_axpy(sum, 1, m_mul(z, m_adjoint(link_at(&a->bundle, to, first / 3))));
        }
        link_put(&a->out, at.x, mu, m_axpy(link_at(&a->out, at.x, mu), product_sign(&f->lattice, a, at, mu), sum));
    }
}
