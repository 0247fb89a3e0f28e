/* Jackknife means and masses of one correlator over the fields of an ensemble. Each error comes from bins whose length
 * follows the autocorrelation of that very quantity. */
#pragma once
#include "masses.h"

#include <stdbool.h>

typedef enum { NO_MASS, COSH_MASS, LOG_MASS } mass_form;

typedef struct {
    double value, error; /* the second is NAN for one field */
    double time;         /* the integrated autocorrelation time, in fields; it is 1/2 for independent ones */
    int bin;
    bool too_short; /* The chain is too short for the bins that this time asks for. */
} estimate;

typedef struct {
    int count, length;
    double *samples; /* [field][t][re, im], in the order of the chain */
    mass_form form;
    int step;          /* between the times that give a mass: 2 for staggered quarks, whose correlators oscillate */
    int fit[2];        /* the first and the last time; none if the last is less */
    int latest_source; /* the time of the latest source before an open boundary; 0 without such a boundary */
} series;

static inline bool reaches_boundary(const series *s, int t)
{
    return s->latest_source && reaches_last_slice(s->latest_source, t, s->step, s->length);
}

/* The part is 0 for the real one and 1 for the imaginary one. */
estimate series_mean(const series *, int t, int part);

/* Fills in the masses at the times before length / 2, which start from the real part; and their weighted mean over the
 * fit's times, or NAN. Returns how many times have one. */
int series_masses(const series *, estimate *masses, estimate *fitted);

static inline bool has_fit(const series *s)
{
    return s->form != NO_MASS && s->fit[1] >= s->fit[0];
}

/* Chooses the range of a plot, and returns false if there is no mass. The early masses are far above the rest and the
 * late ones noisy, so neither sets the scale. */
bool mass_range(const estimate *masses, int count, double *low, double *high);
