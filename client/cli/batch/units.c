#include "batch/units.h"

#include "batch/unit.h"

#include <stdlib.h>
#include <string.h>

spare_spinors *spare_spinors_create(const plan *p, command *c)
{
    spare_spinors *w = must_allocate(1, sizeof *w);
    w->plan = p;
    w->command = c;
    return w;
}

static void clear_spares(spare_spinors *w)
{
    for (int n = 0; n < ROLES * MAX_QUARKS * MAX_COLUMNS; n++)
        quarkd_spinor_destroy(w->spinors[n % ROLES][n / ROLES % MAX_QUARKS][n / ROLES / MAX_QUARKS]);
    memset(w->spinors, 0, sizeof w->spinors);
}

void spare_spinors_destroy(spare_spinors *w)
{
    clear_spares(w);
    for (int i = 0; i < MAX_COLUMNS; i++)
        quarkd_spinor_destroy(w->points[i]);
    free(w);
}

/* ---- Measurements ---- */

void add_result(unit *u, const measurement *m, int first, int second, json_t *values)
{
    const quark *quarks = u->spares->plan->quarks;
    json_t *result =
        json_pack("{ss,s[s*s*]}", "measurement", m->entry.name, "quarks", first < 0 ? NULL : quarks[first].entry.name,
                  second < 0 ? NULL : quarks[second].entry.name);
    json_object_update_new(result, values);
    json_array_append_new(u->results, result);
}

static size_t count_values(const unit *u, const measurement *m, int q)
{
    return 2 * (size_t)quarkd_channels(m->how.kind, u->spares->plan->quarks[q].spins) * (size_t)count_momenta(&m->how) *
           (size_t)u->field->dims[3];
}

static quarkd_status measure_loops(unit *u, const measurement *m, int q, bool last_round)
{
    const plan *p = u->spares->plan;
    const size_t count = count_values(u, m, q);
    spinor_set solutions;
    TRY(solution_at_sink(u, m, q, &solutions));
    double *values = must_allocate(count, sizeof *values), **sums = &u->loops[m - p->measurements][q];
    const quarkd_status status =
        quarkd_contract(&m->how, u->counts[family_of(u, q)], u->sources[family_of(u, q)], solutions, values, u->error);
    *sums = *sums ? *sums : must_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        (*sums)[i] += values[i] / u->item->source->probes;
    if (!status && last_round)
        add_result(u, m, q, -1, json_correlators(&m->how, p->quarks[q].spins, u->field->dims[3], *sums));
    free(values);
    return status;
}

/* A twisted quark's channels stay in the twisted basis, so its hadrons take a second contraction. */
static int count_bases(const unit *u, const measurement *m, int first, int second)
{
    const quark *quarks = u->spares->plan->quarks;
    return 1 + (m->kind == MESONS && is_two_point(m, u->item->source) &&
                (is_twisted(&quarks[first]) || is_twisted(&quarks[second])));
}

/* Fills in the pass's rows of a pair's values, which are [basis][channel][momentum][time]. The others stay NAN. */
static quarkd_status contract(unit *u, const measurement *m, const pass *now, int first, int second, spinor_set other,
                              double **values)
{
    const size_t count = count_values(u, m, first), bases = (size_t)count_bases(u, m, first, second),
                 row = 2 * (size_t)u->field->dims[3];
    if (!*values) {
        *values = must_allocate(bases * count, sizeof **values);
        for (size_t i = 0; i < bases * count; i++)
            (*values)[i] = NAN;
    }
    spinor_set own = u->spares->spinors[SEQUENTIAL][first];
    if (u->item->source->through_quark < 0)
        TRY(solution_at_sink(u, m, first, &own));

    quarkd_contraction how = m->how;
    memcpy(how.origin, u->item->how.site, sizeof how.origin);
    if (now->momentum != EVERY) {
        how.momenta = momentum_of(&m->how, now->momentum);
        how.momentum_count = 1;
    }
    const size_t all = (size_t)count_momenta(&m->how), found = (size_t)count_momenta(&how),
                 start = now->momentum == EVERY ? 0 : (size_t)now->momentum;
    double *rows = must_allocate(count, sizeof *rows);
    for (how.basis = 0;
         how.basis < bases && !quarkd_contract(&how, u->counts[family_of(u, first)], own, other, rows, u->error);
         how.basis++)
        for (size_t channel = 0; channel < count / all / row; channel++)
            if (now->channel == EVERY || now->channel == (int)channel)
                memcpy(*values + how.basis * count + (channel * all + start) * row, rows + channel * found * row,
                       found * row * sizeof *rows);
    free(rows);
    return u->error->status;
}

