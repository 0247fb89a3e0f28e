#include "fields.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t sites_of(const int dims[4])
{
    return (size_t)dims[0] * (size_t)dims[1] * (size_t)dims[2] * (size_t)dims[3];
}

size_t spinor_reals(const int dims[4])
{
    return 24 * sites_of(dims);
}

quarkd_status spinor_from_file(command *c, const int dims[4], const char *path, quarkd_spinor **v)
{
    TRY(quarkd_spinor_shared(c->session, dims, v, c->error));
    return quarkd_array_read(path, 6, (int[]){dims[3], dims[2], dims[1], dims[0], 4, 3}, quarkd_spinor_data(*v),
                             c->error);
}

quarkd_status spinor_to_file(command *c, const int dims[4], const quarkd_spinor *v, const char *path)
{
    return quarkd_array_write(path, 6, (int[]){dims[3], dims[2], dims[1], dims[0], 4, 3}, quarkd_spinor_data(v),
                              c->error);
}

quarkd_status gauge_to_file(command *c, const quarkd_gauge *u, const char *path)
{
    const int *dims = quarkd_gauge_dims(u);
    double *links = malloc(72 * sites_of(dims) * sizeof *links);
    quarkd_status status = links ? quarkd_gauge_download(u, links, c->error)
                                 : complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the links");
    if (!status)
        status = quarkd_array_write(path, 7, (int[]){dims[3], dims[2], dims[1], dims[0], 4, 3, 3}, links, c->error);
    free(links);
    return status;
}

void check_writable(command *c, const char *path)
{
    char *copy = strdup(path);
    if (copy && access(path, W_OK) != 0 && access(dirname(copy), W_OK | X_OK) != 0)
        complain(c->error, QUARKD_IO, "cannot write %s: %m", path);
    free(copy);
}

quarkd_status advance_chain(command *c, const quarkd_chain *chain, int sweeps, double *plaquettes, quarkd_gauge **u)
{
    int done = 0, step = 1;
    do {
        const int now = step < sweeps - done ? step : sweeps - done;
        const double start = seconds_now();
        quarkd_gauge *next;
        TRY(quarkd_gauge_generate(c->session, chain, *u, now, plaquettes ? plaquettes + done : NULL, &next, c->error));
        quarkd_gauge_destroy(*u);
        *u = next;
        done += now;
        step *= seconds_now() - start < 0.2 && step < 4096 ? 2 : 1;
        show_progress("sweep %d of %d, plaquette %.6f", done, sweeps, quarkd_gauge_plaquette(next));
    } while (done < sweeps);
    show_progress(NULL);
    return QUARKD_OK;
}
