/* Mixed-precision Krylov solvers, on every slot of a lane at once. Each slot is its own recurrence.
 *
 * A solver is asked for S y = c, and iterates in the sloppy precision on K = L S. A reliable update adds what the
 * iterations found to y, computes c - S y in double, tests the stopping rules on that, and hands L (c - S y) back to
 * the iterations. The rules thus hold for S, whatever L makes the iterations converge. */
#pragma once
#include "solvers/system.h"

/* Everything that the launches depend on: solves with equal problems can share a batch. It is compared as bytes. */
typedef struct {
    geometry lattice;
    operator_kind op;
    quarkd_solver solver;
    int length, mr_steps; /* of a cycle, and of GCR's preconditioner; 0 for the solvers without */
    int parity;
    int shifted, iteration_shifted; /* S, and K */
    product checked;                /* S, without its shift */
    product left;                   /* L */
    factor iterated;                /* K for BiCGStab; F for CG, with K = F^+ F + shift */
} krylov_problem;

typedef struct {
    const char *name;
    int vectors; /* from V_R on, and two more for each step of a cycle */
    int default_length, max_length;
    bool hermitian; /* K is F^+ F + shift */
    bool shadow;    /* rho is (shadow, r), not (p, r) */
    int patience;   /* iterations without a new least residual, on top of a quarter of all so far */
    /* Queues one iteration, or one cycle. It does not wait for the device, so it can be captured in a graph. */
    void (*iterate)(launch_context *, const krylov_problem *);
} krylov_method;

extern const krylov_method cg_method, eigcg_method, multi_shift_method, bicgstab_method, bicgstab_l_method, gcr_method;

/* NULL for an unknown solver. */
const krylov_method *method_of(quarkd_solver);

/* Queues a reliable update for the slots that ask for one. It is also how a slot starts. */
void krylov_update(const launch_context *, const krylov_problem *);

/* Its first part: L (c - S y) in double, into the vector that residual_place gives. It uses the other temporaries, and
 * reports |c - S y|^2 and the heavy-quark sum as the last two sums. */
void krylov_residual(launch_context *, const krylov_problem *);
int residual_place(const krylov_problem *);

/* The same without L, into V_WORK0. */
void krylov_checked_residual(launch_context *, const krylov_problem *);

/* out = K in, for a solver that is not Hermitian. */
void krylov_apply(launch_context *, const krylov_problem *, int out, int in, fusion);

/* Whole cycles, and at least one. */
void krylov_iterate(const launch_context *, const krylov_problem *, int iterations);
