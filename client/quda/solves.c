/* Solves on the host's arrays. */
#include "job.h"

#include <string.h>

solves solves_of(const char *call, host_spinors spinors)
{
    solves r = {call, spinors, QUARKD_ACTION_INIT, QUARKD_OPTIONS_INIT};
    r.options.sites = spinors.sites;
    r.options.slice_rule = QUARKD_SLICE_RULE_OFF;
    return r;
}

static quarkd_status send_source(solves *r, int i)
{
    const host_spinors *h = &r->spinors;
    host_spinors scaled = *h;
    scaled.factor = r->source_factor;
    TRY(spinor_send(&scaled, r->count + i, r->b[i], &r->sources[i]));
    r->guesses[i] = NULL;
    return r->guessed && is_guess(h, r->x[i]) ? spinor_send(h, 2 * r->count + i, r->x[i], &r->guesses[i]) : QUARKD_OK;
}

quarkd_status solves_send(solves *r)
{
    for (int i = 0; i < r->count; i++)
        TRY(spinor_get(&r->spinors, i, &r->solutions[i]));
    for (int i = 0; i < count_sources(r); i++)
        TRY(send_source(r, i));
    return QUARKD_OK;
}

static quarkd_status submit_source(solves *r, int i)
{
    quarkd_options o = r->options;
    o.guess = r->guesses[i];
    return quarkd_solve_submit(r->links, &r->action, &o, r->sources[i], r->solutions[i], &r->jobs[i], &job.error);
}

static quarkd_status submit(solves *r)
{
    if (r->shifts)
        return quarkd_solve_shifts_submit(r->links, &r->action, &r->options, r->count, r->shifts, r->sources[0],
                                          r->solutions, r->jobs, &job.error);
    for (int i = 0; i < r->count; i++)
        TRY(submit_source(r, i));
    return QUARKD_OK;
}

void solves_drop(solves *r)
{
    for (int i = 0; i < count_sources(r); i++)
        quarkd_job_destroy(r->jobs[i]);
    memset(r->jobs, 0, sizeof r->jobs);
}

static bool is_miss(quarkd_status status)
{
    return status == QUARKD_ITERATION_LIMIT || status == QUARKD_STALLED || status == QUARKD_BREAKDOWN;
}

static quarkd_status wait_for(solves *r, int i)
{
    const quarkd_status status = quarkd_job_wait(r->jobs[i], QUARKD_FOREVER, &r->results[i], &job.error);
    if (status != QUARKD_ITERATION_LIMIT || !r->limit_is_for_cg || r->results[i].stages[0].solver == QUARKD_CG)
        return status;
    quarkd_options o = r->options;
    o.solver = QUARKD_CG;
    o.guess = r->guesses[i];
    return quarkd_solve(r->links, &r->action, &o, r->sources[i], r->solutions[i], &r->results[i], &job.error);
}

static quarkd_status collect_one(solves *r, int i)
{
    quarkd_result *result = &r->results[i];
    *result = (quarkd_result)QUARKD_RESULT_INIT;
    const quarkd_status status = r->shifts ? quarkd_job_part(r->jobs[0], i, result, &job.error) : wait_for(r, i);
    if (status && !(is_miss(status) && result->has_solution))
        return status;
    r->missed |= status != QUARKD_OK;
    if (status)
        tell("WARNING: %s, solution %d of %d: %s", r->call, i + 1, r->count, job.error.message);
    else if (job.verbose)
        tell("%s, solution %d of %d: %d iterations, residual %.3g, %.3g s, links of %d and %d reals", r->call, i + 1,
             r->count, result->iterations, result->residual, result->seconds, result->link_reals,
             result->stages[0].link_reals);
    return QUARKD_OK;
}

static quarkd_status collect(solves *r)
{
    const quarkd_status shared = r->shifts ? quarkd_job_wait(r->jobs[0], QUARKD_FOREVER, NULL, &job.error) : QUARKD_OK;
    if (shared && !is_miss(shared))
        return shared;
    for (int i = 0; i < r->count; i++)
        TRY(collect_one(r, i));
    return QUARKD_OK;
}

static quarkd_status share_results(solves *r, quarkd_status status)
{
    solves_drop(r);
    TRY(status);
    ranks_broadcast(r->results, sizeof r->results);
    ranks_broadcast(&r->missed, sizeof r->missed);
    return QUARKD_OK;
}

quarkd_status solves_submit(solves *r, const quarkd_gauge *u)
{
    r->links = u;
    const quarkd_status status = ON_FIRST(submit(r));
    if (status)
        solves_drop(r);
    return status;
}

quarkd_status solves_collect(solves *r)
{
    TRY(share_results(r, ON_FIRST(collect(r))));
    for (int i = 0; i < r->count; i++)
        TRY(spinor_fetch(&r->spinors, i, r->x[i]));
    return QUARKD_OK;
}

static quarkd_status stream(solves *r)
{
    for (int i = 0; i < r->count; i++) {
        TRY(spinor_get(&r->spinors, i, &r->solutions[i]));
        TRY(send_source(r, i));
        TRY(ON_FIRST(submit_source(r, i)));
    }
    for (int i = 0; i < r->count; i++) {
        TRY(ON_FIRST(collect_one(r, i)));
        TRY(spinor_fetch(&r->spinors, i, r->x[i]));
    }
    return QUARKD_OK;
}

quarkd_status solves_stream(solves *r, const quarkd_gauge *u)
{
    r->links = u;
    r->spinors.resident = true;
    return share_results(r, stream(r));
}
