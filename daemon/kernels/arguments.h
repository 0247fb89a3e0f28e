/* The kernels by name, with their arguments and options. */
#pragma once
#include "dense_arguments.h"
#include "force_arguments.h"
#include "measure_arguments.h"
#include "multigrid_arguments.h"
#include "signal_arguments.h"

/* A kernel runs once per site and slice (in memory order, tile by tile, or in tiles of whole columns), once per item,
 * or once per slot. */
#define OVER_SITES 0
#define OVER_TILES 1
#define OVER_ITEMS 2
#define OVER_SLOTS 3
#define OVER_COLUMNS 4

/* A kernel over workers runs over items. It finds its work while the kernel before it still runs, and so calls
 * follow_previous_kernel itself, before its first load. */
#define OVER_WORKERS 5

/* X(name, file, domain, arguments). These are built in each precision, for vectors of four spins and of one. */
#define KERNELS_OF_VECTORS(X)                                      \
    X(vector_narrow, "vector_algebra.h", OVER_SITES, no_args)      \
    X(vector_widen, "vector_algebra.h", OVER_SITES, no_args)       \
    X(vector_random, "vector_algebra.h", OVER_SITES, random_args)  \
    X(solution_flush, "vector_algebra.h", OVER_SITES, no_args)     \
    X(residual_replace, "vector_algebra.h", OVER_SITES, no_args)   \
    X(basis_dots, "basis.h", OVER_SITES, basis_args)               \
    X(basis_combine, "basis.h", OVER_SITES, basis_args)            \
    X(fused_ending, "fusion.h", OVER_SITES, no_args)               \
    X(hop_faces, "face_packing.h", OVER_SITES, face_targets)       \
    X(cg_step, "vector_algebra.h", OVER_SITES, no_args)            \
    X(window_keep, "vector_algebra.h", OVER_SITES, no_args)        \
    X(shifts_step, "multi_shift.h", OVER_SITES, no_args)           \
    X(bicgstab_half_step, "vector_algebra.h", OVER_SITES, no_args) \
    X(bicgstab_step, "vector_algebra.h", OVER_SITES, no_args)

/* These are built in double precision, for both kinds of vector. */
#define KERNELS_OF_ARRAYS(X)                                          \
    X(spinor_magnitude, "reorder.h", OVER_SITES, array_args)          \
    X(spinor_import, "reorder.h", OVER_SITES, array_args)             \
    X(time_slice_norms, "time_slices.h", OVER_ITEMS, slice_norm_args) \
    X(time_slice_axpy, "time_slices.h", OVER_SITES, slice_axpy_args)  \
    X(spinor_export, "reorder.h", OVER_SITES, array_args)

/* These are built in each precision, for one spin. */
#define KERNELS_OF_ONE_SPIN(X) X(staggered_hop, "staggered_hop.h", OVER_TILES, hop_args)

/* These are built in each precision, for four spins or for no vector at all. */
#define KERNELS_OF_EACH_PRECISION(X)                           \
    X(wilson_hop, "wilson_hop.h", OVER_TILES, hop_args)        \
    X(doublet_hop, "sliced_hop.h", OVER_COLUMNS, hop_args)     \
    X(mobius_hop, "sliced_hop.h", OVER_COLUMNS, hop_args)      \
    X(links_pack, "link_packing.h", OVER_SITES, pack_args)     \
    X(clover_narrow, "clover_term.h", OVER_SITES, clover_args) \
    KERNELS_OF_PLAIN_SPINORS(X)                                \
    KERNELS_OF_PANELS(X)

