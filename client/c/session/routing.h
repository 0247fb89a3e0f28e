/* A session on a node with several daemons. It reaches each through a link, which is a session of its own.
 *
 * On a split grid, solves go to the sub-grid with the least of this session's work. Gauge fields are copied there once,
 * and shared spinors are offered to each daemon that needs them. A spinor on a device draws its jobs to that device. */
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

/* Held while a field's links or mirrors are read or changed. It may be taken again by the thread that holds it. */
void routing_lock(quarkd_session *);
void routing_unlock(quarkd_session *);

/* By its place among the session's daemons; where new fields go; and where a solve had best go. */
quarkd_status link_to(quarkd_session *, int daemon, quarkd_session **link, quarkd_error *);
quarkd_status home_link(quarkd_session *, quarkd_session **link, quarkd_error *);
quarkd_status idlest_link(quarkd_session *, quarkd_session **link, quarkd_error *);

/* 0 if the link does not know the field. */
uint64_t handle_on(const field *, const quarkd_session *link);
quarkd_status add_mirror(field *, quarkd_session *link, uint64_t handle, quarkd_error *);
void field_destroy(field *);

/* For a region that the client has made. A daemon would pool a buffer of its own making, while another might still be
 * writing to it. */
quarkd_status offer_buffer(field *, quarkd_session *link, quarkd_error *);
