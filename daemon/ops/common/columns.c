#include "ops/common/columns.h"

quarkd_status decode_columns(decoder *d, const Qd__Columns *m, unsigned takes, columns *c)
{
    if (!m)
        return REFUSE(d, "the spinors are missing");
    TRY(decode_dims(d, m->n_dims, m->dims));
    if (takes & TAKES_GAUGE)
        TRY(takes & TAKES_IN ? decode_plain_gauge(d, m->gauge) : decode_gauge(d, m->gauge));
    if (memcmp(d->job->summary.dims, m->dims, sizeof d->job->summary.dims) != 0)
        return REFUSE(d, "the gauge field and the spinors are on different lattices");
    TRY(decode_shape(d, m->shape));
    if (count_sites(d->job->summary.dims) * (size_t)d->shape.slices > (size_t)d->from->comms->size * MAX_LOCAL_SITES)
        return REFUSE(d, "these spinors have more than the 10^8 sites that each daemon takes");
    const size_t count = takes & TAKES_OUT ? m->n_out : m->n_in;
    if (count < 1 || count > COLUMNS || m->n_in != (takes & TAKES_IN ? count : 0) ||
        m->n_other != (takes & TAKES_OTHER ? count : 0) || m->n_out != (takes & TAKES_OUT ? count : 0))
        return REFUSE(d, "each list of spinors that the job takes must have the same 1 to %d", COLUMNS);
    c->shape = d->shape;
    c->count = (int)count;
    for (size_t i = 0; i < m->n_in; i++)
        TRY(decode_spinor(d, m->in[i], "input", false, &c->in[i]));
    for (size_t i = 0; i < m->n_other; i++)
        TRY(decode_spinor(d, m->other[i], "input", false, &c->other[i]));
    for (size_t i = 0; i < m->n_out; i++) {
        TRY(decode_spinor(d, m->out[i], "output", true, &c->out[i]));
        object *out = d->from->find(d->from, m->out[i]->handle);
        out->holds_source = out->kind == OBJECT_ARRAY;
    }
    return QUARKD_OK;
}

quarkd_status check_place(decoder *d, size_t coordinates, size_t count, const int32_t *momenta, size_t most)
{
    if (coordinates != 4 || count % 3 || count > 3 * most)
        return REFUSE(d, "the job takes a site of 4 coordinates, and up to %zu momenta of 3", most);
    for (size_t i = 0; i < count; i++)
        if (momenta[i] < -MAX_EXTENT || momenta[i] > MAX_EXTENT)
            return REFUSE(d, "a momentum is %d; in units of 2 pi / L it must be from %d to %d", momenta[i], -MAX_EXTENT,
                          MAX_EXTENT);
    return QUARKD_OK;
}
