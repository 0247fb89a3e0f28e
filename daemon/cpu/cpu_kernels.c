#include "cpu/cpu_kernels.h"

#include "kernels/multi_shift.h"
#include "kernels/vector_algebra.h"

#if SPINS == 1
#include "kernels/staggered_hop.h"
#define IN_ANY_PRECISION(X) KERNELS_OF_VECTORS(X) KERNELS_OF_ONE_SPIN(X)
#else
#include "kernels/clover_term.h"
#include "kernels/link_packing.h"
#include "kernels/wilson_hop.h"
#define IN_ANY_PRECISION(X) KERNELS_OF_VECTORS(X) KERNELS_OF_EACH_PRECISION(X)
#endif

#if PRECISION != PRECISION_DOUBLE
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X)
#elif SPINS == 1
#include "kernels/reorder.h"
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X) KERNELS_OF_ARRAYS(X)
#else
#include "kernels/arrays.h"
#include "kernels/fattening.h"
#include "kernels/heatbath.h"
#include "kernels/krylov.h"
#include "kernels/reorder.h"
#include "kernels/slot_table.h"
#define BUILT_KERNELS(X) IN_ANY_PRECISION(X) KERNELS_OF_ARRAYS(X) KERNELS_IN_DOUBLE(X)
#endif

#define RUN_IN_REGION(name, region)                                                                                  \
    const int parts = f->parity == BOTH_PARITIES ? 2 : 1, part = (int)(block % (size_t)parts);                       \
    const unsigned first = (unsigned)(block / (size_t)parts) * CPU_BLOCK_SITES;                                      \
    double totals[MAX_SUMS] = {0};                                                                                   \
    for (unsigned index = first; index < first + CPU_BLOCK_SITES && index < f->sites; index++) {                     \
        real sums[MAX_SUMS] = {0};                                                                                   \
        const site at = (region) == REGION_BOUNDARY ? boundary_site(f, part, index) : site_numbered(f, part, index); \
        if ((region) != REGION_INTERIOR || !in_boundary(&f->lattice, at))                                            \
            name(f, args, s, at, sums);                                                                              \
        for (int i = 0; i < f->sums; i++)                                                                            \
            totals[i] += sums[i];                                                                                    \
    }                                                                                                                \
    if (f->sums)                                                                                                     \
        memcpy(s->partials + (f->partials + block) * MAX_SUMS, totals, sizeof totals);

#define RUN_OVER_SITES(name)      \
    const int whole = REGION_ALL; \
    RUN_IN_REGION(name, whole)
#define RUN_OVER_TILES(name) RUN_IN_REGION(name, OPTION(OPTION_REGION))

#define RUN_OVER_ITEMS(name)                                                                                     \
    for (size_t item = block * CPU_BLOCK_ITEMS; item < (block + 1) * CPU_BLOCK_ITEMS && item < f->items; item++) \
        name(f, args, s, item_numbered(item), NULL);

#define RUN_OVER_SLOTS(name)                                                                \
    double own[MAX_SUMS], *totals = f->totals ? f->totals + (s - f->slots) * f->sums : own; \
    for (int i = 0; i < f->sums && f->partials; i++) {                                      \
        totals[i] = 0;                                                                      \
        for (size_t partial = 0; partial < f->partials; partial++)                          \
            totals[i] += s->partials[partial * MAX_SUMS + (size_t)i];                       \
    }                                                                                       \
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
