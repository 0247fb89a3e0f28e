/* Lattices, and the sizes of fields on them. */
#pragma once
#include "backend.h"
#include "comms/comms.h"

/* No field then exceeds 64 GiB on a rank, within which the kernels address its chunks with 32 bits. */
#define MAX_LOCAL_SITES 100000000

/* Checks that the ranks can share a lattice that has passed check_dims. */
quarkd_status lattice_check(const int dims[4], const comms *, quarkd_error *);

/* Gives this rank's block of a lattice that has passed both checks. */
geometry geometry_of(const int dims[4], const comms *);

/* Gives a lattice on the same process grid, of which each rank has these even extents. */
geometry geometry_coarsened(const geometry *, const int extent[4]);

/* Gives a lattice of which this rank holds the whole. */
geometry geometry_unsplit(const int dims[4]);

static inline size_t whole_groups(size_t sites)
{
    return (sites + GROUP - 1) / GROUP * GROUP;
}

/* Sets the shape of the vectors, which geometry_of leaves as that of Wilson vectors. */
static inline geometry with_shape(geometry g, spinor_shape s)
{
    g.spins = s.spins;
    g.slices = s.slices;
    return g;
}

/* Sets the shape for vectors of any number of complex components at a site. They are stored in slices of 12 or of 3,
 * and an operator leaves zeros in the rest of the last slice. */
static inline geometry with_components(geometry g, int count)
{
    return with_shape(g, count % 12 ? (spinor_shape){1, (count + 2) / 3} : (spinor_shape){4, count / 12});
}

bool geometry_equal(const geometry *, const geometry *);

static inline size_t local_sites(const geometry *g)
{
    return 2 * (size_t)g->half;
}

/* Counts this rank's sites on one time slice. */
static inline size_t slice_sites(const geometry *g)
{
    return local_sites(g) / (size_t)g->extent[3];
}

/* Gives the largest divisor of n that is a multiple of `step` and at most `limit`, or else `step`. */
static inline int largest_divisor(int n, int step, int limit)
{
    int best = step;
    for (int d = step; d <= limit && d <= n; d += step)
        if (n % d == 0)
            best = d;
    return best;
}

static inline bool fills_a_gpu(const geometry *g)
{
    return (size_t)g->half * (size_t)g->slices >= 1 << 14;
}

/* Gives the bytes of a field with one record for each site of one parity, or of both. */
static inline size_t field_bytes(const geometry *g, int parity, int bytes_per_site)
{
    return (size_t)g->padded * (size_t)bytes_per_site * (parity == BOTH_PARITIES ? 2 : 1);
}

static inline size_t vector_bytes(const geometry *g, int parity, int precision)
{
    return field_bytes(g, parity, g->slices * record_bytes(precision, SPIN_REALS * g->spins));
}

static inline int accumulator_precision(int precision)
{
    return precision == PRECISION_HALF ? PRECISION_SINGLE : precision;
}
