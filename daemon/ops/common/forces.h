/* Decoding that all forces share. */
#pragma once
#include "gauge/momentum.h"
#include "ops/common/operation.h"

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
