/* A staggered operator is a phase that alternates along some directions, times the mean of some paths of hops. */
#include "hadrons/scratch.h"
#include "hadrons/spin.h"

/* It turns the staggered field into a naive one. Time comes first, as in the phases of docs/conventions.md. */
static spin_matrix corner_matrix(int corner)
{
    return spin_product(gamma_numbered(corner & QUARKD_GT), gamma_numbered(corner & ~QUARKD_GT));
}

static double complex phase_at(const quarkd_spin_taste *o, int corner)
{
    const spin_matrix ends =
        spin_product(spin_adjoint(corner_matrix(corner)),
                     spin_product(gamma_numbered(o->spin), corner_matrix(corner ^ o->spin ^ o->taste)));
    return spin_trace(spin_product(ends, spin_adjoint(gamma_numbered(o->taste)))) / 4;
}

/* A path's steps are the digits of its number in base 4. Says whether it takes each of the directions once. */
static bool is_path(int path, int directions)
{
    int taken = 0;
    for (int step = 0; step < __builtin_popcount((unsigned)directions); step++, path /= 4)
        taken |= 1 << path % 4;
    return taken == directions && !path;
}

/* The first two lists of the scratch take a path's steps in turn, and the other two the sum so far. */
static quarkd_status apply(const quarkd_gauge *u, const quarkd_spin_taste *o, int count, quarkd_spinor *const *in,
                           scratch *s, quarkd_spinor *const *out, quarkd_error *err)
{
    static const int factorials[] = {1, 1, 2, 6, 24};
    const int directions = o->spin ^ o->taste, steps = __builtin_popcount((unsigned)directions),
              paths = factorials[steps];
    quarkd_combination phases = QUARKD_COMBINATION_INIT;
    double complex factor = (o->adjoint ? conj(phase_at(o, 0)) : phase_at(o, 0)) / paths;
    for (int mu = 0; mu < 4; mu++) {
        phases.signs[mu] = (phase_at(o, 1 << mu) != phase_at(o, 0)) != o->with_parity;
        factor *= o->adjoint && phases.signs[mu] && directions >> mu & 1 ? -1 : 1;
    }
    TRY(scratch_take_lists(s, steps < 2 ? steps : SCRATCH_LISTS, count, out[0], 1, err));
    quarkd_spinor *const *sum = NULL;
    for (int path = 0, done = 0; done < paths; path++) {
        if (!is_path(path, directions))
            continue;
        quarkd_spinor *const *end = in;
        for (int step = 0; step < steps; end = s->lists[step++ % 2])
            TRY(hop_columns(u, o->boundary, path >> 2 * step & 3, 0.5, 0.5, count, end, s->lists[step % 2], err));
        const bool last = ++done == paths;
        TRY(add_columns(last ? &phases : NULL, count, factor, end, 1, sum, last ? out : s->lists[2 + done % 2], err));
        sum = s->lists[2 + done % 2];
    }
    return QUARKD_OK;
}

quarkd_status quarkd_apply_spin_taste(const quarkd_gauge *u, const quarkd_spin_taste *given, int count,
                                      quarkd_spinor *const *in, quarkd_spinor *const *out, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && in, err);
    quarkd_spin_taste o = QUARKD_SPIN_TASTE_INIT;
    TRY(take_struct(&o, given, sizeof o, "quarkd_spin_taste", err));
    TRY(check_quarks(out, count, MAX_COLUMNS, 1, err));
    if ((o.spin | o.taste) & ~15)
        return fail(err, QUARKD_INVALID, "the spin and the taste are gamma numbers from 0 to 15, not %d and %d", o.spin,
                    o.taste);
    scratch s = {0};
    return scratch_end(&s, apply(u, &o, count, in, &s, out, err));
}
