/* The levels of a multigrid hierarchy, and the room that a slot needs to work on them.
 *
 * Each coarse level is P^+ M P of the one above, on a lattice with even extents. P keeps the chiralities apart and
 * P^+ P = 1, so a change of the mass, or a twist, is the same term on every level. The stored operators therefore serve
 * every mass, and only their inverses depend on it.
 *
 * The last level is normally dense: every rank holds the whole of it, and the inverse of its Schur complement. If it
 * is small, the inverse of its whole operator is kept too, since one launch then solves it in place of six. */
#pragma once
#include "lattice/launch_context.h"
#include "systems/solve_request.h"

enum { SMOOTHER_DEGREE = 8, MAX_COARSE_LEVELS = MAX_MULTIGRID_LEVELS - 1, MOST_DENSE_ROWS = 8192 };

/* The smoother takes the steps z += weight (r - K z). The weights are real, or come in conjugate pairs. */
typedef struct {
    float weights[SMOOTHER_DEGREE][2];
} smoother;

typedef struct {
    aggregation by;   /* of the level above */
    half_pair *links; /* as in coarse_args */
} coarse_level;

typedef struct {
    coarse_level levels[MAX_COARSE_LEVELS];
    int count;
    int dense;         /* the last level, or else `count` if that is solved by iterations alone */
    int largest_whole; /* the most rows that the inverse of a whole level may have */
    float *seeds;      /* orthonormal vectors of the first coarse level, which P turns into those it was made from */
    double diagonal;   /* of the fine operator that the stored ones stand for */
    smoother smoother;
} hierarchy;

/* What depends on the mass. */
typedef struct {
    half_pair *sites[MAX_COARSE_LEVELS]; /* X^-1 */
    half_pair *dense, *whole;            /* as in last_args; the second may be NULL */
    mass_term mass;
    int in_set_up;   /* The levels below the one that is solved do not exist yet, and nor does the dense inverse. */
    int is_shortcut; /* The first level is the dense one: see shortcut.h. */
} coarse_inverses;

/* Chooses the levels, and leaves the pointers NULL. */
hierarchy hierarchy_choose(const backend *, const geometry *, multigrid_wishes);

/* Gives the same hierarchy for vectors of so many flavours. All that follows counts those, but hierarchy_lay_out and
 * basis_bytes take one. */
hierarchy with_flavours(hierarchy, int flavours);

/* These return the bytes of the arrays, and point into `data` unless that is NULL. */
size_t hierarchy_lay_out(hierarchy *, char *data);
size_t inverses_lay_out(const hierarchy *, coarse_inverses *, char *data);

size_t basis_bytes(const aggregation *);

/* These count the complex numbers of a vector on the fine side, of a coarse site, and of a coarse vector. */
static inline size_t fine_length(const aggregation *a)
{
    return count_sites(a->fine) * 2 * (size_t)a->rows * (size_t)a->flavours;
}

static inline int coarse_components(const aggregation *a)
{
    return 2 * a->vectors * a->flavours;
}

static inline size_t coarse_length(const aggregation *a)
{
    return count_sites(a->held) * (size_t)coarse_components(a);
}

/* Counts the elements of one matrix for each coarse site. */
static inline size_t site_elements(const aggregation *a)
{
    return coarse_length(a) * (size_t)coarse_components(a);
}

/* Counts the rows of the dense inverse. */
static inline size_t dense_size(const hierarchy *h)
{
    return h->dense < h->count ? coarse_length(&h->levels[h->dense].by) / 2 : 0;
}

/* Counts those of the whole level's inverse, if there is one. */
static inline size_t whole_size(const hierarchy *h)
{
    return 2 * dense_size(h) <= (size_t)h->largest_whole ? 2 * dense_size(h) : 0;
}

enum { MAX_COARSE_STEPS = 16 };

/* The places of a slot's plain vectors on one coarse level. */
typedef struct {
    plain_offset source, solution, temporary[2];            /* on both parities */
    plain_offset residual;                                  /* on the even sites, like the rest */
    plain_offset norms, coefficients, directions, products; /* of GCR */
    plain_offset end;
} level_room;

/* The coarsest level comes first. After the others comes a blocked vector of the fine level, on both parities. */
level_room room_of_level(const hierarchy *, int level);

static inline plain_offset fine_room(const hierarchy *h)
{
    return room_of_level(h, 0).end;
}

static inline size_t room_bytes(const hierarchy *h)
{
    return aligned((fine_room(h) + fine_length(&h->levels[0].by)) * sizeof(float[2]));
}
