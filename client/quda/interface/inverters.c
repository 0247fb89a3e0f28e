/* Solves the system of a QudaInvertParam, or finds its eigenvalues. */
#include "interface.h"

#include <stdlib.h>

/* Plain copies of the sources and solutions, if the host's own arrays are not plain. */
typedef struct {
    foreign_array in, out;
    void **solutions; /* the host's */
    void *b[MAX_SOURCES], *x[MAX_SHIFTS];
    char *room;
} staging;

static void take_arrays(solves *r, const QudaInvertParam *p, void **solutions, void **sources, staging *s)
{
    const host_spinors *h = &r->spinors;
    check_call(r->call, h->precision);
    INSIST_UP_TO(r->call, p, dirac_order, h->shape == WILSON_SPINORS ? QUDA_QDPJIT_DIRAC_ORDER : QUDA_DIRAC_ORDER);
    const size_t half = job.site_count / 2;
    s->in = (foreign_array){p->input_location,          p->cpu_prec,
                            24 * count_flavours(h),     h->sites == QUARKD_ODD_SITES ? half : 0,
                            h->sites ? half : 2 * half, p->dirac_order == QUDA_QDPJIT_DIRAC_ORDER ? spinor_row : NULL};
    s->out = s->in;
    s->out.location = p->output_location;
    s->solutions = r->x = solutions;
    s->room = NULL;
    r->b = sources;
    if (is_plain(&s->in) && is_plain(&s->out))
        return;
    const size_t bytes = plain_bytes(&s->in);
    s->room = allocate((size_t)(r->count + count_sources(r)) * bytes);
    for (int i = 0; i < r->count; i++) {
        s->x[i] = s->room + (size_t)i * bytes;
        if (r->guessed)
            stage_in(r->call, &s->out, solutions[i], s->x[i]);
    }
    for (int i = 0; i < count_sources(r); i++)
        stage_in(r->call, &s->in, sources[i], s->b[i] = s->room + (size_t)(r->count + i) * bytes);
    r->b = s->b;
    r->x = s->x;
}

static void return_arrays(const solves *r, const staging *s)
{
    for (int i = 0; i < r->count && s->room; i++)
        stage_out(r->call, &s->out, s->solutions[i], s->x[i]);
    free(s->room);
}

static bool overwrites_a_source(const solves *r)
{
    bool same = false;
    for (int n = 0; n < r->count * r->count; n++)
        same |= r->x[n / r->count] == r->b[n % r->count];
    return same;
}

static quarkd_status solve(solves *r)
{
    quarkd_gauge *u;
    TRY(loaded_links(&u));
    if (count_sources(r) > 1 && !overwrites_a_source(r))
        return solves_stream(r, u);
    TRY(solves_send(r));
    TRY(solves_submit(r, u));
    return solves_collect(r);
}

/* Gives what the host's tolerances are multiplied by, for the source that needs the tightest. */
static double tolerance_factor(const solves *r, const QudaInvertParam *p)
{
    INSIST_UP_TO(r->call, p, residual_type, QUDA_L2_ABSOLUTE_RESIDUAL);
    if (p->residual_type == QUDA_L2_RELATIVE_RESIDUAL)
        return 1;
    double largest = 0;
    for (int i = 0; i < count_sources(r); i++)
        largest = fmax(largest, spinor_norm2(&r->spinors, r->b[i]));
    return 1 / sqrt(largest);
}

/* A limit that the host has set for multigrid would be too low for the solver that takes over if that fails. The host
 * adds up the iterations of two such solves before it compares them with the limit. */
static void serve(solves *r, QudaInvertParam *p, int first)
{
    INSIST(r->call, p, maxiter, > 0);
    const bool multigrid = !r->shifts && p->inv_type_precondition == QUDA_MG_INVERTER;
    r->options.solver = multigrid ? QUARKD_MULTIGRID : QUARKD_SOLVER_AUTO;
    r->options.max_iterations = multigrid ? 0 : (int)fmin(p->maxiter, 1e9);
    r->limit_is_for_cg = !multigrid && p->inv_type == QUDA_CG_INVERTER;
    job.verbose = p->verbosity >= QUDA_VERBOSE;
    SERVE_AS(r->call, r->spinors.precision, solve(r));
    if (!first)
        p->secs = p->gflops = p->iter = 0;
    const int most = multigrid ? (p->maxiter - 1) >> 1 : p->maxiter - 1;
    double seconds = 0;
    for (int i = 0; i < r->count; i++) {
        p->iter = r->missed ? p->maxiter : (int)fmax(p->iter, fmin(r->results[i].iterations, most));
        p->true_res[first + i] = r->results[i].residual;
        seconds = fmax(seconds, r->results[i].seconds);
    }
    p->secs += seconds;
}

