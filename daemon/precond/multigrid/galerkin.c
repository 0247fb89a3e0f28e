#include "precond/multigrid/galerkin.h"

static size_t face_bytes(const geometry *g, const aggregation *by, int mu)
{
    return g->partitioned >> mu & 1 ? basis_bytes(by) / (size_t)by->fine[mu] : 0;
}

size_t galerkin_halo_bytes(const geometry *g, const hierarchy *h)
{
    size_t most = 0;
    for (int level = 0; level < h->count; level++) {
        size_t bytes = 0;
        for (int face = 0; face < FACES; face++)
            bytes += face_bytes(g, &h->levels[level].by, face / 2);
        most = bytes > most ? bytes : most;
    }
    return most;
}

static void queue_product(launch_context *l, const operator_kind *kind, const galerkin_args *a, size_t sites)
{
    const int vectors = a->by.vectors;
    const size_t tiles = sites * COARSE_MATRICES * (size_t)tiles_for(vectors, TILE_ROWS);
    if (a->finer) {
        launch_over_items(l, KERNEL_coarse_galerkin, a, tile_items(4 * tiles, vectors));
        return;
    }
    launch k = launch_of(l, KERNEL_galerkin_product, PRECISION_SINGLE, a);
    launch_option(&k, OPTION_LINK_REALS, kind->link_reals[PRECISE]);
    launch_option(&k, OPTION_TEMPORAL, kind->temporal);
    launch_option(&k, OPTION_CLOVER, kind->variant[PRECISE] != CLOVER_NONE);
    k.frame.items = tile_items(tiles, 2 * vectors);
    launch_queue(l, &k);
}

void queue_galerkin(const launch_context *fine, const operator_kind *kind, const hierarchy *h, int level,
                    size_t first_site, size_t sites)
{
    const aggregation *by = &h->levels[level].by;
    const geometry above = level ? geometry_coarsened(fine->lattice, by->fine) : *fine->lattice;
    launch_context l = *fine;
    l.lattice = &above;
    galerkin_args a = {*by, h->levels[level].links, level ? h->levels[level - 1].links : NULL, .first_site = first_site,
                       PRECISE};
    const size_t link_bytes = COARSE_MATRICES * site_elements(by) * sizeof(half_pair);
    const bool gathers = level == h->dense && l.device->comms->size > 1;
    if (gathers && first_site == 0)
        l.device->backend->fill(l.device->backend, l.stream, a.links, 0, link_bytes);

    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = face_bytes(&above, by, mu);
    if (above.partitioned)
        swap_plain_faces(&l, KERNEL_basis_faces, &a, basis_bytes(by) / sizeof(half_pair), bytes, a.ghosts);
    queue_product(&l, kind, &a, sites);
    if (gathers && first_site + sites == count_sites(by->coarse))
        ranks_merge(&l.device->halo.exchanger, l.stream, a.links, link_bytes);
}
