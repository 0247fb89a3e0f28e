/* Vector algebra on every open slot of a launch context. Coefficients are those in the slot's `krylov`. x is an
 * accumulator; y and the vectors called `wide` are double; the others are in the given precision. */
#pragma once
#include "lattice/launch_context.h"

void vector_narrow(launch_context *, int precision, int out, int wide);
void vector_widen(launch_context *, int precision, int wide, int in);

/* Fills a vector with numbers that are uniform in [-1/2, 1/2), and the same in every slot. */
void vector_random(launch_context *, int precision, int out, uint64_t seed);

/* y += x, unless the slot discards it. */
void solution_flush(launch_context *, int precision, int y, int x);

/* p += wide - r, or p = wide at a restart;  r = wide;  x = 0.  Sums (shadow, r) or (p, r), then |r|^2, and then the
 * |x|^2 that was flushed. */
void residual_replace(launch_context *, int precision, int r, int p, int wide, int x, bool shadow);

/* x += alpha p;  p = r + beta p */
void cg_step(launch_context *, int precision, int x, int p, int r);

/* The same for the slot's further shifts, before cg_step. */
void shifts_step(launch_context *, int precision, int p, int r);

/* Copies r to this iteration's place among the vectors that lie side by side from `window` on. */
void window_keep(launch_context *, int precision, int window, int r);

/* r -= alpha v */
void bicgstab_half_step(launch_context *, int precision, int r, int v);

/* x += alpha p + omega r;  r -= omega t;  p = r + beta (p - omega v) */
void bicgstab_step(launch_context *, int precision, int x, int p, int r, int v, int t);

/* wide = 0, in every slot whatever its gates. */
void vector_clear(launch_context *, int wide);

/* Describes an array that has every slice of the vector. */
#define PLAIN_ARRAY ((array_view){0})

/* Sets the slot's scale from an array, and reports the sum of its magnitudes in sum[0]. */
void array_choose_scale(launch_context *, const double *array, array_view);

/* Refuses an array whose sum of magnitudes shows that it cannot be scaled. `what` names it. */
quarkd_status check_magnitude(double sum, const char *what, quarkd_error *);

/* wide = factor * scale * array, on the context's sites.  Sums |wide|^2. */
void vector_import(launch_context *, int wide, const double *array, array_view, double factor);

/* array = factor * wide / scale on the context's sites, and 0 on the others. */
void vector_export(launch_context *, double *array, int wide, array_view, double factor);
