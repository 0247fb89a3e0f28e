/* Makes linear combinations of spinors. */
#include "measure/algebra.h"
#include "ops/common/columns.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Combine *m = d->message->combine;
    combine_request *r = d->job->request;
    *r = (combine_request){.by_time = m->by_time, m->open_spins, m->conjugate};
    TRY(decode_lattice_of_lists(d, m->columns, TAKES_IN | TAKES_OUT));
    TRY(decode_list(d, m->columns, TAKES_IN, &r->in));
    TRY(decode_list(d, m->columns, TAKES_OUT, &r->out));
    if (!r->open_spins && r->in.shape.spins != r->out.shape.spins)
        return REFUSE(d, "the inputs and the outputs differ in their spins, which must then be open");
    TRY(check_place(d, m->n_origin, m->n_momentum, m->momentum, 1));
    if (m->n_signs % 4 || m->n_signs > 4)
        return REFUSE(d, "the signs are four numbers, or none");
    memcpy(r->origin, m->origin, sizeof r->origin);
    for (size_t mu = 0; mu < m->n_momentum; mu++)
        r->momentum[mu] = m->momentum[mu];
    for (size_t mu = 0; mu < m->n_signs; mu++)
        r->signs[mu] = m->signs[mu];
    const int *dims = d->job->summary.dims;
    TRY(check_point(dims, r->origin, 0, 0, d->err));
    const size_t count = (size_t)count_rows(&r->in, r->open_spins) * (size_t)count_rows(&r->out, r->open_spins) *
                         (size_t)(r->by_time ? dims[3] : 1);
    if (count > MAX_COEFFICIENTS || !m->matrix)
        return REFUSE(d, "a combination needs a buffer with its %zu coefficients, and may have %d", count,
                      MAX_COEFFICIENTS);
    return decode_buffer(d, m->matrix, count * sizeof(double complex), "matrix", false, &r->matrix);
}

static size_t need(const job *j)
{
    const combine_request *r = j->request;
    const geometry g = job_lattice(j);
    return list_staging_bytes(&g, &r->in) + list_staging_bytes(&g, &r->out);
}

static quarkd_status start(job *j)
{
    const combine_request *r = j->request;
    const geometry g = with_shape(job_lattice(j), r->in.shape);
    return combination_create(j->context->device, &g, r, &j->task, &j->error);
}

const operation combine_operation = {QD__JOB__KIND_COMBINE, "combination", sizeof(combine_request), decode, need, start,
                                     .fills_outputs = true};
