/* Restarted GCR. It is flexible: each direction z is whatever the preconditioner makes of the residual, and is kept
 * beside w = K z, so the preconditioner may be any approximate inverse and may change from step to step. */
#include "lattice/basis.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"

#define Z(k) (V_T + 2 * (k))
#define W(k) (V_T + 2 * (k) + 1)

/* Makes w_k orthogonal to the earlier ones, and moves z_k with it. */
static void orthogonalise(launch_context *l, int precision, int k)
{
    term w[MAX_RESTART] = {{W(k), UNIT_COEFFICIENT}}, z[MAX_RESTART] = {{Z(k), UNIT_COEFFICIENT}};
    for (int j = 0; j < k; j++) {
        w[1 + j] = (term){W(j), TABLE_BASIS + j};
        z[1 + j] = (term){Z(j), TABLE_BASIS + j};
    }
    for (int j = 0; j < k; j += 4) {
        basis_dots(l, precision, W(k), (int[]){W(j), W(j + 1), W(j + 2), W(j + 3)}, k - j < 4 ? k - j : 4);
        launch_reduction(l, KERNEL_gcr_overlaps, &(place_args){j});
    }
    basis_combine(l, precision, W(k), w, 1 + k, false);
    basis_combine(l, precision, Z(k), z, 1 + k, false);
}

/* A step that gains nothing leaves the residual as it was, so the next would repeat it. A hard solve gives
 * the preconditioner the next vector of Arnoldi's process instead, as flexible GMRES does. That costs a pass. */
static int next_input(launch_context *l, const krylov_problem *p, int k)
{
    if (!k || !p->preconditioner.is_hard)
        return V_R;
    basis_combine(l, p->op.precision, W(k), (term[]){{V_R, TABLE_BASIS}, {W(k - 1), TABLE_BASIS + 1}}, 2, false);
    return W(k);
}

/* Runs from one restart to the next. A slot that freezes on the way starts the next cycle afresh. */
static void gcr_cycle(launch_context *l, const krylov_problem *p)
{
    const int precision = p->op.precision;
    l->gate = GATE_ITERATE;
    for (int k = 0; k < p->length; k++) {
        if (p->preconditioner.apply)
            p->preconditioner.apply(l, p, Z(k), next_input(l, p, k));
        else
            basis_combine(l, precision, Z(k), (term[]){{V_R, UNIT_COEFFICIENT}}, 1, false);
        krylov_apply(l, p, W(k), Z(k), (fusion){0});
        if (k)
            orthogonalise(l, precision, k);
        basis_dots(l, precision, W(k), (int[]){W(k), V_R}, 2);
        launch_reduction(l, KERNEL_gcr_alpha, &(place_args){k});
        basis_accumulate(l, precision, V_X, (term[]){{Z(k), TABLE_STEP}}, 1);
        basis_combine(l, precision, V_R, (term[]){{V_R, UNIT_COEFFICIENT}, {W(k), TABLE_STEP + 1}}, 2, true);
        if (p->method->one_cycle_blocks)
            launch_reduction(l, KERNEL_multigrid_judge, &(place_args){(int)p->length - 1 - k});
        else
            launch_reduction(l, KERNEL_gcr_judge, NULL);
    }
}

const krylov_method gcr_method = {.name = "gcr",
                                  .vectors = 3,
                                  .default_length = 8,
                                  .max_length = MAX_RESTART,
                                  .flexible = true,
                                  .patience = 50,
                                  .iterate = gcr_cycle};

/* A strong preconditioner gains nothing from a long cycle, and has failed if a few iterations make no progress. */
const krylov_method multigrid_method = {.name = "multigrid",
                                        .vectors = 3,
                                        .default_length = 4,
                                        .max_length = MAX_RESTART,
                                        .flexible = true,
                                        .one_cycle_blocks = true,
                                        .patience = 12,
                                        .iterate = gcr_cycle};
