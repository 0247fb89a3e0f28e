#include "formats/lime_records.h"
#include "formats/propagator_file.h"

#include <float.h>
#include <inttypes.h>

enum { MAX_INFO = 800 }; /* bytes once it is escaped; SciDAC's reader has room for 1024 */

typedef struct {
    const propagator_shape *shape;
    const spinor_label *label;
    int bits;
    char info[MAX_INFO + 8];
    column_giver *give;
    void *context;
    quarkd_error *cause; /* of a failure that is not the stream's */
} writing;

/* Finds the range of time slices that are not zero, so that a source takes little room in the file. */
static void find_support(const double *data, size_t slice_reals, int times[2])
{
    const int length = times[1] + 1;
    times[0] = length;
    times[1] = 0;
    for (int t = 0; t < length; t++) {
        size_t i = 0;
        while (i < slice_reals && data[(size_t)t * slice_reals + i] == 0)
            i++;
        times[0] = i < slice_reals && t < times[0] ? t : times[0];
        times[1] = i < slice_reals ? t : times[1];
    }
    times[0] = times[0] == length ? 0 : times[0];
}

/* A whole propagator has three columns for each spin of the source, and noise with all colours together has one. */
static int count_colours(const propagator_shape *s)
{
    return s->count == s->spins ? 1 : 3;
}

static void describe_field(FILE *out, const writing *w, int column, bool source, const int times[2])
{
    const int *n = w->shape->dims, spins = w->shape->spins;
    const char letter = w->bits == 32 ? 'F' : 'D';
    const bool partial = times[0] || times[1] < n[3] - 1;
    char part[256] = "", spin[32] = "";
    if (partial)
        snprintf(part, sizeof part,
                 "<spacetime>4</spacetime><hyperlower>0 0 0 %d </hyperlower><hyperupper>%d %d %d %d </hyperupper>",
                 times[0], n[0] - 1, n[1] - 1, n[2] - 1, times[1]);
    lime_write_xml(out, "scidac-private-record-xml", BEGINS_MESSAGE,
                   "<scidacRecord><version>1.1</version><date>unknown</date><recordtype>%d</"
                   "recordtype>%s<datatype>USQCD_%c3_%s</datatype>"
                   "<precision>%c</precision><colors>3</colors><spins>%d</spins><typesize>%d</typesize><datacount>1</"
                   "datacount></scidacRecord>",
                   partial ? 2 : 0, part, letter, spins == 1 ? "ColorVector" : "DiracFermion", letter,
                   spins == 1 ? 0 : 4, 6 * spins * w->bits / 8);
    const int colours = count_colours(w->shape);
    if (spins > 1)
        snprintf(spin, sizeof spin, "<spin>%d</spin>", column / colours);
    const char *tag = source ? "usqcdSourceInfo" : spins == 1 ? "usqcdKSPropInfo" : "usqcdPropInfo";
    lime_write_xml(out, "scidac-record-xml", 0, "<%s><version>1.0</version>%s<color>%d</color><info></info></%s>", tag,
                   spin, spins == 1 ? column : column % colours, tag);
}

/* A heavy quark's far time slices can be too small for 32 bits, in which they would lose their digits. */
static bool fits_bits(const writing *w, const double *slice, size_t reals)
{
    double largest = 0;
    for (size_t i = 0; i < reals; i++) {
        if (!(fabs(slice[i]) <= (w->bits == 32 ? FLT_MAX : DBL_MAX)))
            return !fail(w->cause, QUARKD_NOT_FINITE,
                         "a spinor holds a NaN, an infinity, or a number too large for %d bits", w->bits);
        largest = fmax(largest, fabs(slice[i]));
    }
    if (w->bits == 32 && largest > 0 && largest < 10 * FLT_MIN)
        return !fail(w->cause, QUARKD_INVALID,
                     "a time slice has fallen to %.1e, which is too small for 32 bits; write 64", largest);
    return true;
}

