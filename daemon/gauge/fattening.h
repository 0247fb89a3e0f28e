/* The fat and long links of the improved staggered actions, in double precision and without phases.
 *
 * Making one level of them is a task. While a job is starting, these functions leave that task in the device's
 * `prerequisite` and return QUARKD_PENDING, as they do if another job is running it. The engine runs the task and then
 * starts the job again. At other times, as when a solve changes its precision, they run it to its end. */
#pragma once
#include "gauge/derived.h"

typedef struct {
    bool two_levels; /* with a projection to U(3) between them */
    double first[PATH_CLASSES], last[PATH_CLASSES];
} fattening;

/* Gives the key that tells the derived state of one fattening from that of another. */
derived_key fattening_key(const fattening *, int kind);

/* Holds the first of two levels, after its projection. */
quarkd_status first_level_get(gauge_field *, const fattening *, derived **made, quarkd_error *);

/* Holds a pair of link fields in *made. That is NULL for a gauge field that was uploaded as fat and long links, which
 * are then given as they are. The first level is cached apart, for the fattenings that share it. */
quarkd_status fattened_get(gauge_field *, const fattening *, derived **made, link_field pair[2], quarkd_error *);
