/* The one job of this process, which is the host. Its calls carry no context, so the state is global.
 *
 * Every rank has a session, and moves its own block. The first alone holds the fields and asks for the work. Each
 * function that returns a status is called by all ranks, gives all the same one, and describes it in job.error. */
#pragma once
#include "contract.h"
#include <quarkd.h>
#include <quda.h>

typedef struct {
    size_t place;   /* in the host's arrays */
    uint8_t parity; /* a quarkd_sites */
    uint8_t signs;  /* bit mu is set where the staggered phase and the boundary in time negate the link */
} local_site;

typedef struct {
    quarkd_session *session;
    quarkd_error error;
    int rank, ranks;
    int dims[4], origin[4], extent[4];
    int earlier_rank, later_rank; /* those with the blocks before and after this one in time */
    size_t site_count;
    local_site *sites; /* of the block, with x fastest */
    bool verbose;
    void (*forget_fields)(void); /* that an interface keeps besides those of this layer; it may be NULL */
} host_job;

extern host_job job;

/* ---- job.c ---- */

/* Connects, once the ranks have joined. Without coordinates, ranks are numbered with x fastest. */
quarkd_status job_start(const int dims[4], const int grid[4], const int *coordinates);
void job_end(void);

#define REFUSE(...) fail(&job.error, QUARKD_INVALID, __VA_ARGS__)

/* Runs over the numbers of this rank's sites. A small block is not worth the threads. */
enum { THREADED_SITES = 8192 };
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_SITE(i) \
    _Pragma("omp parallel for if (job.site_count > THREADED_SITES)") for (size_t i = 0; i < job.site_count; i++)
/* NOLINTEND(bugprone-macro-parentheses) */

__attribute__((noreturn)) void die(const char *call);
__attribute__((format(printf, 1, 2))) void tell(const char *format, ...);

/* Allocates zeros, or ends the job. */
void *allocate(size_t bytes);

/* Starts work that a later call would otherwise do, on a thread, so that the host program goes on meanwhile. It does
 * nothing in a parallel job or on a small lattice. check_call waits for that thread, by await_head_start. */
void take_head_start(void *(*work)(void *));
void await_head_start(void);

void check_call(const char *call, int precision);

/* If the daemon has restarted, this forgets what it held and returns true. After any other failure it ends the job. */
bool must_repeat(const char *call, quarkd_status, int attempts);

/* `work` must write to the host's inputs only once it cannot fail. */
#define SERVE_AS(call, precision, work)                              \
    do {                                                             \
        check_call(call, precision);                                 \
        for (int attempts = 1; must_repeat(call, (work), attempts);) \
            attempts++;                                              \
    } while (0)
#define SERVE(precision, work) SERVE_AS(__func__, precision, work)

static inline size_t real_bytes(int precision)
{
    return precision == 1 ? sizeof(float) : sizeof(double);
}

static inline void read_reals(int precision, const void *from, double *to, size_t count, double factor)
{
    for (size_t i = 0; i < count; i++)
        to[i] = factor * (precision == 1 ? ((const float *)from)[i] : ((const double *)from)[i]);
}

static inline void write_reals(int precision, const double *from, void *to, size_t count, double factor)
{
    for (size_t i = 0; i < count; i++) {
        if (precision == 1)
            ((float *)to)[i] = (float)(factor * from[i]);
        else
            ((double *)to)[i] = factor * from[i];
    }
}

/* ---- ranks.c: without a communicator these call no MPI ---- */

quarkd_status ranks_join(void *communicator);
quarkd_status ranks_join_world(void);
bool ranks_are_several(void); /* in the whole program, whether or not they have joined */
void ranks_leave(void);
void ranks_abort(void);

/* Gives this rank's place, and the grid, if the host runs under QMP, whose rank maps decide them. Otherwise it gives
 * NULL. */
quarkd_status qmp_coordinates(const int **);
const int *qmp_grid(void);

/* Finds the neighbours once every rank knows its origin. It also checks that no two ranks have the same origin. */
quarkd_status ranks_find_neighbours(void);

/* Gives every rank the failure of the first rank that has one. */
quarkd_status agree(quarkd_status);
#define ON_FIRST(call) agree(job.rank ? QUARKD_OK : (call))

/* Broadcasts from the first rank. */
void ranks_broadcast(void *data, size_t bytes);
void ranks_sum(double *values, int count);
void ranks_sum_hash(content_hash *);
void ranks_send(const double *values, size_t count, int to);
void ranks_receive(double *values, size_t count, int from);

/* These move each rank's block. All ranks use the first rank's token. */
quarkd_status write_blocks(quarkd_token *, const double *block);
quarkd_status read_blocks(quarkd_token *, double *block);

/* ---- spinors.c: a pool, by shape and number ---- */

enum { POOLED_SPINORS = 64 };

/* A host's array has its even sites first, and a doublet's flavours, or the slices of a wall, lie within each parity.
 */
typedef struct {
    int precision;
    enum { STAGGERED_SPINORS, WILSON_SPINORS, DOUBLET_SPINORS, WALL_SPINORS, SPINOR_SHAPES } shape;
    quarkd_sites sites; /* Only these are touched. */
    bool one_parity;    /* The array has those alone. */
    bool chiral;        /* Its spins are (-s3, s2, s1, -s0) of ours. */
    bool times_g5;      /* The daemon's spinor is g5 times the host's. */
    int ls;             /* of a wall */
    double factor;      /* Unless this is 0, the daemon's spinor is so many times the host's. */
    /* A serial job keeps the spinors on the device, and moves each through one shared spinor. That takes a copy, but
     * many shared spinors take longer to make than to solve for. */
    bool resident;
} host_spinors;

