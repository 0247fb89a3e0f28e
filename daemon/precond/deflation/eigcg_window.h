/* Incremental eigCG (Stathopoulos and Orginos, SIAM J. Sci. Comput. 32, 439).
 *
 * CG's residuals are Lanczos vectors, and its scalars give their matrix. A solve keeps them in a window. Each time that
 * is full it leaves its batch, and the window is cut down to the lowest Ritz vectors of the last two steps. At the end
 * the lowest of those join the space. */
#pragma once
#include "precond/deflation/space.h"

enum { NEW_VECTORS = 2 * BLOCK };

typedef struct eigcg_window eigcg_window;

/* Says whether a space of up to `limit` vectors has room for the new vectors of one window. `old` may be NULL. */
bool space_can_grow(const normal_operator *, const space *old, int limit);

/* Creates a window, or gives NULL if there is no memory. The caller holds `old`. */
eigcg_window *window_create(gauge_field *, const normal_operator *, const space *old, uid_t);

/* Gives the task that works on the window. It starts out as done. */
task *window_task(eigcg_window *);

/* Points a joining slot at the window, and limits its iterations to the room there. */
void window_enter(const eigcg_window *, slot *);

/* Records so many more iterations and starts the task. The task makes room in the window, or after the last iterations
 * publishes the space. */
void window_add_iterations(eigcg_window *, int iterations, bool last);
