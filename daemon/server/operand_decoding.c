/* Handles, offsets and points, checked and turned into the fields of a job. */
#include "server/decoder.h"

#include <string.h>

quarkd_status decode_dims(decoder *d, size_t count, const int32_t *dims)
{
    if (count != 4)
        return fail(d->err, QUARKD_INVALID, "a lattice has 4 extents, not %zu", count);
    memcpy(d->job->dims, dims, sizeof d->job->dims);
    return check_dims(d->job->dims, d->err);
}

quarkd_status decode_shape(decoder *d, const Qd__Shape *m)
{
    d->shape = (spinor_shape){m && m->spins ? as_int(m->spins) : 4, m && m->slices ? as_int(m->slices) : 1};
    return check_shape(d->shape, d->err);
}

quarkd_status use_object(decoder *d, uint64_t handle, const char *role, bool writes, field_array *array, object **o)
{
    if (!(*o = session_object(d->session, handle)))
        return fail(d->err, QUARKD_NOT_FOUND, "the %s is handle %llu, which this session does not hold", role,
                    (unsigned long long)handle);
    d->job->uses[d->job->use_count++] =
        (struct use){*o, (*o)->number, writes, array ? (unsigned)((char *)array - (char *)d->job) : 0};
    return QUARKD_OK;
}

quarkd_status decode_gauge(decoder *d, uint64_t handle)
{
    object *o;
    TRY(use_object(d, handle, "gauge field", false, NULL, &o));
    if (o->kind != OBJECT_GAUGE)
        return fail(d->err, QUARKD_INVALID, "handle %llu is not a gauge field", (unsigned long long)handle);
    d->job->gauge = o->gauge;
    memcpy(d->job->dims, o->dims, sizeof o->dims);
    return QUARKD_OK;
}

quarkd_status place_in_buffer(decoder *d, const object *o, uint64_t offset, size_t bytes, const char *role,
                              field_array *array)
{
    if (o->kind != OBJECT_BUFFER)
        return fail(d->err, QUARKD_INVALID, "the handle of the %s is of the wrong kind", role);
    if (offset % 16 || offset > o->memory.bytes || bytes > o->memory.bytes - offset)
        return fail(d->err, QUARKD_INVALID,
                    "the %s needs %zu bytes at a multiple of 16, but starts at %llu in a buffer of %zu", role, bytes,
                    (unsigned long long)offset, o->memory.bytes);
    array->place = ARRAY_ON_HOST;
    array->data = (double *)(o->memory.data + offset);
    array->home = d->job->home;
    return QUARKD_OK;
}

static quarkd_status decode_array(decoder *d, const Qd__Operand *m, size_t site_bytes, int slices, const char *role,
                                  bool writes, field_array *array)
{
    object *o;
    const int *dims = d->job->dims;
    TRY(use_object(d, m ? m->handle : 0, role, writes, array, &o));
    /* It may move until the job starts, so the object stands in for the address. */
    *array = (field_array){ARRAY_ON_DEVICE, (double *)o, site_bytes, slices};
    if (o->kind != OBJECT_ARRAY)
        return place_in_buffer(d, o, m ? m->offset : 0, count_sites(dims) * site_bytes * (size_t)slices, role, array);
    if (o->site_bytes != site_bytes || o->slices != slices)
        return fail(d->err, QUARKD_INVALID, "the %s is %d x %zu numbers a site, where %d x %zu are needed", role,
                    o->slices, o->site_bytes / 16, slices, site_bytes / 16);
    if (memcmp(o->dims, dims, sizeof o->dims) != 0 || (m && m->offset))
        return fail(d->err, QUARKD_INVALID, "the %s is on a %dx%dx%dx%d lattice, not on %dx%dx%dx%d", role, o->dims[0],
                    o->dims[1], o->dims[2], o->dims[3], dims[0], dims[1], dims[2], dims[3]);
    return QUARKD_OK;
}

quarkd_status decode_links(decoder *d, const Qd__Operand *m, bool fat_and_long, uint32_t phases, bool writes)
{
    if (phases > (fat_and_long ? QUARKD_MILC_PHASES : QUARKD_NO_PHASES))
        return fail(d->err, QUARKD_INVALID, "%s links cannot have phases number %u",
                    fat_and_long ? "fat and long" : "plain", phases);
    d->job->request.links.phases = phases;
    return decode_array(d, m, GAUGE_SITE_BYTES, 1 + fat_and_long, "gauge field", writes, &d->job->request.links.array);
}

quarkd_status decode_momentum_operand(decoder *d, const Qd__Operand *m, bool writes, field_array *array)
{
    TRY(decode_array(d, m, GAUGE_SITE_BYTES, 1, "momentum", writes, array));
    return array->place == ARRAY_ON_DEVICE
               ? QUARKD_OK
               : fail(d->err, QUARKD_INVALID, "a momentum must be on the device; see CreateLinks");
}

static quarkd_status decode_point(decoder *d, const Qd__Point *m, field_array *array)
{
    if (m->n_site != 4)
        return fail(d->err, QUARKD_INVALID, "a point source has 4 coordinates, not %zu", m->n_site);
    TRY(check_point(d->job->dims, m->site, m->spin, m->colour, d->err));
    if (m->spin >= d->shape.spins)
        return fail(d->err, QUARKD_INVALID, "a staggered point source has spin 0, not %d", m->spin);
    if (m->slice >= (uint32_t)d->shape.slices)
        return fail(d->err, QUARKD_INVALID, "the point source is on slice %u, of %d", m->slice, d->shape.slices);
    *array = (field_array){ARRAY_POINT,
                           NULL,
                           (size_t)d->shape.spins * SPIN_BYTES,
                           d->shape.slices,
                           .slice = (int)m->slice,
                           .component = 3 * m->spin + m->colour};
    memcpy(array->site, m->site, sizeof array->site);
    return QUARKD_OK;
}

quarkd_status decode_spinor(decoder *d, const Qd__Operand *m, const char *role, bool writes, field_array *array)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the %s is missing", role);
    if (m->point)
        return writes ? fail(d->err, QUARKD_INVALID, "the %s cannot be a point source", role)
                      : decode_point(d, m->point, array);
    return decode_array(d, m, (size_t)d->shape.spins * SPIN_BYTES, d->shape.slices, role, writes, array);
}

quarkd_status check_apart(decoder *d, const field_array *out, const field_array *in, const char *role)
{
    const uintptr_t a = (uintptr_t)out->data, b = (uintptr_t)in->data;
    const field_array *lower = a < b ? out : in;
    const size_t reach =
        out->place == ARRAY_ON_HOST ? count_sites(d->job->dims) * lower->site_bytes * (size_t)lower->slices : 1;
    if (out->place == in->place && (a < b ? b - a : a - b) < reach)
        return fail(d->err, QUARKD_INVALID, "the output overlaps the %s; give it a spinor of its own", role);
    return QUARKD_OK;
}
