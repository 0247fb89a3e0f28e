/* A unit's measurements that are built from the algebra. Each gives its channels in the order of its names. */
#include "batch/passes.h"
#include "batch/unit.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

/* One measurement of one quark. */
typedef struct {
    unit *unit;
    const measurement *m;
    int q, count; /* the second is that of the columns */
    quarkd_contraction how;
    size_t row;             /* the numbers in a channel */
    double complex *values; /* of the next channel */
    double complex *spare;  /* for 16 channels */
    /* For the flavours u, d and s, or a meson's quark and antiquark: as they were solved, and smeared at the sink. */
    spinor_set plain[3], smeared[3];
} work;

static const quark *quark_numbered(const work *w, int q)
{
    return &w->unit->spares->plan->quarks[q];
}

static const quarkd_gauge *links_of(const work *w, int q)
{
    return w->unit->loaded->links[quark_numbered(w, q)->links];
}

static int place_of(int flavour)
{
    return flavour == 'd' ? 1 : flavour == 's' ? 2 : 0;
}

/* A twisted d quark has the opposite mu, and so a solve of its own. */
static quarkd_status gather_quarks(work *w)
{
    unit *u = w->unit;
    for (int n = 0; n < 3; n++) {
        const int q = n == 2 && w->m->other >= 0 ? w->m->other : w->q;
        w->plain[n] = u->spares->spinors[SOLUTION][q];
        TRY(solution_at_sink(u, w->m, q, &w->smeared[n]));
    }
    if (!needs_own_down(w->m, quark_numbered(w, w->q)))
        return QUARKD_OK;
    TRY(solve_all(u, (bit_set)1 << w->q, u->sources, true, PARTNER));
    w->plain[1] = w->smeared[1] = u->spares->spinors[PARTNER][w->q];
    return smear_sink(u, w->m, 1, PARTNER_SINK, w->q, &w->smeared[1]);
}

static void list_quarks(const work *w, const quarkd_baryon *b, quarkd_spinor *list[3 * MAX_COLUMNS])
{
    for (int n = 0; n < 3 * MAX_COLUMNS; n++)
        list[n] = w->smeared[place_of(b->flavours[n / MAX_COLUMNS])][n % MAX_COLUMNS];
}

static quarkd_status measure_baryons(work *w)
{
    quarkd_error *err = w->unit->error;
    const size_t times = (size_t)w->unit->field->dims[3];
    TRY(gather_quarks(w));
    for (unsigned left = w->m->baryons; left; left &= left - 1) {
        quarkd_baryon b = QUARKD_BARYON_INIT;
        quarkd_spinor *quarks[3 * MAX_COLUMNS];
        TRY(quarkd_baryon_numbered(__builtin_ctz(left), &b, err));
        list_quarks(w, &b, quarks);
        TRY(quarkd_baryon_contract(&b, &w->how, quarks, (double *)w->spare, err));
        for (int parity = 1; parity >= -1; parity -= 2, w->values += w->row) {
            double complex projector[4][4];
            TRY(quarkd_projector(parity, -1, (double *)projector, err));
            for (size_t n = 0; n < 16 * w->row; n++)
                w->values[n / times / 16 * times + n % times] +=
                    projector[n / times % 4][n / times / 4 % 4] * w->spare[n];
        }
    }
    return QUARKD_OK;
}

static quarkd_status make_sink(const work *w, const quarkd_action *a, int flavour, spinor_set out)
{
    const measurement *m = w->m;
    quarkd_error *err = w->unit->error;
    quarkd_sink sink = m->place;
    double matrices[2][32];
    memcpy(sink.origin, w->how.origin, sizeof sink.origin);
    if (m->gamma >= 0) {
        TRY(quarkd_gamma(m->gamma, matrices[0], err));
        TRY(quarkd_gamma(m->how.source_gamma == QUARKD_SAME_GAMMA ? m->gamma : m->how.source_gamma, matrices[1], err));
        return quarkd_meson_sink(a, &sink, matrices[0], matrices[1], w->count, w->plain[0], w->smeared[2], out, err);
    }
    quarkd_spinor *quarks[3 * MAX_COLUMNS];
    list_quarks(w, &m->baryon, quarks);
    TRY(quarkd_projector(1, m->polarisation, matrices[0], err));
    return quarkd_baryon_sink(a, &sink, &m->baryon, flavour, matrices[0], quarks, out, err);
}

