/* What clients hold handles to: gauge fields, spinors on the device, and buffers shared with the client.
 * Only the engine thread changes an object; the server reads the fields that are fixed at its creation. */
#pragma once
#include "gauge/gauge_field.h"
#include <sys/types.h>

typedef enum { OBJECT_GAUGE, OBJECT_SPINOR, OBJECT_BUFFER } object_kind;

enum { MAX_OWNERS = 32 };

typedef struct object {
    /* Fixed. */
    object_kind kind;
    int dims[4];    /* of a gauge field or a spinor */
    memory memory;  /* of a spinor or a buffer */
    int descriptor; /* of a buffer */
    gauge_field *gauge;

    struct object *next;
    int holders; /* handles and jobs */
    int readers; /* jobs, on a spinor */
    bool being_written, pinned;
    uint64_t last_use;
    /* Who may find it again once nobody holds it: those who uploaded a gauge field, or the user of a buffer. */
    uid_t owners[MAX_OWNERS];
    int owner_count;
    content_hash hash;
} object;

typedef struct {
    uint64_t gauge_uploads, gauge_upload_bytes, gauge_hits, buffers_created, evictions;
} store_counters;

typedef struct {
    device *device;
    object *objects;
    size_t shared_budget, shared_bytes;
    store_counters counters;
} store;

/* It becomes the device pool's source of memory to reclaim: unheld gauge fields and derived state, oldest first. */
void store_init(store *, device *, size_t shared_budget);
void store_destroy(store *);

/* Each of these returns the object held once more. */
object *store_find_gauge(store *, uid_t, const int dims[4], content_hash);
/* Takes the field over. With a hash it is cached by content, and gives way to an equal one that is already there. */
object *store_add_gauge(store *, gauge_field *, uid_t, const content_hash *);
quarkd_status store_create_spinor(store *, const int dims[4], object **, quarkd_error *);
quarkd_status store_create_buffer(store *, uid_t, size_t bytes, object **, quarkd_error *);

void store_release(store *, object *);

int store_count(const store *, object_kind);
