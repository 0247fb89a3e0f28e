/* Apply, solve and benchmark. */
#include "calls/fields.h"
#include "enum_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An apply or a solve. */
typedef struct {
    quarkd_options options;
    action_message action;
    Qd__System system;
    operand_message in, out, guess, midpoint;
    quarkd_session *link;
    Qd__Apply apply;
    Qd__Solve solve;
    Qd__Job job;
    bool open; /* its quarks have open boundaries */
} operator_job;

static quarkd_status encode_further(const quarkd_gauge *u, const quarkd_spinor *out, spinor_shape shape,
                                    const char *role, const operator_job *j, operand_message *m, quarkd_error *err)
{
    TRY(check_spinor(out, u->field.object.session, u->field.dims, shape, role, err));
    return encode_further_output(out, j->link, m, err);
}

static quarkd_status encode_operands(const quarkd_gauge *u, const quarkd_spinor *in, const quarkd_spinor *out,
                                     operator_job *j, quarkd_error *err)
{
    quarkd_session *s = u->field.object.session;
    const quarkd_spinor *guess = j->options.guess;
    TRY(check_gauge(u, err));
    j->solve.four_dimensional =
        j->solve.solution && is_five_dimensional(j->action.given.kind) && out && out->shape.slices == 1;
    const spinor_shape shape = j->solve.four_dimensional ? (spinor_shape){4, 1} : j->action.shape;
    TRY(check_spinor(in, s, u->field.dims, shape, "input", err));
    TRY(check_spinor(out, s, u->field.dims, shape, "output", err));
    if (guess)
        TRY(check_spinor(guess, s, u->field.dims, j->action.shape, "guess", err));
    j->open = quarkd_action_is_open(&j->action.given, u);
    if (j->open && j->job.kind_case == QD__JOB__KIND_SOLVE &&
        (in->label.only_time == 1 || in->label.only_time == u->field.dims[3]))
        return fail(
            err, QUARKD_INVALID,
            "the source lies on the open boundary at t = %d, where there are no quarks; put it between 1 and %d",
            in->label.only_time - 1, u->field.dims[3] - 2);
    if (!j->solve.slice_rule && in->label.is_source)
        j->solve.slice_rule = QUARKD_SLICE_RULE_ON;
    j->link = link_of_spinors(out, in, guess);
    const bool needs_space = j->options.deflation == QUARKD_DEFLATION_CACHED || j->options.solver == QUARKD_EIGCG;
    if (!j->link && (u->in_blocks || !s->is_split || needs_space || j->job.kind_case == QD__JOB__KIND_APPLY))
        j->link = u->field.link;
    if (!j->link)
        TRY(idlest_link(s, &j->link, err));
    TRY(gauge_handle_on(u, j->link, &j->system.gauge, err));
    TRY(encode_spinor(in, j->link, false, &j->in, err));
    if (guess)
        TRY(encode_spinor(guess, j->link, false, &j->guess, err));
    if (j->solve.midpoint)
        TRY(encode_further(u, j->options.midpoint, shape, "midpoint", j, &j->midpoint, err));
    return encode_spinor(out, j->link, true, &j->out, err);
}

static void label_output(const operator_job *j, const quarkd_spinor *in, quarkd_spinor *out)
{
    const bool solves = j->job.kind_case == QD__JOB__KIND_SOLVE;
    if (out)
        out->label = solves && j->options.matrix == QUARKD_M ? label_of_solution(&in->label, &j->action.given, j->open)
                                                             : BLANK_LABEL;
}

static void encode_apply(operator_job *j)
{
    Qd__Apply *m = &j->apply;
    qd__apply__init(m);
    m->system = &j->system;
    m->in = &j->in.operand;
    m->out = &j->out.operand;
    m->precision = j->options.apply_precision;
    m->link_reals = (uint32_t)j->options.link_reals;
    j->options.guess = NULL;
    j->job = JOB(apply, APPLY, m);
    COPY_MEMBERS(quarkd_options, &j->options, Qd__Job, &j->job);
}

static void encode_solve(operator_job *j)
{
    const quarkd_options *o = &j->options;
    Qd__Solve *m = &j->solve;
    qd__solve__init(m);
    m->system = &j->system;
    m->source = &j->in.operand;
    m->guess = o->guess ? &j->guess.operand : NULL;
    m->solution = &j->out.operand;
    COPY_MEMBERS(quarkd_options, o, Qd__Solve, m);
    if ((m->truncated = o->fixed_iterations))
        m->max_iterations = (uint32_t)o->fixed_iterations;
    m->midpoint = o->midpoint ? &j->midpoint.operand : NULL;
    j->job = JOB(solve, SOLVE, m);
    COPY_MEMBERS(quarkd_options, &j->options, Qd__Job, &j->job);
}

