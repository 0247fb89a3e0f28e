/* One multigrid cycle: a correction from the coarse levels, and then a polynomial smoother.
 *
 * Every step is fixed, and none depends on a slot's numbers. So a batch runs in step, without the host. */
#pragma once
#include "precond/multigrid/levels.h"
#include "systems/dirac_operator.h"

/* Solves a level roughly, from its `source` to its `solution`. Unless it is dense, that takes a few steps of GCR with
 * the help of the level below, or MAX_COARSE_STEPS without. */
void solve_coarse_level(coarse_context *);

/* Applies a form of the fine operator in the sloppy precision. It uses V_WORK0 and V_WORK1, as all that follow do. */
void apply_form(launch_context *, const operator_kind *, factor, int out, int in, fusion);

/* This smoother suits any field, though less well than a fitted one. */
smoother plain_smoother(void);

/* Runs the smoother on K z = r, for the symmetric Schur complement K. */
void smooth(launch_context *, const operator_kind *, bool dagger, const smoother *, int z, int r);

/* Gives the part of z = S^-1 b that the coarse levels can see, for the asymmetric Schur complement S. For an adjoint,
 * the inverses must be those of -mu, because M^+ is g5 M g5 with that sign. */
void correct_coarsely(launch_context *, const operator_kind *, bool dagger, coarse_context *, int z, int b);

/* z = K^-1 r approximately, where K is one of the Schur complements. It uses V_P and V_V. */
void run_cycle(launch_context *, const operator_kind *, factor k, coarse_context *, int z, int r);
