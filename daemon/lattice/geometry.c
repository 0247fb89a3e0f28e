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

geometry geometry_of(const int dims[4], const comms *c)
{
    int sides[4], position[4];
    grid_choose(&c->grid, dims, sides, NULL);
    grid_position(c->grid.order, sides, c->rank, position);
    geometry g = {.half = (unsigned)(count_sites(dims) / 2 / (size_t)c->size),
                  .partitioned = c->partition,
                  .spins = 4,
                  .slices = 1};
    g.padded = (unsigned)whole_groups(g.half);
    for (int mu = 0; mu < 4; mu++) {
        g.global[mu] = dims[mu];
        g.extent[mu] = dims[mu] / sides[mu];
        g.origin[mu] = position[mu] * g.extent[mu];
        g.partitioned |= (sides[mu] > 1) << mu;
        g.layer[mu] = g.partitioned >> mu & 1 ? (unsigned)whole_groups(g.half / (unsigned)g.extent[mu]) : 0;
    }
    for (int mu = 0; mu < 3; mu++)
        g.row[mu] = divisor_of(mu ? g.extent[mu] : g.extent[0] / 2);
    return g;
}

bool geometry_equal(const geometry *a, const geometry *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
