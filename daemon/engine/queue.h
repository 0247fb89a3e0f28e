/* Manages jobs on the engine thread, from their arrival to their end.
 *
 * Each user has queues of its own, called lines, in order of priority and then of arrival, and its own limit on running
 * jobs. Users are served in the order of their clocks. Suspects, which were running when a device failed, take turns to
 * have the device to themselves, so that another failure shows which one causes it. */
#pragma once
#include "engine/admission.h"
#include "engine/dependencies.h"

void list_clear(job_list *);
void list_append(job_list *, job *);
job *list_remove(job_list *, job **link);

typedef struct {
    engine_context *context;
    admission admission;
    dependencies dependencies;
    job_list running;
    job_list done; /* this rank's, for the caller to take */
    int queued, suspects;
    bool may_admit; /* set it when a waiting job may have got room */
    double retry_at, turn_end;
    uint64_t turns;
} job_queue;

void queue_init(job_queue *, engine_context *, double patience_seconds);
void queue_add(job_queue *, job *);
void queue_cancel(job_queue *, uid_t, int home, uint64_t serial);

/* Starts the jobs that can start, and steps those that run. Returns true if anything happened. */
bool queue_step(job_queue *, double now);
