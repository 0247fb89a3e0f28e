/* The places of a solve's vectors in its slot. */
#pragma once
#include "kernels/arguments.h"

enum {
    /* These are in double precision, on the sites of the requested system. */
    V_SOURCE,
    V_SOLUTION,
    V_MIDDLE, /* M x, when M^+ M is solved in two passes */
    /* These are in double precision, on the sites of the Krylov problem. All but V_RHS are parts of the vectors
     * above. */
    V_SOURCE_P,
    V_SOURCE_Q,
    V_SOLUTION_Q,
    V_Y, /* the solution of the Krylov problem */
    V_RHS,
    /* Temporaries of either precision. They are adjacent, so that two for one parity make one for both. */
    V_WORK0,
    V_WORK1,
    V_WORK2,
    V_WORK3,
    /* These are in the sloppy precision. */
    V_X, /* what the iterations have added to y since the last reliable update */
    V_R,
    V_P,
    V_V,
    V_T /* and more, for a solver that keeps a basis */
};

_Static_assert(V_T + 2 * MAX_RESTART <= SPARE_VECTOR, "a slot holds every vector of a solve");
