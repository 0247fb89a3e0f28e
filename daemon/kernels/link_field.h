/* The gauge field that link-path kernels work on. Its border holds copies of the neighbouring sites, so that a path
 * needs no communication; a direction without a border wraps around. */
#pragma once
#include "records.h"
#include "sites.h"

/* x is relative to this rank's block, and at most two steps outside it. */
INLINE void *link_place(const link_field *u, const int *x, int mu, unsigned *index)
{
    int y[4];
    UNROLL
    for (int nu = 0; nu < 4; nu++) {
        y[nu] = x[nu] + u->border[nu];
        y[nu] += y[nu] < 0 ? u->extent[nu] : y[nu] >= u->extent[nu] ? -u->extent[nu] : 0;
    }
    int parity = (y[0] + y[1] + y[2] + y[3]) & 1;
    *index = site_index(u->extent, y);
    return (char *)u->data + (size_t)(4 * parity + mu) * u->padded * 18 * sizeof(double);
}

INLINE matrix link_at(const link_field *u, const int *x, int mu)
{
    unsigned index;
    const void *field = link_place(u, x, mu, &index);
    cplx values[9];
    values_load_double(values, field, 9, index);
    matrix m;
    memcpy(&m, values, sizeof m);
    return m;
}

#if PRECISION == PRECISION_DOUBLE

INLINE void link_put(const link_field *u, const int *x, int mu, matrix m)
{
    unsigned index;
    void *field = link_place(u, x, mu, &index);
    record_store(field, &m, (int)sizeof m, index);
}

/* Sums the number of links that hold a NaN or an infinity. */
KERNEL(links_import, link_array_args)
{
    for (int mu = 0; mu < 4; mu++) {
        const double *from = a->array + (4 * lexicographic(at) + (size_t)mu) * 18;
        matrix m;
        bool finite = true;
        UNROLL
        for (int i = 0; i < 9; i++) {
            m.e[i / 3][i % 3] = c_from(&from[2 * i]);
            finite &= is_finite(from[2 * i]) && is_finite(from[2 * i + 1]);
        }
        link_put(&a->links, at.x, mu, m);
        sums[0] += finite ? 0 : 1;
    }
}

KERNEL(links_export, link_array_args)
{
    for (int mu = 0; mu < 4; mu++)
        ((matrix *)a->array)[4 * lexicographic(at) + (size_t)mu] = link_at(&a->links, at.x, mu);
}

/* Fills the border of a rank that is its own neighbour. An item is a site of the extended field. */
KERNEL(links_wrap, link_array_args)
{
    int x[4], image[4];
    bool inside = true;
    unsigned long long rest = at.item;
    UNROLL
    for (int mu = 0; mu < 4; mu++) {
        x[mu] = (int)(rest % (unsigned)a->links.extent[mu]) - a->links.border[mu];
        rest /= (unsigned)a->links.extent[mu];
        image[mu] = (x[mu] + f->lattice.extent[mu]) % f->lattice.extent[mu];
        inside &= image[mu] == x[mu];
    }
    for (int mu = 0; mu < 4 && !inside; mu++)
        link_put(&a->links, x, mu, link_at(&a->links, image, mu));
}

/* Sums the number of elements in which two fields differ. */
KERNEL(links_differ, link_pair_args)
{
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->first, at.x, mu), v = link_at(&a->second, at.x, mu);
        UNROLL
        for (int i = 0; i < 9; i++)
            sums[0] += u.e[i / 3][i % 3].re != v.e[i / 3][i % 3].re || u.e[i / 3][i % 3].im != v.e[i / 3][i % 3].im;
    }
}

#endif
