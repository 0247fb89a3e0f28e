/* Sources, smearing and contractions. */
#include "calls/fields.h"
#include "rules.h"

#include <string.h>

enum { IN, OTHER, OUT, LISTS };

/* The fields of a job. A list is NULL if the job does not take it. */
typedef struct {
    const quarkd_gauge *gauge;
    int count;
    quarkd_spinor *const *lists[LISTS];
    /* Filled in. */
    const quarkd_spinor *model; /* the first spinor that has a shape */
    Qd__Columns message;
    Qd__Shape shape;
    operand_message operands[LISTS][MAX_COLUMNS];
    Qd__Operand *pointers[LISTS][MAX_COLUMNS];
} columns;

static quarkd_status check_columns(columns *c, quarkd_error *err)
{
    if (c->count < 1 || c->count > MAX_COLUMNS)
        return fail(err, QUARKD_INVALID, "the call takes 1 to %d spinors, not %d", MAX_COLUMNS, c->count);
    for (int n = LISTS * c->count - 1; n >= 0; n--) {
        const quarkd_spinor *v = c->lists[n % LISTS] ? c->lists[n % LISTS][n / LISTS] : NULL;
        c->model = v && v->kind != SPINOR_POINT ? v : c->model;
    }
    if (!c->model)
        return fail(err, QUARKD_INVALID, "the call needs shared or resident spinors, and was given points or NULL");
    const field *on = c->gauge ? &c->gauge->field : &c->model->field;
    for (int n = 0; n < LISTS * c->count; n++)
        if (c->lists[n % LISTS])
            TRY(check_spinor(c->lists[n % LISTS][n / LISTS], on->object.session, on->dims, c->model->shape,
                             n % LISTS == OUT ? "output" : "input", err));
    return c->gauge ? check_gauge(c->gauge, err) : QUARKD_OK;
}

static quarkd_status encode_columns(columns *c, quarkd_session **link, quarkd_error *err)
{
    Qd__Columns *m = &c->message;
    const quarkd_spinor *in = c->lists[IN] ? c->lists[IN][0] : NULL;
    *link = link_of_spinors(c->lists[OUT] ? c->lists[OUT][0] : NULL, in, NULL);
    if (!*link && c->gauge)
        *link = c->gauge->field.link;
    if (!*link)
        TRY(home_link(c->model->field.object.session, link, err));
    qd__columns__init(m);
    c->shape = *SHAPE(c->model->shape);
    m->shape = &c->shape;
    m->n_dims = 4;
    m->dims = (int *)c->model->field.dims;
    m->in = c->pointers[IN];
    m->other = c->pointers[OTHER];
    m->out = c->pointers[OUT];
    size_t *const counts[LISTS] = {&m->n_in, &m->n_other, &m->n_out};
    for (int list = 0; list < LISTS; list++) {
        for (int i = 0; c->lists[list] && i < c->count; i++) {
            operand_message *operand = &c->operands[list][i];
            c->pointers[list][(*counts[list])++] = &operand->operand;
            if (list == OTHER && c->lists[OTHER] == c->lists[IN])
                c->pointers[OTHER][i] = c->pointers[IN][i];
            else
                TRY(list == OUT ? encode_further_output(c->lists[OUT][i], *link, operand, err)
                                : encode_spinor(c->lists[list][i], *link, false, operand, err));
        }
    }
    return c->gauge ? gauge_handle_on(c->gauge, *link, &m->gauge, err) : QUARKD_OK;
}

/* The job's message points at that of the columns, which have been checked. */
static quarkd_status run(columns *c, Qd__Job *message, job_reply **done, quarkd_error *err)
{
    quarkd_session *s = c->model->field.object.session, *link;
    quarkd_job *job;
    routing_lock(s);
    quarkd_status status = encode_columns(c, &link, err);
    if (!status)
        status = jobs_submit(link, &message, 1, &job, err);
    routing_unlock(s);
    for (int n = 0; n < LISTS * MAX_COLUMNS; n++) {
        quarkd_spinor_destroy(c->operands[n % LISTS][n / LISTS].copy);
        c->operands[n % LISTS][n / LISTS].copy = NULL;
    }
    return status ? status : job_collect(job, done, err);
}

quarkd_status quarkd_make_sources(const quarkd_gauge *u, const quarkd_source *given, int count,
                                  quarkd_spinor *const *from, quarkd_spinor *const *out, quarkd_error *err)
{
    quarkd_source how = QUARKD_SOURCE_INIT;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_source, gamma), err));
    const bool noise = is_noise(how.kind), sequential = how.kind == QUARKD_SEQUENTIAL_SOURCE;
    MUST_NOT_BE_NULL(given && out && (u || !noise) && (from || !sequential), err);
    columns c = {noise ? u : NULL, count, {[IN] = sequential ? from : NULL, [OUT] = out}};
    TRY(check_columns(&c, err));
    Qd__MakeSources m = QD__MAKE_SOURCES__INIT;
    m.columns = &c.message;
    COPY_MEMBERS(quarkd_source, &how, Qd__MakeSources, &m);
    m.n_site = 4;
    m.site = how.site;
    m.n_momentum = 3;
    m.momentum = how.momentum;
    m.noise_checksum = noise ? u->noise_checksum : 0;
    TRY(run(&c, &JOB(make_sources, MAKE_SOURCES, &m), NULL, err));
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
    TRY(check_columns(&c, err));
    if (how.kind == QUARKD_WALL_SINK)
        TRY(check_wall_sink(&in[0]->label, c.model->field.dims, c.model->shape.spins, err));

    Qd__Smear m = QD__SMEAR__INIT;
    m.columns = &c.message;
    COPY_MEMBERS(quarkd_smearing, &how, Qd__Smear, &m);
    TRY(run(&c, &JOB(smear, SMEAR, &m), NULL, err));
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
    TRY(check_columns(&c, err));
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
        TRY(run(&c, &JOB(contract, CONTRACT, &m), &done, err));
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
