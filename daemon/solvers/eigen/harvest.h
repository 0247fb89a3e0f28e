/* Incremental eigCG (Stathopoulos and Orginos, SIAM J. Sci. Comput. 32, 439).
 *
 * CG's residuals are Lanczos vectors, and its scalars give their matrix. A solve keeps them in a window. Each time that
 * is full it leaves its batch, and the window is cut down to the lowest Ritz vectors of the last two steps. At the end
 * the lowest of those join the space. */
#pragma once
#include "solvers/eigen/subspace.h"

enum { HARVEST = 2 * BLOCK };

typedef struct harvest harvest;

/* Whether a space of up to `limit` vectors has room for a harvest. `old` may be NULL. */
bool harvest_has_room(const normal_operator *, const space *old, int limit);

/* NULL if there is no memory. The caller holds `old`. */
harvest *harvest_create(gauge_field *, const normal_operator *, const space *old, uid_t);

/* Its work, which is done at first. */
task *harvest_task(harvest *);

/* Points a joining slot at the window, and limits its iterations to the room there. */
void harvest_enter(const harvest *, slot *);

/* Takes so many more iterations, and starts the task: to make room, or if they were the last to publish the space. */
void harvest_take(harvest *, int iterations, bool last);
