/* quarkctl propagator: the unit sources at a point or on a wall, for one mass or several. */
#include "fields.h"
#include "masses.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SOURCES = 24 };

typedef struct {
    quarkd_action action;
    quarkd_spinor *solutions[MAX_SOURCES], *midpoints[MAX_SOURCES];
    quarkd_job *jobs[MAX_SOURCES];
    int part; /* its place in its jobs, if those are multi-shift solves; otherwise -1 */
} quark;

typedef struct {
    quarkd_options options;
    quarkd_gauge *gauge;
    const int *dims;
    quarkd_source source;
    smearing at_source, at_sink;
    quarkd_gauge *smearing_links;
    int source_count, count;
    quarkd_spinor *sources[MAX_SOURCES];
    quark quarks[MAX_MASSES];
    double start;
} propagators;

/* The ratio of the midpoint to the pion correlator, summed over the half of the lattice farthest from the source. */
static double residual_mass(const double *pion, const double *midpoint, int length)
{
    double above = 0, below = 0;
    for (int t = (length + 3) / 4; t <= length - (length + 3) / 4; t++) {
        above += midpoint[t];
        below += pion[t];
    }
    return above / below;
}

/* A doublet is smeared one flavour at a time. */
static quarkd_status smear_all(command *c, const propagators *p, const smearing *how, const quarkd_action *shape,
                               quarkd_spinor **spinors)
{
    const int count = p->source_count < MAX_COLUMNS ? p->source_count : MAX_COLUMNS;
    for (int first = 0; how->given && first < p->source_count; first += count) {
        quarkd_spinor *smeared[MAX_COLUMNS];
        for (int i = 0; i < count; i++)
            TRY(quarkd_spinor_resident_for(c->session, p->dims, shape->ls ? NULL : shape, &smeared[i], c->error));
        TRY(quarkd_smear(p->smearing_links, &how->how, count, spinors + first, smeared, c->error));
        for (int i = 0; i < count; i++) {
            quarkd_spinor_destroy(spinors[first + i]);
            spinors[first + i] = smeared[i];
        }
    }
    return QUARKD_OK;
}

static quarkd_status make_sources(command *c, propagators *p, const quarkd_action *a)
{
    quarkd_source *s = &p->source;
    const int count = 3 * quarkd_action_spins(a);
    for (s->slice = 0; s->slice * count < p->source_count; s->slice++) {
        quarkd_spinor **sources = p->sources + s->slice * count;
        for (int i = 0; i < count; i++)
            TRY(s->kind == QUARKD_POINT_SOURCE
                    ? quarkd_spinor_point_on(c->session, p->dims, s->site, s->slice, i / 3, i % 3, &sources[i],
                                             c->error)
                    : quarkd_spinor_resident_for(c->session, p->dims, a->ls ? NULL : a, &sources[i], c->error));
        if (s->kind != QUARKD_POINT_SOURCE)
            TRY(quarkd_make_sources(NULL, s, count, NULL, sources, c->error));
    }
    return smear_all(c, p, &p->at_source, a, p->sources);
}

static quarkd_status print_correlators(command *c, const propagators *p, const quark *q, double *room, json_t *entry)
{
    const int length = p->dims[3];
    double *pion = room, *masses = pion + length, *midpoint = q->action.ls ? masses + length : NULL;
    TRY(quarkd_pion(q->solutions, p->source_count, p->source.site[3], pion, c->error));
    if (midpoint) {
        TRY(quarkd_pion(q->midpoints, p->source_count, p->source.site[3], midpoint, c->error));
        say(c, "# residual mass %.6e\n", residual_mass(pion, midpoint, length));
        json_object_set_new(entry, "residual_mass", json_number(residual_mass(pion, midpoint, length)));
        json_object_set_new(entry, "midpoint", json_numbers(midpoint, length));
    }
    say(c, midpoint ? "# %3s  %-22s  %s  midpoint\n" : "# %3s  %-22s  %s\n", "t", "pion", "effective mass");
    for (int t = 0; t < length; t++) {
        char mass[32] = "-";
        const double next = pion[(t + 1) % length];
        if (quarkd_action_is_open(&q->action, p->gauge))
            masses[t] = reaches_last_slice(p->source.site[3], t, 1, length) ? NAN : log_mass(pion[t], next, 1);
        else
            masses[t] = cosh_mass(pion[t], next, t, 1, length);
        if (!isnan(masses[t]))
            snprintf(mass, sizeof mass, "%.6f", masses[t]);
        if (midpoint)
            say(c, "%5d  %.16e  %-14s  %.16e\n", t, pion[t], mass, midpoint[t]);
        else
            say(c, "%5d  %.16e  %s\n", t, pion[t], mass);
    }
    json_object_set_new(entry, "pion", json_numbers(pion, length));
    json_object_set_new(entry, "effective_mass", json_numbers(masses, length));
    return QUARKD_OK;
}

