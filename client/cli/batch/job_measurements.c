/* The measurements of a job file, and which quarks and sources each of them takes. */
#include "batch/job_file.h"
#include "batch/passes.h"

#include <string.h>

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

const char *why_unsuited(const plan *p, const measurement *m, const source *s)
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

quarkd_status read_measurement(job_file *f, const yaml_node_t *node)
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
