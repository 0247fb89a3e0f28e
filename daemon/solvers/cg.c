/* Conjugate gradient for K = F^+ F + shift, and its two relatives. (p, K p) is known once F p is, so K p is never
 * stored. */
#include "lattice/algebra.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"

/* Finds alpha, the new residual and beta. The two kernels turn the sums into those coefficients. */
static void descend(launch_context *l, const krylov_problem *p, kernel_id find_alpha, kernel_id find_beta)
{
    l->gate = GATE_ITERATE;
    krylov_apply(l, p, V_V, V_P, (fusion){FUSE_NORM, p->op.shifted, .z = V_P}); /* v = F p */
    l->gate = GATE_ITERATE | GATE_STEP;
    launch_reduction(l, find_alpha, NULL);
    l->gate = GATE_ITERATE;
    /* r -= alpha (F^+ v + shift p) */
    krylov_apply_adjoint(l, p, V_R, V_V, (fusion){FUSE_DESCENT, p->op.shifted, .z = V_P});
    launch_reduction(l, find_beta, NULL);
    l->gate = GATE_STEP;
}

static void cg_iterate(launch_context *l, const krylov_problem *p)
{
    descend(l, p, KERNEL_cg_alpha, KERNEL_cg_beta);
    cg_step(l, p->op.precision, V_X, V_P, V_R);
}

/* This iteration also keeps each residual, from V_T on, and the coefficients, in the slot's table. */
static void eigcg_iterate(launch_context *l, const krylov_problem *p)
{
    l->gate = GATE_ITERATE;
    window_keep(l, p->op.precision, V_T, V_R);
    descend(l, p, KERNEL_eigcg_alpha, KERNEL_cg_beta);
    cg_step(l, p->op.precision, V_X, V_P, V_R);
}

/* This iteration also updates the slot's further shifts. */
static void multi_shift_iterate(launch_context *l, const krylov_problem *p)
{
    descend(l, p, KERNEL_cg_alpha, KERNEL_shifts_beta);
    shifts_step(l, p->op.precision, V_P, V_R);
    cg_step(l, p->op.precision, V_X, V_P, V_R);
}

#define LIKE_CG .vectors = 3, .hermitian = true, .patience = 2000
const krylov_method cg_method = {"cg", LIKE_CG, .iterate = cg_iterate};
const krylov_method eigcg_method = {"eigcg", LIKE_CG, .iterate = eigcg_iterate};
const krylov_method multi_shift_method = {"multi-shift-cg", LIKE_CG, .iterate = multi_shift_iterate};
