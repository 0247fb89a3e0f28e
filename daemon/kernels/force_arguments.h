/* The part of arguments.h for forces and momenta. The derivative D of a number S by a field of links U is the field for
 * which dS = sum Re tr(dU D^+). */
#pragma once
#include "abi.h"

#define KERNELS_OF_FORCES(X)                                                   \
    X(paths_sum, "loops.h", OVER_SITES, paths_args)                            \
    X(loops_trace, "loops.h", OVER_SITES, paths_args)                          \
    X(bundle_gather, "outer_products.h", OVER_SITES, bundle_args)              \
    X(bundle_products, "outer_products.h", OVER_SITES, products_args)          \
    X(staples_first, "path_derivatives.h", OVER_SITES, staples_args)           \
    X(staples_second, "path_derivatives.h", OVER_SITES, staples_args)          \
    X(staples_last, "path_derivatives.h", OVER_SITES, staples_args)            \
    X(staples_sides, "path_derivatives.h", OVER_SITES, sides_args)             \
    X(long_derivative, "path_derivatives.h", OVER_SITES, staples_args)         \
    X(unitary_derivative, "path_derivatives.h", OVER_SITES, projection_args)   \
    X(spins_gather, "wilson_force.h", OVER_SITES, spins_args)                  \
    X(hop_derivative, "wilson_force.h", OVER_SITES, wilson_force_args)         \
    X(determinant_derivative, "wilson_force.h", OVER_SITES, wilson_force_args) \
    X(clover_derivative, "wilson_force.h", OVER_SITES, wilson_force_args)      \
    X(stout_own_derivative, "stout_force.h", OVER_SITES, stout_args)           \
    X(stout_staple_derivative, "stout_force.h", OVER_SITES, stout_args)        \
    X(force_from_derivative, "momentum.h", OVER_SITES, momentum_args)          \
    X(momentum_change, "momentum.h", OVER_SITES, momentum_args)                \
    X(links_advance, "momentum.h", OVER_SITES, momentum_args)

enum { PATH_1, PATH_3, PATH_5, PATH_7, PATH_LEPAGE, PATH_NAIK, PATH_CLASSES };

enum { PATHS_AT_ONCE = 48, STEP_BITS = 4, STEP_MARK = 8, STEPS_AT_ONCE = 16, PATH_REACH = 2 };

/* Paths that stay within PATH_REACH of their start. With a tail, each is multiplied by its matrix at the end. */
typedef struct {
    link_field links, tail, out;
    int count, tail_mu, mu, accumulate;
    struct {
        double coefficient;
        unsigned long long steps; /* the first in the lowest bits, and each with STEP_MARK */
    } paths[PATHS_AT_ONCE];
} paths_args;

/* A bundle is a field of links whose columns are staggered vectors, so that they get a border. */
enum { BUNDLE_VECTORS = 12 };

typedef struct {
    link_field bundle;
    const double *sites[2][3]; /* arrays, by the parity that is taken from them; NULL for zeros */
    int mu;
} bundle_args;

typedef struct {
    link_field bundle, out;
    int count, behind, ahead, flips;
    double weights[BUNDLE_VECTORS];
} products_args;

/* `along` has the middle legs of the staples, which run along mu. */
typedef struct {
    link_field links, along, in, out;
    int mu;
    double paths[PATH_CLASSES];
} staples_args;

/* [0] is of the links and [1] of the derivative: the field itself, its staples, and its brackets. */
typedef struct {
    link_field levels[3][2], out;
    int mu;
    double seven;
} sides_args;

typedef struct {
    link_field before, after, derivative;
    double filter;
} projection_args;

/* A momentum is an array. */
typedef struct {
    link_field links, other; /* the second is a force, or the links to write */
    double *momentum;
    double keep, step, noise;
    unsigned long long seed;
    unsigned draw;
    int reunitarise;
} momentum_args;

/* Link number s of a bundle of spinors has spin s of three of them as its columns. */
enum { RIGHT_SPINOR, LEFT_SPINOR, SITE_SPINOR };

/* The vectors are in double, and each parity has its own. The third column is the first, less `image` if there is one.
 */
typedef struct {
    link_field bundle;
    const void *right[2], *left[2], *image[2];
    double signs[2];
    unsigned first; /* the entry at which the slice starts */
} spins_args;

/* The derivative by the clover term's field strength is N, so that dS = sum Re tr(dQ N) over the planes. planes[0] has
 * it for those of k + 1 and k + 2 in space, and planes[1] for those of k and t, as its links along k. */
typedef struct {
    link_field links, bundle, derivative, planes[2];
    const void *term;  /* the clover term, in double */
    double weights[2]; /* for each parity */
    double csw, csw_t, spatial_weight;
    double twist[2]; /* mu^2 - epsilon^2 on each parity */
    int flips;
} wilson_force_args;

/* `field` has the links before the step and the derivative. Its momentum is the force on the last step's links, or NULL
 * once the derivative stands for that. `legs` is the derivative by each link's sum of staples. */
typedef struct {
    momentum_args field;
    link_field legs;
    double rho;
    int directions;
} stout_args;
