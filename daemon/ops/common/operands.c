/* Handles, offsets and points, checked and turned into the operands of a job. */
#include "ops/common/operation.h"

quarkd_status decode_dims(decoder *d, size_t count, const int32_t *dims)
{
    if (count != 4)
        return REFUSE(d, "a lattice has 4 extents, not %zu", count);
    memcpy(d->job->summary.dims, dims, sizeof d->job->summary.dims);
    return check_dims(d->job->summary.dims, d->err);
}

quarkd_status decode_shape(decoder *d, const Qd__Shape *m)
{
    d->shape = (spinor_shape){m && m->spins ? as_int(m->spins) : 4, m && m->slices ? as_int(m->slices) : 1};
    return check_shape(d->shape, d->err);
}

quarkd_status decode_object(decoder *d, uint64_t handle, const char *role, bool writes, field_array *array, object **o)
{
    if (!(*o = d->from->find(d->from, handle)))
        return fail(d->err, QUARKD_NOT_FOUND, "the %s is handle %llu, which this session does not hold", role,
                    (unsigned long long)handle);
    d->roles[d->job->summary.operand_count] = role;
    job_add_operand(d->job, *o, writes)->address_at =
        array ? (int)((char *)&array->data - (char *)d->job->request) : -1;
    return QUARKD_OK;
}

quarkd_status decode_gauge(decoder *d, uint64_t handle)
{
    object *o;
    TRY(decode_object(d, handle, "gauge field", false, NULL, &o));
    memcpy(d->job->summary.dims, o->dims, sizeof o->dims);
    return o->gauge ? QUARKD_OK : REFUSE(d, "handle %llu is not a gauge field", (unsigned long long)handle);
}

quarkd_status decode_plain_gauge(decoder *d, uint64_t handle)
{
    TRY(decode_gauge(d, handle));
    if (d->job->gauge->sets > 1)
        return REFUSE(d, "this field holds fat and long links, which only asqtad and hisq can use");
    return QUARKD_OK;
}

/* Narrows the job's last operand to a part of its buffer. */
static quarkd_status place_in_buffer(decoder *d, const object *o, uint64_t offset, size_t bytes, field_array *array)
{
    job_summary *s = &d->job->summary;
    const char *role = d->roles[s->operand_count - 1];
    if (o->kind != OBJECT_BUFFER)
        return REFUSE(d, "the handle of the %s is of the wrong kind", role);
    if (offset % 16 || offset > o->memory.bytes || bytes > o->memory.bytes - offset)
        return REFUSE(d, "the %s needs %zu bytes at a multiple of 16, but starts at %llu in a buffer of %zu", role,
                      bytes, (unsigned long long)offset, o->memory.bytes);
    s->operands[s->operand_count - 1].offset = offset;
    s->operands[s->operand_count - 1].bytes = bytes ? bytes : o->memory.bytes - offset;
    array->place = ARRAY_ON_HOST;
    array->home = s->home;
    return QUARKD_OK;
}

/* With 0 bytes it takes the rest of the buffer. */
quarkd_status decode_buffer(decoder *d, const Qd__Operand *m, size_t bytes, const char *role, bool writes,
                            field_array *array)
{
    object *o;
    TRY(decode_object(d, m->handle, role, writes, array, &o));
    return place_in_buffer(d, o, m->offset, bytes, array);
}

static quarkd_status decode_array(decoder *d, const Qd__Operand *m, size_t site_bytes, int slices, const char *role,
                                  bool writes, field_array *array)
{
    object *o;
    const int *dims = d->job->summary.dims;
    TRY(decode_object(d, m ? m->handle : 0, role, writes, array, &o));
    *array = (field_array){ARRAY_ON_DEVICE, NULL, site_bytes, slices};
    if (o->kind != OBJECT_ARRAY)
        return place_in_buffer(d, o, m ? m->offset : 0, count_sites(dims) * site_bytes * (size_t)slices, array);
    if (o->site_bytes != site_bytes || o->slices != slices)
        return REFUSE(d, "the %s is %d x %zu numbers a site, where %d x %zu are needed", role, o->slices,
                      o->site_bytes / 16, slices, site_bytes / 16);
    if (memcmp(o->dims, dims, sizeof o->dims) != 0 || (m && m->offset))
        return REFUSE(d, "the %s is on a %dx%dx%dx%d lattice, not on %dx%dx%dx%d", role, o->dims[0], o->dims[1],
                      o->dims[2], o->dims[3], dims[0], dims[1], dims[2], dims[3]);
    return QUARKD_OK;
}

quarkd_status decode_links(decoder *d, const Qd__Operand *m, bool fat_and_long, uint32_t phases, bool writes,
                           field_array *array)
{
    if (phases > (fat_and_long ? QUARKD_MILC_PHASES : QUARKD_NO_PHASES))
        return REFUSE(d, "%s links cannot have phases number %u", fat_and_long ? "fat and long" : "plain", phases);
    return decode_array(d, m, GAUGE_SITE_BYTES, 1 + fat_and_long, "gauge field", writes, array);
}

quarkd_status decode_momentum(decoder *d, const Qd__Operand *m, bool writes, field_array *array)
{
    TRY(decode_array(d, m, GAUGE_SITE_BYTES, 1, "momentum", writes, array));
    return array->place == ARRAY_ON_DEVICE ? QUARKD_OK : REFUSE(d, "a momentum must be on the device; see CreateLinks");
}

static quarkd_status decode_point(decoder *d, const Qd__Point *m, field_array *array)
{
    if (m->n_site != 4)
        return REFUSE(d, "a point source has 4 coordinates, not %zu", m->n_site);
    TRY(check_point(d->job->summary.dims, m->site, m->spin, m->colour, d->err));
    if (m->spin >= d->shape.spins)
        return REFUSE(d, "a staggered point source has spin 0, not %d", m->spin);
    if (m->slice >= (uint32_t)d->shape.slices)
        return REFUSE(d, "the point source is on slice %u, of %d", m->slice, d->shape.slices);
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
        return REFUSE(d, "the %s is missing", role);
    if (m->point)
        return writes ? REFUSE(d, "the %s cannot be a point source", role) : decode_point(d, m->point, array);
    return decode_array(d, m, (size_t)d->shape.spins * SPIN_BYTES, d->shape.slices, role, writes, array);
}

size_t needs_nothing(const job *j)
{
    return 0;
}

size_t needs_a_slot(const job *j)
{
    const geometry g = job_lattice(j);
    return partials_bytes(&g);
}

size_t staging_bytes(const job *j, const field_array *array)
{
    return array->place == ARRAY_ON_DEVICE ? 0 : job_local_sites(j) * array->site_bytes * (size_t)array->slices;
}
