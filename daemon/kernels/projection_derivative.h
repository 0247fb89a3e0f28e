/* From the derivative O by W = V (V^+ V)^(-1/2) to that by V.
 *
 * With V = L S R^+, the result is W Y, where Y is C = W^+ O - O^+ W with each element in the basis R divided by
 * s_i + s_j. That grows without bound as V becomes singular. So where the least s^2 is below the filter e, it is the
 * derivative of V (V^+ V + e)^(-1/2) instead (Bazavov and others, Phys. Rev. D 82, 074501). */
#pragma once
#include "unitarise.h"

typedef enum { BY_INVARIANTS, BY_SVD, BY_FILTERED_SVD } projection_way;

INLINE matrix m_quadratic(double constant, double linear, matrix h, double quadratic, matrix square)
{
    return m_axpy(m_axpy(m_diagonal(constant), linear, h), quadratic, square);
}

LARGE matrix derivative_by_svd(matrix v, matrix c, double filter, projection_way *way)
{
    matrix q;
    double s[3], t[3];
    singular_decomposition(&v, &q, s);
    *way = s[2] * s[2] < filter ? BY_FILTERED_SVD : BY_SVD;
    const double e = *way == BY_SVD ? 0 : filter;
    UNROLL
    for (int i = 0; i < 3; i++)
        t[i] = sqrt(s[i] * s[i] + e);
    c = m_mul(m_mul(v, c), m_adjoint(v));
    UNROLL
    for (int n = 0; n < 9; n++) {
        const int i = n / 3, j = n % 3;
        c.e[i][j] = c_scale((1 + (e + s[i] * s[j]) / (t[i] * t[j])) / (2 * (t[i] + t[j])), c.e[i][j]);
    }
    return m_mul(m_mul(m_adjoint(q), c), v);
}

/* H Y + Y H = C with H = W^+ V has a solution in H's invariants (Hoger and Carlson, J. Elasticity 14, 329). */
INLINE matrix projection_derivative(matrix v, matrix w, matrix o, double filter, projection_way *way)
{
    const matrix h = m_mul(m_adjoint(w), v);
    matrix c = m_mul(m_adjoint(w), o);
    c = m_axpy(c, -1, m_adjoint(c));
    const double first = m_real_trace(h), second = (first * first - m_norm2(h)) / 2, third = m_determinant(h).re;
    /* The least s is above third / second. */
    if (is_nearly_singular(v) || third * third < filter * second * second)
        return derivative_by_svd(v, c, filter, way);
    *way = BY_INVARIANTS;
    const double d = first * second - third, u = first * first;
    const matrix square = m_mul(h, h);
    matrix y = m_mul(h, m_mul(c, m_quadratic(d, -u, h, first, square)));
    y = m_mul(h, m_axpy(y, 1, m_mul(c, m_quadratic(-u * second, u * first + third, h, -u, square))));
    y = m_axpy(y, 1, m_mul(c, m_quadratic(u * third + second * d, -u * second, h, d, square)));
    return m_mul(w, m_axpy(m_diagonal(0), 0.5 / (third * d), y));
}
