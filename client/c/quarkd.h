/* libquarkd: the client of the quarkd daemon. docs/conventions.md defines the operators and arrays.
 *
 * Every call that can fail returns a status, and describes a failure in its last argument unless that is NULL. The
 * library has no global state, prints nothing and never exits. Several threads may use one session, but a session does
 * not survive fork(), and a forked child cannot open one if its parent has.
 *
 * If the daemon restarts, the library connects again, sends the fields again and resubmits, and the call only takes
 * longer. A call that needs what existed only in the old daemon returns QUARKD_LOST: see docs/reliability.md.
 * A submission waits while the user's queue is full.
 *
 * Structs carry their own size, so that they can grow: always start from the initialiser. A new member starts on a
 * multiple of 8 bytes, so that it never lies in the padding of an earlier release's struct.
 * Extents and sites are {x, y, z, t}. Arrays hold complex doubles as (re, im), with x fastest and t slowest. */
#ifndef QUARKD_H
#define QUARKD_H

#include "quarkd_codes.h"
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quarkd_session quarkd_session;
typedef struct quarkd_gauge quarkd_gauge;
typedef struct quarkd_spinor quarkd_spinor;
typedef struct quarkd_job quarkd_job;

const char *quarkd_version(void);

/* Gives the name of a status, such as "iteration_limit". */
const char *quarkd_status_name(quarkd_status);

/* ---- Sessions ---- */

/* A NULL address means QUARKD_SERVER, or else the Slurm job's own daemon, the user's, or the machine's at
 * /run/quarkd/socket. Waits up to five seconds for a daemon that is starting. */
quarkd_status quarkd_connect(const char *address, quarkd_session **, quarkd_error *);

/* What is NULL or negative comes from the environment variable named. */
typedef struct {
    size_t size;
    const char *address; /* QUARKD_SERVER: ipc:///path, tls+tcp://host:port, or tcp://127.0.0.1:port */
    const char *token;   /* the contents of QUARKD_TOKEN_FILE */
    const char *ca_file; /* QUARKD_CA_FILE, or else the system's authorities */
    /* QUARKD_RECONNECT_SECONDS, or else 120: the wait for a daemon that is away. With 0 no copy of links is kept. */
    double reconnect_seconds;
    double start_seconds; /* the wait for a daemon that is starting; 5 if it is negative */
    quarkd_purpose purpose;
} quarkd_connection;

#define QUARKD_CONNECTION_INIT                                               \
    {                                                                        \
        sizeof(quarkd_connection), NULL, NULL, NULL, -1, -1, QUARKD_FOR_WORK \
    }

quarkd_status quarkd_connect_with(const quarkd_connection *, quarkd_session **, quarkd_error *);

/* Starts a daemon for this session alone, which ends with it or with this process. A NULL `program` is quarkd on the
 * PATH. `flags` is NULL, or a list of the daemon's flags that ends in NULL. */
quarkd_status quarkd_connect_private(const char *program, const char *const *flags, quarkd_session **, quarkd_error *);

/* Cancels the session's jobs, and destroys them and all its fields. */
void quarkd_disconnect(quarkd_session *);

/* Cancels the jobs that the session's blocking calls are waiting for, in any thread. Those calls then return
 * QUARKD_CANCELLED. It is not for a signal handler. */
void quarkd_interrupt(quarkd_session *);

/* The same for the blocking call of one thread alone. */
void quarkd_interrupt_thread(quarkd_session *, pthread_t);

/* Makes one empty round trip to the daemon. */
quarkd_status quarkd_ping(quarkd_session *, quarkd_error *);

typedef struct {
    const char *name; /* docs/daemon.md lists them */
    uint64_t value;
} quarkd_counter;

/* Made by the library, so it needs no size. */
typedef struct {
    const char *address, *version, *backend, *device;
    double uptime_seconds;
    size_t counter_count;
    const quarkd_counter *counters;
} quarkd_daemon_status;

quarkd_status quarkd_daemon_status_get(quarkd_session *, quarkd_daemon_status **, quarkd_error *);
void quarkd_daemon_status_free(quarkd_daemon_status *);

/* ---- The node's users, jobs and fields ---- */

