#include "precond/multigrid/set_up.h"

#include "dirac/even_odd.h"
#include "lattice/algebra.h"
#include "precond/multigrid/cycle.h"
#include "precond/multigrid/galerkin.h"
#include "precond/multigrid/inversion.h"
#include "precond/multigrid/smoother.h"
#include "precond/multigrid/test_vectors.h"
#include "solvers/vectors.h"
#include "systems/strategy.h"

#include <math.h>
#include <xxhash.h>

enum { WIDEST = 16, ROUND_SITES = 4096, DAMPINGS = 2, IMPROVEMENTS = 3, COARSE_IMPROVEMENTS = 2, FITTING_CYCLES = 2 };

/* OUT and OUT_ODD lie in a row, and make one vector on both parities. */
enum { IN = V_T, OUT, OUT_ODD };

typedef enum {
    CARRY,
    DAMP,
    ORTHONORMALISE,
    KEEP_SEEDS,
    GALERKIN,
    INVERT_SITES,
    IMPROVE,
    FIT_SMOOTHER,
    IMPROVE_COARSE,
    ORTHONORMALISE_COARSE,
    FINISHED
} stage;

typedef struct {
    task task;
    hierarchy *hierarchy;
    set_up_start start;
    coarse_inverses inverses;
    bound_operator bound;
    half_pair *vectors; /* the test vectors of the fine level */
    double *scratch, *mixing;
    slot *table;
    char *slots;
    size_t slot_bytes;
    int width;
    stage stage;
    int level; /* that is being made */
    int first; /* the first vector or site of this round */
    int improvements_left;
} set_up;

static const operator_kind *kind_of_set_up(const set_up *s)
{
    return &matrices_of(&s->bound.op)->kind;
}

static const aggregation *aggregation_of(const set_up *s)
{
    return &s->hierarchy->levels[s->level].by;
}

static int sloppy(const set_up *s)
{
    return kind_of_set_up(s)->precision[SLOPPY];
}

static size_t half_bytes(const set_up *s)
{
    return vector_bytes(&s->task.lattice, EVEN, sloppy(s));
}

static const int slot_vectors[] = {IN, OUT, OUT_ODD, V_WORK0, V_WORK1, V_V, SPARE_VECTOR};

static slot slot_numbered(const set_up *s, int number)
{
    char *data = s->slots + (size_t)number * s->slot_bytes;
    slot own = s->bound.model;
    own.gates = GATE_OPEN;
    own.krylov.alpha[0] = 1;
    own.partials = (double *)data;
    for (int i = 0; i < COUNT(slot_vectors); i++)
        own.vector[slot_vectors[i]] = data + partials_bytes(&s->task.lattice) + (size_t)i * half_bytes(s);
    return own;
}

/* ---- The fine level ---- */

static void clear(const set_up *s, const launch_context *l, int vector)
{
    for (int i = 0; i < l->width; i++)
        l->device->backend->fill(l->device->backend, l->stream, slot_numbered(s, i).vector[vector], 0, half_bytes(s));
}

static void start_from_noise(const set_up *s, const launch_context *l)
{
    launch_context one = *l;
    one.width = 1;
    for (int i = 0; i < l->width; i++, one.slots++)
        vector_random(&one, sloppy(s), OUT, 1 + (uint64_t)(s->first + i));
    clear(s, l, IN);
}

/* Stores OUT and minus OUT_ODD as test vectors. */
static void store_out(const set_up *s, launch_context l, coarse_context *c, int first, bool measures)
{
    l.parity = BOTH_PARITIES;
    to_plain(&l, sloppy(s), OUT, (plain_args){*c->by, fine_room(s->hierarchy), .negates_odd = true});
    store_vectors(c, c->by, s->vectors, first, fine_room(s->hierarchy), measures);
}

/* Completes OUT so that M times it is zero on the odd sites, and stores it. */
static void complete_and_store(const set_up *s, launch_context l, coarse_context *c)
{
    operator_kind odd = *kind_of_set_up(s);
    odd.parity = l.parity = ODD;
    apply_form(&l, &odd, (factor){FORM_HOP}, OUT_ODD, OUT, (fusion){0});
    store_out(s, l, c, s->first, true);
}

/* Makes the seeds the solutions of the first coarse level. */
static void fetch_seeds(const set_up *s, coarse_context *c)
{
    const size_t length = coarse_length(c->by);
    const plain_array_args a = {c->room.solution, length, .array = s->hierarchy->seeds + 2 * (size_t)s->first * length};
    launch_over_items(&c->context, KERNEL_plain_fetch, &a, length * (size_t)c->context.width);
}

static void queue_damping(const set_up *s, launch_context *l, coarse_context *c)
{
    start_from_noise(s, l);
    for (int i = 0; i < DAMPINGS; i++)
        smooth(l, kind_of_set_up(s), false, &s->hierarchy->smoother, OUT, IN);
    complete_and_store(s, *l, c);
}

