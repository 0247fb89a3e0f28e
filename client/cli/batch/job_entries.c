/* The quarks, sources and measurements of a job file, and the items of work that they make. */
#include "batch/history.h"
#include "batch/job_file.h"
#include "batch/passes.h"
#include "batch/records.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int add_recipe(const mapping *m, const char *key)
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

static int read_gamma(options *o, const char *key, int spins, int fallback)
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

/* The name of an entry with several masses stands for all of them. */
static bit_set entries_named(const mapping *m, const char *key, const void *entries, size_t size, int count)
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

static item *add_item(const mapping *m)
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

/* ---- Measurements ---- */

static const char *why_not_sequential(const plan *p, const measurement *m, const source *s)
{
    if (m->kind != MESONS && m->kind != PROPAGATOR)
        return "is sequential, and only mesons and a propagator take such a source";
    if (has_two_sources(m))
        return "is sequential, so it cannot give the antiquark a source of its own";
    for (int q = 0; q < p->quark_count; q++)
        if (has_bit(m->quarks, q) && p->quarks[q].spins != p->quarks[s->through_quark].spins)
            return "goes through a quark of another family than those of the measurement";
    return NULL;
}

/* Gives NULL if the measurement can take the source, and otherwise the end of a sentence about the source. */
static const char *why_unsuited(const plan *p, const measurement *m, const source *s)
{
    const quarkd_source *how = &p->items[s->first_item].how;
    const char *of_sequence = s->through_quark < 0 ? NULL : why_not_sequential(p, m, s);
    if (of_sequence)
        return of_sequence;
    if (takes_baryons(m))
        return is_noise(how->kind) ? "is noise, which gives no baryon; use a point or a wall" : NULL;
    if (m->kind == LOW_MODE_MESONS)
        return how->kind == QUARKD_POINT_SOURCE && !s->smearing.given
                   ? NULL
                   : "is not a point without smearing, as low-mode averaging needs";
    if (m->kind == LOOPS)
        return is_noise(how->kind) ? NULL : "is not noise, and loops need a source of noise, such as z4";
    if (m->kind != PROPAGATOR && how->time_step)
        return "fills the whole lattice, and a hadron needs one time slice; name that, as in z4:0";
    if (s->time_pieces != 1 || s->parity_pieces > 1 || s->probes > 1)
        return s->probes > 1          ? "has probes, which are only for loops"
               : s->parity_pieces > 1 ? "is diluted even-odd, which is only for loops"
                                      : "is diluted in time, which is only for loops";
    if (m->kind == PROPAGATOR)
        return s->exact ? "is solved roughly, so its solutions are no propagator" : NULL;
    for (int q = 0; q < p->quark_count; q++)
        if (has_bit(m->quarks, q) && p->quarks[q].spins == 4 && how->all_spins)
            return "is not diluted in spin, as a meson of quarks with four spins needs; add dilution: spin";
    return NULL;
}

/* By default they are all those that the measurement can take, but for the strange quark or the antiquark. */
static void choose_quarks(const mapping *from, measurement *m)
{
    const plan *p = from->file->plan;
    const bit_set named = m->quarks = entries_named(from, "quarks", p->quarks, sizeof(quark), p->quark_count);
    for (int q = 0; q < p->quark_count; q++) {
        const char *needed = quarks_needed(m, &p->quarks[q]);
        if (!named && !needed && q != m->other)
            m->quarks |= (bit_set)1 << q;
        if (needed && (has_bit(all_quarks_of(m), q) || (q == p->quark_count - 1 && !m->quarks)))
            complain(&from->options->error, QUARKD_INVALID, "this measurement needs %s, and \"%s\" is none", needed,
                     p->quarks[q].entry.name);
    }
    if (!m->quarks)
        complain(&from->options->error, QUARKD_INVALID, "this measurement needs the job to have --quarks%s",
                 m->other < 0 ? "" : " other than its second one");
}

static void choose_inputs(const mapping *from, measurement *m)
{
    plan *p = from->file->plan;
    const bit_set named = entries_named(from, "sources", p->sources, sizeof(source), p->source_count);
    choose_quarks(from, m);
    for (int i = 0; i < p->source_count; i++) {
        if ((!named || has_bit(named, i)) && !why_unsuited(p, m, &p->sources[i])) {
            m->sources |= (bit_set)1 << i;
            p->sources[i].quarks |= all_quarks_of(m);
        }
    }
    if (!p->source_count)
        complain(&from->options->error, QUARKD_INVALID, "this measurement needs the job to have --sources");
    for (const source *s = p->sources; s < p->sources + p->source_count; s++)
        if (named ? has_bit(named & ~m->sources, s - p->sources) : !m->sources)
            complain(&from->options->error, QUARKD_INVALID, "this measurement cannot take %s: \"%s\" on line %d %s",
                     named ? "one of its --sources" : "any of the job's --sources", s->entry.name, s->entry.line,
                     why_unsuited(p, m, s));
    for (int q = 0; q < p->quark_count; q++)
        FORBID(from->options, has_bit(m->quarks, q) && p->quarks[q].spins == 1, "is not for staggered quarks",
               "source-gamma");
}

