#include "batch/units.h"

#include "batch/records.h"

#include <stdlib.h>
#include <string.h>

/* Sources have a set for each family of quarks, and the others one for each quark. */
typedef enum {
    PLAIN_SOURCE,
    SMEARED_SOURCE,
    SEQUENTIAL_SOURCE,
    SOLUTION,
    SEQUENTIAL,
    SINK,
    SEQUENTIAL_SINK,
    ROLES
} role;

typedef quarkd_spinor **spinor_set;

struct workbench {
    const plan *plan;
    command *command;
    int dims[4];
    quarkd_spinor *spinors[ROLES][MAX_QUARKS][MAX_COLUMNS], *points[MAX_COLUMNS];
};

typedef struct {
    workbench *bench;
    const field *field;
    const loaded_field *loaded;
    const item *item;
    const char *key;
    quarkd_error *error;
    bit_set solved;
    /* Of this round, by family: the first is for staggered quarks. */
    int counts[2];
    spinor_set sources[2], sequential_source;
    const measurement *smeared_for[MAX_QUARKS];
    /* Over the rounds. */
    double residuals[MAX_QUARKS], *loops[MAX_ENTRIES][MAX_QUARKS];
    long iterations[MAX_QUARKS], solves[MAX_QUARKS];
    json_t *results;
} unit;

workbench *workbench_create(const plan *p, command *c)
{
    workbench *w = must_allocate(1, sizeof *w);
    w->plan = p;
    w->command = c;
    return w;
}

static void clear_bench(workbench *w)
{
    for (int n = 0; n < ROLES * MAX_QUARKS * MAX_COLUMNS; n++)
        quarkd_spinor_destroy(w->spinors[n % ROLES][n / ROLES % MAX_QUARKS][n / ROLES / MAX_QUARKS]);
    memset(w->spinors, 0, sizeof w->spinors);
}

void workbench_destroy(workbench *w)
{
    clear_bench(w);
    for (int i = 0; i < MAX_COLUMNS; i++)
        quarkd_spinor_destroy(w->points[i]);
    free(w);
}

static int family_of(const unit *u, int q)
{
    return u->bench->plan->quarks[q].spins == 4;
}

static quarkd_status take_set(unit *u, role r, int place, int family, spinor_set *set)
{
    workbench *w = u->bench;
    quarkd_action shape = QUARKD_ACTION_INIT;
    shape.kind = family ? QUARKD_WILSON : QUARKD_STAGGERED;
    *set = w->spinors[r][place];
    for (int i = 0; i < u->counts[family]; i++)
        if (!(*set)[i])
            TRY(quarkd_spinor_resident_for(w->command->session, w->dims, &shape, &(*set)[i], u->error));
    return QUARKD_OK;
}

/* ---- Sources and solves ---- */

static quarkd_status make_sources(unit *u, int family, int first_piece, int pieces)
{
    workbench *w = u->bench;
    const source *s = u->item->source;
    const int columns = u->counts[family] / pieces;
    quarkd_source how = u->item->how;
    spinor_set plain = w->points;
    if (how.kind != QUARKD_POINT_SOURCE)
        TRY(take_set(u, PLAIN_SOURCE, family, family, &plain));
    for (int n = 0; how.kind != QUARKD_POINT_SOURCE && n < pieces; n++) {
        if (u->item->how.time_step) {
            how.time_step = s->time_pieces;
            how.site[3] = (first_piece + n) / s->parity_pieces;
        }
        how.sites = s->parity_pieces == 1   ? QUARKD_ALL_SITES
                    : (first_piece + n) % 2 ? QUARKD_ODD_SITES
                                            : QUARKD_EVEN_SITES;
        TRY(quarkd_make_sources(u->loaded->given, &how, columns, NULL, plain + n * columns, u->error));
    }
    u->sources[family] = plain;
    if (!s->smearing.given)
        return QUARKD_OK;
    TRY(take_set(u, SMEARED_SOURCE, family, family, &u->sources[family]));
    return quarkd_smear(u->loaded->links[s->links], &s->smearing.how, u->counts[family], plain, u->sources[family],
                        u->error);
}

/* All are submitted before any is waited for, so that they make one batch. */
static quarkd_status solve_all(unit *u, bit_set quarks, role into)
{
    const plan *p = u->bench->plan;
    quarkd_job *jobs[MAX_QUARKS][MAX_COLUMNS] = {{NULL}};
    quarkd_status status = QUARKD_OK;
    for (int q = 0; q < p->quark_count && !status; q++) {
        const quark *own = &p->quarks[q];
        const int family = family_of(u, q);
        spinor_set solutions;
        if (has_bit(quarks, q) && !(status = take_set(u, into, q, family, &solutions)))
            status = quarkd_solve_submit_all(
                u->loaded->links[own->links], &own->action, &own->options, u->counts[family],
                into == SOLUTION ? u->sources[family] : u->sequential_source, solutions, jobs[q], u->error);
    }
    for (int n = 0; n < p->quark_count * MAX_COLUMNS; n++) {
        const int q = n / MAX_COLUMNS;
        quarkd_job *job = jobs[q][n % MAX_COLUMNS];
        quarkd_result r = QUARKD_RESULT_INIT;
        quarkd_error cause;
        if (job && !status && (status = quarkd_job_wait(job, QUARKD_FOREVER, &r, &cause)))
            complain(u->error, status, "quark %s: %s", p->quarks[q].entry.name, cause.message);
        u->residuals[q] = fmax(u->residuals[q], r.residual);
        u->iterations[q] += r.iterations;
        u->solves[q] += job != NULL;
        quarkd_job_destroy(job);
    }
    return status;
}

