#include "precond/multigrid/hierarchy.h"

#include <math.h>

enum { USUAL_SIDE = 4, USUAL_VECTORS = 32 };

/* The host inverts the last level, in a time that grows as the cube of its size. It is kept to the first size if the
 * number of ranks allows that, and is left out beyond the second. */
enum { USUAL_LAST_SIZE = 1024, LARGEST_LAST_SIZE = 4096 };

/* An aggregate has at least two layers, so that the hops forwards and backwards can be told apart. The one exception is
 * an extent of 2, where both lead to the same site. */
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
    const int most = w.vectors ? 4 * least_sites : THREAD_ROWS * (int)fmax(1, 0.75 * least_sites / THREAD_ROWS);
    a->vectors = (int)fmin(most, w.vectors ? w.vectors : USUAL_VECTORS);
}

/* Splits the longest aggregates for as long as the last level stays small. */
static void choose_second(const aggregation *first, size_t ranks, aggregation *a)
{
    *a = (aggregation){.coarse = {1, 1, 1, 1}, first->vectors, first->vectors, true};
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

bool hierarchy_choose(const geometry *g, multigrid_wishes w, hierarchy *h)
{
    *h = (hierarchy){.last_rows = 0};
    for (int mu = 0; mu < 4; mu++)
        if (g->extent[mu] == 2 && g->global[mu] > 2)
            return false;
    choose_first(g, w, &h->first);
    const size_t ranks = count_sites(g->global) / count_sites(g->extent);
    size_t rows = coarse_length(h);
    if (w.levels == 3 || (!w.levels && ranks * rows > USUAL_LAST_SIZE)) {
        choose_second(&h->first, ranks, &h->second);
        rows = count_sites(h->second.coarse) * (size_t)coarse_components(h);
    }
    if (ranks * rows > (h->second.vectors ? LARGEST_LAST_SIZE : USUAL_LAST_SIZE)) {
        h->second = (aggregation){.vectors = 0};
        return true;
    }
    h->last_rows = (int)rows;
    h->last_size = (int)(ranks * rows);
    return true;
}

static size_t complex_bytes(size_t count)
{
    return aligned(count * sizeof(float[2]));
}

size_t basis_bytes(const aggregation *a)
{
    return complex_bytes(count_sites(a->fine) * 2 * (size_t)a->rows * (size_t)a->vectors);
}

size_t site_inverse_bytes(const hierarchy *h)
{
    return complex_bytes(coarse_length(h) * (size_t)coarse_components(h));
}

static size_t last_bytes(const hierarchy *h)
{
    return complex_bytes((size_t)h->last_rows * (size_t)h->last_size);
}

static float *place(char *data, size_t *used, size_t bytes)
{
    *used += bytes;
    return data && bytes ? (float *)(data + *used - bytes) : NULL;
}

size_t hierarchy_lay_out(hierarchy *h, char *data)
{
    size_t used = 0;
    h->first.basis = place(data, &used, basis_bytes(&h->first));
    h->second.basis = place(data, &used, basis_bytes(&h->second));
    h->links = place(data, &used, COARSE_MATRICES * site_inverse_bytes(h));
    h->last_matrix = place(data, &used, last_bytes(h));
    return used;
}

size_t inverses_lay_out(const hierarchy *h, const comms *c, coarse_inverses *inverses, char *data)
{
    size_t used = 0;
    inverses->site = place(data, &used, site_inverse_bytes(h));
    inverses->last = place(data, &used, last_bytes(h));
    inverses->gathered = place(data, &used, c->size > 1 ? complex_bytes(MAX_WIDTH * (size_t)h->last_size) : 0);
    return used;
}

plain_room plain_room_of(const hierarchy *h)
{
    const size_t whole = coarse_length(h), half = whole / 2;
    plain_room r = {0, MAX_COARSE_STEPS, 2 * (size_t)MAX_COARSE_STEPS};
    r.source = r.fine + count_sites(h->first.fine) * 2 * (size_t)h->first.rows;
    r.solution = r.source + whole;
    r.temporary[0] = r.solution + whole;
    r.temporary[1] = r.temporary[0] + whole;
    r.last_source = r.temporary[1] + whole;
    r.last_solution = r.last_source + whole;
    r.residual = r.last_solution + whole;
    r.directions = r.residual + half;
    r.products = r.directions + MAX_COARSE_STEPS * half;
    r.bytes = complex_bytes(r.products + MAX_COARSE_STEPS * half);
    return r;
}
