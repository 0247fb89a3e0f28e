#include "formats/gauge_file.h"

#include <stdlib.h>

/* openQCD has no magic number, so it comes last. */
static const gauge_format *const formats[] = {&milc_format,  &milc_text_format, &lime_format,
                                              &nersc_format, &npy_format,       &openqcd_format};

typedef struct {
    quarkd_gauge_file *file;
    const int *dims;
    links_allocator *allocate;
    void *context;
} destination;

const int *gauge_file_expected_dims(const input *in)
{
    return ((const destination *)in->context)->dims;
}

double unit_row_misfit(const unsigned char *link, real_format format)
{
    double row[6], norm2 = 0;
    decode_reals(row, link, COUNT(row), format);
    for (int i = 0; i < COUNT(row); i++)
        norm2 += row[i] * row[i];
    return norm2 > 0 ? fabs(log(norm2)) : INFINITY;
}

quarkd_status gauge_file_allocate(const input *in, quarkd_gauge_file *file, uint64_t offset, size_t site_bytes,
                                  quarkd_error *err)
{
    const destination *to = in->context;
    quarkd_error cause;
    if (check_dims(file->dims, &cause))
        return fail(err, QUARKD_BAD_FILE, "%s", cause.message);
    const int *n = file->dims, *given = to->dims;
    if (given && memcmp(given, n, sizeof file->dims) != 0)
        return fail(err, QUARKD_BAD_FILE, "its lattice is %dx%dx%dx%d, and not the %dx%dx%dx%d that was given", n[0],
                    n[1], n[2], n[3], given[0], given[1], given[2], given[3]);
    TRY(input_require(in, offset, count_sites(file->dims) * site_bytes, err));
    return to->allocate(to->context, count_sites(file->dims) * GAUGE_SITE_BYTES, &file->links, err);
}

quarkd_status gauge_file_verify(const quarkd_gauge_file *file, double plaquette, double link_trace, double tolerance,
                                quarkd_error *err)
{
    double found_plaquette, found_trace;
    quarkd_links_observe(file->dims, file->links, &found_plaquette, &found_trace);
    if (!isfinite(found_plaquette))
        return fail(err, QUARKD_NOT_FINITE, "the links hold a NaN or an infinity");
    if (fabs(found_plaquette - plaquette) > tolerance)
        return fail(err, QUARKD_BAD_FILE, "the header's checksum of the plaquette is %.12g, but the links give %.12g",
                    plaquette, found_plaquette);
    if (fabs(found_trace - link_trace) > tolerance)
        return fail(err, QUARKD_BAD_FILE, "the header's checksum of the link trace is %.12g, but the links give %.12g",
                    link_trace, found_trace);
    return QUARKD_OK;
}

static quarkd_status read_any(const input *in, quarkd_error *err)
{
    const destination *to = in->context;
    for (int i = 0; i < COUNT(formats); i++)
        if (formats[i]->recognise(in))
            return formats[i]->read(in, to->file, err);
    if (in->size < 24)
        return fail(err, QUARKD_BAD_FILE, "the file is empty or truncated: it has %d bytes", (int)in->size);
    return fail(err, QUARKD_BAD_FILE, "it is not a MILC, ILDG, SciDAC, NERSC, openQCD or .npy gauge file");
}

quarkd_status gauge_file_read(const char *path, const int *dims, links_allocator *allocate, void *context,
                              quarkd_gauge_file *file, quarkd_error *err)
{
    if (dims)
        TRY(check_dims(dims, err));
    return input_with(path, read_any, &(destination){file, dims, allocate, context}, err);
}

static quarkd_status allocate_on_heap(void *context, size_t bytes, double **links, quarkd_error *err)
{
    *links = malloc(bytes);
    return *links ? QUARKD_OK
                  : fail(err, QUARKD_NO_MEMORY, "the client has no %zu bytes of memory for the links", bytes);
}

quarkd_status quarkd_gauge_file_read(const char *path, quarkd_gauge_file **read, quarkd_error *err)
{
    return quarkd_gauge_file_read_with(path, NULL, read, err);
}

quarkd_status quarkd_gauge_file_read_with(const char *path, const int *dims, quarkd_gauge_file **read,
                                          quarkd_error *err)
{
    if (!path || !read)
        return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__);
    quarkd_gauge_file *file = calloc(1, sizeof *file);
    if (!file)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    const quarkd_status status = gauge_file_read(path, dims, allocate_on_heap, NULL, file, err);
    if (status)
        quarkd_gauge_file_free(file);
    *read = status ? NULL : file;
    return status;
}

static quarkd_status note_header(void *context, size_t bytes, double **links, quarkd_error *err)
{
    *(bool *)context = true;
    return fail(err, QUARKD_CANCELLED, "only the header is wanted");
}

quarkd_status quarkd_gauge_file_dims(const char *path, int dims[4], quarkd_error *err)
{
    if (!path || !dims)
        return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__);
    quarkd_gauge_file file = {0};
    quarkd_error cause;
    bool sound = false;
    const quarkd_status status = gauge_file_read(path, NULL, note_header, &sound, &file, &cause);
    memcpy(dims, file.dims, sizeof file.dims);
    return sound ? QUARKD_OK : fail(err, status, "%s", cause.message);
}

const char *gauge_file_format(const char *path)
{
    quarkd_gauge_file file = {0};
    bool sound = false;
    gauge_file_read(path, NULL, note_header, &sound, &file, NULL);
    /* Propagators and spaces are SciDAC files too. */
    return sound || (file.format && strcmp(file.format, "scidac") != 0) ? file.format : NULL;
}

void quarkd_gauge_file_free(quarkd_gauge_file *file)
{
    if (file)
        free(file->links);
    free(file);
}
