#include "measure/laplacian.h"

#include "base/heap.h"
#include "base/host_thread.h"
#include "base/lapack.h"
#include "measure/smearing.h"

#include <math.h>
#include <string.h>

enum { MOST_SWEEPS = 200, MOST_DEGREE = 400, FRUITLESS_SWEEPS = 4 };

/* No eigenvalue lies beyond this for unitary links. */
static const double top = 12.01;

/* The filter's value at the lowest eigenvalue. Vectors that are still rough would become dependent under the second. */
static const double first_amplification = 1e3, amplification = 1e5;

/* A sweep has these stages from FILTER to CHECK. Each is one round, but for the filter. */
typedef enum { SEED, FILTER, GRAM, FORM, DIAGONALISE, ROTATE, CHECK, DELIVER } stage;

typedef struct {
    task task;
    const gauge_field *gauge;
    const laplacian_request *request;
    stage stage;
    int size; /* of the basis, in vectors */
    field_rows basis, spare, image, out;
    overlap_args overlaps;
    memory packed;
    double *packed_on_device;
    size_t packed_bytes;
    sparse_rows matrix;
    double complex *gram, *form; /* [row][column][time] */
    double complex *rotations;   /* [time][new vector][old vector]; the Ritz values follow it in memory */
    double *values;              /* [time][vector] */
    host_thread thread;
    double centre, half_width, best_residual;
    int degree, terms, steps_in_round, fruitless;
} laplacian;

static int dimension(const geometry *g)
{
    return 3 * g->global[0] * g->global[1] * g->global[2];
}

/* The further vectors open a gap between those that are wanted and the filter's cut. */
static int choose_size(const geometry *g, int count)
{
    return (int)fmin(dimension(g), 4 * ceil((1.25 * count + 12) / 4));
}

static size_t spinor_bytes(const geometry *g)
{
    return local_sites(g) * 4 * SPIN_BYTES;
}

size_t laplacian_bytes(const geometry *g, const laplacian_request *r)
{
    return 3 * (size_t)choose_size(g, r->count) / 4 * spinor_bytes(g);
}

/* ---- On the device ---- */

/* out = keep out + factor (centre - A) in, where A is minus the Laplacian. */
static void queue_operator(laplacian *s, const field_rows *out, double keep, double factor, double centre,
                           const field_rows *in)
{
    for (int first = 0; first < s->size / 4; first += COLUMNS) {
        const int fields = s->size / 4 - first < COLUMNS ? s->size / 4 - first : COLUMNS;
        smear_step step = smear_step_on(s->gauge, &s->task.lattice, fields, 1, true, 7);
        for (int n = 0; n < 7; n++)
            step.args.weights[n][0] = n ? factor : factor * (centre - 6);
        step.args.keep = keep;
        memcpy(step.args.in, in->fields + first, (size_t)fields * sizeof(double *));
        memcpy(step.args.out, out->fields + first, (size_t)fields * sizeof(double *));
        smear_step_queue(&s->task.single.context, step);
    }
}

static void queue_overlaps(laplacian *s, const field_rows *first, const field_rows *second)
{
    overlap_args a = s->overlaps;
    a.first = *first;
    a.second = *second;
    overlaps_queue(&s->task, &a);
}

static void queue_combination(laplacian *s, const field_rows *out, bool adds)
{
    launch_context *l = &s->task.single.context;
    l->device->backend->copy(l->device->backend, l->stream, s->packed_on_device, s->packed.data, s->packed_bytes);
    combination_queue(l, &(combine_args){s->basis, *out, s->matrix, 3, .adds = adds});
}

static void queue_seed(laplacian *s)
{
    for (int i = 0; i < s->size / 4; i++) {
        const source_args noise = {s->basis.fields[i], .filling = FILL_NORMAL, .step = {1, 1, 1, 1}, .parity = -1,
                                   .slice = EVERY,     .spin = EVERY,          .colour = EVERY,      .key = 1,
                                   .hit = (unsigned)i};
        launch_over_items(&s->task.single.context, KERNEL_source_fill, &noise, 4 * local_sites(&s->task.lattice));
    }
}

