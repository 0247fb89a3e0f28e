/* Finds the lowest eigenvectors of the spatial Laplacian. */
#include "measure/laplacian.h"
#include "ops/common/columns.h"

static quarkd_status decode(decoder *d)
{
    const Qd__LaplacianVectors *m = d->message->laplacian_vectors;
    laplacian_request *r = d->job->request;
    *r = (laplacian_request){.count = as_int(m->count), m->tolerance != 0 ? m->tolerance : 1e-10};
    TRY(decode_lattice_of_lists(d, m->columns, TAKES_GAUGE | TAKES_OUT));
    TRY(decode_list(d, m->columns, TAKES_OUT, &r->out));
    const int *dims = d->job->summary.dims;
    const size_t dimension = 3 * count_sites(dims) / (size_t)dims[3];
    if (d->job->gauge->sets > 1 || !d->job->gauge->unitary)
        return REFUSE(d, "the Laplacian's eigenvectors need plain, unitary links");
    if (r->count < 1 || (size_t)r->count > dimension)
        return REFUSE(d, "%d eigenvectors are asked for; the Laplacian on this lattice has 1 to %zu", r->count,
                      dimension);
    if (r->out.shape.spins != 4 || r->out.shape.slices != 1 || r->out.count != (r->count - 1) / 4 + 1)
        return REFUSE(d, "%d eigenvectors take %d spinors of four spins and one slice", r->count,
                      (r->count - 1) / 4 + 1);
    if (!(r->tolerance > 0 && r->tolerance < 1))
        return REFUSE(d, "the tolerance is %g; it must be between 0 and 1", r->tolerance);
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    const geometry g = job_lattice(j);
    return laplacian_bytes(&g, j->request);
}

static quarkd_status start(job *j)
{
    const geometry g = job_lattice(j);
    return laplacian_create(j->gauge, &g, j->request, &j->task, &j->error);
}

const operation laplacian_vectors_operation = {
    QD__JOB__KIND_LAPLACIAN_VECTORS, "laplacian", sizeof(laplacian_request), decode, need, start};