/* The library makes these, and may add to their ends. Times and sizes are summed over the node's daemons. */
typedef struct {
    const char *name; /* empty in the row that sums up the users whom the caller may not see */
    double weight;
    int sessions, queued, running;
    uint64_t solves;
    double device_seconds;
    uint64_t device_bytes, shared_bytes, spilled_bytes;
} quarkd_user_row;

typedef struct {
    uint64_t number;
    const char *user, *kind, *action;
    int pid; /* 0 for a remote client */
    int dims[4];
    int priority;
    bool running;
    double age_seconds, device_seconds;
    int iterations;
    double residual;
} quarkd_job_row;

typedef struct {
    const char *owner, *name; /* the name may be empty */
    int dims[4];
    uint64_t bytes;
    bool published, spilled;
} quarkd_field_row;

typedef struct {
    uint64_t number;
    const char *user;
    int pid;  /* 0 for a remote client */
    int jobs; /* unfinished */
    double idle_seconds;
    uint64_t field_bytes, shared_bytes; /* The first counts a field in full, even if other sessions hold it too. */
} quarkd_session_row;

/* An administrator sees everybody's rows, and others their own and the published fields. Each daemon lists up to 4096
 * jobs, the running ones first, and as many gauge fields. */
typedef struct {
    bool administrator, draining;
    size_t user_count, job_count, field_count;
    const quarkd_user_row *const *users;
    const quarkd_job_row *const *jobs;
    const quarkd_field_row *const *fields;
    size_t session_count;
    const quarkd_session_row *const *sessions;
} quarkd_survey;

quarkd_status quarkd_survey_get(quarkd_session *, quarkd_survey **, quarkd_error *);
void quarkd_survey_free(quarkd_survey *);

/* These cancel a job by its number in a quarkd_survey, or all of a user's jobs. Only an administrator may cancel
 * another user's. The second also ends the user's sessions that are for a batch. */
quarkd_status quarkd_cancel_number(quarkd_session *, uint64_t number, quarkd_error *);
quarkd_status quarkd_cancel_user(quarkd_session *, const char *user, int *count, quarkd_error *);

/* Ends a session of a quarkd_survey, with the same rights. Its jobs are cancelled, the daemon drops what it holds, and
 * its later work is QUARKD_DENIED. */
quarkd_status quarkd_cancel_session(quarkd_session *, uint64_t number, quarkd_error *);

/* For an administrator: the daemons finish the jobs that they have, and stop. It returns once they have. */
quarkd_status quarkd_drain(quarkd_session *, quarkd_error *);

/* ---- Files: these need no daemon ---- */

/* Made by the library, so it needs no size. */
typedef struct {
    int dims[4];
    double *links;      /* (T, Z, Y, X, 4, 3, 3) */
    const char *format; /* milc, ildg, scidac, nersc, openqcd or npy */
    int bits;           /* of a stored real: 32 or 64 */
    bool has_checksum;  /* and it was verified */
} quarkd_gauge_file;

/* Recognises the format by the contents. */
quarkd_status quarkd_gauge_file_read(const char *path, quarkd_gauge_file **, quarkd_error *);
void quarkd_gauge_file_free(quarkd_gauge_file *);

/* The same with extents, for a file that does not state its own. A file that states others is refused. They may be
 * NULL. */
quarkd_status quarkd_gauge_file_read_with(const char *path, const int *dims, quarkd_gauge_file **, quarkd_error *);

/* Reads only the header, and checks the file's size against it. */
quarkd_status quarkd_gauge_file_dims(const char *path, int dims[4], quarkd_error *);

/* The format is milc (32 bits), ildg or nersc (32 or 64), or openqcd or npy (64); 0 bits means the most that it has.
 * The file takes its name only once it is complete. */
quarkd_status quarkd_gauge_file_write(const char *path, const char *format, int bits, const int dims[4],
                                      const double *links, quarkd_error *);

/* Every call that writes a file first applies this, which you can ask before any work is spent. It refuses a file that
 * is write-protected, and a gauge file unless the output is in the shape of links too. A file that is replaced keeps
 * its mode, and a symbolic link stays one. */
quarkd_status quarkd_output_check(const char *path, bool of_links, quarkd_error *);

/* Writes any bytes in that way. */
quarkd_status quarkd_output_write(const char *path, const void *data, size_t size, quarkd_error *);

