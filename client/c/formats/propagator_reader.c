#include "formats/lime_records.h"
#include "formats/milc_text.h"
#include "formats/propagator_file.h"
#include "formats/source_place.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

enum { WILSON_TEXT_MAGIC = 12781, STAGGERED_TEXT_MAGIC = 23209, SITE_REALS_OF_WHOLE = 24 * MAX_COLUMNS };

/* A field of the file. A whole one is Chroma's, with [spin][source's spin][colour][source's colour] at each site. */
typedef struct {
    uint64_t offset, bytes;
    int bits, reals; /* the second counts those of a site */
    int spins;       /* 0 if it is no solution */
    bool whole;
    int spin, colour;       /* of its source, or -1 if its record does not say */
    int lower[4], upper[4]; /* the box of sites that it holds */
    rotated_sums sums;
} stored_field;

typedef struct {
    const column_sink *sink;
    propagator_shape shape;
    stored_field columns[MAX_COLUMNS], source;
    spinor_label label;
    bool knows_origin;
    bool of_milc; /* in its convention */
    bool has_dummy_source;
    weight_profile profile;

    /* This is the field whose records are being scanned. */
    stored_field next;
    int promised; /* solutions; few files say */
    bool is_usqcd, next_is_source, awaits_sums;
} contents;

static int count_columns(const stored_field *f)
{
    return f->whole ? 3 * f->spins : 1;
}

/* ---- What the records say ---- */

/* Leaves the values alone unless the tag has so many whole numbers. */
static bool read_integers(const char *xml, const char *tag, int *values, int count)
{
    int found[4];
    char *next = (char *)tag_text(xml, tag);
    for (int i = 0; i < count; i++) {
        const char *start = next;
        const long value = strtol(start, &next, 10);
        if (next == start || value < -MAX_EXTENT || value > MAX_EXTENT)
            return false;
        found[i] = (int)value;
    }
    memcpy(values, found, (size_t)count * sizeof *values);
    return true;
}

static void read_own_label(contents *c, const char *xml)
{
    spinor_label *l = &c->label;
    int spread[3] = {0};
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    l->shown.twist_angle = strtod_l(tag_text(xml, "twist"), NULL, plain);
    freelocale(plain);
    c->knows_origin = read_integers(xml, "origin", l->shown.origin, 4);
    read_integers(xml, "boundary", l->shown.boundary, 4);
    read_integers(xml, "spread", spread, 3);
    read_integers(xml, "momentum", l->momentum, 3);
    l->spread = spread[0];
    l->linked_spins = spread[1];
    l->one_parity = spread[2];
    l->open = strstr(xml, "<open/>");
    l->noise = strtoull(tag_text(xml, "noise"), NULL, 16);
}

static void read_file_xml(contents *c, const char *xml)
{
    c->is_usqcd = strstr(xml, "USQCD_DiracFermion_") || strstr(xml, "USQCD_ColorVector_");
    c->promised = strstr(xml, "_TwelveSink")  ? 12
                  : strstr(xml, "_ThreeSink") ? 3
                                              : tag_number(tag_text(xml, "columns"), NULL);
    if (*tag_text(xml, "columns")) {
        /* quarkd wrote this file. Files of release 0.1.0 have no label, and are in quarkd's own convention. */
        if ((c->of_milc = strstr(xml, "<convention>milc</convention>")))
            read_own_label(c, xml);
    } else if (c->is_usqcd && (strstr(xml, "quark.description") || strstr(xml, "gauge.filename"))) {
        /* MILC names a boundary too, but always the same one, whichever the quark had. */
        c->of_milc = true;
        /* For a quark that it saves after a sink operator, MILC has no source, and stores arbitrary numbers. */
        c->has_dummy_source = strstr(xml, "source.description = \n");
    }
}

