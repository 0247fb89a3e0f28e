/* quarkctl apply and solve. */
#include "fields.h"

typedef struct {
    quarkd_action action;
    quarkd_options options;
    quarkd_gauge *gauge;
    const int *dims;
    const quarkd_action *arrays; /* what gives the shape of the input and the output */
} problem;

/* A solve takes a four-dimensional source for a five-dimensional action too. */
static quarkd_status set_up(command *c, problem *p, bool solving, quarkd_spinor **in, quarkd_spinor **out)
{
    *p = (problem){.action = QUARKD_ACTION_INIT, .options = QUARKD_OPTIONS_INIT};
    const char *path = option_required(&c->options, "in");
    check_output(c, option_required(&c->options, "out"), ARRAY_OUTPUT);
    const char *gauge = option_required(&c->options, "gauge");
    read_actions(&c->options, &p->action, 1);
    read_solver(&c->options, &p->options);
    TRY(connect_and_load(c, gauge, &p->gauge));
    p->dims = quarkd_gauge_dims(p->gauge);
    p->arrays = &p->action;
    quarkd_status status = spinor_from_file(c, p->dims, p->arrays, path, in);
    if (status == QUARKD_BAD_FILE && solving && p->action.ls) {
        const quarkd_error cause = *c->error;
        quarkd_spinor_destroy(*in);
        status = spinor_from_file(c, p->dims, p->arrays = NULL, path, in);
        *c->error = status ? cause : (quarkd_error){QUARKD_OK};
    }
    TRY(status);
    return quarkd_spinor_shared_for(c->session, p->dims, p->arrays, out, c->error);
}

quarkd_status run_apply(command *c)
{
    problem p;
    quarkd_spinor *in, *out;
    quarkd_result result = QUARKD_RESULT_INIT;
    TRY(set_up(c, &p, false, &in, &out));
    TRY(quarkd_apply(p.gauge, &p.action, &p.options, in, out, &result, c->error));
    json_object_update_new(c->report, json_times(&result));
    report(c, "reconstruct", json_integer(result.link_reals));
    return spinor_to_file(c, p.dims, p.arrays, out, option_text(&c->options, "out"));
}

static void show_history(command *c, quarkd_job *job)
{
    const double *residuals = NULL;
    int count = 0;
    quarkd_job_history(job, &residuals, &count, NULL);
    report(c, "history", json_numbers(residuals, count));
    for (int i = 0; i < count; i++)
        say(c, "%d %.6e\n", i + 1, residuals[i]);
}

quarkd_status run_solve(command *c)
{
    problem p;
    quarkd_spinor *source, *solution, *guess = NULL;
    TRY(set_up(c, &p, true, &source, &solution));
    if (option_text(&c->options, "guess"))
        TRY(spinor_from_file(c, p.dims, &p.action, option_text(&c->options, "guess"), &guess));
    p.options.guess = guess;
    /* A --tol asks this command for a residual, and for nothing else. */
    if (option_text(&c->options, "tol"))
        p.options.slice_rule = QUARKD_SLICE_RULE_OFF;

    quarkd_job *job;
    quarkd_result r;
    TRY(quarkd_solve_submit(p.gauge, &p.action, &p.options, source, solution, &job, c->error));
    const quarkd_status status = wait_for_solve(c, job, 1, 1, &r);
    if (!r.has_solution)
        return status;
    json_object_update_new(c->report, json_solve(&r));
    say(c, "residual %.3e after %d iterations in %.3g s\n", r.residual, r.iterations, r.seconds);
    say_stages(c, &r);
    say(c, "  seconds: queue %.2g, transfer %.2g, set-up %.2g, solve %.2g, communication %.2g\n", r.queue_seconds,
        r.transfer_seconds, r.setup_seconds, r.solve_seconds, r.communication_seconds);
    if (p.options.history)
        show_history(c, job);
    /* The best solution is written after a miss too, and the exit status tells. */
    TRY(spinor_to_file(c, p.dims, p.arrays, solution, option_text(&c->options, "out")));
    return status;
}
