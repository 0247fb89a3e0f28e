/* Mesons, the nucleon and disconnected loops. The task's values are the correlators. */
#pragma once
#include "measure/columns.h"

typedef struct {
    columns columns;
    quarkd_contraction_kind kind;
    int origin[4], momentum_count;
    short momenta[MAX_MOMENTA][3];
    int source_gamma;       /* EVERY for the same as at the sink */
    double twist_angles[2]; /* of the first propagator and the second */
    bool periodic;
} contraction_request;

quarkd_status contraction_check(const contraction_request *, const int dims[4], quarkd_error *);
quarkd_status contraction_create(device *, const geometry *, const contraction_request *, task **, quarkd_error *);