static void queue_improvement(const set_up *s, launch_context *l, coarse_context *c)
{
    fetch_seeds(s, c);
    prolong_solution(c, fine_room(s->hierarchy), EVEN);
    from_plain(l, sloppy(s), IN, (plain_args){*c->by, fine_room(s->hierarchy)});
    run_cycle(l, kind_of_set_up(s), (factor){FORM_SCHUR_LEFT}, c, OUT, IN);
    complete_and_store(s, *l, c);
}

/* OUT is a residual, which a few cycles turn from noise into one that is as hard as those of a solve. The test vectors
 * are no longer needed, and take its products with the powers of 1 - K. */
static void queue_fitting(set_up *s, launch_context *l, coarse_context *c)
{
    const operator_kind *kind = kind_of_set_up(s);
    const factor k = {FORM_SCHUR_LEFT};
    start_from_noise(s, l);
    for (int cycle = 0; cycle <= FITTING_CYCLES; cycle++) {
        if (cycle)
            smooth(l, kind, false, &s->hierarchy->smoother, OUT, IN);
        apply_form(l, kind, (factor){FORM_SITE}, V_V, OUT, (fusion){0});
        correct_coarsely(l, kind, false, c, OUT_ODD, V_V);
        launch_context unsummed = *l;
        apply_form(&unsummed, kind, k, OUT, OUT_ODD, (fusion){FUSE_DESCENT});
    }
    clear(s, l, OUT_ODD);
    for (int power = 0; power <= SMOOTHER_DEGREE; power++) {
        if (power)
            apply_form(l, kind, k, OUT, OUT, (fusion){FUSE_RELAX, false, IN, OUT, {1}});
        store_out(s, *l, c, power, power == 0);
    }
    queue_gram(&s->task, c->by, s->vectors, s->scratch);
}

/* ---- The coarse levels ---- */

static void copy_whole(coarse_context *c, plain_offset to, plain_offset from)
{
    combine_vectors(c, to, 0, 1, (plain_terms){from, coarse_length(c->by), 1}, NO_PLAIN_VECTOR);
}

/* Restricts the seeds to the level above the one that is being made, and improves them there. */
static void queue_coarse_improvement(const set_up *s, const launch_context *fine, coarse_context *c)
{
    const level_room *room = &c->room;
    fetch_seeds(s, c);
    while (c->level + 1 < s->level) {
        const plain_offset blocked = room->temporary[1];
        to_blocked(c, room->solution, BOTH_PARITIES);
        coarse_context_init(c, fine, s->hierarchy, &s->inverses, c->level + 1);
        restrict_to_source(c, blocked, BOTH_PARITIES);
        copy_whole(c, room->solution, room->source);
    }
    for (int i = 0; i < COARSE_IMPROVEMENTS; i++) {
        copy_whole(c, room->source, room->solution);
        solve_coarse_level(c);
    }
    to_blocked(c, room->solution, BOTH_PARITIES);
    store_vectors(c, aggregation_of(s), aggregation_of(s)->basis, s->first, room->temporary[1], true);
}

/* ---- The stages ---- */

/* Counts the vectors or sites that the stage has to go through. */
static int count_parts(const set_up *s)
{
    if (s->stage == DAMP || s->stage == IMPROVE || s->stage == IMPROVE_COARSE)
        return aggregation_of(s)->vectors;
    return s->stage == GALERKIN ? (int)count_sites(aggregation_of(s)->coarse) : 1;
}

static int parts_in_round(const set_up *s)
{
    return (int)fmin(count_parts(s) - s->first, s->stage == GALERKIN ? ROUND_SITES : s->width);
}

static void queue(task *t)
{
    set_up *s = (set_up *)t;
    const hierarchy *h = s->hierarchy;
    const aggregation *by = aggregation_of(s);
    launch_context l = t->single.context;
    l.slots = s->table;
    l.width = s->stage == GALERKIN ? 1 : parts_in_round(s);
    l.gate = GATE_OPEN;
    for (int i = 0; i < s->width && t->round == 0; i++) {
        const slot own = slot_numbered(s, i);
        slot_table_write(&l, i, &own);
    }
    coarse_context c;
    coarse_context_init(&c, &l, h, &s->inverses, 0);
    switch (s->stage) {
    case CARRY: /* The prolongators and the seeds lie before the links. */
        l.device->backend->copy(l.device->backend, l.stream, by->basis, s->start.earlier->levels[0].by.basis,
                                (size_t)(h->levels[0].links - by->basis) * sizeof(half_pair));
        break;
    case DAMP:
        queue_damping(s, &l, &c);
        break;
    case ORTHONORMALISE:
        queue_prolongator(t, by, s->vectors, s->scratch);
        break;
    case KEEP_SEEDS:
        queue_seeds(t, h, s->vectors, s->scratch, s->mixing);
        break;
    case GALERKIN:
        queue_galerkin(&l, kind_of_set_up(s), h, s->level, (size_t)s->first, (size_t)parts_in_round(s));
        break;
    case INVERT_SITES:
        invert_sites(&l, h, &s->inverses, s->level, s->scratch);
        break;
    case IMPROVE:
        queue_improvement(s, &l, &c);
        break;
    case FIT_SMOOTHER:
        queue_fitting(s, &l, &c);
        break;
    case IMPROVE_COARSE:
        queue_coarse_improvement(s, &l, &c);
        break;
    default:
        queue_prolongator(t, by, by->basis, s->scratch);
    }
}

