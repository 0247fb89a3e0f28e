/* The ending of every operator kernel: see fusion_kind in arguments.h. */
#pragma once
#include "spinor.h"

LARGE void finish_fused(const frame *f, const slot *s, site at, spinor w, real *sums)
{
    const int kind = OPTION(OPTION_FUSION);
    const bool shifted = OPTION(OPTION_SHIFTED);
    spinor z = spinor_zero();
    if (shifted || kind == FUSE_MINIMISE || kind == FUSE_RESIDUAL || kind == FUSE_RELAX)
        z = spinor_load(OPERAND(OPERAND_Z), at.entry);
    if (shifted && kind != FUSE_NORM)
        w = spinor_axpy(w, (real)s->shift, z);

    if (kind == FUSE_NORM) {
        sums[0] += shifted ? spinor_norm2(w) + (real)s->shift * spinor_norm2(z) : spinor_norm2(w);
    } else if (kind == FUSE_DESCENT) {
        spinor r = spinor_axpy(spinor_load(OPERAND(OPERAND_OUT), at.entry), -(real)s->krylov.alpha[0], w);
        sums[0] += spinor_norm2(r);
        sums[1] += spinor_dot(r, w).re;
        w = r;
    } else if (kind == FUSE_SHADOW) {
        sum_complex(sums, shadow_dot(shadow_residual(f, s, at), w));
    } else if (kind == FUSE_MINIMISE) {
        spinor shadow = shadow_residual(f, s, at);
        sum_complex(sums, shadow_dot(shadow, w));
        sum_complex(sums + 2, shadow_dot(shadow, z));
        sum_complex(sums + 4, spinor_dot(w, z));
        sums[6] += spinor_norm2(w);
        sums[7] += spinor_norm2(z);
    } else if (kind == FUSE_RESIDUAL) {
        w = spinor_axpy(spinor_load(OPERAND(OPERAND_Y), at.entry), -1, w);
        real rr = spinor_norm2(w), zz = spinor_norm2(z);
        sums[0] += rr;
        sums[1] += zz > 0 ? rr / zz : 1;
    } else if (kind == FUSE_RELAX) {
        w = spinor_caxpy(z, c_make(f->relaxation[0], f->relaxation[1]),
                         spinor_axpy(spinor_load(OPERAND(OPERAND_Y), at.entry), -1, w));
    }
    spinor_store(OPERAND(OPERAND_OUT), at.entry, w);
}

KERNEL(fused_ending, no_args)
{
    finish_fused(f, s, at, spinor_load(OPERAND(OPERAND_IN), at.entry), sums);
}
