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

    /* Under the session's lock. */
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

/* The message is copied. */
quarkd_status job_create(quarkd_session *, const Qd__Job *, job_extras, quarkd_job **, quarkd_error *);

/* It must not be pending. */
void job_free(quarkd_job *);

/* With the session's lock held. `done` is the daemon's result, or NULL. */
void job_drop_operands(quarkd_job *, const Qd__Result *done);

bool result_has_outputs(const Qd__Result *);

/* ---- delivery.c ---- */

/* With the send lock held. On success the jobs are pending, or have finished already. */
quarkd_status deliver(quarkd_session *, connection *, quarkd_job *const *, int count, quarkd_error *);

/* The same for one job without operands of the session's, which it waits for. */
quarkd_status deliver_once(quarkd_session *, connection *, const Qd__Job *, const region *offered, job_reply **,
                           quarkd_error *);

/* With the lock held, which it lets go of meanwhile. Waits up to so long for results, and files them. */
void take_news(quarkd_session *, connection *, double seconds);

/* With the lock held. Ends a pending job without the daemon. */
void job_fail(quarkd_job *, const quarkd_error *);

/* Of a job that has finished. */
quarkd_status job_outcome(const quarkd_job *, quarkd_error *);

/* ---- recovery.c ---- */

/* Does what the session needs, for about so long at most: it reconnects, sends jobs again, or takes news. It fails
 * once the daemon has been away for too long, and so do the pending jobs. `until` is NULL, or ends the wait early. */
quarkd_status session_pump(quarkd_session *, double seconds, const quarkd_job *until, quarkd_error *);
