#include "precond/multigrid/multigrid.h"

#include "base/heap.h"
#include "precond/kept_state.h"
#include "precond/multigrid/cycle.h"
#include "precond/multigrid/inversion.h"
#include "precond/multigrid/set_up.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* Hierarchies are kept by bands of the mass that they were built for. A solve takes one from its own band, from the
 * next heavier one, or from a few lighter ones, whose vectors hold its low modes all the better. */
static const double band_width = 0.02;
static const int usable_bands[] = {0, -1, 1, -2, -3, -4};

typedef struct {
    kept_state kept;
    hierarchy hierarchy;
} kept_hierarchy;

typedef struct {
    kept_state kept;
    coarse_inverses inverses;
} kept_inverses;

enum { HIERARCHY, INVERSES, ADJOINT_INVERSES, PARTS };

/* Solves are grouped by these bytes. The addresses alone would not do: one rank may get back the memory of an evicted
 * part where another does not, and the ranks would then group differently. */
typedef struct {
    uint64_t ids[PARTS];
    hierarchy hierarchy;
    coarse_inverses inverses[2]; /* for M and for M^+ */
} cycle_parameters;

_Static_assert(sizeof(cycle_parameters) <= sizeof(((approximate_inverse *)0)->parameters), "there is room for them");

typedef struct multigrid {
    preconditioner base;
    multigrid_records *records;
    const solve_fields *fields;
    hierarchy chosen;
    kept_state *parts[PARTS];
    bool given_up;
    task *building;
    kept_state *unfinished;
    struct multigrid *next_builder;
} multigrid;

static void apply(launch_context *l, const krylov_problem *p, int z, int r)
{
    const cycle_parameters *c = (const cycle_parameters *)p->preconditioner.parameters;
    const dirac_matrices *m = matrices_of(&p->op);
    run_cycle(l, &m->kind, m->iterated, &c->hierarchy, &c->inverses[m->iterated.dagger], z, r);
}

/* ---- Finding ---- */

static const solve_request *request_of(const multigrid *m)
{
    return m->fields->request;
}

static const hierarchy *hierarchy_of(const multigrid *m)
{
    return &((const kept_hierarchy *)m->parts[HIERARCHY])->hierarchy;
}

static content_hash hash_numbers(const double *numbers, size_t bytes)
{
    const XXH128_hash_t hash = XXH3_128bits_withSeed(numbers, bytes, QUARKD_MULTIGRID);
    return (content_hash){hash.low64, hash.high64};
}

static content_hash hierarchy_key(const multigrid *m, int band)
{
    const action_parameters *a = &request_of(m)->system.action;
    const multigrid_wishes *w = &request_of(m)->multigrid;
    const double numbers[] = {floor(a->mass / band_width) + band,
                              a->csw + 0.0,
                              a->csw_t + 0.0,
                              a->anisotropy,
                              a->flips,
                              w->levels,
                              w->vectors,
                              w->aggregate,
                              floor(fabs(a->mu) / (5 * band_width))};
    return hash_numbers(numbers, sizeof numbers);
}

static coarse_inverses mass_term(const multigrid *m, int part)
{
    const action_parameters *a = &request_of(m)->system.action;
    return (coarse_inverses){.diagonal = (float)action_of(a->kind)->diagonal(a),
                             .mu = (float)(part == ADJOINT_INVERSES ? -a->mu : a->mu) + 0.0F};
}

static content_hash key_of(const multigrid *m, int part)
{
    if (part == HIERARCHY)
        return hierarchy_key(m, 0);
    const coarse_inverses term = mass_term(m, part);
    const double numbers[] = {(double)m->parts[HIERARCHY]->id, term.diagonal, term.mu};
    return hash_numbers(numbers, sizeof numbers);
}

static bool needs(const multigrid *m, int part)
{
    return request_of(m)->system.matrix != (part == INVERSES ? QUARKD_M_DAGGER : QUARKD_M) || part == HIERARCHY;
}

/* Takes what has been built already, and returns the first part that is missing, or PARTS. */
static int find_parts(multigrid *m)
{
    gauge_field *u = m->fields->gauge;
    const uid_t owner = request_of(m)->owner;
    for (int i = 0; i < COUNT(usable_bands) && !m->parts[HIERARCHY]; i++)
        m->parts[HIERARCHY] = kept_find(u, hierarchy_key(m, usable_bands[i]), owner);
    int part = HIERARCHY;
    while (part < PARTS &&
           (!needs(m, part) || m->parts[part] || (m->parts[part] = kept_find(u, key_of(m, part), owner))))
        part++;
    return part;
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
    m->building = NULL;
    m->unfinished = NULL;
}