static inline size_t count_flavours(const host_spinors *h)
{
    return h->shape == WALL_SPINORS ? (size_t)h->ls : h->shape == DOUBLET_SPINORS ? 2 : 1;
}

/* Gives a spinor from the pool on the first rank, and NULL on the others. */
quarkd_status spinor_get(const host_spinors *, int number, quarkd_spinor **);
quarkd_status spinor_send(const host_spinors *, int number, const void *from, quarkd_spinor **);
quarkd_status spinor_fetch(const host_spinors *, int number, void *to);

/* These move a spinor from spinor_get without converting it. spinor_room gives the host's memory for this rank's block,
 * in the daemon's order. spinor_write sends that memory, and spinor_read fills it. */
double *spinor_room(const host_spinors *, int number);
quarkd_status spinor_write(const host_spinors *, int number);
quarkd_status spinor_read(const host_spinors *, int number);

/* Sums over the ranks. */
double spinor_norm2(const host_spinors *, const void *);

/* Says whether a guess is finite and not zero. */
static inline bool is_guess(const host_spinors *h, const void *array)
{
    const double size = spinor_norm2(h, array);
    return size > 0 && isfinite(size);
}

void spinors_forget(void);

/* ---- solves.c ---- */

enum { MAX_SOURCES = POOLED_SPINORS / 3 };

/* Up to MAX_SOURCES systems, or one with up to MAX_SHIFTS shifts. Solutions take the first of the pooled spinors. */
typedef struct {
    const char *call;
    host_spinors spinors;
    quarkd_action action;
    quarkd_options options;
    int count;
    void **b, **x;
    const double *shifts;
    double source_factor; /* Sources are multiplied by this, unless it is 0. */
    bool guessed;
    bool limit_is_for_cg; /* A solve that reaches the limit by another solver is done again by CG. */
    const quarkd_gauge *links;
    quarkd_spinor *sources[MAX_SOURCES], *guesses[MAX_SOURCES], *solutions[MAX_SHIFTS];
    quarkd_job *jobs[MAX_SOURCES];
    quarkd_result results[MAX_SHIFTS];
    bool missed; /* A solution has not met its target, and a warning has said so. */
} solves;

/* The host's input states the stopping rules in full, so the slice rule is off. */
solves solves_of(const char *call, host_spinors);

static inline int count_sources(const solves *r)
{
    return r->shifts ? 1 : r->count;
}

/* These are the three steps. Jobs that have been submitted must be dropped, or else collected. */
quarkd_status solves_send(solves *);
quarkd_status solves_submit(solves *, const quarkd_gauge *);
quarkd_status solves_collect(solves *);
void solves_drop(solves *);

/* Sends, submits and collects systems without shifts, and moves each spinor while the others are being solved. No
 * solution may be a source, since some are written before all have succeeded. */
quarkd_status solves_stream(solves *, const quarkd_gauge *);

/* ---- momenta.c ---- */

/* A link's momentum is the three elements above the diagonal, the imaginary parts on it, and a spare number. */
enum { PACKED_REALS = 10 };

typedef struct {
    int precision;
    char *directions[4]; /* NULL for zeros */
    size_t site_bytes;
} host_momenta;

/* The job has one momentum in the daemon. This sets it to the host's, unless it has been kept. */
quarkd_status momentum_open(const host_momenta *, quarkd_momentum **);
void momentum_keep(void);

/* Writes it to the host, unless it has been kept. */
quarkd_status momentum_deliver(const host_momenta *);
void momentum_forget(void);

/* ---- links.c: the fields that the daemon holds, by their contents ---- */

typedef struct {
    int precision;
    int sets;          /* 2 for fat and long links */
    char *data[2];     /* NULL stands for zeros, or is not written */
    size_t site_bytes; /* 0 if the sites follow each other */
    bool phased;
} host_links;

host_links plain_links(int precision, const void *links, bool phased);

content_hash links_hash(const host_links *);

static inline bool same_hash(content_hash a, content_hash b)
{
    return a.low == b.low && a.high == b.high;
}

/* Gives this rank's block of the links in quarkd's layout. The caller frees it. */
double *links_block(const host_links *);

/* Gives the daemon's field for these links, without the phases, and uploads it if it is not there. It stays valid while
 * up to three other fields are used. */
quarkd_status links_get(const host_links *, quarkd_gauge **);

/* Gives the plain links with this hash, if they are still kept. */
bool links_find(content_hash, quarkd_gauge **);

/* Gives the field that was used last, if these are its arrays and a line of sites along each axis is unchanged. That
 * test sees every change to a whole plane, such as MILC's boundary twist, which MILC does not signal. links_confirm
 * then compares everything. */
bool links_guess(const host_links *, quarkd_gauge **);
bool links_confirm(const host_links *);

/* Writes a new field to the host's arrays. The field is kept if the arrays then hold it exactly, and is destroyed
 * otherwise. */
quarkd_status links_deliver(quarkd_gauge *, const host_links *);

void links_forget(void);
