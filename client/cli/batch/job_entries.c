/* The quarks and sources of a job file, and the items of work that they make. */
#include "batch/history.h"
#include "batch/job_file.h"
#include "batch/passes.h"
#include "batch/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int add_recipe(const mapping *m, const char *key)
{
    plan *p = m->file->plan;
    const char *text = option_text(m->options, key);
    if (!text || is_word(text, strlen(text), "none"))
        return 0;
    int place = 1;
    while (place < p->recipe_count && strcmp(p->recipes[place].text, text) != 0)
        place++;
    p->recipe_count += place == p->recipe_count;
    p->recipes[place].text = text;
    p->recipes[place].recipe = read_recipe(m->options, key);
    return place;
}

void forbid(options *o, bool wrong, const char *why, const char *const *keys)
{
    for (; wrong && *keys; keys++)
        if (option_text(o, *keys))
            complain(&o->error, QUARKD_INVALID, "--%s %s", *keys, why);
}

int read_gamma(options *o, const char *key, int spins, int fallback)
{
    return option_choice(o, key, channel_names(QUARKD_MESONS, spins), fallback);
}

int read_momenta(options *o, const char *key, int *momenta, int most)
{
    double values[3 * MAX_MOMENTA];
    const int count = option_reals(o, key, values, 3 * most);
    for (int i = 0; i < count; i++) {
        if (count % 3 || fabs(values[i]) > 4096 || values[i] != floor(values[i]))
            complain(&o->error, QUARKD_INVALID, "--%s takes three whole numbers for a momentum, in units of 2 pi / L",
                     key);
        else
            momenta[i] = (int)values[i];
    }
    return count / 3;
}

/* ---- Quarks ---- */

static quarkd_status read_quarks(job_file *f, const yaml_node_t *node)
{
    plan *p = f->plan;
    mapping m;
    TRY(mapping_open(f, node, KEYS_OF_QUARK | GROUP_ACTION | GROUP_SOLVER | GROUP_STORAGE | GROUP_URGENCY, &m));
    quarkd_action actions[MAX_MASSES] = {QUARKD_ACTION_INIT};
    const int count = read_actions(m.options, actions, MAX_MASSES);
    quark model = {mapping_entry(&m, action_names[actions->kind], p->quarks, sizeof model, p->quark_count),
                   .options = QUARKD_OPTIONS_INIT, quarkd_action_spins(actions), add_recipe(&m, "operator-links")};
    read_solver(m.options, &model.options);
    FORBID(m.options, true, "makes a doublet, which has no contractions here; quarkctl propagator gives its pion",
           "epsilon");
    if (p->quark_count + count > MAX_QUARKS)
        complain(&m.options->error, QUARKD_INVALID, "with this entry the job has more than %d quarks", MAX_QUARKS);
    TRY(mapping_check(&m));
    const char *mass_key = actions->kappa ? "kappa" : "mass";
    for (const quarkd_action *a = actions; a < actions + count; a++) {
        quark *q = &p->quarks[p->quark_count];
        *q = model;
        q->action = *a;
        if (is_list(m.options, mass_key))
            q->entry.name = plan_text(p, "%s-%.15g", q->entry.name, a->kappa ? a->kappa : a->mass);
        if (is_list(m.options, "mu"))
            q->entry.name = plan_text(p, "%s-%.15g", q->entry.name, a->mu);
        q->entry.parameters = plan_keep(p, json_copy(model.entry.parameters));
        json_object_update_new(q->entry.parameters, json_pack("{sf,sf}", mass_key, a->kappa ? a->kappa : a->mass, "tol",
                                                              q->options.tolerance));
        if (is_list(m.options, "mu"))
            json_object_set_new(q->entry.parameters, "mu", json_real(a->mu));
        if (option_text(m.options, "naik-epsilon"))
            json_object_set_new(q->entry.parameters, "naik-epsilon", json_real(a->naik_epsilon));
        for (const quark *other = p->quarks; other < q; other++)
            if (strcmp(other->entry.name, q->entry.name) == 0)
                complain(&m.options->error, QUARKD_INVALID,
                         "two quarks are called \"%s\"; change the --name, or the --%s", q->entry.name,
                         is_list(m.options, "mu") ? "mu" : mass_key);
        p->quark_count++;
    }
    return mapping_check(&m);
}

