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

/* Makes room for the halos of level 1, for the widest batch. */
quarkd_status coarse_reserve_halo(device *, const geometry *fine, const hierarchy *, quarkd_error *);

/* These convert between a vector on the context's sites and the room's `fine`. With `flips` they multiply by g5. */
void to_plain(launch_context *, const plain_room *, int precision, int vector, bool flips);
void from_plain(launch_context *, const plain_room *, int precision, int vector, bool flips);

/* coarse = P^+ fine and fine = P coarse. The fine vector counts as zero, or is left alone, on the other parity. */
void restrict_vector(launch_context *, const aggregation *, plain_offset coarse, plain_offset fine, int parity);
void prolong_vector(launch_context *, const aggregation *, plain_offset fine, plain_offset coarse, int parity);

/* Stores slot i's `fine`, restricted, as column `first` + i of one of level 1's matrices. See transfer_args. */
void restrict_to_links(coarse_context *, int matrix, int coordinate_parity, int first);

void move_columns(launch_context *, const column_args *);

/* Makes the basis orthonormal on each aggregate and chirality. */
size_t gram_bytes(const aggregation *);
void orthonormalise_basis(launch_context *, const aggregation *, double *grams);

/* One step of coarse_args. A vector that is NO_PLAIN_VECTOR, or has the weight 0, is left out. */
typedef struct {
    int parity;
    plain_offset out, hopped, own;
    enum { SITE_TERM, SITE_TERM_WITHOUT_MASS, SITE_INVERSE } matrix;
    float factor, weight[2];
    plain_offset addend[2];
} coarse_step;

void coarse_run(coarse_context *, coarse_step);

/* Queues X^-1 for every site into the inverses. `scratch` has the same size. */
void invert_sites(coarse_context *, float *scratch);

/* out = the last level's inverse times in. */
void solve_last_level(coarse_context *, plain_offset out, plain_offset in);
