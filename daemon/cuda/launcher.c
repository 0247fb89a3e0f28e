/* Finds the variant and shape for a launch, and launches it. */
#include "base/heap.h"
#include "cuda/gpu.h"

#include <string.h>
#include <xxhash.h>

static const double tuning_slice_seconds = 0.01;

static bool runs_over_sites(const launch *l)
{
    return kernel_table[l->kernel].domain == OVER_SITES || is_hop(l);
}

static bool find_tuned(const gpu *g, const launch *l, bool wide, shape *found)
{
    return tunecache_find(g->cache, l, wide, found) && !(found->shared && g->switches.no_shared_tuning);
}

static plan *find_plan(gpu *g, const launch *l, urgency wanted)
{
    const frame *f = &l->frame;
    struct plan_key key = {{(unsigned)f->options, (unsigned)(f->options >> 32)}, l->kernel, l->precision};
    /* A kernel over items takes its lattice as an argument, but is still compiled for a number of spins. */
    key.spins = runs_over_sites(l) ? f->lattice.spins : launch_spins(l);
    if (runs_over_sites(l)) {
        key.sums = f->sums;
        key.both_parities = f->parity == BOTH_PARITIES;
        key.wide = f->width > 1 && !l->sparse && !g->one_variant;
        key.sparse = l->sparse;
        key.partitioned = f->lattice.partitioned;
        memcpy(key.extent, f->lattice.extent, sizeof key.extent);
        key.slices = f->lattice.slices;
        key.deferred = f->lattice.deferred;
        memcpy(key.global, f->lattice.global, sizeof key.global);
    }
    plan **bucket = &g->plans[XXH3_64bits(&key, sizeof key) % PLAN_BUCKETS];
    for (plan *p = *bucket; p; p = p->next)
        if (memcmp(&p->key, &key, sizeof key) == 0) {
            if (wanted == WANTED_NOW && !p->program->function)
                compiler_hasten(g->compiler, p->program);
            return p;
        }

    plan *p = NEW(plan);
    p->next = *bucket;
    *bucket = p;
    memcpy(&p->key, &key, sizeof key);
    if (runs_over_sites(l)) {
        p->tuned = find_tuned(g, l, key.wide, &p->shape);
        if (!p->tuned)
            p->shape = shape_default(l, key.wide);
    }
    p->program = compiler_request(g->compiler, l, &p->shape, wanted);
    return p;
}

bool gpu_load(gpu *g, program *p, bool wait)
{
    if (wait)
        compiler_wait(g->compiler, p);
    else if (!compiler_finished(g->compiler, p))
        return false;
    if (p->function || !p->cubin || g->backend.fault.status)
        return true;
    CUmodule module;
    CUfunction function;
    if (CALL(g, cuModuleLoadData, &module, p->cubin) && CALL(g, cuModuleGetFunction, &function, module, p->symbol)) {
        p->module = module;
        p->function = function;
        g->backend.counters.cubins_read += p->from_disk;
        g->backend.counters.compiled += !p->from_disk;
    }
    return true;
}

static void describe_failure(const program *p, quarkd_error *err)
{
    describe_error(err, QUARKD_UNSUPPORTED, "NVRTC cannot compile the kernel %s: %s", p->symbol, p->log ? p->log : "");
}

/* A shape from the cache whose variant does not compile gives way to the general one. */
static bool load_plan(gpu *g, plan *p, const launch *l, bool wait)
{
    if (!gpu_load(g, p->program, wait))
        return false;
    if (p->program->cubin || !p->shape.registers)
        return true;
    p->shape = shape_default(l, p->key.wide);
    p->program = compiler_request(g->compiler, l, &p->shape, WANTED_NOW);
    return gpu_load(g, p->program, wait);
}

void gpu_drop(gpu *g, program *p)
{
    CUmodule module = compiler_finished(g->compiler, p) ? p->module : NULL;
    if (compiler_drop(g->compiler, p) && module)
        CALL(g, cuModuleUnload, module);
}

static grid choose_grid(const launch *l, const shape *s, frame *f)
{
    if (runs_over_sites(l))
        return shape_apply(l, s, f);
    if (runs_over_items(l))
        return (grid){
            .blocks = (unsigned)((f->items + TEAM_ITEMS - 1) / TEAM_ITEMS), .threads = TEAM_ITEMS, .slots = 1};
    unsigned threads = 64;
    while (threads < 1024 && 8 * (size_t)threads < (size_t)f->partials * (size_t)f->sums)
        threads *= 2;
    return (grid){.blocks = (unsigned)f->width, .threads = threads, .slots = 1};
}

