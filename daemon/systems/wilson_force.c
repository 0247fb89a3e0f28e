#include "systems/wilson_force.h"

#include "gauge/clover_term.h"
#include "lattice/algebra.h"

#include <math.h>

/* Each of these is one parity, and they lie in a row. X and Y on both parities start at their even halves. */
enum { X_EVEN, X_ODD, Y_EVEN, Y_ODD, IMAGE, GIVEN, TEMPORARY, HALF_VECTORS = TEMPORARY + 2 };

/* There is a round for each term, and then one for the site term. */
typedef struct {
    force force;
    const wilson_force_request *request;
    geometry lattice; /* with the action's vectors */
    dirac_operator op;
    slot slot;
    derived *term;
    wilson_force_args args;
    double *vectors, *staging;
} wilson_force;

static bool has_clover(const wilson_force_request *r)
{
    return r->system.action.given & GIVEN_CSW;
}

static bool has_determinant(const wilson_force_request *r)
{
    return !r->target.momentum.place || (has_clover(r) && (r->determinants[EVEN] != 0 || r->determinants[ODD] != 0));
}

size_t wilson_force_site_bytes(const wilson_force_request *r)
{
    const size_t spinor = (size_t)vector_shape(&r->system.action).slices * 4 * SPIN_BYTES;
    return !r->target.momentum.place ? 0
                                     : GAUGE_SITE_BYTES * (has_clover(r) ? 3 : 1) +
                                           (r->count ? GAUGE_SITE_BYTES + (1 + HALF_VECTORS / 2) * spinor : 0);
}

/* ---- The terms ---- */

static void import(const wilson_force *s, launch_context *l, int vector, const field_array *array)
{
    vector_import(l, vector, array_fetch(l, array, s->staging), PLAIN_ARRAY, 1);
    l->partials = 0;
}

/* The form is that on the context's parity. */
static void apply(const wilson_force *s, launch_context *l, factor f, int out, int in)
{
    operator_kind kind = s->op.kind;
    kind.parity = l->parity == ODD ? ODD : EVEN;
    action_of(kind.action)
        ->apply(l, &kind, PRECISE, f, (factor_vectors){out, in, {TEMPORARY, TEMPORARY + 1}}, (fusion){0});
}

/* The symmetric complement is K = A^-1 S, so y^+ dK x = y'^+ (dS x - dA K x) for y' = A^-+ y. The other parity gets
 * minus the rest of X and Y. */
static void queue_vectors(const wilson_force *s, const wilson_term *term)
{
    const linear_system *system = &s->request->system;
    const factor k = system_product(system).factor[0];
    const bool symmetric = k.form == FORM_SCHUR_LEFT;
    const int p = system_schur_parity(system), x = X_EVEN + p, y = Y_EVEN + p;
    launch_context l = s->force.task.single.context;
    l.lattice = &s->lattice;
    l.parity = system_parity(system);
    slot_table_write(&l, 0, &s->slot);
    import(s, &l, x, &term->solution);
    if (symmetric || !term->left.place)
        apply(s, &l, k, symmetric ? IMAGE : y, x);
    if (term->left.place)
        import(s, &l, symmetric ? GIVEN : y, &term->left);
    if (symmetric)
        apply(s, &l, (factor){FORM_SITE_INVERSE, true}, y, term->left.place ? GIVEN : IMAGE);
    if (k.form == FORM_FULL)
        return;
    l.parity = 1 - p;
    apply(s, &l, (factor){FORM_HOP, false}, X_ODD - p, x);
    apply(s, &l, (factor){FORM_HOP, true}, Y_ODD - p, y);
}

static void queue_term(wilson_force *s, const wilson_term *term)
{
    task *t = &s->force.task;
    const linear_system *system = &s->request->system;
    const operator_form form = system_product(system).factor[0].form;
    const int p = system_schur_parity(system);
    void *const *v = s->slot.vector;
    spins_args spins = {s->args.bundle, {v[X_EVEN], v[X_ODD]}, {v[Y_EVEN], v[Y_ODD]}, .signs = {1, 1}};
    spins.image[p] = form == FORM_SCHUR_LEFT ? v[IMAGE] : NULL;
    spins.signs[1 - p] = form == FORM_FULL ? 1 : -1;
    wilson_force_args a = s->args;
    a.weights[0] = -2 * term->weight * pow(system_factor(system), term->left.place ? 1 : 2);
    queue_vectors(s, term);
    for (int slice = 0; slice < s->lattice.slices; slice++) {
        spins.first = (unsigned)slice * s->lattice.padded;
        task_run(t, KERNEL_spins_gather, &spins, BOTH_PARITIES, 0);
        share_border(&spins.bundle, &t->single.context, ALL_DIRECTIONS);
        task_run(t, KERNEL_hop_derivative, &a, BOTH_PARITIES, 0);
    }
}

