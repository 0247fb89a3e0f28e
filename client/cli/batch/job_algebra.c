/* The keys of the measurements that are built from the algebra, and the channels and solves that those stand for. */
#include "batch/job_file.h"
#include "batch/passes.h"
#include "batch/records.h"

#include <string.h>

enum { MOST_CHANNELS = 3 * (16 + 4 + 64), MOST_BARYONS = 16, MOST_LOW_VECTORS = 2048 };

/* Gives the place of the word, which has so many letters, among the names. It gives -1 if it is none of them. */
static int find_word(const char *word, size_t length, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (is_word(word, length, names[i]))
            return i;
    return -1;
}

static void add_name(measurement *m, const char *name)
{
    m->names[m->name_count++] = name;
}

static bool has_strange(const quarkd_baryon *b)
{
    return b->flavours[0] == 's' || b->flavours[1] == 's' || b->flavours[2] == 's';
}

static void list_baryons(plan *p, measurement *m)
{
    quarkd_baryon b = QUARKD_BARYON_INIT;
    for (int n = 0; !quarkd_baryon_numbered(n, &b, NULL); n++) {
        if (has_strange(&b) && m->other < 0)
            continue;
        m->baryons |= 1u << n;
        add_name(m, quarkd_baryon_name(n));
        add_name(m, plan_text(p, "%s-negative", quarkd_baryon_name(n)));
    }
}

static void read_hadron(options *o, measurement *m)
{
    const char *name = option_required(o, "hadron"), *baryons[MOST_BARYONS + 1] = {NULL};
    for (int n = 0; n < MOST_BARYONS; n++)
        baryons[n] = quarkd_baryon_name(n);
    const size_t length = strlen(name = name ? name : "pion");
    const int baryon = is_word(name, length, "nucleon") ? 0 : find_word(name, length, baryons);
    m->baryon = (quarkd_baryon)QUARKD_BARYON_INIT;
    m->gamma = is_word(name, length, "pion") ? QUARKD_G5 : find_word(name, length, channel_names(QUARKD_MESONS, 4));
    if (m->gamma < 0 && quarkd_baryon_numbered(baryon, &m->baryon, NULL))
        complain(
            &o->error, QUARKD_INVALID,
            "--hadron is \"%.50s\"; it must be pion, a gamma such as gx, or a baryon such as proton, lambda or omega",
            name);
    FORBID(o, m->gamma >= 0, "is for a baryon", "strange", "polarisation");
    FORBID(o, m->gamma < 0, "is for a meson", "antiquark", "source-gamma");
    if (m->gamma < 0 && has_strange(&m->baryon) != (m->other >= 0))
        complain(&o->error, QUARKD_INVALID,
                 m->other < 0 ? "--hadron has an s quark, so strange must name one"
                              : "--strange names a quark, and the hadron has no s quark");
    for (const char *f = m->gamma < 0 ? "uds" : "q"; *f; f++)
        if (m->gamma >= 0 || m->baryon.flavours[0] == *f || m->baryon.flavours[1] == *f || m->baryon.flavours[2] == *f)
            m->lines[strlen(m->lines)] = *f;
}

static void read_three_point(plan *p, options *o, measurement *m)
{
    static const char *const kinds[] = {"local", "conserved", "one-link", NULL}, *const axes[] = {"x", "y", "z", NULL};
    read_hadron(o, m);
    option_required(o, "separation");
    m->place = (quarkd_sink)QUARKD_SINK_INIT;
    m->place.time = (int)option_integer(o, "separation", 1, 4095, 1);
    read_momenta(o, "sink-momentum", m->place.momentum, 1);
    m->polarisation = option_choice(o, "polarisation", axes, -1);
    for (const char *name = option_text(o, "currents") ? option_text(o, "currents") : "local"; name;
         name = next_name(name)) {
        const int kind = find_word(name, strcspn(name, ","), kinds);
        if (kind < 0)
            complain(&o->error, QUARKD_INVALID, "--currents has \"%.*s\"; it takes local, conserved and one-link",
                     (int)strcspn(name, ","), name);
        else
            m->currents |= 1u << kind;
    }
    for (const char *line = m->lines; *line; line++) {
        const char *prefix = m->gamma < 0 ? plan_text(p, "%c-", *line) : "", *const *gammas =
                                                                                 channel_names(QUARKD_MESONS, 4);
        for (int n = 0; has_bit(m->currents, QUARKD_LOCAL_CURRENT) && n < 16; n++)
            add_name(m, plan_text(p, "%s%s", prefix, gammas[n]));
        for (int n = 0; has_bit(m->currents, QUARKD_CONSERVED_CURRENT) && n < 4; n++)
            add_name(m, plan_text(p, "%sconserved-%c", prefix, "xyzt"[n]));
        for (int n = 0; has_bit(m->currents, QUARKD_ONE_LINK_CURRENT) && n < 64; n++)
            add_name(m, plan_text(p, "%s%s-d%c", prefix, gammas[n % 16], "xyzt"[n / 16]));
    }
}

