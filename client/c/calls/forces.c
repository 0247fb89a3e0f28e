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

quarkd_status quarkd_gauge_action_value(const quarkd_gauge *u, const quarkd_gauge_action *action, double *value,
                                        quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && value, err);
    loops_message m;
    job_reply *done;
    TRY(check_gauge(u, err));
    TRY(encode_loops(action, &m, err));
    m.message.gauge = u->field.handle;
    TRY(job_run(u->field.link, &JOB(force, FORCE, &m.message), &done, err));
    *value = done->result->n_values ? done->result->values[0] : NAN;
    job_reply_free(done);
    return QUARKD_OK;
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
    if (t.count < 1 || t.count > MAX_FORCE_TERMS)
        return fail(err, QUARKD_INVALID, "a fermion force has 1 to %d terms, not %d", MAX_FORCE_TERMS, t.count);
    MUST_NOT_BE_NULL(t.solutions && t.weights, err);
    operand_message operands[MAX_FORCE_TERMS] = {0};
    Qd__ForceTerm terms[MAX_FORCE_TERMS], *list[MAX_FORCE_TERMS];
    quarkd_status status = QUARKD_OK;
    routing_lock(s);
    for (int i = 0; i < t.count && !status; i++) {
        *(list[i] = &terms[i]) =
            (Qd__ForceTerm){PROTOBUF_C_MESSAGE_INIT(&qd__force_term__descriptor), &operands[i].operand, t.weights[i],
                            t.naik_epsilons ? t.naik_epsilons[i] : 0};
        if (!(status = check_spinor(t.solutions[i], s, u->field.dims, encoded.shape, "solution", err)))
            status = encode_spinor(t.solutions[i], u->field.link, false, &operands[i], err);
    }
    routing_unlock(s);
    const Qd__Force m = {PROTOBUF_C_MESSAGE_INIT(&qd__force__descriptor),
                         .action = &encoded.message,
                         (size_t)t.count,
                         list,
                         t.filter,
                         t.complete};
    if (!status)
        status = add_force(u, m, step, p, report, err);
    for (int i = 0; i < t.count; i++)
        quarkd_spinor_destroy(operands[i].copy);
    return status;
}
