#include "recipes.h"

#include "forms.h"

#include <string.h>

static void blame(options *o, const char *name, const char *text, const quarkd_error *cause)
{
    if (cause->status)
        complain(&o->error, cause->status, "--%s is \"%.100s\", and %s", name, text, cause->message);
}

static quarkd_status take_step(const char **text, quarkd_transform *t, quarkd_error *err)
{
    static const form forms[] = {{"ape", "ALPHA,N", "rn", false, QUARKD_APE},
                                 {"ape-3d", "ALPHA,N", "rn", false, QUARKD_APE},
                                 {"stout", "RHO,N", "rn", false, QUARKD_STOUT},
                                 {"stout-3d", "RHO,N", "rn", false, QUARKD_STOUT},
                                 {"hyp", "A1,A2,A3,N", "rrrn", true, QUARKD_HYP},
                                 {"flow", "STEP,N", "rn", false, QUARKD_WILSON_FLOW},
                                 {"coulomb", "TOL,SWEEPS,OMEGA", "rnr", true, QUARKD_COULOMB_GAUGE},
                                 {"landau", "TOL,SWEEPS,OMEGA", "rnr", true, QUARKD_LANDAU_GAUGE},
                                 {"twist", "X,Y,Z,T", "rrrr", false, QUARKD_TWIST},
                                 {"reunitarise", "", "", false, QUARKD_REUNITARISE},
                                 {NULL}};
    form_value v;
    TRY(form_read(forms, true, text, &v, err));
    *t = quarkd_transform_of((quarkd_transform_kind)v.form->meaning);
    t->spatial = strstr(v.form->name, "-3d");
    for (int i = 0, filled = 0; i < v.count; i++) {
        if (v.form->kinds[i] == 'r')
            t->parameters[filled++] = v.numbers[i];
        else
            t->steps = (int)v.numbers[i];
    }
    return quarkd_transform_check(t, err);
}

recipe read_recipe(options *o, const char *name)
{
    recipe r = {0};
    quarkd_error cause = {QUARKD_OK};
    const char *text = option_text(o, name), *rest = text;
    if (!text || is_word(text, strlen(text), "none"))
        return r;
    for (; r.count < MAX_RECIPE && !take_step(&rest, &r.steps[r.count++], &cause); rest++)
        if (!*rest)
            return r;
    complain(&cause, QUARKD_INVALID, "a recipe has at most %d steps", MAX_RECIPE);
    blame(o, name, text, &cause);
    return (recipe){0};
}

smearing read_smearing(options *o, const char *name)
{
    static const form forms[] = {{"wall", "", ""}, {"gaussian", "WIDTH,STEPS", "rn"}, {NULL}};
    const char *text = option_text(o, name), *rest = text;
    smearing s = {text, QUARKD_SMEARING_INIT};
    quarkd_error cause = {QUARKD_OK};
    form_value v;
    if (!text)
        return s;
    if (form_read(strcmp(name, "smear-sink") == 0 ? forms : forms + 1, false, &rest, &v, &cause)) {
        blame(o, name, text, &cause);
    } else if (v.form == forms) {
        s.how.kind = QUARKD_WALL_SINK;
    } else {
        s.how.width = v.numbers[0];
        s.how.steps = (int)v.numbers[1];
        if (s.how.width < 0 || s.how.width > 1e4)
            complain(&cause, QUARKD_INVALID, "the width is %g; it must be from 0 to 10^4", s.how.width);
        if (s.how.steps < 1 || s.how.steps > MAX_RECIPE_STEPS)
            complain(&cause, QUARKD_INVALID, "smearing takes 1 to %d steps, not %d", MAX_RECIPE_STEPS, s.how.steps);
        blame(o, name, text, &cause);
    }
    return s;
}

void check_smearing(options *o, const char *name, const smearing *s, int spins)
{
    quarkd_error cause;
    if (s->given && quarkd_smearing_check(&s->how, spins, &cause))
        blame(o, name, option_text(o, name), &cause);
}

quarkd_source parse_source(options *o, const char *text)
{
    static const form forms[] = {{"point", "X,Y,Z,T", "iiii", false, QUARKD_POINT_SOURCE},
                                 {"wall", "T", "i", false, QUARKD_WALL_SOURCE},
                                 {"corner-wall", "T", "i", false, QUARKD_CORNER_WALL_SOURCE},
                                 {"momentum", "T,PX,PY,PZ", "iiii", false, QUARKD_WALL_SOURCE},
                                 {"z2", "T", "i", true, QUARKD_Z2_NOISE},
                                 {"z4", "T", "i", true, QUARKD_Z4_NOISE},
                                 {NULL}};
    quarkd_source s = QUARKD_SOURCE_INIT;
    quarkd_error cause = {QUARKD_OK};
    const char *rest = text;
    form_value v;
    if (form_read(forms, false, &rest, &v, &cause)) {
        blame(o, "source", text, &cause);
        return s;
    }
    s.kind = (quarkd_source_kind)v.form->meaning;
    for (int i = 0; i < 4; i++)
        *(s.kind == QUARKD_POINT_SOURCE ? &s.site[i] : i ? &s.momentum[i - 1] : &s.site[3]) = (int)v.numbers[i];
    s.time_step = !v.count;
    s.all_spins = s.all_colours = is_noise(s.kind);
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
