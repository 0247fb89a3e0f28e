/* The parameters of the calls in quda.h. Only their names are QUDA's: a program must be compiled with this header.
 *
 * A hint is a member that cannot change an answer, and that is not read. The daemon chooses such things itself. */
#ifndef QUARKD_QUDA_PARAMETERS_H
#define QUARKD_QUDA_PARAMETERS_H

#define QUDA_VERSION_MAJOR 1
#define QUDA_VERSION_MINOR 1
#define QUDA_VERSION_SUBMINOR 0

#define QUDA_MAX_DIM 6
#define QUDA_MAX_MULTI_SHIFT 32
#define QUDA_MAX_MULTI_SRC 128
#define QUDA_MAX_DWF_LS 32
#define QUDA_MAX_MG_LEVEL 5

/* ---- Choices that matter ---- */

typedef enum { QUDA_BOOLEAN_FALSE, QUDA_BOOLEAN_TRUE } QudaBoolean;
#define QUDA_BOOLEAN_NO QUDA_BOOLEAN_FALSE
#define QUDA_BOOLEAN_YES QUDA_BOOLEAN_TRUE

typedef enum { QUDA_SILENT, QUDA_SUMMARIZE, QUDA_VERBOSE, QUDA_DEBUG_VERBOSE } QudaVerbosity;

typedef enum QudaPrecision_s {
    QUDA_INVALID_PRECISION,
    QUDA_QUARTER_PRECISION,
    QUDA_HALF_PRECISION,
    QUDA_SINGLE_PRECISION = 4,
    QUDA_DOUBLE_PRECISION = 8
} QudaPrecision;

typedef enum { QUDA_CPU_FIELD_LOCATION, QUDA_CUDA_FIELD_LOCATION } QudaFieldLocation;
typedef enum { QUDA_WILSON_LINKS, QUDA_SMEARED_LINKS } QudaLinkType;
typedef enum { QUDA_QDP_GAUGE_ORDER = 1, QUDA_QDPJIT_GAUGE_ORDER } QudaGaugeFieldOrder;
typedef enum { QUDA_DIRAC_ORDER = 1, QUDA_QDPJIT_DIRAC_ORDER } QudaDiracFieldOrder;
typedef enum { QUDA_PACKED_CLOVER_ORDER, QUDA_QDPJIT_CLOVER_ORDER } QudaCloverFieldOrder;
typedef enum { QUDA_DEGRAND_ROSSI_GAMMA_BASIS = 1, QUDA_CHIRAL_GAMMA_BASIS } QudaGammaBasis;

typedef enum {
    QUDA_WILSON_DSLASH = 1,
    QUDA_CLOVER_WILSON_DSLASH,
    QUDA_TWISTED_MASS_DSLASH,
    QUDA_TWISTED_CLOVER_DSLASH,
    QUDA_MOBIUS_DWF_DSLASH
} QudaDslashType;

typedef enum { QUDA_TWIST_NO, QUDA_TWIST_SINGLET, QUDA_TWIST_NONDEG_DOUBLET } QudaTwistFlavorType;
typedef enum { QUDA_KAPPA_NORMALIZATION = 1, QUDA_ASYMMETRIC_MASS_NORMALIZATION } QudaMassNormalization;
typedef enum { QUDA_MAT_SOLUTION = 1, QUDA_MATPC_SOLUTION, QUDA_MATPCDAG_MATPC_SOLUTION } QudaSolutionType;

typedef enum {
    QUDA_MATPC_INVALID,
    QUDA_MATPC_EVEN_EVEN,
    QUDA_MATPC_ODD_ODD,
    QUDA_MATPC_EVEN_EVEN_ASYMMETRIC,
    QUDA_MATPC_ODD_ODD_ASYMMETRIC
} QudaMatPCType;

typedef enum { QUDA_USE_INIT_GUESS_NO, QUDA_USE_INIT_GUESS_YES } QudaUseInitGuess;
typedef enum { QUDA_DAG_NO, QUDA_DAG_YES } QudaDagType;
typedef enum { QUDA_L2_RELATIVE_RESIDUAL = 1, QUDA_L2_ABSOLUTE_RESIDUAL = 2 } QudaResidualType;
typedef enum { QUDA_GAUGE_SMEAR_WILSON_FLOW = 1 } QudaGaugeSmearType;

