#include "systems/dirac_operator.h"

#include "solvers/vectors.h"

#include <string.h>

_Static_assert(sizeof(dirac_matrices) <= sizeof(((linear_operator *)0)->parameters), "an operator has room for them");

static void apply(launch_context *l, const linear_operator *op, int fields, bool adjoint, factor_vectors v,
                  fusion fused)
{
    const dirac_matrices *m = matrices_of(op);
    action_of(m->kind.action)
        ->apply(l, &m->kind, fields, adjoint ? factor_adjoint(m->iterated) : m->iterated, v, fused);
}

static void residual(launch_context *l, const linear_operator *op)
{
    const dirac_matrices *m = matrices_of(op);
    product_apply(l, &m->kind, PRECISE, &m->checked, (product_vectors){V_WORK0, V_Y, V_WORK2, {V_WORK1, V_WORK3}},
                  (fusion){FUSE_RESIDUAL, m->checked_is_shifted, .y = V_RHS, .z = V_Y});
}

int iterated_residual_place(const linear_operator *op)
{
    return matrices_of(op)->left.count == 1 ? V_WORK1 : V_WORK0;
}

static int apply_left(launch_context *l, const linear_operator *op)
{
    const dirac_matrices *m = matrices_of(op);
    const int out = iterated_residual_place(op);
    product_apply(l, &m->kind, PRECISE, &m->left, (product_vectors){out, V_WORK0, V_WORK1, {V_WORK2, V_WORK3}},
                  (fusion){0});
    return out;
}

static size_t halo_bytes(const linear_operator *op)
{
    return operator_halo_bytes(&op->lattice, &matrices_of(op)->kind, op->parity);
}

static void append(product *p, factor f)
{
    p->factor[p->count++] = f;
}

/* M^+ M, A S and A A (A^-1 S) are all F^+ F plus the mass term. */
static void iterate_on_root(dirac_matrices *m)
{
    const factor checked = m->checked.factor[0];
    append(&m->left, checked.form == FORM_FULL ? factor_adjoint(checked) : (factor){FORM_SITE, false});
    if (checked.form == FORM_SCHUR_LEFT || checked.form == FORM_SCHUR_RIGHT)
        append(&m->left, (factor){FORM_SITE, false});
    m->iterated = (factor){FORM_ROOT, false};
}

linear_operator operator_for(const geometry *g, const linear_system *s, int pass, bool hermitian, int precision)
{
    static const operator_methods methods = {apply, residual, apply_left, halo_bytes};
    const action *a = action_of(s->action.kind);
    dirac_matrices m = {{s->action.kind, system_schur_parity(s), .precision = {PRECISION_DOUBLE, precision}},
                        system_is_shifted(s),
                        system_product(s)};
    /* The residual of the asymmetric complement is that of the full system, so it is the one to check. */
    if (is_reduced(s))
        m.checked = (product){1, {{FORM_SCHUR, pass_is_daggered(s, pass)}}};
    else if (count_passes(s) == 2)
        m.checked = (product){1, {m.checked.factor[1 - pass]}};
    m.iterated = m.checked.factor[0];
    const bool needs_square = hermitian && m.checked.count == 1, on_root = needs_square && has_root(s);
    if (on_root) {
        iterate_on_root(&m);
    } else {
        if (is_reduced(s) && s->schur == QUARKD_SYMMETRIC) {
            m.iterated.form = FORM_SCHUR_LEFT;
            append(&m.left, (factor){FORM_SITE_INVERSE, m.iterated.dagger});
        }
        if (needs_square)
            append(&m.left, factor_adjoint(m.iterated));
    }
    linear_operator op = {&methods,
                          a->name,
                          *g,
                          is_reduced(s) ? system_schur_parity(s) : system_parity(s),
                          precision,
                          on_root || system_is_shifted(s),
                          a->needs_spare,
                          s->action.flips & OPEN_IN_TIME ? 2 : 0,
                          a->iteration_passes};
    memcpy(op.parameters, &m, sizeof m);
    return op;
}

quarkd_status operator_bind(bound_operator *b, gauge_field *u, const action_parameters *p,
                            const unsigned further_forms[2], const int link_reals[2], quarkd_error *err)
{
    dirac_matrices *m = (dirac_matrices *)b->op.parameters;
    const unsigned forms[] = {further_forms[PRECISE], further_forms[SLOPPY] | FORM_BIT(m->iterated.form)};
    dirac_operator op = {m->kind};
    for (int fields = PRECISE; fields <= SLOPPY; fields++)
        op.kind.link_reals[fields] =
            choose_link_reals(u->device, &b->op.lattice, op.kind.precision[fields], link_reals[fields]);
    quarkd_status status = QUARKD_OK;
    for (int fields = PRECISE; fields <= SLOPPY && !status; fields++)
        status = action_of(p->kind)->bind(&op, u, p, fields, forms[fields], &b->model, err);
    if (status)
        holds_release(&op.holds);
    m->kind = op.kind;
    b->holds = op.holds;
    return status;
}
