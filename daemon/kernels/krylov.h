/* The scalar steps of the Krylov solvers. They derive the coefficients, test each slot in every iteration and open or
 * shut its gates, so that a solve needs nothing from the host until it has ended. */
#pragma once
#include "colour.h"

enum {
    MAX_RESTARTS = 8,
    MAX_STRIKES = 3,       /* updates in a row that find the promised progress missing */
    MAX_HEAVY_STRIKES = 40 /* the heavy-quark residual stays near 1 until the solution is right at the farthest sites */
};

INLINE bool c_finite(cplx z)
{
    return is_finite(z.re) && is_finite(z.im);
}

INLINE void c_keep(double *to, cplx z)
{
    to[0] = z.re;
    to[1] = z.im;
}

/* The recurrence cannot go on. Returns the gate of the update that restarts or ends it. */
INLINE int break_down(slot *s)
{
    s->krylov.restart = true;
    if (++s->report.restarts > MAX_RESTARTS)
        s->krylov.ending = END_BREAKDOWN;
    return GATE_UPDATE;
}

INLINE void report_residual(slot *s, double rr)
{
    s->report.residual = rr;
    if (s->report.iterations > 0 && s->report.iterations <= s->history_room)
        s->history[s->report.iterations - 1] = rr;
}

/* Counts an iteration that left the residual at rr, and returns the gate that opens next. An update is due once rr has
 * fallen by `fall`. */
INLINE int judge_fall(slot *s, double rr, double fall)
{
    krylov *k = &s->krylov;
    const int iterations = ++s->report.iterations;
    if (!is_finite(rr)) {
        k->discard = true;
        return break_down(s);
    }
    k->rr = rr;
    report_residual(s, rr * k->ratio);
    k->peak_rr = fmax(k->peak_rr, rr);
    if (rr < 0.99 * k->best_rr) {
        k->best_rr = rr;
        k->best_at = iterations;
    }
    if (iterations >= k->limit)
        k->ending = END_LIMIT;
    else if (iterations - k->best_at - iterations / 4 > k->patience)
        k->ending = END_PLATEAU;
    else if (rr > k->trigger && !(rr < fall * k->peak_rr && rr < k->updated_rr))
        return GATE_ITERATE;
    return GATE_UPDATE;
}

/* A frozen slot idles until the host's block of iterations ends, so an update that is not urgent waits for the end of a
 * round. Rounds are counted from the slot's own last update, and blocks only tend to coincide with them. */
INLINE int judge(slot *s, double rr)
{
    const krylov *k = &s->krylov;
    const double urgent = 0.01;
    return judge_fall(s, rr,
                      (s->report.iterations + 1 - k->updated_at) % ROUND_ITERATIONS ? urgent * k->delta : k->delta);
}

/* The first scalar step of an iteration also sees a slot that froze in the last one, to shut its GATE_STEP. */
INLINE bool begin_iteration(slot *s)
{
    s->gates &= ~GATE_STEP;
    return s->gates & GATE_ITERATE;
}

/* rho is (p, r), so that alpha is an exact line search after a reliable update too. */
INLINE void begin_cg_iteration(slot *s, const double *sums)
{
    krylov *k = &s->krylov;
    if (!begin_iteration(s))
        return;
    k->curvature = sums[0];
    k->alpha[0] = k->rho[0] / k->curvature;
    if (!is_finite(k->curvature) || !is_finite(k->alpha[0]) || k->curvature <= 0)
        s->gates = break_down(s);
}

SLOT_KERNEL(cg_alpha, no_args)
{
    begin_cg_iteration(s, sums);
}

/* This step also records the coefficients that give the Lanczos matrix. */
SLOT_KERNEL(eigcg_alpha, no_args)
{
    begin_cg_iteration(s, sums);
    if (s->gates & GATE_ITERATE) {
        s->table[s->report.iterations][0] = s->krylov.alpha[0];
        s->table[s->report.iterations][1] = s->krylov.rr;
    }
}

/* This beta makes the new direction conjugate to the last, whatever rounding has done to the residual. */
INLINE void end_cg_iteration(slot *s, const double *sums)
{
    krylov *k = &s->krylov;
    k->beta[0] = fmax(-sums[1] / k->curvature, 0.0);
    k->rho[0] = sums[0];
    s->gates = GATE_STEP | judge(s, sums[0]);
}

SLOT_KERNEL(cg_beta, no_args)
{
    end_cg_iteration(s, sums);
}

/* Does the work of cg_beta, and finds the coefficients of multi_shift.h. A restart ends their recurrence, and leaves
 * the rest to refinement. */
