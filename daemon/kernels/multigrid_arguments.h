/* The part of arguments.h for multigrid.
 *
 * Its vectors are plain: complex floats, with a site's components of positive chirality first. A slot's plain vectors
 * lie in its SPARE_VECTOR, and kernels name them by their offsets there, in complex numbers. On a coarse level they lie
 * as [parity][site][flavour][component].
 *
 * The fine side of a transfer is blocked: it lies as [flavour][aggregate][chirality][parity][site][component], so that
 * a transfer is one dense product on each block, which is an aggregate and a chirality. */
#pragma once
#include "half_pairs.h"

#define KERNELS_OF_PLAIN_SPINORS(X)                               \
    X(spinor_to_plain, "plain_spinors.h", OVER_SITES, plain_args) \
    X(spinor_from_plain, "plain_spinors.h", OVER_SITES, plain_args)

#define KERNELS_IN_SINGLE(X)                                              \
    X(basis_restrict, "transfers.h", OVER_WORKERS, transfer_args)         \
    X(basis_prolong, "transfers.h", OVER_WORKERS, transfer_args)          \
    X(coarse_reorder, "transfers.h", OVER_ITEMS, reorder_plain_args)      \
    X(basis_store, "test_vectors.h", OVER_ITEMS, column_args)             \
    X(block_gram, "test_vectors.h", OVER_ITEMS, gram_args)                \
    X(block_cholesky, "test_vectors.h", OVER_ITEMS, gram_args)            \
    X(block_substitute, "test_vectors.h", OVER_ITEMS, gram_args)          \
    X(block_seeds, "test_vectors.h", OVER_ITEMS, seed_args)               \
    X(basis_faces, "coarse_galerkin.h", OVER_ITEMS, galerkin_args)        \
    X(galerkin_product, "galerkin.h", OVER_ITEMS, galerkin_args)          \
    X(coarse_galerkin, "coarse_galerkin.h", OVER_ITEMS, galerkin_args)    \
    X(coarse_apply, "coarse_operator.h", OVER_WORKERS, coarse_args)       \
    X(coarse_faces, "coarse_operator.h", OVER_ITEMS, coarse_args)         \
    X(last_solve, "coarse_operator.h", OVER_ITEMS, last_args)             \
    X(matrices_load, "gauss_jordan.h", OVER_ITEMS, elimination_args)      \
    X(matrices_pivot, "gauss_jordan.h", OVER_ITEMS, elimination_args)     \
    X(matrices_eliminate, "gauss_jordan.h", OVER_ITEMS, elimination_args) \
    X(matrices_store, "gauss_jordan.h", OVER_ITEMS, elimination_args)     \
    X(plain_dots, "plain_algebra.h", OVER_SITES, plain_terms_args)        \
    X(plain_combine, "plain_algebra.h", OVER_ITEMS, plain_terms_args)     \
    X(plain_unit, "plain_algebra.h", OVER_ITEMS, plain_array_args)        \
    X(plain_keep, "plain_algebra.h", OVER_ITEMS, plain_array_args)        \
    X(plain_fetch, "plain_algebra.h", OVER_ITEMS, plain_array_args)

/* See tiles.h. */
enum { TILE_ROWS = 32, TILE_VECTORS = 8, TILE_ITEMS = 32, MAX_TILE_PARTS = TEAM_ITEMS / TILE_ITEMS };

INLINE int tiles_for(int count, int side)
{
    return (count + side - 1) / side;
}

/* The number of vectors is a multiple of the first, so that four half pairs can be loaded at once. */
enum { BASIS_GRAIN = 4, MAX_BASIS_VECTORS = 64 };

/* A coarse site has a matrix for the hop across each face, and then its own. */
enum { SITE_MATRIX = FACES, COARSE_MATRICES = FACES + 1 };

typedef unsigned long long plain_offset;

#define NO_PLAIN_VECTOR (~0ull)

/* How this rank's sites of one level are gathered into those of the next. Aggregate c covers the coordinates from
 * c * fine / coarse on, so the extents need not divide. */
