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
