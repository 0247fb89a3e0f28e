/* The staggered and clover solves, and the staggered hop. */
#include "milc.h"

/* Links that seem unchanged, and that MILC has not signalled, are compared in full while the daemon works. */
static quarkd_status solve(solves *r, host_links links, bool signalled)
{
    quarkd_gauge *u;
    TRY(solves_send(r));
    if (!signalled && links_guess(&links, &u)) {
        TRY(solves_submit(r, u));
        if (links_confirm(&links))
            return solves_collect(r);
        solves_drop(r);
    }
    TRY(links_get(&links, &u));
    TRY(solves_submit(r, u));
    return solves_collect(r);
}

static int iteration_limit(const QudaInvertArgs_t *args)
{
    return args->max_iter < 1 ? 1 : args->max_iter > 1000000000 ? 1000000000 : args->max_iter;
}

static quarkd_sites parity_of(const char *call, const QudaInvertArgs_t *args)
{
    if (args->evenodd != QUDA_EVEN_PARITY && args->evenodd != QUDA_ODD_PARITY) {
        describe_error(&job.error, QUARKD_INVALID, "the parity is %d; it must be even or odd", (int)args->evenodd);
        die(call);
    }
    return args->evenodd == QUDA_EVEN_PARITY ? QUARKD_EVEN_SITES : QUARKD_ODD_SITES;
}

static solves staggered_solves(const char *call, int precision, const QudaInvertArgs_t *args, double target,
                               double fermilab_target)
{
    solves r = solves_of(call, (host_spinors){precision, STAGGERED_SPINORS, parity_of(call, args)});
    r.action.kind = QUARKD_HISQ;
    r.options.matrix = QUARKD_NORMAL;
    r.options.tolerance = target;
    r.options.heavy_quark_tolerance = fermilab_target;
    r.options.max_iterations = iteration_limit(args);
    r.options.link_reals = milc_link_reals.sloppy;
    r.options.precise_link_reals = milc_link_reals.precise;
    return r;
}

void qudaInvertMsrc(int precision, int solver_precision, double mass, QudaInvertArgs_t args, double target,
                    double fermilab_target, const void *fat, const void *lng, void **b, void **x, double *residual,
                    double *fermilab_residual, int *iterations, int count)
{
    solves r = staggered_solves("qudaInvert", precision, &args, target, fermilab_target);
    const bool signalled = *iterations == -1;
    r.action.mass = mass;
    r.guessed = true;
    *residual = *fermilab_residual = *iterations = 0;
    for (int done = 0; done < count; done += r.count) {
        r.count = count - done < MAX_SOURCES ? count - done : MAX_SOURCES;
        r.b = b + done;
        r.x = x + done;
        SERVE_AS(r.call, precision, solve(&r, fat_and_long(precision, fat, lng), signalled));
        for (int i = 0; i < r.count; i++) {
            *residual = fmax(*residual, r.results[i].residual);
            *fermilab_residual = fmax(*fermilab_residual, r.results[i].heavy_quark_residual);
            *iterations += r.results[i].iterations;
        }
    }
}

void qudaInvert(int precision, int solver_precision, double mass, QudaInvertArgs_t args, double target,
                double fermilab_target, const void *fat, const void *lng, void *b, void *x, double *residual,
                double *fermilab_residual, int *iterations)
{
    qudaInvertMsrc(precision, solver_precision, mass, args, target, fermilab_target, fat, lng, &b, &x, residual,
                   fermilab_residual, iterations, 1);
}

void qudaInvertMsrcDeflatable(int precision, int solver_precision, double mass, QudaInvertArgs_t args,
                              QudaEigensolverArgs_t eigen, double target, double fermilab_target, const void *fat,
                              const void *lng, void **b, void **x, double *residual, double *fermilab_residual,
                              int *iterations, int count)
{
    if (eigen.n_ev_deflate > 0 && eigen.vec_outfile[0] && REFUSE("vec_outfile is set, but no eigenvectors are saved"))
        die(__func__);
    qudaInvertMsrc(precision, solver_precision, mass, args, target, fermilab_target, fat, lng, b, x, residual,
                   fermilab_residual, iterations, count);
    if (count > 1)
        *iterations = (*iterations + count - 1) / count;
}

