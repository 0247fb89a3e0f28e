#include "formats/space_file.h"

#include "formats/lime_records.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1 };

static const char header_type[] = "quarkd-space", values_type[] = "quarkd-eigenvalues",
                  vector_type[] = "quarkd-eigenvector";

/* A record of numbers, and the part of an array that it holds. */
typedef struct {
    const char *type;
    uint64_t items;
    size_t reals; /* of an item */
    real_format format;
    const space_header *half_of; /* if the items are the sites of one parity */
} record_shape;

static record_shape values_shape(const space_header *h)
{
    return (record_shape){values_type, 2 * (uint64_t)h->count, 1, {64, true}};
}

static record_shape vector_shape(const space_header *h)
{
    const bool whole = h->sites == QUARKD_ALL_SITES;
    return (record_shape){vector_type,
                          count_sites(h->dims) * (uint64_t)h->shape.slices / (whole ? 1 : 2),
                          6 * (size_t)h->shape.spins,
                          {h->precision == QUARKD_DOUBLE ? 64 : 32, true},
                          whole ? NULL : h};
}

static size_t item_bytes(const record_shape *s)
{
    return s->reals * (size_t)s->format.bits / 8;
}

static size_t place_of(const record_shape *s, uint64_t item)
{
    if (!s->half_of)
        return item * s->reals;
    const int *n = s->half_of->dims;
    const uint64_t y = 2 * item / (uint64_t)n[0], z = y / (uint64_t)n[1], t = z / (uint64_t)n[2];
    return (2 * item + ((y + z + t + (s->half_of->sites == QUARKD_ODD_SITES)) & 1)) * s->reals;
}

/* ---- Writing ---- */

typedef struct {
    const space_header *header;
    vector_giver *give;
    void *context;
    quarkd_error *cause; /* of a failure that is not the stream's */
} writing;

static bool write_numbers(FILE *out, record_shape s, const double *data)
{
    rotated_sums sums = {0};
    unsigned char bytes[4 * SPIN_BYTES];
    lime_begin(out, s.type, BEGINS_MESSAGE, s.items * item_bytes(&s));
    for (uint64_t i = 0; i < s.items; i++) {
        encode_reals(bytes, data + place_of(&s, i), s.reals, s.format);
        scidac_sum_site(&sums, i, bytes, item_bytes(&s));
        if (fwrite(bytes, item_bytes(&s), 1, out) != 1)
            return false;
    }
    scidac_write_sums(out, sums);
    return true;
}

static bool write_space(FILE *out, const void *context)
{
    const writing *w = context;
    const space_header *h = w->header;
    lime_write_xml(out, header_type, BEGINS_MESSAGE | ENDS_MESSAGE,
                   "<quarkdSpace><format>%d</format><dims>%d %d %d %d</dims><spins>%d</spins><slices>%d</slices>"
                   "<sites>%d</sites><precision>%d</precision><count>%d</count><gauge>%016" PRIx64
                   "</gauge></quarkdSpace>",
                   FORMAT_VERSION, h->dims[0], h->dims[1], h->dims[2], h->dims[3], h->shape.spins, h->shape.slices,
                   (int)h->sites, (int)h->precision, h->count, h->gauge_checksum);
    bool good = write_numbers(out, values_shape(h), h->numbers);
    for (int i = 0; good && i < h->count; i++) {
        const double *data;
        good = !w->give(w->context, i, &data, w->cause) && write_numbers(out, vector_shape(h), data);
    }
    return good;
}

quarkd_status space_file_write(const char *path, const space_header *h, vector_giver *give, void *context,
                               quarkd_error *err)
{
    quarkd_error cause = {QUARKD_OK}, of_stream;
    if (output_with(path, false, write_space, &(writing){h, give, context, &cause}, &of_stream) == QUARKD_OK)
        return QUARKD_OK;
    const quarkd_error *e = cause.status ? &cause : &of_stream;
    return fail(err, e->status, "%s", e->message);
}

/* ---- Reading ---- */

