/* Jobs on the engine thread, from their arrival to their end. They start in order of arrival, as memory allows. */
#pragma once
#include "engine/job.h"

typedef struct {
    job *first, **end;
    int count;
} job_list;

void list_clear(job_list *);
void list_append(job_list *, job *);
job *list_remove(job_list *, job **link);

typedef struct {
    workshop *workshop;
    job_list queued, running;
    job_list done;  /* this rank's, for the caller to take */
    bool may_admit; /* set it when a waiting job may have got room, or been cancelled */
} job_queue;

void queue_init(job_queue *, workshop *);
void queue_add(job_queue *, job *);
void queue_cancel(job_queue *, int home, uint64_t serial);

/* Starts the jobs that can start, and steps those that run. Returns true if anything happened. */
bool queue_step(job_queue *);
