/* BiCGStab (van der Vorst), with two reductions an iteration, both fused into the operator. */
#include "lattice/algebra.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"

static void bicgstab_iterate(launch_context *l, const krylov_problem *p)
{
    const int precision = p->op.precision;

    l->gate = GATE_ITERATE;
    krylov_apply(l, p, V_V, V_P, (fusion){.kind = FUSE_SHADOW}); /* v = K p */
    l->gate = GATE_ITERATE | GATE_STEP;
    launch_reduction(l, KERNEL_bicgstab_alpha, NULL);

    l->gate = GATE_ITERATE;
    bicgstab_half_step(l, precision, V_R, V_V);
    krylov_apply(l, p, V_T, V_R, (fusion){FUSE_MINIMISE, .z = V_R}); /* t = K r */
    launch_reduction(l, KERNEL_bicgstab_omega, NULL);

    l->gate = GATE_STEP;
    bicgstab_step(l, precision, V_X, V_P, V_R, V_V, V_T);
}

const krylov_method bicgstab_method = {
    .name = "bicgstab", .vectors = 4, .shadow = true, .patience = 50, .iterate = bicgstab_iterate};
