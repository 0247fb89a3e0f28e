/* The part of quarkd.h for what comes before and after a solve. docs/measurements.md has the formulas.
 *
 * These calls take lists of `count` spinors of one shape, up to 12: the columns of a propagator, by the spin and then
 * the colour of their sources. With resident spinors no field leaves the device. An output must not be an input. */
#ifndef QUARKD_MEASURE_H
#define QUARKD_MEASURE_H

/* Gamma number a + 2b + 4c + 8d is gx^a gy^b gz^c gt^d. For staggered quarks, 0 to 7 give the sign (-1)^(ax + by + cz).
 */
enum { QUARKD_GX = 1, QUARKD_GY = 2, QUARKD_GZ = 4, QUARKD_GT = 8, QUARKD_G5 = 15, QUARKD_SAME_GAMMA = -1 };

/* ---- Links ---- */

typedef struct {
    size_t size;
    quarkd_transform_kind kind;
    int steps; /* up to 10000; for gauge fixing the most sweeps, up to 10^6 */
    /* APE: alpha. Stout: rho. HYP: the three alphas, outermost first. Flow: the step. Gauge fixing: the tolerance on
     * theta, and the overrelaxation. Twist: four angles, in units of pi. */
    double parameters[4];
    bool spatial; /* APE and stout: in three dimensions, leaving the links in time alone */
} quarkd_transform;

/* One step with the usual parameters. */
static inline quarkd_transform quarkd_transform_of(quarkd_transform_kind kind)
{
    quarkd_transform t = {sizeof(quarkd_transform), kind, 1, {0, 0, 0, 0}, false};
    const bool fixing = kind == QUARKD_COULOMB_GAUGE || kind == QUARKD_LANDAU_GAUGE;
    t.steps = fixing ? 100000 : 1;
    t.parameters[0] = kind == QUARKD_APE           ? 0.5
                      : kind == QUARKD_STOUT       ? 0.1
                      : kind == QUARKD_HYP         ? 0.75
                      : kind == QUARKD_WILSON_FLOW ? 0.01
                      : fixing                     ? 1e-14
                                                   : 0;
    t.parameters[1] = kind == QUARKD_HYP ? 0.6 : fixing ? 1.7 : 0;
    t.parameters[2] = kind == QUARKD_HYP ? 0.3 : 0;
    return t;
}

#define QUARKD_TRANSFORM_INIT quarkd_transform_of(QUARKD_APE)

/* Refuses parameters that are out of range, as the daemon would. It needs no daemon. */
quarkd_status quarkd_transform_check(const quarkd_transform *, quarkd_error *);

/* Makes a new field, which any call takes, solves included. It exists only in the daemon: see quarkd_gauge_keep.
 * `values` may be NULL. From a flow it gets 3 (steps + 1) numbers: the energy density from plaquettes and from clovers
 * and the topological charge, at the start and after each step. From gauge fixing it gets 3: the sweeps, theta and the
 * mean link trace. */
quarkd_status quarkd_gauge_transform(const quarkd_gauge *, const quarkd_transform *, double *values, quarkd_gauge **,
                                     quarkd_error *);

/* ---- Labels ----
 *
 * The library notes on each spinor where its source was and which quark was solved for. Solves, smearing and copies
 * pass the label on, and propagator files keep it. Contractions use it to give the physical hadron, or to refuse. */

typedef struct {
    size_t size;
    int origin[4];      /* its time is -1 if a file does not say where the source was, and that was clearly not at 0 */
    int boundary[4];    /* the quark's signs; that in time is 0 if a file does not say */
    double twist_angle; /* with the sign of mu; 0 for a quark that is not twisted */
} quarkd_label;

#define QUARKD_LABEL_INIT                                    \
    {                                                        \
        sizeof(quarkd_label), {0, 0, 0, 0}, {1, 1, 1, -1}, 0 \
    }

quarkd_status quarkd_spinor_label(const quarkd_spinor *, quarkd_label *, quarkd_error *);

/* NULL makes the library forget all that it has noted, as you should after you have rewritten a shared spinor's array.
 */
quarkd_status quarkd_spinor_relabel(quarkd_spinor *, const quarkd_label *, quarkd_error *);

/* ---- Sources ---- */