static quarkd_status solve_through(unit *u)
{
    const source *s = u->item->source;
    const int family = family_of(u, s->through_quark);
    quarkd_source how = s->through;
    memcpy(how.site, u->item->how.site, sizeof(int[3]));
    how.site[3] = (u->item->how.site[3] + s->through.site[3]) % u->field->dims[3];
    TRY(take_set(u, SEQUENTIAL_SOURCE, family, family, &u->sequential_source));
    TRY(quarkd_make_sources(NULL, &how, u->counts[family], u->bench->spinors[SOLUTION][s->through_quark],
                            u->sequential_source, u->error));
    return solve_all(u, s->quarks, SEQUENTIAL);
}

/* ---- Measurements ---- */

static bool same_sink(const measurement *a, const measurement *b)
{
    const quarkd_smearing *x = &a->sink.how, *y = &b->sink.how;
    return a->links == b->links && x->kind == y->kind && x->width == y->width && x->steps == y->steps;
}

static quarkd_status smear_sinks(unit *u, const measurement *m, int q)
{
    if (!m->sink.given || (u->smeared_for[q] && same_sink(u->smeared_for[q], m)))
        return QUARKD_OK;
    u->smeared_for[q] = m;
    for (int sequential = 0; sequential <= (u->item->source->through_quark >= 0); sequential++) {
        spinor_set out;
        TRY(take_set(u, SINK + sequential, q, family_of(u, q), &out));
        TRY(quarkd_smear(u->loaded->links[m->links], &m->sink.how, u->counts[family_of(u, q)],
                         u->bench->spinors[SOLUTION + sequential][q], out, u->error));
    }
    return QUARKD_OK;
}

static void add_result(unit *u, const measurement *m, int first, int second, json_t *values)
{
    const quark *quarks = u->bench->plan->quarks;
    json_t *result =
        json_pack("{ss,s[s*s*]}", "measurement", m->entry.name, "quarks", first < 0 ? NULL : quarks[first].entry.name,
                  second < 0 ? NULL : quarks[second].entry.name);
    json_object_update_new(result, values);
    json_array_append_new(u->results, result);
}

static size_t count_values(const unit *u, const measurement *m, int q)
{
    const int momenta = m->how.momentum_count ? m->how.momentum_count : 1;
    return 2 * (size_t)quarkd_channels(m->how.kind, u->bench->plan->quarks[q].spins) * (size_t)momenta *
           (size_t)u->field->dims[3];
}

static quarkd_status contract(unit *u, const measurement *m, int first, int second, bool last_round)
{
    const plan *p = u->bench->plan;
    const role sink = m->sink.given ? SINK : SOLUTION;
    const size_t count = count_values(u, m, first);
    quarkd_contraction how = m->how;
    how.periodic = p->quarks[second].action.boundary[3] == 1;
    if (m->kind != LOOPS)
        memcpy(how.origin, u->item->how.site, sizeof how.origin);
    double *values = must_allocate(count, sizeof *values), **sums = &u->loops[m - p->measurements][first];
    spinor_set one = m->kind == LOOPS ? u->sources[family_of(u, first)]
                                      : u->bench->spinors[sink + (u->item->source->through_quark >= 0)][first];
    const quarkd_status status =
        quarkd_contract(&how, u->counts[family_of(u, first)], one, u->bench->spinors[sink][second], values, u->error);
    if (m->kind == LOOPS) {
        *sums = *sums ? *sums : must_allocate(count, sizeof *values);
        for (size_t i = 0; i < count; i++)
            values[i] = (*sums)[i] += values[i];
    }
    if (!status && last_round)
        add_result(u, m, first, m->kind == LOOPS ? -1 : second,
                   json_correlators(&how, p->quarks[first].spins, u->field->dims[3], values));
    free(values);
    return status;
}

static quarkd_status save(unit *u, const measurement *m, int q)
{
    const plan *p = u->bench->plan;
    const bool sequential = u->item->source->through_quark >= 0;
    char scratch[PATH_MAX], path[PATH_MAX], info[128];
    scratch_path(p, scratch);
    propagator_path(p, u->field, u->item, m, &p->quarks[q], path);
    snprintf(info, sizeof info, "quarkd %s, unit %s, gauge checksum %016llx", quarkd_version(), u->key,
             (unsigned long long)u->loaded->checksum);
    TRY(quarkd_propagator_write(scratch, m->bits, info, u->counts[family_of(u, q)],
                                sequential ? u->sequential_source : u->sources[family_of(u, q)],
                                u->bench->spinors[SOLUTION + sequential][q], u->error));
    add_result(u, m, q, -1, json_pack("{ss}", "file", basename(path)));
    return settle_file(scratch, path, u->error);
}

