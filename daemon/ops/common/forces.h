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
    TRY(decode_gauge(d, d->message->force->gauge));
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
