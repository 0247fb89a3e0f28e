#include "precond/multigrid/inversion.h"

enum { ROUND_PIVOTS = 128 };

/* Round 0 inverts the site matrices, and the others eliminate on the last level. */
typedef struct {
    task task;
    hierarchy hierarchy;
    coarse_inverses inverses;
    double *scratch;
} inversion;

/* Takes the pivots from `a.pivot` up to `end`, on `count` matrices. The steps alternate between the halves of
 * `scratch`. */
static void eliminate(launch_context *l, elimination_args a, size_t count, int end, float *scratch, half_pair *result)
{
    const size_t columns = count * (size_t)a.size, elements = columns * (size_t)a.size;
    float *const halves[] = {scratch, scratch + 2 * elements};
    a.out = scratch;
    if (a.pivot == 0)
        launch_over_items(l, KERNEL_matrices_load, &a, elements);
    for (; a.pivot < end && a.pivot < a.size; a.pivot++) {
        a.in = halves[a.pivot % 2];
        a.out = halves[1 - a.pivot % 2];
        launch_over_items(l, KERNEL_matrices_eliminate, &a, columns * TILE_ITEMS);
    }
    a.in = a.out;
    a.pairs = result;
    if (a.pivot == a.size)
        launch_over_items(l, KERNEL_matrices_store, &a, elements);
}

void invert_sites(launch_context *l, const hierarchy *h, const coarse_inverses *inverses, float *scratch)
{
    const int n = coarse_components(h), one = 2 * h->first.vectors;
    const elimination_args a = {h->links + (ptrdiff_t)SITE_MATRIX * one * one,
                                .mass = inverses->mass,
                                n,
                                h->first.vectors,
                                h->first.flavours,
                                COARSE_MATRICES};
    eliminate(l, a, count_sites(h->first.coarse), n, scratch, inverses->site);
}

static void queue(task *t)
{
    const inversion *s = (inversion *)t;
    const hierarchy *h = &s->hierarchy;
    const elimination_args last = {h->last_matrix,   .mass = s->inverses.mass, h->last_size,
                                   h->first.vectors, h->first.flavours,        .pivot = (t->round - 1) * ROUND_PIVOTS};
    if (t->round == 0)
        invert_sites(&t->single.context, h, &s->inverses, (float *)s->scratch);
    else
        eliminate(&t->single.context, last, 1, t->round * ROUND_PIVOTS, (float *)s->scratch, s->inverses.last);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    t->done = t->round * ROUND_PIVOTS >= ((inversion *)t)->hierarchy.last_size;
    return QUARKD_OK;
}

quarkd_status inversion_create(device *d, const geometry *g, const hierarchy *h, const coarse_inverses *inverses,
                               task **created, quarkd_error *err)
{
    static const task_type type = {queue, conclude, .without_slot = true};
    TRY(task_create(&type, sizeof(inversion), d, g, created, err));
    inversion *s = (inversion *)*created;
    s->hierarchy = *h;
    s->inverses = *inverses;
    const size_t elements = site_elements(h) > last_elements(h) ? site_elements(h) : last_elements(h);
    return task_take(&s->task, 2 * elements * sizeof(float[2]), "the inverses of multigrid", &s->scratch, err);
}
