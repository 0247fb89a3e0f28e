/* Conjugate gradient for K = F^+ F + shift. (p, K p) is known once F p is, so K p is never stored. */
#include "lattice/algebra.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"

static void cg_iterate(launch_context *l, const krylov_problem *p)
{
    const bool multi_shift = p->solver == QUARKD_MULTI_SHIFT_CG, keeps = p->solver == QUARKD_EIGCG;
    const action *a = action_of(p->op.action);

    l->gate = GATE_ITERATE;
    if (keeps)
        window_keep(l, p->op.precision[SLOPPY], V_T, V_R);
    a->apply(l, &p->op, SLOPPY, p->iterated, (factor_vectors){V_V, V_P, {V_WORK0, V_WORK1}},
             (fusion){FUSE_NORM, p->iteration_shifted, .z = V_P}); /* v = F p */
    l->gate = GATE_ITERATE | GATE_STEP;
    launch_reduction(l, keeps ? KERNEL_eigcg_alpha : KERNEL_cg_alpha, NULL);

    l->gate = GATE_ITERATE;
    a->apply(l, &p->op, SLOPPY, factor_adjoint(p->iterated), (factor_vectors){V_R, V_V, {V_WORK0, V_WORK1}},
             (fusion){FUSE_DESCENT, p->iteration_shifted, .z = V_P}); /* r -= alpha (F^+ v + shift p) */
    launch_reduction(l, multi_shift ? KERNEL_shifts_beta : KERNEL_cg_beta, NULL);

    l->gate = GATE_STEP;
    if (multi_shift)
        shifts_step(l, p->op.precision[SLOPPY], V_P, V_R);
    cg_step(l, p->op.precision[SLOPPY], V_X, V_P, V_R);
}

const krylov_method cg_method = {
    .name = "cg", .vectors = 3, .hermitian = true, .patience = 2000, .iterate = cg_iterate};
const krylov_method eigcg_method = {
    .name = "eigcg", .vectors = 3, .hermitian = true, .patience = 2000, .iterate = cg_iterate};
const krylov_method multi_shift_method = {
    .name = "multi-shift-cg", .vectors = 3, .hermitian = true, .patience = 2000, .iterate = cg_iterate};