typedef struct {
    int fine[4], coarse[4];
    int held[4], origin[4]; /* This rank holds these extents of the coarse lattice, and its own sites start there. */
    int rows;               /* the components of one chirality at a fine site */
    int vectors;            /* the same at a coarse site */
    int flavours;           /* of the vectors; P is the same for each */
    half_pair *basis;       /* the prolongator P, as [row of a blocked vector][vector] */
} aggregation;

/* What is added to the stored operators: shift + i mu g5 tau3 - epsilon tau1. */
typedef struct {
    float shift, mu, epsilon;
} mass_term;

typedef struct {
    aggregation by;
    plain_offset vector;
    int flips; /* It multiplies by g5. */
    int negates_odd;
} plain_args;

typedef struct {
    aggregation by;
    plain_offset fine, coarse;
    int parity; /* of the fine sites */
    int parts;  /* the warps that share a tile of the restriction, or a block of the prolongation */
} transfer_args;

typedef struct {
    aggregation by;
    plain_offset by_site, blocked;
    int to_blocked;
} reorder_plain_args;

/* Slot i gives column `first` + i. `length` and `norm` are the vector's length and squared norm over all ranks. */
typedef struct {
    half_pair *basis;
    plain_offset vector, norm;
    float length;
    int vectors, first;
} column_args;

typedef struct {
    aggregation by;
    const half_pair *left, *right; /* They lie as P does. */
    double *grams;                 /* [block][column][row], complex */
    float *roots;                  /* [block][row][column], complex: see block_cholesky */
    double shift;
    int most_rows;
} gram_args;

typedef struct {
    gram_args overlaps;
    const double *mixing; /* complex, by columns */
    float *seeds;
} seed_args;

typedef struct {
    aggregation by;
    half_pair *links;
    const half_pair *finer; /* the links of the level above, if that is a coarse one */
    void *ghosts[FACES];
    plain_offset first_site; /* of this rank's aggregates, in lexicographic order */
    int fields;              /* of the first slot, which are in single precision */
} galerkin_args;

/* out = sum_i weight_i addend_i + factor (Y hopped + (matrix + mass) own), on the sites of one parity. */
typedef struct {
    const half_pair *links;  /* [site][COARSE_MATRICES][column][row] */
    const half_pair *matrix; /* [site][column][row], with `matrix_stride` matrices from one site to the next */
    void *ghosts[FACES];
    plain_offset out, hopped, own, addend[2];
    float weight[2], factor;
    mass_term mass;
    int matrix_stride, components, flavours, parity, parts;
} coarse_args;

/* An elimination takes so many pivots at a time. */
enum { PANEL = 64 };

/* The matrices lie by columns. Those of `pairs` are `stride` matrices apart when they are loaded, and are then for one
 * flavour. They are stored in strips of `stride` rows, each of which lies by columns. */
typedef struct {
    half_pair *pairs;
    float *matrices;
    half_pair *panels; /* [matrix][pivot][row]: the pivots' columns after the step */
    float *pivot_rows; /* [matrix][column][pivot]: their rows before it. It is NULL if there is one step. */
    mass_term mass;
    int size, vectors, flavours, stride, pivot;
} elimination_args;

typedef struct {
    const half_pair *inverse; /* in strips of TILE_ROWS rows */
    plain_offset out, in;
    int size, parts;
} last_args;

/* The terms are `count` vectors of the length `stride`, from `first` on. Their coefficients lie from `coefficients` on.
 */
typedef struct {
    plain_offset vector, first, stride, coefficients;
    int count;
    float keep, sign; /* vector = keep vector + sign sum_j coefficient_j term_j */
} plain_terms_args;

typedef struct {
    plain_offset coefficients, norms;
} plain_scalar_args;

typedef struct {
    plain_offset vector, length;
    long long first; /* plain_unit gives slot i its 1 in the place first + i, if the vector has that */
    float *array;    /* plain_keep and plain_fetch have the slots' vectors here, one after another */
} plain_array_args;
