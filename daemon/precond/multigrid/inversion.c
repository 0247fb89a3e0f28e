#include "precond/multigrid/inversion.h"

#include "precond/multigrid/cycle.h"

#include <math.h>

/* A round finds or eliminates at most so many columns of the dense level. */
enum { ROUND_COLUMNS = 512 };

typedef struct {
    task task;
    hierarchy hierarchy;
    coarse_inverses inverses;
    double *scratch, *table, *rooms;
    enum { SITES, PROBE, ELIMINATE, WHOLE } stage;
    int first; /* column of this round */
} inversion;

/* ---- Gauss-Jordan elimination ---- */

static size_t elimination_bytes(size_t size, size_t count, bool in_one_step)
{
    return count * size *
           (size * sizeof(float[2]) + (in_one_step ? 0 : PANEL * (sizeof(float[2]) + sizeof(half_pair))));
}

/* Takes the pivots from `a.pivot` up to `end`, on `count` matrices of floats. If there is one panel, that is the
 * result, unless the result lies in strips. */
static void eliminate(launch_context *l, elimination_args a, size_t count, int end)
{
    const size_t size = (size_t)a.size, columns = count * size;
    a.pivot_rows = a.size > PANEL || a.stride < a.size ? a.matrices + 2 * columns * size : NULL;
    a.panels = a.pivot_rows ? (half_pair *)(a.pivot_rows + 2 * columns * PANEL) : a.pairs;
    for (; a.pivot < end; a.pivot += PANEL) {
        launch_over_items(l, KERNEL_matrices_pivot, &a, count * (size_t)tiles_for(a.size, PANEL) * TEAM_ITEMS);
        if (a.pivot_rows)
            launch_over_items(l, KERNEL_matrices_eliminate, &a,
                              tile_items(count * (size_t)tiles_for(a.size, TILE_ROWS), a.size));
    }
    if (end == a.size && a.pivot_rows)
        launch_over_items(l, KERNEL_matrices_store, &a, columns * size);
}

size_t site_inversion_bytes(const hierarchy *h)
{
    size_t sites = 0;
    for (int level = 0; level < h->count; level++)
        sites = (size_t)fmax((double)sites, (double)count_sites(h->levels[level].by.held));
    const size_t size = (size_t)coarse_components(&h->levels[0].by);
    return elimination_bytes(size, sites, size <= PANEL);
}

void invert_sites(launch_context *l, const hierarchy *h, const coarse_inverses *inverses, int level, void *scratch)
{
    const aggregation *by = &h->levels[level].by;
    const int n = coarse_components(by), one = 2 * by->vectors;
    elimination_args a = {h->levels[level].links + (ptrdiff_t)SITE_MATRIX * one * one,
                          scratch,
                          .mass = inverses->mass,
                          n,
                          by->vectors,
                          by->flavours,
                          COARSE_MATRICES};
    launch_over_items(l, KERNEL_matrices_load, &a, site_elements(by));
    a.pairs = inverses->sites[level];
    a.stride = n;
    eliminate(l, a, count_sites(by->held), n);
}

/* ---- The task ---- */

/* The probing uses only the first vectors of the dense level's room. */
static size_t probing_bytes(const hierarchy *h)
{
    return aligned(room_of_level(h, h->dense).norms * sizeof(float[2]));
}

static size_t count_columns(const inversion *s)
{
    return s->stage == WHOLE ? whole_size(&s->hierarchy) : dense_size(&s->hierarchy);
}

/* Finds columns of the Schur complement by applying it to unit vectors, or those of the whole inverse by solving for
 * them. Their number is a multiple of MAX_WIDTH. */
