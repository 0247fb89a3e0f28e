/* The private parts of a session: its connection, the objects that belong to it, and its pending jobs. */
#pragma once
#include "quarkd.h"
#include "transport/connection.h"
#include "transport/private_daemon.h"
#include "transport/region.h"

#include <pthread.h>
#include <sys/types.h>

/* A field's handle with another daemon. */
typedef struct mirror {
    struct mirror *next;
    quarkd_session *link;
    uint64_t handle;
} mirror;

/* The head of every object, so that a session can free those that are left. */
typedef struct session_object {
    struct session_object *next, **link;
    quarkd_session *session;
    bool is_job;
    region *region; /* a shared spinor's memory, or what a gauge field can be uploaded from again */
    mirror *mirrors;
} session_object;

typedef struct {
    Qd__Result *result;
    int descriptor; /* or -1 */
    uint64_t epoch; /* of the connection that it came on */
} job_reply;

struct quarkd_session {
    destination destination;
    bool remote;
    double patience_seconds; /* with a daemon that is away */
    pid_t pid;
    private_daemon daemon;

    /* The daemons on this node, of which the session's own is the first. */
    struct local_daemon {
        char address[MAX_ADDRESS];
        uint32_t sub_grid, rank;
        int leader; /* the first of its sub-grid */
        quarkd_session *link;
    } * daemons;
    int daemon_count, home;
    bool is_split; /* they belong to several sub-grids */
    pthread_mutex_t routing_lock;
    _Atomic int load; /* jobs whose results have not arrived */

    /* Hold this lock to submit, to restore and to reconnect. Take it before `lock`. */
    pthread_mutex_t send_lock;
    double broken_at; /* 0 unless the daemon is known to be away */

    pthread_mutex_t lock;
    pthread_cond_t news_taken;
    connection *connection;
    session_object *objects;
    void *holdings; /* a tsearch tree */
    struct holding *unheld;
    quarkd_job *pending, **pending_end;
    atomic_bool has_unsent;
    uint64_t last_handle, finished_jobs;
    int fruitless_connections;
    Qd__Reply *last_news; /* for the progress in it */
    bool waiting;         /* a thread has the session's one Wait outstanding */
};

quarkd_status check_process(const quarkd_session *, quarkd_error *);

/* Opens another session with the settings of this one, to the daemon at this address. */
quarkd_status session_connect_like(const quarkd_session *, const char *address, quarkd_session **, quarkd_error *);

/* Creates a zeroed object that starts with a session_object. */
quarkd_status object_create(quarkd_session *, size_t size, void *created, quarkd_error *);
void object_destroy(session_object *);

/* Gives take_struct the size of a public struct in the first release that had it, and its name. `last` was its last
 * member then. */
#define AS_RELEASED(type, last) offsetof(type, last) + sizeof(((type *)0)->last), #type

/* Copies a caller's struct over `own`, which holds the defaults. Both start with their size. */
quarkd_status take_struct(void *own, const void *given, size_t first_size, const char *name, quarkd_error *);

#define MUST_NOT_BE_NULL(condition, err)                                                \
    do {                                                                                \
        if (!(condition))                                                               \
            return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__); \
    } while (0)

/* recovery.c */

/* Gives the current connection, which may be broken. Release it with connection_drop. */
connection *session_connection(quarkd_session *);

/* Repeats the attempt for as long as the queue is full, or the daemon is away and may come back. */
typedef quarkd_status attempt(quarkd_session *, connection *, void *context, quarkd_error *);
quarkd_status session_persist(quarkd_session *, attempt *, void *context, quarkd_error *);

/* Makes a connection_call, and repeats it like session_persist. */
quarkd_status session_call(quarkd_session *, Qd__Request *, Qd__Reply__BodyCase, Qd__Reply **reply, quarkd_error *);

/* jobs.c */
#define INPUT(handle) (&(Qd__Operand){PROTOBUF_C_MESSAGE_INIT(&qd__operand__descriptor), (handle)})
#define OUTPUT(handle) (&(Qd__Operand){PROTOBUF_C_MESSAGE_INIT(&qd__operand__descriptor), (handle), .is_output = true})
#define SHAPE(shape) (&(Qd__Shape){PROTOBUF_C_MESSAGE_INIT(&qd__shape__descriptor), (shape).spins, (shape).slices})
#define JOB(member, KIND, message)                                    \
    ((Qd__Job){.base = PROTOBUF_C_MESSAGE_INIT(&qd__job__descriptor), \
               .kind_case = QD__JOB__KIND_##KIND,                     \
               .member = (message)})
quarkd_status jobs_submit(quarkd_session *, Qd__Job **, int count, quarkd_job **, quarkd_error *);
/* Lets quarkd_interrupt cancel it. */
void job_mark_awaited(quarkd_job *);
/* Waits for a submitted job and frees it. The reply is as for job_run. */
quarkd_status job_collect(quarkd_job *, job_reply **, quarkd_error *);
/* Submits and waits. On success the caller frees the reply, unless it has asked for none. */
quarkd_status job_run(quarkd_session *, Qd__Job *, job_reply **, quarkd_error *);
/* job_run_with is job_run for a job that needs more than its message shows. */
typedef struct {
    const region *offered; /* It is sent on the side socket first. */
    uint64_t written;      /* A handle that the job writes, and that the message does not give as an Operand. */
} job_extras;

quarkd_status job_run_with(quarkd_session *, Qd__Job *, job_extras, job_reply **, quarkd_error *);
void job_reply_free(job_reply *);
