/* A quarkd_action on its way to the daemon. */
#include "fields.h"
#include "rules.h"

static quarkd_status take_action(const quarkd_action *given, quarkd_action *own, quarkd_error *err)
{
    *own = (quarkd_action)QUARKD_ACTION_INIT;
    return take_struct(own, given, FIRST_ACTION_SIZE, "quarkd_action", err);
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

static double unless_unset(double coupling)
{
    return isnan(coupling) ? 0 : coupling;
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
    if (a->b5 == 0)
        return fail(err, QUARKD_INVALID, "b5 cannot be 0");
    if (!isnan(a->twist_angle) && (isnan(a->mu) || a->twist_angle < 0 || a->twist_angle > M_PI))
        return fail(err, QUARKD_INVALID,
                    "the twist angle is for an action with mu, and is from 0 to pi radians, not %g", a->twist_angle);
    qd__action__init(m);
    m->zero_couplings = (a->csw == 0) * QUARKD_CSW | (a->csw_t == 0) * QUARKD_CSW_T | (a->mu == 0) * QUARKD_MU |
                        (a->c5 == 0) * QUARKD_C5;
    m->kind = a->kind;
    m->mass = a->kappa != 0 ? 1 / (2 * a->kappa) - 1 - 3 / a->anisotropy : a->mass;
    m->csw = unless_unset(a->csw);
    m->csw_t = unless_unset(a->csw_t);
    m->anisotropy = a->anisotropy;
    m->n_boundary = 4;
    m->boundary = a->boundary;
    m->u0 = a->u0;
    m->naik_epsilon = a->naik_epsilon;
    m->n_paths = a->paths ? 6 : 0;
    m->paths = (double *)a->paths;
    m->n_first_paths = a->first_paths ? 5 : 0;
    m->first_paths = (double *)a->first_paths;
    m->mu = unless_unset(a->mu);
    m->epsilon = a->epsilon;
    m->doublet = a->doublet;
    m->ls = (uint32_t)a->ls;
    m->m5 = unless_unset(a->m5);
    m->b5 = unless_unset(a->b5);
    m->c5 = unless_unset(a->c5);
    m->kappa_normalised = a->kappa_normalised;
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
    TRY(take_struct(own, given, FIRST_OPTIONS_SIZE, "quarkd_options", err));
    TRY(encode_action(action, encoded, err));
    qd__system__init(m);
    m->action = &encoded->message;
    m->matrix = own->matrix;
    m->sites = own->sites;
    m->schur = own->schur;
    m->reduce_to = own->reduce_to;
    m->shift = own->shift;
    return QUARKD_OK;
}
