#include "solvers/krylov.h"

#include "lattice/algebra.h"
#include "solvers/vectors.h"

void krylov_checked_residual(launch_context *l, const krylov_problem *p)
{
    p->op.methods->residual(l, &p->op);
    report_sums(l, MAX_SUMS - 2);
}

int krylov_iterated_residual(launch_context *l, const krylov_problem *p)
{
    krylov_checked_residual(l, p);
    return p->op.methods->apply_left ? p->op.methods->apply_left(l, &p->op) : V_WORK0;
}

void krylov_update(const launch_context *batch, const krylov_problem *p)
{
    launch_context l = *batch;
    l.gate = GATE_UPDATE;
    l.sparse = true;
    solution_flush(&l, p->op.precision, V_Y, V_X);
    const int residual = krylov_iterated_residual(&l, p);
    residual_replace(&l, p->op.precision, V_R, V_P, residual, V_X, p->method->shadow);
    launch_reduction(&l, KERNEL_krylov_settle, NULL);
}

void krylov_apply(launch_context *l, const krylov_problem *p, int out, int in, fusion fused)
{
    p->op.methods->apply(l, &p->op, SLOPPY, false, (factor_vectors){out, in, {V_WORK0, V_WORK1}}, fused);
}

void krylov_apply_adjoint(launch_context *l, const krylov_problem *p, int out, int in, fusion fused)
{
    p->op.methods->apply(l, &p->op, SLOPPY, true, (factor_vectors){out, in, {V_WORK0, V_WORK1}}, fused);
}

void krylov_iterate(const launch_context *batch, const krylov_problem *p, int iterations)
{
    launch_context l = *batch;
    const bool has_several = iterations > p->length && !p->method->one_cycle_blocks;
    const int cycles = !p->length ? iterations : has_several ? iterations / (int)p->length : 1;
    for (int i = 0; i < cycles; i++)
        p->method->iterate(&l, p);
}
