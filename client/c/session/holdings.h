/* What each of a session's handles names, and how to make it again under the same number in another daemon. */
#pragma once
#include "session/session.h"

typedef struct holding {
    uint64_t handle;
    enum { HELD_BUFFER, HELD_SPINOR, HELD_GAUGE, HELD_LINKS, HELD_MOMENTUM, HELD_DEVICE_BUFFER } kind;
    region *region; /* a buffer's memory; a gauge field's links, or NULL if only the daemon has them */
    int dims[4];
    spinor_shape shape;
    bool fat_and_long;
    quarkd_phases phases;

    /* These change under the session's lock. */
    quarkd_token token;
    uint64_t epoch;        /* of the connection that knows it */
    int holders;           /* its field, and unfinished jobs */
    int readers, writers;  /* unfinished jobs */
    uint64_t writes_begun; /* all the jobs that have been made to write it */
    bool pushed;           /* a remote daemon has a buffer's contents */
    bool written;          /* a spinor may hold more than zeros */
    bool exposed;          /* its token has been given out, so anybody may have written it */
    bool lost;             /* and those contents have gone with a daemon */
    struct holding *next_unheld;
} holding;

/* Records the object that a job has created, holds its region, and gives the handle. After a failure the handle is
 * released. */
quarkd_status holding_add(quarkd_session *, const job_reply *, holding model, uint64_t *handle, quarkd_error *);

/* The caller holds the session's lock. */
holding *holding_find(quarkd_session *, uint64_t handle);
void holding_drop(quarkd_session *, holding *);

/* Tells the daemon of the handles that nothing holds any more. Call it without the lock. They are not released sooner,
 * because a job may yet be sent again with a buffer, which must not pass to another of the user's processes
 * meanwhile. */
void holdings_flush(quarkd_session *);
void holdings_destroy(quarkd_session *);

/* Drops a field's own hold on its handle. The handle 0 is ignored. */
void session_release_handle(quarkd_session *, uint64_t handle);

void holding_set_links(quarkd_session *, uint64_t handle, region *);
quarkd_status holding_token(quarkd_session *, uint64_t handle, quarkd_token *, quarkd_error *);

typedef struct {
    uint8_t secret[SECRET_BYTES];
    uint32_t sub_grid, site_bytes;
    int32_t local_dims[4], rank_strides[4];
} token_contents;

_Static_assert(sizeof(token_contents) <= sizeof(quarkd_token), "a token has room for its contents");

void decode_token(const Qd__Token *, quarkd_token *);

/* ---- restore.c ---- */

/* Makes the object known on the connection, with its contents if the job reads it. The caller holds the send lock. */
quarkd_status holding_restore(quarkd_session *, connection *, holding *, bool for_reading, quarkd_error *);

content_hash hash_links(const double *links, size_t bytes, bool fat_and_long, quarkd_phases);
