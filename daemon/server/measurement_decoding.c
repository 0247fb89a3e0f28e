/* Sources, smearing, contractions and transformations of links. */
#include "server/decoder.h"

#include <string.h>

enum { TAKES_GAUGE = 1, TAKES_IN = 2, TAKES_OTHER = 4, TAKES_OUT = 8 };

static quarkd_status decode_plain_gauge(decoder *d, uint64_t handle)
{
    TRY(decode_gauge(d, handle));
    if (d->job->gauge->sets > 1)
        return fail(d->err, QUARKD_INVALID, "this field holds fat and long links, which only asqtad and hisq can use");
    return QUARKD_OK;
}

static quarkd_status decode_columns(decoder *d, const Qd__Columns *m, unsigned takes, columns *c)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the spinors are missing");
    TRY(decode_dims(d, m->n_dims, m->dims));
    if (takes & TAKES_GAUGE)
        TRY(takes & TAKES_IN ? decode_plain_gauge(d, m->gauge) : decode_gauge(d, m->gauge));
    if (memcmp(d->job->dims, m->dims, sizeof d->job->dims) != 0)
        return fail(d->err, QUARKD_INVALID, "the gauge field and the spinors are on different lattices");
    TRY(decode_shape(d, m->shape));
    if (count_sites(d->job->dims) * (size_t)d->shape.slices > (size_t)d->session->comms->size * MAX_LOCAL_SITES)
        return fail(d->err, QUARKD_INVALID, "these spinors have more than the 10^8 sites that each daemon takes");
    const size_t count = takes & TAKES_OUT ? m->n_out : m->n_in;
    if (count < 1 || count > COLUMNS || m->n_in != (takes & TAKES_IN ? count : 0) ||
        m->n_other != (takes & TAKES_OTHER ? count : 0) || m->n_out != (takes & TAKES_OUT ? count : 0))
        return fail(d->err, QUARKD_INVALID, "each list of spinors that the job takes must have the same 1 to %d",
                    COLUMNS);
    c->shape = d->shape;
    c->count = (int)count;
    for (size_t i = 0; i < m->n_in; i++)
        TRY(decode_spinor(d, m->in[i], "input", false, &c->in[i]));
    for (size_t i = 0; i < m->n_other; i++)
        TRY(decode_spinor(d, m->other[i], "input", false, &c->other[i]));
    for (size_t i = 0; i < m->n_out; i++) {
        TRY(decode_spinor(d, m->out[i], "output", true, &c->out[i]));
        object *out = session_object(d->session, m->out[i]->handle);
        out->holds_source = out->kind == OBJECT_ARRAY;
        for (size_t k = 0; k < count; k++)
            TRY(check_apart(d, &c->out[i], &c->in[k], "input"));
        for (size_t k = 0; k < i; k++)
            TRY(check_apart(d, &c->out[i], &c->out[k], "output before it"));
    }
    return QUARKD_OK;
}

static quarkd_status check_place(decoder *d, size_t coordinates, size_t count, const int32_t *momenta, size_t most)
{
    if (coordinates != 4 || count % 3 || count > 3 * most)
        return fail(d->err, QUARKD_INVALID, "the job takes a site of 4 coordinates, and up to %zu momenta of 3", most);
    for (size_t i = 0; i < count; i++)
        if (momenta[i] < -MAX_EXTENT || momenta[i] > MAX_EXTENT)
            return fail(d->err, QUARKD_INVALID, "a momentum is %d; in units of 2 pi / L it must be from %d to %d",
                        momenta[i], -MAX_EXTENT, MAX_EXTENT);
    return QUARKD_OK;
}

