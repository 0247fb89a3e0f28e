/* The file readers and writers. */
#include "support/harness.h"
#include "support/sample_files.h"

#include "base/files.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static quarkd_status read_back(size_t size, quarkd_gauge_file **read)
{
    write_file("lattice é.dat", sample.bytes, size);
    return quarkd_gauge_file_read("lattice é.dat", read, &err);
}

static void for_each_file(void (*test)(quarkd_gauge_file *))
{
    sample_prepare();
    for (int i = 0; i < SAMPLE_WRITERS; i++) {
        for (int variant = 0; variant < sample_writers[i].variants; variant++) {
            quarkd_gauge_file *read;
            sample.size = 0;
            sample_writers[i].write(variant);
            REQUIRE(read_back(sample.size, &read) == QUARKD_OK, "writer %d, variant %d: %s", i, variant, err.message);
            test(read);
            quarkd_gauge_file_free(read);
        }
    }
    lattice_free(&sample.field);
}

static void check_links(quarkd_gauge_file *read)
{
    assert_memory_equal(read->dims, sample.field.dims, sizeof read->dims);
    for (size_t i = 0; i < 72 * sample.field.sites; i++)
        AT_MOST(fabs(read->links[i] - ((double *)sample.field.links)[i]), read->bits == 64 ? 2e-15 : 1e-7);
}

static void every_format_is_read(void **state)
{
    for_each_file(check_links);
}

static void check_truncation(quarkd_gauge_file *whole)
{
    const size_t sizes[] = {0, 13, 60, 700, sample.size / 2, sample.size - 5};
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
        sample.bytes[sample.size / 2 + i] ^= 1;
    if (whole->has_checksum || strcmp(whole->format, "openqcd") == 0)
        FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "checksum");
    else
        assert_true(strcmp(whole->format, "npy") == 0 || (strcmp(whole->format, "nersc") != 0 && whole->bits == 32));
}

static void changed_data_fail_the_checksum(void **state)
{
    for_each_file(check_flip);
}

static void check_damage(quarkd_gauge_file *whole)
{
    uint64_t seed = sample.size;
    for (int trial = 0; trial < 60; trial++) {
        unsigned char *byte = &sample.bytes[(size_t)((uniform(&seed) + 0.5) * (trial % 2 ? 100 : 600))], kept = *byte;
        quarkd_gauge_file *read;
        *byte = (unsigned char)((uniform(&seed) + 0.5) * 256);
        const quarkd_status status = read_back(sample.size, &read);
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
    sample_prepare();
    FAILS(quarkd_gauge_file_read("absent", &read, &err), QUARKD_IO, "absent: cannot open it: No such file");
    FAILS(quarkd_gauge_file_read(".", &read, &err), QUARKD_IO, "directory");
    sample.size = (size_t)sprintf((char *)sample.bytes, "This is a letter, and not a lattice.");
    FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "not a MILC");
    sample.size = 0;
    sample_writers[0].write(2);
    sample.bytes[88] = 5;
    FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "site list is damaged");
    sample.bytes[5] = sample.bytes[9] = 1;
    FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "truncated");
    sample.bytes[4] = 3;
    FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "odd");
    sample.size = 0;
    sample.plaquette = 0.123;
    sample_writers[2].write(0);
    FAILS(read_back(sample.size, &read), QUARKD_BAD_FILE, "plaquette is 0.123");
    lattice_free(&sample.field);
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

/* The samples are written by separate code, so their data and sums are a check of more than the round trip. */
static void written_files_match_the_samples(void **state)
{
    static const struct {
        const char *format;
        int bits, writer, variant;
    } cases[] = {{"milc", 32, 0, 1},  {"ildg", 64, 1, 0},  {"ildg", 32, 1, 1},
                 {"nersc", 64, 2, 0}, {"nersc", 32, 2, 6}, {"npy", 64, 4, 0}};
    sample_prepare();
    for (int i = 0; i < COUNT(cases); i++) {
        quarkd_gauge_file *read;
        size_t size;
        OK(quarkd_gauge_file_write("written", cases[i].format, cases[i].bits, sample.field.dims,
                                   (double *)sample.field.links, &err));
        OK(quarkd_gauge_file_read("written", &read, &err));
        assert_string_equal(read->format, cases[i].format);
        assert_true(read->bits == cases[i].bits && read->has_checksum == (cases[i].writer != 4));
        check_links(read);
        sample.size = 0;
        sample_writers[cases[i].writer].write(cases[i].variant);
        char *bytes = read_whole_file("written", &size);
        assert_non_null(memmem(bytes, size, sample.bytes + 1000, sample.size - 2000));
        free(bytes);
        quarkd_gauge_file_free(read);
    }
    lattice_free(&sample.field);
}

static void links_that_cannot_be_written_leave_the_old_file(void **state)
{
    sample_prepare();
    const int *dims = sample.field.dims;
    double *links = (double *)sample.field.links;
    write_file("old", "precious", 8);
    FAILS(quarkd_gauge_file_write("old", "hdf5", 0, dims, links, &err), QUARKD_INVALID, "not as \"hdf5\"");
    FAILS(quarkd_gauge_file_write("old", "milc", 64, dims, links, &err), QUARKD_INVALID, "64 bits");
    FAILS(quarkd_gauge_file_write("/dev/full", "ildg", 0, dims, links, &err), QUARKD_IO, "No space");
    links[77] = 1e60;
    FAILS(quarkd_gauge_file_write("old", "milc", 0, dims, links, &err), QUARKD_NOT_FINITE, "too large for 32 bits");
    assert_int_equal(shell("grep -q precious old && ! ls *.partial"), 0);
    lattice_free(&sample.field);
}

static void convert_goes_through_every_format_and_says_when_it_rounds(void **state)
{
    sample_prepare();
    OK(quarkd_gauge_file_write("first", "npy", 0, sample.field.dims, (double *)sample.field.links, &err));
    assert_int_equal(
        shell("c='quarkctl gauge convert'; $c first --out 'é 1.ILDG' && $c 'é 1.ILDG' --out b --format nersc && "
              "$c b --out c.npy && cmp first c.npy"),
        0);
    assert_null(strstr(shell_output, "rounded"));
    assert_int_equal(
        shell("c='quarkctl gauge convert'; $c first --out a.milc && $c a.milc --out b.ildg && cp a.milc kept && "
              "$c b.ildg --out c.ildg --format milc && cmp kept c.ildg"),
        0);
    assert_string_equal(shell_output,
                        "a.milc: milc, 32-bit, rounded from 64\nb.ildg: ildg, 32-bit\nc.ildg: milc, 32-bit\n");
    assert_int_equal(shell("quarkctl gauge convert first --out a.dat"), 2);
    CONTAINS(shell_errors, "--format");
    lattice_free(&sample.field);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_is_read),
        cmocka_unit_test(short_files_are_called_truncated),
        cmocka_unit_test(changed_data_fail_the_checksum),
        cmocka_unit_test(damaged_headers_are_refused_or_harmless),
        cmocka_unit_test(other_mistakes_are_named),
        cmocka_unit_test(arrays_round_trip_and_keep_their_shape),
        cmocka_unit_test(written_files_match_the_samples),
        cmocka_unit_test(links_that_cannot_be_written_leave_the_old_file),
        cmocka_unit_test(convert_goes_through_every_format_and_says_when_it_rounds),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
