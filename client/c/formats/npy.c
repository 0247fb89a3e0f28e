/* NumPy's .npy files of complex numbers. */
#include "formats/gauge_file.h"
#include "formats/output.h"

#include <limits.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
enum { MAX_RANK = 10, SHAPE_TEXT = MAX_RANK * 14 + 4 };

typedef struct {
    int rank, shape[MAX_RANK];
    real_format reals;
    bool fortran_order;
    uint64_t offset;
    double *data;
} array;

static bool recognise(const input *in)
{
    return memcmp(in->head, MAGIC, 6) == 0;
}

static const char *shape_text(int rank, const int *shape, char text[SHAPE_TEXT])
{
    int length = snprintf(text, SHAPE_TEXT, "(");
    for (int i = 0; i < rank; i++)
        length += snprintf(text + length, SHAPE_TEXT - (size_t)length, i ? ", %d" : "%d", shape[i]);
    snprintf(text + length, SHAPE_TEXT - (size_t)length, rank == 1 ? ",)" : ")");
    return text;
}

/* The header is a Python dictionary with three keys. Returns the text of one's value, or "". */
static const char *entry(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": (") : "";
}

static quarkd_status read_header(const input *in, array *a, quarkd_error *err)
{
    char dictionary[4096] = {0};
    if (!recognise(in))
        return fail(err, QUARKD_BAD_FILE, "it is not a .npy file");
    const bool first_version = in->head[6] == 1;
    const uint64_t start = first_version ? 10 : 12,
                   bytes = word_at(in->head + 8, false) & (first_version ? 0xffff : ~0u);
    TRY(input_read(in, start, dictionary, bytes < sizeof dictionary ? bytes : sizeof dictionary - 1, err));
    *a = (array){.offset = start + bytes, .fortran_order = *entry(dictionary, "fortran_order") == 'T'};

    const char *type = entry(dictionary, "descr");
    const int length = (int)strcspn(type, "'\"");
    if (*type == '<' || *type == '>')
        a->reals = (real_format){length == 4 && !strncmp(type + 1, "c16", 3)  ? 64
                                 : length == 3 && !strncmp(type + 1, "c8", 2) ? 32
                                                                              : 0,
                                 *type == '>'};
    if (!a->reals.bits)
        return fail(err, QUARKD_BAD_FILE, "the array's type is %.*s; it must be complex64 or complex128",
                    length < 16 ? length : 16, type);
    for (const char *next = entry(dictionary, "shape"); *next >= '0' && *next <= '9'; next += strspn(next, "L, ")) {
        const long extent = strtol(next, (char **)&next, 10);
        if (a->rank == MAX_RANK || extent > INT_MAX)
            return fail(err, QUARKD_BAD_FILE, "the array has too many axes, or one that is too long");
        a->shape[a->rank++] = (int)extent;
    }
    return QUARKD_OK;
}

static size_t count_elements(int rank, const int *shape)
{
    size_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= (size_t)shape[i];
    return count;
}

/* In C order a record is a run of the last axis; in Fortran order, of the first. */
static void read_run(void *context, uint64_t number, const unsigned char *record)
{
    const array *a = context;
    if (!a->fortran_order) {
        const size_t reals = 2 * (size_t)a->shape[a->rank - 1];
        decode_reals(a->data + number * reals, record, reals, a->reals);
        return;
    }
    size_t place = 0;
    for (int axis = 1; axis < a->rank; number /= (uint64_t)a->shape[axis++])
        place = place * (size_t)a->shape[axis] + number % (uint64_t)a->shape[axis];
    const size_t stride = count_elements(a->rank - 1, a->shape + 1);
    for (size_t i = 0; i < (size_t)a->shape[0]; i++)
        decode_reals(a->data + 2 * (place + i * stride), record + i * (size_t)a->reals.bits / 4, 2, a->reals);
}

static quarkd_status read_data(const input *in, array *a, quarkd_error *err)
{
    if (!a->fortran_order && a->reals.bits == 64 && a->reals.big_endian == HOST_IS_BIG_ENDIAN)
        return input_read(in, a->offset, a->data, count_elements(a->rank, a->shape) * sizeof(double[2]), err);
    const size_t run = (size_t)a->shape[a->fortran_order ? 0 : a->rank - 1];
    if (!run)
        return QUARKD_OK;
    return input_records(in, a->offset, run * (size_t)a->reals.bits / 4, count_elements(a->rank, a->shape) / run,
                         read_run, a, err);
}

/* The data have been read already, because the order of the axes is found from the numbers. */
static quarkd_status arrange_links(const input *in, const array *a, quarkd_gauge_file *file, quarkd_error *err)
{
    const bool first = quarkd_links_have_direction_first(a->shape, a->data);
    for (int mu = 0; mu < 4; mu++)
        file->dims[mu] = a->shape[3 + first - mu];
    TRY(gauge_file_allocate(in, file, a->offset, (size_t)(SITE_REALS * a->reals.bits / 8), err));
    for (size_t n = 0, sites = count_sites(file->dims); n < 4 * sites; n++)
        memcpy(file->links + n * LINK_REALS, a->data + (first ? n % 4 * sites + n / 4 : n) * LINK_REALS,
               sizeof(double[LINK_REALS]));
    return QUARKD_OK;
}

