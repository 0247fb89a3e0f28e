/* The part of arguments.h for what comes before and after a solve: sources, smearing, gauge fixing and contractions.
 * Spinors here are arrays in the clients' layout and basis, with the spins and slices of the launch's lattice. */
#pragma once
#include "abi.h"

#define KERNELS_OF_MEASUREMENTS(X)                                  \
    X(source_fill, "sources.h", OVER_ITEMS, source_args)            \
    X(smear_face, "quark_smearing.h", OVER_ITEMS, smear_args)       \
    X(smear_step, "quark_smearing.h", OVER_ITEMS, smear_args)       \
    X(wall_sums, "quark_smearing.h", OVER_ITEMS, wall_args)         \
    X(wall_spread, "quark_smearing.h", OVER_ITEMS, wall_args)       \
    X(fields_combine, "field_algebra.h", OVER_ITEMS, combine_args)  \
    X(fields_diquark, "field_algebra.h", OVER_ITEMS, diquark_args)  \
    X(fields_overlap, "field_products.h", OVER_ITEMS, overlap_args) \
    X(fields_density, "field_products.h", OVER_ITEMS, density_args) \
    X(wave_fill, "field_products.h", OVER_ITEMS, wave_args)         \
    X(array_foreign, "foreign.h", OVER_ITEMS, foreign_args)         \
    X(links_ape, "link_smearing.h", OVER_SITES, link_step_args)     \
    X(links_hyp, "link_smearing.h", OVER_SITES, link_step_args)     \
    X(links_flow, "link_smearing.h", OVER_SITES, link_step_args)    \
    X(links_twist, "link_smearing.h", OVER_SITES, twist_args)       \
    X(links_energy, "link_smearing.h", OVER_SITES, link_step_args)  \
    X(fixing_start, "gauge_fixing.h", OVER_SITES, fixing_args)      \
    X(fixing_relax, "gauge_fixing.h", OVER_SITES, fixing_args)      \
    X(fixing_quality, "gauge_fixing.h", OVER_ITEMS, fixing_args)    \
    X(fixing_apply, "gauge_fixing.h", OVER_SITES, fixing_args)

/* The columns of a propagator are numbered 3 spin + colour. */
enum { COLUMNS = 12, GAMMAS = 16, EVERY = -1 };

/* Row a of a product of gamma matrices has i^power[a] in column a ^ mask, and zeros elsewhere. */
typedef struct {
    unsigned char mask, power[4];
} spin_matrix;

typedef enum { FILL_ONES, FILL_Z2, FILL_Z4, FILL_NORMAL, FILL_FROM } source_filling;

typedef struct {
    double *out;
    const double *from;
    int filling;
    int origin[4], step[4]; /* it lies where each coordinate is the origin's, modulo the step */
    int parity, slice, spin, colour;
    int momentum[3];
    unsigned long long key;
    unsigned hit;
    bool linked_spins; /* every spin takes the noise of the first */
    spin_matrix gamma; /* on `from` */
    int sign_mask;     /* the like for a staggered one */
} source_args;

enum { OPTION_STRIDE, OPTION_GHOSTS, OPTION_WEIGHTED }; /* of smear_step */

/* A thread takes one spin of a site in a bundle of fields, which share its links. */
enum { SMEAR_GROUP = 64, SMEAR_BUNDLE = 3 };

typedef struct {
    link_field links;
    const double *in[COLUMNS];
    double *out[COLUMNS];
    divisor bundles;
    int fields; /* the columns times the slices */
    int stride; /* of a hop, in links */
    double weight;
    /* In place of that, a stencil has a complex weight for the site and for each face, and adds to `keep` times out. */
    double weights[9][2], keep;
    int flips; /* bit mu is set if a hop across that boundary is negated */
    unsigned first_site, sites;
    char *faces[8]; /* the ghosts; or where smear_face packs them, for `face` */
    int face;
    /* Between the first step and the last, a time slice is [colour][site][spin], which a warp reads in whole lines. */
    bool in_planes, out_planes;
} smear_args;

