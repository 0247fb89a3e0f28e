#include "precond/multigrid/cycle.h"

#include "solvers/vectors.h"

enum { COARSE_DEGREE = 4, PRECONDITIONED_STEPS = 4 };

/* The spectrum of a symmetric Schur complement lies about 1, and reaches from 0 to about 2. */
static const float relaxation = 0.8F;

smoother plain_smoother(void)
{
    smoother s = {0};
    for (int step = 0; step < SMOOTHER_DEGREE; step++)
        s.weights[step][0] = relaxation;
    return s;
}

/* ---- Level 1, on its even sites. Its symmetric Schur complement is S = 1 - X^-1 Y X^-1 Y. ---- */

static void hop(coarse_context *c, int parity, plain_offset out, plain_offset in)
{
    coarse_run(c, (coarse_step){parity, out, in, NO_PLAIN_VECTOR, SITE_INVERSE, 1});
}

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

/* out = kept in + added r + scale (1 - S) in */
static void schur(coarse_context *c, plain_offset out, plain_offset in, float kept, float added, float scale)
{
    const plain_offset *t = c->room.temporary;
    hop(c, ODD, t[0], in);
    invert(c, ODD, t[1], t[0]);
    hop(c, EVEN, t[0], t[1]);
    coarse_run(
        c, (coarse_step){EVEN, out, NO_PLAIN_VECTOR, t[0], SITE_INVERSE, scale, {kept, added}, {in, c->room.residual}});
}

static void precondition(coarse_context *c, plain_offset z)
{
    const plain_room *r = &c->room;
    const aggregation *by = &c->hierarchy->second;
    coarse_run(c, (coarse_step){EVEN, r->temporary[0], NO_PLAIN_VECTOR, r->residual, SITE_TERM, 1});
    to_blocked(c, r->temporary[0], EVEN);
    restrict_vector(&c->context, by, r->last_source, r->temporary[1], EVEN);
    solve_last_level(c, r->last_solution, r->last_source);
    prolong_vector(&c->context, by, r->temporary[1], r->last_solution, EVEN);
    from_blocked(c, z, EVEN);
    for (int step = 0; step < COARSE_DEGREE; step++)
        schur(c, z, z, 1 - relaxation, relaxation, relaxation);
}

static size_t even_length(const coarse_context *c)
{
    return coarse_length(c->hierarchy) / 2;
}

/* v = keep v + sign sum_j coefficient_j term_j */
static void combine(coarse_context *c, plain_offset v, float keep, float sign, plain_offset terms, int count,
                    plain_offset coefficients)
{
    const plain_terms_args a = {v, terms, even_length(c), coefficients, count, .keep = keep, sign};
    launch_over_items(&c->context, KERNEL_plain_combine, &a, even_length(c) * (size_t)c->context.width);
}

static void project(coarse_context *c, plain_offset v, plain_offset terms, int count, plain_scalar_args scalars)
{
    project_vector(c, v, (plain_terms){terms, even_length(c), count}, scalars);
}

static void gcr(coarse_context *c)
{
    const plain_room *r = &c->room;
    const bool preconditioned = c->inverses->last;
    for (int k = 0; k < (preconditioned ? PRECONDITIONED_STEPS : MAX_COARSE_STEPS); k++) {
        const plain_offset z = r->directions + (size_t)k * even_length(c), w = r->products + (size_t)k * even_length(c);
        const plain_offset norm = r->norms + (size_t)k;
        if (preconditioned)
            precondition(c, z);
        else
            combine(c, z, 0, 1, r->residual, 1, NO_PLAIN_VECTOR);
        schur(c, w, z, 1, 0, -1);
        if (k) {
            project(c, w, r->products, k, (plain_scalar_args){r->coefficients, r->norms});
            combine(c, w, 1, -1, r->products, k, r->coefficients);
            combine(c, z, 1, -1, r->directions, k, r->coefficients);
        }
        project(c, w, w, 1, (plain_scalar_args){norm, NO_PLAIN_VECTOR});
        project(c, r->residual, w, 1, (plain_scalar_args){r->coefficients, norm});
        combine(c, r->solution, k > 0, 1, z, 1, r->coefficients);
        combine(c, r->residual, 1, -1, w, 1, r->coefficients);
    }
}

void solve_coarse_level(coarse_context *c)
{
    const plain_room *r = &c->room;
    if (c->inverses->last && !c->hierarchy->second.vectors) {
        solve_last_level(c, r->solution, r->source);
        return;
    }
    invert(c, ODD, r->temporary[1], r->source);
    eliminate(c, EVEN, r->residual, r->temporary[1]);
    gcr(c);
    eliminate(c, ODD, r->solution, r->solution);
}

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
    const aggregation *by = &c->hierarchy->first;
    const plain_args fine = {*by, c->room.fine, dagger};
    backend *be = l->device->backend;
    timer_begin(be, "restrict");
    to_plain(l, kind->precision[SLOPPY], b, fine);
    restrict_vector(&c->context, by, c->room.source, c->room.fine, kind->parity);
    timer_end(be);

    timer_begin(be, "coarse");
    solve_coarse_level(c);
    timer_end(be);

    timer_begin(be, "prolong");
    prolong_vector(&c->context, by, c->room.fine, c->room.solution, kind->parity);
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