static quarkd_status read_header(const input *in, uint64_t *offset, space_header *h, quarkd_error *err)
{
    lime_record r;
    char xml[MAX_XML + 1];
    quarkd_error cause;
    if (lime_next(in, offset, &r, NULL) || strcmp(r.type, header_type) != 0)
        return fail(err, QUARKD_BAD_FILE, "it is not a file of quarkd's eigenvectors, or it is truncated");
    TRY(lime_text(in, &r, xml, err));
    const int version = tag_number(tag_text(xml, "format"), NULL);
    if (version != FORMAT_VERSION)
        return fail(err, QUARKD_BAD_FILE, "its format is number %d, and this release reads number %d", version,
                    FORMAT_VERSION);
    *h = (space_header){.shape = {tag_number(tag_text(xml, "spins"), NULL), tag_number(tag_text(xml, "slices"), NULL)},
                        tag_number(tag_text(xml, "sites"), NULL),
                        tag_number(tag_text(xml, "precision"), NULL),
                        tag_number(tag_text(xml, "count"), NULL),
                        strtoull(tag_text(xml, "gauge"), NULL, 16)};
    const char *rest = tag_text(xml, "dims");
    for (int mu = 0; mu < 4; mu++)
        h->dims[mu] = tag_number(rest, &rest);
    if (check_dims(h->dims, &cause) || check_shape(h->shape, &cause))
        return fail(err, QUARKD_BAD_FILE, "%s", cause.message);
    if ((unsigned)h->sites > QUARKD_ODD_SITES || !h->precision || (unsigned)h->precision > QUARKD_HALF ||
        h->count < 1 || h->count > MAX_EIGENVECTORS)
        return fail(err, QUARKD_BAD_FILE, "its header has bad sites or a bad precision, or not 1 to %d vectors",
                    MAX_EIGENVECTORS);
    return QUARKD_OK;
}

typedef struct {
    record_shape shape;
    double *to;
    rotated_sums sums;
} reading;

static void read_item(void *context, uint64_t item, const unsigned char *bytes)
{
    reading *r = context;
    scidac_sum_site(&r->sums, item, bytes, item_bytes(&r->shape));
    decode_reals(r->to + place_of(&r->shape, item), bytes, r->shape.reals, r->shape.format);
}

/* With a NULL array this only checks that the records are there. */
static quarkd_status read_numbers(const input *in, uint64_t *offset, reading r, quarkd_error *err)
{
    lime_record data, sums;
    char xml[MAX_XML + 1];
    TRY(lime_next(in, offset, &data, err));
    TRY(lime_next(in, offset, &sums, err));
    if (strcmp(data.type, r.shape.type) != 0 || data.bytes != r.shape.items * item_bytes(&r.shape))
        return fail(err, QUARKD_BAD_FILE, "the record at byte %" PRIu64 " is not the %s that its header promises",
                    data.offset, r.shape.type);
    if (!r.to)
        return QUARKD_OK;
    TRY(input_records(in, data.offset, item_bytes(&r.shape), r.shape.items, read_item, &r, err));
    TRY(lime_text(in, &sums, xml, err));
    return compare_sums(stored_sums(xml), r.sums, err);
}

static quarkd_status read_space(const input *in, quarkd_error *err)
{
    const vector_sink *sink = in->context;
    double numbers[2 * MAX_EIGENVECTORS], *room;
    space_header h;
    uint64_t offset = 0;
    TRY(read_header(in, &offset, &h, err));
    TRY(read_numbers(in, &offset, (reading){values_shape(&h), numbers}, err));
    h.numbers = numbers;
    uint64_t ahead = offset;
    for (int i = 0; i < h.count; i++)
        TRY(read_numbers(in, &ahead, (reading){vector_shape(&h)}, err));
    TRY(sink->start(sink->context, &h, &room, err));
    for (int i = 0; i < h.count; i++) {
        TRY(read_numbers(in, &offset, (reading){vector_shape(&h), room}, err));
        TRY(sink->take(sink->context, i, err));
    }
    return sink->end(sink->context, &h, err);
}

quarkd_status space_file_read(const char *path, const vector_sink *sink, quarkd_error *err)
{
    return input_with(path, read_space, (void *)sink, err);
}
