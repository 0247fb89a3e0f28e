/* Low-mode averaging. docs/hadrons.md has the formulas. */
#include "calls/labels.h"
#include "hadrons/scratch.h"
#include "hadrons/spin.h"

#include <string.h>

/* So many modes go into one job. */
enum { TILE = 32, MOST_MODES = 2 * MAX_EIGENVECTORS, MOST_MESONS = 16 };

static quarkd_status take_modes(const quarkd_low_modes *given, quarkd_low_modes *m, quarkd_error *err)
{
    *m = (quarkd_low_modes)QUARKD_LOW_MODES_INIT;
    TRY(take_struct(m, given, sizeof *m, "quarkd_low_modes", err));
    MUST_NOT_BE_NULL(m->right && m->left && m->count > 0 && m->right[0], err);
    TRY(check_quarks(m->right, m->count, MOST_MODES, m->right[0]->shape.spins, err));
    return check_quarks(m->left, m->count, MOST_MODES, m->right[0]->shape.spins, err);
}

static int tile_from(int first, int count)
{
    return count - first < TILE ? count - first : TILE;
}

static double complex sum_over_times(const double complex *values, int times)
{
    double complex sum = 0;
    for (int t = 0; t < times; t++)
        sum += values[t];
    return sum;
}

/* ---- The modes ---- */

static quarkd_status square_norm(scratch *s, quarkd_spinor *v, double *square, quarkd_error *err)
{
    TRY(quarkd_inner_products(NULL, 1, &v, 1, &v, (double *)s->numbers, err));
    *square = creal(sum_over_times(s->numbers, v->field.dims[3]));
    return QUARKD_OK;
}

/* A staggered mode has one of the same value on the other parity, unless the hops annihilate it. `image` is M times the
 * mode. */
static quarkd_status add_partner(scratch *s, quarkd_spinor *image, double square, quarkd_sites sites,
                                 quarkd_spinor *const *right, int *count, quarkd_error *err)
{
    const quarkd_combination by_parity = {sizeof by_parity, .signs = {1, 1, 1, 1}};
    quarkd_spinor *const *turned = &s->lists[0][1], *const *hopped = &s->lists[0][2];
    double own;
    TRY(add_columns(&by_parity, 1, 1, &image, 0, NULL, turned, err));
    TRY(add_columns(NULL, 1, 1, &image, sites == QUARKD_EVEN_SITES ? -1 : 1, turned, hopped, err));
    TRY(square_norm(s, *hopped, &own, err));
    return own > 1e-10 * square ? add_columns(NULL, 1, 1 / sqrt(own), hopped, 0, NULL, &right[(*count)++], err)
                                : QUARKD_OK;
}

static quarkd_status fill(scratch *s, const quarkd_gauge *u, const quarkd_action *a, const quarkd_space *space,
                          quarkd_low_modes *m, quarkd_error *err)
{
    TRY(scratch_take_lists(s, 1, 3, m->right[0], m->right[0]->shape.spins, err));
    TRY(scratch_take_numbers(s, (size_t)u->field.dims[3], err));
    TRY(quarkd_space_download(u, space, 0, m->count = space->count, m->right, err));
    quarkd_spinor *image = s->lists[0][0];
    for (int i = 0; i < m->count; i++) {
        double square;
        TRY(quarkd_apply(u, a, NULL, m->right[i], image, NULL, err));
        TRY(square_norm(s, image, &square, err));
        TRY(add_columns(NULL, 1, 1 / square, &image, 0, NULL, &m->left[i], err));
        if (space->sites != QUARKD_ALL_SITES && i < space->count)
            TRY(add_partner(s, image, square, space->sites, m->right, &m->count, err));
    }
    for (int i = 0; i < m->count; i++)
        m->right[i]->label = label_of_solution(&BLANK_LABEL, a, quarkd_action_is_open(a, u));
    return QUARKD_OK;
}

