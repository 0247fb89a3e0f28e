/* The part of arguments.h for multigrid.
 *
 * Its vectors are plain: complex floats as [site][component], with the components of positive chirality first. Sites
 * lie by parity, except on a last level, where they are lexicographic. A slot's plain vectors lie in its SPARE_VECTOR,
 * and kernels name them by their offsets there, in complex numbers. */
#pragma once
#include "abi.h"

#define KERNELS_OF_PLAIN_SPINORS(X)                               \
    X(spinor_to_plain, "plain_spinors.h", OVER_SITES, plain_args) \
    X(spinor_from_plain, "plain_spinors.h", OVER_SITES, plain_args)

#define KERNELS_IN_SINGLE(X)                                              \
    X(basis_restrict, "aggregates.h", OVER_ITEMS, transfer_args)          \
    X(basis_prolong, "aggregates.h", OVER_ITEMS, transfer_args)           \
    X(basis_column, "aggregates.h", OVER_ITEMS, column_args)              \
    X(aggregate_gram, "aggregates.h", OVER_ITEMS, gram_args)              \
    X(aggregate_cholesky, "aggregates.h", OVER_ITEMS, gram_args)          \
    X(aggregate_solve, "aggregates.h", OVER_ITEMS, gram_args)             \
    X(coarse_apply, "coarse_operator.h", OVER_ITEMS, coarse_args)         \
    X(coarse_faces, "coarse_operator.h", OVER_ITEMS, coarse_args)         \
    X(coarse_separate, "coarse_operator.h", OVER_ITEMS, site_matrix_args) \
    X(coarse_invert, "coarse_operator.h", OVER_ITEMS, site_matrix_args)   \
    X(last_solve, "coarse_operator.h", OVER_ITEMS, last_args)             \
    X(plain_dots, "plain_algebra.h", OVER_SITES, plain_terms_args)        \
    X(plain_combine, "plain_algebra.h", OVER_ITEMS, plain_terms_args)     \
    X(plain_unit, "plain_algebra.h", OVER_ITEMS, plain_array_args)        \
    X(plain_keep, "plain_algebra.h", OVER_ITEMS, plain_array_args)

/* A thread of a matrix product takes so many rows. The number of vectors is a multiple of it. */
enum { THREAD_ROWS = 4 };

/* A coarse site has a matrix for the hop across each face, and then its own. */
enum { SITE_MATRIX = FACES, COARSE_MATRICES = FACES + 1 };

typedef unsigned long long plain_offset;

#define NO_PLAIN_VECTOR (~0ull)

/* How this rank's sites of one level are gathered into those of the next. Aggregate c covers the coordinates from
 * c * fine / coarse on, so the extents need not divide. */
typedef struct {
    int fine[4], coarse[4];
    int rows;    /* the components of one chirality at a fine site */
    int vectors; /* the same at a coarse site */
    int is_last; /* the coarse level */
    int unused;
    float *basis; /* the prolongator P, as [fine site][component][vector] */
} aggregation;

typedef struct {
    plain_offset vector;
    int flips; /* It multiplies by g5. */
} plain_args;

enum { ALL_SITES_OF_AGGREGATE = -1 };

typedef struct {
    aggregation by;
    plain_offset fine, coarse;
    int parity; /* of the fine sites */
    /* With `columns`, a restriction stores one column of a coarse matrix for each slot. With a `face` too, it sums over
     * that face alone, of the aggregates whose coordinate across it has this parity. */
    int face, coordinate_parity, unused;
    float *columns;
} transfer_args;

/* Slot i takes column `first` + i of the basis. */
typedef struct {
    aggregation by;
    plain_offset vector;
    int first;
    int stores;                /* The vector goes into the basis, instead of coming from it. */
    int by_chirality;          /* The columns are those of P, so each has one chirality. */
    int mu, coordinate_parity; /* If mu is not negative, aggregates with another parity of that coordinate give 0. */
} column_args;

typedef struct {
    aggregation by;
    double *grams; /* [aggregate][chirality][row][column], complex */
} gram_args;

/* out = sum_i weight_i addend_i + factor (Y hopped + (matrix + diagonal + i mu g5) own), on the sites of one parity. */
typedef struct {
    const float *links;  /* [site][COARSE_MATRICES][column][row] */
    const float *matrix; /* [site][column][row], with `matrix_stride` matrices from one site to the next */
    float *ghosts[FACES];
    plain_offset out, hopped, own, addend[2];
    float weight[2], factor, diagonal, mu;
    int matrix_stride, components, parity;
} coarse_args;

typedef struct {
    float *links;
    const float *in;
    float *out;
    float diagonal, mu;
    int components;
    int pivot; /* of coarse_invert, which starts with -1 */
} site_matrix_args;

typedef struct {
    const float *inverse;  /* this rank's rows, as [column][row] */
    const float *gathered; /* every rank's part of each slot's input, or NULL if there is one rank */
    plain_offset out, in;
    int rows, columns;
} last_args;

/* The terms are `count` vectors from `first` on, `stride` apart. Their coefficients lie from `coefficients` on. */
typedef struct {
    plain_offset vector, first, stride, coefficients;
    int count, components;
    float keep, sign; /* vector = keep vector + sign sum_j coefficient_j term_j */
} plain_terms_args;

typedef struct {
    plain_offset coefficients, norms;
} plain_scalar_args;

typedef struct {
    plain_offset vector, length;
    long long first; /* plain_unit gives slot i its 1 in the place first + i, if the vector has that */
    float *array;    /* plain_keep copies slot i's vector there, i * stride further on */
    plain_offset stride;
} plain_array_args;