bit_set entries_named(const mapping *m, const char *key, const void *entries, size_t size, int count)
{
    bit_set set = 0;
    const char *name;
    for (int n = 0; (name = text_of_item(m, key, n)); n++) {
        bit_set exact = 0, family = 0;
        for (int i = 0; i < count; i++) {
            const char *own = ((const entry *)((const char *)entries + (size_t)i * size))->name;
            const size_t length = strlen(name);
            exact |= (bit_set)(strcmp(own, name) == 0) << i;
            family |= (bit_set)(size == sizeof(quark) && strncmp(own, name, length) == 0 && own[length] == '-' &&
                                strspn(own + length, "-0123456789") > 1)
                      << i;
        }
        if (!exact && !family)
            complain(&m->options->error, QUARKD_INVALID, "--%s has \"%.100s\", and the job has none of that name", key,
                     name);
        set |= exact ? exact : family;
    }
    return set;
}

int quark_named(const mapping *m, const char *key)
{
    const plan *p = m->file->plan;
    const bit_set named = entries_named(m, key, p->quarks, sizeof(quark), p->quark_count);
    FORBID(m->options, named & (named - 1), "must name one quark", key);
    return named ? __builtin_ctzll(named) : -1;
}

/* ---- Sources ---- */

static void read_dilution(options *o, source *s, quarkd_source *how)
{
    size_t length = 0;
    for (const char *word = option_text(o, "dilution"); word; word = word[length] ? word + length + 1 : NULL) {
        length = strcspn(word, ",");
        const size_t before_slash = strcspn(word, ",/");
        char *after = NULL;
        const long pieces = word[before_slash] == '/' ? strtol(word + before_slash + 1, &after, 10) : 0;
        if (is_word(word, length, "spin"))
            how->all_spins = false;
        else if (is_word(word, length, "colour") || is_word(word, length, "color"))
            how->all_colours = false;
        else if (is_word(word, length, "even-odd"))
            s->parity_pieces = 2;
        else if (how->time_step && is_word(word, before_slash, "time") &&
                 (!after || (after == word + length && pieces > 0 && pieces <= 4096)))
            s->time_pieces = (int)pieces;
        else
            complain(&o->error, QUARKD_INVALID,
                     "--dilution has \"%.*s\"; it takes spin, colour, even-odd, and for noise on the whole lattice "
                     "time or time/N",
                     (int)length, word);
    }
}

static void read_sequence(const mapping *m, source *s)
{
    options *o = m->options;
    const plan *p = m->file->plan;
    s->through = (quarkd_source)QUARKD_SOURCE_INIT;
    s->through.kind = QUARKD_SEQUENTIAL_SOURCE;
    s->through_quark = quark_named(m, "through-quark");
    FORBID(o, s->through_quark < 0, "is for a sequential source, which needs through-quark", "through-time",
           "through-gamma", "through-momentum");
    if (s->through_quark < 0)
        return;
    const int spins = p->quarks[s->through_quark].spins;
    option_required(o, "through-time");
    s->through.site[3] = (int)option_integer(o, "through-time", 0, 4095, 0);
    s->through.gamma = read_gamma(o, "through-gamma", spins, spins == 4 ? QUARKD_G5 : 0);
    read_momenta(o, "through-momentum", s->through.momentum, 1);
}

item *add_item(const mapping *m)
{
    plan *p = m->file->plan;
    if (p->item_count == MAX_ITEMS)
        complain(&m->options->error, QUARKD_INVALID, "with this entry the job has more than %d sources", MAX_ITEMS);
    if (m->options->error.status)
        return NULL;
    p->items = with_room(p->items, p->item_count, sizeof(item));
    return &p->items[p->item_count++];
}

