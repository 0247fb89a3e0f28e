/* Solves one system, or only checks that it could be solved. */
#include "ops/common/solves.h"

#include <xxhash.h>

static bool claims(const decoder *d)
{
    return !has_shifts(d);
}

static quarkd_status decode(decoder *d)
{
    const Qd__Solve *m = d->message->solve;
    solve_request *r = d->job->request;
    TRY(decode_solve_inputs(d, m, r));
    TRY(decode_spinor(d, m->solution, "solution", true, &r->solution));
    if (m->midpoint)
        TRY(decode_spinor(d, m->midpoint, "midpoint", true, &r->midpoint));
    const double likeness[] = {r->deflation, r->system.action.kind, r->system.action.mass};
    d->job->summary.similarity = XXH3_64bits_withSeed(likeness, sizeof likeness, d->job->summary.operands[0].number);
    return solve_check(r, d->err);
}

static size_t need(const job *j)
{
    return solve_bytes(j->gauge, j->request);
}

/* Estimates the number of similar solves from those at the head of the queue. */
static int count_similar_solves(const void *context)
{
    enum { LOOKED_AT = 256 };
    const job *j = context;
    const job_list *queued = &j->share.account->queued[LINE_SOLVES];
    int seen = 0, similar = 0;
    for (const job *other = queued->first; other && seen < LOOKED_AT; other = other->next, seen++)
        similar += other->summary.similarity == j->summary.similarity;
    return seen ? (int)((double)similar / seen * queued->count) : 0;
}

static quarkd_status start(job *j)
{
    solve_request r = *(solve_request *)j->request;
    policy_resolve(&j->context->policy, j->context->device, &r, solve_is_loose(&r, r.tolerance));
    return running_solve_start(j, j->state = NEW(running_solve), &r, &(queued_solves){count_similar_solves, j},
                               &j->error);
}

static step_outcome step_solve(job *j)
{
    running_solve *running = j->state;
    const step_outcome outcome = running_solve_step(j, running);
    j->outside = solve_is_outside(running->solve);
    running_solve_show(j, running);
    return outcome;
}

static void finish(job *j)
{
    running_solve *running = j->state;
    if (running->solve) {
        solve_result *result = j->result = NEW(solve_result);
        j->values = solve_history(running->solve, &j->value_count);
        j->error.status = running_solve_end(j, running, result, &j->error);
        j->solves = result->has_solution;
        j->context->solves++;
    }
    free(running);
}

static void encode(encoder *e)
{
    e->result->solve = encode_solve(e, e->job->result);
}

const operation solve_operation = {QD__JOB__KIND_SOLVE,
                                   "solve",
                                   sizeof(solve_request),
                                   decode,
                                   need,
                                   start,
                                   claims,
                                   .step = step_solve,
                                   finish,
                                   encode,
                                   PHASE_SETUP,
                                   .in_batches = true};

static quarkd_status decode_check(decoder *d)
{
    solve_request r;
    TRY(decode_solve_options(d, d->message->check_solve, &r));
    return solve_check(&r, d->err);
}

static quarkd_status start_check(job *j)
{
    return QUARKD_OK;
}

const operation check_solve_operation = {
    QD__JOB__KIND_CHECK_SOLVE, "check", 0, decode_check, needs_nothing, start_check, .is_immediate = true};
