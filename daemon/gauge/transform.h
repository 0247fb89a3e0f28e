/* A new gauge field from another: smeared, flowed, gauge fixed, twisted, or moved along a momentum. */
#pragma once
#include "gauge/gauge_field.h"
#include "lattice/task.h"
#include "rules.h"

typedef struct {
    link_transform how;
    field_array momentum;
} transform_request;

/* Gives the number of fields of links that the transformation takes, including the result. */
int transform_fields(const transform_request *);

quarkd_status transform_create(gauge_field *, const transform_request *, task **, quarkd_error *);

/* Gives the field of a task that is done. The caller takes ownership of it. */
gauge_field *transform_result(task *);

/* ---- For gauge_fixing.c and link_smearing.c ---- */

enum { MAX_WORK_FIELDS = 7 };

typedef struct {
    task task;
    const transform_request *request;
    link_field links, work[MAX_WORK_FIELDS];
    gauge_field *source, *result;
    slice_sums quality; /* of a gauge fixing */
    slice_set settled;  /* its time slices that are done */
    bool finishing;     /* the next round writes the result */
} transform;

/* Call this once the result's links have been written, with their border. */
quarkd_status transform_finish(transform *, quarkd_error *);

void smearing_queue(task *);
quarkd_status smearing_conclude(task *, quarkd_error *);
void fixing_queue(task *);
quarkd_status fixing_conclude(task *, quarkd_error *);
