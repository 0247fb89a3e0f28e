/* What MILC's text files of links and of propagators share. They start with a magic number, a time stamp in quotes and
 * the four extents, and go on with single-precision numbers. */
#pragma once
#include "formats/input.h"

enum { SHORTEST_NUMBER = 2 }; /* bytes, with the blank after it */

/* Gives the magic number, or 0 if the file does not start like a text file of MILC's. */
int milc_text_magic(const input *);

/* Gives the offset of what follows the header. */
quarkd_status milc_text_header(const input *, int dims[4], uint64_t *offset, quarkd_error *);

/* Reads numbers from *offset, and advances *offset past them. */
quarkd_status milc_text_numbers(const input *, uint64_t *offset, double *to, size_t count, quarkd_error *);
