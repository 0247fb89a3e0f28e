/* Queues the single steps of multigrid for every open slot: transfers between the levels, and their operators. */
#pragma once
#include "precond/multigrid/hierarchy.h"

/* A launch context on one coarse level. It points into itself, so it must not be copied. */
typedef struct {
    launch_context context;
    geometry lattice;
    const hierarchy *hierarchy;
    const coarse_inverses *inverses;
    int level;
    bool is_hard;          /* as in approximate_inverse */
    const aggregation *by; /* of the level above */
    level_room room;
} coarse_context;

void coarse_context_init(coarse_context *, const launch_context *fine, const hierarchy *, const coarse_inverses *,
                         int level);

static inline void coarse_context_below(coarse_context *below, const coarse_context *c)
{
    coarse_context_init(below, &c->context, c->hierarchy, c->inverses, c->level + 1);
}

/* Counts the items of a kernel of tiles.h that has so many tiles for each group of vectors. */
static inline size_t tile_items(size_t tiles, int vectors)
{
    return tiles * (size_t)tiles_for(vectors, TILE_VECTORS) * TILE_ITEMS;
}

/* Runs a kernel that packs faces where `ghosts` points, and swaps them. `ghosts` lies within the kernel's arguments,
 * and then points at what has arrived. `bytes` is the size of each face of a direction. */
void swap_plain_faces(launch_context *, kernel_id, const void *args, size_t items, const size_t bytes[4],
                      void *ghosts[FACES]);

/* Gives the most bytes that an exchange on a coarse level takes for each slot. */
size_t coarse_halo_bytes(const comms *, const geometry *fine, const hierarchy *);

/* These convert between a vector on the context's sites and a blocked one. */
void to_plain(launch_context *, int precision, int vector, plain_args);
void from_plain(launch_context *, int precision, int vector, plain_args);

/* source = P^+ fine and fine = P solution, where `fine` is a blocked vector of the level above. It counts as zero, or
 * is left alone, on the other parity. */
void restrict_to_source(coarse_context *, plain_offset fine, int parity);
void prolong_solution(coarse_context *, plain_offset fine, int parity);

/* These copy a vector to or from its blocked form for the level below, which is in temporary[1]. `parity` is EVEN or
 * BOTH_PARITIES. */
void to_blocked(coarse_context *, plain_offset, int parity);
void from_blocked(coarse_context *, plain_offset, int parity);

/* Some vectors of one length, which lie in a row. */
typedef struct {
    plain_offset first;
    size_t length;
    int count;
} plain_terms;

/* coefficient_j = (term_j, v) / norm_j, summed over the ranks. The norms may be NO_PLAIN_VECTOR. */
void project_vector(coarse_context *, plain_offset v, plain_terms, plain_scalar_args);

/* v = keep v + sign sum_j coefficient_j term_j. The coefficients are 1 if they are NO_PLAIN_VECTOR. */
void combine_vectors(coarse_context *, plain_offset v, float keep, float sign, plain_terms, plain_offset coefficients);

/* One step of coarse_args. A vector that is NO_PLAIN_VECTOR, or has the weight 0, is left out. */
typedef struct {
    int parity;
    plain_offset out, hopped, own;
    enum { SITE_TERM, SITE_INVERSE } matrix;
    float factor, weight[2];
    plain_offset addend[2];
} coarse_step;

void coarse_run(coarse_context *, coarse_step);

/* out = kept in + added + scale (1 - S) in, on the even sites. S = 1 - X^-1 Y X^-1 Y is the symmetric Schur
 * complement, and `added` may be NO_PLAIN_VECTOR. It uses the temporaries. */
void coarse_schur(coarse_context *, plain_offset out, plain_offset in, float kept, plain_offset added, float scale);

/* solution = S^-1 residual, by the dense inverse. */
void apply_dense_inverse(coarse_context *);

/* solution = M^-1 source, on both parities. */
void apply_whole_inverse(coarse_context *);