/* Computes the means of Re tr / 3 of the plaquettes and of the links, on the host. */
void quarkd_links_observe(const int dims[4], const double *links, double *plaquette, double *link_trace);

/* Whether an array with these seven extents holds links as (4, T, Z, Y, X, 3, 3), as PyQUDA keeps them. If the extents
 * also fit (T, Z, Y, X, 4, 3, 3), the answer is yes only if that order gives a far smaller plaquette. */
bool quarkd_links_have_direction_first(const int shape[7], const double *links);

/* .npy arrays of complex numbers. Reading insists on the shape. Writing replaces a file only once it is complete. */
quarkd_status quarkd_array_read(const char *path, int rank, const int *shape, double *data, quarkd_error *);
quarkd_status quarkd_array_write(const char *path, int rank, const int *shape, const double *data, quarkd_error *);

/* ---- Actions ---- */

/* An action needs each of csw, mu, ls, m5, b5 and c5 that it has; the initialiser leaves them unset, as NAN or an ls of
 * 0. A coupling that the action does not have must be left alone. */
typedef struct {
    size_t size;
    quarkd_action_kind kind;
    double mass;
    double kappa; /* if not 0, gives the mass instead; the normalisation stays the same */
    double csw;
    double csw_t; /* in the planes that contain t; NAN for the same as csw */
    double anisotropy;
    int boundary[4]; /* signs; that in time may be QUARKD_OPEN */

    /* Asqtad and HISQ. Path coefficients are for 1, 3, 5 and 7 links, Lepage and Naik. */
    double u0, naik_epsilon;
    const double *paths;       /* NULL, or all six in place of asqtad's or those of HISQ's second level */
    const double *first_paths; /* NULL, or the first five in place of those of HISQ's first level */

    /* Twisted mass and twisted clover. A doublet has two slices, and the site term i mu g5 tau3 - epsilon tau1. */
    double mu, epsilon;
    bool doublet;

    /* Domain wall and Möbius. Ls is even, up to 64. */
    int ls;
    double m5, b5, c5;

    /* The operator is 2 kappa M, with 1 on its diagonal, in place of M. It is not for staggered quarks. */
    bool kappa_normalised;

    /* A twisted action's angle gives its hadrons in the physical basis. It is from 0 to pi, and NAN is maximal twist.
     */
    double twist_angle;

    /* One twisted flavour has mu plus this on its odd sites. */
    double hasenbusch_twist;

    /* On a field with open boundaries, the usual -1 in time means open too. Without this it is refused there. */
    bool opens_with_field;
    double cf; /* improves an open boundary, for an action with a clover term; 0 stands for 1 */
} quarkd_action;

#define QUARKD_ACTION_INIT                                                                                          \
    {                                                                                                               \
        sizeof(quarkd_action), QUARKD_WILSON, 0, 0, NAN, NAN, 1, {1, 1, 1, -1}, 1, 0, NULL, NULL, NAN, 0, false, 0, \
            NAN, NAN, NAN, false, NAN, 0, true, 1                                                                   \
    }

/* Refuses an action that lacks a coupling, as the daemon would. It needs no daemon. */
quarkd_status quarkd_action_check(const quarkd_action *, quarkd_error *);

/* Its spinors are (slices, T, Z, Y, X, spins, 3 colours). A staggered one has one spin. */
int quarkd_action_spins(const quarkd_action *);
int quarkd_action_slices(const quarkd_action *);

/* ---- Gauge fields ---- */

/* A field that this user has sent before, and that the daemon still holds, is not sent again. The library keeps a
 * copy of the links, for the next daemon. */
quarkd_status quarkd_gauge_upload(quarkd_session *, const int dims[4], const double *links, quarkd_gauge **,
                                  quarkd_error *);

/* Reads a file and uploads it. After a restart the file is read again. */
quarkd_status quarkd_gauge_load(quarkd_session *, const char *path, quarkd_gauge **, quarkd_error *);
quarkd_status quarkd_gauge_load_with(quarkd_session *, const char *path, const int *dims, quarkd_gauge **,
                                     quarkd_error *);

/* Your own fat and long links, (2, T, Z, Y, X, 4, 3, 3), for QUARKD_ASQTAD and QUARKD_HISQ to use without fattening.
 * The phases named are taken out, and the action's boundary applies as usual. */
