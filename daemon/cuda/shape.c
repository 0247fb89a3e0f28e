#include "cuda/shape.h"

#include "lattice/geometry.h"

/* Up to so many sites of one parity, the links and vectors of an iteration stay in the L2 cache. */
enum { CACHED_SITES = 1 << 15 };

/* This much shared memory, with that of a reduction, fits the 48 KiB that every GPU has. */
enum { MAX_SHARED_KIB = 40 };

static bool has_columns(const launch *l)
{
    return kernel_table[l->kernel].domain == OVER_COLUMNS;
}

/* A block of a column kernel has every slice of its sites. Otherwise each slice has its own blocks. */
static int block_slices(const launch *l)
{
    return has_columns(l) ? l->frame.lattice.slices : 1;
}

/* The boundary region is too thin for tiles. */
static bool is_tiled(const launch *l)
{
    return is_hop(l) && launch_region(l) != REGION_BOUNDARY;
}

static int tile_sites(const shape *s)
{
    return s->tile[0] * s->tile[1] * s->tile[2] * s->tile[3];
}

static int row_threads(const launch *l, const shape *s)
{
    return (tile_sites(s) * block_slices(l) + 31) / 32 * 32;
}

static int parity_extent(const geometry *g, int mu)
{
    return mu ? g->extent[mu] : g->extent[0] / 2;
}

int general_threads(const launch *l)
{
    /* The columns of these threads fit the 48 KiB of shared memory that every GPU has. */
    if (has_columns(l))
        return l->precision == PRECISION_DOUBLE ? 192 : 384;
    return l->precision == PRECISION_DOUBLE || !is_hop(l) ? 256 : 512;
}

int shape_threads(const launch *l, const shape *s)
{
    return row_threads(l, s) * s->slots;
}

/* A slab's time slices must stay in the L2 cache until their neighbours in t have read them. */
static void choose_slabs(const launch *l, bool wide, shape *s)
{
    const geometry *g = &l->frame.lattice;
    int slice_bytes = 3 << 20,
        site_bytes = record_bytes(l->precision, SPIN_REALS * g->spins) * (wide || g->slices > 4 ? 12 : 4);
    int rows = slice_bytes / site_bytes / parity_extent(g, 0);
    s->slab[0] = largest_divisor(g->extent[1], s->tile[1], rows / 4);
    s->slab[1] = largest_divisor(g->extent[2], s->tile[2], rows / s->slab[0]);
}

shape shape_default(const launch *l, bool wide)
{
    const geometry *g = &l->frame.lattice;
    int sites = g->half <= 8192 && !has_columns(l) ? 64 : 128;
    while (sites * block_slices(l) > 192)
        sites /= 2;
    shape s = {.tile = {sites, 1, 1, 1}, .slab = {1, 1}, .slots = 1};
    if (!is_tiled(l))
        return s;
    s.tile[0] = largest_divisor(parity_extent(g, 0), 1, sites < 32 ? sites : 32);
    s.tile[1] = largest_divisor(
        g->extent[1], 1, s.tile[0] >= 16 && sites >= 64 ? (sites < 4 * s.tile[0] ? 2 : 4) : sites / 4 / s.tile[0]);
    s.tile[2] = largest_divisor(g->extent[2], 1, sites / tile_sites(&s) / (s.tile[0] < 8 ? 2 : 1));
    s.tile[3] = largest_divisor(g->extent[3], 1, sites / tile_sites(&s));
    s.slots = wide && !has_columns(l) && 2 * row_threads(l, &s) <= general_threads(l) ? 2 : 1;
    choose_slabs(l, wide, &s);
    return s;
}

bool shape_is_valid(const launch *l, const shape *s)
{
    const geometry *g = &l->frame.lattice;
    for (int mu = 0; mu < 4; mu++)
        if (s->tile[mu] < 1 || s->tile[mu] > 1024 || (is_tiled(l) && parity_extent(g, mu) % s->tile[mu]))
            return false;
    if ((int64_t)s->tile[0] * s->tile[1] * s->tile[2] * s->tile[3] > 1024 || s->slots < 1 || s->slots > 16)
        return false;
    if (s->shared < 0 || s->shared > (has_columns(l) ? 0 : MAX_SHARED_KIB))
        return false;
    if (((l->sparse || has_columns(l)) && s->slots != 1) || tile_sites(s) * block_slices(l) < MIN_BLOCK_SITES ||
        shape_threads(l, s) > general_threads(l))
        return false;
    if (!is_hop(l) && (tile_sites(s) % 32 || s->registers))
        return false;
    for (int i = 0; i < 2 && is_tiled(l); i++)
        if (s->slab[i] < 1 || g->extent[1 + i] % s->slab[i] || s->slab[i] % s->tile[1 + i])
            return false;
    return s->registers ? s->registers >= 32 && s->registers <= 255 && (s->streaming | 1) == 1 : !s->streaming;
}

tiling shape_tiling(const launch *l, const shape *s)
{
    const geometry *g = &l->frame.lattice;
    const int counts[5] = {parity_extent(g, 0) / s->tile[0], s->slab[0] / s->tile[1], s->slab[1] / s->tile[2],
                           g->extent[3] / s->tile[3], g->extent[2] / s->slab[1]};
    tiling t = {0};
    for (int i = 0; i < 4; i++)
        t.tile[i] = divisor_of(s->tile[i]);
    for (int i = 0; i < 5 && is_tiled(l); i++)
        t.count[i] = divisor_of(counts[i]);
    return t;
}

