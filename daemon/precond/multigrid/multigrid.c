#include "precond/multigrid/multigrid.h"

#include "base/heap.h"
#include "precond/multigrid/cycle.h"
#include "precond/multigrid/inversion.h"
#include "precond/multigrid/shortcut.h"

#include <string.h>

/* A cycle takes about so many passes over a vector. Two tiles of slots spread the cost of the coarse levels well. */
enum { CYCLE_PASSES = 120, SHARERS = 2 * TILE_VECTORS };

/* A solve whose squared residual falls by less than the first in each cycle goes on as a hard one. The usual cause is a
 * mode that is almost zero. Beyond the second, CG would be as fast. */
static const double slow_fall = 0.2, hopeless_fall = 0.97;

/* Solves are grouped by these bytes. The addresses alone would not do: one rank may get back the memory of an evicted
 * part where another does not, and the ranks would then group differently. */
typedef struct {
    uint64_t ids[MULTIGRID_PARTS];
    hierarchy hierarchy;
    coarse_inverses inverses[2]; /* for M and for M^+ */
} cycle_parameters;

_Static_assert(sizeof(cycle_parameters) <= sizeof(((approximate_inverse *)0)->parameters), "there is room for them");

typedef struct multigrid {
    preconditioner base;
    multigrid_records *records;
    multigrid_parts parts;
    bool may_build_shortcut;
    task *building;
    kept_state *unfinished;
    kept_hierarchy *earlier; /* that the build starts from */
    struct multigrid *next_builder;
} multigrid;

static void apply(launch_context *l, const krylov_problem *p, int z, int r)
{
    const cycle_parameters *c = (const cycle_parameters *)p->preconditioner.parameters;
    const dirac_matrices *m = matrices_of(&p->op);
    const coarse_inverses *inverses = &c->inverses[m->iterated.dagger];
    const hierarchy levels = levels_for(&c->hierarchy, inverses);
    coarse_context coarse;
    coarse_context_init(&coarse, l, &levels, inverses, 0);
    coarse.is_hard = p->preconditioner.is_hard;
    run_cycle(l, &m->kind, m->iterated, &coarse, z, r);
}

static quarkd_solver choose_solver(preconditioner *p, solve_fields *fields)
{
    multigrid_parts *parts = &((multigrid *)p)->parts;
    if (p->failure.status || parts_find(parts) < MULTIGRID_PARTS)
        return QUARKD_SOLVER_AUTO;
    cycle_parameters c = {{parts->held[HIERARCHY]->id}, hierarchy_of(parts)};
    for (int part = INVERSES; part < MULTIGRID_PARTS; part++) {
        if (parts->held[part]) {
            c.ids[part] = parts->held[part]->id;
            c.inverses[part - INVERSES] = ((const kept_inverses *)parts->held[part])->inverses;
        }
    }
    p->inverse =
        (approximate_inverse){apply,
                              room_bytes(&c.hierarchy),
                              FORM_BIT(FORM_SCHUR) | FORM_BIT(FORM_SCHUR_LEFT),
                              CYCLE_PASSES,
                              SHARERS,
                              coarse_halo_bytes(fields->gauge->device->comms, &fields->gauge->lattice, &c.hierarchy)};
    memcpy(p->inverse.parameters, &c, sizeof c);
    return QUARKD_MULTIGRID;
}

static void enter(const preconditioner *p, slot *s)
{
    s->krylov.slowest = p->inverse.is_hard ? hopeless_fall : slow_fall;
}

static bool end_stage(preconditioner *p, slot_report *r, int done, int left)
{
    const bool goes_on = r->end == END_PLATEAU && left > 0 && p->inverse.apply && !p->inverse.is_hard;
    p->inverse.is_hard |= goes_on;
    return goes_on;
}

static void end_building(multigrid *m)
{
    multigrid **link = &m->records->builders;
    while (*link && *link != m)
        link = &(*link)->next_builder;
    if (*link)
        *link = m->next_builder;
    if (m->building)
        task_destroy(m->building);
    kept_release(m->unfinished);
    kept_release(m->earlier ? &m->earlier->kept : NULL);
    m->building = NULL;
    m->unfinished = NULL;
    m->earlier = NULL;
}

static void release(preconditioner *p)
{
    multigrid *m = (multigrid *)p;
    end_building(m);
    parts_release(&m->parts);
    p->inverse = (approximate_inverse){0};
    if (!p->failure.status)
        describe_error(&p->failure, QUARKD_NO_MEMORY,
                       "out of device memory: the solve has no room beside its hierarchy");
}

/* ---- Building ---- */

static quarkd_status create_state(multigrid *m, multigrid_part part, size_t size, size_t device_bytes,
                                  quarkd_error *err)
{
    gauge_field *u = m->parts.gauge;
    TRY(kept_create(u, part_key(&m->parts, part), m->parts.owner, size, device_bytes, "a multigrid hierarchy",
                    &m->unfinished, err));
    m->unfinished->id = ++u->device->use_clock;
    m->unfinished->shared = m->unfinished->retired = true;
    return QUARKD_OK;
}

