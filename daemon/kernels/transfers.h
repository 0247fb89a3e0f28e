/* Moves plain vectors between two levels. */
#pragma once
#include "plain_vectors.h"

/* coarse = P^+ fine. A tile is some components of a block. */
KERNEL(basis_restrict, transfer_args)
{
    const aggregation *by = &a->by;
    const worker w = take_worker(&at.item, f->width * by->flavours, a->parts);
    const int flavour = w.number % by->flavours;
    const plain_offset fine = a->fine + (size_t)flavour * flavour_rows(by);
    const int first = TILE_ROWS * take_digit(&at.item, tiles_for(by->vectors, TILE_ROWS));
    const block_of_basis block = block_numbered(by, at.item, a->parity, flavour);
    cplx *own = await_slot(f, w.number / by->flavours, block.rows.first + block.coarse);
    if (!has_work(w, own))
        return;
    const tile_matrix transposed = {by->basis + block.rows.first * (size_t)by->vectors + first, by->vectors - first,
                                    block.rows.count, by->vectors};
    tile sum = tile_zero();
    tile_add_part(&sum, w, transposed, own ? own + fine + block.rows.first : 0, true);
    if (!tile_join(&sum, w))
        return;
    EACH_OWN_PAIR (i) {
        const cplx_pair x = own_pair(&sum, i, 1), conjugate = {{c_conj(x.c[0]), c_conj(x.c[1])}};
        if (own && own_row(w, i) < transposed.rows)
            *(cplx_pair *)(own + a->coarse + block.coarse + first + own_row(w, i)) = conjugate;
    }
}

/* fine = P coarse. A block's tiles are dealt out to `parts` warps. */
KERNEL(basis_prolong, transfer_args)
{
    const aggregation *by = &a->by;
    const worker w = take_worker(&at.item, f->width * by->flavours, 1);
    const int flavour = w.number % by->flavours;
    const plain_offset fine = a->fine + (size_t)flavour * flavour_rows(by);
    const int turn = take_digit(&at.item, a->parts);
    const block_of_basis block = block_numbered(by, at.item, a->parity, flavour);
    cplx *own = await_slot(f, w.number / by->flavours, block.rows.first + block.coarse);
    if (!has_work(w, own))
        return;
    const cplx *in = own ? own + a->coarse + block.coarse : 0;
    cplx *out = own ? own + fine + block.rows.first : 0;
    ROLLED
    for (int first = TILE_ROWS * turn; first < block.rows.count; first += TILE_ROWS * a->parts) {
        const half_pair *rows = by->basis + (block.rows.first + (size_t)first) * (size_t)by->vectors;
        const tile sum = tile_of_rows(w, rows, block.rows.count - first, by->vectors, in);
        EACH_OWN_PAIR (i)
            if (own && first + own_row_of_rows(w, i) < block.rows.count)
                *(cplx_pair *)(out + first + own_row_of_rows(w, i)) = own_pair(&sum, i, 1);
    }
}

/* Copies between a coarse vector and its blocked form. An item is four components, a flavour, a slot and a site. */
KERNEL(coarse_reorder, reorder_plain_args)
{
    const aggregation *by = &a->by;
    const int components = 2 * by->rows, i = BASIS_GRAIN * take_digit(&at.item, components / BASIS_GRAIN);
    const size_t flavour = (size_t)take_digit(&at.item, by->flavours);
    const slot *own = take_slot(f, &at.item);
    if (!own)
        return;
    int x[4];
    plain_coordinates(by->fine, at.item, x);
    cplx *by_site = plain_vector(own, a->by_site) + (at.item * (size_t)by->flavours + flavour) * (size_t)components + i;
    cplx *blocked =
        plain_vector(own, a->blocked + flavour * flavour_rows(by)) + row_of_component(by, rows_of_site(by, x), i);
    const cplx_pair *from = (const cplx_pair *)(a->to_blocked ? by_site : blocked), pairs[2] = {from[0], from[1]};
    cplx_pair *to = (cplx_pair *)(a->to_blocked ? blocked : by_site);
    to[0] = pairs[0];
    to[1] = pairs[1];
}
