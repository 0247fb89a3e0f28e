#include "ops/common/columns.h"

/* A solve for a spinor that the daemon has made is held to the slice rule. */
static quarkd_status decode_output(decoder *d, const Qd__Operand *m, field_array *array)
{
    TRY(decode_spinor(d, m, "output", true, array));
    object *out = d->from->find(d->from, m->handle);
    out->holds_source = out->kind == OBJECT_ARRAY;
    return QUARKD_OK;
}

quarkd_status decode_lattice_of_lists(decoder *d, const Qd__Columns *m, unsigned takes)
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
    if ((m->n_in && !(takes & TAKES_IN)) || (m->n_other && !(takes & TAKES_OTHER)) ||
        (m->n_out && !(takes & TAKES_OUT)))
        return REFUSE(d, "the job has a list of spinors that it does not take");
    return QUARKD_OK;
}

quarkd_status decode_list(decoder *d, const Qd__Columns *m, unsigned which, field_list *list)
{
    const size_t count = which == TAKES_IN ? m->n_in : which == TAKES_OTHER ? m->n_other : m->n_out;
    Qd__Operand *const *operands = which == TAKES_IN ? m->in : which == TAKES_OTHER ? m->other : m->out;
    TRY(decode_shape(d, m->shape));
    d->shape.spins = which != TAKES_IN && m->other_spins ? as_int(m->other_spins) : d->shape.spins;
    TRY(check_shape(list->shape = d->shape, d->err));
    if (count < 1 || count > MAX_CONTRACTED)
        return REFUSE(d, "a list has 1 to %d spinors, not %zu", MAX_CONTRACTED, count);
    for (size_t i = 0; i < count; i++)
        TRY(which == TAKES_OUT ? decode_output(d, operands[i], &list->arrays[i])
                               : decode_spinor(d, operands[i], "input", false, &list->arrays[i]));
    list->count = (int)count;
    return QUARKD_OK;
}

quarkd_status check_columns(decoder *d, const Qd__Columns *m, unsigned takes)
{
    const size_t count = takes & TAKES_OUT ? m->n_out : m->n_in;
    if (count < 1 || count > COLUMNS || m->n_in != (takes & TAKES_IN ? count : 0) ||
        m->n_other != (takes & TAKES_OTHER ? count : 0) || m->n_out != (takes & TAKES_OUT ? count : 0))
        return REFUSE(d, "each list of spinors that the job takes must have the same 1 to %d", COLUMNS);
    return QUARKD_OK;
}

quarkd_status decode_columns(decoder *d, const Qd__Columns *m, unsigned takes, columns *c)
{
    TRY(decode_lattice_of_lists(d, m, takes));
    TRY(check_columns(d, m, takes));
    c->shape = d->shape;
    c->count = (int)(takes & TAKES_OUT ? m->n_out : m->n_in);
    for (size_t i = 0; i < m->n_in; i++)
        TRY(decode_spinor(d, m->in[i], "input", false, &c->in[i]));
    for (size_t i = 0; i < m->n_out; i++)
        TRY(decode_output(d, m->out[i], &c->out[i]));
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