quarkd_status quarkd_low_modes_fill(const quarkd_gauge *u, const quarkd_action *given, const quarkd_space *space,
                                    quarkd_low_modes *modes, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && given && space && modes, err);
    action_message a;
    quarkd_low_modes m;
    TRY(encode_action(given, &a, err));
    if (a.shape.slices > 1 || (a.shape.spins == 4 && space->sites != QUARKD_ALL_SITES))
        return fail(err, QUARKD_INVALID,
                    "low modes are those of a staggered action, or of the full M^+ M of one Wilson-like flavour");
    TRY(take_modes(modes, &m, err));
    const int most = space->count * (space->sites == QUARKD_ALL_SITES ? 1 : 2);
    if (m.count < most)
        return fail(err, QUARKD_INVALID, "the space gives up to %d modes, and the lists have room for %d", most,
                    m.count);
    scratch s = {0};
    TRY(scratch_end(&s, fill(&s, u, &a.given, space, &m, err)));
    modes->count = m.count;
    return QUARKD_OK;
}

/* ---- The low part of a solution ---- */

/* The sum so far passes between the output and the scratch spinors, so that it ends in the output. */
static quarkd_status solve(scratch *s, const quarkd_low_modes *m, int count, quarkd_spinor *const *sources,
                           quarkd_spinor *const *out, quarkd_error *err)
{
    const int times = out[0]->field.dims[3], tiles = (m->count + TILE - 1) / TILE;
    quarkd_spinor *const *sums[2] = {out, s->lists[0]};
    TRY(scratch_take_lists(s, tiles > 1, count, out[0], out[0]->shape.spins, err));
    TRY(scratch_take_numbers(s, TILE * (size_t)count * (size_t)times, err));
    for (int tile = 0; tile < tiles; tile++) {
        const int modes = tile_from(TILE * tile, m->count), width = modes + (tile ? count : 0);
        double complex matrix[MAX_COLUMNS * (TILE + MAX_COLUMNS)];
        quarkd_spinor *in[TILE + MAX_COLUMNS];
        TRY(quarkd_inner_products(NULL, modes, m->left + TILE * tile, count, sources, (double *)s->numbers, err));
        for (int j = 0; j < width; j++) {
            in[j] = j < modes ? m->right[TILE * tile + j] : sums[(tiles - tile) % 2][j - modes];
            for (int i = 0; i < count; i++)
                matrix[i * width + j] =
                    j < modes ? sum_over_times(s->numbers + (j * count + i) * times, times) : j - modes == i;
        }
        TRY(quarkd_combine(NULL, (double *)matrix, width, in, count, sums[(tiles - tile - 1) % 2], NULL, err));
    }
    return QUARKD_OK;
}

quarkd_status quarkd_low_solve(const quarkd_gauge *u, const quarkd_action *given, const quarkd_low_modes *modes,
                               int count, quarkd_spinor *const *sources, quarkd_spinor *const *out, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && given && sources, err);
    action_message a;
    quarkd_low_modes m;
    TRY(encode_action(given, &a, err));
    TRY(take_modes(modes, &m, err));
    TRY(check_quarks(out, count, MAX_COLUMNS, m.right[0]->shape.spins, err));
    scratch s = {0};
    TRY(scratch_end(&s, solve(&s, &m, count, sources, out, err)));
    for (int i = 0; i < count; i++)
        out[i]->label = label_of_solution(&sources[i]->label, &a.given, quarkd_action_is_open(&a.given, u));
    return QUARKD_OK;
}

/* ---- Mesons from all sources ---- */

typedef struct {
    quarkd_low_modes modes;
    int count, spins, times;
    spin_matrix at_sink[MOST_MESONS], at_source[MOST_MESONS];
    double complex *values;
} low_mesons;

/* Closes the open spins of one pair of modes, whose products start at `first` in a matrix of this width. */
static void close_spins(const low_mesons *w, const spin_matrix *gamma, const double complex *first, int width,
                        double complex *closed)
{
    memset(closed, 0, (size_t)w->times * sizeof *closed);
    for (int a = 0; a < w->spins; a++)
        for (int b = 0; b < w->spins; b++)
            for (int t = 0; gamma->e[a][b] != 0 && t < w->times; t++)
                closed[t] += gamma->e[a][b] * first[(a * width * w->spins + b) * w->times + t];
}