#define KERNELS_IN_DOUBLE(X)                                                \
    X(slot_write, "slot_table.h", OVER_ITEMS, slot_write_args)              \
    X(slot_gather, "slot_table.h", OVER_ITEMS, slot_gather_args)            \
    X(vector_clear, "slot_table.h", OVER_ITEMS, clear_args)                 \
    X(slot_edit, "slot_table.h", OVER_ITEMS, slot_edit_args)                \
    X(slot_publish, "slot_table.h", OVER_ITEMS, slot_publish_args)          \
    X(slot_count, "slot_table.h", OVER_ITEMS, slot_count_args)              \
    X(sums_keep, "slot_table.h", OVER_SLOTS, keep_args)                     \
    X(sums_offer, "slot_table.h", OVER_SLOTS, no_args)                      \
    X(ranks_meet, "signals.h", OVER_WORKERS, meeting_args)                  \
    X(ranks_spread, "signals.h", OVER_ITEMS, group_args)                    \
    X(ranks_fold, "signals.h", OVER_ITEMS, group_args)                      \
    X(words_pattern, "signals.h", OVER_ITEMS, pattern_args)                 \
    X(scale_choose, "reorder.h", OVER_SLOTS, no_args)                       \
    X(cg_alpha, "krylov.h", OVER_SLOTS, no_args)                            \
    X(eigcg_alpha, "krylov.h", OVER_SLOTS, no_args)                         \
    X(cg_beta, "krylov.h", OVER_SLOTS, no_args)                             \
    X(shifts_beta, "krylov.h", OVER_SLOTS, no_args)                         \
    X(bicgstab_alpha, "krylov.h", OVER_SLOTS, no_args)                      \
    X(bicgstab_omega, "krylov.h", OVER_SLOTS, no_args)                      \
    X(mr_step, "basis_steps.h", OVER_SLOTS, no_args)                        \
    X(gcr_overlaps, "basis_steps.h", OVER_SLOTS, place_args)                \
    X(gcr_alpha, "basis_steps.h", OVER_SLOTS, place_args)                   \
    X(gcr_judge, "basis_steps.h", OVER_SLOTS, no_args)                      \
    X(multigrid_judge, "basis_steps.h", OVER_SLOTS, place_args)             \
    X(bicg_alpha, "basis_steps.h", OVER_SLOTS, no_args)                     \
    X(bicg_beta, "basis_steps.h", OVER_SLOTS, no_args)                      \
    X(bicg_gram, "basis_steps.h", OVER_SLOTS, place_args)                   \
    X(bicg_judge, "basis_steps.h", OVER_SLOTS, place_args)                  \
    X(plain_coefficients, "plain_algebra.h", OVER_SLOTS, plain_scalar_args) \
    X(krylov_settle, "krylov.h", OVER_SLOTS, no_args)                       \
    X(links_import, "link_field.h", OVER_SITES, link_array_args)            \
    X(links_export, "link_field.h", OVER_SITES, link_array_args)            \
    X(links_swap, "link_field.h", OVER_ITEMS, border_args)                  \
    X(links_differ, "link_field.h", OVER_SITES, link_pair_args)             \
    X(links_observe, "link_paths.h", OVER_SITES, link_array_args)           \
    X(links_identify, "link_field.h", OVER_SITES, link_array_args)          \
    X(links_largest, "link_field.h", OVER_ITEMS, largest_args)              \
    X(fatten_inner, "fattening.h", OVER_SITES, fatten_args)                 \
    X(fatten_middle, "fattening.h", OVER_SITES, fatten_args)                \
    X(fatten_outer, "fattening.h", OVER_SITES, fatten_args)                 \
    X(links_lengthen, "fattening.h", OVER_SITES, fatten_args)               \
    X(links_unitarise, "fattening.h", OVER_SITES, fatten_args)              \
    X(links_start, "heatbath.h", OVER_SITES, heatbath_args)                 \
    X(links_update, "heatbath.h", OVER_SITES, heatbath_args)                \
    X(clover_build, "clover_term.h", OVER_SITES, clover_args)               \
    X(clover_invert, "clover_term.h", OVER_SITES, clover_args)              \
    X(array_point, "arrays.h", OVER_ITEMS, array_args)                      \
    X(array_box, "arrays.h", OVER_ITEMS, box_args)                          \
    X(array_noise, "arrays.h", OVER_ITEMS, array_args)                      \
    X(array_compare, "arrays.h", OVER_ITEMS, compare_args)                  \
    X(array_copy, "arrays.h", OVER_ITEMS, array_args)                       \
    X(array_slice_sums, "arrays.h", OVER_ITEMS, slice_args)                 \
    KERNELS_OF_MEASUREMENTS(X)                                              \
    KERNELS_OF_FORCES(X)

