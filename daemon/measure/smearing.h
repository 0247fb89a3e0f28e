/* Gaussian smearing of quarks, and wall sinks. */
#pragma once
#include "gauge/gauge_field.h"
#include "measure/columns.h"

typedef struct {
    columns columns;
    quarkd_smearing_kind kind;
    double width;
    int steps, stride;
} smear_request;

quarkd_status gaussian_create(const gauge_field *, const geometry *, const smear_request *, task **, quarkd_error *);
quarkd_status wall_sink_create(device *, const geometry *, const smear_request *, task **, quarkd_error *);
