#include "precond/multigrid/hierarchy.h"

#include <math.h>

enum { USUAL_SIDE = 4, USUAL_VECTORS = 32 };

/* A dense level whose aggregates would have more sites corrects too little, and so another level comes before it. */
enum { LARGEST_DENSE_AGGREGATE = 48 };

/* The number is even, so that the coarse level has parities too. An aggregate has at least two layers if the extent
 * allows. */
static int count_aggregates(int extent, int side)
{
    return 2 * (int)fmax(1, fmin(round(extent / (2.0 * side)), floor(extent / 4.0)));
}

/* Each rank holds its own part of this level. */
static aggregation split_level(const int fine[4], int side, int rows)
{
    aggregation a = {.rows = rows, .vectors = rows, .flavours = 1};
    for (int mu = 0; mu < 4; mu++) {
        a.fine[mu] = fine[mu];
        a.held[mu] = a.coarse[mu] = count_aggregates(fine[mu], side);
    }
    return a;
}

static aggregation first_level(const geometry *g, multigrid_wishes w)
{
    aggregation a = split_level(g->extent, w.aggregate ? w.aggregate : USUAL_SIDE, 6);
    int least_sites = 1;
    for (int mu = 0; mu < 4; mu++)
        least_sites *= a.fine[mu] / a.coarse[mu];
    const int most = w.vectors ? 4 * least_sites : BASIS_GRAIN * (int)fmax(1, 0.75 * least_sites / BASIS_GRAIN);
    a.vectors = (int)fmin(most, w.vectors ? w.vectors : USUAL_VECTORS);
    return a;
}

static aggregation held_whole(const geometry *g, aggregation a)
{
    for (int mu = 0; mu < 4; mu++) {
        a.held[mu] = g->global[mu] / g->extent[mu] * a.coarse[mu];
        a.origin[mu] = g->origin[mu] / g->extent[mu] * a.coarse[mu];
    }
    return a;
}

/* The dense inverse takes at most 1 kB for each fine site, unless it is small anyway. Its time grows as the cube of its
 * size, which tensor cores can better afford. */
static bool can_be_dense(const backend *b, const geometry *g, const aggregation *a)
{
    const double most =
        fmin(b->launch_bound ? MOST_DENSE_ROWS : 2048, fmax(1024, 16 * sqrt((double)count_sites(g->extent))));
    return (double)coarse_length(a) <= 2 * most;
}

/* Starts from aggregates of two layers, and lengthens the shortest until the level can be dense, if it ever can. One
 * rank may have an odd number of them along an axis that has an even number of ranks. */
static aggregation dense_level(const backend *b, const geometry *g, const aggregation *above)
{
    aggregation a = split_level(above->coarse, 2, above->vectors);
    int grain[4];
    for (int mu = 0; mu < 4; mu++) {
        grain[mu] = 1 + g->global[mu] / g->extent[mu] % 2;
        a.coarse[mu] = grain[mu] == 1 ? a.fine[mu] / 2 : a.coarse[mu];
    }
    for (;;) {
        int shortest = -1;
        for (int mu = 0; mu < 4; mu++)
            if (a.coarse[mu] > grain[mu] &&
                (shortest < 0 || a.fine[mu] * a.coarse[shortest] <= a.fine[shortest] * a.coarse[mu]))
                shortest = mu;
        a = held_whole(g, a);
        if (shortest < 0 || can_be_dense(b, g, &a))
            return a;
        a.coarse[shortest] -= grain[shortest];
    }
}

static size_t aggregate_sites(const aggregation *a)
{
    return count_sites(a->fine) / count_sites(a->coarse);
}

hierarchy hierarchy_choose(const backend *b, const geometry *g, multigrid_wishes w)
{
    const int most = w.levels ? w.levels - 1 : MAX_COARSE_LEVELS;
    hierarchy h = {{{first_level(g, w)}}, 1, .largest_whole = b->launch_bound ? 1024 : 384};
    for (;; h.count++) {
        aggregation *last = &h.levels[h.count - 1].by;
        const aggregation whole = held_whole(g, *last), split = split_level(last->coarse, 2, last->vectors);
        const aggregation dense = dense_level(b, g, last);
        const bool can_end = h.count < most && aggregate_sites(&dense) > 1 && can_be_dense(b, g, &dense);
        const bool can_go_on = h.count + 1 < most && aggregate_sites(&split) > 2;
        if (can_be_dense(b, g, &whole) && !(w.levels && can_end)) {
            *last = whole;
            h.dense = h.count - 1;
            return h;
        }
        if (!can_end && !can_go_on) {
            h.dense = h.count;
            return h;
        }
        h.levels[h.count].by = split;
        if (can_end && !(can_go_on && (w.levels || aggregate_sites(&dense) > LARGEST_DENSE_AGGREGATE))) {
            h.levels[h.count].by = dense;
            h.dense = h.count++;
            return h;
        }
    }
}

hierarchy with_flavours(hierarchy h, int flavours)
{
    for (int i = 0; i < h.count; i++)
        h.levels[i].by.flavours = flavours;
    return h;
}

size_t basis_bytes(const aggregation *a)
{
    return fine_length(a) * (size_t)a->vectors * sizeof(half_pair);
}

static void *place(char *data, size_t *used, size_t bytes)
{
    char *start = data && bytes ? data + *used : NULL;
    *used += aligned(bytes);
    return start;
}

size_t hierarchy_lay_out(hierarchy *h, char *data)
{
    const aggregation *first = &h->levels[0].by;
    size_t used = 0;
    for (int i = 0; i < h->count; i++)
        h->levels[i].by.basis = place(data, &used, basis_bytes(&h->levels[i].by));
    h->seeds = place(data, &used, coarse_length(first) * (size_t)first->vectors * sizeof(float[2]));
    for (int i = 0; i < h->count; i++)
        h->levels[i].links = place(data, &used, COARSE_MATRICES * site_elements(&h->levels[i].by) * sizeof(half_pair));
    return used;
}

size_t inverses_lay_out(const hierarchy *h, coarse_inverses *inverses, char *data)
{
    const size_t n = dense_size(h);
    size_t used = 0;
    for (int i = 0; i < h->count; i++)
        inverses->sites[i] = place(data, &used, site_elements(&h->levels[i].by) * sizeof(half_pair));
    inverses->dense = place(data, &used, inverses->in_set_up ? 0 : n * n * sizeof(half_pair));
    inverses->whole = place(data, &used, inverses->in_set_up ? 0 : whole_size(h) * whole_size(h) * sizeof(half_pair));
    return used;
}

static level_room room_from(plain_offset start, const hierarchy *h, int level)
{
    const size_t whole = coarse_length(&h->levels[level].by), half = whole / 2;
    const size_t steps = level && level == h->dense ? 0 : MAX_COARSE_STEPS;
    level_room r = {start};
    r.solution = r.source + whole;
    r.temporary[0] = r.solution + whole;
    r.temporary[1] = r.temporary[0] + whole;
    r.residual = r.temporary[1] + whole;
    r.norms = r.residual + half;
    r.coefficients = r.norms + MAX_COARSE_STEPS;
    r.directions = r.coefficients + MAX_COARSE_STEPS;
    r.products = r.directions + steps * half;
    r.end = r.products + steps * half;
    return r;
}

level_room room_of_level(const hierarchy *h, int level)
{
    level_room r = {0};
    for (int i = h->count - 1; i >= level; i--)
        r = room_from(r.end, h, i);
    return r;
}
