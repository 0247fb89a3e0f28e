/* Allocates small objects on the host. Fields, and anything else whose size a request sets, come from pools, which can
 * refuse. */
#pragma once
#include <stdio.h>
#include <stdlib.h>

/* Gives zeroed memory. A process that cannot have a few kilobytes cannot send an error either, so it ends. */
__attribute__((returns_nonnull)) static inline void *allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block) {
        fputs("quarkd: the host is out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return block;
}

#define NEW(type) ((type *)allocate(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate(count, sizeof(type)))
