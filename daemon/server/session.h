/* One client's handles and jobs. Both are numbered within the session, so no number can name another client's. */
#pragma once
#include "server/endpoint.h"
#include "server/side_socket.h"
#include "server/users.h"

/* A job, with what the server knows of it. */
typedef struct client_job {
    job job;
    uint64_t id;
    struct session *session;
    struct client_job *next, **link; /* in its session */
    int descriptor;                  /* of a buffer that the client has offered, if `has_descriptor` */
    bool has_descriptor;
    uint64_t wanted_handle;
    double expires_at;
    quarkd_status stopped_as; /* Why the server has cancelled it. QUARKD_DENIED stands for an administrator. */
} client_job;

enum { MAX_SESSION_JOBS = 4096, MAX_SESSION_HANDLES = 16384 };

typedef struct session {
    struct session *next;
    uint8_t id[SESSION_ID_BYTES];
    peer peer;
    user *user;
    bool by_token;
    uint8_t token_digest[DIGEST_BYTES];
    side_connection *side;
    engine *engine;
    const comms *comms; /* only what is fixed at start-up */
    bool ended;         /* it lives on until the engine has returned its jobs */
    uint64_t serial;
    quarkd_purpose purpose;
    bool is_spare;          /* It is beyond a limit, and may only inspect. */
    const char *revoked_by; /* It has lost its jobs and handles, and gets no others. */
    double idle_since;

    struct handle {
        uint64_t number;
        object *object;
    } * handles; /* ascending */
    size_t handle_count, handle_room;
    size_t buffer_bytes; /* that its handles name */
    uint64_t last_handle, last_job, last_restored_handle;

    client_job *unfinished, **unfinished_end, *finished, **finished_end;
    int job_count;

    exchange *waiting;
    uv_timer_t timer;
} session;

quarkd_status session_create(uv_loop_t *, engine *, const comms *, peer, user *, session **, quarkd_error *);

/* Cancels the session's jobs and releases what it holds. The caller has answered its Wait. */
void session_end(session *);

/* Does the same to a session whose client stays, so that the client can be told why. */
void session_revoke(session *, quarkd_status cause, const char *by_whom);

/* Refuses new work of a session that is spare or revoked. */
quarkd_status session_check_standing(const session *, quarkd_error *);

/* The size of the fields that its handles name. A field that has several handles counts for each. */
size_t session_field_bytes(const session *);

/* Gives the handle's object, or NULL if the handle is not live. */
object *session_object(const session *, uint64_t number);
/* Returns the number, which is a new one if 0 is wanted. */
uint64_t session_add_handle(session *, object *, uint64_t wanted);
quarkd_status session_release(session *, uint64_t number, quarkd_error *);

quarkd_status session_check_room(const session *, size_t jobs, quarkd_error *);
void session_add_job(session *, client_job *);
quarkd_status session_cancel(session *, uint64_t id, quarkd_error *);

/* `cause` is the job's `stopped_as`. */
void session_stop_job(session *, client_job *, quarkd_status cause);
void session_stop_all(session *, quarkd_status cause);

/* Takes back a job that the engine has finished. */
void session_job_finished(session *, client_job *);

/* Takes the oldest finished job, or gives NULL. Free the job with job_destroy. */
client_job *session_take_finished(session *);

/* Releases what the job created, unless that has been given a handle. */
void job_destroy(engine *, client_job *);
