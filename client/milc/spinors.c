/* A serial job converts straight into shared spinors. A parallel one has resident spinors, and moves blocks. */
#include "job.h"

#include <stdlib.h>

static struct pool {
    struct pooled {
        bool made;
        quarkd_spinor *spinor;
        quarkd_token token;
    } entries[POOLED_SPINORS];
    double *block;
} pools[2];

static quarkd_status create(int spins, struct pooled *p)
{
    quarkd_action action = QUARKD_ACTION_INIT;
    action.kind = spins == 1 ? QUARKD_STAGGERED : QUARKD_WILSON;
    if (milc.ranks == 1)
        return quarkd_spinor_shared_for(milc.session, milc.dims, &action, &p->spinor, &milc.error);
    TRY(quarkd_spinor_resident_for(milc.session, milc.dims, &action, &p->spinor, &milc.error));
    return quarkd_spinor_token(p->spinor, &p->token, &milc.error);
}

quarkd_status spinor_get(int spins, int number, quarkd_spinor **spinor)
{
    struct pooled *p = &pools[spins > 1].entries[number];
    if (!p->made)
        TRY(ON_FIRST(create(spins, p)));
    p->made = true;
    *spinor = p->spinor;
    return QUARKD_OK;
}

static double *array_of(int spins, int number)
{
    struct pool *p = &pools[spins > 1];
    if (milc.ranks == 1)
        return quarkd_spinor_data(p->entries[number].spinor);
    if (!p->block)
        p->block = allocate(milc.site_count * (size_t)spins * SPIN_BYTES);
    return p->block;
}

quarkd_status spinor_send(int spins, int number, int precision, const void *from, quarkd_sites sites,
                          quarkd_spinor **spinor)
{
    TRY(spinor_get(spins, number, spinor));
    double *own = array_of(spins, number);
    const size_t reals = 6 * (size_t)spins, bytes = reals * real_bytes(precision);
    for (size_t i = 0; i < milc.site_count; i++)
        if (!sites || milc.sites[i].parity == sites)
            read_reals(precision, (const char *)from + milc.sites[i].place * bytes, own + i * reals, reals, 1);
    return milc.ranks > 1 ? write_blocks(&pools[spins > 1].entries[number].token, own) : QUARKD_OK;
}

quarkd_status spinor_fetch(int spins, int number, int precision, void *to, quarkd_sites sites)
{
    double *own = array_of(spins, number);
    const size_t reals = 6 * (size_t)spins, bytes = reals * real_bytes(precision);
    if (milc.ranks > 1)
        TRY(read_blocks(&pools[spins > 1].entries[number].token, own));
    for (size_t i = 0; i < milc.site_count; i++)
        if (!sites || milc.sites[i].parity == sites)
            write_reals(precision, own + i * reals, (char *)to + milc.sites[i].place * bytes, reals, 1);
    return QUARKD_OK;
}

bool is_guess(int precision, const void *staggered, quarkd_sites sites)
{
    const size_t half = milc.site_count / 2, first = sites == QUARKD_ODD_SITES ? half : 0;
    double sum = 0, own[6];
    for (size_t i = first; i < first + half; i++) {
        read_reals(precision, (const char *)staggered + 6 * i * real_bytes(precision), own, 6, 1);
        sum += fabs(own[0]) + fabs(own[1]) + fabs(own[2]) + fabs(own[3]) + fabs(own[4]) + fabs(own[5]);
    }
    ranks_sum(&sum, 1);
    return sum > 0 && isfinite(sum);
}

void spinors_forget(void)
{
    for (struct pool *p = pools; p < pools + COUNT(pools); p++) {
        for (int i = 0; i < POOLED_SPINORS; i++)
            quarkd_spinor_destroy(p->entries[i].spinor);
        free(p->block);
        *p = (struct pool){0};
    }
}
