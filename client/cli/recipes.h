/* The short forms for links, sources, smearing and gamma matrices, which options and job files share.
 * Like the getters of options.h, these leave a failure in the options' error. */
#pragma once
#include "command.h"

enum { MAX_RECIPE = 8, MAX_RECIPE_STEPS = 10000, MAX_COLUMNS = 12 };

typedef struct {
    int count;
    quarkd_transform steps[MAX_RECIPE];
} recipe;

/* Empty if the option is absent. */
recipe read_recipe(options *, const char *name);

typedef struct {
    bool given;
    quarkd_smearing how;
} smearing;

smearing read_smearing(options *, const char *name);

static inline bool is_gaussian(const smearing *s)
{
    return s->given && s->how.kind == QUARKD_GAUSSIAN;
}

/* Noise comes without dilution. */
quarkd_source parse_source(options *, const char *text);

static inline bool is_noise(quarkd_source_kind kind)
{
    return kind == QUARKD_Z2_NOISE || kind == QUARKD_Z4_NOISE;
}

/* By channel, and ending in NULL. */
const char *const *channel_names(quarkd_contraction_kind, int spins);

/* The channels that a name such as gx or rho stands for, as bits. It ends at a comma. */
unsigned channels_named(const char *name, quarkd_contraction_kind, int spins);

/* The values of quarkd_contract as {channels, momenta, re, im}, and those of a flow by name. */
json_t *json_correlators(const quarkd_contraction *, int spins, int length, const double *values);
json_t *json_flow(const quarkd_transform *, const double *values);
