/* The gauge action sum c (1 - Re tr W / 3), over the sites and the loops of a table; and its force. */
#pragma once
#include "gauge/loops.h"
#include "gauge/momentum.h"

typedef struct {
    loop_table table;
    force_target target; /* without a momentum, the one value is the action */
} gauge_force_request;

/* If it gives a task, that must be destroyed, after a failure too. */
quarkd_status gauge_force_create(const gauge_field *, const gauge_force_request *, task **, quarkd_error *);
