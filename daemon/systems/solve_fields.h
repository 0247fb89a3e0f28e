/* The device's side of one solve: its memory, its operator, and the corrections of the slice rule. */
#pragma once
#include "lattice/slice_sums.h"
#include "systems/slice_rule.h"
#include "systems/strategy.h"

/* Places in the report's sums. */
enum { SUM_MAGNITUDE, SUM_SOURCE, SUM_GUESS, SUM_RESIDUAL, SUM_HEAVY };

typedef struct {
    gauge_field *gauge;
    geometry lattice;
    const solve_request *request;
    single_slot single;
    memory vectors; /* for the whole solve */
    memory scratch; /* for this stage */
    krylov_problem problem;
    derived_holds holds;
    int pass;

    /* The slice rule uses these. */
    slice_sums slices;       /* of the residual and the solution; without rows if the rule does not apply */
    slice_verdict verdict;   /* the last */
    double correction_scale; /* not 0 while the Krylov problem is that of a correction, which it multiplies */
} solve_fields;

static inline const operator_kind *kind_of(const solve_fields *f)
{
    return &matrices_of(&f->problem.op)->kind;
}

size_t solve_fields_bytes(const gauge_field *, const solve_request *, approach);
quarkd_status solve_fields_create(solve_fields *, gauge_field *, const solve_request *, quarkd_error *);
void solve_fields_destroy(solve_fields *);

/* Sets up the operator and the vectors for a stage. If that fails, the last stage's are still there. */
quarkd_status solve_fields_stage(solve_fields *, int pass, approach, quarkd_error *);

/* Makes the Krylov problem that of a correction for the verdict's slices, and returns |c|^2 for its right-hand side. */
double begin_correction(solve_fields *);

/* If there is a correction, adds it to the solution and makes the Krylov problem the solve's own again. */
void end_correction(solve_fields *);

/* The launches of those two, so that they can be compiled beforehand. */
void queue_correction_kernels(void *fields);
