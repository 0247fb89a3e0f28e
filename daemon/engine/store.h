/* What clients hold handles to: gauge fields, arrays on the device, and buffers shared with the client.
 * Every rank has its part of each gauge field and array. A buffer exists on its client's rank alone.
 * Only the engine thread changes an object; the server reads the fields that are fixed at its creation. */
#pragma once
#include "engine/shares.h"
#include "gauge/gauge_field.h"

#include <stdatomic.h>

typedef enum { OBJECT_GAUGE, OBJECT_ARRAY, OBJECT_BUFFER, OBJECT_KINDS } object_kind;

enum { MAX_OWNERS = 32 };

typedef struct object {
    /* These are fixed at creation. */
    object_kind kind;
    uint64_t number;    /* It names the object on every rank. A buffer's includes its own rank. */
    int dims[4];        /* of a gauge field or an array */
    memory memory;      /* of a buffer; or of an array, which is not fixed because it may be spilled */
    int descriptor;     /* of a buffer that the daemon made; -1 for one that a client offered */
    size_t whole_bytes; /* of a gauge field or an array, on all ranks */
    uid_t creator;
    /* These describe an array. Other processes of its creator name it by the secret. */
    size_t site_bytes;
    int slices;
    uint8_t secret[SECRET_BYTES];
    peer_handle exported; /* valid for a device buffer: an array of no shape, which its client maps */
    gauge_field *gauge;

    /* The server sets this once a job is to make or smear a source in it, which brings in the slice rule. */
    atomic_bool holds_source;

    struct object *next, **link;
    account *payer; /* the last to use it */
    bool unfilled;  /* An array is to hold zeros, but gets them only if a job needs them. */
    memory spilled; /* its contents, while they are on the host */
    int holders;    /* handles, names and jobs */
    int users;      /* jobs that have started, and so keep it on the device */
    bool pinned;
    uint64_t last_use;
    /* Who may find it again once nobody holds it: those who uploaded a gauge field, or the user of a buffer. */
    uid_t owners[MAX_OWNERS];
    int owner_count;
    content_hash hash;
} object;

typedef struct {
    uint64_t gauge_uploads, gauge_upload_bytes, gauge_hits, buffers_created, evictions, spills, restores;
} store_counters;

typedef struct {
    device *device;
    object *objects[OBJECT_KINDS];
    int counts[OBJECT_KINDS];
    struct field_name *names;
    uint64_t last_number, last_buffer;
    uint64_t version; /* changes with the gauge fields, their names and their places */
    size_t shared_budget, shared_bytes;
    pool spill;
    store_counters counters;
} store;

void store_init(store *, device *, size_t shared_budget, size_t spill_budget);
void store_destroy(store *);

/* Each of these returns the object held once more. */
object *store_add(store *, account *, object model);
object *store_find_gauge(store *, uid_t, const int dims[4], content_hash);
/* Takes ownership of the field. With a hash it is cached by content, and an equal field that is already there replaces
 * it. */
object *store_add_gauge(store *, gauge_field *, account *, const content_hash *);
/* `model` supplies the members that are fixed at creation, except for the memory. */
quarkd_status store_create_array(store *, account *, const object *model, bool blank, object **, quarkd_error *);

/* Writes the zeros of an array that is on the device, unless it has them or other contents. */
void store_fill(store *, object *);

quarkd_status store_create_device_buffer(store *, account *, size_t bytes, object **, quarkd_error *);

/* Makes an upload a relative of the nearest of its user's latest fields, if it seems to have come from that by
 * molecular dynamics. */
void store_find_relative(store *, gauge_field *, uid_t);

/* These find an object without holding it, and give NULL if there is none. */
object *store_numbered(const store *, uint64_t number);
object *store_find_array(const store *, uid_t, const uint8_t secret[SECRET_BYTES]);

void store_release(store *, object *);
void store_remove(store *, object *);

/* Whether anything derived from this gauge field is held. */
bool derived_is_held(const object *);
