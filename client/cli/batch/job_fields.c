/* The `fields` of a job file: globs, and ensembles to generate. */
#include "batch/history.h"
#include "batch/job_file.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int folder_length(const plan *p, const char *path)
{
    const char *slash = strrchr(p->path, '/');
    return slash && *path != '/' ? (int)(slash + 1 - p->path) : 0;
}

const char *expand_path(const mapping *m, const char *key, const char *path)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
    plan *p = m->file->plan;
    const char *done = "", *rest = strncmp(path, "~/", 2) == 0 ? plan_text(p, "$HOME%s", path + 1) : path;
    for (const char *sign; (sign = strchr(rest, '$'));) {
        const bool braced = sign[1] == '{';
        const char *name = plan_text(p, "%.*s", (int)strspn(sign + 1 + braced, letters), sign + 1 + braced),
                   *value = getenv(name);
        const char *after = sign + 1 + braced + strlen(name);
        if (sign[1] == '$') {
            value = "$";
            after++;
        } else if (!value || !*value || (braced && *after++ != '}')) {
            complain(&m->options->error, QUARKD_INVALID,
                     "--%s has $%.100s, which is not set; write $$ for a dollar sign", key, name);
            return path;
        }
        done = plan_text(p, "%.4096s%.*s%s", done, (int)(sign - rest), rest, value);
        rest = after;
    }
    return plan_text(p, "%s%s", done, rest);
}

const char *beside_job(plan *p, const char *path)
{
    return plan_text(p, "%.*s%s", folder_length(p, path), p->path, path);
}

static field *add_field(const mapping *m, const group *g)
{
    plan *p = m->file->plan;
    if (p->field_count == MAX_FIELDS) {
        complain(&m->options->error, QUARKD_INVALID, "with this entry the job has more than %d fields", MAX_FIELDS);
        return NULL;
    }
    p->fields = with_room(p->fields, p->field_count, sizeof(field));
    p->fields[p->field_count] = (field){g};
    return &p->fields[p->field_count++];
}

/* A field is named by its path from the first folder that has a wildcard, or else by its file. */
static char *name_of(plan *p, const char *pattern, const char *match)
{
    const char *wild = pattern + strcspn(pattern, "*?[");
    const char *slash = memrchr(pattern, '/', (size_t)(wild - pattern));
    const size_t skipped = slash ? (size_t)(slash + 1 - pattern) : 0;
    char *name = plan_text(p, "%s", strncmp(pattern, match, skipped) == 0 ? match + skipped : basename(match));
    for (char *c = name; *c; c++)
        if (*c == '/' || (unsigned char)*c < ' ' || (c == name && *c == '.'))
            *c = '_';
    return name;
}

