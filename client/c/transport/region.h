/* Memory of the client's that a daemon shares or has a copy of. It outlives any one daemon. */
#pragma once
#include "contract.h"
#include <stdatomic.h>

typedef struct quarkd_memory {
    atomic_int holders;
    void *data;
    size_t bytes;
    int descriptor; /* -1 if it is private, or if descriptors were too scarce to keep one */
    /* These describe a gauge field's links. With a path, the links are in that file and `data` is NULL. */
    content_hash hash;
    char *path;
} region;

/* Creates a region of zeros. One that is to be shared lies in a sealed memfd. */
quarkd_status region_create(size_t bytes, bool shared, region **, quarkd_error *);

/* Maps a daemon's descriptor and takes ownership of it, after a failure too. */
quarkd_status region_map(int descriptor, size_t bytes, region **, quarkd_error *);

/* Replaces memory that a daemon shares by a private copy, because the daemon may give that memory to another job. */
quarkd_status region_unshare(region *, quarkd_error *);

/* Describes links that are in a file. It gives NULL if there is no memory. */
region *region_of_file(const char *path);

/* Both of these ignore NULL. */
region *region_hold(region *);
void region_drop(region *);
