/* The basis V is kept orthonormal, and T = V^+ p(A) V is built from the overlaps that this takes. The filter p is above
 * 1 only below its cut, so the largest eigenpairs of T give the lowest of A. A restart keeps those Ritz vectors and the
 * next block (Wu and Simon, SIAM J. Matrix Anal. Appl. 22, 602). */
#include "solvers/eigen/lanczos.h"

#include "base/heap.h"
#include "base/lapack.h"
#include "solvers/eigen/spectrum.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* A wanted eigenvalue that the filter raises less than this would converge slowly, or never. */
static const double clearly_inside = 1.5;

/* The default tolerance and the tightest that is worth waiting for, by the precision of the iterations. Both are
 * residuals over the largest eigenvalue. */
static const double usual_residual[2] = {1e-12, 2e-5}, least_residual[2] = {3e-15, 2e-7};

typedef struct {
    spectrum spectrum;
    lanczos_request request;
    lanczos_output output;
    memory vectors;
    int wanted;       /* the count, in whole blocks */
    int room;         /* of the basis, without the next block */
    int size;         /* now; the last block of these is the next to be multiplied */
    int coupled_from; /* the first vector that this block's image has a part in */
    int restarts;
    int inside;      /* Ritz values clearly above 1 at the last restart */
    double residual; /* and its estimate then */
    double locked;   /* the sum of the wanted Ritz values when the Krylov space was last begun afresh */
    bool converged;
    scalar *t, remainder[BLOCK][BLOCK]; /* W^+ W for what is left of the last image */
    double *ritz;                       /* descending; it follows `t` in memory */
} lanczos;

static int whole_blocks(double count)
{
    return (int)ceil(count / BLOCK) * BLOCK;
}

static int choose_room(const linear_operator *n, int count, bool thrifty)
{
    return (int)fmin(operator_dimension(n), whole_blocks(thrifty ? 1.25 * count + 40 : count + fmax(count, 80)));
}

static size_t bytes_with(const linear_operator *n, const lanczos_request *r, int room)
{
    const int plain = accumulator_precision(r->precision);
    return (size_t)(room + BLOCK) * vector_bytes(&n->lattice, n->parity, plain) + filter_bytes(n, plain) +
           (size_t)r->count * panel_of(&n->lattice, n->parity, r->precision, NULL).stride;
}

size_t lanczos_bytes(const linear_operator *n, const lanczos_request *r)
{
    return bytes_with(n, r, choose_room(n, r->count, true));
}

quarkd_status lanczos_check(const linear_operator *n, const lanczos_request *r, quarkd_error *err)
{
    if (r->count > operator_dimension(n))
        return fail(err, QUARKD_INVALID, "%d eigenvectors are asked for, but this operator has only %.0f", r->count,
                    operator_dimension(n));
    if (r->count < 1 || r->count > MAX_EIGENVECTORS)
        return fail(err, QUARKD_INVALID, "a space has 1 to %d eigenvectors, not %d", MAX_EIGENVECTORS, r->count);
    if (r->max_restarts > MAX_STEPS)
        return fail(err, QUARKD_INVALID, "the eigensolver restarts up to %d times, not %d", MAX_STEPS, r->max_restarts);
    return QUARKD_OK;
}

static scalar *t_column(const lanczos *z, int column)
{
    return z->t + (ptrdiff_t)column * z->room;
}

static double goal_of(const lanczos *z)
{
    const subspace *s = &z->spectrum.subspace;
    const double asked = z->request.tolerance / z->request.scale;
    return asked ? asked / 2 : z->spectrum.found.top * usual_residual[s->basis.precision];
}

static step extend, estimate_spectrum;

/* ---- The end ---- */

