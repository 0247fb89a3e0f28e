#include "cuda/trial.h"

#include "base/heap.h"

#include <math.h>

/* A trial's launches bypass the counters and the profile. */
static void run_items(gpu *g, kernel_id kernel, const void *args, size_t items)
{
    const launch l = {.kernel = kernel, .frame.items = items, .args = args};
    program *p = compiler_request(g->compiler, &l, NULL, WANTED_NOW);
    gpu_load(g, p, true);
    gpu_launch_shaped(g, g->tuning_stream, &l, NULL, p);
}

static void fill(gpu *g, char *memory, size_t bytes)
{
    run_items(g, KERNEL_array_noise, &(array_args){.array = (double *)memory}, bytes / 4);
}

static void copy(gpu *g, void *to, const void *from, size_t bytes)
{
    CALL(g, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, g->tuning_stream);
    CALL(g, cuStreamSynchronize, g->tuning_stream);
}

void tuner_release_memory(gpu *g)
{
    if (g->tuning_memory)
        CALL(g, cuMemFree, g->tuning_memory);
    g->tuning_memory = 0;
    g->tuning_bytes = 0;
}

quarkd_status gpu_try_kernel(gpu *g, quarkd_error *err)
{
    enum { BYTES = 256 };
    if (CALL(g, cuMemAlloc, &g->tuning_memory, BYTES))
        fill(g, (char *)(uintptr_t)g->tuning_memory, BYTES);
    CALL(g, cuStreamSynchronize, g->tuning_stream);
    tuner_release_memory(g);
    if (g->backend.fault.status)
        return fail(err, QUARKD_UNAVAILABLE, "no kernel runs on the %.100s: %.380s", g->backend.device_name,
                    g->backend.fault.message);
    return QUARKD_OK;
}

static bool reserve_memory(gpu *g, size_t bytes)
{
    if (bytes <= g->tuning_bytes)
        return true;
    tuner_release_memory(g);
    size_t free_bytes = 0, total;
    CALL(g, cuMemGetInfo, &free_bytes, &total);
    if (bytes > free_bytes / 2 || g->cu.cuMemAlloc(&g->tuning_memory, bytes) != CUDA_SUCCESS) {
        g->tuning_memory = 0;
        return false;
    }
    g->tuning_bytes = bytes;
    fill(g, (char *)(uintptr_t)g->tuning_memory, bytes);
    return true;
}

bool trial_set_up(trial *t, gpu *g, const launch *l, bool wide)
{
    frame f = l->frame;
    const size_t table_bytes = aligned(MAX_WIDTH * sizeof(slot)), spare_bytes = aligned(l->operand_bytes[OPERAND_OUT]);
    const size_t slot_bytes = trial_slot_bytes(l), partial_bytes = partials_bytes(&f.lattice);
    const size_t sites = (size_t)f.lattice.half * (size_t)f.lattice.slices;
    f.width = !wide ? 1 : sites <= 4096 ? 24 : sites <= 1 << 21 && f.lattice.slices <= 2 ? 12 : 4;
    while (!reserve_memory(g, table_bytes + spare_bytes + (size_t)f.width * (slot_bytes + aligned(l->ghost_bytes))))
        if ((f.width /= 2) < (wide ? 2 : 1))
            return false;

    char *memory = (char *)(uintptr_t)g->tuning_memory;
    *t = (trial){.gpu = g, .launch = *l, .spare = memory + table_bytes, .slot_bytes = slot_bytes - partial_bytes};
    t->partials = t->spare + spare_bytes;
    t->vectors = t->partials + partial_bytes;
    slot table[MAX_WIDTH];
    for (int i = 0; i < f.width; i++)
        table[i] = trial_slot(l, t->partials + (size_t)i * slot_bytes);
    f.ghosts = t->partials + (size_t)f.width * slot_bytes;
    f.slots = (slot *)memory;
    f.partials = 0;
    t->launch.frame = f;
    copy(g, memory, table, (size_t)f.width * sizeof(slot));
    /* Other streams' work would spoil the timing. */
    CALL(g, cuCtxSynchronize);
    return true;
}

static void run(void *context)
{
    trial *t = context;
    gpu_launch_shaped(t->gpu, t->gpu->tuning_stream, &t->launch, t->shape, t->program);
}

double trial_time(trial *t, const shape *s, program *p, double duration)
{
    t->shape = s;
    t->program = p;
    return t->gpu->backend.time(&t->gpu->backend, (stream *)t->gpu->tuning_stream, run, t, duration);
}

/* Runs one slot on fresh vectors, and returns its partial sums, which the caller frees. */
static double *run_once(trial *t, const shape *s, program *p, size_t *count)
{
    launch l = t->launch;
    l.frame.width = 1;
    fill(t->gpu, t->vectors, t->slot_bytes);
    if (l.ghost_bytes)
        fill(t->gpu, (char *)l.frame.ghosts, l.ghost_bytes);
    *count = (size_t)gpu_launch_shaped(t->gpu, t->gpu->tuning_stream, &l, s, p) * MAX_SUMS;
    double *partials = NEW_ARRAY(double, *count);
    copy(t->gpu, partials, t->partials, *count * sizeof *partials);
    return partials;
}

bool trial_agrees(trial *t, const shape *s, program *specialised, program *general)
{
    gpu *g = t->gpu;
    const size_t bytes = t->launch.operand_bytes[OPERAND_OUT];
    size_t count;
    double *expected = run_once(t, s, general, &count);
    copy(g, t->spare, t->vectors, bytes);
    double *found = run_once(t, s, specialised, &count);

    int differ = 0;
    const double tolerance = t->launch.precision == PRECISION_DOUBLE ? 1e-10 : 1e-3;
    for (size_t i = 0; i < count; i++)
        if (i % MAX_SUMS < (size_t)t->launch.frame.sums)
            differ |= !(fabs(found[i] - expected[i]) <= tolerance * (100 + fabs(expected[i])));
    free(expected);
    free(found);
    copy(g, t->partials, &differ, sizeof differ);
    run_items(g, KERNEL_array_compare, &(compare_args){t->spare, t->vectors, t->launch.precision, (int *)t->partials},
              bytes / 8);
    copy(g, &differ, t->partials, sizeof differ);
    return !differ;
}
