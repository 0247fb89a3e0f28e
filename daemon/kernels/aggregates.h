/* Moves plain vectors between two levels, and makes the prolongator orthonormal on each aggregate and chirality. */
#pragma once
#include "plain_vectors.h"

typedef struct {
    int low[4], sides[4];
} site_box;

INLINE site_box aggregate_box(const aggregation *by, const int *c)
{
    site_box box;
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        box.low[mu] = c[mu] * by->fine[mu] / by->coarse[mu];
        box.sides[mu] = (c[mu] + 1) * by->fine[mu] / by->coarse[mu] - box.low[mu];
    }
    return box;
}

/* Gives the place of the box's site number n on the fine level. */
INLINE size_t box_place(const aggregation *by, const site_box *box, size_t n)
{
    int x[4];
    lexicographic_coordinates(box->sides, n, x);
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        x[mu] += box->low[mu];
    return plain_place(by->fine, x, false);
}

/* Finds the coordinates of the aggregate that holds a fine site. */
INLINE void aggregate_of(const aggregation *by, size_t place, int *c)
{
    plain_coordinates(by->fine, place, c);
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        c[mu] = ((c[mu] + 1) * by->coarse[mu] - 1) / by->fine[mu];
}

/* Gives the first of a site's components of one chirality, among all those of a fine vector. */
INLINE size_t first_row(const aggregation *by, size_t place, int chirality)
{
    return (2 * place + (size_t)chirality) * (size_t)by->rows;
}

INLINE cplx *basis_row(const aggregation *by, size_t row)
{
    return (cplx *)by->basis + row * (size_t)by->vectors;
}

/* Cuts the box down to one face, and returns false if it has none. The only layer of a thin box counts as forwards. */
INLINE bool keep_face(site_box *box, int face)
{
    bool has_face = true;
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        if (mu == face / 2) {
            has_face = face % 2 == 0 || box->sides[mu] > 1;
            box->low[mu] += face % 2 ? 0 : box->sides[mu] - 1;
            box->sides[mu] = 1;
        }
    }
    return has_face;
}

/* coarse = P^+ fine. An item is THREAD_ROWS components, a slot and an aggregate. */
KERNEL(basis_restrict, transfer_args)
{
    const aggregation *by = &a->by;
    const int components = 2 * by->vectors, first = THREAD_ROWS * take_digit(&at.item, components / THREAD_ROWS);
    const slot *own = take_slot(f, &at.item);
    int c[4];
    lexicographic_coordinates(by->coarse, at.item, c);
    if (!own || (a->face != ALL_SITES_OF_AGGREGATE && (c[a->face / 2] & 1) != a->coordinate_parity))
        return;
    site_box box = aggregate_box(by, c);
    const size_t sites = a->face == ALL_SITES_OF_AGGREGATE || keep_face(&box, a->face) ? box_sites(box.sides) : 0;
    const size_t half = box_sites(by->fine) / 2;
    const cplx *in = plain_vector(own, a->fine);
    cplx sum[THREAD_ROWS] = {{0, 0}};
    for (size_t n = 0; n < sites; n++) {
        const size_t place = box_place(by, &box, n), row = first_row(by, place, first / by->vectors);
        if (a->parity != BOTH_PARITIES && a->parity != (place >= half))
            continue;
        const cplx *p = basis_row(by, row) + first % by->vectors;
        for (int i = 0; i < by->rows; i++, p += by->vectors) {
            UNROLL
            for (int j = 0; j < THREAD_ROWS; j++)
                sum[j] = c_madd(sum[j], c_conj(p[j]), in[row + (size_t)i]);
        }
    }
    const size_t start = plain_place(by->coarse, c, by->is_last) * (size_t)components;
    cplx *out = a->columns
                    ? (cplx *)a->columns + (start * COARSE_MATRICES + (size_t)(own - f->slots)) * (size_t)components
                    : plain_vector(own, a->coarse) + start;
    UNROLL
    for (int j = 0; j < THREAD_ROWS; j++)
        out[first + j] = sum[j];
}

/* fine = P coarse. An item is a slot, a chirality and a fine site. */
KERNEL(basis_prolong, transfer_args)
{
    const aggregation *by = &a->by;
    const slot *own = take_slot(f, &at.item);
    if (!own)
        return;
    const int chirality = take_digit(&at.item, 2);
    const size_t place = at.item + (a->parity == ODD ? box_sites(by->fine) / 2 : 0);
    int c[4];
    aggregate_of(by, place, c);
    const cplx *in = plain_vector(own, a->coarse) +
                     (2 * plain_place(by->coarse, c, by->is_last) + (size_t)chirality) * (size_t)by->vectors;
    for (size_t row = first_row(by, place, chirality); row < first_row(by, place, chirality + 1); row++) {
        const cplx *p = basis_row(by, row);
        cplx sum[THREAD_ROWS] = {{0, 0}};
        for (int first = 0; first < by->vectors; first += THREAD_ROWS) {
            UNROLL
            for (int j = 0; j < THREAD_ROWS; j++)
                sum[j] = c_madd(sum[j], p[first + j], in[first + j]);
        }
        plain_vector(own, a->fine)[row] = c_add(c_add(sum[0], sum[1]), c_add(sum[2], sum[3]));
    }
}

