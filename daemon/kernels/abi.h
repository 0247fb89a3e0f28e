/* What the host and the kernels agree on: geometry, field sizes, the slot table and the frame of a launch. */
#pragma once

#ifdef __CUDACC_RTC__
#define INLINE static __device__ __forceinline__
#define ALIGNED(n) __align__(n)
#else
#include <stdbool.h>
#include <stddef.h>
#define INLINE static inline __attribute__((always_inline))
#define ALIGNED(n) __attribute__((aligned(n)))
#endif

/* Macros, because the kernels choose their types with #if. */
#define PRECISION_DOUBLE 0
#define PRECISION_SINGLE 1
#define PRECISION_HALF 2
#define PRECISIONS 3

enum { EVEN, ODD, BOTH_PARITIES };

/* A field holds one record per site, laid out [group of 32 sites][16-byte chunk][site in the group]. A warp then
 * reads whole cache lines, and the chunks of a record lie at constant offsets on every lattice. */
enum { GROUP = 32, SPIN_REALS = 6, CLOVER_REALS = 72 };

/* Half precision is 16-bit fixed point, followed by one float that scales the record. */
INLINE int record_bytes(int precision, int reals)
{
    return precision == PRECISION_DOUBLE ? 8 * reals : precision == PRECISION_SINGLE ? 4 * reals : 2 * reals + 4;
}

/* A link's form is its number of reals, or FAT_LINK: 18 reals with one scale for the whole field. */
enum { FAT_LINK = 20 };

/* These are 8 or 12 reals for a matrix of SU(3), and one more for a phase. */
INLINE bool has_phase(int form)
{
    return form & 1;
}

/* A compressed link is unitary, so it needs no scale of its own. */
INLINE int link_bytes(int precision, int form)
{
    const int reals = form == FAT_LINK ? 18 : form;
    return precision == PRECISION_HALF && form != 18 ? 2 * (reals + has_phase(form)) : record_bytes(precision, reals);
}

/* Division of a number below 2^31 by one multiplication. */
typedef struct {
    unsigned value, multiplier, shift;
} divisor;

/* Returns *n mod d and leaves the quotient in *n. */
INLINE int next_digit(unsigned *n, divisor d)
{
    unsigned quotient = (unsigned)(((unsigned long long)*n * d.multiplier) >> d.shift);
    int digit = (int)(*n - quotient * d.value);
    *n = quotient;
    return digit;
}

/* This rank's block of the lattice, and the shape of the vectors on it. */
typedef struct {
    int extent[4], origin[4], global[4];
    unsigned half;     /* sites of one parity */
    unsigned padded;   /* the same, rounded up to whole groups */
    divisor row[3];    /* X/2, Y, Z */
    int partitioned;   /* bit mu is set if hops in direction mu read ghosts */
    unsigned layer[4]; /* sites of one parity in a layer across each such direction, in whole groups; otherwise 0 */
    int spins, slices;
    /* These are set for the launches of one hop. */
    int depth;    /* of its ghosts */
    int deferred; /* the directions whose ghosts only the boundary region reads */
} geometry;

enum { FACES = 8 };

/* Shell mu is the sites within reach of the two faces across mu that are in no shell of a later direction. Gives the
 * sides of its box, with the gap between the faces closed, and returns its sites of one parity. */
INLINE unsigned shell_sides(const geometry *g, int mu, int *sides)
{
    unsigned sites = (unsigned)(g->deferred >> mu & 1);
    for (int nu = 0; nu < 4; nu++) {
        const int reach = !(g->deferred >> nu & 1) ? 0 : 2 * g->depth < g->extent[nu] ? 2 * g->depth : g->extent[nu];
        sides[nu] = nu < mu ? g->extent[nu] : nu == mu ? reach : g->extent[nu] - reach;
        sites *= (unsigned)sides[nu];
    }
    return sites / 2;
}

/* A field of links ends with those of the ghost layers behind the block, which the backward hops need. */
INLINE unsigned link_entries(const geometry *g, int depth)
{
    unsigned widest = 0;
    for (int mu = 0; mu < 4; mu++)
        widest = g->layer[mu] > widest ? g->layer[mu] : widest;
    return g->padded + (unsigned)depth * widest;
}

/* Double-precision links with a border of neighbouring sites, as [parity][direction] fields. */
typedef struct {
    void *data;
    int extent[4]; /* with the border */
    int border[4];
    unsigned padded;
} link_field;

/* How a GPU's thread blocks cover one parity: each takes a tile, and the tiles sweep t one slab of y and z at a time.
 */
typedef struct {
    divisor tile[4];  /* in sites of one parity, so x counts pairs */
    divisor count[5]; /* tiles in x, in a slab's y, in a slab's z and in t; slabs in z */
} tiling;

enum { MAX_TIME_SLICES = 4096 };

/* A bit for each time slice of the whole lattice. */
typedef struct {
    unsigned bits[MAX_TIME_SLICES / 32];
} slice_set;

#define SLICE_SET_HAS(set, t) ((set).bits[(t) / 32] >> (t) % 32 & 1)
#define SLICE_SET_ADD(set, t) ((set).bits[(t) / 32] |= 1u << (t) % 32)

/* On a GPU so many items in a row are one block of threads. See teams.h. */
enum { TEAM_ITEMS = 256 };

/* ---- The slot table ---- */

enum { ROUND_ITERATIONS = 8, MAX_WIDTH = 64, SLOT_VECTORS = 49, MAX_SUMS = 8, MAX_OPERANDS = 6 };

