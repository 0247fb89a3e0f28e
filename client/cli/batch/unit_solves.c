/* The sources of a unit, their smearing and their solves. */
#include "batch/unit.h"

#include <string.h>

quarkd_status take_set(unit *u, role r, int place, int family, spinor_set *set)
{
    spare_spinors *w = u->spares;
    quarkd_action shape = QUARKD_ACTION_INIT;
    shape.kind = family ? QUARKD_WILSON : QUARKD_STAGGERED;
    *set = w->spinors[r][place];
    for (int i = 0; i < u->counts[family]; i++)
        if (!(*set)[i])
            TRY(quarkd_spinor_resident_for(w->command->session, w->dims, &shape, &(*set)[i], u->error));
    return QUARKD_OK;
}

quarkd_status smear_source(unit *u, const smearing *how, int links, role plain, int family, spinor_set *set)
{
    spinor_set from = *set;
    if (!how->given)
        return QUARKD_OK;
    TRY(take_set(u, plain + 1, family, family, set));
    return quarkd_smear(u->loaded->links[links], &how->how, u->counts[family], from, *set, u->error);
}

static quarkd_source describe_source(const unit *u)
{
    quarkd_source how = u->item->how;
    how.linked_spins = links_spins(u->spares->plan, u->item);
    return how;
}

/* The first probing vector has no signs. */
static quarkd_status make_piece(unit *u, const quarkd_source *how, int probe, int family, int columns, spinor_set out)
{
    if (!probe)
        return quarkd_make_sources(u->loaded->given, how, columns, NULL, out, u->error);
    spinor_set noise;
    quarkd_combination signs = QUARKD_COMBINATION_INIT;
    double identity[MAX_COLUMNS * MAX_COLUMNS][2] = {0};
    for (int i = 0; i < columns; i++)
        identity[i * columns + i][0] = 1;
    TRY(take_set(u, PARTNER_SOURCE, family, family, &noise));
    TRY(quarkd_make_sources(u->loaded->given, how, columns, NULL, noise, u->error));
    TRY(quarkd_probing_masks(probe, signs.signs, u->error));
    return quarkd_combine(&signs, *identity, columns, noise, columns, out, NULL, u->error);
}

quarkd_status make_sources(unit *u, int family, int first_piece, int pieces)
{
    const source *s = u->item->source;
    const int columns = u->counts[family] / pieces;
    quarkd_source how = describe_source(u);
    u->sources[family] = u->spares->points;
    if (how.kind != QUARKD_POINT_SOURCE)
        TRY(take_set(u, PLAIN_SOURCE, family, family, &u->sources[family]));
    for (int n = 0; how.kind != QUARKD_POINT_SOURCE && n < pieces; n++) {
        const int piece = (first_piece + n) / s->probes;
        if (u->item->how.time_step) {
            how.time_step = s->time_pieces ? s->time_pieces : u->field->dims[3];
            how.site[3] = piece / s->parity_pieces;
        }
        how.sites = s->parity_pieces == 1 ? QUARKD_ALL_SITES : piece % 2 ? QUARKD_ODD_SITES : QUARKD_EVEN_SITES;
        TRY(make_piece(u, &how, (first_piece + n) % s->probes, family, columns, u->sources[family] + n * columns));
    }
    return smear_source(u, &s->smearing, s->links, PLAIN_SOURCE, family, &u->sources[family]);
}

/* A solve with a midpoint is submitted alone, since its options name that spinor. */
static quarkd_status submit(unit *u, quark own, int q, spinor_set sources, role into, quarkd_job **jobs)
{
    const int family = family_of(u, q);
    const quarkd_gauge *links = u->loaded->links[own.links];
    spinor_set solutions, midpoints;
    TRY(take_set(u, into, q, family, &solutions));
    if (into != SOLUTION || !own.action.ls || !is_measured(u->spares->plan, u->item->source, RESIDUAL_MASS, false))
        return quarkd_solve_submit_all(links, &own.action, &own.options, u->counts[family], sources, solutions, jobs,
                                       u->error);
    TRY(take_set(u, MIDPOINT, q, family, &midpoints));
    for (int i = 0; i < u->counts[family]; i++) {
        own.options.midpoint = midpoints[i];
        TRY(quarkd_solve_submit(links, &own.action, &own.options, sources[i], solutions[i], &jobs[i], u->error));
    }
    return QUARKD_OK;
}