static int filter_end(const laplacian *s)
{
    return s->terms + s->steps_in_round < s->degree ? s->terms + s->steps_in_round : s->degree;
}

/* Chebyshev's terms alternate between the basis and the spare fields, and the degree is even. */
static void queue(task *t)
{
    laplacian *s = (laplacian *)t;
    switch (s->stage) {
    case SEED:
        queue_seed(s);
        break;
    case FILTER:
        for (int k = s->terms; k < filter_end(s); k++)
            queue_operator(s, k % 2 ? &s->basis : &s->spare, k ? -1 : 0, (k ? 2 : 1) / s->half_width, s->centre,
                           k % 2 ? &s->spare : &s->basis);
        break;
    case GRAM:
        queue_overlaps(s, &s->basis, &s->basis);
        break;
    case FORM:
        queue_operator(s, &s->image, 0, -1, 0, &s->basis);
        queue_overlaps(s, &s->basis, &s->image);
        break;
    case DIAGONALISE:
        break;
    case ROTATE:
        queue_combination(s, &s->spare, false);
        break;
    case CHECK:
        queue_operator(s, &s->image, 0, -1, 0, &s->basis);
        queue_combination(s, &s->image, true);
        queue_overlaps(s, &s->image, &s->image);
        break;
    case DELIVER:
        queue_combination(s, &s->out, false);
        list_deliver(&t->single.context, &s->request->out, &s->out);
    }
}

/* ---- On the host ---- */

static size_t count_elements(const laplacian *s)
{
    return (size_t)s->size * (size_t)s->size * (size_t)s->task.lattice.global[3];
}

static size_t ritz_bytes(const laplacian *s)
{
    return count_elements(s) * sizeof *s->rotations + count_elements(s) / (size_t)s->size * sizeof *s->values;
}

/* The vectors are scaled to the norm 1 first, since the filter has stretched them very unevenly. */
static bool find_ritz_pairs(void *context)
{
    laplacian *s = context;
    const size_t n = (size_t)s->size, times = (size_t)s->task.lattice.global[3];
    double complex *gram = NEW_ARRAY(double complex, n *n);
    double *scales = NEW_ARRAY(double, n);
    bool found = true;
    for (size_t t = 0; t < times && found; t++) {
        double complex *form = s->rotations + t * n * n;
        for (size_t i = 0; i < n; i++)
            scales[i] = 1 / sqrt(creal(s->gram[(i * n + i) * times + t]));
        for (size_t i = 0; i < n * n; i++) {
            const size_t row = i % n, column = i / n;
            gram[i] = s->gram[(row * n + column) * times + t] * scales[row] * scales[column];
            form[i] = s->form[(row * n + column) * times + t] * scales[row] * scales[column];
        }
        found = generalised_eigenpairs(s->size, form, gram, s->values + t * n);
        for (size_t i = 0; i < n * n; i++)
            form[i] *= scales[i % n];
    }
    free(gram);
    free(scales);
    return found;
}

/* Packs this rank's part of `rotations`, with so many new vectors. */
static void pack_rotations(laplacian *s, int rows)
{
    const geometry *g = &s->task.lattice;
    const dense_matrices m = {s->rotations + (size_t)g->origin[3] * (size_t)rows * (size_t)s->size, g->extent[3], rows,
                              s->size, ROW_GROUP};
    s->matrix = sparse_pack(&m, s->packed.data, (char *)s->packed_on_device);
    s->packed_bytes = sparse_bytes(&m);
}

/* Packs diagonal matrices, with minus the Ritz values or with ones for the vectors that are wanted. */
static void pack_diagonal(laplacian *s, int rows, bool of_values)
{
    memset(s->rotations, 0, count_elements(s) * sizeof *s->rotations);
    for (size_t t = 0; t < (size_t)s->task.lattice.global[3]; t++)
        for (size_t i = 0; i < (size_t)s->request->count; i++)
            s->rotations[(t * (size_t)rows + i) * (size_t)s->size + i] =
                of_values ? -s->values[t * (size_t)s->size + i] : 1;
    pack_rotations(s, rows);
}

