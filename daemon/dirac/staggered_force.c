#include "dirac/staggered_force.h"

#include "gauge/fattening_derivative.h"
#include "lattice/algebra.h"

#include <math.h>

enum { MAX_EPSILONS = 8, SOLUTION = 0, IMAGE };

/* PRODUCTS takes a round for each bundle. The stages that name a level of fattening take a round for each direction. */
typedef enum { PRODUCTS, LONG_LINKS, LAST_LEVEL, REMAKE_FIRST_LEVEL, PROJECTION, FIRST_LEVEL } phase;

typedef struct {
    force force;
    const staggered_force_request *request;
    fattening paths;
    bool fattened;
    derived *first_level;
    link_field inner; /* what the last level is made of */
    link_field by_fat, by_long, by_inner;
    staple_room room;
    struct naik_operator {
        double epsilon;
        dirac_operator op;
        slot slot;
    } operators[MAX_EPSILONS];
    int operator_count;
    double *staging[2][3];
    phase phase;
    int part;
} staggered_force;

static bool is_first_with_its_epsilon(const staggered_force_request *r, int term)
{
    int same = 0;
    while (r->terms[same].naik_epsilon != r->terms[term].naik_epsilon)
        same++;
    return same == term;
}

quarkd_status staggered_force_check(const staggered_force_request *r, quarkd_error *err)
{
    if (!(r->filter >= 0 && r->filter <= 1))
        return fail(err, QUARKD_INVALID, "the force filter is %g; it must be from 0 to 1", r->filter);
    int epsilons = 0;
    for (int i = 0; i < r->count; i++) {
        const force_term *t = &r->terms[i];
        if (!isfinite(t->weight) || !(fabs(t->naik_epsilon) <= 1e6))
            return fail(err, QUARKD_INVALID, "term %d has the weight %g and the Naik epsilon %g", i, t->weight,
                        t->naik_epsilon);
        if (t->naik_epsilon != 0 && r->action.kind != QUARKD_HISQ)
            return fail(err, QUARKD_INVALID, "only hisq has a Naik epsilon");
        epsilons += is_first_with_its_epsilon(r, i);
    }
    if (epsilons > MAX_EPSILONS && !r->complete)
        return fail(err, QUARKD_INVALID, "a force takes up to %d different Naik epsilons, not %d", MAX_EPSILONS,
                    epsilons);
    return QUARKD_OK;
}

int staggered_force_fields(const staggered_force_request *r)
{
    return r->action.kind == QUARKD_STAGGERED ? 2 : 7;
}

/* ---- Outer products ---- */

static const double *queue_hop(staggered_force *s, const force_term *term, const double *solution, double *image)
{
    const struct naik_operator *h = s->operators;
    while (h->epsilon != term->naik_epsilon)
        h++;
    launch_context l = s->force.task.single.context;
    l.parity = EVEN;
    slot_table_write(&l, 0, &h->slot);
    vector_import(&l, SOLUTION, solution, PLAIN_ARRAY, 1);
    l.partials = 0;
    action_of(h->op.kind.action)
        ->apply(&l, &h->op.kind, PRECISE, (factor){FORM_ROOT}, (factor_vectors){IMAGE, SOLUTION}, (fusion){0});
    l.parity = ODD;
    vector_export(&l, image, IMAGE, PLAIN_ARRAY, 1);
    return image;
}

static void queue_bundle(staggered_force *s, const force_term *terms, int count)
{
    task *t = &s->force.task;
    for (int mu = 0; 3 * mu < count; mu++) {
        bundle_args a = {s->room.staples[0], .mu = mu};
        for (int i = 0; i < 3 && 3 * mu + i < count; i++) {
            const force_term *term = &terms[3 * mu + i];
            a.sites[EVEN][i] = array_fetch(&t->single.context, &term->solution, s->staging[EVEN][i]);
            a.sites[ODD][i] =
                s->request->complete ? a.sites[EVEN][i] : queue_hop(s, term, a.sites[EVEN][i], s->staging[ODD][i]);
        }
        task_run(t, KERNEL_bundle_gather, &a, BOTH_PARITIES, 0);
        share_border(&a.bundle, &t->single.context, 1 << mu);
    }
}

