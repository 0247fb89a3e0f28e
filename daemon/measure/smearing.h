/* Gaussian smearing of quarks, other stencils, and wall sinks. */
#pragma once
#include "gauge/gauge_field.h"
#include "measure/columns.h"

typedef struct {
    columns columns;
    quarkd_smearing_kind kind;
    double width;
    int steps, stride;
    bool is_stencil; /* The next two then take the place of the width, as in smear_args. */
    double weights[9][2];
    int flips;
} smear_request;

/* One step on the fields of `args`, with its exchange of faces. */
typedef struct {
    smear_args args;
    bool is_stencil;
    int axes; /* on which it hops, as bits */
} smear_step;

/* Gives a step on so many whole fields. The caller enters their addresses and the weights. */
smear_step smear_step_on(const gauge_field *, const geometry *, int fields, int stride, bool is_stencil, int axes);
quarkd_status smear_step_reserve(device *, const geometry *, const smear_step *, quarkd_error *);
void smear_step_queue(launch_context *, smear_step);

/* Gives how many steps a round should have, if each moves so many bytes. */
int steps_in_a_round(const device *, size_t bytes);

quarkd_status gaussian_create(const gauge_field *, const geometry *, const smear_request *, task **, quarkd_error *);
quarkd_status wall_sink_create(device *, const geometry *, const smear_request *, task **, quarkd_error *);
