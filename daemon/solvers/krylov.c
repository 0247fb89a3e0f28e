#include "solvers/krylov.h"

#include "lattice/algebra.h"
#include "solvers/vectors.h"

static const krylov_method *const method_table[] = {
    [QUARKD_CG] = &cg_method,   [QUARKD_BICGSTAB] = &bicgstab_method,     [QUARKD_MULTI_SHIFT_CG] = &multi_shift_method,
    [QUARKD_GCR] = &gcr_method, [QUARKD_BICGSTAB_L] = &bicgstab_l_method, [QUARKD_EIGCG] = &eigcg_method};

const krylov_method *method_of(quarkd_solver solver)
{
    return (unsigned)solver < (unsigned)COUNT(method_table) ? method_table[solver] : NULL;
}

int residual_place(const krylov_problem *p)
{
    return p->left.count == 1 ? V_WORK1 : V_WORK0;
}

void krylov_checked_residual(launch_context *l, const krylov_problem *p)
{
    product_apply(l, &p->op, PRECISE, &p->checked, (product_vectors){V_WORK0, V_Y, V_WORK2, {V_WORK1, V_WORK3}},
                  (fusion){FUSE_RESIDUAL, p->shifted, .y = V_RHS, .z = V_Y});
    report_sums(l, MAX_SUMS - 2);
}

void krylov_residual(launch_context *l, const krylov_problem *p)
{
    krylov_checked_residual(l, p);
    product_apply(l, &p->op, PRECISE, &p->left,
                  (product_vectors){residual_place(p), V_WORK0, V_WORK1, {V_WORK2, V_WORK3}}, (fusion){0});
}

void krylov_update(const launch_context *batch, const krylov_problem *p)
{
    const int precision = p->op.precision[SLOPPY];
    launch_context l = *batch;
    l.gate = GATE_UPDATE;
    l.sparse = true;

    solution_flush(&l, precision, V_Y, V_X);
    krylov_residual(&l, p);
    residual_replace(&l, precision, V_R, V_P, residual_place(p), V_X, method_of(p->solver)->shadow);
    launch_reduction(&l, KERNEL_krylov_settle, NULL);
}

void krylov_apply(launch_context *l, const krylov_problem *p, int out, int in, fusion fused)
{
    action_of(p->op.action)
        ->apply(l, &p->op, SLOPPY, p->iterated, (factor_vectors){out, in, {V_WORK0, V_WORK1}}, fused);
}

void krylov_iterate(const launch_context *batch, const krylov_problem *p, int iterations)
{
    launch_context l = *batch;
    const int cycles = !p->length ? iterations : iterations > p->length ? iterations / p->length : 1;
    for (int i = 0; i < cycles; i++)
        method_of(p->solver)->iterate(&l, p);
}
