/* A record as TSV, JSON or HDF5. The same record always gives the same bytes. */
#include "batch/records.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The module ---- */

static pthread_mutex_t hdf5_lock = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(hdf5_image) *make_image;
static __typeof__(hdf5_begin) *begin_arrays;
static __typeof__(hdf5_put) *put_array;
static __typeof__(hdf5_is_whole) *is_whole;

quarkd_status hdf5_load(const char *need, quarkd_error *err)
{
    char path[PATH_MAX];
    void *module = find_beside("../lib/quarkd/quarkctl-hdf5.so", path) ? dlopen(path, RTLD_NOW) : NULL;
    if (module && (make_image = dlsym(module, "hdf5_image")) && (begin_arrays = dlsym(module, "hdf5_begin")) &&
        (put_array = dlsym(module, "hdf5_put")) && (is_whole = dlsym(module, "hdf5_is_whole")))
        return QUARKD_OK;
    const char *cause = dlerror();
    return complain(err, QUARKD_INVALID, "%s, and %.300s", need, cause ? cause : "this quarkctl was built without it");
}

static quarkd_status check_written(bool written, const char *path, quarkd_error *err)
{
    return written ? QUARKD_OK : complain(err, QUARKD_IO, "cannot write %.400s: %m", path);
}

quarkd_status array_file_begin(const char *path, const hdf5_heading *h, quarkd_error *err)
{
    pthread_mutex_lock(&hdf5_lock);
    const quarkd_status status = check_written(begin_arrays(path, h), path, err);
    pthread_mutex_unlock(&hdf5_lock);
    return status;
}

quarkd_status array_file_put(const char *path, const hdf5_array *a, int first, int count, const void *data,
                             quarkd_error *err)
{
    pthread_mutex_lock(&hdf5_lock);
    const quarkd_status status = check_written(put_array(path, a, first, count, data), path, err);
    pthread_mutex_unlock(&hdf5_lock);
    return status;
}

quarkd_status array_file_end(const char *path, quarkd_error *err)
{
    FILE *file = fopen(path, "re");
    const quarkd_status status = check_written(file && fsync(fileno(file)) == 0, path, err);
    if (file)
        fclose(file);
    return status;
}

bool array_file_is_whole(const char *path)
{
    pthread_mutex_lock(&hdf5_lock);
    const bool whole = is_whole(path);
    pthread_mutex_unlock(&hdf5_lock);
    return whole;
}

/* ---- Records ---- */

static const json_t *member(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

static void print_correlators(FILE *out, const json_t *r)
{
    const char *other = json_string_value(member(r, "quarks", 1));
    for (size_t c = 0; member(r, "channels", c); c++) {
        for (size_t p = 0; member(r, "momenta", p); p++) {
            const json_t *re = json_array_get(member(r, "re", c), p), *im = json_array_get(member(r, "im", c), p);
            for (size_t t = 0; json_is_number(json_array_get(re, t)); t++) {
                fprintf(out, "%s\t%s\t%s\t%s", json_string_value(json_object_get(r, "measurement")),
                        json_string_value(member(r, "quarks", 0)), other ? other : "-",
                        json_string_value(member(r, "channels", c)));
                for (size_t mu = 0; mu < 3; mu++)
                    fprintf(out, "\t%lld", json_integer_value(json_array_get(member(r, "momenta", p), mu)));
                fprintf(out, "\t%zu\t%.16e\t%.16e\n", t, json_number_value(json_array_get(re, t)),
                        json_number_value(json_array_get(im, t)));
            }
        }
    }
}

/* What describes the numbers comes first, as comments that hold JSON. That also keeps any file's name on its line. */
static void print_table(FILE *out, const json_t *record)
{
    const char *key;
    const json_t *value, *first = member(record, "results", 0);
    json_object_foreach((json_t *)record, key, value)
    {
        if (strcmp(key, "results") == 0)
            continue;
        fprintf(out, "# %s: ", key);
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(17));
        fputc('\n', out);
    }
    fputs(member(first, "charge", 0) ? "time\tplaquette_energy\tclover_energy\tcharge\n"
                                     : "measurement\tquark\tother\tchannel\tpx\tpy\tpz\tt\tre\tim\n",
          out);
    for (size_t i = 0; member(first, "charge", i); i++)
        fprintf(out, "%.12g\t%.16e\t%.16e\t%.16e\n", json_number_value(member(first, "time", i)),
                json_number_value(member(first, "plaquette_energy", i)),
                json_number_value(member(first, "clover_energy", i)), json_number_value(member(first, "charge", i)));
    for (size_t i = 0; member(record, "results", i); i++)
        print_correlators(out, member(record, "results", i));
}

char *render(const json_t *record, int format, size_t *size)
{
    char *data = NULL;
    if (format == FORMAT_HDF5) {
        pthread_mutex_lock(&hdf5_lock);
        data = make_image ? make_image(record, size) : NULL;
        pthread_mutex_unlock(&hdf5_lock);
        return data;
    }
    FILE *out = open_memstream(&data, size);
    if (!out)
        return NULL;
    if (format == FORMAT_TSV)
        print_table(out, record);
    const bool whole =
        format == FORMAT_TSV || (json_dumpf(record, out, JSON_REAL_PRECISION(17)) == 0 && fputc('\n', out) != EOF);
    const bool sound = whole && !ferror(out);
    if (fclose(out) == 0 && sound)
        return data;
    free(data);
    return NULL;
}
