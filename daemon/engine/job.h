/* A job: one request that needs the device. The server fills it in and reads it back; in between it is the engine's. */
#pragma once
#include "engine/scheduler.h"
#include "engine/store.h"
#include "gauge/heatbath.h"
#include "solvers/apply.h"
#include "solvers/benchmark.h"
#include <stdatomic.h>

typedef struct job job;

/* What jobs work with. */
typedef struct {
    device *device;
    store store;
    scheduler *scheduler;
    uint64_t solves, iterations;
} workshop;

typedef enum { JOB_WAITS, JOB_MOVED, JOB_DONE } job_progress;

typedef struct {
    /* Takes what the job needs, or nothing: after QUARKD_NO_MEMORY it is called again when others have finished. */
    quarkd_status (*start)(workshop *, job *);
    /* Does a short piece of work without waiting long. Before JOB_DONE it sets the job's error and frees its state.
     * NULL if `start` does everything. */
    job_progress (*step)(workshop *, job *);
} job_type;

extern const job_type buffer_create_job, spinor_create_job, spinor_copy_job, pion_job;
extern const job_type gauge_find_job, gauge_upload_job, gauge_download_job, gauge_generate_job;
extern const job_type apply_job, solve_job, benchmark_job;

enum { MAX_USES = MAX_CONTRACTED + 1 };

struct job {
    const job_type *type;
    uint64_t id;
    uid_t uid;
    /* Held from submission to the end. A spinor on the device has one writer, or any number of readers. */
    struct {
        object *object;
        bool writes;
    } uses[MAX_USES];
    int use_count;
    gauge_field *gauge;
    int dims[4];

    union {
        size_t buffer_bytes;
        content_hash hash;
        char *links; /* in a shared buffer */
        struct {
            spinor_array to, from;
        } copy;
        struct {
            spinor_array spinors[MAX_CONTRACTED];
            int count, source_time;
        } pion;
        struct {
            heatbath_parameters heatbath;
            bool hot;
            unsigned first_sweep, sweeps;
        } generate;
        apply_request apply;
        struct {
            solve_request request;
            bool tune;
        } solve;
        benchmark_request benchmark;
    } request;

    /* While it runs. */
    atomic_bool cancelled;
    _Atomic int iterations;
    _Atomic double residual;
    _Atomic bool started;

    /* Results. */
    quarkd_error error;
    object *created; /* held for the handle that the server gives it */
    double *values;  /* for free() */
    size_t value_count;
    solve_result solve;
    benchmark_result benchmark;
    double submitted_at, started_at, finished_at;

    /* The engine's. */
    job *next;
    void *state;
    /* The server's. */
    void *session;
    job *next_in_session;
};

static inline void job_set_cancelled(job *j)
{
    describe_error(&j->error, QUARKD_CANCELLED, "the job was cancelled");
}
