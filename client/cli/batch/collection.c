#include "batch/collection.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static labelled_series *find_series(series_list *c, json_t *labels, series model)
{
    char key[1024];
    key[json_dumpb(labels, key, sizeof key - 1, JSON_COMPACT) % sizeof key] = 0;
    if (!json_object_get(c->places, key)) {
        c->all = with_room(c->all, c->count, sizeof *c->all);
        c->all[c->count] = (labelled_series){json_incref(labels), model, -1};
        json_object_set_new(c->places, key, json_integer(c->count++));
    }
    json_decref(labels);
    labelled_series *found = &c->all[json_integer_value(json_object_get(c->places, key))];
    if (model.latest_source > found->series.latest_source)
        found->series.latest_source = model.latest_source;
    return found;
}

/* Adds a row to the running mean of the field's sample. `im` may be NULL. */
static void add_row(labelled_series *to, int field_index, const json_t *re, const json_t *im)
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

static const quark *quark_of(const collection *c, const json_t *result)
{
    const char *name = json_string_value(json_array_get(json_object_get(result, "quarks"), 0));
    for (const quark *q = c->plan->quarks; name && q < c->plan->quarks + c->plan->quark_count; q++)
        if (strcmp(q->entry.name, name) == 0)
            return q;
    return NULL;
}

/* A meson that cannot travel round the lattice is not folded. */
static series correlator_model(const collection *c, const field *f, const item *i, const measurement *m,
                               const json_t *result, mass_form form, int spins)
{
    const quark *q = quark_of(c, result);
    const bool open = c->open_field || (q && q->action.boundary[3] == QUARKD_OPEN);
    return (series){.length = f->dims[3],
                    .form = open && form == COSH_MASS ? LOG_MASS : form,
                    .step = spins == 1 ? 2 : 1,
                    .fit = {m->fit[0], m->fit[1]},
                    .latest_source = open ? i->how.site[3] : 0};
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
    const quark *q = quark_of(c, result);
    const bool folded = m->kind == SPIN_TASTE || m->kind == LOW_MODE_MESONS;
    const mass_form form = m->kind == BARYONS ? LOG_MASS : folded ? COSH_MASS : NO_MASS;
    const series model = correlator_model(c, f, i, m, result, form, q ? q->spins : 4);
    const json_t *re = json_object_get(result, "re"), *im = json_object_get(result, "im"), *momentum;
    for (size_t n = 0; m->names[n]; n++) {
        const bool wanted = has_row(result, n, 0) &&
                            (m->channels ? is_listed(m->channels, m->names[n]) : !strstr(m->names[n], "-negative"));
        for (size_t p = 0; wanted && (momentum = json_array_get(json_object_get(result, "momenta"), p)); p++)
            add_row(find_series(&c->correlators, labels_of(f, i, result, json_string(m->names[n]), momentum), model),
                    index, json_array_get(json_array_get(re, n), p), json_array_get(json_array_get(im, n), p));
    }
}

