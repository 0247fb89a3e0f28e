/* Computes P^+ M P where M is a coarse operator itself. A face's matrix has the hops that cross that face, and the
 * site's own has all the other terms. */
#pragma once
#include "plain_vectors.h"

/* An item is a vector, a component and a site. */
KERNEL(basis_faces, galerkin_args)
{
    const aggregation *by = &a->by;
    const size_t vector = (size_t)take_digit(&at.item, by->vectors), n = (size_t)by->vectors;
    const int component = take_digit(&at.item, 2 * by->rows);
    int x[4], y[4];
    lexicographic_coordinates(by->fine, (unsigned)at.item, x);
    UNROLL
    for (int face = 0; face < FACES; face++)
        if (step_across(&f->lattice, x, face ^ 1, y))
            ((half_pair *)a->ghosts[face])[row_of_component(by, rows_of_ghost(by, x, face), component) * n + vector] =
                by->basis[row_of_component(by, rows_of_site(by, x), component) * n + vector];
}

INLINE half_pair *coarse_column(const galerkin_args *a, const int *c, int which, int column)
{
    const size_t n = 2 * (size_t)a->by.vectors;
    return a->links + ((aggregate_place(&a->by, c) * COARSE_MATRICES + (size_t)which) * n + (size_t)column) * n;
}

INLINE void store_conjugate(half_pair *out, int rows, worker w, const tile *sum, real factor)
{
    EACH_OWN_PAIR (i) {
        const cplx_pair x = own_pair(sum, i, factor);
        if (own_row(w, i) >= rows)
            continue;
        UNROLL
        for (int j = 0; j < 2; j++)
            out[own_row(w, i) + j] = pair_of(x.c[j].re, -x.c[j].im);
    }
}

/* Applies the terms of one matrix to a column of P, and gives the components from `first` on at a site of the box.
 * The column is the worker's vector, with this chirality. */
INLINE tile coarse_terms(const frame *f, const galerkin_args *a, worker w, const site_box *box, const int *x, int which,
                         int chirality, int first, int rows)
{
    const aggregation *by = &a->by;
    const size_t n = 2 * (size_t)by->rows, column = (size_t)chirality * (size_t)by->rows;
    int inside = 1 << SITE_MATRIX;
    UNROLL
    for (int face = 0; face < FACES; face++)
        inside |= !leaves_box(box, x, face) << face;
    tile sum = tile_zero();
    ROLLED
    for (int term = 0; term < COARSE_MATRICES; term++) {
        if (which == SITE_MATRIX ? !(inside >> term & 1) : which != term)
            continue;
        int y[4];
        const bool ghost = step_across(&f->lattice, x, term, y);
        const size_t row = row_of_component(by, ghost ? rows_of_ghost(by, y, term) : rows_of_site(by, y), (int)column);
        const half_pair *p = (ghost ? (half_pair *)a->ghosts[term] : by->basis) + row * (size_t)by->vectors;
        const tile_vector v = {0, w.number < by->vectors ? p + w.number : 0, by->vectors};
        const half_pair *m = a->finer + ((plain_place(by->fine, x) * COARSE_MATRICES + (size_t)term) * n + column) * n;
        const tile_matrix quarter = {m + first, rows, by->rows, (int)n};
        tile_add_product(&sum, w, quarter, v, false);
    }
    return sum;
}

/* A tile is some rows of one quarter of a matrix. Its vectors are that quarter's columns. */
KERNEL(coarse_galerkin, galerkin_args)
{
    const aggregation *by = &a->by;
    const worker w = take_worker(&at.item, by->vectors, 1);
    const bool live = w.number < by->vectors;
    if (!has_work(w, live))
        return;
    const int right = take_digit(&at.item, 2), left = take_digit(&at.item, 2);
    const int first = TILE_ROWS * take_digit(&at.item, tiles_for(by->vectors, TILE_ROWS));
    const int which = take_digit(&at.item, COARSE_MATRICES);
    int c[4], x[4];
    lexicographic_coordinates(by->coarse, (unsigned)(a->first_site + at.item), c);
    const site_box box = aggregate_box(by, c), summed = sites_for_matrix(box, which);

    tile sum = tile_zero();
    const int strips = tiles_for(by->rows, TILE_ROWS);
    ROLLED
    for (int done = 0; done < (int)box_sites(summed.sides) * strips; done++) {
        site_of_box(&summed, done / strips, x);
        const int rows = by->rows - done % strips * TILE_ROWS, component = (left + 1) * by->rows - rows;
        const tile image = coarse_terms(f, a, w, &box, x, which, right, component, rows);
        const half_pair *p =
            by->basis + row_of_component(by, rows_in_box(by, &box, x), component) * (size_t)by->vectors;
        EACH_OWN_PAIR (i) {
            const bool exists = own_row(w, i) < rows;
            UNROLL
            for (int j = 0; j < 2; j++)
                tile_add(
                    &sum,
                    column_piece(w, p + (exists ? own_row(w, i) + j : 0) * by->vectors + first, by->vectors - first),
                    exists ? c_conj(own_pair(&image, i, 1).c[j]) : c_make(0, 0));
        }
    }
    if (live)
        store_conjugate(coarse_column(a, c, which, right * by->vectors + w.number) + left * by->vectors + first,
                        by->vectors - first, w, &sum, 1);
}
