/* SciDAC propagator files, a column at a time: docs/formats.md describes them. */
#pragma once
#include "formats/input.h"

typedef struct {
    int dims[4], spins, count;
} propagator_shape;

/* `start` sees the shape once the records have been checked. `room` gives the array for a column, and `take` is called
 * once that has been filled and verified. With a NULL `room` no data are read. */
typedef struct {
    void *context;
    quarkd_status (*start)(void *context, const propagator_shape *, quarkd_error *);
    double *(*room)(void *context, int column);
    quarkd_status (*take)(void *context, int column, quarkd_error *);
} column_sink;

quarkd_status propagator_file_read(const char *path, const column_sink *, quarkd_error *);

/* Gives the array of a column's source or solution, which is good until the next call. */
typedef quarkd_status column_giver(void *context, int column, bool source, const double **, quarkd_error *);

quarkd_status propagator_file_write(const char *path, const propagator_shape *, int bits, const char *info,
                                    column_giver *, void *context, quarkd_error *);
