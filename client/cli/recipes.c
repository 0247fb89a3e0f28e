#include "recipes.h"

#include <string.h>

/* Reads NAME or NAME:NUMBERS if the text starts with that name. Returns how many numbers, or -1. */
static int take_form(const char **text, const char *name, double numbers[4])
{
    const size_t length = strcspn(*text, ":+");
    if (!is_word(*text, length, name))
        return -1;
    *text += length;
    if (**text != ':')
        return 0;
    ++*text;
    const int count = parse_reals(text, numbers, 4);
    return count ? count : 5;
}

static bool is_whole(double x, double lowest, double highest)
{
    return x >= lowest && x <= highest && x == floor(x);
}

static bool take_step(const char **text, quarkd_transform *t)
{
    static const struct {
        const char *name;
        quarkd_transform_kind kind;
        const char *numbers; /* n stands for the steps or sweeps, and p for a parameter */
        bool optional, spatial;
    } forms[] = {{"ape", QUARKD_APE, "pn"},
                 {"ape-3d", QUARKD_APE, "pn", false, true},
                 {"stout", QUARKD_STOUT, "pn"},
                 {"stout-3d", QUARKD_STOUT, "pn", false, true},
                 {"hyp", QUARKD_HYP, "pppn", true},
                 {"flow", QUARKD_WILSON_FLOW, "pn"},
                 {"coulomb", QUARKD_COULOMB_GAUGE, "pnp", true},
                 {"landau", QUARKD_LANDAU_GAUGE, "pnp", true},
                 {"twist", QUARKD_TWIST, "pppp"},
                 {"reunitarise", QUARKD_REUNITARISE, ""}};
    double x[4];
    int row = 0, count = -1;
    while (row < COUNT(forms) && (count = take_form(text, forms[row].name, x)) < 0)
        row++;
    if (count < 0 ||
        (forms[row].optional ? count > (int)strlen(forms[row].numbers) : count != (int)strlen(forms[row].numbers)))
        return false;
    *t = quarkd_transform_of(forms[row].kind);
    t->spatial = forms[row].spatial;
    for (int i = 0, filled = 0; i < count; i++) {
        if (forms[row].numbers[i] == 'p')
            t->parameters[filled++] = x[i];
        else if (is_whole(x[i], 0, 1e9))
            t->steps = (int)x[i];
        else
            return false;
    }
    return true;
}

recipe read_recipe(options *o, const char *name)
{
    recipe r = {0};
    quarkd_error cause;
    const char *text = option_text(o, name), *rest = text;
    if (!text || is_word(text, strlen(text), "none"))
        return r;
    for (; r.count < MAX_RECIPE && take_step(&rest, &r.steps[r.count]); rest++) {
        if (quarkd_transform_check(&r.steps[r.count++], &cause))
            complain(&o->error, cause.status, "--%s is \"%.100s\", and %s", name, text, cause.message);
        if (!*rest)
            return r;
        if (*rest != '+')
            break;
    }
    complain(
        &o->error, QUARKD_INVALID,
        "--%s is \"%.100s\"; it must be none, or up to %d of these, joined by +: ape:ALPHA,N, stout:RHO,N, the same "
        "with -3d, hyp[:A1,A2,A3,N], flow:STEP,N, coulomb[:TOL,SWEEPS,OMEGA], landau[:...], twist:X,Y,Z,T and "
        "reunitarise",
        name, text, MAX_RECIPE);
    return (recipe){0};
}

smearing read_smearing(options *o, const char *name)
{
    const char *text = option_text(o, name), *rest = text;
    const bool of_sink = strcmp(name, "smear-sink") == 0;
    smearing s = {text, QUARKD_SMEARING_INIT};
    double x[4];
    if (!text)
        return s;
    if (of_sink && is_word(text, strlen(text), "wall")) {
        s.how.kind = QUARKD_WALL_SINK;
    } else if (take_form(&rest, "gaussian", x) == 2 && !*rest && x[0] >= 0 && x[0] <= 1e4 &&
               is_whole(x[1], 1, MAX_RECIPE_STEPS)) {
        s.how.width = x[0];
        s.how.steps = (int)x[1];
    } else {
        complain(&o->error, QUARKD_INVALID, "--%s is \"%.100s\"; it must be %sgaussian:WIDTH,STEPS, with 1 to %d steps",
                 name, text, of_sink ? "wall or " : "", MAX_RECIPE_STEPS);
    }
    return s;
}

void check_smearing(options *o, const char *name, const smearing *s, int spins)
{
    quarkd_error cause;
    if (s->given && quarkd_smearing_check(&s->how, spins, &cause))
        complain(&o->error, cause.status, "--%s is \"%.100s\", and %s", name, option_text(o, name), cause.message);
}