void check_quark(options *o, const measurement *m, const source *s, const quark *q)
{
    const int *signs = q->action.boundary;
    quarkd_error cause;
    check_smearing(o, "smear-sink", &m->sink, q->spins);
    check_smearing(o, "antiquark-smear-source", &m->antiquark_smearing, q->spins);
    if (s->smearing.given && quarkd_smearing_check(&s->smearing.how, q->spins, &cause))
        complain(&o->error, cause.status, "for the smear-source on line %d, %s", s->entry.line, cause.message);
    if (takes_baryons(m) && signs[0] + signs[1] + signs[2] < 3)
        complain(
            &o->error, QUARKD_INVALID,
            "the quark %s is antiperiodic in space, so its %s has no whole momenta; twist its operator-links instead",
            q->entry.name, m->kind == NUCLEON ? "nucleon" : "baryon");
}

void check_boundaries(options *o, const char *key, const quark *first, const quark *second)
{
    if (memcmp(first->action.boundary, second->action.boundary, sizeof(int[4])) != 0)
        complain(&o->error, QUARKD_INVALID,
                 "--%s joins %s and %s, whose boundaries differ, so their meson is not periodic", key,
                 first->entry.name, second->entry.name);
}

/* Refuses what would not be the hadron or the correlator that the measurement names. */
static void check_physics(options *o, const plan *p, const measurement *m, const source *s)
{
    const quarkd_source *how = &p->items[s->first_item].how;
    const bool wall_sink = m->sink.given && !is_gaussian(&m->sink);
    FORBID(o, !s->smearing.given && !m->antiquark_smearing.given, "is for a Gaussian source", "antiquark-smear-links");
    FORBID(o, wall_sink && s->through_quark >= 0, "is wall, which is not for a sequential source", "smear-sink");
    FORBID(o, wall_sink && (how->momentum[0] || how->momentum[1] || how->momentum[2]),
           "is wall, which has no momentum, and gives only noise around 0 for a momentum source", "smear-sink");
    for (const char *name = option_text(o, "channels"); name && !is_two_point(m, s); name = next_name(name))
        if (meson_named(name) && meson_named(name) != meson_named("pion"))
            complain(&o->error, QUARKD_INVALID,
                     "--channels has \"%.*s\", but a sequential source or a source-gamma gives no such meson; name the "
                     "gammas, such as gx",
                     (int)strcspn(name, ","), name);
    for (int n = 0; n < p->quark_count * p->quark_count; n++) {
        const quark *first = &p->quarks[n / p->quark_count], *second = &p->quarks[n % p->quark_count];
        if (!is_pair(p, s, m, n / p->quark_count, n % p->quark_count))
            continue;
        check_quark(o, m, s, second);
        if (m->kind == MESONS)
            check_boundaries(o, "pairs", first, second);
    }
}

static void read_summary_keys(options *o, measurement *m)
{
    const char *given = option_text(o, "channels"), *fit = option_text(o, "fit");
    int times[4] = {0, -1};
    m->channels = given;
    for (const char *name = given; name; name = next_name(name))
        m->signs |= m->kind == MESONS ? channels_named(name, QUARKD_MESONS, 1) : 0;
    for (const char *name = given; name && m->kind <= FLOW; name = next_name(name))
        if (!channels_named(name, m->how.kind, 4) && !channels_named(name, m->how.kind, 1))
            complain(&o->error, QUARKD_INVALID,
                     "--channels has \"%.*s\"; it takes such as pion, rho, a0, a1, b1, g5 and gxgt, or the nucleon's "
                     "positive and negative",
                     (int)strcspn(name, ","), name);
    if (fit && (parse_integers(fit, times) != 2 || times[0] < 0))
        complain(&o->error, QUARKD_INVALID,
                 "--fit is \"%.50s\"; it must be the first and the last time, such as [10, 18]", fit);
    else if (fit && times[1] < times[0])
        complain(&o->error, QUARKD_INVALID, "--fit ends at %d, before it starts at %d", times[1], times[0]);
    memcpy(m->fit, times, sizeof m->fit);
}

static void read_flow(options *o, measurement *m)
{
    option_required(o, "steps");
    m->flow.steps = (int)option_integer(o, "steps", 0, MAX_RECIPE_STEPS, 0);
    if ((m->flow.parameters[0] = option_real(o, "step", m->flow.parameters[0])) <= 0 || m->flow.parameters[0] > 1)
        complain(&o->error, QUARKD_INVALID, "--step must be above 0, and at most 1");
}

