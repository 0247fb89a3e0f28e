#include "hdf5/image.h"

#include <hdf5.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    hid_t file, of_groups, of_data, complex_type;
    bool failed;
} image;

static hid_t checked(image *h, hid_t id)
{
    h->failed |= id < 0;
    return id;
}

static hid_t enter_group(image *h, hid_t parent, const char *name)
{
    return checked(h, H5Lexists(parent, name, H5P_DEFAULT) > 0
                          ? H5Gopen2(parent, name, H5P_DEFAULT)
                          : H5Gcreate2(parent, name, H5P_DEFAULT, h->of_groups, H5P_DEFAULT));
}

static void put_data(image *h, hid_t group, const char *name, hid_t type, int rank, const hsize_t *shape,
                     const void *data)
{
    const hid_t space = H5Screate_simple(rank, shape, NULL);
    const hid_t set =
        checked(h, data ? H5Dcreate2(group, name, type, space, H5P_DEFAULT, h->of_data, H5P_DEFAULT) : -1);
    checked(h, H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data));
    H5Dclose(set);
    H5Sclose(space);
}

/* A string as it is, and anything else as JSON. */
static void put_text(image *h, hid_t group, const char *name, const json_t *value)
{
    char *text = json_is_string(value) ? strdup(json_string_value(value))
                                       : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(17));
    const hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, text ? strlen(text) + 1 : 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    put_data(h, group, name, type, 0, NULL, text);
    H5Tclose(type);
    free(text);
}

/* Nested lists of up to three levels, with their imaginary parts unless that is NULL. */
static void put_numbers(image *h, hid_t group, const char *name, const json_t *re, const json_t *im)
{
    hsize_t shape[3];
    size_t count = 1, parts = im ? 2 : 1;
    int rank = 0;
    for (const json_t *level = re; rank < 3 && json_is_array(level); level = json_array_get(level, 0))
        count *= shape[rank++] = json_array_size(level);
    double *numbers = calloc(count * parts + 1, sizeof *numbers);
    for (size_t n = 0; numbers && n < count * parts; n++) {
        const json_t *value = n % parts ? im : re;
        size_t stride = count;
        for (int axis = 0; axis < rank; axis++)
            value = json_array_get(value, n / parts / (stride /= shape[axis]) % shape[axis]);
        numbers[n] = json_is_null(value) ? NAN : json_number_value(value);
    }
    put_data(h, group, name, im ? h->complex_type : H5T_NATIVE_DOUBLE, rank, shape, numbers);
    free(numbers);
}

static void put_result(image *h, hid_t results, const json_t *r)
{
    hid_t group = enter_group(h, results, json_string_value(json_object_get(r, "measurement")));
    const char *key;
    const json_t *value;
    for (size_t i = 0; (value = json_array_get(json_object_get(r, "quarks"), i)); i++) {
        const hid_t inner = enter_group(h, group, json_string_value(value));
        H5Gclose(group);
        group = inner;
    }
    json_object_foreach((json_t *)r, key, value)
    {
        if (strcmp(key, "re") == 0)
            put_numbers(h, group, "correlator", value, json_object_get(r, "im"));
        else if (strcmp(key, "channels") == 0 || strcmp(key, "file") == 0)
            put_text(h, group, key, value);
        else if (json_is_array(value) && strcmp(key, "im") != 0 && strcmp(key, "quarks") != 0)
            put_numbers(h, group, key, value, NULL);
    }
    H5Gclose(group);
}

static void put_record(image *h, const json_t *record)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)record, key, value)
    {
        if (strcmp(key, "results") != 0)
            put_text(h, h->file, key, value);
    }
    const hid_t results = enter_group(h, h->file, "results");
    for (size_t i = 0; (value = json_array_get(json_object_get(record, "results"), i)); i++)
        put_result(h, results, value);
    H5Gclose(results);
}

/* The file is made in memory, and without the times of its objects. */
char *hdf5_image(const json_t *record, size_t *size)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    image h = {-1, H5Pcreate(H5P_GROUP_CREATE), H5Pcreate(H5P_DATASET_CREATE),
               H5Tcreate(H5T_COMPOUND, sizeof(double[2]))};
    H5Tinsert(h.complex_type, "r", 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(h.complex_type, "i", sizeof(double), H5T_NATIVE_DOUBLE);
    H5Pset_fapl_core(access, 1 << 16, false);
    H5Pset_obj_track_times(creation, false);
    H5Pset_obj_track_times(h.of_groups, false);
    H5Pset_obj_track_times(h.of_data, false);
    h.file = checked(&h, H5Fcreate("/dev/null/record", H5F_ACC_TRUNC, creation, access));
    put_record(&h, record);
    checked(&h, H5Fflush(h.file, H5F_SCOPE_GLOBAL));
    *size = (size_t)checked(&h, H5Fget_file_image(h.file, NULL, 0));
    char *data = h.failed ? NULL : malloc(*size);
    if (data && H5Fget_file_image(h.file, data, *size) < 0) {
        free(data);
        data = NULL;
    }
    H5Fclose(h.file);
    H5Tclose(h.complex_type);
    for (const hid_t *list = (hid_t[]){access, creation, h.of_groups, h.of_data, -1}; *list >= 0; list++)
        H5Pclose(*list);
    return data;
}
