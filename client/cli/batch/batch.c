/* quarkctl batch: finds what is left of a job, runs it or only counts it, and sums it up. */
#include "batch/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The daemon runs a user's solves up to these limits, and more in its queue gain nothing. */
enum { FULL_BATCHES = 128, RUNNING_SITES = 20 << 20, MAX_WORKERS = 64 };

static quarkd_status survey_fields(run *r, bool show, quarkd_error *err)
{
    const plan *p = r->plan;
    for (int i = 0; i < p->field_count; i++) {
        const field *f = &p->fields[i];
        field_state *state = &r->fields[i];
        state->done = must_allocate((size_t)(state->left = p->item_count), sizeof(bool));
        stamp_of(f, state->stamp);
        state->identified =
            !f->path || (*state->stamp && f->dims[0] && recall_checksum(p, state->stamp, &state->checksum));
        /* A dry run reads no links, so it assumes that a file which has only been touched is unchanged. */
        if (!state->identified && (!f->dims[0] || !*state->stamp || !show))
            recall_field(r, i);
        for (int n = 0; n < p->item_count; n++)
            count_unit(&r->all, p, f, &p->items[n]);
        if (state->identified)
            TRY(look_up_units(r, i, show, &r->earlier, err));
        state->wanted = state->left || (f->group->keeps_fields && !has_checkpoint(p, f->group, f->number));
    }
    return QUARKD_OK;
}

typedef struct {
    double unit, field, host; /* bytes */
    size_t sites;
} needs;

static needs largest_needs(const plan *p)
{
    const field *largest = p->fields;
    for (const field *f = p->fields; f < p->fields + p->field_count; f++)
        largest = sites_of(f->dims) > sites_of(largest->dims) ? f : largest;
    needs n = {.sites = sites_of(largest->dims)};
    for (const item *i = p->items; i < p->items + p->item_count; i++)
        n.unit = fmax(n.unit, unit_bytes(p, i, largest->dims));
    /* This counts, in whole fields of links, the packed copies and each quark's clover term or fat links. */
    double copies = 0;
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++)
        copies += !isnan(q->action.csw)                                              ? 2.5
                  : q->action.kind != QUARKD_ASQTAD && q->action.kind != QUARKD_HISQ ? 0
                  : q > p->quarks && q[-1].action.kind == q->action.kind &&
                          q[-1].action.naik_epsilon == q->action.naik_epsilon
                      ? 0
                      : 6;
    const double links = sizeof(double[72]) * (double)n.sites,
                 own = p->recipe_count + (largest->group->links.count > 0);
    n.field = links * (2 * own + copies);
    n.host = links * (own + 1);
    return n;
}

static quarkd_status choose_width(command *c, run *r, const needs *n)
{
    const plan *p = r->plan;
    quarkd_daemon_status *status;
    double limit = 0, columns = 1;
    TRY(quarkd_daemon_status_get(c->session, &status, c->error));
    for (size_t i = 0; i < status->counter_count; i++)
        if (strcmp(status->counters[i].name, "device_bytes_limit") == 0)
            limit = (double)status->counters[i].value;
    quarkd_daemon_status_free(status);
    const long pending = r->all.units - r->earlier.units;
    if (r->all.solves)
        columns = fmin((double)r->all.solves / (double)r->all.units, MAX_COLUMNS * p->quark_count);
    /* One more worker contracts and writes while the others solve. */
    const double wanted = 1 + ceil(fmin(FULL_BATCHES, RUNNING_SITES / (double)(n->sites + 1)) / fmax(columns, 1));
    const double fitting = floor((0.7 * limit - n->field) / (n->unit + n->field / p->item_count + 1));
    r->workers = (int)option_integer(&c->options, "parallel", 1, MAX_WORKERS,
                                     (int)fmax(1, fmin(fmin(wanted, fitting), fmin(MAX_WORKERS, (double)pending))));
    r->fields_at_once = (r->workers + p->item_count - 1) / p->item_count;
    r->fields_at_once += 1 + (fitting >= 2 * r->workers) * (r->fields_at_once / 2);
    return c->error->status;
}

static void show_counts(command *c, const run *r, const needs *n)
{
    const plan *p = r->plan;
    const int fields = r->fields_at_once < p->field_count ? r->fields_at_once : p->field_count;
    const double device = r->workers * n->unit + fields * n->field, host = fields * n->host;
    say(c, "%d fields x %d sources and flows = %ld units, with %d quarks and %ld solves\n", p->field_count,
        p->item_count, r->all.units, p->quark_count, r->all.solves);
    if (r->earlier.saved)
        say(c, "saved propagators stand for %ld solves\n", r->earlier.saved);
    say(c, "%ld units are done already, which leaves %ld solves\n", r->earlier.units,
        r->all.solves - r->earlier.solves - r->earlier.saved);
    say(c,
        "%d units and %d fields at once take about %.0f MiB on the device and %.0f MiB here; one unit needs %.0f MiB\n",
        r->workers, fields, ceil(device / 0x1p20), ceil(host / 0x1p20), ceil((n->unit + n->field) / 0x1p20));
    fflush(stdout);
    json_object_update_new(c->report,
                           json_pack("{si,sI,sI,si,sI,sI}", "fields", p->field_count, "units", (json_int_t)r->all.units,
                                     "solves", (json_int_t)r->all.solves, "parallel", r->workers, "device_bytes",
                                     (json_int_t)device, "host_bytes", (json_int_t)host));
}

