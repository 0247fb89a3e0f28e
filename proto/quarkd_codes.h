/* The codes that clients and the daemon share. quarkd.proto carries the same numbers; none is ever reused.
 *
 * In Python and in quarkctl a code has a name, which is its own words without those of its type. A comment that starts
 * with a word in quotes gives another, and "" gives none. */
#ifndef QUARKD_CODES_H
#define QUARKD_CODES_H

typedef enum {
    QUARKD_OK = 0,
    QUARKD_INVALID = 1,         /* a bad argument or request */
    QUARKD_NOT_FOUND = 2,       /* no such session, handle or job */
    QUARKD_NO_MEMORY = 3,       /* on the device or the host */
    QUARKD_NOT_FINITE = 4,      /* a field holds a NaN or an infinity */
    QUARKD_SINGULAR = 5,        /* even-odd preconditioning needs the inverse of a singular site term */
    QUARKD_ITERATION_LIMIT = 6, /* this and the next two come with the best solution found */
    QUARKD_STALLED = 7,
    QUARKD_BREAKDOWN = 8,
    QUARKD_CANCELLED = 9,
    QUARKD_BUSY = 10,        /* a limit of the user is reached */
    QUARKD_UNAVAILABLE = 11, /* the daemon cannot be reached, or has gone */
    QUARKD_DEVICE_FAULT = 12,
    QUARKD_IO = 13,         /* a file cannot be read or written */
    QUARKD_BAD_FILE = 14,   /* its contents are wrong */
    QUARKD_PENDING = 15,    /* the job has not finished yet */
    QUARKD_DEADLINE = 16,   /* it had not finished in the time allowed */
    QUARKD_DENIED = 17,     /* a bad token, or a request that only an administrator may make */
    QUARKD_LOST = 18,       /* a field existed only in a daemon that has restarted */
    QUARKD_QUEUE_FULL = 19, /* try again once some jobs have finished; libquarkd does so by itself */
    QUARKD_UNSUPPORTED = 20 /* the daemon cannot compile a kernel that the job needs */
} quarkd_status;

enum { QUARKD_MESSAGE_SIZE = 512 };

/* The message is one sentence that names the cause. */
typedef struct {
    quarkd_status status;
    char message[QUARKD_MESSAGE_SIZE];
} quarkd_error;

typedef enum {
    QUARKD_WILSON = 0,
    QUARKD_CLOVER = 1,
    QUARKD_STAGGERED = 2,
    QUARKD_ASQTAD = 3,
    QUARKD_HISQ = 4,
    QUARKD_TWISTED_MASS = 5,
    QUARKD_TWISTED_CLOVER = 6,
    QUARKD_DOMAIN_WALL = 7,
    QUARKD_MOBIUS = 8,
    QUARKD_EXP_CLOVER = 9
} quarkd_action_kind;

/* In place of an action's sign in time: its quarks vanish on the first time slice and on the last. */
enum { QUARKD_OPEN = 2 };

/* The couplings that have no default, as bits: see Action in quarkd.proto. */
typedef enum { QUARKD_CSW = 1, QUARKD_CSW_T = 2, QUARKD_MU = 4, QUARKD_C5 = 8 } quarkd_coupling;

/* The signs that a client's fat and long links carry: none, the staggered phases, or those and the sign of an
 * antiperiodic boundary in time, as in MILC. */
typedef enum { QUARKD_NO_PHASES = 0 /* "none" */, QUARKD_STAGGERED_PHASES = 1, QUARKD_MILC_PHASES = 2 } quarkd_phases;

/* Half is 16-bit fixed point with one scale per site. */
typedef enum { QUARKD_PRECISION_AUTO = 0, QUARKD_DOUBLE = 1, QUARKD_SINGLE = 2, QUARKD_HALF = 3 } quarkd_precision;

typedef enum {
    QUARKD_SOLVER_AUTO = 0,
    QUARKD_CG = 1,
    QUARKD_BICGSTAB = 2,
    QUARKD_MULTI_SHIFT_CG = 3, /* in results only */
    QUARKD_GCR = 4,
    QUARKD_BICGSTAB_L = 5,
    QUARKD_EIGCG = 6, /* CG that grows its operator's deflation space */
    QUARKD_MULTIGRID = 7
} quarkd_solver;

/* CACHED uses a deflation space if the daemon has one. AUTO also builds one, once that will pay. */
typedef enum {
    QUARKD_DEFLATION_DEFAULT = 0,
    QUARKD_DEFLATION_OFF = 1,
    QUARKD_DEFLATION_CACHED = 2,
    QUARKD_DEFLATION_AUTO = 3
} quarkd_deflation;

