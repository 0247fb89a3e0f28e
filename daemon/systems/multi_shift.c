#include "systems/multi_shift.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "systems/strategy.h"

#include <math.h>
#include <string.h>

/* Below this relative residual a further shift gains nothing, since no reliable update corrects it. */
static const double attainable[PRECISIONS] = {1e-15, 1e-7, 1e-4};

/* A shift without a tolerance of its own is never asked for a smaller residual than this. */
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

linear_system system_of_shift(const multi_shift_request *r, int which)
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
        each.system = system_of_shift(r, i);
        each.tolerance = r->tolerances[i] != 0 ? r->tolerances[i] : r->common.tolerance;
        TRY(solve_check(&each, err));
    }
    return QUARKD_OK;
}

static double shift_of(const multi_shift_request *r, int which)
{
    const linear_system s = system_of_shift(r, which);
    return slot_shift(&s);
}

int smallest_shift(const multi_shift_request *r)
{
    int smallest = 0;
    for (int i = 0; i < r->count; i++)
        smallest = shift_of(r, i) < shift_of(r, smallest) ? i : smallest;
    return smallest;
}

size_t multi_shift_bytes(const gauge_field *u, const multi_shift_request *r)
{
    const geometry g = operator_lattice(u, &r->common.system.action);
    solve_request one = r->common;
    one.system = system_of_shift(r, 0);
    one.solver = QUARKD_CG;
    int distinct = 0;
    for (int i = 0; i < r->count; i++) {
        int first = 0;
        while (shift_of(r, first) != shift_of(r, i))
            first++;
        distinct += first == i;
    }
    return solve_bytes(u, &one) + (size_t)distinct * array_bytes(&g, r->solutions);
}

/* Gives each value its place among the distinct shifts, and returns the one with the smallest. */
static int sort_shifts(multi_shift *m)
{
    const multi_shift_request *r = &m->request;
    const int smallest = smallest_shift(r);
    m->distinct = 1;
    for (int i = 0; i < r->count; i++) {
        const double delta = shift_of(r, i) - shift_of(r, smallest);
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
static void describe_first(multi_shift *m, int smallest, bool apart)
{
    solve_request *r = &m->first;
    *r = m->request.common;
    r->system = system_of_shift(&m->request, smallest);
    r->system.matrix = QUARKD_NORMAL;
    if (m->request.of_masses && r->source.place == ARRAY_POINT) {
        r->system.sites = r->system.reduce_to;
        r->system.schur = QUARKD_ASYMMETRIC;
    }
    r->solver = QUARKD_MULTI_SHIFT_CG;
    r->tolerance = m->request.tolerances[smallest] ? m->request.tolerances[smallest] : r->tolerance;
    r->tolerance = 0.9 * (r->tolerance ? r->tolerance : r->heavy_quark_tolerance);
    if (apart)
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

static quarkd_status set_up(multi_shift *m, bool apart, quarkd_error *err)
{
    device *d = m->gauge->device;
    describe_first(m, sort_shifts(m), apart);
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

    for (int i = 1; i < m->distinct; i++) {
        m->shifts[i].x = m->vectors.data + wide_bytes + (size_t)(i - 1) * each;
        m->shifts[i].p = (char *)m->shifts[i].x + x_bytes;
    }
    d->backend->fill(d->backend, d->setup, m->vectors.data, 0, m->vectors.bytes);
    d->backend->copy(d->backend, d->setup, m->states.data, m->shifts, sizeof m->shifts);
    d->backend->finish(d->backend, d->setup);
    return QUARKD_OK;
}

quarkd_status multi_shift_create(gauge_field *u, const multi_shift_request *request, bool apart, multi_shift **created,
                                 quarkd_error *err)
{
    multi_shift *m = NEW(multi_shift);
    m->request = *request;
    m->gauge = u;
    m->lattice = operator_lattice(u, &request->common.system.action);
    const quarkd_status status = set_up(m, apart, err);
    if (status)
        multi_shift_destroy(m);
    else
        *created = m;
    return status;
}

const solve_request *multi_shift_first(const multi_shift *m)
{
    return &m->first;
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

static void queue_gathering(void *context)
{
    enum { WIDE, X };
    multi_shift *m = context;
    backend *b = m->gauge->device->backend;
    single_slot s = m->single;
    s.slot.vector[WIDE] = m->vectors.data;
    for (int i = 1; i < m->distinct; i++) {
        s.slot.vector[X] = m->shifts[i].x;
        single_slot_write(&s);
        vector_widen(&s.context, accumulator_precision(m->precision), WIDE, X);
        vector_export(&s.context, array_of(m, i).data, WIDE, PLAIN_ARRAY, 1 / system_factor(&m->first.system));
    }
    b->copy(b, s.context.stream, m->shifts, m->states.data, sizeof m->shifts);
}

bool multi_shift_gather(multi_shift *m, const solve *first)
{
    device *d = m->gauge->device;
    solve_outcome(first, &m->first_result, NULL);
    if (!m->first_result.has_solution)
        return true;
    if (!device_prepare(d, PREPARE_COMPILE, queue_gathering, m))
        return false;
    m->single.slot.report.scale = solve_scale(first);
    queue_gathering(m);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &m->vectors);
    return true;
}

static int shared_iterations(const multi_shift *m, int which)
{
    return m->place[which] ? m->shifts[m->place[which]].last_iteration : m->first_result.iterations;
}

solve_request multi_shift_refinement(const multi_shift *m, int which)
{
    solve_request r = m->request.common;
    r.system = system_of_shift(&m->request, which);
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
    return r;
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