typedef struct {
    size_t size;
    quarkd_source_kind kind;
    int site[4];     /* a point; for the others the time slice, the corner of the cube, and where the phase is 1 */
    int momentum[3]; /* the source is multiplied by exp(i p (x - site)), with p in units of 2 pi / L */
    int time_step;   /* 0 for one time slice, or n for every nth from that one: 1 gives the whole lattice */
    quarkd_sites sites;
    int slice;                   /* such as a doublet's flavour */
    bool all_spins, all_colours; /* in one spinor; otherwise each has its own */
    /* Noise depends on these and on the gauge field's checksum, and not on the dilution or the process grid. A field
     * that was smeared, fixed, twisted or fattened has the noise of the one that it was made from. */
    uint64_t seed;
    uint32_t hit;
    int gamma;         /* of a sequential source */
    bool linked_spins; /* noise that is diluted in spin has the same numbers for each spin, which most mesons need */
} quarkd_source;

#define QUARKD_SOURCE_INIT                                                                                            \
    {                                                                                                                 \
        sizeof(quarkd_source), QUARKD_POINT_SOURCE, {0, 0, 0, 0}, {0, 0, 0}, 0, QUARKD_ALL_SITES, 0, false, false, 1, \
            0, 0, false                                                                                               \
    }

/* Only noise needs the gauge field, and only a sequential source `from`. The count must suit the dilution. */
quarkd_status quarkd_make_sources(const quarkd_gauge *, const quarkd_source *, int count, quarkd_spinor *const *from,
                                  quarkd_spinor *const *out, quarkd_error *);

/* ---- Smearing of sources and sinks ---- */

typedef struct {
    size_t size;
    quarkd_smearing_kind kind;
    double width;
    int steps;
    int stride; /* links in a hop, 1 or 2; 0 means 2 for staggered spinors and 1 for the others */
} quarkd_smearing;

#define QUARKD_SMEARING_INIT                              \
    {                                                     \
        sizeof(quarkd_smearing), QUARKD_GAUSSIAN, 0, 1, 0 \
    }

/* Refuses Gaussian smearing that would diverge on spinors of so many spins, as the daemon would. It needs no daemon. */
quarkd_status quarkd_smearing_check(const quarkd_smearing *, int spins, quarkd_error *);

/* A wall sink needs no gauge field. */
quarkd_status quarkd_smear(const quarkd_gauge *, const quarkd_smearing *, int count, quarkd_spinor *const *in,
                           quarkd_spinor *const *out, quarkd_error *);

/* ---- Contractions ---- */

typedef enum { QUARKD_TWISTED_BASIS = 0, QUARKD_PHYSICAL_BASIS = 1 } quarkd_basis;

typedef struct {
    size_t size;
    quarkd_contraction_kind kind;
    int origin[4];      /* times count from it, and so do phases */
    int momentum_count; /* 0 for zero momentum alone */
    const int *momenta; /* three numbers for each, in units of 2 pi / L */
    int source_gamma;   /* of mesons; each channel's own by default */
    bool periodic; /* the quarks are so in time although their label does not say it; this decides the nucleon's sign */
    uint64_t basis; /* a quarkd_basis, for the gammas of twisted mesons; the nucleon is always in the physical one */
} quarkd_contraction;

#define QUARKD_CONTRACTION_INIT                                                                     \
    {                                                                                               \
        sizeof(quarkd_contraction), QUARKD_MESONS, {0, 0, 0, 0}, 0, NULL, QUARKD_SAME_GAMMA, false, \
            QUARKD_TWISTED_BASIS                                                                    \
    }

/* 16 for mesons and loops, by gamma number, and 2 for the nucleon's parities. For staggered quarks, 8 and 1. */
int quarkd_channels(quarkd_contraction_kind, int spins);

/* `first` and `second` are a meson's quark and antiquark, the nucleon's two u quarks and its d quark, or a loop's noise
 * and its solution. A NULL `second` is the first. The values are complex: (channels, momenta, T).
 * A channel that the labels show to be noise around zero is NAN, and a momentum with no other channel is refused. */
quarkd_status quarkd_contract(const quarkd_contraction *, int count, quarkd_spinor *const *first,
                              quarkd_spinor *const *second, double *values, quarkd_error *);

/* ---- SciDAC propagator files: docs/formats.md. They pass through the memory of one spinor. ---- */

/* Pairs of a source and its solution, with 32 or 64 bits; 0 means 64. `info` is NULL, or text to keep in the file. */
quarkd_status quarkd_propagator_write(const char *path, int bits, const char *info, int count,
                                      quarkd_spinor *const *sources, quarkd_spinor *const *solutions, quarkd_error *);

/* Checks the file's records and their sizes, and needs no daemon. */
quarkd_status quarkd_propagator_describe(const char *path, int dims[4], int *spins, int *count, quarkd_error *);

/* Reads the solutions in our order and convention, verifies their checksums, and labels them with what the file says.
 */
quarkd_status quarkd_propagator_read(const char *path, int count, quarkd_spinor *const *solutions, quarkd_error *);

#endif
