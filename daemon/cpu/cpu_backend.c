/* The host as a device. Every launch has finished when it returns, so streams and events have nothing to hold. */
#include "base/heap.h"
#include "cpu/cpu_kernels.h"

#include <omp.h>
#include <string.h>
#include <unistd.h>

static void *cpu_allocate(backend *b, memory_kind kind, size_t bytes)
{
    void *memory;
    return posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}

static void cpu_release(backend *b, memory_kind kind, void *memory)
{
    free(memory);
}

static bool cpu_pin(backend *b, void *memory, size_t bytes)
{
    return true;
}

static void cpu_unpin(backend *b, void *memory)
{
}

static stream *cpu_stream_create(backend *b)
{
    return NULL;
}

static void cpu_stream_idle(backend *b, stream *s)
{
}

static void cpu_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void cpu_zero(backend *b, stream *s, void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
}

static size_t count_blocks(const launch *l)
{
    const frame *f = &l->frame;
    switch (kernel_table[l->kernel].domain) {
    case OVER_SLOTS:
        return 1;
    case OVER_ITEMS:
        return (f->items + CPU_BLOCK_ITEMS - 1) / CPU_BLOCK_ITEMS;
    default:
        return (size_t)((f->lattice.half + CPU_BLOCK_SITES - 1) / CPU_BLOCK_SITES) *
               (f->parity == BOTH_PARITIES ? 2 : 1);
    }
}

static unsigned cpu_launch(backend *b, stream *s, const launch *l)
{
    static cpu_kernel *const *const tables[PRECISIONS] = {cpu_kernels_0, cpu_kernels_1, cpu_kernels_2};
    cpu_kernel *kernel = tables[l->precision][l->kernel];
    const frame *f = &l->frame;
    const size_t blocks = count_blocks(l);
    const bool gated = kernel_table[l->kernel].domain != OVER_ITEMS;
    b->counters.launches++;

    slot *open[MAX_WIDTH];
    size_t width = 0;
    for (int i = 0; gated && i < f->width; i++)
        if (f->slots[i].gates & f->gate)
            open[width++] = &f->slots[i];
    if (!gated)
        open[width++] = f->slots;

    /* Slots run fastest, to share links in the cache. Waking the other threads is not worth it for little work. */
    const bool parallel = blocks > 1 && blocks * width >= 8;
#pragma omp parallel for schedule(static) if (parallel)
    for (size_t task = 0; task < blocks * width; task++)
        kernel(f, l->args, open[task % width], task / width);
    return (unsigned)blocks;
}

static event *cpu_mark(backend *b, stream *s)
{
    return NULL;
}

static bool cpu_reached(backend *b, event *e)
{
    return true;
}

static bool cpu_rehearse(backend *b, rehearsal level, sequence *run, void *context)
{
    return true;
}

static double cpu_time(backend *b, stream *s, sequence *run, void *context, double duration)
{
    run(context);
    double start = clock_seconds(), elapsed;
    int repeats = 0;
    do {
        run(context);
        repeats++;
        elapsed = clock_seconds() - start;
    } while (elapsed < duration);
    return elapsed / repeats;
}

static void cpu_destroy(backend *b)
{
    free(b);
}

quarkd_status cpu_backend_create(const backend_settings *settings, backend **created, quarkd_error *err)
{
    backend *b = NEW(backend);
    *b = (backend){
        .name = "cpu",
        .memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 2,
        .bandwidth = 1e9 * omp_get_max_threads(),
        .allocate = cpu_allocate,
        .release = cpu_release,
        .pin = cpu_pin,
        .unpin = cpu_unpin,
        .stream_create = cpu_stream_create,
        .stream_destroy = cpu_stream_idle,
        .finish = cpu_stream_idle,
        .copy = cpu_copy,
        .zero = cpu_zero,
        .launch = cpu_launch,
        .mark = cpu_mark,
        .reached = cpu_reached,
        .rehearse = cpu_rehearse,
        .time = cpu_time,
        .destroy = cpu_destroy,
    };
    snprintf(b->device_name, sizeof b->device_name, "%d CPU threads", omp_get_max_threads());
    *created = b;
    return QUARKD_OK;
}
