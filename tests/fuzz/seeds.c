/* Writes valid inputs for each target, into folders of the targets' names under the working directory. */
#include "support/sample_files.h"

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
    mkdir("array", 0777);
    const bool written = !quarkd_array_write("array/seed", 3, (int[]){2, 4, 3}, (double *)sample.field.links, NULL);
    lattice_free(&sample.field);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
