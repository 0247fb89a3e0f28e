#include "lattice/geometry.h"

#include <string.h>

quarkd_status lattice_check(const int dims[4], const comms *c, quarkd_error *err)
{
    int sides[4];
    if (count_sites(dims) > (size_t)c->size * MAX_LOCAL_SITES)
        return fail(err, QUARKD_INVALID,
                    "a %dx%dx%dx%d lattice has more than the 10^8 sites that each daemon takes; use more ranks",
                    dims[0], dims[1], dims[2], dims[3]);
    return grid_choose(&c->grid, dims, sides, err);
}

static geometry block_of_grid(const int extent[4], const int sides[4], const int position[4], int partition)
{
    geometry g = {.half = (unsigned)(count_sites(extent) / 2), .partitioned = partition, .spins = 4, .slices = 1};
    g.padded = (unsigned)whole_groups(g.half);
    for (int mu = 0; mu < 4; mu++) {
        g.global[mu] = extent[mu] * sides[mu];
        g.extent[mu] = extent[mu];
        g.origin[mu] = position[mu] * extent[mu];
        g.partitioned |= (sides[mu] > 1) << mu;
        g.layer[mu] = g.partitioned >> mu & 1 ? (unsigned)whole_groups(g.half / (unsigned)g.extent[mu]) : 0;
    }
    for (int mu = 0; mu < 3; mu++)
        g.row[mu] = divisor_of(mu ? g.extent[mu] : g.extent[0] / 2);
    return g;
}

geometry geometry_of(const int dims[4], const comms *c)
{
    int sides[4], position[4], extent[4];
    grid_choose(&c->grid, dims, sides, NULL);
    grid_position(c->grid.order, sides, c->rank, position);
    for (int mu = 0; mu < 4; mu++)
        extent[mu] = dims[mu] / sides[mu];
    return block_of_grid(extent, sides, position, c->partition);
}

geometry geometry_coarsened(const geometry *fine, const int extent[4])
{
    int sides[4], position[4];
    for (int mu = 0; mu < 4; mu++) {
        sides[mu] = fine->global[mu] / fine->extent[mu];
        position[mu] = fine->origin[mu] / fine->extent[mu];
    }
    return block_of_grid(extent, sides, position, fine->partitioned);
}

geometry geometry_unsplit(const int dims[4])
{
    return block_of_grid(dims, (int[]){1, 1, 1, 1}, (int[4]){0}, 0);
}

bool geometry_equal(const geometry *a, const geometry *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
