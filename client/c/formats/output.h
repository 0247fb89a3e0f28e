/* What the file writers share. */
#pragma once
#include "formats/input.h"
#include <stdio.h>

/* Runs `write`, which returns false with errno set if it fails. It first applies quarkd_output_check. The file takes
 * its name only once it is complete and on the disk; a device or a pipe is written through instead. Numbers are printed
 * as in the C locale. */
quarkd_status output_with(const char *path, bool of_links, bool (*write)(FILE *, const void *context),
                          const void *context, quarkd_error *);

void encode_integer(unsigned char *to, uint64_t value, size_t bytes, bool big_endian);
void encode_reals(unsigned char *to, const double *from, size_t count, real_format);
