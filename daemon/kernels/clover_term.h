/* Builds, inverts and narrows the site-local term A = diagonal - (csw/2) sum_{mu<nu} g_mu g_nu F_mu,nu, or its
 * exponential form. docs/conventions.md has that, and the term near an open boundary. */
#pragma once
#include "clover.h"
#include "link_paths.h"

KERNEL(clover_narrow, clover_args)
{
    cplx values[CLOVER_CELLS];
    values_load_double(values, a->in, CLOVER_CELLS, at.entry);
    values_store(a->out, values, CLOVER_CELLS, at.entry);
}

#if PRECISION == PRECISION_DOUBLE

typedef struct {
    cplx e[6][6];
} clover_block;

INLINE void block_pack(cplx *cells, const clover_block *b)
{
    for (int i = 0; i < 3; i++)
        cells[i] = c_make(b->e[2 * i][2 * i].re, b->e[2 * i + 1][2 * i + 1].re);
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < i; j++)
            cells[triangle_cell(i, j)] = b->e[i][j];
}

INLINE void block_unpack(clover_block *b, const cplx *cells)
{
    for (int i = 0; i < 6; i++) {
        b->e[i][i] = c_make(i % 2 ? cells[i / 2].im : cells[i / 2].re, 0);
        for (int j = 0; j < i; j++) {
            b->e[i][j] = cells[triangle_cell(i, j)];
            b->e[j][i] = c_conj(b->e[i][j]);
        }
    }
}

/* Gives shift + factor a b. */
INLINE clover_block block_product(const clover_block *a, const clover_block *b, double factor, double shift)
{
    clover_block product;
    ROLLED
    for (int n = 0; n < 36; n++) {
        cplx sum = c_make(0, 0);
        for (int k = 0; k < 6; k++)
            sum = c_madd(sum, a->e[n / 6][k], b->e[k][n % 6]);
        product.e[n / 6][n % 6] = c_axpy(c_make(n / 6 == n % 6 ? shift : 0, 0), factor, sum);
    }
    return product;
}

/* Turns a packed block X into factor exp(scale X). The series is that of a root whose norm is below 1. */
LARGE void cells_exponentiate(cplx *cells, double scale, double factor)
{
    clover_block x, e;
    block_unpack(&x, cells);
    double norm2 = 0;
    for (int n = 0; n < 36; n++)
        norm2 += c_norm2(x.e[n / 6][n % 6]);
    int halvings = 0;
    for (; norm2 * scale * scale > 1 && halvings < 60; halvings++)
        scale /= 2;
    e = block_product(&x, &x, 0, 1);
    ROLLED
    for (int n = 18; n >= 1; n--)
        e = block_product(&x, &e, scale / n, 1);
    ROLLED
    for (; halvings; halvings--)
        e = block_product(&e, &e, 1, 0);
    block_pack(cells, &e);
    for (int n = 0; n < BLOCK_CELLS; n++)
        cells[n] = c_scale(factor, cells[n]);
}

/* With g_k = [[0, B_k], [-B_k, 0]], a block is diagonal + sum_k B_k G_k, where G_k = (csw F_ij -+ csw_t F_kt) / 2 for
 * cyclic i, j, k. B_x = [[0, i], [i, 0]], B_y = [[0, -1], [1, 0]] and B_z = [[i, 0], [0, -i]]. */
KERNEL(clover_build, clover_args)
{
    const int depth = a->open ? depth_in_time(&f->lattice, at) : 2;
    const double constant = a->diagonal + (depth == 1 ? a->boundary_shift : 0);
    matrix strength[6];
    ROLLED
    for (int k = 0; k < 6; k++)
        strength[k] = !depth ? m_diagonal(0)
                             : field_strength(&a->links, at.x, k < 3 ? (k + 1) % 3 : k - 3, k < 3 ? (k + 2) % 3 : 3);

    cplx cells[CLOVER_CELLS];
    for (int chirality = 0; chirality < 2; chirality++) {
        matrix g[3];
        for (int k = 0; k < 3; k++)
            g[k] =
                m_axpy(m_axpy(m_diagonal(0), a->csw / 2, strength[k]), (chirality - 0.5) * a->csw_t, strength[3 + k]);
        clover_block b;
        for (int n = 0; n < 9; n++) {
            int i = n / 3, j = n % 3;
            cplx diagonal = c_make(i == j && !a->exponential ? constant : 0, 0), z = c_rotate(g[2].e[i][j], 1);
            b.e[i][j] = c_add(diagonal, z);
            b.e[3 + i][3 + j] = c_sub(diagonal, z);
            b.e[3 + i][j] = c_add(c_rotate(g[0].e[i][j], 1), g[1].e[i][j]);
        }
        block_pack(cells + chirality * BLOCK_CELLS, &b);
        if (a->exponential)
            cells_exponentiate(cells + chirality * BLOCK_CELLS, 1 / a->diagonal, constant);
    }
    values_store(a->out, cells, CLOVER_CELLS, at.entry);
}