/* One filter serves all slices. Its cut stays clear of the last wanted value, which may have more copies than the basis
 * has room for. */
static void choose_filter(laplacian *s)
{
    double bottom = top, wanted = 0, last = 0;
    for (const double *v = s->values; v < s->values + count_elements(s) / (size_t)s->size; v += s->size) {
        bottom = fmin(bottom, v[0]);
        wanted = fmax(wanted, v[s->request->count - 1]);
        last = fmax(last, v[s->size - 1]);
    }
    const double cut = fmin(fmax(last, wanted + 0.1 * (wanted - bottom) + 1e-3), (wanted + top) / 2);
    s->centre = (top + cut) / 2;
    s->half_width = (top - cut) / 2;
    const bool rough = s->task.progress < 3;
    const double growth = acosh((s->centre - (rough ? 0 : bottom)) / s->half_width);
    const double degree = fmin(acosh(rough ? first_amplification : amplification) / growth, MOST_DEGREE);
    s->degree = s->size == dimension(&s->task.lattice) ? 0 : 2 * (int)fmax(1, degree / 2);
    s->terms = 0;
}

static void collect(laplacian *s, double complex *matrices)
{
    sum_over_ranks(&s->task.single.context, (double *)s->task.pinned.data, (size_t)s->size * (size_t)s->size, 2, 0,
                   (double *)matrices);
}

static quarkd_status judge(laplacian *s, quarkd_error *err)
{
    task *t = &s->task;
    const size_t times = (size_t)t->lattice.global[3], count = (size_t)s->request->count, n = (size_t)s->size;
    collect(s, s->form);
    t->residual = 0;
    for (size_t i = 0; i < count * times; i++)
        t->residual = fmax(t->residual, sqrt(creal(s->form[i / times * (n + 1) * times + i % times])));
    /* The first sweep has made the noise orthonormal only roughly. */
    if (t->progress++ && t->residual <= s->request->tolerance) {
        t->values = NEW_ARRAY(double, t->value_count = count * times + 1);
        for (size_t i = 0; i < count * times; i++)
            t->values[i] = s->values[i / count * n + i % count];
        t->values[count * times] = t->residual;
        pack_diagonal(s, s->out.rows, false);
        s->stage = DELIVER;
        return QUARKD_OK;
    }
    s->fruitless = t->residual < 1e-12 && t->residual > s->best_residual / 2 ? s->fruitless + 1 : 0;
    s->best_residual = fmin(s->best_residual, t->residual);
    if (s->fruitless == FRUITLESS_SWEEPS || t->progress == MOST_SWEEPS)
        return fail(err, s->fruitless ? QUARKD_STALLED : QUARKD_ITERATION_LIMIT,
                    "the Laplacian's eigenvectors have a residual of %.3g after %d sweeps, with a tolerance of %.3g",
                    t->residual, t->progress, s->request->tolerance);
    choose_filter(s);
    s->stage = FILTER;
    return QUARKD_OK;
}

/* Only the first rank diagonalises, so that all have the same phases. */
static bool host_is_done(task *t)
{
    laplacian *s = (laplacian *)t;
    comms *c = t->single.context.device->comms;
    return s->stage != DIAGONALISE || comms_all(c, c->rank || s->thread.finished);
}

