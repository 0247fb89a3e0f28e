/* Apply, solve and benchmark. */
#include "fields.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    quarkd_action given;
    Qd__Action message;
} action_message;

static quarkd_status encode_action(const quarkd_action *given, action_message *m, quarkd_error *err)
{
    *m = (action_message){QUARKD_ACTION_INIT, QD__ACTION__INIT};
    quarkd_action *a = &m->given;
    TRY(take_struct(a, given, FIRST_ACTION_SIZE, "quarkd_action", err));
    if (!(a->anisotropy > 0))
        return fail(err, QUARKD_INVALID, "anisotropy is %g; it must be positive", a->anisotropy);
    if (a->kappa != 0 && (a->mass != 0 || !isfinite(a->kappa)))
        return fail(err, QUARKD_INVALID, "give a mass or a finite kappa, and not both");
    m->message.kind = a->kind;
    m->message.mass = a->kappa != 0 ? 1 / (2 * a->kappa) - 1 - 3 / a->anisotropy : a->mass;
    m->message.csw = a->csw;
    m->message.csw_t = isnan(a->csw_t) ? a->csw : a->csw_t;
    m->message.anisotropy = a->anisotropy;
    m->message.n_boundary = 4;
    m->message.boundary = a->boundary;
    return QUARKD_OK;
}

/* What apply and solve have in common. */
typedef struct {
    quarkd_options options;
    action_message action;
    Qd__System system;
    operand_message in, out;
} system_message;

static quarkd_status encode_system(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *given,
                                   const quarkd_spinor *in, const quarkd_spinor *out, system_message *m,
                                   quarkd_error *err)
{
    m->options = QUARKD_OPTIONS_INIT;
    TRY(take_struct(&m->options, given, FIRST_OPTIONS_SIZE, "quarkd_options", err));
    TRY(encode_action(action, &m->action, err));
    TRY(encode_spinor(in, u->child.session, u->dims, "input", &m->in, err));
    TRY(encode_spinor(out, u->child.session, u->dims, "output", &m->out, err));
    qd__system__init(&m->system);
    m->system.gauge = u->handle;
    m->system.action = &m->action.message;
    m->system.matrix = m->options.matrix;
    m->system.sites = m->options.sites;
    m->system.schur = m->options.schur;
    m->system.reduce_to = m->options.reduce_to;
    m->system.shift = m->options.shift;
    return QUARKD_OK;
}

quarkd_status quarkd_apply_submit(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_spinor *in, quarkd_spinor *out, quarkd_job **job, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && job, err);
    system_message common;
    TRY(encode_system(u, action, options, in, out, &common, err));
    Qd__Apply m = QD__APPLY__INIT;
    m.system = &common.system;
    m.in = &common.in.operand;
    m.out = &common.out.operand;
    m.precision = common.options.apply_precision;
    m.link_reals = (uint32_t)common.options.link_reals;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_APPLY;
    submit.apply = &m;
    return jobs_submit(u->child.session, (Qd__Job *[]){&submit}, 1, job, err);
}

typedef struct {
    Qd__Job job;
    Qd__Solve solve;
    system_message common;
    operand_message guess;
} solve_message;

static quarkd_status encode_solve(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_spinor *source, quarkd_spinor *solution, solve_message *all,
                                  quarkd_error *err)
{
    TRY(encode_system(u, action, options, source, solution, &all->common, err));
    const quarkd_options *o = &all->common.options;
    if (o->guess)
        TRY(encode_spinor(o->guess, u->child.session, u->dims, "guess", &all->guess, err));
    Qd__Solve *m = &all->solve;
    qd__solve__init(m);
    m->system = &all->common.system;
    m->source = &all->common.in.operand;
    m->guess = o->guess ? &all->guess.operand : NULL;
    m->solution = &all->common.out.operand;
    m->tolerance = o->tolerance;
    m->heavy_quark_tolerance = o->heavy_quark_tolerance;
    m->max_iterations = (uint32_t)o->max_iterations;
    m->solver = o->solver;
    m->sloppy = o->sloppy;
    m->link_reals = (uint32_t)o->link_reals;
    m->reliable_delta = o->reliable_delta;
    m->no_fallback = o->no_fallback;
    m->tune = o->tune;
    qd__job__init(&all->job);
    all->job.kind_case = QD__JOB__KIND_SOLVE;
    all->job.solve = m;
    return QUARKD_OK;
}

quarkd_status quarkd_solve_submit_all(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                      int count, quarkd_spinor *const *sources, quarkd_spinor *const *solutions,
                                      quarkd_job **jobs, quarkd_error *err)
{
    enum { MAX_AT_ONCE = 1024 };
    MUST_NOT_BE_NULL(u && action && sources && solutions && jobs, err);
    if (count < 1 || count > MAX_AT_ONCE)
        return fail(err, QUARKD_INVALID, "one call submits 1 to %d solves, not %d", MAX_AT_ONCE, count);
    Qd__Job *list[MAX_AT_ONCE];
    solve_message *messages = malloc((size_t)count * sizeof *messages);
    quarkd_status status = messages ? QUARKD_OK : fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    for (int i = 0; i < count && !status; i++) {
        status = encode_solve(u, action, options, sources[i], solutions[i], &messages[i], err);
        list[i] = &messages[i].job;
    }
    if (!status)
        status = jobs_submit(u->child.session, list, count, jobs, err);
    free(messages);
    return status;
}

quarkd_status quarkd_solve_submit(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                  const quarkd_spinor *source, quarkd_spinor *solution, quarkd_job **job,
                                  quarkd_error *err)
{
    return quarkd_solve_submit_all(u, action, options, 1, (quarkd_spinor *const *)&source, &solution, job, err);
}

typedef quarkd_status submitter(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                const quarkd_spinor *, quarkd_spinor *, quarkd_job **, quarkd_error *);

static quarkd_status submit_and_wait(submitter *submit, const quarkd_gauge *u, const quarkd_action *action,
                                     const quarkd_options *options, const quarkd_spinor *in, quarkd_spinor *out,
                                     quarkd_result *result, quarkd_error *err)
{
    /* A refused request must not leave the last one's result standing. */
    TRY(take_struct(&(quarkd_result)QUARKD_RESULT_INIT, result, FIRST_RESULT_SIZE, "quarkd_result", err));
    if (result)
        memcpy(result, &(quarkd_result){.size = result->size}, result->size);
    quarkd_job *job;
    TRY(submit(u, action, options, in, out, &job, err));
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
    TRY(take_struct(&b, given, FIRST_BENCHMARK_SIZE, "quarkd_benchmark", err));
    TRY(encode_action(action, &encoded, err));
    Qd__Benchmark m = QD__BENCHMARK__INIT;
    m.gauge = u->handle;
    m.action = &encoded.message;
    m.kind = b.kind;
    m.precision = b.precision;
    m.link_reals = (uint32_t)b.link_reals;
    m.width = (uint32_t)b.width;
    Qd__Job submit = QD__JOB__INIT;
    submit.kind_case = QD__JOB__KIND_BENCHMARK;
    submit.benchmark = &m;
    arrival *done;
    TRY(job_run(u->child.session, &submit, &done, err));
    const Qd__BenchmarkResult *r = done->result->benchmark;
    if (r) {
        b.seconds = r->seconds;
        b.flops = r->flops;
        b.bytes = r->bytes;
        b.copy_bytes_per_second = r->copy_bytes_per_second;
        b.link_reals = (int)r->link_reals;
        memcpy(given, &b, b.size);
    }
    arrival_free(done);
    return QUARKD_OK;
}
