#include "hadrons/baryons.h"

#include <string.h>

/* ---- The octet and the decuplet ---- */

/* The weights are divided by the root of the norm. A decuplet state has the spin +3/2 along z, so it cannot mix with
 * the spin 1/2. */
static const struct {
    const char *name, *flavours;
    int weights[3], norm;
    bool in_decuplet;
} named[] = {{"proton", "udu", {1}, 1},
             {"neutron", "dud", {1}, 1},
             {"lambda", "udsusddsu", {2, 1, -1}, 6},
             {"sigma", "usu", {1}, 1},
             {"xi", "sus", {1}, 1},
             {"delta", "uduuud", {2, 1}, 3, true},
             {"sigma-star", "usuuus", {2, 1}, 3, true},
             {"xi-star", "susssu", {2, 1}, 3, true},
             {"omega", "sss", {1}, 1, true}};

const char *quarkd_baryon_name(int number)
{
    return number >= 0 && number < COUNT(named) ? named[number].name : NULL;
}

quarkd_status quarkd_baryon_numbered(int number, quarkd_baryon *b, quarkd_error *err)
{
    MUST_NOT_BE_NULL(b, err);
    TRY(take_struct(&(quarkd_baryon)QUARKD_BARYON_INIT, b, sizeof *b, "quarkd_baryon", err));
    if (!quarkd_baryon_name(number))
        return fail(err, QUARKD_INVALID, "the baryons are numbered from 0 to %d, and there is no %d", COUNT(named) - 1,
                    number);
    *b = (quarkd_baryon){sizeof *b, (int)strlen(named[number].flavours) / 3};
    const int *weights = named[number].weights;
    for (int n = 0; n < 3 * b->term_count; n++)
        b->flavours[n] = (unsigned char)named[number].flavours[n];
    for (int term = 0; term < b->term_count; term++)
        b->weights[term] = weights[term] / sqrt(named[number].norm);
    const spin_matrix raised = spin_sum(0.5, gamma_numbered(QUARKD_GX), -0.5 * I, gamma_numbered(QUARKD_GY));
    const spin_matrix up = spin_sum(0.5, gamma_numbered(0), -0.5 * I, gamma_numbered(QUARKD_GX | QUARKD_GY));
    const bool in_decuplet = named[number].in_decuplet;
    const spin_matrix diquark = spin_product(gamma_numbered(QUARKD_GY | QUARKD_GT),
                                             in_decuplet ? raised : gamma_numbered(QUARKD_G5)),
                      spin = in_decuplet ? up : gamma_numbered(0);
    memcpy(b->diquark, &diquark, sizeof diquark);
    memcpy(b->spin, &spin, sizeof spin);
    return QUARKD_OK;
}

/* ---- Wick contractions ---- */

