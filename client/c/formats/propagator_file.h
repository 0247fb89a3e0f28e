/* SciDAC propagator files, a column at a time: docs/formats.md describes them. */
#pragma once
#include "formats/input.h"
#include "formats/spinor_label.h"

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

/* The label may be NULL. It is complete only if the data are read. */
quarkd_status propagator_file_read(const char *path, const column_sink *, spinor_label *, quarkd_error *);

/* Gives the array of a column's source or solution, which is good until the next call. */
typedef quarkd_status column_giver(void *context, int column, bool source, const double **, quarkd_error *);

quarkd_status propagator_file_write(const char *path, const propagator_shape *, const spinor_label *, int bits,
                                    const char *info, column_giver *, void *context, quarkd_error *);

/* MILC's gamma matrices have the other sign, so its propagator is g5 S g5. This gives the sign between the two for one
 * real of a site, in a column whose source has this spin. */
static inline double milc_sign(int spins, size_t real, int source_spin)
{
    return spins == 4 && (real < 12) != (source_spin < 2) ? -1 : 1;
}
