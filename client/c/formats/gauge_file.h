/* The gauge file formats: docs/formats.md describes them. */
#pragma once
#include "formats/input.h"

#include <stdio.h>

enum { LINK_REALS = 18, SITE_REALS = 4 * LINK_REALS };
enum { MILC_MAGIC = 20103, MILC_HEADER_BYTES = 96, LIME_MAGIC = 0x456789ab, LIME_HEADER_BYTES = 144 };

typedef struct {
    bool (*recognise)(const input *);
    quarkd_status (*read)(const input *, quarkd_gauge_file *, quarkd_error *);
} gauge_format;

extern const gauge_format milc_format, milc_text_format, lime_format, nersc_format, openqcd_format, npy_format;

/* Reads a file into memory that the caller supplies and owns, such as a shared buffer. */
typedef quarkd_status links_allocator(void *context, size_t bytes, double **links, quarkd_error *);
quarkd_status gauge_file_read(const char *path, const int *dims, links_allocator *, void *context, quarkd_gauge_file *,
                              quarkd_error *);

/* Gives the extents that the reader's caller has supplied, or NULL. */
const int *gauge_file_expected_dims(const input *);

/* Measures how far a stored link's first row is from the norm 1, as |log norm^2|. The result is huge if the link is
 * read in the wrong format. */
double unit_row_misfit(const unsigned char *link, real_format);

/* Checks the extents, and that the file holds the sites from `offset` on. Only then does it allocate the links. */
quarkd_status gauge_file_allocate(const input *, quarkd_gauge_file *, uint64_t offset, size_t site_bytes,
                                  quarkd_error *);

/* Compares the links with the values in a header. A value that is NAN is not compared. */
quarkd_status gauge_file_verify(const quarkd_gauge_file *, double plaquette, double link_trace, double tolerance,
                                quarkd_error *);

/* The format of a file that holds a gauge field, even one that is truncated or does not state its lattice; or NULL. */
const char *gauge_file_format(const char *path);

/* Like quarkd_array_write, but an array in the shape of links may replace a gauge file of any format. */
quarkd_status npy_write(const char *path, int rank, const int *shape, const double *data, quarkd_error *);

bool openqcd_write(FILE *, const int dims[4], const double *links);
