#include "ops/common/operators.h"

#include "rules.h"

#include <xxhash.h>

static bool opens_with_field(const Qd__Action *m)
{
    return !m->n_boundary || (m->opens_with_field && m->boundary[3] == -1);
}

static quarkd_status decode_boundary(decoder *d, const Qd__Action *m, int *flips)
{
    const gauge_field *u = d->job->gauge;
    *flips = m->n_boundary ? 0 : 1 << 3;
    for (size_t mu = 0; mu < 4 && m->n_boundary; mu++) {
        if (m->n_boundary != 4 ||
            (m->boundary[mu] != 1 && m->boundary[mu] != -1 && (mu < 3 || m->boundary[mu] != QUARKD_OPEN)))
            return REFUSE(d, "the boundary is four signs, each 1 or -1, and only that in time may be open");
        *flips |= m->boundary[mu] == QUARKD_OPEN ? OPEN_IN_TIME : (m->boundary[mu] < 0) << mu;
    }
    if (u && u->open && opens_with_field(m))
        *flips = (*flips & 7) | OPEN_IN_TIME;
    if (u && u->open && !(*flips & OPEN_IN_TIME))
        return REFUSE(d, "this field has open boundaries, so its quarks cannot be periodic or antiperiodic in time; "
                         "leave the boundary out, or make it open there");
    if (u && *flips & OPEN_IN_TIME && u->lattice.global[3] < 4)
        return REFUSE(d, "an open boundary needs at least 4 time slices");
    return QUARKD_OK;
}

quarkd_status decode_action(decoder *d, const Qd__Action *m, action_parameters *p)
{
    if (!m)
        return REFUSE(d, "the action is missing");
    if ((m->n_paths && m->n_paths != PATH_CLASSES) || (m->n_first_paths && m->n_first_paths != PATH_NAIK))
        return REFUSE(d, "there are six path coefficients, and five in a first level");
    *p = (action_parameters){.kind = as_int(m->kind),
                             .mass = m->mass,
                             .csw = m->csw,
                             .csw_t = m->csw_t != 0 || m->zero_couplings & QUARKD_CSW_T ? m->csw_t : m->csw,
                             .anisotropy = m->anisotropy == 0 ? 1 : m->anisotropy,
                             .u0 = m->u0 == 0 ? 1 : m->u0,
                             .naik_epsilon = m->naik_epsilon,
                             .mu = m->mu,
                             .epsilon = m->epsilon,
                             .hasenbusch_twist = m->hasenbusch_twist,
                             .m5 = m->m5,
                             .b5 = m->b5 == 0 ? 1 : m->b5,
                             .c5 = m->c5,
                             .ls = as_int(m->ls),
                             .doublet = m->doublet,
                             .boundary_shift = m->cf == 0 ? 0 : m->cf - 1};
    TRY(decode_boundary(d, m, &p->flips));
    for (size_t i = 0; i < PATH_CLASSES; i++) {
        p->paths[i] = i < m->n_paths ? m->paths[i] : 0;
        p->first_paths[i] = i < m->n_first_paths ? m->first_paths[i] : 0;
    }
    p->given = (p->csw != 0 || p->csw_t != 0) * GIVEN_CSW | (p->anisotropy != 1) * GIVEN_ANISOTROPY |
               (p->u0 != 1) * GIVEN_U0 | (p->naik_epsilon != 0) * GIVEN_NAIK_EPSILON | (m->n_paths > 0) * GIVEN_PATHS |
               (m->n_first_paths > 0) * GIVEN_FIRST_PATHS | (p->mu != 0) * GIVEN_MU |
               (p->hasenbusch_twist != 0) * GIVEN_HASENBUSCH | (p->doublet || p->epsilon != 0) * GIVEN_DOUBLET |
               (p->ls != 0) * GIVEN_LS | (p->m5 != 0) * GIVEN_M5 | (p->b5 != 1) * GIVEN_B5 | (p->c5 != 0) * GIVEN_C5 |
               m->kappa_normalised * GIVEN_NORMALISATION | (p->flips & OPEN_IN_TIME ? GIVEN_OPEN : 0) |
               (p->boundary_shift != 0) * GIVEN_CF;
    /* Without a field, nothing says yet whether the boundary will be open. */
    if (!d->job->gauge && opens_with_field(m) && p->given & GIVEN_CF)
        p->given |= GIVEN_OPEN;
    TRY(check_couplings(m, d->err));
    TRY(action_check(p, d->err));
    snprintf(d->job->summary.action, sizeof d->job->summary.action, "%s", action_of(p->kind)->name);
    d->shape = vector_shape(p);
    if (count_sites(d->job->summary.dims) * (size_t)d->shape.slices > (size_t)d->from->comms->size * MAX_LOCAL_SITES)
        return REFUSE(d, "%d slices of this lattice are more than the 10^8 sites that each daemon takes",
                      d->shape.slices);
    return QUARKD_OK;
}

quarkd_status decode_system_alone(decoder *d, const Qd__System *m, linear_system *s)
{
    if (!m)
        return REFUSE(d, "the system is missing");
    *s = (linear_system){
        .matrix = as_int(m->matrix), as_int(m->sites), as_int(m->schur), as_int(m->reduce_to), m->shift};
    TRY(decode_action(d, m->action, &s->action));
    return system_check(s, d->err);
}

quarkd_status decode_system(decoder *d, const Qd__System *m, linear_system *s)
{
    if (m)
        TRY(decode_gauge(d, m->gauge));
    return decode_system_alone(d, m, s);
}

quarkd_status check_storage(decoder *d, uint32_t precision, uint32_t reals)
{
    if (precision > QUARKD_HALF)
        return REFUSE(d, "this daemon has no precision number %u", precision);
    if (reals && (reals | 1) != 9 && (reals | 1) != 13 && reals != 18)
        return REFUSE(d, "links are stored as 18, 12 or 8 reals, and long links as 18, 13 or 9, not %u", reals);
    return QUARKD_OK;
}

void note_kernels(decoder *d, const linear_system *s, const int choices[8])
{
    job_summary *j = &d->job->summary;
    const gauge_field *u = d->job->gauge;
    const int system[] = {
        j->operation,  j->dims[0],        j->dims[1],
        j->dims[2],    j->dims[3],        s->action.kind,
        s->action.ls,  s->action.doublet, s->matrix,
        s->sites,      s->schur,          s->reduce_to,
        s->shift != 0, u->sets,           s->action.flips & OPEN_IN_TIME ? TIME_OPEN : u->temporal_gauge};
    j->kernel_kind = XXH3_64bits_withSeed(choices, sizeof(int[8]), XXH3_64bits(system, sizeof system));
}