static bool write_field(FILE *out, const writing *w, int column, bool source)
{
    const double *data;
    if (w->give(w->context, column, source, &data, w->cause))
        return false;
    const size_t reals = 6 * (size_t)w->shape->spins, bytes = reals * (size_t)w->bits / 8;
    const size_t volume = count_sites(w->shape->dims) / (size_t)w->shape->dims[3];
    int times[2] = {0, w->shape->dims[3] - 1};
    if (source)
        find_support(data, volume * reals, times);
    describe_field(out, w, column, source, times);
    const size_t first = volume * (size_t)times[0], end = volume * (size_t)(times[1] + 1);
    rotated_sums sums = {0};
    unsigned char record[4 * SPIN_BYTES];
    lime_begin(out, "scidac-binary-data", 0, (end - first) * bytes);
    data += first * reals;
    for (size_t site = first; site < end; site++, data += reals) {
        if (site % volume == 0 && !fits_bits(w, data, volume * reals))
            return false;
        double turned[4 * SPIN_BYTES / sizeof(double)];
        for (size_t i = 0; i < reals; i++)
            turned[i] = milc_sign(w->shape->spins, i, column / count_colours(w->shape)) * data[i];
        encode_reals(record, turned, reals, (real_format){w->bits, true});
        scidac_sum_site(&sums, site, record, bytes);
        if (fwrite(record, bytes, 1, out) != 1)
            return false;
    }
    scidac_write_sums(out, sums);
    return true;
}

static bool write_pairs(FILE *out, const void *context)
{
    const writing *w = context;
    const char *tag = w->shape->spins == 1 ? "usqcdKSPropFile" : "usqcdPropFile";
    scidac_write_dims(out, w->shape->dims);
    const spinor_label *l = w->label;
    const int *x = l->shown.origin, *signs = l->shown.boundary, *p = l->momentum;
    lime_write_xml(
        out, "scidac-file-xml", ENDS_MESSAGE,
        "<%s><version>1.0</version><type>USQCD_%s_Source_Sink_Pairs</type><info>%s</info><columns>%d</columns>"
        "<convention>milc</convention><origin>%d %d %d %d</origin><boundary>%d %d %d %d</boundary><twist>%.17g</twist>"
        "<spread>%d %d %d</spread><momentum>%d %d %d</momentum><noise>%" PRIx64 "</noise>%s</%s>",
        tag, w->shape->spins == 1 ? "ColorVector" : "DiracFermion", w->info, w->shape->count, x[0], x[1], x[2], x[3],
        signs[0], signs[1], signs[2], signs[3], l->shown.twist_angle, (int)l->spread, l->linked_spins, l->one_parity,
        p[0], p[1], p[2], l->noise, l->open ? "<open/>" : "", tag);
    /* MILC reads a whole propagator with the spin running fastest. */
    for (int n = 0; n < w->shape->count; n++) {
        const int column = w->shape->spins == 4 && w->shape->count == MAX_COLUMNS ? n % 4 * 3 + n / 4 : n;
        if (!write_field(out, w, column, true) || !write_field(out, w, column, false))
            return false;
    }
    return true;
}

quarkd_status propagator_file_write(const char *path, const propagator_shape *shape, const spinor_label *label,
                                    int bits, const char *info, column_giver *give, void *context, quarkd_error *err)
{
    quarkd_error cause = {QUARKD_OK}, of_stream;
    writing w = {shape, label, bits ? bits : 64, .give = give, context, &cause};
    if (w.bits != 32 && w.bits != 64)
        return fail(err, QUARKD_INVALID, "propagators are written with 32 or 64 bits, not %d", bits);
    char *end = w.info;
    for (; info && *info && end <= w.info + MAX_INFO; info++)
        end = stpcpy(end, *info == '<' ? "&lt;" : *info == '>' ? "&gt;" : *info == '&' ? "&amp;" : (char[]){*info, 0});
    if (end > w.info + MAX_INFO)
        return fail(err, QUARKD_INVALID, "a propagator's info has at most %d bytes, as XML", MAX_INFO);
    if (output_with(path, false, write_pairs, &w, &of_stream) == QUARKD_OK)
        return QUARKD_OK;
    return cause.status ? fail(err, cause.status, "%s", cause.message)
                        : fail(err, of_stream.status, "%s", of_stream.message);
}