/* A Naik epsilon e adds e / 8 of the link to the fat one, and -e / 24 of three to the long one. */
static void queue_products(staggered_force *s)
{
    const staggered_force_request *r = s->request;
    const force_term *terms = r->terms + (ptrdiff_t)s->part * BUNDLE_VECTORS;
    const int count = (int)fmin(r->count - s->part * BUNDLE_VECTORS, BUNDLE_VECTORS);
    const struct {
        link_field out;
        int behind;
        double constant, of_epsilon;
    } uses[] = {
        {s->by_fat, 0, 1, 0}, {s->by_long, 1, s->paths.last[PATH_NAIK], -1.0 / 24}, {s->by_inner, 0, 0, 1.0 / 8}};
    queue_bundle(s, terms, count);
    for (int n = 0; n < (s->fattened ? COUNT(uses) : 1); n++) {
        products_args a = {s->room.staples[0], uses[n].out, count, uses[n].behind, 1 + uses[n].behind, r->action.flips};
        bool any = false;
        for (int i = 0; i < count; i++)
            any |= (a.weights[i] =
                        2 * terms[i].weight * (uses[n].constant + uses[n].of_epsilon * terms[i].naik_epsilon)) != 0;
        if (!s->part)
            links_clear(&a.out, &s->force.task.single.context);
        if (any)
            task_run(&s->force.task, KERNEL_bundle_products, &a, BOTH_PARITIES, 0);
    }
}

/* ---- The chain. Once they have been used, by_long holds the first level's V, and by_fat the result. ---- */

static void queue_round(task *t)
{
    staggered_force *s = (staggered_force *)t;
    launch_context *l = &t->single.context;
    if (s->force.stage != FORCE_SUMMING) {
        force_queue_end(&s->force);
    } else if (s->phase == PRODUCTS) {
        single_slot_write(&t->single);
        queue_products(s);
    } else if (s->phase == LONG_LINKS) {
        share_border(&s->by_fat, l, ALL_DIRECTIONS);
        share_border(&s->by_long, l, ALL_DIRECTIONS);
        task_run(t, KERNEL_long_derivative, &(staples_args){s->inner, .in = s->by_long, s->by_inner}, BOTH_PARITIES, 0);
        if (s->paths.two_levels)
            links_clear(&s->by_long, l);
    } else if (s->phase == LAST_LEVEL) {
        queue_fat_derivative(t, &s->room, s->inner, s->paths.last, s->part, s->by_fat, s->by_inner);
    } else if (s->phase == REMAKE_FIRST_LEVEL) {
        queue_fat_direction(t, &s->room, s->force.links, s->paths.first, s->part, s->by_long);
    } else if (s->phase == PROJECTION) {
        task_run(t, KERNEL_unitary_derivative,
                 &(projection_args){s->by_long, s->inner, s->by_inner, s->request->filter}, BOTH_PARITIES, 2);
        share_border(&s->by_inner, l, ALL_DIRECTIONS);
        links_clear(&s->by_fat, l);
    } else {
        queue_fat_derivative(t, &s->room, s->force.links, s->paths.first, s->part, s->by_inner, s->by_fat);
    }
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    staggered_force *s = (staggered_force *)t;
    if (s->force.stage != FORCE_SUMMING)
        return force_conclude_end(&s->force, err);
    if (s->phase == PROJECTION) {
        device_counters *c = &t->single.context.device->counters;
        c->force_svd_links += (uint64_t)(t->values[FORCE_SVD_LINKS] = t->single.report->sum[0]);
        c->force_filtered_links += (uint64_t)(t->values[FORCE_FILTERED_LINKS] = t->single.report->sum[1]);
    }
    const int bundles = (s->request->count + BUNDLE_VECTORS - 1) / BUNDLE_VECTORS;
    if (++s->part < (s->phase == PRODUCTS ? bundles : s->phase == LONG_LINKS || s->phase == PROJECTION ? 1 : 4))
        return QUARKD_OK;
    s->part = 0;
    if (s->phase++ == (!s->fattened ? PRODUCTS : s->paths.two_levels ? FIRST_LEVEL : LAST_LEVEL))
        s->force.stage = FORCE_SUMMED;
    return QUARKD_OK;
}