static bool makes_vectors(const set_up *s)
{
    return !s->start.earlier || s->start.refreshes;
}

static stage stage_after_level(set_up *s)
{
    if (s->level + 1 == s->hierarchy->count)
        return FINISHED;
    s->level++;
    return makes_vectors(s) ? IMPROVE_COARSE : GALERKIN;
}

static stage next_stage(set_up *s)
{
    switch (s->stage) {
    case CARRY:
    case ORTHONORMALISE_COARSE:
        return GALERKIN;
    case GALERKIN:
        return makes_vectors(s) && (s->level == 0 || s->level + 1 < s->hierarchy->count) ? INVERT_SITES
                                                                                         : stage_after_level(s);
    case INVERT_SITES:
        if (s->improvements_left)
            return IMPROVE;
        return s->level == 0 && !s->start.earlier && aggregation_of(s)->vectors > SMOOTHER_DEGREE
                   ? FIT_SMOOTHER
                   : stage_after_level(s);
    case IMPROVE:
        s->improvements_left--;
        return ORTHONORMALISE;
    case FIT_SMOOTHER:
        return stage_after_level(s);
    default:
        return s->stage + 1;
    }
}

/* Walks a copy of the set-up through its stages. All improvements have the same kernels, so one stands for them. */
static void queue_every_stage(task *t)
{
    set_up s = *(set_up *)t;
    s.improvements_left = s.improvements_left ? 1 : 0;
    for (; s.stage != FINISHED; s.stage = next_stage(&s), s.task.round++)
        queue(&s.task);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    set_up *s = (set_up *)t;
    const aggregation *by = aggregation_of(s);
    smoother *fitted = &s->hierarchy->smoother;
    if ((s->first += parts_in_round(s)) < count_parts(s))
        return QUARKD_OK;
    if (s->stage == ORTHONORMALISE && !find_mixing(t, by))
        return fail(err, QUARKD_SINGULAR, "the vectors of multigrid are not finite");
    if (s->stage == FIT_SMOOTHER) {
        fit_smoother(collect_gram(t, by), by->vectors, fitted);
        comms_broadcast(t->single.context.device->comms, 0, fitted, sizeof *fitted);
    }
    s->first = 0;
    s->stage = next_stage(s);
    t->done = s->stage == FINISHED;
    return QUARKD_OK;
}

static void destroy(task *t)
{
    holds_release(&((set_up *)t)->bound.holds);
}

/* ---- Starting ---- */

static quarkd_status begin(gauge_field *u, const action_parameters *p, hierarchy *h, set_up_start start, task **created,
                           quarkd_error *err)
{
    static const task_type type = {queue, conclude, destroy, .without_slot = true, queue_every_stage};
    const geometry g = operator_lattice(u, p);
    const linear_system system = {*p, .schur = QUARKD_SYMMETRIC};
    TRY(task_create(&type, sizeof(set_up), u->device, &g, created, err));
    set_up *s = (set_up *)*created;
    s->hierarchy = h;
    s->start = start;
    s->stage = start.earlier ? CARRY : DAMP;
    s->improvements_left = start.earlier ? start.refreshes : IMPROVEMENTS;
    s->inverses = (coarse_inverses){.mass.mu = (float)p->mu, .in_set_up = true};
    h->smoother = start.earlier ? start.earlier->smoother : plain_smoother();
    s->bound.op =
        operator_for(&g, &system, 0, false,
                     first_approach(u->device, &g, &system, QUARKD_MULTIGRID, QUARKD_PRECISION_AUTO).precision);
    ((dirac_matrices *)s->bound.op.parameters)->kind.precision[PRECISE] = PRECISION_SINGLE;
    return QUARKD_OK;
}

