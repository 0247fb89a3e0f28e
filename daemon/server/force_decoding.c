/* Forces, gauge actions and momenta. */
#include "server/decoder.h"

#include <math.h>

static quarkd_status decode_target(decoder *d, const Qd__Force *m, force_target *target)
{
    if (!isfinite(target->step = m->step))
        return fail(d->err, QUARKD_INVALID, "the step is %g", m->step);
    return decode_momentum_operand(d, m->momentum, true, &target->momentum);
}

static quarkd_status decode_loops(decoder *d, const Qd__Force *m)
{
    gauge_force_request *r = &d->job->request.gauge_force;
    d->job->type = &gauge_force_job;
    if (m->n_loops < 1 || m->n_loops > MAX_LOOPS || m->n_terms || m->filter != 0)
        return fail(d->err, QUARKD_INVALID, "a gauge action has 1 to %d loops, not %zu, and no terms or filter",
                    MAX_LOOPS, m->n_loops);
    r->table.count = (int)m->n_loops;
    r->table.symmetrised = m->symmetrised;
    for (size_t i = 0; i < m->n_loops; i++)
        TRY(loop_parse(m->loops[i]->steps, m->loops[i]->coefficient, &r->table.loops[i], d->err));
    return m->momentum ? decode_target(d, m, &r->target) : QUARKD_OK;
}

static quarkd_status decode_terms(decoder *d, const Qd__Force *m)
{
    staggered_force_request *r = &d->job->request.staggered_force;
    d->job->type = &staggered_force_job;
    if (m->n_terms < 1 || m->n_terms > MAX_FORCE_TERMS || m->n_loops)
        return fail(d->err, QUARKD_INVALID, "a fermion force has 1 to %d terms, not %zu, and no loops", MAX_FORCE_TERMS,
                    m->n_terms);
    TRY(decode_action(d, m->action, &r->action));
    TRY(decode_target(d, m, &r->target));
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

quarkd_status decode_force(decoder *d, const Qd__Force *m)
{
    TRY(decode_gauge(d, m->gauge));
    if (d->job->gauge->sets > 1)
        return fail(d->err, QUARKD_INVALID, "a force or a gauge action needs plain links, and these are fat and long");
    return m->action ? decode_terms(d, m) : decode_loops(d, m);
}

quarkd_status decode_momentum(decoder *d, const Qd__ChangeMomentum *m)
{
    momentum_request *r = &d->job->request.momentum;
    *r = (momentum_request){.keep = m->keep, m->noise, m->seed, m->draw};
    if (!(fabs(m->keep) <= 1e6 && fabs(m->noise) <= 1e6))
        return fail(d->err, QUARKD_INVALID,
                    "the factors on a momentum are %g and %g; they must be up to 1e6 in magnitude", m->keep, m->noise);
    TRY(decode_dims(d, m->n_dims, m->dims));
    return decode_momentum_operand(d, m->momentum, m->keep != 1 || m->noise != 0, &r->momentum);
}
