/* The one MILC job of this process. MILC's calls carry no context, so the state is global.
 *
 * Every rank has a session, and moves its own block. The first alone holds the fields and asks for the work. Each
 * function that returns a status is called by all ranks, gives all the same one, and describes it in milc.error. */
#pragma once
#include "contract.h"
#include "quda_milc_interface.h"
#include <quarkd.h>

typedef struct {
    size_t place;   /* in MILC's arrays */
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
    int precise_link_reals, sloppy_link_reals;
    bool verbose;
} milc_job;

extern milc_job milc;

/* ---- job.c ---- */

__attribute__((noreturn)) void die(const char *call);
__attribute__((format(printf, 1, 2))) void tell(const char *format, ...);

/* Allocates zeros, or ends the job. */
void *allocate(size_t bytes);

void check_call(const char *call, int precision);

/* If the daemon has restarted, this forgets what it held and returns true. After any other failure it ends the job. */
bool must_repeat(const char *call, quarkd_status, int attempts);

/* `work` must write to MILC's inputs only once it cannot fail. */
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
void ranks_leave(void);
void ranks_abort(void);

/* Gives this rank's place in the grid if MILC runs under QMP, whose rank maps decide it. Otherwise it gives NULL. */
quarkd_status qmp_coordinates(const int **);

/* Finds the neighbours once every rank knows its origin. It also checks that no two ranks have the same origin. */
quarkd_status ranks_find_neighbours(void);

/* Gives every rank the failure of the first rank that has one. */
quarkd_status agree(quarkd_status);
#define ON_FIRST(call) agree(milc.rank ? QUARKD_OK : (call))

/* Broadcasts from the first rank. */
void ranks_broadcast(void *data, size_t bytes);
void ranks_sum(double *values, int count);
void ranks_sum_hash(content_hash *);
void ranks_send(const double *values, size_t count, int to);
void ranks_receive(double *values, size_t count, int from);

/* These move each rank's block. All ranks use the first rank's token. */
quarkd_status write_blocks(quarkd_token *, const double *block);
quarkd_status read_blocks(quarkd_token *, double *block);

/* ---- spinors.c: a pool, by spins and number ---- */

enum { POOLED_SPINORS = 64 };

/* Gives a spinor from the pool on the first rank, and NULL on the others. */
quarkd_status spinor_get(int spins, int number, quarkd_spinor **);

/* These touch only the sites named. */
quarkd_status spinor_send(int spins, int number, int precision, const void *from, quarkd_sites, quarkd_spinor **);
quarkd_status spinor_fetch(int spins, int number, int precision, void *to, quarkd_sites);

/* Says whether the guess is finite and not zero. */
bool is_guess(int precision, const void *staggered, quarkd_sites);
void spinors_forget(void);

/* ---- links.c: the fields that the daemon holds, by their contents ---- */

typedef struct {
    int precision;
    int sets;          /* 2 for fat and long links */
    char *data[2];     /* NULL stands for zeros, or is not written */
    size_t site_bytes; /* 0 if the sites follow each other */
    bool phased;
} host_links;

host_links plain_links(int precision, const void *links, bool phased);
host_links fat_and_long(int precision, const void *fat, const void *lng);
host_links site_links(int precision, const QudaMILCSiteArg_t *, bool phased);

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

/* Writes a new field to MILC's arrays. The field is kept if the arrays then hold it exactly, and is destroyed
 * otherwise. */
quarkd_status links_deliver(quarkd_gauge *, const host_links *);

void links_forget(void);

/* ---- fattening.c ---- */

/* Converts MILC's six coefficients to those of quarkd_action, for links without phases. */
void convert_paths(const double coefficients[6], double paths[6]);
void fattening_forget(void);

/* ---- dynamics.c ---- */

void momenta_forget(void);
