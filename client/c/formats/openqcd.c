#include "formats/gauge_file.h"
#include "formats/output.h"

enum { HEADER_BYTES = 24, LINK_BYTES = LINK_REALS * 8 };
static const real_format stored = {64, false};

/* The file has t first. */
static int direction(size_t place)
{
    return (int)(place + 3) % 4;
}

static double read_header(const input *in, int dims[4])
{
    double plaquette;
    for (size_t place = 0; place < 4; place++)
        dims[direction(place)] = (int)word_at(in->head + 4 * place, false);
    decode_reals(&plaquette, in->head + 16, 1, stored);
    return plaquette / 3;
}

/* A file that is too short is still recognised, so that it can be called truncated. */
static bool recognise(const input *in)
{
    int dims[4];
    const double plaquette = read_header(in, dims);
    return in->size >= HEADER_BYTES && check_dims(dims, NULL) == QUARKD_OK && fabs(plaquette) <= 1.001 &&
           in->size <= HEADER_BYTES + count_sites(dims) * GAUGE_SITE_BYTES;
}

/* The file holds the odd sites only, with z fastest, then y, x and t. Each has the links that leave it and those that
 * arrive. This gives where each of a site's 8 links starts among the field's reals. */
static void find_links(const int dims[4], uint64_t number, size_t starts[8])
{
    int x[4];
    uint64_t rest = 2 * number;
    for (size_t place = 4; place-- > 0;) {
        x[direction(place)] = (int)(rest % (uint64_t)dims[direction(place)]);
        rest /= (uint64_t)dims[direction(place)];
    }
    x[2] += (x[0] + x[1] + x[3] + 1) % 2;
    for (size_t n = 0; n < 8; n++) {
        const int mu = direction(n / 2);
        size_t site = 0;
        for (int nu = 3; nu >= 0; nu--)
            site = site * (size_t)dims[nu] + (size_t)((x[nu] - (nu == mu && n % 2) + dims[nu]) % dims[nu]);
        starts[n] = (4 * site + (size_t)mu) * LINK_REALS;
    }
}

static void read_site(void *context, uint64_t number, const unsigned char *record)
{
    const quarkd_gauge_file *file = context;
    size_t starts[8];
    find_links(file->dims, number, starts);
    for (size_t n = 0; n < 8; n++)
        decode_reals(file->links + starts[n], record + n * LINK_BYTES, LINK_REALS, stored);
}

bool openqcd_write(FILE *out, const int dims[4], const double *links)
{
    unsigned char record[8 * LINK_BYTES];
    double plaquette, link_trace;
    quarkd_links_observe(dims, links, &plaquette, &link_trace);
    for (size_t place = 0; place < 4; place++)
        encode_integer(record + 4 * place, (uint64_t)dims[direction(place)], 4, false);
    encode_reals(record + 16, &(double){3 * plaquette}, 1, stored);
    bool whole = fwrite(record, HEADER_BYTES, 1, out) == 1;
    for (uint64_t number = 0; whole && number < count_sites(dims) / 2; number++) {
        size_t starts[8];
        find_links(dims, number, starts);
        for (size_t n = 0; n < 8; n++)
            encode_reals(record + n * LINK_BYTES, links + starts[n], LINK_REALS, stored);
        whole = fwrite(record, sizeof record, 1, out) == 1;
    }
    return whole;
}

static quarkd_status read_openqcd(const input *in, quarkd_gauge_file *file, quarkd_error *err)
{
    *file = (quarkd_gauge_file){.format = "openqcd", .bits = 64};
    const double plaquette = read_header(in, file->dims);
    TRY(gauge_file_allocate(in, file, HEADER_BYTES, GAUGE_SITE_BYTES, err));
    TRY(input_records(in, HEADER_BYTES, (size_t)8 * LINK_BYTES, count_sites(file->dims) / 2, read_site, file, err));
    return gauge_file_verify(file, plaquette, NAN, 1e-10, err);
}

const gauge_format openqcd_format = {recognise, read_openqcd};
