/* Deflation as a preconditioner: what one solve does with the space of its operator, between its stages in a batch.
 *
 * CG starts from y + V (Lambda + shift)^-1 V^+ r. It then converges as if the low modes were not there, until rounding
 * and the vectors' errors have brought them back. So it stops on the way, and is deflated and restarted.
 *
 * eigCG adds vectors to the space at each of those stops, because once the old modes are back it would only find those
 * again. The eigCG solves of one user and operator take turns, since side by side they would all find the same
 * vectors. */
#pragma once
#include "precond/deflation/savings.h"
#include "systems/preconditioner.h"

/* What the solves share. */
typedef struct {
    savings savings;
    struct deflation *eigcg_line; /* The eigCG solves, in the order in which they came. */
} deflation_records;

/* With `queued`, the solve builds a space first if savings.h says that one will pay. */
preconditioner *deflation_create(deflation_records *, gauge_field *, const solve_request *,
                                 const queued_solves *queued);

/* Whether the request's user has a space that the solve would take. */
bool deflation_has_space(gauge_field *, const solve_request *);

/* Whether the request's user has a space that cuts CG's iterations several times. */
bool deflation_is_strong(gauge_field *, const solve_request *);