static quarkd_status run_pass(unit *u, const measurement *m, const pass *now, double *values[][MAX_QUARKS])
{
    const plan *p = u->spares->plan;
    const source *s = u->item->source;
    if (has_partner(now))
        TRY(solve_partners(u, m, now));
    measurement of_partner = *m;
    of_partner.links = m->antiquark_links < 0 ? m->links : m->antiquark_links;
    for (int second = 0; second < p->quark_count; second++) {
        spinor_set other = u->spares->spinors[has_partner(now) ? PARTNER : SOLUTION][second];
        if (has_bit(now->seconds, second) && s->through_quark < 0)
            TRY(has_partner(now) ? smear_sink(u, &of_partner, family_of(u, second), PARTNER_SINK, second, &other)
                                 : solution_at_sink(u, m, second, &other));
        for (int first = 0; first < p->quark_count; first++)
            if (pass_takes(p, s, m, now, first, second))
                TRY(contract(u, m, now, first, second, other, &values[first][second]));
    }
    return QUARKD_OK;
}

/* Adds each meson as a further channel: the mean of its gammas in the physical basis. */
static void add_mesons(json_t *correlators, int length, size_t channel_values, const double *physical)
{
    double *mean = must_allocate(channel_values, sizeof *mean);
    for (const meson *m = mesons; m < mesons + MESON_NAMES; m++) {
        memset(mean, 0, channel_values * sizeof *mean);
        for (unsigned left = m->gammas; left; left &= left - 1)
            for (size_t i = 0; i < channel_values; i++)
                mean[i] += physical[(size_t)__builtin_ctz(left) * channel_values + i] / __builtin_popcount(m->gammas);
        json_add_channel(correlators, m->name, length, mean);
    }
    free(mean);
}

static quarkd_status measure_hadrons(unit *u, const measurement *m)
{
    const plan *p = u->spares->plan;
    const int length = u->field->dims[3];
    double *(*values)[MAX_QUARKS] = must_allocate(MAX_QUARKS, sizeof *values);
    quarkd_status status = QUARKD_OK;
    for (pass now = {0}; !status && next_pass(p, u->item, m, u->field->dims, &now);)
        status = run_pass(u, m, &now, values);
    for (int n = 0; n < p->quark_count * p->quark_count; n++) {
        const int first = n / p->quark_count, second = n % p->quark_count;
        double *own = values[first][second];
        if (own && !status) {
            const size_t count = count_values(u, m, first);
            json_t *correlators = json_correlators(&m->how, p->quarks[first].spins, length, own);
            if (count_bases(u, m, first, second) > 1)
                add_mesons(correlators, length, count / (size_t)quarkd_channels(QUARKD_MESONS, 4), own + count);
            add_result(u, m, first, second, correlators);
        }
        free(own);
    }
    free(values);
    return status;
}

static quarkd_status measure(unit *u, const measurement *m, bool last_round)
{
    if (u->item->source->through_quark >= 0)
        TRY(solve_through(u, m));
    if (m->kind <= NUCLEON)
        return measure_hadrons(u, m);
    for (int q = 0; q < u->spares->plan->quark_count; q++)
        if (has_bit(m->quarks, q))
            TRY(m->kind > FLOW          ? measure_by_algebra(u, m, q)
                : m->kind == PROPAGATOR ? save_propagator(u, m, q)
                                        : measure_loops(u, m, q, last_round));
    return QUARKD_OK;
}

/* ---- A whole unit ---- */

static quarkd_status run_round(unit *u, int first_piece, int pieces, bool last)
{
    const plan *p = u->spares->plan;
    const source *s = u->item->source;
    bool made[2] = {false, false};
    for (int q = 0; q < p->quark_count; q++) {
        const int family = family_of(u, q);
        u->smeared_for[q] = NULL;
        if (!has_bit(u->solved, q) || made[family])
            continue;
        made[family] = true;
        u->counts[family] = pieces * item_columns(u->item, p->quarks[q].spins);
        TRY(make_sources(u, family, first_piece, pieces));
    }
    TRY(read_or_solve(u, u->solved, u->sources, SOLUTION));
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        if (takes(p, m, s))
            TRY(measure(u, m, last));
    return QUARKD_OK;
}

