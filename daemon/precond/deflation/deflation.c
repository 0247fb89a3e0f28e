#include "precond/deflation/deflation.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "precond/deflation/eigcg_window.h"
#include "precond/deflation/pass.h"
#include "solvers/vectors.h"

#include <math.h>

enum { MAX_PASSES = 8, MAX_EIGCG_ITERATIONS = 20000 };

/* The most that the residual falls between two deflations. */
static const double longest_fall = 1e-4;

/* BiCGStab takes about a third of CG's iterations, so a space must save more than that. */
static const double gain_over_bicgstab = 3;

typedef struct deflation {
    preconditioner base;
    deflation_records *records;
    solve_fields *fields;
    normal_operator normal;
    space *space;
    bool released; /* The solve does without a space from now on. */
    savings_entry savings;
    queued_solves queued_solves;

    enum {
        DEFLATION_IDLE,
        DEFLATION_DUE,
        DEFLATION_FINDING,
        DEFLATION_SENDING,
        DEFLATION_PASSING,
        DEFLATION_ADDING
    } state;
    event *queued;
    projection projection;
    bool expected; /* The space's passes wait for this solve. */
    int passes;
    double source_norm2, residual;
    double interim; /* The squared residual at which to stop again, or 0. */

    bool in_line; /* for eigCG */
    struct deflation *next_in_line;
    eigcg_window *window;
    enum { WINDOW_CONTINUES, WINDOW_IS_COMPLETE, WINDOW_IS_LAST } outcome; /* of the last stage */
} deflation;

static device *device_of(const deflation *d)
{
    return d->fields->gauge->device;
}

static void expect(deflation *d, bool expected)
{
    if (d->space)
        d->space->projection_queue.solves += expected - d->expected;
    d->expected = d->space && expected;
}

static void hold(deflation *d, space *s)
{
    expect(d, false);
    space_release(d->space);
    d->space = s;
    expect(d, !d->in_line);
}

static void close_window(deflation *d)
{
    if (d->window)
        task_destroy(window_task(d->window));
    d->window = NULL;
}

static void leave_line(deflation *d)
{
    close_window(d);
    if (!d->in_line)
        return;
    deflation **link = &d->records->eigcg_line;
    while (*link != d)
        link = &(*link)->next_in_line;
    *link = d->next_in_line;
    d->in_line = false;
}

static bool is_strong(const space *s, double shift)
{
    return s->pairs[s->count - 1].value + shift > gain_over_bicgstab * gain_over_bicgstab * (s->pairs[0].value + shift);
}

static bool is_worth_using(const space *s, const gauge_field *u, const normal_operator *n, const solve_request *r)
{
    return s && (first_approach(u->device, &n->op.lattice, &r->system, r->solver, r->sloppy).solver == QUARKD_CG ||
                 is_strong(s, n->shift));
}

static quarkd_solver choose_solver(preconditioner *p, solve_fields *fields)
{
    deflation *d = (deflation *)p;
    const solve_request *r = (d->fields = fields)->request;
    const bool grows = r->solver == QUARKD_EIGCG;
    if (!d->released)
        hold(d, space_find(fields->gauge, &d->normal, r->owner));
    if (grows && !d->released && count_passes(&r->system) == 1 &&
        space_can_grow(&d->normal, d->space, r->space_limit)) {
        deflation **end = &d->records->eigcg_line;
        while (*end)
            end = &(*end)->next_in_line;
        *end = d;
        d->in_line = true;
        hold(d, NULL);
    }
    if (grows)
        return d->in_line ? QUARKD_EIGCG : QUARKD_CG;
    if (!is_worth_using(d->space, fields->gauge, &d->normal, r))
        hold(d, NULL);
    return d->space ? QUARKD_CG : r->solver;
}

bool deflation_has_space(gauge_field *u, const solve_request *r)
{
    const normal_operator n = normal_operator_of(u, &r->system);
    space *s = space_find(u, &n, r->owner);
    const bool has = is_worth_using(s, u, &n, r);
    space_release(s);
    return has;
}

bool deflation_is_strong(gauge_field *u, const solve_request *r)
{
    const normal_operator n = normal_operator_of(u, &r->system);
    space *s = space_find(u, &n, r->owner);
    const bool strong = s && is_strong(s, n.shift);
    space_release(s);
    return strong;
}

static bool is_sole_holder(const preconditioner *p)
{
    const space *s = ((const deflation *)p)->space;
    return s && s->kept.entry->holders == 1;
}

static void release(preconditioner *p)
{
    deflation *d = (deflation *)p;
    d->released = true;
    leave_line(d);
    hold(d, NULL);
}

/* ---- Building a space ---- */

