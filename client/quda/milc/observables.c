/* The plaquettes and the Polyakov loop, which every offloading build of MILC asks for. */
#include "milc.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

static quarkd_status find_plaquettes(const host_links *links, double plaquettes[3])
{
    const quarkd_loop spatial[] = {{"+x+y-x-y", 1}, {"+x+z-x-z", 1}, {"+y+z-y-z", 1}};
    const quarkd_gauge_action action = {sizeof action, QUARKD_OWN_LOOPS, 1, 1, 0, COUNT(spatial), spatial};
    quarkd_gauge *u;
    double value = 0;
    TRY(links_get(links, &u));
    TRY(ON_FIRST(quarkd_gauge_action_value(u, &action, &value, &job.error)));
    plaquettes[0] = quarkd_gauge_plaquette(u);
    plaquettes[1] = 1 - value / (3 * (double)count_sites(job.dims));
    plaquettes[2] = 2 * plaquettes[0] - plaquettes[1];
    ranks_broadcast(plaquettes, sizeof(double[3]));
    return QUARKD_OK;
}

void qudaPlaquettePhased(int precision, double plaquettes[3], QudaMILCSiteArg_t *arg, int phases_in)
{
    const host_links links = site_links(precision, arg, phases_in);
    SERVE(precision, find_plaquettes(&links, plaquettes));
}

typedef double complex matrix[3][3];

static void multiply_by(matrix a, matrix b)
{
    matrix product;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            product[i][j] = a[i][0] * b[0][j] + a[i][1] * b[1][j] + a[i][2] * b[2][j];
    memcpy(a, product, sizeof product);
}

/* The loop is computed on the host. The products are passed from rank to rank along t. */
static quarkd_status find_loop(const host_links *h, int direction, double loop[2])
{
    if (direction != 3)
        return fail(&job.error, QUARKD_INVALID, "the Polyakov loop runs in time, not in direction %d", direction);
    const size_t slice = job.site_count / (size_t)job.extent[3];
    const bool last = job.origin[3] + job.extent[3] == job.dims[3];
    matrix *links = (matrix *)links_block(h), *lines = allocate(slice * sizeof *lines);
    for (size_t i = 0; i < slice; i++)
        lines[i][0][0] = lines[i][1][1] = lines[i][2][2] = 1;
    if (job.origin[3])
        ranks_receive((double *)lines, 18 * slice, job.earlier_rank);
    for (size_t first = 0; first < job.site_count; first += slice)
        for (size_t i = 0; i < slice; i++)
            multiply_by(lines[i], links[4 * (first + i) + 3]);
    if (!last)
        ranks_send((double *)lines, 18 * slice, job.later_rank);
    double complex sum = 0;
    for (size_t i = 0; i < slice && last; i++)
        sum += lines[i][0][0] + lines[i][1][1] + lines[i][2][2];
    sum *= job.dims[3] / (double)count_sites(job.dims);
    memcpy(loop, &sum, sizeof sum);
    ranks_sum(loop, 2);
    free(lines);
    free(links);
    return QUARKD_OK;
}

void qudaPolyakovLoopPhased(int precision, double loop[2], int direction, QudaMILCSiteArg_t *arg, int phases_in)
{
    const host_links links = site_links(precision, arg, phases_in);
    SERVE(precision, find_loop(&links, direction, loop));
}
