/* Writes gauge files, a site at a time. They hold no date, so the same links give the same bytes. */
#include "formats/lime_records.h"

#include <float.h>

typedef struct {
    const int *dims;
    const double *links;
    int bits;
} field_to_write;

typedef struct {
    rotated_sums milc, scidac;
    uint32_t nersc;
} all_sums;

static size_t site_bytes(const field_to_write *f)
{
    return (size_t)(SITE_REALS * f->bits / 8);
}

/* The stream or the checksum may be NULL. A header's checksum comes from a pass of its own, so that the file can be a
 * pipe. */
static bool pass_over_sites(const field_to_write *f, FILE *out, all_sums *sums)
{
    unsigned char record[GAUGE_SITE_BYTES];
    for (size_t site = 0, sites = count_sites(f->dims); site < sites; site++) {
        encode_reals(record, f->links + site * SITE_REALS, SITE_REALS, (real_format){f->bits, true});
        if (out && fwrite(record, site_bytes(f), 1, out) != 1)
            return false;
        if (sums && out) {
            scidac_sum_site(&sums->scidac, site, record, site_bytes(f));
        } else if (sums) {
            milc_sum_site(&sums->milc, site, record, true);
            sums->nersc += nersc_sum(record, site_bytes(f), true);
        }
    }
    return true;
}

static bool write_milc(FILE *out, const void *context)
{
    const field_to_write *f = context;
    unsigned char header[MILC_HEADER_BYTES] = {0};
    all_sums sums = {0};
    pass_over_sites(f, NULL, &sums);
    encode_integer(header, MILC_MAGIC, 4, true);
    for (size_t mu = 0; mu < 4; mu++)
        encode_integer(header + 4 + 4 * mu, (uint64_t)f->dims[mu], 4, true);
    snprintf((char *)header + 20, 64, "written by quarkd");
    encode_integer(header + 88, sums.milc.mod29, 4, true);
    encode_integer(header + 92, sums.milc.mod31, 4, true);
    return fwrite(header, sizeof header, 1, out) == 1 && pass_over_sites(f, out, NULL);
}

static bool write_nersc(FILE *out, const void *context)
{
    const field_to_write *f = context;
    all_sums sums = {0};
    double plaquette, link_trace;
    pass_over_sites(f, NULL, &sums);
    quarkd_links_observe(f->dims, f->links, &plaquette, &link_trace);
    fputs("BEGIN_HEADER\nHDR_VERSION = 1.0\nDATATYPE = 4D_SU3_GAUGE_3x3\nSTORAGE_FORMAT = 1.0\n", out);
    for (int mu = 0; mu < 4; mu++)
        fprintf(out, "DIMENSION_%d = %d\n", mu + 1, f->dims[mu]);
    for (int mu = 0; mu < 4; mu++)
        fprintf(out, "BOUNDARY_%d = PERIODIC\n", mu + 1);
    fprintf(out,
            "LINK_TRACE = %.15f\nPLAQUETTE = %.15f\nCHECKSUM = %08x\nENSEMBLE_ID = 0\nSEQUENCE_NUMBER = 0\nCREATOR = "
            "quarkd\n"
            "FLOATING_POINT = IEEE%dBIG\nEND_HEADER\n",
            link_trace, plaquette, sums.nersc, f->bits);
    return pass_over_sites(f, out, NULL);
}

/* Writes an ILDG file. It includes SciDAC's records, which carry the checksum. */
static bool write_ildg(FILE *out, const void *context)
{
    const field_to_write *f = context;
    const int *n = f->dims;
    const char letter = f->bits == 32 ? 'F' : 'D';
    all_sums sums = {0};
    scidac_write_dims(out, n);
    lime_write_xml(out, "scidac-file-xml", ENDS_MESSAGE, "<title>a gauge field written by quarkd</title>");
    lime_write_xml(
        out, "scidac-private-record-xml", BEGINS_MESSAGE,
        "<scidacRecord><version>1.0</version><date>unknown</date><globaldata>0</"
        "globaldata><datatype>QDP_%c3_ColorMatrix"
        "</datatype><precision>%c</precision><colors>3</colors><typesize>%d</typesize><datacount>4</datacount></"
        "scidacRecord>",
        letter, letter, LINK_REALS * f->bits / 8);
    lime_write_xml(out, "scidac-record-xml", 0, "<info></info>");
    lime_write_xml(
        out, "ildg-format", 0,
        "<ildgFormat xmlns=\"http://www.lqcd.org/ildg\"><version>1.0</version><field>su3gauge</field><precision>%d"
        "</precision><lx>%d</lx><ly>%d</ly><lz>%d</lz><lt>%d</lt></ildgFormat>",
        f->bits, n[0], n[1], n[2], n[3]);
    /* Grid insists on a logical file name. This one is the same for every file, so that it gives no path away. */
    static const char name[16] = "lfn://quarkd";
    lime_begin(out, "ildg-data-lfn", 0, strlen(name) + 1);
    fwrite(name, sizeof name, 1, out);
    lime_begin(out, "ildg-binary-data", 0, count_sites(n) * site_bytes(f));
    if (!pass_over_sites(f, out, &sums))
        return false;
    scidac_write_sums(out, sums.scidac);
    return true;
}

static bool write_openqcd(FILE *out, const void *context)
{
    const field_to_write *f = context;
    return openqcd_write(out, f->dims, f->links);
}

static const struct {
    const char *name;
    int fewest_bits, most_bits;
    bool (*write)(FILE *, const void *);
} writers[] = {{"milc", 32, 32, write_milc},
               {"ildg", 32, 64, write_ildg},
               {"nersc", 32, 64, write_nersc},
               {"openqcd", 64, 64, write_openqcd},
               {"npy", 64, 64, NULL}};

quarkd_status quarkd_gauge_file_write(const char *path, const char *format, int bits, const int dims[4],
                                      const double *links, quarkd_error *err)
{
    if (!path || !format || !dims || !links)
        return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__);
    int row = 0;
    while (row < COUNT(writers) && strcmp(writers[row].name, format) != 0)
        row++;
    if (row == COUNT(writers))
        return fail(err, QUARKD_INVALID,
                    "gauge files are written as milc, ildg, nersc, openqcd or npy, not as \"%.100s\"", format);
    const field_to_write f = {dims, links, bits ? bits : writers[row].most_bits};
    if (f.bits != writers[row].fewest_bits && f.bits != writers[row].most_bits)
        return fail(err, QUARKD_INVALID, "%s files are not written with %d bits", format, bits);
    TRY(check_dims(dims, err));
    for (size_t i = 0, count = count_sites(dims) * SITE_REALS; i < count; i++)
        if (!(fabs(links[i]) <= (f.bits == 32 ? FLT_MAX : DBL_MAX)))
            return fail(err, QUARKD_NOT_FINITE, "the links hold a NaN, an infinity, or a number too large for %d bits",
                        f.bits);
    if (writers[row].write)
        return output_with(path, true, writers[row].write, &f, err);
    return npy_write(path, 7, (int[]){dims[3], dims[2], dims[1], dims[0], 4, 3, 3}, links, err);
}
