/* Multigrid as a preconditioner: how one solve finds or builds the kept state that its cycles read.
 *
 * Whatever is missing is built by the first solve that needs it, while the same user's other solves wait. If it cannot
 * be built, the solve goes on with the action's usual Krylov solver. */
#pragma once
#include "systems/preconditioner.h"

typedef struct {
    struct multigrid *builders; /* the solves that are building something */
} multigrid_records;

preconditioner *multigrid_create(multigrid_records *, gauge_field *, const solve_request *);

/* What stands between a solve and its first cycle. */
typedef enum {
    MULTIGRID_AT_HAND,
    MULTIGRID_TO_INVERT,
    MULTIGRID_TO_CARRY,
    MULTIGRID_TO_REFRESH,
    MULTIGRID_TO_BUILD
} multigrid_distance;

multigrid_distance multigrid_distance_for(gauge_field *, const solve_request *);

/* Starts to compile the kernels that would build this solve's hierarchy, and says whether that has ended. */
bool multigrid_is_compiled(gauge_field *, const solve_request *);
