#include "systems/solve.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "solvers/vectors.h"
#include "systems/transit.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* The Krylov problem's residual equals the system's only up to rounding. If that makes the solve miss, it runs again to
 * a smaller residual, up to so many times. */
enum { MAX_ATTEMPTS = 3 };

/* Rounds for the slice rule that may gain nothing before it is given up. */
enum { MAX_IDLE_ROUNDS = 3 };

typedef enum {
    SETTING_UP,
    FINDING_MEMORY,
    COMPILING,
    LOADING,
    COMPILING_PASS,
    REDUCING,
    PREPARING,
    ITERATING,
    CONCLUDING,
    RESTAGING,
    DELIVERING,
    DONE
} solve_state;

struct solve {
    solve_request request;
    solve_fields fields;
    solve_state state;
    event *queued; /* the end of the work of this state */
    transit transit;
    approach approach, next_approach;
    member member;
    preconditioner *preconditioner;
    bool paused; /* The last stage has stopped early, for the preconditioner's sake. */
    double source_norm2;
    memory history;
    int attempts;

    /* The rounds that the slice rule adds, once the other rules hold. */
    struct {
        double target;  /* on the squared residual of the Krylov problem; 0 outside a round */
        bool resumes;   /* the next stage goes on in the last one's Krylov space */
        bool corrected; /* the right-hand side in the slot is a correction's */
        double gain, least_left;
        int idle;
    } round;
    solve_result result;
    quarkd_error error, shortage;
};

static approach first_approach_by(const gauge_field *u, const solve_request *request, quarkd_solver solver)
{
    const geometry lattice = operator_lattice(u, &request->system.action);
    approach a = first_approach(u->device, &lattice, &request->system, solver, request->sloppy);
    a.length = request->length;
    return a;
}

size_t solve_bytes(const gauge_field *u, const solve_request *request)
{
    return solve_fields_bytes(u, request, first_approach_by(u, request, request->solver));
}

static approach choose_approach(solve *s)
{
    approach a = first_approach_by(s->fields.gauge, &s->request,
                                   ASK(s->preconditioner, choose_solver, s->request.solver, &s->fields));
    a.preconditioner = s->preconditioner->inverse;
    return a;
}

static quarkd_status try_memory(solve *s, quarkd_error *err)
{
    gauge_field *u = s->fields.gauge;
    s->approach = choose_approach(s);
    quarkd_status status = solve_fields_create(&s->fields, u, &s->request, err);
    if (!status)
        status = solve_fields_stage(&s->fields, 0, s->approach, err);
    if (!status && s->request.history &&
        !(status = pool_take(&u->device->pinned, sizeof(double[MAX_VALUES]), "a residual history", &s->history, err)))
        memset(s->history.data, 0xff, s->history.bytes); /* NaNs */
    if (status) {
        solve_fields_destroy(&s->fields);
        s->fields = (solve_fields){.gauge = u, .request = &s->request};
    }
    return status;
}

/* Kept state is released only for a solve that could not run otherwise, because it is worth more than one more solve in
 * a batch. */
static quarkd_status take_memory(solve *s, quarkd_error *err)
{
    const quarkd_status status = try_memory(s, err);
    if (status != QUARKD_NO_MEMORY || !ASK(s->preconditioner, is_sole_holder, false))
        return status;
    ASK(s->preconditioner, release, (void)0);
    return try_memory(s, err);
}

quarkd_status solve_create(gauge_field *u, const solve_request *request, preconditioner *given, solve **created,
                           quarkd_error *err)
{
    solve *s = NEW(solve);
    s->request = *request;
    s->preconditioner = given;
    s->fields = (solve_fields){.gauge = u, .request = &s->request};
    const quarkd_status status = given->needs_room ? QUARKD_OK : take_memory(s, err);
    if (status)
        solve_destroy(s);
    else
        *created = s;
    return status;
}

bool solve_is_outside(const solve *s)
{
    return ASK(s->preconditioner, is_working, false);
}

bool solve_is_arriving(const solve *s)
{
    return s->state <= LOADING && s->fields.vectors.data && !solve_is_outside(s);
}

