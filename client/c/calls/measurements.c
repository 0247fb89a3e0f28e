/* Sources, smearing and contractions. */
#include "calls/columns.h"
#include "rules.h"

#include <string.h>

quarkd_status quarkd_make_sources(const quarkd_gauge *u, const quarkd_source *given, int count,
                                  quarkd_spinor *const *from, quarkd_spinor *const *out, quarkd_error *err)
{
    quarkd_source how = QUARKD_SOURCE_INIT;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_source, gamma), err));
    const bool noise = is_noise(how.kind), sequential = how.kind == QUARKD_SEQUENTIAL_SOURCE;
    MUST_NOT_BE_NULL(given && out && (u || !noise) && (from || !sequential), err);
    columns c = {noise ? u : NULL, count, {[IN] = sequential ? from : NULL, [OUT] = out}};
    TRY(columns_check(&c, err));
    Qd__MakeSources m = QD__MAKE_SOURCES__INIT;
    m.columns = &c.message;
    COPY_MEMBERS(quarkd_source, &how, Qd__MakeSources, &m);
    m.n_site = 4;
    m.site = how.site;
    m.n_momentum = 3;
    m.momentum = how.momentum;
    m.noise_checksum = noise ? u->noise_checksum : 0;
    TRY(columns_run(&c, &JOB(make_sources, MAKE_SOURCES, &m), NULL, err));
    for (int i = 0; i < count; i++)
        out[i]->label = label_of_source(&how, sequential ? &from[i]->label : NULL, m.noise_checksum,
                                        c.model->field.dims, c.model->shape.spins);
    return QUARKD_OK;
}

quarkd_status quarkd_smearing_check(const quarkd_smearing *given, int spins, quarkd_error *err)
{
    quarkd_smearing how = QUARKD_SMEARING_INIT;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_smearing, stride), err));
    return how.kind == QUARKD_GAUSSIAN ? check_gaussian(how.width, how.steps, how.stride, spins, err) : QUARKD_OK;
}

quarkd_status quarkd_smear(const quarkd_gauge *u, const quarkd_smearing *given, int count, quarkd_spinor *const *in,
                           quarkd_spinor *const *out, quarkd_error *err)
{
    quarkd_smearing how = QUARKD_SMEARING_INIT;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_smearing, stride), err));
    MUST_NOT_BE_NULL(given && in && out && (u || how.kind != QUARKD_GAUSSIAN), err);
    columns c = {how.kind == QUARKD_GAUSSIAN ? u : NULL, count, {[IN] = in, [OUT] = out}};
    TRY(columns_check(&c, err));
    if (how.kind == QUARKD_WALL_SINK)
        TRY(check_wall_sink(&in[0]->label, c.model->field.dims, c.model->shape.spins, err));

    Qd__Smear m = QD__SMEAR__INIT;
    m.columns = &c.message;
    COPY_MEMBERS(quarkd_smearing, &how, Qd__Smear, &m);
    TRY(columns_run(&c, &JOB(smear, SMEAR, &m), NULL, err));
    for (int i = 0; i < count; i++) {
        out[i]->label = in[i]->label;
        out[i]->label.is_source = true;
    }
    return QUARKD_OK;
}

int quarkd_channels(quarkd_contraction_kind kind, int spins)
{
    return count_channels(kind, spins);
}

/* Contracts in several jobs, each with as many momenta as one reply has room for. */
quarkd_status quarkd_contract(const quarkd_contraction *given, int count, quarkd_spinor *const *first,
                              quarkd_spinor *const *second, double *values, quarkd_error *err)
{
    quarkd_contraction how = QUARKD_CONTRACTION_INIT;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_contraction, periodic), err));
    MUST_NOT_BE_NULL(given && first && values && (how.momenta || !how.momentum_count), err);
    if (how.momentum_count < 0)
        return fail(err, QUARKD_INVALID, "the number of momenta is %d", how.momentum_count);
    columns c = {NULL, count, {first, second ? second : first}};
    TRY(columns_check(&c, err));
    if (how.basis > QUARKD_PHYSICAL_BASIS)
        return fail(err, QUARKD_INVALID, "the basis is the twisted or the physical one");
    const labelled_contraction labelled = {&how, &first[0]->label, &c.lists[OTHER][0]->label, c.model->field.dims,
                                           c.model->shape.spins};
    TRY(check_contraction(&labelled, err));
    double angles[] = {labelled.first->shown.twist_angle, labelled.second->shown.twist_angle};
    const bool physical =
        how.kind == QUARKD_NUCLEON || (how.kind == QUARKD_MESONS && how.basis == QUARKD_PHYSICAL_BASIS);

    Qd__Contract m = QD__CONTRACT__INIT;
    m.columns = &c.message;
    m.kind = how.kind;
    m.n_origin = 4;
    m.origin = how.origin;
    m.has_source_gamma = how.source_gamma != QUARKD_SAME_GAMMA;
    m.source_gamma = m.has_source_gamma ? (uint32_t)how.source_gamma : 0;
    m.periodic = how.periodic || labelled.second->shown.boundary[3] == 1;
    m.twist_angles = angles;
    m.n_twist_angles = physical ? COUNT(angles) : 0;

    const size_t channels = (size_t)count_channels(how.kind, c.model->shape.spins),
                 row = 2 * (size_t)c.model->field.dims[3];
    const size_t all = how.momentum_count ? (size_t)how.momentum_count : 1, room = MAX_VALUES / (channels * row);
    const size_t most = room < 1 ? 1 : room < MAX_MOMENTA ? room : MAX_MOMENTA;
    for (size_t start = 0; start < all; start += most) {
        const size_t now = all - start < most ? all - start : most;
        m.n_momenta = how.momentum_count ? 3 * now : 0;
        m.momenta = how.momentum_count ? (int *)how.momenta + 3 * start : NULL;
        job_reply *done;
        TRY(columns_run(&c, &JOB(contract, CONTRACT, &m), &done, err));
        const bool whole = done->result->n_values == channels * now * row;
        for (size_t channel = 0; whole && channel < channels; channel++)
            memcpy(values + (channel * all + start) * row, done->result->values + channel * now * row,
                   now * row * sizeof *values);
        job_reply_free(done);
        if (!whole)
            return fail(err, QUARKD_INVALID, "the daemon's contraction has another size than this library expects");
    }
    blank_out_unknown(&labelled, values);
    return QUARKD_OK;
}
