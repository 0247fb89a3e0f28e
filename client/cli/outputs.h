/* The files that commands write. Each is checked before any work is spent on it, and a failure is left in the command's
 * error. No output may be an input of the command, be write-protected, or have the ending of another format. */
#pragma once
#include "command.h"

typedef enum { ARRAY_OUTPUT, LINK_ARRAY_OUTPUT, LIME_OUTPUT } output_kind;

void check_output(command *, const char *path, output_kind);

typedef struct {
    const char *format;
    int bits; /* 0 unless they were asked for */
} gauge_output;

/* Chooses the format from --format, --bits and the ending of the path. If they name none it is .npy, unless
 * `needs_format` is set. */
gauge_output check_gauge_output(command *, const char *path, bool needs_format);

/* Writes a gauge file whose links have the precision `field_bits`, and gives the precision that was written. */
quarkd_status write_gauge_file(command *, gauge_output, const char *path, const int dims[4], const double *links,
                               int field_bits, int *bits);
quarkd_status gauge_to_file(command *, const quarkd_gauge *, gauge_output, const char *path);

/* a.npy becomes a-0007.npy. */
const char *numbered_path(const char *path, int number, char numbered[PATH_MAX]);
