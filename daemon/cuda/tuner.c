/* Searches for a kernel's fastest shape, a slice of time at a call.
 *
 * Candidates run on slots and vectors of the tuner's own. Of the caller's data they see only links and site terms,
 * which no tunable kernel writes, so tuning cannot change a field.
 *
 * Tiles and slabs are run-time arguments of the general variant, and are searched without compiling. The best are then
 * compiled for the lattice in hand, with several register caps. */
#include "base/heap.h"
#include "cuda/gpu.h"

#include <math.h>
#include <string.h>

enum { RUNNERS_UP = 3 };

typedef enum { TILES, SLABS, REGISTERS, OTHER_TILES, PHASES } phase;

struct search {
    phase phase;
    int count, timed;
    shape candidates[MAX_CANDIDATES];
    program *programs[MAX_CANDIDATES];
    double seconds[MAX_CANDIDATES];
    shape runners_up[RUNNERS_UP];
    int runner_count;
    shape best;
    program *best_program;
    double best_seconds;
};

typedef struct {
    gpu *gpu;
    launch launch;
    const shape *shape;
    program *program;
} trial;

static void run_trial(void *context)
{
    trial *t = context;
    gpu_launch_shaped(t->gpu, t->gpu->tuning_stream, &t->launch, t->shape, t->program);
}

void tuner_release_memory(gpu *g)
{
    if (g->tuning_memory)
        CALL(g, cuMemFree, g->tuning_memory);
    g->tuning_memory = 0;
    g->tuning_bytes = 0;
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
    /* These bits are an ordinary number in every precision. */
    return CALL(g, cuMemsetD32Async, g->tuning_memory, 0x3e99b3a7, bytes / 4, g->tuning_stream);
}

static size_t aligned(size_t bytes)
{
    return (bytes + 511) / 512 * 512;
}

/* Points the launch at a table of the tuner's own. Returns false if there is no memory for one. */
static bool use_own_slots(gpu *g, bool wide, launch *l)
{
    frame *f = &l->frame;
    const size_t table_bytes = aligned(MAX_WIDTH * sizeof(slot));
    const size_t partial_bytes =
        aligned((2 * (size_t)f->lattice.half / MIN_BLOCK_SITES + 2) * MAX_SUMS * sizeof(double));
    size_t slot_bytes = partial_bytes;
    for (int i = 0; i < MAX_OPERANDS; i++)
        slot_bytes += aligned(l->operand_bytes[i]);
    f->width = !wide ? 1 : f->lattice.half <= 4096 ? 24 : f->lattice.half <= 1 << 21 ? 12 : 4;
    while (!reserve_memory(g, table_bytes + (size_t)f->width * slot_bytes))
        if ((f->width /= 2) < (wide ? 2 : 1))
            return false;

    slot table[MAX_WIDTH];
    char *memory = (char *)(uintptr_t)g->tuning_memory, *next = memory + table_bytes;
    for (int i = 0; i < f->width; i++) {
        table[i] = *l->model;
        table[i].gates = f->gate;
        table[i].krylov = (krylov){.alpha = {0.1}, .beta = {0.1}, .omega = {0.1}};
        table[i].partials = (double *)next;
        next += partial_bytes;
        /* Operands that name one vector still do. */
        for (int operand = 0; operand < MAX_OPERANDS; next += aligned(l->operand_bytes[operand++]))
            if (l->operand_bytes[operand])
                table[i].vector[f->operand[operand]] = next;
    }
    f->slots = (slot *)memory;
    f->partials = 0;
    return CALL(g, cuMemcpyAsync, g->tuning_memory, (CUdeviceptr)table, (size_t)f->width * sizeof(slot),
                g->tuning_stream) &&
           CALL(g, cuCtxSynchronize);
}

static void keep_runners_up(search *s)
{
    for (; s->runner_count < RUNNERS_UP; s->runner_count++) {
        int next = -1;
        for (int i = 0; i < s->count; i++)
            if (s->seconds[i] > s->best_seconds && isfinite(s->seconds[i]) &&
                (next < 0 || s->seconds[i] < s->seconds[next]))
                next = i;
        if (next < 0)
            return;
        s->runners_up[s->runner_count] = s->candidates[next];
        s->seconds[next] = INFINITY;
    }
}

