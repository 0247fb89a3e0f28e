/* The jobs that name an action: apply, solve, benchmark and those on spaces. */
#include "rules.h"
#include "server/decoder.h"

#include <string.h>

static const double default_tolerance = 1e-10; /* in every client */

enum { DEFAULT_MAX_ITERATIONS = 100000, DEFAULT_SPACE = 256, DEFAULT_GROWN_SPACE = 384 };

quarkd_status decode_action(decoder *d, const Qd__Action *m, action_parameters *p)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the action is missing");
    if ((m->n_paths && m->n_paths != PATH_CLASSES) || (m->n_first_paths && m->n_first_paths != PATH_NAIK))
        return fail(d->err, QUARKD_INVALID, "there are six path coefficients, and five in a first level");
    *p = (action_parameters){.kind = as_int(m->kind),
                             .mass = m->mass,
                             .csw = m->csw,
                             .csw_t = m->csw_t != 0 || m->zero_couplings & QUARKD_CSW_T ? m->csw_t : m->csw,
                             .anisotropy = m->anisotropy == 0 ? 1 : m->anisotropy,
                             .u0 = m->u0 == 0 ? 1 : m->u0,
                             .naik_epsilon = m->naik_epsilon,
                             .mu = m->mu,
                             .epsilon = m->epsilon,
                             .m5 = m->m5,
                             .b5 = m->b5 == 0 ? 1 : m->b5,
                             .c5 = m->c5,
                             .ls = as_int(m->ls),
                             .doublet = m->doublet,
                             .flips = 1 << 3};
    for (size_t i = 0; i < PATH_CLASSES; i++) {
        p->paths[i] = i < m->n_paths ? m->paths[i] : 0;
        p->first_paths[i] = i < m->n_first_paths ? m->first_paths[i] : 0;
    }
    p->given = (p->csw != 0 || p->csw_t != 0) * GIVEN_CSW | (p->anisotropy != 1) * GIVEN_ANISOTROPY |
               (p->u0 != 1) * GIVEN_U0 | (p->naik_epsilon != 0) * GIVEN_NAIK_EPSILON | (m->n_paths > 0) * GIVEN_PATHS |
               (m->n_first_paths > 0) * GIVEN_FIRST_PATHS | (p->mu != 0) * GIVEN_MU |
               (p->doublet || p->epsilon != 0) * GIVEN_DOUBLET | (p->ls != 0) * GIVEN_LS | (p->m5 != 0) * GIVEN_M5 |
               (p->b5 != 1) * GIVEN_B5 | (p->c5 != 0) * GIVEN_C5 | m->kappa_normalised * GIVEN_NORMALISATION;
    TRY(check_couplings(m, d->err));
    TRY(action_check(p, d->err));
    d->shape = vector_shape(p);
    if (count_sites(d->job->dims) * (size_t)d->shape.slices > (size_t)d->session->comms->size * MAX_LOCAL_SITES)
        return fail(d->err, QUARKD_INVALID,
                    "%d slices of this lattice are more than the 10^8 sites that each daemon takes", d->shape.slices);
    if (!m->n_boundary)
        return QUARKD_OK;
    p->flips = 0;
    for (size_t mu = 0; mu < 4; mu++) {
        if (m->n_boundary != 4 || (m->boundary[mu] != 1 && m->boundary[mu] != -1))
            return fail(d->err, QUARKD_INVALID, "the boundary is four signs, each 1 or -1");
        p->flips |= (m->boundary[mu] < 0) << mu;
    }
    return QUARKD_OK;
}

static quarkd_status decode_system(decoder *d, const Qd__System *m, linear_system *s)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the system is missing");
    if (d->job->type != &check_job)
        TRY(decode_gauge(d, m->gauge));
    *s = (linear_system){.matrix = as_int(m->matrix),
                         .sites = as_int(m->sites),
                         .schur = as_int(m->schur),
                         .reduce_to = as_int(m->reduce_to),
                         .shift = m->shift};
    TRY(decode_action(d, m->action, &s->action));
    return system_check(s, d->err);
}

