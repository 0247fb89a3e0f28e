#include "solvers/deflation.h"

#include "lattice/algebra.h"
#include "solvers/vectors.h"

#include <math.h>

enum { MAX_PASSES = 8, MAX_EIGCG_ITERATIONS = 20000 };

/* The most that the residual falls between two deflations. */
static const double longest_fall = 1e-4;

/* BiCGStab takes about a third of CG's iterations, so a space must save more than that. */
static const double gain_over_bicgstab = 3;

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
    deflation **link = &d->fields->gauge->line;
    while (*link != d)
        link = &(*link)->next_in_line;
    *link = d->next_in_line;
    d->in_line = false;
}

static bool is_strong(const space *s, double shift)
{
    return s->pairs[s->count - 1].value + shift > gain_over_bicgstab * gain_over_bicgstab * (s->pairs[0].value + shift);
}

quarkd_solver deflation_open(deflation *d, gauge_field *u, const solve_request *r, solve_fields *fields)
{
    const bool grows = r->solver == QUARKD_EIGCG, by_cg = r->solver == QUARKD_SOLVER_AUTO || r->solver == QUARKD_CG;
    if (!grows && (!by_cg || r->deflation <= QUARKD_DEFLATION_OFF))
        return r->solver;
    d->fields = fields;
    fields->gauge = u;
    d->normal = normal_operator_of(u, &r->system);
    hold(d, space_find(u, &d->normal.key, r->owner));
    if (grows && !d->in_line && count_passes(&r->system) == 1 && space_can_grow(&d->normal, d->space, r->space_limit)) {
        deflation **end = &u->line;
        while (*end)
            end = &(*end)->next_in_line;
        *end = d;
        d->next_in_line = NULL;
        d->in_line = true;
        hold(d, NULL);
    }
    if (grows)
        return d->in_line ? QUARKD_EIGCG : QUARKD_CG;
    const approach usual = first_approach(u->device, &d->normal.lattice, &r->system, r->solver, r->sloppy);
    if (d->space && usual.solver != QUARKD_CG && !is_strong(d->space, d->normal.shift))
        hold(d, NULL);
    return d->space ? QUARKD_CG : r->solver;
}

bool deflation_is_strong(gauge_field *u, const solve_request *r)
{
    const normal_operator n = normal_operator_of(u, &r->system);
    space *s = r->deflation > QUARKD_DEFLATION_OFF ? space_find(u, &n.key, r->owner) : NULL;
    const bool strong = s && is_strong(s, n.shift);
    space_release(s);
    return strong;
}

bool deflation_is_sole_holder(const deflation *d)
{
    return d->space && d->space->entry->holders == 1;
}

void deflation_close(deflation *d)
{
    leave_line(d);
    hold(d, NULL);
}

/* ---- Deflating ---- */

static launch_context context_of(const deflation *d)
{
    launch_context l = d->fields->single.context;
    l.parity = d->normal.parity;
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
        krylov_residual(&l, &f->problem);
        single_slot_publish(&f->single);
        l.sparse = false;
    }
    if (f->lattice.padded != f->lattice.half)
        l.device->backend->fill(l.device->backend, l.stream, f->single.slot.vector[V_WORK2], 0,
                                16 * d->space->vectors.pieces);
    vector_narrow(&l, plain_precision(d), V_WORK2, residual_place(&f->problem));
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
    backend *b = device_of(d)->backend;
    d->state = state;
    work(d);
    d->queued = b->mark(b, d->fields->single.context.stream);
    return false;
}

void deflation_ask(deflation *d, double source_norm2, const slot_report *r)
{
    const bool suits = d->space && d->fields->pass + 1 == count_passes(&d->fields->request->system);
    d->state = suits && d->passes < MAX_PASSES ? DEFLATION_DUE : DEFLATION_IDLE;
    d->source_norm2 = source_norm2;
    d->residual = r ? r->residual : 0;
    d->interim = 0;
}

/* The way that is left is cut into equal falls. Returns false if there is none. */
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

bool deflation_step(deflation *d, bool stop)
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
        if (!pass_step(d->space, &d->normal.lattice, &d->projection, stop))
            return false;
        if (d->projection.state != PROJECTION_DONE) {
            d->interim = 0;
            return finish(d);
        }
        d->passes++;
        d->vectors = d->space->count;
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
    const deflation *first = d->fields->gauge->line;
    while (first->fields->request->owner != d->fields->request->owner ||
           !same_operator(&first->normal.key, &d->normal.key))
        first = first->next_in_line;
    return first == d;
}

bool deflation_step_window(deflation *d, bool stop)
{
    const solve_request *r = d->in_line ? d->fields->request : NULL;
    if (!r)
        return true;
    if (!d->window && !stop) {
        gauge_field *u = d->fields->gauge;
        if (!has_turn(d))
            return false;
        hold(d, space_find(u, &d->normal.key, r->owner));
        if (space_can_grow(&d->normal, d->space, r->space_limit))
            d->window = window_create(u, &d->normal, d->space, r->owner);
        /* A harvest that was too short has left no space, and the next stop must still lie beyond the last. */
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

bool deflation_is_working(const deflation *d)
{
    return d->state > DEFLATION_DUE || (d->window && !window_task(d->window)->done);
}

/* ---- Stages ---- */

void deflation_enter(const deflation *d, slot *s)
{
    if (d->window)
        window_enter(d->window, s);
    if (d->interim != 0) {
        s->krylov.target = d->interim;
        s->krylov.heavy_target = -1;
    }
}

bool deflation_end_stage(deflation *d, slot_report *r, int done, int left)
{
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