static quarkd_status measure_line(work *w, int flavour)
{
    unit *u = w->unit;
    const int q = flavour == 's' ? w->m->other : w->q;
    quarkd_action a = quark_numbered(w, q)->action;
    a.mu *= flavour == 'd' ? -1 : 1;
    spinor_set sources;
    TRY(take_set(u, SEQUENTIAL_SOURCE, 1, 1, &sources));
    TRY(make_sink(w, &a, flavour, sources));
    TRY(smear_sink(u, w->m, 1, SMEARED_SEQUENTIAL_SOURCE, 1, &sources));
    TRY(solve_all(u, (bit_set)1 << q, (spinor_set[]){NULL, sources}, flavour != 'd', SEQUENTIAL));
    for (quarkd_current kind = QUARKD_LOCAL_CURRENT; kind <= QUARKD_ONE_LINK_CURRENT; kind++) {
        for (int mu = 0; has_bit(w->m->currents, kind) && mu < (kind == QUARKD_LOCAL_CURRENT ? 1 : 4); mu++) {
            TRY(quarkd_currents(links_of(w, q), &a, kind, mu, &w->how, w->count, u->spares->spinors[SEQUENTIAL][q],
                                w->plain[place_of(flavour)], (double *)w->values, u->error));
            w->values += (kind == QUARKD_CONSERVED_CURRENT ? 1 : 16) * w->row;
        }
    }
    return QUARKD_OK;
}

static quarkd_status measure_three_point(work *w)
{
    TRY(gather_quarks(w));
    for (const char *line = w->m->lines; *line; line++)
        TRY(measure_line(w, *line));
    return QUARKD_OK;
}

/* The next channel is first^+ second, summed over the columns. */
static quarkd_status add_products(work *w, spinor_set first, spinor_set second)
{
    quarkd_products how = {sizeof how, .summed = w->count, .momentum_count = w->how.momentum_count, w->how.momenta};
    memcpy(how.origin, w->how.origin, sizeof how.origin);
    w->values += w->row;
    return quarkd_inner_products(&how, w->count, first, w->count, second, (double *)(w->values - w->row),
                                 w->unit->error);
}

static quarkd_status measure_spin_taste(work *w)
{
    unit *u = w->unit;
    const source *s = u->item->source;
    spinor_set plain =
        u->item->how.kind == QUARKD_POINT_SOURCE ? u->spares->points : u->spares->spinors[PLAIN_SOURCE][0];
    spinor_set antiquark, turned;
    TRY(solution_at_sink(u, w->m, w->q, &antiquark));
    TRY(take_set(u, PARTNER_SOURCE, 0, 0, &turned));
    for (int n = 0; n < w->m->name_count; n++) {
        quarkd_spin_taste how = {sizeof how, w->m->operators[n] / 16, w->m->operators[n] % 16, .with_parity = true,
                                 true};
        memcpy(how.boundary, quark_numbered(w, w->q)->action.boundary, sizeof how.boundary);
        TRY(quarkd_apply_spin_taste(links_of(w, w->q), &how, w->count, plain, turned, u->error));
        spinor_set sources[2] = {turned};
        TRY(smear_source(u, &s->smearing, s->links, PARTNER_SOURCE, 0, &sources[0]));
        TRY(solve_all(u, (bit_set)1 << w->q, sources, false, PARTNER));
        spinor_set solved = u->spares->spinors[PARTNER][w->q];
        TRY(smear_sink(u, w->m, 0, PARTNER_SINK, w->q, &solved));
        how.adjoint = false;
        TRY(quarkd_apply_spin_taste(links_of(w, w->q), &how, w->count, solved, turned, u->error));
        TRY(add_products(w, antiquark, turned));
    }
    return QUARKD_OK;
}

static quarkd_status measure_residual_mass(work *w)
{
    const double complex *midpoint = w->values, *pion = midpoint + w->row;
    for (const role *r = (role[]){MIDPOINT, SOLUTION}, *end = r + 2; r < end; r++)
        TRY(add_products(w, w->unit->spares->spinors[*r][w->q], w->unit->spares->spinors[*r][w->q]));
    for (size_t t = 0; t < w->row; t++)
        w->values[t] = creal(midpoint[t]) / creal(pion[t]);
    return QUARKD_OK;
}

static quarkd_status measure_low_mode_mesons(work *w)
{
    return average_low_modes(w->unit, w->m, w->q, (double *)w->values);
}

quarkd_status measure_by_algebra(unit *u, const measurement *m, int q)
{
    static quarkd_status (*const methods[])(work *) = {[BARYONS] = measure_baryons,
                                                       [THREE_POINT] = measure_three_point,
                                                       [SPIN_TASTE] = measure_spin_taste,
                                                       [RESIDUAL_MASS] = measure_residual_mass,
                                                       [LOW_MODE_MESONS] = measure_low_mode_mesons};
    const size_t row = (size_t)count_momenta(&m->how) * (size_t)u->field->dims[3];
    double complex *values = must_allocate(((size_t)m->name_count + 16) * row, sizeof *values);
    work w = {u, m, q, u->counts[family_of(u, q)], m->how, row, values, values + (size_t)m->name_count * row};
    memcpy(w.how.origin, u->item->how.site, sizeof w.how.origin);
    const quarkd_status status = methods[m->kind](&w);
    if (!status)
        add_result(u, m, q, m->other, json_channels(&m->how, m->names, u->field->dims[3], (double *)values));
    free(values);
    return status;
}