static void add_hits(const mapping *m, source *s, const char *text, json_t *seen)
{
    plan *p = m->file->plan;
    options *o = m->options;
    quarkd_source how = parse_source(o, text);
    const quarkd_source *first = s->item_count ? &p->items[s->first_item].how : &how;
    FORBID(o, !is_noise(how.kind), "is for noise", "hits", "seed", "dilution", "probes");
    read_dilution(o, s, &how);
    how.seed = (uint64_t)option_integer(o, "seed", 0, LLONG_MAX, 1);
    const char *place = how.kind == QUARKD_POINT_SOURCE
                            ? plan_text(p, "-x%dy%dz%dt%d", how.site[0], how.site[1], how.site[2], how.site[3])
                        : how.time_step ? ""
                                        : plan_text(p, "-t%d", how.site[3]);
    if (json_object_get(seen, place) || first->kind != how.kind || first->time_step != how.time_step ||
        memcmp(first->momentum, how.momentum, sizeof how.momentum) != 0)
        complain(
            &o->error, QUARKD_INVALID,
            "--source has \"%.100s\"; those of one entry are averaged, so they must differ, and in their place alone",
            text);
    json_object_set_new(seen, place, json_true());
    item *i;
    for (int hit = 0, hits = (int)option_integer(o, "hits", 1, MAX_ITEMS, 1); hit < hits && (i = add_item(m));
         hit++, s->item_count++) {
        how.hit = (uint32_t)hit;
        *i = (item){plan_text(p, is_noise(how.kind) ? "%s%s-hit%d" : "%s%s", s->entry.name, place, hit), s, NULL, how,
                    plan_keep(p, json_copy(s->entry.parameters))};
        json_object_set_new(i->parameters, "source", json_text(text));
        if (is_noise(how.kind))
            json_object_set_new(i->parameters, "hit", json_integer(hit));
    }
}

/* An item that corrects the others depends on how many there are. */
static void read_rough_rule(const mapping *m, source *s)
{
    options *o = m->options;
    const plan *p = m->file->plan;
    const bool rough = option_text(o, "rough-iterations") || option_text(o, "rough-tol");
    FORBID(o, !rough, "needs rough-iterations or rough-tol", "exact");
    s->rough_iterations = (int)option_integer(o, "rough-iterations", 1, INT_MAX, 0);
    s->rough_tolerance = option_real(o, "rough-tol", 0);
    FORBID(o, !(s->rough_tolerance > 0 && s->rough_tolerance < 1), "must be between 0 and 1", "rough-tol");
    s->exact = rough && s->item_count ? (int)option_integer(o, "exact", 1, s->item_count, 1) : 0;
    for (int n = 0; n < s->exact; n++)
        json_object_set_new(p->items[s->first_item + n].parameters, "corrects", json_integer(s->item_count));
}

static quarkd_status read_source(job_file *f, const yaml_node_t *node)
{
    plan *p = f->plan;
    mapping m;
    TRY(mapping_open(f, node, KEYS_OF_SOURCE, &m));
    option_required(m.options, "source");
    const char *text = text_of_item(&m, "source", 0), *start = text ? text + strspn(text, " ") : "";
    char *kind = plan_text(p, "%s", start), *end = kind;
    for (; isalnum((unsigned char)*end) || *end == '-' || *end == '_'; end++)
        *end = (char)(*end == '_' ? '-' : tolower(*end));
    *end = 0;
    source *s = &p->sources[p->source_count];
    *s = (source){mapping_entry(&m, kind, p->sources, sizeof *s, p->source_count),
                  read_smearing(m.options, "smear-source"),
                  add_recipe(&m, "smear-links"),
                  1,
                  1,
                  (int)option_integer(m.options, "probes", 1, QUARKD_MOST_PROBES, 1),
                  .first_item = p->item_count};
    p->source_count++;
    FORBID(m.options, !s->smearing.given, "is for a Gaussian smear-source", "smear-links");
    read_sequence(&m, s);
    json_t *seen = plan_keep(p, json_object());
    for (int i = 0; !m.options->error.status && (text = text_of_item(&m, "source", i)); i++)
        add_hits(&m, s, text, seen);
    read_rough_rule(&m, s);
    return mapping_check(&m);
}

/* ---- The whole ---- */

static void describe_item(plan *p, item *i)
{
    json_t *quarks = json_object(), *measurements = json_object();
    for (int q = 0; q < p->quark_count; q++)
        if (i->source ? has_bit(i->source->quarks, q) || q == i->source->through_quark : has_bit(i->alone->quarks, q))
            json_object_set(quarks, p->quarks[q].entry.name, p->quarks[q].entry.parameters);
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++) {
        if (i->source ? !takes(p, m, i->source) : m != i->alone)
            continue;
        json_t *own = json_copy(m->entry.parameters), *names = json_array();
        bool staggered = false;
        for (int q = 0; q < p->quark_count; q++) {
            if (has_bit(m->quarks, q))
                json_array_append_new(names, json_string(p->quarks[q].entry.name));
            staggered |= has_bit(m->quarks, q) && p->quarks[q].spins == 1;
        }
        /* These channels are solved for only if they are named, so the result depends on the names. */
        if (i->source && staggered && m->signs & ~(1u << i->source->through.gamma) && has_partners_for_signs(i))
            json_object_set_new(own, "signs", json_integer(m->signs));
        json_object_set_new(own, "quarks", names);
        json_object_set_new(measurements, m->entry.name, own);
    }
    i->parameters = plan_keep(p, json_pack("{ss,sO?,so,so}", "name", i->name, "source", i->parameters, "quarks", quarks,
                                           "measurements", measurements));
    hash_json(i->parameters, i->hash);
}