#define KERNELS(X)        \
    KERNELS_OF_VECTORS(X) \
    KERNELS_OF_ARRAYS(X) KERNELS_OF_ONE_SPIN(X) KERNELS_OF_EACH_PRECISION(X) KERNELS_IN_DOUBLE(X) KERNELS_IN_SINGLE(X)

typedef struct {
    int unused;
} no_args;

/* ---- Operators ---- */

/* The last kernel of an operator has its result w in registers, and does the solver's next step on it.
 * FUSE_DESCENT follows FUSE_NORM, on the adjoint and with the same temporaries, so the first may prepare the second.
 * z is the vector that the whole operator was applied to. If the launch is shifted, w includes shift * z. */
typedef enum {
    FUSE_NOTHING,  /* out = w */
    FUSE_NORM,     /* out = w, without the shift;   sums |w|^2 + shift |z|^2 */
    FUSE_DESCENT,  /* out -= alpha w;               sums |out|^2, Re (out, w) */
    FUSE_SHADOW,   /* out = w;                      sums (shadow, w) */
    FUSE_MINIMISE, /* out = w;                      sums (shadow, w), (shadow, z), (w, z), |w|^2, |z|^2 */
    FUSE_RESIDUAL, /* out = y - w;                  sums |out|^2, |out|^2 / |z|^2 site by site */
    FUSE_RELAX     /* out = z + relaxation (y - w);  out may be z */
} fusion_kind;

enum { OPERAND_OUT, OPERAND_IN, OPERAND_X, OPERAND_Y, OPERAND_Z };

/* A hop kernel computes w = sign H in + (nothing, x or A x), with A^-1 applied to the first term, or to its sum with x.
 * INVERT_HOP_AND_COPY also stores the adjoint of A^-1, times w, in y. */
typedef enum { HOP_NONE, HOP_PLAIN, HOP_DAGGER } hop_term;
typedef enum { ADD_NOTHING, ADD_X, ADD_SITE_TERM } hop_addend;
typedef enum { INVERT_NOTHING, INVERT_HOP, INVERT_ALL, INVERT_HOP_AND_COPY } hop_inverse;
/* REGION_ALL is for a lattice without ghosts. Every hop kernel has OPTION_REGION. */
typedef enum { REGION_ALL, REGION_INTERIOR, REGION_BOUNDARY } hop_region;
enum {
    OPTION_FUSION,
    OPTION_SHIFTED,
    OPTION_REGION,
    OPTION_HOP,
    OPTION_LINK_REALS,
    OPTION_ADDEND,
    OPTION_INVERSE,
    OPTION_CLOVER,
    OPTION_TWISTED,
    OPTION_COLUMN,
    OPTION_TEMPORAL, /* one of the TIME_ forms */
    OPTION_LONG_LINKS = OPTION_CLOVER,
    OPTION_FIFTH = OPTION_CLOVER
};

typedef enum { CLOVER_NONE, CLOVER_STORED, CLOVER_SOLVED } clover_use;

/* FIFTH_B multiplies the column by B. FIFTH_SOURCE computes (1 - c5 W) x instead of the usual forms. */
typedef enum { FIFTH_PLAIN, FIFTH_B, FIFTH_SOURCE } fifth_term;

typedef struct {
    int fields; /* PRECISE or SLOPPY */
    float sign;
    int dagger; /* of the site term */
} hop_args;

/* ---- Vectors and slots ---- */

enum { OPTION_SHADOW }; /* of residual_replace */

enum { OPTION_ACCUMULATE }; /* of basis_combine */

/* Places in a slot's table. A step and a beta are followed by their negatives, and so is each of BiCGStab(l)'s gammas,
 * which start at TABLE_BASIS like GCR's overlaps. */
enum { MAX_RESTART = 16, MAX_DEGREE = 4, UNIT_COEFFICIENT = -1 };
enum {
    TABLE_STEP = 0,
    TABLE_BETA = 2,
    TABLE_BASIS = 4,
    TABLE_NORMS = TABLE_BASIS + MAX_RESTART,
    TABLE_GRAM = TABLE_NORMS,
    TABLE_PLACES = TABLE_GRAM + MAX_DEGREE * (MAX_DEGREE + 1)
};