/* This is for an action that needs one more vector within an application, or else for the preconditioner's own use. */
enum { SPARE_VECTOR = SLOT_VECTORS - 1 };

/* A launch names a gate, and skips the slots in which it is shut. That is how a slot freezes. */
enum {
    GATE_ITERATE = 1, /* the Krylov recurrence runs */
    GATE_STEP = 2,    /* the closing vector update of this iteration is due */
    GATE_UPDATE = 4,  /* a reliable update is due */
    GATE_OPEN = 8     /* work outside a solver */
};

typedef enum { END_NONE, END_CONVERGED, END_LIMIT, END_PLATEAU, END_DRIFT, END_BREAKDOWN } krylov_end;

/* What the host reads of a slot. All norms are squared. */
typedef struct {
    int end, iterations, updates, restarts;
    int gates, unused; /* when it was published */
    double residual;   /* of the checked system: true after an update, estimated in between */
    double gain;       /* the most that a correction has been, over the residual that it removed; 0 until known */
    double scale;      /* the power of two by which the source was multiplied */
    double sum[MAX_SUMS];
} slot_report;

typedef struct {
    double alpha[2], omega[2], beta[2], rho[2];
    double curvature;            /* CG: (p, K p) */
    double carry, source_rr;     /* multi-shift CG: the last beta / alpha, and |b|^2 */
    double target, heavy_target; /* stopping rules; a negative one is off */
    double delta;                /* the fall in |r|^2 that calls for a reliable update */
    double slowest;              /* multigrid: it stalls if |r|^2 falls by less in each step, unless this is 0 */
    double trigger;              /* the |r|^2 at which the target is expected to hold */
    double ratio;                /* checked residual over |r|^2, at the last update */
    double rr, peak_rr, best_rr, updated_rr, best_true_rr, best_heavy;
    int limit, patience, best_at, updated_at, strikes;
    int ending;           /* the end to report after the pending update, unless that finds convergence */
    int restart, discard; /* for the pending update: begin a new Krylov space; drop the sloppy solution */
} krylov;

enum { PRECISE, SLOPPY };
enum { OPEN_IN_TIME = 1 << 4 };

typedef struct {
    const void *links, *long_links, *site_term, *site_inverse;
    double link_scale, long_scale; /* what the staggered links as stored are to be multiplied by */
} operator_fields;

/* One of the further shifts of a multi-shift solve. */
typedef struct {
    double delta;       /* on top of the slot's own */
    double zeta, ratio; /* its residual over the slot's, and that over the last iteration's */
    double alpha, beta;
    double rr, target; /* |r|^2 / |b|^2 as iterated, and where it drops out */
    void *x, *p;
    int last_iteration, finished;
} shift_state;

typedef struct {
    double mass, b5, c5;
    double neighbour; /* the coefficient of S in the site term */
    double closure;   /* from a sweep of A^-1 that ignores the corner, to what the corner feeds into the first slice */
} fifth_dimension;

typedef struct ALIGNED(16) {
    int gates;
    int flips;             /* bit mu is set for an antiperiodic boundary, and OPEN_IN_TIME for an open one */
    double spatial_weight; /* 1 / anisotropy */
    double diagonal, inverse_diagonal, shift;
    double mu[2], twisted_inverse[2]; /* for each parity; the second is 1 / (diagonal^2 + mu^2 - epsilon^2) */
    double epsilon;
    fifth_dimension fifth;
    double (*table)[2];        /* coefficients, for a solver that keeps a basis */
    double *partials;          /* [thread block][MAX_SUMS] */
    operator_fields fields[2]; /* PRECISE and SLOPPY */
    void *vector[SLOT_VECTORS];
    shift_state *shifts;
    int shift_count;
    int history_room;
    double *history; /* pinned: the report's residual after each iteration */
    krylov krylov;
    slot_report report;
} slot;

/* ---- A launch ---- */

enum { OPTION_BITS = 5, OPTION_MASK = 31 };

/* The last option means the same to every kernel: see lattice/early_packing.h. */
#define OPTION_MAY_PACK 11
#define MAY_PACK(options) ((options) >> 5 * OPTION_MAY_PACK & 1)

/* Where each face is packed: the start of a field of ghosts. */
typedef struct {
    void *to[FACES];
} face_targets;

/* A vector whose faces a kernel packs besides its own work, unless `hop` is HOP_NONE. */
typedef struct {
    face_targets targets;
    int vector, hop;
} packed_vector;

typedef struct {
    geometry lattice;
    tiling tiles;
    slot *slots;
    const void *ghosts;
    double *totals;             /* where a reduction's sums are added over the ranks: [slot][sum] */
    unsigned long long items;   /* of a kernel that does not run over sites */
    unsigned long long options; /* OPTION_BITS each; constants on a GPU */
    divisor slot_groups, slices;
    unsigned sites;       /* of one parity, that the launch covers */
    unsigned site_blocks; /* of one slot */
    int backwards;        /* the blocks run from the last to the first */
    int width, gate, parity;
    int sums;          /* how many the kernel stores or folds */
    unsigned partials; /* thread blocks that have stored sums before this launch */
    int operand[MAX_OPERANDS];
    float relaxation[2]; /* the complex factor of FUSE_RELAX */
    packed_vector packed;
} frame;

/* The work of one thread. */
typedef struct {
    int x[4], parity, slice;
    unsigned index; /* among the sites of its parity */
    unsigned entry; /* in an operand, which is [parity, if the launch covers both][slice][site] */
    unsigned long long item;
} site;