static quarkd_status take_ritz_pairs(laplacian *s, quarkd_error *err)
{
    comms *c = s->task.single.context.device->comms;
    host_thread_join(&s->thread);
    if (!comms_all(c, c->rank || s->thread.succeeded))
        return fail(err, QUARKD_BREAKDOWN, "the basis for the Laplacian's eigenvectors has become dependent");
    comms_broadcast(c, 0, s->rotations, ritz_bytes(s));
    pack_rotations(s, s->size);
    return QUARKD_OK;
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    laplacian *s = (laplacian *)t;
    const field_rows rotated = s->spare;
    switch (s->stage) {
    case SEED:
    case FILTER:
        s->terms = filter_end(s);
        s->stage = s->terms < s->degree ? FILTER : GRAM;
        return QUARKD_OK;
    case GRAM:
        collect(s, s->gram);
        break;
    case FORM:
        collect(s, s->form);
        if (!t->single.context.device->comms->rank)
            host_thread_start(&s->thread, find_ritz_pairs, s);
        break;
    case DIAGONALISE:
        TRY(take_ritz_pairs(s, err));
        break;
    case ROTATE:
        s->spare = s->basis;
        s->basis = rotated;
        pack_diagonal(s, s->size, true);
        break;
    case CHECK:
        return judge(s, err);
    case DELIVER:
        t->done = true;
        return QUARKD_OK;
    }
    s->stage++;
    return QUARKD_OK;
}

static void destroy(task *t)
{
    laplacian *s = (laplacian *)t;
    host_thread_join(&s->thread);
    pool_give(&t->single.context.device->pinned, &s->packed);
    free(s->gram);
    free(s->form);
    free(s->rotations);
}

static quarkd_status take_fields(laplacian *s, field_rows *r, quarkd_error *err)
{
    const size_t bytes = spinor_bytes(&s->task.lattice);
    *r = (field_rows){.rows = s->size, 2};
    TRY(task_take(&s->task, (size_t)s->size / 4 * bytes, "the Laplacian's basis", r->fields, err));
    for (int i = 1; i < s->size / 4; i++)
        r->fields[i] = r->fields[i - 1] + bytes / sizeof(double);
    return QUARKD_OK;
}

quarkd_status laplacian_create(const gauge_field *u, const geometry *g, const laplacian_request *r, task **created,
                               quarkd_error *err)
{
    static const task_type type = {queue, conclude, destroy, host_is_done, .without_slot = true};
    static const char what[] = "the Laplacian's matrices";
    device *d = u->device;
    TRY(task_create(&type, sizeof(laplacian), d, g, created, err));
    laplacian *s = (laplacian *)*created;
    s->gauge = u;
    s->request = r;
    s->size = choose_size(g, r->count);
    s->best_residual = INFINITY;
    s->steps_in_round = steps_in_a_round(d, (size_t)s->size / 4 * spinor_bytes(g));
    const smear_step widest = smear_step_on(u, g, s->size / 4 < COLUMNS ? s->size / 4 : COLUMNS, 1, true, 7);
    TRY(smear_step_reserve(d, g, &widest, err));
    TRY(take_fields(s, &s->basis, err));
    TRY(take_fields(s, &s->spare, err));
    TRY(take_fields(s, &s->image, err));
    TRY(list_stage(&s->task, &r->out, true, &s->out, err));
    s->overlaps = (overlap_args){s->basis, s->basis, 3, 1, 1};
    const size_t sums = overlaps_lay_out(d, g, &s->overlaps);
    const size_t packed = sparse_most_bytes(&(dense_matrices){NULL, g->extent[3], s->size, s->size, ROW_GROUP});
    TRY(task_take(&s->task, overlaps_room(g, &s->overlaps), what, &s->overlaps.sums, err));
    TRY(task_take(&s->task, packed, what, &s->packed_on_device, err));
    TRY(pool_take(&d->pinned, sums, what, &s->task.pinned, err));
    TRY(pool_take(&d->pinned, packed, what, &s->packed, err));
    s->gram = calloc(count_elements(s), sizeof *s->gram);
    s->form = calloc(count_elements(s), sizeof *s->form);
    s->rotations = calloc(1, ritz_bytes(s));
    if (!comms_all(d->comms, s->gram && s->form && s->rotations))
        return fail(err, QUARKD_NO_MEMORY, "out of host memory for %s of %d rows", what, s->size);
    s->values = (double *)(s->rotations + count_elements(s));
    return QUARKD_OK;
}
