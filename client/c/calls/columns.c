#include "calls/columns.h"

static const quarkd_spinor *first_with_shape(const columns *c, int list)
{
    for (int i = 0; c->lists[list] && i < c->counts[list]; i++)
        if (c->lists[list][i] && c->lists[list][i]->kind != SPINOR_POINT)
            return c->lists[list][i];
    return NULL;
}

static quarkd_status check_spinors(columns *c, bool alike, quarkd_error *err)
{
    for (int list = 0; list < LISTS && !c->model; list++)
        c->model = first_with_shape(c, list);
    if (!c->model)
        return fail(err, QUARKD_INVALID, "the call needs shared or resident spinors, and was given points or NULL");
    const field *on = c->gauge ? &c->gauge->field : &c->model->field;
    for (int list = 0; list < LISTS; list++) {
        const quarkd_spinor *own = alike ? NULL : first_with_shape(c, list);
        c->shapes[list] = (spinor_shape){(own ? own : c->model)->shape.spins, c->model->shape.slices};
        for (int i = 0; c->lists[list] && i < c->counts[list]; i++)
            TRY(check_spinor(c->lists[list][i], on->object.session, on->dims, c->shapes[list],
                             list == OUT ? "output" : "input", err));
    }
    return c->gauge ? check_gauge(c->gauge, err) : QUARKD_OK;
}

quarkd_status columns_check(columns *c, quarkd_error *err)
{
    if (c->count < 1 || c->count > MAX_COLUMNS)
        return fail(err, QUARKD_INVALID, "the call takes 1 to %d spinors, not %d", MAX_COLUMNS, c->count);
    for (int list = 0; list < LISTS; list++)
        c->counts[list] = c->count;
    return check_spinors(c, true, err);
}

quarkd_status lists_check(columns *c, quarkd_error *err)
{
    for (int list = 0; list < LISTS; list++)
        if (c->lists[list] && (c->counts[list] < 1 || c->counts[list] > MAX_CONTRACTED))
            return fail(err, QUARKD_INVALID, "a list has 1 to %d spinors, not %d", MAX_CONTRACTED, c->counts[list]);
    return check_spinors(c, false, err);
}

quarkd_status columns_choose_link(columns *c, quarkd_error *err)
{
    quarkd_session *s = c->model->field.object.session;
    routing_lock(s);
    c->link = link_of_spinors(c->lists[OUT] ? c->lists[OUT][0] : NULL, c->lists[IN] ? c->lists[IN][0] : NULL, NULL);
    if (!c->link && c->gauge)
        c->link = c->gauge->field.link;
    const quarkd_status status = c->link ? QUARKD_OK : home_link(s, &c->link, err);
    routing_unlock(s);
    return status;
}

static quarkd_status encode_columns(columns *c, quarkd_error *err)
{
    Qd__Columns *m = &c->message;
    if (!c->link)
        TRY(columns_choose_link(c, err));
    qd__columns__init(m);
    c->shape = *SHAPE(c->shapes[IN]);
    m->shape = &c->shape;
    const int other_spins = c->shapes[c->lists[OUT] ? OUT : OTHER].spins;
    m->other_spins = other_spins == c->shapes[IN].spins ? 0 : (uint32_t)other_spins;
    m->n_dims = 4;
    m->dims = (int *)c->model->field.dims;
    m->in = c->pointers[IN];
    m->other = c->pointers[OTHER];
    m->out = c->pointers[OUT];
    size_t *const counts[LISTS] = {&m->n_in, &m->n_other, &m->n_out};
    for (int list = 0; list < LISTS; list++) {
        for (int i = 0; c->lists[list] && i < c->counts[list]; i++) {
            operand_message *operand = &c->operands[list][i];
            c->pointers[list][(*counts[list])++] = &operand->operand;
            if (list == OTHER && c->lists[IN] && i < c->counts[IN] && c->lists[OTHER][i] == c->lists[IN][i])
                c->pointers[OTHER][i] = c->pointers[IN][i];
            else
                TRY(list == OUT ? encode_further_output(c->lists[OUT][i], c->link, operand, err)
                                : encode_spinor(c->lists[list][i], c->link, false, operand, err));
        }
    }
    return c->gauge ? gauge_handle_on(c->gauge, c->link, &m->gauge, err) : QUARKD_OK;
}

quarkd_status columns_submit(columns *c, Qd__Job *message, quarkd_job **job, quarkd_error *err)
{
    quarkd_session *s = c->model->field.object.session;
    routing_lock(s);
    quarkd_status status = encode_columns(c, err);
    if (!status)
        status = jobs_submit(c->link, &message, 1, job, err);
    routing_unlock(s);
    for (int n = 0; n < LISTS * MAX_CONTRACTED; n++) {
        quarkd_spinor_destroy(c->operands[n % LISTS][n / LISTS].copy);
        c->operands[n % LISTS][n / LISTS].copy = NULL;
    }
    return status;
}

quarkd_status columns_run(columns *c, Qd__Job *message, job_reply **done, quarkd_error *err)
{
    quarkd_job *job;
    TRY(columns_submit(c, message, &job, err));
    return job_collect(job, done, err);
}