static quarkd_status size_slots_and_halos(set_up *s, quarkd_error *err)
{
    device *d = s->task.single.context.device;
    const geometry *g = &s->task.lattice;
    s->slot_bytes = aligned(partials_bytes(g) + (COUNT(slot_vectors) - 1) * half_bytes(s)) + room_bytes(s->hierarchy);
    const size_t affordable = pool_allowance(&d->memory) / 8 / s->slot_bytes;
    s->width = (int)fmax(1, fmin(fmin(WIDEST, aggregation_of(s)->vectors), (double)affordable));
    const size_t coarse = MAX_WIDTH * coarse_halo_bytes(d->comms, g, s->hierarchy);
    const size_t basis = galerkin_halo_bytes(g, s->hierarchy);
    TRY(halo_reserve(&d->halo, FOR_TASKS, coarse > basis ? coarse : basis, err));
    return operator_reserve_halo(d, g, kind_of_set_up(s), EVEN, s->width, err);
}

static quarkd_status take_memory(set_up *s, quarkd_error *err)
{
    static const char what[] = "the set-up of multigrid";
    const hierarchy *h = s->hierarchy;
    task *t = &s->task;
    const aggregation *by = aggregation_of(s);
    const size_t grams = gram_bytes(by), elimination = site_inversion_bytes(h);
    double *table, *slots, *vectors = NULL, *inverses;
    TRY(pool_take(&t->single.context.device->pinned, gram_matrix_bytes(by), what, &t->pinned, err));
    TRY(task_take(t, gram_matrix_bytes(by), what, &s->mixing, err));
    TRY(task_take(t, WIDEST * sizeof(slot), what, &table, err));
    TRY(task_take(t, (size_t)s->width * s->slot_bytes, what, &slots, err));
    TRY(task_take(t, inverses_lay_out(h, &s->inverses, NULL), what, &inverses, err));
    if (makes_vectors(s))
        TRY(task_take(t, basis_bytes(by), what, &vectors, err));
    s->table = (slot *)table;
    s->slots = (char *)slots;
    s->vectors = (half_pair *)vectors;
    inverses_lay_out(h, &s->inverses, (char *)inverses);
    return task_take(t, grams > elimination ? grams : elimination, what, &s->scratch, err);
}

quarkd_status set_up_create(gauge_field *u, const action_parameters *p, hierarchy *h, set_up_start start,
                            task **created, quarkd_error *err)
{
    TRY(begin(u, p, h, start, created, err));
    set_up *s = (set_up *)*created;
    TRY(operator_bind(&s->bound, u, p, (unsigned[]){FORM_BIT(FORM_FULL), FORM_BIT(FORM_SCHUR)}, (int[2]){0}, err));
    h->diagonal = s->bound.model.diagonal;
    TRY(size_slots_and_halos(s, err));
    return take_memory(s, err);
}

/* ---- Compiling ahead ---- */

/* Gives the operator the kind that binding it usually would. After a wrong guess the set-up compiles a few kernels
 * more. */
static void foresee_kind(set_up *s, const gauge_field *u, const action_parameters *p)
{
    operator_kind *kind = &((dirac_matrices *)s->bound.op.parameters)->kind;
    const unsigned couplings = action_of(p->kind)->couplings;
    kind->temporal = time_form_of(u, p);
    for (int fields = PRECISE; fields <= SLOPPY; fields++) {
        const bool is_solved = couplings & GIVEN_MU && fields == SLOPPY;
        kind->link_reals[fields] = choose_link_reals(u->device, &s->task.lattice, kind->precision[fields], 0);
        kind->variant[fields] = !(couplings & GIVEN_CSW) ? CLOVER_NONE : is_solved ? CLOVER_SOLVED : CLOVER_STORED;
    }
}

/* Nothing is read or written in a recording, so any address will do. */
static void queue_without_memory(void *context)
{
    set_up *s = context;
    hierarchy_lay_out(s->hierarchy, s->slots);
    inverses_lay_out(s->hierarchy, &s->inverses, s->slots);
    s->table = (slot *)s->slots;
    s->vectors = (half_pair *)s->slots;
    s->scratch = s->mixing = (double *)s->slots;
    queue_every_stage(&s->task);
}

static bool compile_ahead(set_up *s, const gauge_field *u, const action_parameters *p)
{
    quarkd_error ignored;
    foresee_kind(s, u, p);
    if (size_slots_and_halos(s, &ignored))
        return true;
    s->slots = u->memory.data;
    const uint64_t key = XXH3_64bits_withSeed(&s->bound.op, sizeof s->bound.op, (uint64_t)s->hierarchy->count);
    return device_compile_once(u->device, PREPARE_AHEAD, key, queue_without_memory, s) ||
           device_take_compile_failure(u->device, &ignored);
}

bool set_up_is_compiled(gauge_field *u, const action_parameters *p, hierarchy h)
{
    task *t;
    const bool ended = begin(u, p, &h, (set_up_start){0}, &t, NULL) || compile_ahead((set_up *)t, u, p);
    task_destroy(t);
    return ended;
}
