/* The part of quarkd.h for baryons, three-point functions and the other measurements that are built from the algebra.
 * docs/hadrons.md has the formulas. A spin matrix is 16 complex numbers, by rows. Twisted quarks are given in the
 * twisted basis, and their hadrons and currents are the physical ones. */
#ifndef QUARKD_PHYSICS_H
#define QUARKD_PHYSICS_H

/* ---- Spin matrices ---- */

/* The number is from 0 to 15. */
quarkd_status quarkd_gamma(int number, double *matrix, quarkd_error *);

/* (1 + parity gt) / 2. With an axis from 0 to 2 in place of -1, that is multiplied by twice the spin along it. */
quarkd_status quarkd_projector(int parity, int axis, double *matrix, quarkd_error *);

/* ---- Baryons ---- */

/* The sum of weight epsilon (q1 diquark q2) (spin q3) over its terms. */
typedef struct {
    size_t size;
    int term_count;   /* up to 6 */
    int flavours[18]; /* three letters for each term, such as 'u', 'd', 'u'; all terms have the same three */
    double weights[6];
    double diquark[32], spin[32];
} quarkd_baryon;

#define QUARKD_BARYON_INIT                       \
    {                                            \
        sizeof(quarkd_baryon), 0, {0}, {0}, {0}, \
        {                                        \
            0                                    \
        }                                        \
    }

/* The baryons of the octet and the decuplet are numbered from 0. After the last, the name is NULL. */
const char *quarkd_baryon_name(int number);
quarkd_status quarkd_baryon_numbered(int number, quarkd_baryon *, quarkd_error *);

/* `quarks` has 36 spinors: the propagators of the first term's three quarks. Of the contraction, only the origin, the
 * momenta and `periodic` count. The values are complex: (momenta, spin at the sink, spin at the source, T). */
quarkd_status quarkd_baryon_contract(const quarkd_baryon *, const quarkd_contraction *, quarkd_spinor *const *quarks,
                                     double *values, quarkd_error *);

/* ---- Three-point functions ----
 *
 * Make the source for a sink from propagators that are smeared there, and smear that source in the same way. Solve for
 * it with the action, but with the opposite mu. Then take the currents between the solutions and the unsmeared quark.
 */

typedef struct {
    size_t size;
    int origin[4];
    int time; /* from the origin's */
    int momentum[3];
    bool periodic; /* as in a quarkd_contraction */
} quarkd_sink;

#define QUARKD_SINK_INIT                                       \
    {                                                          \
        sizeof(quarkd_sink), {0, 0, 0, 0}, 0, {0, 0, 0}, false \
    }

/* The action is that of the quark which meets the current. A meson's propagators have 4 or 12 spinors. Only the label
 * of its quark is read. */
quarkd_status quarkd_meson_sink(const quarkd_action *, const quarkd_sink *, const double *gamma,
                                const double *source_gamma, int count, quarkd_spinor *const *quark,
                                quarkd_spinor *const *antiquark, quarkd_spinor *const *out, quarkd_error *);
quarkd_status quarkd_baryon_sink(const quarkd_action *, const quarkd_sink *, const quarkd_baryon *, int flavour,
                                 const double *projector, quarkd_spinor *const *quarks, quarkd_spinor *const *out,
                                 quarkd_error *);

typedef enum { QUARKD_LOCAL_CURRENT = 0, QUARKD_CONSERVED_CURRENT = 1, QUARKD_ONE_LINK_CURRENT = 2 } quarkd_current;

/* The values are complex: (gamma number, momenta, T), with a single row in place of the 16 for the conserved current.
 * The local current ignores the direction. Of the contraction, only the origin and the momenta count. */
quarkd_status quarkd_currents(const quarkd_gauge *, const quarkd_action *, quarkd_current, int direction,
                              const quarkd_contraction *, int count, quarkd_spinor *const *solutions,
                              quarkd_spinor *const *quark, double *values, quarkd_error *);

/* ---- Staggered operators ---- */

/* A meson's correlator is the inner product of the plain propagator with P S P^+ times the source, where P is the
 * operator times the sign of the parity. */
typedef struct {
    size_t size;
    int spin, taste; /* gamma numbers */
    int boundary[4]; /* the quark's signs */
    bool with_parity, adjoint;
} quarkd_spin_taste;

#define QUARKD_SPIN_TASTE_INIT                                       \
    {                                                                \
        sizeof(quarkd_spin_taste), 0, 0, {1, 1, 1, -1}, false, false \
    }

/* It takes up to 12 spinors. */
quarkd_status quarkd_apply_spin_taste(const quarkd_gauge *, const quarkd_spin_taste *, int count,
                                      quarkd_spinor *const *in, quarkd_spinor *const *out, quarkd_error *);

/* ---- Estimators and distillation ---- */

enum { QUARKD_MOST_PROBES = 131072 };

/* Gives the `signs` of a quarkd_combination that make a hierarchical probing vector. */
quarkd_status quarkd_probing_masks(int number, int masks[4], quarkd_error *);

/* The part of a propagator that lies in a space: the sum of right[i] left[i]^+. */
typedef struct {
    size_t size;
    int count;
    quarkd_spinor *const *right, *const *left;
} quarkd_low_modes;

#define QUARKD_LOW_MODES_INIT                   \
    {                                           \
        sizeof(quarkd_low_modes), 0, NULL, NULL \
    }

/* Fills the lists from a space of the full M^+ M, or of a staggered action, and sets the count. That must first be the
 * room in each list: as many spinors as the space has, or for an even-odd space twice as many. */
quarkd_status quarkd_low_modes_fill(const quarkd_gauge *, const quarkd_action *, const quarkd_space *,
                                    quarkd_low_modes *, quarkd_error *);

/* Gives the low part of the solutions for up to 12 sources. */
quarkd_status quarkd_low_solve(const quarkd_gauge *, const quarkd_action *, const quarkd_low_modes *, int count,
                               quarkd_spinor *const *sources, quarkd_spinor *const *out, quarkd_error *);

/* Gives mesons of two low parts at rest, as the mean over every site as their source. There is one for each of up to 16
 * spin matrices, which are in the physical basis if `physical` is set. Staggered quarks give one, the pion, and ignore
 * the matrices. The values are complex: (mesons, T). */
quarkd_status quarkd_low_mesons(const quarkd_low_modes *, int count, const double *gammas, bool physical,
                                double *values, quarkd_error *);

/* V(t)^+ M^-1 V(time), for `count` vectors from quarkd_laplacian_vectors. The values are complex: (T, spin, vector, the
 * source's spin, the source's vector). Unless it is NULL, `totals` gets all the iterations and the largest residual. */
quarkd_status quarkd_perambulator(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, int count,
                                  quarkd_spinor *const *vectors, int time, double *values, quarkd_result *totals,
                                  quarkd_error *);

#endif
