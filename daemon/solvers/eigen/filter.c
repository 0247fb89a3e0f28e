/* The operator on a block of a subspace.
 *
 * CG's two fused kernels make out -= alpha (A + shift) in. With the signs + + - - + + ... on Chebyshev's T_0, T_1, ...
 * that is his whole recurrence, if alpha alternates. So a filter makes no pass over vectors besides the operator's. */
#include "lattice/algebra.h"
#include "lattice/basis.h"
#include "solvers/eigen/subspace.h"

#include <math.h>

enum { EVEN_TERM, ODD_TERM, MIDDLE, TEMPORARY0, TEMPORARY1, VECTORS };
enum { FIRST_STEP, ODD_STEP, EVEN_STEP, TABLES };
enum { SUM_NORM, SUM_FORM = 2, SUM_IMAGE };

typedef struct {
    slot tables[TABLES][BLOCK];
    slot_report reports[BLOCK];
} host_side;

size_t filter_bytes(const linear_operator *n, int precision)
{
    return BLOCK * (size_t)(VECTORS + n->needs_spare) * vector_bytes(&n->lattice, n->parity, precision);
}

quarkd_status filter_set_up(subspace *s, quarkd_error *err)
{
    const linear_operator *n = &s->bound.op;
    device *d = s->device;
    s->bound.model.gates = GATE_OPEN;
    if (n->methods->halo_bytes)
        TRY(halo_reserve(&d->halo, FOR_TASKS, BLOCK * n->methods->halo_bytes(n), err));
    TRY(pool_take(&d->memory, filter_bytes(n, s->basis.precision), "the eigensolver's block", &s->scratch, err));
    TRY(pool_take(&d->memory, aligned(sizeof(host_side)) + BLOCK * partials_bytes(&n->lattice),
                  "the eigensolver's block", &s->tables, err));
    return pool_take(&d->pinned, sizeof(host_side), "the eigensolver's block", &s->pinned, err);
}

static host_side *host_of(const subspace *s)
{
    return (host_side *)s->pinned.data;
}

static int precision_of(const subspace *s, int fields)
{
    return fields == PRECISE ? PRECISION_DOUBLE : s->bound.op.precision;
}

/* The scratch holds a whole block in the basis' precision, and so half of one in double if that is single. */
static int block_width(const subspace *s, int fields)
{
    return precision_of(s, fields) == s->basis.precision ? BLOCK : BLOCK / 2;
}

static panel scratch_vectors(const subspace *s, int fields, int which)
{
    const panel all = panel_of(&s->bound.op.lattice, s->bound.op.parity, precision_of(s, fields), s->scratch.data);
    return panel_from(all, which * block_width(s, fields));
}

static slot *enter_slot(const subspace *s, int fields, int table, int place, double alpha, double shift)
{
    slot *own = &host_of(s)->tables[table][place];
    *own = s->bound.model;
    own->krylov.alpha[0] = alpha;
    own->shift = shift;
    own->partials =
        (double *)(s->tables.data + aligned(sizeof(host_side)) + (size_t)place * partials_bytes(&s->bound.op.lattice));
    for (int v = 0; v <= VECTORS; v++)
        own->vector[v < VECTORS ? v : SPARE_VECTOR] = panel_from(scratch_vectors(s, fields, v), place).data;
    return own;
}

static launch_context context_of(const subspace *s, int table, int width)
{
    launch_context l = s->task.single.context;
    l.slots = (slot *)s->tables.data + (ptrdiff_t)table * BLOCK;
    l.width = width;
    return l;
}

static void send_tables(const subspace *s)
{
    backend *b = s->device->backend;
    b->copy(b, s->task.single.context.stream, s->tables.data, s->pinned.data, sizeof host_of(s)->tables);
}

static void clear(const subspace *s, int fields, int which)
{
    backend *b = s->device->backend;
    const panel p = scratch_vectors(s, fields, which);
    b->fill(b, s->task.single.context.stream, p.data, 0, (size_t)block_width(s, fields) * p.stride);
}

/* Sums |F in|^2 + shift |in|^2. */
static void apply_root(const subspace *s, launch_context *l, int fields, int in)
{
    l->partials = 0;
    s->bound.op.methods->apply(l, &s->bound.op, fields, false, (factor_vectors){MIDDLE, in, {TEMPORARY0, TEMPORARY1}},
                               (fusion){FUSE_NORM, true, .z = in});
}

/* Follows apply_root with out -= alpha (A + shift) in. Sums |out|^2. */
static void descend(const subspace *s, launch_context *l, int fields, int out, int in)
{
    l->partials = 0;
    s->bound.op.methods->apply(l, &s->bound.op, fields, true, (factor_vectors){out, MIDDLE, {TEMPORARY0, TEMPORARY1}},
                               (fusion){FUSE_DESCENT, true, .z = in});
}

/* ---- Polynomials ---- */

static int round_end(const subspace *s)
{
    const double step_seconds = subspace_seconds(s, BLOCK * (double)s->bound.op.passes / 2.0);
    return (int)fmin(s->now.polynomial.degree, (double)s->now.done + fmin(fmax(round_seconds / step_seconds, 1), 64));
}