static quarkd_status decode_storage(decoder *d, uint32_t precision, uint32_t reals, quarkd_precision *p,
                                    int *link_reals)
{
    if (precision > QUARKD_HALF)
        return fail(d->err, QUARKD_INVALID, "this daemon has no precision number %u", precision);
    if (reals && (reals | 1) != 9 && (reals | 1) != 13 && reals != 18)
        return fail(d->err, QUARKD_INVALID,
                    "links are stored as 18, 12 or 8 reals, and long links as 18, 13 or 9, not %u", reals);
    *p = precision;
    *link_reals = (int)reals;
    return QUARKD_OK;
}

quarkd_status decode_apply(decoder *d, const Qd__Apply *m)
{
    apply_request *r = &d->job->request.apply;
    TRY(decode_system(d, m->system, &r->system));
    TRY(decode_storage(d, m->precision, m->link_reals, &r->precision, &r->link_reals));
    TRY(decode_spinor(d, m->in, "input", false, &r->in));
    TRY(decode_spinor(d, m->out, "output", true, &r->out));
    return check_apart(d, &r->out, &r->in, "input");
}

static quarkd_status decode_solve_options(decoder *d, const Qd__Solve *m, solve_request *r)
{
    *r = (solve_request){
        .tolerance = m->tolerance,
        .heavy_quark_tolerance = m->heavy_quark_tolerance,
        .max_iterations = m->max_iterations ? as_int(m->max_iterations) : DEFAULT_MAX_ITERATIONS,
        .truncated = m->truncated,
        .solver = as_int(m->solver),
        .delta = m->reliable_delta,
        .fallback = !m->no_fallback,
        .history = m->history,
        .length = as_int(m->cycle_length),
        .mr_steps = m->mr_steps,
        .deflation = as_int(m->deflation),
        .space_limit = m->deflation_vectors        ? as_int(m->deflation_vectors)
                       : m->solver == QUARKD_EIGCG ? DEFAULT_GROWN_SPACE
                                                   : DEFAULT_SPACE,
        .owner = d->session->user->uid,
        .urgent = d->job->expires_at != 0,
        .on_walls = m->four_dimensional,
    };
    d->job->tune_first = m->tune;
    if (m->slice_rule > QUARKD_SLICE_RULE_OFF)
        return fail(d->err, QUARKD_INVALID, "the slice rule is on or off, not number %u", m->slice_rule);
    TRY(decode_system(d, m->system, &r->system));
    TRY(decode_storage(d, 0, m->precise_link_reals, &r->sloppy, &r->precise_link_reals));
    return decode_storage(d, m->sloppy, m->link_reals, &r->sloppy, &r->link_reals);
}

quarkd_status decode_check(decoder *d, const Qd__Solve *m)
{
    TRY(decode_solve_options(d, m, &d->job->request.solve));
    return solve_check(&d->job->request.solve, d->err);
}

/* All but the solutions. */
static quarkd_status decode_solve_inputs(decoder *d, const Qd__Solve *m, solve_request *r)
{
    TRY(decode_solve_options(d, m, r));
    if (m->guess)
        TRY(decode_spinor(d, m->guess, "guess", false, &r->guess));
    d->shape.slices = r->on_walls ? 1 : d->shape.slices;
    TRY(decode_spinor(d, m->source, "source", false, &r->source));
    /* A caller's own array may be a propagator's source too, so only a loosened tolerance spares it the rule. */
    const bool of_propagator = m->source->point || session_object(d->session, m->source->handle)->holds_source;
    r->slice_rule =
        m->slice_rule ? m->slice_rule == QUARKD_SLICE_RULE_ON : of_propagator || r->tolerance <= default_tolerance;
    return QUARKD_OK;
}

static quarkd_status decode_multi_shift(decoder *d, const Qd__Solve *m)
{
    multi_shift_request *r = &d->job->request.shifts;
    const size_t count = m->n_shifts + m->n_masses;
    if (count > MAX_SHIFTS || m->n_solutions != count || (m->n_shifts && m->n_masses) || m->solution || m->midpoint)
        return fail(d->err, QUARKD_INVALID, "a multi-shift solve has 1 to %d shifts or masses, and a solution for each",
                    MAX_SHIFTS);
    d->job->type = &multi_shift_job;
    r->of_masses = m->n_masses;
    r->count = (int)count;
    memcpy(r->values, r->of_masses ? m->masses : m->shifts, count * sizeof(double));
    TRY(decode_solve_inputs(d, m, &r->common));
    for (size_t i = 0; i < count; i++) {
        r->tolerances[i] = m->n_tolerances ? m->tolerances[i] : m->tolerance;
        TRY(decode_spinor(d, m->solutions[i], "solution", true, &r->solutions[i]));
        TRY(check_apart(d, &r->solutions[i], &r->common.source, "source"));
        for (size_t other = 0; other < i; other++)
            TRY(check_apart(d, &r->solutions[i], &r->solutions[other], "solution of another shift"));
    }
    return multi_shift_check(r, d->err);
}

