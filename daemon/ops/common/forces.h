/* Decoding that all forces share. */
#pragma once
#include "gauge/momentum.h"
#include "ops/common/operation.h"

static inline bool is_of_wilson_family(const Qd__Action *a)
{
    return a->kind == QUARKD_WILSON || a->kind == QUARKD_CLOVER || a->kind == QUARKD_TWISTED_MASS ||
           a->kind == QUARKD_TWISTED_CLOVER;
}

static inline quarkd_status decode_force_gauge(decoder *d)
{
    const Qd__Force *m = d->message->force;
    const bool of_wilson_family = m->action && is_of_wilson_family(m->action);
    bool has_left = false;
    for (size_t i = 0; i < m->n_terms; i++)
        has_left |= m->terms[i]->left != NULL;
    if (!of_wilson_family && (has_left || m->sites || m->schur || m->even_determinant != 0 || m->odd_determinant != 0))
        return REFUSE(d, "only a force of the Wilson family has sites, a Schur form, left vectors and determinants");
    if (!isfinite(m->filter))
        return REFUSE(d, "the force's filter is %g", m->filter);
    TRY(decode_gauge(d, d->message->force->gauge));
    if (d->job->gauge->open || (m->action && m->action->n_boundary == 4 && m->action->boundary[3] == QUARKD_OPEN))
        return REFUSE(d, "there are no forces or gauge actions for open boundaries");
    return d->job->gauge->sets == 1
               ? QUARKD_OK
               : REFUSE(d, "a force or a gauge action needs plain links, and these are fat and long");
}

static inline quarkd_status decode_force_target(decoder *d, force_target *target)
{
    if (!isfinite(target->step = d->message->force->step))
        return REFUSE(d, "the step is %g", target->step);
    return decode_momentum(d, d->message->force->momentum, true, &target->momentum);
}
