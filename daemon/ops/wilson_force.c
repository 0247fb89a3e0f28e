/* Adds the force of quarks of the Wilson family to a momentum. Without a momentum it gives ln |det A| on each parity.
 */
#include "systems/wilson_force.h"
#include "ops/common/forces.h"
#include "ops/common/operators.h"

static bool claims(const decoder *d)
{
    return d->message->force->action && !d->message->force->stout && is_of_wilson_family(d->message->force->action);
}

static quarkd_status decode_term(decoder *d, const Qd__ForceTerm *m, wilson_term *t)
{
    if (!isfinite(t->weight = m->weight))
        return REFUSE(d, "a term has the weight %g", m->weight);
    if (m->naik_epsilon != 0)
        return REFUSE(d, "only hisq has a Naik epsilon");
    TRY(decode_spinor(d, m->solution, "solution", false, &t->solution));
    return m->left ? decode_spinor(d, m->left, "left vector", false, &t->left) : QUARKD_OK;
}

static quarkd_status decode(decoder *d)
{
    const Qd__Force *m = d->message->force;
    wilson_force_request *r = d->job->request;
    TRY(decode_force_gauge(d));
    if (m->n_terms > (m->momentum ? MAX_FORCE_TERMS : 0) || m->n_loops || m->complete)
        return REFUSE(d, "a force of the Wilson family has up to %d terms, not %zu, and no loops or complete solutions",
                      MAX_FORCE_TERMS, m->n_terms);
    r->system = (linear_system){.sites = as_int(m->sites), as_int(m->schur)};
    TRY(decode_action(d, m->action, &r->system.action));
    TRY(system_check(&r->system, d->err));
    r->determinants[EVEN] = m->momentum ? m->even_determinant : 1;
    r->determinants[ODD] = m->momentum ? m->odd_determinant : 1;
    if (!isfinite(m->even_determinant + m->odd_determinant))
        return REFUSE(d, "the determinants have the weights %g and %g", m->even_determinant, m->odd_determinant);
    r->count = (int)m->n_terms;
    for (int i = 0; i < r->count; i++)
        TRY(decode_term(d, m->terms[i], &r->terms[i]));
    return m->momentum ? decode_force_target(d, &r->target) : QUARKD_OK;
}

static size_t need(const job *j)
{
    return needs_a_slot(j) + job_local_sites(j) * wilson_force_site_bytes(j->request);
}

static quarkd_status start(job *j)
{
    return wilson_force_create(j->gauge, j->request, &j->task, &j->error);
}

const operation wilson_force_operation = {
    QD__JOB__KIND_FORCE, "force", sizeof(wilson_force_request), decode, need, start, claims};
