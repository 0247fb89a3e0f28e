#include "formats/source_place.h"

#include <math.h>

void profile_add(weight_profile *p, uint64_t site, const double *reals, size_t count)
{
    double weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += reals[i] * reals[i];
    for (int mu = 0; mu < 4; site /= (uint64_t)p->dims[mu++])
        p->weights[mu][site % (uint64_t)p->dims[mu]] += weight;
}

/* Finds the mean position on a circle. If the weight is even all around, it gives the first place that has any
 * weight. */
static int find_centre(const double *weights, int length)
{
    double re = 0, im = 0, total = 0;
    int first = 0;
    for (int x = length - 1; x >= 0; x--) {
        re += weights[x] * cos(2 * M_PI * x / length);
        im += weights[x] * sin(2 * M_PI * x / length);
        total += weights[x];
        first = weights[x] > 0 ? x : first;
    }
    return hypot(re, im) > 0.05 * total ? (int)(lround(atan2(im, re) * length / (2 * M_PI)) + length) % length : first;
}

bool locate_source(const weight_profile *p, int origin[4])
{
    int slices = 0;
    for (int t = 0; t < p->dims[3]; t++)
        slices += p->weights[3][t] > 0;
    for (int mu = 0; mu < 4; mu++)
        origin[mu] = slices == 1 ? find_centre(p->weights[mu], p->dims[mu]) : 0;
    return slices;
}

bool peaks_off_origin(const weight_profile *p)
{
    for (int mu = 0; mu < 4; mu++)
        for (int x = 1; x < p->dims[mu]; x++)
            if (p->weights[mu][x] > 2 * p->weights[mu][0])
                return true;
    return false;
}
