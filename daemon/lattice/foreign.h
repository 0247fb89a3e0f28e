/* Reorders between an array and a client's device buffer. */
#pragma once
#include "lattice/task.h"
#include "layout.h"

typedef struct {
    field_array own, buffer;
    size_t offset;
    spinor_shape shape; /* for links, the 12 spins that take as much room */
    field_layout layout;
    bool outward;
} reorder_request;

quarkd_status reorder_create(device *, const geometry *, const reorder_request *, task **, quarkd_error *);
