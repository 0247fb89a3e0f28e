/* The steps of the chain rule through one level of fattening: see kernels/path_derivatives.h. Fields that are read must
 * have their borders. */
#pragma once
#include "gauge/gauge_field.h"
#include "lattice/task.h"

typedef struct {
    link_field staples[2], brackets[2];
} staple_room;

/* Adds the fat links of direction mu to `fat`. */
void queue_fat_direction(task *, const staple_room *, link_field links, const double *paths, int mu, link_field fat);

/* Adds to `out` what the derivative by the fat links of direction mu gives. */
void queue_fat_derivative(task *, const staple_room *, link_field links, const double *paths, int mu, link_field by_fat,
                          link_field out);
