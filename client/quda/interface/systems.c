/* Translates a QudaInvertParam, and solves its system. */
#include "interface.h"

static quarkd_action action_of(const char *call, const QudaInvertParam *p)
{
    static const quarkd_action_kind kinds[] = {[QUDA_WILSON_DSLASH] = QUARKD_WILSON,
                                               [QUDA_CLOVER_WILSON_DSLASH] = QUARKD_CLOVER,
                                               [QUDA_TWISTED_MASS_DSLASH] = QUARKD_TWISTED_MASS,
                                               [QUDA_TWISTED_CLOVER_DSLASH] = QUARKD_TWISTED_CLOVER};
    INSIST_UP_TO(call, p, dslash_type, QUDA_TWISTED_CLOVER_DSLASH);
    INSIST(call, p, mass_normalization, == QUDA_KAPPA_NORMALIZATION);
    INSIST(call, p, kappa, != 0);
    quarkd_action a = QUARKD_ACTION_INIT;
    a.kind = kinds[p->dslash_type];
    a.kappa = p->kappa;
    a.kappa_normalised = true;
    a.boundary[3] = 1;
    if (a.kind == QUARKD_CLOVER || a.kind == QUARKD_TWISTED_CLOVER) {
        INSIST(call, p, clover_rho, == 0);
        a.csw = loaded_clover_coefficient(call) / p->kappa;
    }
    if (a.kind == QUARKD_TWISTED_MASS || a.kind == QUARKD_TWISTED_CLOVER) {
        INSIST(call, p, twist_flavor, != QUDA_TWIST_NO);
        a.mu = p->mu;
        a.doublet = p->twist_flavor == QUDA_TWIST_NONDEG_DOUBLET;
        a.epsilon = a.doublet ? p->epsilon : 0;
        a.hasenbusch_twist = p->tm_rho;
    }
    return a;
}

/* The asymmetric S S^+ is g5 S^+ S g5 with the twists negated. */
solves system_of(const char *call, const QudaInvertParam *p)
{
    INSIST(call, p, input_location, == QUDA_CPU_FIELD_LOCATION);
    INSIST(call, p, output_location, == QUDA_CPU_FIELD_LOCATION);
    INSIST(call, p, cpu_prec, >= QUDA_SINGLE_PRECISION);
    INSIST(call, p, dirac_order, == QUDA_DIRAC_ORDER);
    INSIST(call, p, gamma_basis, != 0);
    INSIST(call, p, solution_type, != 0);
    const quarkd_action action = action_of(call, p);
    const bool whole = p->solution_type == QUDA_MAT_SOLUTION, normal = p->solution_type == QUDA_MATPCDAG_MATPC_SOLUTION;
    const bool odd = p->matpc_type == QUDA_MATPC_ODD_ODD || p->matpc_type == QUDA_MATPC_ODD_ODD_ASYMMETRIC;
    const bool asymmetric = !whole && p->matpc_type >= QUDA_MATPC_EVEN_EVEN_ASYMMETRIC;
    if (!whole)
        INSIST(call, p, matpc_type, >= (normal && p->dagger ? QUDA_MATPC_EVEN_EVEN_ASYMMETRIC : QUDA_MATPC_EVEN_EVEN));
    if (action.hasenbusch_twist != 0 && !(asymmetric && odd))
        INSIST(call, p, tm_rho, == 0);

    const host_spinors spinors = {host_precision(p->cpu_prec),
                                  action.doublet ? DOUBLET_SPINORS : WILSON_SPINORS,
                                  whole ? QUARKD_ALL_SITES
                                  : odd ? QUARKD_ODD_SITES
                                        : QUARKD_EVEN_SITES,
                                  !whole,
                                  p->gamma_basis == QUDA_CHIRAL_GAMMA_BASIS,
                                  normal && p->dagger};
    solves r = solves_of(call, spinors);
    r.action = action;
    r.action.mu *= spinors.times_g5 ? -1 : 1;
    r.action.hasenbusch_twist *= spinors.times_g5 ? -1 : 1;
    r.options.matrix = normal ? QUARKD_NORMAL : p->dagger ? QUARKD_M_DAGGER : QUARKD_M;
    r.options.schur = asymmetric ? QUARKD_ASYMMETRIC : QUARKD_SYMMETRIC;
    return r;
}

static quarkd_status solve(solves *r)
{
    quarkd_gauge *u;
    TRY(loaded_links(&u));
    TRY(solves_send(r));
    TRY(solves_submit(r, u));
    return solves_collect(r);
}

/* Gives what the host's tolerances are multiplied by. */
static double tolerance_factor(const solves *r, const QudaInvertParam *p)
{
    check_call(r->call, r->spinors.precision);
    INSIST_UP_TO(r->call, p, residual_type, QUDA_L2_ABSOLUTE_RESIDUAL);
    return p->residual_type == QUDA_L2_RELATIVE_RESIDUAL ? 1 : 1 / sqrt(spinor_norm2(&r->spinors, r->b[0]));
}

/* A limit that the host has set for multigrid would be too low for the solver that takes over if that fails. The host
 * adds up the iterations of two such solves before it compares them with the limit. */
static void serve(solves *r, QudaInvertParam *p)
{
    INSIST(r->call, p, maxiter, > 0);
    const bool multigrid = !r->shifts && p->inv_type_precondition == QUDA_MG_INVERTER;
    r->options.solver = multigrid ? QUARKD_MULTIGRID : QUARKD_SOLVER_AUTO;
    r->options.max_iterations = multigrid ? 0 : (int)fmin(p->maxiter, 1e9);
    job.verbose = p->verbosity >= QUDA_VERBOSE;
    SERVE_AS(r->call, r->spinors.precision, solve(r));
    int iterations = 0;
    for (int i = 0; i < r->count; i++)
        iterations = r->results[i].iterations > iterations ? r->results[i].iterations : iterations;
    p->iter = r->missed ? p->maxiter : (int)fmin(iterations, multigrid ? (p->maxiter - 1) >> 1 : p->maxiter - 1);
    p->secs = r->results[0].seconds;
    p->gflops = 0;
}

void invertQuda(void *solution, void *source, QudaInvertParam *p)
{
    solves r = system_of(__func__, p);
    INSIST(__func__, p, tol, > 0);
    r.count = 1;
    r.b = &source;
    r.x = &solution;
    r.options.tolerance = fmin(0.5, p->tol * tolerance_factor(&r, p));
    serve(&r, p);
}

void invertMultiShiftQuda(void **solutions, void *source, QudaInvertParam *p)
{
    solves r = system_of(__func__, p);
    INSIST(__func__, p, solution_type, == QUDA_MATPCDAG_MATPC_SOLUTION);
    INSIST_UP_TO(__func__, p, num_offset, QUDA_MAX_MULTI_SHIFT);
    r.count = p->num_offset;
    r.b = &source;
    r.x = solutions;
    r.shifts = p->offset;
    const double factor = tolerance_factor(&r, p);
    double tolerances[QUDA_MAX_MULTI_SHIFT];
    for (int i = 0; i < r.count; i++) {
        INSIST(__func__, p, tol_offset[i], > 0);
        r.options.tolerance = tolerances[i] = fmin(0.5, p->tol_offset[i] * factor);
    }
    r.options.shift_tolerances = tolerances;
    serve(&r, p);
}
