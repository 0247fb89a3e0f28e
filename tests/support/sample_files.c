#include "support/sample_files.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static const int dims[4] = {4, 2, 6, 2};
enum { SITES = 96, REALS = SITES * 72 };

struct sample sample;

void sample_prepare(void)
{
    sample.field = lattice_random(dims, 1, 1);
    quarkd_links_observe(dims, (double *)sample.field.links, &sample.plaquette, &sample.link_trace);
}

static void put_bytes(const void *data, size_t size)
{
    memcpy(sample.bytes + sample.size, data, size);
    sample.size += size;
}

static void put_integer(uint64_t value, int bytes, bool big)
{
    for (int i = 0; i < bytes; i++)
        sample.bytes[sample.size++] = (unsigned char)(value >> 8 * (big ? bytes - 1 - i : i));
}

static uint64_t bits_of(double value, int bits)
{
    const union {
        float value;
        uint32_t bits;
    } narrow = {(float)value};
    const union {
        double value;
        uint64_t bits;
    } wide = {value};
    return bits == 32 ? narrow.bits : wide.bits;
}

static void put_reals(const void *values, size_t count, int bits, bool big)
{
    for (size_t i = 0; i < count; i++)
        put_integer(bits_of(((const double *)values)[i], bits), bits / 8, big);
}

#define PUT_TEXT(...) (sample.size += (size_t)sprintf((char *)sample.bytes + sample.size, __VA_ARGS__))

static uint32_t rotated(uint32_t word, size_t bits)
{
    return bits ? word << bits | word >> (32 - bits) : word;
}

/* A file with a site list holds these sites in turn. */
static size_t listed_site(size_t n)
{
    return n * 5 % SITES;
}

static void put_dims(bool big)
{
    for (int mu = 0; mu < 4; mu++)
        put_integer((uint64_t)dims[mu], 4, big);
}

/* Variants: today's header in either byte order, the same with a site list, the oldest header, and that of 1996. */
static void write_milc(int variant)
{
    const bool big = variant % 2, listed = variant == 2;
    put_integer(variant < 3 ? 20103 : variant == 3 ? 59354 : 53546, 4, big);
    put_dims(big);
    if (variant < 3) {
        put_bytes((char[64]){"a time stamp"}, 64);
        put_integer(listed, 4, big);
    } else if (variant == 3) {
        put_reals((double[]){5.6, 0.1}, 2, 32, big);
    } else {
        put_integer(40, 4, big);
        put_bytes((char[16]){0}, 16);
    }
    for (size_t n = 0; listed && n < SITES; n++)
        put_integer(listed_site(n), 4, big);

    uint32_t sums[2] = {0};
    for (size_t i = 0; i < REALS; i++) {
        const double *site = (double *)sample.field.links[listed ? listed_site(i / 72) : i / 72];
        sums[0] ^= rotated((uint32_t)bits_of(site[i % 72], 32), i % 29);
        sums[1] ^= rotated((uint32_t)bits_of(site[i % 72], 32), i % 31);
    }
    for (int i = 0; i < 2 && variant < 3; i++)
        put_integer(sums[i], 4, big);
    for (size_t n = 0; n < SITES; n++)
        put_reals(sample.field.links[listed ? listed_site(n) : n], 72, 32, big);
}

static void write_milc_text(int variant)
{
    PUT_TEXT("20103\n\"a time stamp\"\n%d\t%d\t%d\t%d\n", dims[0], dims[1], dims[2], dims[3]);
    for (size_t i = 0; i < REALS; i++)
        PUT_TEXT("%.7e%c", ((double *)sample.field.links)[i], i % 2 ? '\n' : '\t');
}

static void begin_record(const char *type, size_t size)
{
    while (sample.size % 8)
        put_integer(0, 1, true);
    put_integer(0x456789ab00010000, 8, true);
    put_integer(size, 8, true);
    put_bytes(strncpy((char[129]){0}, type, 128), 128);
}

static void put_record(const char *type, const char *text)
{
    begin_record(type, strlen(text) + 1);
    put_bytes(text, strlen(text) + 1);
}

