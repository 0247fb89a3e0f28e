/* The staggered and clover solves, and the staggered hop. */
#include "job.h"

#include <string.h>

enum { MAX_SOURCES = POOLED_SPINORS / 3 };

/* Up to MAX_SOURCES systems, or one with up to MAX_SHIFTS shifts. Solutions take the first of the pooled spinors. */
typedef struct {
    const char *call;
    host_links links;
    bool signalled;
    quarkd_action action;
    quarkd_options options;
    int count;
    void **b, **x;
    const double *shifts;
    bool guessed;
    quarkd_spinor *sources[MAX_SOURCES], *guesses[MAX_SOURCES], *solutions[MAX_SHIFTS];
    quarkd_job *jobs[MAX_SOURCES];
    quarkd_result results[MAX_SHIFTS];
} request;

static int count_jobs(const request *r)
{
    return r->shifts ? 1 : r->count;
}

static quarkd_status send_spinors(request *r)
{
    const int spins = quarkd_action_spins(&r->action), precision = r->links.precision;
    const quarkd_sites sites = r->options.sites;
    for (int i = 0; i < r->count; i++)
        TRY(spinor_get(spins, i, &r->solutions[i]));
    for (int i = 0; i < count_jobs(r); i++) {
        TRY(spinor_send(spins, r->count + i, precision, r->b[i], sites, &r->sources[i]));
        r->guesses[i] = NULL;
        if (r->guessed && is_guess(precision, r->x[i], sites))
            TRY(spinor_send(spins, 2 * r->count + i, precision, r->x[i], sites, &r->guesses[i]));
    }
    return QUARKD_OK;
}

static quarkd_status submit(request *r, const quarkd_gauge *u)
{
    quarkd_options o = r->options;
    if (r->shifts)
        return quarkd_solve_shifts_submit(u, &r->action, &o, r->count, r->shifts, r->sources[0], r->solutions, r->jobs,
                                          &milc.error);
    for (int i = 0; i < r->count; i++) {
        o.guess = r->guesses[i];
        TRY(quarkd_solve_submit(u, &r->action, &o, r->sources[i], r->solutions[i], &r->jobs[i], &milc.error));
    }
    return QUARKD_OK;
}

static void drop_jobs(request *r)
{
    for (int i = 0; i < count_jobs(r); i++)
        quarkd_job_destroy(r->jobs[i]);
    memset(r->jobs, 0, sizeof r->jobs);
}

static bool is_miss(quarkd_status status)
{
    return status == QUARKD_ITERATION_LIMIT || status == QUARKD_STALLED || status == QUARKD_BREAKDOWN;
}

static quarkd_status collect(request *r)
{
    const quarkd_status shared = r->shifts ? quarkd_job_wait(r->jobs[0], QUARKD_FOREVER, NULL, &milc.error) : QUARKD_OK;
    if (shared && !is_miss(shared))
        return shared;
    for (int i = 0; i < r->count; i++) {
        quarkd_result *result = &r->results[i];
        *result = (quarkd_result)QUARKD_RESULT_INIT;
        const quarkd_status status = r->shifts ? quarkd_job_part(r->jobs[0], i, result, &milc.error)
                                               : quarkd_job_wait(r->jobs[i], QUARKD_FOREVER, result, &milc.error);
        if (status && !(is_miss(status) && result->has_solution))
            return status;
        if (status)
            tell("WARNING: %s, solution %d of %d: %s", r->call, i + 1, r->count, milc.error.message);
        else if (milc.verbose)
            tell("%s, solution %d of %d: %d iterations, residual %.3g, %.3g s, links of %d and %d reals", r->call,
                 i + 1, r->count, result->iterations, result->residual, result->seconds, result->link_reals,
                 result->stages[0].link_reals);
    }
    return QUARKD_OK;
}

/* Links that seem unchanged are compared in full while the daemon works. */
static quarkd_status start(request *r)
{
    quarkd_gauge *u;
    if (!r->signalled && links_guess(&r->links, &u)) {
        TRY(ON_FIRST(submit(r, u)));
        if (links_confirm(&r->links))
            return QUARKD_OK;
        drop_jobs(r);
    }
    TRY(links_get(&r->links, &u));
    return ON_FIRST(submit(r, u));
}

