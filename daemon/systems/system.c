#include "systems/system.h"

quarkd_status system_check(const linear_system *s, quarkd_error *err)
{
    TRY(action_check(&s->action, err));
    if ((unsigned)s->matrix > QUARKD_NORMAL || (unsigned)s->sites > QUARKD_ODD_SITES ||
        (unsigned)s->reduce_to > QUARKD_ODD_SITES || (unsigned)s->schur > QUARKD_NO_SCHUR)
        return fail(err, QUARKD_INVALID, "the system's matrix, sites or Schur form is not one that this daemon knows");
    if (s->sites != QUARKD_ALL_SITES && s->schur == QUARKD_NO_SCHUR)
        return fail(err, QUARKD_INVALID,
                    "a system on one parity is a Schur complement; choose symmetric or asymmetric");
    if (!(s->shift >= 0 && s->shift <= 1e12))
        return fail(err, QUARKD_INVALID, "shift is %g; it must be between 0 and 1e12", s->shift);
    if (s->shift != 0 && s->matrix != QUARKD_NORMAL)
        return fail(err, QUARKD_INVALID, "only the normal matrix takes a shift");
    return QUARKD_OK;
}

double system_factor(const linear_system *s)
{
    if (!(s->action.given & GIVEN_NORMALISATION) || (s->sites != QUARKD_ALL_SITES && s->schur == QUARKD_SYMMETRIC))
        return 1;
    const double two_kappa = 1 / action_of(s->action.kind)->diagonal(&s->action);
    return s->matrix == QUARKD_NORMAL ? two_kappa * two_kappa : two_kappa;
}

int system_parity(const linear_system *s)
{
    return s->sites == QUARKD_ALL_SITES ? BOTH_PARITIES : system_schur_parity(s);
}

int system_schur_parity(const linear_system *s)
{
    return (s->sites == QUARKD_ALL_SITES ? s->reduce_to : s->sites) == QUARKD_ODD_SITES ? ODD : EVEN;
}

bool has_root(const linear_system *s)
{
    return action_of(s->action.kind)->normal_shift;
}

bool system_is_shifted(const linear_system *s)
{
    return s->shift != 0 || (s->matrix == QUARKD_NORMAL && has_root(s));
}

double slot_shift(const linear_system *s)
{
    return s->shift / system_factor(s) + (has_root(s) ? action_of(s->action.kind)->normal_shift(&s->action) : 0);
}

product system_product(const linear_system *s)
{
    if (s->matrix == QUARKD_NORMAL && has_root(s))
        return (product){2, {{FORM_ROOT, false}, {FORM_ROOT, true}}};
    factor m = {s->sites == QUARKD_ALL_SITES   ? FORM_FULL
                : s->schur == QUARKD_SYMMETRIC ? FORM_SCHUR_LEFT
                                               : FORM_SCHUR,
                false};
    if (s->matrix == QUARKD_NORMAL)
        return (product){2, {m, factor_adjoint(m)}};
    return (product){1, {s->matrix == QUARKD_M ? m : factor_adjoint(m)}};
}

unsigned product_forms(const product *p)
{
    unsigned forms = 0;
    for (int i = 0; i < p->count; i++)
        forms |= FORM_BIT(p->factor[i].form);
    return forms;
}

void product_apply(launch_context *l, const operator_kind *kind, int fields, const product *p, product_vectors v,
                   fusion fused)
{
    const action *a = action_of(kind->action);
    for (int i = 0; i < p->count; i++) {
        const bool last = i == p->count - 1;
        factor_vectors vectors = {last ? v.out : v.middle, i ? v.middle : v.in, {v.temporary[0], v.temporary[1]}};
        a->apply(l, kind, fields, p->factor[i], vectors, last ? fused : (fusion){0});
    }
}

bool is_reduced(const linear_system *s)
{
    return s->sites == QUARKD_ALL_SITES && s->schur != QUARKD_NO_SCHUR && !system_is_shifted(s);
}

int count_passes(const linear_system *s)
{
    return (is_reduced(s) || s->by_factors) && s->matrix == QUARKD_NORMAL ? 2 : 1;
}

bool pass_is_daggered(const linear_system *s, int pass)
{
    return s->matrix == QUARKD_M_DAGGER || (s->matrix == QUARKD_NORMAL && pass == 0);
}

double factor_norm(const linear_system *s)
{
    return s->sites != QUARKD_ALL_SITES && s->schur == QUARKD_SYMMETRIC
               ? 2
               : action_of(s->action.kind)->norm_bound(&s->action);
}
