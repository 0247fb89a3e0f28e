/* Applies a weighted sum of covariant hops, one or more times. */
#include "measure/smearing.h"
#include "ops/common/columns.h"

static quarkd_status decode(decoder *d)
{
    const Qd__Stencil *m = d->message->stencil;
    smear_request *r = d->job->request;
    *r = (smear_request){.steps = m->steps ? as_int(m->steps) : 1, m->stride ? as_int(m->stride) : 1, true};
    TRY(decode_columns(d, m->columns, TAKES_GAUGE | TAKES_IN | TAKES_OUT, &r->columns));
    if (r->steps > MAX_STEPS || r->stride > 2)
        return REFUSE(d, "a stencil takes up to %d steps, with hops of 1 or 2 links", MAX_STEPS);
    if (m->n_weights != 2 * (size_t)COUNT(r->weights) || m->n_boundary != 4)
        return REFUSE(d, "a stencil has 9 complex weights, and 4 signs for the boundary");
    for (size_t i = 0; i < m->n_weights; i++)
        if (!isfinite(r->weights[i / 2][i % 2] = m->weights[i]))
            return REFUSE(d, "a weight of the stencil is a NaN or an infinity");
    for (int mu = 0; mu < 4; mu++) {
        if (m->boundary[mu] != 1 && m->boundary[mu] != -1)
            return REFUSE(d, "the boundary's sign in %c is %d; it must be 1 or -1", "xyzt"[mu], m -> boundary[mu]);
        r->flips |= (m->boundary[mu] < 0) << mu;
    }
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    const smear_request *r = j->request;
    return job_local_sites(j) * shape_bytes(r->columns.shape) * (size_t)(r->steps > 1 ? r->columns.count : 0);
}

static quarkd_status start(job *j)
{
    const smear_request *r = j->request;
    const geometry g = lattice_of_columns(j, &r->columns);
    return gaussian_create(j->gauge, &g, r, &j->task, &j->error);
}

const operation stencil_operation = {QD__JOB__KIND_STENCIL, "stencil", sizeof(smear_request), decode, need, start,
                                     .fills_outputs = true};
