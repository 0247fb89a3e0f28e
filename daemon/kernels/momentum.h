/* Molecular dynamics on a momentum P in the algebra: dU = P U dt and dP = G dt conserve S + sum |P|^2 / 2. */
#pragma once
#include "link_field.h"
#include "su3.h"

INLINE cplx *momentum_place(const momentum_args *a, site at, int mu)
{
    return (cplx *)a->momentum + (4 * lexicographic(at) + (size_t)mu) * 9;
}

INLINE matrix momentum_at(const momentum_args *a, site at, int mu)
{
    const chunk *from = (const chunk *)momentum_place(a, at, mu);
    matrix m;
    UNROLL
    for (int i = 0; i < 9; i++) {
        const chunk c = from[i];
        memcpy(&m.e[i / 3][i % 3], &c, sizeof c);
    }
    return algebra_part(m);
}

/* Turns the derivative into the force G in place, and sums |G|^2. */
KERNEL(force_from_derivative, momentum_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        const matrix g = algebra_part(m_mul(link_at(&a->links, at.x, mu), m_adjoint(link_at(&a->other, at.x, mu))));
        link_put(&a->other, at.x, mu, g);
        sums[0] += m_norm2(g);
    }
}

/* Draws a momentum with the weight exp(-|P|^2 / 2). */
LARGE matrix random_momentum(random_stream *r)
{
    cplx z[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        double radius, angle;
        random_pair(r, &radius, &angle);
        z[i] = c_scale(sqrt(-log(radius)), c_make(cos(TWO_PI * angle), sin(TWO_PI * angle)));
    }
    matrix m = m_diagonal(0);
    UNROLL
    for (int i = 0; i < 3; i++) {
        m.e[i][(i + 1) % 3] = z[i];
        m.e[(i + 1) % 3][i] = c_make(-z[i].re, z[i].im);
        m.e[i][i].im = (i == 2 ? 0 : 1 - 2 * i) * z[3].re + (i == 2 ? -2 : 1) * z[3].im / sqrt(3.0);
    }
    return m;
}

/* P = keep P + noise random + step G, unless that would change nothing. Sums the kinetic energy. */
KERNEL(momentum_change, momentum_args)
{
    /* The heatbath never draws from this half of the counter's range. */
    random_stream r = {a->seed, global_number(&f->lattice, at), a->draw, 1u << 31};
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix p = m_diagonal(0);
        if (a->keep != 0)
            p = m_axpy(p, a->keep, momentum_at(a, at, mu));
        if (a->noise != 0)
            p = m_axpy(p, a->noise, random_momentum(&r));
        if (a->step != 0)
            p = m_axpy(p, a->step, link_at(&a->other, at.x, mu));
        sums[0] += m_norm2(p) / 2;
        chunk *to = (chunk *)momentum_place(a, at, mu);
        UNROLL
        for (int i = 0; i < 9; i++) {
            chunk c;
            memcpy(&c, &p.e[i / 3][i % 3], sizeof c);
            if (a->keep != 1 || a->noise != 0 || a->step != 0)
                to[i] = c;
        }
    }
}

/* exp(step P) U. The links that an open field lacks stay zero. */
KERNEL(links_advance, momentum_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->links, at.x, mu);
        const bool missing = mu == 3 && crosses_boundary(&f->lattice, at, 3, true) && m_norm2(u) == 0;
        if (a->momentum)
            u = m_mul(exponential(m_axpy(m_diagonal(0), a->step, momentum_at(a, at, mu))), u);
        link_put(&a->other, at.x, mu, a->reunitarise && !missing ? projected_to_su3(u) : u);
    }
}
