/* Finds where a source lies, from the weight |x|^2 of a field at each site. It is for files that do not say. */
#pragma once
#include "contract.h"

typedef struct {
    int dims[4];
    double weights[4][MAX_EXTENT]; /* summed over the other three directions */
} weight_profile;

void profile_add(weight_profile *, uint64_t site, const double *reals, size_t count);

/* Finds a source's time slice, and its centre in space or the first site of a wall. A source on several time slices has
 * the origin 0. Returns false if the field is zero. */
bool locate_source(const weight_profile *, int origin[4]);

/* Says whether a solution shows clearly that its source was not at 0. */
bool peaks_off_origin(const weight_profile *);
