/* Products of links along paths. A step is a direction mu, or BACK(mu). */
#pragma once
#include "link_field.h"

#define BACK(mu) ((mu) ^ 4)

INLINE void advance(int *x, int step)
{
    UNROLL
    for (int nu = 0; nu < 4; nu++)
        x[nu] += nu != (step & 3) ? 0 : step & 4 ? -1 : 1;
}

/* Moves x by one step, and returns the link that was walked. */
LARGE matrix walk(const link_field *u, int *x, int step)
{
    int mu = step & 3, from[4];
    bool back = step & 4;
    UNROLL
    for (int nu = 0; nu < 4; nu++) {
        from[nu] = x[nu] - (back && nu == mu);
        x[nu] = from[nu] + (!back && nu == mu);
    }
    matrix m = link_at(u, from, mu);
    return back ? m_adjoint(m) : m;
}

/* The path from x to x + along that steps aside first. */
INLINE matrix staple(const link_field *u, const int *x, int along, int aside)
{
    int y[4] = {x[0], x[1], x[2], x[3]};
    matrix m = walk(u, y, aside);
    m = m_mul(m, walk(u, y, along));
    return m_mul(m, walk(u, y, BACK(aside)));
}

/* The staple from x that steps aside, and has `middle` as its second leg. */
INLINE matrix staple_around(const link_field *u, const int *x, int along, int aside, matrix middle)
{
    int y[4] = {x[0], x[1], x[2], x[3]};
    const matrix first = m_mul(walk(u, y, aside), middle);
    advance(y, along);
    return m_mul(first, walk(u, y, BACK(aside)));
}

/* Gives the direction that differs from three distinct ones. */
INLINE int fourth_direction(int mu, int nu, int rho)
{
    return 6 - mu - nu - rho;
}

/* The loop from x that takes the first step, then the second. */
INLINE matrix plaquette(const link_field *u, const int *x, int first, int second)
{
    int y[4] = {x[0], x[1], x[2], x[3]};
    return m_mul(staple(u, x, second, first), m_adjoint(walk(u, y, second)));
}

/* (Q - Q^+) / 8, with Q the four plaquettes around x. */
INLINE matrix field_strength(const link_field *u, const int *x, int mu, int nu)
{
    matrix q = m_diagonal(0);
    ROLLED
    for (int leaf = 0, first = mu, second = nu; leaf < 4; leaf++) {
        q = m_axpy(q, 0.125, plaquette(u, x, first, second));
        int turned = BACK(first);
        first = second;
        second = turned;
    }
    return m_axpy(q, -1, m_adjoint(q));
}

/* The staples of a link, in the first so many directions. */
INLINE matrix staple_sum(const link_field *u, const int *x, int mu, int directions)
{
    matrix sum = m_diagonal(0);
    ROLLED
    for (int aside = 0; aside < 8; aside++)
        if ((aside & 3) != mu && (aside & 3) < directions)
            sum = m_axpy(sum, 1, staple(u, x, mu, aside));
    return sum;
}

/* Sums Re tr of the six plaquettes, and of the four links. */
KERNEL(links_observe, link_array_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        ROLLED
        for (int nu = 0; nu < mu; nu++)
            sums[0] += m_real_trace(plaquette(&a->links, at.x, mu, nu));
        sums[1] += m_real_trace(link_at(&a->links, at.x, mu));
    }
}