/* A round takes as many pieces of a noise vector as a propagator has columns. */
static int pieces_in_round(const plan *p, const item *i)
{
    int widest = 1;
    for (int q = 0; q < p->quark_count; q++)
        if (has_bit(i->source->quarks, q) && item_columns(i, p->quarks[q].spins) > widest)
            widest = item_columns(i, p->quarks[q].spins);
    return MAX_COLUMNS / widest;
}

static quarkd_status run_source(unit *u)
{
    spare_spinors *w = u->spares;
    const source *s = u->item->source;
    if (memcmp(w->dims, u->field->dims, sizeof w->dims) != 0)
        clear_spares(w);
    memcpy(w->dims, u->field->dims, sizeof w->dims);
    for (int i = 0; i < MAX_COLUMNS; i++) {
        quarkd_spinor_destroy(w->points[i]);
        w->points[i] = NULL;
        TRY(quarkd_spinor_point(w->command->session, w->dims, u->item->how.site, i / 3, i % 3, &w->points[i],
                                u->error));
    }
    u->solved = s->quarks | (s->through_quark < 0 ? 0 : (bit_set)1 << s->through_quark);
    const int all = item_pieces(u->item, w->dims), most = pieces_in_round(w->plan, u->item);
    for (int first = 0; first < all; first += most)
        TRY(run_round(u, first, all - first < most ? all - first : most, first + most >= all));
    return QUARKD_OK;
}

/* Adds to each rough number its error, times `weight`. They are nested as channels, momenta and times. */
static void add_errors(json_t *rough, const json_t *exact, double weight)
{
    for (size_t c = 0; c < json_array_size(rough); c++) {
        const json_t *row;
        for (size_t p = 0; (row = json_array_get(json_array_get(rough, c), p)); p++) {
            for (size_t t = 0; json_is_real(json_array_get(row, t)); t++) {
                const double value = json_real_value(json_array_get(row, t)),
                             right = json_real_value(json_array_get(json_array_get(json_array_get(exact, c), p), t));
                json_real_set(json_array_get(row, t), value + weight * (right - value));
            }
        }
    }
}

static void forget_sums(unit *u)
{
    for (int n = 0; n < MAX_ENTRIES * MAX_QUARKS; n++)
        free(u->loops[n / MAX_QUARKS][n % MAX_QUARKS]);
    memset(u->loops, 0, sizeof u->loops);
    u->sequential_for = NULL;
}

/* The errors are weighted so that the plain mean over the entry's sources has no bias. */
static quarkd_status run_with_correction(unit *u)
{
    const source *s = u->item->source;
    u->rough = s->exact > 0;
    TRY(run_source(u));
    if (!corrects_bias(u->spares->plan, u->item))
        return QUARKD_OK;
    json_t *rough = u->results;
    u->results = json_array();
    u->rough = false;
    forget_sums(u);
    const quarkd_status status = run_source(u);
    for (size_t n = 0; !status && n < 2 * json_array_size(rough); n++)
        add_errors(json_object_get(json_array_get(rough, n / 2), n % 2 ? "im" : "re"),
                   json_object_get(json_array_get(u->results, n / 2), n % 2 ? "im" : "re"),
                   (double)s->item_count / s->exact);
    json_decref(u->results);
    u->results = rough;
    return status;
}

static quarkd_status run_flow(unit *u)
{
    const measurement *m = u->item->alone;
    double *values = must_allocate((size_t)m->flow.steps + 1, sizeof(double[3]));
    quarkd_gauge *flowed = NULL;
    const quarkd_status status = quarkd_gauge_transform(u->loaded->links[0], &m->flow, values, &flowed, u->error);
    if (!status)
        add_result(u, m, -1, -1, json_flow(&m->flow, values));
    quarkd_gauge_destroy(flowed);
    free(values);
    return status;
}