static quarkd_status begin_job(const quarkd_action *action, const quarkd_options *given, operator_job *j,
                               quarkd_error *err)
{
    static const char *const modes[] = NAMES_OF(quarkd_deflation);
    TRY(encode_system(action, given, &j->options, &j->action, &j->system, err));
    const char *mode = j->options.deflation ? NULL : getenv("QUARKD_DEFLATION");
    while (mode && *mode && strcasecmp(mode, modes[j->options.deflation]) != 0)
        if (++j->options.deflation > QUARKD_DEFLATION_AUTO)
            return fail(err, QUARKD_INVALID, "QUARKD_DEFLATION is \"%.40s\"; it must be off, cached or auto", mode);
    return QUARKD_OK;
}

quarkd_status quarkd_solve_check(quarkd_session *s, const quarkd_action *action, const quarkd_options *options,
                                 quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && action, err);
    operator_job j = {.link = NULL};
    TRY(begin_job(action, options, &j, err));
    encode_solve(&j);
    j.solve.source = j.solve.guess = j.solve.solution = j.solve.midpoint = NULL;
    j.job.kind_case = QD__JOB__KIND_CHECK_SOLVE;
    return job_run(s, &j.job, NULL, err);
}

/* Sends one Submit on each link. If one is refused, the jobs that the other links took are cancelled. */
static quarkd_status submit_by_link(operator_job *all, int count, quarkd_job **jobs, quarkd_error *err)
{
    Qd__Job *list[MAX_AT_ONCE];
    quarkd_job *taken[MAX_AT_ONCE];
    quarkd_status status = QUARKD_OK;
    for (int first = 0; first < count && !status; first++) {
        int n = 0;
        for (int i = first; i < count && !jobs[first]; i++)
            if (all[i].link == all[first].link)
                list[n++] = &all[i].job;
        if (n && !(status = jobs_submit(all[first].link, list, n, taken, err)))
            for (int i = count - 1; n; i--)
                if (all[i].link == all[first].link)
                    jobs[i] = taken[--n];
    }
    for (int i = 0; i < count && status; i++) {
        quarkd_job_destroy(jobs[i]);
        jobs[i] = NULL;
    }
    return status;
}

static quarkd_status submit_all(void (*encode)(operator_job *), const quarkd_gauge *u, const quarkd_action *action,
                                const quarkd_options *options, int count, quarkd_spinor *const *in,
                                quarkd_spinor *const *out, quarkd_job **jobs, quarkd_error *err)
{
    TRY(check_process(u->field.object.session, err));
    operator_job *all = calloc((size_t)count, sizeof *all);
    if (!all)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    memset(jobs, 0, (size_t)count * sizeof(quarkd_job *));
    quarkd_status status = QUARKD_OK;
    int routed = 0;
    routing_lock(u->field.object.session);
    while (routed < count && !(status = begin_job(action, options, &all[routed], err))) {
        encode(&all[routed]);
        if ((status = encode_operands(u, in[routed], out[routed], &all[routed], err)))
            break;
        all[routed++].link->load++; /* so that the next goes elsewhere */
    }
    for (int i = 0; i < routed; i++)
        all[i].link->load--;
    if (!status)
        status = submit_by_link(all, count, jobs, err);
    routing_unlock(u->field.object.session);
    for (int i = 0; i < count; i++) {
        if (!status) {
            label_output(&all[i], in[i], out[i]);
            label_output(&all[i], in[i], all[i].solve.midpoint ? all[i].options.midpoint : NULL);
        }
        quarkd_spinor_destroy(all[i].in.copy);
        quarkd_spinor_destroy(all[i].guess.copy);
    }
    free(all);
    return status;
}

quarkd_status quarkd_apply_submit(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_spinor *in, quarkd_spinor *out, quarkd_job **job, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && job, err);
    return submit_all(encode_apply, u, action, options, 1, (quarkd_spinor *const *)&in, &out, job, err);
}

quarkd_status quarkd_solve_submit_all(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                      int count, quarkd_spinor *const *sources, quarkd_spinor *const *solutions,
                                      quarkd_job **jobs, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && sources && solutions && jobs, err);
    if (count < 1 || count > MAX_AT_ONCE)
        return fail(err, QUARKD_INVALID, "one call submits 1 to %d solves, not %d", MAX_AT_ONCE, count);
    if (count > 1 && options && options->midpoint)
        return fail(err, QUARKD_INVALID, "each solve needs its own midpoint; submit them one by one");
    return submit_all(encode_solve, u, action, options, count, sources, solutions, jobs, err);
}

quarkd_status quarkd_solve_submit(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_spinor *source, quarkd_spinor *solution, quarkd_job **job,
                                  quarkd_error *err)
{
    return quarkd_solve_submit_all(u, action, options, 1, (quarkd_spinor *const *)&source, &solution, job, err);
}

