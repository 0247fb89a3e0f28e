/* The reader of eigenvectors. */
#include "formats/space_file.h"
#include "fuzz/fuzz.h"

/* The file's size has been checked by now, so the lattice is a small one. */
static quarkd_status start(void *context, const space_header *h, double **room, quarkd_error *err)
{
    if (!(*room = *(double **)context = malloc(count_sites(h->dims) * shape_bytes(h->shape))))
        abort();
    return QUARKD_OK;
}

static quarkd_status take(void *context, int number, quarkd_error *err)
{
    return QUARKD_OK;
}

static quarkd_status end(void *context, const space_header *h, quarkd_error *err)
{
    return QUARKD_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    double *vector = NULL;
    const quarkd_status status = space_file_read(as_file(data, size), &(vector_sink){&vector, start, take, end}, NULL);
    if (status && status != QUARKD_BAD_FILE)
        abort();
    free(vector);
    return 0;
}