static quarkd_status start_hierarchy(multigrid *m, quarkd_error *err)
{
    gauge_field *u = m->parts.gauge;
    const action_parameters one = lightest_flavour(&m->parts);
    hierarchy chosen = hierarchy_choose(u->device->backend, &u->lattice, m->parts.wishes);
    set_up_start start;
    m->earlier = find_earlier(&m->parts, &start);
    TRY(create_state(m, HIERARCHY, sizeof(kept_hierarchy), hierarchy_lay_out(&chosen, NULL), err));
    kept_hierarchy *k = (kept_hierarchy *)m->unfinished;
    k->kept.entry->heritable = true;
    k->age = m->earlier && !start.refreshes ? age_on(m->earlier, u) : 0;
    k->hierarchy = chosen;
    hierarchy_lay_out(&k->hierarchy, k->kept.entry->memory.data);
    /* A carried hierarchy keeps the earlier one's key, so that publishing it retires the copies left behind. */
    k->kept.key = m->earlier ? m->earlier->kept.key : k->kept.key;
    return set_up_create(u, &one, &k->hierarchy, start, &m->building, err);
}

static quarkd_status start_inverses(multigrid *m, multigrid_part part, quarkd_error *err)
{
    device *d = m->parts.gauge->device;
    const geometry lattice = operator_lattice(m->parts.gauge, &m->parts.action);
    coarse_inverses inverses = {.mass = part_mass(&m->parts, part), .is_shortcut = m->parts.held[part] != NULL};
    const hierarchy all = hierarchy_of(&m->parts), levels = levels_for(&all, &inverses), *h = &levels;
    TRY(create_state(m, part, sizeof(kept_inverses), inverses_lay_out(h, &inverses, NULL), err));
    inverses_lay_out(h, &inverses, m->unfinished->entry->memory.data);
    ((kept_inverses *)m->unfinished)->inverses = inverses;
    m->unfinished->quality = inverses.is_shortcut;
    return inversion_create(d, &lattice, h, &inverses, &m->building, err);
}

/* A user's solves on one field build one thing at a time, since the next may be able to use it. */
static bool must_wait(const multigrid *m)
{
    const multigrid *other = m->records->builders;
    while (other && (other->parts.gauge != m->parts.gauge || other->parts.owner != m->parts.owner))
        other = other->next_builder;
    return other;
}

/* A solve whose shortcut has failed goes on with the inverses that it holds. */
static void give_up_building(multigrid *m)
{
    if (parts_find(&m->parts) < MULTIGRID_PARTS) {
        release(&m->base);
        return;
    }
    end_building(m);
    m->base.failure.status = QUARKD_OK;
}

static void start_building(multigrid *m, multigrid_part part)
{
    m->next_builder = m->records->builders;
    m->records->builders = m;
    if (part == HIERARCHY ? start_hierarchy(m, &m->base.failure) : start_inverses(m, part, &m->base.failure))
        give_up_building(m);
}

static bool step_building(multigrid *m, bool stop)
{
    if (task_advance(m->building, stop, &m->base.failure) != STEP_DONE)
        return false;
    if (m->base.failure.status) {
        give_up_building(m);
        return true;
    }
    device_counters *counters = &m->parts.gauge->device->counters;
    ++*(m->parts.held[HIERARCHY] ? &counters->coarse_inversions
        : m->earlier             ? &counters->hierarchies_carried
                                 : &counters->hierarchies_built);
    kept_publish(m->unfinished);
    end_building(m);
    return true;
}

static bool build_or_wait(preconditioner *p, bool stop)
{
    multigrid *m = (multigrid *)p;
    if (m->building && !step_building(m, stop))
        return false;
    const multigrid_part missing = stop || p->failure.status ? MULTIGRID_PARTS : parts_find(&m->parts);
    if (missing < MULTIGRID_PARTS && !must_wait(m))
        start_building(m, missing);
    if (missing < MULTIGRID_PARTS || stop || p->failure.status)
        return stop || p->failure.status;
    const multigrid_part due = m->may_build_shortcut && !must_wait(m) ? shortcut_due(&m->parts) : MULTIGRID_PARTS;
    m->may_build_shortcut = false;
    if (due < MULTIGRID_PARTS)
        start_building(m, due);
    return !m->building;
}

static bool is_working(const preconditioner *p)
{
    return ((const multigrid *)p)->building;
}

static bool is_sole_holder(const preconditioner *p)
{
    const kept_state *k = ((const multigrid *)p)->parts.held[HIERARCHY];
    return k && k->entry->holders == 1;
}

preconditioner *multigrid_create(multigrid_records *records, gauge_field *u, const solve_request *r)
{
    static const preconditioner_type type = {
        choose_solver,  build_or_wait, .enter = enter, .end_stage = end_stage, .is_working = is_working,
        is_sole_holder, release};
    multigrid *m = NEW(multigrid);
    *m = (multigrid){{&type}, records, parts_for(u, r), r->deflation != QUARKD_DEFLATION_OFF && !r->urgent};
    m->base.needs_room = parts_find(&m->parts) < MULTIGRID_PARTS;
    return &m->base;
}

multigrid_distance multigrid_distance_for(gauge_field *u, const solve_request *r)
{
    multigrid_parts parts = parts_for(u, r);
    const multigrid_part missing = parts_find(&parts);
    parts_release(&parts);
    if (missing > HIERARCHY)
        return missing == MULTIGRID_PARTS ? MULTIGRID_AT_HAND : MULTIGRID_TO_INVERT;
    set_up_start start;
    kept_hierarchy *earlier = find_earlier(&parts, &start);
    kept_release(earlier ? &earlier->kept : NULL);
    return !start.earlier ? MULTIGRID_TO_BUILD : start.refreshes ? MULTIGRID_TO_REFRESH : MULTIGRID_TO_CARRY;
}

bool multigrid_is_compiled(gauge_field *u, const solve_request *r)
{
    const multigrid_parts parts = parts_for(u, r);
    const action_parameters one = lightest_flavour(&parts);
    return set_up_is_compiled(u, &one, hierarchy_choose(u->device->backend, &u->lattice, parts.wishes));
}
