#include "dirac/action.h"

static const action *const action_table[] = {[QUARKD_WILSON] = &wilson_action, [QUARKD_CLOVER] = &clover_action};

const action *action_of(quarkd_action_kind kind)
{
    return (unsigned)kind < (unsigned)COUNT(action_table) ? action_table[kind] : NULL;
}

factor factor_adjoint(factor f)
{
    operator_form form = f.form == FORM_SCHUR_LEFT    ? FORM_SCHUR_RIGHT
                         : f.form == FORM_SCHUR_RIGHT ? FORM_SCHUR_LEFT
                                                      : f.form;
    return (factor){form, !f.dagger};
}

quarkd_status operator_reserve_halo(device *d, const geometry *g, const operator_kind *kind, int parity, int width,
                                    quarkd_error *err)
{
    const size_t bytes = ghost_bytes(g, action_of(kind->action)->ghosts, parity, kind->precision[PRECISE]);
    return halo_reserve(&d->halo, d->setup, (size_t)width * bytes, err);
}

dirac_operator operator_share(const dirac_operator *op)
{
    for (int i = 0; i < MAX_HELD; i++)
        if (op->held[i])
            op->held[i]->holders++;
    return *op;
}

void operator_release(dirac_operator *op)
{
    for (int i = 0; i < MAX_HELD; i++) {
        derived_release(op->held[i]);
        op->held[i] = NULL;
    }
}
