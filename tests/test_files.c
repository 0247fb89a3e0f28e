/* The file readers, on files that are written here from docs/formats.md. */
#include "support/harness.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static const int dims[4] = {4, 2, 6, 2};
enum { SITES = 96, REALS = SITES * 72 };

static lattice field;
static double plaquette, link_trace;
static struct {
    unsigned char bytes[1 << 17];
    size_t size;
} file;

static void put_bytes(const void *data, size_t size)
{
    memcpy(file.bytes + file.size, data, size);
    file.size += size;
}

static void put_integer(uint64_t value, int bytes, bool big)
{
    for (int i = 0; i < bytes; i++)
        file.bytes[file.size++] = (unsigned char)(value >> 8 * (big ? bytes - 1 - i : i));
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

#define PUT_TEXT(...) (file.size += (size_t)sprintf((char *)file.bytes + file.size, __VA_ARGS__))

static uint32_t rotated(uint32_t word, size_t bits)
{
    return bits ? word << bits | word >> (32 - bits) : word;
}

static void write_milc(int variant)
{
    const bool big = variant;
    uint32_t sums[2] = {0};
    for (size_t i = 0; i < 2 * (size_t)REALS; i++)
        sums[i % 2] ^= rotated((uint32_t)bits_of(((double *)field.links)[i / 2], 32), i / 2 % (i % 2 ? 31 : 29));
    put_integer(20103, 4, big);
    for (int mu = 0; mu < 4; mu++)
        put_integer((uint64_t)dims[mu], 4, big);
    put_bytes((char[68]){"a time stamp"}, 68);
    put_integer(sums[0], 4, big);
    put_integer(sums[1], 4, big);
    put_reals(field.links, REALS, 32, big);
}

static void begin_record(const char *type, size_t size)
{
    while (file.size % 8)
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
        const unsigned char *start = file.bytes + file.size;
        put_reals(field.links[site], 72, bits, true);
        a ^= rotated((uint32_t)crc32(0, start, 9 * (unsigned)bits), site % 29);
        b ^= rotated((uint32_t)crc32(0, start, 9 * (unsigned)bits), site % 31);
    }
    sprintf(text, "<suma>%x</suma><sumb>%x</sumb>", a, b);
    if (variant != 2)
        put_record("scidac-checksum", text);
}

/* Variants: the seven ways to give the floating point. The odd ones have two rows and Windows line ends. */
static void write_nersc(int variant)
{
    static const char *const names[] = {"IEEE64BIG",    "IEEE64LITTLE", "IEEE64", "IEEE32BIG",
                                        "IEEE32LITTLE", "IEEE32",       ""};
    const int bits = variant < 3 ? 64 : 32;
    const size_t stored = variant % 2 ? 12 : 18;
    const char *end = variant % 2 ? "\r\n" : "\n";
    uint32_t sum = 0;
    for (size_t i = 0; i < REALS; i++) {
        const uint64_t word = i % 18 < stored ? bits_of(((double *)field.links)[i], bits) : 0;
        sum += (uint32_t)word + (uint32_t)(word >> 32);
    }
    PUT_TEXT("BEGIN_HEADER%sENSEMBLE_LABEL =%sCHECKSUM=%X %s", end, end, sum, end);
    for (int mu = 3; mu >= 0; mu--)
        PUT_TEXT("  DIMENSION_%d \t= %d%s", mu + 1, dims[mu], end);
    PUT_TEXT("PLAQUETTE = %.10f%sLINK_TRACE = %.10f%s", plaquette, end, link_trace, end);
    PUT_TEXT("DATATYPE = 4D_SU3_GAUGE%s%sFLOATING_POINT = %s%sEND_HEADER%s", stored == 18 ? "_3x3" : "", end,
             names[variant], end, end);
    for (size_t link = 0; link < 4 * (size_t)SITES; link++)
        put_reals(&field.links[link / 4][link % 4], stored, bits, variant % 3 == 0);
}

