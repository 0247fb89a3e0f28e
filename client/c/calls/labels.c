#include "calls/labels.h"

#include "calls/fields.h"

#include <string.h>

quarkd_status quarkd_spinor_label(const quarkd_spinor *v, quarkd_label *label, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v && label, err);
    TRY(take_struct(&(quarkd_label)QUARKD_LABEL_INIT, label, sizeof *label, "quarkd_label", err));
    *label = v->label.shown;
    return QUARKD_OK;
}

quarkd_status quarkd_spinor_relabel(quarkd_spinor *v, const quarkd_label *label, quarkd_error *err)
{
    MUST_NOT_BE_NULL(v, err);
    if (!label)
        v->label = BLANK_LABEL;
    return take_struct(&v->label.shown, label, sizeof *label, "quarkd_label", err);
}

spinor_label label_of_source(const quarkd_source *s, const spinor_label *from, uint64_t noise_checksum,
                             const int dims[4], int spins)
{
    spinor_label l = from ? *from : BLANK_LABEL;
    l.is_source = true;
    l.only_time = s->time_step ? 0 : 1 + s->site[3];
    for (int mu = 0; mu < 3; mu++) {
        const int sign = spins == 1 ? (s->gamma >> mu & 1) * dims[mu] / 2 : 0;
        l.momentum[mu] = (int)(((long long)l.momentum[mu] + s->momentum[mu] + sign) % dims[mu]);
    }
    if (from)
        return l;

    memcpy(l.shown.origin, s->site, sizeof s->site);
    l.one_parity = s->sites != QUARKD_ALL_SITES;
    l.linked_spins = s->linked_spins;
    l.spread = s->kind == QUARKD_POINT_SOURCE           ? SPREAD_NONE
               : s->kind == QUARKD_WALL_SOURCE          ? SPREAD_WALL
               : s->kind == QUARKD_CORNER_WALL_SOURCE   ? SPREAD_CORNERS
               : s->time_step && s->time_step < dims[3] ? SPREAD_VOLUME_NOISE
                                                        : SPREAD_NOISE;
    if (l.spread >= SPREAD_NOISE)
        l.noise = (s->seed ^ noise_checksum) +
                  0x9e3779b97f4a7c15 * (4ULL * s->hit + 2 * s->linked_spins + (s->kind == QUARKD_Z4_NOISE)) +
                  (s->kind == QUARKD_NORMAL_NOISE);
    return l;
}

spinor_label label_of_solution(const spinor_label *source, const quarkd_action *a, bool open)
{
    spinor_label l = *source;
    const bool twisted = !isnan(a->mu) && a->mu != 0;
    l.is_source = false;
    l.is_solution = true;
    memcpy(l.shown.boundary, a->boundary, sizeof a->boundary);
    l.open = open;
    l.only_time = 0;
    l.shown.boundary[3] = open ? 1 : a->boundary[3];
    l.shown.twist_angle = twisted ? copysign(isnan(a->twist_angle) ? M_PI / 2 : a->twist_angle, a->mu) : 0;
    return l;
}

/* Whether the source looks the same only from every second site, so that momenta count modulo half of the extent. */
static bool has_period_two(const spinor_label *l)
{
    return l->one_parity || l->spread == SPREAD_CORNERS;
}

quarkd_status check_wall_sink(const spinor_label *l, const int dims[4], int spins, quarkd_error *err)
{
    for (int mu = 0; mu < 3 && (l->spread == SPREAD_WALL || l->spread == SPREAD_CORNERS); mu++)
        if (l->momentum[mu] % (dims[mu] / (spins == 1 || has_period_two(l) ? 2 : 1)))
            return fail(err, QUARKD_INVALID,
                        "a wall sink has no momentum, so it gives only noise around 0 for a quark from a momentum "
                        "source; use another sink");
    return QUARKD_OK;
}

static int count_momenta(const quarkd_contraction *how)
{
    return how->momentum_count ? how->momentum_count : 1;
}

static const int *momentum_number(const quarkd_contraction *how, int number)
{
    static const int zero[3] = {0};
    return how->momentum_count ? how->momenta + 3 * (ptrdiff_t)number : zero;
}

/* Whether the mean of this channel over gauge fields and noise can be anything but zero. */
static bool has_signal(const labelled_contraction *c, const int p[3], int channel)
{
    const spinor_label *a = c->first, *b = c->second;
    const bool meson = c->how->kind == QUARKD_MESONS;
    if (c->how->kind == QUARKD_LOOPS || !a->spread || !b->spread)
        return true;
    const int period = has_period_two(a) || has_period_two(b) ? 2 : 1;
    for (int mu = 0; mu < 3; mu++) {
        const long long given = meson ? a->momentum[mu] - b->momentum[mu] : 2 * a->momentum[mu] + b->momentum[mu];
        const int sign = meson && c->spins == 1 ? (channel >> mu & 1) * c->dims[mu] / 2 : 0;
        if ((given - p[mu] - sign) % (c->dims[mu] / period))
            return false;
    }
    /* A gamma matrix that is not diagonal joins columns of different spin, whose noise must then be the same. */
    const int gamma = c->how->source_gamma == QUARKD_SAME_GAMMA ? channel : c->how->source_gamma;
    const bool diagonal = (gamma & 1) == (gamma >> 1 & 1) && (gamma >> 2 & 1) == (gamma >> 3 & 1);
    return a->spread != SPREAD_NOISE || c->spins == 1 || a->linked_spins || diagonal;
}

