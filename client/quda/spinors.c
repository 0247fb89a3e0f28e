/* A serial job converts into shared spinors. A parallel one has resident spinors, and moves blocks. */
#include "job.h"

#include <stdlib.h>

static struct pool {
    struct pooled {
        bool made;
        quarkd_spinor *spinor;
        quarkd_token token;
    } entries[POOLED_SPINORS];
    double *block;
    int ls;
} pools[2 * SPINOR_SHAPES];

static struct pool *usual_pool(const host_spinors *h)
{
    return &pools[h->shape];
}

static struct pool *pool_of(const host_spinors *h)
{
    return usual_pool(h) + (h->resident && job.ranks == 1 ? SPINOR_SHAPES : 0);
}

/* Gives the shared spinor through which a serial job's resident ones are copied, or NULL if none is needed. */
static quarkd_spinor *passage(const host_spinors *h)
{
    return pool_of(h) == usual_pool(h) ? NULL : usual_pool(h)->entries[0].spinor;
}

static int count_spins(const host_spinors *h)
{
    return h->shape == STAGGERED_SPINORS ? 1 : 4;
}

static quarkd_status create(const host_spinors *h, bool shared, struct pooled *p)
{
    quarkd_action action = QUARKD_ACTION_INIT;
    action.kind = h->shape == STAGGERED_SPINORS ? QUARKD_STAGGERED : h->ls ? QUARKD_DOMAIN_WALL : QUARKD_TWISTED_MASS;
    action.ls = h->ls;
    action.doublet = h->shape == DOUBLET_SPINORS;
    if (shared)
        return quarkd_spinor_shared_for(job.session, job.dims, &action, &p->spinor, &job.error);
    TRY(quarkd_spinor_resident_for(job.session, job.dims, &action, &p->spinor, &job.error));
    return job.ranks == 1 ? QUARKD_OK : quarkd_spinor_token(p->spinor, &p->token, &job.error);
}

static void empty_pool(struct pool *p)
{
    for (int i = 0; i < POOLED_SPINORS; i++)
        quarkd_spinor_destroy(p->entries[i].spinor);
    free(p->block);
    *p = (struct pool){0};
}

static quarkd_status take(const host_spinors *h, struct pool *pool, int number)
{
    if (pool->ls != h->ls)
        empty_pool(pool);
    pool->ls = h->ls;
    struct pooled *p = &pool->entries[number];
    if (!p->made)
        TRY(ON_FIRST(create(h, job.ranks == 1 && pool == usual_pool(h), p)));
    p->made = true;
    return QUARKD_OK;
}

quarkd_status spinor_get(const host_spinors *h, int number, quarkd_spinor **spinor)
{
    if (pool_of(h) != usual_pool(h))
        TRY(take(h, usual_pool(h), 0));
    TRY(take(h, pool_of(h), number));
    *spinor = pool_of(h)->entries[number].spinor;
    return QUARKD_OK;
}

double *spinor_room(const host_spinors *h, int number)
{
    struct pool *p = pool_of(h);
    if (job.ranks == 1)
        return quarkd_spinor_data(passage(h) ? passage(h) : p->entries[number].spinor);
    if (!p->block)
        p->block = allocate(count_flavours(h) * job.site_count * (size_t)count_spins(h) * SPIN_BYTES);
    return p->block;
}

quarkd_status spinor_write(const host_spinors *h, int number)
{
    struct pool *p = pool_of(h);
    if (job.ranks > 1)
        return write_blocks(&p->entries[number].token, spinor_room(h, number));
    return passage(h) ? quarkd_spinor_copy(p->entries[number].spinor, passage(h), &job.error) : QUARKD_OK;
}

quarkd_status spinor_read(const host_spinors *h, int number)
{
    struct pool *p = pool_of(h);
    if (job.ranks > 1)
        return read_blocks(&p->entries[number].token, spinor_room(h, number));
    return passage(h) ? quarkd_spinor_copy(passage(h), p->entries[number].spinor, &job.error) : QUARKD_OK;
}

/* Gives the host's numbers for one flavour, at a place among its sites. */
static char *site_in_array(const host_spinors *h, const void *array, size_t place, size_t flavour)
{
    const size_t half = job.site_count / 2, odd = place >= half;
    const size_t site = ((h->one_parity ? 0 : odd) * count_flavours(h) + flavour) * half + place - odd * half;
    return (char *)array + site * (size_t)count_spins(h) * 6 * real_bytes(h->precision);
}

static void convert(const host_spinors *h, const void *array, double *own, bool to_host)
{
    const int spins = count_spins(h), precision = h->precision;
    const double factor = h->factor == 0 ? 1 : to_host ? 1 / h->factor : h->factor;
    for (size_t flavour = 0; flavour < count_flavours(h); flavour++, own += 6 * (size_t)spins * job.site_count) {
        EACH_SITE (i) {
            if (h->sites && job.sites[i].parity != h->sites)
                continue;
            char *site = site_in_array(h, array, job.sites[i].place, flavour);
            for (int spin = 0; spin < spins; spin++) {
                const double sign = (h->chiral && spin % 3 == 0) != (h->times_g5 && spin > 1) ? -1 : 1;
                char *theirs = site + (size_t)(h->chiral ? 3 - spin : spin) * 6 * real_bytes(precision);
                double *ours = own + 6 * (i * (size_t)spins + (size_t)spin);
                if (to_host)
                    write_reals(precision, ours, theirs, 6, sign * factor);
                else
                    read_reals(precision, theirs, ours, 6, sign * factor);
            }
        }
    }
}

quarkd_status spinor_send(const host_spinors *h, int number, const void *from, quarkd_spinor **spinor)
{
    TRY(agree(from ? QUARKD_OK : REFUSE("the pointer to a spinor is NULL")));
    TRY(spinor_get(h, number, spinor));
    convert(h, from, spinor_room(h, number), false);
    return spinor_write(h, number);
}

quarkd_status spinor_fetch(const host_spinors *h, int number, void *to)
{
    TRY(spinor_read(h, number));
    convert(h, to, spinor_room(h, number), true);
    return QUARKD_OK;
}

double spinor_norm2(const host_spinors *h, const void *array)
{
    const char *first = site_in_array(h, array, h->sites == QUARKD_ODD_SITES ? job.site_count / 2 : 0, 0);
    const size_t count = count_flavours(h) * job.site_count * (size_t)count_spins(h) * (h->sites ? 3 : 6);
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) if (job.site_count > THREADED_SITES)
    for (size_t i = 0; i < (array ? count : 0); i++) {
        double x;
        read_reals(h->precision, first + i * real_bytes(h->precision), &x, 1, 1);
        sum += x * x;
    }
    ranks_sum(&sum, 1);
    return sum;
}

void spinors_forget(void)
{
    for (struct pool *p = pools; p < pools + COUNT(pools); p++)
        empty_pool(p);
}