/* Sums are [slice][local time][corner][spin][colour][re, im], and then [lane] until the lanes have been summed. */
typedef struct {
    const double *in;
    double *out;
    unsigned corners, lanes;
} wall_args;

/* A list of fields as the rows of a matrix. Either each spin of a field is a row, with the colours of a site as its
 * components, or a whole field is. */
enum { LISTED_FIELDS = 84 };

/* A thread takes so many rows together. Each tile of inner products loads its fields from the L2 cache again, so a
 * large one is used where it fits. */
enum { ROW_GROUP = 4, LARGE_TILE = 6 };

typedef struct {
    double *fields[LISTED_FIELDS];
    int rows, spin_bits; /* The second is 2 if spins are rows, and otherwise 0. */
} field_rows;

/* For each group of rows, the columns in which it has a coefficient other than 0 in any of the matrices. */
typedef struct {
    const int *first, *columns; /* The terms of group g start at first[g]. */
    const double *coefficients; /* [matrix][term][row of the group], complex */
    int groups, terms, matrices;
} sparse_rows;

/* So many components in a row share a thread block's cache before the next group of rows takes them. */
enum { COMBINED_RUN = 192 };

enum { OPTION_COMPONENTS }; /* of fields_combine and fields_density: a copy of the argument */

typedef struct {
    field_rows in, out;
    sparse_rows matrix; /* one, or one for each local time */
    int components;     /* of a row at a site */
    int origin[4], momentum[3], signs[4];
    bool conjugate, adds;
} combine_args;

enum { OPTION_FIRST_TILE, OPTION_SECOND_TILE, OPTION_WAVE }; /* of fields_overlap: the rows of a tile, from each list */

/* The lanes of a warp. The tiles for them follow each other, and so share a thread block's cache. */
enum { OVERLAP_RUN = 32 };

/* Sums are [row of the first][row of the second][local time][re, im][lane]. */
typedef struct {
    field_rows first, second;
    int components, summed, slices;
    bool timeless;      /* The first list has one time slice, which stands for all. */
    const double *wave; /* for each site of a time slice */
    double *sums;
    unsigned lanes;
} overlap_args;

/* A density is a weighted sum of the products of rows at each site. The weights have a row for each channel, and a
 * column for each pair of rows, of which the first list's is the more significant. Without them a channel is a pair. */
typedef struct {
    field_rows first, second;
    int components, summed;
    sparse_rows weights;
    int first_channel;
    divisor channels;
    double *out; /* [channel][site], complex */
} density_args;

enum { WAVES_AT_A_TIME = 64 };

typedef struct {
    double *waves; /* [momentum][site of a time slice], complex */
    int origin[4];
    short momenta[WAVES_AT_A_TIME][3];
} wave_args;

/* A row is a pair of spins of the output, and a column those of both inputs. A group is one row. */
typedef struct {
    const double *first[COLUMNS], *second[COLUMNS];
    double *out[COLUMNS];
    sparse_rows tensor;
    bool conjugate;
} diquark_args;

/* Between an array and another code's, in device memory. The strides are in reals. */
typedef struct {
    double *own;
    void *foreign;
    int *refused; /* set to 1 if links are not in the temporal gauge that was declared */
    bool outward, single, even_odd, links, link_phases, x_first, temporal;
    int first_parity, only_parity, flips;
    unsigned long long part, parity, site, row, column, imaginary;
    double tolerance;
} foreign_args;

/* HYP's inner levels have a link for each direction and each other direction, in three fields. */
typedef struct {
    link_field links, in[3], out[3];
    int directions, level;
    double weight, keep;
    int open;
    int mirrors; /* A link in an open boundary counts its one staple in time twice, as the Wilson flow has it. */
} link_step_args;

typedef struct {
    link_field links, out;
    double phase[4][2];
} twist_args;

/* The transformation at a site lies in the place of direction 0 of `rotation`. */
typedef struct {
    link_field links, rotation, out;
    int directions;
    double relaxation;
    double *sums; /* as in lattice/slice_sums.h */
    unsigned lanes;
    slice_set settled; /* the sweeps leave these alone */
} fixing_args;