/* Reports the files that no loader will try. A missing file is no failure if all its units are done. */
static void note_unreadable(command *c, const run *r, bool dry)
{
    json_t *away = json_array();
    for (int i = 0; i < r->plan->field_count; i++) {
        const field *f = &r->plan->fields[i];
        const field_state *state = &r->fields[i];
        quarkd_error cause;
        int dims[4];
        if (state->recalled && !*state->stamp && !state->left) {
            say(c, "%s is away; its results are kept, and count in the summary\n", f->written);
            json_array_append_new(away, json_text(f->written));
        } else if (f->path && (dry || (state->recalled && !state->wanted)) && !(f->group->dims && *state->stamp) &&
                   quarkd_gauge_file_dims(f->path, dims, &cause)) {
            json_array_append_new(r->failures, json_failure(f, NULL, &cause));
        }
    }
    report(c, "away", away);
}

static void foretell_moves(command *c, const run *r)
{
    enum { MAX_LISTED = 20 };
    const plan *p = r->plan;
    int touched = 0;
    for (int i = 0; i < p->field_count; i++)
        touched += r->fields[i].recalled && *r->fields[i].stamp;
    if (touched)
        say(c, "%d gauge files will be read again; if their links have changed, their results will be superseded\n",
            touched);
    json_t *names = results_superseded(p);
    const size_t count = json_array_size(names);
    if (count)
        say(c, "%zu files of other jobs or fields will move to %s/" SUPERSEDED ", and the summary with them:\n", count,
            p->output);
    for (size_t i = 0; i < count && i < MAX_LISTED; i++)
        say(c, "  %s\n", json_string_value(json_array_get(names, i)));
    if (count > MAX_LISTED)
        say(c, "  and %zu more, which --json lists\n", count - MAX_LISTED);
    report(c, "will_move", names);
}

/* If all new work has failed, the run has nothing to replace earlier results with, and leaves them alone. */
static quarkd_status conclude(command *c, run *r, double seconds)
{
    const plan *p = r->plan;
    for (int i = 0; i < p->field_count; i++)
        if (!r->fields[i].left)
            TRY(field_retire(p, &p->fields[i], c->error));
    json_t *names = results_superseded(p);
    const bool in_vain = !r->computed.units && r->failed.units;
    if (!in_vain)
        results_move_aside(p, names, c->error);
    json_decref(names);
    const bool has_results = !in_vain || r->earlier.units;
    if (!c->error->status && (has_results || !summary_exists(p, MEANS)))
        summarise(c, r, !has_results);
    TRY(c->error->status);
    say(c, "\n%ld units and %ld solves in %.1f s, and %ld units from before; see %s/report.html\n", r->computed.units,
        r->computed.solves - r->computed.saved, seconds, r->earlier.units, p->output);
    if (history_moves(p->history))
        say(c, "%ld earlier files have moved to %s/" SUPERSEDED "\n", history_moves(p->history), p->output);
    report(c, "moved", json_integer(history_moves(p->history)));
    return QUARKD_OK;
}

static quarkd_status list_failures(command *c, const run *r)
{
    const size_t count = json_array_size(r->failures);
    report(c, "failures", json_incref(r->failures));
    for (size_t i = 0; i < count && !c->json; i++) {
        const json_t *f = json_array_get(r->failures, i), *item_name = json_object_get(f, "item");
        char line[1024];
        snprintf(line, sizeof line, "%s/%s%s%s: %s", json_string_value(json_object_get(f, "group")),
                 json_string_value(json_object_get(f, "field")), json_is_string(item_name) ? "/" : "",
                 json_is_string(item_name) ? json_string_value(item_name) : "",
                 json_string_value(json_object_get(f, "error")));
        fflush(stdout);
        print_error(line);
    }
    return count
               ? complain(c->error, QUARKD_BAD_FILE,
                          "%zu of the fields or units failed; the others are sound, and the next run tries these again",
                          count)
               : QUARKD_OK;
}

static quarkd_status carry_out(command *c, plan *p, run *r, int *lock)
{
    const bool dry = option_text(&c->options, "dry-run");
    TRY(dry ? command_connect_to_check(c) : command_connect(c));
    TRY(plan_check(p, r->session = c->session, c->error));
    const needs n = largest_needs(p);
    if (!dry)
        TRY(state_open(p, lock, c->error));
    TRY(survey_fields(r, !dry, c->error));
    TRY(choose_width(c, r, &n));
    show_counts(c, r, &n);
    const double start = seconds_now();
    note_unreadable(c, r, dry);
    if (dry)
        foretell_moves(c, r);
    else
        run_pending(r, c->error);
    const double seconds = seconds_now() - start;
    json_object_update_new(c->report,
                           json_pack("{sI,sI,sI,sI,sf}", "units_reused", (json_int_t)r->earlier.units, "units_computed",
                                     (json_int_t)r->computed.units, "solves_computed",
                                     (json_int_t)(r->computed.solves - r->computed.saved), "solves_saved",
                                     (json_int_t)(dry ? r->earlier.saved : r->computed.saved), "seconds", seconds));
    if (!dry && !c->error->status)
        conclude(c, r, seconds);
    list_failures(c, r);
    return c->error->status;
}

quarkd_status run_batch(command *c)
{
    if (!c->options.operand)
        return complain(c->error, QUARKD_INVALID, "batch needs a job file");
    plan *p;
    if (plan_read(c->options.operand, &p, c->error) == QUARKD_OK) {
        run r = {p, .fields = must_allocate((size_t)p->field_count, sizeof(field_state)),
                 .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .failures = json_array()};
        int lock = -1;
        carry_out(c, p, &r, &lock);
        if (lock >= 0)
            close(lock);
        for (int i = 0; i < p->field_count; i++)
            free(r.fields[i].done);
        free(r.fields);
        json_decref(r.failures);
    }
    plan_destroy(p);
    return c->error->status;
}
