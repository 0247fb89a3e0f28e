/* The scalar steps of GCR and BiCGStab(l). arguments.h names the places in the slot's table. */
#pragma once
#include "krylov.h"

/* Keeps a coefficient and its negative. The recurrence breaks down if it is not finite. */
INLINE void keep_coefficient(slot *s, int place, cplx value)
{
    c_keep(s->table[place], value);
    c_keep(s->table[place + 1], c_rotate(value, 2));
    if (!c_finite(value) && s->gates & GATE_ITERATE)
        s->gates = break_down(s);
    keep_only_progress(s);
}

/* One step of minimal residual, from the sums of FUSE_MINIMISE. A residual that is zero already needs none. */
SLOT_KERNEL(mr_step, no_args)
{
    keep_coefficient(s, TABLE_STEP, sums[6] == 0 ? c_make(0, 0) : c_scale(1 / sums[6], c_from(sums + 4)));
}

/* This step takes the sums (w_j, w) for some of the earlier w_j. */
SLOT_KERNEL(gcr_overlaps, place_args)
{
    for (int i = 0; i < f->sums / 2; i++)
        c_keep(s->table[TABLE_BASIS + a->place + i],
               c_scale(-1 / s->table[TABLE_NORMS + a->place + i][0], c_from(sums + 2 * i)));
}

/* This step takes the sums (w, w) and (r, w). It also finds the part of w that is orthogonal to r, in terms of w and
 * the next residual, and scaled as if w had the size of r. */
SLOT_KERNEL(gcr_alpha, place_args)
{
    const cplx overlap = c_scale(1 / sqrt(sums[0] * s->krylov.rr), c_from(sums + 2));
    c_keep(s->table[TABLE_BASIS], c_rotate(overlap, 2));
    c_keep(s->table[TABLE_BASIS + 1], c_make((1 - c_norm2(overlap)) * sqrt(s->krylov.rr / sums[0]), 0));
    s->table[TABLE_NORMS + a->place][0] = sums[0];
    keep_coefficient(s, TABLE_STEP, c_scale(1 / sums[0], c_conj(c_from(sums + 2))));
}

SLOT_KERNEL(gcr_judge, no_args)
{
    s->gates = judge(s, sums[0]);
}

/* Each block of multigrid is one cycle of GCR, of which `place` steps are left. A slot that froze before the end would
 * miss much of its work, so only a very steep fall stops it. */
SLOT_KERNEL(multigrid_judge, place_args)
{
    krylov *k = &s->krylov;
    s->gates = judge_fall(s, sums[0], a->place ? 1e-5 * k->delta : k->delta);
    if (!a->place && k->slowest > 0 && k->ending == END_NONE && k->rr > k->trigger &&
        k->rr > pow(k->slowest, (double)(s->report.iterations - k->updated_at)) * k->updated_rr) {
        k->ending = END_PLATEAU;
        s->gates = GATE_UPDATE;
    }
}

/* This step takes the sum (shadow, u_j+1). */
SLOT_KERNEL(bicg_alpha, no_args)
{
    if (!begin_iteration(s))
        return;
    c_keep(s->krylov.alpha, c_mul(c_from(s->krylov.rho), c_inverse(c_from(sums))));
    keep_coefficient(s, TABLE_STEP, c_from(s->krylov.alpha));
}

INLINE cplx next_beta(krylov *k, cplx rho, cplx factor)
{
    const cplx beta = c_mul(c_mul(rho, c_from(k->alpha)), c_inverse(c_mul(factor, c_from(k->rho))));
    c_keep(k->rho, rho);
    return beta;
}

/* This step takes the sum (shadow, r_j). */
SLOT_KERNEL(bicg_beta, no_args)
{
    keep_coefficient(s, TABLE_BETA, next_beta(&s->krylov, c_from(sums), c_make(1, 0)));
}

/* This step takes the sums (r_i, r_place) for i = 1 to l. After the last column it finds the gamma that minimise |r_0 -
 * sum gamma_i r_i|. */
SLOT_KERNEL(bicg_gram, place_args)
{
    const int length = f->sums / 2;
    double(*column)[MAX_DEGREE][2] = (double(*)[MAX_DEGREE][2])(s->table + TABLE_GRAM), (*gamma)[2] = column[0];
    for (int i = 0; i < length; i++)
        c_keep(column[a->place][i], c_from(sums + 2 * i));
    for (int k = 0; k < length && a->place == length; k++) {
        for (int i = 0; i < length; i++) {
            const cplx factor = c_scale(i == k ? 0 : -1 / column[1 + k][k][0], c_from(column[1 + k][i]));
            for (int j = 0; j <= length; j++)
                c_keep(column[j][i], c_madd(c_from(column[j][i]), factor, c_from(column[j][k])));
        }
    }
    for (int i = 0; i < length && a->place == length; i++)
        keep_coefficient(s, TABLE_BASIS + 2 * i, c_scale(1 / column[1 + i][i][0], c_from(gamma[i])));
}

/* This step takes |r|^2 and (shadow, r), after `place` steps of BiCG. */
SLOT_KERNEL(bicg_judge, place_args)
{
    const cplx beta = next_beta(&s->krylov, c_from(sums + 1), c_from(s->table[TABLE_BASIS + 2 * a->place - 1]));
    s->report.iterations += a->place - 1;
    s->gates = judge(s, sums[0]);
    s->krylov.restart |= !c_finite(beta);
    keep_coefficient(s, TABLE_BETA, beta);
    s->gates |= GATE_STEP;
}