/* Only CG matters as a solver, and MG as a preconditioner. */
typedef enum {
    QUDA_CG_INVERTER,
    QUDA_BICGSTAB_INVERTER,
    QUDA_GCR_INVERTER,
    QUDA_MR_INVERTER,
    QUDA_CGNE_INVERTER,
    QUDA_CA_CG_INVERTER,
    QUDA_CA_CGNE_INVERTER,
    QUDA_CA_CGNR_INVERTER,
    QUDA_CA_GCR_INVERTER,
    QUDA_MG_INVERTER,
    QUDA_INVALID_INVERTER
} QudaInverterType;

/* ---- Choices of hints ---- */

typedef enum { QUDA_RECONSTRUCT_8 = 8, QUDA_RECONSTRUCT_12 = 12, QUDA_RECONSTRUCT_NO = 18 } QudaReconstructType;
typedef enum { QUDA_ANTI_PERIODIC_T = -1, QUDA_PERIODIC_T = 1 } QudaTboundary;
typedef enum { QUDA_GAUGE_FIXED_NO, QUDA_GAUGE_FIXED_YES } QudaGaugeFixed;
typedef enum {
    QUDA_DIRECT_SOLVE,
    QUDA_NORMOP_SOLVE,
    QUDA_DIRECT_PC_SOLVE,
    QUDA_NORMOP_PC_SOLVE,
    QUDA_NORMERR_PC_SOLVE
} QudaSolveType;
typedef enum { QUDA_TUNE_NO, QUDA_TUNE_YES } QudaTune;
typedef enum { QUDA_DEFAULT_NORMALIZATION } QudaSolverNormalization;
typedef enum { QUDA_PRESERVE_SOURCE_YES, QUDA_PRESERVE_SOURCE_NO } QudaPreserveSource;
typedef enum { QUDA_INVALID_SCHWARZ, QUDA_ADDITIVE_SCHWARZ, QUDA_MULTIPLICATIVE_SCHWARZ } QudaSchwarzType;
typedef enum { QUDA_POWER_BASIS, QUDA_CHEBYSHEV_BASIS } QudaCABasis;
typedef enum { QUDA_MG_CYCLE_RECURSIVE, QUDA_MG_CYCLE_VCYCLE } QudaMultigridCycleType;
typedef enum { QUDA_NULL_VECTOR_SETUP } QudaSetupType;
typedef enum { QUDA_COMPUTE_NULL_VECTOR_YES, QUDA_COMPUTE_NULL_VECTOR_NO } QudaComputeNullVector;
typedef enum { QUDA_EIG_TR_LANCZOS, QUDA_EIG_BLK_TR_LANCZOS, QUDA_EIG_IR_ARNOLDI } QudaEigType;

typedef enum {
    QUDA_SPECTRUM_SR_EIG,
    QUDA_SPECTRUM_LR_EIG,
    QUDA_SPECTRUM_SM_EIG,
    QUDA_SPECTRUM_LM_EIG,
    QUDA_SPECTRUM_SI_EIG,
    QUDA_SPECTRUM_LI_EIG
} QudaEigSpectrumType;

/* ---- Links, and forces on them ---- */

typedef struct {
    int X[4]; /* the extents on one rank */
    double anisotropy;
    QudaLinkType type;
    QudaGaugeFieldOrder gauge_order;
    QudaFieldLocation location;
    QudaPrecision cpu_prec;
    int use_resident_gauge, make_resident_gauge, use_resident_mom, make_resident_mom, return_result_mom, overwrite_mom;

    /* These are hints. The links hold their boundary signs. */
    QudaTboundary t_boundary;
    QudaGaugeFixed gauge_fix;
    QudaPrecision cuda_prec, cuda_prec_sloppy, cuda_prec_refinement_sloppy, cuda_prec_precondition,
        cuda_prec_eigensolver;
    QudaReconstructType reconstruct, reconstruct_sloppy, reconstruct_refinement_sloppy, reconstruct_precondition,
        reconstruct_eigensolver;
    int ga_pad;
} QudaGaugeParam;

/* ---- Solves ---- */

#ifdef __cplusplus
/* Older hosts read the residual as one number, and later ones as an array. In C++ it is both. */
struct QudaResiduals {
    double each[QUDA_MAX_MULTI_SRC];

    operator double() const
    {
        return each[0];
    }