/* QDP++ gives every field the datatype "Lattice", so it is the size of a site that tells what it is. */
static void begin_field(contents *c, const char *xml)
{
    const char letter = *tag_text(xml, "precision");
    stored_field *f = &c->next;
    *f = (stored_field){.bits = letter == 'F' ? 32 : letter == 'D' ? 64 : 0, .spin = -1, .colour = -1};
    f->reals = tag_number(tag_text(xml, "typesize"), NULL) / (f->bits == 32 ? 4 : 8);
    const bool alone = tag_number(tag_text(xml, "datacount"), NULL) <= 1;
    const bool staggered_whole = f->reals == 18 && tag_number(tag_text(xml, "spins"), NULL) == 1;
    f->whole = f->reals == SITE_REALS_OF_WHOLE || staggered_whole;
    f->spins = !alone ? 0 : f->reals == 24 || f->reals == SITE_REALS_OF_WHOLE ? 4 : f->reals == 6 || staggered_whole;
    for (int mu = 0; mu < 4; mu++)
        f->upper[mu] = c->shape.dims[mu] - 1;
    read_integers(xml, "hyperlower", f->lower, 4);
    read_integers(xml, "hyperupper", f->upper, 4);
    c->next_is_source = false;
}

static void read_record_xml(contents *c, const char *xml)
{
    c->next_is_source = strstr(xml, "<usqcdSourceInfo>");
    if (c->is_usqcd) {
        read_integers(xml, "spin", &c->next.spin, 1);
        read_integers(xml, "color", &c->next.colour, 1);
        return;
    }
    /* Reads Chroma's description of the source and the quark. */
    int *origin = c->label.shown.origin;
    c->knows_origin |= read_integers(xml, "t_srce", origin, 4) || read_integers(xml, "t_source", origin + 3, 1);
    read_integers(xml, "boundary", c->label.shown.boundary, 4);
}

static void read_xml(contents *c, const char *type, const char *xml)
{
    if (strcmp(type, "scidac-private-file-xml") == 0) {
        const char *rest = tag_text(xml, "dims");
        for (int mu = 0; mu < 4; mu++)
            c->shape.dims[mu] = tag_number(rest, &rest);
    } else if (strcmp(type, "scidac-file-xml") == 0) {
        read_file_xml(c, xml);
    } else if (strcmp(type, "scidac-private-record-xml") == 0) {
        begin_field(c, xml);
    } else if (strcmp(type, "scidac-record-xml") == 0) {
        read_record_xml(c, xml);
    } else if (strcmp(type, "scidac-checksum") == 0 && c->awaits_sums) {
        c->next.sums = stored_sums(xml);
        for (int i = 0; i < count_columns(&c->next); i++)
            c->columns[c->shape.count++] = c->next;
        c->awaits_sums = false;
    }
}

