/* Memory of the client's that a daemon shares or has a copy of. It outlives any one daemon. */
#pragma once
#include "contract.h"
#include <stdatomic.h>

typedef struct quarkd_memory {
    atomic_int holders;
    void *data;
    size_t bytes;
    int descriptor; /* -1 if it is private, or if descriptors were too scarce to keep one */
    /* Of a gauge field's links. With a path, they are in that file and `data` is NULL. */
    content_hash hash;
    char *path;
} region;

/* Zeros: in a sealed memfd if they are to be shared. */
quarkd_status region_create(size_t bytes, bool shared, region **, quarkd_error *);

/* Takes a daemon's descriptor over, after a failure too. */
quarkd_status region_map(int descriptor, size_t bytes, region **, quarkd_error *);

/* Puts a private copy in the place of memory that a daemon shares, and may give to another job. */
quarkd_status region_unshare(region *, quarkd_error *);

/* NULL if there is no memory for it. */
region *region_of_file(const char *path);

/* Both take NULL. */
region *region_hold(region *);
void region_drop(region *);
