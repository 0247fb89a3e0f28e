/* Moves the host's momenta and forces to the daemon and back. */
#include "job.h"

#include <stdlib.h>

static struct {
    quarkd_momentum *own;
    quarkd_token token;
    bool kept;
} momentum;

static void convert_link(int precision, char *host, double *matrix, bool to_host)
{
    static const int above[9] = {2, 3, 4, 5, 10, 11, 1, 9, 17}, below[6] = {6, 7, 12, 13, 14, 15};
    double packed[PACKED_REALS] = {0};
    if (to_host) {
        for (int i = 0; i < COUNT(above); i++)
            packed[i] = matrix[above[i]];
        write_reals(precision, packed, host, PACKED_REALS, 1);
        return;
    }
    read_reals(precision, host, packed, COUNT(above), 1);
    for (int i = 0; i < COUNT(above); i++)
        matrix[above[i]] = packed[i];
    for (int i = 0; i < COUNT(below); i++)
        matrix[below[i]] = i % 2 ? packed[i] : -packed[i];
}

static void convert(const host_momenta *h, double *block, bool to_host)
{
    EACH_SITE (i)
        for (size_t mu = 0; mu < 4; mu++)
            convert_link(h->precision, h->directions[mu] + job.sites[i].place * h->site_bytes,
                         block + 18 * (4 * i + mu), to_host);
}

void momentum_forget(void)
{
    quarkd_momentum_destroy(momentum.own);
    momentum.own = NULL;
    momentum.kept = false;
}

quarkd_status momentum_open(const host_momenta *h, quarkd_momentum **p)
{
    *p = momentum.own;
    if (momentum.kept)
        return QUARKD_OK;
    momentum_forget();
    TRY(ON_FIRST(quarkd_momentum_create(job.session, job.dims, &momentum.own, &job.error)));
    TRY(ON_FIRST(quarkd_momentum_token(*p = momentum.own, &momentum.token, &job.error)));
    if (!h->directions[0])
        return QUARKD_OK;
    double *block = allocate(job.site_count * GAUGE_SITE_BYTES);
    convert(h, block, false);
    const quarkd_status status = write_blocks(&momentum.token, block);
    free(block);
    return status;
}

void momentum_keep(void)
{
    momentum.kept = true;
}

quarkd_status momentum_deliver(const host_momenta *h)
{
    if (momentum.kept)
        return QUARKD_OK;
    double *block = allocate(job.site_count * GAUGE_SITE_BYTES);
    const quarkd_status status = read_blocks(&momentum.token, block);
    if (!status)
        convert(h, block, true);
    free(block);
    return status;
}