static quarkd_status refuse_unused(const plan *p, const source *s, quarkd_error *err)
{
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        if (m->sources && why_unsuited(p, m, s))
            return complain(
                err, QUARKD_INVALID,
                "%.100s, line %d: no measurement takes the source \"%s\"; \"%s\" cannot, because the source %s",
                p->path, s->entry.line, s->entry.name, m->entry.name, why_unsuited(p, m, s));
    return complain(err, QUARKD_INVALID, "%.100s, line %d: no measurement takes the source \"%s\"", p->path,
                    s->entry.line, s->entry.name);
}

static quarkd_status check_whole(const mapping *root)
{
    plan *p = root->file->plan;
    bit_set used = 0;
    json_t *names = plan_keep(p, json_object());
    for (const source *s = p->sources; s < p->sources + p->source_count; s++) {
        used |= s->quarks | (s->through_quark < 0 ? 0 : (bit_set)1 << s->through_quark);
        if (!s->quarks)
            return refuse_unused(p, s, root->file->error);
    }
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        used |= m->quarks;
    for (int q = 0; q < p->quark_count; q++)
        if (!has_bit(used, q))
            return complain(root->file->error, QUARKD_INVALID, "%.100s, line %d: no measurement takes the quark \"%s\"",
                            p->path, p->quarks[q].entry.line, p->quarks[q].entry.name);
    for (item *i = p->items; i < p->items + p->item_count; i++) {
        if (json_object_get(names, i->name))
            complain(&root->options->error, QUARKD_INVALID,
                     "two of the --sources and flows would both write \"%s\"; rename one", i->name);
        json_object_set_new(names, i->name, json_true());
        describe_item(p, i);
    }
    return mapping_check(root);
}

static quarkd_status read_root(const mapping *root)
{
    static const struct {
        const char *key;
        quarkd_status (*read)(job_file *, const yaml_node_t *);
    } lists[] = {
        {"fields", read_group}, {"quarks", read_quarks}, {"sources", read_source}, {"measurements", read_measurement}};
    plan *p = root->file->plan;
    options *o = root->options;
    option_required(o, "fields");
    option_required(o, "measurements");
    p->output = beside_job(p, expand_path(root, "output", option_required(o, "output")));
    const char *name;
    for (int i = 0; (name = text_of_item(root, "format", i)); i++) {
        options one = {0};
        options_set(&one, KEYS_OF_JOB, "format", name);
        p->formats[option_choice(&one, "format", format_names, FORMAT_TSV)] = true;
        complain(&o->error, one.error.status, "%s", one.error.message);
    }
    p->formats[FORMAT_TSV] |= !option_text(o, "format");
    if (p->formats[FORMAT_HDF5])
        hdf5_load("--format has hdf5", &o->error);
    TRY(mapping_check(root));
    p->history = history_read(p);

    for (int i = 0; i < COUNT(lists); i++) {
        if (item_of(root, lists[i].key, MAX_ENTRIES))
            complain(&o->error, QUARKD_INVALID, "--%s has more than %d entries", lists[i].key, MAX_ENTRIES);
        TRY(mapping_check(root));
        const yaml_node_t *node;
        for (int n = 0; (node = item_of(root, lists[i].key, n)); n++)
            TRY(lists[i].read(root->file, node));
    }
    return check_whole(root);
}

quarkd_status plan_read(const char *path, plan **read, quarkd_error *err)
{
    plan *p = *read = must_allocate(1, sizeof *p);
    p->path = path;
    p->kept = json_array();
    p->recipe_count = 1;
    job_file file = {p, .error = err};
    mapping root;
    TRY(job_file_load(&file, &root));
    const quarkd_status status = read_root(&root);
    yaml_document_delete(&file.document);
    return status;
}
