/* Writes valid inputs for each target, into folders of the targets' names under the working directory. */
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
    uint8_t series[8192], *bytes = series;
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
    mkdir("array", 0777);
    const bool written = !quarkd_array_write("array/seed", 3, (int[]){2, 4, 3}, (double *)sample.field.links, NULL);
    lattice_free(&sample.field);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
