/* Low-mode averaging: a point's mesons, less their low part, plus the mean of that part over all points. Each unit is
 * unbiased by itself, since both low parts come from its own copy of the modes. */
#include "batch/unit.h"

#include <complex.h>
#include <pthread.h>
#include <stdlib.h>

enum { GAMMAS = 16 };

typedef struct {
    unit *unit;
    const quark *quark;
    const quarkd_gauge *links;
    quarkd_spinor **spinors; /* the right modes, and then the left ones */
    quarkd_low_modes modes;
    double complex *parts[3]; /* by channel and time: the point's, its low part, and the mean low part */
} averaging;

/* The units of a field take turns, so that the first builds the space and the others find it. */
static quarkd_status find_modes(averaging *a, int vectors)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    quarkd_error *err = a->unit->error;
    quarkd_options system = QUARKD_OPTIONS_INIT;
    quarkd_space *space = NULL;
    system.schur = a->quark->spins == 4 ? QUARKD_NO_SCHUR : system.schur;
    for (int i = 0; i < 2 * a->modes.count; i++)
        TRY(quarkd_spinor_resident_for(a->unit->spares->command->session, a->unit->field->dims, &a->quark->action,
                                       &a->spinors[i], err));
    pthread_mutex_lock(&turn);
    if (!quarkd_space_compute(a->links, &a->quark->action, &system, &(quarkd_eigen){sizeof(quarkd_eigen), vectors},
                              &space, err))
        quarkd_low_modes_fill(a->links, &a->quark->action, space, &a->modes, err);
    pthread_mutex_unlock(&turn);
    quarkd_space_free(space);
    return err->status;
}

static quarkd_status find_parts(averaging *a, int q)
{
    unit *u = a->unit;
    const int family = family_of(u, q), count = u->counts[family];
    quarkd_contraction how = QUARKD_CONTRACTION_INIT;
    how.basis = QUARKD_PHYSICAL_BASIS;
    for (int mu = 0; mu < 4; mu++)
        how.origin[mu] = u->item->how.site[mu];
    double gammas[GAMMAS][32];
    for (int n = 0; n < GAMMAS; n++)
        TRY(quarkd_gamma(n, gammas[n], u->error));
    spinor_set low;
    TRY(take_set(u, PARTNER, q, family, &low));
    TRY(quarkd_low_solve(a->links, &a->quark->action, &a->modes, count, u->sources[family], low, u->error));
    TRY(quarkd_contract(&how, count, u->spares->spinors[SOLUTION][q], NULL, (double *)a->parts[0], u->error));
    TRY(quarkd_contract(&how, count, low, NULL, (double *)a->parts[1], u->error));
    return quarkd_low_mesons(&a->modes, family ? GAMMAS : 1, *gammas, true, (double *)a->parts[2], u->error);
}

quarkd_status average_low_modes(unit *u, const measurement *m, int q, double *values)
{
    const quark *own = &u->spares->plan->quarks[q];
    const int room = count_low_modes(m, own), times = u->field->dims[3];
    averaging a = {u, own, u->loaded->links[own->links], must_allocate(2 * (size_t)room, sizeof(quarkd_spinor *))};
    a.modes = (quarkd_low_modes){sizeof a.modes, room, a.spinors, a.spinors + room};
    for (int n = 0; n < COUNT(a.parts); n++)
        a.parts[n] = must_allocate(GAMMAS * (size_t)times, sizeof(double complex));
    if (!find_modes(&a, m->vectors))
        find_parts(&a, q);
    for (int n = 0; n < MESON_NAMES * times; n++) {
        const unsigned channels = own->spins == 4 ? mesons[n / times].gammas : n < times;
        double complex *sum = (double complex *)values + n;
        *sum = channels ? 0 : NAN * (1 + I);
        for (unsigned left = channels; left; left &= left - 1) {
            const int place = __builtin_ctz(left) * times + n % times;
            *sum += (a.parts[0][place] - a.parts[1][place] + a.parts[2][place]) / __builtin_popcount(channels);
        }
    }
    for (int i = 0; i < 2 * room; i++)
        quarkd_spinor_destroy(a.spinors[i]);
    for (int n = 0; n < COUNT(a.parts); n++)
        free(a.parts[n]);
    free(a.spinors);
    return u->error->status;
}