grid shape_apply(const launch *l, const shape *s, frame *f)
{
    const unsigned sites = (unsigned)tile_sites(s), parts = f->parity == BOTH_PARITIES ? 2 : 1;
    const int groups = (f->width + s->slots - 1) / s->slots;
    grid g = {.site_blocks = (f->sites + sites - 1) / sites * parts * (unsigned)(f->lattice.slices / block_slices(l)),
              .threads = (unsigned)row_threads(l, s),
              .slots = (unsigned)((f->width + groups - 1) / groups)};
    g.blocks = g.site_blocks * (unsigned)groups;
    f->slot_groups = divisor_of(groups);
    f->slices = divisor_of(f->lattice.slices);
    f->site_blocks = g.site_blocks;
    /* Data that fit the cache are best read by the same multiprocessors each time, so the sweep keeps its direction. */
    f->backwards &= (size_t)f->lattice.half * (size_t)(f->width * f->lattice.slices) > CACHED_SITES;
    f->tiles = shape_tiling(l, s);
    return g;
}

static int add_candidate(const launch *l, shape s, shape *candidates, int count)
{
    if (count < MAX_CANDIDATES && shape_is_valid(l, &s))
        candidates[count++] = s;
    return count;
}

static int add_slot_counts(const launch *l, bool wide, shape s, shape *candidates, int count)
{
    static const int slot_counts[] = {1, 2, 4, 6, 12};
    /* Idle lanes of a warp are wasted, so a tile fills whole warps. */
    if (8 * tile_sites(&s) * block_slices(l) < 7 * row_threads(l, &s) || (!has_columns(l) && tile_sites(&s) % 32))
        return count;
    choose_slabs(l, wide, &s);
    for (int i = 0; i < (wide ? COUNT(slot_counts) : 1); i++) {
        s.slots = slot_counts[i];
        if (s.slots > 6 && l->frame.lattice.spins > 1)
            break;
        if (shape_threads(l, &s) >= 64 || l->frame.lattice.half <= 8192)
            count = add_candidate(l, s, candidates, count);
    }
    return count;
}

int shape_tile_candidates(const launch *l, bool wide, shape *candidates)
{
    static const int sides[] = {1, 2, 4, 8};
    const int row = parity_extent(&l->frame.lattice, 0);
    int count = add_candidate(l, shape_default(l, wide), candidates, 0);
    if (!is_tiled(l)) {
        for (int sites = has_columns(l) ? 4 : 32; sites <= 256; sites *= 2)
            for (int slots = 1; slots <= (wide && is_hop(l) ? 4 : 1); slots *= 2)
                count = add_candidate(l, (shape){{sites, 1, 1, 1}, {1, 1}, slots}, candidates, count);
        return count;
    }
    /* A tile has whole rows in x, or runs of eight sites, which are one cache line of a chunk. Columns may need half of
     * that. */
    for (int x = row; x; x = x > 8 && row % 8 == 0 ? 8 : x > 4 && row % 4 == 0 && has_columns(l) ? 4 : 0)
        for (int y = 0; y < COUNT(sides); y++)
            for (int z = 0; z <= y && z < 3; z++)
                for (int t = 0; t <= z && t < 2; t++)
                    if (y <= z + 2 || x < 8)
                        count = add_slot_counts(l, wide, (shape){.tile = {x, sides[y], sides[z], sides[t]}}, candidates,
                                                count);
    return count;
}

int shape_slab_candidates(const launch *l, const shape *best, shape *candidates)
{
    const geometry *g = &l->frame.lattice;
    int count = 0;
    for (int parts = 1; parts <= 4 && is_tiled(l); parts++) {
        for (int z = 2; z <= g->extent[2] && g->extent[1] % parts == 0; z++) {
            shape s = *best;
            s.slab[0] = g->extent[1] / parts;
            s.slab[1] = z;
            if (parts == 1 || s.slab[0] >= 8)
                count = add_candidate(l, s, candidates, count);
        }
    }
    return count;
}

int shape_register_candidates(const launch *l, const shape *best, shape *candidates)
{
    /* A small lattice leaves registers to spare, and with them a thread has more loads in flight. Its links stay in
     * the cache between the kernels of an iteration, which a kernel timed alone does not show, so they never stream. */
    const bool large = l->frame.lattice.half > CACHED_SITES;
    static const int caps[4][4] = {{128, 168, 255}, {80, 96, 128, 168}, {96, 128, 168, 255}, {56, 72, 96, 128}};
    const int *cap = caps[l->precision == PRECISION_DOUBLE ? 0 : !large ? 2 : l->frame.lattice.spins > 1 ? 1 : 3];
    int count = 0;
    for (int i = 0; i < 4 && cap[i] && is_hop(l); i++) {
        shape s = *best;
        s.registers = cap[i];
        for (s.streaming = 0; s.streaming <= large; s.streaming++)
            count = add_candidate(l, s, candidates, count);
    }
    return count;
}

/* Between short kernels, changing the division of the L1 cache would cost more than a trial shows. */
int shape_shared_candidates(const launch *l, const shape *best, shape *candidates)
{
    int count = 0;
    shape s = *best;
    while (is_hop(l) && l->frame.lattice.half > CACHED_SITES && (s.shared += MAX_SHARED_KIB / 2) <= MAX_SHARED_KIB)
        count = add_candidate(l, s, candidates, count);
    return count;
}
