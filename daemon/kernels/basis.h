/* Passes over several vectors at once, for the solvers that keep a basis. Coefficients lie in the slot's `table`. */
#pragma once
#include "spinor.h"

/* Sums (operand i, operand 0) for up to four more operands. */
KERNEL(basis_dots, basis_args)
{
    const spinor v = spinor_load(OPERAND(0), at.entry);
    UNROLL
    for (int i = 0; i < MAX_SUMS / 2; i++)
        if (i < a->count)
            sum_complex(sums + 2 * i, spinor_dot(spinor_load(OPERAND(1 + i), at.entry), v));
}

/* Operand 0 becomes a combination of the others, or gains it if it is an accumulator. Sums |out|^2 and (shadow, out).
 */
KERNEL(basis_combine, basis_args)
{
    const bool accumulate = OPTION(OPTION_ACCUMULATE);
    spinor v = accumulate ? accumulator_load(OPERAND(0), at.entry) : spinor_zero();
    UNROLL
    for (int i = 0; i < MAX_OPERANDS - 1; i++)
        if (i < a->count)
            v = spinor_caxpy(v,
                             a->coefficient[i] == UNIT_COEFFICIENT ? c_make(1, 0) : c_from(s->table[a->coefficient[i]]),
                             spinor_load(OPERAND(1 + i), at.entry));
    if (f->sums) {
        sums[0] += spinor_norm2(v);
        sum_complex(sums + 1, shadow_dot(shadow_residual(f, s, at), v));
    }
    if (accumulate)
        accumulator_store(OPERAND(0), at.entry, v);
    else
        spinor_store(OPERAND(0), at.entry, v);
}