quarkd_source parse_source(options *o, const char *text)
{
    static const struct {
        const char *name;
        quarkd_source_kind kind;
        int numbers;
    } forms[] = {{"point", QUARKD_POINT_SOURCE, 4},
                 {"wall", QUARKD_WALL_SOURCE, 1},
                 {"corner-wall", QUARKD_CORNER_WALL_SOURCE, 1},
                 {"momentum", QUARKD_WALL_SOURCE, 4},
                 {"z2", QUARKD_Z2_NOISE, 0},
                 {"z2", QUARKD_Z2_NOISE, 1},
                 {"z4", QUARKD_Z4_NOISE, 0},
                 {"z4", QUARKD_Z4_NOISE, 1}};
    quarkd_source s = QUARKD_SOURCE_INIT;
    for (int row = 0; row < COUNT(forms); row++) {
        double x[4] = {0};
        const char *rest = text;
        bool fits = take_form(&rest, forms[row].name, x) == forms[row].numbers && !*rest;
        for (int i = 0; i < 4; i++)
            fits &= is_whole(x[i], -4096, 4096);
        if (!fits)
            continue;
        s.kind = forms[row].kind;
        for (int i = 0; i < 4; i++)
            *(s.kind == QUARKD_POINT_SOURCE ? &s.site[i] : i ? &s.momentum[i - 1] : &s.site[3]) = (int)x[i];
        s.time_step = !forms[row].numbers;
        s.all_spins = s.all_colours = is_noise(s.kind);
        return s;
    }
    complain(&o->error, QUARKD_INVALID,
             "--source is \"%.100s\"; it must be point:X,Y,Z,T, wall:T, corner-wall:T or momentum:T,PX,PY,PZ; or in a "
             "job z2, z4, z2:T or z4:T",
             text);
    return s;
}

const char *const *channel_names(quarkd_contraction_kind kind, int spins)
{
    static const char *const gammas[] = {"1",    "gx",   "gy",     "gxgy", "gz",     "gxgz",   "gygz", "gxgygz", "gt",
                                         "gxgt", "gygt", "gxgygt", "gzgt", "gxgzgt", "gygzgt", "g5",   NULL};
    static const char *const signs[] = {"1", "x", "y", "xy", "z", "xz", "yz", "xyz", NULL};
    static const char *const parities[] = {"positive", "negative", NULL}, *const both[] = {"both", NULL};
    return kind == QUARKD_NUCLEON ? (spins == 4 ? parities : both) : spins == 4 ? gammas : signs;
}

static bool starts_list(const char *list, const char *name)
{
    return is_word(list, strcspn(list, ","), name);
}

const meson mesons[MESON_NAMES] = {{"pion", 1 << 15, 1},
                                   {"rho", 1 << 1 | 1 << 2 | 1 << 4, 1 << 1 | 1 << 2 | 1 << 4},
                                   {"a0", 1},
                                   {"a1", 1 << 11 | 1 << 13 | 1 << 14},
                                   {"b1", 1 << 3 | 1 << 5 | 1 << 6}};

const meson *meson_named(const char *list)
{
    for (const meson *m = mesons; m < mesons + MESON_NAMES; m++)
        if (starts_list(list, m->name))
            return m;
    return NULL;
}

const char *next_name(const char *list)
{
    const char *comma = strchr(list, ',');
    return comma ? comma + 1 : NULL;
}

unsigned channels_named(const char *name, quarkd_contraction_kind kind, int spins)
{
    const char *const *names = channel_names(kind, spins);
    for (int i = 0; names[i]; i++)
        if (starts_list(name, names[i]))
            return 1u << i;
    const meson *m = kind == QUARKD_MESONS ? meson_named(name) : NULL;
    return !m ? 0 : spins == 4 ? m->gammas : m->signs;
}

static json_t *json_strided(const double *values, int count, int stride)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_number(values[i * stride]));
    return list;
}

void json_add_channel(json_t *correlators, const char *name, int length, const double *values)
{
    json_array_append_new(json_object_get(correlators, "channels"), json_string(name));
    for (int part = 0; part < 2; part++) {
        json_t *rows = json_array();
        for (size_t i = 0; i < json_array_size(json_object_get(correlators, "momenta")); i++)
            json_array_append_new(rows, json_strided(values + 2 * i * (size_t)length + part, length, 2));
        json_array_append_new(json_object_get(correlators, part ? "im" : "re"), rows);
    }
}

json_t *json_channels(const quarkd_contraction *how, const char *const *names, int length, const double *values)
{
    json_t *momenta = json_array(), *all = json_pack("{s[],so,s[],s[]}", "channels", "momenta", momenta, "re", "im");
    for (int i = 0; i < count_momenta(how); i++) {
        const int *p = momentum_of(how, i);
        json_array_append_new(momenta, json_pack("[iii]", p[0], p[1], p[2]));
    }
    for (const char *const *name = names; *name; name++, values += 2 * count_momenta(how) * length)
        json_add_channel(all, *name, length, values);
    return all;
}

json_t *json_correlators(const quarkd_contraction *how, int spins, int length, const double *values)
{
    return json_channels(how, channel_names(how->kind, spins), length, values);
}

json_t *json_flow(const quarkd_transform *t, const double *values)
{
    json_t *times = json_array();
    for (int i = 0; i <= t->steps; i++)
        json_array_append_new(times, json_real(i * t->parameters[0]));
    return json_pack("{so,so,so,so}", "time", times, "plaquette_energy", json_strided(values, t->steps + 1, 3),
                     "clover_energy", json_strided(values + 1, t->steps + 1, 3), "charge",
                     json_strided(values + 2, t->steps + 1, 3));
}
