/* Points, walls, noise and sequential sources. */
#pragma once
#include "measure/columns.h"

typedef struct {
    columns columns;
    quarkd_source_kind kind;
    int site[4], momentum[3], time_step, slice, gamma;
    quarkd_sites sites;
    bool all_spins, all_colours, linked_spins;
    uint64_t key; /* of noise: from its seed and its gauge field */
    unsigned hit;
} source_request;

quarkd_status source_check(const source_request *, const int dims[4], quarkd_error *);

/* The request must outlive the task, here and for the other measurements. */
quarkd_status sources_create(device *, const geometry *, const source_request *, task **, quarkd_error *);
