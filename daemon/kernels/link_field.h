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

/* An item is a site of a face, which is as deep as the border and includes the borders of the other directions. */
KERNEL(links_swap, border_args)
{
    const link_field *u = &a->links;
    const unsigned long long sites = f->items / 2;
    const bool behind = at.item >= sites; /* the border that it goes to */
    const unsigned entry = (unsigned)(at.item % sites);
    unsigned rest = entry;
    int x[4];
    UNROLL
    for (int nu = 0; nu < 4; nu++) {
        const int border = u->border[nu], length = f->lattice.extent[nu];
        const unsigned side = (unsigned)(nu == a->across ? border : u->extent[nu]);
        const int first = nu != a->across ? -border
                          : a->arriving   ? (behind ? -border : length)
                                          : behind * (length - border);
        x[nu] = first + (int)(rest % side);
        rest /= side;
    }
    void *face = behind ? a->face[1] : a->face[0];
    matrix m;
    if (a->arriving) {
        record_load(&m, face, (int)sizeof m, entry, false);
        link_put(u, x, a->mu, m);
    } else {
        m = link_at(u, x, a->mu);
        record_store(face, &m, (int)sizeof m, entry);
    }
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
