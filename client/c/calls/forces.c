/* Gauge actions, and the forces. */
#include "calls/fields.h"

#include <string.h>

typedef struct {
    Qd__Force message;
    Qd__Loop loops[MAX_LOOPS], *list[MAX_LOOPS];
} loops_message;

/* MILC's coefficients are those of Hart, von Hippel and Horgan, Phys. Rev. D 79, 074008. */
static int list_preset(const quarkd_gauge_action *a, quarkd_loop loops[3])
{
    const double u2 = a->u0 * a->u0, logarithm = log(a->u0);
    const double c1 = a->kind == QUARKD_SYMANZIK_GAUGE ? -1.0 / 12 : a->kind == QUARKD_IWASAKI_GAUGE ? -0.331 : 0;
    const bool milc = a->kind == QUARKD_MILC_GAUGE;
    loops[0] = (quarkd_loop){"+x+y-x-y", 1 - 8 * c1};
    loops[1] =
        (quarkd_loop){"+x+x+y-x-x-y", milc ? -(1 - (0.6264 - 1.1746 * a->flavours) * logarithm) / (20 * u2) : c1};
    loops[2] = (quarkd_loop){"+x+y+z-x-y-z", (0.0433 - 0.0156 * a->flavours) * logarithm / u2};
    return milc ? 3 : c1 != 0 ? 2 : 1;
}

static quarkd_status encode_loops(const quarkd_gauge_action *given, loops_message *m, quarkd_error *err)
{
    quarkd_gauge_action a = QUARKD_GAUGE_ACTION_INIT;
    quarkd_loop preset[3];
    TRY(take_struct(&a, given, AS_RELEASED(quarkd_gauge_action, symmetrised), err));
    const bool own = a.kind == QUARKD_OWN_LOOPS;
    if ((unsigned)a.kind > QUARKD_OWN_LOOPS || (!own && a.loop_count))
        return fail(err, QUARKD_INVALID, "there is no gauge action number %d, or it takes no loops", (int)a.kind);
    if (a.kind == QUARKD_MILC_GAUGE ? !(a.u0 > 0) || a.flavours < 0 : a.u0 != 1 || a.flavours)
        return fail(err, QUARKD_INVALID, "only MILC's gauge action has u0 and flavours, and they cannot be negative");
    const quarkd_loop *loops = own ? a.loops : preset;
    const int count = own ? a.loop_count : list_preset(&a, preset);
    if (count < 1 || count > MAX_LOOPS || !loops)
        return fail(err, QUARKD_INVALID, "a gauge action has 1 to %d loops, not %d", MAX_LOOPS, loops ? count : 0);
    m->message = (Qd__Force){PROTOBUF_C_MESSAGE_INIT(&qd__force__descriptor), .n_loops = (size_t)count, m->list,
                             !own || a.symmetrised};
    for (int i = 0; i < count; i++) {
        MUST_NOT_BE_NULL(loops[i].steps, err);
        *(m->list[i] = &m->loops[i]) = (Qd__Loop){PROTOBUF_C_MESSAGE_INIT(&qd__loop__descriptor),
                                                  (char *)loops[i].steps, a.beta * loops[i].coefficient};
    }
    return QUARKD_OK;
}

/* Runs a force without a momentum, and gives so many of its values. */
static quarkd_status evaluate(const quarkd_gauge *u, Qd__Force m, double *values, size_t count, quarkd_error *err)
{
    job_reply *done;
    TRY(check_gauge(u, err));
    m.gauge = u->field.handle;
    TRY(job_run(u->field.link, &JOB(force, FORCE, &m), &done, err));
    for (size_t i = 0; i < count; i++)
        values[i] = i < done->result->n_values ? done->result->values[i] : NAN;
    job_reply_free(done);
    return QUARKD_OK;
}

quarkd_status quarkd_gauge_action_value(const quarkd_gauge *u, const quarkd_gauge_action *action, double *value,
                                        quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && value, err);
    loops_message m;
    TRY(encode_loops(action, &m, err));
    return evaluate(u, m.message, value, 1, err);
}

static quarkd_status add_force(const quarkd_gauge *u, Qd__Force m, double step, quarkd_momentum *p,
                               quarkd_force_report *report, quarkd_error *err)
{
    quarkd_force_report own = QUARKD_FORCE_REPORT_INIT;
    TRY(take_struct(&own, report, AS_RELEASED(quarkd_force_report, seconds), err));
    TRY(check_momentum(p, u, err));
    m.gauge = u->field.handle;
    m.momentum = OUTPUT(p->field.handle);
    m.step = step;
    job_reply *done;
    TRY(job_run(u->field.link, &JOB(force, FORCE, &m), &done, err));
    const Qd__Result *r = done->result;
    if (report && r->n_values >= 3)
        memcpy(report,
               &(quarkd_force_report){report->size, r->values[0], (uint64_t)r->values[1], (uint64_t)r->values[2],
                                      r->seconds},
               report->size);
    job_reply_free(done);
    return QUARKD_OK;
}

