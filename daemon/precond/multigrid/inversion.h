/* Inverts what a cycle needs for one mass: the site matrices of each level, and the dense level's Schur complement. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/hierarchy.h"

/* Queues X^-1 for every site of a level. The scratch has the bytes that the first function gives. */
size_t site_inversion_bytes(const hierarchy *);
void invert_sites(launch_context *, const hierarchy *, const coarse_inverses *, int level, void *scratch);

/* Starts a task that fills in all the inverses' arrays. If it gives a task, that must be destroyed, after a failure
 * too. */
quarkd_status inversion_create(device *, const geometry *, const hierarchy *, const coarse_inverses *, task **,
                               quarkd_error *);
