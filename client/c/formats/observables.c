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

void quarkd_links_observe(const int dims[4], const double *links, double *plaquette, double *link_trace)
{
    const double complex(*u)[4][9] = (const void *)links;
    const size_t sites = count_sites(dims);
    long double loops = 0, traces = 0;
    for (size_t site = 0; site < sites; site++) {
        size_t next[4], stride = 1;
        for (int mu = 0; mu < 4; stride *= (size_t)dims[mu++]) {
            const size_t last = (size_t)dims[mu] - 1;
            next[mu] = site / stride % (size_t)dims[mu] == last ? site - last * stride : site + stride;
            for (int nu = 0; nu < mu; nu++)
                loops += loop_trace(u[site][mu], u[next[mu]][nu], u[site][nu], u[next[nu]][mu]);
            traces += creal(u[site][mu][0] + u[site][mu][4] + u[site][mu][8]);
        }
    }
    *plaquette = (double)(loops / (18 * (long double)sites));
    *link_trace = (double)(traces / (12 * (long double)sites));
}
