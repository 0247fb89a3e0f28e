/* The entry point of one kernel on a GPU: maps threads to sites and slots, and reduces in a fixed order.
 *
 * The compiler's options give PRECISION, OPTIONS, SUMS, KERNEL_NAME, KERNEL_SYMBOL, KERNEL_FILE, KERNEL_DOMAIN,
 * KERNEL_ARGUMENTS, SPINS, SPARSE, MAX_THREADS, MIN_BLOCKS and STREAM_CONSTANTS. A specialised kernel also has
 * FIXED_LATTICE and FIXED_TILES. */
#include "faces.h"
#include KERNEL_FILE
#if MAY_PACK(OPTIONS)
#include "face_packing.h"
#endif

#if KERNEL_DOMAIN == OVER_SLOTS

/* There is one thread block for each slot, which adds up its partial sums. With several ranks it leaves them in
 * `totals`. The next launch has no partial sums, and finds there the sums over all ranks. */
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    KERNEL_SYMBOL(const __grid_constant__ frame f, const __grid_constant__ KERNEL_ARGUMENTS a)
{
    __shared__ double warp_sums[32][MAX_SUMS];
    __shared__ double totals[MAX_SUMS];
    __shared__ slot copy;
    follow_previous_kernel();
    slot *s = f.slots + blockIdx.x;
    /* The scalar step reads and writes the slot many times in a row, which global memory would make slow. */
    const unsigned chunks = sizeof(slot) / sizeof(chunk);
    static_assert(chunks <= 64, "the smallest block fetches the slot in one load");
    const chunk piece = ((const chunk *)s)[threadIdx.x % chunks];
    const double *partials = s->partials;
    if (!(s->gates & f.gate))
        return;
    IN_DEVICE_MEMORY(partials);

    /* The loads are spelt out in batches, because the compiler would otherwise wait for each before the next. */
    enum { BATCH = 16 };
    const unsigned bits = f.sums > 4 ? 3 : f.sums > 2 ? 2 : f.sums > 1, columns = 1 << bits, rows = blockDim.x >> bits;
    const unsigned column = threadIdx.x & (columns - 1);
    double sum = 0;
    ROLLED
    for (unsigned first = threadIdx.x >> bits; first < f.partials; first += BATCH * rows) {
        double loaded[BATCH];
        UNROLL
        for (unsigned i = 0; i < BATCH; i++)
            loaded[i] = first + i * rows < f.partials ? partials[(first + i * rows) * MAX_SUMS + column] : 0;
        UNROLL
        for (unsigned i = 0; i < BATCH; i += 4)
            sum += (loaded[i] + loaded[i + 1]) + (loaded[i + 2] + loaded[i + 3]);
    }
    if (threadIdx.x < chunks)
        ((chunk *)&copy)[threadIdx.x] = piece;
    for (unsigned lanes = columns; lanes < 32; lanes *= 2)
        sum += __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 < columns)
        warp_sums[threadIdx.x / 32][column] = sum;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    if (threadIdx.x < columns) {
        sum = 0;
#pragma unroll 4
        for (unsigned warp = 0; warp < blockDim.x / 32; warp++)
            sum += warp_sums[warp][column];
        if (f.totals && column < f.sums) {
            double *total = f.totals + blockIdx.x * f.sums + column;
            if (f.partials)
                *total = sum;
            else
                sum = *(volatile double *)total;
        }
        totals[column] = sum;
    }
    __syncwarp();
    if (threadIdx.x == 0)
        KERNEL_NAME(&f, &a, &copy, totals);
    __syncwarp();
    for (unsigned i = threadIdx.x; i < chunks; i += 32)
        ((chunk *)s)[i] = ((const chunk *)&copy)[i];
}

#elif KERNEL_DOMAIN == OVER_ITEMS || KERNEL_DOMAIN == OVER_WORKERS

/* Unless it is told that one block is enough, the assembler saves registers by moving each of a tile's loads down to
 * its use. */
#ifdef TILE_SHARES
#define ITEM_BOUNDS __launch_bounds__(MAX_THREADS, 1)
#else
#define ITEM_BOUNDS __launch_bounds__(MAX_THREADS)
#endif

