/* The calls by which MILC offloads its work, served by a quarkd daemon: see docs/milc.md.
 *
 * Every rank makes every call. A precision is 1 for float and 2 for double. A field holds a rank's even sites and then
 * its odd ones, and links have four matrices at a site. MILC looks at no status, so an error ends the job. */
#ifndef QUARKD_MILC_INTERFACE_H
#define QUARKD_MILC_INTERFACE_H

#include "quda_parameters.h"
#include <stddef.h>

#if defined(USE_EIG_GPU) || defined(MULTIGRID)
#error "quarkd has neither MILC's eigensolver interface nor multigrid: turn off WANT_EIG_GPU and MULTIGRID"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Set-up ---- */

typedef struct {
    const int *latsize, *machsize; /* sites and ranks in x, y, z and t; ranks are numbered with x fastest */
    int device;                    /* unused: the daemon has chosen */
} QudaLayout_t;

typedef struct {
    QudaVerbosity verbosity; /* from QUDA_VERBOSE on, each solve prints a line */
    QudaLayout_t layout;
} QudaInitArgs_t;

/* Call this before qudaInit, with a pointer to the job's MPI_Comm, or with NULL in a serial job. */
void qudaSetMPICommHandle(void *handle);
void qudaInit(QudaInitArgs_t);
void qudaFinalize(void);

/* Allocates zeros in ordinary memory. It need not be pinned, because fields are converted into buffers that the daemon
 * has pinned. */
void *qudaAllocatePinned(size_t bytes);
void qudaFreePinned(void *);
void *qudaAllocateManaged(size_t bytes);
void qudaFreeManaged(void *);

/* ---- Solves ----
 *
 * They meet each target that is not 0, or warn and return the best solution. The residuals are true ones, and not
 * squared. `*iterations` is -1 on entry if the fat or long links may have changed. `solver_precision` is only a hint.
 */

typedef enum { QUDA_EVEN_PARITY, QUDA_ODD_PARITY } QudaParity;

typedef struct {
    int max_iter;
    QudaParity evenodd;
    /* These are not read. The links hold the last three, and the daemon chooses its solver and its precisions. */
    int mixed_precision;
    QudaInverterType solver_type;
    double boundary_phase[4], tadpole, naik_epsilon;
} QudaInvertArgs_t;

/* (4 m^2 - D^2) x = b on one parity, with x as the guess. */
void qudaInvert(int precision, int solver_precision, double mass, QudaInvertArgs_t, double target,
                double fermilab_target, const void *fat, const void *lng, void *b, void *x, double *residual,
                double *fermilab_residual, int *iterations);

/* The same for a batch. It gives the largest residuals and the sum of the iterations. */
void qudaInvertMsrc(int precision, int solver_precision, double mass, QudaInvertArgs_t, double target,
                    double fermilab_target, const void *fat, const void *lng, void **b, void **x, double *residual,
                    double *fermilab_residual, int *iterations, int count);

/* Deflation cannot change an answer, so these are hints. But a solve that is to deflate may not name a vec_outfile. */
typedef struct {
    size_t struct_size;
    QudaEigType eig_type;
    QudaEigSpectrumType spectrum;
    int block_size, n_conv, n_ev, n_ev_deflate, n_kr, max_restarts, poly_deg, batched_rotate, check_interval,
        compute_evals_batch_size;
    double tol, tol_restart, qr_tol, a_min, a_max;
    QudaBoolean preserve_evals, preserve_deflation, partfile, io_parity_inflate, use_norm_op, use_pc, use_dagger,
        use_eigen_qr, use_poly_acc, require_convergence, compute_gamma5, compute_svd, arpack_check;
    QudaPrecision save_prec, prec_eigensolver;
    QudaParity vec_in_parity;
    char vec_infile[256], vec_outfile[256];
} QudaEigensolverArgs_t;

/* These are the two solves above, but they give the mean of the iterations, rounded up. */
void qudaInvertDeflatable(int precision, int solver_precision, double mass, QudaInvertArgs_t, QudaEigensolverArgs_t,
                          double target, double fermilab_target, const void *fat, const void *lng, void *b, void *x,
                          double *residual, double *fermilab_residual, int *iterations);
void qudaInvertMsrcDeflatable(int precision, int solver_precision, double mass, QudaInvertArgs_t, QudaEigensolverArgs_t,
                              double target, double fermilab_target, const void *fat, const void *lng, void **b,
                              void **x, double *residual, double *fermilab_residual, int *iterations, int count);

/* Spaces are the daemon's, so this has nothing to do. */
void qudaCleanUpDeflationSpace(void);

