/* Runs a tuner's candidates on slots and vectors of its own. Of the caller's data they see only links and site terms,
 * which no tunable kernel writes, so tuning cannot change a field. */
#pragma once
#include "cuda/gpu.h"

/* A trial is valid until the engine does something else. */
typedef struct {
    gpu *gpu;
    launch launch;
    char *partials, *vectors, *spare; /* the first slot's, and room for a copy of one vector */
    size_t slot_bytes;
    const shape *shape;
    program *program;
} trial;

/* Returns false if there is no memory for it. */
bool trial_set_up(trial *, gpu *, const launch *, bool wide);

double trial_time(trial *, const shape *, program *, double duration);

/* Whether a specialised hop gives the output and the sums of the general one, on random vectors. */
bool trial_agrees(trial *, const shape *, program *specialised, program *general);
