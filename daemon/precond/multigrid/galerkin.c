#include "precond/multigrid/galerkin.h"

static size_t face_bytes(const geometry *g, const hierarchy *h, int mu)
{
    return g->partitioned >> mu & 1 ? basis_bytes(&h->first) / (size_t)g->extent[mu] : 0;
}

size_t galerkin_halo_bytes(const geometry *g, const hierarchy *h)
{
    size_t bytes = 0;
    for (int face = 0; face < FACES; face++)
        bytes += face_bytes(g, h, face / 2);
    return bytes;
}

void queue_galerkin(launch_context *l, const operator_kind *kind, const hierarchy *h, size_t first_site, size_t sites)
{
    galerkin_args a = {h->first, h->links, .first_site = first_site, PRECISE};
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = face_bytes(l->lattice, h, mu);
    if (l->lattice->partitioned)
        swap_plain_faces(l, KERNEL_basis_faces, &a, basis_bytes(&h->first) / sizeof(half_pair), bytes, a.ghosts);

    launch k = launch_of(l, KERNEL_galerkin_product, PRECISION_SINGLE, &a);
    launch_option(&k, OPTION_LINK_REALS, kind->link_reals[PRECISE]);
    launch_option(&k, OPTION_TEMPORAL, kind->temporal_gauge);
    launch_option(&k, OPTION_CLOVER, kind->variant[PRECISE] != CLOVER_NONE);
    k.frame.items =
        tile_items(sites * COARSE_MATRICES * (size_t)tiles_for(h->first.vectors, TILE_ROWS), coarse_components(h));
    launch_queue(l, &k);
}
