/* The plaquette on the host, so that a file can be checked without a daemon. */
#include "formats/gauge_file.h"

#include <complex.h>

typedef double complex colour_matrix[3][3];

static void multiply(colour_matrix product, const double complex *a, const double complex *b)
{
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            product[i][j] = a[3 * i] * b[j] + a[3 * i + 1] * b[3 + j] + a[3 * i + 2] * b[6 + j];
}

/* Re tr(a b (c d)^+) */
static double loop_trace(const double complex *a, const double complex *b, const double complex *c,
                         const double complex *d)
{
    colour_matrix out, back;
    multiply(out, a, b);
    multiply(back, c, d);
    double trace = 0;
    for (int i = 0; i < 9; i++)
        trace += creal(out[i / 3][i % 3] * conj(back[i / 3][i % 3]));
    return trace;
}

static void observe(const int dims[4], const double *links, bool direction_first, double *plaquette, double *link_trace)
{
    const double complex(*u)[9] = (const void *)links;
    const size_t sites = count_sites(dims), per_site = direction_first ? 1 : 4,
                 per_direction = direction_first ? sites : 1;
#define LINK(site, mu) u[(site)*per_site + (size_t)(mu)*per_direction]
    long double loops = 0, traces = 0;
    for (size_t site = 0; site < sites; site++) {
        size_t next[4], stride = 1;
        for (int mu = 0; mu < 4; stride *= (size_t)dims[mu++]) {
            const size_t last = (size_t)dims[mu] - 1;
            next[mu] = site / stride % (size_t)dims[mu] == last ? site - last * stride : site + stride;
            for (int nu = 0; nu < mu; nu++)
                loops += loop_trace(LINK(site, mu), LINK(next[mu], nu), LINK(site, nu), LINK(next[nu], mu));
            traces += creal(LINK(site, mu)[0] + LINK(site, mu)[4] + LINK(site, mu)[8]);
        }
    }
    *plaquette = (double)(loops / (18 * (long double)sites));
    *link_trace = (double)(traces / (12 * (long double)sites));
}

void quarkd_links_observe(const int dims[4], const double *links, double *plaquette, double *link_trace)
{
    observe(dims, links, false, plaquette, link_trace);
}

/* In the wrong order, the links of a loop are unrelated, so the plaquette is near 0. In a hot field they are unrelated
 * in the right order too, but then the two plaquettes differ by far less than this test asks. */
bool quarkd_links_have_direction_first(const int shape[7], const double *links)
{
    const int ours[] = {shape[3], shape[2], shape[1], shape[0]}, theirs[] = {shape[4], shape[3], shape[2], shape[1]};
    if (shape[0] != 4 || shape[5] != 3 || shape[6] != 3 || check_dims(theirs, NULL))
        return false;
    if (shape[4] != 4)
        return true;
    double as_ours, as_theirs, trace;
    observe(ours, links, false, &as_ours, &trace);
    observe(theirs, links, true, &as_theirs, &trace);
    const double needed = 0.05 + 6 / sqrt(6 * (double)count_sites(ours));
    return as_ours < 1 - 1e-6 && as_theirs - as_ours > needed * (1 - as_ours);
}
