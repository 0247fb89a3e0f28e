#include "formats/checksums.h"

typedef struct {
    double *links;
    bool big_endian;
    rotated_sums sums;
} reading;

static bool recognise(const input *in)
{
    return word_at(in->head, false) == MILC_MAGIC || word_at(in->head, true) == MILC_MAGIC;
}

static void read_site(void *context, uint64_t site, const unsigned char *record)
{
    reading *r = context;
    decode_reals(r->links + site * SITE_REALS, record, SITE_REALS, (real_format){32, r->big_endian});
    milc_sum_site(&r->sums, site, record, r->big_endian);
}

static quarkd_status read_milc(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    const bool big_endian = word_at(in->head, true) == MILC_MAGIC;
    TRY(input_require(in, 0, MILC_HEADER_BYTES, err));
    *file = (quarkd_gauge_file){.format = "milc", .bits = 32, .has_checksum = true};
    for (size_t mu = 0; mu < 4; mu++)
        file->dims[mu] = (int)word_at(in->head + 4 + 4 * mu, big_endian);
    if (word_at(in->head + 84, big_endian) != 0)
        return fail(err, QUARKD_BAD_FILE, "this MILC file has a site list; save it again in serial order");
    TRY(gauge_file_allocate(in, file, MILC_HEADER_BYTES, SITE_REALS * sizeof(float), err));

    reading r = {.links = file->links, .big_endian = big_endian};
    TRY(input_records(in, MILC_HEADER_BYTES, SITE_REALS * sizeof(float), count_sites(file->dims), read_site, &r, err));
    const uint32_t sum29 = word_at(in->head + 88, big_endian), sum31 = word_at(in->head + 92, big_endian);
    if (r.sums.mod29 != sum29 || r.sums.mod31 != sum31)
        return fail(err, QUARKD_BAD_FILE, "checksum mismatch: the header has %08x %08x, but the links give %08x %08x",
                    sum29, sum31, r.sums.mod29, r.sums.mod31);
    return QUARKD_OK;
}

const gauge_format milc_format = {recognise, read_milc};
