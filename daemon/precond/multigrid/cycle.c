#include "precond/multigrid/cycle.h"

#include "solvers/vectors.h"

enum { COARSE_DEGREE = 4, LARGE_LEVEL_SITES = 1 << 14 };

/* The spectrum of a symmetric Schur complement lies about 1, and reaches from 0 to about 2. On a coarse level it ends
 * sooner, so steps there have the weight 1. */
static const float relaxation = 0.8F;

smoother plain_smoother(void)
{
    smoother s = {0};
    for (int step = 0; step < SMOOTHER_DEGREE; step++)
        s.weights[step][0] = relaxation;
    return s;
}

/* ---- A coarse level, on its even sites ---- */

static void invert(coarse_context *c, int parity, plain_offset out, plain_offset in)
{
    coarse_run(c, (coarse_step){parity, out, NO_PLAIN_VECTOR, in, SITE_INVERSE, 1});
}

/* out = X^-1 (source - Y in) */
static void eliminate(coarse_context *c, int parity, plain_offset out, plain_offset in)
{
    const plain_offset t = c->room.temporary[0];
    coarse_run(c, (coarse_step){parity, t, in, NO_PLAIN_VECTOR, SITE_INVERSE, -1, {1}, {c->room.source}});
    invert(c, parity, out, t);
}

/* NOLINTBEGIN(misc-no-recursion): each level calls the next */
static void precondition(coarse_context *c, plain_offset z, plain_offset in)
{
    const level_room *r = &c->room;
    coarse_context below;
    coarse_context_below(&below, c);
    coarse_run(c, (coarse_step){EVEN, r->temporary[0], NO_PLAIN_VECTOR, in, SITE_TERM, 1});
    to_blocked(c, r->temporary[0], EVEN);
    restrict_to_source(&below, r->temporary[1], EVEN);
    solve_coarse_level(&below);
    prolong_solution(&below, r->temporary[1], EVEN);
    from_blocked(c, z, EVEN);
    for (int step = 0; step < COARSE_DEGREE; step++)
        coarse_schur(c, z, z, 0, in, 1);
}

static plain_terms even_terms(const coarse_context *c, plain_offset first, int count)
{
    return (plain_terms){first, coarse_length(c->by) / 2, count};
}

/* The larger the aggregates of the level below, the less each step gains. A large lattice has more of the modes that
 * the level below gets wrong, and each of those costs a step. */
static int count_steps(const coarse_context *c)
{
    const aggregation *by = &c->hierarchy->levels[c->level + 1].by;
    const size_t sites = count_sites(by->fine) / count_sites(by->coarse);
    const bool is_large = count_sites(c->lattice.global) > LARGE_LEVEL_SITES;
    return is_large || c->is_hard || sites > 48 ? 4 : sites > 24 ? 3 : 2;
}

/* Gives the part of w that is orthogonal to the residual, as flexible GMRES does. With the residual itself, a step that
 * gained nothing would be repeated. */
static void find_next_input(coarse_context *c, plain_offset input, plain_offset w)
{
    const level_room *r = &c->room;
    const plain_terms residual = even_terms(c, r->residual, 1);
    const plain_offset norm = r->coefficients + 1, along = r->coefficients + 2;
    project_vector(c, r->residual, residual, (plain_scalar_args){norm, NO_PLAIN_VECTOR});
    project_vector(c, w, residual, (plain_scalar_args){along, norm});
    combine_vectors(c, input, 0, 1, even_terms(c, w, 1), NO_PLAIN_VECTOR);
    combine_vectors(c, input, 1, -1, residual, along);
}

