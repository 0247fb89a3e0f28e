#include "layout.h"

static quarkd_status check_layout(const Qd__Layout *m, bool links, quarkd_error *err)
{
    if (!m || m->link_order > QUARKD_ODD_EVEN || m->spinor_order > QUARKD_ODD_EVEN || m->sites > QUARKD_ODD_SITES ||
        m->precision > QUARKD_SINGLE)
        return fail(err, QUARKD_INVALID, "a layout needs a known order of sites, and single or double precision");
    if (!links && m->sites && m->spinor_order == QUARKD_LEXICOGRAPHIC)
        return fail(err, QUARKD_INVALID, "an array of one parity needs an even-odd order");
    for (size_t mu = 0; mu < m->n_boundary; mu++)
        if (m->n_boundary != 4 || (m->boundary[mu] != 1 && m->boundary[mu] != -1))
            return fail(err, QUARKD_INVALID, "the layout's boundary is four signs, each 1 or -1");
    return QUARKD_OK;
}

quarkd_status layout_resolve(const Qd__Layout *m, const int dims[4], const spinor_shape *shape, field_layout *l,
                             quarkd_error *err)
{
    TRY(check_layout(m, !shape, err));
    const bool single = m->precision == QUARKD_SINGLE, halved = shape && m->sites;
    const quarkd_site_order order = shape ? m->spinor_order : m->link_order;
    *l = (field_layout){.real_bytes = single ? 4 : 8,
                        .links = !shape,
                        .even_odd = order != QUARKD_LEXICOGRAPHIC,
                        .link_phases = m->phases_in_links,
                        .x_first = m->x_first_phases,
                        .temporal = m->temporal_gauge,
                        .first_parity = halved ? m->sites == QUARKD_ODD_SITES : order == QUARKD_ODD_EVEN,
                        .only_parity = halved ? m->sites == QUARKD_ODD_SITES : -1,
                        .tolerance = single ? 1e-5 : 1e-12};
    for (size_t mu = 0; mu < m->n_boundary; mu++)
        l->flips |= (m->boundary[mu] < 0) << mu;

    const size_t rows = shape ? (size_t)shape->spins : 3, parts = shape ? (size_t)shape->slices : 4;
    const size_t half = count_sites(dims) / 2, sites = halved ? half : 2 * half, reals = 6 * rows;
    const bool interleaved = !shape && !m->per_direction && !m->sites_fastest;
    const size_t record = interleaved ? 4 * reals : reals;
    if (m->site_bytes && (m->sites_fastest || m->site_bytes % l->real_bytes || m->site_bytes < record * l->real_bytes ||
                          m->site_bytes > 1 << 20))
        return fail(err, QUARKD_INVALID,
                    "site_bytes is %llu; it must be a multiple of %zu from %zu to 2^20, and 0 if sites run fastest",
                    (unsigned long long)m->site_bytes, l->real_bytes, record * l->real_bytes);

    const bool transposed = shape ? m->spin_inside_colour : m->transposed_links;
    const size_t element = m->sites_fastest ? sites : 2;
    l->row = element * (transposed ? 1 : 3);
    l->column = element * (transposed ? rows : 1);
    l->imaginary = m->sites_fastest ? 3 * rows * sites : 1;
    l->site = m->sites_fastest ? 1 : m->site_bytes ? m->site_bytes / l->real_bytes : record;
    l->parity = half * l->site;
    l->part = interleaved ? reals : m->sites_fastest ? reals * sites : sites * l->site;
    /* The slices of a spinor lie within each parity. */
    if (shape && l->even_odd && !m->sites_fastest) {
        l->part = l->parity;
        l->parity *= parts;
    }
    const size_t records = sites * (interleaved ? 1 : parts);
    l->bytes = l->real_bytes * (m->sites_fastest ? records * reals : (records - 1) * l->site + record);
    return QUARKD_OK;
}