work_phase solve_phase(const solve *s)
{
    return s->state <= COMPILING || s->state == RESTAGING  ? PHASE_SETUP
           : s->state == LOADING || s->state >= DELIVERING ? PHASE_TRANSFER
                                                           : PHASE_SOLVE;
}

void solve_destroy(solve *s)
{
    transit_abandon(&s->transit);
    ASK(s->preconditioner, release, (void)0);
    ASK(s->preconditioner, end, (void)0, s->state != DONE || s->error.status ? -1 : s->result.iterations);
    free(s->preconditioner);
    pool_give(&s->fields.gauge->device->pinned, &s->history);
    solve_fields_destroy(&s->fields);
    free(s);
}

static device *device_of(const solve *s)
{
    return s->fields.gauge->device;
}

/* Moves to a state that waits for what has been queued. */
static solve_progress await(solve *s, solve_state state)
{
    s->queued = device_mark(device_of(s), s->fields.single.context.stream);
    s->state = state;
    return SOLVE_MOVED;
}

static solve_progress travel(solve *s, transit_direction direction)
{
    transit_begin(&s->transit, &s->fields, direction, &s->queued);
    s->state = direction == TRANSIT_IN ? LOADING : DELIVERING;
    return s->transit.fields ? SOLVE_WAITS : SOLVE_MOVED;
}

static solve_progress finish(solve *s)
{
    s->state = DONE;
    return SOLVE_DONE;
}

static double count_solved_sites(const solve *s, int parity)
{
    return (double)count_sites(s->fields.lattice.global) * s->fields.lattice.slices / (parity == BOTH_PARITIES ? 1 : 2);
}

/* ---- Loading the source ---- */

static void queue_everything(void *fields)
{
    solve_fields *f = fields;
    queue_transit_kernels(f);
    vector_clear(&f->single.context, V_SOLUTION);
    if (f->slices.rows)
        queue_correction_kernels(f);
    batch_queue_every_kernel(&(batch_sample){f->gauge->device, &f->problem, &f->single.slot});
}

/* All of a pass's kernels compile side by side. Most solves are like an earlier one, and need not be recorded. */
static bool kernels_are_compiled(solve *s)
{
    const solve_request *r = &s->request;
    const int form[] = {r->system.matrix,      r->system.sites,       r->system.schur,   r->source.place,
                        r->guess.place,        r->solution.place,     r->midpoint.place, r->on_walls,
                        r->guess_is_of_normal, s->fields.slices.rows, s->fields.pass};
    const uint64_t key =
        XXH3_64bits_withSeed(form, sizeof form, XXH3_64bits(&s->fields.problem, sizeof s->fields.problem));
    return device_compile_once(device_of(s), PREPARE_COMPILE, key, queue_everything, &s->fields);
}

static solve_progress load(solve *s)
{
    if (s->preconditioner->failure.status && !s->request.fallback)
        solve_fail(s, &s->preconditioner->failure);
    if (s->error.status)
        return finish(s);
    if (!kernels_are_compiled(s))
        return device_take_compile_failure(device_of(s), &s->error) ? finish(s) : SOLVE_WAITS;
    return travel(s, TRANSIT_IN);
}

static solve_progress find_memory(solve *s)
{
    s->state = FINDING_MEMORY;
    const quarkd_status status = s->error.status ? QUARKD_OK : take_memory(s, &s->shortage);
    if (status == QUARKD_NO_MEMORY)
        return SOLVE_NEEDS_MEMORY;
    if (status)
        solve_fail(s, &s->shortage);
    s->state = COMPILING;
    return load(s);
}

static solve_progress set_up_preconditioner(solve *s)
{
    if (!ASK(s->preconditioner, set_up, true, s->error.status))
        return SOLVE_WAITS;
    if (!s->fields.vectors.data)
        return find_memory(s);
    const approach a = s->preconditioner->type->set_up ? choose_approach(s) : s->approach;
    if (a.solver == s->approach.solver || solve_fields_stage(&s->fields, 0, a, NULL) == QUARKD_OK)
        s->approach = a;
    else
        ASK(s->preconditioner, release, (void)0);
    s->state = COMPILING;
    return load(s);
}