static quarkd_status read_measurement(job_file *f, const yaml_node_t *node)
{
    static const char *const kinds[] = {"mesons",        "nucleon",         "loops",        "propagator",
                                        "flow",          "baryons",         "three-point",  "spin-taste",
                                        "residual-mass", "low-mode-mesons", "distillation", NULL};
    static const char *const pairings[] = {"equal", "all", NULL}, *const sizes[] = {"32", "64", NULL};
    plan *p = f->plan;
    mapping from;
    TRY(mapping_open(f, node, KEYS_OF_MEASUREMENT, &from));
    options *o = from.options;
    option_required(o, "measure");
    const measurement_kind kind = option_choice(o, "measure", kinds, MESONS);
    measurement *m = &p->measurements[p->measurement_count];
    *m = (measurement){mapping_entry(&from, kinds[kind], p->measurements, sizeof *m, p->measurement_count),
                       kind,
                       .sink = read_smearing(o, "smear-sink"),
                       option_text(o, "smear-links") ? add_recipe(&from, "smear-links") : -1,
                       32 + 32 * option_choice(o, "bits", sizes, 1),
                       QUARKD_CONTRACTION_INIT,
                       option_choice(o, "pairs", pairings, 0),
                       .flow = quarkd_transform_of(QUARKD_WILSON_FLOW),
                       read_smearing(o, "antiquark-smear-source"),
                       option_text(o, "antiquark-smear-links") ? add_recipe(&from, "antiquark-smear-links") : -1,
                       -1};
    p->measurement_count++;
    const char *why = plan_text(p, "has no meaning for %s", kinds[kind]);
    FORBID(o, kind != FLOW, why, "step", "steps");
    FORBID(o, kind != PROPAGATOR, why, "bits");
    FORBID(o, kind != MESONS, why, "antiquark-smear-source", "antiquark-smear-links");
    FORBID(o, kind != MESONS && kind != THREE_POINT, why, "source-gamma");
    FORBID(o, kind > NUCLEON, why, "pairs");
    FORBID(o, kind > NUCLEON && kind != BARYONS && kind != SPIN_TASTE && kind != LOW_MODE_MESONS, why, "fit");
    FORBID(o, kind == PROPAGATOR || kind == FLOW || kind == DISTILLATION, why, "channels");
    FORBID(o, kind != DISTILLATION && kind != LOW_MODE_MESONS, why, "vectors");
    FORBID(o, kind != DISTILLATION, why, "times");
    FORBID(o, kind == DISTILLATION, why, "sources", "smear-sink");
    FORBID(o, kind == PROPAGATOR || kind == FLOW || kind == RESIDUAL_MASS || kind == LOW_MODE_MESONS, why, "momenta",
           "smear-sink");
    FORBID(o, kind != THREE_POINT, why, "hadron", "antiquark", "separation", "sink-momentum", "polarisation",
           "currents");
    FORBID(o, kind != THREE_POINT && kind != BARYONS, why, "strange");
    FORBID(o, kind != SPIN_TASTE, why, "operators");
    FORBID(o, kind == FLOW, why, "quarks", "sources");
    FORBID(o, !is_gaussian(&m->sink) && kind != DISTILLATION, "is for a Gaussian smear-sink", "smear-links");
    if (m->sink.given && !is_gaussian(&m->sink) && (kind == LOOPS || kind > BARYONS || option_text(o, "momenta")))
        complain(&o->error, QUARKD_INVALID, "--smear-sink is wall, which is for mesons and baryons at zero momentum");
    int *momenta = plan_allocate(p, MAX_MOMENTA, sizeof(int[3]));
    m->how.kind = kind <= LOOPS ? (quarkd_contraction_kind)kind : QUARKD_MESONS;
    m->how.momenta = momenta;
    m->how.momentum_count = read_momenta(o, "momenta", momenta, MAX_MOMENTA);
    m->how.source_gamma = read_gamma(o, "source-gamma", 4, QUARKD_SAME_GAMMA);
    read_summary_keys(o, m);
    if (kind > FLOW)
        read_algebra_keys(&from, m);
    if (kind != FLOW && kind != DISTILLATION) {
        choose_inputs(&from, m);
        for (const source *s = p->sources; s < p->sources + p->source_count; s++)
            if (takes(p, m, s))
                (kind > FLOW ? check_algebra : check_physics)(o, p, m, s);
        return mapping_check(&from);
    }
    if (kind == FLOW)
        read_flow(o, m);
    else
        choose_quarks(&from, m);
    item *i = add_item(&from);
    if (i)
        *i = (item){m->entry.name, NULL, m};
    return mapping_check(&from);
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