static unsigned blocks_at_once(gpu *g, program *p, grid size)
{
    if (p->resident_threads != (int)size.threads)
        CALL(g, cuOccupancyMaxActiveBlocksPerMultiprocessor, &p->resident_blocks, p->function, (int)size.threads, 0);
    p->resident_threads = (int)size.threads;
    const unsigned most = (unsigned)(p->resident_blocks * g->multiprocessors);
    return size.blocks < most ? size.blocks : most;
}

unsigned gpu_launch_shaped(gpu *g, CUstream queue, const launch *l, const shape *s, program *p)
{
    frame f = l->frame;
    grid size = choose_grid(l, s, &f);
    if (!p->cubin) {
        quarkd_error cause;
        describe_failure(p, &cause);
        backend_fail(&g->backend, "%s", cause.message);
    }
    if (g->backend.fault.status)
        return size.site_blocks;
    if (l->sparse && runs_over_sites(l))
        size.blocks = blocks_at_once(g, p, size);
    CUlaunchAttribute chained = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {.gridDimX = size.blocks,
                             .gridDimY = 1,
                             .gridDimZ = 1,
                             .blockDimX = size.threads,
                             .blockDimY = size.slots,
                             .blockDimZ = 1,
                             .sharedMemBytes = s ? (unsigned)s->shared << 10 : 0,
                             .hStream = queue,
                             .attrs = &chained,
                             .numAttrs = g->chained_launches};
    no_args none = {0};
    void *parameters[] = {&f, l->args ? (void *)l->args : &none};
    gpu_check(g, g->cu.cuLaunchKernelEx(&config, p->function, parameters, NULL), kernel_table[l->kernel].name);
    if (g->switches.blocking)
        gpu_check(g, g->cu.cuStreamSynchronize(queue), kernel_table[l->kernel].name);
    return size.site_blocks;
}

/* Adopts the shape that the tuning rank has chosen, once there is one. It returns false while that variant is
 * compiling. */
static bool follow_tuning(gpu *g, plan *p, const launch *l)
{
    shape chosen;
    if (!find_tuned(g, l, p->key.wide, &chosen))
        return true;
    if (!p->adopted)
        p->adopted = compiler_request(g->compiler, l, &chosen, WANTED_NOW);
    if ((p->tuned = gpu_load(g, p->adopted, false)) && p->adopted->cubin) {
        p->shape = chosen;
        p->program = p->adopted;
    }
    return p->tuned;
}

bool gpu_prepare(backend *b, preparation level, const launch_list *list)
{
    gpu *g = (gpu *)b;
    bool finished = true;
    g->slice_end = clock_seconds() + tuning_slice_seconds;
    for (const struct recorded_launch *r = list->first; r; r = r->next) {
        const launch *l = &r->launch;
        plan *p = find_plan(g, l, level == PREPARE_AHEAD ? WANTED_SOON : WANTED_NOW);
        const bool to_tune = level == PREPARE_TUNE && l->model && runs_over_sites(l) && !p->tuned;
        if (!load_plan(g, p, l, false)) {
            finished = false;
        } else if (!p->program->cubin) {
            describe_failure(p->program, &b->uncompiled);
            finished = false;
        } else if (to_tune && g->tuning == TUNING_HERE) {
            tuner_advance(g, p, l);
            finished &= p->tuned;
        } else if (to_tune && g->tuning == TUNING_ELSEWHERE) {
            finished &= follow_tuning(g, p, l);
        }
    }
    if (level == PREPARE_TUNE && finished)
        tuner_release_memory(g);
    return finished || b->fault.status;
}

unsigned gpu_count_blocks(backend *b, const launch *l)
{
    frame f = l->frame;
    return f.sums && runs_over_sites(l) ? shape_apply(l, &find_plan((gpu *)b, l, WANTED_NOW)->shape, &f).site_blocks
                                        : 0;
}

unsigned gpu_launch(backend *b, stream *queue, const launch *l)
{
    gpu *g = (gpu *)b;
    if (runs_over_items(l) && !l->frame.items)
        return 0;
    plan *p = find_plan(g, l, WANTED_NOW);
    load_plan(g, p, l, true);
    b->counters.launches++;
    b->counters.specialised_launches += p->shape.registers != 0;
    return gpu_launch_shaped(g, (CUstream)queue, l, &p->shape, p->program);
}

void gpu_forget_plans(gpu *g)
{
    for (int i = 0; i < PLAN_BUCKETS; i++) {
        for (plan *p = g->plans[i], *next; p; p = next) {
            next = p->next;
            tuner_abandon(g, p);
            free(p);
        }
        g->plans[i] = NULL;
    }
}