static quarkd_status check_inputs(const slot_report *r, quarkd_error *err)
{
    TRY(check_magnitude(r->sum[SUM_MAGNITUDE], "source", err));
    if (!isfinite(r->sum[SUM_GUESS]))
        return fail(err, QUARKD_NOT_FINITE,
                    "the guess holds a NaN or an infinity, or is vastly larger than the source");
    return QUARKD_OK;
}

/* ---- Stages ---- */

static solve_progress deliver(solve *s)
{
    return travel(s, TRANSIT_OUT);
}

static double square(double x)
{
    return x * x;
}

static solve_progress join(solve *s)
{
    if (s->error.status)
        return deliver(s);
    const solve_request *r = &s->request;
    const solve_fields *f = &s->fields;
    double margin = 0.99 * pow(0.5, s->attempts);
    /* The residual of two passes is r_0 + M^+ r_1. */
    if (count_passes(&r->system) == 2)
        margin /= f->pass == 0 ? 2 : 2 * factor_norm(&r->system);
    double delta = r->delta ? r->delta : default_delta(s->approach);
    /* The heavy-quark rule is tested at updates alone. */
    if (r->heavy_quark_tolerance && !r->delta)
        delta = fmax(delta, 0.01);

    slot *joining = &s->member.slot;
    *joining = f->single.slot;
    joining->gates = GATE_UPDATE;
    joining->report.residual = s->member.report.residual;
    joining->shifts = r->shifts;
    joining->shift_count = r->shift_count;
    if (s->history.data && s->result.iterations < MAX_VALUES && !f->correction_scale) {
        joining->history = (double *)s->history.data + s->result.iterations;
        joining->history_room = MAX_VALUES - s->result.iterations;
    }
    joining->krylov = (krylov){
        .target = r->tolerance               ? square(margin * r->tolerance) * s->source_norm2
                  : r->heavy_quark_tolerance ? -1
                                             : 0,
        .heavy_target = r->heavy_quark_tolerance
                            ? square(margin * r->heavy_quark_tolerance / system_factor(&r->system)) *
                                  count_solved_sites(s, f->problem.op.parity)
                            : -1,
        .source_rr = s->source_norm2,
        .delta = square(delta),
        .best_true_rr = INFINITY,
        .best_heavy = INFINITY,
        .limit = r->max_iterations - s->result.iterations,
        .patience = method_of(s->approach.solver)->patience,
        .restart = !s->round.resumes,
        .discard = true,
    };
    if (s->round.target) {
        joining->krylov.target = s->round.target;
        joining->krylov.heavy_target = -1;
    }
    s->round.resumes = false;
    ASK(s->preconditioner, enter, (void)0, joining);
    s->member.ended = false;
    s->state = ITERATING;
    return SOLVE_WANTS_BATCH;
}

static solve_progress prepare(solve *s)
{
    s->state = PREPARING;
    quarkd_solver solver = s->approach.solver;
    const bool ready = ASK(s->preconditioner, before_stage, true, &solver, s->error.status);
    const approximate_inverse *inverse = &s->preconditioner->inverse;
    if (solver == s->approach.solver && memcmp(inverse, &s->approach.preconditioner, sizeof *inverse) == 0)
        return ready ? join(s) : SOLVE_WAITS;
    s->next_approach =
        solver == s->approach.solver ? s->approach : first_approach_by(s->fields.gauge, &s->request, solver);
    s->next_approach.preconditioner = *inverse;
    s->state = RESTAGING;
    return SOLVE_MOVED;
}

static solve_progress start_afresh(solve *s)
{
    ASK(s->preconditioner, begin, (void)0, s->source_norm2);
    return prepare(s);
}

static solve_progress begin(solve *s)
{
    single_slot *own = &s->fields.single;
    if (check_inputs(own->report, &s->error))
        return finish(s);
    own->slot.report.scale = own->report->scale;
    s->source_norm2 = s->member.report.residual = own->report->sum[SUM_SOURCE];
    if (s->source_norm2 > 0)
        return start_afresh(s);
    single_slot_write(own);
    vector_clear(&own->context, V_SOLUTION);
    queue_deliver(&s->fields);
    return await(s, DELIVERING);
}

