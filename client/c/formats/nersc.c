#include "formats/checksums.h"

#include <complex.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_VALUE = 64 };
#define BLANKS " \t\r"

typedef struct {
    const char *text, *end;
} header;

typedef struct {
    double *links;
    real_format reals;
    size_t stored; /* reals of a link */
    uint32_t sum;
} reading;

static const char *first_word(const input *in)
{
    const char *text = (const char *)in->head;
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return text + strspn(text, BLANKS "\n");
}

static bool recognise(const input *in)
{
    return strncmp(first_word(in), "BEGIN_HEADER", 12) == 0;
}

/* Returns the value without its blanks; it is empty if the key is absent. */
static const char *value_of(const header *h, const char *key, char value[MAX_VALUE])
{
    *value = 0;
    for (const char *line = h->text; line < h->end; line += strcspn(line, "\n") + 1) {
        const char *next = line + strspn(line, BLANKS);
        if (strncmp(next, key, strlen(key)) != 0)
            continue;
        next += strlen(key);
        next += strspn(next, BLANKS);
        if (*next++ != '=')
            continue;
        next += strspn(next, BLANKS);
        snprintf(value, MAX_VALUE, "%.*s", (int)strcspn(next, BLANKS "\n"), next);
    }
    return value;
}

/* Gives NAN if the key is absent. It does not use the caller's locale, which may have a decimal comma. */
static quarkd_status number_of(const header *h, const char *key, double *number, quarkd_error *err)
{
    char value[MAX_VALUE], *end;
    *number = NAN;
    if (!*value_of(h, key, value))
        return QUARKD_OK;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *number = strtod_l(value, &end, plain);
    freelocale(plain);
    return *end || !isfinite(*number) ? fail(err, QUARKD_BAD_FILE, "%s is \"%s\", which is not a number", key, value)
                                      : QUARKD_OK;
}

static quarkd_status read_layout(const header *h, quarkd_gauge_file *file, reading *r, quarkd_error *err)
{
    static const struct {
        const char *name;
        real_format reals;
    } floating_points[] = {{"", {32, true}},
                           {"IEEE32BIG", {32, true}},
                           {"IEEE64BIG", {64, true}},
                           {"IEEE32LITTLE", {32, false}},
                           {"IEEE64LITTLE", {64, false}},
                           {"IEEE32", {32, false}},
                           {"IEEE64", {64, false}}};
    char key[] = "DIMENSION_0", value[MAX_VALUE];
    for (int mu = 0; mu < 4; mu++) {
        double extent;
        key[sizeof key - 2]++;
        TRY(number_of(h, key, &extent, err));
        if (!(fabs(extent) < 1e9) || extent != floor(extent))
            return fail(err, QUARKD_BAD_FILE, "the header has no whole number for %s", key);
        file->dims[mu] = (int)extent;
        /* Some codes note the quarks' antiperiodic sign here, which is not in the links. */
        char boundary[32];
        snprintf(boundary, sizeof boundary, "BOUNDARY_%d", mu + 1);
        if (*value_of(h, boundary, value) && !strcasestr(value, "PERIODIC"))
            return fail(err, QUARKD_BAD_FILE, "%s is \"%s\"; only periodic fields are supported", boundary, value);
    }
    value_of(h, "DATATYPE", value);
    r->stored = strcmp(value, "4D_SU3_GAUGE_3x3") == 0 ? 18 : strcmp(value, "4D_SU3_GAUGE") == 0 ? 12 : 0;
    if (!r->stored)
        return fail(err, QUARKD_BAD_FILE, "DATATYPE is \"%s\", not 4D_SU3_GAUGE or 4D_SU3_GAUGE_3x3", value);
    value_of(h, "FLOATING_POINT", value);
    for (int i = 0; i < COUNT(floating_points); i++)
        if (strcmp(value, floating_points[i].name) == 0)
            r->reals = floating_points[i].reals;
    return r->reals.bits ? QUARKD_OK
                         : fail(err, QUARKD_BAD_FILE, "FLOATING_POINT is \"%s\", which is not known", value);
}

static void read_link(void *context, uint64_t number, const unsigned char *record)
{
    reading *r = context;
    double *link = r->links + number * LINK_REALS;
    decode_reals(link, record, r->stored, r->reals);
    r->sum += nersc_sum(record, r->stored * (size_t)r->reals.bits / 8, r->reals.big_endian);
    double complex *u = (double complex *)link;
    for (int i = 0; i < 3 && r->stored == 12; i++)
        u[6 + i] = conj(u[(i + 1) % 3] * u[3 + (i + 2) % 3] - u[(i + 2) % 3] * u[3 + (i + 1) % 3]);
}

static quarkd_status read_nersc(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    file->format = "nersc";
    header h = {first_word(in), strstr(first_word(in), "END_HEADER")};
    const char *newline = h.end ? strchr(h.end, '\n') : NULL;
    if (!newline)
        return fail(err, QUARKD_BAD_FILE, "the NERSC header is truncated: no END_HEADER line in the first 64 KiB");
    const uint64_t offset = (uint64_t)(newline + 1 - (const char *)in->head);
    reading r = {0};
    double plaquette, link_trace;
    TRY(read_layout(&h, file, &r, err));
    TRY(number_of(&h, "PLAQUETTE", &plaquette, err));
    TRY(number_of(&h, "LINK_TRACE", &link_trace, err));
    const size_t link_bytes = r.stored * (size_t)r.reals.bits / 8;
    TRY(gauge_file_allocate(in, file, offset, 4 * link_bytes, err));
    r.links = file->links;
    char declared[MAX_VALUE];
    /* A bare IEEE32 or IEEE64 is little-endian for some codes, and big-endian for others. */
    if (strlen(value_of(&h, "FLOATING_POINT", declared)) == strlen("IEEE32")) {
        unsigned char first[sizeof(double[LINK_REALS])];
        TRY(input_read(in, offset, first, link_bytes, err));
        r.reals.big_endian =
            unit_row_misfit(first, (real_format){r.reals.bits, true}) < unit_row_misfit(first, r.reals);
    }
    TRY(input_records(in, offset, link_bytes, 4 * count_sites(file->dims), read_link, &r, err));

    char checksum[MAX_VALUE], *end;
    file->bits = r.reals.bits;
    file->has_checksum = *value_of(&h, "CHECKSUM", checksum);
    if (file->has_checksum && (strtoull(checksum, &end, 16) != r.sum || *end))
        return fail(err, QUARKD_BAD_FILE, "checksum mismatch: the header has %s, but the links give %08x", checksum,
                    r.sum);
    return gauge_file_verify(file, plaquette, link_trace, 2e-6, err);
}

const gauge_format nersc_format = {recognise, read_nersc};
