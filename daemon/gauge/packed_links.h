/* The links that a hop reads, in one precision and with 18, 12 or 8 reals each. */
#pragma once
#include "gauge/derived.h"

/* Uses the fewest reals, not under `reals`, from which every link of this field comes back: to 1e-14 in double, and to
 * ten times the rounding in single and half. The key of the result says how many that is. */
quarkd_status packed_links_get(gauge_field *, int precision, int reals, derived **, quarkd_error *);
