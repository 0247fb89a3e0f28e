/* The preconditioner that a solve is given. It may work inside the iterations, between the solve's stages, or both.
 * precond/policy.h chooses it, and the solve knows only this interface.
 *
 * A preconditioner's own struct starts with this one. Every function may be NULL. Those that take `stop` do what can be
 * done without waiting, and return true once nothing is left; with `stop` they end as soon as they can. */
#pragma once
#include "systems/solve_fields.h"

typedef struct preconditioner preconditioner;

typedef struct {
    /* Takes the kept state that the solve may use, and returns the solver that suits it. The solve calls it before it
     * takes its memory, and again after `release` or `set_up`. */
    quarkd_solver (*choose_solver)(preconditioner *, solve_fields *);
    /* Builds kept state, or waits for another solve that does, before the source is loaded. */
    bool (*set_up)(preconditioner *, bool stop);
    /* The solve begins on a new residual, whose source has this squared norm. */
    void (*begin)(preconditioner *, double source_norm2);
    /* Works on the guess before a stage. It may instead change the solver, and is then called again. */
    bool (*before_stage)(preconditioner *, quarkd_solver *, bool stop);
    /* Edits the slot with which the solve joins its batch, for example to stop it early. */
    void (*enter)(const preconditioner *, slot *);
    /* Is shown the solve's progress in its batch, and says whether to stop the stage early. */
    bool (*watch)(preconditioner *, const slot_report *, const slot *entered);
    /* Takes the end of a stage, and says whether it was only such an early stop. `left` counts the iterations that are
     * still allowed. It may then change `inverse`. */
    bool (*end_stage)(preconditioner *, slot_report *, int done, int left);
    bool (*after_stage)(preconditioner *, bool stop);
    /* Whether it has work on the device, outside the batches. */
    bool (*is_working)(const preconditioner *);
    /* Whether it alone holds some kept state, so that `release` would make room. */
    bool (*is_sole_holder)(const preconditioner *);
    /* Lets go of its kept state. The rest of the solve does without. */
    void (*release)(preconditioner *);
    /* The solve has ended, after so many iterations if it has converged and otherwise with -1. */
    void (*end)(preconditioner *, int iterations);
} preconditioner_type;

struct preconditioner {
    const preconditioner_type *type;
    approximate_inverse inverse; /* for a flexible solver */
    int vectors;                 /* The result gives this as the number of vectors that the solve has used. */
    bool needs_room;             /* Its `set_up` takes much memory, so the solve takes none until that has ended. */
    quarkd_error failure;        /* why the solver that was asked for cannot run */
};

/* Calls one of a preconditioner's functions, or gives `otherwise` if it has none. */
#define ASK(p, function, otherwise, ...) ((p)->type->function ? (p)->type->function(p, ##__VA_ARGS__) : (otherwise))

/* Counts the solves that wait in the queue and are like this one. */
typedef struct {
    int (*count)(const void *context);
    const void *context;
} queued_solves;
