/* From the derivative O by fat links to that by the links U that they are made of.
 *
 * With S_nu as in fattening.h, and since for unitary links S_nu S_nu U is the Lepage paths plus 2 U,
 *
 *   F = (c1 - 6 cL) U + sum_nu S_nu B_nu(U),   B_nu(X) = c3 X + cL S_nu X + sum_rho (c5 S_rho X + c7 S_rho S_sigma X).
 *
 * S_nu is its own adjoint, so the middle legs get the same sum of O. A side leg along rho closes a plaquette between
 * two fields: O and B_rho(U) without its c3, B_rho(O) and U, or c7 S_nu O and S_sigma U. That makes 90 staples a link.
 */
#pragma once
#include "link_paths.h"
#include "projection_derivative.h"

/* sum + k S_nu X, where X lies in the place of direction `place` of a field. */
LARGE matrix add_staples(matrix sum, double k, const staples_args *a, const int *x, int nu, const link_field *field,
                         int place)
{
    ROLLED
    for (int aside = nu; aside < 8; aside += 4) {
        int y[4] = {x[0], x[1], x[2], x[3]};
        advance(y, aside);
        sum = m_axpy(sum, k, staple_around(&a->links, x, a->mu, aside, link_at(field, y, place)));
    }
    return sum;
}

KERNEL(staples_first, staples_args)
{
    ROLLED
    for (int nu = 0; nu < 4; nu++)
        if (nu != a->mu)
            link_put(&a->out, at.x, nu, add_staples(m_diagonal(0), 1, a, at.x, nu, &a->along, a->mu));
}

/* B_nu from the S_nu X. */
KERNEL(staples_second, staples_args)
{
    ROLLED
    for (int nu = 0; nu < 4; nu++) {
        if (nu == a->mu)
            continue;
        matrix sum = m_axpy(m_diagonal(0), a->paths[PATH_3], link_at(&a->along, at.x, a->mu));
        ROLLED
        for (int rho = 0; rho < 4; rho++) {
            if (rho == a->mu)
                continue;
            sum = m_axpy(sum, a->paths[rho == nu ? PATH_LEPAGE : PATH_5], link_at(&a->in, at.x, rho));
            if (rho != nu)
                sum = add_staples(sum, a->paths[PATH_7], a, at.x, rho, &a->in, fourth_direction(a->mu, nu, rho));
        }
        link_put(&a->out, at.x, nu, sum);
    }
}

/* Adds F, from the B_nu. */
KERNEL(staples_last, staples_args)
{
    matrix sum = m_axpy(link_at(&a->out, at.x, a->mu), a->paths[PATH_1] - 6 * a->paths[PATH_LEPAGE],
                        link_at(&a->along, at.x, a->mu));
    ROLLED
    for (int nu = 0; nu < 4; nu++)
        if (nu != a->mu)
            sum = add_staples(sum, 1, a, at.x, nu, &a->in, nu);
    link_put(&a->out, at.x, a->mu, sum);
}

/* The staples along rho from one side of x. Each of the four pairs of fields is taken both ways round. */
INLINE matrix add_sides(matrix sum, const sides_args *a, const int *x, int rho, bool back)
{
    int near[4] = {x[0], x[1], x[2], x[3]};
    advance(near, back ? BACK(a->mu) : a->mu);
    const matrix middle = link_at(&a->levels[0][0], near, rho);
    int far[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        far[i] = near[i] = back ? near[i] : x[i];
    advance(far, rho);
    const int nu = (a->mu ^ rho) == 1 ? rho ^ 2 : rho ^ 1, sigma = fourth_direction(a->mu, nu, rho);
    ROLLED
    for (int n = 0; n < 8; n++) {
        const int kind = n & 1, level = n < 4 ? n & 2 : 1;
        const int first_place = n < 2 ? a->mu : n < 4 ? rho : n < 6 ? nu : sigma;
        const int last_place = n < 2 ? rho : n < 4 ? a->mu : n < 6 ? sigma : nu;
        const matrix first = link_at(&a->levels[level][kind], near, first_place);
        const matrix half = m_mul(back ? m_adjoint(first) : first, middle);
        const matrix last = link_at(&a->levels[2 - level][1 - kind], far, last_place);
        sum = m_axpy(sum, n < 4 ? 1 : a->seven, m_mul(half, back ? last : m_adjoint(last)));
    }
    return sum;
}

KERNEL(staples_sides, sides_args)
{
    ROLLED
    for (int rho = 0; rho < 4; rho++)
        if (rho != a->mu)
            link_put(&a->out, at.x, rho,
                     add_sides(add_sides(link_at(&a->out, at.x, rho), a, at.x, rho, false), a, at.x, rho, true));
}

/* `in` has the derivative by three links in a row at the site of the second, so that a border of two reaches it. */
KERNEL(long_derivative, staples_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix sum = link_at(&a->out, at.x, mu);
        ROLLED
        for (int behind = 0; behind < 3; behind++) {
            int y[4], second[4];
            UNROLL
            for (int nu = 0; nu < 4; nu++)
                y[nu] = second[nu] = at.x[nu] + (nu == mu) * (1 - behind);
            matrix m = link_at(&a->in, second, mu);
            advance(y, BACK(mu));
            ROLLED
            for (int k = 0; k < behind; k++)
                m = m_mul(m_adjoint(walk(&a->links, y, mu)), m);
            UNROLL
            for (int nu = 0; nu < 4; nu++)
                y[nu] = second[nu] + 2 * (nu == mu);
            ROLLED
            for (int k = behind; k < 2; k++)
                m = m_mul(m, walk(&a->links, y, BACK(mu)));
            sum = m_axpy(sum, 1, m);
        }
        link_put(&a->out, at.x, mu, sum);
    }
}

/* Works in place. It sums the links that took the SVD, and those that were filtered. */
KERNEL(unitary_derivative, projection_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        projection_way way;
        link_put(&a->derivative, at.x, mu,
                 projection_derivative(link_at(&a->before, at.x, mu), link_at(&a->after, at.x, mu),
                                       link_at(&a->derivative, at.x, mu), a->filter, &way));
        sums[0] += way != BY_INVARIANTS;
        sums[1] += way == BY_FILTERED_SVD;
    }
}
