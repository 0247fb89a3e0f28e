/* A session's insides: the connection, the objects that belong to it, and the results that have arrived. */
#pragma once
#include "contract.h"
#include "quarkd.h"
#include "quarkd.pb-c.h"

#include <nng/nng.h>
#include <pthread.h>
#include <sys/types.h>

/* A field's handle with another daemon. */
typedef struct mirror {
    struct mirror *next;
    quarkd_session *link;
    uint64_t handle;
} mirror;

/* The head of every object, so that a session can free those that are left. */
typedef struct child {
    struct child *next, **link;
    quarkd_session *session;
    void *mapping;
    size_t mapped_bytes;
    int descriptor; /* or -1 */
    mirror *mirrors;
} child;

typedef struct arrival {
    struct arrival *next;
    Qd__Result *result;
    int descriptor; /* or -1 */
} arrival;

typedef struct {
    pid_t pid; /* 0 if the daemon is not ours */
    int lifeline;
    char directory[MAX_ADDRESS];
} private_daemon;

struct quarkd_session {
    char address[MAX_ADDRESS];
    pid_t pid;
    nng_socket socket;
    int side;
    uint8_t id[16];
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
    pthread_mutex_t spread_lock;
    _Atomic int load; /* jobs whose results have not arrived */

    pthread_mutex_t lock;
    pthread_cond_t news_taken;
    child *children;
    arrival *arrivals;
    Qd__Reply *last_news; /* for the progress in it */
    bool waiting;         /* a thread has the session's one Wait outstanding */
    quarkd_error lost;    /* why the connection is no more */
};

quarkd_status check_process(const quarkd_session *, quarkd_error *);

/* Sends the request, and returns the daemon's error if it gives one. `reply` may be NULL. */
quarkd_status session_call(quarkd_session *, Qd__Request *, int wait_ms, Qd__Reply **reply, quarkd_error *);
quarkd_status error_from_message(const Qd__Error *, quarkd_error *);
void session_release_handle(quarkd_session *, uint64_t handle);

/* A zeroed object that starts with a `child`. */
quarkd_status child_create(quarkd_session *, size_t size, void *created, quarkd_error *);
void child_destroy(child *);

/* The sizes of the public structs in the first release, which every later one accepts. */
#define SIZE_UP_TO(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define FIRST_CHAIN_SIZE SIZE_UP_TO(quarkd_chain, overrelaxations)
#define FIRST_ACTION_SIZE SIZE_UP_TO(quarkd_action, boundary)
#define FIRST_OPTIONS_SIZE SIZE_UP_TO(quarkd_options, apply_precision)
#define FIRST_RESULT_SIZE SIZE_UP_TO(quarkd_result, stages)
#define FIRST_BENCHMARK_SIZE SIZE_UP_TO(quarkd_benchmark, copy_bytes_per_second)

/* Copies a caller's struct over `own`, which holds the defaults. Both start with their size. */
quarkd_status take_struct(void *own, const void *given, size_t first_size, const char *name, quarkd_error *);

#define MUST_NOT_BE_NULL(condition, err)                                                \
    do {                                                                                \
        if (!(condition))                                                               \
            return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__); \
    } while (0)

/* private_daemon.c */
quarkd_status private_daemon_start(private_daemon *, const char *program, const char *const *flags, char *address,
                                   quarkd_error *);
bool private_daemon_alive(private_daemon *);
void private_daemon_stop(private_daemon *);

/* jobs.c */
#define JOB(member, KIND, message)                                    \
    ((Qd__Job){.base = PROTOBUF_C_MESSAGE_INIT(&qd__job__descriptor), \
               .kind_case = QD__JOB__KIND_##KIND,                     \
               .member = (message)})
quarkd_status jobs_submit(quarkd_session *, Qd__Job **, int count, quarkd_job **, quarkd_error *);
/* Submits and waits. On success the caller frees the arrival, unless it has asked for none. */
quarkd_status job_run(quarkd_session *, Qd__Job *, arrival **, quarkd_error *);
void arrival_free(arrival *);