static json_t *make_record(const unit *u)
{
    const plan *p = u->spares->plan;
    json_t *about = describe_field(u->field, u->loaded->checksum), *solves = json_object();
    json_object_update_new(about, json_pack("{so,so}", "checksum", json_checksum(u->loaded->checksum), "plaquette",
                                            json_number(u->loaded->plaquette)));
    if (quarkd_gauge_is_open(u->loaded->given))
        json_object_set_new(about, "open", json_true());
    if (u->field->path)
        json_object_set_new(about, "file", json_text(u->field->written));
    for (const solve_totals *t = u->totals; t < u->totals + p->quark_count; t++)
        if (t->count)
            json_object_set_new(solves, p->quarks[t - u->totals].entry.name,
                                json_pack("{sI,sI,so,so*}", "count", (json_int_t)t->count, "iterations",
                                          (json_int_t)t->iterations, "largest_residual", json_number(t->residual),
                                          "rounded_to_bits", t->bits ? json_integer(t->bits) : NULL));
    return json_pack("{si,ss,so,sO,so,sO}", "format", RECORD_FORMAT, "version", quarkd_version(), "field", about,
                     "parameters", u->item->parameters, "solves", solves, "results", u->results);
}

quarkd_status unit_compute(spare_spinors *w, const field *f, const loaded_field *loaded, const item *i, const char *key,
                           json_t **record, long *saved)
{
    unit *u = must_allocate(1, sizeof *u);
    *u = (unit){w, f, loaded, i, key, w->command->error, .results = json_array()};
    quarkd_status status = item_check(i, f->dims, u->error);
    if (!status)
        status = i->source ? run_with_correction(u) : i->alone->kind == FLOW ? run_flow(u) : run_distillation(u);
    *record = status ? NULL : make_record(u);
    *saved = u->saved;
    forget_sums(u);
    for (int q = 0; q < MAX_QUARKS; q++)
        free(u->read_from[q]);
    json_decref(u->results);
    free(u);
    return status;
}

double unit_bytes(const plan *p, const item *i, const int dims[4])
{
    enum { SOLVER_VECTORS = 5, GAUGE_SITE_BYTES = 576, SPIN_BYTES = 48 };
    const source *s = i->source;
    /* Distillation needs room to find its vectors, and then for two batches of 16 solves. */
    if (!s && i->alone->kind == DISTILLATION)
        return fmax(4.75 * i->alone->vectors + 48, i->alone->vectors + 128.0 * (2 + SOLVER_VECTORS)) * SPIN_BYTES *
               (double)sites_of(dims);
    if (!s)
        return 3.0 * GAUGE_SITE_BYTES * (double)sites_of(dims);
    const int pieces = item_pieces(i, dims) < pieces_in_round(p, i) ? item_pieces(i, dims) : pieces_in_round(p, i);
    bool smeared = false, partners = s->probes > 1, sequential = s->through_quark >= 0;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++) {
        smeared |= takes(p, m, s) && m->sink.given;
        partners |= takes(p, m, s) && m->kind > FLOW;
        sequential |= takes(p, m, s) && m->kind == THREE_POINT;
        for (pass now = {0}; takes(p, m, s) && m->kind <= NUCLEON && next_pass(p, i, m, dims, &now);)
            partners |= has_partner(&now);
    }
    double site_bytes = 0, widest = 0;
    /* Low modes come in two lists, and their space takes about as much as one while it is built. */
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        for (const quark *q = p->quarks; takes(p, m, s) && q < p->quarks + p->quark_count; q++)
            site_bytes = fmax(site_bytes,
                              3.0 * has_bit(m->quarks, q - p->quarks) * count_low_modes(m, q) * q->spins * SPIN_BYTES);
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++) {
        const double set =
            has_bit(s->quarks, q - p->quarks) ? pieces * item_columns(i, q->spins) * q->spins * SPIN_BYTES : 0;
        site_bytes +=
            set * ((1 + smeared) * (1 + partners) + sequential + SOLVER_VECTORS * (q->action.ls ? q->action.ls : 1));
        widest = fmax(widest, set);
    }
    return (site_bytes + widest * (((i->how.kind != QUARKD_POINT_SOURCE) + s->smearing.given) * (1 + partners) +
                                   sequential * (1 + smeared))) *
           (double)sites_of(dims);
}