/* Variants: ILDG in 64 bits, SciDAC in 32, and ILDG in 32 with no checksum. */
static void write_lime(int variant)
{
    const int bits = variant ? 32 : 64;
    char text[256];
    put_record("something-else", "<lx>7</lx>");
    if (variant == 1) {
        put_record("scidac-private-file-xml", "<dims>4 2 6 2 </dims>");
        put_record("scidac-private-record-xml", "<precision>F</precision>");
    } else {
        sprintf(text, "<a b=\"open><precision> %d </precision><lx>4</lx><ly>2</ly><lz>6</lz>\r\n<lt>\n2</lt>", bits);
        put_record("ildg-format", text);
    }
    begin_record(variant == 1 ? "scidac-binary-data" : "ildg-binary-data", (size_t)(REALS * bits / 8));
    uint32_t a = 0, b = 0;
    for (size_t site = 0; site < SITES; site++) {
        const unsigned char *start = sample.bytes + sample.size;
        put_reals(sample.field.links[site], 72, bits, true);
        a ^= rotated((uint32_t)crc32(0, start, 9 * (unsigned)bits), site % 29);
        b ^= rotated((uint32_t)crc32(0, start, 9 * (unsigned)bits), site % 31);
    }
    sprintf(text, "<suma>%x</suma><sumb>%x</sumb>", a, b);
    if (variant != 2)
        put_record("scidac-checksum", text);
}

/* Variants: the seven ways to give the floating point, and then the bare names for big-endian numbers. The odd ones
 * have two rows and Windows line ends. */
static void write_nersc(int variant)
{
    static const char *const names[] = {"IEEE64BIG", "IEEE64LITTLE", "IEEE64", "IEEE32BIG", "IEEE32LITTLE", "IEEE32",
                                        "",          "IEEE32",       "IEEE64"};
    const int bits = variant < 3 || variant == 8 ? 64 : 32;
    const size_t stored = variant % 2 ? 12 : 18;
    const char *end = variant % 2 ? "\r\n" : "\n";
    uint32_t sum = 0;
    for (size_t i = 0; i < REALS; i++) {
        const uint64_t word = i % 18 < stored ? bits_of(((double *)sample.field.links)[i], bits) : 0;
        sum += (uint32_t)word + (uint32_t)(word >> 32);
    }
    PUT_TEXT("BEGIN_HEADER%sENSEMBLE_LABEL =%sCHECKSUM=%X %s", end, end, sum, end);
    for (int mu = 3; mu >= 0; mu--)
        PUT_TEXT("  DIMENSION_%d \t= %d%s", mu + 1, dims[mu], end);
    PUT_TEXT("PLAQUETTE = %.10f%sLINK_TRACE = %.10f%s", sample.plaquette, end, sample.link_trace, end);
    PUT_TEXT("DATATYPE = 4D_SU3_GAUGE%s%sFLOATING_POINT = %s%sEND_HEADER%s", stored == 18 ? "_3x3" : "", end,
             names[variant], end, end);
    for (size_t link = 0; link < 4 * (size_t)SITES; link++)
        put_reals(&sample.field.links[link / 4][link % 4], stored, bits, variant % 3 == 0 || variant > 6);
}

static void write_openqcd(int variant)
{
    for (int i = 0; i < 4; i++)
        put_integer((uint64_t)dims[(i + 3) % 4], 4, false);
    put_reals(&(double){3 * sample.plaquette}, 1, 64, false);
    for (size_t n = 0; n < SITES; n++) {
        const size_t z = n % 6, y = n / 6 % 2, x = n / 12 % 4, t = n / 48, site = ((t * 6 + z) * 2 + y) * 4 + x;
        for (int i = 0; i < 8 && (x + y + z + t) % 2; i++) {
            const int mu = (i / 2 + 3) % 4;
            put_reals(&sample.field.links[neighbour(&sample.field, site, mu, -(i % 2))][mu], 18, 64, false);
        }
    }
}

/* Variant bits: complex64, big-endian, Fortran order with a version 2 header. */
static void write_npy(int variant)
{
    static const size_t shape[] = {2, 6, 2, 4, 4, 3, 3};
    const bool big = variant & 2, fortran = variant & 4;
    put_bytes(fortran ? "\x93NUMPY\2" : "\x93NUMPY\1", 8);
    put_integer(100, fortran ? 4 : 2, false);
    PUT_TEXT("{'descr': '%cc%-3s, 'fortran_order': %-5s, 'shape': (2, 6, 2, 4, 4, 3, 3), }%24s\n", big ? '>' : '<',
             variant & 1 ? "8'" : "16'", fortran ? "True" : "False", "");
    sample.size = fortran ? 112 : 110;
    for (size_t n = 0; n < REALS / 2; n++) {
        size_t place = 0;
        for (size_t axis = 0, rest = n; axis < 7; rest /= shape[axis++])
            place = place * shape[axis] + rest % shape[axis];
        put_reals((number *)sample.field.links + (fortran ? place : n), 2, variant & 1 ? 32 : 64, big);
    }
}

const sample_writer sample_writers[SAMPLE_WRITERS] = {{"milc", write_milc, 5},   {"lime", write_lime, 3},
                                                      {"nersc", write_nersc, 9}, {"openqcd", write_openqcd, 1},
                                                      {"npy", write_npy, 8},     {"milc_text", write_milc_text, 1}};
