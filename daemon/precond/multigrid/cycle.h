/* One multigrid cycle: a correction from the coarse levels, and then a polynomial smoother.
 *
 * Every step is fixed, and none depends on a slot's numbers. So a batch runs in step, without the host. */
#pragma once
#include "precond/multigrid/levels.h"
#include "systems/dirac_operator.h"

/* Solves level 1 roughly, from the room's `source` to its `solution`. It takes a few preconditioned steps of GCR if the
 * inverses have a last level, and otherwise MAX_COARSE_STEPS plain ones. */
void solve_coarse_level(coarse_context *);

/* z += p(K) (r - K z), for the smoother's polynomial p and the symmetric Schur complement K. */
void smooth(launch_context *, const operator_kind *, bool dagger, int z, int r);

/* z = K^-1 r approximately, where K is one of the Schur complements. It uses V_P and V_V. For an adjoint, the inverses
 * must be those of -mu, because M^+ is g5 M g5 with that sign. */
void run_cycle(launch_context *, const operator_kind *, factor k, const hierarchy *, const coarse_inverses *, int z,
               int r);
