/* Finds a hierarchy's inverses for one mass. The device inverts the site matrices, and LAPACK the last level. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/hierarchy.h"

/* Starts a task that fills in the arrays of the inverses, and fails with QUARKD_SINGULAR if the last level has none. If
 * it gives a task, that must be destroyed, after a failure too. */
quarkd_status inversion_create(device *, const geometry *, const hierarchy *, const coarse_inverses *, task **,
                               quarkd_error *);
