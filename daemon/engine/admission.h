/* Whether a job may start: the limit on new kernels, and memory. Every rank comes to the same verdict. */
#pragma once
#include "engine/job.h"

typedef struct {
    engine_context *context;
    double patience_seconds; /* with memory that no job will free */
    key_set kernels;         /* the kinds that have been admitted */
} admission;

void admission_destroy(admission *);

/* Refuses a job that could never start, as it arrives. The cause is left in the job. */
quarkd_status admission_check(admission *, job *);

typedef enum {
    JOB_STARTED, /* or failed */
    JOB_BLOCKED, /* until another job ends */
    JOB_STARVED, /* the same, and other users' jobs hold what it needs */
    JOB_PATIENT  /* until some time has passed */
} verdict;

/* A job that has started without an error keeps its fields on the device until admission_leave. */
verdict admission_start(admission *, job *, double now, int running);
void admission_leave(job *);
