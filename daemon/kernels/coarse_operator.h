/* The coarse operator X + Y, where X acts on a site and Y hops to its eight neighbours; and the last level's inverse.
 */
#pragma once
#include "plain_vectors.h"

/* sum += THREAD_ROWS rows of a matrix that lies by columns, times v. */
INLINE void add_rows(cplx *sum, const cplx *m, int rows, int columns, const cplx *v)
{
    for (int column = 0; column < columns; column++, m += rows) {
        UNROLL
        for (int j = 0; j < THREAD_ROWS; j++)
            sum[j] = c_madd(sum[j], m[j], v[column]);
    }
}

/* A face holds the sites of one parity, as [site][slot][component]. */
INLINE cplx *ghost_site(const frame *f, const coarse_args *a, const slot *own, int face, const int *x)
{
    size_t number = 0;
    UNROLL
    for (int mu = 3; mu >= 0; mu--)
        number = mu == face / 2 ? number : number * (size_t)f->lattice.extent[mu] + (size_t)x[mu];
    return (cplx *)a->ghosts[face] + (number / 2 * (size_t)f->width + (size_t)(own - f->slots)) * (size_t)a->components;
}

/* Packs the sites of `hopped` that the neighbours will read. An item is a component, a slot and a site. */
KERNEL(coarse_faces, coarse_args)
{
    const geometry *g = &f->lattice;
    const int i = take_digit(&at.item, a->components);
    const slot *own = take_slot(f, &at.item);
    const size_t place = at.item + (a->parity == EVEN ? g->half : 0);
    int x[4];
    plain_coordinates(g->extent, place, x);
    UNROLL
    for (int face = 0; face < FACES; face++)
        if (own && g->partitioned >> face / 2 & 1 && x[face / 2] == (face % 2 ? g->extent[face / 2] - 1 : 0))
            ghost_site(f, a, own, face, x)[i] = plain_vector(own, a->hopped)[place * (size_t)a->components + (size_t)i];
}

/* An item is THREAD_ROWS components, a slot and a site. */
KERNEL(coarse_apply, coarse_args)
{
    const geometry *g = &f->lattice;
    const int n = a->components, first = THREAD_ROWS * take_digit(&at.item, n / THREAD_ROWS);
    const slot *own = take_slot(f, &at.item);
    if (!own)
        return;
    const size_t place = at.item + (a->parity == ODD ? g->half : 0), start = place * (size_t)n;
    cplx sum[THREAD_ROWS] = {{0, 0}};
    UNROLL
    for (int face = 0; face < FACES; face++) {
        if (a->hopped == NO_PLAIN_VECTOR)
            continue;
        const int mu = face / 2, length = g->extent[mu];
        int x[4];
        plain_coordinates(g->extent, place, x);
        const bool is_ghost = g->partitioned >> mu & 1 && x[mu] == (face % 2 ? 0 : length - 1);
        x[mu] = (x[mu] + (face % 2 ? length - 1 : 1)) % length;
        const cplx *v = is_ghost ? ghost_site(f, a, own, face, x)
                                 : plain_vector(own, a->hopped) + plain_place(g->extent, x, false) * (size_t)n;
        add_rows(sum, (const cplx *)a->links + (start * COARSE_MATRICES + (size_t)(face * n)) * (size_t)n + first, n, n,
                 v);
    }
    if (a->own != NO_PLAIN_VECTOR) {
        const cplx *v = plain_vector(own, a->own) + start;
        add_rows(sum, (const cplx *)a->matrix + start * (size_t)(a->matrix_stride * n) + first, n, n, v);
        UNROLL
        for (int j = 0; j < THREAD_ROWS; j++)
            sum[j] = c_madd(sum[j], c_make(a->diagonal, 2 * first < n ? a->mu : -a->mu), v[first + j]);
    }
    UNROLL
    for (int j = 0; j < THREAD_ROWS; j++) {
        const size_t i = start + (size_t)(first + j);
        cplx w = c_scale(a->factor, sum[j]);
        UNROLL
        for (int term = 0; term < 2; term++)
            if (a->weight[term] != 0)
                w = c_axpy(w, a->weight[term], plain_vector(own, a->addend[term])[i]);
        plain_vector(own, a->out)[i] = w;
    }
}

/* The element of diagonal + i mu g5. */
INLINE cplx mass_term(const site_matrix_args *a, int row, int column)
{
    return row != column ? c_make(0, 0) : c_make(a->diagonal, 2 * row < a->components ? a->mu : -a->mu);
}

/* The site's own matrix starts as the sum of all nine. This takes out the hops, and the mass term so that the rest
 * serves every mass. An item is a row, a column and a site. */
KERNEL(coarse_separate, site_matrix_args)
{
    const int n = a->components, row = take_digit(&at.item, n), column = take_digit(&at.item, n);
    const size_t size = (size_t)n * (size_t)n;
    cplx *element = (cplx *)a->links + at.item * COARSE_MATRICES * size + (size_t)(column * n + row);
    cplx rest = c_sub(element[SITE_MATRIX * size], mass_term(a, row, column));
    for (size_t face = 0; face < FACES; face++)
        rest = c_sub(rest, element[face * size]);
    element[SITE_MATRIX * size] = rest;
}

/* Does one step of Gauss-Jordan elimination; before the first it copies X. The matrix is the operator within one
 * aggregate, whose Hermitian part is positive at any mass where multigrid helps, so it needs no pivoting. An item is a
 * row, a column and a site. */
KERNEL(coarse_invert, site_matrix_args)
{
    const int n = a->components, k = a->pivot, row = take_digit(&at.item, n), column = take_digit(&at.item, n);
    const size_t size = (size_t)n * (size_t)n, i = (size_t)column * (size_t)n + (size_t)row;
    cplx *out = (cplx *)a->out + at.item * size + i;
    if (k < 0) {
        *out = c_add(((const cplx *)a->links)[(at.item * COARSE_MATRICES + SITE_MATRIX) * size + i],
                     mass_term(a, row, column));
        return;
    }
    const cplx *m = (const cplx *)a->in + at.item * size;
    const cplx scaled = c_mul(c_inverse(m[k * n + k]), column == k ? c_make(1, 0) : m[column * n + k]);
    *out = row == k ? scaled : c_sub(column == k ? c_make(0, 0) : m[i], c_mul(m[k * n + row], scaled));
}

/* An item is THREAD_ROWS rows and a slot. */
KERNEL(last_solve, last_args)
{
    const int first = THREAD_ROWS * take_digit(&at.item, a->rows / THREAD_ROWS);
    const slot *own = take_slot(f, &at.item);
    if (!own)
        return;
    const cplx *in = a->gathered ? (const cplx *)a->gathered + (own - f->slots) * a->columns : plain_vector(own, a->in);
    cplx sum[THREAD_ROWS] = {{0, 0}};
    add_rows(sum, (const cplx *)a->inverse + first, a->rows, a->columns, in);
    UNROLL
    for (int j = 0; j < THREAD_ROWS; j++)
        plain_vector(own, a->out)[first + j] = sum[j];
}
