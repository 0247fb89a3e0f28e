#include "solvers/multi_shift.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "solvers/deflation.h"

#include <math.h>
#include <string.h>

/* The relative residual below which a further shift would gain nothing, since no update corrects it. */
static const double attainable[PRECISIONS] = {1e-15, 1e-7, 1e-4};

/* A shift without a tolerance of its own is asked for no less. */
static const double least_carried = 1e-12;

struct multi_shift {
    multi_shift_request request;
    gauge_field *gauge;
    geometry lattice;
    solve_request first;
    solve_result first_result;
    int precision;
    int distinct, place[MAX_SHIFTS]; /* of each value among the distinct shifts; the smallest is first */
    shift_state shifts[MAX_SHIFTS];
    single_slot single;
    memory states, vectors, arrays;
};

/* The system of one value's refinement. */
static linear_system system_for(const multi_shift_request *r, int which)
{
    linear_system s = r->common.system;
    const field_array *source = &r->common.source;
    if (!r->of_masses) {
        s.shift += r->values[which];
        s.schur = s.sites == QUARKD_ALL_SITES ? QUARKD_NO_SCHUR : s.schur;
        return s;
    }
    s.action.mass = r->values[which];
    if (source->place == ARRAY_POINT)
        s.reduce_to = (source->site[0] + source->site[1] + source->site[2] + source->site[3]) % 2 ? QUARKD_ODD_SITES
                                                                                                  : QUARKD_EVEN_SITES;
    return s;
}

quarkd_status multi_shift_check(const multi_shift_request *r, quarkd_error *err)
{
    const linear_system *s = &r->common.system;
    if (r->of_masses && (!has_root(s) || s->matrix == QUARKD_NORMAL || s->sites != QUARKD_ALL_SITES))
        return fail(err, QUARKD_INVALID, "several masses make one solve only for a staggered M or M^+ on all sites");
    if (!r->of_masses && s->matrix != QUARKD_NORMAL)
        return fail(err, QUARKD_INVALID, "only the normal matrix takes shifts");
    if (r->common.solver != QUARKD_SOLVER_AUTO && r->common.solver != QUARKD_CG)
        return fail(err, QUARKD_INVALID, "a multi-shift solve is by cg; leave the solver out");
    if (r->common.guess.place != ARRAY_ABSENT)
        return fail(err, QUARKD_INVALID, "a multi-shift solve starts from zero, and takes no guess");
    if (r->common.truncated)
        return fail(err, QUARKD_INVALID, "a multi-shift solve cannot have a fixed number of iterations");
    solve_request each = r->common;
    for (int i = 0; i < r->count; i++) {
        each.system = system_for(r, i);
        each.tolerance = r->tolerances[i] != 0 ? r->tolerances[i] : r->common.tolerance;
        TRY(solve_check(&each, err));
    }
    return QUARKD_OK;
}

/* Returns which value has the smallest shift. */
static int sort_shifts(multi_shift *m)
{
    const multi_shift_request *r = &m->request;
    double shift[MAX_SHIFTS] = {0};
    int smallest = 0;
    for (int i = 0; i < r->count; i++) {
        const linear_system s = system_for(r, i);
        shift[i] = slot_shift(&s);
        smallest = shift[i] < shift[smallest] ? i : smallest;
    }
    m->distinct = 1;
    for (int i = 0; i < r->count; i++) {
        const double delta = shift[i] - shift[smallest];
        while (m->place[i] < m->distinct && m->shifts[m->place[i]].delta != delta)
            m->place[i]++;
        if (m->place[i] == m->distinct)
            m->shifts[m->distinct++] = (shift_state){.delta = delta, .zeta = 1, .ratio = 1, .rr = 1, .target = 1};
    }
    return smallest;
}

static field_array array_of(const multi_shift *m, int place)
{
    field_array array = m->request.solutions[0];
    array.place = ARRAY_ON_DEVICE;
    array.data = (double *)(m->arrays.data + (size_t)place * array_bytes(&m->lattice, &array));
    return array;
}

/* A point lies on one parity, and so does what the staggered M^+ M makes of it. */
static void describe_first(multi_shift *m, int smallest)
{
    solve_request *r = &m->first;
    *r = m->request.common;
    r->system = system_for(&m->request, smallest);
    r->system.matrix = QUARKD_NORMAL;
    if (m->request.of_masses && r->source.place == ARRAY_POINT) {
        r->system.sites = r->system.reduce_to;
        r->system.schur = QUARKD_ASYMMETRIC;
    }
    r->solver = QUARKD_MULTI_SHIFT_CG;
    r->tolerance = m->request.tolerances[smallest] ? m->request.tolerances[smallest] : r->tolerance;
    r->tolerance = 0.9 * (r->tolerance ? r->tolerance : r->heavy_quark_tolerance);
    /* The shared iterations cannot be deflated, and would take far longer than all the refinements that are. */
    solve_request refinement = m->request.common;
    refinement.system = system_for(&m->request, smallest);
    if (deflation_is_strong(m->gauge, &refinement))
        r->tolerance = 0.9;
    r->heavy_quark_tolerance = 0;
    r->slice_rule = false;
    r->shift_count = m->distinct - 1;
    m->precision = first_approach(m->gauge->device, &m->lattice, &r->system, r->solver, r->sloppy).precision;
}

