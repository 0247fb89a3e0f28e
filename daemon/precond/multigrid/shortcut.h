/* On a lattice of about 16^4, most of a cycle goes on launching the small kernels of the coarse levels. The dense
 * inverse of the first level does their work in one launch. It costs more than the whole set-up, so it replaces a
 * mass's inverses only once their use would have paid for it. */
#pragma once
#include "precond/multigrid/keeping.h"

/* Gives the levels that a cycle with these inverses runs on. */
hierarchy levels_for(const hierarchy *, const coarse_inverses *);

/* Counts a solve that is about to use the parts. It gives the inverses that are now due for a shortcut, or else
 * MULTIGRID_PARTS. */
multigrid_part shortcut_due(const multigrid_parts *);
