/* quarkctl gauge force and gauge update. */
#include "fields.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LOOPS = 96, MOST_SHIFTS = 32 };

static const char *const gauge_action_names[] = NAMES_OF(quarkd_gauge_action_kind);

typedef struct {
    quarkd_gauge_action action;
    quarkd_loop loops[MOST_LOOPS];
    char steps[MOST_LOOPS][64];
} gauge_terms;

static void read_loops(options *o, const char *text, gauge_terms *g)
{
    for (const char *rest = text; g->action.loop_count < MOST_LOOPS; rest++) {
        const int n = g->action.loop_count++;
        const size_t length = strcspn(rest, ":,");
        if (length >= sizeof g->steps[n] || rest[length] != ':')
            break;
        g->loops[n].steps = memcpy(g->steps[n], rest, length);
        rest += length + 1;
        if (!parse_reals(&rest, &g->loops[n].coefficient, 1) || (*rest && *rest != ','))
            break;
        if (!*rest)
            return;
    }
    complain(&o->error, QUARKD_INVALID,
             "--loops is \"%.100s\"; it must be up to %d of STEPS:COEFFICIENT with commas, as in +x+y-x-y:1", text,
             MOST_LOOPS);
}

static void read_gauge_terms(options *o, gauge_terms *g)
{
    const char *loops = option_text(o, "loops");
    g->action.kind = option_choice(o, "gauge-action", gauge_action_names, QUARKD_OWN_LOOPS);
    option_required(o, "beta");
    g->action.beta = option_real(o, "beta", 0);
    g->action.u0 = option_real(o, "gauge-u0", 1);
    g->action.flavours = (int)option_integer(o, "flavours", 0, 100, 0);
    g->action.symmetrised = option_text(o, "symmetrised");
    g->action.loops = g->loops;
    if (loops)
        read_loops(o, loops, g);
}

typedef struct {
    quarkd_action action;
    quarkd_options options;
    quarkd_fermion_terms terms;
    double shifts[MOST_SHIFTS], weights[MOST_SHIFTS];
    quarkd_spinor *solutions[MOST_SHIFTS];
} quark_terms;

static void read_quark_terms(options *o, quark_terms *q)
{
    read_actions(o, &q->action, 1);
    read_solver(o, &q->options);
    option_required(o, "in");
    q->options.matrix = QUARKD_NORMAL;
    q->options.sites = QUARKD_EVEN_SITES;
    const int shifts = option_reals(o, "shifts", q->shifts, MOST_SHIFTS),
              weights = option_reals(o, "weights", q->weights, MOST_SHIFTS);
    if (shifts != weights)
        complain(&o->error, QUARKD_INVALID, "give one of --weights for each of --shifts");
    q->terms.count = shifts ? shifts : 1;
    q->weights[0] = weights ? q->weights[0] : 1;
    if (quarkd_action_spins(&q->action) > 1) {
        q->terms.sites = q->options.sites;
        q->terms.schur = q->options.schur;
    }
    q->terms.weights = q->weights;
    q->terms.solutions = q->solutions;
    q->terms.filter = option_real(o, "filter", q->terms.filter);
}

static quarkd_status add_gauge_force(command *c, const quarkd_gauge *u, const gauge_terms *g, quarkd_momentum *p)
{
    quarkd_force_report r = QUARKD_FORCE_REPORT_INIT;
    double value;
    TRY(quarkd_gauge_action_value(u, &g->action, &value, c->error));
    TRY(quarkd_gauge_force(u, &g->action, 1, p, &r, c->error));
    say(c, "gauge action %.15g; force %.15g a link\n", value, r.norm);
    report(c, "gauge_action", json_number(value));
    report(c, "gauge_force", json_number(r.norm));
    return QUARKD_OK;
}

