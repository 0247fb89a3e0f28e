/* Builds a hierarchy for one operator.
 *
 * The smoother damps noise into vectors that are rich in the low modes. Their pieces on each aggregate and chirality,
 * made orthonormal, are P. Each vector is then replaced by one cycle applied to it, which is a step of inverse
 * iteration, and P and the coarse operator are made again. Each further level gets its vectors from these in the same
 * way.
 *
 * A field that differs little from another can start from that one's hierarchy instead of from noise. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/hierarchy.h"

typedef struct {
    const hierarchy *earlier; /* It has the same shape, or is NULL. */
    bool refreshes;           /* Its vectors are improved once. Otherwise only the coarse operators are made again. */
} set_up_start;

/* Starts a task that fills in the hierarchy. Both hierarchies must outlast it. If it gives a task, that must be
 * destroyed, after a failure too. */
quarkd_status set_up_create(gauge_field *, const action_parameters *, hierarchy *, set_up_start, task **,
                            quarkd_error *);

/* Starts to compile the kernels of a set-up from noise, and says whether that has ended. It takes no memory for the
 * hierarchy. A failure counts as an end, and is left for the set-up to report. */
bool set_up_is_compiled(gauge_field *, const action_parameters *, hierarchy);
