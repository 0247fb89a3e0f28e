/* The operator that a solver is given. The solver knows nothing else of it.
 *
 * The system to solve is S y = c. The iterations run on K = L S, in a lower precision, where L is whatever makes them
 * converge. A Hermitian solver takes K as F^+ F + shift, and applies F and its adjoint. */
#pragma once
#include "gauge/derived.h"
#include "lattice/hop.h"

typedef struct linear_operator linear_operator;

typedef struct {
    /* out = K in, or F in. `fields` is SLOPPY, or PRECISE for double precision. */
    void (*apply)(launch_context *, const linear_operator *, int fields, bool adjoint, factor_vectors, fusion);
    /* V_WORK0 = V_RHS - S V_Y in double, with the sums of FUSE_RESIDUAL. It may use the other temporaries. */
    void (*residual)(launch_context *, const linear_operator *);
    /* Multiplies V_WORK0 by L in double, and returns the temporary that holds the result. It is NULL if L = 1. */
    int (*apply_left)(launch_context *, const linear_operator *);
    /* Gives the bytes of one slot's halos. It is NULL for an operator that needs none. */
    size_t (*halo_bytes)(const linear_operator *);
} operator_methods;

/* All that the operator's launches depend on. Operators that are equal as bytes can share their launches, because the
 * kernels find links and couplings in each slot. */
struct linear_operator {
    const operator_methods *methods;
    const char *name;
    geometry lattice;
    int parity, precision;
    int shifted;             /* K includes the slot's shift. */
    int needs_spare;         /* An application uses SPARE_VECTOR. */
    int empty_times;         /* The vectors vanish on so many time slices. */
    int passes;              /* An iteration takes about as long as so many passes over a vector. */
    uint64_t parameters[14]; /* They belong to the methods. */
};

/* An operator with the slot entries that its kernels read, and the holds that keep those valid. */
typedef struct {
    linear_operator op;
    slot model;
    derived_holds holds;
} bound_operator;

/* Gives the number of the operator's eigenvalues. */
static inline double operator_dimension(const linear_operator *op)
{
    const geometry *g = &op->lattice;
    return (double)count_sites(g->global) / g->global[3] * (g->global[3] - op->empty_times) * 3 * g->spins * g->slices /
           (op->parity == BOTH_PARITIES ? 1 : 2);
}
