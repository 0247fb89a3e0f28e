/* The tasks of docs/algebra.md that make fields. Their matrices lie in buffers, which only one rank has. */
#pragma once
#include "measure/field_lists.h"

typedef struct {
    field_list in, out;
    field_array matrix;
    bool by_time, open_spins, conjugate;
    int origin[4], momentum[3], signs[4];
} combine_request;

typedef struct {
    field_list first, second, out;
    field_array tensor;
    bool conjugate;
} diquark_request;

quarkd_status combination_create(device *, const geometry *, const combine_request *, task **, quarkd_error *);
quarkd_status diquark_create(device *, const geometry *, const diquark_request *, task **, quarkd_error *);
