/* Encodes a quarkd_action, and the system that it names, for the daemon. */
#include "calls/fields.h"
#include "rules.h"

static quarkd_status take_action(const quarkd_action *given, quarkd_action *own, quarkd_error *err)
{
    *own = (quarkd_action)QUARKD_ACTION_INIT;
    return take_struct(own, given, AS_RELEASED(quarkd_action, kappa_normalised), err);
}

quarkd_status action_shape(const quarkd_action *given, spinor_shape *shape, quarkd_error *err)
{
    quarkd_action a;
    const quarkd_status status = take_action(given, &a, err);
    *shape = shape_of_action(a.kind, a.ls, a.doublet);
    if (!status && (shape->slices < 1 || shape->slices > MAX_SLICES))
        return fail(err, QUARKD_INVALID, "Ls is %d; it must be even, from 2 to %d", a.ls, MAX_SLICES);
    return status;
}

int quarkd_action_spins(const quarkd_action *a)
{
    spinor_shape shape;
    action_shape(a, &shape, NULL);
    return shape.spins;
}

int quarkd_action_slices(const quarkd_action *a)
{
    spinor_shape shape;
    action_shape(a, &shape, NULL);
    return shape.slices;
}

bool quarkd_action_is_open(const quarkd_action *given, const quarkd_gauge *u)
{
    quarkd_action a;
    take_action(given, &a, NULL);
    return a.boundary[3] == QUARKD_OPEN || (a.boundary[3] == -1 && a.opens_with_field && quarkd_gauge_is_open(u));
}

quarkd_status encode_action(const quarkd_action *given, action_message *encoded, quarkd_error *err)
{
    quarkd_action *a = &encoded->given;
    Qd__Action *m = &encoded->message;
    TRY(take_action(given, a, err));
    encoded->shape = shape_of_action(a->kind, a->ls, a->doublet);
    if (!(a->anisotropy > 0) || !(a->u0 > 0))
        return fail(err, QUARKD_INVALID, "%s is %g; it must be positive", a->u0 > 0 ? "anisotropy" : "u0",
                    a->u0 > 0 ? a->anisotropy : a->u0);
    if (a->kappa != 0 && (a->mass != 0 || !isfinite(a->kappa)))
        return fail(err, QUARKD_INVALID, "give a mass or a finite kappa, and not both");
    if (a->kappa != 0 && (encoded->shape.spins == 1 || is_five_dimensional(a->kind)))
        return fail(err, QUARKD_INVALID, "this action has no kappa; give its mass");
    if (!(a->cf >= 0))
        return fail(err, QUARKD_INVALID, "cf is %g; it must be positive", a->cf);
    if (a->b5 == 0)
        return fail(err, QUARKD_INVALID, "b5 cannot be 0");
    if (!isnan(a->twist_angle) && (isnan(a->mu) || a->twist_angle < 0 || a->twist_angle > M_PI))
        return fail(err, QUARKD_INVALID,
                    "the twist angle is for an action with mu, and is from 0 to pi radians, not %g", a->twist_angle);
    qd__action__init(m);
    m->zero_couplings = (a->csw == 0) * QUARKD_CSW | (a->csw_t == 0) * QUARKD_CSW_T | (a->mu == 0) * QUARKD_MU |
                        (a->c5 == 0) * QUARKD_C5;
    COPY_MEMBERS(quarkd_action, a, Qd__Action, m);
    m->mass = a->kappa != 0 ? 1 / (2 * a->kappa) - 1 - 3 / a->anisotropy : a->mass;
    double *const without_default[] = {&m->csw, &m->csw_t, &m->mu, &m->m5, &m->b5, &m->c5};
    for (int i = 0; i < COUNT(without_default); i++)
        *without_default[i] = isnan(*without_default[i]) ? 0 : *without_default[i];
    m->n_boundary = 4;
    m->boundary = a->boundary;
    m->n_paths = a->paths ? 6 : 0;
    m->paths = (double *)a->paths;
    m->n_first_paths = a->first_paths ? 5 : 0;
    m->first_paths = (double *)a->first_paths;
    TRY(check_couplings(m, err));
    return action_shape(a, &encoded->shape, err);
}

quarkd_status quarkd_action_check(const quarkd_action *action, quarkd_error *err)
{
    MUST_NOT_BE_NULL(action, err);
    return encode_action(action, &(action_message){.shape = {0}}, err);
}

quarkd_status encode_system(const quarkd_action *action, const quarkd_options *given, quarkd_options *own,
                            action_message *encoded, Qd__System *m, quarkd_error *err)
{
    *own = QUARKD_OPTIONS_INIT;
    TRY(take_struct(own, given, AS_RELEASED(quarkd_options, history), err));
    TRY(encode_action(action, encoded, err));
    qd__system__init(m);
    m->action = &encoded->message;
    COPY_MEMBERS(quarkd_options, own, Qd__System, m);
    return QUARKD_OK;
}
