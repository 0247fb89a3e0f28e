/* The sums of |x|^2 over some spinors, for each time slice from `source_time` on. They are the task's values. */
#pragma once
#include "lattice/task.h"

typedef struct {
    field_array spinors[MAX_CONTRACTED];
    int count, source_time;
} pion_request;

/* Gives the device memory that the task takes. */
size_t pion_bytes(const geometry *, const pion_request *);

quarkd_status pion_create(device *, const geometry *, const pion_request *, task **, quarkd_error *);
