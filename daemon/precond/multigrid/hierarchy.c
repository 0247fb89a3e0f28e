#include "precond/multigrid/hierarchy.h"

#include <math.h>

enum { USUAL_SIDE = 4, USUAL_VECTORS = 32 };

/* The last level is inverted in a time that grows as the cube of its size. It is kept to the first size if the
 * number of ranks allows that, and is left out beyond the second. */
enum { USUAL_LAST_SIZE = 1024, LARGEST_LAST_SIZE = 4096 };

/* The number is even, so that level 1 has parities too. An aggregate has at least two layers if the extent allows. */
static int count_aggregates(int extent, int side)
{
    return 2 * (int)fmax(1, fmin(round(extent / (2.0 * side)), floor(extent / 4.0)));
}

static void choose_first(const geometry *g, multigrid_wishes w, aggregation *a)
{
    int least_sites = 1;
    for (int mu = 0; mu < 4; mu++) {
        a->fine[mu] = g->extent[mu];
        a->coarse[mu] = count_aggregates(g->extent[mu], w.aggregate ? w.aggregate : USUAL_SIDE);
        least_sites *= a->fine[mu] / a->coarse[mu];
    }
    a->rows = 6;
    a->flavours = 1;
    const int most = w.vectors ? 4 * least_sites : BASIS_GRAIN * (int)fmax(1, 0.75 * least_sites / BASIS_GRAIN);
    a->vectors = (int)fmin(most, w.vectors ? w.vectors : USUAL_VECTORS);
}

/* Splits the longest aggregates for as long as the last level stays small. */
static void choose_second(const aggregation *first, size_t ranks, aggregation *a)
{
    *a = (aggregation){.coarse = {1, 1, 1, 1}, first->vectors, first->vectors, true, 1};
    for (int mu = 0; mu < 4; mu++)
        a->fine[mu] = first->coarse[mu];
    for (;;) {
        int longest = 0;
        for (int mu = 1; mu < 4; mu++)
            if (a->fine[mu] * a->coarse[longest] >= a->fine[longest] * a->coarse[mu])
                longest = mu;
        a->coarse[longest]++;
        if (2 * a->coarse[longest] > a->fine[longest] ||
            ranks * count_sites(a->coarse) * 2 * (size_t)a->vectors > USUAL_LAST_SIZE) {
            a->coarse[longest]--;
            return;
        }
    }
}

hierarchy hierarchy_choose(const geometry *g, multigrid_wishes w)
{
    hierarchy h = {.last_rows = 0};
    choose_first(g, w, &h.first);
    const size_t ranks = count_sites(g->global) / count_sites(g->extent);
    size_t rows = coarse_length(&h);
    if (w.levels == 3 || (!w.levels && ranks * rows > USUAL_LAST_SIZE)) {
        choose_second(&h.first, ranks, &h.second);
        rows = count_sites(h.second.coarse) * (size_t)coarse_components(&h);
    }
    if (ranks * rows > (h.second.vectors ? LARGEST_LAST_SIZE : USUAL_LAST_SIZE)) {
        h.second = (aggregation){.vectors = 0};
        return h;
    }
    h.last_rows = (int)rows;
    h.last_size = (int)(ranks * rows);
    return h;
}

hierarchy with_flavours(hierarchy h, int flavours)
{
    h.first.flavours = h.second.flavours = flavours;
    h.last_rows *= flavours;
    h.last_size *= flavours;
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
    size_t used = 0;
    h->first.basis = place(data, &used, basis_bytes(&h->first));
    h->second.basis = place(data, &used, basis_bytes(&h->second));
    h->seeds = place(data, &used, coarse_length(h) * (size_t)h->first.vectors * sizeof(float[2]));
    h->links = place(data, &used, COARSE_MATRICES * site_elements(h) * sizeof(half_pair));
    h->last_matrix = place(data, &used, last_elements(h) * sizeof(half_pair));
    return used;
}

size_t inverses_lay_out(const hierarchy *h, const comms *c, coarse_inverses *inverses, char *data)
{
    size_t used = 0;
    inverses->site = place(data, &used, site_elements(h) * sizeof(half_pair));
    inverses->last = place(data, &used, last_elements(h) * sizeof(half_pair));
    inverses->gathered = place(data, &used, c->size > 1 ? MAX_WIDTH * (size_t)h->last_size * sizeof(float[2]) : 0);
    return used;
}

plain_room plain_room_of(const hierarchy *h)
{
    const size_t whole = coarse_length(h), half = whole / 2;
    plain_room r = {0, MAX_COARSE_STEPS, 2 * (size_t)MAX_COARSE_STEPS};
    r.source = r.fine + fine_length(&h->first);
    r.solution = r.source + whole;
    r.temporary[0] = r.solution + whole;
    r.temporary[1] = r.temporary[0] + whole;
    r.last_source = r.temporary[1] + whole;
    r.last_solution = r.last_source + whole;
    r.residual = r.last_solution + whole;
    r.directions = r.residual + half;
    r.products = r.directions + MAX_COARSE_STEPS * half;
    r.bytes = aligned((r.products + MAX_COARSE_STEPS * half) * sizeof(float[2]));
    return r;
}
