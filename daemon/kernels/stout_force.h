/* The chain rule through one step of stout smearing, V = exp(X) U, where X is rho times the algebra's part of C U^+ and
 * C is the sum of the staples. */
#pragma once
#include "link_paths.h"
#include "momentum.h"

/* Gives the change of exp(x) to first order if x changes by b, and sets *value to exp(x). */
LARGE matrix exponential_change(matrix x, matrix b, matrix *value)
{
    int halvings = 0;
    for (; m_norm2(x) > 1 && halvings < 60; halvings++) {
        x = m_axpy(m_diagonal(0), 0.5, x);
        b = m_axpy(m_diagonal(0), 0.5, b);
    }
    matrix e = m_diagonal(1), change = m_diagonal(0);
    ROLLED
    for (int n = 18; n >= 1; n--) {
        change = m_axpy(m_diagonal(0), 1.0 / n, m_axpy(m_mul(x, change), 1, m_mul(b, e)));
        e = m_axpy(m_diagonal(1), 1.0 / n, m_mul(x, e));
    }
    ROLLED
    for (; halvings; halvings--) {
        change = m_axpy(m_mul(change, e), 1, m_mul(e, change));
        e = m_mul(e, e);
    }
    *value = e;
    return change;
}

/* Turns the derivative by V into that by U at fixed staples, and stores that by the staples. It uses that
 * tr(change(x, a) b) = tr(a change(x, b)). */
KERNEL(stout_own_derivative, stout_args)
{
    const link_field *links = &a->field.links, *derivative = &a->field.other;
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        const matrix u = link_at(links, at.x, mu);
        const matrix staples = mu < a->directions ? staple_sum(links, at.x, mu, a->directions) : m_diagonal(0);
        const matrix x = m_axpy(m_diagonal(0), a->rho, algebra_part(m_mul(staples, m_adjoint(u))));
        const matrix after = a->field.momentum
                                 ? m_mul(m_adjoint(momentum_at(&a->field, at, mu)), m_mul(exponential(x), u))
                                 : link_at(derivative, at.x, mu);
        matrix e;
        const matrix by_loops =
            m_axpy(m_diagonal(0), a->rho, algebra_part(exponential_change(x, m_mul(u, m_adjoint(after)), &e)));
        link_put(derivative, at.x, mu, m_axpy(m_mul(m_adjoint(e), after), 1, m_mul(by_loops, staples)));
        link_put(&a->legs, at.x, mu, m_mul(m_adjoint(by_loops), u));
    }
}

/* A link is in the staples of the other three links of each of its plaquettes. */
KERNEL(stout_staple_derivative, stout_args)
{
    ROLLED
    for (int mu = 0; mu < a->directions; mu++) {
        matrix sum = link_at(&a->field.other, at.x, mu);
        ROLLED
        for (int aside = 0; aside < 8; aside++) {
            if ((aside & 3) == mu || (aside & 3) >= a->directions)
                continue;
            int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
            matrix plain = m_diagonal(1), marked = m_diagonal(0);
            ROLLED
            for (int leg = 0; leg < 3; leg++) {
                const int step = leg == 0 ? aside : leg == 1 ? mu : BACK(aside);
                int z[4] = {y[0], y[1], y[2], y[3]};
                const matrix u = walk(&a->field.links, y, step);
                marked = m_axpy(m_mul(marked, u), 1, m_mul(plain, walk(&a->legs, z, step)));
                plain = m_mul(plain, u);
            }
            sum = m_axpy(sum, 1, marked);
        }
        link_put(&a->field.other, at.x, mu, sum);
    }
}