static void record_stage(solve *s)
{
    solve_result *result = &s->result;
    const solve_stage stage = {s->approach.solver, precision_to_code(s->approach.precision),
                               kind_of(&s->fields)->link_reals[SLOPPY], 0, 0};
    solve_stage *last = result->stage_count ? &result->stages[result->stage_count - 1] : NULL;
    if (!last || last->solver != stage.solver || last->precision != stage.precision) {
        last = last && !last->iterations && !last->updates ? last : &result->stages[result->stage_count++];
        *last = stage;
    }
    last->iterations += s->member.report.iterations;
    last->updates += s->member.report.updates;
    result->iterations += s->member.report.iterations;
    result->widest = s->member.widest;
    s->round.gain = fmax(s->round.gain, s->member.report.gain);
}

/* A later pass may have other kernels than the first. */
static solve_progress reduce(solve *s)
{
    s->state = COMPILING_PASS;
    if (!kernels_are_compiled(s))
        return device_take_compile_failure(device_of(s), &s->error) ? finish(s) : SOLVE_WAITS;
    queue_reduce(&s->fields);
    return await(s, REDUCING);
}

static solve_progress start_pass(solve *s, int pass)
{
    take_transfer_stream(&s->fields, TRANSIT_IN);
    queue_reconstruct(&s->fields);
    if (solve_fields_stage(&s->fields, pass, s->approach, &s->error)) {
        queue_deliver(&s->fields);
        return await(s, DELIVERING);
    }
    return reduce(s);
}

/* Makes the next approach one that takes less memory, if there is such a one. */
static bool economise(solve *s)
{
    approach *next = &s->next_approach;
    if (next->solver != QUARKD_MULTIGRID || s->approach.solver != QUARKD_MULTIGRID)
        return false;
    if (!next->length && next->preconditioner.is_hard) {
        next->length = method_of(next->solver)->default_length;
        return true;
    }
    if (!ASK(s->preconditioner, is_sole_holder, false))
        return false;
    ASK(s->preconditioner, release, (void)0);
    *next = (approach){QUARKD_CG, s->approach.precision};
    return true;
}

static solve_progress restage(solve *s)
{
    s->state = RESTAGING;
    s->round.resumes = false;
    if (s->error.status)
        return deliver(s);
    const quarkd_status status = solve_fields_stage(&s->fields, s->fields.pass, s->next_approach, &s->shortage);
    const bool is_optional = s->next_approach.preconditioner.apply && !s->approach.preconditioner.apply;
    if (status && is_optional)
        ASK(s->preconditioner, release, (void)0);
    else if (status == QUARKD_NO_MEMORY)
        return economise(s) ? SOLVE_MOVED : SOLVE_NEEDS_MEMORY;
    else if (status)
        s->error = s->shortage;
    else
        s->approach = s->next_approach;
    return start_afresh(s);
}

static solve_progress conclude(solve *s)
{
    const krylov_end end = s->member.report.end;
    if (!ASK(s->preconditioner, after_stage, true, s->error.status))
        return SOLVE_WAITS;
    if (s->paused && !s->error.status)
        return prepare(s);
    if (s->error.status || end == END_LIMIT)
        return deliver(s);
    s->next_approach = s->approach;
    if (end != END_CONVERGED && s->request.fallback && next_approach(&s->next_approach, end))
        return restage(s);
    return s->fields.pass + 1 < count_passes(&s->request.system) ? start_pass(s, s->fields.pass + 1) : deliver(s);
}

static solve_progress watch(solve *s)
{
    const member *m = &s->member;
    return !m->stopping && ASK(s->preconditioner, watch, false, &m->report, &m->slot) ? SOLVE_WANTS_PAUSE : SOLVE_WAITS;
}

static solve_progress end_stage(solve *s)
{
    record_stage(s);
    s->paused = !s->error.status && ASK(s->preconditioner, end_stage, false, &s->member.report, s->result.iterations,
                                        s->request.max_iterations - s->result.iterations);
    s->result.deflated = s->preconditioner->vectors;
    s->state = CONCLUDING;
    return conclude(s);
}

/* ---- The verdict ---- */

