/* Adds to a momentum what a force on stout-smeared links does to the links themselves. */
#include "gauge/stout_force.h"
#include "ops/common/forces.h"

static bool claims(const decoder *d)
{
    return d->message->force->stout;
}

static quarkd_status decode(decoder *d)
{
    const Qd__Force *m = d->message->force;
    stout_force_request *r = d->job->request;
    TRY(decode_force_gauge(d));
    if (m->action || m->n_loops || m->n_terms || !m->stout->steps)
        return REFUSE(d, "the force of stout links has at least one step, and no action, loops or terms");
    r->smearing = (link_transform){QUARKD_STOUT, as_int(m->stout->steps), {m->stout->rho}, m->stout->spatial};
    TRY(check_transform(&r->smearing, d->err));
    TRY(decode_force_target(d, &r->target));
    return decode_momentum(d, m->stout->force, false, &r->smeared_force);
}

static size_t need(const job *j)
{
    return job_local_sites(j) * GAUGE_SITE_BYTES * stout_force_fields(j->request);
}

static quarkd_status start(job *j)
{
    return stout_force_create(j->gauge, j->request, &j->task, &j->error);
}

const operation stout_force_operation = {
    QD__JOB__KIND_FORCE, "force", sizeof(stout_force_request), decode, need, start, claims};
