/* A gauge field's handle, and the fields that the daemon makes. */
#include "calls/fields.h"
#include "rules.h"

#include <string.h>

quarkd_status gauge_create(quarkd_session *s, const int dims[4], quarkd_gauge **u, quarkd_error *err)
{
    quarkd_session *home;
    TRY(home_link(s, &home, err));
    TRY(object_create(s, sizeof **u, u, err));
    (*u)->field.link = home;
    (*u)->plaquette = NAN;
    memcpy((*u)->field.dims, dims, sizeof(int[4]));
    return QUARKD_OK;
}

quarkd_status gauge_create_beside(const quarkd_gauge *from, quarkd_gauge **u, quarkd_error *err)
{
    TRY(gauge_create(from->field.object.session, from->field.dims, u, err));
    (*u)->field.link = from->field.link;
    (*u)->in_blocks = from->in_blocks;
    return QUARKD_OK;
}

quarkd_status gauge_hand_over(quarkd_gauge *u, quarkd_status status, quarkd_gauge **gauge)
{
    if (status)
        quarkd_gauge_destroy(u);
    else
        *gauge = u;
    return status;
}

size_t gauge_links_bytes(const quarkd_gauge *u)
{
    return count_sites(u->field.dims) * GAUGE_SITE_BYTES * (u->fat_and_long ? 2 : 1);
}

quarkd_status gauge_run_creation(quarkd_gauge *u, Qd__Job *job, double *values, size_t room, quarkd_error *err)
{
    job_reply *done;
    TRY(job_run(u->field.link, job, &done, err));
    const Qd__GaugeResult *about = done->result->gauge;
    if (about && about->n_dims == 4) {
        u->plaquette = about->plaquette;
        u->checksum = about->checksum;
        u->noise_checksum = u->noise_checksum ? u->noise_checksum : about->noise_checksum;
        u->fat_and_long = about->fat_and_long;
        u->open = about->open;
        memcpy(u->field.dims, about->dims, sizeof u->field.dims);
    }
    for (size_t i = 0; i < room && i < done->result->n_values; i++)
        values[i] = done->result->values[i];
    holding model = {
        .kind = HELD_GAUGE, .region = u->field.object.region, .fat_and_long = u->fat_and_long, .phases = u->phases};
    memcpy(model.dims, u->field.dims, sizeof model.dims);
    const quarkd_status status = holding_add(u->field.link, done, model, &u->field.handle, err);
    job_reply_free(done);
    return status;
}

quarkd_status check_gauge(const quarkd_gauge *u, quarkd_error *err)
{
    return u->field.handle ? QUARKD_OK
                           : fail(err, QUARKD_INVALID, "the gauge field is not ready; call quarkd_gauge_finish first");
}

void gauge_drop_links(quarkd_gauge *u)
{
    session_release_handle(u->field.link, u->links);
    u->links = 0;
}

quarkd_status quarkd_gauge_generate(quarkd_session *s, const quarkd_chain *given, const quarkd_gauge *from, int sweeps,
                                    double *plaquettes, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && given && gauge, err);
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    TRY(take_struct(&chain, given, AS_RELEASED(quarkd_chain, sweeps_done), err));
    if (from && (from->field.object.session != s || memcmp(from->field.dims, chain.dims, sizeof chain.dims) != 0))
        return fail(err, QUARKD_INVALID, "the field to continue from is of another session or another lattice");
    if (chain.sweeps_done < 0 || chain.sweeps_done > INT32_MAX)
        return fail(err, QUARKD_INVALID, "a chain has from 0 to 2^31 sweeps done");
    if (from)
        TRY(check_gauge(from, err));
    Qd__GenerateGauge m = QD__GENERATE_GAUGE__INIT;
    m.n_dims = 4;
    m.dims = chain.dims;
    m.from = from ? from->field.handle : 0;
    m.start = chain.start;
    m.beta = chain.beta;
    m.seed = chain.seed;
    m.sweeps_done = !from ? 0 : (uint32_t)(from->sweeps ? from->sweeps : chain.sweeps_done);
    m.sweeps = (uint32_t)sweeps;
    m.overrelaxations = (uint32_t)chain.overrelaxations;
    quarkd_gauge *u;
    TRY(gauge_create(s, chain.dims, &u, err));
    u->sweeps = (int)(m.sweeps_done + m.sweeps);
    return gauge_hand_over(
        u, gauge_run_creation(u, &JOB(generate_gauge, GENERATE_GAUGE, &m), plaquettes, plaquettes ? m.sweeps : 0, err),
        gauge);
}

quarkd_status gauge_transform(const quarkd_gauge *from, const quarkd_transform *given, Qd__Operand *momentum,
                              double *values, quarkd_gauge **gauge, quarkd_error *err)
{
    quarkd_transform how = quarkd_transform_of(QUARKD_APE);
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_transform, spatial), err));
    TRY(check_gauge(from, err));
    Qd__TransformGauge m = QD__TRANSFORM_GAUGE__INIT;
    m.gauge = from->field.handle;
    COPY_MEMBERS(quarkd_transform, &how, Qd__TransformGauge, &m);
    m.n_parameters = COUNT(how.parameters);
    m.parameters = how.parameters;
    m.momentum = momentum;
    quarkd_gauge *u;
    TRY(gauge_create_beside(from, &u, err));
    /* A daemon that was sent the field again, after a restart, does not know what it was made from. */
    u->noise_checksum = momentum ? 0 : from->noise_checksum;
    return gauge_hand_over(
        u, gauge_run_creation(u, &JOB(transform_gauge, TRANSFORM_GAUGE, &m), values, values ? SIZE_MAX : 0, err),
        gauge);
}

quarkd_status quarkd_transform_check(const quarkd_transform *given, quarkd_error *err)
{
    quarkd_transform how = quarkd_transform_of(QUARKD_APE);
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_transform, spatial), err));
    const double *p = how.parameters;
    return check_transform(&(link_transform){how.kind, how.steps, {p[0], p[1], p[2], p[3]}, how.spatial}, err);
}

quarkd_status quarkd_gauge_transform(const quarkd_gauge *from, const quarkd_transform *how, double *values,
                                     quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(from && how && gauge, err);
    return gauge_transform(from, how, NULL, values, gauge, err);
}

const int *quarkd_gauge_dims(const quarkd_gauge *u)
{
    return u ? u->field.dims : NULL;
}

bool quarkd_gauge_is_open(const quarkd_gauge *u)
{
    return u && u->open;
}

double quarkd_gauge_plaquette(const quarkd_gauge *u)
{
    return u ? u->plaquette : NAN;
}

uint64_t quarkd_gauge_checksum(const quarkd_gauge *u)
{
    return u ? u->checksum : 0;
}

void quarkd_gauge_destroy(quarkd_gauge *u)
{
    if (!u)
        return;
    gauge_drop_links(u);
    field_destroy(&u->field);
}
