#include "batch/statistics.h"

#include "batch/plan.h"

#include <stdlib.h>

enum { FEWEST_TO_BIN = 16, FEWEST_BINS = 5, LONGEST_LAG = 2000 };

static double sample(const series *s, int index, int t, int part)
{
    return s->samples[2 * ((size_t)index * (size_t)s->length + (size_t)t) + (size_t)part];
}

/* Sums the normalised autocorrelation of numbers whose mean is 0, up to the first lag at which it is negative, or to
 * the window of Madras and Sokal. A first lag within its own error counts as no autocorrelation at all. */
static double autocorrelation_time(const double *deviations, int count, double squares)
{
    double time = 0.5;
    for (int lag = 1; count >= FEWEST_TO_BIN && lag <= count / FEWEST_BINS && lag <= LONGEST_LAG && lag < 6 * time;
         lag++) {
        double products = 0;
        for (int i = lag; i < count; i++)
            products += deviations[i] * deviations[i - lag];
        const double correlation = products / squares * count / (count - lag);
        if (!(correlation > (lag == 1 ? 1 / sqrt(count) : 0)))
            break;
        time += correlation;
    }
    return time;
}

/* Takes the estimates that each leave out one field, followed by the estimate from all fields. To first order, leaving
 * out a bin moves the estimate by the sum of what its fields do. The bins start at every field, so none is left over.
 */
static estimate jackknife(const double *values, int count)
{
    double *deviations = must_allocate((size_t)count, sizeof *deviations), mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++) {
        deviations[i] = values[i] - mean;
        squares += deviations[i] * deviations[i];
    }
    estimate e = {values[count], count > 1 ? sqrt(squares * (count - 1) / count) : NAN,
                  autocorrelation_time(deviations, count, squares)};
    /* If the autocorrelation falls exponentially, bins of this length miss a tenth of the variance. */
    const double wanted = ceil(10 * (e.time - 0.25 / e.time));
    e.bin = (int)fmax(1, fmin(wanted, floor((double)count / FEWEST_BINS)));
    e.too_short = wanted > e.bin;
    double sum = 0, binned = 0;
    for (int i = 0; e.bin > 1 && i < count; i++) {
        sum += deviations[i] - (i < e.bin ? 0 : deviations[i - e.bin]);
        binned += i + 1 < e.bin ? 0 : sum * sum;
    }
    if (e.bin > 1)
        e.error = fmax(e.error, (count - 1) * sqrt(binned / e.bin / (count - e.bin) / (count - e.bin + 1)));
    free(deviations);
    return e;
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
            here[i] = reaches_boundary(s, t) ? NAN
                      : s->form == COSH_MASS ? cosh_mass(here[i], next[i], t, s->step, s->length)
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

bool mass_range(const estimate *masses, int count, double *low, double *high)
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