void qudaInvertDeflatable(int precision, int solver_precision, double mass, QudaInvertArgs_t args,
                          QudaEigensolverArgs_t eigen, double target, double fermilab_target, const void *fat,
                          const void *lng, void *b, void *x, double *residual, double *fermilab_residual,
                          int *iterations)
{
    qudaInvertMsrcDeflatable(precision, solver_precision, mass, args, eigen, target, fermilab_target, fat, lng, &b, &x,
                             residual, fermilab_residual, iterations, 1);
}

void qudaCleanUpDeflationSpace(void)
{
}

void qudaMultishiftInvert(int precision, int solver_precision, int count, double *offsets, QudaInvertArgs_t args,
                          const double *targets, const double *fermilab_targets, const void *fat, const void *lng,
                          void *b, void **x, double *residuals, double *fermilab_residuals, int *iterations)
{
    solves r = staggered_solves(__func__, precision, &args, count > 0 ? targets[0] : 0, 0);
    const bool signalled = *iterations == -1;
    double *least = &r.options.heavy_quark_tolerance;
    for (int i = 0; i < count; i++) {
        if (fermilab_targets[i] != 0 && (*least == 0 || fermilab_targets[i] < *least))
            *least = fermilab_targets[i];
        /* Single precision would carry a shift no further than 1e-7. */
        if (targets[i] == 0 && solver_precision == 2)
            r.options.sloppy = QUARKD_DOUBLE;
    }
    r.b = &b;
    *iterations = 0;
    for (int done = 0; done < count; done += r.count) {
        r.count = count - done < MAX_SHIFTS ? count - done : MAX_SHIFTS;
        r.shifts = offsets + done;
        r.options.shift_tolerances = targets + done;
        r.x = x + done;
        SERVE(precision, solve(&r, fat_and_long(precision, fat, lng), signalled));
        for (int i = 0; i < r.count; i++) {
            residuals[done + i] = r.results[i].residual;
            fermilab_residuals[done + i] = r.results[i].heavy_quark_residual;
            *iterations = r.results[i].iterations > *iterations ? r.results[i].iterations : *iterations;
        }
    }
}

void qudaCloverInvert(int precision, int solver_precision, double kappa, double kappa_csw, QudaInvertArgs_t args,
                      double target, double fermilab_target, const void *links, void *clover, void *clover_inverse,
                      void *b, void *x, double *residual, double *fermilab_residual, int *iterations)
{
    solves r = solves_of(__func__, (host_spinors){precision, WILSON_SPINORS});
    r.options.tolerance = target;
    r.options.heavy_quark_tolerance = fermilab_target;
    r.action.kind = kappa_csw != 0 ? QUARKD_CLOVER : QUARKD_WILSON;
    r.action.mass = 1 / (2 * kappa) - 4;
    r.action.csw = kappa_csw / kappa;
    r.action.kappa_normalised = true;
    r.action.boundary[3] = 1;
    r.options.max_iterations = iteration_limit(&args);
    r.count = 1;
    r.b = &b;
    r.x = &x;
    SERVE(precision, solve(&r, plain_links(precision, links, false), false));
    *residual = r.results[0].residual;
    *fermilab_residual = r.results[0].heavy_quark_residual;
    *iterations = r.results[0].iterations;
}

/* D is M without a mass. */
static quarkd_status hop(const host_links *links, const void *in, void *out, quarkd_sites parity)
{
    quarkd_action action = QUARKD_ACTION_INIT;
    quarkd_options options = QUARKD_OPTIONS_INIT;
    quarkd_spinor *from, *to;
    quarkd_gauge *u;
    action.kind = QUARKD_HISQ;
    options.link_reals = milc_link_reals.precise;
    TRY(links_get(links, &u));
    const host_spinors image = {links->precision, STAGGERED_SPINORS, parity};
    const host_spinors given = {links->precision, STAGGERED_SPINORS, QUARKD_EVEN_SITES + QUARKD_ODD_SITES - parity};
    TRY(spinor_get(&image, 0, &to));
    TRY(spinor_send(&given, 1, in, &from));
    TRY(ON_FIRST(quarkd_apply(u, &action, &options, from, to, NULL, &job.error)));
    return spinor_fetch(&image, 0, out);
}

void qudaDslash(int precision, int solver_precision, QudaInvertArgs_t args, const void *fat, const void *lng, void *in,
                void *out, int *iterations)
{
    const host_links links = fat_and_long(precision, fat, lng);
    SERVE(precision, hop(&links, in, out, parity_of(__func__, &args)));
    *iterations = 0;
}
