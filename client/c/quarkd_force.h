/* The part of quarkd.h for molecular dynamics: see docs/forces.md.
 *
 * A force G and a momentum P are traceless and anti-Hermitian, in the shape of links. U -> exp(step P) U and
 * P -> P + step G conserve the action plus the kinetic energy, sum |P|^2 / 2. */
#ifndef QUARKD_FORCE_H
#define QUARKD_FORCE_H

/* ---- Momenta ----
 *
 * One exists only in the daemon. After a restart every call that takes it returns QUARKD_LOST, so no force or update
 * is ever applied twice. One call may use it at a time. */

typedef struct quarkd_momentum quarkd_momentum;

/* Zeros. */
quarkd_status quarkd_momentum_create(quarkd_session *, const int dims[4], quarkd_momentum **, quarkd_error *);
void quarkd_momentum_destroy(quarkd_momentum *);

/* P = keep P + sqrt(1 - keep^2) random, with the weight exp(-kinetic energy). The numbers depend on the seed and the
 * draw, and not on the process grid. */
quarkd_status quarkd_momentum_refresh(quarkd_momentum *, double keep, uint64_t seed, uint32_t draw, quarkd_error *);
quarkd_status quarkd_momentum_scale(quarkd_momentum *, double factor, quarkd_error *);
quarkd_status quarkd_momentum_energy(const quarkd_momentum *, double *energy, quarkd_error *);

/* Of what is written, only the traceless anti-Hermitian part counts. The token is for blocks. */
quarkd_status quarkd_momentum_write(quarkd_momentum *, const double *matrices, quarkd_error *);
quarkd_status quarkd_momentum_read(quarkd_momentum *, double *matrices, quarkd_error *);
quarkd_status quarkd_momentum_token(quarkd_momentum *, quarkd_token *, quarkd_error *);

/* Makes the new field exp(step P) U, which exists only in the daemon. The old one stays as it is. */
quarkd_status quarkd_gauge_update(const quarkd_gauge *, const quarkd_momentum *, double step, bool reunitarise,
                                  quarkd_gauge **, quarkd_error *);

/* ---- Forces. Each adds step G to the momentum; one that fails leaves that as it was. The report may be NULL. ---- */

typedef struct {
    size_t size;
    double norm;                        /* the root mean square of |G| over the links */
    uint64_t svd_links, filtered_links; /* in the derivative of HISQ's projection */
    double seconds;
} quarkd_force_report;

#define QUARKD_FORCE_REPORT_INIT                \
    {                                           \
        sizeof(quarkd_force_report), 0, 0, 0, 0 \
    }

typedef struct {
    const char *steps; /* up to 30, such as "+x+y-x-y" */
    double coefficient;
} quarkd_loop;

typedef enum {
    QUARKD_WILSON_GAUGE = 0,
    QUARKD_SYMANZIK_GAUGE = 1,
    QUARKD_IWASAKI_GAUGE = 2,
    QUARKD_MILC_GAUGE = 3, /* one-loop Symanzik, with HISQ sea quarks */
    QUARKD_OWN_LOOPS = 4   /* "loops" */
} quarkd_gauge_action_kind;

/* beta sum c (1 - Re tr W / 3), over the sites and the loops. */
typedef struct {
    size_t size;
    quarkd_gauge_action_kind kind;
    double beta;
    double u0; /* of QUARKD_MILC_GAUGE, like the next */
    int flavours;
    int loop_count; /* of QUARKD_OWN_LOOPS: up to 96 */
    const quarkd_loop *loops;
    bool symmetrised; /* each stands for all the distinct loops that rotations and reflections make of it */
} quarkd_gauge_action;

#define QUARKD_GAUGE_ACTION_INIT                                                    \
    {                                                                               \
        sizeof(quarkd_gauge_action), QUARKD_WILSON_GAUGE, 6.0, 1, 0, 0, NULL, false \
    }

quarkd_status quarkd_gauge_action_value(const quarkd_gauge *, const quarkd_gauge_action *, double *value,
                                        quarkd_error *);
quarkd_status quarkd_gauge_force(const quarkd_gauge *, const quarkd_gauge_action *, double step, quarkd_momentum *,
                                 quarkd_force_report *, quarkd_error *);

/* sum_i weights[i] phi_i^+ (M^+ M + shift_i)^-1 phi_i. For staggered, asqtad or HISQ quarks it is on the even sites. */
typedef struct {
    size_t size;
    int count;                       /* up to 60 */
    quarkd_spinor *const *solutions; /* (M^+ M + shift_i)^-1 phi_i; resident ones never leave the daemon */
    const double *weights;
    const double *naik_epsilons; /* NULL, or what each term adds to the action's; 8 different ones unless complete */
    double filter;               /* on the eigenvalues of V^+ V in HISQ's projection; 0 switches it off */
    bool complete;               /* the odd sites hold (M - 2m) x already, as in MILC */

    /* The rest is for the Wilson family, which may have a count of 0. */
    double determinants[2]; /* It adds -determinants[p] ln |det A| on the even sites and on the odd ones. */
    quarkd_sites sites;     /* These choose M, as in quarkd_options. */
    quarkd_schur schur;
    quarkd_spinor *const
        *left; /* NULL, or what stands for M x in dS = -2 weight Re (M x)^+ dM x where it is not NULL */
} quarkd_fermion_terms;

#define QUARKD_FERMION_TERMS_INIT                                                                                   \
    {                                                                                                               \
        sizeof(quarkd_fermion_terms), 0, NULL, NULL, NULL, 5e-5, false, {0, 0}, QUARKD_ALL_SITES, QUARKD_SYMMETRIC, \
            NULL                                                                                                    \
    }

quarkd_status quarkd_fermion_force(const quarkd_gauge *, const quarkd_action *, const quarkd_fermion_terms *,
                                   double step, quarkd_momentum *, quarkd_force_report *, quarkd_error *);

/* Gives ln |det A| for the site term of the Wilson family, on the even sites and on the odd ones. */
quarkd_status quarkd_site_determinant(const quarkd_gauge *, const quarkd_action *, double logarithms[2],
                                      quarkd_error *);

/* The chain rule through stout smearing, with the parameters of a quarkd_transform. `smeared` holds the force on the
 * links that it makes of this field. */
quarkd_status quarkd_stout_force(const quarkd_gauge *, double rho, int steps, bool spatial,
                                 const quarkd_momentum *smeared, double step, quarkd_momentum *, quarkd_force_report *,
                                 quarkd_error *);

#endif