static int other_tile_candidates(const launch *l, search *s)
{
    int count = 0;
    for (int i = 0; i < s->runner_count && s->best.registers; i++) {
        shape other = s->best;
        memcpy(other.tile, s->runners_up[i].tile, sizeof other.tile);
        other.slots = s->runners_up[i].slots;
        if (shape_is_valid(l, &other))
            s->candidates[count++] = other;
    }
    return count;
}

static void drop_candidates(gpu *g, search *s)
{
    for (int i = 0; i < s->count; i++)
        if (s->programs[i])
            gpu_drop(g, s->programs[i]);
    s->count = s->timed = 0;
}

static void begin_phase(gpu *g, const plan *p, const launch *l)
{
    search *s = p->search;
    if (s->phase == SLABS)
        keep_runners_up(s);
    drop_candidates(g, s);
    s->count = s->phase == TILES         ? shape_tile_candidates(l, p->key.wide, s->candidates)
               : s->phase == SLABS       ? shape_slab_candidates(l, &s->best, s->candidates)
               : s->phase == REGISTERS   ? shape_register_candidates(l, &s->best, s->candidates)
               : s->phase == OTHER_TILES ? other_tile_candidates(l, s)
                                         : 0;
    for (int i = 0; i < s->count; i++)
        s->programs[i] = compiler_request(g->compiler, l, &s->candidates[i], WANTED_TO_TRY);
}

static void time_candidate(gpu *g, search *s, trial *t)
{
    const int i = s->timed++;
    t->shape = &s->candidates[i];
    t->program = s->programs[i];
    const double duration = s->phase == TILES ? 3e-4 : 1.5e-3;
    s->seconds[i] = g->backend.time(&g->backend, (stream *)g->tuning_stream, run_trial, t, duration);
    /* The general variant is only a guide to the tiles; a specialised one always takes over from it. */
    if (s->seconds[i] < s->best_seconds || (s->candidates[i].registers && !s->best.registers)) {
        if (s->best_program)
            gpu_drop(g, s->best_program);
        s->best = s->candidates[i];
        s->best_seconds = s->seconds[i];
        s->best_program = s->programs[i];
        s->programs[i] = NULL;
    }
}

void tuner_abandon(gpu *g, plan *p)
{
    if (!p->search)
        return;
    drop_candidates(g, p->search);
    if (p->search->best_program)
        gpu_drop(g, p->search->best_program);
    free(p->search);
    p->search = NULL;
}

static void adopt_best(gpu *g, plan *p, const launch *l)
{
    search *s = p->search;
    if (s->best_program && !g->backend.fault.status) {
        /* The general program stays loaded: other lattices and graphs in flight use it. */
        p->shape = s->best;
        p->program = s->best_program;
        s->best_program = NULL;
        if (p->shape.registers)
            compiler_save(g->compiler, p->program);
        tunecache_add(g->cache, l, p->key.wide, &p->shape, s->best_seconds);
        g->backend.counters.tuned++;
        g->backend.epoch++;
    }
    p->tuned = true;
    tuner_abandon(g, p);
}

void tuner_advance(gpu *g, plan *p, const launch *l)
{
    if (!p->search) {
        p->search = NEW(search);
        p->search->best_seconds = INFINITY;
        begin_phase(g, p, l);
    }
    search *s = p->search;
    trial t = {.gpu = g, .launch = *l};
    bool has_slots = false;
    while (s->phase < PHASES && !g->backend.fault.status) {
        if (s->timed == s->count) {
            s->phase++;
            begin_phase(g, p, l);
            continue;
        }
        if (clock_seconds() > g->slice_end || !gpu_load(g, s->programs[s->timed], false))
            return;
        if (!has_slots && !use_own_slots(g, p->key.wide, &t.launch))
            break;
        has_slots = true;
        time_candidate(g, s, &t);
    }
    adopt_best(g, p, l);
}
