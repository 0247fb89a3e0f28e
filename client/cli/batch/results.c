#include "batch/results.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_JOB_BYTES = 4 << 20 };

void result_name(const field *f, char name[PATH_MAX], const char *format, ...)
{
    const int length = snprintf(name, PATH_MAX, "%s/%.300s/", f->group->entry.name, f->name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name + length, PATH_MAX - (size_t)length, format, arguments);
    va_end(arguments);
}

void propagator_name(const field *f, const item *i, const measurement *m, const quark *q, char name[PATH_MAX])
{
    if (i->source)
        result_name(f, name, "%s.%s.%s.lime", i->name, m->entry.name, q->entry.name);
    else
        result_name(f, name, "%s.%s.h5", i->name, q->entry.name);
}

/* A NULL job gives the current file. */
static const char *path_of(const plan *p, const char *job, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.3000s/%s%.64s%s%.1000s", p->output, job ? SUPERSEDED "/" : "", job ? job : "",
             job ? "/" : "", name);
    return path;
}

static bool have_same_contents(const char *a, const char *b)
{
    FILE *first = fopen(a, "rbe"), *second = fopen(b, "rbe");
    struct stat about[2];
    bool same = first && second && fstat(fileno(first), &about[0]) == 0 && fstat(fileno(second), &about[1]) == 0 &&
                about[0].st_size == about[1].st_size;
    char pieces[2][16384];
    for (size_t size; same && (about[0].st_ino != about[1].st_ino || about[0].st_dev != about[1].st_dev) &&
                      (size = fread(pieces[0], 1, sizeof *pieces, first));)
        same = fread(pieces[1], 1, size, second) == size && memcmp(pieces[0], pieces[1], size) == 0;
    same = same && !ferror(first);
    if (first)
        fclose(first);
    if (second)
        fclose(second);
    return same;
}

/* ---- Moving aside ---- */

static quarkd_status copy_job_aside(const plan *p, const char *job, quarkd_error *err)
{
    char kept[PATH_MAX], copy[PATH_MAX], scratch[PATH_MAX];
    size_t size;
    state_path(p, kept, "jobs", job);
    if (access(path_of(p, job, "job.yaml", copy), F_OK) == 0 || access(kept, F_OK) != 0)
        return QUARKD_OK;
    /* The thread's own scratch file holds the replacement. */
    scratch_path(p, scratch);
    snprintf(scratch + strlen(scratch), sizeof scratch - strlen(scratch), ".job");
    char *text = read_start(kept, MAX_JOB_BYTES, &size);
    const quarkd_status status = write_scratch(scratch, copy, text, size, err);
    free(text);
    return status ? status : give_name(scratch, copy, err);
}

/* If a file with other contents has the name there already, this file gets a number. */
static quarkd_status move_aside(const plan *p, const char *name, const char *job, quarkd_error *err)
{
    char path[PATH_MAX], aside[PATH_MAX];
    struct stat about;
    path_of(p, NULL, name, path);
    const size_t length = strlen(path_of(p, job, name, aside));
    for (int number = 1; lstat(aside, &about) == 0 && !have_same_contents(path, aside); number++)
        snprintf(aside + length, sizeof aside - length, ".%d", number);
    TRY(copy_job_aside(p, job, err));
    TRY(give_name(path, aside, err));
    unlink(path); /* renaming a link to its twin leaves both */
    history_count_move(p->history);
    return QUARKD_OK;
}

/* The new file has the mode of the old. A NULL job means that the old one is not worth keeping. */
static quarkd_status replace(const plan *p, const char *scratch, const char *name, const char *job, quarkd_error *err)
{
    char path[PATH_MAX];
    struct stat old;
    if (lstat(path_of(p, NULL, name, path), &old) == 0) {
        if (S_ISREG(old.st_mode))
            chmod(scratch, old.st_mode & 0777);
        if (job)
            TRY(move_aside(p, name, job, err));
    }
    return give_name(scratch, path, err);
}

quarkd_status result_place(const plan *p, const char *scratch, const char *name, quarkd_error *err)
{
    char path[PATH_MAX], job[KEY_SIZE];
    history_job_of(p->history, name, job);
    history_cross_off(p->history, name, NULL);
    if (!have_same_contents(scratch, path_of(p, NULL, name, path)))
        return replace(p, scratch, name, job, err);
    unlink(scratch);
    return QUARKD_OK;
}