static quarkd_status read_gauge(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    array a;
    char text[SHAPE_TEXT];
    TRY(read_header(in, &a, err));
    const bool may_be_first = a.shape[0] == 4 && check_dims(a.shape + 1, NULL) == QUARKD_OK;
    if (a.rank != 7 || (a.shape[4] != 4 && !may_be_first) || a.shape[5] != 3 || a.shape[6] != 3)
        return fail(err, QUARKD_BAD_FILE,
                    "the array's shape is %s, but a gauge field's is (T, Z, Y, X, 4, 3, 3) or (4, T, Z, Y, X, 3, 3)",
                    shape_text(a.rank, a.shape, text));
    *file = (quarkd_gauge_file){
        .dims = {a.shape[3], a.shape[2], a.shape[1], a.shape[0]}, .format = "npy", .bits = a.reals.bits};
    if (!may_be_first) {
        TRY(gauge_file_allocate(in, file, a.offset, (size_t)(SITE_REALS * a.reals.bits / 8), err));
        a.data = file->links;
        return read_data(in, &a, err);
    }

    const size_t elements = count_elements(a.rank, a.shape);
    TRY(input_require(in, a.offset, elements * (size_t)a.reals.bits / 4, err));
    a.data = malloc(elements * sizeof(double[2]));
    quarkd_status status =
        a.data ? read_data(in, &a, err) : fail(err, QUARKD_NO_MEMORY, "the client has no memory for the links");
    if (!status)
        status = arrange_links(in, &a, file, err);
    free(a.data);
    return status;
}

const gauge_format npy_format = {recognise, read_gauge};

static quarkd_status check_arguments(const char *path, int rank, const int *shape, const double *data,
                                     quarkd_error *err)
{
    bool valid = path && shape && data && rank >= 1 && rank <= MAX_RANK;
    for (int i = 0; valid && i < rank; i++)
        valid = shape[i] > 0;
    return valid ? QUARKD_OK
                 : fail(err, QUARKD_INVALID, "an array needs a path, data, and 1 to %d positive extents", MAX_RANK);
}

static quarkd_status read_expected(const input *in, quarkd_error *err)
{
    const array *expected = in->context;
    array a;
    char found[SHAPE_TEXT], wanted[SHAPE_TEXT];
    TRY(read_header(in, &a, err));
    if (a.rank != expected->rank || memcmp(a.shape, expected->shape, sizeof a.shape) != 0)
        return fail(err, QUARKD_BAD_FILE, "the array's shape is %s, but it must be %s",
                    shape_text(a.rank, a.shape, found), shape_text(expected->rank, expected->shape, wanted));
    a.data = expected->data;
    TRY(input_require(in, a.offset, count_elements(a.rank, a.shape) * (size_t)a.reals.bits / 4, err));
    return read_data(in, &a, err);
}

quarkd_status quarkd_array_read(const char *path, int rank, const int *shape, double *data, quarkd_error *err)
{
    TRY(check_arguments(path, rank, shape, data, err));
    array expected = {.rank = rank, .data = data};
    memcpy(expected.shape, shape, (size_t)rank * sizeof *shape);
    return input_with(path, read_expected, &expected, err);
}

static bool write_array(FILE *out, const void *context)
{
    const array *a = context;
    enum { HEADER_BYTES = 256 };
    char text[SHAPE_TEXT], dictionary[HEADER_BYTES];
    snprintf(dictionary, sizeof dictionary, "{'descr': '%cc16', 'fortran_order': False, 'shape': %s, }",
             HOST_IS_BIG_ENDIAN ? '>' : '<', shape_text(a->rank, a->shape, text));
    fprintf(out, MAGIC "%c%c%c%c%-*s\n", 1, 0, HEADER_BYTES - 10, 0, HEADER_BYTES - 11, dictionary);
    const size_t count = count_elements(a->rank, a->shape);
    return fwrite(a->data, 2 * sizeof *a->data, count, out) == count;
}

quarkd_status npy_write(const char *path, int rank, const int *shape, const double *data, quarkd_error *err)
{
    TRY(check_arguments(path, rank, shape, data, err));
    array a = {rank, .data = (double *)data};
    memcpy(a.shape, shape, (size_t)rank * sizeof *shape);
    const bool of_links = rank == 7 && shape[4] == 4 && shape[5] == 3 && shape[6] == 3;
    return output_with(path, of_links, write_array, &a, err);
}

quarkd_status quarkd_array_write(const char *path, int rank, const int *shape, const double *data, quarkd_error *err)
{
    TRY(check_arguments(path, rank, shape, data, err));
    const char *held = gauge_file_format(path);
    if (held && strcmp(held, "npy") != 0)
        TRY(quarkd_output_check(path, false, err));
    return npy_write(path, rank, shape, data, err);
}
