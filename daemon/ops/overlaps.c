/* Takes the inner products of two lists of spinors on each time slice. */
#include "measure/products.h"
#include "ops/common/columns.h"

typedef struct {
    field_list first, second;
    field_array values;
    bool open_spins;
    int summed, origin[4], momentum_count;
    short momenta[MAX_ALGEBRA_MOMENTA][3];
} overlaps_request;

static quarkd_status decode(decoder *d)
{
    const Qd__Overlaps *m = d->message->overlaps;
    overlaps_request *r = d->job->request;
    *r = (overlaps_request){.open_spins = m->open_spins, m->summed ? as_int(m->summed) : 1};
    TRY(decode_lattice_of_lists(d, m->columns, TAKES_IN | TAKES_OTHER));
    TRY(decode_list(d, m->columns, TAKES_IN, &r->first));
    TRY(decode_list(d, m->columns, TAKES_OTHER, &r->second));
    if (!r->open_spins && r->first.shape.spins != r->second.shape.spins)
        return REFUSE(d, "the two lists differ in their spins, which must then be open");
    if (r->first.count % r->summed || r->second.count % r->summed)
        return REFUSE(d, "lists of %d and %d spinors cannot be summed %d at a time", r->first.count, r->second.count,
                      r->summed);
    TRY(check_place(d, m->n_origin, m->n_momenta, m->momenta, MAX_ALGEBRA_MOMENTA));
    memcpy(r->origin, m->origin, sizeof r->origin);
    r->momentum_count = m->n_momenta ? (int)m->n_momenta / 3 : 1;
    for (size_t i = 0; i < m->n_momenta; i++)
        r->momenta[i / 3][i % 3] = (short)m->momenta[i];
    const int *dims = d->job->summary.dims;
    TRY(check_point(dims, r->origin, 0, 0, d->err));
    const size_t count = (size_t)(count_rows(&r->first, r->open_spins) / r->summed) *
                         (size_t)(count_rows(&r->second, r->open_spins) / r->summed) * (size_t)dims[3] *
                         (size_t)r->momentum_count;
    if (count > MAX_OVERLAPS || !m->values)
        return REFUSE(d, "the inner products need a buffer for their %zu values, and one job gives %d at most", count,
                      MAX_OVERLAPS);
    return decode_buffer(d, m->values, count * sizeof(double complex), "result", true, &r->values);
}

static size_t need(const job *j)
{
    const overlaps_request *r = j->request;
    const geometry g = job_lattice(j);
    return list_staging_bytes(&g, &r->first) + list_staging_bytes(&g, &r->second);
}

static quarkd_status start(job *j)
{
    const overlaps_request *r = j->request;
    const geometry g = with_shape(job_lattice(j), r->first.shape);
    device *d = j->context->device;
    const products_plan plan = {&r->first,     &r->second,
                                r->open_spins, r->summed,
                                r->origin,     r->momentum_count,
                                r->momenta,    .values = r->values.home == d->comms->rank ? r->values.data : NULL};
    return products_create(d, &g, &plan, &j->task, &j->error);
}

const operation overlaps_operation = {
    QD__JOB__KIND_OVERLAPS, "inner products", sizeof(overlaps_request), decode, need, start};
