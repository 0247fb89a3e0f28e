/* The `fields` of a job file: globs, and ensembles to generate. */
#include "batch/job_file.h"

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

static const char *from_home(plan *p, const char *path)
{
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? plan_text(p, "%s%s", home, path + 1) : path;
}

const char *beside_job(plan *p, const char *path)
{
    path = from_home(p, path);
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

/* A plain path that names no file is a bad file, which fails alone. */
static void add_matches(const mapping *m, const group *g, const char *given, json_t *seen)
{
    plan *p = m->file->plan;
    const char *pattern = from_home(p, given), *literal = beside_job(p, pattern);
    if (!strpbrk(pattern, "*?[") || access(literal, F_OK) == 0) {
        add_file(m, g, pattern, literal, seen);
        return;
    }
    char *escaped = plan_allocate(p, 2 * strlen(literal) + 1, 1), *end = escaped;
    for (const char *c = literal; *c; *end++ = *c++)
        if (c < literal + folder_length(p, pattern) && strchr("*?[\\", *c))
            *end++ = '\\';
    glob_t found;
    if (glob(escaped, GLOB_NOSORT, NULL, &found) != 0)
        complain(&m->options->error, QUARKD_INVALID,
                 "--files has \"%.200s\", which matches nothing; paths count from the job file's folder", given);
    else
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_paths);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_file(m, g, pattern, found.gl_pathv[i], seen);
    globfree(&found);
}

static void add_ensemble(const mapping *m, group *g)
{
    const quarkd_chain *chain = &g->ensemble.chain;
    g->ensemble = read_ensemble(m->options);
    g->keeps_fields = option_text(m->options, "keep-fields");
    for (int mu = 0; mu < 4; mu++)
        if (chain->dims[mu] < 2 || chain->dims[mu] > 4096 || chain->dims[mu] % 2)
            complain(&m->options->error, QUARKD_INVALID, "--dims must be even, from 2 to 4096");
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
    TRY(mapping_open(file, node, !g->generated ? KEYS_OF_FILES : KEYS_OF_FILES | KEYS_OF_ENSEMBLE | GROUP_LATTICE, &m));
    g->entry = mapping_entry(&m, g->generated ? "ensemble" : "files", p->groups, sizeof *g, p->group_count++);
    g->links = read_recipe(m.options, "links");
    json_t *seen = plan_keep(p, json_object());
    const char *pattern;
    for (int i = 0; !m.options->error.status && (pattern = text_of_item(&m, "files", i)); i++)
        add_matches(&m, g, pattern, seen);
    if (g->generated)
        add_ensemble(&m, g);
    return mapping_check(&m);
}
