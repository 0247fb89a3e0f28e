#include "precond/multigrid/set_up.h"

#include "lattice/algebra.h"
#include "precond/multigrid/cycle.h"
#include "solvers/vectors.h"

enum { WIDEST = 16, DAMPINGS = 2, IMPROVEMENTS = 2, COARSE_IMPROVEMENTS = 2 };

/* A slot has three vectors on both parities, which lie in a row. V_WORK0 and V_WORK1 are the halves of the last. */
enum { IN = V_T, IN_ODD, OUT, OUT_ODD };

/* Stage PROBE_HOPS + 2 mu + p finds the hops along mu that start from aggregates whose coordinate has the parity p. The
 * stages run in the order that stage_after gives, starting from DAMP. */
typedef enum {
    PROBE_HOPS = 0,
    PROBE_SITE = SITE_MATRIX,
    SEPARATE,
    DAMP,
    ORTHONORMALISE,
    IMPROVE,
    IMPROVE_COARSE,
    ORTHONORMALISE_COARSE,
    PROBE_LAST
} stage;

typedef struct {
    task task;
    hierarchy hierarchy;
    coarse_inverses inverses; /* They have no last level. */
    bound_operator bound;
    aggregation test; /* Its basis holds the vectors before they are cut into pieces. */
    double *scratch;
    slot *table;
    char *vectors;
    size_t slot_bytes;
    int width;
    stage stage;
    int first; /* the first vector or column of this round */
    int improvements;
} set_up;

static int count_columns(const set_up *s)
{
    if (s->stage <= PROBE_SITE)
        return coarse_components(&s->hierarchy);
    if (s->stage == DAMP || s->stage == IMPROVE || s->stage == IMPROVE_COARSE)
        return s->test.vectors;
    return s->stage == PROBE_LAST ? s->hierarchy.last_size : 1;
}

static size_t half_bytes(const set_up *s)
{
    return vector_bytes(&s->task.lattice, EVEN, PRECISION_SINGLE);
}

static slot slot_numbered(const set_up *s, int number)
{
    static const int halves[] = {IN, IN_ODD, OUT, OUT_ODD, V_WORK0, V_WORK1, V_V, SPARE_VECTOR};
    char *data = s->vectors + (size_t)number * s->slot_bytes;
    slot own = s->bound.model;
    own.gates = GATE_OPEN;
    own.partials = (double *)data;
    for (int i = 0; i < COUNT(halves); i++)
        own.vector[halves[i]] = data + partials_bytes(&s->task.lattice) + (size_t)i * half_bytes(s);
    return own;
}

static const operator_kind *kind_of_set_up(const set_up *s)
{
    return &matrices_of(&s->bound.op)->kind;
}

/* Completes OUT, which is known on the even sites, so that M times it is zero on the odd ones; and keeps it. */
static void keep_vectors(set_up *s, launch_context l, const plain_room *room)
{
    operator_kind odd = *kind_of_set_up(s);
    odd.parity = l.parity = ODD;
    action_of(odd.action)->apply(&l, &odd, SLOPPY, (factor){FORM_HOP}, (factor_vectors){OUT_ODD, OUT}, (fusion){0});
    l.parity = BOTH_PARITIES;
    to_plain(&l, room, PRECISION_SINGLE, OUT, false);
    const size_t half = count_sites(s->test.fine) * (size_t)s->test.rows;
    launch_over_items(&l, KERNEL_plain_combine, &(plain_terms_args){room->fine + half, .keep = -1},
                      half * (size_t)l.width);
    move_columns(&l, &(column_args){s->test, room->fine, s->first, .stores = true});
}

static void queue_damping(set_up *s, launch_context *l, const plain_room *room)
{
    backend *b = l->device->backend;
    for (int i = 0; i < l->width; i++) {
        const slot own = slot_numbered(s, i);
        launch_context one = *l;
        slot_table_write(l, i, &own);
        one.slots += i;
        one.width = 1;
        vector_random(&one, PRECISION_SINGLE, OUT, 1 + (uint64_t)(s->first + i));
        b->fill(b, l->stream, own.vector[IN], 0, half_bytes(s));
    }
    for (int i = 0; i < DAMPINGS; i++)
        smooth(l, kind_of_set_up(s), false, OUT, IN);
    keep_vectors(s, *l, room);
}

