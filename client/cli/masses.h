/* Effective masses, from a correlator at t and at t + step. They are NAN if there is none. */
#pragma once
#include <math.h>
#include <stdbool.h>

/* Says whether t + step, counted from the source, is on or beyond an open boundary. There is no mass at such a t, since
 * quarks vanish on the boundary and do not pass it. */
static inline bool reaches_last_slice(int source_time, int t, int step, int length)
{
    return source_time + t + step >= length - 1;
}

static inline double log_mass(double here, double next, int step)
{
    const double mass = log(here / next) / step;
    return isfinite(mass) ? mass : NAN;
}

/* Solves for m in C(t) = cosh(m (length / 2 - t)). */
static inline double cosh_mass(double here, double next, int t, int step, int length)
{
    const double first = fabs(length / 2.0 - t), second = fabs(length / 2.0 - t - step);
    const double far = fmax(first, second), near = fmin(first, second),
                 fall = log(here / next) * (first > second ? 1 : -1);
    if (!(fall > 0) || !isfinite(fall) || far == near)
        return NAN;
    double low = 0, high = fall + 1;
    for (int halving = 0; halving < 60; halving++) {
        const double m = (low + high) / 2;
        *(m * (far - near) + log1p(exp(-2 * m * far)) - log1p(exp(-2 * m * near)) < fall ? &low : &high) = m;
    }
    return low;
}
