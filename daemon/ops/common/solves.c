#include "ops/common/solves.h"

static const double default_tolerance = 1e-10; /* in every client */

enum { DEFAULT_MAX_ITERATIONS = 100000, DEFAULT_SPACE = 256, DEFAULT_GROWN_SPACE = 384 };

quarkd_status decode_solve_options(decoder *d, const Qd__Solve *m, solve_request *r)
{
    *r = (solve_request){
        .tolerance = m->tolerance,
        .heavy_quark_tolerance = m->heavy_quark_tolerance,
        .max_iterations = m->max_iterations ? as_int(m->max_iterations) : DEFAULT_MAX_ITERATIONS,
        .truncated = m->truncated,
        .solver = as_int(m->solver),
        .sloppy = as_int(m->sloppy),
        .link_reals = as_int(m->link_reals),
        .precise_link_reals = as_int(m->precise_link_reals),
        .delta = m->reliable_delta,
        .fallback = !m->no_fallback,
        .history = m->history,
        .length = as_int(m->cycle_length),
        .mr_steps = m->mr_steps,
        .deflation = as_int(m->deflation),
        .space_limit = m->deflation_vectors        ? as_int(m->deflation_vectors)
                       : m->solver == QUARKD_EIGCG ? DEFAULT_GROWN_SPACE
                                                   : DEFAULT_SPACE,
        .multigrid = {as_int(m->multigrid_levels), as_int(m->multigrid_vectors), as_int(m->multigrid_aggregate)},
        .owner = d->from->uid,
        .urgent = d->message->deadline_seconds != 0,
        .patient = m->tune,
        .on_walls = m->four_dimensional,
    };
    d->job->summary.tune_first = m->tune;
    if (m->slice_rule > QUARKD_SLICE_RULE_OFF)
        return REFUSE(d, "the slice rule is on or off, not number %u", m->slice_rule);
    TRY(decode_system_alone(d, m->system, &r->system));
    r->system.by_factors = r->solver == QUARKD_MULTIGRID;
    TRY(check_storage(d, 0, m->precise_link_reals));
    return check_storage(d, m->sloppy, m->link_reals);
}

quarkd_status decode_solve_inputs(decoder *d, const Qd__Solve *m, solve_request *r)
{
    if (m->n_tolerances && m->n_tolerances != m->n_solutions)
        return REFUSE(d, "further tolerances are for a multi-shift solve, with one for each shift");
    if (m->system)
        TRY(decode_gauge(d, m->system->gauge));
    TRY(decode_solve_options(d, m, r));
    if (m->guess)
        TRY(decode_spinor(d, m->guess, "guess", false, &r->guess));
    d->shape.slices = r->on_walls ? 1 : d->shape.slices;
    TRY(decode_spinor(d, m->source, "source", false, &r->source));
    /* A caller's own array may be a propagator's source too, so only a loosened tolerance spares it the rule. */
    const bool of_propagator = m->source->point || d->from->find(d->from, m->source->handle)->holds_source;
    r->slice_rule =
        m->slice_rule ? m->slice_rule == QUARKD_SLICE_RULE_ON : of_propagator || r->tolerance <= default_tolerance;
    note_kernels(d, &r->system,
                 (int[8]){m->n_masses != 0, r->sloppy, r->link_reals, r->solver, r->length, r->mr_steps, r->on_walls,
                          slice_tolerance(r) != 0});
    return QUARKD_OK;
}

quarkd_status running_solve_start(job *j, running_solve *running, const solve_request *r, const queued_solves *queued,
                                  quarkd_error *err)
{
    solve_request request = *r;
    preconditioner *chosen = policy_choose(&j->context->policy, j->gauge, &request, queued);
    request.is_suspect = j->summary.alone;
    TRY(solve_create(j->gauge, &request, chosen, &running->solve, err));
    j->context->solves_alive++;
    if (solve_is_arriving(running->solve))
        scheduler_expect(j->context->scheduler, &running->arrival, solve_problem(running->solve));
    return QUARKD_OK;
}

