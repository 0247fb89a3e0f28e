/* Expensive state that outlives the solve that built it, such as a deflation space. It hangs on its gauge field as
 * derived state, so it is evicted like that, but it is always charged to the user who built it.
 *
 * It never changes once it is published; a better one takes its place. Its own struct starts with this one. */
#pragma once
#include "gauge/derived.h"

#include <sys/types.h>

typedef struct {
    derived *entry;   /* It has the field and the device memory, and counts the holders. */
    content_hash key; /* of its kind, and of all that it depends on besides the field */
    uid_t owner;
    uint64_t kin; /* These two are those of the field that it was made for. */
    double clock;
    uint64_t id;    /* A client knows by this that it is still the same one. */
    double quality; /* Of those with one key, a solve gets the one with the most. */
    bool poor;      /* It is much worse than its size suggests. */
    bool shared;    /* It depends on the field alone, so everybody who has the field may use it. */
    bool published;
    bool retired; /* Nobody finds it, and it goes once nobody holds it. */
} kept_state;

/* Each of these three gives the state with a hold on it. New state has `size` zeroed bytes on the host, and is found
 * only by its id until it is published. The other two give NULL if the user may use none. */
quarkd_status kept_create(gauge_field *, content_hash key, uid_t, size_t size, size_t device_bytes, const char *what,
                          kept_state **, quarkd_error *);
kept_state *kept_find(gauge_field *, content_hash key, uid_t);
kept_state *kept_numbered(gauge_field *, content_hash key, uid_t, uint64_t id);

/* Finds the user's own heritable state that was made for the field of this one's kin that is nearest to it. It gives it
 * with a hold on it, or NULL. */
kept_state *kept_nearest(gauge_field *, content_hash key, uid_t);

/* Publishes the state in place of its owner's earlier states, and of those that its kin has left behind. But poor state
 * never displaces better state that is not poor. */
void kept_publish(kept_state *);

/* NULL is ignored. */
void kept_release(kept_state *);
