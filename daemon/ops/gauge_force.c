/* Adds the force of a table of loops to a momentum. Without a momentum it gives their action. */
#include "gauge/gauge_force.h"
#include "ops/common/forces.h"

static bool claims(const decoder *d)
{
    return !d->message->force->action && !d->message->force->stout;
}

static quarkd_status decode(decoder *d)
{
    const Qd__Force *m = d->message->force;
    gauge_force_request *r = d->job->request;
    TRY(decode_force_gauge(d));
    if (m->n_loops < 1 || m->n_loops > MAX_LOOPS || m->n_terms || m->filter != 0)
        return REFUSE(d, "a gauge action has 1 to %d loops, not %zu, and no terms or filter", MAX_LOOPS, m->n_loops);
    r->table.count = (int)m->n_loops;
    r->table.symmetrised = m->symmetrised;
    for (size_t i = 0; i < m->n_loops; i++)
        TRY(loop_parse(m->loops[i]->steps, m->loops[i]->coefficient, &r->table.loops[i], d->err));
    return m->momentum ? decode_force_target(d, &r->target) : QUARKD_OK;
}

static size_t need(const job *j)
{
    return needs_a_slot(j) +
           (((gauge_force_request *)j->request)->target.momentum.place ? job_local_sites(j) * GAUGE_SITE_BYTES : 0);
}

static quarkd_status start(job *j)
{
    return gauge_force_create(j->gauge, j->request, &j->task, &j->error);
}

const operation gauge_force_operation = {
    QD__JOB__KIND_FORCE, "force", sizeof(gauge_force_request), decode, need, start, claims};
