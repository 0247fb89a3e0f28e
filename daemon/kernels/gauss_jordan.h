/* Inverts the coarse operator's dense matrices by Gauss-Jordan elimination, in floats. A leading part of such a matrix
 * is the operator on part of the lattice, which is further from singular than the whole, so no pivoting is needed.
 *
 * A step takes the PANEL pivots of a diagonal block D. Their columns C become -C D^-1, with D^-1 in the place of D.
 * That panel, times the pivots' rows, is then added to the other rows, and replaces those rows themselves. */
#pragma once
#include "teams.h"
#include "tiles.h"

/* Copies the matrices for each flavour, and adds the mass term. An item is a row, a column and a matrix. */
KERNEL(matrices_load, elimination_args)
{
    cplx *out = (cplx *)a->matrices + at.item;
    const int n = 2 * a->vectors, size = a->size / a->flavours;
    int place[2], flavour[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        const int index = take_digit(&at.item, a->size);
        flavour[i] = index / n % a->flavours;
        place[i] = index / n / a->flavours * n + index % n;
    }
    const half_pair *m = a->pairs + at.item * (size_t)a->stride * (size_t)size * (size_t)size;
    const bool diagonal = place[0] == place[1], negative = place[0] / a->vectors % 2 != flavour[0];
    if (flavour[0] != flavour[1])
        *out = c_make(diagonal ? -a->mass.epsilon : 0, 0);
    else
        *out = c_axpy(pair_value(m[place[1] * size + place[0]]), diagonal,
                      c_make(a->mass.shift, negative ? -a->mass.mu : a->mass.mu));
}

/* An item is a row of a strip, a column and a strip. */
KERNEL(matrices_store, elimination_args)
{
    half_pair *out = a->pairs + at.item;
    const int in_strip = take_digit(&at.item, a->stride), column = take_digit(&at.item, a->size);
    const int row = a->stride * take_digit(&at.item, a->size / a->stride) + in_strip;
    const cplx x =
        ((const cplx *)a->matrices)[(at.item * (size_t)a->size + (size_t)column) * (size_t)a->size + (size_t)row];
    *out = pair_of(x.re, x.im);
}

INLINE int panel_side(const elimination_args *a, int first)
{
    return a->size - first < PANEL ? a->size - first : PANEL;
}

/* These run over the member's share of the columns and rows of a block. */
enum { ROW_MEMBERS = TEAM_MEMBERS < PANEL ? TEAM_MEMBERS : PANEL };
#define EACH_COLUMN(end) for (int column = member / ROW_MEMBERS; column < (end); column += TEAM_MEMBERS / ROW_MEMBERS)
#define EACH_ROW(end) for (int row = member % ROW_MEMBERS; row < (end); row += ROW_MEMBERS)

INLINE void invert_block(cplx (*d)[PANEL], int n, int member)
{
    TEAM_MEMORY cplx pivots[PANEL], scaled[PANEL];
    for (int k = 0; k < n; k++) {
        TEAM_BARRIER();
        EACH_OF_MEMBER (i, member, 0, n) {
            pivots[i] = i == k ? c_make(1, 0) : c_rotate(d[k][i], 2);
            scaled[i] = c_mul(c_inverse(d[k][k]), i == k ? c_make(1, 0) : d[i][k]);
        }
        TEAM_BARRIER();
        EACH_COLUMN (n) {
            const cplx factor = scaled[column];
            VECTORISED()
            EACH_ROW (n) {
                const real kept = row != k && column != k;
                d[column][row].re = kept * d[column][row].re + pivots[row].re * factor.re - pivots[row].im * factor.im;
                d[column][row].im = kept * d[column][row].im + pivots[row].re * factor.im + pivots[row].im * factor.re;
            }
        }
    }
    TEAM_BARRIER();
}

/* A team makes PANEL rows of a panel, and copies as many columns of the pivots' rows. Each inverts D for itself. */
KERNEL(matrices_pivot, elimination_args)
{
    TEAM_MEMORY cplx d[PANEL][PANEL];
    const int member = take_digit(&at.item, TEAM_ITEMS);
    if (member >= TEAM_MEMBERS)
        return;
    const int n = a->size, first = PANEL * take_digit(&at.item, tiles_for(n, PANEL)), own = panel_side(a, first);
    const int pivots = panel_side(a, a->pivot), pitch = panel_side(a, 0);
    const cplx *m = (const cplx *)a->matrices + at.item * (size_t)n * (size_t)n, *columns = m + a->pivot * n;
    EACH_COLUMN (pivots)
        EACH_ROW (pivots)
            d[column][row] = columns[column * n + a->pivot + row];
    invert_block(d, pivots, member);

    half_pair *panel = a->panels + at.item * (size_t)n * (size_t)pitch;
    EACH_COLUMN (pivots) {
        EACH_ROW (own) {
            cplx x = first == a->pivot ? d[column][row] : c_make(0, 0);
            UNROLL_FOUR
            for (int k = 0; k < (first == a->pivot ? 0 : pivots); k++)
                x = c_madd(x, columns[k * n + first + row], c_rotate(d[column][k], 2));
            panel[column * n + first + row] = pair_of(x.re, x.im);
        }
    }
    EACH_COLUMN (a->pivot_rows ? own : 0)
        EACH_ROW (pivots)
            ((cplx *)a->pivot_rows)[(at.item * (size_t)n + (size_t)(first + column)) * PANEL + (size_t)row] =
                first == a->pivot ? c_make(row == column, 0) : m[(first + column) * n + a->pivot + row];
}

/* A tile is some rows of a matrix, and its vectors are the columns. */
KERNEL(matrices_eliminate, elimination_args)
{
    const worker w = take_worker(&at.item, a->size, 1);
    if (!has_work(w, true))
        return;
    const int n = a->size, first = TILE_ROWS * take_digit(&at.item, tiles_for(n, TILE_ROWS));
    const size_t column = at.item * (size_t)n + (size_t)w.number;
    const bool is_kept = first / PANEL != a->pivot / PANEL && w.number / PANEL != a->pivot / PANEL;
    cplx *out = (cplx *)a->matrices + column * (size_t)n + first;
    cplx_pair before[OWN_ROWS / 2];
    EACH_OWN_PAIR (i)
        before[i] = pair_load(out + own_row(w, i), is_kept && first + own_row(w, i) < n);
    const tile_matrix panel = {a->panels + at.item * (size_t)n * PANEL + first, n - first, panel_side(a, a->pivot), n};
    tile sum = tile_zero();
    tile_add_product(&sum, w, panel, of_floats((const cplx *)a->pivot_rows + column * PANEL), false);
    EACH_OWN_PAIR (i) {
        const cplx_pair x = own_pair(&sum, i, 1),
                        after = {{c_add(before[i].c[0], x.c[0]), c_add(before[i].c[1], x.c[1])}};
        if (first + own_row(w, i) < n)
            *(cplx_pair *)(out + own_row(w, i)) = after;
    }
}
