/* ILDG and SciDAC files, which are sequences of LIME records. Their XML is often not well formed, so tags are looked
 * for as text. */
#include "formats/checksums.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { TYPE_BYTES = 128, MAX_XML = 16384 };

/* The records up to the end of the first field. */
typedef struct {
    int dims[4], bits;
    bool ildg, has_data, has_checksum;
    uint64_t data_offset, data_bytes;
    uint32_t suma, sumb;
} contents;

static bool recognise(const input *in)
{
    return word_at(in->head, true) == LIME_MAGIC;
}

/* The text after <tag>, or "". */
static const char *tag_text(const char *xml, const char *tag)
{
    char opening[32];
    const int length = snprintf(opening, sizeof opening, "<%s>", tag);
    const char *found = strstr(xml, opening);
    return found ? found + length + strspn(found + length, " \t\r\n") : "";
}

static int read_extent(const char *text, const char **rest)
{
    const long value = strtol(text, (char **)rest, 10);
    return value < 0 || value > INT32_MAX ? -1 : (int)value;
}

static void read_xml(contents *c, const char *type, const char *xml)
{
    const char *rest;
    if (strcmp(type, "ildg-format") == 0) {
        static const char *const tags[] = {"lx", "ly", "lz", "lt"};
        for (int mu = 0; mu < 4; mu++)
            c->dims[mu] = read_extent(tag_text(xml, tags[mu]), &rest);
        c->bits = read_extent(tag_text(xml, "precision"), &rest);
    } else if (strcmp(type, "scidac-private-file-xml") == 0) {
        rest = tag_text(xml, "dims");
        for (int mu = 0; mu < 4; mu++)
            c->dims[mu] = read_extent(rest, &rest);
    } else if (strcmp(type, "scidac-private-record-xml") == 0) {
        const char letter = *tag_text(xml, "precision");
        c->bits = letter == 'F' ? 32 : letter == 'D' ? 64 : c->bits;
    } else if (strcmp(type, "scidac-checksum") == 0 && c->has_data) {
        c->has_checksum = true;
        c->suma = (uint32_t)strtoul(tag_text(xml, "suma"), NULL, 16);
        c->sumb = (uint32_t)strtoul(tag_text(xml, "sumb"), NULL, 16);
    }
}

static quarkd_status scan(const input *in, contents *c, quarkd_error *err)
{
    for (uint64_t offset = 0; offset < in->size && !c->has_checksum;) {
        unsigned char header[LIME_HEADER_BYTES + 1] = {0};
        TRY(input_read(in, offset, header, LIME_HEADER_BYTES, err));
        if (word_at(header, true) != LIME_MAGIC)
            return fail(err, QUARKD_BAD_FILE, "there is no LIME record at byte %" PRIu64 ", where the last one ends",
                        offset);
        const uint64_t bytes = long_word_at(header + 8, true);
        const char *type = (const char *)header + LIME_HEADER_BYTES - TYPE_BYTES;
        offset += LIME_HEADER_BYTES;
        TRY(input_require(in, offset, bytes, err));

        const bool ildg = strcmp(type, "ildg-binary-data") == 0;
        if (ildg || strcmp(type, "scidac-binary-data") == 0) {
            if (c->has_data)
                break;
            c->ildg = ildg;
            c->has_data = true;
            c->data_offset = offset;
            c->data_bytes = bytes;
        } else if (!c->has_data || strcmp(type, "scidac-checksum") == 0) {
            char xml[MAX_XML + 1] = {0};
            TRY(input_read(in, offset, xml, bytes < MAX_XML ? bytes : MAX_XML, err));
            read_xml(c, type, xml);
        }
        offset += (bytes + 7) / 8 * 8;
    }
    if (!c->has_data)
        return fail(err, QUARKD_BAD_FILE, "this LIME file has no record of links; it may be truncated");
    if (!c->ildg && !c->has_checksum)
        return fail(err, QUARKD_BAD_FILE, "this SciDAC file is truncated: the checksum after its links is missing");
    if (c->bits != 32 && c->bits != 64)
        return fail(err, QUARKD_BAD_FILE, "this LIME file does not give a precision of 32 or 64 bits");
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
    TRY(scan(in, &c, err));
    *file = (quarkd_gauge_file){.format = c.ildg ? "ildg" : "scidac", .bits = c.bits, .has_checksum = c.has_checksum};
    memcpy(file->dims, c.dims, sizeof c.dims);
    const size_t site_bytes = (size_t)(SITE_REALS * c.bits / 8);
    if (check_dims(c.dims, NULL) == QUARKD_OK && c.data_bytes != count_sites(c.dims) * site_bytes)
        return fail(err, QUARKD_BAD_FILE,
                    "its data are %" PRIu64
                    " bytes, but %dx%dx%dx%d links take %zu; it is truncated, or not a gauge field",
                    c.data_bytes, c.dims[0], c.dims[1], c.dims[2], c.dims[3], count_sites(c.dims) * site_bytes);
    TRY(gauge_file_allocate(in, file, c.data_offset, site_bytes, err));

    reading r = {.file = file};
    TRY(input_records(in, c.data_offset, site_bytes, count_sites(c.dims), read_site, &r, err));
    if (c.has_checksum && (r.sums.mod29 != c.suma || r.sums.mod31 != c.sumb))
        return fail(err, QUARKD_BAD_FILE, "checksum mismatch: the file has %08x %08x, but the links give %08x %08x",
                    c.suma, c.sumb, r.sums.mod29, r.sums.mod31);
    return QUARKD_OK;
}

const gauge_format lime_format = {recognise, read_lime};