/* Adds the terms (right[j]^+ sink right[i]) (left[i]^+ source left[j]) of a tile. */
static quarkd_status add_tile(const low_mesons *w, int first_j, int first_i, double complex *room, quarkd_error *err)
{
    const quarkd_low_modes *m = &w->modes;
    const quarkd_products open = {sizeof open, true, 1};
    const int js = tile_from(first_j, m->count), is = tile_from(first_i, m->count), times = w->times;
    const int size = js * is * w->spins * w->spins * times;
    double complex *sinks = room, *sources = sinks + size, *sink = sources + size, *source = sink + times;
    TRY(quarkd_inner_products(&open, js, m->right + first_j, is, m->right + first_i, (double *)sinks, err));
    TRY(quarkd_inner_products(&open, is, m->left + first_i, js, m->left + first_j, (double *)sources, err));
    for (int n = 0; n < js * is * w->count; n++) {
        const int meson = n % w->count, i = n / w->count % is, j = n / w->count / is;
        close_spins(w, &w->at_sink[meson], sinks + (j * w->spins * is + i) * w->spins * times, is, sink);
        close_spins(w, &w->at_source[meson], sources + (i * w->spins * js + j) * w->spins * times, js, source);
        for (int start = 0; start < times; start++)
            for (int t = 0; t < times; t++)
                w->values[meson * times + t] += sink[start + t - (start + t < times ? 0 : times)] * source[start];
    }
    return QUARKD_OK;
}

static quarkd_status add_tiles(scratch *s, const low_mesons *w, quarkd_error *err)
{
    TRY(scratch_take_numbers(s, 2 * (size_t)w->times * (TILE * TILE * (size_t)(w->spins * w->spins) + 1), err));
    for (int j = 0; j < w->modes.count; j += TILE)
        for (int i = 0; i < w->modes.count; i += TILE)
            TRY(add_tile(w, j, i, s->numbers, err));
    return QUARKD_OK;
}

/* A meson is -tr[Gamma S (gt Gamma^+ gt) g5 S^+ g5]. */
quarkd_status quarkd_low_mesons(const quarkd_low_modes *modes, int count, const double *gammas, bool physical,
                                double *values, quarkd_error *err)
{
    low_mesons w = {.count = count, .values = (double complex *)values};
    TRY(take_modes(modes, &w.modes, err));
    const quarkd_spinor *first = w.modes.right[0];
    w.spins = first->shape.spins;
    w.times = first->field.dims[3];
    MUST_NOT_BE_NULL(values && (gammas || w.spins == 1), err);
    if (count < 1 || count > (w.spins == 1 ? 1 : MOST_MESONS))
        return fail(err, QUARKD_INVALID, "the call gives 1 to %d mesons, and of staggered quarks only their pion",
                    MOST_MESONS);
    if (first->label.open)
        return fail(err, QUARKD_INVALID,
                    "with open boundaries the time slices differ, so a meson has no mean over all its sources");
    const spin_matrix g5 = gamma_numbered(QUARKD_G5),
                      turn = chiral_rotation(physical ? first->label.shown.twist_angle : 0);
    const double volume = (double)count_sites(first->field.dims);
    w.at_sink[0].e[0][0] = 1;
    w.at_source[0].e[0][0] = 1 / volume;
    for (int n = 0; w.spins == 4 && n < count; n++) {
        const spin_matrix gamma = spin_product(spin_adjoint(turn), spin_product(spin_from(gammas + 32 * n), turn));
        w.at_sink[n] = spin_product(g5, gamma);
        w.at_source[n] = spin_sum(-1 / volume, spin_product(at_the_source(gamma), g5), 0, g5);
    }
    memset(values, 0, (size_t)count * (size_t)w.times * sizeof *w.values);
    scratch s = {0};
    return scratch_end(&s, add_tiles(&s, &w, err));
}