quarkd_status quarkd_gauge_upload_fat_long(quarkd_session *, const int dims[4], const double *links, quarkd_phases,
                                           quarkd_gauge **, quarkd_error *);

/* Gets the action's fat and long links in that form. `svd_links` is NULL, or gets the number of links that were so
 * nearly singular that their projection to U(3) took an SVD. With NULL `links` they are only made, for later solves. */
quarkd_status quarkd_gauge_fatten(const quarkd_gauge *, const quarkd_action *, quarkd_phases, double *links,
                                  uint64_t *svd_links, quarkd_error *);

/* The same as a new field, like one that was uploaded as fat and long links. It exists only in the daemon. */
quarkd_status quarkd_gauge_fattened(const quarkd_gauge *, const quarkd_action *, quarkd_phases, quarkd_gauge **,
                                    quarkd_error *);

/* Keeps a copy in this process of a field that was generated, opened by name or written in blocks, so that it outlives
 * the daemon. No other thread may be using the field. */
quarkd_status quarkd_gauge_keep(quarkd_gauge *, quarkd_error *);

/* Names the field for this user's other sessions, or if `published` for every user's. It stays until the name is
 * removed or given again, or the daemon ends. A name is up to 63 letters, digits and the signs . _ + and -. */
quarkd_status quarkd_gauge_name(const quarkd_gauge *, const char *name, bool published, quarkd_error *);

/* These take NAME for one of the user's own, or OWNER/NAME. An administrator may remove anybody's. */
quarkd_status quarkd_gauge_open(quarkd_session *, const char *name, quarkd_gauge **, quarkd_error *);
quarkd_status quarkd_gauge_remove(quarkd_session *, const char *name, quarkd_error *);

/* Gets the links as they were uploaded or generated. */
quarkd_status quarkd_gauge_download(const quarkd_gauge *, double *links, quarkd_error *);
const int *quarkd_gauge_dims(const quarkd_gauge *);
double quarkd_gauge_plaquette(const quarkd_gauge *);

/* Says whether its links in time are zero on the last slice, so that it has open boundaries. */
bool quarkd_gauge_is_open(const quarkd_gauge *);

/* Says whether these quarks have open boundaries on this field. */
bool quarkd_action_is_open(const quarkd_action *, const quarkd_gauge *);

/* The checksum is that of the links as doubles. It does not depend on their file, their layout or the process grid. */
uint64_t quarkd_gauge_checksum(const quarkd_gauge *);
void quarkd_gauge_destroy(quarkd_gauge *);

/* A Markov chain of quenched fields with the Wilson gauge action. A sweep is one heatbath pass and some of
 * overrelaxation. The field after n sweeps is the same however they are divided between calls. */
typedef struct {
    size_t size;
    int dims[4];
    double beta;
    uint64_t seed;
    quarkd_start start;
    int overrelaxations;
    int64_t sweeps_done; /* by a field to continue from that was stored and loaded again */
} quarkd_chain;

#define QUARKD_CHAIN_INIT                                                   \
    {                                                                       \
        sizeof(quarkd_chain), {0, 0, 0, 0}, 6.0, 1, QUARKD_COLD_START, 4, 0 \
    }

/* Makes a new field by up to 100000 sweeps from `from`, an earlier field of the chain, or from its start if that is
 * NULL. `plaquettes` is NULL, or gets the plaquette after each sweep. */
quarkd_status quarkd_gauge_generate(quarkd_session *, const quarkd_chain *, const quarkd_gauge *from, int sweeps,
                                    double *plaquettes, quarkd_gauge **, quarkd_error *);

/* ---- Spinors: (T, Z, Y, X, 4 spins, 3 colours), unless they are made for an action ---- */

/* Makes a spinor of zeros, in memory that the daemon shares and has pinned. With a remote daemon, each job copies it
 * there or back. */
quarkd_status quarkd_spinor_shared(quarkd_session *, const int dims[4], quarkd_spinor **, quarkd_error *);

/* Makes a spinor of zeros on the device. */
quarkd_status quarkd_spinor_resident(quarkd_session *, const int dims[4], quarkd_spinor **, quarkd_error *);

quarkd_status quarkd_spinor_shared_for(quarkd_session *, const int dims[4], const quarkd_action *, quarkd_spinor **,
                                       quarkd_error *);
