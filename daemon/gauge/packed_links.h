/* The links that a hop reads, in one precision and in the forms of kernels/packed_links.h. */
#pragma once
#include "gauge/fattening.h"

/* These use the fewest reals, not under `reals`, from which every link comes back: to 1e-14 in double, and to ten times
 * the rounding in single and half. The key of the result says how many that is. */
quarkd_status packed_links_get(gauge_field *, int precision, int reals, derived **, quarkd_error *);
quarkd_status long_links_get(gauge_field *, const fattening *, int precision, int reals, derived **, quarkd_error *);

quarkd_status fat_links_get(gauge_field *, const fattening *, int precision, derived **, quarkd_error *);
