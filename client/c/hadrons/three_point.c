/* Three-point functions by a sequential solve through the sink.
 *
 * A correlator is linear in each of its quarks, so it is the inner product of some K with the quark S. A current J
 * turns S into M^-1 J S. So the solution X for the source g5 K, with the opposite mu, gives it as X^+ g5 J S. */
#include "hadrons/baryons.h"

#include <string.h>

static quarkd_status check_line(const quarkd_action *a, const quarkd_spinor *quark, bool periodic, quarkd_error *err)
{
    MUST_NOT_BE_NULL(a, err);
    TRY(quarkd_action_check(a, err));
    if (quarkd_action_spins(a) != 4 || a->doublet)
        return fail(err, QUARKD_INVALID, "three-point functions need quarks of four spins and one flavour");
    const quarkd_label *own = &quark->label.shown;
    const double angle = label_of_solution(&quark->label, a, false).shown.twist_angle;
    if ((angle > 0) != (own->twist_angle > 0) || (angle < 0) != (own->twist_angle < 0))
        return fail(err, QUARKD_INVALID, "the action and the quark that meets the current differ in the sign of mu");
    const bool open = quark->label.open || a->boundary[3] == QUARKD_OPEN;
    for (int mu = 0; mu < 4 - open; mu++)
        if (own->boundary[mu] && a->boundary[mu] != (periodic && mu == 3 ? 1 : own->boundary[mu]))
            return fail(err, QUARKD_INVALID,
                        "the action and the quark that meets the current differ in their boundaries");
    return QUARKD_OK;
}

static spin_matrix rotation_of(const quarkd_spinor *quark)
{
    return chiral_rotation(quark->label.shown.twist_angle);
}

/* ---- Sinks ---- */

static quarkd_status take_sink(const quarkd_sink *given, quarkd_sink *sink, quarkd_error *err)
{
    *sink = (quarkd_sink)QUARKD_SINK_INIT;
    return take_struct(sink, given, sizeof *sink, "quarkd_sink", err);
}

/* out = exp(i p x) g5 left in right on the sink's time slice, and zeros elsewhere. */
static quarkd_status place_at_sink(const quarkd_sink *sink, spin_matrix left, int count, quarkd_spinor *const *in,
                                   spin_matrix right, scratch *s, quarkd_spinor *const *out, quarkd_error *err)
{
    const int *dims = in[0]->field.dims, colours = count / 4, rows = 4 * count;
    if (sink->time < 1 || sink->time >= dims[3] || sink->origin[3] < 0 || sink->origin[3] >= dims[3])
        return fail(
            err, QUARKD_INVALID,
            "the sink is %d slices from a source at t = %d; it must be from 1 to %d, and that within the lattice",
            sink->time, sink->origin[3], dims[3] - 1);
    TRY(scratch_take_numbers(s, (size_t)dims[3] * (size_t)rows * (size_t)rows, err));
    double complex *matrix = s->numbers + (ptrdiff_t)((sink->origin[3] + sink->time) % dims[3]) * rows * rows;
    left = spin_product(gamma_numbered(QUARKD_G5), left);
    for (int n = 0; n < rows * rows; n++) {
        const int to = n / rows / 4, from = n % rows / 4;
        if (to % colours == from % colours)
            matrix[n] = left.e[n / rows % 4][n % 4] * right.e[from / colours][to / colours];
    }
    quarkd_combination how = {sizeof how, .by_time = true, .open_spins = true};
    memcpy(how.origin, sink->origin, sizeof how.origin);
    memcpy(how.momentum, sink->momentum, sizeof how.momentum);
    TRY(quarkd_combine(&how, (double *)s->numbers, count, in, count, out, NULL, err));
    for (int i = 0; i < count; i++)
        out[i]->label.only_time = 1 + (sink->origin[3] + sink->time) % dims[3];
    return QUARKD_OK;
}

