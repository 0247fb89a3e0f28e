/* Momenta, and the update of links. */
#include "calls/fields.h"

#include <string.h>

/* `energy` may be NULL. */
static quarkd_status change(const quarkd_momentum *p, double keep, double noise, uint64_t seed, uint32_t draw,
                            double *energy, quarkd_error *err)
{
    Qd__ChangeMomentum m = {PROTOBUF_C_MESSAGE_INIT(&qd__change_momentum__descriptor),
                            4,
                            (int *)p->field.dims,
                            OUTPUT(p->field.handle),
                            keep,
                            noise,
                            seed,
                            draw};
    job_reply *done;
    TRY(job_run(p->field.link, &JOB(change_momentum, CHANGE_MOMENTUM, &m), &done, err));
    if (energy)
        *energy = done->result->n_values ? done->result->values[0] : NAN;
    job_reply_free(done);
    return QUARKD_OK;
}

quarkd_status quarkd_momentum_create(quarkd_session *s, const int dims[4], quarkd_momentum **created, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && created, err);
    quarkd_session *home;
    quarkd_momentum *p;
    TRY(home_link(s, &home, err));
    TRY(object_create(s, sizeof *p, &p, err));
    p->field.link = home;
    memcpy(p->field.dims, dims, sizeof p->field.dims);
    quarkd_status status = create_link_array(&p->field, (holding){.kind = HELD_MOMENTUM}, &p->field.handle, err);
    if (!status)
        status = quarkd_momentum_scale(p, 0, err);
    if (status)
        quarkd_momentum_destroy(p);
    else
        *created = p;
    return status;
}

void quarkd_momentum_destroy(quarkd_momentum *p)
{
    if (p)
        field_destroy(&p->field);
}

quarkd_status quarkd_momentum_refresh(quarkd_momentum *p, double keep, uint64_t seed, uint32_t draw, quarkd_error *err)
{
    MUST_NOT_BE_NULL(p, err);
    if (!(fabs(keep) <= 1))
        return fail(err, QUARKD_INVALID, "the part of a momentum to keep is %g; it must be from -1 to 1", keep);
    return change(p, keep, sqrt(1 - keep * keep), seed, draw, NULL, err);
}

quarkd_status quarkd_momentum_scale(quarkd_momentum *p, double factor, quarkd_error *err)
{
    MUST_NOT_BE_NULL(p, err);
    return change(p, factor, 0, 0, 0, NULL, err);
}

quarkd_status quarkd_momentum_energy(const quarkd_momentum *p, double *energy, quarkd_error *err)
{
    MUST_NOT_BE_NULL(p && energy, err);
    return change(p, 1, 0, 0, 0, energy, err);
}

quarkd_status quarkd_momentum_token(quarkd_momentum *p, quarkd_token *token, quarkd_error *err)
{
    MUST_NOT_BE_NULL(p && token, err);
    return holding_token(p->field.link, p->field.handle, token, err);
}

quarkd_status quarkd_momentum_write(quarkd_momentum *p, const double *matrices, quarkd_error *err)
{
    quarkd_token token;
    TRY(quarkd_momentum_token(p, &token, err));
    return quarkd_block_write(p->field.object.session, &token, (int[4]){0}, p->field.dims, matrices, err);
}

quarkd_status quarkd_momentum_read(quarkd_momentum *p, double *matrices, quarkd_error *err)
{
    quarkd_token token;
    TRY(quarkd_momentum_token(p, &token, err));
    return quarkd_block_read(p->field.object.session, &token, (int[4]){0}, p->field.dims, matrices, err);
}

quarkd_status check_momentum(const quarkd_momentum *p, const quarkd_gauge *u, quarkd_error *err)
{
    TRY(check_gauge(u, err));
    return p->field.link == u->field.link
               ? QUARKD_OK
               : fail(err, QUARKD_INVALID, "the momentum and the gauge field are of different sessions");
}

quarkd_status quarkd_gauge_update(const quarkd_gauge *u, const quarkd_momentum *p, double step, bool reunitarise,
                                  quarkd_gauge **updated, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && p && updated, err);
    TRY(check_momentum(p, u, err));
    quarkd_transform how = quarkd_transform_of(QUARKD_MOMENTUM_STEP);
    how.parameters[0] = step;
    how.parameters[1] = reunitarise;
    return gauge_transform(u, &how, INPUT(p->field.handle), NULL, updated, err);
}