quarkd_status solve_all(unit *u, bit_set quarks, const spinor_set sources[2], bool flipped, role into)
{
    const plan *p = u->spares->plan;
    quarkd_job *jobs[MAX_QUARKS][MAX_COLUMNS] = {{NULL}};
    quarkd_status status = QUARKD_OK;
    for (int q = 0; q < p->quark_count && !status; q++) {
        quark own = p->quarks[q];
        own.action.mu *= flipped ? -1 : 1;
        if (u->rough) {
            own.options.fixed_iterations = u->item->source->rough_iterations;
            own.options.tolerance = fmax(own.options.tolerance, u->item->source->rough_tolerance);
        }
        /* A loop reads a solution only where its source is. */
        own.options.slice_rule =
            is_measured(p, u->item->source, LOOPS, true) ? QUARKD_SLICE_RULE_ON : QUARKD_SLICE_RULE_OFF;
        if (has_bit(quarks, q)) {
            u->latest[into][q] = (solve_totals){0};
            status = submit(u, own, q, sources[family_of(u, q)], into, jobs[q]);
        }
    }
    for (int n = 0; n < p->quark_count * MAX_COLUMNS; n++) {
        const int q = n / MAX_COLUMNS;
        quarkd_job *job = jobs[q][n % MAX_COLUMNS];
        quarkd_result r = QUARKD_RESULT_INIT;
        quarkd_error cause;
        if (job && !status && (status = quarkd_job_wait(job, QUARKD_FOREVER, &r, &cause)))
            complain(u->error, status, "quark %s: %s", p->quarks[q].entry.name, cause.message);
        const solve_totals one = {job != NULL, r.iterations, r.residual};
        add_totals(&u->totals[q], &one);
        add_totals(&u->latest[into][q], &one);
        quarkd_job_destroy(job);
    }
    return status;
}

quarkd_status smear_sink(unit *u, const measurement *m, int family, role into, int place, spinor_set *set)
{
    spinor_set from = *set;
    if (!m->sink.given)
        return QUARKD_OK;
    TRY(take_set(u, into, place, family, set));
    return quarkd_smear(u->loaded->links[sink_links(m, u->item->source)], &m->sink.how, u->counts[family], from, *set,
                        u->error);
}

quarkd_status solution_at_sink(unit *u, const measurement *m, int q, spinor_set *set)
{
    const bool kept = m->sink.given && u->smeared_for[q] && same_sink(u->smeared_for[q], m, u->item->source);
    *set = u->spares->spinors[kept ? SINK : SOLUTION][q];
    u->smeared_for[q] = m->sink.given ? m : u->smeared_for[q];
    return kept ? QUARKD_OK : smear_sink(u, m, family_of(u, q), SINK, q, set);
}

/* The hadron's sink is on the slice that the solve goes through, so both quarks that meet there are smeared. */
quarkd_status solve_through(unit *u, const measurement *m)
{
    const source *s = u->item->source;
    const int family = family_of(u, s->through_quark);
    if (u->sequential_for && same_sink(u->sequential_for, m, s))
        return QUARKD_OK;
    u->sequential_for = m;
    quarkd_source how = s->through;
    memcpy(how.site, u->item->how.site, sizeof(int[3]));
    how.site[3] = (u->item->how.site[3] + s->through.site[3]) % u->field->dims[3];
    spinor_set arriving;
    TRY(solution_at_sink(u, m, s->through_quark, &arriving));
    TRY(take_set(u, SEQUENTIAL_SOURCE, family, family, &u->sequential_source));
    TRY(quarkd_make_sources(NULL, &how, u->counts[family], arriving, u->sequential_source, u->error));
    TRY(smear_sink(u, m, family, SMEARED_SEQUENTIAL_SOURCE, family, &u->sequential_source));
    const spinor_set sources[2] = {u->sequential_source, u->sequential_source};
    return m->sink.given ? solve_all(u, s->quarks, sources, false, SEQUENTIAL)
                         : read_or_solve(u, s->quarks, sources, SEQUENTIAL);
}

quarkd_status solve_partners(unit *u, const measurement *m, const pass *now)
{
    const source *s = u->item->source;
    const int family = now->spins == 4;
    spinor_set sources[2] = {u->sources[0], u->sources[1]};
    quarkd_source how = describe_source(u);
    if (how.kind != QUARKD_POINT_SOURCE) {
        for (int mu = 0; mu < 3; mu++)
            how.momentum[mu] = (how.momentum[mu] + now->shift[mu]) % u->field->dims[mu];
        TRY(take_set(u, PARTNER_SOURCE, family, family, &sources[family]));
        TRY(quarkd_make_sources(u->loaded->given, &how, u->counts[family], NULL, sources[family], u->error));
    } else if (now->own_source) {
        sources[family] = u->spares->points;
    }
    if (how.kind != QUARKD_POINT_SOURCE || now->own_source)
        TRY(smear_source(u, m->antiquark_smearing.given ? &m->antiquark_smearing : &s->smearing,
                         m->antiquark_links < 0 ? s->links : m->antiquark_links, PARTNER_SOURCE, family,
                         &sources[family]));
    return solve_all(u, now->seconds, sources, now->flipped, PARTNER);
}