static quarkd_status solve(request *r)
{
    TRY(send_spinors(r));
    quarkd_status status = start(r);
    if (!status)
        status = ON_FIRST(collect(r));
    drop_jobs(r);
    TRY(status);
    ranks_broadcast(r->results, sizeof r->results);
    for (int i = 0; i < r->count; i++)
        TRY(spinor_fetch(quarkd_action_spins(&r->action), i, r->links.precision, r->x[i], r->options.sites));
    return QUARKD_OK;
}

static request new_request(const char *call, host_links links, double target, double fermilab_target)
{
    request r = {call, links, .action = QUARKD_ACTION_INIT, QUARKD_OPTIONS_INIT};
    r.options.tolerance = target;
    r.options.heavy_quark_tolerance = fermilab_target;
    r.options.slice_rule = QUARKD_SLICE_RULE_OFF; /* MILC's input states the stopping rules in full */
    return r;
}

static int iteration_limit(const QudaInvertArgs_t *args)
{
    return args->max_iter < 1 ? 1 : args->max_iter > 1000000000 ? 1000000000 : args->max_iter;
}

static quarkd_sites parity_of(const char *call, const QudaInvertArgs_t *args)
{
    if (args->evenodd != QUDA_EVEN_PARITY && args->evenodd != QUDA_ODD_PARITY) {
        describe_error(&milc.error, QUARKD_INVALID, "the parity is %d; it must be even or odd", (int)args->evenodd);
        die(call);
    }
    return args->evenodd == QUDA_EVEN_PARITY ? QUARKD_EVEN_SITES : QUARKD_ODD_SITES;
}

static void make_staggered(request *r, const QudaInvertArgs_t *args, int iterations)
{
    r->signalled = iterations == -1;
    r->action.kind = QUARKD_HISQ;
    r->options.matrix = QUARKD_NORMAL;
    r->options.sites = parity_of(r->call, args);
    r->options.max_iterations = iteration_limit(args);
    r->options.link_reals = milc.sloppy_link_reals;
    r->options.precise_link_reals = milc.precise_link_reals;
}

void qudaInvertMsrc(int precision, int solver_precision, double mass, QudaInvertArgs_t args, double target,
                    double fermilab_target, const void *fat, const void *lng, void **b, void **x, double *residual,
                    double *fermilab_residual, int *iterations, int count)
{
    request r = new_request("qudaInvert", fat_and_long(precision, fat, lng), target, fermilab_target);
    make_staggered(&r, &args, *iterations);
    r.action.mass = mass;
    r.guessed = true;
    *residual = *fermilab_residual = *iterations = 0;
    for (int done = 0; done < count; done += r.count) {
        r.count = count - done < MAX_SOURCES ? count - done : MAX_SOURCES;
        r.b = b + done;
        r.x = x + done;
        SERVE_AS(r.call, precision, solve(&r));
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

void qudaMultishiftInvert(int precision, int solver_precision, int count, double *offsets, QudaInvertArgs_t args,
                          const double *targets, const double *fermilab_targets, const void *fat, const void *lng,
                          void *b, void **x, double *residuals, double *fermilab_residuals, int *iterations)
{
    request r = new_request(__func__, fat_and_long(precision, fat, lng), count > 0 ? targets[0] : 0, 0);
    make_staggered(&r, &args, *iterations);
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
        SERVE(precision, solve(&r));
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
    request r = new_request(__func__, plain_links(precision, links, false), target, fermilab_target);
    r.action.kind = kappa_csw != 0 ? QUARKD_CLOVER : QUARKD_WILSON;
    r.action.mass = 1 / (2 * kappa) - 4;
    r.action.csw = kappa_csw / kappa;
    r.action.kappa_normalised = true;
    r.action.boundary[3] = 1;
    r.options.max_iterations = iteration_limit(&args);
    r.count = 1;
    r.b = &b;
    r.x = &x;
    SERVE(precision, solve(&r));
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
    options.link_reals = milc.precise_link_reals;
    TRY(links_get(links, &u));
    TRY(spinor_get(1, 0, &to));
    TRY(spinor_send(1, 1, links->precision, in, QUARKD_EVEN_SITES + QUARKD_ODD_SITES - parity, &from));
    TRY(ON_FIRST(quarkd_apply(u, &action, &options, from, to, NULL, &milc.error)));
    return spinor_fetch(1, 0, links->precision, out, parity);
}

void qudaDslash(int precision, int solver_precision, QudaInvertArgs_t args, const void *fat, const void *lng, void *in,
                void *out, int *iterations)
{
    const host_links links = fat_and_long(precision, fat, lng);
    SERVE(precision, hop(&links, in, out, parity_of(__func__, &args)));
    *iterations = 0;
}