static void explain_miss(solve *s)
{
    const solve_request *r = &s->request;
    const solve_result *result = &s->result;
    const bool plain = r->tolerance && !(result->residual <= r->tolerance);
    const bool heavy = r->heavy_quark_tolerance && !(result->heavy_quark_residual <= r->heavy_quark_tolerance);
    char miss[160];
    if (!plain && !heavy)
        snprintf(miss, sizeof miss,
                 "after %d iterations, while time slice %d may still err by %.3g of its size, where %.3g is allowed",
                 result->iterations, s->fields.verdict.worst, result->slice_error, slice_tolerance(r));
    else
        snprintf(miss, sizeof miss, "after %d iterations, at a %sresidual of %.3g with a tolerance of %.3g",
                 result->iterations, plain ? "" : "heavy-quark ",
                 plain ? result->residual : result->heavy_quark_residual,
                 plain ? r->tolerance : r->heavy_quark_tolerance);
    const char *solver = method_of(s->approach.solver)->name, *precision = precision_names[s->approach.precision];
    const char *cure = r->fallback ? "the matrix may be singular" : "allow the fallback, or choose another solver";
    const krylov_end end = s->member.report.end;
    if (end == END_LIMIT)
        describe_error(&s->error, QUARKD_ITERATION_LIMIT, "the iteration limit was reached %s", miss);
    else if (end == END_BREAKDOWN)
        describe_error(&s->error, QUARKD_BREAKDOWN, "%s in %s precision broke down %s; %s", solver, precision, miss,
                       cure);
    else if (end == END_PLATEAU)
        describe_error(&s->error, QUARKD_STALLED, "%s in %s precision stalled %s; %s", solver, precision, miss, cure);
    else
        describe_error(&s->error, QUARKD_STALLED,
                       "%s in %s precision stalled %s; rounding allows no less, or the matrix is singular", solver,
                       precision, miss);
}

static bool slices_are_right(solve *s)
{
    solve_fields *f = &s->fields;
    if (!f->slices.rows)
        return true;
    const int length = f->lattice.global[3];
    double *norms = slice_sums_collect(&f->slices, &f->single.context);
    f->verdict = judge_slices(&s->request, length, norms, norms + length, s->round.gain);
    free(norms);
    s->result.slice_error = f->verdict.error;
    if (f->verdict.underflows && !s->error.status)
        describe_error(&s->error, QUARKD_STALLED,
                       "the propagator falls by more than 130 orders of magnitude, which double precision cannot "
                       "square; use a lighter quark or a shorter lattice");
    return f->verdict.error <= slice_tolerance(&s->request) && !f->verdict.underflows;
}

/* Starts another round for the slice rule. A preconditioner that works between the stages is of no use for the few
 * iterations that a light quark has left. */
static solve_progress start_round(solve *s)
{
    solve_fields *f = &s->fields;
    const slice_verdict *v = &f->verdict;
    const bool progress = !s->round.target || v->left_norm2 < 0.5 * s->round.least_left;
    s->round.least_left = progress ? v->left_norm2 : s->round.least_left;
    if (s->result.iterations >= s->request.max_iterations)
        s->member.report.end = END_LIMIT;
    if (s->member.report.end == END_LIMIT || (!progress && ++s->round.idle > MAX_IDLE_ROUNDS)) {
        explain_miss(s);
        return finish(s);
    }

    if (!f->problem.preconditioner.apply)
        ASK(s->preconditioner, release, (void)0);
    s->round.resumes = v->may_resume && !s->round.corrected && s->member.report.end == END_CONVERGED;
    if (s->round.resumes) {
        s->round.target = square(v->fall) * s->member.report.residual;
        return start_afresh(s);
    }
    take_transfer_stream(&s->fields, TRANSIT_IN);
    s->round.corrected = true;
    s->round.target = square(v->fall) * begin_correction(f);
    return await(s, REDUCING);
}