static void gcr(coarse_context *c, bool preconditioned)
{
    const level_room *r = &c->room;
    const size_t length = coarse_length(c->by) / 2;
    const int steps = preconditioned ? count_steps(c) : MAX_COARSE_STEPS;
    for (int k = 0; k < steps; k++) {
        const plain_offset z = r->directions + (size_t)k * length, w = r->products + (size_t)k * length;
        const plain_offset norm = r->norms + (size_t)k;
        if (preconditioned)
            precondition(c, z, k ? w : r->residual);
        else
            combine_vectors(c, z, 0, 1, even_terms(c, r->residual, 1), NO_PLAIN_VECTOR);
        coarse_schur(c, w, z, 1, NO_PLAIN_VECTOR, -1);
        if (k) {
            project_vector(c, w, even_terms(c, r->products, k), (plain_scalar_args){r->coefficients, r->norms});
            combine_vectors(c, w, 1, -1, even_terms(c, r->products, k), r->coefficients);
            combine_vectors(c, z, 1, -1, even_terms(c, r->directions, k), r->coefficients);
        }
        project_vector(c, w, even_terms(c, w, 1), (plain_scalar_args){norm, NO_PLAIN_VECTOR});
        project_vector(c, r->residual, even_terms(c, w, 1), (plain_scalar_args){r->coefficients, norm});
        combine_vectors(c, r->solution, k > 0, 1, even_terms(c, z, 1), r->coefficients);
        if (k + 1 == steps)
            break;
        if (preconditioned)
            find_next_input(c, w + length, w);
        combine_vectors(c, r->residual, 1, -1, even_terms(c, w, 1), r->coefficients);
    }
}

void solve_coarse_level(coarse_context *c)
{
    const level_room *r = &c->room;
    const hierarchy *h = c->hierarchy;
    const bool is_ready = !c->inverses->in_set_up;
    if (c->level == h->dense && c->inverses->whole) {
        apply_whole_inverse(c);
        return;
    }
    invert(c, ODD, r->temporary[1], r->source);
    eliminate(c, EVEN, r->residual, r->temporary[1]);
    if (is_ready && c->level == h->dense)
        apply_dense_inverse(c);
    else
        gcr(c, is_ready && c->level + 1 < h->count);
    eliminate(c, ODD, r->solution, r->solution);
}
/* NOLINTEND(misc-no-recursion) */

/* ---- The fine level ---- */

void apply_form(launch_context *l, const operator_kind *kind, factor f, int out, int in, fusion fused)
{
    action_of(kind->action)->apply(l, kind, SLOPPY, f, (factor_vectors){out, in, {V_WORK0, V_WORK1}}, fused);
}

void smooth(launch_context *l, const operator_kind *kind, bool dagger, const smoother *s, int z, int r)
{
    for (int step = 0; step < SMOOTHER_DEGREE; step++)
        apply_form(l, kind, (factor){FORM_SCHUR_LEFT, dagger}, z, z,
                   (fusion){FUSE_RELAX, false, r, z, {s->weights[step][0], s->weights[step][1]}});
}

/* The coarse levels stand for the whole M, and S z = b is the part of M (z, z') = (b, 0) on one parity. */
void correct_coarsely(launch_context *l, const operator_kind *kind, bool dagger, coarse_context *c, int z, int b)
{
    const plain_args fine = {*c->by, fine_room(c->hierarchy), dagger};
    backend *be = l->device->backend;
    timer_begin(be, "restrict");
    to_plain(l, kind->precision[SLOPPY], b, fine);
    restrict_to_source(c, fine.vector, kind->parity);
    timer_end(be);

    timer_begin(be, "coarse");
    solve_coarse_level(c);
    timer_end(be);

    timer_begin(be, "prolong");
    prolong_solution(c, fine.vector, kind->parity);
    from_plain(l, kind->precision[SLOPPY], z, fine);
    timer_end(be);
}

/* The smoother works on A^-1 S z = A^-1 b. */
void run_cycle(launch_context *l, const operator_kind *kind, factor k, coarse_context *c, int z, int r)
{
    const bool left = k.form == FORM_SCHUR_LEFT, right = k.form == FORM_SCHUR_RIGHT;
    const int b = left ? V_V : r, symmetric_b = left ? r : V_V, x = right ? V_P : z;
    apply_form(l, kind, (factor){left ? FORM_SITE : FORM_SITE_INVERSE, k.dagger}, V_V, r, (fusion){0});
    correct_coarsely(l, kind, k.dagger, c, x, b);
    timer_begin(l->device->backend, "smooth");
    smooth(l, kind, k.dagger, &c->hierarchy->smoother, x, symmetric_b);
    if (right)
        apply_form(l, kind, (factor){FORM_SITE, k.dagger}, z, x, (fusion){0});
    timer_end(l->device->backend);
}
