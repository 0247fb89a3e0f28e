/* Adds the force of staggered, asqtad or HISQ quarks to a momentum. */
#include "dirac/staggered_force.h"
#include "ops/common/forces.h"
#include "ops/common/operators.h"

static bool claims(const decoder *d)
{
    return d->message->force->action && !d->message->force->stout && !is_of_wilson_family(d->message->force->action);
}

static quarkd_status decode(decoder *d)
{
    const Qd__Force *m = d->message->force;
    staggered_force_request *r = d->job->request;
    TRY(decode_force_gauge(d));
    TRY(decode_action(d, m->action, &r->action));
    if (vector_shape(&r->action).spins != 1)
        return REFUSE(d, "there is no force for %s quarks", action_of(r->action.kind)->name);
    if (m->n_terms < 1 || m->n_terms > MAX_FORCE_TERMS || m->n_loops)
        return REFUSE(d, "a fermion force has 1 to %d terms, not %zu, and no loops", MAX_FORCE_TERMS, m->n_terms);
    TRY(decode_force_target(d, &r->target));
    r->filter = m->filter;
    r->complete = m->complete;
    r->count = (int)m->n_terms;
    for (int i = 0; i < r->count; i++)
        r->terms[i] = (force_term){.weight = m->terms[i]->weight, m->terms[i]->naik_epsilon + r->action.naik_epsilon};
    r->action.naik_epsilon = 0;
    TRY(staggered_force_check(r, d->err));
    for (int i = 0; i < r->count; i++)
        TRY(decode_spinor(d, m->terms[i]->solution, "solution", false, &r->terms[i].solution));
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    return job_local_sites(j) * GAUGE_SITE_BYTES * (size_t)staggered_force_fields(j->request);
}

static quarkd_status start(job *j)
{
    return staggered_force_create(j->gauge, j->request, &j->task, &j->error);
}

const operation staggered_force_operation = {
    QD__JOB__KIND_FORCE, "force", sizeof(staggered_force_request), decode, need, start, claims};
