/* A job: one request that needs the device. The server fills it in and reads it back; in between it is the engine's.
 * Every rank runs it: see relay.h, which must know each type and each pointer. */
#pragma once
#include "engine/scheduler.h"
#include "engine/store.h"
#include "gauge/heatbath.h"
#include "lattice/transfer.h"
#include "solvers/apply.h"
#include "solvers/benchmark.h"
#include "solvers/multi_shift.h"
#include <stdatomic.h>
#include <stdlib.h>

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

extern const job_type buffer_create_job, array_create_job, block_job, spinor_copy_job, pion_job;
extern const job_type gauge_find_job, gauge_upload_job, gauge_download_job, gauge_generate_job;
extern const job_type apply_job, solve_job, multi_shift_job, benchmark_job;

typedef struct {
    solve_result result;
    quarkd_error error;
} solve_part;

enum { MAX_USES = MAX_CONTRACTED + 1 };

struct job {
    const job_type *type;
    uint64_t id;
    uid_t uid;
    int home;        /* the rank whose client it is */
    uint64_t serial; /* among that rank's jobs */
    /* Held from submission to the end. A spinor on the device has one writer, or any number of readers. */
    struct use {
        object *object; /* NULL for a buffer of another rank */
        uint64_t number;
        bool writes;
        unsigned array_at; /* the offset in the job of the field_array that points into it, or 0 */
    } uses[MAX_USES];
    int use_count;
    gauge_field *gauge;
    int dims[4];
    bool tune_first;

    union {
        size_t buffer_bytes;
        struct {
            size_t site_bytes;
            int slices;
            bool blank; /* NaNs, not zeros */
            uint8_t secret[SECRET_BYTES];
        } array;
        struct {
            uint8_t secret[SECRET_BYTES];
            box box;
            field_array host;
            size_t room; /* in the buffer */
            bool read;
        } block;
        content_hash hash;
        struct {
            field_array array;
            quarkd_phases phases;
            bool fatten; /* a download of this action's fat and long links */
            action_parameters action;
        } links;
        struct {
            field_array to, from;
        } copy;
        struct {
            field_array spinors[MAX_CONTRACTED];
            int count, source_time;
        } pion;
        struct {
            heatbath_parameters heatbath;
            bool hot;
            unsigned first_sweep, sweeps;
        } generate;
        apply_request apply;
        solve_request solve;
        multi_shift_request shifts;
        benchmark_request benchmark;
    } request;

    /* While it runs. */
    _Atomic int iterations;
    _Atomic double residual;
    _Atomic bool started;

    /* Results. */
    quarkd_error error;
    object *created; /* held for the handle that the server gives it */
    double *values;  /* for free() */
    size_t value_count;
    solve_result solve;
    solve_part *parts; /* of a multi-shift solve, for free() */
    int part_count;
    benchmark_result benchmark;
    double submitted_at, started_at, finished_at;

    /* The engine's. */
    job *next;
    bool cancelled;
    void *state;
    /* The server's. */
    bool has_descriptor;
    int descriptor; /* of a buffer that the client offers */
    void *session;
    job *next_in_session;
};

/* The part that does not change after submission. */
enum { JOB_REQUEST_BYTES = offsetof(job, iterations) };

static inline void job_free(job *j)
{
    free(j->values);
    free(j->parts);
    free(j);
}

static inline void job_set_cancelled(job *j)
{
    describe_error(&j->error, QUARKD_CANCELLED, "the job was cancelled");
}
