/* What the calls of quda.h share. */
#pragma once
#include "job.h"

/* Ends the job, with the member's name, unless it has a value that is served. */
#define INSIST(call, p, member, condition) \
    ((p)->member condition ? (void)0 : refuse_member(call, #member, (double)(p)->member))
#define INSIST_UP_TO(call, p, member, most) (INSIST(call, p, member, > 0), INSIST(call, p, member, <= (most)))
__attribute__((noreturn)) void refuse_member(const char *call, const char *member, double value);

/* Gives the number that job.h has for the precision. */
static inline int host_precision(QudaPrecision p)
{
    return (int)p / 4;
}

/* ---- start.c ---- */

/* The lattice is first known from the parameters of some links. This starts the job then, and checks them. */
void start_on_lattice(const char *call, const QudaGaugeParam *);

/* ---- staging.c: arrays that are on a GPU, or in QDP-JIT's order ---- */

/* Some sites of a host's array. */
typedef struct {
    QudaFieldLocation location;
    size_t real_bytes, reals; /* at a site */
    size_t first_site, sites;
    /* In QDP-JIT's order, a row has one real of every site. This gives a real's row, or -1 if it is in another array.
     * It is NULL for an array in the plain order, which starts at the first site. */
    int (*row_of)(int real);
} foreign_array;

int link_row(int real);
int spinor_row(int real);
int off_diagonal_row(int real);
int diagonal_row(int real);

static inline bool is_plain(const foreign_array *a)
{
    return a->location == QUDA_CPU_FIELD_LOCATION && !a->row_of;
}

static inline size_t plain_bytes(const foreign_array *a)
{
    return a->sites * a->reals * a->real_bytes;
}

/* These copy to and from the plain order in the host's memory, or end the job. */
void stage_in(const char *call, const foreign_array *, const void *theirs, void *plain);
void stage_out(const char *call, const foreign_array *, void *theirs, void *plain);

/* ---- fields.c ---- */

/* Copies four arrays of links into one. The caller frees its data. The anisotropy is taken out, and so is the sign of
 * the boundary in time if `boundary` is -1. */
host_links interleaved_links(const char *call, void *const *directions, const QudaGaugeParam *, int boundary);

/* The copy of the links serves a daemon that has restarted, or has dropped them for others. */
typedef struct {
    host_links links;
    content_hash hash;
    double anisotropy;
    int boundary;
} host_field;

const host_field *loaded_field(void);
quarkd_status loaded_links(quarkd_gauge **);

/* ---- clover.c ---- */

typedef struct {
    double diagonal;
    double coefficients[2]; /* kappa csw, in the spatial planes and in those with t */
} clover_term;

/* Ends the job if the loaded links have no clover term. */
clover_term loaded_clover(const char *call);

/* ---- systems.c ---- */

/* Gives the system, and how its spinors lie. */
solves system_of(const char *call, const QudaInvertParam *);