static void set_targets(multi_shift *m)
{
    const multi_shift_request *r = &m->request;
    for (int i = 0; i < r->count; i++) {
        const double tolerance = r->tolerances[i]      ? r->tolerances[i]
                                 : r->common.tolerance ? fmin(least_carried / 2, r->common.tolerance)
                                                       : r->common.heavy_quark_tolerance;
        shift_state *s = &m->shifts[m->place[i]];
        s->target = fmin(s->target, pow(fmax(0.89 * tolerance, attainable[m->precision]), 2));
    }
}

static quarkd_status set_up(multi_shift *m, solve **first, quarkd_error *err)
{
    device *d = m->gauge->device;
    describe_first(m, sort_shifts(m));
    set_targets(m);
    const int parity = system_parity(&m->first.system);
    const size_t x_bytes = vector_bytes(&m->lattice, parity, accumulator_precision(m->precision));
    const size_t each = x_bytes + vector_bytes(&m->lattice, parity, m->precision);
    const size_t wide_bytes = vector_bytes(&m->lattice, parity, PRECISION_DOUBLE);
    TRY(single_slot_create(&m->single, d, &m->lattice, err));
    TRY(pool_take(&d->memory, sizeof m->shifts, "the shifts", &m->states, err));
    TRY(pool_take(&d->memory, wide_bytes + (size_t)(m->distinct - 1) * each, "the shifts", &m->vectors, err));
    TRY(pool_take(&d->memory, (size_t)m->distinct * array_bytes(&m->lattice, m->request.solutions), "the shifts",
                  &m->arrays, err));
    m->single.context.parity = parity;
    m->first.shifts = (shift_state *)m->states.data + 1;
    m->first.solution = array_of(m, 0);
    TRY(solve_create(m->gauge, &m->first, first, err));

    for (int i = 1; i < m->distinct; i++) {
        m->shifts[i].x = m->vectors.data + wide_bytes + (size_t)(i - 1) * each;
        m->shifts[i].p = (char *)m->shifts[i].x + x_bytes;
    }
    d->backend->fill(d->backend, d->setup, m->vectors.data, 0, m->vectors.bytes);
    d->backend->copy(d->backend, d->setup, m->states.data, m->shifts, sizeof m->shifts);
    d->backend->finish(d->backend, d->setup);
    return QUARKD_OK;
}

quarkd_status multi_shift_create(gauge_field *u, const multi_shift_request *request, multi_shift **created,
                                 solve **first, quarkd_error *err)
{
    multi_shift *m = NEW(multi_shift);
    m->request = *request;
    m->gauge = u;
    m->lattice = operator_lattice(u, &request->common.system.action);
    const quarkd_status status = set_up(m, first, err);
    if (status)
        multi_shift_destroy(m);
    else
        *created = m;
    return status;
}

void multi_shift_destroy(multi_shift *m)
{
    pool *p = &m->gauge->device->memory;
    pool_give(p, &m->states);
    pool_give(p, &m->vectors);
    pool_give(p, &m->arrays);
    single_slot_destroy(&m->single);
    free(m);
}

void multi_shift_gather(multi_shift *m, const solve *first)
{
    enum { WIDE, X };
    device *d = m->gauge->device;
    solve_outcome(first, &m->first_result, NULL);
    m->single.slot.report.scale = solve_scale(first);
    m->single.slot.vector[WIDE] = m->vectors.data;
    for (int i = 1; i < m->distinct; i++) {
        m->single.slot.vector[X] = m->shifts[i].x;
        single_slot_write(&m->single);
        vector_widen(&m->single.context, accumulator_precision(m->precision), WIDE, X);
        vector_export(&m->single.context, array_of(m, i).data, WIDE, PLAIN_ARRAY, 1 / system_factor(&m->first.system));
    }
    d->backend->copy(d->backend, d->setup, m->shifts, m->states.data, sizeof m->shifts);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &m->vectors);
}

static int shared_iterations(const multi_shift *m, int which)
{
    return m->place[which] ? m->shifts[m->place[which]].last_iteration : m->first_result.iterations;
}

quarkd_status multi_shift_refine(multi_shift *m, int which, solve **created, quarkd_error *err)
{
    solve_request r = m->request.common;
    r.system = system_for(&m->request, which);
    r.solver = QUARKD_CG;
    r.history = false;
    if (m->request.tolerances[which])
        r.tolerance = m->request.tolerances[which];
    else if (m->place[which])
        r.tolerance = fmin(r.tolerance, fmax(1.1 * sqrt(m->shifts[m->place[which]].rr), least_carried));
    r.guess = array_of(m, m->place[which]);
    r.guess_is_of_normal = m->request.of_masses;
    r.solution = m->request.solutions[which];
    r.max_iterations -= shared_iterations(m, which);
    return solve_create(m->gauge, &r, created, err);
}

void multi_shift_complete(const multi_shift *m, int which, solve_result *r)
{
    const solve_result own = *r, *first = &m->first_result;
    r->stage_count = m->place[which] && first->stage_count ? 1 : first->stage_count;
    memcpy(r->stages, first->stages, sizeof r->stages);
    if (m->place[which])
        r->stages[0].iterations = shared_iterations(m, which);
    for (int i = 0; i < own.stage_count && r->stage_count < MAX_STAGES; i++)
        if (own.stages[i].iterations)
            r->stages[r->stage_count++] = own.stages[i];
    r->iterations += shared_iterations(m, which);
    r->widest = first->widest;
}
