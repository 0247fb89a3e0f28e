/* What the operations that solve have in common: their options, driving a solve through the batches, and its result. */
#pragma once
#include "ops/common/operators.h"
#include "systems/solve.h"

/* Decodes everything of a solve except its spinors and its gauge field. */
quarkd_status decode_solve_options(decoder *, const Qd__Solve *, solve_request *);

/* Decodes everything of a solve except its outputs. */
quarkd_status decode_solve_inputs(decoder *, const Qd__Solve *, solve_request *);

static inline bool has_shifts(const decoder *d)
{
    return d->message->solve->n_shifts || d->message->solve->n_masses || d->message->solve->n_solutions;
}

typedef struct {
    solve *solve; /* NULL before and after */
    arrival arrival;
    membership membership;
    /* While its next stage finds no memory, these say why, and how much was then in use. */
    shortage shortage;
    size_t used_at_shortage;
} running_solve;

/* The request's mode of deflation has been resolved. `queued` is as for policy_choose. */
quarkd_status running_solve_start(job *, running_solve *, const solve_request *, const queued_solves *queued,
                                  quarkd_error *);
step_outcome running_solve_step(job *, running_solve *);
/* Shows the solve's iterations and its residual as those of the job. */
void running_solve_show(job *, const running_solve *);
quarkd_status running_solve_end(job *, running_solve *, solve_result *, quarkd_error *);

Qd__SolveResult *encode_solve(encoder *, const solve_result *);
