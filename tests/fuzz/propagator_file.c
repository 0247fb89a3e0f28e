/* The reader of propagators. */
#include "formats/propagator_file.h"
#include "fuzz/fuzz.h"

/* The file's size has been checked by now, so the lattice is a small one. */
static quarkd_status start(void *context, const propagator_shape *s, quarkd_error *err)
{
    if (!(*(double **)context = malloc(count_sites(s->dims) * (size_t)s->spins * SPIN_BYTES)))
        abort();
    return QUARKD_OK;
}

static double *room(void *context, int column)
{
    return *(double **)context;
}

static quarkd_status take(void *context, int column, quarkd_error *err)
{
    return QUARKD_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    double *column = NULL;
    quarkd_error err;
    const quarkd_status status =
        propagator_file_read(as_file(data, size), &(column_sink){&column, start, room, take}, NULL, &err);
    if (status && status != QUARKD_BAD_FILE)
        abort();
    free(column);
    return 0;
}
