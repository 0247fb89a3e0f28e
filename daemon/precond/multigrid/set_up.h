/* Builds a hierarchy for one operator.
 *
 * The smoother damps noise into vectors that are rich in the low modes. Their pieces on each aggregate and chirality,
 * made orthonormal, are P. Each vector is then replaced by one cycle applied to it, which is a step of inverse
 * iteration, and P and the coarse operator are made again. Level 1 gets its own vectors from these in the same way.
 *
 * The coarse operators are found by applying the operator above to the columns of P, so they hold its boundary signs
 * and its halos without knowing of them. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/hierarchy.h"

/* Starts a task that fills in the hierarchy's arrays. If it gives a task, that must be destroyed, after a failure too.
 */
quarkd_status set_up_create(gauge_field *, const action_parameters *, const hierarchy *, task **, quarkd_error *);