static void read_operators(plan *p, options *o, measurement *m)
{
    const char *const *gammas = channel_names(QUARKD_MESONS, 4);
    for (const char *name = option_required(o, "operators"); name && !o->error.status; name = next_name(name)) {
        const size_t length = strcspn(name, ","), first = strcspn(name, ",/");
        const int spin = find_word(name, first, gammas),
                  taste = first < length ? find_word(name + first + 1, length - first - 1, gammas) : -1;
        if (spin < 0 || taste < 0 || memchr(m->operators, 16 * spin + taste, (size_t)m->name_count) ||
            m->name_count == COUNT(m->operators)) {
            complain(
                &o->error, QUARKD_INVALID,
                "--operators has \"%.*s\"; it takes up to %d different pairs of a spin and a taste, such as g5/gxgy",
                (int)length, name, COUNT(m->operators));
        } else {
            m->operators[m->name_count] = (unsigned char)(16 * spin + taste);
            add_name(m, plan_text(p, "%s/%s", gammas[spin], gammas[taste]));
        }
    }
}

static void read_distillation(plan *p, options *o, measurement *m)
{
    enum { MOST_TIMES = 4096 };
    double *given = plan_allocate(p, MOST_TIMES, sizeof *given);
    bool listed[MOST_TIMES] = {false};
    option_required(o, "vectors");
    m->vectors = (int)option_integer(o, "vectors", 1, MAX_LAPLACIAN_VECTORS, 1);
    for (int i = 0, count = option_reals(o, "times", given, MOST_TIMES); i < count; i++) {
        if (given[i] >= 0 && given[i] < MOST_TIMES && given[i] == floor(given[i]))
            listed[(int)given[i]] = true;
        else
            complain(&o->error, QUARKD_INVALID, "--times has %g, which is no time slice", given[i]);
    }
    m->times = plan_allocate(p, MOST_TIMES, sizeof *m->times);
    for (int t = 0; t < MOST_TIMES; t++)
        if (listed[t])
            m->times[m->time_count++] = t;
    hdf5_load("--measure is distillation, which writes HDF5", &o->error);
}

static void read_low_modes(options *o, measurement *m)
{
    option_required(o, "vectors");
    m->vectors = (int)option_integer(o, "vectors", 1, MOST_LOW_VECTORS, 1);
    for (const meson *one = mesons; one < mesons + MESON_NAMES; one++)
        add_name(m, one->name);
}

void read_algebra_keys(const mapping *from, measurement *m)
{
    plan *p = from->file->plan;
    options *o = from->options;
    const int strange = quark_named(from, "strange"), antiquark = quark_named(from, "antiquark");
    m->other = strange < 0 ? antiquark : strange;
    m->names = plan_allocate(p, MOST_CHANNELS + 1, sizeof *m->names);
    if (m->kind == BARYONS)
        list_baryons(p, m);
    if (m->kind == THREE_POINT)
        read_three_point(p, o, m);
    if (m->kind == DISTILLATION)
        read_distillation(p, o, m);
    if (m->kind == LOW_MODE_MESONS)
        read_low_modes(o, m);
    if (m->kind == SPIN_TASTE)
        read_operators(p, o, m);
    for (int n = 0; m->kind == RESIDUAL_MASS && n < 3; n++)
        add_name(m, (const char *[]){"midpoint", "pion", "ratio"}[n]);
    for (const char *name = option_text(o, "channels"); name && m->name_count; name = next_name(name))
        if (find_word(name, strcspn(name, ","), m->names) < 0)
            complain(&o->error, QUARKD_INVALID, "--channels has \"%.*s\"; those of this measurement go from %s to %s",
                     (int)strcspn(name, ","), name, m->names[0], m->names[m->name_count - 1]);
}

const char *quarks_needed(const measurement *m, const quark *q)
{
    if (m->kind == SPIN_TASTE)
        return q->spins == 1 ? NULL : "staggered quarks";
    if (m->kind == RESIDUAL_MASS)
        return q->action.ls ? NULL : "domain-wall or mobius quarks";
    if (m->kind == LOW_MODE_MESONS)
        return !q->action.ls && q->action.boundary[3] != QUARKD_OPEN
                   ? NULL
                   : "quarks in four dimensions without an open boundary";
    if (m->kind == THREE_POINT && has_bit(m->currents, QUARKD_CONSERVED_CURRENT))
        return q->spins == 4 && !q->action.ls ? NULL : "quarks of the Wilson family, for its conserved current";
    return m->kind <= FLOW || m->kind == DISTILLATION || q->spins == 4 ? NULL : "quarks that are not staggered";
}

static bool any_momentum(const int *momenta, int count)
{
    for (int n = 0; n < 3 * count; n++)
        if (momenta[n])
            return true;
    return false;
}

void check_algebra(options *o, const plan *p, const measurement *m, const source *s)
{
    const quarkd_source *how = &p->items[s->first_item].how;
    if (how->kind != QUARKD_POINT_SOURCE && (any_momentum(how->momentum, 1) || any_momentum(m->place.momentum, 1) ||
                                             any_momentum(m->how.momenta, m->how.momentum_count)))
        complain(&o->error, QUARKD_INVALID,
                 "this measurement takes a momentum only with a point source, and the source on line %d is none",
                 s->entry.line);
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++) {
        if (!has_bit(all_quarks_of(m), q - p->quarks))
            continue;
        check_quark(o, m, s, q);
        if (m->other >= 0 && m->kind == THREE_POINT && m->gamma >= 0)
            check_boundaries(o, "antiquark", q, &p->quarks[m->other]);
    }
}
