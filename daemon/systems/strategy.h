/* How a system gets solved: the defaults, the Krylov problem that each choice gives, and what to try after a stall. */
#pragma once
#include "solvers/krylov.h"
#include "systems/dirac_operator.h"

typedef struct {
    quarkd_solver solver;
    int precision;
    int length; /* The length of a cycle as it was asked for, or 0. */
    approximate_inverse preconditioner;
} approach;

/* Gives the solver's row, or NULL for an unknown solver. */
const krylov_method *method_of(quarkd_solver);

int precision_from_code(quarkd_precision);
quarkd_precision precision_to_code(int precision);

/* Fills in what the request leaves to the daemon. */
approach first_approach(const device *, const geometry *, const linear_system *, quarkd_solver, quarkd_precision);
double default_delta(approach);

/* Moves on to a more robust approach after one that ended in this way. Returns false if there is none. */
bool next_approach(approach *, krylov_end);

/* The problem of one pass. Its operator has yet to be bound. */
krylov_problem problem_for(const geometry *, const linear_system *, int pass, approach);