static quarkd_status add_solution(contents *c, quarkd_error *err)
{
    propagator_shape *s = &c->shape;
    const stored_field *f = &c->next;
    quarkd_error cause;
    if (check_dims(s->dims, &cause))
        return fail(err, QUARKD_BAD_FILE, "%s", cause.message);
    if (!f->bits || (s->spins && s->spins != f->spins) || s->count + count_columns(f) > MAX_COLUMNS ||
        (s->count && (f->whole || c->columns->whole)))
        return fail(err, QUARKD_BAD_FILE, "its fields are not up to %d solutions of one kind, each of 32 or 64 bits",
                    MAX_COLUMNS);
    const uint64_t bytes = count_sites(s->dims) * (uint64_t)(f->reals * f->bits / 8);
    if (f->bytes != bytes)
        return fail(err, QUARKD_BAD_FILE,
                    "a solution has %" PRIu64 " bytes, but this lattice needs %" PRIu64
                    "; it is truncated, or only a part of the lattice",
                    f->bytes, bytes);
    s->spins = f->spins;
    c->awaits_sums = true;
    return QUARKD_OK;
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
            continue;
        }
        c->next.offset = r.offset;
        c->next.bytes = r.bytes;
        if (c->next_is_source && !c->source.bytes)
            c->source = c->next;
        if (!c->next_is_source && c->next.spins) {
            TRY(add_solution(c, err));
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

/* The solutions of a whole propagator go where their records say. Any others stay in the order of the file. */
static quarkd_status place_columns(const contents *c, int places[MAX_COLUMNS], quarkd_error *err)
{
    const bool complete = c->shape.count == 3 * c->shape.spins;
    unsigned taken = 0;
    for (int i = 0; i < c->shape.count; i++) {
        const stored_field *f = &c->columns[i];
        const int spin = c->shape.spins == 1 ? 0 : f->spin;
        const bool labelled = complete && spin >= 0 && f->colour >= 0;
        places[i] = labelled ? 3 * spin + f->colour : i;
        if ((labelled && f->colour > 2) || places[i] >= c->shape.count || taken >> places[i] & 1)
            return fail(err, QUARKD_BAD_FILE, "its solutions are not labelled with each spin and colour once");
        taken |= 1u << places[i];
    }
    return QUARKD_OK;
}

/* ---- The numbers ---- */

typedef struct {
    contents *contents;
    const stored_field *field;
    size_t column;
    double *to;
    rotated_sums sums;
} reading;

static size_t site_bytes(const stored_field *f)
{
    return (size_t)(f->reals * f->bits / 8);
}

static void read_site(void *context, uint64_t site, const unsigned char *record)
{
    reading *r = context;
    const stored_field *f = r->field;
    const real_format format = {f->bits, true};
    const size_t spins = (size_t)f->spins;
    double *to = r->to + site * 6 * spins;
    scidac_sum_site(&r->sums, site, record, site_bytes(f));
    if (!f->whole)
        decode_reals(to, record, 6 * spins, format);
    for (size_t i = 0; f->whole && i < 3 * spins; i++)
        decode_reals(to + 2 * i,
                     record +
                         (((i / 3 * spins + r->column / 3) * 3 + i % 3) * 3 + r->column % 3) * (size_t)format.bits / 4,
                     2, format);
}

static void weigh_source_site(void *context, uint64_t number, const unsigned char *record)
{
    contents *c = context;
    const stored_field *f = &c->source;
    double reals[24];
    uint64_t site = 0, stride = 1;
    for (int mu = 0; mu < 4; stride *= (uint64_t)c->shape.dims[mu++]) {
        const uint64_t side = (uint64_t)(f->upper[mu] - f->lower[mu]) + 1;
        site += stride * ((uint64_t)f->lower[mu] + number % side);
        number /= side;
    }
    decode_reals(reals, record, (size_t)f->reals, (real_format){f->bits, true});
    profile_add(&c->profile, site, reals, (size_t)f->reals);
}

/* Finds the origin from the first source in the file, unless that source is zero, a dummy, or unlike its record. */
static quarkd_status find_origin(const input *in, contents *c, quarkd_error *err)
{
    const stored_field *f = &c->source;
    uint64_t sites = f->bits && f->reals > 0 && f->reals <= 24;
    for (int mu = 0; mu < 4; mu++)
        sites *= f->lower[mu] < 0 || f->lower[mu] > f->upper[mu] || f->upper[mu] >= c->shape.dims[mu]
                     ? 0
                     : (uint64_t)(f->upper[mu] - f->lower[mu]) + 1;
    if (c->knows_origin || c->has_dummy_source || !sites || f->bytes != sites * site_bytes(f))
        return QUARKD_OK;
    TRY(input_records(in, f->offset, site_bytes(f), sites, weigh_source_site, c, err));
    c->knows_origin = locate_source(&c->profile, c->label.shown.origin);
    return QUARKD_OK;
}

/* Takes a column that has been read to our convention, and hands it over. */
static quarkd_status finish_column(contents *c, double *data, int column, int source_spin, quarkd_error *err)
{
    const size_t reals = 6 * (size_t)c->shape.spins, sites = count_sites(c->shape.dims);
    for (size_t site = 0; site < sites; site++, data += reals) {
        for (size_t i = 0; c->of_milc && i < reals; i++)
            data[i] *= milc_sign(c->shape.spins, i, source_spin);
        if (!c->knows_origin)
            profile_add(&c->profile, site, data, reals);
    }
    return c->sink->take(c->sink->context, column, err);
}

static quarkd_status start(contents *c, quarkd_error *err)
{
    memcpy(c->profile.dims, c->shape.dims, sizeof c->shape.dims);
    return c->sink->start(c->sink->context, &c->shape, err);
}

static quarkd_status read_scidac(const input *in, contents *c, quarkd_error *err)
{
    int places[MAX_COLUMNS];
    TRY(scan(in, c, err));
    TRY(place_columns(c, places, err));
    TRY(start(c, err));
    if (!c->sink->room)
        return QUARKD_OK;
    TRY(find_origin(in, c, err));
    for (int i = 0; i < c->shape.count; i++) {
        const stored_field *f = &c->columns[i];
        reading r = {c, f, (size_t)i, c->sink->room(c->sink->context, places[i])};
        TRY(input_records(in, f->offset, site_bytes(f), count_sites(c->shape.dims), read_site, &r, err));
        TRY(compare_sums(f->sums, r.sums, err));
        TRY(finish_column(c, r.to, places[i], f->spin, err));
    }
    return QUARKD_OK;
}

/* In MILC's text files each solution follows its source's spin, if it has any, and colour. */
static quarkd_status read_text(const input *in, contents *c, int spins, quarkd_error *err)
{
    uint64_t offset;
    quarkd_error cause;
    c->shape = (propagator_shape){.spins = spins, 3 * spins};
    c->of_milc = true;
    TRY(milc_text_header(in, c->shape.dims, &offset, err));
    if (check_dims(c->shape.dims, &cause))
        return fail(err, QUARKD_BAD_FILE, "%s", cause.message);
    const size_t reals = count_sites(c->shape.dims) * 6 * (size_t)spins;
    TRY(input_require(in, offset, (size_t)c->shape.count * reals * SHORTEST_NUMBER, err));
    TRY(start(c, err));
    for (int i = 0; i < c->shape.count && c->sink->room; i++) {
        const int spin = i % spins, colour = i / spins;
        double said[2] = {0};
        TRY(milc_text_numbers(in, &offset, said + (spins == 1), spins == 1 ? 1 : 2, err));
        if (said[0] != spin || said[1] != colour)
            return fail(err, QUARKD_BAD_FILE, "solution %d is not of spin %d and colour %d, as in MILC's order", i,
                        spin, colour);
        double *to = c->sink->room(c->sink->context, 3 * spin + colour);
        TRY(milc_text_numbers(in, &offset, to, reals, err));
        TRY(finish_column(c, to, 3 * spin + colour, spin, err));
    }
    return QUARKD_OK;
}

static quarkd_status read_any(const input *in, quarkd_error *err)
{
    const int magic = milc_text_magic(in);
    return magic == WILSON_TEXT_MAGIC || magic == STAGGERED_TEXT_MAGIC
               ? read_text(in, in->context, magic == WILSON_TEXT_MAGIC ? 4 : 1, err)
               : read_scidac(in, in->context, err);
}

quarkd_status propagator_file_read(const char *path, const column_sink *sink, spinor_label *label, quarkd_error *err)
{
    contents *c = calloc(1, sizeof *c);
    if (!c)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    c->sink = sink;
    c->label = BLANK_LABEL;
    c->label.shown.boundary[3] = 0; /* unknown, until the file gives it */
    const quarkd_status status = input_with(path, read_any, c, err);
    if (!status && !c->knows_origin && peaks_off_origin(&c->profile))
        c->label.shown.origin[3] = -1;
    if (label)
        *label = c->label;
    free(c);
    return status;
}
