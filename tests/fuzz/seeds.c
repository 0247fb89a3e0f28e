/* Writes valid inputs for each target, into folders of the targets' names under the working directory. */
#include "formats/propagator_file.h"
#include "formats/space_file.h"
#include "support/sample_files.h"
#include "support/sample_requests.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void write_seed(const char *target, int number, const void *data, size_t size)
{
    char path[64];
    mkdir(target, 0777);
    snprintf(path, sizeof path, "%s/seed%d", target, number);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        exit(EXIT_FAILURE);
}

static quarkd_status give_column(void *context, int column, bool source, const double **data, quarkd_error *err)
{
    *data = (double *)sample.field.links;
    return QUARKD_OK;
}

static quarkd_status give_vector(void *context, int number, const double **data, quarkd_error *err)
{
    return give_column(context, number, false, data, err);
}

int main(void)
{
    sample_prepare();
    for (const sample_writer *w = sample_writers; w < sample_writers + SAMPLE_WRITERS; w++) {
        for (int variant = 0; variant < w->variants; variant++) {
            sample.size = 0;
            w->write(variant);
            write_seed(w->reader, variant, sample.bytes, sample.size);
        }
    }
    uint8_t series[16384], *bytes = series;
    for (int i = 0; i < sample_request_count; i++) {
        Qd__Request *m = sample_request(i);
        const size_t size = qd__request__pack(m, bytes + 2);
        bytes[0] = (uint8_t)size;
        bytes[1] = (uint8_t)(size >> 8);
        write_seed("requests", i, bytes, size + 2);
        bytes += size + 2;
        qd__request__free_unpacked(m, NULL);
    }
    write_seed("requests", sample_request_count, series, (size_t)(bytes - series));
    static const char config[] =
        "weight: 2\ngeom: [1, 1, 2, 2]\ntuning: off\nremote: tcp://localhost:1\nusers:\n  5: &a {user-jobs: 7, "
        "user-shared-memory: 2GiB}\n  6: *a\n  root:\n    user-device-memory: 50%\n    token-sha256: "
        "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\n";
    write_seed("config", 0, config, sizeof config - 1);
    static const char job[] =
        "output: o\nformat: [tsv, json]\nfields: [{dims: 4, beta: 6, links: coulomb+hyp}, {files: [a]}]\n"
        "quarks: &q [{action: hisq, mass: [0.1, 0.2]}, {name: w, action: clover, kappa: 0.1, csw: 1}]\n"
        "sources:\n- {source: z2, hits: 2, dilution: [time/2, spin]}\n- {source: [\"wall:1\"], smear-source: "
        "\"gaussian:1,2\"}\n"
        "- {name: s, source: \"point:0,0,0,0\", through-quark: w, through-time: 1}\n"
        "measurements:\n- {measure: loops}\n- {measure: mesons, quarks: w, momenta: [[1, 0, 0]], fit: [0, 1], "
        "channels: rho}\n- {measure: flow, steps: 1}\n";
    write_seed("job", 0, job, sizeof job - 1);
    mkdir("propagator", 0777);
    if (propagator_file_write("propagator/seed", &(propagator_shape){{2, 2, 2, 2}, 1, 2}, &BLANK_LABEL, 32, "",
                              give_column, NULL, NULL))
        return EXIT_FAILURE;
    mkdir("space", 0777);
    const space_header space = {
        {2, 2, 2, 2}, {1, 1}, QUARKD_ODD_SITES, QUARKD_HALF, 2, 1, (double *)sample.field.links};
    if (space_file_write("space/seed", &space, give_vector, NULL, NULL))
        return EXIT_FAILURE;
    mkdir("array", 0777);
    const bool written = !quarkd_array_write("array/seed", 3, (int[]){2, 4, 3}, (double *)sample.field.links, NULL);
    lattice_free(&sample.field);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