/* (offsets[i] - D^2) x[i] = b. A target of 0 goes as far as the iterations for the first take it. */
void qudaMultishiftInvert(int precision, int solver_precision, int count, double *offsets, QudaInvertArgs_t,
                          const double *targets, const double *fermilab_targets, const void *fat, const void *lng,
                          void *b, void **x, double *residuals, double *fermilab_residuals, int *iterations);

/* out = D in, on the parity named. They may be the same field. */
void qudaDslash(int precision, int solver_precision, QudaInvertArgs_t, const void *fat, const void *lng, void *in,
                void *out, int *iterations);

/* The full system in the kappa normalisation, with the boundary signs in the links. The clover term is made anew. */
void qudaCloverInvert(int precision, int solver_precision, double kappa, double kappa_csw, QudaInvertArgs_t,
                      double target, double fermilab_target, const void *links, void *clover, void *clover_inverse,
                      void *b, void *x, double *residual, double *fermilab_residual, int *iterations);

/* ---- Fattening ----
 *
 * Links hold the staggered phases. The coefficients are those of 1 link, Naik, 3, 5 and 7 links, and Lepage. */

typedef struct {
    int su3_source; /* unused */
} QudaFatLinkArgs_t;

/* `lng` may be NULL. */
void qudaLoadKSLink(int precision, QudaFatLinkArgs_t, const double coefficients[6], void *links, void *fat, void *lng);

/* `fat` may be NULL. The last is its projection to U(3). */
void qudaLoadUnitarizedLink(int precision, QudaFatLinkArgs_t, const double coefficients[6], void *links, void *fat,
                            void *unitary);

/* ---- Molecular dynamics ---- */

/* Links and momenta are members of MILC's array of sites, unless `site` is NULL. */
typedef struct {
    void *site, *link;
    size_t link_offset;
    void *mom;
    size_t mom_offset, size;
} QudaMILCSiteArg_t;

/* The mean, the spatial and the temporal plaquette, each 1 for unit links. */
void qudaPlaquettePhased(int precision, double plaquettes[3], QudaMILCSiteArg_t *, int phases_in);

/* The mean trace, as a complex number. The direction must be 3. */
void qudaPolyakovLoopPhased(int precision, double loop[2], int direction, QudaMILCSiteArg_t *, int phases_in);

/* From then on the momenta are in the daemon, and those on the host are neither read nor written. */
void qudaMomLoad(int precision, QudaMILCSiteArg_t *);

/* The kinetic energy, less 4 for each link. */
double qudaMomAction(int precision, QudaMILCSiteArg_t *);

/* For the first `count` of the plaquette, the rectangle and the loop +x+y+z-x-y-z. `eb3` is the step times beta / 3. */
void qudaGaugeForcePhased(int precision, int count, double *coefficients, double eb3, QudaMILCSiteArg_t *,
                          int phases_in);

void qudaUpdateUPhasedPipeline(int precision, double step, QudaMILCSiteArg_t *, int phases_in, int pipeline);
void qudaUnitarizeSU3Phased(int precision, double tolerance, QudaMILCSiteArg_t *, int phases_in);

/* Only the filter is read: the daemon takes an SVD where it needs one. */
typedef struct {
    int reunit_allow_svd, reunit_svd_only;
    double reunit_svd_abs_error, reunit_svd_rel_error, force_filter;
} QudaHisqParams_t;

void qudaHisqParamsInit(QudaHisqParams_t);

/* coefficients[i][0] is twice a term's residue. After those come the one-link corrections of the last `naik_count`
 * terms. x[i] has D x on its odd sites. Unless the momenta are in the daemon, `momenta` gets the increment. */
void qudaHisqForce(int precision, int count, int naik_count, double step, double **coefficients, void **x,
                   const double second_level[6], const double first_level[6], const void *w, const void *v,
                   const void *links, void *momenta);

/* ---- Not served: each ends the job, and names the switch to turn off ---- */

typedef struct {
    int n_steps;
    double width;
    int compute_2link, delete_2link, t0, laplaceDim;
} QudaTwoLinkQuarkSmearArgs_t;

void qudaGaugeLoopTracePhased(int, double *, int **, int *, double *, int, int, double, QudaMILCSiteArg_t *, int);
void qudaGaugeMeasurementsPhased(int, double[3], double[2], int, double *, int **, int *, double *, int, int, double,
                                 QudaMILCSiteArg_t *, int);
void qudaGaugeFixingOVR(int, unsigned, int, int, double, double, unsigned, unsigned, QudaMILCSiteArg_t *);
void qudaShift(int, int, const void *, void *, void *, int, int, int);
void qudaSpinTaste(int, int, const void *, void *, void *, int, int, int);
void qudaTwoLinkGaussianSmear(int, int, void *, void *, QudaTwoLinkQuarkSmearArgs_t);
void qudaFreeTwoLink(void);

#ifdef __cplusplus
}
#endif

#endif