extern "C" __global__ void ITEM_BOUNDS KERNEL_SYMBOL(const __grid_constant__ frame f,
                                                     const __grid_constant__ KERNEL_ARGUMENTS a)
{
    if (KERNEL_DOMAIN == OVER_ITEMS)
        follow_previous_kernel();
    const unsigned long long item = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (item < f.items)
        KERNEL_NAME(&f, &a, f.slots, item_numbered(item), nullptr);
}

#else

enum { PADDED_SUMS = SUMS > 4 ? 8 : SUMS > 2 ? 4 : SUMS > 1 ? 2 : 1 };

/* Stores the sums of one row of the block, which is one slot's. A butterfly step trades half of the sums that a lane
 * still holds, so eight sums take nine shuffles. */
INLINE void store_partials(real *sums, const slot *s, bool live, unsigned block)
{
    __shared__ real warp_sums[MAX_THREADS / 32][PADDED_SUMS];
    const unsigned lane = threadIdx.x % 32, warps = blockDim.x / 32, first = threadIdx.y * warps;
    UNROLL
    for (int step = 0; step < 5; step++) {
        const int bit = 16 >> step, kept = PADDED_SUMS >> (step + 1);
        const bool upper = lane & bit;
        UNROLL
        for (int i = 0; i < kept; i++)
            sums[i] = (upper ? sums[kept + i] : sums[i]) + __shfl_xor_sync(~0u, upper ? sums[i] : sums[kept + i], bit);
        if (kept == 0)
            sums[0] += __shfl_xor_sync(~0u, sums[0], bit);
    }
    if (lane % (32 / PADDED_SUMS) == 0)
        warp_sums[first + threadIdx.x / 32][lane / (32 / PADDED_SUMS)] = sums[0];
    __syncthreads();
    /* This writes whole sectors of 32 bytes, which the cache need not fetch first. */
    if (live && threadIdx.x < (SUMS > 4 ? 8 : 4)) {
        double total = 0;
        ROLLED
        for (unsigned warp = 0; warp < warps; warp++)
            total += warp_sums[first + warp][threadIdx.x % PADDED_SUMS];
        s->partials[(size_t)block * MAX_SUMS + threadIdx.x] = total;
    }
}

/* Returns false for a thread that has no site. A block of a column kernel has every slice of its sites. */
INLINE bool find_site(const frame *f, unsigned block, site *at)
{
    const unsigned both = f->parity / BOTH_PARITIES;
#if KERNEL_DOMAIN == OVER_SITES
    const int slice = next_digit(&block, f->slices);
    const unsigned index = (block >> both) * blockDim.x + threadIdx.x;
    *at = on_slice(f, site_numbered(f, block & both, index), slice);
    return index < f->sites;
#else
    const tiling *t = &f->tiles;
    const int part = block & both;
    unsigned rest = threadIdx.x;
    bool inside;
    block >>= both;
    if (OPTION(OPTION_REGION) == REGION_BOUNDARY) {
        const unsigned number = block * t->tile[0].value + next_digit(&rest, t->tile[0]);
        *at = boundary_site(f, part, number);
        inside = number < f->sites;
    } else {
        int tile[4], x[4];
        UNROLL
        for (int mu = 0; mu < 4; mu++)
            tile[mu] = next_digit(&block, t->count[mu]);
        tile[2] += next_digit(&block, t->count[4]) * t->count[2].value;
        tile[1] += block * t->count[1].value;
        UNROLL
        for (int mu = 0; mu < 4; mu++)
            x[mu] = tile[mu] * t->tile[mu].value + next_digit(&rest, t->tile[mu]);
        const int corner[4] = {2 * x[0], x[1], x[2], x[3]};
        *at = site_at(f, part, x, site_index(f->lattice.extent, corner));
        inside = OPTION(OPTION_REGION) == REGION_ALL || !in_boundary(&f->lattice, *at);
    }
    if (KERNEL_DOMAIN == OVER_TILES)
        return inside && rest == 0;
    *at = on_slice(f, *at, rest);
    return inside && rest < f->lattice.slices;
#endif
}

