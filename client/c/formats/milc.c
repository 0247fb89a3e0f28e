/* MILC's own gauge files: binary, with today's header or an earlier one, and text. */
#include "formats/checksums.h"
#include "formats/milc_text.h"

#include <stdlib.h>

enum { OLDEST_MAGIC = 59354, MAGIC_OF_1996 = 53546, SITE_BYTES = SITE_REALS * sizeof(float) };

typedef struct {
    double *links;
    bool big_endian;
    uint32_t *places; /* the site of each record, or NULL if they are in order */
    rotated_sums sums;
} reading;

static bool is_magic(uint32_t word)
{
    return word == MILC_MAGIC || word == OLDEST_MAGIC || word == MAGIC_OF_1996;
}

static bool recognise(const input *in)
{
    return is_magic(word_at(in->head, false)) || is_magic(word_at(in->head, true));
}

static void read_site(void *context, uint64_t number, const unsigned char *record)
{
    reading *r = context;
    decode_reals(r->links + (r->places ? r->places[number] : number) * SITE_REALS, record, SITE_REALS,
                 (real_format){32, r->big_endian});
    milc_sum_site(&r->sums, number, record, r->big_endian);
}

/* No checksum covers the list, so each site must be in it once. */
static quarkd_status read_site_list(const input *in, uint64_t offset, size_t sites, reading *r, quarkd_error *err)
{
    bool *seen = calloc(sites, sizeof *seen);
    r->places = malloc(sites * sizeof *r->places);
    quarkd_status status = seen && r->places ? input_read(in, offset, r->places, sites * sizeof *r->places, err)
                                             : fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    for (size_t i = 0; i < sites && !status; i++) {
        const uint32_t place = r->places[i] = word_at((unsigned char *)&r->places[i], r->big_endian);
        if (place >= sites || seen[place])
            status = fail(err, QUARKD_BAD_FILE, "this MILC file's site list is damaged");
        else
            seen[place] = true;
    }
    free(seen);
    return status;
}

/* A header is followed by the site list if there is one, by the checksums in today's files, and then by the links. */
static quarkd_status read_milc(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    const bool big_endian = is_magic(word_at(in->head, true));
    const uint32_t magic = word_at(in->head, big_endian);
    *file = (quarkd_gauge_file){.format = "milc", .bits = 32, .has_checksum = magic == MILC_MAGIC};
    const uint64_t header = file->has_checksum ? 88 : magic == OLDEST_MAGIC ? 28 : word_at(in->head + 20, big_endian);
    TRY(input_require(in, 0, file->has_checksum ? MILC_HEADER_BYTES : 28, err));
    for (size_t mu = 0; mu < 4; mu++)
        file->dims[mu] = (int)word_at(in->head + 4 + 4 * mu, big_endian);
    const bool listed = magic != OLDEST_MAGIC && word_at(in->head + (file->has_checksum ? 84 : 24), big_endian);

    const size_t sites = count_sites(file->dims);
    const uint64_t after_list = header + listed * sites * sizeof(uint32_t),
                   offset = after_list + 8 * file->has_checksum;
    TRY(gauge_file_allocate(in, file, offset, SITE_BYTES, err));
    if (!file->has_checksum && in->size != offset + sites * SITE_BYTES)
        return fail(err, QUARKD_BAD_FILE, "this old MILC file is longer than its header says, and has no checksum");
    reading r = {file->links, big_endian};
    quarkd_status status = listed ? read_site_list(in, header, sites, &r, err) : QUARKD_OK;
    if (!status)
        status = input_records(in, offset, SITE_BYTES, sites, read_site, &r, err);
    free(r.places);
    if (status || !file->has_checksum)
        return status;

    unsigned char stored[8];
    TRY(input_read(in, after_list, stored, sizeof stored, err));
    const uint32_t sum29 = word_at(stored, big_endian), sum31 = word_at(stored + 4, big_endian);
    if (r.sums.mod29 != sum29 || r.sums.mod31 != sum31)
        return fail(err, QUARKD_BAD_FILE, "checksum mismatch: the header has %08x %08x, but the links give %08x %08x",
                    sum29, sum31, r.sums.mod29, r.sums.mod31);
    return QUARKD_OK;
}

const gauge_format milc_format = {recognise, read_milc};

static bool recognise_text(const input *in)
{
    return milc_text_magic(in) == MILC_MAGIC;
}

static quarkd_status read_text(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    uint64_t offset;
    *file = (quarkd_gauge_file){.format = "milc", .bits = 32};
    TRY(milc_text_header(in, file->dims, &offset, err));
    TRY(gauge_file_allocate(in, file, offset, (size_t)SITE_REALS * SHORTEST_NUMBER, err));
    return milc_text_numbers(in, &offset, file->links, count_sites(file->dims) * SITE_REALS, err);
}

const gauge_format milc_text_format = {recognise_text, read_text};
