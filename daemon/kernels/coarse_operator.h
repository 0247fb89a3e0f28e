/* The coarse operator X + Y, where X acts on a site and Y hops to its eight neighbours; and the last level's inverse.
 */
#pragma once
#include "plain_vectors.h"

INLINE size_t site_length(const coarse_args *a)
{
    return (size_t)a->flavours * (size_t)a->components;
}

/* A face holds the sites of one parity, as [site][slot][flavour][component]. */
INLINE cplx *ghost_site(const frame *f, const coarse_args *a, size_t place_in_batch, int face, const int *x)
{
    const size_t number = layer_place(f->lattice.extent, x, face / 2) / 2;
    return (cplx *)a->ghosts[face] + (number * (size_t)f->width + place_in_batch) * site_length(a);
}

/* Packs the sites of `hopped` that the neighbours will read. An item is a component, a slot and a site. */
KERNEL(coarse_faces, coarse_args)
{
    const geometry *g = &f->lattice;
    const int i = take_digit(&at.item, (int)site_length(a));
    const slot *own = take_slot(f, &at.item);
    const size_t place = at.item + (a->parity == EVEN ? g->half : 0);
    int x[4], y[4];
    plain_coordinates(g->extent, place, x);
    UNROLL
    for (int face = 0; face < FACES; face++)
        if (own && step_across(g, x, face ^ 1, y))
            ghost_site(f, a, (size_t)(own - f->slots), face, x)[i] =
                plain_vector(own, a->hopped)[place * site_length(a) + (size_t)i];
}

/* Gives the vector that one of a site's matrices multiplies. */
INLINE const cplx *coarse_operand(const frame *f, const coarse_args *a, worker w, const cplx *own, const int *x,
                                  int which)
{
    int y[4];
    if (step_across(&f->lattice, x, which, y))
        return ghost_site(f, a, (size_t)(w.number / a->flavours), which, y);
    return own + (which == SITE_MATRIX ? a->own : a->hopped) + plain_place(f->lattice.extent, y) * site_length(a);
}

/* A tile is some components of a site, and its parts take turns at the matrices, or share the columns of the only one.
 */
KERNEL(coarse_apply, coarse_args)
{
    const worker w = take_worker(&at.item, f->width * a->flavours, a->parts);
    const int flavour = w.number % a->flavours, n = a->components,
              first = TILE_ROWS * take_digit(&at.item, tiles_for(n, TILE_ROWS));
    const size_t place = at.item + (a->parity == ODD ? f->lattice.half : 0), size = (size_t)n * (size_t)n;
    const int end = a->own == NO_PLAIN_VECTOR ? FACES : COARSE_MATRICES;
    int x[4];
    plain_coordinates(f->lattice.extent, place, x);
    cplx *own = await_slot(f, w.number / a->flavours, (unsigned)(x[0] + first + flavour));
    if (!has_work(w, own))
        return;
    tile sum = tile_zero();
    const bool hops = a->hopped != NO_PLAIN_VECTOR;
    const worker in_matrix = {w.number, w.lead, w.share, hops ? 0 : w.part, hops ? 1 : w.parts};
    ROLLED
    for (int which = hops ? w.part : SITE_MATRIX; which < end; which += w.parts) {
        const half_pair *elements = which == SITE_MATRIX ? a->matrix + place * (size_t)a->matrix_stride * size
                                                         : a->links + (place * COARSE_MATRICES + (size_t)which) * size;
        const tile_matrix m = {elements + first, n - first, n, n};
        tile_add_part(&sum, in_matrix, m, own ? coarse_operand(f, a, w, own, x, which) + flavour * n : 0, false);
    }
    if (!tile_join(&sum, w))
        return;
    EACH_OWN_PAIR (i) {
        const int row = first + own_row(w, i);
        if (!own || row >= n)
            continue;
        const size_t at_row = place * site_length(a) + (size_t)(flavour * n + row);
        const cplx mass =
            c_scale(a->factor, c_make(a->mass.shift, (2 * row < n) != flavour ? a->mass.mu : -a->mass.mu));
        const cplx_pair other = pair_load(own + a->own + at_row + (flavour ? -n : n), a->mass.epsilon != 0);
        const cplx_pair v = pair_load(own + a->own + at_row, c_norm2(mass) > 0);
        const cplx_pair p = pair_load(own + a->addend[0] + at_row, a->weight[0] != 0);
        const cplx_pair q = pair_load(own + a->addend[1] + at_row, a->weight[1] != 0);
        cplx_pair result = own_pair(&sum, i, a->factor);
        UNROLL
        for (int j = 0; j < 2; j++) {
            result.c[j] = c_axpy(c_madd(result.c[j], mass, v.c[j]), -a->factor * a->mass.epsilon, other.c[j]);
            result.c[j] = c_axpy(c_axpy(result.c[j], a->weight[0], p.c[j]), a->weight[1], q.c[j]);
        }
        *(cplx_pair *)(own + a->out + at_row) = result;
    }
}

/* A tile is one strip. */
KERNEL(last_solve, last_args)
{
    const worker w = take_worker(&at.item, f->width, a->parts);
    const slot *own = open_slot(f, w.number);
    if (!has_work(w, own))
        return;
    const size_t first = TILE_ROWS * at.item;
    const tile_matrix m = {a->inverse + first * (size_t)a->size, TILE_ROWS, a->size, TILE_ROWS};
    tile sum = tile_zero();
    tile_add_part(&sum, w, m, own ? plain_vector(own, a->in) : 0, false);
    if (tile_join(&sum, w) && own)
        EACH_OWN_PAIR (i)
            *(cplx_pair *)(plain_vector(own, a->out + first) + own_row(w, i)) = own_pair(&sum, i, 1);
}
