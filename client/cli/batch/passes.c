#include "batch/passes.h"

enum { SIGNS = 8 };

/* The two orders of a meson's quarks differ only by charge conjugation, unless their sources differ. */
bool is_pair(const plan *p, const source *s, const measurement *m, int first, int second)
{
    const bool ordered = m->kind == NUCLEON || s->through_quark >= 0 || has_two_sources(m);
    return has_bit(m->quarks, first) && has_bit(m->quarks, second) &&
           p->quarks[first].spins == p->quarks[second].spins &&
           (first == second || (m->all_pairs && (first < second || ordered)));
}

bool pass_takes(const plan *p, const source *s, const measurement *m, const pass *now, int first, int second)
{
    const quark *up = &p->quarks[first], *down = &p->quarks[second];
    const bool flipped =
        m->kind == NUCLEON && is_twisted(up) && is_twisted(down) && (up->action.mu > 0) == (down->action.mu > 0);
    return is_pair(p, s, m, first, second) && up->spins == now->spins && flipped == now->flipped;
}

bool has_partners_for_signs(const item *i)
{
    return i->how.kind != QUARKD_POINT_SOURCE && i->how.kind != QUARKD_CORNER_WALL_SOURCE;
}

static void choose_shift(const item *i, const measurement *m, const int dims[4], int sign, pass *now)
{
    const int *wanted = momentum_of(&m->how, now->momentum);
    for (int mu = 0; mu < 3; mu++) {
        /* A meson's antiquark is conjugated, and takes the momentum of the unit's source away again. */
        now->shift[mu] = m->kind == NUCLEON
                             ? wanted[mu] - 3 * i->how.momentum[mu]
                             : i->source->through.momentum[mu] - wanted[mu] + (sign >> mu & 1) * dims[mu] / 2;
        now->shift[mu] %= dims[mu] ? dims[mu] : INT_MAX;
    }
}

bool next_pass(const plan *p, const item *i, const measurement *m, const int dims[4], pass *now)
{
    const bool spread = i->how.kind != QUARKD_POINT_SOURCE;
    for (int n = now->cursor; n < 4 * SIGNS * (spread ? count_momenta(&m->how) : 1); n++) {
        const int sign = n / 4 % SIGNS, own_sign = i->source->through.gamma % SIGNS;
        *now = (pass){n + 1, n % 2 ? 1 : 4,        spread ? n / 4 / SIGNS : EVERY,
                      EVERY, .flipped = n / 2 % 2, has_two_sources(m)};
        if (now->spins == 1 && m->kind == MESONS && has_partners_for_signs(i))
            now->channel = sign ^ own_sign;
        if (sign && (now->channel == EVERY || !has_bit(m->signs, now->channel)))
            continue;
        if (spread)
            choose_shift(i, m, dims, sign, now);
        for (int pair = 0; pair < p->quark_count * p->quark_count; pair++)
            if (pass_takes(p, i->source, m, now, pair / p->quark_count, pair % p->quark_count))
                now->seconds |= (bit_set)1 << pair % p->quark_count;
        if (now->seconds)
            return true;
    }
    return false;
}

static long count_columns(const plan *p, const item *i, bit_set quarks)
{
    long columns = 0;
    for (int q = 0; q < p->quark_count; q++)
        columns += has_bit(quarks, q) * item_columns(i, p->quarks[q].spins);
    return columns;
}

long item_solves(const plan *p, const item *i, const int dims[4])
{
    const source *s = i->source;
    if (!s) {
        long spins = 0;
        for (int q = 0; q < p->quark_count; q++)
            spins += has_bit(i->alone->quarks, q) ? p->quarks[q].spins : 0;
        return spins * i->alone->vectors * count_source_times(i->alone, dims[3]);
    }
    const measurement *last = NULL;
    long columns = count_columns(p, i, s->quarks | (s->through_quark < 0 ? 0 : (bit_set)1 << s->through_quark));
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++) {
        if (!takes(p, m, s))
            continue;
        if (s->through_quark >= 0 && (!last || !same_sink(last, m, s)))
            columns += count_columns(p, i, s->quarks);
        last = m;
        for (pass now = {0}; m->kind <= NUCLEON && next_pass(p, i, m, dims, &now);)
            columns += has_partner(&now) * count_columns(p, i, now.seconds);
        for (int q = 0; m->kind > FLOW && q < p->quark_count; q++)
            columns +=
                count_columns(p, i, m->quarks & (bit_set)1 << q) *
                (needs_own_down(m, &p->quarks[q]) + (m->kind == SPIN_TASTE ? m->name_count : (long)strlen(m->lines)));
    }
    return columns * item_pieces(i, dims) * (1 + corrects_bias(p, i));
}
