/* The short forms for links, sources, smearing and gamma matrices, which options and job files share.
 * Like the getters of options.h, these leave a failure in the options' error. */
#pragma once
#include "command.h"

enum { MAX_RECIPE = 8, MAX_RECIPE_STEPS = 10000, MAX_COLUMNS = 12, MAX_LAPLACIAN_VECTORS = 256 };

typedef struct {
    int count;
    quarkd_transform steps[MAX_RECIPE];
} recipe;

/* Reads a recipe for links, which is empty if the option is absent. */
recipe read_recipe(options *, const char *name);

typedef struct {
    bool given;
    quarkd_smearing how;
} smearing;

smearing read_smearing(options *, const char *name);

/* Refuses a smearing that would diverge on quarks of so many spins. */
void check_smearing(options *, const char *name, const smearing *, int spins);

static inline bool is_gaussian(const smearing *s)
{
    return s->given && s->how.kind == QUARKD_GAUSSIAN;
}

/* Parses a source. Noise is given without dilution. */
quarkd_source parse_source(options *, const char *text);

static inline bool is_noise(quarkd_source_kind kind)
{
    return kind == QUARKD_Z2_NOISE || kind == QUARKD_Z4_NOISE;
}

/* Gives the name of each channel, in a list that ends in NULL. */
const char *const *channel_names(quarkd_contraction_kind, int spins);

/* A meson is the mean of some channels, which are bits. They are gammas in the physical basis, or staggered signs. */
typedef struct {
    const char *name;
    unsigned gammas, signs;
} meson;

enum { MESON_NAMES = 5 };
extern const meson mesons[MESON_NAMES];

/* Gives the meson whose name starts a list with commas, or NULL. `rest`, which may be NULL, gets the list after that
 * name. */
const meson *meson_named(const char *list);
const char *next_name(const char *list);

/* Gives, as bits, the channels that a name such as gx or rho stands for. The name ends at a comma. */
unsigned channels_named(const char *name, quarkd_contraction_kind, int spins);

static inline int count_momenta(const quarkd_contraction *how)
{
    return how->momentum_count ? how->momentum_count : 1;
}

static inline const int *momentum_of(const quarkd_contraction *how, int number)
{
    static const int zero[3] = {0};
    return how->momentum_count ? how->momenta + 3 * number : zero;
}

/* These turn the values of quarkd_contract into {channels, momenta, re, im}, and those of a flow into named lists. */
json_t *json_correlators(const quarkd_contraction *, int spins, int length, const double *values);
json_t *json_channels(const quarkd_contraction *, const char *const *names, int length, const double *values);
void json_add_channel(json_t *correlators, const char *name, int length, const double *values);
json_t *json_flow(const quarkd_transform *, const double *values);
