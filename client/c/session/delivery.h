/* Jobs on their way to the daemon and back. A job keeps its message, and holds what that names, until it has finished,
 * so that it can be sent again. The daemon returns all of a session's results on one Wait, so whichever thread is
 * waiting files them for the others. */
#pragma once
#include "session/holdings.h"

typedef struct {
    holding *holding;
    bool written;
    bool after_writer;     /* An earlier job that writes it had not finished when this one was made. */
    uint64_t writes_begun; /* as the holding had them then */
} job_operand;

struct quarkd_job {
    session_object object;
    Qd__Job *message;
    job_operand *operands;
    int operand_count;
    const region *offered;
    double expires_at; /* or 0 */
    bool once;         /* it is not sent again */

    /* The session's lock guards these. */
    quarkd_job *next, **link; /* while it is pending */
    uint64_t id, epoch;       /* as last sent */
    bool deferred;            /* until the next daemon */
    bool awaited;             /* by a blocking call */
    pthread_t waiter;         /* the thread of that call */
    bool cancelled, finished;
    int deaths, faults;
    uint64_t finished_before; /* of the session's jobs, at its last death */
    job_reply *reply;         /* once it has finished, unless it has `failure` instead */
    quarkd_error failure;
};

/* ---- operands.c ---- */

/* Creates a job with its own copy of the message. */
quarkd_status job_create(quarkd_session *, const Qd__Job *, job_extras, quarkd_job **, quarkd_error *);

/* The job must not be pending. */
void job_free(quarkd_job *);

/* Releases the job's operands. The caller holds the session's lock. `done` is the daemon's result, or NULL. */
void job_drop_operands(quarkd_job *, const Qd__Result *done);

bool result_has_outputs(const Qd__Result *);

/* ---- delivery.c ---- */

/* Sends the jobs. The caller holds the send lock. On success the jobs are pending, or have finished already. */
quarkd_status deliver(quarkd_session *, connection *, quarkd_job *const *, int count, quarkd_error *);

/* Sends one job that has no operands of the session's, and waits for it. The caller holds the send lock. */
quarkd_status deliver_once(quarkd_session *, connection *, const Qd__Job *, const region *offered, job_reply **,
                           quarkd_error *);

/* Waits up to so long for results, and records them. The caller holds the lock, which is released during the wait. */
void take_news(quarkd_session *, connection *, double seconds);

/* Ends a pending job without asking the daemon. The caller holds the lock. */
void job_fail(quarkd_job *, const quarkd_error *);

/* Gives the status and the error of a job that has finished. */
quarkd_status job_outcome(const quarkd_job *, quarkd_error *);

/* ---- recovery.c ---- */

/* Reconnects, sends jobs again or receives results, as the session needs, for about so long at most. Once the daemon
 * has been away for too long, it fails and so do the pending jobs. `until` is NULL, or ends the wait early. */
quarkd_status session_pump(quarkd_session *, double seconds, const quarkd_job *until, quarkd_error *);
