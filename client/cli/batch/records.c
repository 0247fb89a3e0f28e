#include "batch/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

const char *const format_names[] = {"tsv", "json", "hdf5", NULL};
const char *const format_endings[FORMATS] = {"tsv", "json", "h5"};

void hash_json(const json_t *value, uint64_t hash[2])
{
    const size_t flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(17),
                 size = json_dumpb(value, NULL, 0, flags);
    char *text = must_allocate(size, 1);
    const XXH128_hash_t digest = XXH3_128bits(text, json_dumpb(value, text, size, flags));
    hash[0] = digest.high64;
    hash[1] = digest.low64;
    free(text);
}

void key_of(json_t *value, char key[KEY_SIZE])
{
    uint64_t hash[2];
    hash_json(value, hash);
    json_decref(value);
    snprintf(key, KEY_SIZE, "%016llx%016llx", (unsigned long long)hash[0], (unsigned long long)hash[1]);
}

/* ---- Files ---- */

void state_path(const plan *p, char path[PATH_MAX], const char *folder, const char *name)
{
    snprintf(path, PATH_MAX, "%.3000s/.state/%s/%s", p->output, folder, name);
}

static void make_parents(const char *path)
{
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
}

void scratch_path(const plan *p, char path[PATH_MAX])
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)gettid());
    state_path(p, path, "scratch", name);
}

quarkd_status give_name(const char *scratch, const char *path, quarkd_error *err)
{
    if (rename(scratch, path) == 0 || (errno == ENOENT && (make_parents(path), rename(scratch, path) == 0)))
        return QUARKD_OK;
    return complain(err, QUARKD_IO, "cannot write %.400s: %m", path);
}

char *read_start(const char *path, size_t room, size_t *size)
{
    FILE *in = fopen(path, "rbe");
    char *data = must_allocate(room + 1, 1);
    *size = in ? fread(data, 1, room, in) : 0;
    if (in)
        fclose(in);
    return data;
}

bool file_holds(const char *path, const void *data, size_t size)
{
    size_t found;
    char *old = read_start(path, size + 1, &found);
    const bool same = found == size && memcmp(old, data, size) == 0;
    free(old);
    return same;
}

quarkd_status write_scratch(const char *scratch, const char *path, const void *data, size_t size, quarkd_error *err)
{
    FILE *out = fopen(scratch, "wbe");
    const bool written = out && fwrite(data, 1, size, out) == size;
    return !out || fclose(out) != 0 || !written ? complain(err, QUARKD_IO, "cannot write %.400s: %m", path) : QUARKD_OK;
}

/* These files are not synced. One that a power cut has damaged differs or does not parse, and is made again. */
quarkd_status put_file(const plan *p, const char *path, const void *data, size_t size, quarkd_error *err)
{
    char scratch[PATH_MAX];
    if (file_holds(path, data, size))
        return QUARKD_OK;
    scratch_path(p, scratch);
    TRY(write_scratch(scratch, path, data, size, err));
    return give_name(scratch, path, err);
}

quarkd_status put_json(const plan *p, const char *path, const json_t *value, quarkd_error *err)
{
    size_t size;
    char *data = render(value, FORMAT_JSON, &size);
    const quarkd_status status = data ? put_file(p, path, data, size, err)
                                      : complain(err, QUARKD_IO, "cannot make the contents of %.400s", path);
    free(data);
    return status;
}

void job_name(const plan *p, char name[KEY_SIZE])
{
    snprintf(name, KEY_SIZE, "job-%012llx", (unsigned long long)XXH3_64bits(p->text, p->text_size) >> 16);
}