static const int orders[6][3] = {{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {1, 0, 2}, {0, 2, 1}, {2, 1, 0}};

/* Says whether quark n at the sink can come from quark order[n] at the source. */
static bool can_pair(const int *sink, const int *source, const int order[3])
{
    return sink[0] == source[order[0]] && sink[1] == source[order[1]] && sink[2] == source[order[2]];
}

quarkd_spinor *const *quark_of(const baryon *b, int flavour)
{
    for (ptrdiff_t n = 0; n < 3; n++)
        if (b->definition.flavours[n] == flavour)
            return b->quarks + n * MAX_COLUMNS;
    return NULL;
}

quarkd_status baryon_open(const quarkd_baryon *given, quarkd_spinor *const *quarks, bool periodic, baryon *b,
                          quarkd_error *err)
{
    *b = (baryon){QUARKD_BARYON_INIT, quarks, 1};
    TRY(take_struct(&b->definition, given, sizeof b->definition, "quarkd_baryon", err));
    if (b->definition.term_count < 1 || b->definition.term_count > COUNT(b->definition.weights))
        return fail(err, QUARKD_INVALID, "a baryon has 1 to %d terms, not %d", COUNT(b->definition.weights),
                    b->definition.term_count);
    for (int term = 0; term < b->definition.term_count; term++) {
        bool same = false;
        for (int n = 0; n < COUNT(orders); n++)
            same |= can_pair(flavours_of(b, 0), flavours_of(b, term), orders[n]);
        if (!same)
            return fail(err, QUARKD_INVALID, "all the terms of a baryon must have the same three flavours");
    }
    TRY(check_quarks(quarks, 3 * MAX_COLUMNS, 3 * MAX_COLUMNS, 4, err));
    for (ptrdiff_t n = 0; n < 3; n++) {
        TRY(check_baryon_quark("baryon", &quarks[n * MAX_COLUMNS]->label, err));
        b->sign *= periodic ? 1 : quarks[n * MAX_COLUMNS]->label.shown.boundary[3];
    }
    return quark_of(b, 'u') && quark_of(b, 'd')
               ? check_up_and_down(&quark_of(b, 'u')[0]->label, &quark_of(b, 'd')[0]->label, err)
               : QUARKD_OK;
}

/* An exchange of two quarks gives one sign for their statistics and another for their colours, so all pairings add. */
void baryon_contractions(const baryon *b, int term, wick_sum *w)
{
    const quarkd_baryon *o = &b->definition;
    const spin_matrix spin = spin_from(o->spin), diquark = spin_from(o->diquark), created = at_the_source(diquark);
    spin_matrix rotations[3];
    for (int n = 0; n < 3; n++)
        rotations[n] = chiral_rotation(quark_of(b, flavours_of(b, term)[n])[0]->label.shown.twist_angle);
    *w = (wick_sum){spin_product(rotations[0], spin_product(diquark, rotations[1]))};
    const spin_matrix at_sink = spin_product(spin, rotations[2]);
    for (int pairing = 0; pairing < o->term_count * COUNT(orders); pairing++) {
        const int other = pairing / COUNT(orders), *order = orders[pairing % COUNT(orders)];
        for (int n = 0; n < DIQUARK_WEIGHTS && can_pair(flavours_of(b, term), flavours_of(b, other), order); n++) {
            const int i[3] = {n >> 10, n >> 8 & 3, n >> 6 & 3}, c = n >> 4 & 3, sink = n >> 2 & 3, source = n & 3;
            int j[3] = {0};
            double complex z = o->weights[term] * o->weights[other] * at_sink.e[sink][c];
            for (int q = 0; q < 3; q++) {
                j[order[q]] = i[q];
                z *= rotations[q].e[i[q]][i[q]];
            }
            /* gt G* gt is the transpose of gt G^+ gt. */
            w->rest[i[0]][i[1]][i[2]][c][sink][source] += z * created.e[j[1]][j[0]] * conj(spin.e[source][j[2]]);
        }
    }
}

/* ---- Two-point functions ---- */

/* The diquark keeps the first two quarks' spins at the source, so its inner products have all that `rest` takes. */
static quarkd_status add_term(const baryon *b, int term, const quarkd_products *how, scratch *s, double complex *values,
                              quarkd_error *err)
{
    const int *flavours = flavours_of(b, term);
    const size_t times = (size_t)b->quarks[0]->field.dims[3];
    wick_sum w;
    double complex tensor[16][4][4][4][4] = {0};
    baryon_contractions(b, term, &w);
    for (int n = 0; n < 256; n++)
        tensor[n / 16][n / 4 % 4][n / 64][n % 4][n / 16 % 4] = w.diquark.e[n / 4 % 4][n % 4];
    TRY(quarkd_diquark((double *)tensor, true, quark_of(b, flavours[0]), quark_of(b, flavours[1]), s->lists[0], NULL,
                       err));
    TRY(quarkd_inner_products(how, MAX_COLUMNS, s->lists[0], MAX_COLUMNS, quark_of(b, flavours[2]),
                              (double *)s->numbers, err));
    for (size_t n = 0; n < (size_t)how->momentum_count * DIQUARK_WEIGHTS; n++) {
        const size_t row = n / 16, pair = n % 16;
        const double complex z = w.rest[row >> 4 & 3][row >> 6 & 3][row >> 2 & 3][row & 3][pair / 4][pair % 4];
        for (size_t t = 0; t < times && z != 0; t++)
            values[(row / 256 * 16 + pair) * times + t] += z * s->numbers[row * times + t];
    }
    return QUARKD_OK;
}

static quarkd_status contract(const baryon *b, const quarkd_products *how, scratch *s, double complex *values,
                              quarkd_error *err)
{
    const size_t times = (size_t)b->quarks[0]->field.dims[3], count = (size_t)how->momentum_count * 16 * times;
    TRY(scratch_take_lists(s, 1, MAX_COLUMNS, b->quarks[0], 4, err));
    TRY(scratch_take_numbers(s, 16 * count, err));
    memset(values, 0, count * sizeof *values);
    for (int term = 0; term < b->definition.term_count; term++)
        TRY(add_term(b, term, how, s, values, err));
    for (size_t i = 0; i < count; i++)
        if (i % times + (size_t)how->origin[3] >= times)
            values[i] *= b->sign ? (double)b->sign : NAN;
    return QUARKD_OK;
}

quarkd_status quarkd_baryon_contract(const quarkd_baryon *definition, const quarkd_contraction *given,
                                     quarkd_spinor *const *quarks, double *values, quarkd_error *err)
{
    MUST_NOT_BE_NULL(values, err);
    quarkd_products how;
    bool periodic;
    baryon b;
    TRY(products_of(given, &how, &periodic, err));
    TRY(baryon_open(definition, quarks, periodic, &b, err));
    const spinor_label *const labels[3] = {&quarks[0]->label, &quarks[MAX_COLUMNS]->label,
                                           &quarks[2 * (ptrdiff_t)MAX_COLUMNS]->label};
    for (ptrdiff_t n = 0; n < how.momentum_count; n++)
        TRY(check_baryon_momentum(labels, quarks[0]->field.dims, how.momenta + 3 * n, err));
    how.summed = 3;
    scratch s = {0};
    return scratch_end(&s, contract(&b, &how, &s, (double complex *)values, err));
}
