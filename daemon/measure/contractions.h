/* Mesons, the nucleon and disconnected loops, as weights for inner products. docs/measurements.md defines each.
 * The task's values are the correlators. */
#pragma once
#include "measure/field_lists.h"

enum { CORNERS = 8 };

typedef struct {
    field_list first, second;
    quarkd_contraction_kind kind;
    int origin[4], momentum_count;
    short momenta[CORNERS * MAX_MOMENTA][3]; /* contraction_create adds those that make the staggered signs */
    int source_gamma;                        /* EVERY for the same as at the sink */
    double twist_angles[2];                  /* of the first propagator and the second */
    bool periodic;
} contraction_request;

quarkd_status contraction_check(const contraction_request *, const int dims[4], quarkd_error *);
quarkd_status contraction_create(device *, const geometry *, contraction_request *, task **, quarkd_error *);
