/* The solvers' passes over vectors; lattice/algebra.h states each. All loads come before the first store, which the
 * compiler cannot move them across. */
#pragma once
#include "random.h"
#include "spinor.h"

INLINE void add_to_double(void *field, unsigned entry, const double *start, spinor v)
{
    double wide[SPINOR_REALS];
    EACH_COMPONENT (i) {
        wide[2 * i] = start[2 * i] + v.c[i].re;
        wide[2 * i + 1] = start[2 * i + 1] + v.c[i].im;
    }
    record_store(field, wide, (int)sizeof wide, entry);
}

KERNEL(vector_narrow, no_args)
{
    spinor_store(OPERAND(0), at.entry, spinor_load_double(OPERAND(1), at.entry));
}

KERNEL(vector_widen, no_args)
{
    const double zero[SPINOR_REALS] = {0};
    add_to_double(OPERAND(0), at.entry, zero, spinor_load(OPERAND(1), at.entry));
}

KERNEL(vector_random, random_args)
{
    random_stream r = {a->seed, global_number(&f->lattice, at), 0, 0};
    spinor v;
    ROLLED
    for (int i = 0; i < COMPONENTS; i++) {
        double re, im;
        random_pair(&r, &re, &im);
        v.c[i] = c_make((real)(re - 0.5), (real)(im - 0.5));
    }
    spinor_store(OPERAND(0), at.entry, is_excluded(f, s, at) ? spinor_zero() : v);
}

KERNEL(solution_flush, no_args)
{
    if (!s->krylov.discard) {
        double y[SPINOR_REALS];
        record_load(y, OPERAND(0), (int)sizeof y, at.entry, false);
        add_to_double(OPERAND(0), at.entry, y, accumulator_load(OPERAND(1), at.entry));
    }
}

KERNEL(residual_replace, no_args)
{
    spinor r = spinor_load_double(OPERAND(2), at.entry), p = r;
    if (!s->krylov.restart) {
        spinor change = spinor_axpy(r, -1, spinor_load(OPERAND(0), at.entry));
        p = spinor_axpy(spinor_load(OPERAND(1), at.entry), 1, change);
    }
    sum_complex(sums, OPTION(OPTION_SHADOW) ? shadow_dot(shadow_residual(f, s, at), r) : spinor_dot(p, r));
    sums[2] += spinor_norm2(r);
    if (!s->krylov.discard)
        sums[3] += spinor_norm2(accumulator_load(OPERAND(3), at.entry));
    accumulator_store(OPERAND(3), at.entry, spinor_zero());
    spinor_store(OPERAND(0), at.entry, r);
    spinor_store(OPERAND(1), at.entry, p);
}

KERNEL(cg_step, no_args)
{
    const real alpha = (real)s->krylov.alpha[0], beta = (real)s->krylov.beta[0];
    spinor x = accumulator_load(OPERAND(0), at.entry);
    spinor p = spinor_load(OPERAND(1), at.entry), r = spinor_load(OPERAND(2), at.entry);
    accumulator_store(OPERAND(0), at.entry, spinor_axpy(x, alpha, p));
    spinor_store(OPERAND(1), at.entry, spinor_axpy(r, beta, p));
}

KERNEL(window_keep, no_args)
{
    const size_t entries = (size_t)f->lattice.padded * f->lattice.slices * (f->parity == BOTH_PARITIES ? 2 : 1);
    spinor_store((char *)OPERAND(0) + s->report.iterations * entries * RECORD_BYTES, at.entry,
                 spinor_load(OPERAND(1), at.entry));
}

KERNEL(bicgstab_half_step, no_args)
{
    const cplx minus_alpha = c_rotate(c_from(s->krylov.alpha), 2);
    spinor r = spinor_load(OPERAND(0), at.entry), v = spinor_load(OPERAND(1), at.entry);
    spinor_store(OPERAND(0), at.entry, spinor_caxpy(r, minus_alpha, v));
}

KERNEL(bicgstab_step, no_args)
{
    const cplx alpha = c_from(s->krylov.alpha), omega = c_from(s->krylov.omega), beta = c_from(s->krylov.beta);
    spinor p = spinor_load(OPERAND(1), at.entry), r = spinor_load(OPERAND(2), at.entry);
    spinor x = spinor_caxpy(spinor_caxpy(accumulator_load(OPERAND(0), at.entry), alpha, p), omega, r);
    r = spinor_caxpy(r, c_rotate(omega, 2), spinor_load(OPERAND(4), at.entry));
    p = spinor_caxpy(r, beta, spinor_caxpy(p, c_rotate(omega, 2), spinor_load(OPERAND(3), at.entry)));
    accumulator_store(OPERAND(0), at.entry, x);
    spinor_store(OPERAND(1), at.entry, p);
    spinor_store(OPERAND(2), at.entry, r);
}
