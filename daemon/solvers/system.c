#include "solvers/system.h"

#include <math.h>

static quarkd_status check_action(const action_parameters *p, quarkd_error *err)
{
    const action *a = action_of(p->kind);
    if (!a)
        return fail(err, QUARKD_INVALID, "this daemon has no action number %d", (int)p->kind);
    const struct {
        const char *name;
        double value;
    } couplings[] = {{"mass", p->mass}, {"csw", p->csw}, {"csw_t", p->csw_t}, {"anisotropy", p->anisotropy}};
    for (int i = 0; i < COUNT(couplings); i++)
        if (!(fabs(couplings[i].value) <= 1e6))
            return fail(err, QUARKD_INVALID, "%s is %g; it must be a number between -1e6 and 1e6", couplings[i].name,
                        couplings[i].value);
    if (p->anisotropy < 1e-6)
        return fail(err, QUARKD_INVALID, "anisotropy is %g; it must be at least 1e-6", p->anisotropy);
    return a->check(p, err);
}

quarkd_status system_check(const linear_system *s, quarkd_error *err)
{
    TRY(check_action(&s->action, err));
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

int system_parity(const linear_system *s)
{
    return s->sites == QUARKD_ALL_SITES ? BOTH_PARITIES : system_schur_parity(s);
}

int system_schur_parity(const linear_system *s)
{
    return (s->sites == QUARKD_ALL_SITES ? s->reduce_to : s->sites) == QUARKD_ODD_SITES ? ODD : EVEN;
}

product system_product(const linear_system *s)
{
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

void product_apply(lane *l, const operator_kind *kind, int fields, const product *p, product_vectors v, fusion fused)
{
    const action *a = action_of(kind->action);
    for (int i = 0; i < p->count; i++) {
        const bool last = i == p->count - 1;
        factor_vectors vectors = {last ? v.out : v.middle, i ? v.middle : v.in, {v.temporary[0], v.temporary[1]}};
        a->apply(l, kind, fields, p->factor[i], vectors, last ? fused : (fusion){0});
    }
}
