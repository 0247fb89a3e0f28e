/* The plots of a summary. */
#pragma once
#include "batch/statistics.h"
#include "command.h"

/* These draw effective masses, with their fit unless that is NAN. */
void text_plot_masses(command *, const estimate *masses, int count, const series *, estimate fitted);
void svg_plot_masses(FILE *, const estimate *masses, int count, const series *, estimate fitted);

/* Draws the first number of each sample against the field's place in the chain. The label must need no escaping. */
void svg_plot_history(FILE *, const series *, estimate mean, const char *label);