static quarkd_status give_verdict(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    double worst = 0;
    for (int i = 0; i < z->request.count; i++)
        worst = fmax(worst, z->request.scale * z->output.pairs[i].residual);
    s->task.done = true;
    s->task.residual = worst;
    const bool met = z->request.tolerance ? worst <= z->request.tolerance : z->converged;
    const bool usual = goal_of(z) <= z->spectrum.found.top * usual_residual[s->basis.precision];
    z->output.tell(z->output.owner, !met ? LANCZOS_MISSED : usual ? LANCZOS_MET_USUAL : LANCZOS_MET_LOOSE);
    if (met)
        return QUARKD_OK;
    if (!z->converged)
        return fail(err, QUARKD_ITERATION_LIMIT,
                    "the eigensolver has not converged after %d restarts, at a residual of %.3g", z->restarts, worst);
    return fail(
        err, QUARKD_STALLED,
        "the eigenvectors have a residual of %.3g with a tolerance of %.3g; rounding in %s precision allows no less",
        worst, z->request.tolerance, precision_names[z->request.precision]);
}

static quarkd_status measure(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    return subspace_measure(s, z->output.vectors, z->output.pairs, z->request.count, give_verdict);
}

/* ---- Restarts ---- */

static bool find_ritz_pairs(subspace *s)
{
    lanczos *z = (lanczos *)s;
    for (size_t i = 0; i < (size_t)z->room * (size_t)z->room; i++)
        z->t[i] = -z->t[i];
    const bool found = hermitian_eigenpairs(z->room, z->t, z->ritz);
    for (int i = 0; i < z->room; i++)
        z->ritz[i] = -z->ritz[i];
    return found;
}

/* Gives the factor from an error in p(A) to a bound on the error in A. The error lies where |p| <= 1, which reaches to
 * the top of the spectrum. */
static double sensitivity(const lanczos *z, int i)
{
    const polynomial *p = &z->spectrum.found.filter;
    return p->degree == 1 ? fabs(p->half_width) : z->spectrum.found.top / fmax(z->ritz[i] - 1, 1e-30);
}

/* Gives the residual of a Ritz pair of p(A). */
static double ritz_residual(const lanczos *z, int n)
{
    const scalar *last = t_column(z, n + 1) - BLOCK;
    scalar square = 0;
    for (int i = 0; i < BLOCK * BLOCK; i++)
        square += conj(last[i % BLOCK]) * z->remainder[i / BLOCK][i % BLOCK] * last[i / BLOCK];
    return sqrt(cabs(square));
}

/* A Krylov space holds no more copies of an eigenvalue than it has vectors in a block. Returns the last Ritz value
 * that has so many, and whose further copies would displace a wanted pair; or -1. */
static int find_cluster(const lanczos *z, double resolution)
{
    int i = z->wanted - BLOCK;
    while (i >= 0 &&
           (z->ritz[i] - z->ritz[i + BLOCK - 1] >= resolution || z->ritz[i] - z->ritz[z->wanted - 1] < resolution))
        i--;
    return i;
}

typedef enum { GO_ON, WIDEN_FILTER, SEED_AFRESH, CONVERGED } next_move;

/* Pairs that may lack copies converge further, since copies mix, and are then locked. A new Krylov space shows whether
 * any were missing, once its own first pair lies clearly beyond them. */
static next_move judge(lanczos *z)
{
    subspace *s = &z->spectrum.subspace;
    const int inside_before = z->inside;
    const double residual_before = z->residual, floor = z->spectrum.found.top * least_residual[s->basis.precision];
    double sum = 0;
    z->residual = z->inside = 0;
    for (int i = 0; i < z->room; i++)
        z->inside += z->spectrum.found.filter.degree == 1 || z->ritz[i] > clearly_inside;
    for (int i = 0; i < z->wanted; i++) {
        sum += z->ritz[i];
        z->residual = fmax(z->residual, ritz_residual(z, i) * sensitivity(z, i));
    }
    s->task.residual = fmin(z->residual, z->spectrum.found.top) * z->request.scale;
    if (z->inside < z->wanted)
        return z->inside > inside_before ? GO_ON : WIDEN_FILTER;
    const bool at_floor = z->residual < floor || (z->residual < 100 * floor && z->residual > 0.7 * residual_before);
    if (z->residual > goal_of(z) && !at_floor)
        return GO_ON;
    const double resolution =
        fmax(z->ritz[0] * 20 * least_residual[s->basis.precision], 4 * goal_of(z) / sensitivity(z, z->wanted - 1));
    const int clustered = find_cluster(z, resolution);
    if (clustered < 0)
        return CONVERGED;
    if (z->residual > goal_of(z) / 16 && !at_floor)
        return GO_ON;
    if (fabs(sum - z->locked) >= resolution) {
        z->locked = sum;
        z->residual = INFINITY;
        return SEED_AFRESH;
    }
    return 100 * ritz_residual(z, z->wanted) < z->ritz[clustered] - z->ritz[z->wanted] ? CONVERGED : GO_ON;
}

