/* One pass over a space deflates all the solves that are ready for it: r <- V (Lambda + shift)^-1 V^+ r for each.
 * A pass reads the whole space twice however many they are, so it waits a little for those that are about to come. */
#pragma once
#include "precond/deflation/space.h"

typedef struct projection {
    struct projection *next;
    void *vector; /* a plain column of the space's panel */
    double shift;
    enum { PROJECTION_WAITS, PROJECTION_RUNS, PROJECTION_DONE, PROJECTION_SKIPPED } state;
} projection;

void pass_join(space *, projection *);

/* Advances the pass for all its solves without waiting, and says whether this solve is through. A solve is left out if
 * there is no memory, or if it asks to `leave` before the pass has started. */
bool pass_step(space *, const geometry *, projection *, bool leave);