/* ---- The task ---- */

static void destroy(task *t)
{
    staggered_force *s = (staggered_force *)t;
    derived_release(s->first_level);
    while (s->operator_count)
        holds_release(&s->operators[--s->operator_count].op.holds);
}

/* Binding the operator finds the links that the solves have used. */
static quarkd_status add_operator(staggered_force *s, gauge_field *u, double epsilon, quarkd_error *err)
{
    action_parameters p = s->request->action;
    struct naik_operator *h = &s->operators[s->operator_count++];
    *h = (struct naik_operator){epsilon, .slot = s->force.task.single.slot};
    h->slot.report.scale = 1;
    h->op.kind = (operator_kind){
        p.kind, EVEN, {PRECISION_DOUBLE}, {choose_link_reals(u->device, &s->force.task.lattice, PRECISION_DOUBLE, 0)}};
    p.naik_epsilon = epsilon;
    p.paths[PATH_1] += epsilon / 8;
    p.paths[PATH_NAIK] -= epsilon / 24;
    TRY(action_of(p.kind)->bind(&h->op, u, &p, PRECISE, FORM_BIT(FORM_ROOT), &h->slot, err));
    return operator_reserve_halo(u->device, &s->force.task.lattice, &h->op.kind, EVEN, 1, err);
}

static quarkd_status take_fields(staggered_force *s, const gauge_field *u, quarkd_error *err)
{
    task *t = &s->force.task;
    link_field *result = s->fattened && !s->paths.two_levels ? &s->by_inner : &s->by_fat;
    link_field *fields[] = {&s->room.staples[0],  &s->room.staples[1],
                            &s->room.brackets[0], &s->room.brackets[1],
                            &s->by_long,          result == &s->by_fat ? &s->by_inner : &s->by_fat};
    *result = s->force.derivative;
    for (int i = 0; i < staggered_force_fields(s->request) - 1; i++)
        TRY(force_take_field(&s->force, u, fields[i], err));
    for (int i = 0; i < 6; i++)
        TRY(task_take(t, local_sites(&t->lattice) * SPIN_BYTES, "a force", &s->staging[i / 3][i % 3], err));
    for (int v = SOLUTION; v <= IMAGE; v++)
        TRY(task_take(t, vector_bytes(&t->lattice, EVEN, PRECISION_DOUBLE), "a force",
                      (double **)&t->single.slot.vector[v], err));
    return QUARKD_OK;
}

quarkd_status staggered_force_create(gauge_field *u, const staggered_force_request *r, task **created,
                                     quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round, destroy};
    const geometry g = operator_lattice(u, &r->action);
    TRY(force_create(&type, sizeof(staggered_force), u, &g, r->target, created, err));
    staggered_force *s = (staggered_force *)*created;
    s->request = r;
    s->inner = u->links;
    if ((s->fattened = action_of(r->action.kind)->fatten))
        TRY(choose_fattening(u, &r->action, &s->paths, err));
    if (!u->unitary && (s->paths.two_levels ? s->paths.first : s->paths.last)[PATH_LEPAGE] != 0)
        return fail(
            err, QUARKD_INVALID,
            "the force of the Lepage paths needs unitary links, and these are not; reunitarise the field first");
    if (s->paths.two_levels) {
        TRY(first_level_get(u, &s->paths, &s->first_level, err));
        s->inner = gauge_field_view(u, s->first_level->memory.data, 0);
    }
    TRY(take_fields(s, u, err));
    for (int i = 0; i < r->count && !r->complete; i++)
        if (is_first_with_its_epsilon(r, i))
            TRY(add_operator(s, u, r->terms[i].naik_epsilon, err));
    return QUARKD_OK;
}