static quarkd_status orthonormalise_seed(subspace *s, quarkd_error *err)
{
    return subspace_orthonormalise(s, ((lanczos *)s)->size - BLOCK, extend);
}

static quarkd_status seed_block(subspace *s, quarkd_error *err)
{
    return subspace_randomise(s, ((lanczos *)s)->size - BLOCK, orthonormalise_seed);
}

static void move_next_block(subspace *s)
{
    const lanczos *z = (lanczos *)s;
    dense_pack(&s->task.single.context, panel_from(s->basis, z->size - BLOCK),
               (plain_columns){BLOCK, panel_from(s->basis, z->room)}, 0, s->basis.pieces);
}

static quarkd_status keep_next_block(subspace *s, quarkd_error *err)
{
    return subspace_round(s, move_next_block, extend);
}

static void reset_t(lanczos *z, int kept)
{
    memset(z->t, 0, (size_t)z->room * (size_t)z->room * sizeof *z->t);
    for (int i = 0; i < kept; i++)
        t_column(z, i)[i] = z->ritz[i];
    z->size = kept + BLOCK;
    z->coupled_from = 0;
}

static quarkd_status keep_ritz_vectors(lanczos *z, int kept, step *then)
{
    subspace *s = &z->spectrum.subspace;
    subspace_transform(s, 0, z->room, z->t, s->basis, kept, then);
    reset_t(z, kept);
    return QUARKD_OK;
}

static quarkd_status restart(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    const next_move move = z->room == operator_dimension(&s->bound.op) ? CONVERGED : judge(z);
    if ((z->converged = move == CONVERGED) || z->restarts == z->request.max_restarts)
        return subspace_transform(s, 0, z->room, z->t, z->output.vectors, z->request.count, measure);
    z->restarts++;
    if (move == WIDEN_FILTER) {
        z->spectrum.wanted *= 2;
        return estimate_spectrum(s, err);
    }
    if (move == SEED_AFRESH)
        return keep_ritz_vectors(z, z->wanted, seed_block);
    return keep_ritz_vectors(z, z->room - whole_blocks(0.6 * (z->room - z->wanted)), keep_next_block);
}

/* ---- Steps ---- */

static quarkd_status end_step(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    z->coupled_from = z->size - BLOCK;
    if ((z->size += BLOCK) <= z->room)
        return extend(s, err);
    return subspace_run_on_host(s, find_ritz_pairs, z->t,
                                (size_t)z->room * ((size_t)z->room * sizeof *z->t + sizeof *z->ritz), restart);
}

static void enter_overlaps(lanczos *z, int first)
{
    const scalar *o = z->spectrum.subspace.overlaps;
    for (int k = 0; k < BLOCK; k++, o += z->size + BLOCK - first)
        for (int j = first; j < z->size; j++)
            t_column(z, z->size - BLOCK + k)[j] += o[j - first];
}

static quarkd_status orthonormalise_image(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    enter_overlaps(z, 0);
    for (int k = 0; k < BLOCK; k++)
        memcpy(z->remainder[k], s->overlaps + (ptrdiff_t)(k + 1) * (z->size + BLOCK) - BLOCK, sizeof z->remainder[k]);
    return z->size == operator_dimension(&s->bound.op) ? end_step(s, err)
                                                       : subspace_finish_block(s, z->size, end_step, err);
}

