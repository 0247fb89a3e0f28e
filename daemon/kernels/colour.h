/* Complex numbers and 3x3 colour matrices. */
#pragma once
#include "prelude.h"

typedef struct {
    real re, im;
} cplx;

typedef struct {
    cplx e[3][3];
} matrix;

/* Room for a spinor on each slice of a site. */
typedef struct {
    cplx *base;
    int component_stride, slice_stride;
} site_column;

INLINE cplx c_make(real re, real im)
{
    cplx z = {re, im};
    return z;
}

INLINE cplx c_from(const double *z)
{
    return c_make((real)z[0], (real)z[1]);
}

INLINE cplx c_conj(cplx a)
{
    return c_make(a.re, -a.im);
}

INLINE cplx c_add(cplx a, cplx b)
{
    return c_make(a.re + b.re, a.im + b.im);
}

INLINE cplx c_sub(cplx a, cplx b)
{
    return c_make(a.re - b.re, a.im - b.im);
}

INLINE cplx c_scale(real k, cplx a)
{
    return c_make(k * a.re, k * a.im);
}

INLINE cplx c_mul(cplx a, cplx b)
{
    return c_make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* sum + a b */
INLINE cplx c_madd(cplx sum, cplx a, cplx b)
{
    return c_make(sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re);
}

/* sum + k a */
INLINE cplx c_axpy(cplx sum, real k, cplx a)
{
    return c_make(sum.re + k * a.re, sum.im + k * a.im);
}

INLINE real c_norm2(cplx a)
{
    return a.re * a.re + a.im * a.im;
}

/* i^power a */
INLINE cplx c_rotate(cplx a, int power)
{
    cplx turned = power & 1 ? c_make(-a.im, a.re) : a;
    return power & 2 ? c_make(-turned.re, -turned.im) : turned;
}

#define TWO_PI 6.283185307179586

INLINE cplx c_inverse(cplx a)
{
    return c_scale(1 / c_norm2(a), c_conj(a));
}

INLINE matrix m_diagonal(real value)
{
    matrix m;
    UNROLL
    for (int i = 0; i < 9; i++)
        m.e[i / 3][i % 3] = c_make(i % 4 == 0 ? value : 0, 0);
    return m;
}

INLINE matrix m_adjoint(matrix a)
{
    matrix m;
    UNROLL
    for (int i = 0; i < 9; i++)
        m.e[i / 3][i % 3] = c_conj(a.e[i % 3][i / 3]);
    return m;
}

/* sum + k a */
INLINE matrix m_axpy(matrix sum, real k, matrix a)
{
    UNROLL
    for (int i = 0; i < 9; i++)
        sum.e[i / 3][i % 3] = c_axpy(sum.e[i / 3][i % 3], k, a.e[i / 3][i % 3]);
    return sum;
}

INLINE matrix m_mul(matrix a, matrix b)
{
    matrix m;
    UNROLL
    for (int n = 0; n < 9; n++) {
        int i = n / 3, j = n % 3;
        m.e[i][j] = c_madd(c_madd(c_mul(a.e[i][0], b.e[0][j]), a.e[i][1], b.e[1][j]), a.e[i][2], b.e[2][j]);
    }
    return m;
}

/* sum += m v, for colour vectors. */
INLINE void m_add_applied(cplx *sum, matrix m, const cplx *v)
{
    UNROLL
    for (int n = 0; n < 9; n++)
        sum[n % 3] = c_madd(sum[n % 3], m.e[n % 3][n / 3], v[n / 3]);
}

INLINE real m_real_trace(matrix a)
{
    return a.e[0][0].re + a.e[1][1].re + a.e[2][2].re;
}

INLINE cplx m_cofactor(matrix m, int row, int column)
{
    const int i = (row + 1) % 3, j = (row + 2) % 3, k = (column + 1) % 3, l = (column + 2) % 3;
    return c_madd(c_mul(m.e[i][k], m.e[j][l]), c_rotate(m.e[i][l], 2), m.e[j][k]);
}

INLINE cplx m_determinant(matrix m)
{
    return c_madd(c_madd(c_mul(m.e[0][0], m_cofactor(m, 0, 0)), m.e[0][1], m_cofactor(m, 0, 1)), m.e[0][2],
                  m_cofactor(m, 0, 2));
}

INLINE real row_norm2(const cplx *row)
{
    return c_norm2(row[0]) + c_norm2(row[1]) + c_norm2(row[2]);
}

INLINE real m_norm2(matrix m)
{
    return row_norm2(m.e[0]) + row_norm2(m.e[1]) + row_norm2(m.e[2]);
}

INLINE matrix m_times(cplx k, matrix m)
{
    UNROLL
    for (int i = 0; i < 9; i++)
        m.e[i / 3][i % 3] = c_mul(k, m.e[i / 3][i % 3]);
    return m;
}

/* The third row of an SU(3) matrix is the conjugate cross product of the other two. */
INLINE void m_complete(matrix *m)
{
    m->e[2][0] = c_conj(m_cofactor(*m, 2, 0));
    m->e[2][1] = c_conj(m_cofactor(*m, 2, 1));
    m->e[2][2] = c_conj(m_cofactor(*m, 2, 2));
}