/* Submits this quark's solves, and with them those of the later ones that can share them. */
static quarkd_status submit(command *c, propagators *p, quark *first)
{
    const bool may_share = p->source_count == 3 && (!p->options.solver || p->options.solver == QUARKD_CG);
    quark *group[MAX_MASSES];
    double masses[MAX_MASSES];
    int count = 0;
    for (quark *q = first; q < p->quarks + p->count; q++) {
        if (q == first || (may_share && q->action.naik_epsilon == first->action.naik_epsilon)) {
            masses[count] = q->action.mass;
            group[q->part = count++] = q;
        }
    }
    first->part = count > 1 ? 0 : -1;
    for (int i = 0; i < p->source_count && first->action.ls; i++) {
        p->options.midpoint = first->midpoints[i];
        TRY(quarkd_solve_submit(p->gauge, &first->action, &p->options, p->sources[i], first->solutions[i],
                                &first->jobs[i], c->error));
    }
    if (first->action.ls)
        return QUARKD_OK;
    if (count == 1) {
        return quarkd_solve_submit_all(p->gauge, &first->action, &p->options, p->source_count, p->sources,
                                       first->solutions, first->jobs, c->error);
    }
    for (int i = 0; i < p->source_count; i++) {
        quarkd_spinor *solutions[MAX_MASSES];
        for (int n = 0; n < count; n++)
            solutions[n] = group[n]->solutions[i];
        TRY(quarkd_solve_masses_submit(p->gauge, &first->action, &p->options, count, masses, p->sources[i], solutions,
                                       &first->jobs[i], c->error));
        for (int n = 1; n < count; n++)
            group[n]->jobs[i] = first->jobs[i];
    }
    return QUARKD_OK;
}

static quarkd_status collect(command *c, const propagators *p, quark *q, json_t *entry)
{
    json_t *solves = json_array();
    json_object_set_new(entry, "solves", solves);
    double residual = 0;
    json_int_t iterations = 0;
    for (int i = 0; i < p->source_count; i++) {
        quarkd_result r;
        const quarkd_status status = wait_for_solve(c, q->jobs[i], i + 1, p->source_count, &r);
        if (q->part >= 0 && r.has_solution)
            quarkd_job_part(q->jobs[i], q->part, &r, NULL);
        if (r.has_solution)
            json_array_append_new(solves, json_solve(&r));
        TRY(status);
        residual = fmax(residual, r.residual);
        iterations += r.iterations;
    }
    const double seconds = seconds_now() - p->start;
    say(c, "# %d solves, %lld iterations, %.3g s; the largest residual is %.2e\n", p->source_count, iterations, seconds,
        residual);
    json_object_update_new(entry, json_pack("{so,sI,so}", "residual", json_number(residual), "iterations", iterations,
                                            "seconds", json_number(seconds)));
    const char *path = option_text(&c->options, "save");
    if (path)
        TRY(quarkd_propagator_write(path, 64, NULL, p->source_count, p->sources, q->solutions, c->error));
    TRY(smear_all(c, p, &p->at_sink, &q->action, q->solutions));
    if (q->action.ls)
        TRY(smear_all(c, p, &p->at_sink, &q->action, q->midpoints));
    double *room = calloc(3 * (size_t)p->dims[3], sizeof *room);
    const quarkd_status status = room ? print_correlators(c, p, q, room, entry)
                                      : complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    free(room);
    return status;
}

