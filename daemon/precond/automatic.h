/* The preconditioner of a solve that leaves the solver to the daemon and could use multigrid.
 *
 * It starts with multigrid if the prospects say that this pays. Otherwise it starts as the solve would without, watches
 * the Krylov solver, and may stop that to go on with multigrid from the solution so far. */
#pragma once
#include "precond/multigrid/prospects.h"

/* Takes ownership of `usual`. It may edit the request, which the solve must be created with. */
preconditioner *automatic_create(prospects *, multigrid_records *, gauge_field *, solve_request *, queued_solves,
                                 preconditioner *usual);
