#include "batch/history.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct history {
    pthread_mutex_t lock;
    json_t *files;  /* by name: the "key" and the "job" */
    json_t *groups; /* by group and then by field */
    atomic_long moves;
};

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

typedef struct {
    const json_t *record;
    const char *key, *job;
} stored;

/* The format FORMATS, which is one past the last, stands for a propagator file. */
static bool accounts_for(const stored *s, const char *path, int format)
{
    size_t size;
    if (format == FORMAT_HDF5)
        hdf5_load("", &(quarkd_error){QUARKD_OK});
    char *data = format < FORMATS ? render(s->record, format, &size) : NULL;
    const bool same = format < FORMATS ? data && file_holds(path, data, size) : propagator_is_of(path, s->key);
    free(data);
    return same;
}

/* Says whether the file is this record's. The contents are compared only if several jobs have written the same name. */
static bool claim(const plan *p, history *h, const stored *s, const char *file, const char *ending, int format)
{
    const json_t *about = json_object_get(s->record, "field");
    char name[1024], path[PATH_MAX];
    struct stat found;
    snprintf(name, sizeof name, "%s/%s/%s%s%s", text_at(about, "group"), text_at(about, "name"), file,
             *ending ? "." : "", ending);
    snprintf(path, sizeof path, "%.3000s/%s", p->output, name);
    if (lstat(path, &found) != 0 || !S_ISREG(found.st_mode) ||
        (json_object_get(h->files, name) && !accounts_for(s, path, format)))
        return false;
    json_object_set_new(h->files, name, json_pack("{ss,ss}", "key", s->key, "job", s->job));
    return true;
}

static json_t *member_or_new(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static void add_record(const plan *p, history *h, const stored *s)
{
    json_t *about = json_object_get(s->record, "field");
    const json_t *result;
    bool shown = false;
    for (int format = 0; format < FORMATS; format++)
        shown |=
            claim(p, h, s, text_at(json_object_get(s->record, "parameters"), "name"), format_endings[format], format);
    for (size_t n = 0; (result = json_array_get(json_object_get(s->record, "results"), n)); n++)
        if (*text_at(result, "file"))
            claim(p, h, &(stored){s->record, file_key(result, s->key), s->job}, text_at(result, "file"), "", FORMATS);
    if (!shown)
        return;
    json_object_set(member_or_new(h->groups, text_at(about, "group")), text_at(about, "name"), about);
    if (json_object_get(about, "sweep")) {
        char name[1024];
        snprintf(name, sizeof name, "%s/%s/" KEPT_LINKS, text_at(about, "group"), text_at(about, "name"));
        json_object_del(h->files, name);
        claim(p, h, s, KEPT_LINKS, "", FORMATS);
    }
}

static void note_path(const plan *p, const char *group_name, const char *field_name, char path[PATH_MAX])
{
    char key[KEY_SIZE];
    key_of(json_pack("[oo]", json_text(group_name), json_text(field_name)), key);
    state_path(p, path, "fields", key);
}

/* A record names the file that it was computed from. A note is newer, if the file has been moved or replaced since. */
static void prefer_notes(const plan *p, history *h)
{
    const char *group_name, *name;
    json_t *fields, *about;
    json_object_foreach(h->groups, group_name, fields)
    {
        json_object_foreach(fields, name, about)
        {
            char path[PATH_MAX];
            note_path(p, group_name, name, path);
            json_object_update_new(about, json_load_file(path, 0, NULL));
        }
    }
}

history *history_read(const plan *p)
{
    history *h = must_allocate(1, sizeof *h);
    *h = (history){PTHREAD_MUTEX_INITIALIZER, json_object(), json_object()};
    char path[PATH_MAX], job[KEY_SIZE];
    state_path(p, path, "records", "");
    DIR *records = opendir(path);
    for (const struct dirent *e; records && (e = readdir(records));) {
        json_t *record = strlen(e->d_name) == KEY_SIZE - 1 ? record_load(p, e->d_name, job) : NULL;
        if (record)
            add_record(p, h, &(stored){record, e->d_name, job});
        json_decref(record);
    }
    if (records)
        closedir(records);
    prefer_notes(p, h);
    return h;
}

void history_destroy(history *h)
{
    if (h) {
        json_decref(h->files);
        json_decref(h->groups);
    }
    free(h);
}

void history_job_of(history *h, const char *name, char job[KEY_SIZE])
{
    pthread_mutex_lock(&h->lock);
    const char *maker = text_at(json_object_get(h->files, name), "job");
    snprintf(job, KEY_SIZE, "%s", *maker ? maker : UNKNOWN_JOB);
    pthread_mutex_unlock(&h->lock);
}

void history_cross_off(history *h, const char *name, const char *key)
{
    pthread_mutex_lock(&h->lock);
    if (!key || strcmp(key, text_at(json_object_get(h->files, name), "key")) == 0)
        json_object_del(h->files, name);
    pthread_mutex_unlock(&h->lock);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

json_t *history_left(history *h)
{
    pthread_mutex_lock(&h->lock);
    const char **names = must_allocate(json_object_size(h->files), sizeof *names);
    size_t count = 0;
    for (void *next = json_object_iter(h->files); next; next = json_object_iter_next(h->files, next))
        names[count++] = json_object_iter_key(next);
    qsort(names, count, sizeof *names, compare_names);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(names[i]));
    free(names);
    pthread_mutex_unlock(&h->lock);
    return list;
}

void history_count_move(history *h)
{
    h->moves++;
}

long history_moves(const history *h)
{
    return h->moves;
}

json_t *history_fields(const history *h, const group *g)
{
    return json_object_get(h->groups, g->entry.name);
}

bool history_recall(const history *h, const field *f, int dims[4], uint64_t *checksum)
{
    json_t *about = json_object_get(history_fields(h, f->group), f->name);
    *checksum = strtoull(text_at(about, "checksum"), NULL, 16);
    return f->path && strcmp(text_at(about, "file"), f->written) == 0 &&
           json_unpack(json_object_get(about, "dims"), "[iiii]", &dims[0], &dims[1], &dims[2], &dims[3]) == 0;
}

quarkd_status history_note(const plan *p, const field *f, uint64_t checksum, quarkd_error *err)
{
    char path[PATH_MAX];
    note_path(p, f->group->entry.name, f->name, path);
    /* A new field needs no note, because its records will name the same file. */
    if (!json_object_get(history_fields(p->history, f->group), f->name) && access(path, F_OK) != 0)
        return QUARKD_OK;
    json_t *note = json_pack("{so,so,so}", "file", json_text(f->written), "dims", json_dims(f->dims), "checksum",
                             json_checksum(checksum));
    const quarkd_status status = put_json(p, path, note, err);
    json_decref(note);
    return status;
}