/* `seen` has the names and the files so far. */
static void add_file(const mapping *m, const group *g, const char *pattern, const char *path, json_t *seen)
{
    plan *p = m->file->plan;
    const char *written = path + folder_length(p, pattern), *name = name_of(p, pattern, written);
    struct stat about;
    const char *identity = stat(path, &about) == 0
                               ? plan_text(p, "/%ju/%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino)
                               : plan_text(p, "/%s", path);
    if (json_object_get(seen, identity))
        return;
    if (json_object_get(seen, name) || !*name)
        complain(
            &m->options->error, QUARKD_INVALID,
            "--files has two that would both be called \"%.200s\", or a folder; use one pattern, or an entry for each",
            name);
    json_object_set_new_nocheck(seen, identity, json_true());
    json_object_set_new_nocheck(seen, name, json_true());
    field *f = add_field(m, g);
    if (f)
        *f = (field){g, name, plan_text(p, "%s", path), plan_text(p, "%s", written)};
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Adds the files that the pattern matched in an earlier run, and that are missing now. Their results still count. */
static int add_absent(plan *p, const group *g, const char *pattern, char ***paths, int count)
{
    const char *name;
    const json_t *known;
    json_object_foreach(history_fields(p->history, g), name, known)
    {
        const char *written = json_string_value(json_object_get(known, "file"));
        struct stat about;
        if (!written || fnmatch(pattern, written, FNM_PATHNAME | FNM_PERIOD) != 0 ||
            lstat(beside_job(p, written), &about) == 0 || strcmp(name, name_of(p, pattern, written)) != 0)
            continue;
        *paths = with_room(*paths, count, sizeof **paths);
        (*paths)[count++] = (char *)beside_job(p, written);
    }
    return count;
}

/* A plain path that names no file is a bad file, which fails alone. */
static void add_matches(const mapping *m, const group *g, const char *given, json_t *seen)
{
    plan *p = m->file->plan;
    const char *pattern = expand_path(m, "files", given), *literal = beside_job(p, pattern);
    if (!strpbrk(pattern, "*?[") || access(literal, F_OK) == 0) {
        add_file(m, g, pattern, literal, seen);
        return;
    }
    char *escaped = plan_allocate(p, 2 * strlen(literal) + 1, 1), *end = escaped;
    for (const char *c = literal; *c; *end++ = *c++)
        if (c < literal + folder_length(p, pattern) && strchr("*?[\\", *c))
            *end++ = '\\';
    glob_t found;
    char **paths = NULL;
    int count = 0;
    for (const bool any = glob(escaped, GLOB_NOSORT, NULL, &found) == 0; any && count < (int)found.gl_pathc; count++) {
        paths = with_room(paths, count, sizeof *paths);
        paths[count] = found.gl_pathv[count];
    }
    if (!(count = add_absent(p, g, pattern, &paths, count)))
        complain(&m->options->error, QUARKD_INVALID,
                 "--files has \"%.200s\", which matches nothing; paths count from the job file's folder", given);
    else
        qsort(paths, (size_t)count, sizeof *paths, compare_paths);
    for (int i = 0; i < count; i++)
        add_file(m, g, pattern, paths[i], seen);
    free(paths);
    globfree(&found);
}

static void check_extents(options *o, const int dims[4])
{
    for (int mu = 0; mu < 4; mu++)
        if (dims[mu] < 2 || dims[mu] > 4096 || dims[mu] % 2)
            complain(&o->error, QUARKD_INVALID, "--dims must be even, from 2 to 4096");
}

static void add_ensemble(const mapping *m, group *g)
{
    const quarkd_chain *chain = &g->ensemble.chain;
    g->ensemble = read_ensemble(m->options);
    g->keeps_fields = option_text(m->options, "keep-fields");
    check_extents(m->options, chain->dims);
    if (chain->beta < 0 || chain->beta > 1e6)
        complain(&m->options->error, QUARKD_INVALID, "--beta is %g; it must be from 0 to 1e6", chain->beta);
    field *f;
    for (int n = 1; n <= g->ensemble.count && !m->options->error.status && (f = add_field(m, g)); n++) {
        f->name = plan_text(m->file->plan, "%04d", n);
        f->number = n;
        memcpy(f->dims, chain->dims, sizeof f->dims);
    }
}

quarkd_status read_group(job_file *file, const yaml_node_t *node)
{
    plan *p = file->plan;
    group *g = &p->groups[p->group_count];
    mapping m;
    g->generated = !value_of(file, node, "files");
    TRY(mapping_open(file, node, !g->generated ? KEYS_OF_FILES : KEYS_OF_FILES | KEYS_OF_ENSEMBLE, &m));
    g->entry = mapping_entry(&m, g->generated ? "ensemble" : "files", p->groups, sizeof *g, p->group_count++);
    g->links = read_recipe(m.options, "links");
    g->dims = g->generated ? NULL : option_file_dims(m.options, plan_allocate(p, 4, sizeof(int)));
    if (g->dims)
        check_extents(m.options, g->dims);
    if (strcmp(g->entry.name, SUPERSEDED) == 0)
        complain(&m.options->error, QUARKD_INVALID,
                 "--name cannot be " SUPERSEDED ", which is the folder of earlier results");
    json_t *seen = plan_keep(p, json_object());
    const char *pattern;
    for (int i = 0; !m.options->error.status && (pattern = text_of_item(&m, "files", i)); i++)
        add_matches(&m, g, pattern, seen);
    if (g->generated)
        add_ensemble(&m, g);
    return mapping_check(&m);
}