/* The slice rule makes every time slice of a propagator right to 1e-5 of its own size: see docs/conventions.md. By
 * default it holds for a point source, for a source that the daemon has made or smeared, and for any other at a
 * tolerance of 1e-10 or less. */
typedef enum { QUARKD_SLICE_RULE_DEFAULT = 0, QUARKD_SLICE_RULE_ON = 1, QUARKD_SLICE_RULE_OFF = 2 } quarkd_slice_rule;

typedef enum {
    QUARKD_BY_LANCZOS = 0 /* "lanczos" */,
    QUARKD_BY_EIGCG = 1 /* "eigcg" */,
    QUARKD_BY_LOADING = 2 /* "loaded" */
} quarkd_space_origin;

/* What a session is for. One that inspects may exceed the limits on sessions, and then cannot submit jobs. One of a
 * batch is ended when all of its user's jobs are cancelled. */
typedef enum { QUARKD_FOR_WORK = 0, QUARKD_FOR_INSPECTION = 1, QUARKD_FOR_BATCH = 2 } quarkd_purpose;

/* See Space in quarkd.proto. */
typedef enum {
    QUARKD_SPACE_COMPUTE = 0,
    QUARKD_SPACE_DESCRIBE = 1,
    QUARKD_SPACE_READ = 2,
    QUARKD_SPACE_DROP = 3,
    QUARKD_SPACE_BEGIN = 4,
    QUARKD_SPACE_WRITE = 5,
    QUARKD_SPACE_ADOPT = 6,
    QUARKD_SPACE_LOWEST = 7,
    QUARKD_SPACE_HIGHEST = 8
} quarkd_space_task;

/* M, M^+, or M^+ M + shift. */
typedef enum { QUARKD_M = 0, QUARKD_M_DAGGER = 1 /* "dagger" */, QUARKD_NORMAL = 2 } quarkd_matrix;

/* On one parity, M stands for the even-odd Schur complement. But the staggered M^+ M keeps parities apart, so
 * there it means that block. */
typedef enum { QUARKD_ALL_SITES = 0, QUARKD_EVEN_SITES = 1, QUARKD_ODD_SITES = 2 } quarkd_sites;

typedef enum { QUARKD_SYMMETRIC = 0, QUARKD_ASYMMETRIC = 1, QUARKD_NO_SCHUR = 2 /* "none" */ } quarkd_schur;

typedef enum { QUARKD_COLD_START = 0, QUARKD_HOT_START = 1 } quarkd_start;

typedef enum {
    QUARKD_POINT_SOURCE = 0,
    QUARKD_WALL_SOURCE = 1,
    QUARKD_CORNER_WALL_SOURCE = 2,
    QUARKD_Z2_NOISE = 3 /* "z2" */,
    QUARKD_Z4_NOISE = 4 /* "z4" */,
    QUARKD_SEQUENTIAL_SOURCE = 5 /* "" */,
    QUARKD_NORMAL_NOISE = 6 /* "normal" */
} quarkd_source_kind;

typedef enum { QUARKD_GAUSSIAN = 0, QUARKD_WALL_SINK = 1 } quarkd_smearing_kind;

typedef enum { QUARKD_MESONS = 0, QUARKD_NUCLEON = 1, QUARKD_LOOPS = 2 } quarkd_contraction_kind;

typedef enum {
    QUARKD_APE = 0,
    QUARKD_STOUT = 1,
    QUARKD_HYP = 2,
    QUARKD_WILSON_FLOW = 3,
    QUARKD_COULOMB_GAUGE = 4,
    QUARKD_LANDAU_GAUGE = 5,
    QUARKD_TWIST = 6,
    QUARKD_REUNITARISE = 7,
    QUARKD_MOMENTUM_STEP = 8 /* for quarkd_gauge_update */
} quarkd_transform_kind;

/* Within a parity, sites are in lexicographic order. */
typedef enum { QUARKD_LEXICOGRAPHIC = 0, QUARKD_EVEN_ODD = 1, QUARKD_ODD_EVEN = 2 } quarkd_site_order;

/* A policy is one way of exchanging a hop's halos. */
typedef enum { QUARKD_TIMER_ROW = 0, QUARKD_KERNEL_ROW = 1, QUARKD_POLICY_ROW = 2 } quarkd_profile_kind;

/* The hop, BiCGStab's closing vector update, or only the copy kernel that both are measured against. */
typedef enum { QUARKD_BENCH_HOP = 0, QUARKD_BENCH_BLAS = 1, QUARKD_BENCH_COPY = 2 } quarkd_bench_kind;

#endif
