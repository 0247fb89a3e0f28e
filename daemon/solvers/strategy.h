/* How a system gets solved: the defaults, the Krylov problem that each choice gives, and what to try after a stall. */
#pragma once
#include "solvers/krylov.h"

typedef struct {
    quarkd_solver solver;
    int precision;
    int length, mr_steps; /* as asked for */
} approach;

int precision_from_code(quarkd_precision);
quarkd_precision precision_to_code(int precision);

/* Fills in what the request leaves to the daemon. */
approach first_approach(const device *, const geometry *, const linear_system *, quarkd_solver, quarkd_precision);
double default_delta(approach);

/* Moves on to something more robust than what ended this way. Returns false if there is nothing. */
bool next_approach(approach *, krylov_end);

/* A system on all sites is reduced to its Schur complement, unless it has the slot's shift or the request says not to.
 */
bool is_reduced(const linear_system *);

/* Reduced, M^+ M x = b takes two passes: M^+ z = b, then M x = z. */
int count_passes(const linear_system *);
bool pass_is_daggered(const linear_system *, int pass);

/* Leaves op.link_reals to the caller. */
krylov_problem problem_for(const geometry *, const linear_system *, int pass, approach);