quarkd_status quarkd_gauge_force(const quarkd_gauge *u, const quarkd_gauge_action *action, double step,
                                 quarkd_momentum *p, quarkd_force_report *report, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && p, err);
    loops_message m;
    TRY(encode_loops(action, &m, err));
    return add_force(u, m.message, step, p, report, err);
}

quarkd_status quarkd_fermion_force(const quarkd_gauge *u, const quarkd_action *action,
                                   const quarkd_fermion_terms *given, double step, quarkd_momentum *p,
                                   quarkd_force_report *report, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && given && p, err);
    quarkd_session *s = u->field.object.session;
    quarkd_fermion_terms t = QUARKD_FERMION_TERMS_INIT;
    action_message encoded;
    TRY(take_struct(&t, given, AS_RELEASED(quarkd_fermion_terms, complete), err));
    TRY(encode_action(action, &encoded, err));
    if (t.count < 0 || t.count > MAX_FORCE_TERMS)
        return fail(err, QUARKD_INVALID, "a fermion force has up to %d terms, not %d", MAX_FORCE_TERMS, t.count);
    MUST_NOT_BE_NULL(!t.count || (t.solutions && t.weights), err);
    operand_message operands[MAX_FORCE_TERMS][2] = {0};
    Qd__ForceTerm terms[MAX_FORCE_TERMS], *list[MAX_FORCE_TERMS];
    quarkd_status status = QUARKD_OK;
    routing_lock(s);
    for (int i = 0; i < t.count && !status; i++) {
        quarkd_spinor *const given_spinors[] = {t.solutions[i], t.left ? t.left[i] : NULL};
        *(list[i] = &terms[i]) = (Qd__ForceTerm){
            PROTOBUF_C_MESSAGE_INIT(&qd__force_term__descriptor), &operands[i][0].operand, t.weights[i],
            t.naik_epsilons ? t.naik_epsilons[i] : 0, given_spinors[1] ? &operands[i][1].operand : NULL};
        for (int k = 0; k < (given_spinors[1] ? 2 : 1) && !status; k++)
            if (!(status = check_spinor(given_spinors[k], s, u->field.dims, encoded.shape,
                                        k ? "left vector" : "solution", err)))
                status = encode_spinor(given_spinors[k], u->field.link, false, &operands[i][k], err);
    }
    routing_unlock(s);
    const Qd__Force m = {PROTOBUF_C_MESSAGE_INIT(&qd__force__descriptor),
                         .action = &encoded.message,
                         (size_t)t.count,
                         list,
                         t.filter,
                         t.complete,
                         t.sites,
                         t.schur,
                         t.determinants[0],
                         t.determinants[1]};
    if (!status)
        status = add_force(u, m, step, p, report, err);
    for (int i = 0; i < 2 * t.count; i++)
        quarkd_spinor_destroy(operands[i / 2][i % 2].copy);
    return status;
}

quarkd_status quarkd_site_determinant(const quarkd_gauge *u, const quarkd_action *action, double logarithms[2],
                                      quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && logarithms, err);
    action_message encoded;
    TRY(encode_action(action, &encoded, err));
    if (encoded.shape.spins == 1 || encoded.message.ls)
        return fail(err, QUARKD_INVALID, "only the Wilson family has the determinant of a site term");
    return evaluate(u, (Qd__Force){PROTOBUF_C_MESSAGE_INIT(&qd__force__descriptor), .action = &encoded.message},
                    logarithms, 2, err);
}

quarkd_status quarkd_stout_force(const quarkd_gauge *u, double rho, int steps, bool spatial,
                                 const quarkd_momentum *smeared, double step, quarkd_momentum *p,
                                 quarkd_force_report *report, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && smeared && p, err);
    if (steps < 1)
        return fail(err, QUARKD_INVALID, "the force of stout links has at least one step, not %d", steps);
    TRY(check_momentum(smeared, u, err));
    Qd__StoutForce stout = {PROTOBUF_C_MESSAGE_INIT(&qd__stout_force__descriptor), INPUT(smeared->field.handle), rho,
                            (uint32_t)steps, spatial};
    return add_force(u, (Qd__Force){PROTOBUF_C_MESSAGE_INIT(&qd__force__descriptor), .stout = &stout}, step, p, report,
                     err);
}
