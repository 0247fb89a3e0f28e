/* Multigrid as a preconditioner: how one solve finds or builds the kept state that its cycles read.
 *
 * A hierarchy serves nearby masses and both signs of mu, and each of those has its own inverses. Whatever is missing is
 * built by the first solve that needs it, while the same user's other solves wait. If it cannot be built, the solve
 * goes on with the action's usual Krylov solver. */
#pragma once
#include "systems/preconditioner.h"

typedef struct {
    struct multigrid *builders; /* the solves that are building something */
} multigrid_records;

preconditioner *multigrid_create(multigrid_records *);