quarkd_status quarkd_meson_sink(const quarkd_action *a, const quarkd_sink *given, const double *gamma,
                                const double *source_gamma, int count, quarkd_spinor *const *quark,
                                quarkd_spinor *const *antiquark, quarkd_spinor *const *out, quarkd_error *err)
{
    MUST_NOT_BE_NULL(gamma && source_gamma, err);
    quarkd_sink sink;
    TRY(take_sink(given, &sink, err));
    TRY(check_quarks(quark, count, MAX_COLUMNS, 4, err));
    TRY(check_quarks(antiquark, count, MAX_COLUMNS, 4, err));
    TRY(check_line(a, quark[0], sink.periodic, err));
    TRY(check_mesons(&quark[0]->label, &antiquark[0]->label, err));
    if (count != 4 && count != MAX_COLUMNS)
        return fail(err, QUARKD_INVALID, "a meson's quarks have a column for each spin, so 4 or 12, and these have %d",
                    count);
    const spin_matrix own = rotation_of(quark[0]),
                      other = spin_product(gamma_numbered(QUARKD_G5), rotation_of(antiquark[0]));
    const spin_matrix left = spin_product(spin_adjoint(spin_product(spin_from(gamma), own)), other),
                      right =
                          spin_product(other, spin_adjoint(spin_product(own, at_the_source(spin_from(source_gamma)))));
    scratch s = {0};
    return scratch_end(&s, place_at_sink(&sink, spin_sum(-1, left, 0, left), count, antiquark, right, &s, out, err));
}

/* Adds the term's derivative by each quark of the flavour. The tensor's indices are the spins of that quark, and then
 * those of the other two, of which the first has the flavour `first`. */
static void add_derivatives(const baryon *b, int term, int flavour, int first, spin_matrix projector,
                            double complex tensor[16][16][16])
{
    const int *flavours = flavours_of(b, term);
    wick_sum w;
    baryon_contractions(b, term, &w);
    for (int met = 0; met < 3; met++) {
        const int next = flavours[(met + 1) % 3] == first ? (met + 1) % 3 : (met + 2) % 3, last = 3 - met - next;
        for (int n = 0; n < DIQUARK_WEIGHTS && flavours[met] == flavour; n++) {
            const int spins[3] = {n >> 8, n >> 4 & 15, n & 15};
            double complex z = 0;
            for (int pair = 0; pair < 16; pair++)
                z += projector.e[pair % 4][pair / 4] *
                     w.rest[spins[0] % 4][spins[1] % 4][spins[2] % 4][spins[2] / 4][pair / 4][pair % 4];
            tensor[spins[met]][spins[next]][spins[last]] += w.diquark.e[spins[0] / 4][spins[1] / 4] * z;
        }
    }
}

static quarkd_status make_baryon_sink(const baryon *b, const quarkd_sink *sink, int flavour, spin_matrix projector,
                                      scratch *s, quarkd_spinor *const *out, quarkd_error *err)
{
    const int *flavours = flavours_of(b, 0), met = flavours[0] == flavour ? 0 : flavours[1] == flavour ? 1 : 2;
    const int first = flavours[(met + 1) % 3], second = flavours[(met + 2) % 3];
    const int sign = (long long)sink->origin[3] + sink->time < b->quarks[0]->field.dims[3] ? 1 : b->sign;
    if (!sign)
        return fail(err, QUARKD_INVALID,
                    "the sink lies beyond the boundary, and the quarks' file does not say whether they are periodic");
    double complex tensor[16][16][16] = {0};
    for (int term = 0; term < b->definition.term_count; term++)
        add_derivatives(b, term, flavour, first, spin_sum(sign, projector, 0, projector), tensor);
    TRY(scratch_take_lists(s, 1, MAX_COLUMNS, b->quarks[0], 4, err));
    TRY(quarkd_diquark((double *)tensor, true, quark_of(b, first), quark_of(b, second), s->lists[0], NULL, err));
    return place_at_sink(sink, gamma_numbered(0), MAX_COLUMNS, s->lists[0], gamma_numbered(0), s, out, err);
}

quarkd_status quarkd_baryon_sink(const quarkd_action *a, const quarkd_sink *given, const quarkd_baryon *definition,
                                 int flavour, const double *projector, quarkd_spinor *const *quarks,
                                 quarkd_spinor *const *out, quarkd_error *err)
{
    MUST_NOT_BE_NULL(projector, err);
    quarkd_sink sink;
    baryon b;
    TRY(take_sink(given, &sink, err));
    TRY(baryon_open(definition, quarks, sink.periodic, &b, err));
    if (!quark_of(&b, flavour))
        return fail(err, QUARKD_INVALID, "the baryon has no quark of the current's flavour");
    TRY(check_line(a, quark_of(&b, flavour)[0], sink.periodic, err));
    scratch s = {0};
    return scratch_end(&s, make_baryon_sink(&b, &sink, flavour, spin_from(projector), &s, out, err));
}

/* ---- Currents ---- */

typedef struct {
    const quarkd_gauge *gauge;
    const quarkd_action *action;
    int direction, count;
    quarkd_spinor *const *solutions, *const *quark;
    quarkd_products how;
    scratch scratch;
    spin_matrix matrices[16];
    size_t channels;
    double complex *values;
} currents;

