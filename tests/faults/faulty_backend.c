/* Wraps the back ends of faulty-quarkd, which is otherwise the real daemon. */
#include "faults/masses.h"
#include "launch_list.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned (*real_launch)(backend *, stream *, const launch *);

static bool (*real_prepare)(backend *, preparation, const launch_list *);

/* UNCOMPILABLE names a kernel. */
static bool is_uncompilable(const launch *l)
{
    const char *name = getenv("UNCOMPILABLE");
    return name && strcmp(name, kernel_table[l->kernel].name) == 0;
}

/* STILL_COMPILING names a file. While that exists, the kernel of the same name is not ready. */
static bool is_still_compiling(const launch *l)
{
    const char *path = getenv("STILL_COMPILING");
    return path && strcmp(basename(path), kernel_table[l->kernel].name) == 0 && access(path, F_OK) == 0;
}

/* With SLOW_COMPILER, a kernel variant is there only from the second time that it is prepared. Launching it before
 * that is a fault, where a GPU would make the engine wait. */
static bool is_compiled(const launch *l, bool start)
{
    static struct variant {
        uint64_t kernel, precision, options, sums, spins, sparse;
    } known[4096];
    static int count;
    if (is_uncompilable(l) || is_still_compiling(l))
        return false;
    const bool over_slots = kernel_table[l->kernel].domain == OVER_SLOTS;
    const struct variant v = {l->kernel,
                              (uint64_t)l->precision,
                              l->frame.options,
                              over_slots ? 0 : (uint64_t)l->frame.sums,
                              (uint64_t)launch_spins(l),
                              l->sparse && !over_slots};
    for (int i = 0; i < count; i++)
        if (memcmp(&known[i], &v, sizeof v) == 0)
            return true;
    if (start && count < COUNT(known))
        known[count++] = v;
    return !getenv("SLOW_COMPILER");
}

static bool slow_prepare(backend *b, preparation level, const launch_list *list)
{
    bool compiled = true;
    for (const struct recorded_launch *r = list->first; r; r = r->next) {
        compiled &= is_compiled(&r->launch, true);
        if (is_uncompilable(&r->launch))
            describe_error(&b->uncompiled, QUARKD_UNSUPPORTED, "%s does not compile", getenv("UNCOMPILABLE"));
    }
    if (!compiled && getenv("SLOW_COMPILER"))
        fputs("a wait for the compiler\n", stderr);
    return real_prepare(b, level, list) && compiled;
}

static unsigned faulty_launch(backend *b, stream *s, const launch *l)
{
    if (!is_compiled(l, false))
        backend_fail(b, "%s in %s precision was launched before it had been compiled", kernel_table[l->kernel].name,
                     precision_names[l->precision]);
    if (l->precision == PRECISION_HALF && is_hop(l) && getenv("WRONG_HALF_HOPS")) {
        hop_args wrong = *(const hop_args *)l->args;
        launch altered = *l;
        wrong.sign *= 1.01f;
        altered.args = &wrong;
        return real_launch(b, s, &altered);
    }
    const slot_write_args *given = l->kernel == KERNEL_slot_write ? l->args : NULL;
    if (!given || given->value.gates != GATE_UPDATE)
        return real_launch(b, s, l);
    const double mass = given->value.diagonal - 4;
    if (mass == WEDGING_MASS)
        pause();
    if (mass == DEADLY_MASS)
        raise(SIGKILL);
    if (mass != FAULTING_MASS && (mass != UNLUCKY_MASS || unlink(BAD_LUCK_FILE) != 0))
        return real_launch(b, s, l);
    slot_write_args spoilt = *given;
    launch altered = *l;
    altered.args = &spoilt;
    for (int i = 0; b->launch_bound && i < SLOT_VECTORS; i++)
        spoilt.value.vector[i] = (void *)4096;
    if (!b->launch_bound)
        backend_fail(b, "an illegal memory access was simulated");
    return real_launch(b, s, &altered);
}

static void *(*real_allocate)(backend *, memory_kind, size_t);
static bool recycles;
static struct block {
    void *data;
    size_t bytes;
    memory_kind kind;
    bool idle;
} blocks[4096];

/* With UNEVEN_ADDRESSES the first rank gets a freed block back whenever one has the right size, and no other does. */
static void *uneven_allocate(backend *b, memory_kind kind, size_t bytes)
{
    struct block *found = blocks;
    while (found->data && !(found->idle && found->kind == kind && found->bytes == bytes))
        found++;
    *found = (struct block){found->data ? found->data : real_allocate(b, kind, bytes), bytes, kind};
    return found->data;
}

static void uneven_release(backend *b, memory_kind kind, void *data)
{
    for (struct block *block = blocks; block->data; block++)
        block->idle |= recycles && block->data == data;
}

static void make_addresses_uneven(backend *b, const backend_settings *settings)
{
    real_allocate = b->allocate;
    recycles = settings->local_rank == 0;
    b->allocate = uneven_allocate;
    b->release = uneven_release;
}

#define WRAP(create)                                                                                \
    quarkd_status __real_##create(const backend_settings *, backend **, quarkd_error *);            \
    quarkd_status __wrap_##create(const backend_settings *settings, backend **b, quarkd_error *err) \
    {                                                                                               \
        TRY(__real_##create(settings, b, err));                                                     \
        real_launch = (*b)->launch;                                                                 \
        real_prepare = (*b)->prepare;                                                               \
        (*b)->prepare = slow_prepare;                                                               \
        (*b)->launch = faulty_launch;                                                               \
        if (getenv("STAND_IN_NVSHMEM"))                                                             \
            (*b)->takes_nvshmem = (*b)->orders_remote_writes = true;                                \
        if (getenv("UNEVEN_ADDRESSES"))                                                             \
            make_addresses_uneven(*b, settings);                                                    \
        return QUARKD_OK;                                                                           \
    }

WRAP(cpu_backend_create)
WRAP(cuda_backend_create)