static void release(preconditioner *p)
{
    multigrid *m = (multigrid *)p;
    end_building(m);
    for (int part = 0; part < PARTS; part++) {
        kept_release(m->parts[part]);
        m->parts[part] = NULL;
    }
    m->given_up = true;
    p->inverse = (approximate_inverse){0};
}

static quarkd_solver choose_solver(preconditioner *p, solve_fields *fields)
{
    multigrid *m = (multigrid *)p;
    m->fields = fields;
    const geometry lattice = operator_lattice(fields->gauge, &fields->request->system.action);
    m->given_up |= !hierarchy_choose(&lattice, fields->request->multigrid, &m->chosen);
    if (m->given_up || find_parts(m) < PARTS)
        return QUARKD_SOLVER_AUTO;
    cycle_parameters c = {{m->parts[HIERARCHY]->id}, *hierarchy_of(m)};
    for (int part = INVERSES; part < PARTS; part++) {
        if (m->parts[part]) {
            c.ids[part] = m->parts[part]->id;
            c.inverses[part - INVERSES] = ((const kept_inverses *)m->parts[part])->inverses;
        }
    }
    p->inverse = (approximate_inverse){apply, plain_room_of(&c.hierarchy).bytes,
                                       FORM_BIT(FORM_SCHUR) | FORM_BIT(FORM_SCHUR_LEFT)};
    memcpy(p->inverse.parameters, &c, sizeof c);
    return QUARKD_MULTIGRID;
}

/* ---- Building ---- */

static quarkd_status create_state(multigrid *m, int part, size_t size, size_t device_bytes, quarkd_error *err)
{
    gauge_field *u = m->fields->gauge;
    TRY(kept_create(u, key_of(m, part), request_of(m)->owner, size, device_bytes, "a multigrid hierarchy",
                    &m->unfinished, err));
    m->unfinished->id = ++u->device->use_clock;
    m->unfinished->shared = m->unfinished->retired = true;
    return QUARKD_OK;
}

static quarkd_status start_building(multigrid *m, int part, quarkd_error *err)
{
    gauge_field *u = m->fields->gauge;
    m->next_builder = m->records->builders;
    m->records->builders = m;
    if (part == HIERARCHY) {
        TRY(create_state(m, part, sizeof(kept_hierarchy), hierarchy_lay_out(&m->chosen, NULL), err));
        hierarchy *h = &((kept_hierarchy *)m->unfinished)->hierarchy;
        *h = m->chosen;
        hierarchy_lay_out(h, m->unfinished->entry->memory.data);
        return set_up_create(u, &request_of(m)->system.action, h, &m->building, err);
    }
    const hierarchy *h = hierarchy_of(m);
    coarse_inverses term = mass_term(m, part);
    TRY(create_state(m, part, sizeof(kept_inverses), inverses_lay_out(h, u->device->comms, &term, NULL), err));
    inverses_lay_out(h, u->device->comms, &term, m->unfinished->entry->memory.data);
    ((kept_inverses *)m->unfinished)->inverses = term;
    return inversion_create(u->device, &m->fields->lattice, h, &term, &m->building, err);
}

/* A user's solves on one field build one thing at a time, since the next may be able to use it. */
static bool must_wait(const multigrid *m)
{
    const multigrid *other = m->records->builders;
    while (other && (other->fields->gauge != m->fields->gauge || request_of(other)->owner != request_of(m)->owner))
        other = other->next_builder;
    return other;
}

static bool step_building(multigrid *m, bool stop)
{
    quarkd_error err = {QUARKD_OK};
    if (task_advance(m->building, stop, &err) != STEP_DONE)
        return false;
    if (err.status) {
        release(&m->base);
        return true;
    }
    device_counters *counters = &m->fields->gauge->device->counters;
    ++*(m->parts[HIERARCHY] ? &counters->coarse_inversions : &counters->hierarchies_built);
    kept_publish(m->unfinished);
    end_building(m);
    return true;
}

static bool build_or_wait(preconditioner *p, bool stop)
{
    multigrid *m = (multigrid *)p;
    if (m->building && !step_building(m, stop))
        return false;
    const int missing = stop || m->given_up ? PARTS : find_parts(m);
    if (missing < PARTS && !must_wait(m) && start_building(m, missing, &(quarkd_error){0}))
        release(p);
    return missing == PARTS || m->given_up;
}

static bool is_working(const preconditioner *p)
{
    return ((const multigrid *)p)->building;
}

static bool is_sole_holder(const preconditioner *p)
{
    const kept_state *k = ((const multigrid *)p)->parts[HIERARCHY];
    return k && k->entry->holders == 1;
}

preconditioner *multigrid_create(multigrid_records *records)
{
    static const preconditioner_type type = {choose_solver, build_or_wait, .is_working = is_working, is_sole_holder,
                                             release};
    multigrid *m = NEW(multigrid);
    *m = (multigrid){{&type}, records};
    return &m->base;
}
