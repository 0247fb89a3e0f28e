/* The Dirac matrices of a system, as an operator for the solvers. */
#pragma once
#include "solvers/operator.h"
#include "systems/system.h"

/* The parameters of such an operator. */
typedef struct {
    operator_kind kind;
    int checked_is_shifted;
    product checked; /* S, without its shift */
    product left;    /* L */
    factor iterated; /* K; or F, for a Hermitian solver */
} dirac_matrices;

static inline const dirac_matrices *matrices_of(const linear_operator *op)
{
    return (const dirac_matrices *)op->parameters;
}

/* The temporary in which `apply_left` leaves its result. */
int iterated_residual_place(const linear_operator *);

/* The operator for one pass of a system. It is not complete until it has been bound. */
linear_operator operator_for(const geometry *, const linear_system *, int pass, bool hermitian, int precision);

/* Finds or builds the operator's links and site terms, and enters them and the couplings in its slot. For PRECISE and
 * SLOPPY, `forms` are the FORM_BITs that are wanted besides the sloppy K, and `link_reals` is what is asked for, or 0.
 * After a failure nothing is held. */
quarkd_status operator_bind(bound_operator *, gauge_field *, const action_parameters *, const unsigned forms[2],
                            const int link_reals[2], quarkd_error *);