static solve_progress judge(solve *s)
{
    const solve_request *r = &s->request;
    const double *sums = s->fields.single.report->sum;
    solve_result *result = &s->result;
    result->has_solution = true;
    result->link_reals = kind_of(&s->fields)->link_reals[PRECISE];
    if (s->source_norm2 > 0) {
        result->residual = sqrt(sums[SUM_RESIDUAL] / s->source_norm2);
        result->heavy_quark_residual =
            fabs(system_factor(&r->system)) * sqrt(sums[SUM_HEAVY] / count_solved_sites(s, system_parity(&r->system)));
    }
    const bool converged = (r->tolerance || r->heavy_quark_tolerance) &&
                           (!r->tolerance || result->residual <= r->tolerance) &&
                           (!r->heavy_quark_tolerance || result->heavy_quark_residual <= r->heavy_quark_tolerance);
    /* Without a tolerance, a truncated solve may reach the floor of rounding before its limit. */
    const bool cut_short =
        r->truncated && !s->error.status && isfinite(result->residual) &&
        (s->member.report.end == END_LIMIT || (!r->tolerance && !r->heavy_quark_tolerance && result->residual < 1e-12));
    if ((converged && slices_are_right(s)) || cut_short) {
        s->error.status = QUARKD_OK;
        return finish(s);
    }
    if (converged && !s->error.status)
        return start_round(s);
    s->round.target = 0;
    if (!s->error.status && s->member.report.end == END_CONVERGED && ++s->attempts < MAX_ATTEMPTS) {
        s->approach.solver = s->approach.solver == QUARKD_MULTI_SHIFT_CG ? QUARKD_CG : s->approach.solver;
        return start_pass(s, 0);
    }
    if (!s->error.status)
        explain_miss(s);
    return finish(s);
}

solve_progress solve_step(solve *s)
{
    switch (s->state) {
    case SETTING_UP:
        return set_up_preconditioner(s);
    case FINDING_MEMORY:
        return find_memory(s);
    case COMPILING:
        return load(s);
    case COMPILING_PASS:
        return reduce(s);
    case ITERATING:
        return s->member.ended ? end_stage(s) : watch(s);
    case PREPARING:
        return prepare(s);
    case CONCLUDING:
        return conclude(s);
    case RESTAGING:
        return restage(s);
    case DONE:
        return SOLVE_DONE;
    default:
        if (s->transit.fields) {
            transit_depart(&s->transit);
            return SOLVE_MOVED;
        }
        if (!device_reached(device_of(s), s->queued))
            return SOLVE_WAITS;
        if (device_health(device_of(s), &s->error))
            return finish(s);
        return s->state == LOADING ? begin(s) : s->state == REDUCING ? start_afresh(s) : judge(s);
    }
}

const krylov_problem *solve_problem(const solve *s)
{
    return &s->fields.problem;
}

const derived_holds *solve_holds(const solve *s)
{
    return &s->fields.holds;
}

member *solve_member(solve *s)
{
    return &s->member;
}

const quarkd_error *solve_shortage(const solve *s)
{
    return &s->shortage;
}

void solve_fail(solve *s, const quarkd_error *cause)
{
    if (!s->error.status)
        s->error = *cause;
}

double solve_scale(const solve *s)
{
    return s->fields.single.slot.report.scale;
}

void solve_peek(const solve *s, int *iterations, double *residual)
{
    *iterations = s->result.iterations + (s->state == ITERATING ? s->member.report.iterations : 0);
    *residual = s->round.corrected    ? s->result.residual
                : s->source_norm2 > 0 ? sqrt(s->member.report.residual / s->source_norm2)
                                      : 1;
}

/* A method that tests only after several iterations leaves gaps, in which the last value stands. */
double *solve_history(const solve *s, size_t *count)
{
    const double *squares = (const double *)s->history.data;
    *count = !squares ? 0 : s->result.iterations < MAX_VALUES ? (size_t)s->result.iterations : MAX_VALUES;
    double *history = *count ? NEW_ARRAY(double, *count) : NULL;
    for (size_t i = 0; i < *count; i++)
        history[i] = !isnan(squares[i]) ? sqrt(squares[i] / s->source_norm2) : i ? history[i - 1] : 1;
    return history;
}

quarkd_status solve_outcome(const solve *s, solve_result *result, quarkd_error *err)
{
    *result = s->result;
    return s->error.status ? fail(err, s->error.status, "%s", s->error.message) : QUARKD_OK;
}