INLINE void c_swap(cplx *x, cplx *y)
{
    cplx kept = *x;
    *x = *y;
    *y = kept;
}

/* Gauss-Jordan elimination in place, with pivoting because a block need not be positive. Returns false, and leaves
 * the block undefined, if a pivot is below 1e-13 of the block's norm. It also gives ln |det|. */
INLINE bool block_invert(clover_block *b, double *logarithm)
{
    *logarithm = 0;
    double norm2 = 0;
    for (int n = 0; n < 36; n++)
        norm2 += c_norm2(b->e[n / 6][n % 6]);
    int pivot[6];
    ROLLED
    for (int k = 0; k < 6; k++) {
        pivot[k] = k;
        for (int i = k + 1; i < 6; i++)
            if (c_norm2(b->e[i][k]) > c_norm2(b->e[pivot[k]][k]))
                pivot[k] = i;
        for (int j = 0; j < 6; j++)
            c_swap(&b->e[k][j], &b->e[pivot[k]][j]);
        if (!(c_norm2(b->e[k][k]) > 1e-26 * norm2))
            return false;
        *logarithm += log(c_norm2(b->e[k][k])) / 2;
        cplx inverse = c_inverse(b->e[k][k]);
        b->e[k][k] = c_make(1, 0);
        for (int j = 0; j < 6; j++)
            b->e[k][j] = c_mul(inverse, b->e[k][j]);
        for (int i = 0; i < 6; i++) {
            if (i == k)
                continue;
            cplx factor = c_rotate(b->e[i][k], 2);
            b->e[i][k] = c_make(0, 0);
            for (int j = 0; j < 6; j++)
                b->e[i][j] = c_madd(b->e[i][j], factor, b->e[k][j]);
        }
    }
    ROLLED
    for (int k = 5; k >= 0; k--)
        for (int i = 0; i < 6; i++)
            c_swap(&b->e[i][k], &b->e[i][pivot[k]]);
    return true;
}

/* Whether elimination without pivoting finds every pivot positive, and not much smaller than its diagonal element. */
INLINE bool is_safely_positive(clover_block b)
{
    double least[6];
    for (int k = 0; k < 6; k++)
        least[k] = 0.05 * fabs(b.e[k][k].re);
    ROLLED
    for (int k = 0; k < 6; k++) {
        if (!(b.e[k][k].re > least[k]))
            return false;
        for (int i = k + 1; i < 6; i++)
            for (int j = k + 1; j < 6; j++)
                b.e[i][j] = c_madd(b.e[i][j], c_scale(-1 / b.e[k][k].re, b.e[i][k]), b.e[k][j]);
    }
    return true;
}

/* Sums the number of singular sites of each parity, and then of twisted blocks that are not safely positive. */
KERNEL(clover_invert, clover_args)
{
    cplx cells[CLOVER_CELLS];
    values_load_double(cells, a->in, CLOVER_CELLS, at.entry);
    bool regular = true;
    ROLLED
    for (int chirality = 0; chirality < 2; chirality++) {
        clover_block b;
        block_unpack(&b, cells + chirality * BLOCK_CELLS);
        if (a->squared != 0) {
            sums[2] += !is_safely_positive(b);
            b = block_product(&b, &b, 1, at.parity ? a->twist[ODD] : a->twist[EVEN]);
        }
        double logarithm;
        regular &= block_invert(&b, &logarithm);
        block_pack(cells + chirality * BLOCK_CELLS, &b);
    }
    values_store(a->out, cells, CLOVER_CELLS, at.entry);
    sums[EVEN] += !regular && at.parity == EVEN;
    sums[ODD] += !regular && at.parity == ODD;
}

#endif
