/* quarkctl apply, solve and propagator. */
#include "fields.h"

#include <stdlib.h>
#include <string.h>

enum { SOURCES = 12 };

typedef struct {
    quarkd_action action;
    quarkd_options options;
    quarkd_gauge *gauge;
    const int *dims;
} problem;

static quarkd_status set_up(command *c, problem *p)
{
    *p = (problem){.action = QUARKD_ACTION_INIT, .options = QUARKD_OPTIONS_INIT};
    const char *path = option_required(&c->options, "gauge");
    read_action(&c->options, &p->action);
    read_solver(&c->options, &p->options);
    TRY(command_connect(c));
    show_progress("reading the gauge field");
    TRY(quarkd_gauge_load(c->session, path, &p->gauge, c->error));
    p->dims = quarkd_gauge_dims(p->gauge);
    return QUARKD_OK;
}

/* For apply and solve. */
static quarkd_status set_up_arrays(command *c, problem *p, quarkd_spinor **in, quarkd_spinor **out)
{
    const char *path = option_required(&c->options, "in");
    check_writable(c, option_required(&c->options, "out"));
    TRY(set_up(c, p));
    TRY(spinor_from_file(c, p->dims, path, in));
    return quarkd_spinor_shared(c->session, p->dims, out, c->error);
}

static quarkd_status wait_for_solve(command *c, quarkd_job *job, int number, int count, quarkd_result *result)
{
    quarkd_status status;
    *result = (quarkd_result)QUARKD_RESULT_INIT;
    while ((status = quarkd_job_wait(job, 0.2, result, c->error)) == QUARKD_PENDING) {
        if (result->iterations)
            show_progress("solve %d of %d: iteration %d, residual %.1e", number, count, result->iterations,
                          result->residual);
        else
            show_progress("solve %d of %d: starting", number, count);
    }
    show_progress(NULL);
    return c->error->status = status;
}

static json_t *json_solve(const quarkd_result *r)
{
    return json_pack("{so,so,si,so,so,si,si,so}", "residual", json_number(r->residual), "heavy_quark_residual",
                     json_number(r->heavy_quark_residual), "iterations", r->iterations, "seconds",
                     json_number(r->seconds), "queue_seconds", json_number(r->queue_seconds), "reconstruct",
                     r->link_reals, "batch_width", r->batch_width, "stages", json_stages(r));
}

quarkd_status run_apply(command *c)
{
    problem p;
    quarkd_spinor *in, *out;
    quarkd_result result = QUARKD_RESULT_INIT;
    TRY(set_up_arrays(c, &p, &in, &out));
    TRY(quarkd_apply(p.gauge, &p.action, &p.options, in, out, &result, c->error));
    report(c, "seconds", json_number(result.seconds));
    report(c, "reconstruct", json_integer(result.link_reals));
    return spinor_to_file(c, p.dims, out, option_text(&c->options, "out"));
}

quarkd_status run_solve(command *c)
{
    problem p;
    quarkd_spinor *source, *solution, *guess = NULL;
    TRY(set_up_arrays(c, &p, &source, &solution));
    if (option_text(&c->options, "guess"))
        TRY(spinor_from_file(c, p.dims, option_text(&c->options, "guess"), &guess));
    p.options.guess = guess;

    quarkd_job *job;
    quarkd_result r;
    TRY(quarkd_solve_submit(p.gauge, &p.action, &p.options, source, solution, &job, c->error));
    const quarkd_status status = wait_for_solve(c, job, 1, 1, &r);
    if (!r.has_solution)
        return status;
    json_object_update_new(c->report, json_solve(&r));
    say(c, "residual %.3e after %d iterations in %.3g s\n", r.residual, r.iterations, r.seconds);
    say_stages(c, &r);
    /* The best solution is written after a miss too, and the exit status tells. */
    TRY(spinor_to_file(c, p.dims, solution, option_text(&c->options, "out")));
    return status;
}

/* The m of C(t) = cosh(m (T/2 - t)) that gives the ratio of C(t) to C(t + 1); NAN if there is none. */
static double effective_mass(const double *pion, int t, int length)
{
    const double here = fabs(length / 2.0 - t), next = fabs(length / 2.0 - t - 1);
    const double fall = log(pion[t] / pion[(t + 1) % length]) * (here > next ? 1 : -1);
    if (!(fall > 0) || !isfinite(fall))
        return NAN;
    const double far = fmax(here, next), near = fmin(here, next);
    double low = 0, high = fall + 1;
    for (int step = 0; step < 60; step++) {
        const double m = (low + high) / 2;
        *(m + log1p(exp(-2 * m * far)) - log1p(exp(-2 * m * near)) < fall ? &low : &high) = m;
    }
    return low;
}

static quarkd_status print_pion(command *c, quarkd_spinor *const *solutions, int source_time, int length)
{
    double *pion = calloc(2 * (size_t)length, sizeof *pion);
    if (!pion)
        return complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    double *masses = pion + length;
    const quarkd_status status = quarkd_pion(solutions, SOURCES, source_time, pion, c->error);
    if (!status) {
        say(c, "# %3s  %-22s  %s\n", "t", "pion", "effective mass");
        for (int t = 0; t < length; t++) {
            masses[t] = effective_mass(pion, t, length);
            say(c, isnan(masses[t]) ? "%5d  %.16e  -\n" : "%5d  %.16e  %.6f\n", t, pion[t], masses[t]);
        }
        report(c, "pion", json_numbers(pion, length));
        report(c, "effective_mass", json_numbers(masses, length));
    }
    free(pion);
    return status;
}

quarkd_status run_propagator(command *c)
{
    static const char *const correlators[] = {"pion", NULL};
    int site[4] = {0};
    const char *source = option_required(&c->options, "source");
    if (strncmp(source, "point:", 6) != 0 || parse_integers(source + 6, site) != 4)
        complain(c->error, QUARKD_INVALID, "--source is \"%s\"; it must be point:X,Y,Z,T", source);
    option_choice(&c->options, "correlator", correlators, 0);
    problem p;
    TRY(set_up(c, &p));

    quarkd_spinor *sources[SOURCES], *solutions[SOURCES];
    quarkd_job *jobs[SOURCES];
    for (int i = 0; i < SOURCES; i++) {
        TRY(quarkd_spinor_point(c->session, p.dims, site, i / 3, i % 3, &sources[i], c->error));
        TRY(quarkd_spinor_resident(c->session, p.dims, &solutions[i], c->error));
    }
    const double start = seconds_now();
    TRY(quarkd_solve_submit_all(p.gauge, &p.action, &p.options, SOURCES, sources, solutions, jobs, c->error));

    json_t *solves = json_array();
    report(c, "solves", solves);
    double residual = 0;
    json_int_t iterations = 0;
    for (int i = 0; i < SOURCES; i++) {
        quarkd_result r;
        const quarkd_status status = wait_for_solve(c, jobs[i], i + 1, SOURCES, &r);
        if (r.has_solution)
            json_array_append_new(solves, json_solve(&r));
        TRY(status);
        residual = fmax(residual, r.residual);
        iterations += r.iterations;
    }
    const double seconds = seconds_now() - start;
    say(c, "# %d solves, %lld iterations, %.3g s; the largest residual is %.2e\n", SOURCES, iterations, seconds,
        residual);
    report(c, "residual", json_number(residual));
    report(c, "iterations", json_integer(iterations));
    report(c, "seconds", json_number(seconds));
    return print_pion(c, solutions, site[3], p.dims[3]);
}
