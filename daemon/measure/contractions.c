#include "measure/contractions.h"

#include "base/heap.h"
#include "measure/gammas.h"

#include <math.h>
#include <string.h>

_Static_assert((int)PROJECTED_MOMENTA == (int)MAX_MOMENTA, "the kernel takes as many as the protocol");

static size_t count_rows(const contraction_request *r)
{
    return (size_t)count_channels(r->kind, r->columns.shape.spins) * (size_t)r->momentum_count;
}

static bool is_rotated(const contraction_request *r)
{
    return r->twist_angles[0] != 0 || r->twist_angles[1] != 0;
}

quarkd_status contraction_check(const contraction_request *r, const int dims[4], quarkd_error *err)
{
    const int spins = r->columns.shape.spins, count = r->columns.count;
    if ((unsigned)r->kind > QUARKD_LOOPS)
        return fail(err, QUARKD_INVALID, "this daemon has no contraction number %d", (int)r->kind);
    if (r->columns.shape.slices > 1)
        return fail(err, QUARKD_INVALID,
                    "a contraction takes spinors of one slice: no doublet, and in five dimensions the four-dimensional "
                    "propagator");
    if (r->kind == QUARKD_NUCLEON && count != 3 * spins)
        return fail(err, QUARKD_INVALID, "the nucleon takes whole propagators of %d spinors, not %d", 3 * spins, count);
    if (r->kind == QUARKD_MESONS && count % spins)
        return fail(err, QUARKD_INVALID, "mesons take 4, 8 or 12 spinors, as many for each spin of the source, not %d",
                    count);
    if (r->source_gamma != EVERY && (r->kind != QUARKD_MESONS || spins == 1 || r->source_gamma >= GAMMAS))
        return fail(err, QUARKD_INVALID, "only mesons of four spins take a gamma for the source, from 0 to 15");
    if (!(fabs(r->twist_angles[0]) <= M_PI && fabs(r->twist_angles[1]) <= M_PI))
        return fail(err, QUARKD_INVALID, "a twist angle is in radians, from -pi to pi");
    if (is_rotated(r) && (spins == 1 || r->kind == QUARKD_LOOPS))
        return fail(err, QUARKD_INVALID, "only mesons and the nucleon of four spins take twist angles");
    if (2 * count_rows(r) * (size_t)dims[3] > MAX_VALUES)
        return fail(err, QUARKD_INVALID, "one contraction gives at most %d complex numbers; ask for fewer momenta",
                    MAX_VALUES / 2);
    return check_point(dims, r->origin, 0, 0, err);
}

typedef struct {
    task task;
    const contraction_request *request;
    density_args density;
    project_args projection;
    double *parts; /* of the nucleon */
} contraction;

/* A meson is -tr[Gamma S1 (g_t Gamma'^+ g_t) g5 S2^+ g5]. */
static void choose_gammas(const contraction_request *r, density_args *a)
{
    const spin_matrix g5 = gamma_matrix(GAMMA_5), gt = gamma_matrix(GAMMA_T), minus = {0, {2, 2, 2, 2}};
    int found[4] = {0};
    for (int n = 0; n < GAMMAS; n++) {
        const spin_matrix sink = gamma_matrix(n), source = gamma_matrix(r->source_gamma == EVERY ? n : r->source_gamma);
        const spin_matrix barred = spin_product(spin_product(gt, spin_adjoint(source)), gt);
        const int place = found[sink.mask]++;
        a->gammas[sink.mask][place].channel = (unsigned char)n;
        a->gammas[sink.mask][place].sink = r->kind == QUARKD_LOOPS ? sink : spin_product(g5, sink);
        a->gammas[sink.mask][place].source = spin_product(minus, spin_product(barred, g5));
    }
}

static void queue_density(launch_context *l, const contraction_request *r, kernel_id kernel, const density_args *a,
                          size_t items)
{
    launch k = launch_of(l, kernel, PRECISION_DOUBLE, a);
    k.frame.items = items;
    launch_option(&k, OPTION_ROTATED, is_rotated(r));
    launch_queue(l, &k);
}

