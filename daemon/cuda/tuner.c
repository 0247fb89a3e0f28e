/* Searches for a kernel's fastest shape, for a few milliseconds in each call.
 *
 * Tiles and slabs are run-time arguments of the general variant, and are searched without compiling. The best are then
 * compiled for this lattice, with several register caps. The last step tries amounts of unused shared memory, which
 * limit the occupancy. */
#include "base/heap.h"
#include "base/log.h"
#include "cuda/trial.h"

#include <math.h>
#include <string.h>

enum { RUNNERS_UP = 3 };

typedef enum { TILES, SLABS, REGISTERS, OTHER_TILES, SHARED, PHASES } phase;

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
               : s->phase == SHARED && !g->switches.no_shared_tuning
                   ? shape_shared_candidates(l, &s->best, s->candidates)
                   : 0;
    for (int i = 0; i < s->count; i++)
        s->programs[i] = compiler_request(g->compiler, l, &s->candidates[i], WANTED_TO_TRY);
}

static void time_candidate(gpu *g, search *s, trial *t)
{
    const int i = s->timed++;
    s->seconds[i] = INFINITY;
    if (!s->programs[i]->cubin)
        return;
    s->seconds[i] = trial_time(t, &s->candidates[i], s->programs[i], s->phase == TILES ? 3e-4 : 1.5e-3);
    /* The general variant is only a guide to the tiles; a specialised one always takes over from it. */
    const double handicap = s->phase == SHARED ? 1.03 : 1; /* so that noise does not choose it */
    if (handicap * s->seconds[i] < s->best_seconds || (s->candidates[i].registers && !s->best.registers)) {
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

/* The tests cannot reach every specialised variant, and compilers have bugs, so each is checked before it is used. */
static void adopt_best(gpu *g, plan *p, const launch *l, trial *t)
{
    search *s = p->search;
    if (s->best.registers && !trial_agrees(t, &s->best, s->best_program, p->program)) {
        log_warning("a specialised %s in %s precision disagrees with the general kernel, which stays in use",
                    kernel_table[l->kernel].name, precision_names[l->precision]);
        return;
    }
    if (g->backend.fault.status)
        return;
    /* The general program stays loaded: other lattices and graphs in flight use it. */
    p->shape = s->best;
    p->program = s->best_program;
    s->best_program = NULL;
    if (p->shape.registers)
        compiler_save(g->compiler, p->program);
    tunecache_add(g->cache, l, p->key.wide, &p->shape, s->best_seconds);
    g->backend.counters.tuned++;
}

void tuner_advance(gpu *g, plan *p, const launch *l)
{
    if (!p->search) {
        p->search = NEW(search);
        p->search->best_seconds = INFINITY;
        begin_phase(g, p, l);
    }
    search *s = p->search;
    trial t = {0};
    while (s->phase < PHASES && !g->backend.fault.status) {
        if (s->timed == s->count) {
            s->phase++;
            begin_phase(g, p, l);
            continue;
        }
        if (clock_seconds() > g->slice_end || !gpu_load(g, s->programs[s->timed], false))
            return;
        if (!t.gpu && !trial_set_up(&t, g, l, p->key.wide))
            break;
        time_candidate(g, s, &t);
    }
    if (s->best_program && (t.gpu || trial_set_up(&t, g, l, p->key.wide)))
        adopt_best(g, p, l, &t);
    p->tuned = true;
    tuner_abandon(g, p);
}