quarkd_status decode_sources(decoder *d, const Qd__MakeSources *m)
{
    source_request *r = &d->job->request.source;
    const bool noise = m->kind == QUARKD_Z2_NOISE || m->kind == QUARKD_Z4_NOISE;
    *r = (source_request){.kind = as_int(m->kind),
                          .time_step = as_int(m->time_step),
                          .slice = as_int(m->slice),
                          .gamma = as_int(m->gamma),
                          .sites = as_int(m->sites),
                          .all_spins = m->all_spins,
                          .all_colours = m->all_colours,
                          .linked_spins = m->linked_spins,
                          .hit = m->hit};
    TRY(decode_columns(d, m->columns,
                       TAKES_OUT | (noise                                 ? TAKES_GAUGE
                                    : m->kind == QUARKD_SEQUENTIAL_SOURCE ? TAKES_IN
                                                                          : 0),
                       &r->columns));
    TRY(check_place(d, m->n_site, m->n_momentum, m->momentum, 1));
    r->key = noise ? m->seed ^ (m->noise_checksum ? m->noise_checksum : d->job->gauge->noise_checksum) : 0;
    memcpy(r->site, m->site, sizeof r->site);
    for (size_t mu = 0; mu < m->n_momentum; mu++)
        r->momentum[mu] = m->momentum[mu];
    return source_check(r, d->job->dims, d->err);
}

quarkd_status decode_smear(decoder *d, const Qd__Smear *m)
{
    smear_request *r = &d->job->request.smear;
    *r = (smear_request){.kind = as_int(m->kind), m->width, as_int(m->steps), as_int(m->stride)};
    if (m->kind > QUARKD_WALL_SINK)
        return fail(d->err, QUARKD_INVALID, "this daemon has no smearing number %d", (int)r->kind);
    const bool gaussian = r->kind == QUARKD_GAUSSIAN;
    if (!gaussian && (m->width != 0 || m->steps > 1 || m->stride))
        return fail(d->err, QUARKD_INVALID, "a wall sink has no width, steps or stride");
    TRY(decode_columns(d, m->columns, TAKES_IN | TAKES_OUT | (gaussian ? TAKES_GAUGE : 0), &r->columns));
    return gaussian ? check_gaussian(r->width, r->steps, r->stride, r->columns.shape.spins, d->err) : QUARKD_OK;
}

quarkd_status decode_contract(decoder *d, const Qd__Contract *m)
{
    contraction_request *r = &d->job->request.contraction;
    *r = (contraction_request){.kind = as_int(m->kind),
                               .source_gamma = m->has_source_gamma ? as_int(m->source_gamma) : EVERY,
                               .periodic = m->periodic};
    TRY(decode_columns(d, m->columns, TAKES_IN | TAKES_OTHER, &r->columns));
    TRY(check_place(d, m->n_origin, m->n_momenta, m->momenta, MAX_MOMENTA));
    memcpy(r->origin, m->origin, sizeof r->origin);
    if (m->n_twist_angles && m->n_twist_angles != COUNT(r->twist_angles))
        return fail(d->err, QUARKD_INVALID,
                    "a contraction takes a twist angle for each of its two propagators, or none");
    for (size_t i = 0; i < m->n_twist_angles; i++)
        r->twist_angles[i] = m->twist_angles[i];
    r->momentum_count = m->n_momenta ? (int)m->n_momenta / 3 : 1;
    for (size_t i = 0; i < m->n_momenta; i++)
        r->momenta[i / 3][i % 3] = (short)m->momenta[i];
    return contraction_check(r, d->job->dims, d->err);
}

quarkd_status decode_transform(decoder *d, const Qd__TransformGauge *m)
{
    transform_request *r = &d->job->request.transform;
    *r = (transform_request){{as_int(m->kind), as_int(m->steps), .spatial = m->spatial}};
    link_transform *how = &r->how;
    if (m->n_parameters > COUNT(how->parameters))
        return fail(d->err, QUARKD_INVALID, "a transformation has up to %d parameters", COUNT(how->parameters));
    for (size_t i = 0; i < COUNT(how->parameters); i++)
        how->parameters[i] = i < m->n_parameters ? m->parameters[i] : transform_default(how->kind, (int)i);
    if (!how->steps && how->kind >= QUARKD_TWIST)
        how->steps = 1;
    TRY(decode_plain_gauge(d, m->gauge));
    TRY(check_transform(how, d->err));
    if ((how->kind == QUARKD_MOMENTUM_STEP) != (m->momentum != NULL))
        return fail(d->err, QUARKD_INVALID, "an update takes a momentum, and no other transformation does");
    return m->momentum ? decode_momentum_operand(d, m->momentum, false, &r->momentum) : QUARKD_OK;
}
