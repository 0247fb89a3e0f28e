/* A gauge field on the device: its links in double precision, exactly as given, with a border in each partitioned
 * direction. Once it has been filled it never changes, so what is derived from it cannot go stale. */
#pragma once
#include "gauge/border.h"
#include "lattice/single_slot.h"

typedef struct derived derived;

typedef struct gauge_field {
    device *device;
    geometry lattice;
    int sets; /* 2 for a client's own fat and long links, the second of which follow `links` in memory */
    link_field links;
    memory memory;
    derived *derived;
    double plaquette, link_trace;
    uint64_t checksum;       /* the same on any grid */
    uint64_t noise_checksum; /* the key of its noise: that checksum, or that of the field it was transformed from */
    /* Fields that were made from each other, or that seem so, form a ring. Those of one kin differ only by steps of
     * molecular dynamics, so state that is derived from one is a good start for another. */
    struct gauge_field *next_relative;
    uint64_t kin;
    double clock; /* the length of all the steps that have led to it */
    bool temporal_gauge;
    bool open;    /* its links in time are zero on the last slice: they do not exist */
    bool unitary; /* every link that exists is unitary to 1e-4 */
} gauge_field;

quarkd_status gauge_field_create(device *, const int dims[4], int sets, gauge_field **, quarkd_error *);

/* Its heritable state passes to the relative on the device that molecular dynamics has taken furthest, if there is one.
 */
void gauge_field_destroy(gauge_field *);

/* Gives a view of one of several link fields that have this field's shape and lie one after another. */
link_field gauge_field_view(const gauge_field *, char *data, int set);

void links_clear(const link_field *, launch_context *);

/* Refuses a lattice that is split too finely for long links, and makes room for their border. */
quarkd_status reserve_long_border(const gauge_field *, quarkd_error *);

/* An array is in the clients' layout, in device memory. The phases are those in the array, and `ordered` is as in
 * array_view. The export is only queued; the import waits for the device. */
void gauge_field_export(const gauge_field *, launch_context *, const link_field *, int sets, double *array,
                        quarkd_phases, bool ordered);
quarkd_status gauge_field_import(gauge_field *, const double *array, quarkd_phases, bool ordered, quarkd_error *);

typedef struct {
    bool equal;
    double step; /* the time in which molecular dynamics would move links so far */
} field_difference;

/* It waits for the device. */
quarkd_status gauge_field_compare(gauge_field *, gauge_field *, field_difference *, quarkd_error *);

/* Makes a new field a relative of another, so long a step away. */
void gauge_field_relate(gauge_field *, gauge_field *source, uint64_t kin, double step);

/* Creates a single slot for kernels on the field's links, ready to launch on. */
quarkd_status gauge_field_slot(const gauge_field *, single_slot *, quarkd_error *);

/* Sets `plaquette` and `link_trace`. */
void gauge_field_observe(gauge_field *, single_slot *);

/* Sets the checksums, `kin` and the flags, once the links are final. */
void gauge_field_identify(gauge_field *, single_slot *);
