#include "formats/lime_records.h"
#include "formats/propagator_file.h"

#include <inttypes.h>

/* A field of the file. A whole one is Chroma's, with [spin][source's spin][colour][source's colour] at each site. */
typedef struct {
    uint64_t offset;
    int bits;
    bool whole;
    rotated_sums sums;
} stored_field;

typedef struct {
    propagator_shape shape;
    stored_field columns[MAX_COLUMNS];
    /* While its records are scanned. */
    stored_field next;
    int spins;    /* of that field; 0 if it is no solution */
    int promised; /* solutions; few files say */
    bool is_usqcd, awaits_sums;
} contents;

static quarkd_status add_field(contents *c, const lime_record *r, quarkd_error *err)
{
    propagator_shape *s = &c->shape;
    const int columns = c->next.whole ? MAX_COLUMNS : 1;
    quarkd_error cause;
    if (check_dims(s->dims, &cause))
        return fail(err, QUARKD_BAD_FILE, "%s", cause.message);
    if (!c->next.bits || (s->spins && s->spins != c->spins) || s->count + columns > MAX_COLUMNS)
        return fail(err, QUARKD_BAD_FILE, "its fields are not up to %d solutions of one kind, each of 32 or 64 bits",
                    MAX_COLUMNS);
    const uint64_t bytes = count_sites(s->dims) * (uint64_t)(6 * c->spins * columns * c->next.bits / 8);
    if (r->bytes != bytes)
        return fail(err, QUARKD_BAD_FILE,
                    "a solution has %" PRIu64 " bytes, but this lattice needs %" PRIu64
                    "; it is truncated, or only a part of the lattice",
                    r->bytes, bytes);
    s->spins = c->spins;
    c->next.offset = r->offset;
    c->awaits_sums = true;
    return QUARKD_OK;
}

static void read_xml(contents *c, const char *type, const char *xml)
{
    if (strcmp(type, "scidac-private-file-xml") == 0) {
        const char *rest = tag_text(xml, "dims");
        for (int mu = 0; mu < 4; mu++)
            c->shape.dims[mu] = tag_number(rest, &rest);
    } else if (strcmp(type, "scidac-file-xml") == 0) {
        c->is_usqcd = strstr(xml, "USQCD_DiracFermion_") || strstr(xml, "USQCD_ColorVector_");
        c->promised = strstr(xml, "_TwelveSink")  ? 12
                      : strstr(xml, "_ThreeSink") ? 3
                                                  : tag_number(tag_text(xml, "columns"), NULL);
    } else if (strcmp(type, "scidac-private-record-xml") == 0) {
        const char letter = *tag_text(xml, "precision");
        c->next = (stored_field){.bits = letter == 'F'   ? 32
                                         : letter == 'D' ? 64
                                                         : 0,
                                 .whole = strstr(xml, "DiracPropagator")};
        c->spins = c->next.whole || strstr(xml, "DiracFermion") ? 4 : strstr(xml, "ColorVector") ? 1 : 0;
    } else if (strcmp(type, "scidac-record-xml") == 0 && strstr(xml, "<usqcdSourceInfo>")) {
        c->spins = 0;
    } else if (strcmp(type, "scidac-checksum") == 0 && c->awaits_sums) {
        c->next.sums = stored_sums(xml);
        for (int i = 0; i < (c->next.whole ? MAX_COLUMNS : 1); i++)
            c->columns[c->shape.count++] = c->next;
        c->awaits_sums = false;
    }
}

static quarkd_status scan(const input *in, contents *c, quarkd_error *err)
{
    bool ends_in_source = false;
    for (uint64_t offset = 0; offset < in->size;) {
        lime_record r;
        char xml[MAX_XML + 1];
        TRY(lime_next(in, &offset, &r, err));
        if (c->awaits_sums && strcmp(r.type, "scidac-checksum") != 0)
            return fail(err, QUARKD_BAD_FILE, "the checksum after a solution is missing");
        if (strcmp(r.type, "scidac-binary-data") != 0) {
            TRY(lime_text(in, &r, xml, err));
            read_xml(c, r.type, xml);
            ends_in_source |= strcmp(r.type, "scidac-private-record-xml") == 0;
        } else if (c->spins) {
            TRY(add_field(c, &r, err));
            ends_in_source = false;
        }
    }
    if (!c->shape.count && !c->awaits_sums && !c->is_usqcd)
        return fail(err, QUARKD_BAD_FILE,
                    "it is not a SciDAC propagator file, or it is truncated: it holds no solution");
    if (!c->shape.count || c->shape.count < c->promised || c->awaits_sums || (c->is_usqcd && ends_in_source))
        return fail(err, QUARKD_BAD_FILE, "the file is truncated: it ends before a solution or its checksum");
    return QUARKD_OK;
}

typedef struct {
    const stored_field *field;
    size_t site_bytes, reals, column;
    double *to;
    rotated_sums sums;
} reading;

static void read_site(void *context, uint64_t site, const unsigned char *record)
{
    reading *r = context;
    const real_format format = {r->field->bits, true};
    double *to = r->to + site * r->reals;
    scidac_sum_site(&r->sums, site, record, r->site_bytes);
    if (!r->field->whole)
        decode_reals(to, record, r->reals, format);
    for (size_t i = 0; r->field->whole && i < MAX_COLUMNS; i++)
        decode_reals(to + 2 * i,
                     record + (((i / 3 * 4 + r->column / 3) * 3 + i % 3) * 3 + r->column % 3) * (size_t)format.bits / 4,
                     2, format);
}

static quarkd_status read_columns(const input *in, quarkd_error *err)
{
    const column_sink *sink = in->context;
    contents c = {0};
    TRY(scan(in, &c, err));
    TRY(sink->start(sink->context, &c.shape, err));
    for (int i = 0; i < c.shape.count && sink->room; i++) {
        const stored_field *f = &c.columns[i];
        const size_t reals = 6 * (size_t)c.shape.spins;
        reading r = {f, reals * (f->whole ? MAX_COLUMNS : 1) * (size_t)f->bits / 8, reals, (size_t)i,
                     sink->room(sink->context, i)};
        TRY(input_records(in, f->offset, r.site_bytes, count_sites(c.shape.dims), read_site, &r, err));
        TRY(compare_sums(f->sums, r.sums, err));
        TRY(sink->take(sink->context, i, err));
    }
    return QUARKD_OK;
}

quarkd_status propagator_file_read(const char *path, const column_sink *sink, quarkd_error *err)
{
    return input_with(path, read_columns, (void *)sink, err);
}