static void join_batch(job *j, running_solve *running)
{
    solve *s = running->solve;
    quarkd_error err;
    if (!scheduler_add(j->context->scheduler, solve_problem(s), solve_member(s), solve_holds(s), &j->share,
                       &running->membership, &err))
        return;
    solve_fail(s, &err);
    *solve_member(s) = (member){.ended = true};
}

static void set_shortage(engine_context *w, account *a, running_solve *running, shortage cause)
{
    const int change = (cause != SHORT_OF_NOTHING) - (running->shortage != SHORT_OF_NOTHING);
    w->solves_short_of_memory += change;
    a->short_of_memory += change;
    w->solves_starved += (cause > SHORT_OF_QUOTA) - (running->shortage > SHORT_OF_QUOTA);
    running->shortage = cause;
    running->used_at_shortage = w->device->memory.used;
}

/* Waiting helps only if another solve is still running, because only that can free memory. */
static bool may_get_room(const engine_context *w, const account *a, shortage cause)
{
    return cause != SHORT_FOR_GOOD && w->solves_short_of_memory < w->solves_alive &&
           (cause != SHORT_OF_QUOTA || a->short_of_memory < a->running);
}

step_outcome running_solve_step(job *j, running_solve *running)
{
    engine_context *w = j->context;
    solve *s = running->solve;
    if (j->cancelled) {
        solve_fail(s, &(quarkd_error){QUARKD_CANCELLED, "the job was cancelled"});
        if (running->membership.entry)
            scheduler_stop(&running->membership);
    } else if (running->shortage && running->used_at_shortage == w->device->memory.used) {
        if (may_get_room(w, j->share.account, running->shortage))
            return STEP_WAITS;
        solve_fail(s, solve_shortage(s));
    }
    w->device->memory.shortage = SHORT_OF_BUDGET; /* unless that pool says otherwise, since another may refuse */
    const solve_progress progress = solve_step(s);
    set_shortage(w, j->share.account, running,
                 progress == SOLVE_NEEDS_MEMORY ? w->device->memory.shortage : SHORT_OF_NOTHING);
    if (solve_phase(s) != j->phase)
        job_enter_phase(j, solve_phase(s));
    if (!solve_is_arriving(s))
        scheduler_forget(&running->arrival);
    if (progress == SOLVE_WANTS_BATCH)
        join_batch(j, running);
    if (progress == SOLVE_WANTS_PAUSE)
        scheduler_stop(&running->membership);
    return progress == SOLVE_DONE ? STEP_DONE : progress == SOLVE_WAITS ? STEP_WAITS : STEP_MOVED;
}

void running_solve_show(job *j, const running_solve *running)
{
    int iterations;
    double residual;
    solve_peek(running->solve, &iterations, &residual);
    atomic_store_explicit(&j->iterations, iterations, memory_order_relaxed);
    atomic_store_explicit(&j->residual, residual, memory_order_relaxed);
}

quarkd_status running_solve_end(job *j, running_solve *running, solve_result *result, quarkd_error *err)
{
    const quarkd_status status = solve_outcome(running->solve, result, err);
    j->context->iterations += (uint64_t)result->iterations;
    j->context->solves_alive--;
    scheduler_forget(&running->arrival);
    solve_destroy(running->solve);
    *running = (running_solve){0};
    return status;
}

Qd__SolveResult *encode_solve(encoder *e, const solve_result *r)
{
    Qd__SolveResult *m = MESSAGE(e->arena, solve_result);
    m->has_solution = r->has_solution;
    m->residual = r->residual;
    m->heavy_quark_residual = r->heavy_quark_residual;
    m->slice_error = r->slice_error;
    m->iterations = (uint32_t)r->iterations;
    m->link_reals = (uint32_t)r->link_reals;
    m->deflated = (uint32_t)r->deflated;
    m->batch_width = (uint32_t)r->widest;
    m->stages = MESSAGE_LIST(e->arena, r->stage_count);
    for (const solve_stage *s = r->stages; s < r->stages + r->stage_count; s++) {
        Qd__Stage *stage = m->stages[m->n_stages++] = MESSAGE(e->arena, stage);
        *stage =
            (Qd__Stage){stage->base,         s->solver, s->precision, (uint32_t)s->link_reals, (uint32_t)s->iterations,
                        (uint32_t)s->updates};
    }
    return m;
}