static void queue_improvement(set_up *s, launch_context *l, const plain_room *room)
{
    move_columns(l, &(column_args){s->test, room->fine, s->first, .mu = -1});
    from_plain(l, room, PRECISION_SINGLE, IN, false);
    run_cycle(l, kind_of_set_up(s), (factor){FORM_SCHUR_LEFT}, &s->hierarchy, &s->inverses, OUT, IN);
    keep_vectors(s, *l, room);
}

/* The columns of P are switched off on every second layer of aggregates across an axis. M times them is then, on those
 * layers, only what has hopped in through their two faces. With no layer off it gives the sum of all nine matrices. */
static void queue_probe(set_up *s, launch_context l, coarse_context *c)
{
    const int mu = s->stage == PROBE_SITE ? -1 : (int)s->stage / 2, coordinate_parity = (int)s->stage % 2;
    const operator_kind *kind = kind_of_set_up(s);
    l.parity = BOTH_PARITIES;
    move_columns(&l, &(column_args){s->hierarchy.first, c->room.fine, s->first, false, true, mu, coordinate_parity});
    from_plain(&l, &c->room, PRECISION_SINGLE, IN, false);
    action_of(kind->action)->apply(&l, kind, SLOPPY, (factor){FORM_FULL}, (factor_vectors){OUT, IN}, (fusion){0});
    to_plain(&l, &c->room, PRECISION_SINGLE, OUT, false);
    restrict_to_links(c, mu < 0 ? SITE_MATRIX : 2 * mu, !coordinate_parity, s->first);
    if (mu >= 0)
        restrict_to_links(c, 2 * mu + 1, !coordinate_parity, s->first);
}

static void queue_separation(set_up *s, coarse_context *c)
{
    const hierarchy *h = &s->hierarchy;
    const site_matrix_args a = {h->links, .diagonal = s->inverses.diagonal, s->inverses.mu, coarse_components(h)};
    launch_over_items(&c->context, KERNEL_coarse_separate, &a, coarse_length(h) * (size_t)a.components);
    invert_sites(c, (float *)s->scratch);
}

static void queue_coarse_improvement(set_up *s, coarse_context *c)
{
    launch_context *l = &c->context;
    const plain_room *room = &c->room;
    move_columns(l, &(column_args){s->test, room->fine, s->first, .mu = -1});
    restrict_vector(l, &s->hierarchy.first, room->solution, room->fine, BOTH_PARITIES);
    for (int i = 0; i < COARSE_IMPROVEMENTS; i++) {
        const plain_terms_args copy = {room->source, room->solution, 0, NO_PLAIN_VECTOR, 1, .sign = 1};
        launch_over_items(l, KERNEL_plain_combine, &copy, coarse_length(&s->hierarchy) * (size_t)l->width);
        solve_coarse_level(c);
    }
    move_columns(l, &(column_args){s->hierarchy.second, room->solution, s->first, .stores = true});
}

static void queue_last_probe(set_up *s, coarse_context *c)
{
    launch_context *l = &c->context;
    const hierarchy *h = &s->hierarchy;
    const plain_room *room = &c->room;
    const bool is_coarser = h->second.vectors;
    const size_t rows = (size_t)h->last_rows;
    plain_array_args a = {is_coarser ? room->last_source : room->source, rows,
                          s->first - h->last_rows * l->device->comms->rank,
                          h->last_matrix + 2 * (size_t)s->first * rows, rows};
    launch_over_items(l, KERNEL_plain_unit, &a, rows * (size_t)l->width);
    if (is_coarser)
        prolong_vector(l, &h->second, room->source, room->last_source, BOTH_PARITIES);
    for (int parity = EVEN; parity <= ODD; parity++)
        coarse_run(c, (coarse_step){parity, room->solution, room->source, room->source, SITE_TERM_WITHOUT_MASS, 1});
    if (is_coarser)
        restrict_vector(l, &h->second, room->last_solution, room->solution, BOTH_PARITIES);
    a.vector = is_coarser ? room->last_solution : room->solution;
    launch_over_items(l, KERNEL_plain_keep, &a, rows * (size_t)l->width);
}