/* An item is a slot and a fine site. */
KERNEL(basis_column, column_args)
{
    const aggregation *by = &a->by;
    const int number = take_digit(&at.item, f->width), column = a->first + number;
    int c[4];
    aggregate_of(by, at.item, c);
    const bool left_out = a->mu >= 0 && (c[a->mu] & 1) != a->coordinate_parity;
    for (int i = 0; i < 2 * by->rows; i++) {
        const size_t row = first_row(by, at.item, 0) + (size_t)i;
        cplx *element = basis_row(by, row) + column % by->vectors,
             *own = plain_vector(f->slots + number, a->vector) + row;
        if (a->stores)
            *element = *own;
        else
            *own = left_out || (a->by_chirality && i / by->rows != column / by->vectors) ? c_make(0, 0) : *element;
    }
}

/* ---- Cholesky QR: with V^+ V = R^+ R, the columns of V R^-1 are orthonormal ---- */

INLINE double *gram_element(const gram_args *a, size_t block, int row, int column)
{
    const size_t vectors = (size_t)a->by.vectors;
    return a->grams + 2 * ((block * vectors + (size_t)row) * vectors + (size_t)column);
}

/* Finds the upper triangle of V^+ V. An item is a column, a row, a chirality and an aggregate. */
KERNEL(aggregate_gram, gram_args)
{
    const aggregation *by = &a->by;
    const int column = take_digit(&at.item, by->vectors), row = take_digit(&at.item, by->vectors);
    if (row > column)
        return;
    int c[4];
    lexicographic_coordinates(by->coarse, at.item / 2, c);
    const site_box box = aggregate_box(by, c);
    double re = 0, im = 0;
    for (size_t n = 0; n < box_sites(box.sides); n++) {
        const cplx *p = basis_row(by, first_row(by, box_place(by, &box, n), (int)(at.item % 2)));
        for (int i = 0; i < by->rows; i++, p += by->vectors) {
            re += (double)p[row].re * p[column].re + (double)p[row].im * p[column].im;
            im += (double)p[row].re * p[column].im - (double)p[row].im * p[column].re;
        }
    }
    double *out = gram_element(a, at.item, row, column);
    out[0] = re;
    out[1] = im;
}

/* Replaces V^+ V by R, with the reciprocals on its diagonal. A column that depends on the earlier ones is left as its
 * rounding errors, which the next pass makes orthonormal. An item is a chirality and an aggregate. */
KERNEL(aggregate_cholesky, gram_args)
{
    for (int column = 0; column < a->by.vectors; column++) {
        for (int row = 0; row <= column; row++) {
            double *element = gram_element(a, at.item, row, column), re = element[0], im = element[1];
            for (int k = 0; k < row; k++) {
                const double *x = gram_element(a, at.item, k, row), *y = gram_element(a, at.item, k, column);
                re -= x[0] * y[0] + x[1] * y[1];
                im -= x[0] * y[1] - x[1] * y[0];
            }
            const double least = 1e-13 * element[0], reciprocal = *gram_element(a, at.item, row, row);
            element[1] = row < column ? im * reciprocal : 0;
            element[0] = row < column ? re * reciprocal : least > 0 ? 1 / sqrt(fmax(re, least)) : 0;
        }
    }
}

/* V = V R^-1. An item is a component of a fine site. */
KERNEL(aggregate_solve, gram_args)
{
    const aggregation *by = &a->by;
    cplx *v = basis_row(by, at.item);
    int c[4];
    aggregate_of(by, at.item / (2 * (size_t)by->rows), c);
    const size_t block = 2 * plain_place(by->coarse, c, true) + at.item / (size_t)by->rows % 2;
    for (int column = 0; column < by->vectors; column++) {
        double re = v[column].re, im = v[column].im;
        for (int k = 0; k < column; k++) {
            const double *r = gram_element(a, block, k, column);
            re -= v[k].re * r[0] - v[k].im * r[1];
            im -= v[k].re * r[1] + v[k].im * r[0];
        }
        const double reciprocal = *gram_element(a, block, column, column);
        v[column] = c_make((real)(re * reciprocal), (real)(im * reciprocal));
    }
}
