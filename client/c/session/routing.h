/* A session on a node with several daemons. It reaches each through a link, which is a session of its own.
 *
 * On a split grid, solves go to the sub-grid with the least of this session's work. Gauge fields are copied there once,
 * and shared spinors are offered to each daemon that needs them. A job with a resident spinor runs on that spinor's
 * device. */
#pragma once
#include "session/holdings.h"

/* A gauge field, a spinor or a buffer. It belongs to the user's session, and lives with the daemon at the end of
 * `link`. */
typedef struct {
    session_object object;
    quarkd_session *link;
    uint64_t handle;
    int dims[4];
} field;

/* Hold this lock to read or change a field's links or mirrors. The thread that holds it may take it again. */
void routing_lock(quarkd_session *);
void routing_unlock(quarkd_session *);

/* These give a link: to the session's daemon with this index, to the one that gets new fields, and to the best one for
 * a solve. */
quarkd_status link_to(quarkd_session *, int daemon, quarkd_session **link, quarkd_error *);
quarkd_status home_link(quarkd_session *, quarkd_session **link, quarkd_error *);
quarkd_status idlest_link(quarkd_session *, quarkd_session **link, quarkd_error *);

/* Gives the field's handle on this link, or 0 if the link does not know the field. */
uint64_t handle_on(const field *, const quarkd_session *link);
quarkd_status add_mirror(field *, quarkd_session *link, uint64_t handle, quarkd_error *);
void field_destroy(field *);

/* Offers a region that the client has made. A daemon would reuse a buffer of its own making while another daemon might
 * still be writing to it. */
quarkd_status offer_buffer(field *, quarkd_session *link, quarkd_error *);
