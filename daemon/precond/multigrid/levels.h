/* Queues the single steps of multigrid for every open slot: transfers between the levels, and their operators. */
#pragma once
#include "precond/multigrid/hierarchy.h"

/* A launch context on level 1. It points into itself, so it must not be copied. */
typedef struct {
    launch_context context;
    geometry lattice;
    const hierarchy *hierarchy;
    const coarse_inverses *inverses;
    plain_room room;
} coarse_context;

void coarse_context_init(coarse_context *, const launch_context *fine, const hierarchy *, const coarse_inverses *);

/* Counts the items of a kernel of tiles.h that has so many tiles for each group of vectors. */
static inline size_t tile_items(size_t tiles, int vectors)
{
    return tiles * (size_t)tiles_for(vectors, TILE_VECTORS) * TILE_ITEMS;
}

/* Runs a kernel that packs faces where `ghosts` points, and swaps them. `ghosts` lies within the kernel's arguments,
 * and then points at what has arrived. `bytes` is the size of each face of a direction. */
void swap_plain_faces(launch_context *, kernel_id, const void *args, size_t items, const size_t bytes[4],
                      void *ghosts[FACES]);

/* Gives the bytes of the faces of level 1 for the widest batch of doublets. */
size_t coarse_halo_bytes(const geometry *fine, const hierarchy *);

/* These convert between a vector on the context's sites and a blocked one. */
void to_plain(launch_context *, int precision, int vector, plain_args);
void from_plain(launch_context *, int precision, int vector, plain_args);

/* coarse = P^+ fine and fine = P coarse. The fine vector counts as zero, or is left alone, on the other parity. */
void restrict_vector(launch_context *, const aggregation *, plain_offset coarse, plain_offset fine, int parity);
void prolong_vector(launch_context *, const aggregation *, plain_offset fine, plain_offset coarse, int parity);

/* These copy a vector of level 1 to or from its blocked form in temporary[1]. `parity` is EVEN or BOTH_PARITIES. */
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

/* One step of coarse_args. A vector that is NO_PLAIN_VECTOR, or has the weight 0, is left out. */
typedef struct {
    int parity;
    plain_offset out, hopped, own;
    enum { SITE_TERM, SITE_TERM_WITHOUT_MASS, SITE_INVERSE } matrix;
    float factor, weight[2];
    plain_offset addend[2];
} coarse_step;

void coarse_run(coarse_context *, coarse_step);

/* Puts every rank's part of each slot's vector on the last level into `whole`, one slot after another. */
void gather_last_level(coarse_context *, float *whole, plain_offset);

/* out = the last level's inverse times in. */
void solve_last_level(coarse_context *, plain_offset out, plain_offset in);
