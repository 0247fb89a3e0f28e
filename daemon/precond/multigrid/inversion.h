/* Inverts what a cycle needs for one mass: the site matrices of level 1, and the last level. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/hierarchy.h"

/* Queues X^-1 for every site. `scratch` has room for twice the elements, as floats. */
void invert_sites(launch_context *, const hierarchy *, const coarse_inverses *, float *scratch);

/* Starts a task that fills in all the inverses' arrays. If it gives a task, that must be destroyed, after a failure
 * too.
 */
quarkd_status inversion_create(device *, const geometry *, const hierarchy *, const coarse_inverses *, task **,
                               quarkd_error *);
