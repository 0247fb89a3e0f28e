#include "precond/minimal_residual.h"

#include "base/heap.h"
#include "lattice/basis.h"
#include "solvers/vectors.h"

static void apply(launch_context *l, const krylov_problem *p, int z, int r)
{
    const int precision = p->op.precision, steps = (int)p->preconditioner.parameters[0];
    for (int step = 0; step < steps; step++) {
        const int s = step ? V_P : r;
        krylov_apply(l, p, V_V, s, (fusion){FUSE_MINIMISE, .z = s}); /* v = K s */
        launch_reduction(l, KERNEL_mr_step, NULL);
        const term terms[] = {{z, UNIT_COEFFICIENT}, {s, TABLE_STEP}};
        basis_combine(l, precision, z, terms + !step, 2 - !step, false); /* z += a s */
        if (step + 1 < steps)
            basis_combine(l, precision, V_P, (term[]){{s, UNIT_COEFFICIENT}, {V_V, TABLE_STEP + 1}}, 2, false);
    }
}

preconditioner *minimal_residual_create(int steps)
{
    static const preconditioner_type type = {0};
    preconditioner *p = NEW(preconditioner);
    *p = (preconditioner){&type, {steps ? apply : NULL, .parameters = {(uint64_t)steps}}};
    return p;
}