static void queue(task *t)
{
    set_up *s = (set_up *)t;
    launch_context l = t->single.context;
    l.slots = s->table;
    l.width = count_columns(s) - s->first < s->width ? count_columns(s) - s->first : s->width;
    l.gate = GATE_OPEN;
    coarse_context c;
    coarse_context_init(&c, &l, &s->hierarchy, &s->inverses);
    backend *b = l.device->backend;
    switch (s->stage) {
    case DAMP:
        queue_damping(s, &l, &c.room);
        break;
    case ORTHONORMALISE:
        b->copy(b, l.stream, s->hierarchy.first.basis, s->test.basis, basis_bytes(&s->test));
        orthonormalise_basis(&l, &s->hierarchy.first, s->scratch);
        break;
    case SEPARATE:
        queue_separation(s, &c);
        break;
    case IMPROVE:
        queue_improvement(s, &l, &c.room);
        break;
    case IMPROVE_COARSE:
        queue_coarse_improvement(s, &c);
        break;
    case ORTHONORMALISE_COARSE:
        orthonormalise_basis(&l, &s->hierarchy.second, s->scratch);
        break;
    case PROBE_LAST:
        queue_last_probe(s, &c);
        break;
    default:
        queue_probe(s, l, &c);
    }
}

static stage stage_after(set_up *s)
{
    if (s->stage == DAMP || s->stage == IMPROVE)
        return ORTHONORMALISE;
    if (s->stage != SEPARATE)
        return s->stage == ORTHONORMALISE ? PROBE_HOPS : s->stage + 1;
    return s->improvements++ < IMPROVEMENTS ? IMPROVE : s->hierarchy.second.vectors ? IMPROVE_COARSE : PROBE_LAST;
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    set_up *s = (set_up *)t;
    if ((s->first += s->width) < count_columns(s))
        return QUARKD_OK;
    s->first = 0;
    s->stage = stage_after(s);
    t->done = s->stage > PROBE_LAST || !count_columns(s);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    holds_release(&((set_up *)t)->bound.holds);
}

static quarkd_status bind(set_up *s, gauge_field *u, const action_parameters *p, quarkd_error *err)
{
    const geometry *g = &s->task.lattice;
    s->bound.op = operator_for(g, &(linear_system){*p, .schur = QUARKD_SYMMETRIC}, 0, false, PRECISION_SINGLE);
    TRY(operator_bind(&s->bound, u, p, (unsigned[]){FORM_BIT(FORM_SCHUR), FORM_BIT(FORM_FULL)}, (int[2]){0}, err));
    s->inverses.diagonal = (float)s->bound.model.diagonal;
    s->inverses.mu = (float)p->mu;
    TRY(coarse_reserve_halo(u->device, g, &s->hierarchy, err));
    return operator_reserve_halo(u->device, g, kind_of_set_up(s), BOTH_PARITIES, s->width, err);
}

quarkd_status set_up_create(gauge_field *u, const action_parameters *p, const hierarchy *h, task **created,
                            quarkd_error *err)
{
    static const task_type type = {queue, conclude, destroy, .without_slot = true};
    static const char what[] = "the set-up of multigrid";
    const geometry g = operator_lattice(u, p);
    TRY(task_create(&type, sizeof(set_up), u->device, &g, created, err));
    set_up *s = (set_up *)*created;
    s->hierarchy = *h;
    s->test = h->first;
    s->stage = DAMP;
    s->width = h->first.vectors < WIDEST ? h->first.vectors : WIDEST;
    s->slot_bytes = aligned(partials_bytes(&g) + 7 * half_bytes(s) + plain_room_of(h).bytes);
    TRY(bind(s, u, p, err));

    const size_t grams = gram_bytes(&h->first), inverse = site_inverse_bytes(h);
    double *table, *vectors, *test, *site_inverse;
    TRY(task_take(&s->task, WIDEST * sizeof(slot), what, &table, err));
    TRY(task_take(&s->task, (size_t)s->width * s->slot_bytes, what, &vectors, err));
    TRY(task_take(&s->task, basis_bytes(&s->test), what, &test, err));
    TRY(task_take(&s->task, inverse, what, &site_inverse, err));
    s->table = (slot *)table;
    s->vectors = (char *)vectors;
    s->test.basis = (float *)test;
    s->inverses.site = (float *)site_inverse;
    return task_take(&s->task, grams > inverse ? grams : inverse, what, &s->scratch, err);
}
