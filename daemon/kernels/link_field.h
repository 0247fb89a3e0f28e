/* The gauge field that link-path kernels work on. Its border holds copies of the neighbouring sites, so that a path
 * needs no communication; a direction without a border wraps around. */
#pragma once
#include "random.h"
#include "records.h"
#include "sites.h"

/* x is relative to this rank's block of the lattice, and at most two steps outside it. */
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

/* The sign that a client's link carries. */
INLINE double phase_of(const frame *f, const link_array_args *a, site at, int mu)
{
    const bool antiperiodic = a->phases == 2 && mu == 3 && odd_crossings(&f->lattice, at, 3, true, a->steps);
    return a->phases && (eta_is_negative(at, mu) || antiperiodic) ? -1 : 1;
}

/* Sums the number of links that hold a NaN or an infinity. */
KERNEL(links_import, link_array_args)
{
    for (int mu = 0; mu < 4; mu++) {
        matrix m;
        bool finite = true, zero = true;
        UNROLL
        for (int i = 0; i < 9; i++) {
            const double *from = a->array + 2 * chunk_place(&f->lattice, at, 36, 9 * mu + i, a->ordered);
            m.e[i / 3][i % 3] = c_scale(phase_of(f, a, at, mu), c_from(from));
            finite &= is_finite(from[0]) && is_finite(from[1]);
            zero &= from[0] == 0 && from[1] == 0;
        }
        link_put(&a->links, at.x, mu, m);
        sums[0] += finite ? 0 : 1;
        sums[1] += mu == 3 && zero;
    }
}

KERNEL(links_export, link_array_args)
{
    for (int mu = 0; mu < 4; mu++) {
        const matrix m = link_at(&a->links, at.x, mu);
        UNROLL
        for (int i = 0; i < 9; i++)
            ((cplx *)a->array)[chunk_place(&f->lattice, at, 36, 9 * mu + i, a->ordered)] =
                c_scale(phase_of(f, a, at, mu), m.e[i / 3][i % 3]);
    }
}

/* An item is a site of a face, which includes the borders of the other directions. One that is deeper than the
 * border arrives only from behind. */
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
        const unsigned side = (unsigned)(nu == a->across ? a->depth : u->extent[nu]);
        const int first = nu != a->across ? -border
                          : a->arriving   ? (behind ? -a->depth : length)
                                          : behind * (length - a->depth);
        x[nu] = first + (int)(rest % side);
        rest /= side;
    }
    void *face = behind ? a->face[1] : a->face[0];
    matrix m;
    if (a->arriving && !behind && a->depth > u->border[a->across])
        return;
    if (a->arriving) {
        record_load(&m, face, (int)sizeof m, entry, false);
        link_put(u, x, a->mu, m);
    } else {
        m = link_at(u, x, a->mu);
        record_store(face, &m, (int)sizeof m, entry);
    }
}

/* An item is one partial result, which covers every so many links. A NaN is ignored. */
KERNEL(links_largest, largest_args)
{
    double largest = 0;
    for (unsigned long long n = at.item; n < 8ull * f->lattice.half; n += f->items) {
        const unsigned field = (unsigned)(n / f->lattice.half);
        const matrix m = link_at(&a->links, site_numbered(f, field & 1, (unsigned)(n % f->lattice.half)).x, field / 2);
        UNROLL
        for (int i = 0; i < 9; i++)
            largest =
                a->of_rows ? largest : fmax(largest, fmax(fabs(m.e[i / 3][i % 3].re), fabs(m.e[i / 3][i % 3].im)));
        if (a->of_rows)
            largest = fmax(largest, sqrt(c_norm2(m.e[0][0]) + c_norm2(m.e[0][1]) + c_norm2(m.e[0][2])));
    }
    a->lanes[at.item] = largest;
}

/* Sums the links in time, before the last slice, that are not exactly 1; the four 16-bit parts of a checksum; and the
 * links that are not unitary. All are whole numbers, so no order of summation changes them. */
KERNEL(links_identify, link_array_args)
{
    word mixed[4] = {0, 0, 0, 0};
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        const matrix m = link_at(&a->links, at.x, mu);
        bool unit = true;
        UNROLL
        for (int i = 0; i < 9; i++) {
            const cplx z = c_add(m.e[i / 3][i % 3], c_make(0, 0)); /* which turns -0 into 0 */
            word bits[4];
            memcpy(bits, &z, sizeof bits);
            philox(bits, 36 * global_number(&f->lattice, at) + (unsigned)(9 * mu + i));
            UNROLL
            for (int k = 0; k < 4; k++)
                mixed[k] += bits[k];
            unit &= z.re == (i % 4 == 0) && z.im == 0;
        }
        sums[0] += mu == 3 && !unit && !crosses_boundary(&f->lattice, at, 3, true);
        const bool missing = mu == 3 && crosses_boundary(&f->lattice, at, 3, true) && m_norm2(m) == 0;
        sums[6] += missing;
        sums[5] += !missing && !(m_norm2(m_axpy(m_mul(m, m_adjoint(m)), -1, m_diagonal(1))) < 1e-8);
    }
    UNROLL
    for (int k = 0; k < 4; k++)
        sums[1 + k] += mixed[k] & 0xffff;
}

/* Sums the number of elements in which two fields differ, and the squares of the differences. */
KERNEL(links_differ, link_pair_args)
{
    for (int mu = 0; mu < 4; mu++) {
        matrix u = link_at(&a->first, at.x, mu), v = link_at(&a->second, at.x, mu);
        UNROLL
        for (int i = 0; i < 9; i++) {
            const real re = u.e[i / 3][i % 3].re - v.e[i / 3][i % 3].re,
                       im = u.e[i / 3][i % 3].im - v.e[i / 3][i % 3].im;
            sums[0] += re != 0 || im != 0;
            sums[1] += re * re + im * im;
        }
    }
}

#endif