static void queue(task *t)
{
    const contraction *s = (contraction *)t;
    const contraction_request *r = s->request;
    launch_context *l = &t->single.context;
    density_args a = s->density;
    for (int i = 0; i < a.count; i++) {
        array_fetch(l, &r->columns.in[i], (double *)a.first[i]);
        array_fetch(l, &r->columns.other[i], (double *)a.second[i]);
    }
    /* A loop has its noise first, but the kernel conjugates the second vector, so the two are swapped. */
    if (t->lattice.spins == 1 && r->kind == QUARKD_LOOPS) {
        memcpy(a.first, s->density.second, sizeof a.first);
        memcpy(a.second, s->density.first, sizeof a.second);
    }
    const size_t sites = local_sites(&t->lattice), sums = count_rows(r) * (size_t)t->lattice.extent[3];
    if (t->lattice.spins == 1) {
        launch_over_items(l, KERNEL_staggered_density, &a, sites);
    } else if (r->kind == QUARKD_NUCLEON) {
        a.density = s->parts;
        queue_density(l, r, KERNEL_nucleon_density, &a, NUCLEON_PARTS * sites);
        launch_over_items(l, KERNEL_array_slice_sums, &(slice_args){s->parts, s->density.density, NUCLEON_PARTS, 1},
                          4 * sites);
    } else {
        queue_density(l, r, r->kind == QUARKD_MESONS ? KERNEL_meson_density : KERNEL_loop_density, &a, 4 * sites);
    }
    launch_over_items(l, KERNEL_density_project, &s->projection, sums * s->projection.lanes);
    task_queue_totals(t, s->projection.sums, 2 * sums, s->projection.lanes);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    const contraction_request *r = ((contraction *)t)->request;
    const size_t length = (size_t)t->lattice.global[3];
    t->values = NEW_ARRAY(double, t->value_count = 2 * count_rows(r) * length);
    sum_over_ranks(&t->single.context, (double *)t->pinned.data, count_rows(r), 2, r->origin[3], t->values);
    for (size_t i = 0; i < t->value_count; i++) {
        if (!isfinite(t->values[i]))
            return fail(err, QUARKD_NOT_FINITE, "a spinor holds a NaN or an infinity, or a product of them overflows");
        /* Three quarks cross the boundary, so the nucleon changes sign there. */
        if (r->kind == QUARKD_NUCLEON && !r->periodic && i / 2 % length + (size_t)r->origin[3] >= length)
            t->values[i] = -t->values[i];
    }
    t->done = true;
    return QUARKD_OK;
}

quarkd_status contraction_create(device *d, const geometry *g, const contraction_request *r, task **created,
                                 quarkd_error *err)
{
    static const task_type type = {queue, conclude};
    static const char what[] = "a contraction";
    TRY(task_create(&type, sizeof(contraction), d, g, created, err));
    contraction *s = (contraction *)*created;
    density_args *a = &s->density;
    project_args *p = &s->projection;
    s->request = r;
    *a = (density_args){.count = r->columns.count, .of_nucleon = r->kind == QUARKD_NUCLEON};
    *p = (project_args){.momentum_count = r->momentum_count, .lanes = count_lanes(g)};
    choose_gammas(r, a);
    for (int i = 0; i < COUNT(a->twist); i++)
        sincos(r->twist_angles[i], &a->twist[i][1], &a->twist[i][0]);
    memcpy(a->origin, r->origin, sizeof a->origin);
    memcpy(p->origin, r->origin, sizeof p->origin);
    memcpy(p->momenta, r->momenta, sizeof p->momenta);
    for (int i = 0; i < a->count; i++) {
        TRY(task_stage(&s->task, &r->columns.in[i], what, (double **)&a->first[i], err));
        TRY(task_stage(&s->task, &r->columns.other[i], what, (double **)&a->second[i], err));
    }
    const size_t totals = count_rows(r) * (size_t)g->extent[3] * sizeof(double[2]);
    TRY(task_take(&s->task, (size_t)count_channels(r->kind, g->spins) * local_sites(g) * sizeof(double[2]), what,
                  &a->density, err));
    TRY(task_take(&s->task, totals * p->lanes, what, &p->sums, err));
    if (r->kind == QUARKD_NUCLEON && g->spins == 4)
        TRY(task_take(&s->task, local_sites(g) * sizeof(double[2][2][NUCLEON_PARTS]), what, &s->parts, err));
    p->density = a->density;
    return pool_take(&d->pinned, totals, what, &s->task.pinned, err);
}