static void invert(const char *call, void **solutions, void **sources, int count, QudaInvertParam *p)
{
    INSIST(call, p, tol, > 0);
    for (int first = 0; first < count; first += MAX_SOURCES) {
        solves r = system_of(call, p);
        staging arrays;
        r.count = count - first < MAX_SOURCES ? count - first : MAX_SOURCES;
        r.guessed = p->use_init_guess == QUDA_USE_INIT_GUESS_YES && !p->chrono_use_resident;
        take_arrays(&r, p, solutions + first, sources + first, &arrays);
        r.options.tolerance = fmin(0.5, p->tol * tolerance_factor(&r, p));
        serve(&r, p, first);
        return_arrays(&r, &arrays);
    }
}

void invertQuda(void *solution, void *source, QudaInvertParam *p)
{
    invert(__func__, &solution, &source, 1, p);
}

void invertMultiSrcQuda(void **solutions, void **sources, QudaInvertParam *p)
{
    INSIST_UP_TO(__func__, p, num_src, QUDA_MAX_MULTI_SRC);
    invert(__func__, solutions, sources, p->num_src, p);
}

void invertMultiShiftQuda(void **solutions, void *source, QudaInvertParam *p)
{
    solves r = system_of(__func__, p);
    staging arrays;
    INSIST(__func__, p, solution_type, == QUDA_MATPCDAG_MATPC_SOLUTION);
    INSIST_UP_TO(__func__, p, num_offset, QUDA_MAX_MULTI_SHIFT);
    double tolerances[QUDA_MAX_MULTI_SHIFT], shifts[QUDA_MAX_MULTI_SHIFT];
    r.count = p->num_offset;
    r.shifts = shifts;
    take_arrays(&r, p, solutions, &source, &arrays);
    const double factor = tolerance_factor(&r, p);
    for (int i = 0; i < r.count; i++) {
        INSIST(__func__, p, tol_offset[i], > 0);
        shifts[i] = p->offset[i] * r.source_factor;
        r.options.tolerance = tolerances[i] = fmin(0.5, p->tol_offset[i] * factor);
    }
    r.options.shift_tolerances = tolerances;
    serve(&r, p, 0);
    return_arrays(&r, &arrays);
}

/* ---- Eigenvalues ---- */

/* Rounding allows no residual much below this. An eigenvalue's own error goes as the square of that. */
static const double tightest_residual = 1e-11;

static quarkd_status find_eigenvalues(const solves *r, const QudaEigParam *p, double *values)
{
    quarkd_eigen how = QUARKD_EIGEN_INIT;
    how.count = p->n_conv;
    how.tolerance = fmin(0.5, fmax(p->tol, tightest_residual) * r->source_factor);
    const bool highest = p->spectrum == QUDA_SPECTRUM_LR_EIG || p->spectrum == QUDA_SPECTRUM_LM_EIG;
    quarkd_gauge *u;
    TRY(loaded_links(&u));
    return ON_FIRST(quarkd_eigenvalues(u, &r->action, &r->options, &how, highest, values, &job.error));
}

/* S^+ S and S S^+ have the same eigenvalues, so the daggers do not matter. */
void eigensolveQuda(void **vectors, void *values, QudaEigParam *p)
{
    if ((vectors || p->vec_outfile[0]) && REFUSE("eigenvectors are not served, and nor is vec_outfile"))
        die(__func__);
    INSIST(__func__, p, use_pc, != 0);
    INSIST(__func__, p, use_norm_op, != 0);
    INSIST(__func__, p, compute_svd, == 0);
    INSIST(__func__, p, compute_gamma5, == 0);
    INSIST(__func__, p, spectrum, <= QUDA_SPECTRUM_LM_EIG);
    INSIST_UP_TO(__func__, p, n_conv, MAX_EIGENVECTORS);
    QudaInvertParam normal = *p->invert_param;
    normal.solution_type = QUDA_MATPCDAG_MATPC_SOLUTION;
    normal.dagger = QUDA_DAG_NO;
    const solves r = system_of(__func__, &normal);
    double found[MAX_EIGENVECTORS] = {0};
    SERVE(2, find_eigenvalues(&r, p, found));
    ranks_broadcast(found, sizeof found);
    for (int i = 0; i < p->n_conv; i++)
        ((double _Complex *)values)[i] = found[i] / r.source_factor;
}