/* A build that fails leaves the solve to go on without a space. */
static bool build_or_wait(preconditioner *p, bool stop)
{
    deflation *d = (deflation *)p;
    savings_entry *e = &d->savings;
    gauge_field *u = d->fields->gauge;
    if (e->building) {
        if (task_advance(e->building, stop, &(quarkd_error){0}) != STEP_DONE)
            return false;
        savings_end_building(e, stop);
    } else if (!stop && (savings_must_wait(e, u) ||
                         savings_start_building(e, u, d->queued_solves.count(d->queued_solves.context)))) {
        return false;
    }
    savings_stop_waiting(e);
    return true;
}

static void count_savings(preconditioner *p, int iterations)
{
    deflation *d = (deflation *)p;
    savings_leave(&d->savings, d->fields ? d->fields->request : NULL, p->vectors ? -1 : iterations);
}

/* ---- Deflating ---- */

static launch_context context_of(const deflation *d)
{
    launch_context l = d->fields->single.context;
    l.parity = d->normal.op.parity;
    return l;
}

static int plain_precision(const deflation *d)
{
    return accumulator_precision(d->space->vectors.precision);
}

static void queue_residual(void *context)
{
    const deflation *d = context;
    solve_fields *f = d->fields;
    launch_context l = context_of(d);
    single_slot_write(&f->single);
    if (d->state != DEFLATION_SENDING) {
        l.sparse = true; /* as in a reliable update, whose kernels are there */
        krylov_iterated_residual(&l, &f->problem);
        single_slot_publish(&f->single);
        l.sparse = false;
    }
    if (f->lattice.padded != f->lattice.half)
        l.device->backend->fill(l.device->backend, l.stream, f->single.slot.vector[V_WORK2], 0,
                                16 * d->space->vectors.pieces);
    vector_narrow(&l, plain_precision(d), V_WORK2, iterated_residual_place(&f->problem.op));
}

static void queue_correction(void *context)
{
    const deflation *d = context;
    launch_context l = context_of(d);
    solution_flush(&l, plain_precision(d), V_Y, V_WORK2);
}

static void queue_both(void *context)
{
    queue_residual(context);
    queue_correction(context);
}

static bool await(deflation *d, sequence *work, int state)
{
    d->state = state;
    work(d);
    d->queued = device_mark(device_of(d), d->fields->single.context.stream);
    return false;
}

/* Asks for a deflation before the next stage, if there is a space. A report, if given, has the residual that the last
 * stage left. */
static void deflation_ask(deflation *d, double source_norm2, const slot_report *r)
{
    const bool suits = d->space && d->fields->pass + 1 == count_passes(&d->fields->request->system);
    d->state = suits && d->passes < MAX_PASSES ? DEFLATION_DUE : DEFLATION_IDLE;
    d->source_norm2 = source_norm2;
    d->residual = r ? r->residual : 0;
    d->interim = 0;
}

/* Chooses the residual at which to stop and deflate again, so that it falls by the same factor between all stops.
 * It returns false if the residual has reached the tolerance already. */
static bool plan_next_stop(deflation *d)
{
    const solve_request *r = d->fields->request;
    const double tolerance = fmax(r->tolerance ? r->tolerance : r->heavy_quark_tolerance, 1e-15);
    const double way = tolerance * sqrt(d->source_norm2 / d->residual), falls = ceil(log(way) / log(longest_fall));
    d->interim = falls > 1 && falls < MAX_PASSES ? d->residual * pow(way, 2 / falls) : 0;
    return way < 1 && way > 0;
}

static bool finish(deflation *d)
{
    d->state = DEFLATION_IDLE;
    expect(d, d->interim != 0);
    return true;
}

static bool deflation_step(deflation *d, bool stop)
{
    switch (d->state) {
    case DEFLATION_IDLE:
        return true;
    case DEFLATION_DUE:
        if (stop)
            return finish(d);
        if (!d->passes && !device_prepare(device_of(d), PREPARE_COMPILE, queue_both, d))
            return false;
        expect(d, true);
        return await(d, queue_residual, d->residual != 0 ? DEFLATION_SENDING : DEFLATION_FINDING);
    case DEFLATION_PASSING:
        if (!pass_step(d->space, &d->normal.op.lattice, &d->projection, stop))
            return false;
        if (d->projection.state != PROJECTION_DONE) {
            d->interim = 0;
            return finish(d);
        }
        d->passes++;
        d->base.vectors = d->space->count;
        device_of(d)->counters.deflations++;
        expect(d, d->interim != 0);
        return await(d, queue_correction, DEFLATION_ADDING);
    default:
        if (!device_reached(device_of(d), d->queued))
            return false;
        if (d->state == DEFLATION_FINDING)
            d->residual = d->fields->single.report->sum[MAX_SUMS - 2];
        if (d->state == DEFLATION_ADDING || !plan_next_stop(d))
            return finish(d);
        d->projection = (projection){.vector = d->fields->single.slot.vector[V_WORK2], d->normal.shift};
        pass_join(d->space, &d->projection);
        d->state = DEFLATION_PASSING;
        return false;
    }
}