quarkd_status check_baryon_quark(const char *baryon, const spinor_label *quark, quarkd_error *err)
{
    if (quark->spread >= SPREAD_NOISE)
        return fail(err, QUARKD_INVALID, "the %s of a noise source is only noise around 0; use a point or a wall",
                    baryon);
    for (int mu = 0; mu < 3; mu++)
        if (quark->shown.boundary[mu] < 0)
            return fail(err, QUARKD_INVALID,
                        "the quarks are antiperiodic in %c, so the %s has no whole momenta there; make them "
                        "periodic, and twist the links instead",
                        "xyz"[mu], baryon);
    return QUARKD_OK;
}

quarkd_status check_up_and_down(const spinor_label *up, const spinor_label *down, quarkd_error *err)
{
    if (up->shown.twist_angle * down->shown.twist_angle > 0)
        return fail(err, QUARKD_INVALID,
                    "the u and the d quark of a twisted-mass nucleon have opposite signs of mu; solve for the d quark "
                    "with -mu, and give that too");
    return QUARKD_OK;
}

static quarkd_status refuse_momentum(const int p[3], quarkd_error *err)
{
    return fail(err, QUARKD_INVALID,
                "at the momentum %d,%d,%d these walls or noise give only noise around 0; solve one quark for the same "
                "source with the momentum that is missing, and give noise linked spins",
                p[0], p[1], p[2]);
}

quarkd_status check_baryon_momentum(const spinor_label *const l[3], const int dims[4], const int p[3],
                                    quarkd_error *err)
{
    const int period = has_period_two(l[0]) || has_period_two(l[1]) || has_period_two(l[2]) ? 2 : 1;
    for (int mu = 0; mu < 3 && l[0]->spread && l[1]->spread && l[2]->spread; mu++)
        if (((long long)l[0]->momentum[mu] + l[1]->momentum[mu] + l[2]->momentum[mu] - p[mu]) % (dims[mu] / period))
            return refuse_momentum(p, err);
    return QUARKD_OK;
}

quarkd_status check_mesons(const spinor_label *a, const spinor_label *b, quarkd_error *err)
{
    if (a->spread == SPREAD_VOLUME_NOISE || b->spread == SPREAD_VOLUME_NOISE)
        return fail(err, QUARKD_INVALID,
                    "mesons need noise on one time slice, and this lies on several; give the source a site");
    if (a->spread == SPREAD_NOISE && b->spread == SPREAD_NOISE && a->noise != b->noise)
        return fail(err, QUARKD_INVALID,
                    "the two quarks come from different noise, so their mesons are only noise around 0; make the "
                    "sources once, and solve both quarks for them");
    if (a->is_solution && b->is_solution && memcmp(a->shown.boundary, b->shown.boundary, sizeof a->shown.boundary) != 0)
        return fail(err, QUARKD_INVALID,
                    "the two quarks have different boundary signs, so their meson is not periodic; give them the same");
    return QUARKD_OK;
}

quarkd_status check_contraction(const labelled_contraction *c, quarkd_error *err)
{
    if (c->how->kind == QUARKD_NUCLEON) {
        TRY(check_baryon_quark("nucleon", c->first, err));
        TRY(check_baryon_quark("nucleon", c->second, err));
        TRY(check_up_and_down(c->first, c->second, err));
    }
    if (c->how->kind == QUARKD_MESONS)
        TRY(check_mesons(c->first, c->second, err));
    for (int n = 0; n < count_momenta(c->how); n++) {
        const int *p = momentum_number(c->how, n);
        bool any = false;
        for (int channel = 0; channel < count_channels(c->how->kind, c->spins); channel++)
            any |= has_signal(c, p, channel);
        if (!any)
            return refuse_momentum(p, err);
    }
    return QUARKD_OK;
}

void blank_out_unknown(const labelled_contraction *c, double *values)
{
    const int length = c->dims[3];
    /* The nucleon's sign beyond the boundary is that of the d quark. */
    const bool unsigned_tail = c->how->kind == QUARKD_NUCLEON && !c->how->periodic && !c->second->shown.boundary[3];
    for (int channel = 0; channel < count_channels(c->how->kind, c->spins); channel++) {
        for (int n = 0; n < count_momenta(c->how); n++, values += 2 * (ptrdiff_t)length) {
            const int known = !has_signal(c, momentum_number(c->how, n), channel) ? 0
                              : unsigned_tail                                     ? length - c->how->origin[3]
                                                                                  : length;
            for (int i = 2 * known; i < 2 * length; i++)
                values[i] = NAN;
        }
    }
}