static quarkd_status add_quark_force(command *c, const quarkd_gauge *u, quark_terms *q, quarkd_momentum *p)
{
    quarkd_force_report r = QUARKD_FORCE_REPORT_INIT;
    quarkd_spinor *source;
    quarkd_job *job;
    quarkd_result solved;
    TRY(spinor_from_file(c, quarkd_gauge_dims(u), &q->action, option_text(&c->options, "in"), &source));
    for (int i = 0; i < q->terms.count; i++)
        TRY(quarkd_spinor_resident_for(c->session, quarkd_gauge_dims(u), &q->action, &q->solutions[i], c->error));
    TRY(quarkd_solve_shifts_submit(u, &q->action, &q->options, q->terms.count, q->shifts, source, q->solutions, &job,
                                   c->error));
    TRY(wait_for_solve(c, job, 1, 1, &solved));
    TRY(quarkd_fermion_force(u, &q->action, &q->terms, 1, p, &r, c->error));
    say(c, "fermion force %.15g a link, from a residual of %.2e; %llu links took the SVD, and %llu the filter\n",
        r.norm, solved.residual, (unsigned long long)r.svd_links, (unsigned long long)r.filtered_links);
    report(c, "fermion_force", json_number(r.norm));
    report(c, "solve", json_solve(&solved));
    report(c, "svd_links", json_integer((json_int_t)r.svd_links));
    report(c, "filtered_links", json_integer((json_int_t)r.filtered_links));
    return QUARKD_OK;
}

static quarkd_status move_momentum(command *c, const int dims[4], quarkd_momentum *p, const char *path, bool to_file)
{
    const int shape[] = {dims[3], dims[2], dims[1], dims[0], 4, 3, 3};
    double *matrices = malloc(72 * sites_of(dims) * sizeof *matrices);
    if (!matrices)
        return complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the links");
    if (to_file && !quarkd_momentum_read(p, matrices, c->error))
        quarkd_array_write(path, COUNT(shape), shape, matrices, c->error);
    if (!to_file && !quarkd_array_read(path, COUNT(shape), shape, matrices, c->error))
        quarkd_momentum_write(p, matrices, c->error);
    free(matrices);
    return c->error->status;
}

quarkd_status run_gauge_force(command *c)
{
    options *o = &c->options;
    gauge_terms g = {QUARKD_GAUGE_ACTION_INIT};
    quark_terms q = {QUARKD_ACTION_INIT, QUARKD_OPTIONS_INIT, QUARKD_FERMION_TERMS_INIT};
    const bool of_gauge = option_text(o, "gauge-action") || option_text(o, "loops") || option_text(o, "beta");
    const bool of_quarks = option_text(o, "action") || option_text(o, "in");
    if (!o->operand || !(of_gauge || of_quarks))
        return complain(c->error, QUARKD_INVALID, "gauge force needs a file, and --gauge-action, --loops or --action");
    if (of_gauge)
        read_gauge_terms(o, &g);
    if (of_quarks)
        read_quark_terms(o, &q);
    check_output(c, option_required(o, "out"), LINK_ARRAY_OUTPUT);
    quarkd_gauge *u;
    quarkd_momentum *p;
    TRY(connect_and_load(c, o->operand, &u));
    TRY(quarkd_momentum_create(c->session, quarkd_gauge_dims(u), &p, c->error));
    if (of_gauge)
        TRY(add_gauge_force(c, u, &g, p));
    if (of_quarks)
        TRY(add_quark_force(c, u, &q, p));
    return move_momentum(c, quarkd_gauge_dims(u), p, option_text(o, "out"), true);
}

quarkd_status run_gauge_update(command *c)
{
    options *o = &c->options;
    if (!o->operand)
        return complain(c->error, QUARKD_INVALID, "gauge update needs a file");
    const char *path = option_required(o, "momentum"), *out = option_required(o, "out");
    option_required(o, "step");
    const double step = option_real(o, "step", 0);
    const gauge_output how = check_gauge_output(c, out, false);
    quarkd_gauge *u, *updated;
    quarkd_momentum *p;
    double energy;
    TRY(connect_and_load(c, o->operand, &u));
    TRY(quarkd_momentum_create(c->session, quarkd_gauge_dims(u), &p, c->error));
    TRY(move_momentum(c, quarkd_gauge_dims(u), p, path, false));
    TRY(quarkd_momentum_energy(p, &energy, c->error));
    TRY(quarkd_gauge_update(u, p, step, option_text(o, "reunitarise"), &updated, c->error));
    say(c, "kinetic energy %.15g; plaquette %.15g\n", energy, quarkd_gauge_plaquette(updated));
    report(c, "kinetic_energy", json_number(energy));
    report(c, "plaquette", json_number(quarkd_gauge_plaquette(updated)));
    return gauge_to_file(c, updated, how, out);
}
