/* Computes the links of a coarse level from P and the operator of the level above. */
#pragma once
#include "precond/multigrid/levels.h"
#include "systems/dirac_operator.h"

/* Gives the bytes of the faces of any P. */
size_t galerkin_halo_bytes(const geometry *, const hierarchy *);

/* Queues the matrices of some of this rank's sites. The calls go through them in order. The context is that of the fine
 * level, and its first slot's PRECISE fields must be in single precision. */
void queue_galerkin(const launch_context *, const operator_kind *, const hierarchy *, int level, size_t first_site,
                    size_t sites);
