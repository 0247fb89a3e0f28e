/* The end of a batch. A field's sources of one entry are averaged, and the fields of a group are the samples. */
#include "batch/run.h"
#include "batch/statistics.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLOTS = 12 };

typedef struct {
    json_t *labels; /* in the order of the table's columns */
    series series;
    int last_field, weight; /* of the last sample, and how many sources it has */
} correlator;

typedef struct {
    const plan *plan;
    correlator *all;
    int count;
    json_t *places;
    bool open_field;     /* that of the record at hand */
    bool lacks_partners; /* a usual channel was not solved for */
} collection;

static correlator *find_correlator(collection *c, json_t *labels, series model)
{
    char key[1024];
    key[json_dumpb(labels, key, sizeof key - 1, JSON_COMPACT) % sizeof key] = 0;
    if (!json_object_get(c->places, key)) {
        c->all = with_room(c->all, c->count, sizeof *c->all);
        c->all[c->count] = (correlator){json_incref(labels), model, -1};
        json_object_set_new(c->places, key, json_integer(c->count++));
    }
    json_decref(labels);
    return &c->all[json_integer_value(json_object_get(c->places, key))];
}

/* Adds a row to the running mean of the field's sample. `im` may be NULL. */
static void add_row(correlator *to, int field_index, const json_t *re, const json_t *im)
{
    series *s = &to->series;
    const size_t numbers = 2 * (size_t)s->length;
    if (to->last_field != field_index) {
        s->samples = with_room(s->samples, s->count++, numbers * sizeof(double));
        to->last_field = field_index;
        to->weight = 0;
    }
    double *mean = s->samples + (size_t)(s->count - 1) * numbers;
    to->weight++;
    for (size_t i = 0; i < numbers; i++)
        mean[i] += (json_number_value(json_array_get(i % 2 ? im : re, i / 2)) - mean[i]) / to->weight;
}

static json_t *labels_of(const field *f, const item *i, const json_t *result, json_t *channel, const json_t *momentum)
{
    const json_t *quarks = json_object_get(result, "quarks");
    return json_pack("{ss,so,ss?,sO,sO?,sO?,so,sO?}", "group", f->group->entry.name, "dims", json_dims(f->dims),
                     "source", i->source ? i->source->entry.name : NULL, "measurement",
                     json_object_get(result, "measurement"), "quark", json_array_get(quarks, 0), "other",
                     json_array_get(quarks, 1), "channel", channel, "momentum", momentum);
}

static bool has_row(const json_t *result, size_t channel, size_t momentum)
{
    return json_is_number(
        json_array_get(json_array_get(json_array_get(json_object_get(result, "re"), channel), momentum), 0));
}

/* Gives the channels as bits. The mesons of twisted quarks are channels of their own in the record. */
static unsigned find_channels(const json_t *result, const char *name, quarkd_contraction_kind kind, int spins)
{
    const char *own;
    for (size_t i = 0; (own = json_string_value(json_array_get(json_object_get(result, "channels"), i))) && i < 32; i++)
        if (is_word(name, strcspn(name, ","), own))
            return 1u << i;
    return channels_named(name, kind, spins);
}

static const char *usual_channels(const measurement *m, const source *s)
{
    return m->kind == NUCLEON   ? "positive,both"
           : m->kind == LOOPS   ? "1"
           : is_two_point(m, s) ? "pion,rho"
                                : "pion,gx,gy,gz,gt,x,y,z";
}

static json_t *json_lower_case(const char *name)
{
    char word[32] = "";
    name += strspn(name, " ");
    for (size_t i = 0; i < strcspn(name, ", ") && i + 1 < sizeof word; i++)
        word[i] = (char)tolower((unsigned char)name[i]);
    return json_string(word);
}

/* A meson that cannot travel round the lattice is not folded. */
static mass_form meson_form(const collection *c, const json_t *result)
{
    const char *name = json_string_value(json_array_get(json_object_get(result, "quarks"), 0));
    bool open = c->open_field;
    for (const quark *q = c->plan->quarks; name && q < c->plan->quarks + c->plan->quark_count; q++)
        open |= q->action.boundary[3] == QUARKD_OPEN && strcmp(q->entry.name, name) == 0;
    return open ? LOG_MASS : COSH_MASS;
}

static bool is_listed(const char *list, const char *name)
{
    for (; list; list = next_name(list))
        if (is_word(list, strcspn(list, ","), name))
            return true;
    return false;
}

