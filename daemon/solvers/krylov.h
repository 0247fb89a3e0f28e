/* Mixed-precision Krylov solvers, on every slot of a launch context at once. Each slot is its own recurrence.
 *
 * A solver iterates on the K of its operator. A reliable update adds what the iterations have found to y, computes
 * c - S y in double, tests the stopping rules on that, and hands L (c - S y) back to the iterations. The rules
 * therefore hold for S, whatever L is. */
#pragma once
#include "solvers/operator.h"

typedef struct krylov_method krylov_method;
typedef struct krylov_problem krylov_problem;

/* The part of a preconditioner that works inside the iterations of a flexible solver. */
typedef struct {
    /* Queues z = K^-1 r, approximately. It may use V_P and V_V. It is NULL for no preconditioner. */
    void (*apply)(launch_context *, const krylov_problem *, int z, int r);
    uint64_t room;       /* It takes so many bytes in each slot's SPARE_VECTOR. */
    uint64_t forms;      /* It applies these forms of the operator besides K, as the operator's binder knows them. */
    int64_t passes;      /* One application takes about as long as so many passes over a vector. */
    int64_t sharers;     /* A batch needs so many slots to spread the cost of reading its own arrays. */
    uint64_t halo_bytes; /* Its own exchanges take up to so many bytes for each slot. */
    int64_t is_hard;     /* The solve has converged slowly, and so takes slower steps that are more robust. */
    /* These are all that its launches depend on, so solves that differ in them run apart. Two that are equal on one
     * rank must be equal on every rank. */
    uint64_t parameters[68];
} approximate_inverse;

/* Everything that the launches depend on. Solves whose problems are equal as bytes can share a batch. */
struct krylov_problem {
    const krylov_method *method;
    int64_t length; /* The length of a cycle, or 0 for a method that has none. */
    linear_operator op;
    approximate_inverse preconditioner;
};

struct krylov_method {
    const char *name;
    int vectors; /* It takes so many from V_R on, and two more for each step of a cycle. */
    int default_length, max_length;
    bool hermitian;        /* K is F^+ F + shift. */
    bool flexible;         /* It takes a preconditioner. */
    bool shadow;           /* rho is (shadow, r), and not (p, r). */
    bool one_cycle_blocks; /* It gains so much in a cycle that an update is due after each. */
    int patience; /* It stalls after so many iterations without a new least residual, plus a quarter of all so far. */
    /* Queues one iteration, or one cycle. It does not wait for the device, so it can be captured in a graph. */
    void (*iterate)(launch_context *, const krylov_problem *);
};

extern const krylov_method cg_method, eigcg_method, multi_shift_method, bicgstab_method, bicgstab_l_method, gcr_method,
    multigrid_method;

/* Queues a reliable update for the slots that ask for one. A slot also starts with one. */
void krylov_update(const launch_context *, const krylov_problem *);

/* Queues V_WORK0 = c - S y in double. It reports |c - S y|^2 and the heavy-quark sum as the last two sums. */
void krylov_checked_residual(launch_context *, const krylov_problem *);

/* Queues L times that residual, and returns the vector that gets it. */
int krylov_iterated_residual(launch_context *, const krylov_problem *);

/* Queues out = K in, or for a Hermitian method out = F in or F^+ in. */
void krylov_apply(launch_context *, const krylov_problem *, int out, int in, fusion);
void krylov_apply_adjoint(launch_context *, const krylov_problem *, int out, int in, fusion);

/* Queues about so many iterations, in whole cycles and at least one. */
void krylov_iterate(const launch_context *, const krylov_problem *, int iterations);