static void identify_file(const char *path, char identity[64])
{
    struct stat about = {0};
    stat(path, &about);
    snprintf(identity, 64, "%ju/%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
}

json_t *results_superseded(const plan *p)
{
    char identity[64], path[PATH_MAX];
    json_t *left = history_left(p->history), *inputs = json_object(), *names = json_array(), *name;
    for (const field *f = p->fields; json_array_size(left) && f < p->fields + p->field_count; f++) {
        identify_file(f->path ? f->path : "", identity);
        json_object_set_new(inputs, identity, json_true());
    }
    for (size_t i = 0; (name = json_array_get(left, i)); i++) {
        identify_file(path_of(p, NULL, json_string_value(name), path), identity);
        if (access(path, F_OK) == 0 && !json_object_get(inputs, identity))
            json_array_append(names, name);
    }
    json_decref(inputs);
    json_decref(left);
    return names;
}

quarkd_status results_move_aside(const plan *p, const json_t *names, quarkd_error *err)
{
    const char *name;
    for (size_t i = 0; (name = json_string_value(json_array_get(names, i))); i++) {
        char job[KEY_SIZE], folder[PATH_MAX];
        history_job_of(p->history, name, job);
        TRY(move_aside(p, name, job, err));
        /* The folders of the field and of the group are removed if they are now empty. */
        path_of(p, NULL, name, folder);
        for (int level = 0; level < 2; level++) {
            *strrchr(folder, '/') = 0;
            rmdir(folder);
        }
    }
    return QUARKD_OK;
}

/* ---- Units ---- */

/* Gives the name and the key of each of the record's propagator files in turn, and false after the last. The cursor
 * starts at 0. */
static bool next_propagator(const field *f, const json_t *record, const char *of_unit, size_t *cursor,
                            char name[PATH_MAX], const char **key)
{
    for (const json_t *result; (result = json_array_get(json_object_get(record, "results"), (*cursor)++));) {
        const char *file = json_string_value(json_object_get(result, "file"));
        if (file) {
            result_name(f, name, "%s", file);
            *key = file_key(result, of_unit);
            return true;
        }
    }
    return false;
}

static bool is_whole_propagator(const char *path, const item *i, const char *key)
{
    int dims[4], spins, count;
    if (!i->source)
        return propagator_is_of(path, key) && array_file_is_whole(path);
    return propagator_is_of(path, key) && !quarkd_propagator_describe(path, dims, &spins, &count, NULL) &&
           count == item_columns(i, spins);
}

bool propagator_keep(const plan *p, const item *i, const char *name, const char *key)
{
    char path[PATH_MAX];
    const bool whole = is_whole_propagator(path_of(p, NULL, name, path), i, key);
    if (whole)
        history_cross_off(p->history, name, NULL);
    return whole;
}

bool propagator_find(const plan *p, const item *i, const char *name, const char *key, char path[PATH_MAX])
{
    bool found = is_whole_propagator(path_of(p, NULL, name, path), i, key);
    DIR *jobs = found ? NULL : opendir(path_of(p, NULL, SUPERSEDED, path));
    for (const struct dirent *e; jobs && !found && (e = readdir(jobs));)
        found = *e->d_name != '.' && is_whole_propagator(path_of(p, e->d_name, name, path), i, key);
    if (jobs)
        closedir(jobs);
    return found;
}

json_t *record_find(const plan *p, const field *f, const item *i, const char *key)
{
    char name[PATH_MAX], path[PATH_MAX], job[KEY_SIZE];
    const char *own;
    json_t *record = record_load(p, key, job);
    bool whole = record && record_is_sound(p, f, i, record);
    for (size_t cursor = 0; whole && next_propagator(f, record, key, &cursor, name, &own);)
        whole = propagator_find(p, i, name, own, path);
    if (whole)
        return record;
    json_decref(record);
    return NULL;
}

static quarkd_status show_rendered(const plan *p, const char *name, const json_t *record, int format, quarkd_error *err)
{
    char path[PATH_MAX], scratch[PATH_MAX];
    size_t size;
    char *data = render(record, format, &size);
    scratch_path(p, scratch);
    if (!data)
        complain(err, QUARKD_IO, "cannot make the contents of %.400s", name);
    else if (file_holds(path_of(p, NULL, name, path), data, size))
        history_cross_off(p->history, name, NULL);
    else if (!write_scratch(scratch, path, data, size, err))
        result_place(p, scratch, name, err);
    free(data);
    return err->status;
}

quarkd_status record_show(const plan *p, const field *f, const item *i, const char *key, const json_t *record,
                          quarkd_error *err)
{
    char name[PATH_MAX], path[PATH_MAX];
    const char *own;
    for (size_t cursor = 0; next_propagator(f, record, key, &cursor, name, &own);)
        if (!propagator_keep(p, i, name, own) && propagator_find(p, i, name, own, path))
            TRY(result_place(p, path, name, err));
    for (int format = 0; format < FORMATS; format++) {
        result_name(f, name, "%s.%s", i->name, format_endings[format]);
        if (p->formats[format])
            TRY(show_rendered(p, name, record, format, err));
    }
    return QUARKD_OK;
}

void record_keep(const plan *p, const field *f, const item *i, const char *key, const json_t *record)
{
    char name[PATH_MAX];
    const char *own;
    for (size_t cursor = 0; next_propagator(f, record, key, &cursor, name, &own);)
        propagator_keep(p, i, name, own);
    for (int format = 0; format < FORMATS; format++) {
        result_name(f, name, "%s.%s", i->name, format_endings[format]);
        if (p->formats[format])
            history_cross_off(p->history, name, key);
    }
    result_name(f, name, KEPT_LINKS);
    if (f->group->keeps_fields)
        history_cross_off(p->history, name, NULL);
}

/* ---- Summaries ---- */

/* A note in the state names the job that wrote the file. */
static const struct {
    const char *name, *note;
} summaries[SUMMARIES] = {{"summary.tsv", "summary-job"}, {"masses.tsv", "masses-job"}, {"report.html", "report-job"}};

bool summary_exists(const plan *p, summary_file which)
{
    char path[PATH_MAX];
    return access(path_of(p, NULL, summaries[which].name, path), F_OK) == 0;
}

/* An earlier summary of the same job is only replaced, since the files that it was made from are all still there. */
quarkd_status summary_show(const plan *p, summary_file which, const char *text, size_t size, quarkd_error *err)
{
    const char *name = summaries[which].name;
    char path[PATH_MAX], scratch[PATH_MAX], note[PATH_MAX], job[KEY_SIZE];
    size_t length;
    job_name(p, job);
    state_path(p, note, ".", summaries[which].note);
    scratch_path(p, scratch);
    char *earlier = read_start(note, KEY_SIZE - 1, &length);
    if (!file_holds(path_of(p, NULL, name, path), text, size) && !write_scratch(scratch, path, text, size, err))
        replace(p, scratch, name, !length ? UNKNOWN_JOB : strcmp(earlier, job) != 0 ? earlier : NULL, err);
    free(earlier);
    return err->status ? err->status : put_file(p, note, job, strlen(job), err);
}