static void add_result(collection *c, int index, const item *i, const measurement *m, const json_t *result)
{
    static const char *const of_flow[] = {"plaquette_energy", "clover_energy", "charge"};
    const field *f = &c->plan->fields[index];
    for (int n = 0; m->kind == FLOW && n < COUNT(of_flow); n++)
        add_row(find_series(&c->correlators, labels_of(f, i, result, json_string(of_flow[n]), NULL),
                            (series){.length = m->flow.steps + 1}),
                index, json_object_get(result, of_flow[n]), NULL);
    if (m->kind > FLOW)
        add_named_channels(c, index, i, m, result);
    if (m->kind > LOOPS)
        return;

    const json_t *re = json_object_get(result, "re"), *im = json_object_get(result, "im"), *momentum;
    const int spins = (int)json_array_size(re) >= quarkd_channels(m->how.kind, 4) ? 4 : 1;
    const mass_form form = m->kind == NUCLEON                                ? LOG_MASS
                           : m->kind == MESONS && is_two_point(m, i->source) ? COSH_MASS
                                                                             : NO_MASS;
    const series model = correlator_model(c, f, i, m, result, form, spins);
    for (const char *name = m->channels ? m->channels : usual_channels(m, i->source); name; name = next_name(name)) {
        for (size_t p = 0; (momentum = json_array_get(json_object_get(result, "momenta"), p)); p++) {
            for (unsigned left = find_channels(result, name, m->how.kind, spins); left; left &= left - 1) {
                const size_t channel = (size_t)__builtin_ctz(left);
                c->lacks_partners |= !has_row(result, channel, p);
                if (has_row(result, channel, p))
                    add_row(
                        find_series(&c->correlators, labels_of(f, i, result, json_lower_case(name), momentum), model),
                        index, json_array_get(json_array_get(re, channel), p),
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

static void add_number(labelled_series *to, int field_index, double value)
{
    json_t *row = json_pack("[f]", value);
    add_row(to, field_index, row, NULL);
    json_decref(row);
}

static json_t *ensemble_labels(const field *f, const char *quark_name)
{
    return json_pack("{ss,so,ss*}", "group", f->group->entry.name, "dims", json_dims(f->dims), "quark", quark_name);
}

static void add_statistics(collection *c, int index, const json_t *record)
{
    const field *f = &c->plan->fields[index];
    const char *name;
    const json_t *own;
    add_number(find_series(&c->plaquettes, ensemble_labels(f, NULL), (series){.length = 1}), index,
               json_number_value(json_object_get(json_object_get(record, "field"), "plaquette")));
    json_object_foreach(json_object_get(record, "solves"), name, own)
    {
        labelled_series *s = find_series(&c->iterations, ensemble_labels(f, name), (series){.length = 1});
        const json_int_t count = json_integer_value(json_object_get(own, "count"));
        add_number(s, index, json_number_value(json_object_get(own, "iterations")) / fmax(1, (double)count));
        s->solves += (long)count;
        s->largest_residual = fmax(s->largest_residual, json_number_value(json_object_get(own, "largest_residual")));
    }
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
        if (record)
            add_statistics(c, index, record);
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

static int compare_fields(const void *a, const void *b)
{
    const field *first = *(const field *const *)a, *second = *(const field *const *)b;
    return first->group != second->group ? (int)(first->group - second->group) : strverscmp(first->name, second->name);
}

collection collection_create(const run *r)
{
    const plan *p = r->plan;
    collection c = {p, {.places = json_object()}, {.places = json_object()}, {.places = json_object()}, json_array()};
    int *originals = find_originals(r);
    const field **order = must_allocate((size_t)p->field_count, sizeof(const field *));
    for (int i = 0; i < p->field_count; i++)
        order[i] = &p->fields[i];
    qsort(order, (size_t)p->field_count, sizeof(const field *), compare_fields);
    for (int n = 0; n < p->field_count; n++) {
        const int i = (int)(order[n] - p->fields);
        if (originals[i] == i)
            collect_field(&c, r, i);
        else
            json_array_append_new(c.copies, json_pack("{so,so}", "file", json_text(p->fields[i].written), "copy_of",
                                                      json_text(p->fields[originals[i]].written)));
    }
    for (labelled_series *one = c.correlators.all; one < c.correlators.all + c.correlators.count; one++) {
        one->masses = must_allocate((size_t)one->series.length, sizeof *one->masses);
        one->times = series_masses(&one->series, one->masses, &one->fitted);
    }
    free(order);
    free(originals);
    return c;
}

static void destroy_list(series_list *list)
{
    for (int i = 0; i < list->count; i++) {
        json_decref(list->all[i].labels);
        free(list->all[i].series.samples);
        free(list->all[i].masses);
    }
    free(list->all);
    json_decref(list->places);
}

void collection_destroy(collection *c)
{
    destroy_list(&c->correlators);
    destroy_list(&c->plaquettes);
    destroy_list(&c->iterations);
    json_decref(c->copies);
}
