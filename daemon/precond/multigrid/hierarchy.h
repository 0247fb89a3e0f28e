/* The levels of a multigrid hierarchy, and the room that a slot needs to work on them.
 *
 * Level 0 is the Dirac operator M. Level 1 is P^+ M P, on a coarse lattice with even extents. The last level is a dense
 * matrix: level 1 itself if that is small, and otherwise a further coarsening of it. P keeps the chiralities apart and
 * P^+ P = 1, so a change of the mass, or a twist, is the same term on every level. The stored operators therefore serve
 * every mass, and only their inverses depend on it. */
#pragma once
#include "lattice/launch_context.h"
#include "systems/solve_request.h"

enum { SMOOTHER_DEGREE = 8 };

/* The smoother takes the steps z += weight (r - K z). The weights are real, or come in conjugate pairs. */
typedef struct {
    float weights[SMOOTHER_DEGREE][2];
} smoother;

typedef struct {
    aggregation first, second; /* The second has no vectors unless there are three levels. */
    half_pair *links;          /* of level 1, as in coarse_args */
    half_pair *last_matrix;    /* the whole of it, by columns */
    float *seeds;              /* orthonormal vectors of level 1, which P turns into those that it was made from */
    int last_rows, last_size;  /* on this rank and in all; both are 0 if level 1 is solved by iterations alone */
    double diagonal;           /* of the fine operator that the stored ones stand for */
    smoother smoother;
} hierarchy;

/* What depends on the mass. */
typedef struct {
    half_pair *site; /* X^-1 of level 1 */
    half_pair *last; /* the last level's inverse */
    float *gathered; /* as in last_args */
    mass_term mass;
} coarse_inverses;

/* Chooses the levels, and leaves the pointers NULL. */
hierarchy hierarchy_choose(const geometry *, multigrid_wishes);

/* Gives the same hierarchy for vectors of so many flavours. All that follows counts those, but hierarchy_lay_out and
 * basis_bytes take one. */
hierarchy with_flavours(hierarchy, int flavours);

/* These return the bytes of the arrays, and point into `data` unless that is NULL. */
size_t hierarchy_lay_out(hierarchy *, char *data);
size_t inverses_lay_out(const hierarchy *, const comms *, coarse_inverses *, char *data);

size_t basis_bytes(const aggregation *);

/* Counts the complex numbers of a vector on the fine side. */
static inline size_t fine_length(const aggregation *a)
{
    return count_sites(a->fine) * 2 * (size_t)a->rows * (size_t)a->flavours;
}

static inline int coarse_components(const hierarchy *h)
{
    return 2 * h->first.vectors * h->first.flavours;
}

/* Counts the complex numbers of a vector on level 1. */
static inline size_t coarse_length(const hierarchy *h)
{
    return count_sites(h->first.coarse) * (size_t)coarse_components(h);
}

/* These count the elements of one matrix for each site of level 1, and of the last level's matrix. */
static inline size_t site_elements(const hierarchy *h)
{
    return coarse_length(h) * (size_t)coarse_components(h);
}

static inline size_t last_elements(const hierarchy *h)
{
    return (size_t)h->last_size * (size_t)h->last_size;
}

enum { MAX_COARSE_STEPS = 16 };

/* The places of a slot's plain vectors. */
typedef struct {
    plain_offset norms, coefficients;            /* of the coarse GCR */
    plain_offset fine;                           /* blocked, on both parities */
    plain_offset source, solution, temporary[2]; /* of level 1, on both parities */
    plain_offset last_source, last_solution;
    plain_offset residual, directions, products; /* of level 1, on the even sites */
    size_t bytes;
} plain_room;

plain_room plain_room_of(const hierarchy *);