quarkd_status quarkd_spinor_resident_for(quarkd_session *, const int dims[4], const quarkd_action *, quarkd_spinor **,
                                         quarkd_error *);

/* Makes up to 64 in one request, which is faster than a call for each. After a failure there are none. */
quarkd_status quarkd_spinors_resident_for(quarkd_session *, const int dims[4], const quarkd_action *, int count,
                                          quarkd_spinor **, quarkd_error *);

/* A unit source for any action; a staggered one has spin 0. It takes no memory, and can only be read. */
quarkd_status quarkd_spinor_point(quarkd_session *, const int dims[4], const int site[4], int spin, int colour,
                                  quarkd_spinor **, quarkd_error *);

/* The same on another slice than the first, such as the second flavour of a doublet. */
quarkd_status quarkd_spinor_point_on(quarkd_session *, const int dims[4], const int site[4], int slice, int spin,
                                     int colour, quarkd_spinor **, quarkd_error *);

/* The array of a shared spinor; NULL for the others. Leave it alone while a job uses it. */
double *quarkd_spinor_data(const quarkd_spinor *);

/* Destroys a shared spinor but for its array, which stays where it is as this process's own until it is freed. It is
 * for languages whose arrays may outlive the session. No job may be using the spinor. */
typedef struct quarkd_memory quarkd_memory;
quarkd_status quarkd_spinor_detach(quarkd_spinor *, quarkd_memory **, quarkd_error *);
void quarkd_memory_free(quarkd_memory *);

quarkd_status quarkd_spinor_copy(quarkd_spinor *to, const quarkd_spinor *from, quarkd_error *);
void quarkd_spinor_destroy(quarkd_spinor *);

/* pion[t] is the sum of |x|^2 over up to 64 spinors, on the time slice t after `source_time`. */
quarkd_status quarkd_pion(quarkd_spinor *const *spinors, int count, int source_time, double *pion, quarkd_error *);

/* ---- Parallel jobs: see examples/parallel.c ----
 *
 * One process creates the fields and asks for the solves. It passes their tokens on, and every process writes and reads
 * its own blocks through a session with the daemons of its own node. */

/* A token is plain bytes that name a field. It works in any session of the same user, for as long as the field lives.
 */
typedef struct {
    unsigned char bytes[96];
} quarkd_token;

/* Gives the token of a resident spinor. */
quarkd_status quarkd_spinor_token(quarkd_spinor *, quarkd_token *, quarkd_error *);

/* A gauge field that is to be written in blocks. It can be used once every site has been written and it has been
 * finished, which ends its token. */
quarkd_status quarkd_gauge_begin(quarkd_session *, const int dims[4], quarkd_gauge **, quarkd_error *);
quarkd_status quarkd_gauge_begin_fat_long(quarkd_session *, const int dims[4], quarkd_phases, quarkd_gauge **,
                                          quarkd_error *);
quarkd_status quarkd_gauge_finish(quarkd_gauge *, quarkd_error *);

/* For a finished field, the token names a copy to read, which stays on the device until the field is destroyed. */
quarkd_status quarkd_gauge_token(quarkd_gauge *, quarkd_token *, quarkd_error *);

/* A block is any box of sites, laid out like a whole field of its extents. Blocks need not match the daemons' grid,
 * but those that do move fastest. A write that has returned is seen by every job that is submitted after it. */
quarkd_status quarkd_block_write(quarkd_session *, const quarkd_token *, const int origin[4], const int extent[4],
                                 const double *data, quarkd_error *);
quarkd_status quarkd_block_read(quarkd_session *, const quarkd_token *, const int origin[4], const int extent[4],
                                double *data, quarkd_error *);

/* ---- Operators ---- */