/* By default it takes every channel but those of negative parity. */
static void add_named_channels(collection *c, int index, const item *i, const measurement *m, const json_t *result)
{
    const field *f = &c->plan->fields[index];
    const series model = {.length = f->dims[3],
                          .form = m->kind == BARYONS      ? LOG_MASS
                                  : m->kind == SPIN_TASTE ? COSH_MASS
                                                          : NO_MASS,
                          m->kind == SPIN_TASTE ? 2 : 1,
                          {m->fit[0], m->fit[1]}};
    const json_t *re = json_object_get(result, "re"), *im = json_object_get(result, "im"), *momentum;
    for (size_t n = 0; m->names[n]; n++) {
        const bool wanted = m->channels ? is_listed(m->channels, m->names[n]) : !strstr(m->names[n], "-negative");
        for (size_t p = 0; wanted && (momentum = json_array_get(json_object_get(result, "momenta"), p)); p++)
            add_row(find_correlator(c, labels_of(f, i, result, json_string(m->names[n]), momentum), model), index,
                    json_array_get(json_array_get(re, n), p), json_array_get(json_array_get(im, n), p));
    }
}

static void add_result(collection *c, int index, const item *i, const measurement *m, const json_t *result)
{
    static const char *const of_flow[] = {"plaquette_energy", "clover_energy", "charge"};
    const field *f = &c->plan->fields[index];
    for (int n = 0; m->kind == FLOW && n < COUNT(of_flow); n++)
        add_row(find_correlator(c, labels_of(f, i, result, json_string(of_flow[n]), NULL),
                                (series){.length = m->flow.steps + 1}),
                index, json_object_get(result, of_flow[n]), NULL);
    if (m->kind > FLOW)
        add_named_channels(c, index, i, m, result);
    if (m->kind > LOOPS)
        return;

    const json_t *re = json_object_get(result, "re"), *im = json_object_get(result, "im"), *momentum;
    const int spins = (int)json_array_size(re) >= quarkd_channels(m->how.kind, 4) ? 4 : 1;
    const series model = {.length = f->dims[3],
                          .form = m->kind == NUCLEON                                ? LOG_MASS
                                  : m->kind == MESONS && is_two_point(m, i->source) ? meson_form(c, result)
                                                                                    : NO_MASS,
                          spins == 1 ? 2 : 1,
                          {m->fit[0], m->fit[1]}};
    for (const char *name = m->channels ? m->channels : usual_channels(m, i->source); name; name = next_name(name)) {
        for (size_t p = 0; (momentum = json_array_get(json_object_get(result, "momenta"), p)); p++) {
            for (unsigned left = find_channels(result, name, m->how.kind, spins); left; left &= left - 1) {
                const size_t channel = (size_t)__builtin_ctz(left);
                c->lacks_partners |= !has_row(result, channel, p);
                if (has_row(result, channel, p))
                    add_row(find_correlator(c, labels_of(f, i, result, json_lower_case(name), momentum), model), index,
                            json_array_get(json_array_get(re, channel), p),
                            json_array_get(json_array_get(im, channel), p));
            }
        }
    }
}

/* Rough solves are unbiased only together with all their corrections. */
static bool counts(const plan *p, const field_state *state, const item *i)
{
    bool done = state->done[i - p->items];
    for (int n = 0; i->source && i->source->exact && n < i->source->item_count; n++)
        done = done && state->done[i->source->first_item + n];
    return done;
}

static void collect_field(collection *c, const run *r, int index)
{
    const plan *p = c->plan;
    for (const item *i = p->items; i < p->items + p->item_count; i++) {
        char key[KEY_SIZE], job[KEY_SIZE];
        unit_key(&p->fields[index], r->fields[index].checksum, i, key);
        json_t *record = counts(p, &r->fields[index], i) ? record_load(p, key, job) : NULL;
        const json_t *result;
        c->open_field = json_is_true(json_object_get(json_object_get(record, "field"), "open"));
        for (size_t n = 0; (result = json_array_get(json_object_get(record, "results"), n)); n++) {
            const char *name = json_string_value(json_object_get(result, "measurement"));
            for (const measurement *m = p->measurements; name && m < p->measurements + p->measurement_count; m++)
                if (strcmp(m->entry.name, name) == 0)
                    add_result(c, index, i, m, result);
        }
        json_decref(record);
    }
}

/* Files of a group that hold the same links are one sample, and the first with the most units stands for them. This
 * gives that field's index for each field. The caller frees the array. */
static int *find_originals(const run *r)
{
    const plan *p = r->plan;
    int *originals = must_allocate((size_t)p->field_count, sizeof *originals);
    json_t *best = json_object();
    for (int n = 0; n < 2 * p->field_count; n++) {
        const int i = n % p->field_count;
        char key[128];
        snprintf(key, sizeof key, "%d %016llx", (int)(p->fields[i].group - p->groups),
                 (unsigned long long)r->fields[i].checksum);
        const json_t *found = json_object_get(best, key);
        originals[i] = i;
        if (!p->fields[i].path || !r->fields[i].identified)
            continue;
        if (!found || r->fields[i].left < r->fields[json_integer_value(found)].left)
            json_object_set_new(best, key, json_integer(i));
        else
            originals[i] = (int)json_integer_value(found);
    }
    json_decref(best);
    return originals;
}

