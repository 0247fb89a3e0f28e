/* Tasks that move a space's vectors between the device and a client, or measure them. If one of these gives a task,
 * that must be destroyed, after a failure too. The caller holds the space. */
#pragma once
#include "lattice/task.h"
#include "precond/deflation/space.h"

/* Copies the vectors of the pairs from `first` on. In the arrays they have the norm 1. */
quarkd_status copying_create(space *, const normal_operator *, int first, int count, const field_array *, bool inward,
                             task **, quarkd_error *);

/* Sets the values and the residuals of a space that is not complete, or of a copy of one that is. */
quarkd_status measuring_create(space *, const normal_operator *, task **, quarkd_error *);
const space *measuring_result(const task *);