/* Zero means the default, except for the tolerance. */
typedef struct {
    size_t size;

    /* The system. On one parity, the other is ignored in an input and zero in an output. */
    quarkd_matrix matrix;
    quarkd_sites sites;
    quarkd_schur schur;     /* on one parity, which complement is meant; on all sites, only how it is solved */
    quarkd_sites reduce_to; /* on all sites, the parity to iterate on */
    double shift;           /* of the normal matrix */

    /* Stopping rules. Each that is not 0 must hold. */
    double tolerance;             /* |b - M x| / |b| */
    double heavy_quark_tolerance; /* the root mean square, over sites, of |b - M x| / |x| */
    int max_iterations;           /* 100000 by default */

    const quarkd_spinor *guess;
    quarkd_solver solver;
    quarkd_precision sloppy;
    int link_reals;        /* 18, 12 or 8 (long links: 13 or 9), sloppy or for apply; more if the links need them */
    double reliable_delta; /* the fall in the residual between reliable updates */
    bool no_fallback;      /* a stall ends the solve, instead of moving it to a higher precision or to CG */
    bool tune;             /* wait until the kernels are tuned */

    quarkd_precision apply_precision; /* double by default; the others are for checking the sloppy operator */

    int cycle_length; /* GCR's restart, up to 16 (default 8), or the l of BiCGStab(l), up to 4 (default 2) */
    int mr_steps;     /* of GCR's preconditioner, up to 16 (default 4); -1 for none */

    /* A five-dimensional action takes a source and a solution of one slice too, and then gives the four-dimensional
     * propagator. This one, if not NULL, then gets the like from the two middle slices. */
    quarkd_spinor *midpoint;

    int priority;            /* from -100 to 100; of one user's jobs, the higher go first */
    double deadline_seconds; /* from the submission; the job then ends as if cancelled, with QUARKD_DEADLINE */

    /* If not 0, the solve ends after so many iterations, or sooner at its tolerance, and succeeds either way. */
    int fixed_iterations;

    quarkd_deflation deflation; /* by default QUARKD_DEFLATION, which is off, cached or auto; or else the daemon's */
    int deflation_vectors;      /* the most that eigCG (384) or an automatic build (256) goes up to */

    int precise_link_reals; /* like link_reals, for a solve's double-precision operator */

    /* NULL, or a tolerance for each shift or mass. One of 0 goes as far as the shared iterations take it, down to
     * 1e-12, and at least to `tolerance`. */
    const double *shift_tolerances;

    bool history; /* for quarkd_job_history */

    uint64_t slice_rule; /* a quarkd_slice_rule */

    /* These override the daemon's choices for QUARKD_MULTIGRID: see docs/multigrid.md. */
    int multigrid_levels, multigrid_vectors, multigrid_aggregate;
} quarkd_options;

static inline quarkd_options quarkd_default_options(void)
{
    quarkd_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.tolerance = 1e-10;
    return options;
}

#define QUARKD_OPTIONS_INIT quarkd_default_options()

typedef struct {
    quarkd_solver solver;
    quarkd_precision precision;
    int link_reals, iterations, reliable_updates;
} quarkd_stage;

enum { QUARKD_MAX_STAGES = 8 };

typedef struct {
    size_t size;
    bool has_solution; /* the output was written: after a failure, with the best solution found */
    double residual;   /* the true one, recomputed in double; an estimate while the job is pending */
    double heavy_quark_residual;
    int iterations;
    double seconds, queue_seconds;
    int link_reals;  /* of the double-precision operator, or of the one applied */
    int batch_width; /* the most solves that it ran together with, itself included */
    int stage_count;
    quarkd_stage stages[QUARKD_MAX_STAGES]; /* the iterations by solver and precision */
    double device_seconds;                  /* that the user was charged: in a shared batch, by slot */
    int deflated;                           /* the eigenvectors that it used */
    /* These add up to `seconds`. */
    double transfer_seconds, setup_seconds, solve_seconds, communication_seconds;
    double slice_error; /* under the slice rule: the estimated relative error of the worst time slice */
} quarkd_result;

#define QUARKD_RESULT_INIT                                                                                            \
    {                                                                                                                 \
        sizeof(quarkd_result), false, 0, 0, 0, 0, 0, 0, 0, 0, {{QUARKD_SOLVER_AUTO, QUARKD_PRECISION_AUTO, 0, 0, 0}}, \
            0, 0, 0, 0, 0, 0, 0                                                                                       \
    }

/* The options and the result may be NULL. An output must not be one of the inputs.
 * A solve returns QUARKD_OK only if every stopping rule holds. By default the slice rule is one of them. */
quarkd_status quarkd_apply(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, const quarkd_spinor *in,
                           quarkd_spinor *out, quarkd_result *, quarkd_error *);
quarkd_status quarkd_solve(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                           const quarkd_spinor *source, quarkd_spinor *solution, quarkd_result *, quarkd_error *);

