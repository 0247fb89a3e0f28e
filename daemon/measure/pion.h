/* The pion correlator. */
#pragma once
#include "lattice/arrays.h"

/* pion[t] is the sum of |x|^2 over all the spinors, on the time slice t after `source_time`. Waits for the device. */
quarkd_status measure_pion(device *, const geometry *, const field_array *spinors, int count, int source_time,
                           double *pion, quarkd_error *);
