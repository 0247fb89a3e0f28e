#include "batch/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

const char *const format_names[] = {"tsv", "json", "hdf5", NULL};
static const char *const endings[FORMATS] = {"tsv", "json", "h5"};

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

/* It takes the value over. */
static void key_of(json_t *value, char key[KEY_SIZE])
{
    uint64_t hash[2];
    hash_json(value, hash);
    json_decref(value);
    snprintf(key, KEY_SIZE, "%016llx%016llx", (unsigned long long)hash[0], (unsigned long long)hash[1]);
}

/* ---- Files ---- */

static void state_path(const plan *p, char path[PATH_MAX], const char *folder, const char *name)
{
    snprintf(path, PATH_MAX, "%.3000s/.state/%s/%s", p->output, folder, name);
}

void output_path(const plan *p, const field *f, char path[PATH_MAX], const char *format, ...)
{
    const int length = snprintf(path, PATH_MAX, "%.3000s/%s/%.300s/", p->output, f->group->entry.name, f->name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + length, PATH_MAX - (size_t)length, format, arguments);
    va_end(arguments);
}

void propagator_path(const plan *p, const field *f, const item *i, const measurement *m, const quark *q,
                     char path[PATH_MAX])
{
    output_path(p, f, path, "%s.%s.%s.lime", i->name, m->entry.name, q->entry.name);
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

static quarkd_status give_name(const char *scratch, const char *path, quarkd_error *err)
{
    if (rename(scratch, path) == 0 || (errno == ENOENT && (make_parents(path), rename(scratch, path) == 0)))
        return QUARKD_OK;
    return complain(err, QUARKD_IO, "cannot write %.400s: %m", path);
}

quarkd_status settle_file(const char *scratch, const char *path, quarkd_error *err)
{
    const int descriptor = open(scratch, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || fsync(descriptor) != 0)
        complain(err, QUARKD_IO, "cannot write %.400s: %m", path);
    if (descriptor >= 0)
        close(descriptor);
    return err->status ? err->status : give_name(scratch, path, err);
}

/* Up to `room` bytes, for free(). */
static char *read_start(const char *path, size_t room, size_t *size)
{
    FILE *in = fopen(path, "rbe");
    char *data = must_allocate(room + 1, 1);
    *size = in ? fread(data, 1, room, in) : 0;
    if (in)
        fclose(in);
    return data;
}

/* These are not synced. One that a power cut has damaged differs or does not parse, and is made again. */
quarkd_status put_file(const plan *p, const char *path, const void *data, size_t size, quarkd_error *err)
{
    size_t found;
    char scratch[PATH_MAX], *old = read_start(path, size + 1, &found);
    const bool same = found == size && memcmp(old, data, size) == 0;
    free(old);
    if (same)
        return QUARKD_OK;
    scratch_path(p, scratch);
    FILE *out = fopen(scratch, "wbe");
    const bool written = out && fwrite(data, 1, size, out) == size;
    if (!out || fclose(out) != 0 || !written)
        return complain(err, QUARKD_IO, "cannot write %.400s: %m", path);
    return give_name(scratch, path, err);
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
    return err->status;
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

void stamp_of(const field *f, char stamp[KEY_SIZE])
{
    struct stat s;
    *stamp = 0;
    if (f->path && stat(f->path, &s) == 0)
        key_of(json_pack("[oIIIIII]", json_text(f->written), (json_int_t)s.st_ino, (json_int_t)s.st_size,
                         (json_int_t)s.st_mtim.tv_sec, (json_int_t)s.st_mtim.tv_nsec, (json_int_t)s.st_ctim.tv_sec,
                         (json_int_t)s.st_ctim.tv_nsec),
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

/* Each has its unit's key near its start. With a NULL key they are removed. */
static bool check_propagators(const plan *p, const field *f, const item *i, const char *key)
{
    bool whole = true;
    for (const measurement *m = p->measurements; i->source && m < p->measurements + p->measurement_count; m++) {
        for (int q = 0; m->kind == PROPAGATOR && has_bit(m->sources, i->source - p->sources) && q < p->quark_count;
             q++) {
            char path[PATH_MAX];
            size_t size;
            int dims[4], spins, count;
            propagator_path(p, f, i, m, &p->quarks[q], path);
            if (!key)
                unlink(path);
            if (!key || !has_bit(m->quarks, q))
                continue;
            char *start = read_start(path, 4096, &size);
            whole &= memmem(start, size, key, strlen(key)) &&
                     !quarkd_propagator_describe(path, dims, &spins, &count, NULL) && count == item_columns(i, spins);
            free(start);
        }
    }
    return whole;
}

json_t *record_find(const plan *p, const field *f, const item *i, const char *key)
{
    char path[PATH_MAX];
    state_path(p, path, "records", key);
    json_t *record = json_load_file(path, 0, NULL);
    if (json_is_array(json_object_get(record, "results")) && check_propagators(p, f, i, key))
        return record;
    json_decref(record);
    return NULL;
}

static quarkd_status put_rendered(const plan *p, const char *path, const json_t *record, int format, quarkd_error *err)
{
    size_t size;
    char *data = render(record, format, &size);
    const quarkd_status status = data ? put_file(p, path, data, size, err)
                                      : complain(err, QUARKD_IO, "cannot make the contents of %.400s", path);
    free(data);
    return status;
}

quarkd_status record_store(const plan *p, const json_t *record, const char *key, quarkd_error *err)
{
    char path[PATH_MAX];
    state_path(p, path, "records", key);
    return put_rendered(p, path, record, FORMAT_JSON, err);
}

quarkd_status record_show(const plan *p, const field *f, const item *i, const json_t *record, quarkd_error *err)
{
    for (int format = 0; format < FORMATS; format++) {
        char path[PATH_MAX];
        output_path(p, f, path, "%s.%s", i->name, endings[format]);
        if (record && p->formats[format])
            TRY(put_rendered(p, path, record, format, err));
        else
            unlink(path);
    }
    if (!record)
        check_propagators(p, f, i, NULL);
    return QUARKD_OK;
}
