/* A gauge field on the device: its links in double precision, exactly as given, with a border in each partitioned
 * direction. Once it has been filled it never changes, so what is derived from it cannot go stale. */
#pragma once
#include "lattice/solo.h"

typedef struct derived derived;

typedef struct {
    device *device;
    geometry lattice;
    link_field links;
    memory memory;
    derived *derived;
    bool unfaithful[PRECISIONS][2]; /* to 8 and to 12 reals, as far as is known */
    double plaquette, link_trace;
} gauge_field;

quarkd_status gauge_field_create(device *, const int dims[4], gauge_field **, quarkd_error *);
void gauge_field_destroy(gauge_field *);

/* These wait for the device. An array is in the clients' layout, in device memory. */
quarkd_status gauge_field_import(gauge_field *, const double *array, quarkd_error *);
quarkd_status gauge_field_export(gauge_field *, double *array, quarkd_error *);
quarkd_status gauge_field_equal(gauge_field *, gauge_field *, bool *equal, quarkd_error *);

/* A solo for kernels on the field's links, ready to launch on. */
quarkd_status gauge_field_solo(const gauge_field *, solo *, quarkd_error *);

/* Refreshes the border after the links of these directions have been written. */
enum { ALL_DIRECTIONS = 15 };
void gauge_field_share_border(const gauge_field *, lane *, int directions);

/* Sets `plaquette` and `link_trace`. */
void gauge_field_observe(gauge_field *, solo *);