/* Adds factor left^+ g5 matrix right to each channel. */
static quarkd_status add_bilinears(currents *c, double factor, quarkd_spinor *const *left, quarkd_spinor *const *right,
                                   quarkd_error *err)
{
    const size_t times = (size_t)c->quark[0]->field.dims[3], row = (size_t)c->how.momentum_count * times;
    const double complex *open = c->scratch.numbers;
    TRY(quarkd_inner_products(&c->how, c->count, left, c->count, right, (double *)open, err));
    for (size_t channel = 0; channel < c->channels; channel++) {
        const spin_matrix m = spin_product(gamma_numbered(QUARKD_G5), c->matrices[channel]);
        for (size_t n = 0; n < 16 * row; n++)
            c->values[channel * row + n / times / 16 * times + n % times] +=
                factor * m.e[n / times / 4 % 4][n / times % 4] * open[n];
    }
    return QUARKD_OK;
}

/* Adds a term in which one of the two sides has hopped. */
static quarkd_status add_hopped(currents *c, double factor, bool on_left, double backward, quarkd_error *err)
{
    quarkd_spinor *const *hopped = c->scratch.lists[0];
    TRY(hop_columns(c->gauge, c->action->boundary, c->direction, 1, backward, c->count,
                    on_left ? c->solutions : c->quark, hopped, err));
    return add_bilinears(c, factor, on_left ? hopped : c->solutions, on_left ? c->quark : hopped, err);
}

static quarkd_status add_conserved(currents *c, quarkd_error *err)
{
    const quarkd_action *a = c->action;
    const double xi = a->anisotropy, kappa = a->kappa != 0 ? a->kappa : 1 / (2 * (a->mass + 1 + 3 / xi));
    const double weight = (a->kappa_normalised ? 2 * kappa : 1) / (c->direction == 3 ? 2 : 2 * xi);
    for (int sign = -1; sign <= 1; sign += 2) {
        c->matrices[0] = spin_sum(1, gamma_numbered(0), sign, gamma_numbered(1 << c->direction));
        TRY(add_hopped(c, sign * weight, sign > 0, 0, err));
    }
    return QUARKD_OK;
}

static quarkd_status find_currents(currents *c, quarkd_current kind, quarkd_error *err)
{
    const size_t row = (size_t)c->how.momentum_count * (size_t)c->quark[0]->field.dims[3];
    const spin_matrix rotation = rotation_of(c->quark[0]);
    c->channels = kind == QUARKD_CONSERVED_CURRENT ? 1 : 16;
    memset(c->values, 0, c->channels * row * sizeof *c->values);
    for (int n = 0; n < 16; n++)
        c->matrices[n] = spin_product(rotation, spin_product(gamma_numbered(n), rotation));
    TRY(scratch_take_numbers(&c->scratch, 16 * row, err));
    if (kind == QUARKD_LOCAL_CURRENT)
        return add_bilinears(c, 1, c->solutions, c->quark, err);
    TRY(scratch_take_lists(&c->scratch, 1, c->count, c->quark[0], 4, err));
    if (kind == QUARKD_CONSERVED_CURRENT)
        return add_conserved(c, err);
    TRY(add_hopped(c, 0.25, false, -1, err));
    return add_hopped(c, -0.25, true, -1, err);
}

quarkd_status quarkd_currents(const quarkd_gauge *u, const quarkd_action *a, quarkd_current kind, int direction,
                              const quarkd_contraction *given, int count, quarkd_spinor *const *solutions,
                              quarkd_spinor *const *quark, double *values, quarkd_error *err)
{
    MUST_NOT_BE_NULL(values, err);
    currents c = {u, a, direction, count, solutions, quark, .values = (double complex *)values};
    bool periodic;
    TRY(products_of(given, &c.how, &periodic, err));
    TRY(check_quarks(quark, count, MAX_COLUMNS, 4, err));
    TRY(check_line(a, quark[0], periodic, err));
    if ((unsigned)kind > QUARKD_ONE_LINK_CURRENT || direction < 0 || direction > 3)
        return fail(err, QUARKD_INVALID,
                    "a current is local, conserved or of one link, and its direction is from 0 to 3");
    if (kind == QUARKD_CONSERVED_CURRENT && a->ls)
        return fail(err, QUARKD_INVALID,
                    "the conserved current is that of the Wilson family, and these quarks have five dimensions");
    c.how.summed = count;
    return scratch_end(&c.scratch, find_currents(&c, kind, err));
}