quarkd_status decode_solve(decoder *d, const Qd__Solve *m)
{
    if (m->n_tolerances && m->n_tolerances != m->n_solutions)
        return fail(d->err, QUARKD_INVALID, "further tolerances are for a multi-shift solve, with one for each shift");
    if (m->n_shifts || m->n_masses || m->n_solutions)
        return decode_multi_shift(d, m);
    solve_request *r = &d->job->request.solve;
    TRY(decode_solve_inputs(d, m, r));
    TRY(decode_spinor(d, m->solution, "solution", true, &r->solution));
    TRY(check_apart(d, &r->solution, &r->source, "source"));
    TRY(check_apart(d, &r->solution, &r->guess, "guess"));
    if (m->midpoint) {
        TRY(decode_spinor(d, m->midpoint, "midpoint", true, &r->midpoint));
        TRY(check_apart(d, &r->midpoint, &r->source, "source"));
        TRY(check_apart(d, &r->midpoint, &r->guess, "guess"));
        TRY(check_apart(d, &r->midpoint, &r->solution, "solution"));
    }
    return solve_check(r, d->err);
}

quarkd_status decode_space(decoder *d, const Qd__Space *m)
{
    space_request *r = &d->job->request.space;
    *r = (space_request){.task = as_int(m->task), m->id, .first = as_int(m->first), (int)m->n_vectors};
    const bool copies = r->task == QUARKD_SPACE_READ || r->task == QUARKD_SPACE_WRITE;
    quarkd_precision precision;
    TRY(decode_system(d, m->system, &r->system));
    TRY(decode_storage(d, m->precision, 0, &precision, &(int){0}));
    if (r->task > QUARKD_SPACE_ADOPT || (!m->id && r->task > QUARKD_SPACE_DESCRIBE))
        return fail(d->err, QUARKD_INVALID, "this daemon has no task number %u on spaces, or it needs an id", m->task);
    if (!(m->tolerance >= 0 && m->tolerance < 1))
        return fail(d->err, QUARKD_INVALID, "the tolerance is %g; it must be between 0 and 1", m->tolerance);
    if (m->n_vectors > (copies ? MAX_COLUMNS : 0) || (copies && !m->n_vectors))
        return fail(d->err, QUARKD_INVALID,
                    "a job that reads or writes a space takes 1 to %d vectors, and no other takes any", MAX_COLUMNS);
    if (!precision)
        precision = m->tolerance ? QUARKD_DOUBLE : QUARKD_SINGLE;
    r->lanczos = (lanczos_request){as_int(m->count), precision_from_code(precision), m->tolerance,
                                   m->max_restarts ? as_int(m->max_restarts) : USUAL_RESTARTS};
    for (int i = 0; i < r->count; i++) {
        TRY(decode_spinor(d, m->vectors[i], "eigenvector", r->task == QUARKD_SPACE_READ, &r->vectors[i]));
        for (int other = 0; other < i && r->task == QUARKD_SPACE_READ; other++)
            TRY(check_apart(d, &r->vectors[i], &r->vectors[other], "output of another eigenvector"));
    }
    return QUARKD_OK;
}

quarkd_status decode_benchmark(decoder *d, const Qd__Benchmark *m)
{
    benchmark_request *r = &d->job->request.benchmark;
    *r = (benchmark_request){.kind = as_int(m->kind), .width = m->width ? as_int(m->width) : 1};
    TRY(decode_gauge(d, m->gauge));
    TRY(decode_action(d, m->action, &r->action));
    TRY(decode_storage(d, m->precision, m->link_reals, &r->precision, &r->link_reals));
    return benchmark_check(r, d->err);
}