INLINE void run_site(const frame *f, const KERNEL_ARGUMENTS *a, const slot *s, site at, real *sums, bool working)
{
#if KERNEL_DOMAIN == OVER_COLUMNS
    /* The padding puts the components that one warp sweeps in different banks. */
    __shared__ cplx room[OPTION(OPTION_COLUMN) ? COMPONENTS * (MAX_THREADS + 16) : 1];
    const divisor *tile = f->tiles.tile;
    const int sites = tile[0].value * tile[1].value * tile[2].value * tile[3].value;
    const site_column c = {room + (threadIdx.x - at.slice * sites), MAX_THREADS + sites % 16, sites};
    UNROLL
    for (int phase = OPTION(OPTION_COLUMN) ? COLUMN_FILL : COLUMN_FINISH; phase <= COLUMN_FINISH; phase++) {
        if (working)
            KERNEL_NAME(f, a, s, at, sums, phase, c);
        if (phase < COLUMN_FINISH)
            __syncthreads();
    }
#else
    if (working)
        KERNEL_NAME(f, a, s, at, sums);
#endif
}

/* The work of one row of threads: one block of sites of one slot. `packed` is the launch's own, since a copy that
 * is indexed would lie in local memory. */
INLINE void run_block(const frame *f, const packed_vector *packed, const KERNEL_ARGUMENTS *a, unsigned block,
                      unsigned number, bool follow)
{
    block = f->backwards ? f->site_blocks - 1 - block : block;
    site at;
    const bool has_site = find_site(f, block, &at);
    if (follow)
        follow_previous_kernel();
    const slot *s = f->slots + number;
    IN_DEVICE_MEMORY(s);
    const bool live = SPARSE || (number < f->width && (s->gates & f->gate));
    if (!live && blockDim.y == 1)
        return;
    real sums[MAX_SUMS] = {};
    run_site(f, a, s, at, sums, live && has_site);
    if (SUMS)
        store_partials(sums, s, live, f->partials + block);
#if MAY_PACK(OPTIONS)
    asm volatile("" ::: "memory");
    if (packed->hop != HOP_NONE && live && has_site)
        pack_own_site(f, packed, s, at);
#endif
}

/* A sparse launch is usually for no slot at all, and thousands of blocks would take long to find that out. It has only
 * as many as fit the GPU at once, and they share out the work of the open slots. */
INLINE void run_open_slots(const frame *f, const packed_vector *packed, const KERNEL_ARGUMENTS *a)
{
    static_assert(MAX_WIDTH == 64, "a warp tests the gates in two rounds");
    follow_previous_kernel();
    const unsigned lane = threadIdx.x % 32;
    const unsigned low = __ballot_sync(~0u, lane < f->width && (f->slots[lane].gates & f->gate));
    const unsigned high = __ballot_sync(~0u, lane + 32 < f->width && (f->slots[lane + 32].gates & f->gate));
    const unsigned open = __popc(low) + __popc(high);
    for (unsigned task = blockIdx.x; task < open * f->site_blocks; task += gridDim.x) {
        unsigned long long rest = (unsigned long long)high << 32 | low;
        for (unsigned skipped = 0; skipped < task % open; skipped++)
            rest &= rest - 1;
        run_block(f, packed, a, task / open, __ffsll(rest) - 1, false);
        if (SUMS || KERNEL_DOMAIN == OVER_COLUMNS)
            __syncthreads();
    }
}

/* Threads run over sites in x and over slots in y. Blocks run over slots first, then parities, then sites, so that
 * those which read the same links run together. */
extern "C" __global__ void __launch_bounds__(MAX_THREADS, MIN_BLOCKS)
    KERNEL_SYMBOL(const __grid_constant__ frame given, const __grid_constant__ KERNEL_ARGUMENTS a)
{
#ifdef FIXED_LATTICE
    frame fixed = given;
    fixed.lattice = FIXED_LATTICE;
    fixed.tiles = FIXED_TILES;
    /* Every rank runs the same cubin. */
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        if (fixed.lattice.extent[mu] != fixed.lattice.global[mu])
            fixed.lattice.origin[mu] = given.lattice.origin[mu];
    const frame *f = &fixed;
#else
    const frame *f = &given;
#endif
    unsigned block = blockIdx.x;
    if (SPARSE) {
        run_open_slots(f, &given.packed, &a);
    } else {
        const unsigned number = next_digit(&block, f->slot_groups) * blockDim.y + threadIdx.y;
        run_block(f, &given.packed, &a, block, number, true);
    }
}

#endif
