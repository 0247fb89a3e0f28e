/* Computes the links of level 1 from P and the fine operator. */
#pragma once
#include "precond/multigrid/levels.h"
#include "systems/dirac_operator.h"

/* Gives the bytes of the faces of P. */
size_t galerkin_halo_bytes(const geometry *, const hierarchy *);

/* Queues the matrices of some sites of level 1. The first slot's PRECISE fields must be in single precision. */
void queue_galerkin(launch_context *, const operator_kind *, const hierarchy *, size_t first_site, size_t sites);