static void collect_fields(command *c, collection *all, const run *r)
{
    const field *fields = r->plan->fields;
    int *originals = find_originals(r);
    json_t *copies = json_array();
    for (int i = 0; i < r->plan->field_count; i++) {
        if (originals[i] == i) {
            collect_field(all, r, i);
            continue;
        }
        say(c, "%s holds the same links as %s, so the summary counts it once\n", fields[i].written,
            fields[originals[i]].written);
        json_array_append_new(copies, json_pack("{so,so}", "file", json_text(fields[i].written), "copy_of",
                                                json_text(fields[originals[i]].written)));
    }
    free(originals);
    report(c, "copies", copies);
    if (all->lacks_partners)
        say(c, "staggered walls and noise give a channel other than the pion only if `channels` names it, since each "
               "takes further solves\n");
}

/* A list has commas between its numbers, and what does not apply is a dash. */
static void print_labels(FILE *out, const json_t *labels, bool as_title)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)labels, key, value)
    {
        fputs(json_is_string(value) ? json_string_value(value) : json_is_null(value) ? "-" : "", out);
        for (size_t i = 0; i < json_array_size(value); i++)
            fprintf(out, i ? ",%lld" : "%lld", json_integer_value(json_array_get(value, i)));
        fputc(as_title ? ' ' : '\t', out);
    }
}

static json_t *json_estimates(const estimate *e, int count, bool errors)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_number(errors ? e[i].error : e[i].value));
    return list;
}

static void show_correlator(command *c, const correlator *one, FILE *table, json_t *list, int *plots)
{
    const series *s = &one->series;
    estimate *masses = must_allocate(2 * (size_t)s->length, sizeof *masses), *means = masses + s->length, fitted;
    const int times = series_masses(s, masses, &fitted);
    for (int t = 0; t < s->length; t++) {
        const estimate im = series_mean(s, t, 1), mass = t < times ? masses[t] : (estimate){NAN, NAN};
        means[t] = series_mean(s, t, 0);
        print_labels(table, one->labels, false);
        fprintf(table, "%d\t%d", s->count, t);
        for (const estimate *e = (estimate[]){means[t], im, mass}, *end = e + 3; e < end; e++)
            fprintf(table, "\t%.16e\t%.6e", isnan(e->value) ? NAN : e->value, fabs(e->error));
        fputc('\n', table);
    }
    json_t *entry_json = json_copy(one->labels);
    json_object_update_new(entry_json, json_pack("{si,so,so,so,so,so,so}", "fields", s->count, "mean",
                                                 json_estimates(means, s->length, false), "error",
                                                 json_estimates(means, s->length, true), "effective_mass",
                                                 json_estimates(masses, times, false), "effective_mass_error",
                                                 json_estimates(masses, times, true), "mass", json_number(fitted.value),
                                                 "mass_error", json_number(fitted.error)));
    json_array_append_new(list, entry_json);
    const bool fits = s->fit[1] >= s->fit[0], plotted = times && (*plots)++ < MAX_PLOTS;
    if (!c->json && times && (plotted || fits)) {
        putchar('\n');
        print_labels(stdout, one->labels, true);
        say(c, "(%d fields)", s->count);
        if (fits)
            say(c, ": mass %.4f +- %.4f from t = %d to %d", fitted.value, fitted.error, s->fit[0], s->fit[1]);
        say(c, "\n");
    }
    if (plotted)
        plot_masses(c, masses, times, s, fitted);
    free(masses);
}

quarkd_status summarise(command *c, const run *r)
{
    collection all = {r->plan, .places = json_object()};
    collect_fields(c, &all, r);
    char *text = NULL;
    size_t size;
    int plots = 0;
    FILE *table = open_memstream(&text, &size);
    json_t *list = json_array();
    report(c, "summary", list);
    if (table)
        fputs("group\tdims\tsource\tmeasurement\tquark\tother\tchannel\tmomentum\tfields\tt\tre\tre_error\tim\tim_"
              "error\tmass\tmass_error\n",
              table);
    for (correlator *one = all.all; one < all.all + all.count; one++) {
        if (table)
            show_correlator(c, one, table, list, &plots);
        json_decref(one->labels);
        free(one->series.samples);
    }
    if (plots > MAX_PLOTS)
        say(c, "\n%d more effective masses are in summary.tsv\n", plots - MAX_PLOTS);
    const quarkd_status status = table && fclose(table) == 0
                                     ? summary_show(r->plan, text, size, c->error)
                                     : complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    free(text);
    free(all.all);
    json_decref(all.places);
    return status;
}
