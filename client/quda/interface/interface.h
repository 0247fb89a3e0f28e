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