static quarkd_status collect_all(command *c, propagators *p)
{
    if (p->count == 1)
        return collect(c, p, p->quarks, c->report);
    json_t *list = json_array();
    report(c, "masses", list);
    for (quark *q = p->quarks; q < p->quarks + p->count; q++) {
        const char *name = q->action.kappa ? "kappa" : "mass";
        const double value = q->action.kappa ? q->action.kappa : q->action.mass;
        json_t *entry = json_pack("{sf}", name, value);
        json_array_append_new(list, entry);
        say(c, "%s# %s %.15g", q == p->quarks ? "" : "\n", name, value);
        if (is_list(&c->options, "mu")) {
            json_object_set_new(entry, "mu", json_real(q->action.mu));
            say(c, ", mu %.15g", q->action.mu);
        }
        say(c, "\n");
        TRY(collect(c, p, q, entry));
    }
    return QUARKD_OK;
}

quarkd_status run_propagator(command *c)
{
    static const char *const correlators[] = {"pion", "midpoint", "pion,midpoint", NULL};
    options *o = &c->options;
    propagators p = {.options = QUARKD_OPTIONS_INIT};
    const char *source = option_required(o, "source"), *path = option_required(o, "gauge");
    if (is_noise((p.source = parse_source(o, source)).kind))
        complain(c->error, QUARKD_INVALID, "--source is \"%s\"; noise is for quarkctl batch", source);
    p.at_source = read_smearing(o, "smear-source");
    p.at_sink = read_smearing(o, "smear-sink");
    const recipe of_operator = read_recipe(o, "operator-links"), of_smearing = read_recipe(o, "smear-links");
    if (of_smearing.count && !is_gaussian(&p.at_source) && !is_gaussian(&p.at_sink))
        complain(c->error, QUARKD_INVALID, "--smear-links is for Gaussian smearing of the source or the sink");
    quarkd_action actions[MAX_MASSES] = {QUARKD_ACTION_INIT};
    p.count = read_actions(o, actions, MAX_MASSES);
    check_smearing(o, "smear-source", &p.at_source, quarkd_action_spins(actions));
    check_smearing(o, "smear-sink", &p.at_sink, quarkd_action_spins(actions));
    if (option_choice(o, "correlator", correlators, 0) && !actions->ls)
        complain(c->error, QUARKD_INVALID, "only domain-wall and mobius have a midpoint correlator");
    read_solver(o, &p.options);
    const char *saved = option_text(o, "save");
    if (saved && (p.count > 1 || actions->doublet))
        complain(c->error, QUARKD_INVALID, "--save takes the propagator of one mass and one flavour");
    if (saved)
        check_output(c, saved, LIME_OUTPUT);
    TRY(connect_and_load(c, path, &p.gauge));
    TRY(apply_recipe(c, p.gauge, &of_smearing, &p.smearing_links));
    TRY(apply_recipe(c, p.gauge, &of_operator, &p.gauge));
    p.dims = quarkd_gauge_dims(p.gauge);

    p.source_count = 3 * quarkd_action_spins(actions) * (actions->doublet ? 2 : 1);
    TRY(make_sources(c, &p, actions));
    for (int i = 0; i < p.source_count; i++) {
        for (quark *q = p.quarks; q < p.quarks + p.count; q++) {
            TRY(quarkd_spinor_resident_for(c->session, p.dims, actions->ls ? NULL : actions, &q->solutions[i],
                                           c->error));
            if (actions->ls)
                TRY(quarkd_spinor_resident(c->session, p.dims, &q->midpoints[i], c->error));
        }
    }
    for (int n = 0; n < p.count; n++)
        p.quarks[n].action = actions[n];
    p.start = seconds_now();
    for (int n = 0; n < p.count; n++)
        if (!p.quarks[n].jobs[0])
            TRY(submit(c, &p, &p.quarks[n]));
    return collect_all(c, &p);
}