    const double &operator[](long source) const
    {
        return each[source];
    }
};
#else
typedef double QudaResiduals[QUDA_MAX_MULTI_SRC];
#endif

typedef struct {
    /* M = 1 + clover term + 2 kappa (i mu g5 tau3 - epsilon tau1) - kappa D. A coupling that it lacks is not read. */
    QudaDslashType dslash_type;
    QudaTwistFlavorType twist_flavor;
    QudaMassNormalization mass_normalization; /* The asymmetric one divides M or S by 2 kappa. */
    double kappa, mu, epsilon;
    double clover_coeff;                      /* kappa csw, which loadCloverQuda reads */
    double tm_rho;                            /* It adds to mu in the outer term of an asymmetric Schur complement. */
    double clover_rho;                        /* It must be 0. */
    int return_clover, return_clover_inverse; /* So must these. */

    /* Möbius quarks have these, with the same real b_5 and c_5 on each slice, and the negative of the wall's height. */
    int Ls;
    double mass, m5;
    __extension__ double _Complex b_5[QUDA_MAX_DWF_LS], c_5[QUDA_MAX_DWF_LS];

    QudaSolutionType solution_type;
    QudaMatPCType matpc_type;
    QudaDagType dagger; /* It turns S^+ S into S S^+. */
    int num_src, num_offset;
    double offset[QUDA_MAX_MULTI_SHIFT], evmax;

    QudaFieldLocation input_location, output_location, clover_location;
    QudaPrecision cpu_prec, clover_cpu_prec;
    QudaCloverFieldOrder clover_order;
    QudaDiracFieldOrder dirac_order;
    QudaGammaBasis gamma_basis;

    QudaResidualType residual_type;
    double tol, tol_offset[QUDA_MAX_MULTI_SHIFT];
    int maxiter;
    QudaUseInitGuess use_init_guess;
    int chrono_use_resident;   /* The array then holds no guess. */
    QudaInverterType inv_type; /* If it is CG, that is tried once the daemon's own choice has reached maxiter. */
    QudaInverterType inv_type_precondition;
    QudaVerbosity verbosity; /* From QUDA_VERBOSE on, each solve prints a line. */

    /* These are results. `iter` is below maxiter if the solve has converged, and otherwise it is maxiter. */
    int iter;
    QudaResiduals true_res;
    double secs, gflops; /* The second is 0, because operations are not counted. */

    /* These are hints, or repeat what the others say. */
    int compute_clover, compute_clover_inverse, compute_true_res, num_src_per_sub_partition, split_grid[QUDA_MAX_DIM];
    int chrono_index, chrono_make_resident, chrono_max_dim, chrono_replace_last;
    int sp_pad, cl_pad;
    double clover_csw, tol_hq;
    QudaTune tune;
    QudaSolveType solve_type;
    QudaSolverNormalization solver_normalization;
    QudaPreserveSource preserve_source;
    QudaPrecision cuda_prec, cuda_prec_sloppy, cuda_prec_refinement_sloppy, cuda_prec_precondition,
        cuda_prec_eigensolver, clover_cuda_prec, clover_cuda_prec_sloppy, clover_cuda_prec_refinement_sloppy,
        clover_cuda_prec_precondition, clover_cuda_prec_eigensolver, chrono_precision;
    double reliable_delta, reliable_delta_refinement, tol_precondition, omega;
    int use_alternative_reliable, use_sloppy_partial_accumulator, max_res_increase, max_res_increase_total, pipeline,
        gcrNkrylov, precondition_cycle, maxiter_precondition;
    QudaSchwarzType schwarz_type;
    QudaVerbosity verbosity_precondition;
    void *preconditioner;
} QudaInvertParam;

/* Within multigrid's parameters, all of these are hints. */
typedef struct {
    QudaInvertParam *invert_param;
    QudaEigSpectrumType spectrum;
    int n_conv;
    double tol; /* on |A v - lambda v| */
    QudaBoolean use_pc, use_norm_op, compute_svd, compute_gamma5;
    char vec_outfile[256];

    /* These are always hints. */
    QudaEigType eig_type;
    int n_ev, n_kr, n_ev_deflate, block_size, max_restarts, check_interval, poly_deg;
    double qr_tol, a_min, a_max;
    QudaBoolean use_dagger, use_poly_acc, use_eigen_qr, require_convergence;
    QudaPrecision cuda_prec_ritz;
    char vec_infile[256], QUDA_logfile[512];
} QudaEigParam;

