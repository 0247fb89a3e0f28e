#include "backend.h"

#include "base/fatal.h"

#include <stdarg.h>
#include <stdio.h>

#define OF_VECTORS(name, file, domain, arguments) {#name, file, #arguments, domain, true, 0, sizeof(arguments)},
#define OF_ARRAYS(name, file, domain, arguments) {#name, file, #arguments, domain, false, 0, sizeof(arguments)},
#define OF_ONE_SPIN(name, file, domain, arguments) {#name, file, #arguments, domain, true, 1, sizeof(arguments)},
#define OF_EACH_PRECISION(name, file, domain, arguments) {#name, file, #arguments, domain, true, 4, sizeof(arguments)},
#define IN_DOUBLE(name, file, domain, arguments) {#name, file, #arguments, domain, false, 4, sizeof(arguments)},
#define IN_SINGLE(name, file, domain, arguments) \
    {#name, file, #arguments, domain, false, 4, sizeof(arguments), PRECISION_SINGLE},
const kernel_info kernel_table[KERNEL_COUNT] = {
    KERNELS_OF_VECTORS(OF_VECTORS) KERNELS_OF_ARRAYS(OF_ARRAYS) KERNELS_OF_ONE_SPIN(OF_ONE_SPIN)
        KERNELS_OF_EACH_PRECISION(OF_EACH_PRECISION) KERNELS_IN_DOUBLE(IN_DOUBLE) KERNELS_IN_SINGLE(IN_SINGLE)};

const char *const precision_names[PRECISIONS] = {"double", "single", "half"};

void backend_fail(backend *b, const char *format, ...)
{
    if (b->fault.status)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(b->fault.message, sizeof b->fault.message, format, arguments);
    va_end(arguments);
    if (b->gave_up && *b->gave_up)
        snprintf(b->fault.message, sizeof b->fault.message,
                 "a kernel has given up waiting for another rank, because this one was stopped for too long");
    b->fault.status = QUARKD_DEVICE_FAULT;
    if (b->serving)
        fatal_report(b->fault.message);
}

void run_at_once(backend *b, sequence *step, void *context)
{
    step(context);
}

divisor divisor_of(int value)
{
    unsigned d = (unsigned)value, bits = 0;
    while ((1u << bits) < d)
        bits++;
    unsigned shift = 31 + bits;
    return (divisor){d, (unsigned)(((UINT64_C(1) << shift) + d - 1) / d), shift};
}

size_t partials_bytes(const geometry *g)
{
    const size_t regions = g->partitioned ? 2 : 1;
    return aligned(regions * (size_t)g->slices * (2 * (size_t)g->half / MIN_BLOCK_SITES + 2) *
                   sizeof(double[MAX_SUMS]));
}

bool is_hop(const launch *l)
{
    return kernel_table[l->kernel].domain == OVER_TILES || kernel_table[l->kernel].domain == OVER_COLUMNS;
}

bool runs_over_items(const launch *l)
{
    return kernel_table[l->kernel].domain == OVER_ITEMS || kernel_table[l->kernel].domain == OVER_WORKERS;
}

int launch_spins(const launch *l)
{
    return kernel_table[l->kernel].spins ? kernel_table[l->kernel].spins : l->frame.lattice.spins;
}

int launch_option_of(const launch *l, int position)
{
    return (int)(l->frame.options >> OPTION_BITS * position & OPTION_MASK);
}

hop_region launch_region(const launch *l)
{
    return is_hop(l) ? (hop_region)launch_option_of(l, OPTION_REGION) : REGION_ALL;
}

size_t trial_slot_bytes(const launch *l)
{
    size_t bytes = partials_bytes(&l->frame.lattice);
    for (int i = 0; i < MAX_OPERANDS; i++)
        bytes += aligned(l->operand_bytes[i]);
    return bytes;
}

slot trial_slot(const launch *l, char *memory)
{
    const int *operand = l->frame.operand;
    slot s = *l->model;
    s.gates = l->frame.gate;
    s.krylov = (krylov){.alpha = {0.1}, .beta = {0.1}, .omega = {0.1}};
    s.partials = (double *)memory;
    memory += partials_bytes(&l->frame.lattice);
    /* Operands that name the same vector still do so in the trial. */
    for (int i = 0; i < MAX_OPERANDS; memory += aligned(l->operand_bytes[i++]))
        if (l->operand_bytes[i] && (i == OPERAND_OUT || operand[i] != operand[OPERAND_OUT]))
            s.vector[operand[i]] = memory;
    return s;
}