typedef struct {
    int count, coefficient[MAX_OPERANDS - 1];
} basis_args;

typedef struct {
    int place;
} place_args;

typedef struct {
    unsigned long long seed;
} random_args;

typedef struct {
    slot value;
} slot_write_args;

enum { MAX_GATHERED = 32 };

typedef struct {
    const slot *from[MAX_GATHERED]; /* pinned host memory */
} slot_gather_args;

typedef struct {
    unsigned long long chunks;
    int vector;
} clear_args;

typedef enum { SLOT_MOVE, SLOT_STOP } slot_edit_kind;

typedef struct {
    int kind, from, to;
} slot_edit_args;

typedef struct {
    slot_report *reports; /* pinned host memory */
} slot_publish_args;

typedef struct {
    int *open; /* likewise */
} slot_count_args;

typedef struct {
    int first;
    slot_report *published; /* NULL, or pinned memory that gets the report of the only slot */
    int report_vector;      /* If it is not 0, each slot has such an address there. */
} keep_args;

/* With `on`, a four-dimensional array stands for P+ of one slice and P- of another, and for zeros elsewhere. */
typedef struct {
    int on, plus, minus;
    int ordered; /* the host has reordered it: see lattice/host_order.h */
    int vector;  /* If it is not 0, each slot has the address of its own array there. */
} array_view;

/* An array is a field in the clients' layout: sites in lexicographic order, double precision. */
typedef struct {
    double *array;
    const double *from;
    unsigned long long position;
    int parity; /* spinor_export: the sites that the operand holds */
    array_view view;
    double factor; /* on the way in or out */
} array_args;

/* Some rows in x of a box within an array, and the same rows packed together. Rows run over y, z, t and slices. */
typedef struct {
    void *array, *packed;
    int origin[4], extent[4];
    unsigned site_chunks;
    unsigned long long first_row;
    int into_array;
} box_args;

typedef struct {
    const double *in;
    double *out;
    unsigned long long length; /* of a slice */
    unsigned lanes;
    int magnitudes, accumulate;
} slice_args;

/* The sums are [vector][local time][lane]. */
typedef struct {
    const void *vectors[2];
    double *sums;
    unsigned lanes;
} slice_norm_args;

typedef struct {
    void *out;
    const void *in;
    double factor;
    int adds;
    slice_set left_out;
} slice_axpy_args;

typedef struct {
    const void *first, *second;
    int precision;
    int *differ; /* set to 1 if they do, by more than rounding */
} compare_args;

/* ---- Links ---- */

typedef struct {
    link_field links;
    double *array;
    int phases, steps; /* a quarkd_phases, and the links' length */
    int ordered;       /* as in array_view */
} link_array_args;

typedef struct {
    link_field links;
    double *lanes;
    int of_rows;
} largest_args;

typedef struct {
    link_field links, in, out;
    int mu;
    double paths[PATH_CLASSES];
} fatten_args;

/* The links of one direction in the two faces across another, on their way out, or in to the border. */
typedef struct {
    link_field links;
    int mu, across, depth, arriving;
    void *face[2];
} border_args;

typedef struct {
    link_field first, second;
} link_pair_args;

typedef struct {
    link_field links;
    void *packed;
    int form, depth;
    double factor, tolerance;
    int open; /* The links that do not exist are stored as 1, so that the others can be compressed. */
} pack_args;

typedef struct {
    link_field links;
    const void *in;
    void *out;
    double diagonal, csw, csw_t;
    double squared, twist[2]; /* clover_invert: if the first is not 0, it inverts T^2 + twist on each parity */
    int exponential, open;
    double boundary_shift; /* cf - 1 */
} clover_args;

/* What a hop knows of time. With unit links, those of the last slice are still read. */
enum { TIME_PLAIN, TIME_UNIT_LINKS, TIME_OPEN };

typedef struct {
    link_field links;
    unsigned long long seed;
    unsigned sweep;
    int mu;
    int random; /* links_start: Haar-random, not unit. links_update: heatbath, not overrelaxation. */
    double beta;
} heatbath_args;