SLOT_KERNEL(shifts_beta, no_args)
{
    krylov *k = &s->krylov;
    end_cg_iteration(s, sums);
    const double alpha = k->alpha[0], memory = alpha * k->carry;
    k->carry = k->beta[0] / alpha;
    for (int i = 0; i < s->shift_count && !s->report.restarts; i++) {
        shift_state shift = s->shifts[i];
        if (shift.finished)
            continue;
        shift.ratio = 1 / (1 + shift.delta * alpha + memory * (1 - shift.ratio));
        shift.zeta *= shift.ratio;
        shift.alpha = alpha * shift.ratio;
        shift.beta = k->beta[0] * shift.ratio * shift.ratio;
        shift.last_iteration = s->report.iterations;
        shift.rr = shift.zeta * shift.zeta * k->rr / k->source_rr;
        shift.finished = shift.rr <= shift.target;
        s->shifts[i] = shift;
    }
}

/* BiCGStab's residual may climb, and an update must not make the solution worse. */
INLINE void keep_only_progress(slot *s)
{
    if (s->gates & GATE_UPDATE && s->krylov.rr > s->krylov.updated_rr)
        s->krylov.discard = true;
}

SLOT_KERNEL(bicgstab_alpha, no_args)
{
    if (!begin_iteration(s))
        return;
    cplx alpha = c_mul(c_from(s->krylov.rho), c_inverse(c_from(sums)));
    c_keep(s->krylov.alpha, alpha);
    if (!c_finite(alpha))
        s->gates = break_down(s);
    keep_only_progress(s);
}

/* With t = K s, the sums give omega, and also |r|^2 and the next rho of r = s - omega t before r exists. */
SLOT_KERNEL(bicgstab_omega, no_args)
{
    krylov *k = &s->krylov;
    const cplx shadow_t = c_from(sums), shadow_s = c_from(sums + 2), ts = c_from(sums + 4);
    const double tt = sums[6], ss = sums[7];
    cplx omega = tt > 0 ? c_scale(1 / tt, ts) : c_make(0, 0);
    double rr = ss - 2 * c_mul(c_conj(omega), ts).re + c_norm2(omega) * tt;
    cplx rho = c_sub(shadow_s, c_mul(omega, shadow_t));
    cplx beta = c_mul(c_mul(rho, c_from(k->alpha)), c_inverse(c_mul(c_from(k->rho), omega)));
    c_keep(k->omega, omega);
    c_keep(k->beta, beta);
    c_keep(k->rho, rho);
    int next = judge(s, rr < 0 ? 0 : rr);
    s->gates = GATE_STEP | (c_finite(beta) || k->restart ? next : break_down(s));
    keep_only_progress(s);
}

/* Counts an update that finds a true residual well above the iterated one and no better than before. Once only the
 * heavy-quark rule is left, the plain residual may sit at its rounding floor, so then that rule alone is watched. */
INLINE bool has_stalled(krylov *k, double rr, double heavy, bool only_heavy_left)
{
    bool progress = only_heavy_left ? heavy < 0.9 * k->best_heavy : rr < 0.5 * k->best_true_rr;
    if (progress) {
        k->best_heavy = only_heavy_left ? heavy : k->best_heavy;
        k->best_true_rr = fmin(k->best_true_rr, rr);
        k->strikes = 0;
    } else if (only_heavy_left || rr > 1.1 * k->rr) {
        k->strikes++;
    }
    return k->strikes >= (only_heavy_left ? MAX_HEAVY_STRIKES : MAX_STRIKES) || !(rr > 0);
}

/* Ends a reliable update. The report's sums hold the checked residual and the heavy-quark sum; `sums` holds rho and
 * |r|^2 for the new r, and |x|^2 for the correction that has just been added to the solution. */
SLOT_KERNEL(krylov_settle, no_args)
{
    krylov *k = &s->krylov;
    slot_report *report = &s->report;
    const double residual = report->sum[MAX_SUMS - 2], heavy = report->sum[MAX_SUMS - 1], rr = sums[2];
    const bool plain_met = k->target < 0 || residual <= k->target;
    report_residual(s, residual);
    report->updates++;
    /* A correction that has removed most of the last residual was about the error of the last solution. */
    const double last_residual = k->ratio * k->updated_rr;
    if (residual < 0.04 * last_residual)
        report->gain = fmax(report->gain, sums[3] / last_residual);

    if (!is_finite(residual) || !is_finite(rr))
        report->end = END_BREAKDOWN;
    else if (plain_met && (k->heavy_target < 0 || heavy <= k->heavy_target))
        report->end = END_CONVERGED;
    else if (report->iterations >= k->limit)
        report->end = END_LIMIT;
    else if (k->ending != END_NONE)
        report->end = k->ending;
    else if (has_stalled(k, rr, heavy, plain_met))
        report->end = END_DRIFT;
    s->gates = report->end == END_NONE ? GATE_ITERATE : 0;

    c_keep(k->rho, c_from(sums));
    k->ratio = residual / rr;
    k->trigger = plain_met ? 0 : 0.9 * k->target / k->ratio;
    k->rr = k->peak_rr = k->best_rr = k->updated_rr = rr;
    k->best_at = k->updated_at = report->iterations;
    k->restart = k->discard = false;
}
