#include "lattice/geometry.h"

#include <string.h>

geometry geometry_of(const int dims[4], const comms *c)
{
    geometry g = {.half = (unsigned)(count_sites(dims) / 2), .partitioned = c->partition};
    g.padded = (g.half + GROUP - 1) / GROUP * GROUP;
    for (int mu = 0; mu < 4; mu++)
        g.extent[mu] = g.global[mu] = dims[mu];
    for (int mu = 0; mu < 3; mu++)
        g.row[mu] = divisor_of(mu ? dims[mu] : dims[0] / 2);
    return g;
}

bool geometry_equal(const geometry *a, const geometry *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
