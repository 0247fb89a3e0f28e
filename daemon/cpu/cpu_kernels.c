#include "cpu/cpu_kernels.h"

#include "kernels/basis.h"
#include "kernels/face_packing.h"
#include "kernels/multi_shift.h"
#include "kernels/vector_algebra.h"

#if SPINS == 1
#include "kernels/staggered_hop.h"
#define IN_ANY_PRECISION(X) KERNELS_OF_VECTORS(X) KERNELS_OF_ONE_SPIN(X)
#else
#include "kernels/clover_term.h"
#include "kernels/dense.h"
#include "kernels/link_packing.h"
#include "kernels/plain_spinors.h"
#include "kernels/sliced_hop.h"
#define IN_ANY_PRECISION(X) KERNELS_OF_VECTORS(X) KERNELS_OF_EACH_PRECISION(X)
#endif

#if PRECISION == PRECISION_SINGLE && SPINS == 4
#include "kernels/coarse_galerkin.h"
#include "kernels/coarse_operator.h"
#include "kernels/galerkin.h"
#include "kernels/gauss_jordan.h"
#include "kernels/plain_algebra.h"
#include "kernels/test_vectors.h"
#include "kernels/transfers.h"
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X) KERNELS_IN_SINGLE(X)
#elif PRECISION != PRECISION_DOUBLE
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X)
#elif SPINS == 1
#include "kernels/reorder.h"
#include "kernels/time_slices.h"
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X) KERNELS_OF_ARRAYS(X)
#else
#include "kernels/arrays.h"
#include "kernels/basis_steps.h"
#include "kernels/fattening.h"
#include "kernels/field_algebra.h"
#include "kernels/field_products.h"
#include "kernels/foreign.h"
#include "kernels/fusion.h"
#include "kernels/gauge_fixing.h"
#include "kernels/heatbath.h"
#include "kernels/link_smearing.h"
#include "kernels/loops.h"
#include "kernels/momentum.h"
#include "kernels/outer_products.h"
#include "kernels/path_derivatives.h"
#include "kernels/plain_algebra.h"
#include "kernels/quark_smearing.h"
#include "kernels/reorder.h"
#include "kernels/signals.h"
#include "kernels/slot_table.h"
#include "kernels/sources.h"
#include "kernels/stout_force.h"
#include "kernels/time_slices.h"
#include "kernels/wilson_force.h"
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X) KERNELS_OF_ARRAYS(X) KERNELS_IN_DOUBLE(X)
#endif

/* Runs the statement on each of the block's sites. */
#define RUN_IN_REGION(region, statement)                                                                          \
    const int parts = f->parity == BOTH_PARITIES ? 2 : 1, part = (int)(block % (size_t)parts), which = region;    \
    const unsigned first = (unsigned)(block / (size_t)parts) * CPU_BLOCK_SITES;                                   \
    double totals[MAX_SUMS] = {0};                                                                                \
    for (unsigned index = first; index < first + CPU_BLOCK_SITES && index < f->sites; index++) {                  \
        real sums[MAX_SUMS] = {0};                                                                                \
        const site at = which == REGION_BOUNDARY ? boundary_site(f, part, index) : site_numbered(f, part, index); \
        if (which == REGION_INTERIOR && in_boundary(&f->lattice, at))                                             \
            continue;                                                                                             \
        statement;                                                                                                \
        if (MAY_PACK(f->options) && f->packed.hop != HOP_NONE)                                                    \
            pack_own_site(f, &f->packed, s, at);                                                                  \
        for (int i = 0; i < f->sums; i++)                                                                         \
            totals[i] += sums[i];                                                                                 \
    }                                                                                                             \
    if (f->sums)                                                                                                  \
        memcpy(s->partials + (f->partials + block) * MAX_SUMS, totals, sizeof totals);

#define EACH_SLICE for (int slice = 0; slice < f->lattice.slices; slice++)
#define EACH_PHASE \
    for (int phase = OPTION(OPTION_COLUMN) ? COLUMN_FILL : COLUMN_FINISH; phase <= COLUMN_FINISH; phase++)

#define RUN_OVER_SITES(name) RUN_IN_REGION(REGION_ALL, EACH_SLICE name(f, args, s, on_slice(f, at, slice), sums))
#define RUN_OVER_TILES(name) RUN_IN_REGION(OPTION(OPTION_REGION), name(f, args, s, at, sums))
#define RUN_OVER_COLUMNS(name)                   \
    cplx room[MAX_SLICES * COMPONENTS];          \
    const site_column c = {room, 1, COMPONENTS}; \
    RUN_IN_REGION(OPTION(OPTION_REGION), EACH_PHASE EACH_SLICE name(f, args, s, on_slice(f, at, slice), sums, phase, c))

#define RUN_OVER_WORKERS RUN_OVER_ITEMS
#define RUN_OVER_ITEMS(name)                                                                                     \
    for (size_t item = block * CPU_BLOCK_ITEMS; item < (block + 1) * CPU_BLOCK_ITEMS && item < f->items; item++) \
        name(f, args, s, item_numbered(item), NULL);

#define RUN_OVER_SLOTS(name)                                                                      \
    double own[MAX_SUMS] = {0}, *totals = f->totals ? f->totals + (s - f->slots) * f->sums : own; \
    for (int i = 0; i < f->sums && f->partials; i++) {                                            \
        totals[i] = 0;                                                                            \
        for (size_t partial = 0; partial < f->partials; partial++)                                \
            totals[i] += s->partials[partial * MAX_SUMS + (size_t)i];                             \
    }                                                                                             \
    name(f, args, s, totals);

#define DEFINE(name, file, domain, arguments)                                       \
    static void run_##name(const frame *f, const void *args, slot *s, size_t block) \
    {                                                                               \
        RUN_##domain(name)                                                          \
    }
BUILT_KERNELS(DEFINE)

#define TABLE_NAME(precision, spins) PASTE(precision, spins)
#define PASTE(a, b) cpu_kernels_##a##_##b
#define ENTRY(name, file, domain, arguments) [KERNEL_##name] = run_##name,
cpu_kernel *const TABLE_NAME(PRECISION, SPINS)[KERNEL_COUNT] = {BUILT_KERNELS(ENTRY)};