/* All of these are hints. */
typedef struct {
    QudaInvertParam *invert_param;
    QudaEigParam *eig_param[QUDA_MAX_MG_LEVEL];
    int n_level, geo_block_size[QUDA_MAX_MG_LEVEL][QUDA_MAX_DIM];
    QudaSetupType setup_type;
    QudaComputeNullVector compute_null_vector;
    QudaBoolean coarse_guess, preserve_deflation, generate_all_levels, run_low_mode_check, run_oblique_proj_check,
        run_verify, pre_orthonormalize, post_orthonormalize;
    int spin_block_size[QUDA_MAX_MG_LEVEL], n_vec[QUDA_MAX_MG_LEVEL], n_vec_batch[QUDA_MAX_MG_LEVEL],
        nu_pre[QUDA_MAX_MG_LEVEL], nu_post[QUDA_MAX_MG_LEVEL], num_setup_iter[QUDA_MAX_MG_LEVEL],
        setup_maxiter[QUDA_MAX_MG_LEVEL], setup_maxiter_refresh[QUDA_MAX_MG_LEVEL],
        setup_ca_basis_size[QUDA_MAX_MG_LEVEL], coarse_solver_maxiter[QUDA_MAX_MG_LEVEL],
        coarse_solver_ca_basis_size[QUDA_MAX_MG_LEVEL], smoother_schwarz_cycle[QUDA_MAX_MG_LEVEL];
    double setup_tol[QUDA_MAX_MG_LEVEL], setup_ca_lambda_min[QUDA_MAX_MG_LEVEL], setup_ca_lambda_max[QUDA_MAX_MG_LEVEL],
        coarse_solver_tol[QUDA_MAX_MG_LEVEL], coarse_solver_ca_lambda_min[QUDA_MAX_MG_LEVEL],
        coarse_solver_ca_lambda_max[QUDA_MAX_MG_LEVEL], smoother_tol[QUDA_MAX_MG_LEVEL],
        smoother_solver_ca_lambda_min[QUDA_MAX_MG_LEVEL], smoother_solver_ca_lambda_max[QUDA_MAX_MG_LEVEL],
        omega[QUDA_MAX_MG_LEVEL], mu_factor[QUDA_MAX_MG_LEVEL];
    QudaInverterType setup_inv_type[QUDA_MAX_MG_LEVEL], coarse_solver[QUDA_MAX_MG_LEVEL], smoother[QUDA_MAX_MG_LEVEL];
    QudaCABasis setup_ca_basis[QUDA_MAX_MG_LEVEL], coarse_solver_ca_basis[QUDA_MAX_MG_LEVEL],
        smoother_solver_ca_basis[QUDA_MAX_MG_LEVEL];
    QudaPrecision precision_null[QUDA_MAX_MG_LEVEL], smoother_halo_precision[QUDA_MAX_MG_LEVEL];
    QudaFieldLocation location[QUDA_MAX_MG_LEVEL], setup_location[QUDA_MAX_MG_LEVEL];
    QudaBoolean global_reduction[QUDA_MAX_MG_LEVEL], use_eig_solver[QUDA_MAX_MG_LEVEL];
    QudaVerbosity verbosity[QUDA_MAX_MG_LEVEL];
    QudaMultigridCycleType cycle_type[QUDA_MAX_MG_LEVEL];
    QudaSolveType smoother_solve_type[QUDA_MAX_MG_LEVEL];
    QudaSchwarzType smoother_schwarz_type[QUDA_MAX_MG_LEVEL];
    QudaSolutionType coarse_grid_solution_type[QUDA_MAX_MG_LEVEL];
    char vec_infile[QUDA_MAX_MG_LEVEL][256], vec_outfile[QUDA_MAX_MG_LEVEL][256];
} QudaMultigridParam;

/* ---- The flow ---- */

typedef struct {
    QudaGaugeSmearType smear_type;
    unsigned n_steps, meas_interval;
    double epsilon;
} QudaGaugeSmearParam;

typedef struct {
    QudaBoolean su_project, compute_plaquette, compute_qcharge; /* These are hints. */
    double plaquette[3], energy[3]; /* The first of each is the total. Its parts in space and time are NaN. */
    double qcharge;
} QudaGaugeObservableParam;

#endif
