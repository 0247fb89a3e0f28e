/* BiCGStab(l) (Sleijpen and Fokkema): l steps of BiCG, then a minimal-residual polynomial of degree l, which copes with
 * the complex eigenvalues that stall BiCGStab. Each step of BiCG counts as an iteration. */
#include "lattice/basis.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"

/* K^j times the residual and the direction. */
#define R(j) (V_R + 2 * (j))
#define U(j) (V_P + 2 * (j))

_Static_assert(V_P == V_R + 1, "the two alternate");

/* out = first + coefficient * second */
static void add(launch_context *l, const krylov_problem *p, int out, int first, int coefficient, int second)
{
    const term terms[] = {{first, UNIT_COEFFICIENT}, {second, coefficient}};
    basis_combine(l, p->op.precision, out, terms, 2, false);
}

static void bicg_step(launch_context *l, const krylov_problem *p, int j)
{
    krylov_apply(l, p, U(j + 1), U(j), (fusion){.kind = FUSE_SHADOW});
    l->gate = GATE_ITERATE | GATE_STEP;
    launch_reduction(l, KERNEL_bicg_alpha, NULL);
    l->gate = GATE_ITERATE;
    basis_accumulate(l, p->op.precision, V_X, (term[]){{U(0), TABLE_STEP}}, 1);
    for (int i = 0; i <= j; i++)
        add(l, p, R(i), R(i), TABLE_STEP + 1, U(i + 1));
    const bool last = j + 1 == p->length;
    krylov_apply(l, p, R(j + 1), R(j), (fusion){.kind = last ? FUSE_NOTHING : FUSE_SHADOW});
    if (last)
        return;
    launch_reduction(l, KERNEL_bicg_beta, NULL);
    for (int i = 0; i <= j + 1; i++)
        add(l, p, U(i), R(i), TABLE_BETA + 1, U(i));
}

static void bicgstab_l_cycle(launch_context *l, const krylov_problem *p)
{
    const int precision = p->op.precision, n = (int)p->length;
    l->gate = GATE_ITERATE;
    for (int j = 0; j < n; j++)
        bicg_step(l, p, j);

    term x[MAX_DEGREE], u[MAX_DEGREE + 1] = {{U(0), UNIT_COEFFICIENT}}, r[MAX_DEGREE + 1] = {{R(0), UNIT_COEFFICIENT}};
    for (int j = 0; j <= n; j++) {
        basis_dots(l, precision, R(j), (int[]){R(1), R(2), R(3), R(4)}, n);
        launch_reduction(l, KERNEL_bicg_gram, &(place_args){j});
    }
    for (int j = 0; j < n; j++) {
        x[j] = (term){R(j), TABLE_BASIS + 2 * j};
        u[1 + j] = (term){U(j + 1), TABLE_BASIS + 2 * j + 1};
        r[1 + j] = (term){R(j + 1), TABLE_BASIS + 2 * j + 1};
    }
    basis_accumulate(l, precision, V_X, x, n);
    basis_combine(l, precision, U(0), u, n + 1, false);
    basis_combine(l, precision, R(0), r, n + 1, true);
    launch_reduction(l, KERNEL_bicg_judge, &(place_args){n});
    l->gate = GATE_STEP;
    add(l, p, U(0), R(0), TABLE_BETA + 1, U(0));
}

const krylov_method bicgstab_l_method = {.name = "bicgstab-l",
                                         .vectors = 2,
                                         .default_length = 2,
                                         .max_length = MAX_DEGREE,
                                         .shadow = true,
                                         .patience = 50,
                                         .iterate = bicgstab_l_cycle};