static quarkd_status submit_multi_shift(const quarkd_gauge *u, const quarkd_action *action,
                                        const quarkd_options *options, int count, const double *values, bool of_masses,
                                        const quarkd_spinor *source, quarkd_spinor *const *solutions, quarkd_job **job,
                                        quarkd_error *err)
{
    if (count < 1 || count > MAX_SHIFTS)
        return fail(err, QUARKD_INVALID, "a multi-shift solve has 1 to %d shifts or masses, not %d", MAX_SHIFTS, count);
    operator_job j = {.link = NULL};
    operand_message operands[MAX_SHIFTS];
    Qd__Operand *list[MAX_SHIFTS];
    TRY(check_process(u->field.object.session, err));
    TRY(begin_job(action, options, &j, err));
    encode_solve(&j);
    j.solve.solution = NULL;
    j.solve.solutions = list;
    j.solve.n_solutions = *(of_masses ? &j.solve.n_masses : &j.solve.n_shifts) = (size_t)count;
    j.solve.masses = j.solve.shifts = (double *)values;
    j.solve.tolerances = (double *)j.options.shift_tolerances;
    j.solve.n_tolerances = j.solve.tolerances ? (size_t)count : 0;
    for (int i = 0; i < count; i++)
        list[i] = &operands[i].operand;

    routing_lock(u->field.object.session);
    quarkd_status status = encode_operands(u, source, solutions[0], &j, err);
    for (int i = 0; i < count && !status; i++)
        status = encode_further(u, solutions[i], j.action.shape, "solution", &j, &operands[i], err);
    if (!status)
        status = jobs_submit(j.link, (Qd__Job *[]){&j.job}, 1, job, err);
    routing_unlock(u->field.object.session);
    for (int i = 0; i < count && !status; i++)
        label_output(&j, source, solutions[i]);
    quarkd_spinor_destroy(j.in.copy);
    quarkd_spinor_destroy(j.guess.copy);
    return status;
}

quarkd_status quarkd_solve_shifts_submit(const quarkd_gauge *u, const quarkd_action *action,
                                         const quarkd_options *options, int count, const double *shifts,
                                         const quarkd_spinor *source, quarkd_spinor *const *solutions, quarkd_job **job,
                                         quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && shifts && solutions && job, err);
    return submit_multi_shift(u, action, options, count, shifts, false, source, solutions, job, err);
}

quarkd_status quarkd_solve_masses_submit(const quarkd_gauge *u, const quarkd_action *action,
                                         const quarkd_options *options, int count, const double *masses,
                                         const quarkd_spinor *source, quarkd_spinor *const *solutions, quarkd_job **job,
                                         quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && masses && solutions && job, err);
    return submit_multi_shift(u, action, options, count, masses, true, source, solutions, job, err);
}

typedef quarkd_status submitter(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                const quarkd_spinor *, quarkd_spinor *, quarkd_job **, quarkd_error *);

static quarkd_status submit_and_wait(submitter *submit, const quarkd_gauge *u, const quarkd_action *action,
                                     const quarkd_options *options, const quarkd_spinor *in, quarkd_spinor *out,
                                     quarkd_result *result, quarkd_error *err)
{
    /* A refused request must not leave the last one's result standing. */
    TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, result, AS_RELEASED(quarkd_result, communication_seconds),
                    err));
    if (result)
        memcpy(result, &(quarkd_result){.size = result->size}, result->size);
    quarkd_job *job;
    TRY(submit(u, action, options, in, out, &job, err));
    job_mark_awaited(job);
    const quarkd_status status = quarkd_job_wait(job, QUARKD_FOREVER, result, err);
    quarkd_job_destroy(job);
    return status;
}

quarkd_status quarkd_apply(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                           const quarkd_spinor *in, quarkd_spinor *out, quarkd_result *result, quarkd_error *err)
{
    return submit_and_wait(quarkd_apply_submit, u, action, options, in, out, result, err);
}

quarkd_status quarkd_solve(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                           const quarkd_spinor *source, quarkd_spinor *solution, quarkd_result *result,
                           quarkd_error *err)
{
    return submit_and_wait(quarkd_solve_submit, u, action, options, source, solution, result, err);
}

quarkd_status quarkd_benchmark_run(const quarkd_gauge *u, const quarkd_action *action, quarkd_benchmark *given,
                                   quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && given, err);
    quarkd_benchmark b = QUARKD_BENCHMARK_INIT;
    action_message encoded;
    TRY(check_gauge(u, err));
    TRY(take_struct(&b, given, AS_RELEASED(quarkd_benchmark, halo), err));
    TRY(encode_action(action, &encoded, err));
    Qd__Benchmark m = QD__BENCHMARK__INIT;
    m.gauge = u->field.handle;
    m.action = &encoded.message;
    COPY_MEMBERS(quarkd_benchmark, &b, Qd__Benchmark, &m);
    job_reply *done;
    TRY(job_run(u->field.link, &JOB(benchmark, BENCHMARK, &m), &done, err));
    const Qd__BenchmarkResult *r = done->result->benchmark;
    if (r) {
        COPY_MEMBERS(Qd__BenchmarkResult, r, quarkd_benchmark, &b);
        snprintf(b.halo, sizeof b.halo, "%s", r->halo);
        memcpy(given, &b, b.size);
    }
    job_reply_free(done);
    return QUARKD_OK;
}
