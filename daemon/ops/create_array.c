/* Makes an array on the device: a spinor of zeros, or links that are all NaN until they are written. */
#include "ops/common/operation.h"

#include <sys/random.h>

typedef struct {
    size_t site_bytes;
    int slices;
    uint8_t secret[SECRET_BYTES];
} array_request;

static quarkd_status decode_array(decoder *d, size_t count, const int32_t *dims, size_t site_bytes, int slices)
{
    array_request *r = d->job->request;
    *r = (array_request){site_bytes, slices};
    if (getrandom(r->secret, SECRET_BYTES, 0) != SECRET_BYTES)
        return fail(d->err, QUARKD_UNAVAILABLE, "the daemon cannot get random bytes for a token");
    return decode_dims(d, count, dims);
}

static quarkd_status decode_new_spinor(decoder *d)
{
    const Qd__CreateSpinor *m = d->message->create_spinor;
    TRY(decode_shape(d, m->shape));
    return decode_array(d, m->n_dims, m->dims, (size_t)d->shape.spins * SPIN_BYTES, d->shape.slices);
}

static quarkd_status decode_new_links(decoder *d)
{
    const Qd__CreateLinks *m = d->message->create_links;
    return decode_array(d, m->n_dims, m->dims, GAUGE_SITE_BYTES, 1 + m->fat_and_long);
}

static size_t need(const job *j)
{
    const array_request *r = j->request;
    return job_local_sites(j) * r->site_bytes * (size_t)r->slices;
}

static quarkd_status start(job *j)
{
    const array_request *r = j->request;
    object model = {.kind = OBJECT_ARRAY, .site_bytes = r->site_bytes, .slices = r->slices};
    memcpy(model.dims, j->summary.dims, sizeof model.dims);
    memcpy(model.secret, r->secret, sizeof model.secret);
    return store_create_array(&j->context->store, j->share.account, &model, r->site_bytes == GAUGE_SITE_BYTES,
                              &j->created, &j->error);
}

const operation create_spinor_operation = {
    QD__JOB__KIND_CREATE_SPINOR, "field", sizeof(array_request), decode_new_spinor, need, start, .is_immediate = true};
const operation create_links_operation = {
    QD__JOB__KIND_CREATE_LINKS, "field", sizeof(array_request), decode_new_links, need, start, .is_immediate = true};