quarkd_status state_open(const plan *p, int *lock, quarkd_error *err)
{
    char path[PATH_MAX];
    state_path(p, path, "scratch", "");
    make_parents(path);
    DIR *scratch = opendir(path);
    state_path(p, path, ".", "lock");
    if (!scratch || (*lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0)
        complain(err, QUARKD_IO, "cannot write in %.400s: %m", p->output);
    /* Some cluster file systems have no locks. */
    else if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        complain(err, QUARKD_BUSY, "another batch is writing to %.400s", p->output);
    for (const struct dirent *e; scratch && !err->status && (e = readdir(scratch));)
        unlinkat(dirfd(scratch), e->d_name, 0);
    if (scratch)
        closedir(scratch);
    TRY(err->status);

    char job[KEY_SIZE];
    job_name(p, job);
    state_path(p, path, "jobs", job);
    return put_file(p, path, p->text, p->text_size, err);
}

/* ---- Fields ---- */

static json_t *describe_chain(const group *g, int number)
{
    const ensemble *e = &g->ensemble;
    return json_pack("{so,sf,sI,ss,si,si}", "dims", json_dims(e->chain.dims), "beta", e->chain.beta, "seed",
                     (json_int_t)e->chain.seed, "start", e->chain.start == QUARKD_HOT_START ? "hot" : "cold",
                     "overrelaxations", e->chain.overrelaxations, "sweep", e->therm + (number - 1) * e->skip);
}

void checkpoint_path(const plan *p, const group *g, int number, char path[PATH_MAX])
{
    char key[KEY_SIZE];
    key_of(describe_chain(g, number), key);
    state_path(p, path, "chains", key);
    snprintf(path + strlen(path), PATH_MAX - strlen(path), "-%s.ildg", g->entry.name);
}

/* Raise this when a release reads or refuses some file differently, so that every file is read once more. */
enum { READER_REVISION = 2 };

void stamp_of(const field *f, char stamp[KEY_SIZE])
{
    struct stat s;
    *stamp = 0;
    if (f->path && stat(f->path, &s) == 0)
        key_of(json_pack("[ioIIIIII]", READER_REVISION, json_text(f->written), (json_int_t)s.st_ino,
                         (json_int_t)s.st_size, (json_int_t)s.st_mtim.tv_sec, (json_int_t)s.st_mtim.tv_nsec,
                         (json_int_t)s.st_ctim.tv_sec, (json_int_t)s.st_ctim.tv_nsec),
               stamp);
}

bool recall_checksum(const plan *p, const char *stamp, uint64_t *checksum)
{
    char path[PATH_MAX], *end;
    size_t size;
    state_path(p, path, "files", stamp);
    char *text = read_start(path, 16, &size);
    *checksum = strtoull(text, &end, 16);
    const bool whole = end == text + 16;
    free(text);
    return whole;
}

quarkd_status note_checksum(const plan *p, const char *stamp, uint64_t checksum, quarkd_error *err)
{
    char path[PATH_MAX], text[17];
    state_path(p, path, "files", stamp);
    snprintf(text, sizeof text, "%016llx", (unsigned long long)checksum);
    return put_file(p, path, text, 16, err);
}

json_t *describe_field(const field *f, uint64_t checksum)
{
    json_t *about = json_pack("{ss,so,sO?}", "group", f->group->entry.name, "name", json_text(f->name), "links",
                              json_object_get(f->group->entry.parameters, "links"));
    if (f->path)
        json_object_update_new(about,
                               json_pack("{so,so}", "dims", json_dims(f->dims), "checksum", json_checksum(checksum)));
    else
        json_object_update_new(about, describe_chain(f->group, f->number));
    return about;
}

/* ---- Units ---- */

void unit_key(const field *f, uint64_t checksum, const item *i, char key[KEY_SIZE])
{
    key_of(
        json_pack("[ioII]", RECORD_FORMAT, describe_field(f, checksum), (json_int_t)i->hash[0], (json_int_t)i->hash[1]),
        key);
}

json_t *record_load(const plan *p, const char *key, char job[KEY_SIZE])
{
    char path[PATH_MAX];
    state_path(p, path, "records", key);
    json_t *record = json_load_file(path, 0, NULL);
    const char *maker = json_string_value(json_object_get(record, "job"));
    snprintf(job, KEY_SIZE, "%s", maker ? maker : UNKNOWN_JOB);
    json_object_del(record, "job");
    if (json_is_array(json_object_get(record, "results")))
        return record;
    json_decref(record);
    return NULL;
}

quarkd_status record_store(const plan *p, json_t *record, const char *key, quarkd_error *err)
{
    char path[PATH_MAX], job[KEY_SIZE];
    state_path(p, path, "records", key);
    job_name(p, job);
    json_object_set_new(record, "job", json_string(job));
    const quarkd_status status = put_json(p, path, record, err);
    json_object_del(record, "job");
    return status;
}

const char *file_key(const json_t *result, const char *of_unit)
{
    const char *own = json_string_value(json_object_get(result, "key"));
    return own ? own : of_unit;
}

bool propagator_is_of(const char *path, const char *key)
{
    size_t size;
    char *start = read_start(path, 4096, &size);
    const bool found = memmem(start, size, key, strlen(key));
    free(start);
    return found;
}
