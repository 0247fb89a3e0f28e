/* Finds a slot's plain vectors, and the sites in them. multigrid_arguments.h gives their layouts. */
#pragma once
#include "sites.h"
#include "tiles.h"

INLINE cplx *plain_vector(const slot *s, plain_offset offset)
{
    return (cplx *)s->vector[SPARE_VECTOR] + offset;
}

/* It gives NULL unless the launch has that slot, with its gate open. */
INLINE const slot *open_slot(const frame *f, int number)
{
    return number < f->width && f->slots[number].gates & f->gate ? f->slots + number : 0;
}

/* The same for a kernel over workers, but it gives the slot's plain vectors, whose load does not wait for the gate's.
 * `ready` is the last result of finding the work, which the compiler must not put off until after the wait. */
INLINE cplx *await_slot(const frame *f, int number, size_t ready)
{
#ifdef __CUDACC_RTC__
    asm volatile("" ::"l"(ready));
#endif
    follow_previous_kernel();
    const slot *s = f->slots + (number < f->width ? number : 0);
    cplx *room = plain_vector(s, 0);
    return number < f->width && s->gates & f->gate ? room : 0;
}

INLINE const slot *take_slot(const frame *f, unsigned long long *item)
{
    return open_slot(f, take_digit(item, f->width));
}

INLINE size_t box_sites(const int *extent)
{
    return (size_t)extent[0] * (size_t)extent[1] * (size_t)extent[2] * (size_t)extent[3];
}

INLINE void lexicographic_coordinates(const int *extent, unsigned number, int *x)
{
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        x[mu] = (int)(number % (unsigned)extent[mu]);
        number /= (unsigned)extent[mu];
    }
}

INLINE int parity_of(const int *x)
{
    return (x[0] + x[1] + x[2] + x[3]) & 1;
}

INLINE size_t plain_place(const int *extent, const int *x)
{
    const size_t number = (size_t)((x[3] * extent[2] + x[2]) * extent[1] + x[1]) * (size_t)extent[0] + (size_t)x[0];
    return (parity_of(x) ? box_sites(extent) / 2 : 0) + number / 2;
}

/* The inverse of plain_place. */
INLINE void plain_coordinates(const int *extent, size_t place, int *x)
{
    const size_t half = box_sites(extent) / 2;
    const int parity = place >= half;
    lexicographic_coordinates(extent, (unsigned)(2 * (place - (parity ? half : 0))), x);
    x[0] += (x[1] + x[2] + x[3] + parity) & 1;
}

/* Numbers the sites of a layer across mu. */
INLINE size_t layer_place(const int *extent, const int *x, int mu)
{
    size_t number = 0;
    UNROLL
    for (int nu = 3; nu >= 0; nu--)
        number = nu == mu ? number : number * (size_t)extent[nu] + (size_t)x[nu];
    return number;
}

/* Sets y to the next site across a face, around the block if need be, and says whether that is a ghost. */
INLINE bool step_across(const geometry *g, const int *x, int face, int *y)
{
    bool wraps = false;
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        const int next = x[mu] + (mu != face / 2 ? 0 : face % 2 ? -1 : 1);
        y[mu] = next < 0 ? g->extent[mu] - 1 : next == g->extent[mu] ? 0 : next;
        wraps |= y[mu] != next;
    }
    return wraps && g->partitioned >> face / 2 & 1;
}

/* ---- Aggregates ---- */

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

/* Gives the place of one of this rank's aggregates among the coarse sites that it holds. */
INLINE size_t aggregate_place(const aggregation *by, const int *c)
{
    const int x[4] = {c[0] + by->origin[0], c[1] + by->origin[1], c[2] + by->origin[2], c[3] + by->origin[3]};
    return plain_place(by->held, x);
}

/* Gives the sites of a box that add to one of its coarse matrices: the layer at that face, or all of them. */
INLINE site_box sites_for_matrix(site_box box, int which)
{
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        box.low[mu] += which == 2 * mu ? box.sides[mu] - 1 : 0;
        box.sides[mu] = which / 2 == mu ? 1 : box.sides[mu];
    }
    return box;
}

INLINE void site_of_box(const site_box *box, int number, int *x)
{
    lexicographic_coordinates(box->sides, (unsigned)number, x);
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        x[mu] += box->low[mu];
}

INLINE bool leaves_box(const site_box *box, const int *x, int face)
{
    return x[face / 2] == box->low[face / 2] + (face % 2 ? 0 : box->sides[face / 2] - 1);
}

/* Gives the rows of one flavour of a blocked vector. */
INLINE size_t flavour_rows(const aggregation *by)
{
    return box_sites(by->fine) * 2 * (size_t)by->rows;
}

/* Some rows of a blocked vector. */
typedef struct {
    size_t first;
    int count;
} row_range;

INLINE row_range rows_of_box(const aggregation *by, const site_box *box, int chirality, int parity)
{
    size_t before = 0, layer = 1;
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        before = (size_t)box->low[mu] * layer + (size_t)box->sides[mu] * before;
        layer *= (size_t)by->fine[mu];
    }
    const int sites = (int)box_sites(box->sides), even = (sites + 1 - parity_of(box->low)) / 2;
    const row_range range = {(2 * before + (size_t)(chirality * sites + (parity == ODD ? even : 0))) * (size_t)by->rows,
                             by->rows * (parity == EVEN  ? even
                                         : parity == ODD ? sites - even
                                                         : sites)};
    return range;
}

/* A site's rows in a blocked vector: the first of positive chirality, and how much later the others start. */
typedef struct {
    size_t first;
    int gap;
} site_rows;

INLINE site_rows rows_in_box(const aggregation *by, const site_box *box, const int *x)
{
    int number = 0;
    UNROLL
    for (int mu = 3; mu >= 0; mu--)
        number = number * box->sides[mu] + x[mu] - box->low[mu];
    const site_rows rows = {rows_of_box(by, box, 0, parity_of(x)).first + (size_t)(number / 2 * by->rows),
                            (int)box_sites(box->sides) * by->rows};
    return rows;
}

INLINE site_rows rows_of_site(const aggregation *by, const int *x)
{
    int c[4];
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        c[mu] = ((x[mu] + 1) * by->coarse[mu] - 1) / by->fine[mu];
    const site_box box = aggregate_box(by, c);
    return rows_in_box(by, &box, x);
}

/* Gives the row of one of the site's 2 * by->rows components. */
INLINE size_t row_of_component(const aggregation *by, site_rows rows, int component)
{
    return rows.first + (size_t)(component < by->rows ? component : component - by->rows + rows.gap);
}

/* One aggregate and chirality. */
typedef struct {
    row_range rows;
    size_t coarse; /* the first of its components in a coarse vector */
} block_of_basis;

/* Blocks are numbered by chirality first, and then by aggregate in lexicographic order. The rows are those of P. */
INLINE block_of_basis block_numbered(const aggregation *by, unsigned long long number, int parity, int flavour)
{
    int c[4];
    lexicographic_coordinates(by->coarse, (unsigned)(number / 2), c);
    const site_box box = aggregate_box(by, c);
    const size_t place = aggregate_place(by, c) * (size_t)by->flavours + (size_t)flavour;
    const block_of_basis block = {rows_of_box(by, &box, (int)(number % 2), parity),
                                  (2 * place + number % 2) * (size_t)by->vectors};
    return block;
}

/* The ghosts of P lie as [site of the layer][component][vector]. */
INLINE site_rows rows_of_ghost(const aggregation *by, const int *x, int face)
{
    const site_rows rows = {layer_place(by->fine, x, face / 2) * 2 * (size_t)by->rows, by->rows};
    return rows;
}
