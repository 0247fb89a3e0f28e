/* What the libFuzzer targets share. */
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The path of a file with these contents, until the next call. */
static inline const char *as_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int descriptor = -1;
    if (descriptor < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor = memfd_create("input", 0));
    if (pwrite(descriptor, data, size, 0) != (ssize_t)size || ftruncate(descriptor, (off_t)size) != 0)
        abort();
    return path;
}
