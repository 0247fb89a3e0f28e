/* SU(3): its SU(2) subgroups, its algebra, and ways back into the group. */
#pragma once
#include "unitarise.h"

/* The matrix [[p, q], [-q^*, p^*]]. */
typedef struct {
    cplx p, q;
} su2;

INLINE su2 su2_mul(su2 x, su2 y)
{
    su2 z = {c_sub(c_mul(x.p, y.p), c_mul(x.q, c_conj(y.q))), c_madd(c_mul(x.p, y.q), x.q, c_conj(y.p))};
    return z;
}

INLINE void rotate_rows(matrix *m, su2 r, int i, int j)
{
    UNROLL
    for (int k = 0; k < 3; k++) {
        cplx upper = m->e[i][k], lower = m->e[j][k];
        m->e[i][k] = c_madd(c_mul(r.p, upper), r.q, lower);
        m->e[j][k] = c_sub(c_mul(c_conj(r.p), lower), c_mul(c_conj(r.q), upper));
    }
}

/* The rotation of rows i and j that maximises Re tr(rotation m), where the subgroup's share of that is *size. */
INLINE su2 best_rotation(matrix m, int i, int j, double *size)
{
    su2 best = {c_add(c_conj(m.e[i][i]), m.e[j][j]), c_sub(c_conj(m.e[j][i]), m.e[i][j])};
    *size = sqrt(c_norm2(best.p) + c_norm2(best.q));
    best.p = *size > 0 ? c_scale(1 / *size, best.p) : c_make(1, 0);
    best.q = *size > 0 ? c_scale(1 / *size, best.q) : c_make(0, 0);
    return best;
}

INLINE void normalise_row(cplx *row)
{
    double k = 1 / sqrt(c_norm2(row[0]) + c_norm2(row[1]) + c_norm2(row[2]));
    UNROLL
    for (int i = 0; i < 3; i++)
        row[i] = c_scale(k, row[i]);
}

INLINE matrix reunitarised(matrix m)
{
    normalise_row(m.e[0]);
    cplx overlap = c_make(0, 0);
    UNROLL
    for (int i = 0; i < 3; i++)
        overlap = c_madd(overlap, c_conj(m.e[0][i]), m.e[1][i]);
    UNROLL
    for (int i = 0; i < 3; i++)
        m.e[1][i] = c_sub(m.e[1][i], c_mul(overlap, m.e[0][i]));
    normalise_row(m.e[1]);
    m_complete(&m);
    return m;
}

/* The polar projection to U(3), divided by the cube root of its determinant that is nearest to 1. Unlike
 * `reunitarised` it is gauge covariant. */
LARGE matrix projected_to_su3(matrix m)
{
    bool used_svd;
    m = unitarised(m, &used_svd);
    const cplx determinant = m_determinant(m);
    const double angle = -atan2(determinant.im, determinant.re) / 3;
    return m_times(c_make(cos(angle), sin(angle)), m);
}

/* (m - m^+) / 2, without its trace. */
INLINE matrix algebra_part(matrix m)
{
    m = m_axpy(m_axpy(m_diagonal(0), 0.5, m), -0.5, m_adjoint(m));
    const double third = (m.e[0][0].im + m.e[1][1].im + m.e[2][2].im) / 3;
    UNROLL
    for (int i = 0; i < 3; i++)
        m.e[i][i].im -= third;
    return m;
}

/* Re tr(a b^+) */
INLINE double m_overlap(matrix a, matrix b)
{
    return row_overlap(a.e[0], b.e[0]).re + row_overlap(a.e[1], b.e[1]).re + row_overlap(a.e[2], b.e[2]).re;
}

/* For x in the algebra, x^3 = t x + d, so Horner's rule for the series runs on the coefficients of 1, x and x^2. A
 * large x is halved first, and the result squared. */
LARGE matrix exponential(matrix x)
{
    int halvings = 0;
    for (; m_norm2(x) > 1 && halvings < 60; halvings++)
        x = m_axpy(m_diagonal(0), 0.5, x);
    const double t = -m_norm2(x) / 2;
    const cplx d = m_determinant(x);
    cplx c[3] = {c_make(1, 0), c_make(0, 0), c_make(0, 0)};
    UNROLL
    for (int n = 17; n >= 1; n--) {
        const cplx top = c_scale(1.0 / n, c[2]);
        c[2] = c_scale(1.0 / n, c[1]);
        c[1] = c_axpy(c_scale(1.0 / n, c[0]), t, top);
        c[0] = c_madd(c_make(1, 0), d, top);
    }
    matrix m = m_mul(x, m_axpy(m_times(c[1], m_diagonal(1)), 1, m_times(c[2], x)));
    m = m_axpy(m, 1, m_times(c[0], m_diagonal(1)));
    ROLLED
    for (; halvings; halvings--)
        m = m_mul(m, m);
    return m;
}