static quarkd_status overlap_all(subspace *s, quarkd_error *err)
{
    const lanczos *z = (lanczos *)s;
    return subspace_overlaps(s, 0, z->size + BLOCK, panel_from(s->basis, z->size), BLOCK, orthonormalise_image);
}

/* The recurrence comes first, so that one pass over the whole basis is left with rounding errors to remove. */
static quarkd_status subtract_coupled(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    const int rows = z->size + BLOCK - z->coupled_from;
    scalar *c = NEW_ARRAY(scalar, (size_t)rows * BLOCK);
    enter_overlaps(z, z->coupled_from);
    for (int i = 0; i < rows * BLOCK; i++)
        c[i] = i % rows < rows - BLOCK ? -s->overlaps[i] : i % rows == rows - BLOCK + i / rows;
    subspace_transform(s, z->coupled_from, rows, c, panel_from(s->basis, z->size), BLOCK, overlap_all);
    free(c);
    return QUARKD_OK;
}

static quarkd_status overlap_coupled(subspace *s, quarkd_error *err)
{
    const lanczos *z = (lanczos *)s;
    return subspace_overlaps(s, z->coupled_from, z->size + BLOCK - z->coupled_from, panel_from(s->basis, z->size),
                             BLOCK, subtract_coupled);
}

static quarkd_status extend(subspace *s, quarkd_error *err)
{
    const lanczos *z = (lanczos *)s;
    return subspace_filter(s, z->size - BLOCK, panel_from(s->basis, z->size), z->spectrum.found.filter,
                           overlap_coupled);
}

static quarkd_status begin(subspace *s, quarkd_error *err)
{
    lanczos *z = (lanczos *)s;
    z->inside = -1;
    z->residual = INFINITY;
    z->locked = -INFINITY;
    reset_t(z, 0);
    return seed_block(s, err);
}

static quarkd_status estimate_spectrum(subspace *s, quarkd_error *err)
{
    return spectrum_estimate((spectrum *)s, ((spectrum *)s)->wanted, begin);
}

/* ---- The task ---- */

static void destroy(subspace *s)
{
    lanczos *z = (lanczos *)s;
    pool_give(&s->device->memory, &z->vectors);
    z->output.tell(z->output.owner, LANCZOS_ENDS);
    free(z->t);
}

quarkd_status lanczos_create(device *d, const bound_operator *bound, const lanczos_request *r, lanczos_output output,
                             task **created, quarkd_error *err)
{
    const linear_operator *n = &bound->op;
    pool *memory_pool = &d->memory;
    const quarkd_status status = subspace_create(sizeof(lanczos), d, bound, (subspace **)created, err);
    lanczos *z = (lanczos *)*created;
    subspace *s = &z->spectrum.subspace;
    s->destroy = destroy;
    z->request = *r;
    z->output = output;
    TRY(status);
    z->wanted = whole_blocks(r->count);
    z->room =
        choose_room(n, r->count, 2 * bytes_with(n, r, choose_room(n, r->count, false)) > pool_allowance(memory_pool));
    TRY(pool_take(memory_pool, (size_t)(z->room + BLOCK) * s->basis.stride, "the eigensolver's basis", &z->vectors,
                  err));
    TRY(subspace_reserve(s, z->room + BLOCK, z->room, err));
    if (!comms_all(d->comms, (z->t = calloc((size_t)z->room * (size_t)(z->room + 1), sizeof *z->t))))
        return fail(err, QUARKD_NO_MEMORY, "out of host memory for the eigensolver's matrix of %d rows", z->room);
    z->ritz = (double *)t_column(z, z->room);
    s->basis.data = z->vectors.data;
    z->spectrum.mirrored = r->highest;
    z->spectrum.wanted = z->room == operator_dimension(n) ? z->room : 1.3 * z->wanted + 2 * BLOCK;
    return estimate_spectrum(s, err);
}
