/* The projection of a matrix to U(3): W = V (V^+ V)^(-1/2), the unitary factor of its polar decomposition. */
#pragma once
#include "colour.h"

/* sum_i x_i y_i^* */
INLINE cplx row_overlap(const cplx *x, const cplx *y)
{
    return c_madd(c_madd(c_mul(x[0], c_conj(y[0])), x[1], c_conj(y[1])), x[2], c_conj(y[2]));
}

/* Newton's iteration W <- (g W + W^-+ / g) / 2, with Higham's scaling g, converges quadratically. */
INLINE matrix polar_by_newton(matrix w)
{
    ROLLED
    for (int step = 0; step < 16; step++) {
        const cplx k = c_conj(c_inverse(m_determinant(w)));
        matrix inverse_adjoint;
        UNROLL
        for (int n = 0; n < 9; n++)
            inverse_adjoint.e[n / 3][n % 3] = c_mul(k, c_conj(m_cofactor(w, n / 3, n % 3)));
        const double change = m_norm2(m_axpy(w, -1, inverse_adjoint));
        const double g = sqrt(sqrt(m_norm2(inverse_adjoint) / m_norm2(w)));
        w = m_axpy(m_axpy(m_diagonal(0), g / 2, w), 0.5 / g, inverse_adjoint);
        if (change < 1e-18)
            break;
    }
    return w;
}

/* Makes rows i and j of `a` orthogonal, the longer first, and turns those of `q` with them. */
INLINE void jacobi_rotation(matrix *a, matrix *q, int i, int j)
{
    const cplx overlap = row_overlap(a->e[i], a->e[j]);
    const double size = hypot(overlap.re, overlap.im), gap = row_norm2(a->e[i]) - row_norm2(a->e[j]);
    const double angle = atan2(2 * size, gap) / 2, c = cos(angle);
    const cplx s = size > 0 ? c_scale(sin(angle), c_make(overlap.re / size, overlap.im / size)) : c_make(sin(angle), 0);
    UNROLL
    for (int n = 0; n < 6; n++) {
        matrix *m = n < 3 ? a : q;
        const cplx upper = m->e[i][n % 3], lower = m->e[j][n % 3];
        m->e[i][n % 3] = c_madd(c_scale(c, upper), s, lower);
        m->e[j][n % 3] = c_madd(c_scale(c, lower), c_rotate(c_conj(s), 2), upper);
    }
}

/* Makes row i a unit vector orthogonal to those above it. If too little of it is left, an axis takes its place. */
INLINE void orthonormalise_row(matrix *m, int i)
{
    ROLLED
    for (int axis = -1; axis < 3; axis++) {
        const double before = axis < 0 ? row_norm2(m->e[i]) : 1;
        for (int n = 0; n < 3 && axis >= 0; n++)
            m->e[i][n] = c_make(n == axis, 0);
        for (int pass = 0; pass < 2 * i; pass++) {
            const cplx minus_overlap = c_rotate(row_overlap(m->e[i], m->e[pass % i]), 2);
            for (int n = 0; n < 3; n++)
                m->e[i][n] = c_madd(m->e[i][n], minus_overlap, m->e[pass % i][n]);
        }
        const double left = row_norm2(m->e[i]);
        if (left > 1e-200 && left > 0.1 * before) {
            for (int n = 0; n < 3; n++)
                m->e[i][n] = c_scale(1 / sqrt(left), m->e[i][n]);
            return;
        }
    }
}

/* One-sided Jacobi gives Q V = S B, with S descending. B takes the place of V. */
INLINE void singular_decomposition(matrix *v, matrix *q, double *s)
{
    *q = m_diagonal(1);
    ROLLED
    for (int sweep = 0; sweep < 8; sweep++) {
        jacobi_rotation(v, q, 0, 1);
        jacobi_rotation(v, q, 0, 2);
        jacobi_rotation(v, q, 1, 2);
    }
    UNROLL
    for (int i = 0; i < 3; i++)
        s[i] = sqrt(row_norm2(v->e[i]));
    ROLLED
    for (int i = 0; i < 3; i++) {
        orthonormalise_row(v, i);
        orthonormalise_row(q, i);
    }
}

/* Where V is singular the projection is not unique, and this is one of the nearest unitary matrices. */
INLINE matrix polar_by_svd(matrix v)
{
    matrix q;
    double s[3];
    singular_decomposition(&v, &q, s);
    return m_mul(m_adjoint(q), v);
}

/* The determinant is under a thousandth of that of a unitary matrix of the same norm. */
INLINE bool is_nearly_singular(matrix v)
{
    const double mean = m_norm2(v) / 3;
    return c_norm2(m_determinant(v)) <= 1e-6 * mean * mean * mean;
}

INLINE matrix unitarised(matrix v, bool *used_svd)
{
    double largest = 1e-300;
    UNROLL
    for (int n = 0; n < 9; n++)
        largest = fmax(largest, fabs(v.e[n / 3][n % 3].re) + fabs(v.e[n / 3][n % 3].im));
    v = m_axpy(m_diagonal(0), 1 / largest, v);
    *used_svd = is_nearly_singular(v);
    return *used_svd ? polar_by_svd(v) : polar_by_newton(v);
}
