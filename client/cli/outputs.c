#include "outputs.h"

#include "fields.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const gauge_formats[] = {"milc", "ildg", "nersc", "npy", "openqcd", NULL};

static bool has_only_doubles(const char *format)
{
    return strcmp(format, "npy") == 0 || strcmp(format, "openqcd") == 0;
}

/* The endings that promise a format. */
static const char *const known_endings[] = {"milc", "ildg", "nersc", "npy", "lime", "scidac", "openqcd", "npz",
                                            "h5",   "hdf5", "json",  "tsv", "csv",  "txt",    "gz",      NULL};

static const char *find_ending(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

/* Gives the path's ending if it promises a format, and otherwise NULL. */
static const char *known_ending(const char *path)
{
    const char *ending = find_ending(path);
    for (const char *const *known = known_endings; *ending && *known; known++)
        if (strcasecmp(ending + 1, *known) == 0)
            return *known;
    return NULL;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static void check_place(command *c, const char *path, bool of_links)
{
    static const char *const inputs[] = {"gauge", "in", "guess", "momentum", "load"};
    bool is_input = is_same_file(c->options.operand, path);
    for (int i = 0; i < COUNT(inputs); i++)
        is_input |= is_same_file(option_text(&c->options, inputs[i]), path);
    if (is_input)
        complain(c->error, QUARKD_INVALID, "cannot write %.300s: it is an input of this command; choose another name",
                 path);
    if (!c->error->status)
        quarkd_output_check(path, of_links, c->error);
}

void check_output(command *c, const char *path, output_kind kind)
{
    const char *ending = known_ending(path);
    check_place(c, path, kind == LINK_ARRAY_OUTPUT);
    if (ending && (kind == LIME_OUTPUT ? strcmp(ending, "lime") != 0 && strcmp(ending, "scidac") != 0
                                       : strcmp(ending, "npy") != 0))
        complain(c->error, QUARKD_INVALID,
                 "%.300s would hold %s, and not the format of its ending; give it that ending", path,
                 kind == LIME_OUTPUT ? ".lime records" : "a .npy array");
}

gauge_output check_gauge_output(command *c, const char *path, bool needs_format)
{
    static const char *const sizes[] = {"32", "64", NULL};
    const char *known = known_ending(path), *ending = !known                       ? needs_format ? "" : "npy"
                                                      : strcmp(known, "lime") == 0 ? "ildg"
                                                                                   : known;
    int format = 0;
    while (gauge_formats[format] && strcmp(ending, gauge_formats[format]) != 0)
        format++;
    const gauge_output out = {gauge_formats[option_choice(&c->options, "format", gauge_formats, format)],
                              32 * (1 + option_choice(&c->options, "bits", sizes, -1))};
    if (!out.format)
        complain(
            c->error, QUARKD_INVALID,
            "the ending of --out names no format that can be written; give --format milc, ildg, nersc, openqcd or npy");
    else if (out.bits && (out.bits == 32 ? has_only_doubles(out.format) : strcmp(out.format, "milc") == 0))
        complain(c->error, QUARKD_INVALID, "%s files are not written with %d bits", out.format, out.bits);
    check_place(c, path, true);
    return out;
}

quarkd_status write_gauge_file(command *c, gauge_output out, const char *path, const int dims[4], const double *links,
                               int field_bits, int *bits)
{
    *bits = out.bits ? out.bits : strcmp(out.format, "milc") == 0 ? 32 : has_only_doubles(out.format) ? 64 : field_bits;
    return quarkd_gauge_file_write(path, out.format, *bits, dims, links, c->error);
}

quarkd_status gauge_to_file(command *c, const quarkd_gauge *u, gauge_output out, const char *path)
{
    double *links = malloc(sites_of(quarkd_gauge_dims(u)) * sizeof(double[72]));
    if (!links)
        return complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the links");
    if (quarkd_gauge_download(u, links, c->error) == QUARKD_OK)
        write_gauge_file(c, out, path, quarkd_gauge_dims(u), links, 64, &(int){0});
    free(links);
    return c->error->status;
}

const char *numbered_path(const char *path, int number, char numbered[PATH_MAX])
{
    const char *ending = find_ending(path);
    snprintf(numbered, PATH_MAX, "%.*s-%04d%s", (int)(ending - path), path, number, ending);
    return numbered;
}
