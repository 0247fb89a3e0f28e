/* Multi-shift CG (Jegerlehner, hep-lat/9612014). The residual of K + delta is zeta times that of K, so each further
 * shift costs two vector updates and no operator. */
#pragma once
#include "spinor.h"

/* x_i += alpha_i p_i;  p_i = zeta_i r + beta_i p_i. It runs before cg_step, whose first p is every shift's too. */
KERNEL(shifts_step, no_args)
{
    const spinor r = spinor_load(OPERAND(1), at.entry);
    ROLLED
    for (int i = 0; i < s->shift_count; i++) {
        const shift_state shift = s->shifts[i];
        if (shift.last_iteration != s->report.iterations)
            continue;
        const spinor p = spinor_load(shift.last_iteration == 1 ? OPERAND(0) : shift.p, at.entry);
        accumulator_store(shift.x, at.entry, spinor_axpy(accumulator_load(shift.x, at.entry), (real)shift.alpha, p));
        spinor_store(shift.p, at.entry, spinor_axpy(spinor_scale((real)shift.zeta, r), (real)shift.beta, p));
    }
}
