/* The levels of a multigrid hierarchy, and the room that a slot needs to work on them.
 *
 * Level 0 is the Dirac operator M. Level 1 is P^+ M P, on a coarse lattice with even extents. The last level is a dense
 * matrix: level 1 itself if that is small, and otherwise a further coarsening of it. P keeps the chiralities apart and
 * P^+ P = 1, so the mass term diagonal + i mu g5 is the same on every level. It is left out of the stored operators,
 * which therefore serve every mass; only their inverses depend on it. */
#pragma once
#include "lattice/launch_context.h"
#include "systems/solve_request.h"

typedef struct {
    aggregation first, second; /* The second has no vectors unless there are three levels. */
    float *links;              /* of level 1, as in coarse_args */
    float *last_matrix;        /* this rank's rows, as [column][row] */
    int last_rows, last_size;  /* Both are 0 if level 1 is solved by iterations alone. */
} hierarchy;

/* What depends on the mass. */
typedef struct {
    float *site;     /* X^-1 of level 1 */
    float *last;     /* this rank's rows of the last level's inverse */
    float *gathered; /* as in last_args */
    float diagonal, mu;
} coarse_inverses;

/* Chooses the levels, and leaves the pointers NULL. It returns false for a lattice that is split too finely. */
bool hierarchy_choose(const geometry *, multigrid_wishes, hierarchy *);

/* These return the bytes of the arrays, and point into `data` unless that is NULL. */
size_t hierarchy_lay_out(hierarchy *, char *data);
size_t inverses_lay_out(const hierarchy *, const comms *, coarse_inverses *, char *data);

size_t basis_bytes(const aggregation *);
size_t site_inverse_bytes(const hierarchy *);

static inline int coarse_components(const hierarchy *h)
{
    return 2 * h->first.vectors;
}

/* Counts the complex numbers of a vector on level 1. */
static inline size_t coarse_length(const hierarchy *h)
{
    return count_sites(h->first.coarse) * (size_t)coarse_components(h);
}

enum { MAX_COARSE_STEPS = 16 };

/* The places of a slot's plain vectors. */
typedef struct {
    plain_offset norms, coefficients;            /* of the coarse GCR */
    plain_offset fine;                           /* on both parities */
    plain_offset source, solution, temporary[2]; /* of level 1, on both parities */
    plain_offset last_source, last_solution;
    plain_offset residual, directions, products; /* of level 1, on the even sites */
    size_t bytes;
} plain_room;

plain_room plain_room_of(const hierarchy *);