static void queue_terms(subspace *s)
{
    backend *b = s->device->backend;
    launch_context l = context_of(s, FIRST_STEP, BLOCK);
    const size_t bytes = BLOCK * s->basis.stride;
    if (!s->now.done) {
        send_tables(s);
        b->copy(b, l.stream, scratch_vectors(s, SLOPPY, EVEN_TERM).data, panel_from(s->basis, s->now.first).data,
                bytes);
        clear(s, SLOPPY, ODD_TERM);
    }
    for (int k = (int)s->now.done; k < round_end(s); k++) {
        l.slots = context_of(s, !k ? FIRST_STEP : k % 2 ? ODD_STEP : EVEN_STEP, BLOCK).slots;
        apply_root(s, &l, SLOPPY, k % 2);
        descend(s, &l, SLOPPY, 1 - k % 2, k % 2);
    }
    if (round_end(s) == s->now.polynomial.degree)
        b->copy(b, l.stream, s->now.panel.data, scratch_vectors(s, SLOPPY, ODD_TERM).data, bytes);
}

static quarkd_status next_terms(subspace *s, quarkd_error *err)
{
    s->task.progress += BLOCK * (round_end(s) - (int)s->now.done) * (s->task.progress < 2000000000);
    s->now.done = (size_t)round_end(s);
    return (int)s->now.done < s->now.polynomial.degree ? QUARKD_OK : s->then(s, err);
}

quarkd_status subspace_filter(subspace *s, int from, panel out, polynomial p, step *then)
{
    static const double weights[TABLES] = {[FIRST_STEP] = 1, [ODD_STEP] = -2, [EVEN_STEP] = 2};
    for (int i = 0; i < TABLES * BLOCK; i++)
        enter_slot(s, SLOPPY, i / BLOCK, i % BLOCK, weights[i / BLOCK] / p.half_width, -p.centre);
    s->now = (__typeof__(s->now)){out, from, .polynomial = p};
    s->then = then;
    return subspace_round(s, queue_terms, next_terms);
}

/* ---- True residuals ---- */

static int measured_width(const subspace *s)
{
    const int left = s->measuring.end - s->measuring.done;
    return left < block_width(s, PRECISE) ? left : block_width(s, PRECISE);
}

static eigenpair *measured_pair(const subspace *s, int place)
{
    return &s->measuring.pairs[s->measuring.done + place];
}

static void queue_quotients(subspace *s)
{
    const panel stored = s->measuring.vectors;
    launch_context l = context_of(s, FIRST_STEP, measured_width(s));
    send_tables(s);
    for (int i = 0; i < l.width; i++)
        dense_unpack(&l, panel_from(stored, measured_pair(s, i)->column),
                     (plain_columns){1, panel_from(scratch_vectors(s, PRECISE, ODD_TERM), i)});
    vector_widen(&l, accumulator_precision(stored.precision), EVEN_TERM, ODD_TERM);
    basis_dots(&l, PRECISION_DOUBLE, EVEN_TERM, (int[]){EVEN_TERM}, 1);
    report_sums(&l, SUM_NORM);
    apply_root(s, &l, PRECISE, EVEN_TERM);
    report_sums(&l, SUM_FORM);
    publish_reports(&l, host_of(s)->reports);
}

static void queue_residuals(subspace *s)
{
    launch_context l = context_of(s, FIRST_STEP, measured_width(s));
    send_tables(s);
    clear(s, PRECISE, ODD_TERM);
    descend(s, &l, PRECISE, ODD_TERM, EVEN_TERM);
    report_sums(&l, SUM_IMAGE);
    publish_reports(&l, host_of(s)->reports);
}

static quarkd_status measure_next(subspace *s, quarkd_error *err);

static quarkd_status take_residuals(subspace *s, quarkd_error *err)
{
    for (int i = 0; i < measured_width(s); i++) {
        const double *sums = host_of(s)->reports[i].sum;
        measured_pair(s, i)->residual = sqrt(sums[SUM_IMAGE] / sums[SUM_NORM]);
        if (!(fabs(sums[SUM_NORM] - 1) < 1e-3))
            return fail(err, QUARKD_INVALID, "eigenvector %d has the norm %g on the operator's sites, and not 1",
                        s->measuring.done + i, sqrt(sums[SUM_NORM]));
    }
    s->measuring.done += measured_width(s);
    return measure_next(s, err);
}

static quarkd_status take_quotients(subspace *s, quarkd_error *err)
{
    for (int i = 0; i < measured_width(s); i++) {
        const slot_report *report = &host_of(s)->reports[i];
        measured_pair(s, i)->value = report->sum[SUM_FORM] / report->sum[SUM_NORM];
        enter_slot(s, PRECISE, FIRST_STEP, i, 1, -measured_pair(s, i)->value)->report = *report;
    }
    return subspace_round(s, queue_residuals, take_residuals);
}

static quarkd_status measure_next(subspace *s, quarkd_error *err)
{
    if (!measured_width(s))
        return s->measuring.then(s, err);
    for (int i = 0; i < measured_width(s); i++)
        enter_slot(s, PRECISE, FIRST_STEP, i, 1, 0);
    return subspace_round(s, queue_quotients, take_quotients);
}

quarkd_status subspace_measure(subspace *s, panel vectors, eigenpair *pairs, int count, step *then)
{
    s->measuring = (__typeof__(s->measuring)){vectors, pairs, 0, count, then};
    return measure_next(s, NULL);
}