/* ---- eigCG ---- */

static bool has_turn(const deflation *d)
{
    const deflation *first = d->records->eigcg_line;
    while (first->fields->request->owner != d->fields->request->owner || first->fields->gauge != d->fields->gauge ||
           first->normal.key.low != d->normal.key.low)
        first = first->next_in_line;
    return first == d;
}

/* Waits for eigCG's turn, or works on its window. Afterwards there is a window only if eigCG is to go on. */
static bool step_window(preconditioner *p, bool stop)
{
    deflation *d = (deflation *)p;
    const solve_request *r = d->in_line ? d->fields->request : NULL;
    if (!r)
        return true;
    if (!d->window && !stop) {
        gauge_field *u = d->fields->gauge;
        if (!has_turn(d))
            return false;
        hold(d, space_find(u, &d->normal, r->owner));
        if (space_can_grow(&d->normal, d->space, r->space_limit))
            d->window = window_create(u, &d->normal, d->space, r->owner);
        /* A window that had too few iterations has left no space, and the next stop must still lie beyond the last. */
        const double reached = d->outcome == WINDOW_IS_COMPLETE ? d->residual : d->source_norm2;
        deflation_ask(d, d->source_norm2, NULL);
        d->outcome = WINDOW_CONTINUES;
        if (!d->space && (d->residual = reached))
            plan_next_stop(d);
    }
    task *t = d->window ? window_task(d->window) : NULL;
    quarkd_error failure = {QUARKD_OK};
    if (t && !t->done && (t->running || !stop) && (!task_step(t, &failure) || !t->done))
        return false;
    if (!t || stop || failure.status || d->outcome == WINDOW_IS_LAST)
        leave_line(d);
    else if (d->outcome == WINDOW_IS_COMPLETE)
        close_window(d);
    return true;
}

static bool is_working(const preconditioner *p)
{
    const deflation *d = (const deflation *)p;
    return d->savings.building || d->state > DEFLATION_DUE || (d->window && !window_task(d->window)->done);
}

/* ---- Stages ---- */

static void begin(preconditioner *p, double source_norm2)
{
    deflation_ask((deflation *)p, source_norm2, NULL);
}

static bool before_stage(preconditioner *p, quarkd_solver *solver, bool stop)
{
    deflation *d = (deflation *)p;
    if (!step_window(p, stop))
        return false;
    if (*solver != QUARKD_EIGCG || d->window || stop)
        return deflation_step(d, stop);
    *solver = QUARKD_CG;
    return false;
}

static void enter(const preconditioner *p, slot *s)
{
    const deflation *d = (const deflation *)p;
    if (d->window)
        window_enter(d->window, s);
    if (d->interim != 0) {
        s->krylov.target = d->interim;
        s->krylov.heavy_target = -1;
    }
}

static bool end_stage(preconditioner *p, slot_report *r, int done, int left)
{
    deflation *d = (deflation *)p;
    if (d->interim != 0 && r->end == END_CONVERGED && !left)
        r->end = END_LIMIT;
    const bool halfway = d->interim != 0 && r->end == END_CONVERGED;
    const bool goes_on = left > 0 && (halfway || (d->window && r->end == END_LIMIT));
    if (d->window) {
        d->residual = r->residual;
        /* A restart has broken the recurrence. */
        d->outcome = !goes_on || r->restarts || done > MAX_EIGCG_ITERATIONS ? WINDOW_IS_LAST
                     : halfway                                              ? WINDOW_IS_COMPLETE
                                                                            : WINDOW_CONTINUES;
        window_add_iterations(d->window, r->restarts ? 0 : r->iterations, d->outcome != WINDOW_CONTINUES);
    } else if (goes_on) {
        deflation_ask(d, d->source_norm2, r);
    }
    return goes_on;
}

preconditioner *deflation_create(deflation_records *records, gauge_field *u, const solve_request *r,
                                 const queued_solves *queued)
{
#define DEFLATES                                                                                         \
    choose_solver, .begin = begin, before_stage, enter, .end_stage = end_stage, step_window, is_working, \
                   is_sole_holder, release
    static const preconditioner_type using = {DEFLATES}, building = {DEFLATES, count_savings, .set_up = build_or_wait};
    deflation *d = NEW(deflation);
    *d = (deflation){{queued ? &building : &using}, records, .normal = normal_operator_of(u, &r->system)};
    if (queued) {
        d->queued_solves = *queued;
        savings_enter(&records->savings, u, r, &d->savings);
    }
    return &d->base;
}
