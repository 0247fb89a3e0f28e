/* ILDG and SciDAC files, which are sequences of LIME records. */
#include "formats/lime_records.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The records up to the end of the first field. */
typedef struct {
    int dims[4], bits;
    bool ildg, has_data, has_checksum;
    uint64_t data_offset, data_bytes;
    rotated_sums sums;
} contents;

static bool recognise(const input *in)
{
    return word_at(in->head, true) == LIME_MAGIC;
}

static void read_xml(contents *c, const char *type, const char *xml)
{
    const char *rest;
    if (strcmp(type, "ildg-format") == 0) {
        static const char *const tags[] = {"lx", "ly", "lz", "lt"};
        for (int mu = 0; mu < 4; mu++)
            c->dims[mu] = tag_number(tag_text(xml, tags[mu]), &rest);
        c->bits = tag_number(tag_text(xml, "precision"), &rest);
    } else if (strcmp(type, "scidac-private-file-xml") == 0) {
        rest = tag_text(xml, "dims");
        for (int mu = 0; mu < 4; mu++)
            c->dims[mu] = tag_number(rest, &rest);
    } else if (strcmp(type, "scidac-private-record-xml") == 0) {
        const char letter = *tag_text(xml, "precision");
        c->bits = letter == 'F' ? 32 : letter == 'D' ? 64 : c->bits;
    } else if (strcmp(type, "scidac-checksum") == 0 && c->has_data) {
        c->has_checksum = true;
        c->sums = stored_sums(xml);
    }
}

static quarkd_status scan(const input *in, contents *c, quarkd_error *err)
{
    for (uint64_t offset = 0; offset < in->size && !c->has_checksum;) {
        lime_record r = {0};
        const quarkd_status status = lime_next(in, &offset, &r, err);
        const bool ildg = strcmp(r.type, "ildg-binary-data") == 0;
        c->ildg |= ildg && !c->has_data; /* A truncated file is still known by it. */
        TRY(status);
        if (ildg || strcmp(r.type, "scidac-binary-data") == 0) {
            if (c->has_data)
                break;
            c->has_data = true;
            c->data_offset = r.offset;
            c->data_bytes = r.bytes;
        } else if (!c->has_data || strcmp(r.type, "scidac-checksum") == 0) {
            char xml[MAX_XML + 1];
            TRY(lime_text(in, &r, xml, err));
            read_xml(c, r.type, xml);
        }
    }
    if (!c->has_data)
        return fail(err, QUARKD_BAD_FILE, "this LIME file has no record of links; it may be truncated");
    if (!c->ildg && !c->has_checksum)
        return fail(err, QUARKD_BAD_FILE, "this SciDAC file is truncated: the checksum after its links is missing");
    return QUARKD_OK;
}

/* Reads a file that holds nothing but the links. Their size gives the precision, and the first link confirms it. */
static quarkd_status take_expected_dims(const input *in, contents *c, quarkd_error *err)
{
    const int *n = gauge_file_expected_dims(in);
    if (!n)
        return fail(err, QUARKD_BAD_FILE, "this file does not state its lattice; give the extents, as with --dims");
    memcpy(c->dims, n, sizeof c->dims);
    const uint64_t single = count_sites(n) * SITE_REALS * sizeof(float);
    c->bits = c->data_bytes == single ? 32 : c->data_bytes == 2 * single ? 64 : 0;
    unsigned char first[sizeof(double[6])];
    if (c->bits)
        TRY(input_read(in, c->data_offset, first, sizeof first, err));
    if (!c->bits || unit_row_misfit(first, (real_format){c->bits, true}) > 1e-3)
        return fail(err, QUARKD_BAD_FILE, "its %" PRIu64 " bytes are not the unitary links of a %dx%dx%dx%d lattice",
                    c->data_bytes, n[0], n[1], n[2], n[3]);
    return QUARKD_OK;
}

typedef struct {
    quarkd_gauge_file *file;
    rotated_sums sums;
} reading;

static void read_site(void *context, uint64_t site, const unsigned char *record)
{
    reading *r = context;
    decode_reals(r->file->links + site * SITE_REALS, record, SITE_REALS, (real_format){r->file->bits, true});
    scidac_sum_site(&r->sums, site, record, (size_t)(SITE_REALS * r->file->bits / 8));
}

static quarkd_status read_lime(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    contents c = {0};
    const quarkd_status scanned = scan(in, &c, err);
    file->format = c.ildg ? "ildg" : NULL;
    TRY(scanned);
    if (!c.dims[0] && !c.bits)
        TRY(take_expected_dims(in, &c, err));
    if (c.bits != 32 && c.bits != 64)
        return fail(err, QUARKD_BAD_FILE, "this LIME file does not give a precision of 32 or 64 bits");
    *file = (quarkd_gauge_file){.format = c.ildg ? "ildg" : "scidac", .bits = c.bits, .has_checksum = c.has_checksum};
    memcpy(file->dims, c.dims, sizeof c.dims);
    const size_t site_bytes = (size_t)(SITE_REALS * c.bits / 8);
    if (check_dims(c.dims, NULL) == QUARKD_OK && c.data_bytes != count_sites(c.dims) * site_bytes)
        return fail(
            err, QUARKD_BAD_FILE,
            "its data are %" PRIu64
            " bytes, but %dx%dx%dx%d links take %zu; it is truncated, one part of several, or not a gauge field",
            c.data_bytes, c.dims[0], c.dims[1], c.dims[2], c.dims[3], count_sites(c.dims) * site_bytes);
    TRY(gauge_file_allocate(in, file, c.data_offset, site_bytes, err));

    reading r = {.file = file};
    TRY(input_records(in, c.data_offset, site_bytes, count_sites(c.dims), read_site, &r, err));
    return c.has_checksum ? compare_sums(c.sums, r.sums, err) : QUARKD_OK;
}

const gauge_format lime_format = {recognise, read_lime};