/* ---- The task ---- */

static void queue_site_term(wilson_force *s)
{
    task *t = &s->force.task;
    if (s->term)
        task_run(t, KERNEL_determinant_derivative, &s->args, BOTH_PARITIES, 3);
    if (!s->args.planes[0].data)
        return;
    for (int i = 0; i < 2; i++)
        share_border(&s->args.planes[i], &t->single.context, 7);
    task_run(t, KERNEL_clover_derivative, &s->args, BOTH_PARITIES, 0);
}

static void queue_round(task *t)
{
    wilson_force *s = (wilson_force *)t;
    const link_field *sums[] = {&s->args.derivative, &s->args.planes[0], &s->args.planes[1]};
    for (int i = 0; i < COUNT(sums); i++)
        if (t->round == 0 && sums[i]->data)
            links_clear(sums[i], &t->single.context);
    single_slot_write(&t->single);
    if (s->force.stage != FORCE_SUMMING)
        force_queue_end(&s->force);
    else if (t->round < s->request->count)
        queue_term(s, &s->request->terms[t->round]);
    else
        queue_site_term(s);
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    wilson_force *s = (wilson_force *)t;
    const wilson_force_request *r = s->request;
    const double *sums = t->single.report->sum;
    if (s->force.stage != FORCE_SUMMING)
        return force_conclude_end(&s->force, err);
    if (t->round < r->count)
        return QUARKD_OK;
    if (s->term && sums[2] > 0)
        return fail(err, QUARKD_SINGULAR, "%.0f blocks of the site term are singular; change the mass or csw", sums[2]);
    s->force.stage = FORCE_SUMMED;
    if (!(t->done = !r->target.momentum.place))
        return QUARKD_OK;
    const double rows = 6.0 * (double)count_sites(t->lattice.global);
    const double scaling = rows * log(fabs(system_factor(&(linear_system){r->system.action})));
    for (t->value_count = 0; t->value_count < 2; t->value_count++)
        t->values[t->value_count] = s->lattice.slices * (sums[t->value_count] + scaling);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    derived_release(((wilson_force *)t)->term);
    holds_release(&((wilson_force *)t)->op.holds);
}

/* Binding the operator finds the links and the clover terms that the solves have used. */
static quarkd_status prepare_terms(wilson_force *s, gauge_field *u, quarkd_error *err)
{
    const linear_system *system = &s->request->system;
    const product k = system_product(system);
    const size_t half = vector_bytes(&s->lattice, EVEN, PRECISION_DOUBLE);
    task *t = &s->force.task;
    TRY(force_take_field(&s->force, u, &s->args.bundle, err));
    TRY(task_take(t, HALF_VECTORS * half, "a force", &s->vectors, err));
    TRY(task_take(t, 2 * half, "a force", &s->staging, err));
    s->slot = t->single.slot;
    s->slot.report.scale = 1;
    for (int v = 0; v < HALF_VECTORS; v++)
        s->slot.vector[v] = (char *)s->vectors + (size_t)v * half;
    s->op.kind = (operator_kind){system->action.kind,
                                 system_schur_parity(system),
                                 {PRECISION_DOUBLE},
                                 {choose_link_reals(u->device, &s->lattice, PRECISION_DOUBLE, 0)}};
    TRY(action_of(system->action.kind)->bind(&s->op, u, &system->action, PRECISE, product_forms(&k), &s->slot, err));
    return operator_reserve_halo(u->device, &s->lattice, &s->op.kind, system_parity(system), 1, err);
}

quarkd_status wilson_force_create(gauge_field *u, const wilson_force_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round, destroy};
    const action_parameters *p = &r->system.action;
    TRY(force_create(&type, sizeof(wilson_force), u, &u->lattice, r->target, created, err));
    wilson_force *s = (wilson_force *)*created;
    s->request = r;
    s->lattice = operator_lattice(u, p);
    const double flavours = s->lattice.slices;
    s->args = (wilson_force_args){u->links,
                                  .derivative = s->force.derivative,
                                  .weights = {-flavours * r->determinants[EVEN], -flavours * r->determinants[ODD]},
                                  p->csw,
                                  p->csw_t,
                                  1 / p->anisotropy,
                                  {squared_twist_on(p, EVEN), squared_twist_on(p, ODD)},
                                  p->flips};
    for (int i = 0; i < 2 && has_clover(r) && r->target.momentum.place; i++)
        TRY(force_take_field(&s->force, u, &s->args.planes[i], err));
    if (has_determinant(r)) {
        const clover_parameters clover = {action_of(p->kind)->diagonal(p), p->csw, p->csw_t};
        TRY(clover_term_get(u, clover, false, PRECISION_DOUBLE, &s->term, err));
        s->args.term = s->term->memory.data;
    }
    return r->count ? prepare_terms(s, u, err) : QUARKD_OK;
}
