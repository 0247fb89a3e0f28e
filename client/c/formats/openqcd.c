#include "formats/gauge_file.h"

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

static double *link_at(const quarkd_gauge_file *file, const int x[4], int mu)
{
    size_t site = 0;
    for (int nu = 3; nu >= 0; nu--)
        site = site * (size_t)file->dims[nu] + (size_t)((x[nu] + file->dims[nu]) % file->dims[nu]);
    return file->links + (4 * site + (size_t)mu) * LINK_REALS;
}

/* The file holds the odd sites only, with z fastest, then y, x and t. Each has the links that leave it and those that
 * arrive. */
static void read_site(void *context, uint64_t number, const unsigned char *record)
{
    const quarkd_gauge_file *file = context;
    int x[4];
    uint64_t rest = 2 * number;
    for (size_t place = 4; place-- > 0;) {
        x[direction(place)] = (int)(rest % (uint64_t)file->dims[direction(place)]);
        rest /= (uint64_t)file->dims[direction(place)];
    }
    x[2] += (x[0] + x[1] + x[3] + 1) % 2;
    for (size_t place = 0; place < 4; place++) {
        const int mu = direction(place);
        decode_reals(link_at(file, x, mu), record + 2 * place * LINK_BYTES, LINK_REALS, stored);
        x[mu]--;
        decode_reals(link_at(file, x, mu), record + (2 * place + 1) * LINK_BYTES, LINK_REALS, stored);
        x[mu]++;
    }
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