static void queue_probing(const inversion *s, launch_context l, int end)
{
    const hierarchy *h = &s->hierarchy;
    const size_t size = count_columns(s);
    l.slots = (slot *)s->table;
    l.width = MAX_WIDTH;
    l.gate = GATE_OPEN;
    for (int i = 0; i < l.width && s->first == 0; i++) {
        slot own = {GATE_OPEN};
        own.vector[SPARE_VECTOR] = (char *)s->rooms + (size_t)i * probing_bytes(h);
        slot_table_write(&l, i, &own);
    }
    coarse_context c;
    coarse_inverses so_far = s->inverses;
    so_far.whole = NULL;
    coarse_context_init(&c, &l, h, &so_far, h->dense);
    for (int first = s->first; first < end; first += l.width) {
        const plain_array_args unit = {c.room.source, size, first};
        const plain_array_args columns = {c.room.solution, size,
                                          .array = (float *)s->scratch + 2 * size * (size_t)first};
        launch_over_items(&l, KERNEL_plain_unit, &unit, size * (size_t)l.width);
        if (s->stage == WHOLE)
            solve_coarse_level(&c);
        else
            coarse_schur(&c, columns.vector, unit.vector, 1, NO_PLAIN_VECTOR, -1);
        launch_over_items(&l, KERNEL_plain_keep, &columns, size * (size_t)l.width);
    }
}

static void queue(task *t)
{
    const inversion *s = (inversion *)t;
    const hierarchy *h = &s->hierarchy;
    const int size = (int)count_columns(s), end = (int)fmin(size, s->first + ROUND_COLUMNS);
    const elimination_args dense = {s->stage == WHOLE ? s->inverses.whole : s->inverses.dense, (float *)s->scratch,
                                    .size = size, .stride = TILE_ROWS, s->first};
    for (int level = 0; level < h->count && s->stage == SITES; level++)
        invert_sites(&t->single.context, h, &s->inverses, level, s->scratch);
    if (s->stage == PROBE || s->stage == WHOLE)
        queue_probing(s, t->single.context, end);
    if (s->stage == ELIMINATE)
        eliminate(&t->single.context, dense, 1, end);
    if (s->stage == WHOLE && end == size)
        launch_over_items(&t->single.context, KERNEL_matrices_store, &dense, (size_t)size * (size_t)size);
}

static bool is_last_stage(const inversion *s)
{
    return !count_columns(s) || s->stage == (s->inverses.whole ? WHOLE : ELIMINATE);
}

/* The last round of a stage has all of its kernels. */
static void queue_every_stage(task *t)
{
    inversion s = *(inversion *)t;
    queue(&s.task);
    while (!is_last_stage(&s)) {
        s.stage++;
        s.first = ((int)count_columns(&s) - 1) / ROUND_COLUMNS * ROUND_COLUMNS;
        queue(&s.task);
    }
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    inversion *s = (inversion *)t;
    const int size = (int)count_columns(s);
    if (s->stage != SITES && (s->first += ROUND_COLUMNS) < size)
        return QUARKD_OK;
    s->first = 0;
    t->done = is_last_stage(s);
    s->stage++;
    return QUARKD_OK;
}

quarkd_status inversion_create(device *d, const geometry *g, const hierarchy *h, const coarse_inverses *inverses,
                               task **created, quarkd_error *err)
{
    static const char what[] = "the inverses of multigrid";
    static const task_type type = {queue, conclude, .without_slot = true, queue_every_stage};
    TRY(task_create(&type, sizeof(inversion), d, g, created, err));
    inversion *s = (inversion *)*created;
    s->hierarchy = *h;
    s->inverses = *inverses;
    const size_t sites = site_inversion_bytes(h),
                 dense = elimination_bytes(dense_size(h) + whole_size(h) / 2, 1, false);
    if (dense) {
        TRY(task_take(&s->task, MAX_WIDTH * sizeof(slot), what, &s->table, err));
        TRY(task_take(&s->task, MAX_WIDTH * probing_bytes(h), what, &s->rooms, err));
    }
    return task_take(&s->task, sites > dense ? sites : dense, what, &s->scratch, err);
}