/* The two orders of a meson's quarks differ only by charge conjugation, unless one of them is sequential. */
static bool is_pair(const unit *u, const measurement *m, int first, int second)
{
    const bool ordered = m->kind == NUCLEON || u->item->source->through_quark >= 0;
    return has_bit(m->quarks, first) && has_bit(m->quarks, second) && family_of(u, first) == family_of(u, second) &&
           (first == second || (m->all_pairs && (first < second || ordered)));
}

static quarkd_status measure(unit *u, const measurement *m, bool last_round)
{
    const int quarks = u->bench->plan->quark_count;
    for (int q = 0; q < quarks; q++)
        if (has_bit(m->quarks, q))
            TRY(m->kind == PROPAGATOR ? save(u, m, q) : smear_sinks(u, m, q));
    for (int n = 0; m->kind != PROPAGATOR && n < quarks * quarks; n++)
        if (is_pair(u, m, n / quarks, n % quarks))
            TRY(contract(u, m, n / quarks, n % quarks, last_round));
    return QUARKD_OK;
}

/* ---- A whole unit ---- */

static quarkd_status run_round(unit *u, int first_piece, int pieces, bool last)
{
    const plan *p = u->bench->plan;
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
    TRY(solve_all(u, u->solved, SOLUTION));
    if (s->through_quark >= 0)
        TRY(solve_through(u));
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        if (has_bit(m->sources, s - p->sources))
            TRY(measure(u, m, last));
    return QUARKD_OK;
}

/* As many pieces of a noise vector as make up the columns of a propagator. */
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
    workbench *w = u->bench;
    const source *s = u->item->source;
    if (memcmp(w->dims, u->field->dims, sizeof w->dims) != 0)
        clear_bench(w);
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

static quarkd_status run_flow(unit *u)
{
    const measurement *m = u->item->flow;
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
    const plan *p = u->bench->plan;
    json_t *about = describe_field(u->field, u->loaded->checksum), *solves = json_object();
    json_object_update_new(about, json_pack("{so,so}", "checksum", json_checksum(u->loaded->checksum), "plaquette",
                                            json_number(u->loaded->plaquette)));
    if (u->field->path)
        json_object_set_new(about, "file", json_text(u->field->written));
    for (int q = 0; q < p->quark_count; q++)
        if (u->solves[q])
            json_object_set_new(solves, p->quarks[q].entry.name,
                                json_pack("{sI,sI,so}", "count", (json_int_t)u->solves[q], "iterations",
                                          (json_int_t)u->iterations[q], "largest_residual",
                                          json_number(u->residuals[q])));
    return json_pack("{si,ss,so,sO,so,sO}", "format", RECORD_FORMAT, "version", quarkd_version(), "field", about,
                     "parameters", u->item->parameters, "solves", solves, "results", u->results);
}

quarkd_status unit_compute(workbench *w, const field *f, const loaded_field *loaded, const item *i, const char *key,
                           json_t **record)
{
    unit *u = must_allocate(1, sizeof *u);
    *u = (unit){w, f, loaded, i, key, w->command->error, .results = json_array()};
    quarkd_status status = item_check(i, f->dims, u->error);
    if (!status)
        status = i->source ? run_source(u) : run_flow(u);
    *record = status ? NULL : make_record(u);
    for (int n = 0; n < MAX_ENTRIES * MAX_QUARKS; n++)
        free(u->loops[n / MAX_QUARKS][n % MAX_QUARKS]);
    json_decref(u->results);
    free(u);
    return status;
}

double unit_bytes(const plan *p, const item *i, const int dims[4])
{
    enum { SOLVER_VECTORS = 5, GAUGE_SITE_BYTES = 576, SPIN_BYTES = 48 };
    const source *s = i->source;
    if (!s)
        return 3.0 * GAUGE_SITE_BYTES * (double)sites_of(dims);
    const int pieces = item_pieces(i, dims) < pieces_in_round(p, i) ? item_pieces(i, dims) : pieces_in_round(p, i);
    bool smeared = false;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        smeared |= has_bit(m->sources, s - p->sources) && m->sink.given;
    double site_bytes = 0, widest = 0;
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++) {
        const double set =
            has_bit(s->quarks, q - p->quarks) ? pieces * item_columns(i, q->spins) * q->spins * SPIN_BYTES : 0;
        site_bytes +=
            set * ((1 + smeared) * (1 + (s->through_quark >= 0)) + SOLVER_VECTORS * (q->action.ls ? q->action.ls : 1));
        widest = fmax(widest, set);
    }
    return (site_bytes +
            widest * ((i->how.kind != QUARKD_POINT_SOURCE) + s->smearing.given + (s->through_quark >= 0))) *
           (double)sites_of(dims);
}