/* The same without waiting. Solves that are in the daemon together run as one batch, which is much faster.
 * A job waits for the earlier ones that write its spinors or read its output. If one that was to write its input fails,
 * it ends as QUARKD_CANCELLED. */
quarkd_status quarkd_apply_submit(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                  const quarkd_spinor *in, quarkd_spinor *out, quarkd_job **, quarkd_error *);
quarkd_status quarkd_solve_submit(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                  const quarkd_spinor *source, quarkd_spinor *solution, quarkd_job **, quarkd_error *);

/* Submits up to 1024 solves in one round trip. Each is a job of its own. */
quarkd_status quarkd_solve_submit_all(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, int count,
                                      quarkd_spinor *const *sources, quarkd_spinor *const *solutions, quarkd_job **jobs,
                                      quarkd_error *);

/* Multi-shift CG: (M^+ M + shifts[i]) solutions[i] = source for up to 32 shifts in any order, which share the
 * operator's work. options->matrix must be QUARKD_NORMAL. It is one job, which succeeds if each shift meets the
 * stopping rules. Its result has the largest residuals, and the iterations that the shifts shared. */
quarkd_status quarkd_solve_shifts_submit(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, int count,
                                         const double *shifts, const quarkd_spinor *source,
                                         quarkd_spinor *const *solutions, quarkd_job **, quarkd_error *);

/* The same for a staggered M or M^+ on all sites, with each of these masses in place of the action's. */
quarkd_status quarkd_solve_masses_submit(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, int count,
                                         const double *masses, const quarkd_spinor *source,
                                         quarkd_spinor *const *solutions, quarkd_job **, quarkd_error *);

/* The status and the result of one shift or mass, once quarkd_job_wait has seen the job finish. */
quarkd_status quarkd_job_part(quarkd_job *, int which, quarkd_result *, quarkd_error *);

/* Likewise, if the options asked for it: the relative residual after each of the first 65536 iterations. It is the
 * true one after a reliable update, and an estimate in between. The array lasts as long as the job. */
quarkd_status quarkd_job_history(quarkd_job *, const double **residuals, int *count, quarkd_error *);

/* Asks the daemon whether it would take a solve with this action and these options. */
quarkd_status quarkd_solve_check(quarkd_session *, const quarkd_action *, const quarkd_options *, quarkd_error *);

#define QUARKD_FOREVER (-1.0)

/* Returns the job's own status, or QUARKD_PENDING after the timeout, with its progress in the result. */
quarkd_status quarkd_job_wait(quarkd_job *, double timeout_seconds, quarkd_result *, quarkd_error *);

/* The job then finishes soon, as QUARKD_CANCELLED unless it was done already. */
quarkd_status quarkd_job_cancel(quarkd_job *, quarkd_error *);

/* Cancels the job if it has not finished, and waits until it has. */
void quarkd_job_destroy(quarkd_job *);

/* ---- Benchmarks ---- */

typedef struct {
    size_t size;
    quarkd_bench_kind kind;
    quarkd_precision precision;
    int link_reals; /* asked for, and then used */
    int width;      /* right-hand sides, up to 64 */
    /* Filled in. The first three are for one slice of one right-hand side on one rank; bytes counts each link, input
     * and output once. */
    double seconds, flops, bytes, copy_bytes_per_second;
    char halo[32]; /* on a partitioned lattice: the transport to peers, the one to other ranks, and the overlap */
} quarkd_benchmark;

#define QUARKD_BENCHMARK_INIT                                                           \
    {                                                                                   \
        sizeof(quarkd_benchmark), QUARKD_BENCH_HOP, QUARKD_SINGLE, 0, 1, 0, 0, 0, 0, "" \
    }

/* Tunes and times one kernel. For a five-dimensional action the hop stands for the whole even-odd operator. */
quarkd_status quarkd_benchmark_run(const quarkd_gauge *, const quarkd_action *, quarkd_benchmark *, quarkd_error *);

#include "quarkd_algebra.h"
#include "quarkd_eigen.h"
#include "quarkd_force.h"
#include "quarkd_layout.h"
#include "quarkd_measure.h"
#include "quarkd_physics.h"
#include "quarkd_profile.h"

#ifdef __cplusplus
}
#endif

#endif