static void write_openqcd(int variant)
{
    for (int i = 0; i < 4; i++)
        put_integer((uint64_t)dims[(i + 3) % 4], 4, false);
    put_reals(&(double){3 * plaquette}, 1, 64, false);
    for (size_t n = 0; n < SITES; n++) {
        const size_t z = n % 6, y = n / 6 % 2, x = n / 12 % 4, t = n / 48, site = ((t * 6 + z) * 2 + y) * 4 + x;
        for (int i = 0; i < 8 && (x + y + z + t) % 2; i++) {
            const int mu = (i / 2 + 3) % 4;
            put_reals(&field.links[neighbour(&field, site, mu, -(i % 2))][mu], 18, 64, false);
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
    file.size = fortran ? 112 : 110;
    for (size_t n = 0; n < REALS / 2; n++) {
        size_t place = 0;
        for (size_t axis = 0, rest = n; axis < 7; rest /= shape[axis++])
            place = place * shape[axis] + rest % shape[axis];
        put_reals((number *)field.links + (fortran ? place : n), 2, variant & 1 ? 32 : 64, big);
    }
}

static const struct {
    void (*write)(int variant);
    int variants;
} writers[] = {{write_milc, 2}, {write_lime, 3}, {write_nersc, 7}, {write_openqcd, 1}, {write_npy, 8}};

static quarkd_status read_back(size_t size, quarkd_gauge_file **read)
{
    write_file("lattice é.dat", file.bytes, size);
    return quarkd_gauge_file_read("lattice é.dat", read, &err);
}

static void for_each_file(void (*test)(quarkd_gauge_file *))
{
    field = lattice_random(dims, 1, 1);
    quarkd_links_observe(dims, (double *)field.links, &plaquette, &link_trace);
    for (int i = 0; i < COUNT(writers); i++) {
        for (int variant = 0; variant < writers[i].variants; variant++) {
            quarkd_gauge_file *read;
            file.size = 0;
            writers[i].write(variant);
            REQUIRE(read_back(file.size, &read) == QUARKD_OK, "writer %d, variant %d: %s", i, variant, err.message);
            test(read);
            quarkd_gauge_file_free(read);
        }
    }
    lattice_free(&field);
}

static void check_links(quarkd_gauge_file *read)
{
    assert_memory_equal(read->dims, dims, sizeof dims);
    for (size_t i = 0; i < REALS; i++)
        AT_MOST(fabs(read->links[i] - ((double *)field.links)[i]), read->bits == 64 ? 2e-15 : 1e-7);
}

static void every_format_is_read(void **state)
{
    for_each_file(check_links);
}

static void check_truncation(quarkd_gauge_file *whole)
{
    const size_t sizes[] = {0, 13, 60, 700, file.size / 2, file.size - 5};
    quarkd_gauge_file *read;
    for (int i = 0; i < COUNT(sizes); i++)
        FAILS(read_back(sizes[i], &read), QUARKD_BAD_FILE, "truncated");
}

static void short_files_are_called_truncated(void **state)
{
    for_each_file(check_truncation);
}

static void check_flip(quarkd_gauge_file *whole)
{
    quarkd_gauge_file *read;
    for (size_t i = 0; i < 7; i++)
        file.bytes[file.size / 2 + i] ^= 1;
    if (whole->has_checksum || strcmp(whole->format, "openqcd") == 0)
        FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "checksum");
    else
        assert_true(strcmp(whole->format, "npy") == 0 || (strcmp(whole->format, "ildg") == 0 && whole->bits == 32));
}

static void changed_data_fail_the_checksum(void **state)
{
    for_each_file(check_flip);
}

static void check_damage(quarkd_gauge_file *whole)
{
    uint64_t seed = file.size;
    for (int trial = 0; trial < 60; trial++) {
        unsigned char *byte = &file.bytes[(size_t)((uniform(&seed) + 0.5) * (trial % 2 ? 100 : 600))], kept = *byte;
        quarkd_gauge_file *read;
        *byte = (unsigned char)((uniform(&seed) + 0.5) * 256);
        const quarkd_status status = read_back(file.size, &read);
        assert_true(status == QUARKD_OK || status == QUARKD_BAD_FILE || status == QUARKD_NOT_FINITE);
        if (!status && whole->has_checksum)
            check_links(read);
        quarkd_gauge_file_free(read);
        *byte = kept;
    }
}

static void damaged_headers_are_refused_or_harmless(void **state)
{
    for_each_file(check_damage);
}

static void other_mistakes_are_named(void **state)
{
    quarkd_gauge_file *read;
    field = lattice_random(dims, 1, 1);
    FAILS(quarkd_gauge_file_read("absent", &read, &err), QUARKD_IO, "absent: cannot open it: No such file");
    FAILS(quarkd_gauge_file_read(".", &read, &err), QUARKD_IO, "directory");
    file.size = 0;
    PUT_TEXT("This is a letter, and not a lattice.");
    FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "not a MILC");
    file.size = 0;
    write_milc(0);
    file.bytes[84] = 1;
    FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "site list");
    file.bytes[84] = 0;
    file.bytes[5] = file.bytes[9] = 1;
    FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "truncated");
    file.bytes[4] = 3;
    FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "odd");
    file.size = 0;
    plaquette = 0.123;
    write_nersc(0);
    FAILS(read_back(file.size, &read), QUARKD_BAD_FILE, "plaquette is 0.123");
    lattice_free(&field);
}

static void arrays_round_trip_and_keep_their_shape(void **state)
{
    double out[12] = {1, -2, 1e-300, 4, 5, 6, 7, 8, 9, 10, 11, 12}, in[12];
    OK(quarkd_array_write("a.npy", 2, (int[]){2, 3}, out, &err));
    OK(quarkd_array_read("a.npy", 2, (int[]){2, 3}, in, &err));
    assert_memory_equal(in, out, sizeof in);
    FAILS(quarkd_array_read("a.npy", 2, (int[]){3, 2}, in, &err), QUARKD_BAD_FILE,
          "shape is (2, 3), but it must be (3, 2)");
    shell("LC_ALL=C sed -i 's/<c16/<f16/' a.npy");
    FAILS(quarkd_array_read("a.npy", 2, (int[]){2, 3}, in, &err), QUARKD_BAD_FILE, "type is <f16");
    FAILS(quarkd_array_write("absent/a.npy", 1, (int[]){6}, out, &err), QUARKD_IO, "absent/a.npy");
    FAILS(quarkd_array_write("/dev/full", 1, (int[]){6}, out, &err), QUARKD_IO, "No space");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_is_read),           cmocka_unit_test(short_files_are_called_truncated),
        cmocka_unit_test(changed_data_fail_the_checksum), cmocka_unit_test(damaged_headers_are_refused_or_harmless),
        cmocka_unit_test(other_mistakes_are_named),       cmocka_unit_test(arrays_round_trip_and_keep_their_shape),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
