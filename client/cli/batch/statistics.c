#include "batch/statistics.h"

#include "batch/plan.h"
#include "masses.h"

#include <stdlib.h>

static double sample(const series *s, int index, int t, int part)
{
    return s->samples[2 * ((size_t)index * (size_t)s->length + (size_t)t) + (size_t)part];
}

/* Takes the estimates that each leave out one field, followed by the estimate from all fields. */
static estimate jackknife(const double *values, int count)
{
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (estimate){values[count], count > 1 ? sqrt(squares * (count - 1) / count) : NAN};
}

static void resample(const series *s, int t, int part, bool folded, double *means)
{
    double total = 0;
    for (int i = 0; i < s->count; i++)
        total += means[i] = (sample(s, i, t, part) + sample(s, i, folded ? (s->length - t) % s->length : t, part)) / 2;
    for (int i = 0; i < s->count; i++)
        means[i] = (total - means[i]) / (s->count - 1);
    means[s->count] = total / s->count;
}

estimate series_mean(const series *s, int t, int part)
{
    double *means = must_allocate((size_t)s->count + 1, sizeof *means);
    resample(s, t, part, false, means);
    const estimate e = jackknife(means, s->count);
    free(means);
    return e;
}

int series_masses(const series *s, estimate *masses, estimate *fitted)
{
    const int times = s->form == NO_MASS ? 0 : s->length / 2 + 1 - s->step;
    const size_t n = (size_t)s->count + 1;
    double *here = must_allocate(3 * n, sizeof *here), *next = here + n, *weighted = next + n, weights = 0;
    for (int t = 0; t < times; t++) {
        resample(s, t, 0, s->form == COSH_MASS, here);
        resample(s, t + s->step, 0, s->form == COSH_MASS, next);
        for (size_t i = 0; i < n; i++)
            here[i] = s->form == COSH_MASS ? cosh_mass(here[i], next[i], t, s->step, s->length)
                                           : log_mass(here[i], next[i], s->step);
        masses[t] = jackknife(here, s->count);
        if (t < s->fit[0] || t > s->fit[1])
            continue;
        const double weight = s->count == 1 || masses[t].error == 0 ? 1 : 1 / (masses[t].error * masses[t].error);
        weights += weight;
        for (size_t i = 0; i < n; i++)
            weighted[i] += weight * here[i];
    }
    for (size_t i = 0; i < n; i++)
        weighted[i] /= weights;
    *fitted = jackknife(weighted, s->count);
    free(here);
    return times;
}

/* ---- The plot ---- */

enum { ROWS = 15, WIDTH = 72 };

/* The early masses are far above the rest and the late ones noisy, so neither sets the scale. */
static bool choose_range(const estimate *masses, int count, double *low, double *high)
{
    *low = INFINITY;
    *high = -INFINITY;
    for (int strict = 1; strict >= 0 && !(*high >= *low); strict--) {
        for (int t = strict && count > 4 ? count / 6 : 0; t < count; t++) {
            const double error = isfinite(masses[t].error) ? masses[t].error : 0;
            if (isfinite(masses[t].value) && (!strict || error < 0.15 * fabs(masses[t].value))) {
                *low = fmin(*low, masses[t].value - error);
                *high = fmax(*high, masses[t].value + error);
            }
        }
    }
    *high = fmax(*high, *low + 1e-3);
    return isfinite(*low);
}

void plot_masses(command *c, const estimate *masses, int count, const series *s, estimate fitted)
{
    double low, high;
    if (!choose_range(masses, count, &low, &high)) {
        say(c, "  no effective mass: the correlator does not fall\n");
        return;
    }
    const int every = (count + WIDTH - 1) / WIDTH, wide = 3 * count <= WIDTH ? 3 : 2 * count <= WIDTH ? 2 : 1;
    const double height = (high - low) / (ROWS - 1);
    for (int row = ROWS - 1; row >= 0; row--) {
        const double level = low + row * height;
        char line[WIDTH + 1];
        int length = 0, kept = 0;
        for (int t = 0; t < count; t += every) {
            const double away = fabs(masses[t].value - level);
            const bool on_fit = t >= s->fit[0] && t <= s->fit[1] && fabs(fitted.value - level) <= height / 2;
            const bool above = row == ROWS - 1 && masses[t].value > high + height / 2,
                       below = !row && masses[t].value < low - height / 2;
            for (int i = 0; i < wide; i++) {
                const char mark = i < wide - 1              ? 0
                                  : above                   ? '^'
                                  : below                   ? 'v'
                                  : away <= height / 2      ? 'o'
                                  : away <= masses[t].error ? '|'
                                                            : 0;
                line[length++] = (char)(mark ? mark : on_fit ? '-' : ' ');
                kept = mark || on_fit ? length : kept;
            }
        }
        say(c, "%8.4f |%.*s\n", level, kept, line);
    }
    say(c, "%9s+%.*s\n%8s  ", "", (count + every - 1) / every * wide,
        "------------------------------------------------------------------------", "t");
    const int gap = wide == 3 ? 2 : 5;
    for (int t = 0; t < count; t += gap * every)
        say(c, "%*d", t ? gap * wide : wide, t);
    say(c, "\n");
}
