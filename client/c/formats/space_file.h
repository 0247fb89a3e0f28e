/* Files of eigenvectors, a vector at a time: docs/formats.md describes them. */
#pragma once
#include "formats/input.h"

typedef struct {
    int dims[4];
    spinor_shape shape;
    quarkd_sites sites;
    quarkd_precision precision;
    int count;
    uint64_t gauge_checksum;
    const double *numbers; /* the eigenvalues of F^+ F, and then their residuals */
} space_header;

/* `start` sees the header once the file's size has been checked, and gives a zeroed spinor's array. `take` is called
 * each time that a vector has been read into it and verified, and `end` after the last. */
typedef struct {
    void *context;
    quarkd_status (*start)(void *context, const space_header *, double **room, quarkd_error *);
    quarkd_status (*take)(void *context, int number, quarkd_error *);
    quarkd_status (*end)(void *context, const space_header *, quarkd_error *);
} vector_sink;

quarkd_status space_file_read(const char *path, const vector_sink *, quarkd_error *);

/* Gives a vector's array, which is good until the next call. */
typedef quarkd_status vector_giver(void *context, int number, const double **, quarkd_error *);

quarkd_status space_file_write(const char *path, const space_header *, vector_giver *, void *context, quarkd_error *);
