/* A job: one request that needs the device. The server fills it in and reads it back; in between it is the engine's.
 * Every rank runs it: see relay.h, which must know each type and each pointer. */
#pragma once
#include "dirac/staggered_force.h"
#include "engine/ledger.h"
#include "engine/names.h"
#include "engine/observing.h"
#include "engine/scheduler.h"
#include "gauge/gauge_force.h"
#include "gauge/heatbath.h"
#include "gauge/transform.h"
#include "lattice/foreign.h"
#include "lattice/transfer.h"
#include "measure/contractions.h"
#include "measure/smearing.h"
#include "measure/sources.h"
#include "solvers/apply.h"
#include "solvers/benchmark.h"
#include "solvers/multi_shift.h"
#include "solvers/strategy.h"
#include <stdatomic.h>
#include <stdlib.h>

/* What jobs work with. */
typedef struct {
    device *device;
    store store;
    shares shares;
    scheduler *scheduler;
    quarkd_deflation deflation; /* for the solves that leave it to the daemon */
    ledger ledger;
    const char *profile_directory, *profile_base; /* NULL unless the profile's files are wanted */
    bool observed;
    uint64_t solves, iterations;
    /* Solves that have their memory; those of them that wait for more; and those of these that wait on other users. */
    int solves_alive, solves_short_of_memory, solves_starved;
} engine_context;

typedef enum { JOB_WAITS, JOB_MOVED, JOB_DONE } job_progress;

typedef struct {
    const char *name;
    /* Takes what the job needs, or nothing: after QUARKD_NO_MEMORY it is called again when others have finished. */
    quarkd_status (*start)(engine_context *, job *);
    /* Does a short piece of work without waiting long. Before JOB_DONE it sets the job's error and frees its state.
     * NULL if `start` does everything. */
    job_progress (*step)(engine_context *, job *);
    /* These may be NULL. The device memory that it will take at least, besides its operands and its operator. */
    size_t (*need)(const engine_context *, const job *);
    /* Differs between jobs that would have different kernels compiled or tuned. */
    uint64_t (*kernels)(const job *);
    bool in_batches;  /* so its time is shared out there, and not by the queue */
    work_phase phase; /* what the time of its steps counts as; without steps, that of its start */
} job_type;

extern const job_type buffer_create_job, array_create_job, block_job, spinor_copy_job, pion_job;
extern const job_type gauge_find_job, gauge_upload_job, gauge_download_job, gauge_generate_job;
extern const job_type name_give_job, name_open_job, name_remove_job;
extern const job_type apply_job, solve_job, multi_shift_job, benchmark_job, check_job, space_job;
extern const job_type source_job, smear_job, contraction_job, transform_job, device_buffer_job, reorder_job;
extern const job_type gauge_force_job, staggered_force_job, momentum_job, observe_job;

typedef struct {
    solve_result result;
    quarkd_error error;
} solve_part;

typedef struct {
    linear_system system;
    quarkd_space_task task;
    uint64_t id;
    lanczos_request lanczos; /* also the size of one to load */
    int first, count;
    field_array vectors[MAX_COLUMNS];
} space_request;

typedef struct {
    uint64_t id;
    int count;
    quarkd_precision precision;
    quarkd_space_origin origin;
    int parity;
    double shift, scale;
    int applications;
} space_result;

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
    int priority;
    bool tune_first;
    bool alone; /* a suspect: it was running when a device failed */

    union {
        struct {
            size_t bytes, session_bytes; /* the second counts the buffers that its session holds */
            bool uncleared;
        } buffer;
        naming naming;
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
        source_request source;
        smear_request smear;
        contraction_request contraction;
        transform_request transform;
        reorder_request reorder;
        apply_request apply;
        solve_request solve;
        multi_shift_request shifts;
        benchmark_request benchmark;
        space_request space;
        gauge_force_request gauge_force;
        staggered_force_request staggered_force;
        momentum_request momentum;
        struct {
            double seconds;
            field_array trace;
            size_t spans;
        } observe;
    } request;

    /* While it runs. */
    _Atomic int iterations;
    _Atomic double residual;
    _Atomic bool started;
    job_share share;

    /* Results. */
    quarkd_error error;
    bool faulted_alone;
    object *created; /* held for the handle that the server gives it */
    double *values;  /* for free() */
    size_t value_count;
    solve_result solve;
    solve_part *parts; /* of a multi-shift solve, for free() */
    int part_count;
    benchmark_result benchmark;
    space_result space;
    profile_summary *profile; /* for free() */
    double submitted_at, started_at, finished_at;
    double spent[WORK_PHASES]; /* between the last two */

    /* The engine's. */
    job *next;
    bool cancelled;
    work_phase phase;
    double phase_start, communicated; /* when that began, and the ranks' seconds then */
    bool outside;                     /* it is of a type that runs in batches, but is now at other work */
    double patient_since;             /* when it began to wait for memory that no job will free */
    size_t known_need;                /* of device memory, in all */
    void *state;
    /* The server's. */
    bool has_descriptor;
    int descriptor; /* of a buffer that the client offers */
    void *session;
    job *next_in_session, **link_in_session;
    uint64_t wanted_handle;
    double expires_at;
    quarkd_status stopped_as; /* why the server has cancelled it; QUARKD_DENIED is for an administrator */
};

/* The part that does not change after submission. */
enum { JOB_REQUEST_BYTES = offsetof(job, iterations) };

static inline void job_free(job *j)
{
    free(j->values);
    free(j->parts);
    free(j->profile);
    free(j);
}

static inline size_t job_local_sites(const engine_context *w, const job *j)
{
    return count_sites(j->dims) / (size_t)w->device->comms->size;
}

/* Ends the job's phase, of whose time the communication is counted apart, and begins the next. */
void job_enter_phase(const engine_context *, job *, work_phase);

/* For a job type's `kernels`. The choices are whatever else selects a variant. */
uint64_t kernels_of(const job *, const linear_system *, const int choices[8]);

/* For a job type's `step`. The task is left to be destroyed. */
job_progress job_step_task(job *, task *);

static inline void job_set_cancelled(job *j)
{
    describe_error(&j->error, QUARKD_CANCELLED, "the job was cancelled");
}
