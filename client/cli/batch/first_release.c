/* Which records of release 0.1.0 can be kept. That release stopped a solve on the residual of the whole lattice alone,
 * and got some measurements wrong. A unit that it may have spoiled is computed again, and its files move aside. */
#include "batch/passes.h"
#include "batch/records.h"

#include <string.h>

static bool is_sound_recipe(const recipe *r)
{
    for (const quarkd_transform *t = r->steps; t < r->steps + r->count; t++)
        if ((t->kind == QUARKD_WILSON_FLOW && t->parameters[0] > 0.05) ||
            (t->kind == QUARKD_COULOMB_GAUGE && t->parameters[0] > 1e-12))
            return false;
    return true;
}

static bool is_sound_measurement(const plan *p, const field *f, const item *i, const measurement *m)
{
    const source *s = i->source;
    if (m->sink.given && (s->through_quark >= 0 || (is_gaussian(&m->sink) && m->links < 0 && s->links)))
        return false;
    if (!is_sound_recipe(&p->recipes[sink_links(m, s)].recipe) || (m->kind == MESONS && is_noise(i->how.kind)))
        return false;
    for (pass now = {0}; m->kind <= NUCLEON && next_pass(p, i, m, f->dims, &now);)
        if (has_partner(&now) || now.channel != EVERY)
            return false;
    for (int q = 0; q < p->quark_count; q++)
        if (m->kind <= NUCLEON && has_bit(m->quarks, q) && is_twisted(&p->quarks[q]))
            return false;
    return true;
}

/* Gives the ratio of a correlator's smallest time slice to its largest, taking the largest row on each. */
static double fall_of(const json_t *channels, int length)
{
    double least = INFINITY, most = 0;
    for (size_t t = 0; t < (size_t)length; t++) {
        double size = 0;
        for (size_t c = 0; c < json_array_size(channels); c++)
            for (size_t n = 0; n < json_array_size(json_array_get(channels, c)); n++)
                size = fmax(size,
                            fabs(json_number_value(json_array_get(json_array_get(json_array_get(channels, c), n), t))));
        least = fmin(least, size);
        most = fmax(most, size);
    }
    return least / most;
}

/* Estimates how far the quark's propagator falls: from its own hadrons, or else from the bound that its bare mass
 * gives. */
static double quark_fall(const quark *q, const json_t *record, int length)
{
    const quarkd_action *a = &q->action;
    const double mass = a->kappa ? 1 / (2 * a->kappa) - 4 : a->mass;
    double fall = pow(3 + 2 * fabs(mass) + (is_twisted(q) ? 2 * fabs(a->mu) : 0), -length / 2.0);
    const json_t *result;
    for (size_t n = 0; (result = json_array_get(json_object_get(record, "results"), n)); n++) {
        const json_t *quarks = json_object_get(result, "quarks"), *channels = json_object_get(result, "re");
        const char *name = json_string_value(json_array_get(quarks, 0));
        if (name && strcmp(name, q->entry.name) == 0 &&
            json_equal(json_array_get(quarks, 0), json_array_get(quarks, 1)))
            fall = fmax(fall, pow(fall_of(channels, length), json_array_size(channels) > 2 ? 1.0 / 2 : 1.0 / 3));
    }
    return fall;
}

bool record_is_sound(const plan *p, const field *f, const item *i, const json_t *record)
{
    const char *version = json_string_value(json_object_get(record, "version"));
    const source *s = i->source;
    if (!version || strcmp(version, "0.1.0") != 0)
        return true;
    if (!is_sound_recipe(&f->group->links))
        return false;
    if (!s)
        return is_sound_recipe(&(recipe){1, {i->alone->flow}});

    bool only_loops = true;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++) {
        if (takes(p, m, s) && !is_sound_measurement(p, f, i, m))
            return false;
        only_loops &= !takes(p, m, s) || m->kind == LOOPS;
    }
    /* A slice errs by at most about 100 times the tolerance over the fall, and may err by 1e5 times the tolerance. */
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++)
        if ((has_bit(s->quarks, q - p->quarks) || q - p->quarks == s->through_quark) &&
            (!is_sound_recipe(&p->recipes[q->links].recipe) ||
             (!only_loops && !i->how.time_step && !(quark_fall(q, record, f->dims[3]) >= 1e-3))))
            return false;
    return is_sound_recipe(&p->recipes[s->links].recipe);
}
