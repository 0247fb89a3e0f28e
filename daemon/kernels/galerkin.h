/* Computes the coarse operator P^+ M P of the Wilson family, without its twist.
 *
 * Each worker applies some terms of M to one column of P at a site, in its registers, and the tile sums P^+ times that
 * over the sites. A face's matrix has the hops that cross that face, and the site's own has all the other terms. */
#pragma once
#include "coarse_galerkin.h"
#include "wilson_hop.h"

/* Gives a column of P at one site in the daemon's basis, times the root of 2. `rows` is where the site starts. */
INLINE spinor column_at_site(const aggregation *by, const half_pair *basis, site_rows rows, int column)
{
    const bool negative = column >= by->vectors;
    const half_pair *first =
        basis + (rows.first + (size_t)(negative ? rows.gap : 0)) * (size_t)by->vectors + column % by->vectors;
    spinor v;
    UNROLL
    for (int i = 0; i < COMPONENTS / 2; i++) {
        const cplx x = pair_value(first[i * by->vectors]);
        v.c[i] = negative ? c_make(0, 0) : x;
        v.c[COMPONENTS / 2 + i] = negative ? x : c_make(0, 0);
    }
    return from_chiral(v);
}

/* Gives twice the terms of one matrix, applied to a column of P, at a site of the box. */
LARGE spinor terms_at_site(const frame *f, const galerkin_args *a, const slot *s, const site_box *box, site at,
                           int which, int column)
{
    const geometry *g = &f->lattice;
    const aggregation *by = &a->by;
    const operator_fields *fields = &s->fields[a->fields];
    spinor sum = spinor_zero();
    if (which == SITE_MATRIX)
        sum = site_multiply(f, s, fields, at, 0, column_at_site(by, by->basis, rows_in_box(by, box, at.x), column));
    UNROLL
    for (int face = 0; face < FACES; face++) {
        const int mu = face / 2;
        const bool leaves = leaves_box(box, at.x, face);
        if (which == SITE_MATRIX ? leaves : which != face)
            continue;
        int y[4];
        const bool ghost = step_across(g, at.x, face, y);
        const spinor psi = column_at_site(by, ghost ? (half_pair *)a->ghosts[face] : by->basis,
                                          ghost    ? rows_of_ghost(by, y, face)
                                          : leaves ? rows_of_site(by, y)
                                                   : rows_in_box(by, box, y),
                                          column);
        add_hop(&sum, f, s, fields->links, at, face, ghost, ghost ? layer_index(g, at, mu) : site_index(g->extent, y),
                mu == 3 ? (real)-0.5 : (real)(-0.5 * s->spatial_weight), false, psi.c);
    }
    return to_chiral(sum);
}

/* A tile is some rows of both chiralities, of one matrix of a coarse site. Its vectors are the matrix's columns. */
KERNEL(galerkin_product, galerkin_args)
{
    const aggregation *by = &a->by;
    const int n = 2 * by->vectors;
    const worker w = take_worker(&at.item, n, 1);
    if (!has_work(w, true))
        return;
    const int first = TILE_ROWS * take_digit(&at.item, tiles_for(by->vectors, TILE_ROWS));
    const int which = take_digit(&at.item, COARSE_MATRICES);
    int c[4];
    lexicographic_coordinates(by->coarse, (unsigned)(a->first_site + at.item), c);
    const site_box box = aggregate_box(by, c), summed = sites_for_matrix(box, which);

    tile halves[2] = {tile_zero(), tile_zero()};
    const int sites = (int)box_sites(summed.sides);
    ROLLED
    for (int done = 0; done < sites; done += TILE_SHARES) {
        const bool exists = done + w.share < sites;
        site x = item_numbered(0);
        site_of_box(&summed, exists ? done + w.share : 0, x.x);
        x.parity = parity_of(x.x);
        x.index = site_index(by->fine, x.x);
        const spinor image = terms_at_site(f, a, s, &box, x, which, w.number);
        const site_rows rows = rows_in_box(by, &box, x.x);
        EACH_COMPONENT (i) {
            const size_t row = rows.first + (size_t)(i % 6 + i / 6 * rows.gap);
            const half_pair *p = by->basis + row * (size_t)by->vectors + first;
            tile_add(&halves[i / 6], column_piece(w, p, by->vectors - first),
                     exists ? c_conj(image.c[i]) : c_make(0, 0));
        }
    }

    UNROLL
    for (int chirality = 0; chirality < 2; chirality++)
        store_conjugate(coarse_column(a, c, which, w.number) + chirality * by->vectors + first, by->vectors - first, w,
                        &halves[chirality], (real)0.5);
}
