/* Jackknife means and masses of one correlator over the fields of an ensemble, and a plot of them as text. */
#pragma once
#include "command.h"

typedef enum { NO_MASS, COSH_MASS, LOG_MASS } mass_form;

typedef struct {
    double value, error; /* the second is NAN for one field */
} estimate;

typedef struct {
    int count, length;
    double *samples; /* [field][t][re, im] */
    mass_form form;
    int step;   /* between the times that give a mass: 2 for staggered quarks, whose correlators oscillate */
    int fit[2]; /* the first and the last time; none if the last is less */
} series;

/* The part is 0 for the real one and 1 for the imaginary one. */
estimate series_mean(const series *, int t, int part);

/* Fills in the masses at the times before length / 2, which start from the real part; and their weighted mean over the
 * fit's times, or NAN. Returns how many times have one. */
int series_masses(const series *, estimate *masses, estimate *fitted);

void plot_masses(command *, const estimate *masses, int count, const series *, estimate fitted);
